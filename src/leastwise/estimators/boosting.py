"""Gradient boosting."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from leastwise.errors import InputError
from leastwise.estimators.base import Data, estimator, saves
from leastwise.estimators.categories import WithCategories
from leastwise.estimators.parameters import (
    FLAG,
    NONE,
    POSITIVE,
    PROPER_SHARE,
    SHARE,
    Rule,
    Seed,
    one_of,
    seed_from,
    whole,
)
from leastwise.estimators.splits import hold_out
from leastwise.estimators.validation import require_support
from leastwise.methods.families.derivatives import curvature_at, starting_mean
from leastwise.methods.families.links import LINKS
from leastwise.methods.families.through_link import ThroughLink, path_through
from leastwise.methods.families.tweedie import GAMMA, POISSON, Tweedie
from leastwise.methods.state import Path, State
from leastwise.methods.trees.boosting.binning import MOST_BINS, Bins
from leastwise.methods.trees.boosting.booster import Booster, Boosting, boosting_path
from leastwise.methods.trees.forest import Forest
from leastwise.methods.trees.importances import shares
from leastwise.runtime.arrays import Array, blocks
from leastwise.table.inputs import MatrixLike

_EARLY_STOPPING_FROM = 10_000  # rows, as in scikit-learn
_STAGED_CELLS = 2**24  # predictions that `staged_predict` holds at once
_FAMILIES: dict[str, Tweedie] = {family.loss: family for family in (POISSON, GAMMA)}


@estimator
class HistGradientBoostingRegressor(WithCategories):
    """Gradient boosting of trees, grown leaf by leaf on binned columns.

    Columns may have gaps, given as NaN, and may be categories.

    Parameters
    ----------
    loss : {"squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma"}, default="squared_error"
        What the trees minimise. Huber's threshold is the 90th percentile of the residuals' sizes in each round.
        "poisson" is for a target of zero or more and "gamma" for a positive one: the trees add up to the logarithm
        of the mean, and predictions are means.
    quantile : float, optional
        The quantile to predict, between 0 and 1. It is required by ``loss="quantile"``, and ignored otherwise.
    learning_rate : float, default=0.1
        The factor by which each tree is shrunk.
    max_iter : int, default=100
        The most rounds, each of which adds one tree.
    max_leaf_nodes : int or None, default=31
        The most leaves in a tree. None sets no limit.
    max_depth : int, optional
        The most splits from a tree's root to a leaf.
    min_samples_leaf : int, default=20
        The fewest rows in a leaf, whatever they weigh.
    l2_regularization : float, default=0.0
        The penalty on leaves' values, which is added to each leaf's weight. With the absolute or quantile loss it
        affects only the choice of splits. With the Poisson loss a leaf weighs as much as its expected total.
    max_features : float, default=1.0
        About what share of the columns each split tries. One is always tried.
    subsample : float, default=1.0
        About what share of the rows each tree sees.
    max_thresholds : int, optional
        Randomises splits: only this many thresholds, evenly spaced from a random start, are tried in a column.
    max_bins : int, default=255
        The most bins for a numeric column, from 2 to 255. Missing values have one more.
    monotonic_cst : array-like or dict, optional
        For each column, in order or by name: 1 if predictions may only rise with it, -1 if they may only fall,
        and 0 if they are free.
    early_stopping : bool or "auto", default="auto"
        Whether to hold out rows, stop when their loss stalls, and keep the best round. "auto" does so above
        10,000 rows.
    validation_fraction : float, default=0.1
        The share of the rows that early stopping holds out.
    n_iter_no_change : int, default=10
        How many rounds without progress end an early-stopped fit.
    tol : float, default=1e-7
        The share by which the held-out loss must fall to count as progress.
    random_state : int, RandomState or Generator, optional
        Seeds the held-out rows, and the draws of rows, columns and thresholds.
    categorical_features : "from_dtype", array-like or None, default="from_dtype"
        Which columns are categories: those that a frame's dtypes say, or those given by name, position or mask.
    n_jobs : int, optional
        The most threads to use; by default, one for each core. It does not change the model.

    Attributes
    ----------
    n_iter_ : int
        The number of trees kept.
    validation_score_ : ndarray
        Minus the held-out loss, at the start and after each round. It is empty without early stopping.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the gain of all splits in the trees kept.
    categories_ : dict
        The levels of each categorical column, by its position.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The columns' names, if they had any.
    state_ : Forest or ThroughLink
        The trees. With the Poisson or gamma loss they are its `predictor`.

    Examples
    --------
    >>> import numpy as np
    >>> import leastwise as lw
    >>> X = np.linspace(0, 10, 500).reshape(-1, 1)
    >>> model = lw.HistGradientBoostingRegressor().fit(X, np.sin(X[:, 0]))
    >>> model.predict([[1.5], [4.7]]).round(1)
    array([ 1., -1.])
    """

    loss: str = "squared_error"
    _: KW_ONLY
    quantile: float | None = None
    learning_rate: float = 0.1
    max_iter: int = 100
    max_leaf_nodes: int | None = 31
    max_depth: int | None = None
    min_samples_leaf: int = 20
    l2_regularization: float = 0.0
    max_features: float = 1.0
    subsample: float = 1.0
    max_thresholds: int | None = None
    max_bins: int = MOST_BINS
    monotonic_cst: ArrayLike | Mapping[str, int] | None = None
    early_stopping: bool | str = "auto"
    validation_fraction: float = 0.1
    n_iter_no_change: int = 10
    tol: float = 1e-7
    random_state: Seed = None

    _rules: ClassVar[dict[str, Rule]] = {
        "loss": one_of("squared_error", "absolute_error", "huber", "quantile", *_FAMILIES),
        "quantile": PROPER_SHARE | NONE,
        "learning_rate": POSITIVE,
        "min_samples_leaf": whole(1),
        "max_features": SHARE,
        "subsample": SHARE,
        "max_thresholds": whole(1) | NONE,
        "max_bins": whole(2, MOST_BINS),
        "early_stopping": FLAG | one_of("auto"),
    }
    _saved = saves("feature_importances_", "n_iter_", "validation_score_")

    def staged_predict(self, X: MatrixLike) -> Iterator[Array]:
        """Predict with the first tree, then the first two, and so on.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The rows to predict.

        Yields
        ------
        ndarray of shape (n_samples,)
            The predictions after each round.
        """
        self._require_fitted()
        matrix = self._matrix(X)
        is_linked = isinstance(self.state_, ThroughLink)
        forest = self.state_.predictor if is_linked else self.state_
        rounds = np.arange(1, len(forest) + 1)
        rounds_at_once = max(_STAGED_CELLS // matrix.shape[0], 1)
        for part in blocks(len(rounds), rounds_at_once):
            staged = forest.staged(matrix, rounds[part])
            yield from LINKS[self.state_.link].mean(staged) if is_linked else staged

    @property
    def _counts_rows(self) -> bool:
        return True

    @property
    def _family(self) -> Tweedie | None:
        return _FAMILIES.get(self.loss)

    def _fit(self, data: Data) -> State:
        forest = self._boost(data)
        return ThroughLink(link=self._family.link.name, predictor=forest) if self._family else forest

    def _boost(self, data: Data) -> Forest:
        if self._family:
            require_support(data.y, self._family, f"loss={self.loss!r}")
        if self.loss == "quantile" and self.quantile is None:
            raise InputError("loss='quantile' needs a value for the 'quantile' parameter.")
        seed = seed_from(self.random_state)
        held_out = None
        if self._stops_early(data):
            data, held_out = hold_out(data.canonical(), self.validation_fraction, seed)
        elif self.subsample < 1:
            data = data.canonical()

        booster = self._booster(data, seed)
        if held_out is None:
            booster.advance(self.max_iter)
            self.n_iter_ = self.max_iter
            self.validation_score_ = np.empty(0)
        else:
            losses = booster.run_until_stalled(
                most=self.max_iter,
                X=held_out.X,
                y=held_out.y,
                weights=held_out.weights,
                patience=self.n_iter_no_change,
                tol=self.tol,
            )
            self.n_iter_ = max(int(np.argmin(losses)), 1)
            self.validation_score_ = -losses
        self.feature_importances_ = shares(booster.gains_by_column(self.n_iter_))
        return booster.forest().first(self.n_iter_)

    def _path(self, data: Data, name: str, values: Sequence[Any]) -> Path | None:
        if name != "max_iter" or self._stops_early(data):
            return None
        rounds, index = np.unique(values, return_inverse=True)
        self.max_iter = int(rounds[-1])
        path = boosting_path(self._boost(data), rounds).at(index)
        return path_through(self._family.link, path) if self._family else path

    def _stops_early(self, data: Data) -> bool:
        if self.early_stopping == "auto":
            return len(data.y) > _EARLY_STOPPING_FROM
        return bool(self.early_stopping)

    def _booster(self, data: Data, seed: int) -> Booster:
        recipe = Boosting(
            rate=self.learning_rate,
            leaves=self.max_leaf_nodes,
            depth=self.max_depth,
            leaf_size=self.min_samples_leaf,
            l2=self.l2_regularization / self._mean_curvature(data),
            row_share=self.subsample,
            column_share=self.max_features,
            thresholds=self.max_thresholds,
            loss=self._family or self.loss,
            level=self.quantile or 0.5,
            seed=seed,
        )
        bins = Bins.of(data.X, data.weights, self._native, self.max_bins)
        return Booster(bins, bins.codes(data.X), data.y, data.weights, recipe, self._directions(self.monotonic_cst))

    def _mean_curvature(self, data: Data) -> float:
        """Of a row's loss at the start. As in Ridge, the penalty is set against the weights as given."""
        if self._family is None:
            return data.weights.mean()
        mean = starting_mean(self._family, data.y, data.weights)
        return data.weights.mean() * float(curvature_at(self._family, mean))
