"""Every estimator that scikit-learn also has, on shapes and kinds of input that were not tuned for."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
from sklearn.utils import all_estimators

import leastwise as lw
from benchmarks.simulated import friedman
from benchmarks.timing import best_times, seconds_text

TITLE = "Other shapes"
METHOD = """\
Speed-ups over scikit-learn for a fit and a prediction of up to 2,000 rows, on simulated tables of 10,000 × 10
unless the heading says otherwise; a dash where scikit-learn does not take that input. "One row" is a prediction
alone. Growth is our time at 1M rows over that at 100,000, and memory is a fit's peak above the input and the
model at 100,000 × 20, as a multiple of the input. The targets are a speed-up of at least 1.5, growth of at most 12 and
memory under 2. Misses are in bold. Where scikit-learn has `n_jobs`, it gets the faster of one core and all."""

_LEAST_SPEED_UP, _MOST_GROWTH, _MOST_MEMORY = 1.5, 12, 2
_ONE_ROW = friedman(1, 10)[0]

SETTINGS = {
    "DummyRegressor": {},
    "LinearRegression": {},
    "Ridge": {},
    "RidgeCV": {"alphas": (0.1, 1.0, 10.0)},
    "Lasso": {"alpha": 0.05},
    "LassoCV": {},
    "ElasticNet": {"alpha": 0.05},
    "SGDRegressor": {"max_iter": 10, "tol": None},
    "KNeighborsRegressor": {"n_jobs": -1},
    "DecisionTreeRegressor": {},
    "RandomForestRegressor": {"n_estimators": 10, "n_jobs": -1},
    "ExtraTreesRegressor": {"n_estimators": 10, "n_jobs": -1},
    "BaggingRegressor": {"n_jobs": -1},
    "HistGradientBoostingRegressor": {"early_stopping": False},
    "MLPRegressor": {"max_iter": 5, "batch_size": 100},
}


def _tables():
    X, y = friedman(10_000, 10)
    random, order = np.random.default_rng(1), np.argsort(y)
    yield "100 rows", X[:100], y[:100], None
    yield "plain", X, y, None
    yield "300 × 2,000", *friedman(300, 2000), None
    yield "ties", (X * 3).round(), y.round(), None
    yield "one-hot", np.hstack([X[:, :2], np.eye(100)[random.integers(100, size=len(y))]]), y, None
    yield "gaps", np.where(random.random(X.shape) < 0.1, np.nan, X), y, None
    yield "weights", X, y, random.exponential(size=len(y))
    yield "float32", X.astype(np.float32), y.astype(np.float32), None
    yield "frame", pd.DataFrame(X).add_prefix("x"), pd.Series(y), None
    yield "sorted", X[order], y[order], None


def _use(model, X, y, weights):
    return model.fit(X, y, **({} if weights is None else {"sample_weight": weights})).predict(X[:2000])


def _multiple(ratio, met):
    return f"{ratio:.1f}×" if met else f"**{ratio:.1f}×**"


def _speed_up(work, ours, peers):
    try:
        timed = best_times(*(partial(work, model) for model in (ours, *peers)), rounds=1)
    except (ValueError, TypeError):
        return "-"
    own, *theirs = (seconds for seconds, _ in timed)
    return _multiple(min(theirs) / own, min(theirs) / own >= _LEAST_SPEED_UP)


def _peers(kind, settings):
    """Starting its threads costs scikit-learn some 10 ms, so on small inputs it is faster without."""
    alone = [kind(**settings | {"n_jobs": 1})] if "n_jobs" in settings else []
    return [kind(**settings), *alone]


def _predict_rows_alone(model):
    return [model.predict(_ONE_ROW) for _ in range(10)]


def _memory(model):
    X, y = friedman(100_000, 20)
    tracemalloc.start()
    model.fit(X, y)
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    share = (peak - kept) / X.nbytes
    return _multiple(share, share < _MOST_MEMORY)


def rows(wanted):
    kinds = dict(all_estimators("regressor"))
    for name in filter(wanted, SETTINGS):
        ours = getattr(lw, name)(**SETTINGS[name])
        peers = _peers(kinds[name], SETTINGS[name])
        row = {}
        for title, X, y, weights in _tables():
            row[title] = _speed_up(partial(_use, X=X, y=y, weights=weights), ours, peers)
        row["one row"] = _speed_up(_predict_rows_alone, ours, peers)
        shorter, longer = (
            best_times(partial(_use, ours, *friedman(n, 10), None), rounds=1)[0][0] for n in (100_000, 1_000_000)
        )
        row["1M rows"] = seconds_text(longer)
        row["growth"] = _multiple(longer / shorter, longer / shorter <= _MOST_GROWTH)
        row["memory"] = _memory(ours)
        yield {"estimator": name.removesuffix("Regressor")} | row
