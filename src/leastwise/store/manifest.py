"""Saved objects as plain data: between the JSON of a manifest, with its block of array bytes, and `SavedRecord`s."""

import math
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, TypeAlias

import numpy as np

from leastwise.errors import InputError
from leastwise.methods.state import require
from leastwise.runtime.arrays import Array
from leastwise.store.kinds import is_stored

Json: TypeAlias = Any

_DTYPES = ("float64", "float32", "int64", "int32", "int16", "int8", "uint64", "uint32", "uint16", "uint8", "bool")
_ALIGNMENT = 16


@dataclass(eq=False)
class SavedRecord:
    """An object that is not yet built. Its fields hold scalars, containers, arrays and other records."""

    kind: str
    fields: dict[str, Any]


class Packer:
    """Objects are listed children first, and an object or array that is shared is listed once."""

    def __init__(self) -> None:
        self.objects: list[Json] = []
        self.chunks: list[memoryview | bytes] = []
        self.size = 0
        self._packed: dict[int, Json] = {}
        self._kept_alive: list[object] = []  # or a later value could be given the same id

    def pack(self, value: object) -> Json:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if type(value) is list:
            return [self.pack(item) for item in value]
        if type(value) is tuple:
            return {"tuple": [self.pack(item) for item in value]}
        if isinstance(value, dict):
            return {"dict": [[self.pack(key), self.pack(item)] for key, item in value.items()]}
        if id(value) not in self._packed:
            self._packed[id(value)] = self._array(value) if isinstance(value, np.ndarray) else self._object(value)
            self._kept_alive.append(value)
        return self._packed[id(value)]

    def _array(self, array: Array) -> Json:
        if array.dtype.kind in "OU":
            return {"texts": self.pack(array.ravel().tolist()), "shape": array.shape, "fixed": array.dtype.kind == "U"}
        if array.dtype.name not in _DTYPES:
            raise InputError(f"A model file cannot hold an array of {array.dtype}.")
        start = self.size
        padding = -array.nbytes % _ALIGNMENT
        little_endian = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
        self.chunks += [little_endian.reshape(-1).view(np.uint8).data, bytes(padding)]
        self.size += array.nbytes + padding
        return {"array": start, "dtype": array.dtype.name, "shape": array.shape}

    def _object(self, value: object) -> Json:
        kind = type(value)
        if not (is_dataclass(value) and is_stored(kind)):
            raise InputError(
                f"A model file holds only leastwise's own data, so it cannot hold a {kind.__module__}.{kind.__name__}."
            )
        packed = {field.name: self.pack(getattr(value, field.name)) for field in fields(value)}
        self.objects.append({"kind": kind.__name__, "fields": packed})
        return {"object": len(self.objects) - 1}


def unpack(objects: list[Json], block: Array) -> list[SavedRecord]:
    """The records in the manifest's order, in which the last holds all the others."""
    records: list[SavedRecord] = []

    def read(value: Json) -> object:
        match value:
            case list():
                return [read(item) for item in value]
            case {"tuple": items}:
                return tuple(read(item) for item in items)
            case {"dict": pairs}:
                return {read(key): read(item) for key, item in pairs}
            case {"object": position}:
                require(0 <= position < len(records), "object order")
                return records[position]
            case {"array": start, "dtype": dtype, "shape": shape}:
                return _array_in(block, start, dtype, shape)
            case {"texts": texts, "shape": shape, "fixed": fixed}:
                return np.array(read(texts), str if fixed else object).reshape(shape)
            case dict():
                return float(value["float"])
        return value

    for listed in objects:
        values = {name: read(value) for name, value in listed["fields"].items()}
        records.append(SavedRecord(kind=listed["kind"], fields=values))
    return records


def _array_in(block: Array, start: int, dtype: str, shape: list[int]) -> Array:
    require(dtype in _DTYPES and start % _ALIGNMENT == 0 and min(shape, default=0) >= 0, "array")
    stored = np.frombuffer(block, np.dtype(dtype).newbyteorder("<"), math.prod(shape), start)
    return stored.reshape(shape).astype(dtype, copy=False)
