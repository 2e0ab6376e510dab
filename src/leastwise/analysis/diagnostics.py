"""What the report draws on. Every error comes from rows that the model behind it did not train on."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from leastwise.analysis.collinearity import CollinearPair, correlations_of
from leastwise.analysis.effects import Effect, Probe, cycles_that_matter, partial_dependence
from leastwise.analysis.forecasts import ForecastRecord, forecast_record
from leastwise.analysis.importance import permutation_importance
from leastwise.analysis.learning import Learning, measure_learning
from leastwise.analysis.slices import Slice, by_size
from leastwise.analysis.weakness.spots import WeakSpot, weak_spots_of
from leastwise.analysis.words import common_telling_words
from leastwise.catalogue.listing import CATALOGUE
from leastwise.evaluation.curves import Curve
from leastwise.model.forecast import Forecast
from leastwise.model.forecasting import columns_known_in_advance
from leastwise.model.summary import BLEND, Entry
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.runtime.sampling import sample_of
from leastwise.search.trials import NO_PART
from leastwise.study.forecast import ForecastStudy
from leastwise.table.columns.schema import TEXT
from leastwise.table.columns.texts import LEAST_COMMON_ROWS
from leastwise.table.training import Training
from leastwise.workflow.calibration import held_out_forecast
from leastwise.workflow.comparison import Findings

LEVEL = 0.9
_MOST_EFFECTS = 6
_MOST_WORDED_COLUMNS = 4
# The sizes of samples, each enough for a chart or a table.
_AVERAGED_ROWS = 150  # for each point of an effect
_GRID_ROWS = 20_000  # whose values an effect spans
_CORRELATED_ROWS = 3000
# Two settings show no shape.
_LEAST_SETTINGS = 3


@dataclass(frozen=True)
class Diagnostics:
    """What the report draws on.

    Attributes
    ----------
    row_numbers, raw, actual, weights : ndarray
        The held-out rows' numbers in the table, their values, their targets and their weights.
    forecast : Forecast
        Their `prediction`, and the `lower` and `upper` ends of their 90% intervals.
    coverage : list of Slice
        Error, bias and coverage, by size of prediction.
    weak_spots : list of WeakSpot
        The groups of rows in which the model is reliably worse.
    ordinary_error : float
        In the comparison's metric, without any typo in the target.
    importance : dict of str to float
        The rise in error when a column is shuffled, largest first.
    effects : list of Effect
        The partial dependence on the most important columns. A date has its trend, and then any cycles.
    averaged_rows : ndarray
        The numbers in the table of the rows that the effects average over.
    words : dict of str to dict
        For the most important columns whose words are read, what the most telling common words add to a prediction.
    rare_levels : dict of str to set
        The levels of columns of words that few rows have, which the report does not show.
    flexibility : dict of str to Curve
        Each method's error against its main setting.
    learning : Learning or None
        A learning curve, if there were enough rows for one.
    collinear : list of CollinearPair
        Columns that say nearly the same, with their correlation. The strongest come first.
    collinear_left_out : int
        How many more such pairs there are.
    forecasts : ForecastRecord or None
        For a model of series: its held-out forecasts over time, and its error by steps ahead.
    """

    row_numbers: Array
    raw: Array
    actual: Array
    weights: Array
    forecast: Forecast
    coverage: list[Slice]
    weak_spots: list[WeakSpot]
    ordinary_error: float
    importance: dict[str, float]
    effects: list[Effect]
    averaged_rows: Array
    words: dict[str, dict[str, float]]
    rare_levels: dict[str, set[str]]
    flexibility: dict[str, Curve]
    learning: Learning | None
    collinear: list[CollinearPair]
    collinear_left_out: int
    forecasts: ForecastRecord | None

    @property
    def residuals(self) -> Array:
        """Actual less predicted, for each held-out row."""
        return self.actual - self.forecast.prediction


def diagnose(findings: Findings) -> Diagnostics:
    study = findings.study
    table = study.training
    rows = findings.held_out.rows
    actual = table.y[rows]
    forecast = held_out_forecast(study, findings.model.intervals, findings.held_out, LEVEL)
    with threads.limit():
        correlations = correlations_of(
            _own_columns(findings), sample_of(rows, _CORRELATED_ROWS), findings.model.typical
        )
        forecasts = forecast_record(study, findings, LEVEL) if isinstance(study, ForecastStudy) else None
        learning, importance = threads.both(
            lambda: None if forecasts else measure_learning(findings),  # examples are not rows that one could gather
            partial(permutation_importance, findings, correlations.with_target),
        )
        weak_spots, effects = threads.both(
            partial(weak_spots_of, findings, forecast, LEVEL, importance), partial(_effects, findings, importance)
        )
        words = _words(findings, importance)
    return Diagnostics(
        row_numbers=table.row_numbers[rows],
        raw=table.raw[rows],
        actual=actual,
        weights=table.weights[rows],
        forecast=forecast,
        weak_spots=weak_spots,
        coverage=by_size(actual, forecast, table.weights[rows]),
        ordinary_error=_ordinary_error(findings),
        importance=importance,
        effects=effects,
        averaged_rows=sample_of(table.row_numbers, _AVERAGED_ROWS),
        words=words,
        rare_levels=_rare_levels(findings),
        flexibility=_flexibility_curves(findings),
        learning=learning,
        collinear=correlations.collinear,
        collinear_left_out=correlations.pairs_left_out,
        forecasts=forecasts,
    )


def _own_columns(findings: Findings) -> Training:
    """The study's table without any columns of history."""
    table = findings.study.training
    schema = findings.model.schema
    return replace(table, schema=schema, raw=table.raw[:, : len(schema.columns)])


