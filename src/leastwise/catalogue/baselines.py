"""What any model has to beat."""

from typing import NamedTuple

import numpy as np

from leastwise.catalogue import costs
from leastwise.catalogue.method import Method, Plan, Shape
from leastwise.features.encoding import NATIVE, NO_FEATURES
from leastwise.methods.seasonal import fit_seasonal
from leastwise.methods.state import Constant, OnColumns, Path
from leastwise.model.target import PLAIN
from leastwise.runtime.arrays import Array
from leastwise.study.fold_data import FoldData
from leastwise.table.columns.schema import DATE


class _Cycle(NamedTuple):
    origin: float
    period: float
    slots: int


_DAYS_IN_A_YEAR = 365.2425
# Years start this early, so that the first of each month falls in its own twelfth.
_START_OF_YEAR = -3.0
_CALENDAR = (
    _Cycle(origin=0.0, period=1.0, slots=24),
    _Cycle(origin=0.0, period=7.0, slots=7),
    _Cycle(origin=0.0, period=7.0, slots=168),
    _Cycle(origin=_START_OF_YEAR, period=_DAYS_IN_A_YEAR, slots=12),
    _Cycle(origin=_START_OF_YEAR, period=_DAYS_IN_A_YEAR, slots=52),
)
_USUAL_PERIODS = (1, 4, 7, 12, 24, 52, 168)  # in steps, where time is a plain number
_CYCLES_REMEMBERED = (np.inf, 4, 1)


def _fit_baseline(data: FoldData, _: None) -> Path:
    family = data.conditions.family
    value = data.mean_target if family.predicts_mean else family.best_constant(data.sample.y, data.sample.weights)
    return Path.of([Constant(np.asarray(value))])


def _fit_seasonal(data: FoldData, _: None) -> Path:
    rows = data.sample
    column = data.conditions.time_column or 0
    feature = np.flatnonzero(rows.encoder.origins(len(rows.schema.columns)) == column)[:1].astype(np.int32)
    times = rows.X[:, feature[0]]
    cycles = _CALENDAR if rows.schema.columns[column].kind == DATE else _cycles_of_steps(times)
    fits = [
        fit_seasonal(times, rows.y, rows.weights, *cycle, count) for count in _CYCLES_REMEMBERED for cycle in cycles
    ]
    return Path.of([OnColumns(columns=feature, state=fit) for fit in fits], [len(fit.means) for fit in fits])


def _cycles_of_steps(times: Array) -> tuple[_Cycle, ...]:
    gaps = np.diff(np.unique(times))
    step = float(np.median(gaps)) if len(gaps) else 1.0
    return tuple(_Cycle(origin=times.min() - step / 2, period=step * count, slots=count) for count in _USUAL_PERIODS)


def _free_plans(shape: Shape, seconds: float) -> list[Plan[None]]:
    return [Plan(settings=None, work=costs.NOTHING, scale=PLAIN)]


BASELINE = Method(
    name="baseline",
    encoding=NO_FEATURES,
    fit=_fit_baseline,
    plans=_free_plans,
    extrapolates=False,
    readable=True,
    can_be_monotone=True,
    streams=True,
    least_rows=1,
)
SEASONAL = Method(
    name="seasonal-baseline",
    encoding=NATIVE,
    fit=_fit_seasonal,
    plans=_free_plans,
    flexibility="slots in a cycle",
    extrapolates=False,
    needs_time=True,
)
