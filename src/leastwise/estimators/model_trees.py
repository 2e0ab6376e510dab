"""Model trees."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np

from leastwise.estimators.base import Data, estimator
from leastwise.estimators.parameters import NONE, Rule, Seed, seed_from, whole
from leastwise.estimators.trees import WithRules
from leastwise.methods.state import Path, State
from leastwise.methods.trees.exact.columns import TreeColumns
from leastwise.methods.trees.exact.committee import ModelTreeRecipe, model_tree_path
from leastwise.methods.trees.exact.model_tree import Corrected


@estimator
class ModelTreeRegressor(WithRules):
    """The mean of a committee of trees with a linear model in each leaf.

    Each node's model is shrunk toward its parent's, and splits that do not pay for their coefficients
    are pruned. `rules` writes the equations out.

    Parameters
    ----------
    n_committees : int, default=5
        The number of trees. The first has exact splits, and the others are cut at random.
    min_samples_leaf : int or None, default=None
        The fewest rows in a leaf. By default it grows with the number of rows.
    max_depth : int or None, default=None
        The most splits between the root and a leaf.
    smoothing : float, default=0.2
        The parent's model counts as this many of a node's rows, and as more for columns of little use.
    pruning : float, default=1.0
        The charge for each degree of freedom, as a multiple of that of generalised cross-validation.
    extrapolation : float, default=0.1
        A leaf predicts within its targets' range, widened at each end by this share of the mean of that range
        and the range of all targets. A node of under 100 rows takes its parent's range.
    n_neighbors : int, default=0
        The residuals of this many nearest training rows correct each prediction. The model then holds those rows.
    categorical_features : "from_dtype", array-like or None, default="from_dtype"
        The columns that are categories, by name, by position or as a mask. By default a frame's dtypes tell.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the random cuts.
    n_jobs : int or None, default=None
        The most threads to use. None is every core.

    Attributes
    ----------
    categories_ : dict of int to list of str
        The levels of each categorical column.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if `X` had any.

    Examples
    --------
    >>> import numpy as np
    >>> import leastwise as lw
    >>> X = np.linspace(-10, 10, 400)[:, None]
    >>> model = lw.ModelTreeRegressor().fit(X, np.abs(X[:, 0]))
    >>> model.predict([[-7], [4]]).round()
    array([7., 4.])
    """

    n_committees: int = ModelTreeRecipe.committee
    _: KW_ONLY
    min_samples_leaf: int | None = None
    max_depth: int | None = None
    smoothing: float = ModelTreeRecipe.smoothing
    pruning: float = ModelTreeRecipe.pruning
    extrapolation: float = ModelTreeRecipe.extrapolation
    n_neighbors: int = 0
    random_state: Seed = 0

    _rules: ClassVar[dict[str, Rule]] = {"min_samples_leaf": whole(1) | NONE, "n_neighbors": whole(0)}

    @property
    def _counts_rows(self) -> bool:
        return True

    def _committees(self, data: Data, largest: int) -> Path:
        """The committees of 1, 2 and so on up to `largest` trees."""
        recipe = ModelTreeRecipe(
            committee=largest,
            leaf_size=self.min_samples_leaf,
            depth=self.max_depth,
            smoothing=self.smoothing,
            pruning=self.pruning,
            extrapolation=self.extrapolation,
            seed=seed_from(self.random_state),
        )
        data = data.canonical()
        return model_tree_path(TreeColumns.of(data.X, self._native).sorted(), data.y, data.weights, recipe)

    def _fit(self, data: Data) -> State:
        model = self._committees(data, self.n_committees).state(self.n_committees - 1)
        if self.n_neighbors:
            return Corrected.of(model, data.X, data.y, data.weights, k=int(self.n_neighbors))
        return model

    def _path(self, data: Data, name: str, values: Sequence[Any]) -> Path | None:
        if name != "n_committees" or self.n_neighbors:
            return None
        return self._committees(data, max(values)).at(np.array(values) - 1)
