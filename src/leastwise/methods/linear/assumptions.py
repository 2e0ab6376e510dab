"""The user's choice of standard errors and of the meaning of weights, checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from leastwise.errors import InputError
from leastwise.methods.panel.groups import Groups
from leastwise.runtime.arrays import Array

# The kinds of standard error.
CLASSICAL = "classical"
HC3 = "hc3"
HAC = "hac"
CLUSTERED = "clustered"

FREQUENCY = "frequency"


@dataclass(frozen=True)
class Assumptions:
    """What is taken to be true of the noise."""

    errors: str  # the kind of standard error
    frequency: bool  # whether a weight counts identical rows; if not, it is a row's precision
    clusters: tuple[Groups, ...] = ()  # one way, or two
    periods: Groups | None = None  # in order of time; without them each row is a period
    lags: int | None = None  # if the user chose them


def checked_assumptions(
    weights: Array,
    *,
    errors: str,
    weight_kind: str | None,
    clusters: Sequence[Groups] = (),
    periods: Groups | None = None,
    lags: int | None = None,
    has_effects: bool = False,
) -> Assumptions:
    kind = str(errors).lower()
    if kind not in (CLASSICAL, HC3, HAC):
        raise InputError(
            f"errors must be 'classical', 'hc3' or 'hac', not {errors!r}. For clustered errors give the cluster."
        )
    if clusters and kind != CLASSICAL:
        raise InputError(f"Clustered errors cannot be combined with {kind.upper()}.")
    if len(clusters) > 2:
        raise InputError(f"Errors can be clustered in one way or two, not {len(clusters)}.")

    is_precision = weight_kind in (None, "precision")
    is_frequency = weight_kind == FREQUENCY and bool((weights == np.rint(weights)).all())
    if not (is_precision or is_frequency):
        raise InputError("The weight kind must be 'precision', or 'frequency' with whole-number weights.")

    if kind != HAC and (lags is not None or periods):
        raise InputError("The lags and the time are for Newey-West errors. Ask for those with --errors hac.")
    if lags is not None and (not isinstance(lags, Integral) or lags < 0):
        raise InputError(f"The lags must be a whole number, 0 or more, not {lags!r}.")
    if kind == HAC and not periods:
        _require_one_series(has_effects, has_repeats=is_frequency and bool((weights > 1).any()))
    return Assumptions(
        errors=CLUSTERED if clusters else kind,
        frequency=is_frequency,
        clusters=tuple(clusters),
        periods=periods,
        lags=None if lags is None else int(lags),
    )


def _require_one_series(has_effects: bool, has_repeats: bool) -> None:
    if has_effects:
        raise InputError(
            "With fixed effects the order of the rows need not be that of time. For Newey-West errors name the column "
            "of periods with --time; or use --cluster on the unit, which allows for any autocorrelation within it."
        )
    if has_repeats:
        raise InputError(
            "Rows with frequency weights have no order in time. For Newey-West errors name the periods with --time."
        )
