"""Training a network with Adam."""

from dataclasses import dataclass

import numpy as np

from leastwise.errors import DivergenceError
from leastwise.methods import weighted
from leastwise.methods.network import passes
from leastwise.methods.network.inputs import Inputs
from leastwise.methods.network.model import Layout, Network
from leastwise.methods.state import Path
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, Floats, Singles, aligned_zeros, blocks, for_kernel, round_up

PARAMETERS, GRADIENT, FIRST, SECOND, MEAN, PENALISED = range(6)
_WORK_PER_CALL = 2 * 10**9
_MOST_HELD_INPUTS = 2**24


@dataclass(frozen=True)
class Adam:
    batch: int = 200
    l2: float = 0.0  # added to the gradient, as in scikit-learn
    decay: float = 0.0  # taken off the weights directly
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8
    dropout: float = 0.0
    averaging: float = 1.0  # the least share of the running mean that one step replaces
    scale_rate: float = 0.0  # how many times faster than the weights the column scales learn
    absolute: bool = False
    seed: int = 0


@dataclass
class Trainer:
    """Training in progress. `state` is laid out for this processor, so a trainer is never saved."""

    inputs: Inputs
    activation: str
    layout: Layout
    centre: Floats
    spread: Floats
    state: Singles
    steps: int = 0

    @classmethod
    def start(
        cls, inputs: Inputs, hidden: tuple[int, ...], activation: str, Y: Array, weights: Array, seed: int
    ) -> "Trainer":
        layout, random = Layout([len(inputs.source), *hidden, Y.shape[1]]), np.random.default_rng(seed)
        columns = int(inputs.source.max()) + 1
        state = aligned_zeros((6, round_up(layout.size + columns, 32) + 80), np.float32)
        for layer, (matrix, biases) in enumerate(layout.views(state[PARAMETERS])[:-1]):
            bound = np.sqrt(3 / (len(matrix) if layer else 2 * columns))
            matrix[:], biases[:] = (random.uniform(-bound, bound, matrix.shape), random.uniform(-0.5, 0.5, len(biases)))
        for matrix, _ in layout.views(state[PENALISED]):
            matrix[:] = 1
        return cls(inputs, activation, layout, *weighted.mean_and_spread(Y, weights), state)

    @classmethod
    def resume(cls, network: Network) -> "Trainer":
        """Carry on from a network's weights, with fresh moments."""
        hidden = tuple(map(len, network.biases[:-1]))
        trainer = cls.start(network.inputs, hidden, network.activation, network.centre[None], np.ones(1), 0)
        trainer.spread = network.spread
        for views, *values in zip(
            trainer.layout.views(trainer.state[PARAMETERS]), network.weights, network.biases, strict=True
        ):
            views[0][:], views[1][:] = values
        return trainer

    def prepare(self, X: Array, Y: Array, weights: Array) -> tuple[Array, Array, Array]:
        scaled = (Y - self.centre) / self.spread
        return (self.inputs(X), for_kernel(scaled, np.float32), for_kernel(weights / weights.mean(), np.float32))

    def run(self, data: tuple[Array, Array, Array], order: Array, rates: Array, adam: Adam) -> float:
        """Take a step for each batch of `order`, at its rate. Return the mean loss, on the scaled target."""
        layout, batch = self.layout, adam.batch
        network = layout.layers, passes.ACTIVATIONS.index(self.activation), self.inputs.source
        widest = int(layout.layers[1:, passes.PADDED].max(initial=1))
        scratch = (
            layout.workspace(batch),
            np.empty((batch, layout.targets), np.float32),
            aligned_zeros((widest * widest,), np.float32),
            np.ones(self.inputs.width, np.float32),
        )
        reals = (
            adam.l2,
            adam.decay,
            adam.beta1,
            adam.beta2,
            adam.epsilon,
            adam.dropout,
            adam.averaging,
            adam.scale_rate,
        )
        options = (*map(float, reals), adam.absolute, int(adam.seed))
        loss = 0.0
        for part in blocks(len(rates), max(_WORK_PER_CALL // (layout.size * batch), 1)):
            threads.checkpoint()
            rows = for_kernel(order[part.start * batch : part.stop * batch], np.uint32)
            loss += passes.train(network, data, rows, batch, rates[part], options, self.state, scratch, self.steps)
            self.steps += part.stop - part.start
        if not (np.isfinite(loss) and np.isfinite(self.state[PARAMETERS]).all()):
            raise DivergenceError("The network's training diverged. Lower the learning rate.")
        return loss / len(order)

    def network(self) -> Network:
        """The network with the running mean of the parameters, and the column scales folded in."""
        flat = self.state[MEAN if self.steps else PARAMETERS]
        weights, biases = zip(*((matrix.copy(), bias.copy()) for matrix, bias in self.layout.views(flat)), strict=True)
        weights[0][:] *= np.exp(flat[self.layout.size + self.inputs.source])[:, None]
        return Network(self.inputs, self.activation, weights, biases, self.centre, self.spread)


def scheduled_path(
    X: Array, y: Array, weights: Array, hidden: tuple[int, ...], ramps: int, rate: float, adam: Adam, stops: Array
) -> Path:
    """One run, in which the rate warms up and then falls to nothing, kept after each number of steps in `stops`."""
    random, total = np.random.default_rng(adam.seed), int(stops[-1])
    trainer = Trainer.start(Inputs.embedded(X, ramps, random), hidden, "silu", y[:, None], weights, adam.seed)
    # Embedded rows are many times the size of the table, so a large one is embedded a stretch at a time.
    stretch = max(_MOST_HELD_INPUTS // (trainer.inputs.width * adam.batch), 1)
    held = trainer.prepare(X, y[:, None], weights) if len(y) <= stretch * adam.batch else None
    progress = (np.arange(total) + 0.5) / total
    rates = rate * np.minimum(progress / 0.05, (1 - progress) / 0.95)
    order = np.concatenate(
        [random.permutation(len(y)).astype(np.uint32) for _ in range(-(-total * adam.batch // len(y)))]
    )
    networks = []
    for start, stop in zip([0, *stops[:-1]], stops, strict=True):
        for first in range(start, stop, total if held else stretch):
            last = stop if held else min(first + stretch, stop)
            rows = order[first * adam.batch : last * adam.batch]
            data = held or trainer.prepare(X[rows], y[rows, None], weights[rows])
            trainer.run(data, rows if held else np.arange(len(rows)), rates[first:last], adam)
        networks.append(trainer.network())
    return Path.of(networks, stops)
