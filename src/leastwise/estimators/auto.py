"""The whole comparison as one estimator."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
import pyarrow as pa

from leastwise.errors import InputError
from leastwise.estimators.base import Regressor, estimator
from leastwise.estimators.parameters import seed_from
from leastwise.estimators.validation import as_target, as_weights, match_columns
from leastwise.evaluation.engine import run_here
from leastwise.evaluation.scores import Scores
from leastwise.methods.state import require
from leastwise.model.model import Model
from leastwise.model.summary import Leaderboard
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.search.progress import Progress
from leastwise.study.options import Options, as_bounds, as_names
from leastwise.table.cells import is_numeric
from leastwise.table.dialect import Dialect
from leastwise.table.files.frames import arrow_table
from leastwise.table.names import unique_names
from leastwise.table.training import LEAST_ROWS, Roles
from leastwise.workflow.comparison import run_comparison


@estimator
class AutoRegressor(Regressor):
    """`compare` as an estimator, with the same options. A frame's columns can be text, dates or have gaps.

    An array's columns are called x0, x1 and so on. Fitted: `model_`, `leaderboard_`, `estimate_`.
    """

    _: KW_ONLY
    effort: str = "normal"
    method: str | Sequence[str] | None = None
    metric: str = "rmse"
    folds: int | None = None
    time_limit: float | None = None
    categorical: Sequence[str] | None = None
    increasing: Sequence[str] | None = None
    decreasing: Sequence[str] | None = None
    bounds: Sequence[float | None] | None = None
    missing: str | float | Sequence[str | float] | None = None
    drop_outliers: bool = False
    no_rows: bool = False
    random_state: Any = 0

    _takes_gaps = True

    def _table(self, X: Any, reset: bool = False) -> Any:
        if hasattr(X, "columns"):
            match_columns(self, X, X.shape[1], reset)
        table = arrow_table(X if hasattr(X, "columns") else self._matrix(X, reset))
        return table.rename_columns(unique_names(self._column_names()))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._check_parameters()
        self.__dict__.pop("state_", None)
        if hasattr(X, "columns") and not all(map(is_numeric, arrow_table(X).columns)):
            table = self._table(X, reset=True)
            y, weights = (as_target(self, y, table.num_rows, several=False), as_weights(sample_weight, table.num_rows))
        else:
            X, y, weights, _ = self._data(X, y, sample_weight).canonical()
            table = arrow_table(X).rename_columns(unique_names(self._column_names()))
        if len(y) < LEAST_ROWS:
            raise InputError(f"AutoRegressor needs at least {LEAST_ROWS} different rows, but n_samples={len(y)}.")
        target, weight = unique_names(["y", "weight"], table.column_names)
        table, weighted = table.append_column(target, pa.array(y)), bool((weights != 1).any())
        table = table.append_column(weight, pa.array(weights)) if weighted else table
        options = Options(
            methods=as_names(self.method),
            effort=self.effort,
            metric=self.metric,
            folds=self.folds,
            time_limit=self.time_limit,
            increasing=as_names(self.increasing),
            decreasing=as_names(self.decreasing),
            bounds=as_bounds(self.bounds),
            drop_outliers=self.drop_outliers,
            no_rows=self.no_rows,
            seed=seed_from(self.random_state),
        )
        roles = Roles(target, categorical=as_names(self.categorical), weight=weight if weighted else None)
        with threads.limit(self.n_jobs):
            self.state_ = run_comparison(
                table, roles, Dialect(missing=self.missing), options, run_here, Progress()
            ).model
        return self

    def predict(self, X: Any) -> Array:
        self._require_fitted()
        with threads.limit(self.n_jobs):
            return np.asarray(self.state_.predict(self._table(X)))

    def predict_table(self, X: Any, level: float = 0.9) -> Any:
        """The rows with `prediction`, `lower`, `upper` and `extrapolates` added."""
        self._require_fitted()
        with threads.limit(self.n_jobs):
            return self.state_.predict_table(X if hasattr(self, "feature_names_in_") else self._table(X), level)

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
