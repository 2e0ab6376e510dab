"""What compiled code runs on: the kernel decorator, vector instructions and the thread pool."""
