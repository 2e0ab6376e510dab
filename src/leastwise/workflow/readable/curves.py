"""An additive model in outline: each curve at a few points, each level's effect, and how far each pair reaches."""

import numpy as np

from leastwise.methods.additive.axes import GAP
from leastwise.methods.additive.model import Additive
from leastwise.methods.additive.written import NamedCurve, NamedPair, named_curves, named_pairs
from leastwise.model.description import DAYS
from leastwise.table.columns.dates import SECONDS_IN_DAY
from leastwise.workflow.readable.body import Body
from leastwise.workflow.readable.inputs import Inputs
from leastwise.workflow.readable.rounding import rounded, written

_MOST_POINTS = 9
# A curve's outline may stray from it by this share of its height, and a knot be moved by this share of its range.
_STRAYING, _KNOT_ROUNDING = 0.02, 0.002
_LINE_WIDTH = 110


def additive_body(state: Additive, inputs: Inputs, left: str, tolerance: float) -> Body:
    levels = {j: list(record.by_level) for j, record in enumerate(inputs.records)}
    curves = named_curves(state, inputs.names, levels)
    pairs = named_pairs(state, inputs.names, levels)
    lines = [f"{left} = {written(state.intercept, tolerance)}"]
    dates = {record.name for record in inputs.records if record.kind == DAYS}
    for curve in curves:
        lines += _wrapped(f"  + f({curve.axis.name}):", _points(curve, tolerance, is_date=curve.axis.name in dates))
    lines += [_pair_line(pair, tolerance) for pair in pairs]
    used = sorted({j for term in state.terms for j in term.columns})
    return Body(lines=lines, used=used, in_glossary=used, intercept=state.intercept, curves=curves, pairs=pairs)


def _signed(value: float, tolerance: float) -> str:
    return ("+" if rounded(value, tolerance) > 0 else "") + written(value, tolerance)


def _points(curve: NamedCurve, tolerance: float, is_date: bool) -> list[str]:
    axis = curve.axis
    values = np.array(curve.values[1:])
    if axis.levels:
        points = [f"{_signed(values[k], tolerance)} for {axis.levels[k]}" for k in np.argsort(-values, kind="stable")]
    else:
        outline = _outline(curve)
        allowance = _KNOT_ROUNDING * (axis.knots[outline[-1]] - axis.knots[outline[0]])
        least_step = np.diff(np.take(axis.knots, outline)).min(initial=np.inf)
        allowance = min(allowance, least_step / 2)
        write = _date if is_date else written
        points = [f"{_signed(values[k], tolerance)} at {write(axis.knots[k], allowance)}" for k in outline]
    if axis.shares[GAP]:
        points.append(f"{_signed(curve.values[GAP], tolerance)} if missing")
    return points


def _date(days: float, allowance: float) -> str:
    """To the day, or to the second if that would move it too far."""
    if abs(days - round(days)) <= allowance:
        return str(np.datetime64(round(days), "D"))
    return str(np.datetime64(round(days * SECONDS_IN_DAY), "s")).replace("T", " ")


def _outline(curve: NamedCurve) -> list[int]:
    """The ends of the data, and then in turn the knot that lies farthest from the lines between those chosen."""
    knots, values = np.array(curve.axis.knots), np.array(curve.values[1:])
    within = np.arange(len(knots))[curve.axis.span]
    chosen = sorted({int(within[0]), int(within[-1])})
    while len(chosen) < _MOST_POINTS:
        strays = np.abs(values[within] - np.interp(knots[within], knots[chosen], values[chosen]))
        if strays.max() <= _STRAYING * np.ptp(values[within]):
            break
        chosen = sorted([*chosen, int(within[strays.argmax()])])
    return chosen


def _pair_line(pair: NamedPair, tolerance: float) -> str:
    values = np.array(pair.values)[np.ix_(np.flatnonzero(pair.first.shares), np.flatnonzero(pair.second.shares))]
    reach = f"from {_signed(values.min(), tolerance)} to {_signed(values.max(), tolerance)}"
    return f"  + f({pair.first.name}, {pair.second.name}): {reach}"


def _wrapped(start: str, points: list[str]) -> list[str]:
    """Lines end only between points."""
    lines = [start]
    for point in [f"{point}," for point in points[:-1]] + points[-1:]:
        if len(lines[-1]) + len(point) >= _LINE_WIDTH:
            lines.append("     ")
        lines[-1] += f" {point}"
    return lines
