"""What the compiled rounds are given: the rows, the columns and the rules."""

from typing import NamedTuple

from leastwise.methods.trees.boosting.histogram import Layout
from leastwise.runtime.arrays import Array

_MOST_COPIED_BYTES = 2**25  # each fit under way has a copy, and a streamed table's codes may already fill the memory


class LinkedRows(NamedTuple):
    """What `newton` makes each round's residuals and whole weights from. The arrays are empty without a link."""

    y: Array
    weights: Array  # with a mean of 1
    changes: Array  # to the linear predictor, by all the trees so far


class ColumnCodes(NamedTuple):
    """The codes as a split reads them, one column at a time. A cell's place in `cells` follows from the strides."""

    cells: Array
    row_stride: int
    column_stride: int

    @classmethod
    def of(cls, codes: Array) -> "ColumnCodes":
        """Laid out by column, those of a split stay in the cache. A very large table cannot spare such a copy."""
        n_rows, n_columns = codes.shape
        if codes.nbytes > _MOST_COPIED_BYTES:
            return cls(cells=codes.ravel(), row_stride=n_columns, column_stride=1)
        return cls(cells=codes.ravel(order="F"), row_stride=1, column_stride=n_rows)


class Rows(NamedTuple):
    """The arrays have an entry for each training row. The rounds update `residuals` and `packed`."""

    codes: Array  # (rows, columns) of bytes: each cell's bin
    by_column: ColumnCodes
    residuals: Array  # in units of the target's spread
    weights: Array  # with a mean of 1
    whole_weights: Array  # the same in fixed point: what the row adds to a histogram's plane of weights
    packed: Array  # its gradient and a count of 1: what it adds to the first plane
    total_weight: float
    tallies: Array  # whole numbers to add up in each node, as `Trees.tallies`. If it is empty, each row counts 1.
    linked: LinkedRows


class Columns(NamedTuple):
    """One entry for each column."""

    offsets: Array  # where its bins start in a histogram. One more entry says where the last column's stop.
    edges: Array  # as in `Bins`
    categorical: Array
    directions: Array  # 1 if predictions may only rise with it, -1 if they may only fall, else 0


class Rules(NamedTuple):
    """The settings of a run, in the units that the kernel works in."""

    layout: Layout
    rate: float
    most_nodes: int
    most_depth: int
    leaf_size: int  # in rows, whatever they weigh
    l2: float  # in the units of a histogram's weights
    thresholds: int  # about how many to try in a column
    row_share: float  # drawn for each tree
    column_share: float  # drawn for each node
    seed: int
