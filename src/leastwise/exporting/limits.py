"""What cannot be exported, and why."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Self

from leastwise.errors import InputError
from leastwise.features.history.history import History
from leastwise.features.places import Places
from leastwise.features.text import TextMeasures
from leastwise.methods.embedded.model import InCells
from leastwise.methods.kernel.ridge import KernelRidge
from leastwise.methods.neighbours.knn import NearestNeighbours
from leastwise.methods.neighbours.local import Local
from leastwise.options import ONNX, SQL

_IN_NEITHER: dict[type, str] = {
    TextMeasures: "the words of a text column",
    History: "each series' past values",
}
_NOT_IN_SQL: dict[type, str] = {
    NearestNeighbours: "nearest neighbours",
    Local: "local regression",
    KernelRidge: "a kernel",
    InCells: "a rough kernel",
    Places: "the training rows near each place",
}
_LEFT_OUT = {ONNX: _IN_NEITHER, SQL: _IN_NEITHER | _NOT_IN_SQL}


class NotExportable(InputError):
    """A part of the model has no form in the format that was asked for."""

    @classmethod
    def of_kind(cls, part: object) -> Self:
        return cls(f"The model has a part, {type(part).__name__}, that cannot be exported.")


def parts_without_a_form(model: object, form: str) -> list[str]:
    """In words. Any would have to be left out of an export in this form."""
    return kinds_without_a_form({type(part) for part in _parts_of(model, seen=set())}, form)


def kinds_without_a_form(kinds: set[type], form: str) -> list[str]:
    return [words for base, words in _LEFT_OUT[form].items() if any(issubclass(kind, base) for kind in kinds)]


def _parts_of(value: object, seen: set[int]) -> Iterator[object]:
    if isinstance(value, tuple | list):
        for item in value:
            yield from _parts_of(item, seen)
    elif is_dataclass(value) and id(value) not in seen:
        seen.add(id(value))
        yield value
        yield from _parts_of([getattr(value, field.name) for field in fields(value)], seen)
