"""Training for a set number of steps, in which the rate warms up and then falls to nothing."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from leastwise.methods.families.linked import LinkedFamily
from leastwise.methods.network.adam import Adam
from leastwise.methods.network.batches import Rows
from leastwise.methods.network.inputs import Inputs
from leastwise.methods.network.model import Network
from leastwise.methods.network.training import Stage, Trainer
from leastwise.methods.network.waves import Band
from leastwise.methods.state import Path
from leastwise.runtime.arrays import Array, count_blocks

_WARM_UP = 0.05  # the share of the steps in which the rate rises
# Embedded rows are many times the size of the table, so a large one is embedded this many cells at a time.
MOST_HELD_INPUTS = 2**24


class OneCycle:
    """A `Schedule` that keeps the network after each number of steps in `stops`."""

    def __init__(self, n_rows: int, peak_rate: float, adam: Adam, stops: Array, random: np.random.Generator) -> None:
        steps = int(stops[-1])
        progress = (np.arange(steps) + 0.5) / steps
        epochs = count_blocks(steps * adam.batch, n_rows)
        self.rates = peak_rate * np.minimum(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP))
        self.order = np.concatenate([random.permutation(n_rows).astype(np.uint32) for _ in range(epochs)])
        self.adam = adam
        self.batch = adam.batch
        self.stops = stops
        self.networks: list[Network] = []

    def stages(self) -> Iterator[Stage]:
        for start, stop in pairwise([0, *self.stops]):
            order = self.order[start * self.batch : stop * self.batch]
            yield Stage(order=order, rates=self.rates[start:stop], adam=self.adam)

    def observe(self, trainer: Trainer, loss: float, measure: Callable[[], float]) -> None:
        self.networks.append(trainer.network())


def scheduled_path(
    X: Array,
    y: Array,
    weights: Array,
    hidden: tuple[int, ...],
    ramps: int,
    band: Band | None,
    rate: float,
    adam: Adam,
    stops: Array,
    family: LinkedFamily | None = None,
) -> Path:
    """One cycle of training on embedded columns, kept after each number of steps in `stops`, which rise."""
    random = np.random.default_rng(adam.seed)
    rows = Rows(X=X, Y=y[:, None], weights=weights)
    inputs = Inputs.embedded(X, ramps, band, random)
    schedule = OneCycle(len(y), rate, adam, stops, random)
    steps_at_once = max(MOST_HELD_INPUTS // (inputs.width * adam.batch), 1)
    can_hold_all = len(y) <= steps_at_once * adam.batch

    trainer = Trainer.start(inputs, hidden, "silu", rows, adam.seed, family)
    trainer.train(rows, schedule, None if can_hold_all else steps_at_once)
    return Path.of(schedule.networks, stops)
