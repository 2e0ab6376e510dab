"""Why a row got its prediction: each column's contribution, and the training rows that are most like it."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from leastwise.evaluation.tabulate import Display, Row, Tabular, as_text, figure
from leastwise.features.history.columns import Leading
from leastwise.features.history.history import History
from leastwise.model.exact import PREDICTION, exact_steps
from leastwise.model.examples import SimilarRow, written_row
from leastwise.model.forecasting import columns_known_in_advance, name_of_past
from leastwise.model.shapley import shapley
from leastwise.model.words import telling_words
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.table.columns.texts import Batch

if TYPE_CHECKING:
    from leastwise.model.model import Model

# What fits on a screen.
_MOST_COLUMNS_SHOWN = 15
_COLUMNS_OF_SIMILAR_ROWS = 4
_MOST_CHARACTERS = 40
# All amounts are printed to the same decimal place, which gives the largest this many digits.
_DIGITS = 5
_MOST_DECIMALS = 20
_ROUNDING = 1e-9  # of a series' unit, which is all that is left of a past value of zero
_TYPICAL_ROW, _RECENT_LEVEL = "a typical row", "the recent level"
_ABOUT_REFERENCE = {
    _TYPICAL_ROW: ("A typical row has each column's median or commonest value among the training rows.",),
    _RECENT_LEVEL: (
        "The recent level is the mean of this series' latest values. Its past adds the trend, the season and the",
        "latest changes. Any other column is measured against its median or commonest value.",
    ),
}
_ABOUT_WORDS = (
    "A word is measured against this same text without it, and a column against a typical one,",
    "so the words need not add up to their column's contribution. The most telling words:",
)


@dataclass(frozen=True, repr=False)
class Explanation(Tabular):
    """Why one row got its prediction. `reference` plus the `contributions` is the `prediction`.

    Attributes
    ----------
    target : str
        The name of the target column.
    prediction : float
        The prediction for the row.
    reference : float
        The prediction for `reference_row`. For a forecast, it is the series' recent level.
    contributions : dict of str to float
        Each column's Shapley value, largest first. A forecast has the series' past in place of its time and series.
    values : dict of str to str
        The row's cells.
    reference_row : dict of str to str
        Each column's median or commonest level among the training rows.
    similar_rows : list of dict
        The `row` number, `distance`, `target` and `values` of the nearest training rows, if the model holds rows.
    words : dict of str to dict
        For each column whose words are read, the most telling that the model knows: how much higher the prediction
        is than for the same text without each. They need not add up to the column's contribution.
    reference_name : str
        What the `reference` is, in words.
    factors : dict of str to float
        If the model is one line or additive fit under a log or a logit, each column's exact factor. Otherwise empty.
    factors_multiply : {"prediction", "odds"}
        What the factors lead from the reference's to the row's.
    """

    target: str
    prediction: float
    reference: float
    contributions: dict[str, float]
    values: dict[str, str]
    reference_row: dict[str, str]
    similar_rows: list[SimilarRow]
    words: dict[str, dict[str, float]] = field(default_factory=dict)
    reference_name: str = _TYPICAL_ROW
    factors: dict[str, float] = field(default_factory=dict)
    factors_multiply: str = PREDICTION

    def records(self) -> list[Row]:
        return [
            _line(name, amount, value=self.values[name], typical=self.reference_row.get(name, ""))
            | ({"factor": self.factors[name]} if self.factors else {})
            for name, amount in self.contributions.items()
        ]

    def display(self) -> Display:
        steps = _with_smallest_summed(self.records())
        decimals = _decimals([self.reference, *(step["contribution"] for step in steps), self.prediction])
        rows = [_line(self.reference_name, f"{self.reference:,.{decimals}f}")]
        rows += [step | {"contribution": f"{step['contribution']:+,.{decimals}f}"} for step in steps]
        rows.append(_line(f"predicted {self.target}", f"{self.prediction:,.{decimals}f}"))

        notes = list(_ABOUT_REFERENCE[self.reference_name])
        if self.factors:
            rows = [row | {"factor": f"×{figure(row['factor'])}" if "factor" in row else ""} for row in rows]
            notes.append(f"The factors multiply that row's {self.factors_multiply} to give exactly this row's.")
        if self.words:
            notes += ["", *_ABOUT_WORDS]
        for name, effects in self.words.items():
            notes.append(f"{name}: " + ", ".join(f"{word} {size:+,.{decimals}f}" for word, size in effects.items()))
        if self.similar_rows:
            table = as_text([self._similar_line(similar) for similar in self.similar_rows])
            notes += ["", "The most similar training rows:", *table.splitlines()]
        return Display(rows=rows, notes=notes)

    def _similar_line(self, similar: SimilarRow) -> Row:
        leading = list(self.contributions)[:_COLUMNS_OF_SIMILAR_ROWS]
        cells = {name: similar["values"][name] for name in leading}
        return {"training row": similar["row"], self.target: figure(similar["target"]), **cells}


def _line(label: str, amount: float | str, value: str = "", typical: str = "") -> Row:
    return {"column": label, "value": value, "typical value": typical, "contribution": amount}


def _with_smallest_summed(steps: list[Row]) -> list[Row]:
    others = steps[_MOST_COLUMNS_SHOWN:]
    if len(others) <= 1:  # a sum would save no line
        return steps
    total = sum(step["contribution"] for step in others)
    rest = _line(f"{len(others)} other columns", total)
    if "factor" in others[0]:
        rest["factor"] = math.prod(step["factor"] for step in others)
    return [*steps[:_MOST_COLUMNS_SHOWN], rest]


def _decimals(amounts: list[float]) -> int:
    largest = max(map(abs, amounts)) or 1
    whole_digits = np.floor(np.log10(largest)) + 1
    return int(np.clip(_DIGITS - whole_digits, 0, _MOST_DECIMALS))


def explain_rows(model: "Model", batch: Batch) -> list[Explanation]:
    if history := model.history:
        return [_explain_forecast(model, history, batch._replace(raw=row[None])) for row in batch.raw]
    raw = batch.raw
    predict = partial(model.predict_raw, texts=batch.texts)
    reference = float(predict(model.typical[None])[0])
    predicted = predict(raw)
    exact = [exact_steps(model.blend, model.typical, row, batch.texts) for row in raw]

    def contributions_of(i: int) -> Array:
        known = exact[i].contributions
        return shapley(predict, model.typical, raw[i]) if known is None else known

    contributions = threads.each(contributions_of, range(len(raw)))
    similar_rows = _similar_rows(model, raw)
    is_needed = [not column.is_ignored for column in model.schema.columns]
    return [
        Explanation(
            target=model.target.name,
            prediction=float(predicted[i]),
            reference=reference,
            contributions=_largest_first(model.schema.needed_names, contributions[i][is_needed]),
            values=written_row(model.schema, row) | _own_strings(model, batch, row),
            reference_row=written_row(model.schema, model.typical),
            similar_rows=similar_rows[i],
            words=_words(model, batch._replace(raw=row[None])),
            factors=_named_factors(model, exact[i].factors),
            factors_multiply=exact[i].factors_multiply,
        )
        for i, row in enumerate(raw)
    ]


def _named_factors(model: "Model", factors: Array | None) -> dict[str, float]:
    if factors is None:
        return {}
    by_column = zip(model.schema.columns, factors.tolist(), strict=True)
    return {column.name: factor for column, factor in by_column if not column.is_ignored}


def _explain_forecast(model: "Model", history: History, one_row: Batch) -> Explanation:
    """From the series' level, to its forecast with typical values of the other columns, and then to the row's own."""
    schema = model.schema
    predict = partial(model.blend.predict, texts=one_row.texts)
    [row] = model.widened(one_row).raw
    past = Leading.after(len(schema.columns))
    others = [schema.names.index(name) for name in columns_known_in_advance(history, schema)]
    typical = row.copy()
    typical[others] = model.typical[others]

    level = float(row[past.level])
    from_past, predicted = predict(np.array([typical, row]))
    past_name = name_of_past(model.target)
    names = [past_name, *(schema.names[j] for j in others)]
    amounts = np.append(from_past - level, shapley(predict, typical, row)[others])
    own = slice(len(schema.columns))
    cells = written_row(schema, row[own]) | _own_strings(model, one_row, row)
    return Explanation(
        target=model.target.name,
        prediction=float(predicted),
        reference=level,
        reference_name=_RECENT_LEVEL,
        contributions=_largest_first(names, amounts),
        values=cells | {past_name: _past_in_brief(history, past, row)},
        reference_row=written_row(schema, typical[own]),
        similar_rows=[],
        words=_words(model, one_row),
    )


def _past_in_brief(history: History, past: Leading, row: Array) -> str:
    level, unit = row[past.level], row[past.unit]
    last_value, last_season = level + unit * row[[past.last_value, past.last_season]]

    def written(value: float) -> str:
        return figure(0.0 if abs(value) < _ROUNDING * unit else value)

    brief = f"{written(last_value)}, {history.keys.clock.span(int(row[past.steps_ahead]))} earlier"
    return f"{brief}; {written(last_season)} last season" if history.past.period > 1 else brief


def _own_strings(model: "Model", batch: Batch, row: Array) -> dict[str, str]:
    return {model.schema.columns[j].name: _shortened(strings.cell(row[j])) for j, strings in batch.texts.items()}


def _shortened(cell: str) -> str:
    line = " ".join(cell.split()) or "missing"
    return line if len(line) <= _MOST_CHARACTERS else f"{line[:_MOST_CHARACTERS]}..."


def _words(model: "Model", row: Batch) -> dict[str, dict[str, float]]:
    by_column = {model.schema.columns[j].name: telling_words(model.blend, model.widened(row), j) for j in row.texts}
    return {name: words for name, words in by_column.items() if words}


def _similar_rows(model: "Model", raw: Array) -> list[list[SimilarRow]]:
    if model.examples is None:
        return [[] for _ in raw]
    return model.examples.nearest(model.domain.encoder, model.schema, raw)


def _largest_first(names: list[str], amounts: Array) -> dict[str, float]:
    order = np.argsort(-np.abs(amounts), kind="stable")
    return {names[j]: float(amounts[j]) for j in order}
