"""Cross-validation, validation and learning curves, and bias and variance, for any function that fits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from leastwise.errors import InputError
from leastwise.evaluation import metrics
from leastwise.evaluation.engine import Failure, run_folds
from leastwise.evaluation.folds import Fold
from leastwise.evaluation.tabulate import Tabular
from leastwise.runtime.arrays import Array

# (training rows, their targets, rows to predict) -> predictions, shaped (settings, rows)
Learn = Callable[[Array, Array, Array], Array]
_MOST_TRAINING_ROWS_SCORED = 5000


@dataclass(frozen=True, repr=False)
class CrossValidation(Tabular):
    """Scores of the pooled out-of-fold `predictions`, which are NaN for rows that were never held out."""

    rmse: float
    mae: float
    r2: float
    pearson: float
    predictions: Array
    fold_rmse: Array

    def records(self) -> list[dict[str, Any]]:
        return [
            {"rmse": self.rmse, "mae": self.mae, "r2": self.r2, "pearson": self.pearson, "folds": len(self.fold_rmse)}
        ]


@dataclass(frozen=True, repr=False)
class Curve(Tabular):
    """RMSE on training and held-out rows at each of the `values`. It is NaN where `failures` says why."""

    name: str
    values: Sequence[Any]
    train_error: Array
    validation_error: Array
    standard_error: Array
    failures: dict[Any, str]

    @property
    def best(self) -> Any:
        return self.values[int(np.nanargmin(self.validation_error))]

    def records(self) -> list[dict[str, Any]]:
        columns = zip(self.values, self.train_error, self.validation_error, self.standard_error, strict=True)
        return [
            dict(zip((self.name, "train_error", "validation_error", "standard_error"), row, strict=True))
            for row in columns
        ]

    def display(self) -> tuple[list[dict[str, Any]], list[str]]:
        return self.records(), [f"At {value} it failed: {reason}" for value, reason in self.failures.items()]


@dataclass(frozen=True, repr=False)
class BiasVariance(Tabular):
    """The measured mean squared `error` and its parts: numbers, or arrays over the `values` of a parameter.

    Without the true function, `bias_squared` and `noise` are None: only their sum can be known.
    """

    error: Any
    variance: Any
    bias_squared_plus_noise: Any
    bias_squared: Any
    noise: Any
    name: str | None = None
    values: Sequence[Any] = (None,)

    def terms(self) -> dict[str, Array]:
        known = (
            {"bias² + noise": self.bias_squared_plus_noise}
            if self.noise is None
            else {"bias²": self.bias_squared, "noise": self.noise}
        )
        return {
            label: np.atleast_1d(term)
            for label, term in (known | {"variance": self.variance, "error": self.error}).items()
        }

    def records(self) -> list[dict[str, Any]]:
        return [
            ({self.name: value} if self.name else {}) | {label: term[k] for label, term in self.terms().items()}
            for k, value in enumerate(self.values)
        ]


def _each_fold(task: Callable[[int], Any], count: int) -> list[Any]:
    outcome = run_folds(lambda _, __, fold: task(fold), None, [None], count)[0]
    if isinstance(outcome, Failure):
        raise InputError(f"The estimator failed: {outcome.reason}")
    return outcome


def cross_validate(learn: Learn, y: Array, weights: Array, folds: Sequence[Fold]) -> CrossValidation:
    found = _each_fold(lambda k: learn(folds[k].train, y[folds[k].train], folds[k].test)[0], len(folds))
    rows, pooled, predictions = (
        np.concatenate([fold.test for fold in folds]),
        np.concatenate(found),
        np.full(len(y), np.nan),
    )
    predictions[rows] = pooled
    scores = metrics.all_four(y[rows], pooled, weights[rows])
    by_fold = [
        metrics.rmse(y[fold.test], own, weights[fold.test]) if weights[fold.test].any() else np.nan
        for fold, own in zip(folds, found, strict=True)
    ]
    return CrossValidation(*scores, predictions, np.array(by_fold))


def _squared_errors(learn: Learn, y: Array, weights: Array, fold: Fold) -> Array:
    """Weighted sums of squares on training and test rows, then the two sums of weights: (4, settings)."""
    seen = fold.train[:: -(-len(fold.train) // _MOST_TRAINING_ROWS_SCORED)]
    rows = np.concatenate([seen, fold.test])
    squares = (learn(fold.train, y[fold.train], rows) - y[rows]) ** 2
    sums = squares[:, : len(seen)] @ weights[seen], squares[:, len(seen) :] @ weights[fold.test]
    return np.array(np.broadcast_arrays(*sums, weights[seen].sum(), weights[fold.test].sum()))


def _pooled(by_fold: Array) -> Array:
    train, test = np.sqrt(by_fold[:, :2].sum(axis=0) / by_fold[:, 2:].sum(axis=0))
    counted = by_fold[by_fold[:, 3, 0] > 0]
    return np.array(
        [train, test, np.sqrt(counted[:, 1] / counted[:, 3]).std(axis=0) / np.sqrt(max(len(counted) - 1, 1))]
    )


def validation_curve(
    learn: Learn, y: Array, weights: Array, folds: Sequence[Fold], name: str, values: Sequence[Any]
) -> Curve:
    by_fold = _each_fold(lambda k: _squared_errors(learn, y, weights, folds[k]), len(folds))
    train, test, spread = _pooled(np.array(by_fold))
    return Curve(name, values, train, test, spread, {})


def learning_curve(
    learn: Learn,
    y: Array,
    weights: Array,
    folds: Sequence[Fold],
    sizes: Sequence[int],
    seed: int,
    times: Array | None = None,
) -> Curve:
    """Smaller training sets lie within larger ones. They are random, or with `times`, the latest rows."""
    random = np.random.default_rng(seed)
    orders = [
        random.permutation(fold.train) if times is None else fold.train[np.argsort(-times[fold.train], kind="stable")]
        for fold in folds
    ]

    def score(_: None, size: int, k: int) -> Array:
        return _squared_errors(learn, y, weights, Fold(np.sort(orders[k][:size]), folds[k].test))

    outcomes = run_folds(score, None, sizes[::-1], len(folds))[::-1]
    failures = {
        size: outcome.reason for size, outcome in zip(sizes, outcomes, strict=True) if isinstance(outcome, Failure)
    }
    if len(failures) == len(sizes):
        raise InputError(f"The estimator failed: {failures[sizes[-1]]}")
    errors = np.hstack(
        [
            np.full((3, 1), np.nan) if isinstance(outcome, Failure) else _pooled(np.array(outcome))
            for outcome in outcomes
        ]
    )
    return Curve("training rows", sizes, errors[0], errors[1], errors[2], failures)


def bias_variance(
    learn: Learn,
    y: Array,
    fold: Fold,
    truth: Array | None,
    rounds: int,
    seed: int,
    name: str | None,
    values: Sequence[Any],
) -> BiasVariance:
    """Refit on bootstrap samples. With the `truth` at each row, each round also gets fresh noise: the observed
    noise with random signs, which keeps its size row by row and keeps one sample's luck out of the bias."""

    def targets(rows: Array, random: np.random.Generator) -> Array:
        return y[rows] if truth is None else truth[rows] + (y - truth)[rows] * random.choice([-1.0, 1.0], len(rows))

    def one_round(index: int) -> tuple[Array, Array]:
        random = np.random.default_rng([seed, index])
        rows = np.sort(random.choice(fold.train, len(fold.train)))
        predicted = learn(rows, targets(rows, random), fold.test)
        return predicted, ((predicted - targets(fold.test, random)) ** 2).mean(axis=1)

    predictions, errors = map(np.array, zip(*_each_fold(one_round, rounds), strict=True))
    mean = predictions.mean(axis=0)
    terms = [
        errors.mean(axis=0),
        predictions.var(axis=0).mean(axis=1),
        ((mean - y[fold.test]) ** 2).mean(axis=1),
        None,
        None,
    ]
    if truth is not None:
        bias, noise = (
            ((mean - truth[fold.test]) ** 2).mean(axis=1),
            np.full(len(mean), ((y - truth)[fold.test] ** 2).mean()),
        )
        terms[2:] = bias + noise, bias, noise
    shaped: Any = [term if name or term is None else float(term[0]) for term in terms]
    return BiasVariance(shaped[0], shaped[1], shaped[2], shaped[3], shaped[4], name, values)
