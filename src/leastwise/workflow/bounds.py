"""The floor and the cap of a target, which predictions and their intervals never pass."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from leastwise.errors import InputError
from leastwise.methods.families.family import Family
from leastwise.methods.families.linked import LinkedFamily
from leastwise.options import as_bounds
from leastwise.runtime.arrays import Array
from leastwise.study.study import Study
from leastwise.table.training import Training

# An end of the target's range can be a bound if this many rows reach it: fewer will do where scales usually end.
_LEAST_ROWS, _LEAST_ROWS_ON_A_SCALE = 10, 5
# It is one if they are this share of all the rows,
_VERY_COMMON = 0.15
# or this many times the rows at the next value,
_PILED_HIGH = 10
# or else a smaller share that either piles up or lies where scales usually end. A count's last value does neither.
_COMMON, _PILED_UP = 0.02, 2
_ENDS_OF_SCALES = (0, 1, 5, 7, 10, 100)


@dataclass(frozen=True)
class Support:
    """A family with the target's floor and ceiling, and what the user is told of them."""

    family: Family
    notes: tuple[str, ...]


class _Ends(NamedTuple):
    floor: float
    ceiling: float
    notes: tuple[str, ...] = ()


def find_support(study: Study, family: Family) -> Support:
    """Within the bounds that were stated, or else those that the training rows show."""
    stated = as_bounds(study.options.bounds)
    if stated:
        ends = _stated_bounds(study.training, *stated)
    elif isinstance(family, LinkedFamily):
        return Support(family=family, notes=())
    elif study.training.schema.exposure is not None:  # any bound but zero would spoil the proportion
        ends = _Ends(floor=0.0 if study.training.y.min() >= 0 else -np.inf, ceiling=np.inf)
    else:
        ends = _bounds_shown(study)
    narrowed = replace(family, floor=max(family.floor, ends.floor), ceiling=min(family.ceiling, ends.ceiling))
    return Support(family=narrowed, notes=ends.notes)


def _bounds_shown(study: Study) -> _Ends:
    table = study.training
    rows = _telling_rows(study)
    y = table.y[rows]
    times = None if table.times is None else table.times[rows]
    target = table.target
    low, high = float(y.min()), float(y.max())

    floor, ceiling = -np.inf, np.inf
    notes = []
    floor_is_reached = _many_reach_the_top(-y, times)
    if table.y.min() >= 0 and not study.options.only_method and not (floor_is_reached and low > 0):
        floor = 0.0
        notes.append(f"{target.name!r} was never negative, so predictions and their bounds never are.")
    elif floor_is_reached:
        floor = low
        notes.append(_reached_note(target.name, target.write(low), "below"))
    if _many_reach_the_top(y, times):
        ceiling = high
        notes.append(_reached_note(target.name, target.write(high), "above"))
    return _Ends(floor=floor, ceiling=ceiling, notes=tuple(notes))


def _telling_rows(study: Study) -> Array:
    """A typo does not lift a cap, and copies do not make one."""
    table = study.training
    rows = np.arange(len(table.y))
    if table.groups is not None and not table.group_name:
        _, rows = np.unique(table.groups, return_index=True)
        rows = np.union1d(rows, [table.y.argmin(), table.y.argmax()])
    return np.setdiff1d(rows, study.typos, assume_unique=True)


def _reached_note(target: str, end: str, side: str) -> str:
    return (
        f"{target!r} reaches {end} but is never {side} it, so predictions and their bounds never are. "
        "To state other limits, use --bounds."
    )


def _many_reach_the_top(y: Array, times: Array | None) -> bool:
    at_top = y == y.max()
    count = np.count_nonzero(at_top)
    if count == len(y):
        return False
    if times is not None and not times[at_top].min() < np.median(times) < times[at_top].max():
        return False  # a level that held for one stretch of time is no cap

    if np.isin(np.abs(y), (0, 1)).all():  # a yes or a no, however rare
        return True
    ends_a_scale = abs(y.max()) in _ENDS_OF_SCALES
    if count < (_LEAST_ROWS_ON_A_SCALE if ends_a_scale else _LEAST_ROWS):
        return False

    others = y[~at_top]
    pile = count / np.count_nonzero(others == others.max())
    share = count / len(y)
    looks_like_an_end = pile >= _PILED_UP or ends_a_scale
    return bool(share >= _VERY_COMMON or pile >= _PILED_HIGH or (share >= _COMMON and looks_like_an_end))


def _stated_bounds(table: Training, floor: float, ceiling: float) -> _Ends:
    outside = np.flatnonzero((table.y < floor) | (table.y > ceiling))
    if not len(outside):
        return _Ends(floor=floor, ceiling=ceiling)

    first = outside[0]
    finding = (
        f"{table.target.name!r} is outside --bounds {floor:g},{ceiling:g} in {len(outside):,} of its {len(table.y):,} "
        f"rows, such as {table.target.write(table.y[first])} in row {table.row_numbers[first]:,}."
    )
    if 2 * len(outside) > len(table.y):
        raise InputError(f"{finding} Give the bounds in the target's own units.")
    return _Ends(floor=floor, ceiling=ceiling, notes=(f"{finding} No interval can cover those.",))
