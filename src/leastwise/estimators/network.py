"""The multilayer perceptron."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from leastwise.errors import DivergenceError, InputError
from leastwise.estimators.abilities import HoldsRowsOut, StartsWarm
from leastwise.estimators.base import Data, estimator, saves
from leastwise.estimators.parameters import (
    COUNT,
    FLAG,
    NONE,
    NOT_NEGATIVE,
    POSITIVE,
    UNIT,
    Rule,
    Seed,
    inert,
    one_of,
    seed_from,
    whole,
)
from leastwise.estimators.splits import hold_out
from leastwise.estimators.validation import require_support
from leastwise.methods.families.linked import LinkedFamily
from leastwise.methods.families.through_link import ThroughLink, without_link
from leastwise.methods.families.tweedie import POISSON
from leastwise.methods.network.activations import ACTIVATIONS
from leastwise.methods.network.batches import Rows
from leastwise.methods.network.epochs import Epochs, EpochSettings, Plateau
from leastwise.methods.network.inputs import Inputs
from leastwise.methods.network.model import Network
from leastwise.methods.network.training import Trainer
from leastwise.methods.state import State
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.table.inputs import MatrixLike

# Losses as multiples of the best constant's.
_DIVERGED_LOSS = 10.0  # at the end of a fit. An untrained network has one or two.
_RUNAWAY_LOSS = 1e12  # where training is to go on, perhaps with rows unlike the first, so that it may yet recover
_LEARNED_LOSS = 0.5  # a last epoch that met less did not diverge, which spares a pass over the rows


def _are_widths(sizes: ArrayLike) -> bool:
    return all(whole(1).allows(size) for size in np.atleast_1d(sizes).tolist())


def _network_of(state: State) -> Network:
    return cast(Network, without_link(state))


def _require_below(limit: float, relative_loss: float) -> None:
    if not relative_loss < limit:
        raise DivergenceError(
            f"The network's training diverged: its loss is {relative_loss:.2g} times a constant's. "
            "Lower learning_rate_init."
        )


def _rows(data: Data) -> Rows:
    return Rows(X=data.X, Y=data.y.reshape(len(data.y), -1), weights=data.weights)


@estimator
class MLPRegressor(StartsWarm, HoldsRowsOut):
    """A network trained by Adam on squared error or the Poisson deviance, in single precision.

    Columns and targets are standardised inside, and `alpha` and the losses are on that scale.

    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int, default=(100,)
        The units in each hidden layer. With no layer, the model is linear.
    activation : {"relu", "identity", "logistic", "tanh", "silu"}, default="relu"
        The hidden units' function.
    loss : {"squared_error", "poisson"}, default="squared_error"
        "poisson" is for one target of zero or more. The output layer gives the logarithm of its mean, and the
        deviance, as a share of the best constant's, takes the place of the squared error in losses and scores.
    solver : {"adam"}, default="adam"
        Only Adam is offered.
    alpha : float, optional
        The L2 penalty. By default it follows the noise, and so fades as rows are added or the fit improves.
    batch_size : int or "auto", default="auto"
        The rows in each step. "auto" is a sixteenth of them, but from 8 to 200.
    learning_rate : {"adaptive", "constant"}, default="adaptive"
        "adaptive" halves the rate after every five epochs in a row without progress.
    learning_rate_init : float, optional
        The first rate. By default 0.003; 0.01 for up to 2,000 rows; and 0.02 with no hidden layer.
    max_iter : int, default=200
        The most epochs.
    shuffle : bool, default=True
        Whether each epoch takes the rows in a new random order.
    random_state : int, RandomState or Generator, optional
        Seeds the first weights, the order of the rows and the choice of held-out rows.
    tol : float, default=1e-4
        An epoch makes progress if it cuts the least loss so far by this share.
    early_stopping : bool, default=False
        Whether to judge progress on held-out rows, and keep the weights that did best on them.
    validation_fraction : float, default=0.1
        The share of the rows that `early_stopping` holds out.
    beta_1 : float, default=0.9
        The decay of Adam's running mean of the gradient.
    beta_2 : float, default=0.999
        The decay of its running mean of the squared gradient.
    epsilon : float, default=1e-8
        Added to the divisor of Adam's step.
    n_iter_no_change : int or inf, default=10
        Training stops after more than this many epochs in a row without progress.
    warm_start : bool, default=False
        Whether `fit` starts from the last fit, which must have had the same columns.
    verbose, power_t, momentum, nesterovs_momentum, max_fun : optional
        Accepted and checked as in scikit-learn, but without effect.
    n_jobs : int, optional
        The most threads to use. By default, one for each core.

    Attributes
    ----------
    coefs_ : list of ndarray
        Each layer's weights, shaped (inputs, outputs), for columns and targets in their own units.
    intercepts_ : list of ndarray
        Each layer's biases, likewise.
    loss_curve_ : list of float
        Half the squared error that each epoch met, averaged over the rows.
    loss_ : float
        The last of them.
    best_loss_ : float
        The least of them.
    validation_scores_ : list of float or None
        With held-out rows, one minus their mean squared error after each epoch.
    best_validation_score_ : float or None
        The greatest of them, if there are any.
    n_iter_ : int
        The epochs run.
    n_layers_ : int
        The layers, counting the inputs and the outputs.
    n_outputs_ : int
        The number of targets.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> import numpy as np
    >>> import leastwise as lw
    >>> X = np.linspace(-3, 3, 300)[:, None]
    >>> model = lw.MLPRegressor((32, 32), random_state=0).fit(X, X[:, 0] ** 2)
    >>> model.predict([[-2], [1]]).round()
    array([4., 1.])
    """

    hidden_layer_sizes: int | Sequence[int] = (100,)
    activation: str = "relu"
    _: KW_ONLY
    loss: str = "squared_error"
    solver: str = "adam"
    alpha: float | None = None
    batch_size: int | str = "auto"
    learning_rate: str = "adaptive"
    learning_rate_init: float | None = None
    max_iter: int = 200
    shuffle: bool = True
    random_state: Seed = None
    tol: float = 1e-4
    early_stopping: bool = False
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: int = 10
    verbose: int = inert(False)
    # scikit-learn reads these only for its other solvers.
    power_t: float = inert(0.5)
    momentum: float = inert(0.9)
    nesterovs_momentum: bool = inert(True)
    max_fun: int = inert(15000)

    _rules: ClassVar[dict[str, Rule]] = {
        "hidden_layer_sizes": Rule(wording="a list of positive whole numbers", allows=_are_widths),
        "activation": one_of(*ACTIVATIONS),
        "loss": one_of("squared_error", POISSON.loss),
        "solver": one_of("adam"),
        "alpha": NOT_NEGATIVE | NONE,
        "batch_size": whole(1) | one_of("auto"),
        "learning_rate": one_of("adaptive", "constant"),
        "learning_rate_init": POSITIVE | NONE,
        "epsilon": POSITIVE,
        "n_iter_no_change": whole(1) | one_of(np.inf),
        "momentum": UNIT,
        "nesterovs_momentum": FLAG,
        "max_fun": COUNT,
    }
    _takes_several_targets = True
    _unsaved = ("_trainer",)
    _saved = saves("loss_curve_", "validation_scores_", "best_validation_score_")

    @property
    def _family(self) -> LinkedFamily | None:
        return POISSON if self.loss == POISSON.loss else None

    @property
    def _network(self) -> Network:
        return _network_of(self.state_)

    def _state(self, network: Network) -> State:
        return ThroughLink(link=self._family.link.name, predictor=network) if self._family else network

    def _check_target(self, y: Array, is_first: bool = True) -> None:
        if self._family is None:
            return
        if y.ndim > 1:
            raise InputError(f"With loss={self.loss!r}, y must be one target, not {y.shape[1]}.")
        require_support(y, self._family, f"loss={self.loss!r}", may_be_all_zero=not is_first)

    def _fit_from(self, earlier: State, data: Data) -> State:
        network = _network_of(earlier)
        has_same_layers = list(network.hidden) == self._hidden and network.activation == self.activation
        has_same_link = isinstance(earlier, ThroughLink) == bool(self._family)
        has_same_targets = len(network.centre) == _rows(data).Y.shape[1]
        if not (has_same_layers and has_same_link and has_same_targets):
            raise InputError(
                "warm_start needs the last fit's hidden_layer_sizes, activation, loss and number of targets."
            )
        return self._fit(data, start=network)

    def _fit(self, data: Data, start: Network | None = None) -> State:
        self._check_target(data.y)
        seed = seed_from(self.random_state)
        if self.shuffle:
            data = data.canonical()
        held_out = None
        if self.early_stopping:
            data, held_out = hold_out(data, self.validation_fraction, seed)
        elif self.shuffle:
            data = data.as_repeats()

        rows = _rows(data)
        plateau = Plateau(
            tolerance=self.tol,
            patience=self.n_iter_no_change,
            halves_rate=self.learning_rate == "adaptive",
            held_out=None if held_out is None else _rows(held_out),
        )
        self._trainer = self._start(rows, seed) if start is None else self._resume(start, rows)
        self._train(self._trainer, rows, seed, epochs=self.max_iter, plateau=plateau)
        network = plateau.best or self._trainer.network()
        if self._last_relative_loss > _LEARNED_LOSS:
            limit = _RUNAWAY_LOSS if self.warm_start else _DIVERGED_LOSS
            _require_below(limit, self._trainer.scaled_loss(network, rows))
        if plateau.best is not None:
            self.validation_scores_: list[float] | None = [*(self.validation_scores_ or []), *plateau.scores]
            self.best_validation_score_: float | None = max(plateau.scores)
            self._trainer = Trainer.resume(network, self._family)
        return self._state(network)

    @property
    def _last_relative_loss(self) -> float:
        return 2 * self.loss_

    def partial_fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train for one epoch on these rows. The first call fixes the scaling.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            The predictors.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.
        sample_weight : array-like of shape (n_samples,), optional
            Each row's weight among the rows of this call.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        is_first = not self.__sklearn_is_fitted__()
        seed = seed_from(self.random_state)
        with threads.limit(self.n_jobs):
            data = self._data(X, y, sample_weight, reset=is_first)
            self._check_target(data.y, is_first)
            rows = _rows(data)
            trainer = self._start(rows, seed) if is_first else self._resume(self._network, rows)
            self._train(trainer, rows, seed, epochs=1)
        _require_below(_RUNAWAY_LOSS, self._last_relative_loss)
        self._trainer = trainer
        self.state_ = self._state(trainer.network())
        return self

    @property
    def _hidden(self) -> list[int]:
        return np.atleast_1d(self.hidden_layer_sizes).astype(int).tolist()

    def _start(self, rows: Rows, seed: int) -> Trainer:
        inputs = Inputs.standardised(rows.X, rows.weights, bounded=bool(self._hidden))
        self.loss_curve_: list[float] = []
        self.validation_scores_ = None
        self.best_validation_score_ = None
        return Trainer.start(inputs, self._hidden, self.activation, rows, seed, self._family)

    def _resume(self, network: Network, rows: Rows) -> Trainer:
        """A model that was saved has lost its trainer, and with it Adam's moments."""
        trainer = self._trainer if hasattr(self, "_trainer") else Trainer.resume(network, self._family)
        trainer.inputs = trainer.inputs.widened(rows.X)
        return trainer

    def _train(self, trainer: Trainer, rows: Rows, seed: int, epochs: int, plateau: Plateau | None = None) -> None:
        settings = EpochSettings(
            batch=None if self.batch_size == "auto" else int(self.batch_size),
            rate=self.learning_rate_init,
            penalty=self.alpha,
            shuffle=self.shuffle,
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
        )
        schedule = Epochs(
            rows=rows,
            settings=settings,
            has_hidden_layers=bool(trainer.layout.hidden),
            count=epochs,
            random=np.random.default_rng([seed, trainer.steps]),
            losses=self.loss_curve_,
            plateau=plateau,
        )
        trainer.train(rows, schedule)

    @property
    def coefs_(self) -> list[Array]:
        return [layer.weights for layer in self._network.in_original_units()]

    @property
    def intercepts_(self) -> list[Array]:
        return [layer.biases for layer in self._network.in_original_units()]

    @property
    def n_layers_(self) -> int:
        return len(self._network.weights) + 1

    @property
    def n_outputs_(self) -> int:
        return len(self._network.centre)

    @property
    def n_iter_(self) -> int:
        return len(self.loss_curve_)

    @property
    def loss_(self) -> float:
        return self.loss_curve_[-1]

    @property
    def best_loss_(self) -> float:
        return min(self.loss_curve_)
