"""Nearest neighbours, and straight lines through them."""

import numpy as np

from leastwise.catalogue import costs
from leastwise.catalogue.costs import Work
from leastwise.catalogue.method import Method, NotApplicable, Plan, Shape
from leastwise.features.encoding import SCALED
from leastwise.methods.neighbours.knn import knn_path
from leastwise.methods.neighbours.local import local_path
from leastwise.methods.neighbours.points import Points
from leastwise.methods.state import Path
from leastwise.model.target import PLAIN
from leastwise.options import ONNX
from leastwise.runtime.arrays import Array
from leastwise.study.fold_data import FoldData

_NEIGHBOURS = np.array([60, 45, 30, 22, 15, 11, 8, 6, 4, 3, 2, 1])

_MOST_LOCAL_FEATURES = 40
_LOCAL_PENALTY = 0.02
# A local line is fitted through at most this many neighbours for each coefficient,
_NEIGHBOURS_PER_COEFFICIENT = 24
# or with very few features this share of the rows.
_FEW_FEATURES, _SHARE_WITH_FEW_FEATURES = 2, 0.25
_MOST_LOCAL_NEIGHBOURS = 400
# So many sizes are tried, down to this fraction of the most.
_LOCAL_SIZES, _LEAST_LOCAL_FRACTION = 4, 8

# A search visits twice the rows for each further dimension, and then some. Measuring one takes a few extra terms.
_MOST_DOUBLINGS, _EXTRA_VISITS, _EXTRA_TERMS = 30, 100, 4


def _points(data: FoldData) -> Points:
    rows = data.sample
    return rows.cached("points", lambda: Points.of(rows.X, rows.y, rows.weights)[0], uses_target=True)


def _search_work(shape: Shape, neighbours: int) -> Work:
    width = shape.scaled_width
    visited = min(shape.rows, neighbours * 2 ** min(width, _MOST_DOUBLINGS) + _EXTRA_VISITS)
    each_query = visited * (width + _EXTRA_TERMS) * costs.DISTANCE_TERM + neighbours * costs.NEIGHBOUR
    return shape.rows * costs.INDEXED_ROW + shape.test_rows * each_query + costs.NEIGHBOUR_SEARCH


def _fit_knn(data: FoldData, _: None) -> Path:
    return knn_path(_points(data), _NEIGHBOURS, by_distance=True)


def _plan_knn(shape: Shape, seconds: float) -> list[Plan[None]]:
    return [Plan(settings=None, work=_search_work(shape, int(_NEIGHBOURS[0])), scale=PLAIN)]


def _fit_local(data: FoldData, sizes: Array) -> Path:
    return local_path(_points(data), sizes, _LOCAL_PENALTY)


def _neighbourhood_sizes(rows: int, width: int) -> Array:
    """The largest first."""
    most = _NEIGHBOURS_PER_COEFFICIENT * (width + 1)
    if width <= _FEW_FEATURES:
        most = max(most, int(_SHARE_WITH_FEW_FEATURES * rows))
    most = min(most, _MOST_LOCAL_NEIGHBOURS, rows)
    enough_for_a_line = 2 * (width + 2)
    least = min(max(most / _LEAST_LOCAL_FRACTION, enough_for_a_line), most)
    return np.unique(np.geomspace(least, most, _LOCAL_SIZES).astype(int))[::-1]


def _plan_local(shape: Shape, seconds: float) -> list[Plan[Array]]:
    width = shape.scaled_width
    if width > _MOST_LOCAL_FEATURES:
        raise NotApplicable(f"in {width:,} dimensions no row has near neighbours to fit a line through")
    sizes = _neighbourhood_sizes(shape.rows, width)
    each_neighbour = (width + 2) * (width * costs.LOCAL_GRAM_TERM + costs.LOCAL_CELL)
    work = _search_work(shape, int(sizes[0])) + shape.test_rows * int(sizes.sum()) * each_neighbour
    return [Plan(settings=sizes, work=work)]


KNN = Method(
    name="knn",
    forms=(ONNX,),
    encoding=SCALED,
    fit=_fit_knn,
    plans=_plan_knn,
    flexibility="neighbours",
    extrapolates=False,
    budget_share=0.02,
    holds_rows=True,
)
LOCAL = Method(
    name="local",
    forms=(ONNX,),
    encoding=SCALED,
    fit=_fit_local,
    plans=_plan_local,
    flexibility="neighbours",
    extrapolates=True,
    budget_share=0.02,
    holds_rows=True,
    needs_few_features=True,
    least_rows=8,
)
