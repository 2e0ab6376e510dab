"""Grow a committee of model trees, all from one linear fit of the whole table."""

from dataclasses import dataclass

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.linear.model import Linear
from leastwise.methods.linear.moments import Moments
from leastwise.methods.linear.rows import ArrayRows
from leastwise.methods.linear.spectrum import Spectrum
from leastwise.methods.rounding import constant_columns, divisor
from leastwise.methods.state import Average, Path, State
from leastwise.methods.trees.exact.columns import TreeColumns
from leastwise.methods.trees.exact.growing import Limits, grow
from leastwise.methods.trees.exact.model_tree import ModelTree, fill_gaps, means_of_present
from leastwise.methods.trees.exact.node_models import NodeSums, fit_nodes, sum_nodes
from leastwise.methods.trees.exact.prune import collapse_points
from leastwise.methods.trees.exact.tree import Tree
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, for_kernel
from leastwise.runtime.long_tables import columns_with_gaps, row_blocks

# These two bound the time and memory of the nodes' cross-products.
_MOST_LEAF_COLUMNS = 24
_MOST_LEAVES = 2000
# A leaf's least size is a power of the number of rows, so that more rows give both more and steadier leaves.
_LEAF_SIZE_POWER = 0.4
_LEAF_SIZE_DIVISOR = 3
_LEAST_LEAF_SIZE = 2

_LEAST_ROOT_PENALTY = 0.01  # in rows: enough to steady collinear columns, and too little to shrink any other
# How much of the root's linear fit is taken off the target before each member's tree is grown.
_LINEAR_SHARES = (0.9, 0.9, 0.4)

# The best of p columns gains about this many times log(p + 1) times the node's variance, even on noise.
_CHANCE_GAIN = 4
# An interaction may show only after a chance split on one of its columns, which is rare among many columns of noise.
# So a scout tree tries every column, and members split only on those that gained this share of the loss that it left,
# or of the greatest gain if that is less.
_LEAST_SPLIT_GAIN = 0.01
# A column that matters in the root's fit may matter differently in the leaves, even if no split uses it.
_ROOT_CREDIT = 0.1
# A slope's smoothing is its column's usefulness, as a share of the greatest, to this power.
_STIFFNESS_POWER = -0.8
_LEAST_USEFULNESS = 1e-8
# As a share of the target's variance. A smaller fall in risk is rounding error.
_LEAST_GAIN = 1e-12


@dataclass(frozen=True)
class ModelTreeRecipe:
    committee: int = 5
    leaf_size: int | None = None
    most_leaves: float = _MOST_LEAVES  # unless the leaf size is given
    depth: int | None = None
    smoothing: float = 0.2  # the parent's model counts as this many rows, and more for columns of little use
    pruning: float = 1.0  # the charge for each degree of freedom, against that of generalised cross-validation
    extrapolation: float = 0.1  # how far a leaf may predict outside its targets, as a share of their range
    seed: int = 0


def model_tree_path(columns: TreeColumns, y: Array, weights: Array, recipe: ModelTreeRecipe) -> Path:
    """Committees of every size. The first member's splits are exact, and the others' are cut at random."""
    members = threads.each(_MemberGrower(columns, y, weights, recipe).member, range(recipe.committee))
    sizes = np.arange(1, recipe.committee + 1)

    def committee(index: int) -> State:
        return Average(tuple(members[: index + 1])) if index else members[0]

    def predict(X: Array) -> Array:
        return np.cumsum([member.predict(X) for member in members], axis=0) / sizes[:, None]

    return Path(settings=sizes, state=committee, shortcut=predict)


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
        if p < n:
            moments = ArrayRows(X, y, weights).reduce(Moments.of)
            spread = divisor(moments.mean[:p], moments.spread[:p])
            threads.checkpoint()
            spectrum = Spectrum.of_moments(moments.rescaled(spread))
        else:
            _, spread = weighted.mean_and_spread(X, weights)
            threads.checkpoint()
            spectrum = Spectrum.of(ArrayRows(X / spread, y, weights))
        penalty = _LEAST_ROOT_PENALTY + p * p / n  # slight for a long table, and strong for a wide one
        standard = spectrum.solve(penalty).only_target()
        return cls(
            model=Linear(coef=standard.coef / spread, intercept=standard.intercept),
            spread=spread,
            varying=~constant_columns(X),
            standard_coef=standard.coef,
            target_variance=float(weights @ (y - spectrum.centres.y[0]) ** 2 / n),
        )


def default_leaf_size(n_rows: int, most_leaves: float = _MOST_LEAVES) -> int:
    return int(max(n_rows**_LEAF_SIZE_POWER / _LEAF_SIZE_DIVISOR, n_rows / most_leaves, _LEAST_LEAF_SIZE))


