"""Training a network: one loop, which a `Schedule` steers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np

from leastwise.errors import DivergenceError
from leastwise.methods import weighted
from leastwise.methods.families.derivatives import Likelihood, curvature_at, starting_mean
from leastwise.methods.families.linked import LinkedFamily
from leastwise.methods.network.activations import ACTIVATIONS
from leastwise.methods.network.adam import Adam, AdamState
from leastwise.methods.network.batches import Architecture, Rows, Scratch
from leastwise.methods.network.crew import Crew
from leastwise.methods.network.inputs import Inputs
from leastwise.methods.network.layout import Layout
from leastwise.methods.network.model import Network
from leastwise.methods.network.outputs import Outputs
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks, for_kernel

# Parameters times rows in one call of the kernel, between which Ctrl-C and time limits are heard.
_WORK_PER_CALL = 2 * 10**9
# Biases start this far from zero at most, which spreads the units' bends over the standardised inputs.
_FIRST_BIAS = 0.5
_LEAST_LINKED_SPREAD = 1e-4  # a smaller change in a mean would be lost in single precision


class Stage(NamedTuple):
    """A run of steps: one for each rate, on the next batch of `order`."""

    order: Array
    rates: Array
    adam: Adam

    def cut(self, most_steps: int) -> Iterator["Stage"]:
        batch = self.adam.batch
        for steps in blocks(len(self.rates), most_steps):
            order = self.order[steps.start * batch : steps.stop * batch]
            yield Stage(order=order, rates=self.rates[steps], adam=self.adam)


class Schedule(Protocol):
    @property
    def batch(self) -> int:
        """The rows in a step, which is the same in every stage."""

    def stages(self) -> Iterator[Stage]:
        """Each is asked for only after the one before has been observed, so it can depend on how that went."""

    def observe(self, trainer: "Trainer", loss: float, measure: Callable[[], float]) -> None:
        """Take note of the stage just run, and of the mean loss that it met on the scaled target.

        `measure` gives the `scaled_loss` of the training rows afresh.
        """


@dataclass
class Trainer:
    """Training in progress. `state` is laid out for this processor, so a trainer is never saved."""

    inputs: Inputs
    activation: str
    layout: Layout
    centre: Array  # of each target
    spread: Array
    state: AdamState
    family: LinkedFamily | None  # if there is one, the network gives the linear predictor of its one target
    steps: int = 0

    @classmethod
    def start(
        cls,
        inputs: Inputs,
        hidden: Sequence[int],
        activation: str,
        rows: Rows,
        seed: int,
        family: LinkedFamily | None = None,
    ) -> "Trainer":
        """With random hidden layers, and an output layer of zeros, which predicts the mean."""
        centre, spread = _linked_scale(family, rows) if family else weighted.mean_and_spread(rows.Y, rows.weights)
        trainer = cls._blank(inputs, hidden, activation, centre, spread, family)
        random = np.random.default_rng(seed)
        for index, layer in enumerate(trainer.layout.views(trainer.state.parameters)[:-1]):
            # LeCun's rule. The inputs that come from one column count as two, however many they are.
            fan_in = len(layer.weights) if index else 2 * inputs.n_columns
            bound = np.sqrt(3 / fan_in)
            layer.weights[:] = random.uniform(-bound, bound, layer.weights.shape)
            layer.biases[:] = random.uniform(-_FIRST_BIAS, _FIRST_BIAS, len(layer.biases))
        return trainer

    @classmethod
    def resume(cls, network: Network, family: LinkedFamily | None = None) -> "Trainer":
        """Carry on from a network's weights, with fresh moments."""
        trainer = cls._blank(network.inputs, network.hidden, network.activation, network.centre, network.spread, family)
        trainer.layout.fill(trainer.state.parameters, network.weights, network.biases)
        return trainer

    @classmethod
    def _blank(
        cls,
        inputs: Inputs,
        hidden: Sequence[int],
        activation: str,
        centre: Array,
        spread: Array,
        family: LinkedFamily | None,
    ) -> "Trainer":
        layout = Layout(inputs=len(inputs.source), hidden=hidden, targets=len(centre))
        state = AdamState.zeros(layout.size + inputs.n_columns)
        for layer in layout.views(state.penalised):
            layer.weights[:] = 1
        return cls(
            inputs=inputs,
            activation=activation,
            layout=layout,
            centre=centre,
            spread=spread,
            state=state,
            family=family,
        )

    def train(self, rows: Rows, schedule: Schedule, steps_at_once: int | None = None) -> None:
        """Run the schedule's stages. With `steps_at_once`, only the rows of so many steps are held as inputs."""
        prepared = None if steps_at_once else self.prepare(rows)
        # So large an array would come fresh from the system for each part, which takes longer than filling it.
        room = np.empty(((steps_at_once or 0) * schedule.batch, self.inputs.width), np.float32)
        scratch = self.scratch(schedule.batch)
        measure = self._measurer(rows, prepared)
        for stage in schedule.stages():
            loss = 0.0
            for part in stage.cut(steps_at_once or len(stage.rates)):
                if prepared is None:
                    in_turn = part._replace(order=np.arange(len(part.order)))
                    loss += self.run(self.prepare(rows.take(part.order), room), in_turn, scratch)
                else:
                    loss += self.run(prepared, part, scratch)
            schedule.observe(self, loss / len(stage.order), measure)

    def _measurer(self, rows: Rows, prepared: Rows | None) -> Callable[[], float]:
        if prepared is None:
            return lambda: self.scaled_loss(self.network(), rows)
        outputs = cache(lambda: Outputs(prepared.X, self.layout, ACTIVATIONS.index(self.activation)))

        def measure() -> float:
            scales = np.ones(self.inputs.width, np.float32)
            scales[: len(self.inputs.source)] = self._scales_in(self.state.mean)
            return self._scaled_loss_of(outputs().at(self.state.mean, scales) * self.spread + self.centre, rows)

        return measure

    def _scales_in(self, flat: Array) -> Array:
        """Of each input."""
        return np.exp(flat[self.layout.size + self.inputs.source])

    @property
    def _likelihood(self) -> Likelihood:
        if self.family is None:
            return Likelihood()
        return Likelihood.at(self.family, self.family.link.mean(self.centre[0]))

    def scaled_loss(self, network: Network, rows: Rows) -> float:
        """The mean squared error or deviance, over that which the first training rows had at the start."""
        return self._scaled_loss_of(network.predict(rows.X).reshape(rows.Y.shape), rows)

    def _scaled_loss_of(self, predicted: Array, rows: Rows) -> float:
        if self.family is None:
            losses = ((predicted - rows.Y) / self.spread) ** 2
        else:
            link = self.family.link
            at_start = curvature_at(self.family, link.mean(self.centre)) * self.spread**2
            losses = self.family.deviance(rows.Y, link.mean(predicted)) / at_start
        return float((rows.weights @ losses).sum() / (rows.weights.sum() * losses.shape[1]))

    def prepare(self, rows: Rows, room: Array | None = None) -> Rows:
        """The rows as the kernel takes them: inputs, standardised targets, and weights that average 1."""
        targets = rows.Y / self._likelihood.mean if self.family else (rows.Y - self.centre) / self.spread
        return Rows(
            X=self.inputs(rows.X, room),
            Y=for_kernel(targets, np.float32),
            weights=for_kernel(rows.weights / rows.weights.mean(), np.float32),
        )

    def run(self, prepared: Rows, stage: Stage, scratch: Scratch) -> float:
        """Take the stage's steps, and return the sum of the losses that they met."""
        adam = stage.adam.for_kernel()
        network = Architecture(
            layers=self.layout.layers,
            activation=ACTIVATIONS.index(self.activation),
            source=self.inputs.source,
            scales_start=self.layout.size,
            likelihood=self._likelihood,
            spread=float(self.spread[0]),
        )
        steps_per_call = max(_WORK_PER_CALL // (self.layout.size * adam.batch), 1)
        crew = Crew(network=network, data=prepared, adam=adam, state=self.state, scratch=scratch)
        order = for_kernel(stage.order, np.uint32)
        rates = stage.rates
        losses = np.empty(len(rates))
        done = 0
        while done < len(rates):
            threads.checkpoint()
            steps = slice(done, done + steps_per_call)
            taken = crew.take_steps(order[done * adam.batch :], rates[steps], self.steps, losses[steps])
            done += taken
            self.steps += taken
        loss = float(losses.sum())
        if not (np.isfinite(loss) and np.isfinite(self.state.parameters).all()):
            raise DivergenceError("The network's training diverged. Lower the learning rate.")
        return loss

    def scratch(self, batch: int) -> Scratch:
        return Scratch(
            work=self.layout.workspace(batch),
            errors=np.empty((batch, self.layout.targets), np.float32),
            losses=np.empty(batch),
            scale_slopes=np.empty(self.inputs.width, np.float32),
        )

    def network(self) -> Network:
        """The network with the running mean of the parameters, and the column scales folded in."""
        flat = self.state.mean if self.steps else self.state.parameters
        layers = self.layout.views(flat)
        weights = [layer.weights.copy() for layer in layers]
        weights[0] *= self._scales_in(flat)[:, None]
        return Network(
            inputs=self.inputs,
            activation=self.activation,
            weights=tuple(weights),
            biases=tuple(layer.biases.copy() for layer in layers),
            centre=self.centre,
            spread=self.spread,
        )


def _linked_scale(family: LinkedFamily, rows: Rows) -> tuple[Array, Array]:
    """The centre and spread of the linear predictor: the deviance stands for a variance, by way of its curvature."""
    mean = starting_mean(family, rows.Y, rows.weights)
    deviance = weighted.mean(family.deviance(rows.Y, mean), rows.weights)
    spread = np.sqrt(np.maximum(deviance / curvature_at(family, mean), _LEAST_LINKED_SPREAD**2))
    return family.link.predictor(mean), spread
