"""Model trees: a linear model in each leaf.

Each node's model is a ridge fit that is shrunk toward its parent's, which both regularises and
smooths, and leaves one plain equation in each leaf.
"""

from dataclasses import dataclass

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.linear.model import Linear
from leastwise.methods.linear.moments import Moments
from leastwise.methods.linear.rows import ArrayRows
from leastwise.methods.linear.spectrum import Spectrum
from leastwise.methods.neighbours.knn import NearestNeighbours
from leastwise.methods.neighbours.points import Points
from leastwise.methods.rounding import constant_columns, divisor
from leastwise.methods.state import Average, Path, State, indexes_into, require
from leastwise.methods.trees.exact.growing import Limits, SortedColumns, grow
from leastwise.methods.trees.exact.prune import collapse_points
from leastwise.methods.trees.exact.tree import LOSS
from leastwise.methods.trees.forest import Forest
from leastwise.methods.trees.nodes import LEAF
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, Floats, Ints, blocks, for_kernel
from leastwise.runtime.kernel import kernel
from leastwise.runtime.small_systems import factor_small, solve_small

_MOST_LEAF_COLUMNS = 24
_MOST_LEAVES = 2000
_LEAST_ROOT_PENALTY = 0.01  # in rows: enough to steady collinear columns, and too little to shrink any other
_SEARCH_FREEDOM = 0.3  # charged for choosing a split, for each factor of e in the number of candidates
# How much of the root's linear fit is taken off the target before each member's tree is grown.
_LINEAR_SHARES = (0.9, 0.9, 0.4)


def _filled(X: Array, fill: Array) -> Array:
    return np.where(np.isnan(X), fill, X)


@dataclass(frozen=True)
class ModelTree(State):
    """A leaf predicts `root` plus its own equation in `columns`, within its bounds. A gap counts as `fill`."""

    forest: Forest  # whose leaves' values number them
    fill: Floats
    root: Linear
    columns: Ints
    equations: Floats  # for each leaf: the intercept, then the slopes
    bounds: Floats

    def predict(self, X: Array) -> Array:
        def block(rows: slice) -> Array:
            leaf, filled = self.forest.predict(X[rows]).astype(np.intp), _filled(X[rows], self.fill)
            equations, bounds = self.equations.take(leaf, axis=0), self.bounds.take(leaf, axis=0)
            own = equations[:, 0] + np.einsum("ij,ij->i", equations[:, 1:], filled.take(self.columns, axis=1))
            return np.minimum(np.maximum(self.root.predict(filled) + own, bounds[:, 0]), bounds[:, 1])

        return np.concatenate(threads.each(block, blocks(len(X), 4096) or [slice(0)]))

    def check(self, n_columns: int) -> None:
        self.forest.check(n_columns)
        self.root.check(n_columns)
        require(self.fill.shape == self.root.coef.shape and self.columns.ndim == 1, "model tree")
        leaves = self.bounds.size // 2
        require(self.bounds.shape == (leaves, 2) and self.equations.shape == (leaves, len(self.columns) + 1), "leaves")
        require((len(self.forest), self.forest.base, self.forest.scale) == (1, 0, 1), "model tree")
        require(indexes_into(self.forest.number[self.forest.test == LEAF], leaves), "leaves")
        require(indexes_into(self.columns, n_columns), "leaf columns")


@dataclass(frozen=True)
class Corrected(State):
    """A model plus the mean of its residuals on the nearest training rows."""

    model: State
    fill: Floats
    scale: Floats
    residuals: NearestNeighbours

    @classmethod
    def of(cls, model: State, X: Array, y: Array, weights: Array, k: int) -> "Corrected":
        fill = _means(X, weights)
        filled = _filled(X, fill)
        _, spread = weighted.mean_and_spread(filled, weights)
        scale = np.where(constant_columns(X), 0.0, 1 / spread)
        points, _ = Points.of((filled - fill) * scale, y - model.predict(X), weights)
        return cls(model, fill, scale, NearestNeighbours(points, k, by_distance=True))

    def predict(self, X: Array) -> Array:
        return self.model.predict(X) + self.residuals.predict((_filled(X, self.fill) - self.fill) * self.scale)

    def check(self, n_columns: int) -> None:
        self.model.check(n_columns)
        self.residuals.check(n_columns)
        require(self.fill.shape == self.scale.shape == (n_columns,), "correction")

    @property
    def holds_rows(self) -> bool:
        return True


