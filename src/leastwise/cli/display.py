"""Notes and progress, on standard error."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from leastwise.evaluation.tabulate import printable
from leastwise.search.progress import Progress

if TYPE_CHECKING:
    import rich.progress


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


class _Notes(Progress):
    def note(self, text: str) -> None:
        say(text)


class _Bar(_Notes):
    def __init__(self, bar: "rich.progress.Progress") -> None:
        self.bar = bar
        self.task = bar.add_task("reading", total=1.0)

    def advance(self, share: float, doing: str) -> None:
        self.bar.update(self.task, advance=share, description=f"{doing:<20}")


def _rich_bar() -> "rich.progress.Progress":
    from rich import console, progress

    return progress.Progress(
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )


@contextmanager
def progress_display() -> Iterator[Progress]:
    """A bar if there is a terminal to draw it on, and in any case a word when compiling starts."""
    from leastwise.runtime.kernel import when_compiling

    announced = threading.Lock()  # never released, so only the first thread to compile speaks

    def announce() -> None:
        if announced.acquire(blocking=False):
            say("Compiling for this processor. The result is kept for later runs.")

    with when_compiling(announce):
        if sys.stderr.isatty():
            with _rich_bar() as bar:
                yield _Bar(bar)
        else:
            yield _Notes()
