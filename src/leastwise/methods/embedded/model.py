"""What the models in an embedding's cells have in common."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from leastwise.methods.embedded.cells import Cells
from leastwise.methods.embedded.embedding import Embedding
from leastwise.methods.state import State
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks, for_kernel

_BLOCK_ROWS = 4096  # a block fetches the points of nearly every cell, however few rows it has


@dataclass(frozen=True)
class InCells(State):
    """It predicts the mean over the partitions of what a row's cell says. Targets are held standardised."""

    embedding: Embedding
    cells: Cells
    centre: float
    spread: float

    def predict(self, X: Array) -> Array:
        totals = np.zeros(X.shape[0])
        by_cell = self.by_cell  # here, where threads can share the work and need not wait for it

        def predict_block(rows: slice) -> None:
            self.add_predictions(by_cell, self.embedding(for_kernel(X[rows])), totals[rows])

        threads.each(predict_block, blocks(len(totals), _BLOCK_ROWS))
        return self.from_totals(totals)

    def from_totals(self, totals: Array) -> Array:
        return self.centre + self.spread / len(self.cells.orders) * totals

    @property
    def by_cell(self) -> Any:
        """The rows, as its kernel reads them."""
        raise NotImplementedError

    def add_predictions(self, by_cell: Any, points: Array, totals: Array) -> None:
        """Those of every partition."""
        raise NotImplementedError

    def check(self, n_columns: int) -> None:
        self.embedding.check(n_columns)
        self.cells.check(n_columns)

    @property
    def holds_rows(self) -> bool:
        return True