@dataclass(frozen=True)
class ModelTreeRecipe:
    committee: int = 5
    leaf_size: int | None = None
    depth: int | None = None
    smoothing: float = (
        0.2  # the parent's model counts as this many of a node's rows, and more for columns of little use
    )
    pruning: float = 1.0  # the charge for each degree of freedom, against that of generalised cross-validation
    extrapolation: float = 0.1  # how far a leaf may predict outside its targets, as a share of their range
    seed: int = 0


def _means(X: Array, weights: Array) -> Array:
    present = ~np.isnan(X)
    low = np.nan_to_num(np.fmin.reduce(X, axis=0))
    return low + weights @ np.where(present, X - low, 0) / np.maximum(weights @ present, 1e-300)


@dataclass(frozen=True)
class _Root:
    """The ridge fit on all numeric columns, from which every member of a committee starts."""

    model: Linear
    spread: Array  # of each column
    varying: Array
    standard_coef: Array  # for each spread of a column
    target_variance: float

    @classmethod
    def of(cls, X: Array, y: Array, weights: Array) -> "_Root":
        """`weights` have a mean of 1. Time grows with the square of the rows or the columns, whichever are fewer."""
        n, p = X.shape
        varying = ~constant_columns(X)
        if p < n:
            moments = ArrayRows(X, y, weights).reduce(Moments.of)
            spread = divisor(moments.mean[:p], moments.spread[:p])
            threads.checkpoint()
            spectrum = Spectrum.of_moments(moments.rescaled(spread))
        else:
            _, spread = weighted.mean_and_spread(X, weights)
            threads.checkpoint()
            spectrum = Spectrum.of(ArrayRows(X / spread, y, weights))
        standard = spectrum.solve(_LEAST_ROOT_PENALTY + p * p / n).only_target()
        return cls(
            model=Linear(coef=standard.coef / spread, intercept=standard.intercept),
            spread=spread,
            varying=varying,
            standard_coef=standard.coef,
            target_variance=float(weights @ (y - spectrum.y_centre[0]) ** 2 / n),
        )


def model_tree_path(columns: SortedColumns, y: Array, weights: Array, recipe: ModelTreeRecipe) -> Path:
    """Committees of every size. The first member's splits are exact, and the others' are cut at random."""
    X = columns.X
    n, p = X.shape
    weights = for_kernel(weights / weights.mean())
    fill = np.where(columns.categorical, 0, _means(X, weights))
    filled = _filled(X, fill) * ~columns.categorical
    root = _Root.of(filled, y, weights)
    spread, varying = root.spread, root.varying
    linear = root.model.predict(filled)
    residuals = y - linear
    leaf_size = recipe.leaf_size or int(max(n**0.4 / 3, n / _MOST_LEAVES, 2))

    def member(index: int) -> ModelTree:
        share = _LINEAR_SHARES[index % len(_LINEAR_SHARES)]
        limits = Limits(depth=recipe.depth, leaf_size=leaf_size, random_cuts=index > 0)
        seed = recipe.seed + index + 1 if limits.random_cuts else 0
        tree = grow(columns, y - share * linear, weights, limits, seed)
        threads.checkpoint()

        leaf_of_row = tree.forest().leaves(X)
        rows = tree.rows_below(leaf_of_row)
        # Every split gains something by chance; a column earns its slopes with what it gains beyond that.
        chance = 4 * np.log(p + 1) * tree.facts[:, LOSS] / rows
        usefulness = (tree.column_gains(p, chance) + 0.1 * n * root.standard_coef**2) * varying
        used = np.sort(np.argsort(-usefulness, kind="stable")[: min(_MOST_LEAF_COLUMNS, varying.sum())])
        size, nodes = len(used) + 1, len(tree.test)
        stiffness = np.maximum(usefulness[used] / (usefulness.max() or 1), 1e-8) ** -0.8
        design = np.column_stack([np.ones(len(y)), (filled[:, used] - fill[used]) / spread[used], residuals])
        grams, bounds = np.zeros((nodes, size + 1, size + 1)), np.tile([np.inf, -np.inf], (nodes, 1))
        _gather(tree.test, tree.left, leaf_of_row, for_kernel(design), for_kernel(y), weights, grams, bounds)
        coefs, risk = np.zeros((nodes, size)), np.zeros(nodes)
        _fit_nodes(
            tree.test,
            tree.left,
            rows,
            grams,
            recipe.smoothing * np.append(1.0, stiffness),
            float(recipe.pruning),
            np.empty((size + 1, size)),
            coefs,
            risk,
        )
        gains = risk - risk[tree.left] - risk[np.minimum(tree.left + 1, nodes - 1)]
        tree, old = tree.cut(collapse_points(tree, gains) > 1e-12 * root.target_variance)
        leaves = old[tree.test == LEAF]
        slopes = coefs[leaves, 1:] / spread[used]
        forest = tree.forest()
        forest.number[tree.test == LEAF] = np.arange(len(leaves))
        margin = recipe.extrapolation * (np.diff(bounds[leaves]) + np.diff(bounds[:1])) / 2 * [-1, 1]
        equations = np.column_stack([coefs[leaves, 0] - slopes @ fill[used], slopes])
        return ModelTree(
            forest=forest,
            fill=fill,
            root=root.model,
            columns=used.astype(np.int32),
            equations=equations,
            bounds=bounds[leaves] + margin,
        )

    members = threads.each(member, range(recipe.committee))
    sizes = np.arange(1, recipe.committee + 1)
    return Path(
        sizes,
        lambda index: Average(tuple(members[: index + 1])) if index else members[0],
        lambda rows: np.cumsum([tree.predict(rows) for tree in members], axis=0) / sizes[:, None],
    )


