"""Batch, mini-batch and stochastic gradient descent, on columns and a target scaled to unit spread."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from leastwise.errors import DivergenceError
from leastwise.methods.linear.model import Linear
from leastwise.methods.linear.moments import Moments, require_finite
from leastwise.methods.linear.rows import Rows
from leastwise.methods.rounding import divisor
from leastwise.methods.state import require
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, Floats, for_kernel
from leastwise.runtime.draws import scramble, shuffle
from leastwise.runtime.instructions import prefetch
from leastwise.runtime.kernel import kernel, step, summing_kernel

LOSSES = ("squared_error", "huber", "absolute_error", "epsilon_insensitive")
_SQUARED, _HUBER = 0, 1
_LOOK_AHEAD = 12
_STEPS_TO_JUDGE, _MOST_EPOCHS_TO_JUDGE = 300, 20

Blocks = Callable[[], Iterable[tuple[Any, Array, Array]]]


@dataclass(frozen=True)
class Recipe:
    loss: str = "squared_error"
    epsilon: float = 0.1
    l1: float = 0.0
    l2: float = 1e-4
    intercept: bool = True
    batch_size: int | None = 1  # None takes all rows at once
    schedule: str = "adaptive"
    rate: float | None = None  # None chooses one that cannot diverge
    power: float = 0.25
    shuffle: bool = True
    seed: int = 0


@dataclass
class Descent:
    """A descent in progress. Vectors hold the columns' entries, then the target's or the intercept's."""

    centre: Floats
    spread: Floats
    mean_weight: float
    rate: float
    # The current point, its mean over the last epoch, and the L1 penalty that each coefficient has paid.
    vectors: Floats
    counters: Floats = field(default_factory=lambda: np.zeros(2))  # steps taken, L1 penalty due
    losses: list[float] = field(default_factory=list)

    @classmethod
    def start(cls, rows: Rows, recipe: Recipe, moments: Moments | None = None) -> "Descent":
        if moments or rows.shape[1] <= 64:
            moments = moments or rows.reduce(Moments.of)
            weight, mean, squares = moments.weight, moments.mean, moments.scatter.diagonal()
        else:
            weight, mean, squares = _column_moments(rows)
        require_finite(squares)
        centre = mean * recipe.intercept
        spread = np.sqrt(np.maximum(squares, 0) / weight + (mean - centre) ** 2)
        size = len(mean)
        batch = min(recipe.batch_size or rows.shape[0], rows.shape[0])
        # The curvature of a batch is at most the number of columns; single rows also add noise.
        rate = recipe.rate or (1 if batch > 1 else 0.25) / size
        return cls(
            centre=centre,
            spread=divisor(centre, spread),
            mean_weight=weight / rows.shape[0],
            rate=rate,
            vectors=np.zeros((3, size)),
        )

    def model(self) -> Linear:
        point = np.where(self.vectors[0] == 0, 0, self.vectors[1])
        coef = point[:-1] * self.spread[-1] / self.spread[:-1]
        return Linear(coef, np.asarray(self.centre[-1] + point[-1] * self.spread[-1] - self.centre[:-1] @ coef))

    def epoch(self, blocks: Blocks, recipe: Recipe) -> None:
        """One pass over the rows. The model is the mean of the pass's second half, which is far less noisy."""
        self.vectors[1] = 0
        loss, weight, visits = 0.0, 0.0, 0
        code, epsilon = LOSSES.index(recipe.loss), 0.0 if recipe.loss == "absolute_error" else recipe.epsilon
        for X, y, weights in blocks():
            threads.checkpoint()
            order = np.arange(len(y), dtype=np.uint32)
            if recipe.shuffle:
                _permute(order, recipe.seed + int(self.counters[0]))
            block_loss, block_visits = _steps(
                (for_kernel(X), for_kernel(y), for_kernel(weights), order),
                (self.centre, 1 / self.spread, 1 / self.mean_weight),
                (code, float(epsilon), float(recipe.l1), float(recipe.l2), bool(recipe.intercept)),
                (recipe.batch_size or len(y), float(self.rate), self._power(recipe), recipe.rate is None),
                self.vectors,
                self.counters,
                np.zeros((2, len(self.centre))),
            )
            loss, weight, visits = loss + block_loss, weight + weights.sum(), visits + block_visits
        self.vectors[1] /= visits
        point = self.vectors[1, :-1]
        with np.errstate(over="ignore", invalid="ignore"):  # divergence gets its own error
            loss = loss / weight + recipe.l1 * np.abs(point).sum() + recipe.l2 / 2 * (point @ point)
        if not (loss < 1e12 and np.isfinite(self.vectors).all()):
            raise DivergenceError(f"Gradient descent diverged with eta0={self.rate:g}. Lower it, or leave it out.")
        self.losses.append(float(loss))

    def absorb(self, block: tuple[Any, Array, Array], recipe: Recipe) -> None:
        """One batch of a stream. Batches' losses cannot be compared, so the step falls with the rows seen instead."""
        rate, earlier, seen = self.rate, self.vectors[1].copy(), self.counters[0]
        if recipe.schedule == "adaptive":
            self.rate = rate / np.sqrt(1 + seen * rate / 20)
        try:
            self.epoch(lambda: [block], recipe)
        finally:
            self.rate = rate
        self.vectors[1] += (earlier - self.vectors[1]) * max(1 - 6 * (1 - seen / self.counters[0]), 0)

    def check(self, n_columns: int) -> None:
        size = n_columns + 1
        shapes = self.centre.shape, self.spread.shape, self.vectors.shape, self.counters.shape
        require(shapes == ((size,), (size,), (3, size), (2,)), "descent")

    def _power(self, recipe: Recipe) -> float:
        return float(recipe.power) if recipe.schedule == "invscaling" else 0.0

    def run(self, blocks: Blocks, recipe: Recipe, max_epochs: int, tol: float | None, patience: int) -> bool:
        """Descend until `patience` epochs in a row gain less than the share `tol`. Return whether that happened."""
        best, stalls, judged_at, since = np.inf, 0, 0.0, 0
        for _ in range(max_epochs):
            self.epoch(blocks, recipe)
            # A short epoch's loss is too noisy to judge progress by, so several are taken together.
            since += 1
            steps = self.counters[0] - judged_at
            if since < steps < _STEPS_TO_JUDGE and since < _MOST_EPOCHS_TO_JUDGE:
                continue
            loss, judged_at, since = sum(self.losses[-since:]) / since, self.counters[0], 0
            stalled = loss >= best * (1 - (tol or 1e-5)) or loss < 1e-24
            best, stalls = min(best, loss), stalls + 1 if stalled else 0
            if stalled and recipe.schedule == "adaptive":
                self.rate /= 2
            if tol is not None and stalls >= patience:
                return True
        return tol is None


