import signal
import subprocess
import sys

import pytest

# The signal arrives just as LLVM hands over a kernel's machine code.
SIGNALLED_WHILE_COMPILING = """
import os, signal, sys, time
from numba.core.codegen import JITCodeLibrary
from leastwise.cli.signals import stop_on_signals
from leastwise.runtime.kernel import kernel

numbers = [int(sys.argv[1])]
keep_code = JITCodeLibrary._object_compiled_hook

def signal_and_keep_code(module, code):
    if numbers:
        os.kill(os.getpid(), numbers.pop())
        time.sleep(0.01)
    keep_code(module, code)

JITCodeLibrary._object_compiled_hook = signal_and_keep_code
signal.signal(signal.SIGINT, signal.default_int_handler)
stop_on_signals()
try:
    kernel(lambda: 1)()
    for _ in range(500):
        time.sleep(0.01)
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_is_not_lost_while_compiling(number):
    command = [sys.executable, "-c", SIGNALLED_WHILE_COMPILING, str(int(number))]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (128 + number, "")
