"""The stages of a stream, such as reading, predicting and writing, at work side by side."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import TypeVar

from leastwise.runtime import threads

Item = TypeVar("Item")
Result = TypeVar("Result")


def overlapped(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map(function, items)`, with each item fetched while the one before it is worked on."""
    rest = iter(items)

    def fetch() -> list[Item]:
        return list(islice(rest, 1))

    fetched = fetch()
    while fetched:
        result, fetched = threads.both(partial(function, *fetched), fetch)
        yield result


def consume(use: Callable[[Item], object], items: Iterable[Item]) -> None:
    """`overlapped`, for a function that has no result."""
    for _ in overlapped(use, items):
        pass
