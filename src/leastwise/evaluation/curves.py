"""Cross-validation, validation and learning curves, and bias and variance, for any function that fits."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from leastwise.errors import InputError
from leastwise.evaluation import metrics
from leastwise.evaluation.engine import Failure, run_folds
from leastwise.evaluation.folds import Fold
from leastwise.evaluation.loss import as_error, losses
from leastwise.evaluation.scores import Scores
from leastwise.evaluation.tabulate import Display, Tabular
from leastwise.runtime.arrays import Array
from leastwise.runtime.sampling import sample_of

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

    def display(self) -> Display:
        notes = [f"At {value} it failed: {reason}" for value, reason in self.failures.items()]
        return Display(rows=self.records(), notes=notes)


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
    scores = Scores.of(y[rows], pooled, weights[rows])
    by_fold = [
        metrics.rmse(y[fold.test], own, weights[fold.test]) if weights[fold.test].any() else np.nan
        for fold, own in zip(folds, found, strict=True)
    ]
    return CrossValidation(**asdict(scores), predictions=predictions, fold_rmse=np.array(by_fold))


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


def pooled_errors(by_fold: Sequence[FoldPredictions], y: Array, weights: Array, absolute: bool = False) -> Errors:
    def total_loss(predicted: Array, rows: Array) -> Array:
        return np.asarray(losses(predicted - y[rows], absolute) @ weights[rows])

    seen_loss = sum(total_loss(fold.seen, fold.seen_rows) for fold in by_fold)
    seen_weight = sum(weights[fold.seen_rows].sum() for fold in by_fold)
    test_losses = np.array([total_loss(fold.test, fold.test_rows) for fold in by_fold])
    test_weights = np.array([weights[fold.test_rows].sum() for fold in by_fold])

    counted = test_weights > 0
    fold_errors = as_error(test_losses[counted] / test_weights[counted, None], absolute)
    return Errors(
        train=as_error(np.asarray(seen_loss / seen_weight), absolute),
        validation=as_error(test_losses.sum(axis=0) / test_weights.sum(), absolute),
        standard_error=fold_errors.std(axis=0) / np.sqrt(max(len(fold_errors) - 1, 1)),
    )


def validation_curve(
    learn: Learn, y: Array, weights: Array, folds: Sequence[Fold], name: str, values: Sequence[Any]
) -> Curve:
    by_fold = _each_fold(lambda k: FoldPredictions.of(learn, y, folds[k]), len(folds))
    return Curve(name, values, *pooled_errors(by_fold, y, weights), failures={})


def predict_by_size(
    learn: Learn, y: Array, folds: Sequence[Fold], sizes: Sequence[int], seed: int, times: Array | None
) -> list[list[FoldPredictions] | Failure]:
    """Smaller training sets lie within larger ones. They are random, or with `times`, the latest rows."""
    random = np.random.default_rng(seed)
    orders = [
        random.permutation(fold.train) if times is None else fold.train[np.argsort(-times[fold.train], kind="stable")]
        for fold in folds
    ]

    def predict(_: None, size: int, k: int) -> FoldPredictions:
        return FoldPredictions.of(learn, y, Fold(train=np.sort(orders[k][:size]), test=folds[k].test))

    # The largest go first, so that no thread is left with a long fit at the end.
    return run_folds(predict, None, sizes[::-1], len(folds))[::-1]


def curve_by_size(
    sizes: Sequence[int],
    outcomes: Sequence[list[FoldPredictions] | Failure],
    y: Array,
    weights: Array,
    absolute: bool = False,
) -> Curve:
    """Each size is shown at the setting that suits it best."""
    points, failures = np.full((len(Errors._fields), len(sizes)), np.nan), {}
    for position, (size, outcome) in enumerate(zip(sizes, outcomes, strict=True)):
        if isinstance(outcome, Failure):
            failures[size] = outcome.reason
        else:
            errors = pooled_errors(outcome, y, weights, absolute)
            points[:, position] = np.array(errors)[:, np.argmin(errors.validation)]
    return Curve("training rows", sizes, *Errors(*points), failures=failures)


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
        raise InputError(f"The estimator failed: {curve.failures[sizes[-1]]}")
    return curve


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
