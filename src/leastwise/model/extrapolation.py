"""What the training rows covered, and which new rows lie outside it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwise.features.encoding import SMOOTH, Encoder, learn_encoder
from leastwise.methods.neighbours.kd_order import kd_order
from leastwise.methods.neighbours.search import Index
from leastwise.methods.state import require
from leastwise.runtime.arrays import Array, Flags, Floats
from leastwise.table.columns.schema import CATEGORY, Schema
from leastwise.table.wild import Range

_MOST_CELLS = 512
_LEAST_CELL_ROWS = 4
_MOST_ROWS = 8192
_FAR = 1.6  # times the distance that all but one training row in 200 are within


@dataclass(frozen=True)
class Domain:
    """`cells` are the means of small groups of nearby rows, so that no training row is kept."""

    low: Floats
    high: Floats
    had_gaps: Flags
    target_low: float
    target_high: float
    encoder: Encoder
    cells: Floats
    reach: float

    @classmethod
    def of(cls, schema: Schema, raw: Array, y: Array, trusted: Range, learned_targets: Array) -> "Domain":
        """A wild cell or target that the model did not take at its word widens no range."""
        rows = np.random.default_rng(0).permutation(len(y))[:_MOST_ROWS]
        encoder = learn_encoder(SMOOTH, schema, raw[rows], y[rows], np.ones(len(rows)))[0]
        X = encoder(raw[rows])
        size = max(-(-len(X) // _MOST_CELLS), _LEAST_CELL_ROWS)
        ordered, starts = X[kd_order(X, size)], np.arange(0, max(len(X) - size + 1, 1), size)
        cells = np.unique(np.add.reduceat(ordered, starts) / np.diff(starts, append=len(X))[:, None], axis=0)
        reach = _FAR * np.quantile(_distances(Index(cells), X[:2000]), 0.995) * size / (size - 1)
        return cls(
            low=np.where(schema.is_category, 0, trusted.low),
            high=np.where(schema.is_category, [len(column.levels) - 1 for column in schema.columns], trusted.high),
            had_gaps=np.asarray(np.isnan(raw).any(axis=0)),
            target_low=float(learned_targets.min()),
            target_high=float(learned_targets.max()),
            encoder=encoder,
            cells=cells,
            reach=float(reach) + 0.1,
        )

    @cached_property
    def _index(self) -> Index:
        return Index(self.cells)

    def reasons(self, schema: Schema, raw: Array, predicted: Array) -> tuple[list[str], Array]:
        """Texts that say what is outside the training rows, the first of them empty, and which applies to each row."""
        outside = (raw < self.low) | (raw > self.high) | (np.isnan(raw) & ~self.had_gaps)
        slack = 1e-9 * (self.target_high - self.target_low) + 1e-12 * abs(self.target_high)
        beyond = (predicted < self.target_low - slack) | (predicted > self.target_high + slack)
        explained = outside.any(axis=1)
        far = ~explained & (_distances(self._index, self.encoder(raw)) > self.reach)
        flagged, which = np.flatnonzero(explained | beyond | far), np.zeros(len(raw), np.int32)
        if not len(flagged):
            return [""], which
        cause = np.where(np.isnan(raw[flagged]), 2, 1) * outside[flagged]
        causes = np.column_stack([cause, far[flagged], beyond[flagged]]).astype(np.uint8)
        patterns, which[flagged] = np.unique(causes.view(f"V{causes.shape[1]}").ravel(), return_inverse=True)
        which[flagged] += 1
        labels = [
            ("", f"{column.name} (unseen)" if column.kind == CATEGORY else column.name, f"{column.name} (missing)")
            for column in schema.columns
        ] + [("", "far from all training rows", ""), ("", "prediction", "")]
        texts = ["; ".join(labels[j][code] for j, code in enumerate(bytes(pattern)) if code) for pattern in patterns]
        return ["", *texts], which

    def check(self, n_columns: int) -> None:
        self.encoder.check(n_columns)
        require(self.low.shape == self.high.shape == self.had_gaps.shape == (n_columns,), "column ranges")
        require(
            self.cells.ndim == 2 and self.cells.shape[1] == len(self.encoder) and np.isfinite(self.cells).all(), "cells"
        )
        require(len(self.cells), "cells")


def _distances(cells: Index, X: Array) -> Array:
    distances = np.empty(len(X))

    def keep(rows: Array, found: Array, _: Array) -> None:
        distances[rows] = found[:, 0]

    cells.visit(np.clip(X, -1e100, 1e100), 1, keep)
    return distances
