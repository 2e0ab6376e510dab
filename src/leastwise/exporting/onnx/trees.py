"""Forests as one TreeEnsemble, which keeps thresholds and leaves in double precision."""

from collections.abc import Sequence

import numpy as np

from leastwise.exporting.onnx.writer import ML, Writer, tensor
from leastwise.methods.trees.forest import Forest
from leastwise.methods.trees.nodes import (
    LEAF,
    LEVEL_BITS,
    LEVELS,
    MISSING_LEFT,
    column_of,
    kind_of,
    make_test,
)
from leastwise.runtime.arrays import Array

_AT_MOST, _IS_MEMBER = 0, 6  # the operator's own codes for its tests
_SUM = 1
# A test of levels reads its column's bit number: 0 for a missing or unseen level, and otherwise 1 + the code.
_BIT_OF_UNKNOWN = 0


def write_trees(writer: Writer, features: str, n_features: int, forests: Sequence[Forest]) -> str:
    forests = [_with_a_split_in_each_tree(forest) for forest in forests]
    whole = Forest.join(forests, base=0.0, scale=1.0)
    is_leaf = whole.test == LEAF
    splits = np.flatnonzero(~is_leaf)
    # Leaves and splits are numbered apart.
    numbers = np.where(is_leaf, np.cumsum(is_leaf), np.cumsum(~is_leaf)) - 1
    left = (whole.left + np.repeat(whole.starts[:-1], np.diff(whole.starts)))[splits]
    kinds = kind_of(whole.test[splits])
    columns = column_of(whole.test[splits])

    of_levels = kinds == LEVELS
    level_attributes = {}
    if of_levels.any():
        categorical, places = np.unique(columns[of_levels], return_inverse=True)
        features = writer.node("Concat", features, _bit_numbers(writer, features, categorical), axis=1)
        columns[of_levels] = n_features + places
        level_attributes["membership_values"] = tensor(_sets_going_left(whole.number[splits][of_levels]))

    targets = np.repeat(np.arange(len(forests)), [len(forest.test) for forest in forests])
    return writer.node(
        "TreeEnsemble",
        features,
        domain=ML,
        n_targets=len(forests),
        aggregate_function=_SUM,
        tree_roots=numbers[whole.starts[:-1]].tolist(),
        nodes_featureids=columns.tolist(),
        nodes_modes=tensor(np.where(of_levels, _IS_MEMBER, _AT_MOST), np.uint8),
        nodes_splits=tensor(np.where(of_levels, 0.0, whole.number[splits])),
        nodes_missing_value_tracks_true=(kinds == MISSING_LEFT).astype(int).tolist(),
        nodes_truenodeids=numbers[left].tolist(),
        nodes_trueleafs=is_leaf[left].astype(int).tolist(),
        nodes_falsenodeids=numbers[left + 1].tolist(),
        nodes_falseleafs=is_leaf[left + 1].astype(int).tolist(),
        leaf_targetids=targets[is_leaf].tolist(),
        leaf_weights=tensor(whole.number[is_leaf]),
        **level_attributes,
    )


def _with_a_split_in_each_tree(forest: Forest) -> Forest:
    """The operator has no tree that is only a leaf. Those are summed into one split whose sides are the same."""
    is_bare = np.diff(forest.starts) == 1
    if len(forest) and not is_bare.any():
        return forest
    total = forest.number[forest.starts[:-1][is_bare]].sum()
    stump = Forest(
        starts=np.array([0, 3], np.int32),
        test=np.array([make_test(0, MISSING_LEFT), LEAF, LEAF], np.int32),
        number=np.array([0.0, total, total]),
        left=np.array([1, 1, 2], np.int32),
    )
    return Forest.join([stump, *map(forest.tree, np.flatnonzero(~is_bare).tolist())], base=0.0, scale=1.0)


def _bit_numbers(writer: Writer, features: str, columns: Array) -> str:
    codes = writer.node("Gather", features, writer.whole(columns), axis=1)
    is_known = writer.node(
        "And",
        writer.node("GreaterOrEqual", codes, writer.constant(0.0)),
        writer.node("Less", codes, writer.constant(LEVEL_BITS - 1.0)),
    )
    following = writer.node("Add", codes, writer.constant(1.0))
    return writer.node("Where", is_known, following, writer.constant(float(_BIT_OF_UNKNOWN)))


def _sets_going_left(sets: Array) -> Array:
    """Each set's bit numbers, and then NaN."""
    goes_left = (sets.view(np.uint64)[:, None] >> np.arange(LEVEL_BITS, dtype=np.uint64)) & np.uint64(1) == 0
    listed = np.append(np.arange(LEVEL_BITS), np.nan)
    is_listed = np.column_stack([goes_left, np.ones(len(sets), bool)])
    return np.broadcast_to(listed, is_listed.shape)[is_listed]
