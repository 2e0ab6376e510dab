"""What the report draws on. Every error comes from rows that the model behind it did not train on."""

from dataclasses import dataclass, replace

import numpy as np

from leastwise.analysis.assessment import Slice, by_size
from leastwise.analysis.effects import Effect, partial_dependence, shuffled_predictions
from leastwise.analysis.learning import Learning, measure_learning
from leastwise.catalogue.listing import CATALOGUE
from leastwise.evaluation.curves import Curve
from leastwise.evaluation.loss import as_error, losses
from leastwise.model.blend import Blend
from leastwise.model.model import Forecast
from leastwise.model.summary import BLEND
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.runtime.sampling import sample_of
from leastwise.search.assembly import member
from leastwise.table.columns.schema import CATEGORY
from leastwise.workflow.comparison import Findings

LEVEL = 0.9
_PREDICTIONS = 60_000  # that measuring importance may make
_MOST_COLUMNS = 150
_MOST_EFFECTS = 6
_AVERAGED_ROWS = 150  # for each point of an effect
_GRID_ROWS = 20_000  # whose values an effect spans
_CORRELATED_ROWS = 3000
_COLLINEAR = 0.9


@dataclass(frozen=True)
class Diagnostics:
    """`importance` is the rise in error when a column is shuffled, largest first."""

    row_numbers: Array
    raw: Array
    actual: Array
    forecast: Forecast
    coverage: list[Slice]
    ordinary_error: float  # without any typo in the target
    importance: dict[str, float]
    effects: list[Effect]
    flexibility: dict[str, Curve]
    learning: Learning | None
    collinear: list[tuple[str, str, float]]


def diagnose(findings: Findings) -> Diagnostics:
    table, held = findings.study.training, findings.held_out
    actual, forecast = table.y[held.rows], _held_out_forecast(findings)
    with threads.limit():
        collinear, correlations = _correlations(findings)
        importance = _importance(findings, correlations)
        effects = _effects(findings, importance)
        learning = measure_learning(findings)
    return Diagnostics(
        row_numbers=table.row_numbers[held.rows],
        raw=table.raw[held.rows],
        actual=actual,
        forecast=forecast,
        coverage=by_size(actual, forecast),
        ordinary_error=_ordinary_error(findings),
        importance=importance,
        effects=effects,
        flexibility=_flexibility(findings),
        learning=learning,
        collinear=collinear,
    )


def _held_out_forecast(findings: Findings) -> Forecast:
    model, held = findings.model, findings.held_out
    below, above = model.intervals.reach(LEVEL)[0]
    return Forecast(
        prediction=held.predicted,
        lower=model.blend.hold(held.predicted - below * held.sizes),
        upper=model.blend.hold(held.predicted + above * held.sizes),
    )


def _ordinary_error(findings: Findings) -> float:
    study, held = findings.study, findings.held_out
    absolute = study.options.absolute
    weights = study.training.weights[held.rows] * np.isin(held.rows, study.without_typos(held.rows))
    row_losses = losses(held.predicted - study.training.y[held.rows], absolute)
    return float(as_error(np.average(row_losses, weights=weights), absolute))


def _effects(findings: Findings, importance: dict[str, float]) -> list[Effect]:
    """Of the saved model, over rows from the whole table."""
    table = findings.study.training
    averaged, spanned = sample_of(table.raw, _AVERAGED_ROWS), sample_of(table.raw, _GRID_ROWS)

    def effect(name: str) -> Effect:
        j = table.schema.names.index(name)
        return partial_dependence(findings.model.blend.predict, averaged, j, table.schema.columns[j], spanned[:, j])

    useful = [name for name, rise in importance.items() if rise > 0]
    return [found for found in threads.each(effect, useful[:_MOST_EFFECTS]) if len(found.grid)]


def _fold_model(findings: Findings, fold: int) -> Blend:
    members = (member(trial, trial.fits[fold], weight) for trial, weight in findings.winner.chosen)
    return replace(findings.model.blend, members=tuple(members))


def _correlations(findings: Findings) -> tuple[list[tuple[str, str, float]], dict[str, float]]:
    table, rows = findings.study.training, sample_of(findings.held_out.rows, _CORRELATED_ROWS)
    numeric = [j for j, column in enumerate(table.schema.columns) if column.kind != CATEGORY]
    names = [table.schema.names[j] for j in numeric]
    values = np.column_stack([table.raw[rows][:, numeric], table.y[rows]])
    values = np.where(np.isnan(values), np.append(np.nan_to_num(findings.model.typical[numeric]), 0), values)
    values -= values.mean(axis=0)
    values /= np.maximum(np.linalg.norm(values, axis=0), 1e-300)
    among = np.triu(values[:, :-1][:, :1000].T @ values[:, :-1][:, :1000], 1)
    pairs = sorted(zip(*np.nonzero(np.abs(among) > _COLLINEAR), strict=True), key=lambda pair: -abs(among[pair]))[:10]
    return [(names[a], names[b], float(among[a, b])) for a, b in pairs], dict(
        zip(names, (values[:, -1] @ values[:, :-1]).tolist(), strict=True)
    )


def _importance(findings: Findings, correlations: dict[str, float]) -> dict[str, float]:
    study, names = findings.study, findings.model.schema.names
    table, absolute = study.training, study.options.absolute
    positions = np.argsort([-abs(correlations.get(name, 1)) for name in names], kind="stable")[:_MOST_COLUMNS]
    each = int(np.clip(_PREDICTIONS / len(positions), 200, 3000) / len(study.folds)) + 1

    def totals(fold: int) -> Array:
        random, predict = np.random.default_rng(fold), _fold_model(findings, fold).predict
        rows = np.resize(random.permutation(study.without_typos(study.folds[fold].test)), each)  # few are used often
        raw, donors = table.raw[rows], table.raw[random.choice(study.folds[fold].train, each)]
        predicted = np.vstack([predict(raw), shuffled_predictions(predict, raw, positions, donors)])
        return np.append(losses(predicted - table.y[rows], absolute) @ table.weights[rows], table.weights[rows].sum())

    *sums, weight = np.sum(threads.each(totals, range(len(study.folds))), axis=0)
    usual, *shuffled = (np.array(sums) / weight) ** (1 if absolute else 0.5)
    return dict(
        sorted(
            ((names[j], float(error - usual)) for j, error in zip(positions, shuffled, strict=True)),
            key=lambda pair: -pair[1],
        )
    )


def _flexibility(findings: Findings) -> dict[str, Curve]:
    study, found = findings.study, {}
    for entry in findings.model.leaderboard:
        if entry.method == BLEND:
            continue
        trial = findings.contenders[entry.method].main_trial
        settings = np.asarray(trial.fits[0].path.settings)
        errors = (trial.totals[-1] / trial.totals[-1].min() if trial.loss else trial.totals[-1]) ** (
            1 if study.options.absolute else 0.5
        )
        errors = errors * entry[study.options.metric]
        values = sorted(set(settings.tolist()))
        if len(values) > 2:
            best, unknown = (
                np.array([errors[settings == value].min() for value in values]),
                np.full(len(values), np.nan),
            )
            found[entry.method] = Curve(CATALOGUE[entry.method].flexibility, values, unknown, best, unknown, {})
    return found
