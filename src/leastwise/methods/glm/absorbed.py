"""Poisson regression with fixed effects: Newton's method, with the effects absorbed at every step."""

from collections.abc import Sequence

import numpy as np

from leastwise.errors import InputError
from leastwise.methods.glm.fitting import NOT_CONVERGED
from leastwise.methods.glm.inference import AbsorbedGlmInference
from leastwise.methods.glm.observed import Observed
from leastwise.methods.linear.assumptions import CLASSICAL, Assumptions
from leastwise.methods.linear.reweighting import DEVIANCE_ROUNDING, MOST_HALVINGS, MOST_STEPS
from leastwise.methods.linear.separation import Moves, separation_by
from leastwise.methods.linear.spectrum import pseudo_inverse
from leastwise.methods.panel.groups import Groups
from leastwise.methods.panel.inference import AbsorbedInference
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array

# On the root mean square of a step. That step is still taken, and Newton's method squares the error.
_TOLERANCE = 1e-6
# Of the greatest move, once rows run off: a row or a column that moves by less has no part in that.
_NOTABLE_MOVE = 1e-3


def fit_absorbed_poisson(
    X: Array, observed: Observed, *, names: Sequence[str], effects: Sequence[Groups], assumptions: Assumptions
) -> AbsorbedGlmInference:
    """Every level must have a target above zero. Raises `InputError` if the best slopes are infinite."""
    predictor = _start(observed, effects)
    steps = _Steps(X, observed, effects, predictor, assumptions.frequency)
    means = observed.means(predictor)
    deviance = observed.deviance(means)
    notes = []

    for _ in range(MOST_STEPS):
        threads.checkpoint()
        step = steps.at(means)
        if np.sqrt(np.mean(step**2)) <= _TOLERANCE:
            break
        if Moves.of(step, observed.family, observed.y).run_off:
            _require_finite_slopes(steps.parts_of_columns(step), step, names)
            notes.append(_note_on_separated_rows(step, observed.row_numbers))
            break
        predictor, means, deviance = _halve_until_better(observed, predictor, step, deviance)
    else:
        raise InputError(NOT_CONVERGED)

    inference = AbsorbedGlmInference(X, observed, predictor + step, assumptions=assumptions, effects=effects)
    inference.notes += notes
    return inference


def _start(observed: Observed, effects: Sequence[Groups]) -> Array:
    """No slopes, and each effect in turn set so that its levels' means add up to their targets."""
    predictor = np.zeros(len(observed.y))
    for effect in effects:
        actual = effect.sizes(observed.weights * observed.y)
        expected = effect.sizes(observed.weights * observed.means(predictor))
        predictor += np.log(actual / expected)[effect.codes]
    return predictor


class _Steps:
    """Newton's steps, as changes to each row's predictor."""

    def __init__(
        self, X: Array, observed: Observed, effects: Sequence[Groups], predictor: Array, frequency: bool
    ) -> None:
        self._observed = observed
        classical = Assumptions(errors=CLASSICAL, frequency=frequency)
        # This finds the aliased columns, and gives the others in orthonormal form, which keeps each step accurate.
        self._first = AbsorbedGlmInference(X, observed, predictor, assumptions=classical, effects=effects)
        self._columns = self._first.design.columns
        self._is_first = True

    def at(self, means: Array) -> Array:
        if self._is_first:
            self._is_first = False
            return self._first.fitted - self._first.predictor
        working = self._observed.glm.working(self._observed.y, means, self._observed.weights)
        within = self._first.absorber.within([working.residuals, *self._columns.T], working.weights)
        residuals, self._columns = within[:, 0], within[:, 1:]
        weighted = self._columns.T * working.weights
        slopes = pseudo_inverse(weighted @ self._columns) @ (weighted @ residuals)
        return working.residuals - (residuals - self._columns @ slopes)

    def parts_of_columns(self, step: Array) -> Array:
        """The greatest change that each column makes in this step, beyond what the fixed effects could."""
        first: AbsorbedInference = self._first
        kept = first.kept - 1
        slopes = first.design.whitener @ (first.design.columns.T @ (first.weights * step))
        parts = np.zeros(len(first.aliased) - 1)
        parts[kept] = np.abs(slopes) * np.abs(first.design.centred).max(axis=0)
        return parts


def _halve_until_better(
    observed: Observed, predictor: Array, step: Array, deviance: float
) -> tuple[Array, Array, float]:
    """The new predictor, with its means and their deviance."""
    allowed = deviance + DEVIANCE_ROUNDING * (deviance + observed.weights @ observed.y)
    for halvings in range(MOST_HALVINGS):
        moved = predictor + 0.5**halvings * step
        means = observed.means(moved)
        new_deviance = observed.deviance(means)
        if new_deviance <= allowed:
            return moved, means, new_deviance
    raise InputError(NOT_CONVERGED)


def _require_finite_slopes(parts: Array, step: Array, names: Sequence[str]) -> None:
    if parts.max() > _NOTABLE_MOVE * np.abs(step).max():
        raise separation_by(parts, names)


def _note_on_separated_rows(step: Array, row_numbers: Array) -> str:
    separated = row_numbers[step < _NOTABLE_MOVE * step.min()]
    return (
        "Separation: some rows' targets are 0, and the fixed effects together can bring their means as near to 0 as "
        f"one likes: {len(separated):,}, first row {separated[0]:,}. Some effects are therefore infinite. The slopes "
        "are those of the other rows."
    )
