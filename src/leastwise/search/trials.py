"""Variants run over all folds, and scored without flattery."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from leastwise.catalogue.listing import CATALOGUE
from leastwise.errors import InputError
from leastwise.evaluation.engine import Failure, Runner, attempt, run_folds
from leastwise.model.target import TRANSFORMS, bias_factors
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.search.fitting import Fitted, Variant, fit_variant
from leastwise.study.study import Study

NO_PART = -1  # is left out of the choices for the saved model
TOO_LARGE = "its model would be too large for a query"

# A more flexible setting must be better by more than rounding to be preferred.
_NEGLIGIBLE = 1e-9


def first_best(totals: Array) -> Array:
    """Along the last axis, the first of the least."""
    return np.argmax(totals <= totals.min(axis=-1, keepdims=True) * (1 + _NEGLIGIBLE), axis=-1)


def totals_without_each(by_part: Array) -> Array:
    """For each part the total of all the other parts, and last the total of all."""
    is_counted = np.vstack([1 - np.eye(len(by_part)), np.ones(len(by_part))])
    return np.tensordot(is_counted, by_part, 1)


def require_same_settings(fits: Sequence[Fitted]) -> None:
    """A path's settings follow from its plan alone. Otherwise a position on it would differ from fit to fit."""
    if not all(np.array_equal(fit.path.settings, fits[0].path.settings) for fit in fits):
        raise InputError("its settings changed with the training rows")


@dataclass(frozen=True, eq=False)
class Trial:
    """A variant's fits on all folds, with its setting chosen as in nested cross-validation.

    Row k of each array comes from the scored rows without part k, and serves to predict part k. The last row,
    NO_PART, comes from them all, and serves the saved model.
    """

    variant: Variant
    fits: list[Fitted]
    factors: Array  # (parts + 1, settings): undoes the bias of transforming the target back
    deviances: Array  # (parts + 1, settings)
    choices: Array  # (parts + 1,): the best setting
    sizes: Array  # (parts + 1,): of a model at that setting, as a share of the room for the whole blend

    @classmethod
    def of(cls, study: Study, variant: Variant, fits: list[Fitted]) -> "Trial":
        require_same_settings(fits)
        predictions = np.hstack([fit.predictions for fit in fits])
        y = study.training.y[study.scored]
        n_parts = study.parts.max() + 1
        # A product with this gives the weighted sum over each part.
        by_part = (study.parts[:, None] == np.arange(n_parts)) * study.choosing_weights[:, None]

        factors = np.ones((n_parts + 1, len(predictions)))
        if variant.scale in TRANSFORMS and study.scored_like_training and study.family.predicts_mean:
            actual_totals = totals_without_each(y @ by_part)
            predicted_totals = totals_without_each((predictions @ by_part).T)
            factors = bias_factors(actual_totals[:, None], predicted_totals)
            predictions = predictions * factors[study.parts].T

        of_parts = _deviances_of_all_rows(fits)
        if of_parts is None:
            of_parts = (study.family.deviance(y, predictions) @ by_part).T
        deviances = totals_without_each(of_parts)
        choices = first_best(deviances)
        sizes = _shares_of_room(study, fits, choices)
        if sizes.max() > 1 and not CATALOGUE[variant.method].is_naive:
            raise InputError(TOO_LARGE)
        return cls(variant=variant, fits=fits, factors=factors, deviances=deviances, choices=choices, sizes=sizes)

    @property
    def settings(self) -> Array:
        return np.asarray(self.fits[0].path.settings)

    @property
    def deviance_of_all_rows(self) -> float | None:
        """Each fold's at the setting that the others chose, where the scored rows are only a sample."""
        by_fold = _deviances_of_all_rows(self.fits)
        if by_fold is None:
            return None
        return sum(of_fold[choice] for of_fold, choice in zip(by_fold, self.choices[:NO_PART], strict=True))

    @property
    def best(self) -> int:
        return int(self.choices[NO_PART])

    @property
    def deviance(self) -> float:
        return float(self.deviances[NO_PART, self.best])

    @property
    def seconds(self) -> float:
        return sum(fit.seconds for fit in self.fits)

    def predictions(self, left_out: int) -> Array:
        """Out-of-fold predictions of all the scored rows, at the setting chosen without the part `left_out`."""
        choice = self.choices[left_out]
        return np.concatenate([fit.predictions[choice] for fit in self.fits]) * self.factors[left_out, choice]


def _shares_of_room(study: Study, fits: Sequence[Fitted], choices: Array) -> Array:
    if np.isinf(study.room):
        return np.zeros(len(choices))
    largest = max(fits, key=lambda fit: fit.rows)
    settings, positions = np.unique(choices, return_inverse=True)
    return np.array([largest.size(setting) for setting in settings.tolist()])[positions] / study.room


def _deviances_of_all_rows(fits: Sequence[Fitted]) -> Array | None:
    """(folds, settings). A lone held-out set is cut into parts, of which nothing is known beyond the sample."""
    if len(fits) == 1 or fits[0].held_out_deviances is None:
        return None
    return np.array([fit.held_out_deviances for fit in fits])


def run_variants(
    study: Study, variants: Sequence[Variant], runner: Runner, on_done: Callable[[Variant], None]
) -> tuple[list[Trial], list[tuple[Variant, Failure]]]:
    """The variants that finished every fold, and why each of the others did not."""
    outcomes = run_folds(fit_variant, study, variants, len(study.folds), runner, on_done)

    def score(index: int) -> Trial | Failure:
        fits = outcomes[index]
        return fits if isinstance(fits, Failure) else attempt(Trial.of, study, variants[index], fits)

    with threads.limit(deadline=math.inf):  # what was fitted in time must not be lost
        scored = threads.each(score, range(len(variants)))
    trials, failures = [], []
    for variant, trial in zip(variants, scored, strict=True):
        if isinstance(trial, Failure):
            failures.append((variant, trial))
        else:
            trials.append(trial)
    return trials, failures
