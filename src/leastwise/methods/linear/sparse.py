"""Ridge and principal axes for matrices that are known only by their products, such as sparse ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, for_kernel
from leastwise.runtime.kernel import kernel

# Every product is with this many vectors at once, which cost little more than one.
LANES = 8
# A lane for each fold, and the last for all the rows.
FOLDS = LANES - 1

# For rows of about unit length. Each solution starts the next, so a few steps are enough.
_PENALTIES = (27.0, 9.0, 3.0, 1.0, 0.33, 0.11)
_STEPS_PER_PENALTY = 12
# A lighter penalty must lower the held-out squared error by this share.
_LEAST_GAIN = 0.002
_POWER_STEPS = 4
_TINY = 1e-30


class Matrix(Protocol):
    def times(self, vectors: Array) -> Array: ...

    def transposed_times(self, vectors: Array) -> Array: ...


@dataclass(frozen=True)
class Dense:
    values: Array

    def times(self, vectors: Array) -> Array:
        return self.values @ vectors

    def transposed_times(self, vectors: Array) -> Array:
        return self.values.T @ vectors


class Sparse(NamedTuple):
    """Row `i` has `values[starts[i] : starts[i + 1]]`, in those `columns`."""

    starts: Array
    columns: Array
    values: Array
    width: int

    def times(self, vectors: Array) -> Array:
        out = np.zeros((len(self.starts) - 1, LANES), np.float32)
        _multiply(self, False, for_kernel(vectors, np.float32), out)
        return out

    def transposed_times(self, vectors: Array) -> Array:
        out = np.zeros((self.width, LANES), np.float32)
        _multiply(self, True, for_kernel(vectors, np.float32), out)
        return out


@kernel
def _multiply(matrix: Sparse, is_transposed: bool, vectors: Array, out: Array) -> None:
    for row in range(len(matrix.starts) - 1):
        for entry in range(matrix.starts[row], matrix.starts[row + 1]):
            column = np.int64(matrix.columns[np.uint64(entry)])
            source, place = (row, column) if is_transposed else (column, row)
            value = matrix.values[np.uint64(entry)]
            for lane in range(LANES):
                out[np.uint64(place), lane] += value * vectors[np.uint64(source), lane]


@dataclass(frozen=True)
class Repeated:
    """The rows of `distinct`, each as often as it is picked, less their mean."""

    distinct: Sparse
    picks: Sparse

    @classmethod
    def of(cls, distinct: Sparse, picked: Array) -> "Repeated":
        picks = Sparse(
            starts=np.arange(len(picked) + 1),
            columns=picked.astype(np.int32),
            values=np.ones(len(picked), np.float32),
            width=len(distinct.starts) - 1,
        )
        return cls(distinct=distinct, picks=picks)

    def times(self, vectors: Array) -> Array:
        return _centred(self.picks.times(self.distinct.times(vectors)))

    def mean_times(self, vectors: Array) -> Array:
        """The product of the mean row, which is what `times` takes away."""
        return np.asarray(self.picks.times(self.distinct.times(vectors)).mean(axis=0))

    def transposed_times(self, vectors: Array) -> Array:
        return self.distinct.transposed_times(self.picks.transposed_times(_centred(vectors)))


def _centred(vectors: Array) -> Array:
    return np.asarray(vectors - np.einsum("ij->j", vectors) / len(vectors))


def ridge_by_fold(parts: Sequence[Matrix], y: Array, weights: Array, fold: Array) -> list[Array]:
    """The coefficients of each of these matrices, side by side. Lane `k` is fitted without the rows of fold `k`.

    The penalty is lightened for as long as that helps the held-out rows. The weights must average 1.
    """
    lane_weights = (weights[:, None] * (fold[:, None] != np.arange(LANES))).astype(np.float32)
    targets = (y[:, None] - y @ lane_weights / (lane_weights.sum(axis=0) + _TINY)).astype(np.float32)
    wanted = [part.transposed_times(lane_weights * targets) for part in parts]
    ends = np.cumsum([len(one) for one in wanted])[:-1]

    def predict(coef: Array) -> Array:
        return np.asarray(sum(part.times(own) for part, own in zip(parts, np.split(coef, ends), strict=True)))

    def gram_times(coef: Array) -> Array:
        weighted = lane_weights * predict(coef)
        return np.concatenate([part.transposed_times(weighted) for part in parts])

    right_side = np.concatenate(wanted)
    best, least_error = np.zeros_like(right_side), np.inf
    for penalty in _PENALTIES:
        threads.checkpoint()
        coef = _conjugate_gradients(gram_times, penalty, right_side, start=best)
        misses = (predict(coef) - targets)[np.arange(len(y)), fold]
        error = weights @ misses**2
        if error > (1 - _LEAST_GAIN) * least_error:
            break
        best, least_error = coef, error
    return np.split(best, ends)


def _conjugate_gradients(
    gram_times: Callable[[Array], Array], penalty: float, right_side: Array, start: Array
) -> Array:
    solution = start.copy()
    residual = right_side - gram_times(solution) - penalty * solution
    direction = residual.copy()
    size = _dots(residual, residual)
    for _ in range(_STEPS_PER_PENALTY):
        image = gram_times(direction) + penalty * direction
        length = size / (_dots(direction, image) + _TINY)
        solution += length * direction
        residual -= length * image
        size, last_size = _dots(residual, residual), size
        direction = residual + size / (last_size + _TINY) * direction
    return solution


def _dots(first: Array, second: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->j", first, second))


def principal_axes(matrix: Matrix, width: int) -> Array:
    """Nearly the leading right singular vectors, by subspace iteration. Any beyond the matrix's width are zero."""
    axes = np.random.default_rng(0).normal(size=(width, LANES))
    for _ in range(_POWER_STEPS):
        found = np.linalg.svd(matrix.transposed_times(matrix.times(axes)), full_matrices=False).U
        axes = np.pad(found, ((0, 0), (0, LANES - found.shape[1])))
    return axes
