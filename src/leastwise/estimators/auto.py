"""The whole comparison as one estimator."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from leastwise.declaring import values_for, with_options_documented
from leastwise.errors import InputError
from leastwise.estimators.base import Regressor, estimator
from leastwise.estimators.parameters import seed_from
from leastwise.estimators.validation import as_groups, as_target, as_weights, match_columns
from leastwise.evaluation.engine import run_here
from leastwise.evaluation.scores import Scores
from leastwise.methods.state import require
from leastwise.model.model import Model
from leastwise.model.provenance import ESTIMATOR
from leastwise.model.summary import Leaderboard
from leastwise.options import CommonOptions, Options
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.search.progress import Progress
from leastwise.table.cells import is_numeric
from leastwise.table.dialect import Codes, Dialect
from leastwise.table.files.frames import arrow_table
from leastwise.table.inputs import MatrixLike, is_frame
from leastwise.table.names import unique_names
from leastwise.table.training import LEAST_ROWS
from leastwise.workflow.comparison import run_comparison


class _TrainingRows(NamedTuple):
    table: pa.Table
    targets: Array
    weights: Array
    groups: Array | None


@estimator
class AutoRegressor(CommonOptions, Regressor):
    """`compare` as an estimator, with the same options.

    A frame's columns can be text or dates, and can have gaps. As in scikit-learn, `predict` needs every column that
    `fit` saw, also one that `drop` or `group` names. An array's columns are called x0, x1 and so on.

    Parameters
    ----------
    {options}
    missing : str, float or list, default=None
        Codes for a missing value, or "none" to guess no code.
    random_state : int, Generator or None, default=0
        One seed gives one model.
    n_jobs : int, default=None
        The number of threads. By default there is one for each core.

    Attributes
    ----------
    model_ : Model
        The model that the comparison chose.
    leaderboard_ : Leaderboard
        Every method that was tried, best first.
    estimate_ : Scores
        The model's error on unseen rows.
    state_ : Model
        The same as `model_`.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> import leastwise as lw
    >>> X = [[x] for x in range(40)]
    >>> y = [2 * x + x % 3 for x in range(40)]
    >>> lw.AutoRegressor(method="linear").fit(X, y).predict([[10]]).round().tolist()
    [21.0]
    """

    _: KW_ONLY
    missing: Codes = None
    random_state: Any = 0

    _takes_gaps = True
    __metadata_request__fit: ClassVar = {"groups": False}  # as in `HoldsRowsOut`

    def fit(
        self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None, *, groups: ArrayLike | None = None
    ) -> Self:
        """Compare the methods, and keep the best model.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows, with any column that `group` or `time` names.
        y : array of shape (n_samples,)
            The target.
        sample_weight : array of shape (n_samples,), default=None
            How much each row counts.
        groups : array of shape (n_samples,), default=None
            Labels of rows that are held out together, in place of a column of X that `group` names.

        Returns
        -------
        self
        """
        self._check_parameters()
        self.__dict__.pop("state_", None)
        if groups is not None and self.group is not None:
            raise InputError("Give the parameter group or fit's groups, not both.")
        table, targets, weights, codes = self._training_rows(X, y, sample_weight, groups)
        if len(targets) < LEAST_ROWS:
            raise InputError(f"AutoRegressor needs at least {LEAST_ROWS} different rows, but n_samples={len(targets)}.")

        target, weight, group = unique_names(["y", "weight", "groups"], table.column_names)
        table = table.append_column(target, pa.array(targets))
        is_weighted = bool((weights != 1).any())
        if is_weighted:
            table = table.append_column(weight, pa.array(weights))
        options = Options(
            **values_for(CommonOptions, vars(self)),
            weight=weight if is_weighted else None,
            seed=seed_from(self.random_state),
        )
        if codes is not None:
            table = table.append_column(group, pa.array(codes.astype(str)))
            options = replace(options, group=group)
        dialect = Dialect(missing=self.missing)
        with threads.limit(self.n_jobs):
            findings = run_comparison(table, target, dialect, options, run_here, Progress(), route=ESTIMATOR)
        self.state_ = findings.model
        return self

    def _training_rows(
        self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> _TrainingRows:
        """Rows of plain numbers are checked and ordered as any estimator's are."""
        if is_frame(X) and not all(map(is_numeric, arrow_table(X).columns)):
            table = self._table(X, reset=True)
            return _TrainingRows(
                table=table,
                targets=as_target(self, y, table.num_rows, several=False),
                weights=as_weights(sample_weight, table.num_rows),
                groups=None if groups is None else as_groups(groups, table.num_rows),
            )
        data = self._data(X, y, sample_weight).with_groups(groups).canonical()
        return _TrainingRows(
            table=self._named(arrow_table(data.X)), targets=data.y, weights=data.weights, groups=data.groups
        )

    def _table(self, X: MatrixLike, reset: bool = False) -> pa.Table:
        if not is_frame(X):
            return self._named(arrow_table(self._matrix(X, reset)))
        match_columns(self, X, X.shape[1], reset)
        return self._named(arrow_table(X))

    def _named(self, table: pa.Table) -> pa.Table:
        return table.rename_columns(unique_names(self._column_names()))

    def predict(self, X: MatrixLike) -> Array:
        """Predict the target of each row.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            Rows with the columns that `fit` saw.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        self._require_fitted()
        with threads.limit(self.n_jobs):
            return np.asarray(self.state_.predict(self._table(X)))

    def predict_table(self, X: MatrixLike, level: float = 0.9, quantiles: Iterable[float] | None = None) -> Any:
        """The rows with `prediction`, `lower`, `upper`, any quantiles and `extrapolates` added.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            Rows with the columns that `fit` saw.
        level : float, default=0.9
            The share of rows that the intervals should cover.
        quantiles : list of float, optional
            Probabilities between 0 and 1. Each adds a column, such as `q0.9`, from the distribution that also gives
            the interval.

        Returns
        -------
        frame
            Of the kind that was given, or an Arrow table.
        """
        self._require_fitted()
        rows = X if hasattr(self, "feature_names_in_") else self._table(X)
        with threads.limit(self.n_jobs):
            return self.state_.predict_table(rows, level, quantiles)

    @property
    def model_(self) -> Model:
        return self.state_

    @property
    def leaderboard_(self) -> Leaderboard:
        return self.model_.leaderboard

    @property
    def estimate_(self) -> Scores:
        return self.model_.summary.estimate

    def _check_loaded(self) -> None:
        require(isinstance(self.state_, Model), "model")
        self.state_.check()


AutoRegressor.__doc__ = with_options_documented(AutoRegressor.__doc__, CommonOptions)
