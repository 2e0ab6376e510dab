"""Tables: read a file or a frame, decide what each column means, and encode it as numbers."""
