"""A fold's training rows, read from a stream whenever they are needed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from leastwise.features.encoder import Encoder
from leastwise.features.encoding import NO_FEATURES
from leastwise.methods.families.links import LINKS
from leastwise.methods.linear.model import Linear
from leastwise.methods.linear.moments import Moments
from leastwise.methods.linear.rows import ArrayRows
from leastwise.methods.state import Path
from leastwise.model.target import PLAIN
from leastwise.runtime.arrays import Array
from leastwise.runtime.memory import require_memory
from leastwise.streaming.fold_moments import FoldMoments
from leastwise.streaming.stream import Batch, Stream
from leastwise.study.fold_data import BinnedRows, Block, Conditions
from leastwise.study.in_memory import FoldInMemory

Summary = TypeVar("Summary")

# Beside a byte for each feature: its target and weight, and the booster's working arrays.
_BYTES_PER_BOOSTED_ROW = 60.0
_MORE_BYTES_UNDER_A_LINK = 16.0


@dataclass(frozen=True)
class _Selection:
    """Encodes a batch's training rows, or else its test rows. It travels to Dask's workers."""

    encoder: Encoder
    fold: int
    takes_test_rows: bool = False

    def __call__(self, batch: Batch) -> Block:
        rows = (batch.folds == self.fold) == self.takes_test_rows
        return Block(X=self.encoder(batch.raw[rows]), y=batch.rates[rows], weights=batch.rate_weights[rows])


@dataclass(frozen=True)
class StreamedRows:
    """The linear family's `Rows`."""

    stream: Stream
    select: _Selection
    shape: tuple[int, int]
    width: int = 0

    def reduce(self, summarise: Callable[[Array, Array, Array], Summary]) -> Summary:
        # Named here so that the function below does not carry the stream with it.
        select, width = self.select, self.width
        return self.stream.reduce(lambda batch: ArrayRows(*select(batch), width=width).reduce(summarise))


@dataclass(frozen=True)
class StreamedFold:
    """A `FoldData`. Bins, and any encoding that uses the target, are learned from the fold's part of the sample."""

    sample: FoldInMemory
    stream: Stream
    fold: int
    count: int
    encoder: Encoder
    # Of these features, if they are the same for all folds. The first call may take a pass over the stream.
    fold_moments: Callable[[], FoldMoments] | None

    @property
    def conditions(self) -> Conditions:
        return self.sample.conditions

    @property
    def is_wide(self) -> bool:
        return False

    @property
    def moments(self) -> Moments:
        if self.fold_moments:
            return self.fold_moments().outside(self.fold)
        return self.sample.cached("streamed moments", lambda: self.rows().reduce(Moments.of))

    @property
    def mean_target(self) -> float:
        return float(self.moments.mean[-1])

    @property
    def _training_rows(self) -> _Selection:
        return _Selection(encoder=self.encoder, fold=self.fold)

    def rows(self, width: int = 0) -> StreamedRows:
        shape = self.count, len(self.encoder)
        return StreamedRows(stream=self.stream, select=self._training_rows, shape=shape, width=width)

    def blocks(self) -> Iterator[Block]:
        return (block for block in map(self._training_rows, self.stream.batches()) if len(block.y))

    @property
    def binned(self) -> BinnedRows:
        return self.sample.cached("streamed codes", self._bin_all_rows)

    def _bin_all_rows(self) -> BinnedRows:
        n, width = self.count, len(self.encoder)
        row_bytes = width + _BYTES_PER_BOOSTED_ROW
        if self.sample.scale.name in LINKS:
            row_bytes += _MORE_BYTES_UNDER_A_LINK
        require_memory(n * row_bytes, f"Boosting on {n:,} rows", "Use fewer rows or columns.")
        binned = BinnedRows(
            bins=self.sample.bins, codes=np.empty((n, width), np.uint8), y=np.empty(n), weights=np.empty(n)
        )
        start = 0
        for block in self.blocks():
            rows = slice(start, start + len(block.y))
            binned.codes[rows] = binned.bins.codes(block.X)
            binned.y[rows] = block.y
            binned.weights[rows] = block.weights
            start = rows.stop
        return binned

    def held_out_deviances(self, path: Path) -> Array | None:
        is_plain = self.sample.scale.name == PLAIN and self.conditions.exposure is None
        if self.conditions.is_final or not (is_plain and self.conditions.family.is_least_squares and self.fold_moments):
            return None
        held_out = self.fold_moments().by_fold[self.fold]
        if self.sample.encoding == NO_FEATURES:
            return held_out.squared_errors(np.empty((1, 0)), self.moments.mean)

        states = [path.state(setting) for setting in range(len(path.settings))]
        lines = [state for state in states if isinstance(state, Linear)]
        if not lines:
            return self._squared_errors_by_a_pass(path)
        coefs = np.array([line.coef for line in lines])
        intercepts = np.array([line.intercept for line in lines])
        return held_out.squared_errors(coefs, intercepts)

    def _squared_errors_by_a_pass(self, path: Path) -> Array:
        def squared_errors(X: Array, Y: Array, weights: Array) -> Array:
            if not len(X):
                return np.zeros(len(path.settings))
            return (path.predict(X) - Y[:, 0]) ** 2 @ weights

        test_rows = replace(self._training_rows, takes_test_rows=True)
        return replace(self.rows(), select=test_rows).reduce(squared_errors)
