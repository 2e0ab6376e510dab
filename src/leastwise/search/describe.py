"""A member written out so that a person can work its prediction by hand."""

import numpy as np

from leastwise.methods.linear.model import Linear, write_sum
from leastwise.methods.linear.polynomial import Polynomial
from leastwise.methods.state import Constant
from leastwise.methods.trees.rules import count_rules, write_rules
from leastwise.model.blend import Blend
from leastwise.model.target import LOG, PLAIN
from leastwise.runtime.arrays import Array
from leastwise.table.columns.schema import Schema

_MOST_RULES = 5000


def describe(blend: Blend, schema: Schema, target: str, had_gaps: Array) -> list[str]:
    """The blend must have one member, of a readable method."""
    [member] = blend.members
    state, encoder = member.state, member.encoder
    if isinstance(state, Constant):
        return [f"{target} = {float(blend.hold(state.value)):.10g}"]

    names, used = encoder.names(schema), np.ones(len(encoder), bool)
    finish = _from_z(blend)
    left = target if finish == "z" else "z"
    if isinstance(state, Linear):
        lines, used = [f"{left} = {write_sum(float(state.intercept), state.coef, names)}"], state.coef != 0
    elif isinstance(state, Polynomial):
        lines = [f"{left} = {state.write(names)}"]
    elif (count := count_rules(state)) > _MOST_RULES:
        return [f"{count:,} rules, which are too many to list."]
    else:
        lines = write_rules(state, names, left, encoder.levels(schema), list(had_gaps[encoder.steps[:, 0]]))
    if finish != "z":
        lines.append(f"{target} = {finish}")
    return lines + encoder.glossary(schema, used, had_gaps)


def _from_z(blend: Blend) -> str:
    """How z, the output of the member's own equation or rules, becomes the prediction."""
    [member] = blend.members
    scale = member.scale
    if scale.name == PLAIN:
        low, high = blend.hold(np.array([scale.low, scale.high]))
        return _clipped("z", low, high)
    held = _clipped("z", scale.low, scale.high)
    undone = f"exp({held})" if scale.name == LOG else f"{held}^2"
    floor = blend.floor if blend.floor > 0 else -np.inf  # either transform is undone to a positive number
    return _clipped(f"{member.weight:.10g} * {undone}", floor, blend.ceiling)


def _clipped(expression: str, low: float, high: float) -> str:
    if np.isfinite(low) and np.isfinite(high):
        return f"clip({expression}, {low:.10g}, {high:.10g})"
    if np.isfinite(low):
        return f"max({expression}, {low:.10g})"
    return f"min({expression}, {high:.10g})" if np.isfinite(high) else expression
