"""A readable model, written out: rounded for a person, and in full for a program."""

from dataclasses import replace

import numpy as np

from leastwise.methods.additive.model import Additive
from leastwise.methods.linear.model import Linear
from leastwise.methods.linear.polynomial import Polynomial
from leastwise.methods.state import Average, Constant, State
from leastwise.methods.trees.exact.model_tree import ModelTree
from leastwise.model.blend import Member
from leastwise.model.description import Description
from leastwise.model.extrapolation import Domain
from leastwise.runtime.arrays import Array
from leastwise.runtime.sampling import sample_of
from leastwise.search.outcome import Outcome
from leastwise.study.study import Study
from leastwise.table.columns.schema import Schema
from leastwise.workflow.readable.body import Body, line_body, polynomial_body
from leastwise.workflow.readable.choice import Shown
from leastwise.workflow.readable.curves import additive_body
from leastwise.workflow.readable.finish import finish_of, with_short_finish, write_constant, write_finish
from leastwise.workflow.readable.inputs import Inputs, with_short_numbers
from leastwise.workflow.readable.rounding import tolerance_of, written
from leastwise.workflow.readable.rules import rules_body

# Enough to find how the prediction follows z, and the range of a column that is built.
_SAMPLED_ROWS = 500
# The tolerance is shared: half goes to the equation, and an eighth each to the inputs and to the numbers of the finish.
_FOR_EQUATION, _FOR_OTHERS = 1 / 2, 1 / 8
# No input is moved by more than this share of its range.
_MOST_INPUT_ROUNDING = 1e-3


def write_out(study: Study, outcome: Outcome, shown: Shown, domain: Domain) -> Description:
    blend, schema, target = shown.blend, study.training.schema, study.training.target.name
    [only] = blend.members
    exposure = schema.exposure_column.name if schema.exposure_column else None

    sample = sample_of(study.training.raw, _SAMPLED_ROWS)
    X = only.encoder(np.vstack([sample, _extreme_rows(sample[0], schema, domain)]), study.training.texts)
    z = np.clip(only.state.predict(X[: len(sample)]), only.scale.low, only.scale.high)
    tolerance = tolerance_of(only, z, sample, outcome.contenders[only.method].scores.mae)
    inputs = _with_own_fills(Inputs.of(only.encoder, schema, X, domain.had_gaps), only.state)

    finish = write_finish(with_short_finish(blend, _FOR_OTHERS * tolerance, np.abs(z).max()), exposure)
    if isinstance(only.state, Constant):
        constant = float(only.state.value)
        body = Body(lines=[f"{target} = {write_constant(constant, blend, exposure, tolerance)}"], intercept=constant)
        lines = body.lines
    elif finish == "z":
        body = _body(only.state, inputs, target, _FOR_EQUATION * tolerance)
        lines = body.lines
    else:
        body = _body(only.state, inputs, "z", _FOR_EQUATION * tolerance)
        lines = [*body.lines, f"{target} = {finish}"]

    origins = only.encoder.origins(len(schema.columns))
    unused = set(schema.predictors) - set(origins[list(body.used)].tolist())
    return Description(
        method=only.method,
        lines=(*lines, *_glossary(only, schema, inputs, body, domain, _FOR_OTHERS * tolerance)),
        rows=shown.rows,
        rounding=tolerance,
        inputs=tuple(inputs.records[j] for j in body.used),
        intercept=body.intercept,
        coefficients=body.coefficients,
        products=body.products,
        rounded=body.rounded,
        curves=body.curves,
        pairs=body.pairs,
        trees=body.trees,
        finish=finish_of(blend, exposure),
        dropped=tuple(schema.names[j] for j in sorted(unused) if not schema.columns[j].is_ignored),
    )


def _extreme_rows(any_row: Array, schema: Schema, domain: Domain) -> Array:
    """One with every number at its least, and one at its greatest."""
    return np.where(schema.is_category | schema.is_text, any_row, [domain.low, domain.high])


def _with_own_fills(inputs: Inputs, state: State) -> Inputs:
    """A model tree's tests see gaps, and its equations fill them."""
    first = state.states[0] if isinstance(state, Average) else state
    if not isinstance(first, ModelTree):
        return inputs
    records = [replace(record, fill=float(fill)) for record, fill in zip(inputs.records, first.fill, strict=True)]
    return replace(inputs, records=records)


def _body(state: State, inputs: Inputs, left: str, tolerance: float) -> Body:
    if isinstance(state, Linear):
        return line_body(state, inputs, left, tolerance)
    if isinstance(state, Polynomial):
        return polynomial_body(state, inputs, left, tolerance)
    if isinstance(state, Additive):
        return additive_body(state, inputs, left, tolerance)
    return rules_body(state, inputs, left, tolerance)


def _glossary(only: Member, schema: Schema, inputs: Inputs, body: Body, domain: Domain, tolerance: float) -> list[str]:
    """What the inputs are. Their numbers are so rounded that together they move z by at most the tolerance."""
    share = min(tolerance / body.swing, _MOST_INPUT_ROUNDING) if body.swing else _MOST_INPUT_ROUNDING
    allowances = share * (inputs.ends.high - inputs.ends.low)
    is_named = np.isin(np.arange(len(allowances)), body.in_glossary)
    fills = [
        f"In equations, a missing {record.name} counts as {written(record.fill, allowances[j])}."
        for j, record in enumerate(inputs.records)
        if body.trees and is_named[j] and inputs.had_gaps[j] and not (np.isnan(record.fill) or record.by_level)
    ]
    return fills + with_short_numbers(only.encoder, allowances).glossary(schema, is_named, domain.had_gaps)
