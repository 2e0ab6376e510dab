"""Bring the manifest of an earlier format up to date, before any object is built from it."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

# An object as the manifest lists it, with its "kind" and its "fields".
Listed: TypeAlias = dict[str, Any]

_INFINITY = {"float": "inf"}


def _fields_of(objects: list[Listed], kind: str) -> Iterator[dict[str, Any]]:
    return (listed["fields"] for listed in objects if listed["kind"] == kind)


def _add_field(objects: list[Listed], kind: str, name: str, value: object) -> None:
    for fields in _fields_of(objects, kind):
        fields[name] = value


def _number(value: Any) -> float:
    return float(value["float"] if isinstance(value, dict) else value)


def _from_version_1(objects: list[Listed]) -> None:
    _add_field(objects, "Encoder", "limits", None)
    _add_field(objects, "Blend", "ceiling", _INFINITY)
    _add_field(objects, "Intervals", "degrees_of_freedom", None)
    _add_field(objects, "Intervals", "allows_for_gaps", False)
    _add_field(objects, "Intervals", "new_ids", {"tuple": []})
    _add_field(objects, "Summary", "new_id_estimates", {"dict": []})
    _add_field(objects, "Schema", "missing", {"tuple": []})
    _add_field(objects, "Column", "decimal", "point")
    _add_field(objects, "Column", "currency", "")
    _add_field(objects, "Column", "missing_codes", {"tuple": []})
    for entry in _fields_of(objects, "Entry"):
        entry["clearly_worse"] = _number(entry["gap"]) > 2 * _number(entry["gap_se"])


# The migration from version 1 comes first. A released one never changes.
_MIGRATIONS: list[Callable[[list[Listed]], None]] = [_from_version_1]
VERSION = len(_MIGRATIONS) + 1


def migrate(objects: list[Listed], version: int) -> None:
    """Change the objects of a manifest of this version, in place, into those of the present one."""
    for migration in _MIGRATIONS[version - 1 :]:
        migration(objects)
