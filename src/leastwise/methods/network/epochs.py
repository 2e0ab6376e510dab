"""Training an epoch at a time, until the loss reaches a plateau."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from leastwise.methods.network.adam import Adam
from leastwise.methods.network.batches import Rows
from leastwise.methods.network.model import Network
from leastwise.methods.network.training import Stage, Trainer
from leastwise.runtime.arrays import count_blocks

_SMALL_TABLE = 2000  # rows
_STALLS_PER_HALVING = 5

# Unless it is given, the batch is the size that makes this many steps an epoch, within these limits.
_STEPS_PER_EPOCH = 16
_LEAST_BATCH = 8
_MOST_BATCH = 200

_USUAL_RATE = 0.003
_SMALL_TABLE_RATE = 0.01  # a small table gives few steps, which must be longer
_LINEAR_RATE = 0.02  # without a hidden layer the loss is convex

# The running mean of the parameters covers about an epoch, but of a long one only the last fifty steps.
_LEAST_AVERAGING = 0.02

# The default penalty is a prior on the weights, set against the noise: this much for each column and unit of loss.
_PRIOR = 3.0
# These limits keep it from swamping a wide or a short table.
_MOST_PRIOR_COLUMNS = 20
_LEAST_PRIOR_ROWS = 200


@dataclass(frozen=True)
class EpochSettings:
    """None leaves a setting to be chosen from the table."""

    batch: int | None
    rate: float | None
    penalty: float | None
    shuffle: bool
    beta1: float
    beta2: float
    epsilon: float


@dataclass
class Plateau:
    """Counts the stalls: the epochs in a row that have not cut the least loss by the share `tolerance`."""

    tolerance: float
    patience: float  # the stalls that are put up with
    halves_rate: bool
    held_out: Rows | None

    stalls: int = 0
    least_loss: float = np.inf
    rate_share: float = 1.0
    scores: list[float] = field(default_factory=list)  # on the held-out rows
    best: Network | None = None  # on the held-out rows

    @property
    def is_reached(self) -> bool:
        return self.stalls > self.patience

    def observe(self, trainer: Trainer, rows: Rows, loss: float, measure: Callable[[], float]) -> None:
        if self.held_out is not None:
            network = trainer.network()
            loss = trainer.scaled_loss(network, self.held_out)
            self.scores.append(1 - loss)
            if loss < self.least_loss:
                self.best = network
        elif len(rows.Y) <= _SMALL_TABLE:
            # The loss met during a short epoch is too noisy to judge progress by, and measuring it afresh is cheap.
            loss = measure()

        has_improved = loss < self.least_loss * (1 - self.tolerance)
        self.stalls = 0 if has_improved else self.stalls + 1
        self.least_loss = min(loss, self.least_loss)
        if self.halves_rate and self.stalls and self.stalls % _STALLS_PER_HALVING == 0:
            self.rate_share /= 2


@dataclass
class Epochs:
    """A `Schedule` of at most `count` passes over the rows. Each adds its loss to `losses`."""

    rows: Rows
    settings: EpochSettings
    has_hidden_layers: bool
    count: int
    random: np.random.Generator
    losses: list[float]
    plateau: Plateau | None = None
    done: int = 0

    def stages(self) -> Iterator[Stage]:
        settings = self.settings
        n_rows = len(self.rows.Y)
        batch = self.batch
        steps = count_blocks(n_rows, batch)
        for _ in range(self.count):
            adam = Adam(
                batch=batch,
                l2=self._penalty(batch),
                beta1=settings.beta1,
                beta2=settings.beta2,
                epsilon=settings.epsilon,
                averaging=max(2 / (steps + 1), _LEAST_AVERAGING),
            )
            order = self.random.permutation(n_rows) if settings.shuffle else np.arange(n_rows)
            rate_share = self.plateau.rate_share if self.plateau else 1.0
            yield Stage(order=order, rates=np.full(steps, self._first_rate() * rate_share), adam=adam)
            if self.plateau and self.plateau.is_reached:
                return

    def observe(self, trainer: Trainer, loss: float, measure: Callable[[], float]) -> None:
        if trainer.family:  # the steps need only the deviance's slopes, and never find the deviance itself
            loss = measure() / 2
        self.losses.append(loss)
        self.done += 1
        # After the last epoch there is nothing left to steer, though there may be weights to choose.
        if self.plateau and (self.done < self.count or self.plateau.held_out is not None):
            self.plateau.observe(trainer, self.rows, loss, measure)

    @property
    def batch(self) -> int:
        n_rows = len(self.rows.Y)
        usual = min(max(n_rows // _STEPS_PER_EPOCH, _LEAST_BATCH), _MOST_BATCH)
        return min(self.settings.batch or usual, n_rows)

    def _first_rate(self) -> float:
        if self.settings.rate:
            return self.settings.rate
        if not self.has_hidden_layers:
            return _LINEAR_RATE
        return _USUAL_RATE if len(self.rows.Y) > _SMALL_TABLE else _SMALL_TABLE_RATE

    def _penalty(self, batch: int) -> float:
        if self.settings.penalty is not None:
            return self.settings.penalty
        if not (self.has_hidden_layers and self.losses):
            return 0.0
        n_rows, n_columns = self.rows.X.shape
        prior = _PRIOR * min(n_columns, _MOST_PRIOR_COLUMNS) * self.losses[-1]
        return prior * batch / max(n_rows, _LEAST_PRIOR_ROWS)
