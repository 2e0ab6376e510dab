"""Record how a fit was asked for, with nothing about the machine that ran it."""

import glob
import math
import os
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import dropwhile
from numbers import Integral, Real
from pathlib import Path

from leastwise import __version__
from leastwise.declaring import declared_in
from leastwise.errors import InputError
from leastwise.model.provenance import Provenance, Setting
from leastwise.options import Options, as_bounds
from leastwise.table.dialect import Dialect
from leastwise.table.inputs import TableLike, is_path

# By the convention of reproducible builds, this stands in for the present time.
_FIXED_TIME = "SOURCE_DATE_EPOCH"


def record_fit(table: TableLike, options: Options, dialect: Dialect, route: str) -> Provenance:
    settings = _changed_settings(options)
    if bounds := as_bounds(options.bounds):
        settings["bounds"] = _bounds_text(bounds)
    reading_settings = _changed_settings(dialect)
    if dialect.separator_name:
        reading_settings["separator"] = dialect.separator_name
    return Provenance(
        table=_without_folders(os.fspath(table)) if is_path(table) else None,
        fitted_at=f"{_now():%Y-%m-%dT%H:%M:%SZ}",
        version=__version__,
        route=route,
        options=settings,
        reading_options=reading_settings,
    )


def _changed_settings(group: Options | Dialect) -> dict[str, Setting]:
    changed = {}
    for one in declared_in(type(group)):
        value = getattr(group, one.name)
        is_unset = value is None or (isinstance(value, tuple) and not value)
        if not (one.declaration.is_private or is_unset or value == one.default):
            changed[one.name] = bool(value) if one.annotation is bool else _as_setting(value)
    return changed


def _as_setting(value: object) -> Setting:
    """A caller may have given NumPy's numbers and strings."""
    if isinstance(value, tuple):
        return tuple(map(str, value))
    if isinstance(value, Integral):
        return int(value)
    return float(value) if isinstance(value, Real) and math.isfinite(value) else str(value)


def _bounds_text(bounds: tuple[float, float]) -> str:
    """In the form that every route takes."""
    ends = [repr(end).removesuffix(".0") if math.isfinite(end) else "" for end in bounds]
    return ",".join(ends) if any(ends) else "none"


def _without_folders(table: str) -> str:
    """The name of a file or folder, or a glob from its first wildcard on."""
    path = Path(table).expanduser()
    pattern = [] if path.exists() else list(dropwhile(lambda part: not glob.has_magic(part), path.parts))
    return "/".join(pattern) or os.path.basename(os.path.abspath(path))


def without_paths(notes: Iterable[str], table: str) -> tuple[str, ...]:
    """Notes name files as the user did, but a model and its report are passed on to others."""
    given = table.rstrip(os.sep)
    folders = given.removesuffix(_without_folders(table))
    if folders in ("", given):
        return tuple(notes)
    # The folders may be only "/", which a date or a unit has too.
    before_a_name = re.compile(rf"(?<![\w./]){re.escape(folders)}(?=\S)")
    return tuple(before_a_name.sub("", note) for note in notes)


def _now() -> datetime:
    seconds = os.environ.get(_FIXED_TIME)
    if not seconds:
        return datetime.now(UTC)
    try:
        return datetime.fromtimestamp(int(seconds), UTC)
    except (ValueError, OverflowError, OSError):
        raise InputError(f"{_FIXED_TIME} must be a whole number of seconds since 1970, not {seconds!r}.") from None
