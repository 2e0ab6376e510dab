"""Cross-validation and curves for any scikit-learn regressor.

`cv` is a number of seeded random folds, a scikit-learn splitter, or pairs of training and test rows.
With a number, `groups` keeps each group whole, and `time` scores only rows later than the training rows.
"""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from leastwise.errors import InputError
from leastwise.estimators.adapter import Learner
from leastwise.estimators.splits import given_folds
from leastwise.estimators.validation import as_target, as_weights
from leastwise.evaluation import curves
from leastwise.evaluation.folds import Fold, make_folds
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array


def _problem(
    estimator: Any, X: Any, y: Any, sample_weight: Any, name: str | None = None, values: Any = None
) -> tuple[Learner, Array, Array]:
    X = Learner.indexable(X)
    y, weights = as_target(estimator, y, X.shape[0], several=False), as_weights(sample_weight, X.shape[0])
    values = [] if values is None else [value.item() if isinstance(value, np.generic) else value for value in values]
    if name is not None and name not in estimator.get_params():
        raise InputError(f"{type(estimator).__name__} has no parameter {name!r}.")
    if bool(name) != bool(values):
        raise InputError("Give both param_name and at least one value in param_range.")
    return (Learner(estimator, X, None if sample_weight is None else weights, name, values or [None]), y, weights)


def _codes(labels: Any, n: int, what: str) -> Array | None:
    if labels is not None and len(labels) != n:
        raise InputError(f"{what} must have one value for each of the {n} rows, not {len(labels)}.")
    return None if labels is None else np.unique(np.asarray(labels), return_inverse=True)[1]


def _folds(cv: Any, X: Any, y: Array, groups: Any, time: Any, seed: int) -> list[Fold]:
    if cv is None or isinstance(cv, Integral):
        return make_folds(
            len(y), 5 if cv is None else int(cv), seed, _codes(groups, len(y), "groups"), _codes(time, len(y), "time")
        )
    return given_folds(cv, X, y, groups)


def cross_validate(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = 5,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> curves.CrossValidation:
    """Out-of-fold `predictions`, and their pooled `rmse`, `mae`, `r2` and `pearson`."""
    learner, y, weights = _problem(estimator, X, y, sample_weight)
    with threads.limit(n_jobs):
        return curves.cross_validate(learner, y, weights, _folds(cv, learner.X, y, groups, time, seed))


def validation_curve(
    estimator: Any,
    X: Any,
    y: Any,
    param_name: str,
    param_range: Sequence[Any] | Array,
    *,
    cv: Any = 5,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> curves.Curve:
    """Training and validation RMSE at each value of a parameter, from one fit a fold where the method allows."""
    learner, y, weights = _problem(estimator, X, y, sample_weight, param_name, param_range)
    with threads.limit(n_jobs):
        return curves.validation_curve(
            learner, y, weights, _folds(cv, learner.X, y, groups, time, seed), param_name, learner.values
        )


def learning_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    train_sizes: Sequence[float] | Array = (0.1, 0.2, 0.35, 0.6, 1.0),
    cv: Any = 5,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> curves.Curve:
    """Training and validation RMSE against the number of training rows. `train_sizes` are counts or shares."""
    learner, y, weights = _problem(estimator, X, y, sample_weight)
    folds = _folds(cv, learner.X, y, groups, time, seed)
    most, wanted = min(len(fold.train) for fold in folds), np.asarray(train_sizes)
    sizes = np.unique(np.ceil(wanted * most - 1e-9) if wanted.dtype.kind == "f" else wanted).astype(int)
    if not len(sizes) or sizes[0] < 1 or sizes[-1] > most:
        raise InputError(
            f"train_sizes must be shares up to 1, or counts from 1 to the {most} rows that every fold can train on."
        )
    with threads.limit(n_jobs):
        return curves.learning_curve(learner, y, weights, folds, sizes.tolist(), seed, _codes(time, len(y), "time"))


def bias_variance(
    estimator: Any,
    X: Any,
    y: Any,
    param_name: str | None = None,
    param_range: Sequence[Any] | Array | None = None,
    *,
    true_function: Callable[[Any], Any] | None = None,
    rounds: int = 200,
    test_size: float = 0.25,
    seed: int = 0,
    n_jobs: int | None = None,
) -> curves.BiasVariance:
    """Split the squared error on held-out rows into its parts, by refitting on `rounds` bootstrap samples.

    With `true_function(X)`, the noiseless target, squared bias and noise are told apart.
    """
    learner, y, _ = _problem(estimator, X, y, None, param_name, param_range)
    order, held = np.random.default_rng(seed).permutation(len(y)), round(test_size * len(y))
    if rounds < 2 or not 0 < held < len(y):
        raise InputError("bias_variance needs at least 2 rounds, and a test_size that leaves rows on both sides.")
    truth = None if true_function is None else as_target(estimator, np.ravel(true_function(X)), len(y), several=False)
    with threads.limit(n_jobs):
        return curves.bias_variance(
            learner, y, Fold(order[held:], order[:held]), truth, rounds, seed, param_name, learner.values
        )
