"""The `leastwise` process: its start, its errors and its exit."""

import atexit
import errno
import gc
import io
import os
import sys
from typing import NoReturn

from leastwise.cli.signals import stop_on_signals
from leastwise.errors import InputError

BAD_INPUT = 2
INTERRUPTED = 130
PIPE_CLOSED = 141

_COMMANDS_WITH_PANDAS = ("ols", "glm", "compile")
# Importing makes many objects and no garbage, so collecting is put off.
_COLLECTION_THRESHOLDS = (1_000_000, 50, 50)


class _Absent:
    """Makes optional packages look uninstalled.

    Arrow and DuckDB import pandas merely to see whether it exists, which takes longer than a small prediction does.
    """

    def __init__(self, *names: str) -> None:
        self.names = names

    def find_spec(self, name: str, *_: object) -> None:
        if name in self.names:
            raise ModuleNotFoundError(name, name=name)


def _hide_unneeded_packages(arguments: list[str]) -> None:
    command = arguments[0] if arguments else None
    needs_pandas = command in _COMMANDS_WITH_PANDAS or any(argument.startswith("--scheduler") for argument in arguments)
    if not needs_pandas:
        sys.meta_path.insert(0, _Absent("pandas"))


def _is_closed_pipe(error: BaseException | None) -> bool:
    if sys.platform == "win32" and isinstance(error, OSError) and error.errno == errno.EINVAL:
        return error.filename is None  # a name that Windows forbids gives the same error
    return isinstance(error, BrokenPipeError)


def main(arguments: list[str]) -> int:
    """Run one command, and return its exit status."""
    from leastwise.cli.commands import app
    from leastwise.cli.display import say

    try:
        try:
            app(arguments, prog_name="leastwise")
        except SystemExit as stop:
            if _is_closed_pipe(stop.__context__):  # Typer answers it with the status of a crash
                return PIPE_CLOSED
            sys.stdout.flush()
            return stop.code if isinstance(stop.code, int) else 1
    except InputError as error:
        say(f"Error: {error}")
    except MemoryError:
        say("Error: There is not enough memory. Use fewer rows or columns, or --effort quick.")
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        if _is_closed_pipe(error):
            return PIPE_CLOSED
        say(f"Error: {error.filename or 'Output'}: {error.strerror or error}.")
    return BAD_INPUT


def run() -> NoReturn:
    """Set the process up for a short life, run the command that it was given, and exit."""
    arguments = sys.argv[1:]
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the pool supplies the threads
    _hide_unneeded_packages(arguments)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    stop_on_signals()
    gc.set_threshold(*_COLLECTION_THRESHOLDS)
    _exit_at_once(main(arguments))


def _exit_at_once(status: int) -> NoReturn:
    """Taking Numba's modules apart is slow, and nothing needs it. Temporary files still have to go."""
    atexit._run_exitfuncs()
    os._exit(status)
