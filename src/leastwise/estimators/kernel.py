"""Kernel regression."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from leastwise.errors import InputError
from leastwise.estimators.base import Data, Regressor, estimator, saves
from leastwise.estimators.parameters import NONE, POSITIVE, Rule, Seed, each, seed_from
from leastwise.methods.kernel.likelihood import learn_scales
from leastwise.methods.kernel.ridge import kernel_path
from leastwise.methods.state import Path, State
from leastwise.runtime.arrays import Array

_LIKELIHOOD_STEPS = 40  # by then the length scales have settled


@estimator
class KernelRegression(Regressor):
    """Kernel ridge with a Matérn 5/2 kernel: a Gaussian process's mean. Far from all rows it returns to their mean.

    Parameters
    ----------
    alpha : float, optional
        The penalty: the variance of the noise against that of the signal. By default it is learned by marginal
        likelihood.
    length_scale : float or array-like of shape (n_features,), optional
        How far, in each column's own units, rows stay alike. By default each is learned by marginal likelihood.
    max_landmarks : int, default=2000
        The fit is exact up to this many rows. Beyond that, as many are drawn to be its landmarks.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the landmarks, and the samples that the likelihood is measured on.
    n_jobs : int, optional
        The most threads to use. By default, one for each core.

    Attributes
    ----------
    alpha_ : float
        The penalty used.
    length_scale_ : ndarray of shape (n_features,)
        The length scales used. A column that does not matter gets a long one.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> import numpy as np
    >>> import leastwise as lw
    >>> X = np.linspace(0, 6, 40)[:, None]
    >>> model = lw.KernelRegression().fit(X, np.sin(X[:, 0]))
    >>> model.predict([[1], [4]]).round(2)
    array([ 0.84, -0.76])
    """

    alpha: float | None = None
    _: KW_ONLY
    length_scale: ArrayLike | None = None
    max_landmarks: int = 2000
    random_state: Seed = 0

    _rules: ClassVar[dict[str, Rule]] = {"alpha": POSITIVE | NONE, "length_scale": POSITIVE | each(POSITIVE) | NONE}
    _saved = saves("alpha_", "length_scale_")

    def _fit(self, data: Data) -> State:
        path = self._solve(data, [self.alpha] if self.alpha else [])
        self.alpha_ = float(path.settings[0])
        return path.state(0)

    def _path(self, data: Data, name: str, values: Sequence[Any]) -> Path | None:
        if name != "alpha" or None in values:
            return None
        return self._solve(data, list(values))

    def _solve(self, data: Data, alphas: list[float]) -> Path:
        """A fit for each penalty, or with none, for the one that is learned."""
        data = data.canonical()
        seed = seed_from(self.random_state)
        lengths = self._given_lengths()
        if lengths is None or not alphas:
            learned = learn_scales(data.X, data.y, data.weights, seed, steps=_LIKELIHOOD_STEPS, lengths=lengths)
            lengths = learned.lengths
            alphas = alphas or [learned.penalty]
        self.length_scale_ = lengths
        return kernel_path(data.X, data.y, data.weights, lengths, np.array(alphas, float), self.max_landmarks, seed)

    def _given_lengths(self) -> Array | None:
        if self.length_scale is None:
            return None
        n_columns = self.n_features_in_
        if np.size(self.length_scale) not in (1, n_columns):
            raise InputError(f"length_scale must be one number, or one for each of the {n_columns} columns.")
        return np.full(n_columns, self.length_scale, float)
