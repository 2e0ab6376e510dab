"""The `leastwise` process: its start, its errors and its exit."""

import gc
import os
import signal
import sys
from typing import Any, NoReturn

from leastwise.errors import InputError

BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


class _Absent:
    """Makes optional packages look uninstalled.

    Arrow and DuckDB import pandas, and Numba SciPy's BLAS, merely to see whether they exist, which
    takes longer than a small prediction does.
    """

    def __init__(self, *names: str) -> None:
        self.names = names

    def find_spec(self, name: str, *_: Any) -> None:
        if name in self.names:
            raise ModuleNotFoundError(name, name=name)


def _terminate(number: int, _: Any) -> NoReturn:
    raise SystemExit(128 + number)  # unwinding removes any half-written file


def main(arguments: list[str]) -> int:
    """Run one command, and return its exit status."""
    from leastwise.cli.commands import app
    from leastwise.cli.display import say

    try:
        try:
            app(arguments, prog_name="leastwise")
        except SystemExit as stop:
            sys.stdout.flush()
            return stop.code if isinstance(stop.code, int) else 1
    except InputError as error:
        say(f"Error: {error}")
    except MemoryError:
        say("Error: There is not enough memory. Use fewer rows or columns, or --effort quick.")
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        return PIPE_CLOSED
    except OSError as error:
        say(f"Error: {error.filename or 'Output'}: {error.strerror or error}.")
    return BAD_INPUT


def run() -> NoReturn:
    arguments = sys.argv[1:]
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the pool supplies the threads
    if arguments[:1] != ["ols"] and not any(argument.startswith("--scheduler") for argument in arguments):
        predicting = arguments[:1] in (["predict"], ["show"], ["evaluate"], ["explain"])
        sys.meta_path.insert(0, _Absent("pandas", *["scipy.linalg.cython_blas"] * predicting))
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, _terminate)
    gc.set_threshold(200_000, 50, 50)  # importing makes many objects and no garbage
    status = main(arguments)
    # Taking Numba's modules apart is slow, and nothing needs it. Temporary files still have to go.
    import atexit

    atexit._run_exitfuncs()
    os._exit(status)
