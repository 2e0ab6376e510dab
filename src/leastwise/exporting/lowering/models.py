"""A comparison's model: its blend, and its intervals."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwise.exporting.graph import operations as ops
from leastwise.exporting.graph.program import Program
from leastwise.exporting.graph.values import Value, as_value
from leastwise.exporting.lowering.inputs import as_read, input_for
from leastwise.exporting.lowering.states import predicted, predicted_together
from leastwise.exporting.lowering.steps import Features
from leastwise.model.blend import Blend, Member
from leastwise.model.distribution import Distribution
from leastwise.model.gaps import Swing
from leastwise.model.intervals import Intervals, Noise
from leastwise.model.model import Model
from leastwise.runtime.arrays import Array


class _Prediction(NamedTuple):
    predicted: Array
    swing: Swing | None


def lower_model(model: Model, level: float) -> Program:
    schema = model.schema
    used = [j for j, column in enumerate(schema.columns) if not column.is_ignored]
    columns = [schema.columns[j] for j in used]
    has_trials = model.weight is not None and model.intervals.trials is not None
    if model.weight and has_trials:
        columns.append(model.weight)
    inputs = tuple(input_for(column, schema) for column in columns)
    read = as_read(columns, inputs, schema)
    # No step reads an ignored column, so any other can hold its place.
    raw = read[:, [used.index(j) if j in used else 0 for j in range(len(schema.columns))]]
    trials = read[:, -1] if has_trials else None

    prediction, swing = _prediction(model, raw, used)
    distribution = Distribution(
        intervals=model.intervals,
        family=model.blend.family,
        raw=raw,
        predicted=prediction,
        sizes=_sizes(model.intervals, raw, prediction, trials),
        trials=trials,
        swing=swing,
    )
    lower, upper = distribution.interval(level)
    outputs = {"prediction": prediction, "lower": lower, "upper": upper}
    return Program(inputs=inputs, outputs={name: as_value(one) for name, one in outputs.items()})


def _blended(blend: Blend, raw: Array) -> Array:
    features = Features(raw)
    members: list[Member] = []
    by_member = []
    for kind in dict.fromkeys(type(member.state) for member in blend.members):
        alike = [member for member in blend.members if type(member.state) is kind]
        states = [member.state for member in alike]
        scaled = predicted_together(states[0], states, [features(member.encoder) for member in alike])
        members += alike
        by_member += [member.scale.back(one, raw) for member, one in zip(alike, scaled, strict=True)]
    return blend.finished(np.column_stack(by_member) @ np.array([member.weight for member in members]))


def _prediction(model: Model, raw: Array, used: list[int]) -> _Prediction:
    """As in `reach_of_gaps`, a gap that training never had is also tried at each end of its column."""
    domain = model.domain
    columns = np.array([j for j in used if not domain.had_gaps[j]], int)
    if not (model.intervals.allows_for_gaps and len(columns)):
        return _Prediction(predicted=_blended(model.blend, raw), swing=None)

    ends = np.column_stack([domain.low[columns], domain.high[columns]])
    variations = Value(ops.Variations(source=as_value(raw), columns=columns, fills=ends), raw.shape)
    operation = ops.Outcomes(source=as_value(_blended(model.blend, variations)), variations=variations)
    outcomes = Value(operation, (1, 1 + ends.size))
    shifts = outcomes[:, 1:] - outcomes[:, :1]
    shifts = np.where(np.isnan(shifts), 0.0, shifts).reshape(1, *ends.shape)
    fall = np.minimum(shifts.min(axis=2), 0)
    rise = np.maximum(shifts.max(axis=2), 0)
    swing = Swing(fall=np.sqrt((fall * fall).sum(axis=1)), rise=np.sqrt((rise * rise).sum(axis=1)))
    return _Prediction(predicted=outcomes[:, 0], swing=swing)


def _sizes(intervals: Intervals, raw: Array, prediction: Array, trials: Array | None) -> Array:
    noise = intervals.noise
    if not isinstance(noise, Noise):
        return intervals.sizes(raw, prediction, trials)
    without_noise = replace(intervals, noise=None).sizes(raw, prediction, trials)
    return noise.size(_roots(noise, raw, prediction)) * without_noise


def _roots(noise: Noise, raw: Array, prediction: Array) -> Array:
    features = Features(raw)(noise.encoder)

    def roots_at(place: Array) -> Array:
        return predicted(noise.root_size, np.column_stack([features, place]))

    if not noise.step:
        return roots_at(prediction)
    step = noise.step_around(prediction)
    return step.between(roots_at(step.low), roots_at(step.high))
