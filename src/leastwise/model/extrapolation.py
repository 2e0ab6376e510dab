"""What the training rows covered, and which new rows lie outside it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from leastwise.features.encoder import Encoder
from leastwise.features.encoding import SCALED
from leastwise.features.learning import learn_encoder, own_columns
from leastwise.features.step import Target
from leastwise.methods.neighbours.kd_order import kd_order
from leastwise.methods.neighbours.search import Index
from leastwise.methods.state import require
from leastwise.runtime.arrays import Array, Flags, Floats, count_blocks, for_kernel
from leastwise.runtime.kernel import kernel
from leastwise.runtime.long_tables import columns_with_gaps
from leastwise.runtime.simd import DOUBLES, lanes_below, load, multiply_add, splat
from leastwise.runtime.stored import Stored
from leastwise.table.columns.schema import CATEGORY, TEXT, Column, Schema
from leastwise.table.wild import Range

# These bound the time to learn a domain, and its share of the model file.
_MOST_ROWS = 8192
_MOST_CELLS = 512
_ROWS_FOR_REACH = 2000
# No row can be worked out from the mean of this many.
_LEAST_CELL_ROWS = 4
# A row is far if it lies well beyond the distance that all but one training row in 200 are within.
_USUAL_SHARE = 0.995
_FAR = 1.6
# In encoded units, so that there is some reach even if every row lies on a cell.
_ADDED_REACH = 0.1
# A prediction may pass the target's range by rounding, in proportion to the range and to the values' size.
_ROUNDING_BY_RANGE = 1e-9
_ROUNDING_BY_SIZE = 1e-12
# Its square still fits in a float.
_LARGEST_COORDINATE = 1e100

# How a value can be unlike those of the training rows. 0 is not at all.
_OUTSIDE = 1
_MISSING = 2


class Reasons(NamedTuple):
    """What is outside the training rows. Many rows share a list of reasons, so each is kept once."""

    lists: list[tuple[str, ...]]  # the first is empty
    list_of_row: Array  # positions in `lists`

    def with_reason(self, text: str, rows: Array) -> "Reasons":
        """`rows` flags those that it holds for."""
        if not rows.any():
            return self
        used, which = np.unique(self.list_of_row[rows], return_inverse=True)
        longer = [(text, *self.lists[old]) for old in used]
        list_of_row = self.list_of_row.copy()
        list_of_row[rows] = len(self.lists) + which
        return Reasons(lists=[*self.lists, *longer], list_of_row=list_of_row)


@dataclass(frozen=True)
class Domain(Stored):
    """`cells` are the means of small groups of nearby rows, so that no training row is kept."""

    low: Floats
    high: Floats
    had_gaps: Flags
    target_low: float
    target_high: float
    encoder: Encoder
    cells: Floats
    reach: float  # a row is far if no cell is within this distance

    @classmethod
    def of(cls, schema: Schema, raw: Array, y: Array, trusted: Range, learned_targets: Array) -> Self:
        """A wild cell or target that the model did not take at its word widens no range."""
        rows = np.random.default_rng(0).permutation(len(y))[:_MOST_ROWS]
        encoder = learn_encoder(
            SCALED, own_columns(schema, raw[rows]), Target(y=y[rows], weights=np.ones(len(rows)))
        ).encoder
        X = encoder(raw[rows])
        cell_rows = max(math.ceil(len(X) / _MOST_CELLS), _LEAST_CELL_ROWS)
        cells = _cell_means(X, cell_rows)
        last_levels = [np.inf if column.kind == TEXT else len(column.levels) - 1 for column in schema.columns]
        return cls(
            low=np.where(schema.is_category, 0, trusted.low),
            high=np.where(schema.is_category, last_levels, trusted.high),
            had_gaps=columns_with_gaps(raw),
            target_low=float(learned_targets.min()),
            target_high=float(learned_targets.max()),
            encoder=encoder,
            cells=cells,
            reach=_reach(cells, X[:_ROWS_FOR_REACH], cell_rows),
        )

    @cached_property
    def _cells_in_vectors(self) -> Array:
        """(vectors, features, lanes). They are dealt out like cards, so that each vector has some of every region."""
        n_vectors = count_blocks(len(self.cells), DOUBLES)
        dealt = np.arange(n_vectors * DOUBLES).reshape(DOUBLES, n_vectors).T % len(self.cells)
        return for_kernel(self.cells[dealt].transpose(0, 2, 1))

    def _are_far(self, X: Array) -> Array:
        is_far = np.empty(len(X), bool)
        _flag_far(self._cells_in_vectors, self.reach**2, X, is_far)
        return is_far

    def reasons(self, schema: Schema, raw: Array, predicted: Array) -> Reasons:
        is_missing = np.isnan(raw)
        is_outside = (raw < self.low) | (raw > self.high) | (is_missing & ~self.had_gaps)
        if schema.exposure is not None:  # predictions are in proportion to it, however large
            is_outside[:, schema.exposure] = False
        has_column_outside = is_outside.any(axis=1)
        # Distance is given as a reason only where no single column is to blame.
        is_far = ~has_column_outside & self._are_far(self.encoder(raw))
        is_beyond = self._is_beyond_targets(predicted, schema.exposures(raw))

        list_of_row = np.zeros(len(raw), np.int32)
        flagged = np.flatnonzero(has_column_outside | is_far | is_beyond)
        if not len(flagged):
            return Reasons(lists=[()], list_of_row=list_of_row)

        # A flagged row has a code for each column, then one for its distance and one for its prediction.
        outside = np.column_stack([is_outside[flagged], is_far[flagged], is_beyond[flagged]])
        codes = np.where(outside, np.uint8(_OUTSIDE), np.uint8(0))
        column_codes = codes[:, : raw.shape[1]]
        column_codes[is_outside[flagged] & is_missing[flagged]] = _MISSING
        labels = [_labels(column) for column in schema.columns]
        labels += [{_OUTSIDE: "far from all training rows"}, {_OUTSIDE: "prediction"}]

        patterns, pattern_of_row = np.unique(_rows_as_bytes(codes), return_inverse=True)
        list_of_row[flagged] = pattern_of_row + 1
        lists = [_listed(bytes(pattern), labels) for pattern in patterns]
        return Reasons(lists=[(), *lists], list_of_row=list_of_row)

    def _is_beyond_targets(self, predicted: Array, exposures: Array) -> Array:
        target_range = self.target_high - self.target_low
        slack = _ROUNDING_BY_RANGE * target_range + _ROUNDING_BY_SIZE * abs(self.target_high)
        low = (self.target_low - slack) * exposures
        high = (self.target_high + slack) * exposures
        return (predicted < low) | (predicted > high)

    def check(self, n_columns: int) -> None:
        self.encoder.check(n_columns)
        require(self.low.shape == self.high.shape == self.had_gaps.shape == (n_columns,), "column ranges")
        require(self.cells.shape[1:] == (len(self.encoder),), "cells")
        require(len(self.cells) > 0, "cells")
        require(np.isfinite(self.cells).all(), "cells")


def _cell_means(X: Array, cell_rows: int) -> Array:
    """The distinct means of runs of rows in k-d order. The last run also takes the rows that are left over."""
    ordered = X[kd_order(X, cell_rows)]
    n_cells = max(len(X) // cell_rows, 1)
    starts = np.arange(n_cells) * cell_rows
    counts = np.diff(starts, append=len(X))
    means = np.add.reduceat(ordered, starts) / counts[:, None]
    return np.unique(means, axis=0)


def _reach(cells: Array, X: Array, cell_rows: int) -> float:
    usual = np.quantile(_distances(Index(cells), X), _USUAL_SHARE)
    # A training row draws its own cell's mean towards itself, and a new row does not.
    far = _FAR * usual * cell_rows / (cell_rows - 1)
    return float(far) + _ADDED_REACH


@kernel
def _flag_far(cells: Array, squared_reach: float, X: Array, is_far: Array) -> None:
    """Any cell within reach settles a row, and most rows find one long before a search would find the nearest."""
    n_vectors, n_features, _ = cells.shape
    for row in range(len(X)):
        is_far[row] = True
        for vector in range(n_vectors):
            squares = splat(X, 0)
            for feature in range(n_features):
                gaps = load(cells, (vector * n_features + feature) * DOUBLES) - splat(X, X[row, feature])
                squares = multiply_add(gaps, gaps, squares)
            if lanes_below(squares, splat(X, squared_reach)):
                is_far[row] = False
                break


def _distances(cells: Index, X: Array) -> Array:
    """From each row to the nearest cell."""
    nearest = np.empty(len(X))

    def keep(rows: Array, distances: Array, _indices: Array) -> None:
        nearest[rows] = distances[:, 0]

    cells.visit(np.clip(X, -_LARGEST_COORDINATE, _LARGEST_COORDINATE), 1, keep, with_ties=False)
    return nearest


def outside_label(column: Column) -> str:
    return f"{column.name} (unseen)" if column.kind == CATEGORY else column.name


def _labels(column: Column) -> dict[int, str]:
    return {_OUTSIDE: outside_label(column), _MISSING: f"{column.name} (missing)"}


def _rows_as_bytes(codes: Array) -> Array:
    """Each row as one item, which sorts far faster than rows do."""
    return np.ascontiguousarray(codes).view(f"V{codes.shape[1]}").ravel()


def _listed(codes: bytes, labels: list[dict[int, str]]) -> tuple[str, ...]:
    return tuple(label[code] for label, code in zip(labels, codes, strict=True) if code)
