"""Validation and learning curves, for any function that fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from leastwise.evaluation.cross_validation import Learn, estimator_failed, fit_each
from leastwise.evaluation.engine import Failure, run_folds
from leastwise.evaluation.folds import Fold
from leastwise.evaluation.tabulate import Display, Tabular
from leastwise.methods.families.family import Family
from leastwise.methods.families.normal import NORMAL
from leastwise.runtime.arrays import Array
from leastwise.runtime.sampling import sample_of

# Enough to show the training error, which would otherwise cost more to measure than the validation error.
_MOST_TRAINING_ROWS_SCORED = 5000


@dataclass(frozen=True, repr=False)
class Curve(Tabular):
    """What `validation_curve` or `learning_curve` found. It prints as a table.

    Attributes
    ----------
    name : str
        What was varied: a parameter, or "training rows".
    values : sequence
        Its values.
    train_error, validation_error : ndarray of shape (n_values,)
        The RMSE on training rows and on held-out rows, over all the folds together.
    standard_error : ndarray of shape (n_values,)
        Of the validation error, from its spread among the folds.
    failures : dict
        The reason for each value at which the fit failed. Its errors are NaN.
    best : object
        The value with the least validation error.
    """

    name: str
    values: Sequence[Any]
    train_error: Array
    validation_error: Array
    standard_error: Array
    failures: dict[Any, str]

    @property
    def best(self) -> Any:
        return self.values[int(np.nanargmin(self.validation_error))]

    def records(self) -> list[dict[str, object]]:
        return [
            {
                self.name: value,
                "train_error": self.train_error[index],
                "validation_error": self.validation_error[index],
                "standard_error": self.standard_error[index],
            }
            for index, value in enumerate(self.values)
        ]

    def display(self) -> Display:
        notes = [f"At {value} it failed: {reason}" for value, reason in self.failures.items()]
        return Display(rows=self.records(), notes=notes)


@dataclass(frozen=True)
class FoldPredictions:
    """Of a sample of a fold's training rows and of its test rows, at each setting: (settings, rows)."""

    seen_rows: Array
    seen: Array
    test_rows: Array
    test: Array

    @classmethod
    def of(cls, learn: Learn, y: Array, fold: Fold) -> "FoldPredictions":
        seen_rows = sample_of(fold.train, _MOST_TRAINING_ROWS_SCORED)
        predicted = learn(fold.train, y[fold.train], np.concatenate([seen_rows, fold.test]))
        seen, test = np.split(predicted, [len(seen_rows)], axis=1)
        return cls(seen_rows=seen_rows, seen=seen, test_rows=fold.test, test=test)


class Errors(NamedTuple):
    """For each setting, pooled over the folds."""

    train: Array
    validation: Array
    standard_error: Array

    def as_curve(self, name: str, values: Sequence[object], failures: dict[Any, str]) -> Curve:
        return Curve(
            name=name,
            values=values,
            train_error=self.train,
            validation_error=self.validation,
            standard_error=self.standard_error,
            failures=failures,
        )


def pooled_errors(by_fold: Sequence[FoldPredictions], y: Array, weights: Array, family: Family = NORMAL) -> Errors:
    def total_loss(predicted: Array, rows: Array) -> Array:
        return np.asarray(family.deviance(y[rows], predicted) @ weights[rows])

    seen_loss = sum(total_loss(fold.seen, fold.seen_rows) for fold in by_fold)
    seen_weight = sum(weights[fold.seen_rows].sum() for fold in by_fold)
    test_losses = np.array([total_loss(fold.test, fold.test_rows) for fold in by_fold])
    test_weights = np.array([weights[fold.test_rows].sum() for fold in by_fold])

    counted = test_weights > 0
    fold_errors = family.error(test_losses[counted] / test_weights[counted, None])
    return Errors(
        train=family.error(np.asarray(seen_loss / seen_weight)),
        validation=family.error(test_losses.sum(axis=0) / test_weights.sum()),
        standard_error=fold_errors.std(axis=0) / np.sqrt(max(len(fold_errors) - 1, 1)),
    )


def validation_curve(
    learn: Learn, y: Array, weights: Array, folds: Sequence[Fold], name: str, values: Sequence[object]
) -> Curve:
    by_fold = fit_each(lambda fold: FoldPredictions.of(learn, y, fold), folds)
    return pooled_errors(by_fold, y, weights).as_curve(name, values, failures={})


def predict_by_size(
    learn: Learn, y: Array, folds: Sequence[Fold], sizes: Sequence[int], seed: int, times: Array | None
) -> list[list[FoldPredictions] | Failure]:
    """Smaller training sets lie within larger ones. They are random, or with `times`, the latest rows."""
    random = np.random.default_rng(seed)
    orders = [_in_order_of_use(fold.train, times, random) for fold in folds]

    def predict(_: None, size: int, k: int) -> FoldPredictions:
        return FoldPredictions.of(learn, y, Fold(train=np.sort(orders[k][:size]), test=folds[k].test))

    # The largest go first, so that no thread is left with a long fit at the end.
    return run_folds(predict, None, sizes[::-1], len(folds))[::-1]


def _in_order_of_use(rows: Array, times: Array | None, random: np.random.Generator) -> Array:
    if times is None:
        return random.permutation(rows)
    return rows[np.argsort(-times[rows], kind="stable")]


def curve_by_size(
    sizes: Sequence[int],
    outcomes: Sequence[list[FoldPredictions] | Failure],
    y: Array,
    weights: Array,
    family: Family = NORMAL,
) -> Curve:
    """Each size is shown at the setting that suits it best."""
    train, validation, standard_error = np.full((3, len(sizes)), np.nan)
    failures = {}
    for position, (size, outcome) in enumerate(zip(sizes, outcomes, strict=True)):
        if isinstance(outcome, Failure):
            failures[size] = outcome.reason
            continue
        errors = pooled_errors(outcome, y, weights, family)
        best = np.argmin(errors.validation)
        train[position] = errors.train[best]
        validation[position] = errors.validation[best]
        standard_error[position] = errors.standard_error[best]
    by_size = Errors(train=train, validation=validation, standard_error=standard_error)
    return by_size.as_curve("training rows", sizes, failures)


def learning_curve(
    learn: Learn,
    y: Array,
    weights: Array,
    folds: Sequence[Fold],
    sizes: Sequence[int],
    seed: int,
    times: Array | None = None,
) -> Curve:
    curve = curve_by_size(sizes, predict_by_size(learn, y, folds, sizes, seed, times), y, weights)
    if len(curve.failures) == len(sizes):
        raise estimator_failed(curve.failures[sizes[-1]])
    return curve
