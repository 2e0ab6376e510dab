"""Kernel ridge regression with a Matérn 5/2 kernel: the mean of a Gaussian process."""

from dataclasses import dataclass

import numpy as np

from leastwise.errors import InputError
from leastwise.methods import weighted
from leastwise.methods.linear.moments import Moments
from leastwise.methods.linear.rows import ArrayRows
from leastwise.methods.rounding import constant_columns
from leastwise.methods.state import Path, State, require
from leastwise.runtime import lapack, threads
from leastwise.runtime.arrays import Array, Floats, blocks, for_kernel
from leastwise.runtime.instructions import reinterpret
from leastwise.runtime.kernel import kernel, step
from leastwise.runtime.memory import require_memory
from leastwise.runtime.simd import fma

_BLOCK_CELLS = 2**16
_NONE = np.empty((0, 0))
_LEAST_PENALTY = 1e-8
_PRIOR_WIDTH = 1.5  # of the log length scales about their mean


@dataclass(frozen=True)
class KernelRidge(State):
    centre: Floats
    inverse_lengths: Floats
    landmarks: Floats  # centred and divided by the lengths
    dual: Floats
    mean: float

    def predict(self, X: Array) -> Array:
        return _expand(self, X, self.dual[:, None])[:, 0]

    def check(self, n_columns: int) -> None:
        require(self.centre.shape == self.inverse_lengths.shape == (n_columns,), "length scales")
        require(
            self.dual.ndim == 1 and len(self.dual) and self.landmarks.shape == (len(self.dual), n_columns), "landmarks"
        )

    @property
    def holds_rows(self) -> bool:
        return True


