"""What any model has to beat."""

import numpy as np

from leastwise.catalogue.method import Method, Plan
from leastwise.features.encoding import NOTHING, TREES
from leastwise.methods.baseline import fit_baseline
from leastwise.methods.seasonal import fit_seasonal
from leastwise.methods.state import Constant, OnColumns, Path
from leastwise.study.fold_data import Prepared
from leastwise.table.columns.schema import DATE

# Origin, period and slots, in days. Years start early, so that the first of each month falls in its own twelfth.
_CALENDAR = ((0.0, 1.0, 24), (0.0, 7.0, 7), (0.0, 7.0, 168), (-3.0, 365.2425, 12), (-3.0, 365.2425, 52))
_USUAL_PERIODS = (1, 4, 7, 12, 24, 52, 168)  # in steps, where time is a plain number
_CYCLES = (np.inf, 4, 1)


def _baseline(data: Prepared) -> Path:
    if data.absolute:
        return Path.of([fit_baseline(data.y, data.weights, "quantile")])
    return Path.of([Constant(np.asarray(data.mean_target))])


def _seasonal(data: Prepared) -> Path:
    feature = np.flatnonzero(data.encoder.steps[:, 0] == data.time_column)[:1].astype(np.int32)
    times, cycles = data.X[:, feature[0]], _CALENDAR
    if data.schema.columns[data.time_column or 0].kind != DATE:
        gaps = np.diff(np.unique(times))
        step = float(np.median(gaps)) if len(gaps) else 1.0
        cycles = tuple((times.min() - step / 2, step * count, count) for count in _USUAL_PERIODS)  # type: ignore[assignment]
    fits = [fit_seasonal(times, data.y, data.weights, *cycle, count) for count in _CYCLES for cycle in cycles]
    return Path.of([OnColumns(feature, fit) for fit in fits], [len(fit.means) for fit in fits])


BASELINE = Method(
    "baseline",
    NOTHING,
    _baseline,
    lambda shape, _: [Plan(0.0, scale="plain")],
    flexibility="",
    extrapolates=False,
    readable=True,
    can_be_monotone=True,
    streams=True,
    least_rows=1,
)
SEASONAL = Method(
    "seasonal-baseline",
    TREES,
    _seasonal,
    lambda shape, _: [Plan(0.0, scale="plain")],
    flexibility="slots in a cycle",
    extrapolates=False,
    needs_time=True,
)