def _ordinary_error(findings: Findings) -> float:
    study = findings.study
    held = findings.held_out
    is_ordinary = np.isin(held.rows, study.without_typos(held.rows))
    weights = np.where(is_ordinary, study.training.weights[held.rows], 0.0)
    row_deviances = study.family.deviance(study.training.y[held.rows], held.predicted)
    return float(study.family.error(np.average(row_deviances, weights=weights)))


def _effects(findings: Findings, importance: dict[str, float]) -> list[Effect]:
    """Of the saved model, over rows from the whole table."""
    table = findings.study.training
    averaged = sample_of(table.raw, _AVERAGED_ROWS)
    spanned = sample_of(table.raw, _GRID_ROWS)
    predict = partial(findings.model.blend.predict, texts=table.texts)

    def effects_of(name: str) -> list[Effect]:
        j = table.schema.names.index(name)
        column = table.schema.columns[j]
        values = np.arange(len(column.levels), dtype=float) if column.levels else spanned[:, j]
        if j in table.texts:
            values = values[_level_counts(table, j)[values.astype(np.intp)] >= LEAST_COMMON_ROWS]
        probe = Probe(predict=predict, raw=averaged, position=j, column=column)
        effect = partial_dependence(probe, values)
        return [effect, *cycles_that_matter(probe, values, effect)]

    model = findings.model
    # A forecast's time and series act through the past, which is no curve to draw.
    known = columns_known_in_advance(model.history, model.schema) if model.history else model.schema.names
    drawn = {column.name for column in model.schema.columns if column.kind != TEXT}.intersection(known)
    useful = [name for name, rise in importance.items() if rise > 0 and name in drawn]
    by_column = threads.each(effects_of, useful[:_MOST_EFFECTS])
    return [effect for effects in by_column for effect in effects if len(effect.grid)]


def _words(findings: Findings, importance: dict[str, float]) -> dict[str, dict[str, float]]:
    table = findings.study.training
    blend = findings.model.blend
    read = {table.schema.columns[j].name: j for j in blend.text_columns}
    useful = [name for name, rise in importance.items() if rise > 0 and name in read][:_MOST_WORDED_COLUMNS]
    by_column = {name: common_telling_words(blend, table, read[name]) for name in useful}
    return {name: words for name, words in by_column.items() if words}


def _rare_levels(findings: Findings) -> dict[str, set[str]]:
    table = findings.study.training
    rare = {}
    for j in table.texts:
        column = table.schema.columns[j]
        counts = _level_counts(table, j)
        rare[column.name] = {level for code, level in enumerate(column.levels) if counts[code] < LEAST_COMMON_ROWS}
    return rare


def _level_counts(table: Training, column: int) -> Array:
    return np.bincount(table.raw[:, column].astype(np.intp), minlength=len(table.schema.columns[column].levels))


def _flexibility_curves(findings: Findings) -> dict[str, Curve]:
    entries = [entry for entry in findings.model.leaderboard if entry.method != BLEND]
    curves = {entry.method: _flexibility_curve(findings, entry) for entry in entries}
    return {method: curve for method, curve in curves.items() if len(curve.values) >= _LEAST_SETTINGS}


def _flexibility_curve(findings: Findings, entry: Entry) -> Curve:
    """The held-out error at each setting, scaled so that the least is the method's error on the leaderboard."""
    family = findings.study.family
    trial = findings.contenders[entry.method].main_trial
    total_deviances = trial.deviances[NO_PART]
    relative_deviances = total_deviances / total_deviances.min() if trial.deviance else total_deviances
    errors = family.error(relative_deviances) * entry[family.metric]

    settings = np.asarray(trial.fits[0].path.settings)
    values = sorted(set(settings.tolist()))
    unknown = np.full(len(values), np.nan)
    return Curve(
        name=CATALOGUE[entry.method].flexibility,
        values=values,
        train_error=unknown,
        validation_error=np.array([errors[settings == value].min() for value in values]),
        standard_error=unknown,
        failures={},
    )
