"""Fit a generalised linear model that has a column for every coefficient."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from leastwise.errors import InputError
from leastwise.methods.families.tweedie import Tweedie
from leastwise.methods.families.tweedie_power import likeliest_power
from leastwise.methods.glm.inference import GlmInference
from leastwise.methods.glm.observed import Observed
from leastwise.methods.linear.assumptions import Assumptions
from leastwise.methods.linear.generalised import Newton
from leastwise.methods.linear.orthonormal import OrthonormalDesign
from leastwise.methods.linear.reweighting import TOLERANCE, Ending
from leastwise.methods.linear.rows import ArrayRows
from leastwise.runtime.arrays import Array, for_kernel

NOT_CONVERGED = "The fit did not converge. Look for wild values and rare levels, or use fewer terms."


def fit_glm(
    X: Array, observed: Observed, *, names: Sequence[str], intercept: bool, assumptions: Assumptions
) -> GlmInference:
    """Raises `InputError` if no finite fit is best, with the `names` of the columns that are to blame."""
    predictor, _ = _best_predictor(X, observed, names, intercept)
    inference = GlmInference(X, observed, predictor, assumptions=assumptions, intercept=intercept)
    if _is_settled(inference):
        return inference

    # Newton's method takes columns that are very nearly collinear for aliased. In orthonormal form none are.
    orthonormal = OrthonormalDesign(X, observed.weights, intercept, inference.kept).columns
    predictor, ending = _best_predictor(orthonormal[:, int(intercept) :], observed, (), intercept)
    if ending is not Ending.CONVERGED:
        raise InputError(NOT_CONVERGED)
    return GlmInference(X, observed, predictor, assumptions=assumptions, intercept=intercept)


def with_likeliest_power(X: Array, observed: Observed, *, names: Sequence[str], intercept: bool) -> Observed:
    """Under the Tweedie family that best suits the means of a first fit."""
    predictor, _ = _best_predictor(X, observed, names, intercept)
    power = likeliest_power(observed.y, observed.means(predictor), observed.weights)
    return replace(observed, family=Tweedie(power=power))


def _best_predictor(X: Array, observed: Observed, names: Sequence[str], intercept: bool) -> tuple[Array, Ending]:
    rows = ArrayRows(X=for_kernel(X), y=observed.Y, weights=observed.weights)
    descent = Newton(glm=observed.glm, intercept=intercept).fit(rows, names)
    return descent.line.predict(rows.X), descent.ending


def _is_settled(inference: GlmInference) -> bool:
    """Whether one more step, in extended precision, leaves the predictor where it was."""
    step = inference.fitted - inference.predictor
    return bool(np.sqrt(np.mean(step**2)) <= TOLERANCE)
