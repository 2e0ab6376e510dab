"""Every method that a comparison can try, from the simplest to the hardest to explain."""

import difflib

from leastwise.catalogue import (
    additive,
    baselines,
    boosting,
    descent,
    forecasts,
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
from leastwise.catalogue.method import HISTORY, TIME, AnyMethod
from leastwise.errors import InputError
from leastwise.options import Options

CATALOGUE: dict[str, AnyMethod] = {
    method.name: method
    for method in (
        baselines.BASELINE,
        baselines.SEASONAL,
        forecasts.LAST_VALUE,
        forecasts.LAST_SEASON,
        forecasts.SMOOTHING,
        linear.LEAST_SQUARES,
        linear.LASSO,
        linear.RIDGE,
        linear.ELASTIC_NET,
        descent.DESCENT,
        isotonic.ISOTONIC,
        additive.ADDITIVE,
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


_HOW_TO_MEET = {
    TIME: "is for --time without --horizon or --series",
    HISTORY: "forecasts from a series' own past. Give --time and --horizon",
}


def choose_methods(options: Options) -> list[AnyMethod]:
    """Those that are named, or with no names all that can be tried; and the naive ones in any case."""
    kind = _kind_of_comparison(options)
    for name in options.methods:
        if name not in CATALOGUE:
            near = difflib.get_close_matches(str(name), CATALOGUE, 1)
            hint = f"Did you mean {near[0]!r}? " if near else ""
            raise InputError(f"There is no method {name!r}. {hint}The methods are {', '.join(CATALOGUE)}.")
        needs = CATALOGUE[name].needs
        if needs and needs != kind:
            raise InputError(f"The method {name} {_HOW_TO_MEET[needs]}.")
        if reason := CATALOGUE[name].lacks(options.for_):
            raise InputError(f"The method {name} cannot be used with --for {options.for_}: {reason}.")
    possible = [method for method in CATALOGUE.values() if method.needs in (None, kind)]
    return [method for method in possible if method.is_naive or method.name in options.methods or not options.methods]


def _kind_of_comparison(options: Options) -> str | None:
    if options.forecasts:
        return HISTORY
    return None if options.time is None else TIME
