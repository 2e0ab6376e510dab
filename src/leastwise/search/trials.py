"""Variants run over all folds, and scored without flattery."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from leastwise.errors import InputError
from leastwise.evaluation.engine import Failure, Runner, attempt, run_folds
from leastwise.evaluation.loss import losses
from leastwise.model.target import PLAIN, bias_factors
from leastwise.runtime.arrays import Array
from leastwise.study.study import Fitted, Study, Variant

ALL_PARTS = -1

# A more flexible setting must be better by more than rounding to be preferred.
_NEGLIGIBLE = 1e-9


def first_best(totals: Array) -> Array:
    """Along the last axis, the first of the least."""
    return np.argmax(totals <= totals.min(axis=-1, keepdims=True) * (1 + _NEGLIGIBLE), axis=-1)


def others(by_part: Array) -> Array:
    """For each part the total of all the other parts, and last the total of all."""
    keep = np.vstack([1 - np.eye(len(by_part)), np.ones(len(by_part))])
    return np.tensordot(keep, by_part, 1)


def require_same_settings(fits: Sequence[Fitted]) -> None:
    """A path's settings follow from its plan alone. Otherwise a position on it would differ from fit to fit."""
    if not all(np.array_equal(fit.path.settings, fits[0].path.settings) for fit in fits):
        raise InputError("its settings changed with the training rows")


@dataclass(frozen=True, eq=False)
class Trial:
    """A variant's fits on all folds.

    A judge is a set of parts that makes choices. Judge k is every part but k, and chooses for part k;
    the last judge, ALL_PARTS, chooses for the saved model.
    """

    variant: Variant
    fits: list[Fitted]
    factors: Array  # (judges, settings): undoes the bias of transforming the target back
    totals: Array  # (judges, settings): the loss
    choices: Array  # (judges,): the best setting

    @classmethod
    def of(cls, study: Study, variant: Variant, fits: list[Fitted]) -> "Trial":
        require_same_settings(fits)
        predictions = np.hstack([fit.predictions for fit in fits])
        y, weights, parts = study.training.y[study.scored], study.judging_weights, study.parts
        member = (parts[:, None] == np.arange(parts.max() + 1)) * weights[:, None]
        factors = np.ones((member.shape[1] + 1, len(predictions)))
        if variant.scale != PLAIN and study.scored_like_training and not study.options.absolute:
            factors = bias_factors(others(y @ member)[:, None], others((predictions @ member).T))
            predictions = predictions * factors[parts].T
        by_part = (losses(predictions - y, study.options.absolute) @ member).T
        if fits[0].exact_losses is not None and len(fits) > 1:
            by_part = np.array([fit.exact_losses for fit in fits])
        totals = others(by_part)
        return cls(variant, fits, factors, totals, first_best(totals))

    @property
    def best(self) -> int:
        return int(self.choices[ALL_PARTS])

    @property
    def loss(self) -> float:
        return float(self.totals[ALL_PARTS, self.best])

    @property
    def seconds(self) -> float:
        return sum(fit.seconds for fit in self.fits)

    def predictions(self, judge: int) -> Array:
        """Out-of-fold predictions at the setting that this judge chose."""
        choice = self.choices[judge]
        return np.concatenate([fit.predictions[choice] for fit in self.fits]) * self.factors[judge, choice]


def run_variants(
    study: Study, variants: Sequence[Variant], runner: Runner, on_done: Callable[[Variant], None]
) -> tuple[list[Trial], list[tuple[Variant, Failure]]]:
    """The variants that finished every fold, and why each of the others did not."""
    outcomes = run_folds(type(study).fit, study, variants, len(study.folds), runner, on_done)
    trials, failures = [], []
    for variant, fits in zip(variants, outcomes, strict=True):
        trial = fits if isinstance(fits, Failure) else attempt(Trial.of, study, variant, fits)
        if isinstance(trial, Failure):
            failures.append((variant, trial))
        else:
            trials.append(trial)
    return trials, failures
