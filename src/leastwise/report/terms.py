"""An additive model's curves and pairs, as the figures of the report."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from leastwise.evaluation.tabulate import figure
from leastwise.methods.additive.axes import GAP
from leastwise.methods.additive.written import NamedAxis, NamedCurve, NamedPair
from leastwise.report.charts.curves import LINE_STYLES, Reading, curve_with_band, heat_map, lines_by_cell
from leastwise.report.images import Image, draw_image
from leastwise.report.room import counted, shortened

_MOST_LEVELS = 30
_MOST_COMBINATIONS = 10
_DIGITS = 3
_LONGEST_LABEL = 80


class Mark(NamedTuple):
    """A level's effect. Places are in per cent of a rail."""

    label: str
    effect: str
    place: float
    band_start: float
    band_width: float


class Key(NamedTuple):
    label: str
    colour: str
    dashes: str


class TermFigure(NamedTuple):
    """It has either an image or marks."""

    title: str
    note: str = ""
    image: Image | None = None
    keys: Sequence[Key] = ()
    marks: Sequence[Mark] = ()
    no_effect: float = 0.0  # its place among the marks


def title_of(term: NamedCurve | NamedPair) -> str:
    axes = [term.axis] if isinstance(term, NamedCurve) else [term.first, term.second]
    return " with ".join(shortened(axis.name, _LONGEST_LABEL) for axis in axes)


def write_effect(effect: float, multiplies: bool) -> str:
    """A factor has enough digits to tell it from 1."""
    if not multiplies:
        return ("+" if effect > 0 else "") + figure(float(effect), _DIGITS)
    further_digits = int(max(-np.log10(abs(effect)) - 1, 0)) if effect else 0
    with np.errstate(over="ignore"):
        return f"×{figure(float(np.exp(effect)), _DIGITS + further_digits)}"


@dataclass(frozen=True)
class TermFigures:
    reading: Reading
    hidden: Mapping[str, Collection[str]]  # the rare levels of each column

    def of(self, term: NamedCurve | NamedPair) -> TermFigure:
        if isinstance(term, NamedCurve):
            return self._levels(term) if term.axis.levels else self._curve(term)
        if term.first.levels and term.second.levels:
            return self._combinations(term)
        if _is_better_as_lines(term.first) and not term.second.levels:
            term = replace(term, first=term.second, second=term.first, values=tuple(zip(*term.values, strict=True)))
        return self._lines(term) if _is_better_as_lines(term.second) else self._heat(term)

    def _write(self, effect: float) -> str:
        return write_effect(effect, self.reading.multiplies)

    def _curve(self, curve: NamedCurve) -> TermFigure:
        note = ""
        if share := curve.axis.shares[GAP]:
            band = f" ({self._write(curve.lower[GAP])} to {self._write(curve.upper[GAP])})" if curve.lower else ""
            note = f"Where it is missing, in {figure(100 * share, 2)}% of rows: {self._write(curve.values[GAP])}{band}."
        image = draw_image(title_of(curve), partial(curve_with_band, curve, self.reading))
        return TermFigure(title=image.title, note=note, image=image)

    def _levels(self, curve: NamedCurve) -> TermFigure:
        cells = sorted(self._commonest(curve.axis, _MOST_LEVELS), key=lambda cell: -curve.values[cell])
        ends = [(curve.lower or curve.values), curve.values, (curve.upper or curve.values)]
        effects = {self._label(curve.axis, cell): [values[cell] for values in ends] for cell in cells}
        return self._marks(title_of(curve), effects, _levels_left_out(curve.axis, cells))

    def _combinations(self, pair: NamedPair) -> TermFigure:
        firsts, seconds = (self._commonest(axis, _MOST_LEVELS) for axis in (pair.first, pair.second))
        effects = {
            f"{self._label(pair.first, i)} with {self._label(pair.second, j)}": pair.values[i][j]
            for i in firsts
            for j in seconds
        }
        largest = sorted(effects, key=lambda label: -abs(effects[label]))[:_MOST_COMBINATIONS]
        count = np.count_nonzero(pair.first.shares) * np.count_nonzero(pair.second.shares)
        note = (
            f"The {len(largest)} largest among the commoner of {count:,} combinations." if count > len(largest) else ""
        )
        highest_first = sorted(largest, key=lambda label: -effects[label])
        return self._marks(title_of(pair), {label: [effects[label]] * 3 for label in highest_first}, note)

    def _marks(self, title: str, effects: dict[str, list[float]], note: str) -> TermFigure:
        """Each effect comes between the ends of its band."""
        every = [0.0, *(value for values in effects.values() for value in values)]
        least, width = min(every), max(every) - min(every) or 1

        def place(effect: float) -> float:
            return round(100 * (effect - least) / width, 1)

        marks = [
            Mark(
                label=label,
                effect=self._write(effect),
                place=place(effect),
                band_start=place(lower),
                band_width=round(place(upper) - place(lower), 1),
            )
            for label, (lower, effect, upper) in effects.items()
        ]
        return TermFigure(title=title, note=note, marks=marks, no_effect=place(0))

    def _lines(self, pair: NamedPair) -> TermFigure:
        cells = sorted(self._commonest(pair.second, len(LINE_STYLES)))
        keys = [
            Key(label=self._label(pair.second, cell), colour=colour, dashes=dashes)
            for cell, (colour, dashes) in zip(cells, LINE_STYLES, strict=False)
        ]
        image = draw_image(title_of(pair), partial(lines_by_cell, pair, cells, self.reading))
        note = _levels_left_out(pair.second, cells) + _gaps_left_out(pair.first)
        return TermFigure(title=image.title, note=note, image=image, keys=keys)

    def _heat(self, pair: NamedPair) -> TermFigure:
        values = np.array(pair.values)[1:, 1:][pair.first.span, pair.second.span]
        note = f"From {self._write(values.min())} in orange to {self._write(values.max())} in blue."
        image = draw_image(title_of(pair), partial(heat_map, pair, self.reading))
        return TermFigure(title=image.title, note=note + _gaps_left_out(pair.first, pair.second), image=image)

    def _label(self, axis: NamedAxis, cell: int) -> str:
        if cell == GAP:
            return "any other" if axis.levels else "missing"
        if axis.levels:
            return shortened(axis.levels[cell - 1], _LONGEST_LABEL)
        return self.reading.write(axis, axis.knots[cell - 1])

    def _commonest(self, axis: NamedAxis, most: int) -> list[int]:
        """Of the cells that have rows and may be named."""
        hidden = self.hidden.get(axis.name, ())
        cells = np.argsort(-np.array(axis.shares), kind="stable")[: np.count_nonzero(axis.shares)].tolist()
        return [cell for cell in cells if not (axis.levels and cell != GAP and axis.levels[cell - 1] in hidden)][:most]


def _is_better_as_lines(axis: NamedAxis) -> bool:
    return bool(axis.levels) or int(np.count_nonzero(axis.shares)) <= len(LINE_STYLES)


def _levels_left_out(axis: NamedAxis, shown: Sequence[int]) -> str:
    count = int(np.count_nonzero(axis.shares)) - len(shown)
    return f"Left out: {counted(count, 'rarer level')}." if count else ""


def _gaps_left_out(*axes: NamedAxis) -> str:
    return " Gaps are not drawn." if any(axis.shares[GAP] for axis in axes) else ""
