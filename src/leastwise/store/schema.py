"""Build objects from records. The schema is the stored dataclasses' fields, and each is held to its annotation."""

import types
import typing
from dataclasses import MISSING, Field, fields
from typing import Any

import numpy as np

from leastwise.errors import ModelFileError
from leastwise.store.kinds import class_of
from leastwise.store.manifest import SavedRecord


def build(root: SavedRecord) -> object:
    built: dict[SavedRecord, object] = {}

    def live(value: object) -> object:
        if isinstance(value, SavedRecord):
            if value not in built:
                built[value] = _construct(value.kind, {name: live(field) for name, field in value.fields.items()})
            return built[value]
        if isinstance(value, list | tuple):
            return type(value)(map(live, value))
        if isinstance(value, dict):
            return {key: live(item) for key, item in value.items()}
        return value

    return live(root)


def _construct(kind: str, values: dict[str, Any]) -> object:
    """A field that the file lacks takes its default, so that a record can grow without a migration."""
    cls = class_of(kind)
    declared = {field.name: field for field in fields(cls)}
    if unknown := values.keys() - declared.keys():
        raise ModelFileError(f"a {kind} with the unknown field {min(unknown)[:40]!r}")
    for name, field in declared.items():
        is_valid = _conforms(values[name], field.type) if name in values else _has_default(field)
        if not is_valid:
            raise ModelFileError(f"a {kind} without a valid {name!r}")
    return cls(**{name: float(value) if declared[name].type is float else value for name, value in values.items()})


def _has_default(field: Field[Any]) -> bool:
    return field.default is not MISSING or field.default_factory is not MISSING


def _conforms(value: object, annotation: Any) -> bool:
    origin = typing.get_origin(annotation)
    parts = typing.get_args(annotation)
    if origin is typing.Annotated:
        return isinstance(value, np.ndarray) and value.dtype == parts[1]
    if origin in (typing.Union, types.UnionType):
        return any(_conforms(value, part) for part in parts)
    if origin in (tuple, list):
        return isinstance(value, origin) and all(_conforms(item, parts[0]) for item in value)
    if origin is dict:
        if not isinstance(value, dict):
            return False
        return all(isinstance(key, str) and _conforms(item, parts[1]) for key, item in value.items())
    if annotation is float:
        return isinstance(value, float | int)
    return annotation is Any or isinstance(value, annotation)
