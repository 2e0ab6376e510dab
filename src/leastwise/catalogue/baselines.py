"""What any model has to beat."""

from itertools import islice, product

import numpy as np

from leastwise.catalogue import costs
from leastwise.catalogue.method import TIME, Method, Plan, Shape
from leastwise.features.encoding import CODES, NO_FEATURES
from leastwise.methods.seasonal import Cycle, fit_seasonal
from leastwise.methods.state import Constant, OnColumns, Path
from leastwise.model.target import PLAIN
from leastwise.runtime.arrays import Array
from leastwise.study.fold_data import FoldData, family_to_fit
from leastwise.study.in_memory import FoldInMemory
from leastwise.table.columns.schema import DATE

_DAYS_IN_A_YEAR = 365.2425
# Years start this early, so that the first of each month falls in its own twelfth.
_START_OF_YEAR = -3.0
_CALENDAR = (
    Cycle(origin=0.0, period=1.0, slots=24),
    Cycle(origin=0.0, period=7.0, slots=7),
    Cycle(origin=0.0, period=7.0, slots=168),
    Cycle(origin=_START_OF_YEAR, period=_DAYS_IN_A_YEAR, slots=12),
    Cycle(origin=_START_OF_YEAR, period=_DAYS_IN_A_YEAR, slots=52),
)
_USUAL_PERIODS = (1, 4, 7, 12, 24, 52, 168)  # in steps, where time is a plain number
_CYCLES_REMEMBERED = (np.inf, 4, 1)
# Other columns are chosen on so many of the latest rows, by how the first three quarters of those predict the rest.
_CHOOSING_ROWS, _LEARNING_SHARE = 8000, 0.75
_MOST_KEY_COLUMNS, _MOST_CANDIDATES = 2, 30
_LEAST_REPEATS = 4  # of a column's values, on average
_LEAST_GAIN = 0.1  # of the squared error


def _fit_baseline(data: FoldData, _: None) -> Path:
    family = family_to_fit(data)
    value = data.mean_target if family.predicts_mean else family.best_constant(data.sample.y, data.sample.weights)
    return Path.of([Constant(np.asarray(value))])


def _fit_seasonal(data: FoldData, _: None) -> Path:
    rows = data.sample
    column = data.conditions.time_column or 0
    origins = rows.encoder.origins(len(rows.schema.columns))
    time = int(np.flatnonzero(origins == column)[0])
    cycles = _cycles(rows.X[:, time], rows.schema.columns[column].kind == DATE)
    others = _key_columns(rows, time, np.flatnonzero(origins != column), cycles[0])

    columns = np.array([time, *others], np.int32)
    X = rows.X[:, columns]
    settings = list(product(_CYCLES_REMEMBERED, cycles))
    fits = [fit_seasonal(X, rows.y, rows.weights, cycle, remembered) for remembered, cycle in settings]
    return Path.of([OnColumns(columns=columns, state=fit) for fit in fits], [cycle.slots for _, cycle in settings])


def _cycles(times: Array, are_dates: bool) -> list[Cycle]:
    """The first is a single step, which is no cycle at all."""
    gaps = np.diff(np.unique(times))
    step = float(np.median(gaps)) if len(gaps) else 1.0
    of_steps = [Cycle(origin=times.min() - step / 2, period=step * count, slots=count) for count in _USUAL_PERIODS]
    return [of_steps[0], *_CALENDAR] if are_dates else of_steps


def _key_columns(rows: FoldInMemory, time: int, others: Array, no_cycle: Cycle) -> list[int]:
    """Those, such as a shop or an hour, whose values have clearly different means that last."""
    latest = np.argsort(rows.X[:, time], kind="stable")[-_CHOOSING_ROWS:]
    X, y, weights = rows.X[latest], rows.y[latest], rows.weights[latest]
    split = max(int(_LEARNING_SHARE * len(y)), 1)
    repeating = (j for j in others.tolist() if _LEAST_REPEATS * len(np.unique(X[:, j])) <= len(y))
    candidates = list(islice(repeating, _MOST_CANDIDATES))

    def error(columns: list[int]) -> float:
        own = X[:, [time, *columns]]
        fit = fit_seasonal(own[:split], y[:split], weights[:split], no_cycle, np.inf)
        return float(weights[split:] @ (fit.predict(own[split:]) - y[split:]) ** 2)

    chosen: list[int] = []
    while candidates and len(chosen) < _MOST_KEY_COLUMNS:
        best = min(candidates, key=lambda j: error([*chosen, j]))
        if error([*chosen, best]) >= (1 - _LEAST_GAIN) * error(chosen):
            break
        chosen.append(best)
        candidates.remove(best)
    return chosen


def free_plans(shape: Shape, seconds: float) -> list[Plan[None]]:
    return [Plan(settings=None, work=costs.NOTHING, scale=PLAIN)]


BASELINE = Method(
    name="baseline",
    encoding=NO_FEATURES,
    fit=_fit_baseline,
    plans=free_plans,
    extrapolates=False,
    is_naive=True,
    readable=True,
    can_be_monotone=True,
    streams=True,
    least_rows=1,
)
SEASONAL = Method(
    name="seasonal-baseline",
    encoding=CODES,
    fit=_fit_seasonal,
    plans=free_plans,
    flexibility="slots in a cycle",
    extrapolates=False,
    needs=TIME,
    is_naive=True,
)
