"""Gradient boosting."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Any, ClassVar, cast

import numpy as np
from numpy.typing import ArrayLike

from leastwise.errors import InputError
from leastwise.estimators.abilities import HoldsRowsOut
from leastwise.estimators.base import Data, estimator, saves
from leastwise.estimators.boosting_options import ColumnGroups, Scoring, interactions_from, judge_by
from leastwise.estimators.categories import WithCategories
from leastwise.estimators.growing_on import GrowsOn, require_kept
from leastwise.estimators.parameters import (
    FLAG,
    NONE,
    POSITIVE,
    PROPER_SHARE,
    SCORER,
    SHARE,
    Rule,
    Seed,
    one_of,
    seed_from,
    whole,
)
from leastwise.estimators.shap_form import SumOfTrees, WeightedForest
from leastwise.estimators.splits import hold_out
from leastwise.estimators.validation import require_support
from leastwise.methods.families.derivatives import curvature_at, starting_mean
from leastwise.methods.families.links import LINKS
from leastwise.methods.families.through_link import ThroughLink, path_through, without_link
from leastwise.methods.families.tweedie import GAMMA, POISSON, Tweedie
from leastwise.methods.state import Path, State, require
from leastwise.methods.trees.boosting.binning import MOST_BINS, Bins
from leastwise.methods.trees.boosting.booster import Booster, Boosting, Start, boosting_path
from leastwise.methods.trees.forest import Forest
from leastwise.methods.trees.importances import shares
from leastwise.runtime.arrays import Array, blocks
from leastwise.table.inputs import MatrixLike

_EARLY_STOPPING_FROM = 10_000  # rows, as in scikit-learn
_STAGED_CELLS = 2**24  # predictions that `staged_predict` holds at once
_FAMILIES: dict[str, Tweedie] = {family.loss: family for family in (POISSON, GAMMA)}


@estimator
class HistGradientBoostingRegressor(GrowsOn, HoldsRowsOut, SumOfTrees, WithCategories):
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
    interaction_cst : {"pairwise", "no_interactions"} or sequence of groups of columns, optional
        The columns that one branch of a tree may split on: any two, any one, or those of one group. Columns are
        given by name or position, and those that no group lists make one more.
    early_stopping : bool or "auto", default="auto"
        Whether to hold out rows, stop when their loss stalls, and keep the best round. "auto" does so above
        10,000 rows.
    scoring : str, callable or None, default="loss"
        What early stopping watches: the loss, a scikit-learn scorer or its name, or R² for None. A scorer is
        handed the rows as an array, with categories as numbers.
    validation_fraction : float, int or None, default=0.1
        The share or number of the rows that early stopping holds out. With None it watches the training rows.
    n_iter_no_change : int, default=10
        How many rounds without progress end an early-stopped fit.
    tol : float, default=1e-7
        The share by which the held-out loss or score must improve to count as progress. It is relative, where
        scikit-learn's is absolute.
    warm_start : bool, default=False
        Whether `fit` keeps the trees that it has, and adds more up to `max_iter`.
    verbose : int, default=0
        It has no effect.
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
        The held-out score, or minus the loss, at the start and after each round.
        It is empty without early stopping.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the gain of all splits in the trees kept.
    categories_ : dict
        The levels of each categorical column, by its position.
    is_categorical_ : ndarray of shape (n_features,) or None
        Which columns are categories, or None if none is.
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
    interaction_cst: ColumnGroups = None
    early_stopping: bool | str = "auto"
    scoring: Scoring = "loss"
    validation_fraction: float | int | None = 0.1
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
        "scoring": one_of("loss", None) | SCORER,
        "validation_fraction": PROPER_SHARE | whole(1) | NONE,
    }
    _saved = saves(
        "feature_importances_",
        "n_iter_",
        "validation_score_",
        gains="_gains",
        node_weights="_node_weights",
        seed="_seed",
    )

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
        forest = self._forest
        rounds = np.arange(1, len(forest) + 1)
        rounds_at_once = max(_STAGED_CELLS // matrix.shape[0], 1)
        for part in blocks(len(rounds), rounds_at_once):
            staged = forest.staged(matrix, rounds[part])
            yield from LINKS[self.state_.link].mean(staged) if is_linked else staged

    @property
    def is_categorical_(self) -> Array | None:
        """Which columns are categories, or None if none is."""
        if not self.categories_:
            return None
        return np.isin(np.arange(self.n_features_in_), list(self.categories_))

    @property
    def _counts_rows(self) -> bool:
        return True

    @property
    def _family(self) -> Tweedie | None:
        return _FAMILIES.get(self.loss)

    @property
    def _forest(self) -> Forest:
        return cast(Forest, without_link(self.state_))

    def _weighted_forests(self) -> list[WeightedForest]:
        require_kept(self, "_node_weights", "to_shap")
        return [WeightedForest(forest=self._forest, weights=self._node_weights)]

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if hasattr(self, "_node_weights"):
            require(isinstance(self._forest, Forest) and self._node_weights.shape == self._forest.test.shape, "nodes")
            require(self._gains.shape == (self.n_features_in_,) and isinstance(self._seed, int), "boosting")

    def _fit(self, data: Data) -> State:
        forest = self._boost(data)
        return ThroughLink(link=self._family.link.name, predictor=forest) if self._family else forest

    def _boost(self, data: Data) -> Forest:
        if self._family:
            require_support(data.y, self._family, f"loss={self.loss!r}")
        if self.loss == "quantile" and self.quantile is None:
            raise InputError("loss='quantile' needs a value for the 'quantile' parameter.")
        if self._is_warm:
            self._require_same_run()
        seed = self._seed if self._is_warm else seed_from(self.random_state)  # so that the same rows are held out
        data, watched = self._split(data, seed)
        booster = self._booster(data, seed)
        n_earlier = booster.rounds
        if watched is None:
            booster.advance(self.max_iter - n_earlier)
            n_kept = self.max_iter
            scores = np.empty(0)
        else:
            losses = booster.run_until_stalled(
                most=self.max_iter,
                X=watched.X,
                y=watched.y,
                weights=watched.weights,
                patience=self.n_iter_no_change,
                tol=self.tol,
                judge=judge_by(self.scoring, booster, self._family.link if self._family else None, watched),
            )
            n_kept = max(n_earlier + int(np.argmin(losses)), 1)
            scores = np.append(self._earlier_scores(n_earlier), -losses)

        gains = booster.gains_by_column(n_kept)
        node_weights = booster.node_weights(n_kept)
        self._gains: Array = self._gains + gains if self._is_warm else gains
        self._node_weights: Array = np.append(self._node_weights, node_weights) if self._is_warm else node_weights
        self._seed: int = seed
        self.n_iter_ = n_kept
        self.validation_score_: Array = scores
        self.feature_importances_ = shares(self._gains)
        return booster.forest().first(n_kept)

    def _require_same_run(self) -> None:
        require_kept(self, "_node_weights", "warm_start")
        self._require_no_fewer("max_iter", len(self._forest))
        if isinstance(self.state_, ThroughLink) != bool(self._family):
            raise InputError("With warm_start, the loss cannot change between one with a link and one without.")

    def _earlier_scores(self, n_rounds: int) -> Array:
        """Before each round of earlier fits, or NaN if the last did not stop early."""
        if n_rounds and len(self.validation_score_):
            return self.validation_score_[:n_rounds]
        return np.full(n_rounds, np.nan)

    def _split(self, data: Data, seed: int) -> tuple[Data, Data | None]:
        """The rows to train on, and any that early stopping watches."""
        if not self._stops_early(data):
            return (data.canonical() if self.subsample < 1 else data), None
        data = data.canonical()
        if self.validation_fraction is None:
            return data, data
        return hold_out(data, self.validation_fraction, seed)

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
            interactions=interactions_from(self.interaction_cst, self._column_names()),
            tallies_weights=True,
        )
        bins = Bins.of(data.X, data.weights, self._native, self.max_bins)
        directions = self._directions(self.monotonic_cst)
        start = Start(forest=self._forest, predicted=self._forest.predict(data.X)) if self._is_warm else None
        return Booster(bins, bins.codes(data.X), data.y, data.weights, recipe, directions, start)

    def _mean_curvature(self, data: Data) -> float:
        """Of a row's loss at the start. As in Ridge, the penalty is set against the weights as given."""
        if self._family is None:
            return data.weights.mean()
        mean = starting_mean(self._family, data.y, data.weights)
        return data.weights.mean() * float(curvature_at(self._family, mean))
