"""The memory in which a team of threads grows trees. Kernels never allocate, so it is all made here.

Each member owns a shard of the rows, which it partitions and counts, and a range of the columns, which it merges
and searches. All members take the same decisions, so each keeps a copy of the tree, with its own rows in the nodes.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from leastwise.methods.categories import MOST_NATIVE_LEVELS
from leastwise.methods.trees.boosting.binning import N_CODES
from leastwise.methods.trees.boosting.inputs import Rules
from leastwise.runtime.arrays import Array, aligned_zeros
from leastwise.runtime.barrier import Barrier
from leastwise.runtime.memory import require_memory

# An element of an array of one of the dtypes below. Kernels read and write its fields in place, as attributes.
Record: TypeAlias = np.record

_CACHE_LINE = 64


def _on_own_cache_line(fields: list[tuple[str, type]]) -> np.dtype:
    """A record padded so that members who write neighbouring ones do not slow each other."""
    names, formats = zip(*fields, strict=True)
    return np.dtype({"names": names, "formats": formats, "itemsize": _CACHE_LINE}, align=True)


ROOT = 0
NODE = np.dtype(
    [
        ("test", np.int64),  # LEAF until the node is split
        ("left", np.int64),  # the right child follows the left
        ("parent", np.int64),
        ("depth", np.int64),
        ("slot", np.int64),  # which of `Team.histograms` is its own, while it is a leaf
        # The member's rows in the node are two ranges of `Team.order`. Those out of the bag choose no split and no
        # value, but their residuals change too.
        ("start", np.int64),
        ("stop", np.int64),
        ("out_of_bag_start", np.int64),
        ("out_of_bag_stop", np.int64),
        # Totals over the whole team's rows in the bag.
        ("sums", np.int64),  # packed
        ("weight", np.int64),
        # The best split, whether or not it is ever made.
        ("best_test", np.int64),
        ("cut", np.int64),  # the last bin on the left, or a bit for each bin of a category that goes right
        ("left_sums", np.int64),
        ("left_weight", np.int64),
        ("gain", np.float64),
        # What the node adds to a prediction before the learning rate, and the bounds that monotone columns put on it.
        ("value", np.float64),
        ("lowest", np.float64),
        ("highest", np.float64),
    ],
    align=True,
)

# A member's best split of a node among its own columns. The fields mean what they do in a node.
OFFER = _on_own_cache_line(
    [
        ("score", np.float64),  # the gain, plus what the node explains unsplit
        ("test", np.int64),  # LEAF if no split is allowed
        ("cut", np.int64),
        ("left_sums", np.int64),
        ("left_weight", np.int64),
        ("sums", np.int64),
        ("weight", np.int64),
    ]
)

# Weighted sums over the gradients of a member's rows.
GRADIENT_SUMS = _on_own_cache_line([("absolute", np.float64), ("squared", np.float64)])

# A category's bin, and the effect by which it is sorted.
RANKED_LEVEL = np.dtype([("level", np.int64), ("effect", np.float64)], align=True)


class Team(NamedTuple):
    """What the members share. One reads what another wrote only after they have met."""

    barrier: Barrier
    order: Array  # row numbers, in which each member keeps its own shard grouped by node
    nodes: Array  # (members, nodes) of NODE
    gradient_sums: Array  # (members,) of GRADIENT_SUMS
    partials: Array  # (members, width): a histogram of each member's rows in one node
    histograms: Array  # (leaves, width): merged and cumulative
    offers: Array  # (members, 2) of OFFER: one for each of two siblings

    @classmethod
    def allocate(cls, barrier: Barrier, n_rows: int, rules: Rules) -> "Team":
        size = barrier.members
        leaves = (rules.most_nodes + 1) // 2
        width = rules.layout.width
        require_memory(8.0 * width * leaves, f"Boosting with {leaves:,} leaves a tree", "Allow fewer leaves.")
        return cls(
            barrier=barrier,
            order=np.empty(n_rows, np.uint32),
            nodes=np.zeros((size, rules.most_nodes + 1), NODE),  # the extra one keeps members off each other's lines
            gradient_sums=np.zeros(size, GRADIENT_SUMS),
            partials=aligned_zeros((size, width), np.int64),
            histograms=aligned_zeros((leaves, width), np.int64),
            offers=aligned_zeros((size, 2), OFFER),
        )


class Member(NamedTuple):
    """One thread's part of the work, and its scratch space."""

    rank: int  # its place in the team's arrays
    row_start: int
    row_stop: int
    column_start: int
    column_stop: int
    nodes: Array  # its own row of `Team.nodes`
    frontier: Array  # the leaves that have a split worth making
    spare_rows: Array  # for partitions
    goes_right: Array  # a flag for each bin of the column being split
    allowed: Array  # a flag for each column: whether the leaf being searched may split on it
    ranked_levels: Array  # of RANKED_LEVEL

    @classmethod
    def allocate(cls, team: Team, rank: int, n_columns: int) -> "Member":
        n_rows = len(team.order)
        size = team.barrier.members
        row_start = n_rows * rank // size
        row_stop = n_rows * (rank + 1) // size
        return cls(
            rank=rank,
            row_start=row_start,
            row_stop=row_stop,
            column_start=n_columns * rank // size,
            column_stop=n_columns * (rank + 1) // size,
            nodes=team.nodes[rank],
            frontier=np.empty(len(team.histograms), np.uint32),
            spare_rows=np.empty(row_stop - row_start, np.uint32),
            goes_right=np.empty(N_CODES, np.uint8),
            allowed=np.ones(n_columns, np.bool_),
            ranked_levels=np.empty(MOST_NATIVE_LEVELS + 1, RANKED_LEVEL),
        )
