"""Every method that a comparison can try, from the simplest to the hardest to explain."""

import difflib
from collections.abc import Sequence

from leastwise.catalogue import (
    baselines,
    boosting,
    descent,
    forests,
    isotonic,
    kernel,
    linear,
    neighbours,
    network,
    polynomial,
    rough_kernel,
    trees,
)
from leastwise.catalogue.method import AnyMethod
from leastwise.errors import InputError

CATALOGUE: dict[str, AnyMethod] = {
    method.name: method
    for method in (
        baselines.BASELINE,
        baselines.SEASONAL,
        linear.LEAST_SQUARES,
        linear.LASSO,
        linear.RIDGE,
        linear.ELASTIC_NET,
        descent.DESCENT,
        isotonic.ISOTONIC,
        polynomial.POLYNOMIAL,
        trees.TREE,
        neighbours.KNN,
        trees.MODEL_TREE,
        neighbours.LOCAL,
        forests.FOREST,
        forests.EXTRA_TREES,
        kernel.KERNEL,
        rough_kernel.ROUGH_KERNEL,
        boosting.BOOSTING,
        network.NETWORK,
    )
}
# Quick and robust, so its first tries choose the target's scale for the other methods.
PILOT = boosting.BOOSTING


def choose_methods(names: Sequence[str], timed: bool) -> list[AnyMethod]:
    """Those that are named, or with no names all that can be tried."""
    for name in names:
        if name not in CATALOGUE:
            near = difflib.get_close_matches(str(name), CATALOGUE, 1)
            hint = f"Did you mean {near[0]!r}? " if near else ""
            raise InputError(f"There is no method {name!r}. {hint}The methods are {', '.join(CATALOGUE)}.")
        if CATALOGUE[name].needs_time and not timed:
            raise InputError(f"The method {name} needs to know the time column. Name it with --time.")
    if names:
        return [method for method in CATALOGUE.values() if method.name in names]
    return [method for method in CATALOGUE.values() if timed or not method.needs_time]
