"""A monotone curve: of the single feature that it fits best, or of a straight line's output."""

import numpy as np

from leastwise.catalogue import costs
from leastwise.catalogue.linear import feature_spreads, fit_ridge, gram_work
from leastwise.catalogue.method import Method, Plan, Shape
from leastwise.features.encoding import LINEAR
from leastwise.methods.isotonic import fit_isotonic
from leastwise.methods.state import Chain, OnColumns, Path, State
from leastwise.model.target import PLAIN
from leastwise.study.fold_data import FoldData
from leastwise.study.in_memory import FoldInMemory

_CANDIDATE_FEATURES = 3


def _fit(data: FoldData, width: int) -> Path:
    return Path.of([_of_best_feature(data.sample), _of_a_line(data.sample)], [1, width])


def _of_best_feature(rows: FoldInMemory) -> State:
    X, y, weights = rows.X, rows.y, rows.weights
    strengths = np.abs(weights * (y - y.mean()) @ (X - X.mean(axis=0))) / feature_spreads(rows)
    strongest = np.argsort(-strengths, kind="stable")[:_CANDIDATE_FEATURES]
    curves = [
        OnColumns(columns=np.array([j], np.int32), state=fit_isotonic(X[:, j], y, weights, increasing=None))
        for j in strongest
    ]
    return min(curves, key=lambda curve: weights @ (curve.predict(X) - y) ** 2)


def _of_a_line(rows: FoldInMemory) -> State:
    penalty = (len(rows.encoder) / rows.count) ** 2  # slight, unless the features are nearly as many as the rows
    line = fit_ridge(rows, np.array([penalty])).state(0)
    return Chain(first=line, second=fit_isotonic(line.predict(rows.X), rows.y, rows.weights))


def _plans(shape: Shape, seconds: float) -> list[Plan[int]]:
    work = 2 * gram_work(shape.rows, shape.linear_width) + shape.rows * costs.ISOTONIC_ROW
    return [Plan(settings=shape.linear_width, work=work, scale=PLAIN)]


ISOTONIC = Method(name="isotonic", encoding=LINEAR, fit=_fit, plans=_plans, flexibility="columns", extrapolates=False)
