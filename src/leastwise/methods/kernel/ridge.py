"""The fit for given length scales: exact, or on landmark rows (Nyström's method)."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.errors import InputError
from leastwise.methods import weighted
from leastwise.methods.kernel.matern import Landmarks, similarities
from leastwise.methods.linear.moments import Moments
from leastwise.methods.linear.rows import ArrayRows
from leastwise.methods.rounding import constant_columns
from leastwise.methods.state import Path, State, require
from leastwise.runtime import lapack, threads
from leastwise.runtime.arrays import Array, Floats, blocks, for_kernel
from leastwise.runtime.memory import require_memory

# A thread's task is long enough to be worth a call, and short enough to be shared out and interrupted.
_BLOCK_PAIRS = 2**20
_LEAST_BLOCK_ROWS = 32
_FARTHEST = 1e100  # in lengths: its square is still finite
_BYTES_PER_PAIR = 40.0  # of landmarks: five matrices of doubles are held at once
# Shares that are added to the diagonal, in turn, until the matrix can be factored.
_JITTERS = (1e-13, 1e-10, 1e-7)


@dataclass(frozen=True)
class KernelRidge(State):
    centre: Floats
    inverse_lengths: Floats
    landmarks: Floats  # centred and divided by the lengths
    dual: Floats
    mean: float

    def predict(self, X: Array) -> Array:
        return self.predict_with(X, self._packed)[:, 0]

    @cached_property
    def _packed(self) -> Landmarks:
        return Landmarks.of(self.landmarks, self.dual[:, None])

    def predict_with(self, X: Array, landmarks: Landmarks) -> Array:
        """A column of predictions for each of their sets of duals, in place of the model's own."""

        def predict_block(rows: slice) -> Array:
            return landmarks.sums(self.scaled(for_kernel(X[rows])))

        block_rows = max(_BLOCK_PAIRS // len(self.dual), _LEAST_BLOCK_ROWS)
        parts = blocks(X.shape[0], block_rows) or [slice(0)]
        return self.mean + np.concatenate(threads.each(predict_block, parts))

    def scaled(self, X: Array) -> Array:
        """As the landmarks are."""
        return np.clip((X - self.centre) * self.inverse_lengths, -_FARTHEST, _FARTHEST)

    def check(self, n_columns: int) -> None:
        require(self.centre.shape == self.inverse_lengths.shape == (n_columns,), "length scales")
        require(self.dual.ndim == 1 and len(self.dual), "landmarks")
        require(self.landmarks.shape == (len(self.dual), n_columns), "landmarks")

    @property
    def holds_rows(self) -> bool:
        return True


class _Equations(NamedTuple):
    """(gram + penalty * penalised) dual = right"""

    gram: Array
    penalised: Array
    right: Array

    def solve(self, penalty: float) -> Array:
        for jitter in _JITTERS:
            system = penalty * self.penalised
            system += self.gram
            system.flat[:: len(system) + 1] *= 1 + jitter
            if lapack.factor(system):
                return lapack.solve(system, self.right)
        raise InputError("The kernel matrix is singular. Use a larger penalty.")


def kernel_path(
    X: Array, y: Array, weights: Array, lengths: Array, penalties: Array, most_landmarks: int, seed: int
) -> Path:
    """Exact if there are few enough rows, and otherwise on a random choice of them as landmarks."""
    n_rows = len(y)
    size = min(n_rows, most_landmarks)
    require_memory(_BYTES_PER_PAIR * size**2, f"Kernel regression on {size:,} landmarks", "Use fewer landmarks.")
    centre = weighted.mean(X, weights)
    mean = float(weighted.mean(y, weights))
    # A constant column has no length to measure by, so it must not move a new row away from the others.
    inverse_lengths = np.where(constant_columns(X), 0.0, 1 / lengths)
    chosen = np.sort(np.random.default_rng(seed).choice(n_rows, size, replace=False))
    landmarks = (X[chosen] - centre) * inverse_lengths
    among_landmarks = similarities(landmarks, landmarks)

    def summarise(block: Array, Y: Array, block_weights: Array) -> Moments:
        threads.checkpoint()
        scaled = (block - centre) * inverse_lengths
        return Moments.of(similarities(scaled, landmarks), Y, block_weights)

    if size == n_rows:
        equations = _Equations(gram=among_landmarks, penalised=np.diag(1 / weights), right=y - mean)
    else:
        moments = ArrayRows(X=X, y=y - mean, weights=weights, width=size).reduce(summarise)
        gram, right, _ = moments.products(intercept=False)
        equations = _Equations(gram=gram, penalised=among_landmarks, right=right[:, 0])

    duals = threads.each(equations.solve, penalties)
    models = [
        KernelRidge(centre=centre, inverse_lengths=inverse_lengths, landmarks=landmarks, dual=dual, mean=mean)
        for dual in duals
    ]

    def predict_all(rows: Array) -> Array:
        return models[0].predict_with(rows, Landmarks.of(landmarks, np.column_stack(duals))).T

    return Path(settings=penalties, state=models.__getitem__, shortcut=predict_all)
