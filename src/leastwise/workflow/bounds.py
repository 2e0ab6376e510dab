"""The floor and the cap of a target, which predictions and their intervals never pass."""

from dataclasses import dataclass

import numpy as np

from leastwise.errors import InputError
from leastwise.runtime.arrays import Array
from leastwise.table.training import Training
from leastwise.workflow.options import Options

# An end of the target's range is a bound if this many rows reach it,
_LEAST_ROWS = 5
# and they are this share of all the rows, or this many times the rows at the next value.
_COMMON = 0.02
_PILED_UP = 10


@dataclass(frozen=True)
class Bounds:
    floor: float = -np.inf
    ceiling: float = np.inf
    notes: tuple[str, ...] = ()

    def hold(self, predicted: Array) -> Array:
        return np.clip(predicted, self.floor, self.ceiling)


def find_bounds(table: Training, options: Options) -> Bounds:
    """Those that were stated, or else those that the training rows show."""
    if options.bounds:
        return _stated_bounds(table, *options.bounds)

    name, write = table.target.name, table.target.write
    low, high = float(table.y.min()), float(table.y.max())
    floor, ceiling, notes = -np.inf, np.inf, []
    floor_is_reached = _many_reach_the_top(-table.y, table.times)
    if low >= 0 and not options.only_method and not (floor_is_reached and low > 0):
        floor = 0.0
        notes.append(f"{name!r} was never negative, so predictions and their bounds never are.")
    elif floor_is_reached:
        floor = low
        notes.append(_reached_note(name, write(low), "below"))
    if _many_reach_the_top(table.y, table.times):
        ceiling = high
        notes.append(_reached_note(name, write(high), "above"))
    return Bounds(floor=floor, ceiling=ceiling, notes=tuple(notes))


def _reached_note(target: str, end: str, side: str) -> str:
    return (
        f"{target!r} is often {end} and never {side} it, so predictions and their bounds never are. "
        "To state other limits, use --bounds."
    )


def _many_reach_the_top(y: Array, times: Array | None) -> bool:
    at_top = y == y.max()
    count = np.count_nonzero(at_top)
    if count == len(y):
        return False
    if times is not None and not times[at_top].min() < np.median(times) < times[at_top].max():
        return False  # a level that held for one stretch of time is no cap

    others = y[~at_top]
    at_next = np.count_nonzero(others == others.max())
    if at_next == len(others):  # a yes or a no
        return True
    return bool(count >= _LEAST_ROWS and (count >= _COMMON * len(y) or count >= _PILED_UP * at_next))


def _stated_bounds(table: Training, floor: float, ceiling: float) -> Bounds:
    outside = np.flatnonzero((table.y < floor) | (table.y > ceiling))
    if not len(outside):
        return Bounds(floor=floor, ceiling=ceiling)

    first = outside[0]
    finding = (
        f"{table.target.name!r} is outside --bounds {floor:g},{ceiling:g} in {len(outside):,} of its {len(table.y):,} "
        f"rows, such as {table.target.write(table.y[first])} in row {table.row_numbers[first]:,}."
    )
    if 2 * len(outside) > len(table.y):
        raise InputError(f"{finding} Give the bounds in the target's own units.")
    return Bounds(floor=floor, ceiling=ceiling, notes=(f"{finding} No interval can cover those.",))
