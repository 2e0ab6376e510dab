"""The multilayer perceptron."""

from dataclasses import KW_ONLY, replace
from typing import Any, ClassVar, Self

import numpy as np

from leastwise.estimators.base import Data, Regressor, estimator
from leastwise.estimators.parameters import NONE, NOT_NEGATIVE, POSITIVE, Rule, one_of, seed_from, whole
from leastwise.estimators.splits import hold_out
from leastwise.methods.network.inputs import ORIGIN, SLOPE, Inputs
from leastwise.methods.network.model import Network
from leastwise.methods.network.passes import ACTIVATIONS
from leastwise.methods.network.training import Adam, Trainer
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array

_STALLS_PER_HALVING = 5
_SMALL, _LEAST_ROWS = 2000, 200
_PRIOR = 3.0  # the default penalty, for each column and unit of loss: a prior on the weights, set against the noise


@estimator
class MLPRegressor(Regressor):
    """A network trained by Adam on squared error, in single precision.

    Columns and targets are standardised inside, and `alpha` and `loss_curve_` are on that scale.
    Without `alpha`, the penalty follows the noise, and so fades as rows are added or the fit improves.
    With `learning_rate="adaptive"` the rate halves whenever the loss stalls. It stops when
    `n_iter_no_change` epochs gain less than the share `tol`; with `early_stopping` that is judged on
    held-out rows, and the best weights are kept. `coefs_` and `intercepts_` are in the user's units.
    """

    hidden_layer_sizes: Any = (100,)
    activation: str = "relu"
    _: KW_ONLY
    solver: str = "adam"
    alpha: float | None = None
    batch_size: int | str = "auto"
    learning_rate: str = "adaptive"
    learning_rate_init: float | None = None
    max_iter: int = 200
    shuffle: bool = True
    random_state: Any = None
    tol: float = 1e-4
    early_stopping: bool = False
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: int = 10

    _rules: ClassVar[dict[str, Rule]] = {
        "hidden_layer_sizes": Rule(
            "a list of positive whole numbers", lambda sizes: all(map(whole(1).allows, np.atleast_1d(sizes).tolist()))
        ),
        "activation": one_of(*ACTIVATIONS),
        "solver": one_of("adam"),
        "alpha": NOT_NEGATIVE | NONE,
        "batch_size": whole(1) | one_of("auto"),
        "learning_rate": one_of("adaptive", "constant"),
        "learning_rate_init": POSITIVE | NONE,
        "epsilon": POSITIVE,
        "n_iter_no_change": whole(1) | one_of(np.inf),
    }
    _takes_several_targets = True
    _unsaved = ("_trainer",)

    def _start(self, data: Data, seed: int) -> Trainer:
        hidden = tuple(np.atleast_1d(self.hidden_layer_sizes).astype(int).tolist())
        inputs = Inputs.standardised(data.X, data.weights, bounded=bool(hidden))
        self.loss_curve_: list[float] = []
        self.validation_scores_: list[float] | None = None
        return Trainer.start(inputs, hidden, self.activation, data.y.reshape(len(data.y), -1), data.weights, seed)

    def _epochs(self, trainer: Trainer, data: Data, seed: int) -> Any:
        """A function that runs one epoch, at a share of the initial rate."""
        n, random = len(data.y), np.random.default_rng([seed, trainer.steps])
        batch = min(int(np.clip(n // 16, 8, 200) if self.batch_size == "auto" else self.batch_size), n)
        steps, prepared = -(-n // batch), trainer.prepare(data.X, data.y.reshape(n, -1), data.weights)
        adam = Adam(
            batch, self.alpha or 0.0, 0.0, self.beta_1, self.beta_2, self.epsilon, averaging=max(2 / (steps + 1), 0.02)
        )
        # A small table gives few steps, which must be longer.
        rate = self.learning_rate_init or (0.02 if len(trainer.layout.layers) == 1 else 0.003 if n > _SMALL else 0.01)

        def epoch(share: float) -> float:
            order = random.permutation(n) if self.shuffle else np.arange(n)
            recipe = adam
            if self.alpha is None and len(trainer.layout.layers) > 1 and self.loss_curve_:
                prior = _PRIOR * min(data.X.shape[1], 20) * self.loss_curve_[-1]
                recipe = replace(adam, l2=prior * batch / max(n, _LEAST_ROWS))
            self.loss_curve_.append(trainer.run(prepared, order, np.full(steps, rate * share), recipe))
            return self.loss_curve_[-1]

        return epoch

    def _fit(self, data: Data) -> Network:
        seed = seed_from(self.random_state)
        if self.shuffle:
            data = data.canonical() if self.early_stopping else data.canonical().as_repeats()
        data, held = hold_out(data, self.validation_fraction, seed) if self.early_stopping else (data, None)
        trainer = self._trainer = self._start(data, seed)
        epoch, share, stalls, least, best, scores = (self._epochs(trainer, data, seed), 1.0, 0, np.inf, None, [])
        # The loss met during a short epoch is too noisy to judge progress by, and measuring it afresh is cheap.
        judge = held or (data if len(data.y) <= _SMALL else None)
        for _ in range(self.max_iter):
            loss = epoch(share)
            if judge:
                network = trainer.network()
                misses = (network.predict(judge.X).reshape(judge.y.shape) - judge.y) / network.spread
                loss = float(np.average((misses**2).reshape(len(misses), -1).mean(axis=1), weights=judge.weights))
                scores.append(1 - loss)
                best = network if held and loss < least else best
            stalls, least = 0 if loss < least * (1 - self.tol) else stalls + 1, min(loss, least)
            if stalls > self.n_iter_no_change:
                break
            if self.learning_rate == "adaptive" and stalls and stalls % _STALLS_PER_HALVING == 0:
                share /= 2
        if best:
            self.validation_scores_, self.best_validation_score_ = scores, max(scores)
            self._trainer = Trainer.resume(best)
        return best or trainer.network()

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One epoch over these rows. The first call fixes the scaling."""
        self._check_parameters()
        first, seed = not self.__sklearn_is_fitted__(), seed_from(self.random_state)
        with threads.limit(self.n_jobs):
            data = self._data(X, y, sample_weight, reset=first)
            trainer = self._start(data, seed) if first else vars(self).get("_trainer") or Trainer.resume(self.state_)
            trainer.inputs = trainer.inputs.widened(data.X)
            self._epochs(trainer, data, seed)(1.0)
        self._trainer, self.state_ = trainer, trainer.network()
        return self

    def _layers(self) -> tuple[list[Array], list[Array]]:
        network = self.state_
        weights, biases = ([part.astype(float) for part in parts] for parts in (network.weights, network.biases))
        weights[0] *= network.inputs.shapes[SLOPE, :, None]
        biases[0] -= network.inputs.shapes[ORIGIN] @ weights[0]
        weights[-1], biases[-1] = weights[-1] * network.spread, biases[-1] * network.spread + network.centre
        return weights, biases

    @property
    def coefs_(self) -> list[Array]:
        return self._layers()[0]

    @property
    def intercepts_(self) -> list[Array]:
        return self._layers()[1]

    @property
    def n_layers_(self) -> int:
        return len(self.state_.weights) + 1

    @property
    def n_outputs_(self) -> int:
        return len(self.state_.centre)

    @property
    def n_iter_(self) -> int:
        return len(self.loss_curve_)

    @property
    def loss_(self) -> float:
        return self.loss_curve_[-1]

    @property
    def best_loss_(self) -> float:
        return min(self.loss_curve_)
