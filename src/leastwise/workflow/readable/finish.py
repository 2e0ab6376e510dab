"""How z becomes the prediction, as numbers and as an expression."""

from dataclasses import replace

import numpy as np

from leastwise.methods.families.binomial import Binomial
from leastwise.methods.families.family import Family
from leastwise.methods.families.links import LINKS, LOG_LINK, LOGIT_LINK
from leastwise.model.blend import Blend
from leastwise.model.description import EXP, IDENTITY, LOGISTIC, SQUARE, Finish
from leastwise.model.target import LOG, PLAIN, ROOT
from leastwise.workflow.readable.rounding import rounded, written

_INVERSES = {LOG: EXP, LOG_LINK.name: EXP, LOGIT_LINK.name: LOGISTIC, ROOT: SQUARE}


def finish_of(blend: Blend, exposure: str | None) -> Finish:
    [only] = blend.members
    rescales_odds = isinstance(blend.family, Binomial)
    return Finish(
        scale=only.scale.name,
        low=float(only.scale.low),
        high=float(only.scale.high),
        inverse=_INVERSES.get(only.scale.name, IDENTITY),
        factor=only.weight * (1.0 if rescales_odds else blend.factor),
        exposure=exposure,
        odds_factor=blend.factor if rescales_odds else 1.0,
        floor=float(blend.family.floor),
        ceiling=float(blend.family.ceiling),
    )


def with_short_finish(blend: Blend, tolerance: float, largest_z: float) -> Blend:
    """Its limits and factors are rounded, each by no more than a change of `tolerance` in z would do."""
    [only] = blend.members
    share = tolerance / max(largest_z, 1)
    scale = replace(only.scale, low=rounded(only.scale.low, tolerance), high=rounded(only.scale.high, tolerance))
    short = replace(only, scale=scale, weight=rounded(only.weight, share * only.weight))
    return replace(blend, members=(short,), factor=rounded(blend.factor, share * blend.factor))


def write_constant(constant: float, blend: Blend, exposure: str | None, tolerance: float) -> str:
    value = blend.family.rescaled(np.array(constant), blend.factor)
    if exposure is None:
        return written(float(blend.family.hold(value)), tolerance)
    return _within_bounds(f"{written(float(value), tolerance)} * {exposure}", blend.family)


def write_finish(blend: Blend, exposure: str | None) -> str:
    """How z, the output of the member's own equation or rules, becomes the prediction."""
    [only] = blend.members
    scale, family, factor = only.scale, blend.family, blend.factor
    is_rescaled = f"{factor:.10g}" != "1"
    if scale.name == PLAIN and not is_rescaled and exposure is None:
        low, high = family.hold(np.array([scale.low, scale.high]))
        return _clipped("z", low, high)
    held = _clipped("z", scale.low, scale.high)
    if scale.name == PLAIN or scale.name in LINKS:
        mean = LINKS[scale.name].mean_formula.format(held) if scale.name in LINKS else held
        if exposure is not None:
            mean = f"{mean} * {exposure}"
        if is_rescaled:
            mean = _rescaled(mean, factor, family)
        return _within_bounds(mean, family, can_be_negative=scale.name == PLAIN and scale.low < 0)
    undone = f"exp({held})" if scale.name == LOG else f"{held}^2"
    floor = family.floor if family.floor > 0 else -np.inf  # either transform is undone to a positive number
    return _clipped(f"{only.weight:.10g} * {undone}", floor, family.ceiling)


def _rescaled(mean: str, factor: float, family: Family) -> str:
    """As `Family.rescaled` does."""
    if isinstance(family, Binomial):
        return f"1 / (1 + (1 / ({mean}) - 1) / {factor:.10g})"
    return f"{factor:.10g} * {mean}"


def _within_bounds(mean: str, family: Family, can_be_negative: bool = False) -> str:
    """Those that the mean keeps by itself are not written."""
    floor = family.floor if family.floor > 0 or can_be_negative else -np.inf
    ceiling = family.ceiling if family.ceiling != type(family).ceiling else np.inf
    return _clipped(mean, floor, ceiling)


def _clipped(expression: str, low: float, high: float) -> str:
    if np.isfinite(low) and np.isfinite(high):
        return f"clip({expression}, {low:.10g}, {high:.10g})"
    if np.isfinite(low):
        return f"max({expression}, {low:.10g})"
    return f"min({expression}, {high:.10g})" if np.isfinite(high) else expression
