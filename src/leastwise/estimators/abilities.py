"""What only some regressors can do: go on from their last fit, and hold rows out by group."""

from dataclasses import KW_ONLY
from typing import ClassVar, Self

from numpy.typing import ArrayLike

from leastwise.estimators.base import Regressor, estimator
from leastwise.table.inputs import MatrixLike


@estimator
class StartsWarm(Regressor):
    """A subclass writes `_fit_from`."""

    _: KW_ONLY
    warm_start: bool = False

    @property
    def _starts_warm(self) -> bool:
        return self.warm_start


@estimator
class HoldsRowsOut(Regressor):
    """One that tunes or stops itself on held-out rows. `folds_for` and `hold_out` keep the data's groups whole."""

    # Under metadata routing, groups that are meant for a splitter would otherwise be an error.
    __metadata_request__fit: ClassVar = {"groups": False}

    def fit(
        self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None, *, groups: ArrayLike | None = None
    ) -> Self:
        """Learn from the rows.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            The predictors. A frame's column names are remembered, and checked in `predict`.
        y : array-like of shape (n_samples,)
            The target. An estimator that takes several targets also takes (n_samples, n_targets).
        sample_weight : float or array-like of shape (n_samples,), optional
            A weight of zero deletes a row, and any other row is held out whole.
        groups : array-like of shape (n_samples,), optional
            A label for each row, such as its patient. Wherever rows are held out, those of a group go together.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        InputError
            If a parameter or the data cannot be used.
        """
        return self._learn(X, y, sample_weight, groups)
