"""A fitted tree in the arrays by which scikit-learn describes one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csr_matrix

from leastwise.errors import InputError
from leastwise.estimators.validation import as_matrix
from leastwise.methods.trees.exact.tree import NodeFacts, depths
from leastwise.methods.trees.forest import Forest
from leastwise.methods.trees.nodes import ABOVE_ALL, LEAF, MISSING_LEFT, column_of, kind_of, level_bit
from leastwise.runtime.arrays import Array
from leastwise.table.inputs import MatrixLike

NO_CHILD = -1
NO_TEST = -2  # a leaf's feature and threshold


@dataclass(frozen=True)
class Splits:
    """A row goes left if its value is at most the threshold. Nodes are numbered level by level, as by `apply`."""

    children_left: Array
    children_right: Array
    feature: Array
    threshold: Array  # infinite where only gaps go right, and NaN at a split of a category
    missing_go_to_left: Array
    levels_on_left: dict[int, list[str]]  # for each node that splits a category. Its other levels go right.

    @classmethod
    def of(cls, tree: Forest, categories: Mapping[int, Sequence[str]], effects: Mapping[int, Array]) -> "Splits":
        """`effects` are those of the target-encoded categories: one for each level, and last that of a gap."""
        is_leaf = tree.test == LEAF
        left = tree.left.astype(np.intp)
        feature = np.where(is_leaf, NO_TEST, column_of(tree.test)).astype(np.intp)
        threshold = np.where(is_leaf, NO_TEST, tree.number)
        missing_go_to_left = (~is_leaf & (kind_of(tree.test) == MISSING_LEFT)).astype(np.uint8)

        levels_on_left = {}
        for node in np.flatnonzero(np.isin(feature, list(categories))).tolist():
            levels = categories[feature[node]]
            *goes_left, gap_goes_left = _sides(tree.number[node], len(levels), effects.get(feature[node]))
            levels_on_left[node] = [level for level, is_left in zip(levels, goes_left, strict=True) if is_left]
            missing_go_to_left[node] = gap_goes_left
            threshold[node] = np.nan
        threshold[threshold == ABOVE_ALL] = np.inf
        return cls(
            children_left=np.where(is_leaf, NO_CHILD, left),
            children_right=np.where(is_leaf, NO_CHILD, left + 1),
            feature=feature,
            threshold=threshold,
            missing_go_to_left=missing_go_to_left,
            levels_on_left=levels_on_left,
        )


def _sides(number: np.float64, n_levels: int, effects: Array | None) -> list[bool]:
    """Whether each level goes left, and last whether a gap does."""
    if effects is not None:
        return list(effects <= number)
    on_right = int(number.view(np.int64))
    return [not on_right & level_bit(code) for code in [*range(n_levels), np.nan]]


@dataclass(frozen=True)
class TreeArrays(Splits):
    """With what each node held in training. Nothing here can be written to."""

    value: Array  # (nodes, 1, 1)
    impurity: Array
    n_node_samples: Array
    weighted_n_node_samples: Array
    node_count: int
    n_leaves: int
    max_depth: int
    n_features: int
    _tree: Forest = field(repr=False)
    n_outputs: int = 1

    @classmethod
    def with_facts(cls, splits: Splits, tree: Forest, facts: NodeFacts, n_features: int) -> "TreeArrays":
        return cls(
            **vars(splits),
            value=facts.value.reshape(-1, 1, 1),
            impurity=facts.impurity.view(),
            n_node_samples=facts.rows.astype(np.intp),
            weighted_n_node_samples=facts.weight.view(),
            node_count=len(tree.test),
            n_leaves=int(np.count_nonzero(tree.test == LEAF)),
            max_depth=int(depths(tree.test, tree.left).max()),
            n_features=n_features,
            _tree=tree,
        )

    @property
    def n_classes(self) -> Array:
        """One for each output, by which scikit-learn's `export_graphviz` knows a regression tree."""
        return np.ones(self.n_outputs, np.intp)

    def apply(self, X: MatrixLike) -> Array:
        """The leaf that each row of numbers reaches."""
        if self.levels_on_left:
            raise InputError("This tree splits on a category: call the estimator's own apply or decision_path.")
        matrix = as_matrix(self, X)
        if matrix.shape[1] != self.n_features:
            raise InputError(f"X has {matrix.shape[1]} columns, but the tree was grown on {self.n_features}.")
        return self._tree.leaves(matrix)

    def decision_path(self, X: MatrixLike) -> csr_matrix:
        """The nodes that each row of numbers passes through."""
        return paths_to(self.apply(X), self._tree)

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False


def paths_to(leaves: Array, tree: Forest) -> csr_matrix:
    """A row for each of `leaves`, with a 1 at every node from the root to it."""
    splits = np.flatnonzero(tree.test != LEAF)
    parent = np.zeros(len(tree.test), np.intp)
    parent[tree.left[splits]] = splits
    parent[tree.left[splits] + 1] = splits
    depth = depths(tree.test, tree.left)
    starts = np.append(0, np.cumsum(depth[leaves] + 1))

    # Every path starts at node 0. The rest are filled in from the leaves up.
    visited = np.zeros(starts[-1], np.intp)
    rows = np.arange(len(leaves))
    nodes = leaves
    while len(rows):
        visited[starts[rows] + depth[nodes]] = nodes
        nodes = parent[nodes]
        rows = rows[nodes != 0]
        nodes = nodes[nodes != 0]
    return csr_matrix((np.ones(len(visited), np.intp), visited, starts), shape=(len(leaves), len(tree.test)))