@kernel
def _gather(
    test: Array, left: Array, leaves: Array, design: Array, y: Array, weights: Array, grams: Array, bounds: Array
) -> None:
    """Cross-products and target ranges of each leaf's rows, then of each node from its children."""
    size = design.shape[1]
    for i in range(len(y)):
        leaf, row = leaves[i], design[i]
        bounds[leaf, 0], bounds[leaf, 1] = min(bounds[leaf, 0], y[i]), max(bounds[leaf, 1], y[i])
        for j in range(size):
            sums, value = grams[leaf, j], weights[i] * row[j]
            for k in range(size):
                sums[k] += value * row[k]
    for node in range(len(test) - 1, -1, -1):
        for child in range(left[node], left[node] + 2 * (test[node] != LEAF)):
            bounds[node, 0], bounds[node, 1] = (
                min(bounds[node, 0], bounds[child, 0]),
                max(bounds[node, 1], bounds[child, 1]),
            )
            for j in range(size):
                for k in range(size):
                    grams[node, j, k] += grams[child, j, k]


@kernel
def _fit_nodes(
    test: Array,
    left: Array,
    node_rows: Array,
    grams: Array,
    smoothing: Array,
    pruning: float,
    system: Array,
    coefs: Array,
    risk: Array,
) -> None:
    """Each node starts from its parent's model. `risk` gets its error as generalised cross-validation estimates it."""
    size = coefs.shape[1]
    change = system[size]
    for node in range(len(test)):
        gram, coef, rows = grams[node], coefs[node], node_rows[node]
        row_weight = gram[0, 0] / rows  # the mean in this node, which turns the smoothing's rows into weight
        for j in range(size):
            change[j] = gram[size, j]
            for k in range(size):
                change[j] -= gram[j, k] * coef[k]
                system[j, k] = gram[j, k]
            system[j, j] += smoothing[j] * row_weight
        factor_small(system, size)
        solve_small(system, size, change)
        freedom = _SEARCH_FREEDOM * np.log(size * rows)
        for j in range(size):
            coef[j] += change[j]
            freedom += 1 - smoothing[j] * row_weight / system[j, j] if system[j, j] else 0.0
        error = gram[size, size]
        for j in range(size):
            error -= 2 * coef[j] * gram[size, j]
            for k in range(size):
                error += coef[j] * gram[j, k] * coef[k]
        share = min(pruning * freedom / rows, 0.9)
        risk[node] = max(error, 0.0) * (1 + share) / (1 - share)
        for child in range(left[node], left[node] + 2 * (test[node] != LEAF)):
            for j in range(size):
                coefs[child, j] = coef[j]
