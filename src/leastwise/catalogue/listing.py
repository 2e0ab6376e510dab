"""Every method that a comparison can try, from the simplest to the hardest to explain."""

import difflib
from collections.abc import Sequence

from leastwise.catalogue import baselines, linear, smooth, trees
from leastwise.catalogue.method import Method
from leastwise.errors import InputError

CATALOGUE: dict[str, Method] = {
    method.name: method
    for method in (
        baselines.BASELINE,
        baselines.SEASONAL,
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
BASELINE, SEASONAL = baselines.BASELINE, baselines.SEASONAL
STRAIGHT_LINES = tuple(method.name for method in (linear.LEAST_SQUARES, linear.LASSO, linear.RIDGE, linear.ELASTIC_NET))
# Quick and robust, so it also serves to probe the table: for the target's scale, and for outliers.
SCOUT = trees.BOOSTING


def choose_methods(names: Sequence[str], timed: bool) -> list[Method]:
    for name in names:
        if name not in CATALOGUE:
            near = difflib.get_close_matches(str(name), CATALOGUE, 1)
            hint = f"Did you mean {near[0]!r}? " if near else ""
            raise InputError(f"There is no method {name!r}. {hint}The methods are {', '.join(CATALOGUE)}.")
        if CATALOGUE[name].needs_time and not timed:
            raise InputError(f"The method {name} needs to know the time column. Name it with --time.")
    return [one for one in CATALOGUE.values() if (one.name in names or not names) and (timed or not one.needs_time)]
