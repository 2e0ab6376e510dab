"""A readable model, written out so that a person can work its prediction by hand."""

from dataclasses import replace

import numpy as np

from leastwise.catalogue.linear import STRAIGHT_LINES
from leastwise.catalogue.listing import CATALOGUE
from leastwise.evaluation.engine import Failure, attempt
from leastwise.features.text import TextMeasures
from leastwise.methods.additive.model import Additive
from leastwise.methods.families.binomial import Binomial
from leastwise.methods.families.family import Family
from leastwise.methods.families.links import LINKS
from leastwise.methods.linear.model import Linear, write_sum
from leastwise.methods.linear.polynomial import Polynomial
from leastwise.methods.state import Constant
from leastwise.methods.trees.rules import count_rules, write_rules
from leastwise.model.blend import Blend, Member
from leastwise.model.summary import BLEND, Description
from leastwise.model.target import LOG, PLAIN
from leastwise.runtime.arrays import Array
from leastwise.search.assembly import member, refit
from leastwise.search.outcome import Outcome
from leastwise.search.trials import Trial
from leastwise.study.folding import HOLDOUT_FROM
from leastwise.study.study import Study
from leastwise.table.columns.schema import Schema

_MOST_RULES = 5000
# Under a time limit, a fold's model is written out in place of a refit that costs more than this.
_QUICK_REFIT = 0.1


def write_out(study: Study, outcome: Outcome, had_gaps: Array) -> Description | None:
    shown = _readable_member(study, outcome)
    if shown is None:
        return None
    table = study.training
    is_saved = shown is outcome.blend.members[0]
    alone = outcome.blend if is_saved else replace(outcome.blend, members=(shown,), factor=1.0)
    lines = describe(alone, table.schema, table.target.name, had_gaps)
    return Description(method=shown.method, lines=tuple(lines))


def _readable_member(study: Study, outcome: Outcome) -> Member | None:
    """The saved model if it can be read, or else the simplest good one, or else the best straight line."""
    saved = outcome.blend.members
    if len(saved) == 1 and CATALOGUE[saved[0].method].readable:
        return saved[0]
    lines = [entry.method for entry in outcome.board if entry.method in STRAIGHT_LINES]
    for name in (outcome.selection.simplest, *lines):
        if name != BLEND and CATALOGUE[name].readable:
            found = attempt(_one_model_of, study, outcome.contenders[name].main_trial)
            if isinstance(found, Failure):
                return None
            # A line's only merit is that it can be read, which one in the scores and topics of words cannot.
            reads_words = any(isinstance(builder, TextMeasures) for builder in found.encoder.builders)
            return None if reads_words and name != outcome.selection.simplest else found
    return None


def _one_model_of(study: Study, trial: Trial) -> Member:
    if study.options.time_limit and trial.variant.plan.cost >= _QUICK_REFIT:
        return member(trial, trial.fits[0])
    rows = min(trial.variant.rows or HOLDOUT_FROM, HOLDOUT_FROM)
    return member(trial, refit(study, trial, replace(trial.variant, rows=rows)))


def describe(blend: Blend, schema: Schema, target: str, had_gaps: Array) -> list[str]:
    """The blend must have one member, of a readable method."""
    [only] = blend.members
    state, encoder = only.state, only.encoder
    exposure = schema.exposure_column.name if schema.exposure_column else None
    if isinstance(state, Constant):
        return [f"{target} = {_constant(state, blend, exposure)}"]

    names = encoder.names(schema)
    used = np.ones(len(encoder), bool)
    finish = _from_z(only, blend.family, blend.factor, exposure)
    left = target if finish == "z" else "z"
    if isinstance(state, Linear):
        lines = [f"{left} = {write_sum(float(state.intercept), state.coef, names)}"]
        used = state.coef != 0
    elif isinstance(state, Polynomial):
        lines = [f"{left} = {state.write(names)}"]
    elif isinstance(state, Additive):
        lines = [
            f"{left} = {state.intercept:.10g}",
            *(f"  + f({', '.join(names[j] for j in term.columns)})" for term in state.terms),
        ]
    elif (count := count_rules(state)) > _MOST_RULES:
        return [f"{count:,} rules, which are too many to list."]
    else:
        features_had_gaps = had_gaps[encoder.origins(len(schema.columns))]
        lines = write_rules(state, names, left, encoder.levels(schema), list(features_had_gaps))
    if finish != "z":
        lines.append(f"{target} = {finish}")
    return lines + encoder.glossary(schema, used, had_gaps)


def _constant(state: Constant, blend: Blend, exposure: str | None) -> str:
    value = blend.family.rescaled(state.value, blend.factor)
    if exposure is None:
        return f"{float(blend.family.hold(value)):.10g}"
    return _within_bounds(f"{float(value):.10g} * {exposure}", blend.family)


def _from_z(only: Member, family: Family, factor: float, exposure: str | None) -> str:
    """How z, the output of the member's own equation or rules, becomes the prediction."""
    scale = only.scale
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