def _expand(model: KernelRidge, X: Array, duals: Array) -> Array:
    def block(rows: slice) -> Array:
        scaled = np.clip((for_kernel(X[rows]) - model.centre) * model.inverse_lengths, -1e100, 1e100)
        return similarities(scaled, model.landmarks) @ duals

    parts = blocks(X.shape[0], max(_BLOCK_CELLS // len(duals), 32)) or [slice(0)]
    return model.mean + np.concatenate(threads.each(block, parts))


def similarities(A: Array, B: Array, slopes: Array = _NONE) -> Array:
    """The kernel between scaled rows. `slopes` gets minus its derivative in half the squared distance."""
    products = A @ B.T
    _matern(products, np.einsum("ij,ij->i", A, A), np.einsum("ij,ij->i", B, B), slopes)
    return products


def learn_scales(
    X: Array, y: Array, weights: Array, seed: int, sample: int = 400, steps: int = 30, lengths: Array | None = None
) -> tuple[Array, float]:
    """Length scales, unless given, and a penalty that raise the marginal likelihood, by Adam on samples of the rows."""
    (n, p), random = X.shape, np.random.default_rng(seed)
    centre, spread = weighted.mean_and_spread(X, weights)
    y_centre, y_spread = weighted.mean_and_spread(y, weights)
    unit = weights.mean()
    point = np.append(np.full(p, -0.5 * np.log(p) - 0.3), -2.5)  # log inverse lengths, then the log penalty
    if lengths is not None:
        point[:p] = np.log(spread / lengths)
    first, second, mean = np.zeros((3, p + 1))
    for count in range(1, steps + 1):
        threads.checkpoint()
        rows = random.choice(n, sample, replace=False) if n > sample else slice(None)
        scaled = (X[rows] - centre) / spread * np.exp(point[:p])
        gradient = _likelihood_slopes(scaled, (y[rows] - y_centre) / y_spread, np.exp(point[p]) * unit / weights[rows])
        gradient[:p] -= (point[:p] - point[:p].mean()) / _PRIOR_WIDTH**2 * min(sample / n, 1)
        first, second = 0.6 * first + 0.4 * gradient, 0.8 * second + 0.2 * gradient**2
        move = first / (1 - 0.6**count) / (np.sqrt(second / (1 - 0.8**count)) + 0.1)
        point += np.append(np.full(p, lengths is None), 2) * move * 0.45 * (1 - count / (steps + 3))
        point[p] = np.clip(point[p], np.log(_LEAST_PENALTY), 8)
        mean += (point - mean) * min(6 / count, 1)
    return spread / np.exp(mean[:p]), float(np.exp(mean[p]) * unit)


def _likelihood_slopes(scaled: Array, y: Array, noise: Array) -> Array:
    """With the signal's variance at its best value for these lengths."""
    n = len(y)
    slopes = np.empty((n, n))
    inverse = similarities(scaled, scaled, slopes)
    inverse.flat[:: n + 1] += noise
    if not lapack.factor(inverse):
        return np.append(np.zeros(scaled.shape[1]), n)
    dual = lapack.solve(inverse, y)
    dual /= np.sqrt(max(dual @ y / n, 1e-300))
    lapack.invert(inverse)
    _weigh_pairs(dual, inverse, slopes)
    lengths = 2 * ((slopes @ scaled) * scaled).sum(axis=0) - (slopes.sum(axis=0) + slopes.sum(axis=1)) @ scaled**2
    return np.append(lengths, noise @ (dual**2 - inverse.diagonal()) / 2)


def kernel_path(
    X: Array, y: Array, weights: Array, lengths: Array, penalties: Array, most_landmarks: int, seed: int
) -> Path:
    """Exact if there are few enough rows, and otherwise on a random choice of them as landmarks."""
    n, size = len(y), min(len(y), most_landmarks)
    require_memory(40.0 * size**2, f"Kernel regression on {size:,} landmarks", "Use fewer landmarks.")
    centre = weighted.mean(X, weights)
    mean = float(weighted.mean(y, weights))
    # A constant column has no length to measure by, so it must not move a new row away from the others.
    inverse_lengths = np.where(constant_columns(X), 0.0, 1 / lengths)
    chosen = np.sort(np.random.default_rng(seed).choice(n, size, replace=False))
    landmarks = (X[chosen] - centre) * inverse_lengths
    among = similarities(landmarks, landmarks)
    if n == size:
        gram, right, penalised = among, y - mean, np.diag(1 / weights)
    else:

        def summarise(block: Array, Y: Array, shares: Array) -> Moments:
            threads.checkpoint()
            return Moments.of(similarities((block - centre) * inverse_lengths, landmarks), Y, shares)

        gram, right, _ = ArrayRows(X, y - mean, weights, size).reduce(summarise).products(intercept=False)
        penalised, right = among, right[:, 0]

    def solve(penalty: float) -> Array:
        for jitter in (1e-13, 1e-10, 1e-7):
            system = penalty * penalised
            system += gram
            system.flat[:: size + 1] *= 1 + jitter
            if lapack.factor(system):
                return lapack.solve(system, right)
        raise InputError("The kernel matrix is singular. Use a larger penalty.")

    models = [KernelRidge(centre, inverse_lengths, landmarks, dual, mean) for dual in threads.each(solve, penalties)]
    duals = np.column_stack([model.dual for model in models])
    return Path(penalties, models.__getitem__, lambda rows: _expand(models[0], rows, duals).T)


@step
def _decay(x: float) -> float:
    """exp(-x) for positive x, in a form that vectorises."""
    x = min(x, 200.0)
    whole = np.rint(x * 1.4426950408889634)
    rest = fma(whole, 1.9082149292705877e-10, fma(whole, 0.6931471803691238, -x))
    series = 1 / 479001600
    for factorial in (39916800.0, 3628800.0, 362880.0, 40320.0, 5040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0):
        series = fma(series, rest, 1 / factorial)
    return series * reinterpret((1023 - np.int64(np.int32(whole))) << 52, np.float64)


@kernel
def _matern(products: Array, row_squares: Array, column_squares: Array, slopes: Array) -> None:
    for i in range(len(products)):
        row = products[i]
        for j in range(len(row)):
            reach = np.sqrt(5 * max(row_squares[i] + column_squares[j] - 2 * row[j], 0.0))
            decay = _decay(reach) if reach < 200 else 0.0
            row[j] = (1 + reach + reach * reach * (1 / 3)) * decay
            if slopes.size:
                slopes[i, j] = 5 / 3 * (1 + reach) * decay


@kernel
def _weigh_pairs(dual: Array, inverse: Array, slopes: Array) -> None:
    """Multiply each pair's slope by the likelihood's slope in its similarity, keeping the upper triangle."""
    for i in range(len(dual)):
        for j in range(len(dual)):
            slopes[i, j] = slopes[i, j] * (dual[i] * dual[j] - inverse[i, j]) if j > i else 0.0
