"""Fitted trees in the dictionary form that `shap.TreeExplainer` takes."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from leastwise.errors import InputError
from leastwise.estimators.base import Regressor, estimator
from leastwise.estimators.tree_arrays import NO_CHILD, Splits
from leastwise.methods.trees.forest import Forest
from leastwise.runtime.arrays import Array


class WeightedForest(NamedTuple):
    """Trees that add to the prediction of one target."""

    forest: Forest
    weights: Array  # of the training rows in each node
    target: int = 0


@estimator
class SumOfTrees(Regressor):
    def _weighted_forests(self) -> Sequence[WeightedForest]:
        raise NotImplementedError

    def to_shap(self) -> dict[str, Any]:
        """Give the trees to SHAP, as in ``shap.TreeExplainer(model.to_shap())``.

        The values add up to the prediction, or to its logarithm for boosting by the Poisson or gamma loss.

        Returns
        -------
        dict
            A copy of the trees, in double precision, with the training weight of each node.

        Raises
        ------
        InputError
            If a tree splits on a category, which this form cannot express.
        """
        self._require_fitted()
        parts = self._weighted_forests()
        base = np.zeros(int(np.prod(self._target_shape)))
        for part in parts:
            base[part.target] += part.forest.base
        return {
            "trees": [tree for part in parts for tree in self._shap_trees(part, len(base))],
            "base_offset": base if len(base) > 1 else base[0],
            "tree_output": "raw_value",
            "input_dtype": np.float64,
            "internal_dtype": np.float64,
        }

    def _shap_trees(self, part: WeightedForest, n_targets: int) -> Iterator[dict[str, Array]]:
        forest = part.forest
        for index in range(len(forest)):
            tree = forest.tree(index)
            splits = Splits.of(tree, categories={}, effects={})
            self._refuse_categories(splits.feature)
            is_leaf = splits.children_left == NO_CHILD
            values = np.zeros((len(is_leaf), n_targets))  # SHAP works out those of the splits itself
            values[is_leaf, part.target] = forest.scale * tree.number[is_leaf]
            yield {
                "children_left": splits.children_left,
                "children_right": splits.children_right,
                "children_default": np.where(splits.missing_go_to_left, splits.children_left, splits.children_right),
                "features": splits.feature,
                "thresholds": splits.threshold,
                "values": values,
                "node_sample_weight": part.weights[forest.starts[index] : forest.starts[index + 1]].copy(),
            }

    def _refuse_categories(self, split_on: Array) -> None:
        for column in getattr(self, "categories_", ()):
            if column in split_on:
                raise InputError(
                    f"to_shap cannot express a split on the levels of {self._column_names()[column]!r}. "
                    "One-hot encode that column, and fit again."
                )
