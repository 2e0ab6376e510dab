"""What a user can ask of a comparison. Each option is declared here once, for every route.

The command line, `compare` and `AutoRegressor` all take their parameters, defaults and help from these fields.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TypeAlias

from leastwise.declaring import option
from leastwise.errors import InputError

Names: TypeAlias = str | Sequence[str] | None
Bounds: TypeAlias = str | Sequence[float | None] | None

EFFORTS = ("quick", "normal", "thorough")
_MOST_SEED = 2**32 - 1

FORMS = ONNX, SQL = "onnx", "sql"  # in which a model can be exported


@dataclass(kw_only=True, eq=False, repr=False)
class CommonOptions:
    """Those that `AutoRegressor` takes under the same names."""

    drop: Names = option(None, "COL", "Leave a column out.", repeatable=True)
    method: Names = option(None, "NAME", "Try only this method, such as ridge or boosting.", repeatable=True)
    effort: str = option("normal", "|".join(EFFORTS), "How much work to spend.")
    metric: str = option("rmse", "rmse|mae", "The error to minimise.")
    family: str | None = option(
        None, "NAME", "How the target scatters: normal, poisson, gamma, tweedie, binomial or laplace."
    )
    exposure: str | None = option(None, "COL", "Predictions are in proportion to this column, such as years insured.")
    folds: int | None = option(None, "K", "The number of cross-validation folds. By default 4, 6 or 10, by effort.")
    group: str | None = option(None, "COL", "Hold out together the rows that share this column's value.")
    time: str | None = option(None, "COL", "Score only on rows that are later in this column than the training rows.")
    horizon: int | None = option(
        None, "STEPS", "With a time column: forecast so many steps ahead, from the past values."
    )
    series: Names = option(
        None, "COL", "With a time column: this column tells one series from another.", repeatable=True
    )
    time_limit: float | None = option(None, "SECONDS", "Stop after so many seconds, and keep the best so far.")
    categorical: Names = option(None, "COL", "This column's values are codes.", repeatable=True)
    text: Names = option(None, "COL", "Always use this column's words.", repeatable=True)
    increasing: Names = option(None, "COL", "Predictions never fall as this column rises.", repeatable=True)
    decreasing: Names = option(None, "COL", "Predictions never rise as this column rises.", repeatable=True)
    bounds: Bounds = option(
        None,
        "LOW,HIGH",
        "Limits that predictions never pass.",
        in_python='A pair, in which None is no bound; or "none" for neither.',
    )
    drop_outliers: bool = option(False, "", "Train without outliers; still score them.")
    no_rows: bool = option(False, "", "Save a model that holds no training rows.")
    for_: str | None = option(
        None, "|".join(FORMS), "Try only what can be exported in this form, and keep the model compact."
    )


@dataclass(kw_only=True)
class Options(CommonOptions):
    """With those for which scikit-learn has names of its own: `sample_weight`, `random_state` and `n_jobs`."""

    weight: str | None = option(None, "COL", "The column that says how much each row counts.")
    seed: int = option(0, "N", "One seed gives one model.")
    threads: int | None = option(None, "N", "By default, one for each core.")
    scheduler: str | None = option(None, "ADDRESS", "Spread the work over a Dask cluster.", is_private=True)

    def __post_init__(self) -> None:
        # Names may come as an iterator, which can be read only once.
        self.drop = as_names(self.drop)
        self.method = as_names(self.method)
        self.series = as_names(self.series)
        self.categorical = as_names(self.categorical)
        self.text = as_names(self.text)
        self.increasing = as_names(self.increasing)
        self.decreasing = as_names(self.decreasing)
        self.bounds = as_bounds(self.bounds)

        if self.effort not in EFFORTS:
            raise InputError(f"The effort must be one of {', '.join(EFFORTS)}, not {self.effort!r}.")
        for name in ("drop_outliers", "no_rows"):
            if getattr(self, name) not in (True, False, None):
                raise InputError(f"{name} must be True or False, not {getattr(self, name)!r}.")
        if self.folds is not None and not (isinstance(self.folds, Integral) and self.folds >= 2):
            raise InputError(f"The number of folds must be a whole number from 2 up, not {self.folds!r}.")
        if self.time_limit is not None and not self.time_limit > 0:
            raise InputError(f"The time limit must be a positive number of seconds, not {self.time_limit!r}.")
        if not (isinstance(self.seed, Integral) and 0 <= self.seed <= _MOST_SEED):
            raise InputError(f"The seed must be a whole number from 0 to {_MOST_SEED}, not {self.seed!r}.")
        self.seed = int(self.seed)  # one of NumPy's small integers would overflow
        self._check_forecast()
        self._check_form()

    def _check_form(self) -> None:
        if self.for_ is None:
            return
        if self.for_ not in FORMS:
            raise InputError(f"A model can be fitted for {' or '.join(FORMS)}, not for {self.for_!r}.")
        if self.forecasts:
            raise InputError(
                "A forecast needs each series' past values, which an export cannot hold or update. "
                "Leave out --for, or use --time without --horizon and --series."
            )
        if self.text:
            raise InputError("The words of a text column cannot be exported. Leave out --text or --for.")

    def _check_forecast(self) -> None:
        if self.horizon is not None and not (isinstance(self.horizon, Integral) and self.horizon >= 1):
            raise InputError(f"The horizon must be a whole number of steps from 1 up, not {self.horizon!r}.")
        if self.forecasts and self.time is None:
            raise InputError("A forecast needs to know the time column. Name it with --time.")
        if self.forecasts and self.no_rows:
            raise InputError("A forecast is made from past values, so its model must hold them. Leave out --no-rows.")
        if self.forecasts and self.exposure is not None:
            raise InputError("A forecast from past values cannot take --exposure. Use --time without a horizon.")
        if self.forecasts and self.group is not None:
            raise InputError(
                f"A forecast is of series that it has seen, so use --series {self.group} in place of --group."
            )

    @property
    def forecasts(self) -> bool:
        """Whether each series is to be forecast from its own past."""
        return self.horizon is not None or bool(self.series)

    @property
    def methods(self) -> tuple[str, ...]:
        """Those that were asked for by name, if any were."""
        return as_names(self.method)

    @property
    def only_method(self) -> str | None:
        return self.methods[0] if len(self.methods) == 1 else None


def as_names(names: Names) -> tuple[str, ...]:
    """An option that takes one name or several."""
    if names is None:
        return ()
    if isinstance(names, str) or not isinstance(names, Iterable):
        return (str(names),)
    return tuple(dict.fromkeys(map(str, names)))


def as_bounds(bounds: Bounds) -> tuple[float, float] | None:
    """From "LOW,HIGH" or a pair. An end that is empty or None is no bound, and "none" is neither."""
    if bounds is None:
        return None
    try:
        low, high = _split_bounds(bounds) if isinstance(bounds, str) else bounds
        floor = _end(low, default=-math.inf)
        ceiling = _end(high, default=math.inf)
    except (TypeError, ValueError):
        floor = ceiling = math.nan
    if not floor < ceiling:
        raise InputError(
            f"The bounds must be a low and a higher number, such as 0,100, not {bounds!r}. Either can be left empty."
        )
    return floor, ceiling


def _split_bounds(text: str) -> Sequence[str | float | None]:
    return ["", ""] if text.lower() == "none" else [end.strip() for end in text.split(",")]


def _end(given: str | float | None, default: float) -> float:
    return default if given is None or given == "" else float(given)
