"""The kinds of object that a model file may hold: subclasses of `Stored`. Nothing else is ever built from one."""

from collections.abc import Iterator
from dataclasses import is_dataclass
from functools import cache
from importlib import import_module
from pathlib import Path

from leastwise.errors import ModelFileError
from leastwise.runtime.stored import Stored

_PACKAGE = Path(__file__).parents[1]


def is_stored(kind: type) -> bool:
    return Stored.kinds.get(kind.__name__) is kind


def class_of(kind: str) -> type:
    if kind not in Stored.kinds:
        for module in _modules_that_define(kind):
            import_module(module)
    found = Stored.kinds.get(kind)
    if found is None or not is_dataclass(found):
        raise ModelFileError(f"unknown kind of object {kind[:40]!r}")
    return found


def _modules_that_define(name: str) -> Iterator[str]:
    """By their text: importing every method to find one would slow each `leastwise predict` by a quarter."""
    for module, source in _sources().items():
        if f"\nclass {name}(" in source:
            yield module


@cache
def _sources() -> dict[str, str]:
    return {_module_name(file): file.read_text(encoding="utf-8") for file in _PACKAGE.rglob("*.py")}


def _module_name(file: Path) -> str:
    return ".".join(file.relative_to(_PACKAGE.parent).with_suffix("").parts)
