"""Notes and progress, on standard error."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from leastwise.evaluation.tabulate import printable
from leastwise.search.progress import Progress


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


class _Notes(Progress):
    def note(self, text: str) -> None:
        say(text)


class _Bar(_Notes):
    def __init__(self, bar: Any) -> None:
        self.bar, self.task = bar, bar.add_task("reading", total=1.0)

    def advance(self, share: float, doing: str) -> None:
        self.bar.update(self.task, advance=share, description=f"{doing:<20}")


@contextmanager
def progress_display() -> Iterator[Progress]:
    """A bar if there is a terminal to draw it on, and in any case a word when compiling starts."""
    from leastwise.runtime.kernel import when_compiling

    first = threading.Lock()

    def announce() -> None:
        if first.acquire(blocking=False):
            say("Compiling for this processor. This happens once, and later runs start at once.")

    with when_compiling(announce):
        if not sys.stderr.isatty():
            yield _Notes()
            return
        from rich import console, progress

        columns = (progress.TextColumn("{task.description}"), progress.BarColumn(), progress.TimeElapsedColumn())
        with progress.Progress(
            *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False
        ) as bar:
            yield _Bar(bar)