class _MemberGrower:
    """Holds what the members share. Growing one changes nothing here, so threads can grow several."""

    def __init__(self, columns: TreeColumns, y: Array, weights: Array, recipe: ModelTreeRecipe) -> None:
        self.columns = columns
        self.y = y
        self.weights = for_kernel(weights / weights.mean())
        self.recipe = recipe
        # Categories are for splitting on. As columns of zeros they stay out of every equation.
        self.fill = np.where(columns.categorical, 0, means_of_present(columns.X, self.weights))
        self.numeric = columns.X
        if (columns.categorical | columns_with_gaps(columns.X)).any():
            self.numeric = fill_gaps(columns.X, self.fill)
            self.numeric[:, columns.categorical] = 0
        self.root = _Root.of(self.numeric, y, self.weights)
        self.linear_fit = self.root.model.predict(self.numeric)
        self.residuals = y - self.linear_fit

        self.scout = self._grow(0, columns)
        scout_rows = self.scout.rows_below(self._leaves(self.scout))
        gains = self._gains_beyond_chance(self.scout, scout_rows)
        loss_left = self.scout.loss[self.scout.is_leaf].sum()
        self.split_on = np.flatnonzero(gains >= _LEAST_SPLIT_GAIN * min(gains.max(), loss_left))
        self.split_columns = columns.take(self.split_on)

    def member(self, index: int) -> ModelTree:
        tree = self._tree(index)
        threads.checkpoint()
        leaf_of_row = self._leaves(tree)
        node_rows = tree.rows_below(leaf_of_row)

        used, smoothing = self._choose_slopes(tree, node_rows)
        sums = sum_nodes(tree, leaf_of_row, node_rows, self._design(used), self.y, self.weights)
        models = fit_nodes(tree, sums, smoothing, self.recipe.pruning)

        points = collapse_points(tree, gains=tree.fall_in(models.risk))
        pruned, origins = tree.cut_with_origins(points > _LEAST_GAIN * self.root.target_variance)
        leaves = origins[pruned.is_leaf]
        forest = pruned.forest()
        forest.number[pruned.is_leaf] = np.arange(len(leaves))
        return ModelTree(
            forest=forest,
            fill=self.fill,
            root=self.root.model,
            columns=used.astype(np.int32),
            equations=self._in_own_units(models.coefs[leaves], used),
            bounds=self._bounds(sums, leaves),
        )

    def _tree(self, index: int) -> Tree:
        keeps_every_column = len(self.split_on) == self.columns.n_columns
        if index == 0 and keeps_every_column:
            return self.scout
        return self._grow(index, self.split_columns).with_columns(self.split_on)

    def _grow(self, index: int, columns: TreeColumns) -> Tree:
        random_cuts = index > 0
        leaf_size = self.recipe.leaf_size or default_leaf_size(len(self.y), self.recipe.most_leaves)
        limits = Limits(
            depth=self.recipe.depth,
            leaf_size=leaf_size,
            random_cuts=random_cuts,
            cuts_among_rows=True,
            removes_trends=True,
        )
        seed = self.recipe.seed + index + 1 if random_cuts else 0
        share = _LINEAR_SHARES[index % len(_LINEAR_SHARES)]
        return grow(columns, self.y - share * self.linear_fit, self.weights, limits, seed)

    def _leaves(self, tree: Tree) -> Array:
        return tree.forest().leaves(self.columns.X)

    def _gains_beyond_chance(self, tree: Tree, node_rows: Array) -> Array:
        """Of each column. Every split gains something, even on noise."""
        p = self.columns.n_columns
        return tree.column_gains(p, discount=_CHANCE_GAIN * np.log(p + 1) * tree.loss / node_rows)

    def _choose_slopes(self, tree: Tree, node_rows: Array) -> tuple[Array, Array]:
        """The columns of the nodes' equations, and the smoothing of the intercept and of each slope."""
        root_gains = len(self.y) * self.root.standard_coef**2
        usefulness = self._gains_beyond_chance(tree, node_rows) + _ROOT_CREDIT * root_gains
        usefulness[~self.root.varying] = 0

        n_used = min(_MOST_LEAF_COLUMNS, self.root.varying.sum())
        used = np.sort(np.argsort(-usefulness, kind="stable")[:n_used])
        relative = usefulness[used] / (usefulness.max() or 1)
        stiffness = np.maximum(relative, _LEAST_USEFULNESS) ** _STIFFNESS_POWER
        return used, self.recipe.smoothing * np.append(1.0, stiffness)

    def _design(self, used: Array) -> Array:
        """A constant, the standardised columns, and the root's residuals, which the nodes fit."""
        design = np.empty((len(self.y), len(used) + 2))

        def write(rows: slice) -> None:
            design[rows, 0] = 1
            design[rows, 1:-1] = (self.numeric[rows].take(used, axis=1) - self.fill[used]) / self.root.spread[used]
            design[rows, -1] = self.residuals[rows]

        threads.each(write, row_blocks(*self.numeric.shape))
        return design

    def _in_own_units(self, coefs: Array, used: Array) -> Array:
        """Equations in the standardised columns, as equations in the columns themselves."""
        slopes = coefs[:, 1:] / self.root.spread[used]
        intercepts = coefs[:, 0] - slopes @ self.fill[used]
        return np.column_stack([intercepts, slopes])

    def _bounds(self, sums: NodeSums, leaves: Array) -> Array:
        """Each leaf's range of targets, widened by a share of the mean of that range and the root's."""
        ranges = sums.highest - sums.lowest
        margin = self.recipe.extrapolation * (ranges[leaves] + ranges[0]) / 2
        return np.column_stack([sums.lowest[leaves] - margin, sums.highest[leaves] + margin])