def _column_moments(rows: Rows) -> tuple[float, Array, Array]:
    """Total weight, means and centred sums of squares, where all the cross-products would cost too much."""

    def totals(X: Array, Y: Array, weights: Array) -> Array:
        return np.append(weights @ np.column_stack([for_kernel(X), Y]), weights.sum())

    sums = rows.reduce(totals)
    weight = sums[-1]
    rough_mean = sums[:-1] / weight

    def about_rough_mean(X: Array, Y: Array, weights: Array) -> Array:
        deviations = np.column_stack([for_kernel(X), Y]) - rough_mean
        return np.array([weights @ deviations, weights @ deviations**2])

    # The second pass also measures the first one's rounding error, which would otherwise pass for spread.
    deviations, squares = rows.reduce(about_rough_mean)
    offset = deviations / weight
    return weight, rough_mean + offset, squares - offset * deviations


@kernel
def _permute(order: Array, seed: int) -> None:
    shuffle(order, scramble(seed) >> 1)


@step
def _loss_and_slope(code: int, epsilon: float, error: float) -> tuple[float, float]:
    size = abs(error)
    if code == _SQUARED or (code == _HUBER and size <= epsilon):
        return error * error / 2, error
    sign = 1.0 if error > 0 else -1.0
    if code == _HUBER:
        return epsilon * (size - epsilon / 2), epsilon * sign
    return (size - epsilon, sign) if size > epsilon else (0.0, 0.0)


@summing_kernel
def _steps(
    data: Any, scaling: Any, objective: Any, stepping: Any, vectors: Array, counters: Array, scratch: Array
) -> tuple[float, int]:
    """Step through `order`. Return the weighted loss met on the way, and how many points were averaged."""
    X, y, weights, order = data
    centre, inverse, per_weight = scaling
    code, epsilon, l1, l2, intercept = objective
    batch, base_rate, power, guarded = stepping
    point, total, paid, row, gradient = vectors[0], vectors[1], vectors[2], scratch[0], scratch[1]
    n, p = X.shape
    loss, visits = 0.0, 0
    for start in range(0, n, batch):
        stop = min(start + batch, n)
        rate = base_rate / (counters[0] + 1) ** power if power else base_rate
        curvature = slopes = 0.0
        for k in range(start, stop):
            ahead = order[min(k + _LOOK_AHEAD, n - 1)]
            for j in range(0, min(p, 64) + 7, 8):
                prefetch(X, ahead * p + j)
            prefetch(y, ahead)
            prefetch(weights, ahead)
            i = order[k]
            source, fitted, length = X[i], point[p], 1.0
            for j in range(p):
                value = (source[j] - centre[j]) * inverse[j]
                row[j] = value
                fitted += value * point[j]
                length += value * value
            cost, slope = _loss_and_slope(code, epsilon, fitted - (y[i] - centre[p]) * inverse[p])
            loss += weights[i] * cost
            share = weights[i] * per_weight / min(batch, n)
            curvature += share * length
            slope *= share
            slopes += slope
            if k + 1 < stop:
                for j in range(p):
                    gradient[j] += slope * row[j]
        if guarded:  # no step may overshoot, however far out its rows lie
            rate = min(rate, 1 / curvature)
        keep = 1 / (1 + rate * l2)
        averaging = 1.0 if 2 * stop > n else 0.0
        for j in range(p):
            value = (point[j] - rate * (gradient[j] + slope * row[j])) * keep
            point[j], gradient[j] = value, 0.0
            total[j] += averaging * value
        if l1 > 0:  # Tsuruoka's cumulative penalty, which reaches exact zeros despite the noise
            counters[1] += rate * l1
            for j in range(p):
                old = point[j]
                shrunk = max(old - (counters[1] + paid[j]), 0.0) if old > 0 else min(old + (counters[1] - paid[j]), 0.0)
                point[j] = shrunk if old != 0 else 0.0
                paid[j] += point[j] - old
                total[j] += averaging * (point[j] - old)
        if intercept:
            point[p] -= rate * slopes
        total[p] += averaging * point[p]
        visits += 2 * stop > n
        counters[0] += 1
    return loss, visits
