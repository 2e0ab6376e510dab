"""Objects to and from a JSON manifest and one block of array bytes."""

import math
import types
import typing
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any

import numpy as np

from leastwise.errors import InputError, ModelFileError
from leastwise.methods.state import require
from leastwise.store.kinds import KINDS, class_of

_DTYPES = ("float64", "float32", "int64", "int32", "int16", "int8", "uint64", "uint32", "uint16", "uint8", "bool")
_ALIGNMENT = 16


class Packer:
    """Objects are listed children first, and an object that is shared is listed once."""

    def __init__(self) -> None:
        self.objects: list[dict[str, Any]] = []
        self.chunks: list[Any] = []
        self.size = 0
        self._known: dict[int, tuple[Any, Any]] = {}

    def pack(self, value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if type(value) in (list, tuple):
            items = [self.pack(item) for item in value]
            return items if isinstance(value, list) else {"tuple": items}
        if isinstance(value, dict):
            return {"dict": [[self.pack(key), self.pack(item)] for key, item in value.items()]}
        if id(value) not in self._known:
            self._known[id(value)] = (
                self._array(value) if isinstance(value, np.ndarray) else self._object(value),
                value,
            )
        return self._known[id(value)][0]

    def _array(self, array: Any) -> Any:
        if array.dtype.kind in "OU":
            return {"texts": self.pack(array.ravel().tolist()), "shape": array.shape, "fixed": array.dtype.kind == "U"}
        if array.dtype.name not in _DTYPES:
            raise InputError(f"A model file cannot hold an array of {array.dtype}.")
        start, padding = self.size, -array.nbytes % _ALIGNMENT
        self.chunks += [
            np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1).view(np.uint8),
            bytes(padding),
        ]
        self.size += array.nbytes + padding
        return {"array": start, "dtype": array.dtype.name, "shape": array.shape}

    def _object(self, value: Any) -> Any:
        kind = type(value)
        if not is_dataclass(value) or KINDS.get(kind.__name__) != kind.__module__:
            raise InputError(
                f"A model file holds only leastwise's own data, so it cannot hold a {kind.__module__}.{kind.__name__}."
            )
        self.objects.append(
            {
                "kind": kind.__name__,
                "fields": {field.name: self.pack(getattr(value, field.name)) for field in fields(value)},
            }
        )
        return {"object": len(self.objects) - 1}


def unpack(objects: list[dict[str, Any]], block: Any) -> Any:
    """The last of the objects. Every field is held to its annotation."""
    built: list[Any] = []

    def read(value: Any) -> Any:
        if isinstance(value, list):
            return [read(item) for item in value]
        if not isinstance(value, dict):
            return value
        if "object" in value:
            require(0 <= value["object"] < len(built), "object order")
            return built[value["object"]]
        if "array" in value:
            require(
                value["dtype"] in _DTYPES and value["array"] % _ALIGNMENT == 0 and min(value["shape"], default=0) >= 0,
                "array",
            )
            dtype = np.dtype(value["dtype"]).newbyteorder("<")
            return (
                np.frombuffer(block, dtype, math.prod(value["shape"]), value["array"])
                .reshape(value["shape"])
                .astype(value["dtype"], copy=False)
            )
        if "texts" in value:
            return np.array(read(value["texts"]), str if value["fixed"] else object).reshape(value["shape"])
        if "tuple" in value:
            return tuple(read(value["tuple"]))
        return dict(map(tuple, read(value["dict"]))) if "dict" in value else float(value["float"])

    for entry in objects:
        kind = class_of(entry["kind"])
        values = {name: read(value) for name, value in entry["fields"].items()}
        hints = _hints(kind)
        if values.keys() != hints.keys() or not all(_conforms(value, hints[name]) for name, value in values.items()):
            raise ModelFileError(f"a {entry['kind']} with the wrong fields")
        built.append(kind(**{name: float(value) if hints[name] is float else value for name, value in values.items()}))
    return built[-1]


@cache
def _hints(kind: type) -> dict[str, Any]:
    return {field.name: field.type for field in fields(kind)}


def _conforms(value: Any, hint: Any) -> bool:
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Annotated:
        return isinstance(value, np.ndarray) and value.dtype == parts[1]
    if origin in (typing.Union, types.UnionType):
        return any(_conforms(value, part) for part in parts)
    if origin in (tuple, list):
        return isinstance(value, origin) and all(_conforms(item, parts[0]) for item in value)
    if origin is dict:
        return isinstance(value, dict) and all(
            isinstance(key, str) and _conforms(item, parts[1]) for key, item in value.items()
        )
    return hint is Any or isinstance(value, float | int if hint is float else hint)
