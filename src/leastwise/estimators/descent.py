"""Gradient descent."""

import warnings
from dataclasses import KW_ONLY
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from leastwise.errors import InputError
from leastwise.estimators.abilities import HoldsRowsOut, StartsWarm
from leastwise.estimators.base import Data, estimator, saves
from leastwise.estimators.linear import LinearModel, rows_of
from leastwise.estimators.parameters import (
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
from leastwise.methods.linear.descent import Block, Descent, Recipe
from leastwise.methods.linear.descent_steps import LOSSES
from leastwise.methods.linear.model import Linear
from leastwise.methods.state import require
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, for_kernel
from leastwise.table.inputs import MatrixLike


def _block(data: Data) -> Block:
    return for_kernel(data.X), data.y, data.weights


@estimator
class SGDRegressor(StartsWarm, HoldsRowsOut, LinearModel):
    """A linear model by stochastic, mini-batch or full-batch gradient descent.

    Columns and target are standardised inside, and `alpha`, `epsilon` and `eta0` apply on that scale.

    Parameters
    ----------
    loss : {"squared_error", "huber", "absolute_error", "epsilon_insensitive"}, default="squared_error"
        What is minimised.
    penalty : {"l2", "l1", "elasticnet"} or None, default="l2"
        The kind of penalty on the coefficients.
    alpha : float, default=1e-4
        Its strength.
    l1_ratio : float or None, default=0.15
        The L1 part of the elastic-net penalty.
    fit_intercept : bool, default=True
        Whether the model has an intercept, which is not penalised.
    max_iter : int, default=1000
        The most epochs.
    tol : float or None, default=1e-5
        It stops when `n_iter_no_change` epochs each lower the loss by less than this share. None runs every epoch.
    shuffle : bool, default=True
        Whether each epoch takes the rows in a new order.
    epsilon : float, default=0.1
        The error at which the Huber loss turns linear, or below which the epsilon-insensitive loss is zero.
    random_state : int, Generator or RandomState, optional
        Seeds the shuffling.
    learning_rate : {"adaptive", "constant", "invscaling"}, default="adaptive"
        The rate is halved whenever the loss stalls, is held, or is divided by the step's number to `power_t`.
    eta0 : float, optional
        The first rate. Without it, the steps are chosen so that they cannot diverge.
    power_t : float, default=0.25
        The power for "invscaling".
    n_iter_no_change : int, default=5
        How many stalled epochs in a row stop it. Short epochs count several together.
    batch_size : int or None, default=1
        The rows in each step. None takes them all.
    early_stopping : bool, default=False
        Whether to judge progress by the squared error of held-out rows.
    validation_fraction : float, default=0.1
        The share of the rows that `early_stopping` holds out.
    average : bool or int, default=False
        Whether the model is the mean over all steps, or over those from this step on. By default it is the mean over
        the second half of the last epoch.
    warm_start : bool, default=False
        Whether `fit` starts from the last fit, which must have had the same columns.
    verbose : optional
        Accepted and checked as in scikit-learn, but without effect.
    n_jobs : int, optional
        The most threads to use. By default, one for each core.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The coefficients, in the user's units.
    intercept_ : ndarray of shape (1,)
        Zero without `fit_intercept`.
    loss_curve_ : list of float
        Each epoch's mean loss plus the penalty, on the standardised scale.
    n_iter_ : int
        The number of epochs.
    t_ : float
        The number of the next step.
    n_features_in_ : int
        The number of columns in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if X was a frame.

    Examples
    --------
    >>> import numpy as np
    >>> import leastwise as lw
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 3))
    >>> y = 3 * X[:, 0] - 2 * X[:, 1] + rng.normal(scale=0.1, size=200)
    >>> lw.SGDRegressor(random_state=0).fit(X, y).coef_[:2].round(1).tolist()
    [3.0, -2.0]
    """

    loss: str = "squared_error"
    _: KW_ONLY
    penalty: str | None = "l2"
    alpha: float = 1e-4
    l1_ratio: float | None = 0.15
    fit_intercept: bool = True
    max_iter: int = 1000
    tol: float | None = 1e-5
    shuffle: bool = True
    epsilon: float = 0.1
    random_state: Seed = None
    learning_rate: str = "adaptive"
    eta0: float | None = None
    power_t: float = 0.25
    n_iter_no_change: int = 5
    batch_size: int | None = 1
    early_stopping: bool = False
    validation_fraction: float = 0.1
    average: bool | int = False
    verbose: int = inert(0)

    _rules: ClassVar[dict[str, Rule]] = {
        "loss": one_of(*LOSSES),
        "penalty": one_of("l2", "l1", "elasticnet", None),
        "tol": NOT_NEGATIVE | NONE,
        "learning_rate": one_of("adaptive", "constant", "invscaling"),
        "eta0": POSITIVE | NONE,
        "batch_size": whole(1) | NONE,
        "l1_ratio": UNIT | NONE,
        "average": FLAG | whole(0),
    }
    _takes_several_targets = False
    _keeps_sparse = False
    _checks_finite_itself = False
    _saved = saves(descent="_descent")

    @property
    def _l1_share(self) -> float:
        if self.penalty == "elasticnet":
            if self.l1_ratio is None:
                raise InputError("penalty='elasticnet' needs a value for the 'l1_ratio' parameter.")
            return self.l1_ratio
        return 1.0 if self.penalty == "l1" else 0.0

    def _recipe(self) -> Recipe:
        alpha = self.alpha if self.penalty else 0.0
        return Recipe(
            loss=self.loss,
            epsilon=self.epsilon,
            l1=alpha * self._l1_share,
            l2=alpha * (1 - self._l1_share),
            intercept=self.fit_intercept,
            batch_size=None if self.batch_size is None else int(self.batch_size),
            schedule=self.learning_rate,
            rate=self.eta0,
            power=self.power_t,
            shuffle=self.shuffle,
            seed=seed_from(self.random_state),
            averaged_from=int(self.average),
        )

    def _fit_from(self, earlier: Linear, data: Data) -> Linear:
        return self._fit(data, start=earlier)

    def _fit(self, data: Data, start: Linear | None = None) -> Linear:
        recipe = self._recipe()
        if self.shuffle:
            data = data.canonical()
        held_out = None
        if self.early_stopping:
            data, held_out = hold_out(data, self.validation_fraction, recipe.seed)
        elif self.shuffle:
            data = data.as_repeats()

        block = _block(data)
        self._descent = Descent.start(rows_of(data), recipe)
        if start is not None:
            self._descent.move_to(start, recipe)
        has_converged = self._descent.run(
            lambda: [block],
            recipe,
            max_epochs=self.max_iter,
            tol=self.tol,
            patience=self.n_iter_no_change,
            held_out=None if held_out is None else _block(held_out),
        )
        if not has_converged:
            message = "The loss was still falling at the last epoch. Raise max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        return self._descent.model()

    def partial_fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Make one pass over these rows. The first call fixes the scaling.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The predictors.
        y : array-like of shape (n_samples,)
            The target.
        sample_weight : array-like of shape (n_samples,), optional
            The rows' weights.

        Returns
        -------
        self
            The estimator, fitted to all the rows so far.
        """
        self._check_parameters()
        if self.early_stopping:
            raise InputError("partial_fit makes one pass, which cannot stop early. Set early_stopping=False.")
        is_first = not self.__sklearn_is_fitted__()
        recipe = self._recipe()
        with threads.limit(self.n_jobs):
            data = self._data(X, y, sample_weight, reset=is_first)
            if is_first:
                self._descent = Descent.start(rows_of(data), recipe)
            self._descent.absorb((data.X, data.y, data.weights), recipe)
        self.state_ = self._descent.model()
        return self

    @property
    def intercept_(self) -> Array:
        return np.reshape(self.state_.intercept, 1)

    @property
    def loss_curve_(self) -> list[float]:
        return self._descent.losses

    @property
    def n_iter_(self) -> int:
        return len(self._descent.losses)

    @property
    def t_(self) -> float:
        return self._descent.steps_taken + 1

    def _check_loaded(self) -> None:
        super()._check_loaded()
        require(isinstance(self._descent, Descent), "descent")
        self._descent.check(self.n_features_in_)
