"""Every method that a comparison can try, from the simplest to the hardest to explain."""

import difflib
from collections.abc import Sequence

from leastwise.errors import InputError
from leastwise.workflow.recipes import linear, smooth, trees
from leastwise.workflow.recipes.method import Method

CATALOGUE: dict[str, Method] = {
    method.name: method
    for method in (
        linear.BASELINE,
        linear.LEAST_SQUARES,
        linear.LASSO,
        linear.RIDGE,
        linear.ELASTIC_NET,
        linear.DESCENT,
        linear.ISOTONIC,
        linear.POLYNOMIAL,
        trees.TREE,
        smooth.KNN,
        trees.MODEL_TREE,
        smooth.LOCAL,
        trees.FOREST,
        trees.EXTRA_TREES,
        smooth.KERNEL,
        trees.BOOSTING,
        smooth.NETWORK,
    )
}
BASELINE = linear.BASELINE
# Quick and robust, so it also serves to probe the table: for the target's scale, for outliers and for drift.
SCOUT = trees.BOOSTING


def choose_methods(names: Sequence[str]) -> list[Method]:
    for name in names:
        if name not in CATALOGUE:
            near = difflib.get_close_matches(str(name), CATALOGUE, 1)
            hint = f"Did you mean {near[0]!r}? " if near else ""
            raise InputError(f"There is no method {name!r}. {hint}The methods are {', '.join(CATALOGUE)}.")
    return [method for name, method in CATALOGUE.items() if name in names or not names]
