"""Batch, mini-batch and stochastic gradient descent, on columns and a target scaled to unit spread."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from leastwise.errors import DivergenceError
from leastwise.methods.linear.descent_steps import (
    LOSSES,
    STEPS_TAKEN,
    Objective,
    OrderedRows,
    Progress,
    Scaling,
    Stepping,
    penalty_of,
    permute,
    take_steps,
)
from leastwise.methods.linear.marginals import marginal_moments
from leastwise.methods.linear.model import Linear
from leastwise.methods.linear.moments import Moments, require_finite
from leastwise.methods.linear.rows import Rows
from leastwise.methods.rounding import divisor
from leastwise.methods.state import require
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, Floats, for_kernel
from leastwise.runtime.repeating import Repeated
from leastwise.runtime.stored import Stored

Block: TypeAlias = tuple[Array, Array, Array]  # X, y and the weights
Blocks: TypeAlias = Callable[[], Iterable[Block]]

# The rows of `Descent.vectors`.
_POINT = 0
_AVERAGE = 1  # of the points in the second half of the last epoch, which is far less noisy than the last one
_L1_PAID = 2

_ALL_ROWS = 2**32  # as a batch size: more than a block can have
_SINGLE_ROW_DAMPING = 0.25  # on the rate, since a single row's gradient is noisy

# The target has unit variance, so these losses are far beyond any fit's, and no more than rounding.
_DIVERGED_LOSS = 1e12
_NO_LOSS = 1e-24
_DEFAULT_TOL = 1e-5  # the gain below which an adaptive rate falls, when no tolerance stops the descent
# A short epoch's loss is too noisy to show progress, so epochs are pooled until they have this many steps.
_STEPS_TO_POOL = 300
_MOST_EPOCHS_TO_POOL = 20

# In a stream, the rate starts to fall once its sum over the steps reaches this, by when the start is forgotten.
_STREAM_WARM_UP = 20
_STREAM_MEMORY = 6  # the average is over about the latest one in this many of the steps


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
    averaged_from: int = 0  # as in `Stepping`

    @property
    def objective(self) -> Objective:
        return Objective(
            loss=LOSSES.index(self.loss),
            epsilon=0.0 if self.loss == "absolute_error" else float(self.epsilon),
            l1=float(self.l1),
            l2=float(self.l2),
            intercept=bool(self.intercept),
        )

    @property
    def stepping(self) -> Stepping:
        return Stepping(
            batch_size=self.batch_size or _ALL_ROWS,
            power=float(self.power) if self.schedule == "invscaling" else 0.0,
            is_capped=self.rate is None,
            averaged_from=int(self.averaged_from),
        )

    def first_rate(self, n_rows: int, n_coefficients: int) -> float:
        if self.rate:
            return self.rate
        # The curvature of a batch of standardised rows is at most the number of coefficients.
        if self.batch_size == 1 or n_rows == 1:
            return _SINGLE_ROW_DAMPING / n_coefficients
        return 1 / n_coefficients


@dataclass
class Descent(Stored):
    """A descent in progress. Vectors hold the columns' entries, then the target's or the intercept's."""

    centre: Floats
    spread: Floats
    mean_weight: float
    rate: float
    vectors: Floats  # the current point, its average, and the L1 penalty that each coefficient has paid
    counters: Floats = field(default_factory=lambda: np.zeros(2))  # steps taken, L1 penalty due
    losses: list[float] = field(default_factory=list)

    @classmethod
    def start(cls, rows: Rows, recipe: Recipe, moments: Moments | None = None) -> "Descent":
        """Passing the rows' `moments` saves a pass over them."""
        n_rows = rows.shape[0]
        weight, mean, squares = marginal_moments(rows, moments)
        require_finite(squares)
        centre = mean if recipe.intercept else np.zeros_like(mean)
        spread = np.sqrt(np.maximum(squares, 0) / weight + (mean - centre) ** 2)
        return cls(
            centre=centre,
            spread=divisor(centre, spread),
            mean_weight=weight / n_rows,
            rate=recipe.first_rate(n_rows, len(mean)),
            vectors=np.zeros((3, len(mean))),
        )

    @property
    def steps_taken(self) -> float:
        return self.counters.item(STEPS_TAKEN)

    def model(self) -> Linear:
        """The average point in the data's own units. A coefficient that the penalty now holds at zero is zero."""
        point = np.where(self.vectors[_POINT] == 0, 0, self.vectors[_AVERAGE])
        target_spread = self.spread[-1]
        coef = point[:-1] * target_spread / self.spread[:-1]
        at_centre = self.centre[-1] + point[-1] * target_spread
        return Linear(coef=coef, intercept=np.asarray(at_centre - self.centre[:-1] @ coef))

    def move_to(self, line: Linear, recipe: Recipe) -> None:
        """The inverse of `model`."""
        at_centre = line.intercept + self.centre[:-1] @ line.coef - self.centre[-1] if recipe.intercept else 0.0
        self.vectors[[_POINT, _AVERAGE]] = np.append(line.coef * self.spread[:-1], at_centre) / self.spread[-1]

    def run(
        self,
        blocks: Blocks,
        recipe: Recipe,
        max_epochs: int,
        tol: float | None,
        patience: int,
        held_out: Block | None = None,
    ) -> bool:
        """Descend until `patience` epochs in a row gain less than the share `tol`. Return whether that happened.

        The gain is in the loss, or in the squared error of any `held_out` rows.
        """
        best = np.inf
        stalls = 0
        pooled_epochs = 0
        steps_before_pool = 0.0
        epochs = self._epochs(blocks, recipe)
        for _ in range(max_epochs):
            next(epochs)
            pooled_epochs += 1
            if _is_too_noisy(pooled_epochs, steps=self.steps_taken - steps_before_pool):
                continue
            loss = self._squared_error(held_out) if held_out else sum(self.losses[-pooled_epochs:]) / pooled_epochs
            pooled_epochs = 0
            steps_before_pool = self.steps_taken

            has_stalled = loss >= best * (1 - (tol or _DEFAULT_TOL)) or loss < _NO_LOSS
            best = min(best, loss)
            stalls = stalls + 1 if has_stalled else 0
            if has_stalled and recipe.schedule == "adaptive":
                self.rate /= 2
            if tol is not None and stalls >= patience:
                return True
        return tol is None

    def _squared_error(self, block: Block) -> float:
        X, y, weights = block
        misses = (self.model().predict(X) - y) / self.spread[-1]
        return float(np.average(misses**2, weights=weights))

    def absorb(self, block: Block, recipe: Recipe) -> None:
        """One batch of a stream. Batches' losses cannot be compared, so the step falls with the rows seen instead."""
        first_rate = self.rate
        earlier_average = self.vectors[_AVERAGE].copy()
        earlier_steps = self.steps_taken
        if recipe.schedule == "adaptive":
            self.rate = first_rate / np.sqrt(1 + earlier_steps * first_rate / _STREAM_WARM_UP)
        try:
            next(self._epochs(lambda: [block], recipe))
        finally:
            self.rate = first_rate
        if recipe.averaged_from:
            return

        share_of_new_steps = 1 - earlier_steps / self.steps_taken
        remembered = max(1 - _STREAM_MEMORY * share_of_new_steps, 0)
        self.vectors[_AVERAGE] += (earlier_average - self.vectors[_AVERAGE]) * remembered

    def _epochs(self, blocks: Blocks, recipe: Recipe) -> Iterator[None]:
        """Each turn makes one pass over the rows. What the passes share is made once, since one can be very short."""
        average = self.vectors[_AVERAGE]
        objective = recipe.objective
        stepping = recipe.stepping
        scaling = Scaling(centre=self.centre, per_spread=1 / self.spread, per_weight=1 / self.mean_weight)
        progress = Progress(
            point=self.vectors[_POINT], total=average, l1_paid=self.vectors[_L1_PAID], counters=self.counters
        )
        scratch = np.zeros((2, len(average)))
        pass_over = Repeated(take_steps)
        while True:
            n_averaged = self._steps_averaged(recipe)
            average *= n_averaged
            rate = float(self.rate)
            total_loss = 0.0
            total_weight = 0.0
            for X, y, weights in blocks():
                threads.checkpoint()
                order = self._order(len(y), recipe)
                rows = OrderedRows(X=for_kernel(X), y=for_kernel(y), weights=for_kernel(weights), order=order)
                loss, weight, n_points = pass_over(rows, scaling, objective, stepping, rate, progress, scratch)
                total_loss += loss
                total_weight += weight
                n_averaged += n_points
            if n_averaged:
                average /= n_averaged
            else:
                average[:] = progress.point
            self._record_loss(total_loss, total_weight, objective)
            yield

    def _steps_averaged(self, recipe: Recipe) -> float:
        """How many of the steps so far stay in the next epoch's average."""
        return max(self.steps_taken + 1 - recipe.averaged_from, 0) if recipe.averaged_from else 0

    def _order(self, n_rows: int, recipe: Recipe) -> Array:
        order = np.arange(n_rows, dtype=np.uint32)
        if recipe.shuffle:
            permute(order, recipe.seed + int(self.steps_taken))
        return order

    def _record_loss(self, total_loss: float, total_weight: float, objective: Objective) -> None:
        loss = total_loss / total_weight + penalty_of(self.vectors, _AVERAGE, objective.l1, objective.l2)
        if not loss < _DIVERGED_LOSS:
            raise DivergenceError(f"Gradient descent diverged with eta0={self.rate:g}. Lower it, or leave it out.")
        self.losses.append(loss)

    def check(self, n_columns: int) -> None:
        size = n_columns + 1
        require(self.centre.shape == self.spread.shape == (size,), "descent")
        require(self.vectors.shape == (3, size), "descent")
        require(self.counters.shape == (2,), "descent")


def _is_too_noisy(epochs: int, steps: float) -> bool:
    """Whether the mean loss of these epochs cannot yet show progress. That of a full batch has no noise."""
    is_full_batch = steps <= epochs
    return not is_full_batch and steps < _STEPS_TO_POOL and epochs < _MOST_EPOCHS_TO_POOL
