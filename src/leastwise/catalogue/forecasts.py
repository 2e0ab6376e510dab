"""Forecasts that each series makes by itself. The columns of history hold them, so each method only picks one out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from leastwise.catalogue.baselines import free_plans
from leastwise.catalogue.method import HISTORY, Method
from leastwise.features.encoding import NATIVE
from leastwise.features.history.columns import Leading
from leastwise.methods.linear.model import Linear
from leastwise.methods.state import OnColumns, Path, State
from leastwise.study.fold_data import FoldData


def _past(data: FoldData) -> Leading:
    assert data.conditions.past
    return data.conditions.past


def _mean_of(data: FoldData, columns: Sequence[int]) -> State:
    origins = data.encoder.origins(len(data.sample.schema.columns))
    features = np.array([np.flatnonzero(origins == column)[0] for column in columns], np.int32)
    mean = Linear(coef=np.full(len(columns), 1 / len(columns)), intercept=np.asarray(0.0))
    return OnColumns(columns=features, state=mean)


def _fit_last_value(data: FoldData, _: None) -> Path:
    return Path.of([_mean_of(data, [_past(data).last_value])])


def _fit_last_season(data: FoldData, _: None) -> Path:
    return Path.of([_mean_of(data, [_past(data).last_season])])


def _fit_smoothing(data: FoldData, _: None) -> Path:
    plain, of_logs = _past(data).smoothing, _past(data).smoothing_of_logs
    states = [_mean_of(data, [plain]), _mean_of(data, [plain, of_logs]), _mean_of(data, [of_logs])]
    return Path.of(states, [0, 0.5, 1])


LAST_VALUE = Method(
    name="last-value",
    forms=(),
    encoding=NATIVE,
    fit=_fit_last_value,
    plans=free_plans,
    extrapolates=False,
    needs=HISTORY,
    can_be_monotone=True,  # no other column moves it
    is_naive=True,
    least_rows=1,
)
LAST_SEASON = replace(LAST_VALUE, name="last-season", fit=_fit_last_season)
SMOOTHING = replace(
    LAST_VALUE,
    name="smoothing",
    fit=_fit_smoothing,
    flexibility="share of logarithms",
    extrapolates=True,
    is_naive=False,
)
