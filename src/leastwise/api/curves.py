"""Cross-validation and curves for any scikit-learn regressor."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from leastwise.errors import InputError
from leastwise.estimators.adapter import AnyEstimator, Learner, indexable
from leastwise.estimators.splits import CrossValidator, fold_count, given_folds
from leastwise.estimators.validation import as_target, as_weights
from leastwise.evaluation import bias_variance as decomposition
from leastwise.evaluation import cross_validation, curves
from leastwise.evaluation.folds import Fold, make_folds
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.table.inputs import MatrixLike

# A share that comes to a whole number of rows, but for rounding, is not rounded up to the next.
_ROUNDING_OF_ROWS = 1e-9


def cross_validate(
    estimator: AnyEstimator,
    X: MatrixLike,
    y: ArrayLike,
    *,
    cv: CrossValidator = 5,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> cross_validation.CrossValidation:
    """Predict each row from a fit to the other folds, and score those predictions together.

    Parameters
    ----------
    estimator : regressor
        Any scikit-learn regressor. Copies of it are fitted, and it is left as it is.
    X : array, frame or sparse matrix of shape (n_samples, n_features)
        Whatever the estimator takes.
    y : array-like of shape (n_samples,)
        The target.
    cv : int, splitter or iterable, default=5
        A number of seeded random folds, a scikit-learn splitter, or pairs of training and test rows.
    groups : array-like of shape (n_samples,), optional
        Labels of rows that are held out together. A splitter is handed them.
    time : array-like of shape (n_samples,), optional
        With a number of folds, only rows later than a fold's training rows are scored.
    sample_weight : array-like of shape (n_samples,), optional
        Each row's weight, in both the fits and the scores.
    seed : int, default=0
        Chooses the random folds.
    n_jobs : int, optional
        The most threads to use. By default, one for each core.

    Returns
    -------
    CrossValidation
        The out-of-fold `predictions`, their `rmse`, `mae`, `r2` and `pearson`, and each fold's RMSE in `fold_rmse`.

    Examples
    --------
    >>> import numpy as np
    >>> import leastwise as lw
    >>> random = np.random.default_rng(0)
    >>> X = random.uniform(-3, 3, size=(200, 1))
    >>> y = np.sin(X[:, 0]) + random.normal(scale=0.3, size=200)
    >>> result = lw.cross_validate(lw.KNeighborsRegressor(10), X, y)
    >>> round(result.rmse, 1)
    0.3
    >>> result.predictions.shape
    (200,)
    """
    problem = _Problem.of(estimator, X, y, sample_weight)
    with threads.limit(n_jobs):
        folds = problem.folds(cv, groups, time, seed)
        return cross_validation.cross_validate(problem.learner, problem.y, problem.weights, folds)


def validation_curve(
    estimator: AnyEstimator,
    X: MatrixLike,
    y: ArrayLike,
    param_name: str,
    param_range: Sequence[object] | Array,
    *,
    cv: CrossValidator = 5,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> curves.Curve:
    """Training and validation RMSE at each value of a parameter, from one fit a fold where the method allows.

    Parameters
    ----------
    estimator : regressor
        Any scikit-learn regressor. Copies of it are fitted, and it is left as it is.
    X : array, frame or sparse matrix of shape (n_samples, n_features)
        Whatever the estimator takes.
    y : array-like of shape (n_samples,)
        The target.
    param_name : str
        The parameter to vary, as `set_params` names it.
    param_range : sequence
        Its values.
    cv : int, splitter or iterable, default=5
        A number of seeded random folds, a scikit-learn splitter, or pairs of training and test rows.
    groups : array-like of shape (n_samples,), optional
        Labels of rows that are held out together. A splitter is handed them.
    time : array-like of shape (n_samples,), optional
        With a number of folds, only rows later than a fold's training rows are scored.
    sample_weight : array-like of shape (n_samples,), optional
        Each row's weight, in both the fits and the scores.
    seed : int, default=0
        Chooses the random folds.
    n_jobs : int, optional
        The most threads to use. By default, one for each core.

    Returns
    -------
    Curve
        `train_error`, `validation_error` and `standard_error` at each of the `values`, and the `best` value.

    Examples
    --------
    >>> import numpy as np
    >>> import leastwise as lw
    >>> random = np.random.default_rng(0)
    >>> X = random.uniform(-3, 3, size=(200, 1))
    >>> y = np.sin(X[:, 0]) + random.normal(scale=0.3, size=200)
    >>> curve = lw.validation_curve(lw.KNeighborsRegressor(), X, y, "n_neighbors", [1, 10, 100])
    >>> curve.best
    10
    """
    problem = _Problem.of(estimator, X, y, sample_weight, param_name, param_range)
    learner = problem.learner
    with threads.limit(n_jobs):
        folds = problem.folds(cv, groups, time, seed)
        return curves.validation_curve(learner, problem.y, problem.weights, folds, param_name, learner.values)


def learning_curve(
    estimator: AnyEstimator,
    X: MatrixLike,
    y: ArrayLike,
    *,
    train_sizes: Sequence[float] | Array = (0.1, 0.2, 0.35, 0.6, 1.0),
    cv: CrossValidator = 5,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> curves.Curve:
    """Training and validation RMSE against the number of training rows.

    Parameters
    ----------
    estimator : regressor
        Any scikit-learn regressor. Copies of it are fitted, and it is left as it is.
    X : array, frame or sparse matrix of shape (n_samples, n_features)
        Whatever the estimator takes.
    y : array-like of shape (n_samples,)
        The target.
    train_sizes : sequence of int or float, default=(0.1, 0.2, 0.35, 0.6, 1.0)
        Numbers of rows, or if any is a float, shares of the rows that every fold can train on.
    cv : int, splitter or iterable, default=5
        A number of seeded random folds, a scikit-learn splitter, or pairs of training and test rows.
    groups : array-like of shape (n_samples,), optional
        Labels of rows that are held out together. A splitter is handed them.
    time : array-like of shape (n_samples,), optional
        With a number of folds, only rows later than a fold's training rows are scored. A smaller training set is then
        the latest rows, and not a random sample.
    sample_weight : array-like of shape (n_samples,), optional
        Each row's weight, in both the fits and the scores.
    seed : int, default=0
        Chooses the random folds, and the rows of each training set.
    n_jobs : int, optional
        The most threads to use. By default, one for each core.

    Returns
    -------
    Curve
        `train_error`, `validation_error` and `standard_error` at each number of rows in `values`. They are NaN at a
        size that the estimator could not fit, and `failures` says why.

    Examples
    --------
    >>> import numpy as np
    >>> import leastwise as lw
    >>> random = np.random.default_rng(0)
    >>> X = random.uniform(-3, 3, size=(200, 1))
    >>> y = np.sin(X[:, 0]) + random.normal(scale=0.3, size=200)
    >>> curve = lw.learning_curve(lw.KNeighborsRegressor(10), X, y, train_sizes=[0.1, 0.5, 1.0])
    >>> curve.values
    [16, 80, 160]
    >>> bool(curve.validation_error[-1] < curve.validation_error[0])
    True
    """
    problem = _Problem.of(estimator, X, y, sample_weight)
    folds = problem.folds(cv, groups, time, seed)
    sizes = _row_counts(train_sizes, most=min(len(fold.train) for fold in folds))
    times = problem.codes(time, "time")
    with threads.limit(n_jobs):
        return curves.learning_curve(problem.learner, problem.y, problem.weights, folds, sizes, seed, times)


def bias_variance(
    estimator: AnyEstimator,
    X: MatrixLike,
    y: ArrayLike,
    param_name: str | None = None,
    param_range: Sequence[object] | Array | None = None,
    *,
    true_function: Callable[[Any], ArrayLike] | None = None,
    rounds: int = 200,
    test_size: float = 0.25,
    seed: int = 0,
    n_jobs: int | None = None,
) -> decomposition.BiasVariance:
    """Split the squared error on held-out rows into its parts, by refitting on bootstrap samples.

    Parameters
    ----------
    estimator : regressor
        Any scikit-learn regressor. Copies of it are fitted, and it is left as it is.
    X : array, frame or sparse matrix of shape (n_samples, n_features)
        Whatever the estimator takes.
    y : array-like of shape (n_samples,)
        The target.
    param_name : str, optional
        A parameter to vary, as `set_params` names it.
    param_range : sequence, optional
        Its values.
    true_function : callable, optional
        Gives the noiseless target when called with `X`. Only with it can squared bias be told from noise.
    rounds : int, default=200
        The number of bootstrap samples.
    test_size : float, default=0.25
        The share of the rows that is held out.
    seed : int, default=0
        Chooses the held-out rows and the samples.
    n_jobs : int, optional
        The most threads to use. By default, one for each core.

    Returns
    -------
    BiasVariance
        The mean squared `error`, its `variance` and `bias_squared_plus_noise`, and with the true function,
        `bias_squared` and `noise`. Each is a number, or an array over `param_range`.

    Examples
    --------
    >>> import numpy as np
    >>> import leastwise as lw
    >>> random = np.random.default_rng(0)
    >>> X = random.uniform(-3, 3, size=(200, 1))
    >>> y = np.sin(X[:, 0]) + random.normal(scale=0.3, size=200)
    >>> parts = lw.bias_variance(lw.LinearRegression(), X, y, true_function=np.sin, rounds=20)
    >>> parts.bias_squared > 10 * parts.variance  # a line is too stiff for a sine
    True
    """
    problem = _Problem.of(estimator, X, y, None, param_name, param_range)
    n_rows = len(problem.y)
    n_held = round(test_size * n_rows)
    if rounds < 2 or not 0 < n_held < n_rows:
        raise InputError("bias_variance needs at least 2 rounds, and a test_size that leaves rows on both sides.")
    order = np.random.default_rng(seed).permutation(n_rows)
    truth = None
    if true_function is not None:
        truth = as_target(estimator, np.ravel(true_function(X)), n_rows, several=False)
    with threads.limit(n_jobs):
        return decomposition.bias_variance(
            problem.learner,
            problem.y,
            Fold(train=order[n_held:], test=order[:n_held]),
            truth=truth,
            rounds=rounds,
            seed=seed,
            name=param_name,
            values=problem.learner.values,
        )


@dataclass(frozen=True, kw_only=True)
class _Problem:
    """The user's estimator and rows, checked."""

    learner: Learner
    y: Array
    weights: Array

    @classmethod
    def of(
        cls,
        estimator: AnyEstimator,
        X: MatrixLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        param_name: str | None = None,
        param_range: Iterable[object] | None = None,
    ) -> "_Problem":
        rows = indexable(X)
        target = as_target(estimator, y, rows.shape[0], several=False)
        weights = as_weights(sample_weight, rows.shape[0])
        learner = Learner(
            estimator=estimator,
            X=rows,
            weights=None if sample_weight is None else weights,
            name=param_name,
            values=_values_to_try(estimator, param_name, param_range),
        )
        return cls(learner=learner, y=target, weights=weights)

    def folds(self, cv: CrossValidator, groups: ArrayLike | None, time: ArrayLike | None, seed: int) -> list[Fold]:
        count = fold_count(cv)
        if count is None:
            return given_folds(cv, self.learner.X, self.y, groups)
        return make_folds(len(self.y), count, seed, self.codes(groups, "groups"), self.codes(time, "time"))

    def codes(self, labels: ArrayLike | None, what: str) -> Array | None:
        """The rank of each row's label among the different ones."""
        if labels is None:
            return None
        values = np.asarray(labels)
        if len(values) != len(self.y):
            raise InputError(f"{what} must have one value for each of the {len(self.y)} rows, not {len(values)}.")
        return np.unique(values, return_inverse=True)[1]


def _values_to_try(estimator: AnyEstimator, name: str | None, values: Iterable[object] | None) -> list[object]:
    """Without a parameter to vary, there is one fit, at the value None."""
    given = [] if values is None else list(values)
    if name is not None and name not in estimator.get_params():
        raise InputError(f"{type(estimator).__name__} has no parameter {name!r}.")
    if bool(name) != bool(given):
        raise InputError("Give both param_name and at least one value in param_range.")
    if not given:
        return [None]
    return [value.item() if isinstance(value, np.generic) else value for value in given]


def _row_counts(train_sizes: Sequence[float] | Array, most: int) -> list[int]:
    """Rising, and without repeats. Floats are shares of `most`."""
    wanted = np.asarray(train_sizes)
    if wanted.dtype.kind == "f":
        wanted = np.ceil(wanted * most - _ROUNDING_OF_ROWS)
    sizes: list[int] = np.unique(wanted).astype(int).tolist()
    if not sizes or sizes[0] < 1 or sizes[-1] > most:
        raise InputError(
            f"train_sizes must be shares up to 1, or counts from 1 to the {most} rows that every fold can train on."
        )
    return sizes
