"""A member written out so that a person can work its prediction by hand."""

import numpy as np

from leastwise.methods.linear.model import Linear, write_sum
from leastwise.methods.linear.polynomial import Polynomial
from leastwise.methods.state import Constant
from leastwise.methods.trees.rules import count_rules, write_rules
from leastwise.runtime.arrays import Array
from leastwise.table.schema import Schema
from leastwise.workflow.blend import Member
from leastwise.workflow.target import LOG, PLAIN

_MOST_RULES = 5000


def describe(member: Member, schema: Schema, target: str, had_gaps: Array) -> list[str]:
    state, encoder, scale = member.state, member.encoder, member.scale
    names, used = encoder.names(schema), np.ones(len(encoder), bool)
    left = target if scale.name == PLAIN else "z"
    if isinstance(state, Constant):
        return [f"{target} = {float(state.value):.10g}"]
    if isinstance(state, Linear):
        lines, used = [f"{left} = {write_sum(float(state.intercept), state.coef, names)}"], state.coef != 0
    elif isinstance(state, Polynomial):
        lines = [f"{left} = {state.write(names)}"]
    elif (count := count_rules(state)) > _MOST_RULES:
        return [f"{count:,} rules, which are too many to list."]
    else:
        lines = write_rules(state, names, left, encoder.levels(schema), list(had_gaps[encoder.steps[:, 0]]))
    if scale.name != PLAIN:
        held = f"clip(z, {scale.low:.10g}, {scale.high:.10g})"
        lines.append(f"{target} = {member.weight:.10g} * {f'exp({held})' if scale.name == LOG else f'{held}^2'}")
    return lines + encoder.glossary(schema, used, had_gaps)
