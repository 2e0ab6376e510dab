"""The cost table: nominal seconds on one core for each operation that the methods' work is counted in.

Plans are made from these and never from a clock, so that one seed gives one model on any machine.
`python -m benchmarks costs` refits them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple


class Operation(NamedTuple):
    name: str
    seconds: float


@dataclass(frozen=True)
class Work:
    """How often each operation is done. It adds, and multiplies by a count."""

    counts: Mapping[Operation, float]

    __array_ufunc__ = None  # so that NumPy's numbers leave multiplying to this class

    def __add__(self, other: "Work") -> "Work":
        operations = {**self.counts, **other.counts}
        return Work({one: self.counts.get(one, 0) + other.counts.get(one, 0) for one in operations})

    def __rmul__(self, times: float) -> "Work":
        return Work({operation: float(times) * count for operation, count in self.counts.items()})

    @property
    def seconds(self) -> float:
        return sum(operation.seconds * count for operation, count in self.counts.items())


def operation(name: str, seconds: float) -> Work:
    return Work({Operation(name=name, seconds=seconds): 1.0})


NOTHING = Work({})

# Linear algebra
LINEAR_FIT = operation("setting up a linear fit", 3e-4)
ENCODED_CELL = operation("encoding a cell for a linear fit", 4e-9)
GRAM_TERM = operation("a term of a Gram matrix", 1.2e-11)
REWEIGHTED_ROW = operation("reweighting a row under a link", 3e-8)
EIGEN_TERM = operation("a term of an eigendecomposition", 1.5e-10)
LOWER_DEGREES_TERM = operation("a term of solving each degree of a polynomial", 4e-10)
CHOLESKY_TERM = operation("a term of factoring and inverting a kernel matrix", 2.2e-11)
ISOTONIC_ROW = operation("a row of the isotonic fits", 2e-7)

# Gradient descent
EPOCH = operation("starting an epoch", 3e-5)
DESCENT_ROW = operation("a step on one row", 15e-9)
DESCENT_CELL = operation("a cell in a step", 0.6e-9)

# Additive models. A stage is one point of the path, with its rounds of learning.
ADDITIVE_STAGE = operation("starting a stage of an additive model", 1.5e-3)
CURVE = operation("setting up a curve", 4e-4)
CURVE_ROW = operation("a row of a curve, in one stage", 4e-7)
PAIR_ROW = operation("a row of a pair, in one stage", 5e-7)
PAIR_CELL = operation("a cell of a pair, in one stage", 8e-7)

# Exact trees
TREE = operation("setting up a tree", 1e-4)
TREE_ROW = operation("a row of a tree", 1e-7)
LEVEL_ROW = operation("a row at one level of a tree", 8e-9)
LEVEL_CELL = operation("a cell at one level of a tree", 1.7e-9)
MODEL_TREE = operation("setting up a model tree", 5e-4)
LEAF_GRAM_TERM = operation("a term of the leaves' Gram matrices", 6e-10)

# Boosting
HISTOGRAM_ROW = operation("a row at one level of a boosted tree", 1e-9)
HISTOGRAM_CELL = operation("adding a cell to a histogram", 0.14e-9)
HISTOGRAM_BIN = operation("a bin of a leaf's histograms", 0.6e-9)
SEARCHED_COLUMN = operation("searching a leaf's column", 3e-8)
THRESHOLD = operation("trying a threshold", 2e-9)
BOOSTED_LEAF = operation("a boosted leaf", 1e-7)
PREDICTED_LEAF = operation("putting a test row to a leaf", 6e-11)

# Neighbours
NEIGHBOUR_SEARCH = operation("setting up a search", 3e-4)
INDEXED_ROW = operation("indexing a row", 2e-7)
DISTANCE_TERM = operation("a term of a distance", 3e-11)
NEIGHBOUR = operation("keeping a neighbour", 4e-8)
LOCAL_CELL = operation("a cell of a local fit", 1.2e-9)
LOCAL_GRAM_TERM = operation("a term of a local Gram matrix", 1e-10)

# Kernels
LIKELIHOOD_STEP = operation("starting a step on the likelihood", 1e-4)
KERNEL_ENTRY = operation("an entry of a kernel matrix", 1.5e-9)
KERNEL_TERM = operation("a term of a kernel's distance", 5e-11)
LANDMARK_PAIR = operation("solving for a pair of landmarks", 5e-9)

# Learned embeddings
EMBEDDING_STEP = operation("starting a step on an embedding", 2e-4)
METRIC_ENTRY = operation("updating an entry of a metric", 2.5e-7)
BENDING_UNIT = operation("a unit of an embedding", 1.2e-9)
RANKED_ROW = operation("ranking a row for a batch or a cut", 7e-9)
CELL = operation("setting up a cell", 8e-5)
EMBEDDED_PAIR = operation("a pair of embedded points", 6e-10)
EMBEDDED_TERM = operation("a term of an embedded distance", 5e-11)
PAIR_SLOPE = operation("the slope in a pair's distance", 1.6e-9)
SINGLE_CHOLESKY_TERM = operation("a term of factoring in single precision", 5e-12)
SINGLE_INVERSE_TERM = operation("a term of factoring and inverting in single precision", 1.8e-11)

# Networks
NETWORK_STEP = operation("starting a step", 1e-6)
NETWORK_PRODUCT = operation("a term of a layer's product", 1.15e-11)
NETWORK_INPUT = operation("gathering an input", 2e-10)
NETWORK_UNIT = operation("activating a unit in each layer", 1.6e-9)
NETWORK_WEIGHT = operation("updating a weight", 3.5e-10)
PREPARED_INPUT = operation("preparing an input", 1.5e-9)
