"""What the user asks of a comparison."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

from leastwise.errors import InputError

EFFORTS = ("quick", "normal", "thorough")
METRICS = ("rmse", "mae")


def as_names(names: str | Sequence[str] | None) -> tuple[str, ...]:
    """An option that takes one name or several."""
    return () if names is None else (names,) if isinstance(names, str) else tuple(dict.fromkeys(map(str, names)))


@dataclass(frozen=True)
class Options:
    methods: Sequence[str] = ()
    effort: str = "normal"
    metric: str = "rmse"
    folds: int | None = None
    time_limit: float | None = None
    increasing: Sequence[str] = ()
    decreasing: Sequence[str] = ()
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
