"""Ensembles that, with `warm_start`, add members to those of their last fit."""

from dataclasses import KW_ONLY
from typing import Any, Self

from numpy.typing import ArrayLike

from leastwise.errors import InputError
from leastwise.estimators.abilities import StartsWarm
from leastwise.estimators.base import Data, estimator
from leastwise.estimators.parameters import inert
from leastwise.table.inputs import MatrixLike


def require_kept(owner: object, attribute: str, purpose: str, error: type[Exception] = InputError) -> None:
    """For what a fit keeps now, but older model files and pickles lack."""
    if not hasattr(owner, attribute):
        raise error(f"This {type(owner).__name__} was saved without what {purpose} needs. Fit it afresh.")


@estimator
class GrowsOn(StartsWarm):
    """Its `_fit` finds the last fit's attributes in place if it `_is_warm`."""

    _: KW_ONLY
    verbose: int = inert(0)

    def _learn(
        self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None, groups: ArrayLike | None = None
    ) -> Self:
        """A warm fit that fails leaves the members that there were."""
        if not (self.warm_start and self.__sklearn_is_fitted__()):
            return super()._learn(X, y, sample_weight, groups)
        before = dict(vars(self))
        try:
            return super()._learn(X, y, sample_weight, groups)
        except BaseException:
            self.__dict__.update(before)
            raise

    def _data(self, X: MatrixLike, y: ArrayLike | None, sample_weight: ArrayLike | None, reset: bool = True) -> Data:
        earlier_shape = None if reset else self._target_shape
        data = super()._data(X, y, sample_weight, reset)
        if not reset and self._target_shape != earlier_shape:
            raise InputError("With warm_start, y must have as many targets as in the last fit.")
        return data

    def _fit_from(self, earlier: Any, data: Data) -> Any:
        self.state_ = earlier
        return self._fit(data)

    @property
    def _is_warm(self) -> bool:
        """Asked during a fit. One that starts afresh has already dropped the old state."""
        return self.__sklearn_is_fitted__()

    def _require_no_fewer(self, parameter: str, n_fitted: int) -> None:
        wanted = getattr(self, parameter)
        if wanted < n_fitted:
            raise InputError(f"With warm_start, {parameter} must be at least the {n_fitted} fitted, not {wanted}.")
