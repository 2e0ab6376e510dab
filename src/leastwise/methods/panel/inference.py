"""Least squares with absorbed fixed effects: the fit of what they leave of the target on what they leave of X."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from leastwise.errors import InputError
from leastwise.methods import weighted
from leastwise.methods.linear.assumptions import HC3, Assumptions
from leastwise.methods.linear.inference import Inference
from leastwise.methods.panel.absorbing import Absorbed, Absorber, sum_at
from leastwise.methods.panel.groups import Groups, count_parameters
from leastwise.methods.panel.reduced import inverse_or_zero
from leastwise.runtime.arrays import Array
from leastwise.runtime.long_tables import each_column

_NOT_CONVERGED = (
    "The fixed effects did not converge, as can happen when very few rows link their levels. "
    "The estimates and their errors may be inaccurate."
)


class AbsorbedInference(Inference):
    """The slopes, residuals and errors are those of the fit with a dummy for each level. There is no intercept."""

    def __init__(
        self,
        X: Array,
        y: Array,
        weights: Array,
        *,
        effects: Sequence[Groups],
        row_numbers: Array,
        assumptions: Assumptions,
    ) -> None:
        if assumptions.errors == HC3 and len(effects) > 1:
            raise InputError(
                "HC3 errors need each row's leverage, which is not known with several fixed effects. "
                "Use clustered errors, which also allow for unequal noise."
            )
        self.absorber = Absorber(effects)
        # Laid out as the fit wants them, so that it makes no copy.
        within_X = np.empty(X.shape)
        within_y = np.empty(len(y))
        within = [within_y, *within_X.T]
        absorbed = self.absorber.absorb([y, *X.T], weights, out=within)
        self._effects_of_columns = absorbed.effects  # the target's come first
        self.converged = absorbed.converged
        rounding = _clear_absorbed(absorbed, within)
        self.is_absorbed = rounding[1:] == 0
        if self.is_absorbed.all():
            raise InputError(
                "There is no coefficient to estimate: no term varies within the levels of the fixed effects."
            )
        super().__init__(
            within_X,
            within_y,
            weights,
            row_numbers=row_numbers,
            intercept=False,
            assumptions=assumptions,
            rounding=rounding[1:],
        )
        self._raw_sizes = np.array(each_column(lambda column: np.abs(column).mean(), X.T, len(X)))
        self.y = y
        if not self.converged:
            self.notes.append(_NOT_CONVERGED)

    def _count_absorbed(self, clusters: Sequence[Groups] = ()) -> int:
        return count_parameters(self.absorber.effects, clusters)

    @property
    def df_total(self) -> float:
        return self.n - 1

    def _spans_constant(self) -> bool:
        """What the effects leave is orthogonal to it."""
        return False

    @cached_property
    def overall_squares(self) -> float:
        """Of the target itself, where `total_squares` is of what the effects leave."""
        return float(self.weights @ (self.y - weighted.mean(self.y, self.weights)) ** 2)

    @cached_property
    def leverage(self) -> Array:
        """That of the dummies is known without inverting their matrix only for one effect."""
        effect, *others = self.absorber.effects
        if others:
            return np.full(len(self.y), np.nan)
        return self.precision * ((self.design.columns**2).sum(axis=1) + 1 / effect.sizes(self.weights)[effect.codes])

    def _as_fitted(self, columns: Array) -> tuple[Array, Array]:
        within = np.empty(columns.shape)
        absorbed = self.absorber.absorb(columns.T, self.weights, out=within.T)
        return within, _clear_absorbed(absorbed, within.T)

    @cached_property
    def _typical_size(self) -> Array:
        return np.append(1.0, self._raw_sizes)

    def fixed_effects(self) -> list[Array]:
        """For each effect, a value for each level. Only their sums at estimable rows are unique."""
        slopes = np.nan_to_num(self.coef[1:])
        return [values[:, 0] - values[:, 1:] @ slopes for values in self._effects_of_columns]

    def predict_at(self, X: Array, levels: Sequence[Array]) -> Array:
        """At new rows with these levels, where -1 is unseen. NaN for a row that is not estimable."""
        of_effects = sum_at(self._effects_of_columns, levels)
        value = of_effects[:, 0] + self.predict(X - of_effects[:, 1:]).value
        return np.where(self.absorber.are_estimable(levels), value, np.nan)


def _clear_absorbed(absorbed: Absorbed, within: Sequence[Array] | Array) -> Array:
    """Set to zero the columns of which only error is left. Returns each one's relative error, and 0 for those."""
    is_absorbed = absorbed.norms <= absorbed.noise
    for j in np.flatnonzero(is_absorbed).tolist():
        within[j][:] = 0
    return np.where(is_absorbed, 0, absorbed.noise * inverse_or_zero(absorbed.norms))
