"""A map from features to points whose distances matter."""

from dataclasses import dataclass

import numpy as np

from leastwise.methods.state import require
from leastwise.runtime.arrays import Array, Singles
from leastwise.runtime.stored import Stored

_FARTHEST = 1e12  # a squared distance is still finite in single precision


@dataclass(frozen=True)
class Embedding(Stored):
    """`X @ metric + tanh(X @ inner + offsets) @ outer`: a linear map, which a layer of units may bend."""

    metric: Singles
    inner: Singles
    offsets: Singles
    outer: Singles

    @classmethod
    def linear(cls, metric: Array) -> "Embedding":
        width = len(metric)
        return cls(
            metric=metric.astype(np.float32),
            inner=np.empty((width, 0), np.float32),
            offsets=np.empty(0, np.float32),
            outer=np.empty((0, width), np.float32),
        )

    def __call__(self, X: Array) -> Array:
        """Points in single precision. They are worked out in the precision of X."""
        points = X @ self.metric
        if self.offsets.size:
            points += self.units(X) @ self.outer
        return np.clip(points, -_FARTHEST, _FARTHEST).astype(np.float32, order="C", copy=False)

    def units(self, X: Array) -> Array:
        inputs = X @ self.inner
        inputs += self.offsets
        return np.tanh(inputs, out=inputs)

    def check(self, n_columns: int) -> None:
        n_units = self.offsets.size
        require(self.metric.shape == (n_columns, n_columns), "metric")
        require(self.offsets.shape == (n_units,), "embedding")
        require(self.inner.shape == self.outer.shape[::-1] == (n_columns, n_units), "embedding")
