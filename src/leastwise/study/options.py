"""What the user asks of a comparison."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from leastwise.errors import InputError

EFFORTS = ("quick", "normal", "thorough")
METRICS = ("rmse", "mae")


def as_names(names: str | Sequence[str] | None) -> tuple[str, ...]:
    """An option that takes one name or several."""
    return () if names is None else (names,) if isinstance(names, str) else tuple(dict.fromkeys(map(str, names)))


def as_bounds(bounds: str | Sequence[float | None] | None) -> tuple[float, float] | None:
    """From "LOW,HIGH" or a pair. An end that is empty or None is no bound, and "none" is neither."""
    if bounds is None:
        return None
    try:
        low, high = _split_bounds(bounds) if isinstance(bounds, str) else bounds
        floor = -math.inf if low in (None, "") else float(low)
        ceiling = math.inf if high in (None, "") else float(high)
    except (TypeError, ValueError):
        floor = ceiling = math.nan
    if not floor < ceiling:
        raise InputError(
            f"The bounds must be a low and a higher number, such as 0,100, not {bounds!r}. Either can be left empty."
        )
    return floor, ceiling


def _split_bounds(text: str) -> list[Any]:
    return ["", ""] if text.lower() == "none" else [end.strip() for end in text.split(",")]


@dataclass(frozen=True)
class Options:
    methods: Sequence[str] = ()
    effort: str = "normal"
    metric: str = "rmse"
    folds: int | None = None
    time_limit: float | None = None
    increasing: Sequence[str] = ()
    decreasing: Sequence[str] = ()
    bounds: tuple[float, float] | None = None
    drop_outliers: bool = False
    no_rows: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        for name, value, allowed in (("effort", self.effort, EFFORTS), ("metric", self.metric, METRICS)):
            if value not in allowed:
                raise InputError(f"The {name} must be one of {', '.join(allowed)}, not {value!r}.")
        if self.folds is not None and not (isinstance(self.folds, Integral) and self.folds >= 2):
            raise InputError(f"The number of folds must be a whole number from 2 up, not {self.folds!r}.")
        if self.time_limit is not None and not self.time_limit > 0:
            raise InputError(f"The time limit must be a positive number of seconds, not {self.time_limit!r}.")
        if not (isinstance(self.seed, Integral) and 0 <= self.seed < 2**32):
            raise InputError(f"The seed must be a whole number from 0 to {2**32 - 1}, not {self.seed!r}.")

    @property
    def absolute(self) -> bool:
        return self.metric == "mae"

    @property
    def only_method(self) -> str | None:
        return self.methods[0] if len(self.methods) == 1 else None
