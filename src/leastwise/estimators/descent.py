"""Gradient descent."""

import warnings
from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from leastwise.estimators.base import Data, estimator
from leastwise.estimators.linear import LinearModel, rows_of
from leastwise.estimators.parameters import NONE, NOT_NEGATIVE, POSITIVE, Rule, one_of, seed_from, whole
from leastwise.methods.linear.descent import LOSSES, Descent, Recipe
from leastwise.methods.linear.model import Linear
from leastwise.methods.state import require
from leastwise.runtime import threads
from leastwise.runtime.arrays import for_kernel


@estimator
class SGDRegressor(LinearModel):
    """A linear model by stochastic (`batch_size=1`), mini-batch or full-batch (None) gradient descent.

    Columns and target are standardised inside, and `alpha`, `epsilon` and `eta0` apply on that scale.
    Without `eta0` the step cannot diverge. It stops when `n_iter_no_change` epochs each gain less than
    the share `tol`. Fitted: `coef_` and `intercept_` in the user's units, `loss_curve_`, `n_iter_`.
    """

    loss: str = "squared_error"
    _: KW_ONLY
    penalty: str | None = "l2"
    alpha: float = 1e-4
    l1_ratio: float = 0.15
    fit_intercept: bool = True
    max_iter: int = 1000
    tol: float | None = 1e-5
    shuffle: bool = True
    epsilon: float = 0.1
    random_state: Any = None
    learning_rate: str = "adaptive"
    eta0: float | None = None
    power_t: float = 0.25
    n_iter_no_change: int = 5
    batch_size: int | None = 1

    _rules: ClassVar[dict[str, Rule]] = {
        "loss": one_of(*LOSSES),
        "penalty": one_of("l2", "l1", "elasticnet", None),
        "tol": NOT_NEGATIVE | NONE,
        "learning_rate": one_of("adaptive", "constant", "invscaling"),
        "eta0": POSITIVE | NONE,
        "batch_size": whole(1) | NONE,
    }
    _takes_several_targets = _keeps_sparse = _checks_finite_itself = False

    def _recipe(self) -> Recipe:
        l1_share = {"l1": 1.0, "elasticnet": self.l1_ratio}.get(self.penalty or "", 0.0)
        alpha = self.alpha if self.penalty else 0.0
        return Recipe(
            self.loss,
            self.epsilon,
            alpha * l1_share,
            alpha * (1 - l1_share),
            self.fit_intercept,
            self.batch_size and int(self.batch_size),
            self.learning_rate,
            self.eta0,
            self.power_t,
            self.shuffle,
            seed_from(self.random_state),
        )

    def _fit(self, data: Data) -> Linear:
        recipe = self._recipe()
        if self.shuffle:
            data = data.canonical().as_repeats()
        block = for_kernel(data.X), data.y, data.weights
        self._descent = Descent.start(rows_of(data), recipe)
        if not self._descent.run(lambda: [block], recipe, self.max_iter, self.tol, self.n_iter_no_change):
            warnings.warn(
                "The loss was still falling at the last epoch. Raise max_iter.", ConvergenceWarning, stacklevel=3
            )
        return self._descent.model()

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One pass over these rows. The first call fixes the scaling."""
        self._check_parameters()
        first, recipe = not self.__sklearn_is_fitted__(), self._recipe()
        with threads.limit(self.n_jobs):
            data = self._data(X, y, sample_weight, reset=first)
            self._descent = Descent.start(rows_of(data), recipe) if first else self._descent
            self._descent.absorb((data.X, data.y, data.weights), recipe)
        self.state_ = self._descent.model()
        return self

    @property
    def intercept_(self) -> Any:
        return np.reshape(self.state_.intercept, 1)

    @property
    def loss_curve_(self) -> list[float]:
        return self._descent.losses

    @property
    def n_iter_(self) -> int:
        return len(self._descent.losses)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        require(isinstance(self._descent, Descent), "descent")
        self._descent.check(self.n_features_in_)
