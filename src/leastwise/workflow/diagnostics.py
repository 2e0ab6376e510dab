"""What the report draws on. Every figure comes from rows that the model behind it did not train on."""

from dataclasses import dataclass

import numpy as np

from leastwise.evaluation import curves
from leastwise.evaluation.curves import Curve
from leastwise.evaluation.folds import Fold
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.table.schema import CATEGORY
from leastwise.workflow.assessment import Slice, by_size
from leastwise.workflow.blend import Blend
from leastwise.workflow.catalogue import BASELINE, CATALOGUE
from leastwise.workflow.comparison import Findings, member
from leastwise.workflow.effects import Effect, partial_dependence, shuffled_predictions
from leastwise.workflow.intervals import conformal_reach
from leastwise.workflow.model import Forecast
from leastwise.workflow.summary import BLEND
from leastwise.workflow.trials import losses

LEVEL = 0.9
_PREDICTIONS = 60_000  # that measuring importance may make
_MOST_COLUMNS = 150
_CHEAP_FIT = 0.06
_COLLINEAR = 0.9


@dataclass(frozen=True)
class Diagnostics:
    """`importance` is the rise in error when a column is shuffled, largest first."""

    row_numbers: Array
    raw: Array
    actual: Array
    forecast: Forecast
    coverage: list[Slice]
    importance: dict[str, float]
    effects: list[Effect]
    flexibility: dict[str, Curve]
    learning: Curve | None
    learning_method: str
    collinear: list[tuple[str, str, float]]


def diagnose(findings: Findings) -> Diagnostics:
    table, model, held = findings.study.training, findings.model, findings.held_out
    below, above = conformal_reach(model.intervals.scores, LEVEL)
    lower = np.maximum(held.predicted - below * held.sizes, model.blend.floor)
    forecast, actual = (Forecast(held.predicted, lower, held.predicted + above * held.sizes), table.y[held.rows])
    with threads.limit():
        collinear, correlations = _correlations(findings)
        importance = _importance(findings, correlations)
        fold, raw = _fold_model(findings, 0), table.raw[findings.study.folds[0].test]
        raw = raw[:: max(len(raw) // 120, 1)]
        positions = [table.schema.names.index(name) for name, rise in list(importance.items())[:6] if rise > 0]
        effects = threads.each(
            lambda j: partial_dependence(fold.predict, raw, j, table.schema.columns[j], table.raw[held.rows, j]),
            positions,
        )
        learning = _learning_curve(findings)
    rows = table.row_numbers[held.rows], table.raw[held.rows], actual
    return Diagnostics(
        *rows, forecast, by_size(actual, forecast), importance, effects, _flexibility(findings), *learning, collinear
    )


def _fold_model(findings: Findings, fold: int) -> Blend:
    members = (member(trial, trial.fits[fold], weight) for trial, weight in findings.winner.chosen)
    return Blend(tuple(members), findings.model.blend.floor)


def _correlations(findings: Findings) -> tuple[list[tuple[str, str, float]], dict[str, float]]:
    table, rows = findings.study.training, findings.held_out.rows[:3000]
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
        rows = np.resize(random.permutation(study.folds[fold].test), each)  # few rows are shuffled several times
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
        trial = findings.contenders[entry.method].chosen[0][0]
        settings = np.asarray(trial.fits[0].path.settings)
        errors = (trial.totals[-1] / trial.totals[-1].min() if trial.loss else trial.totals[-1]) ** (
            1 if study.options.absolute else 0.5
        )
        errors = errors * entry[study.options.metric]
        values = list(dict.fromkeys(settings.tolist()))
        if len(values) > 2:
            best, unknown = (
                np.array([errors[settings == value].min() for value in values]),
                np.full(len(values), np.nan),
            )
            found[entry.method] = Curve(CATALOGUE[entry.method].flexibility, values, unknown, best, unknown, {})
    return found


def _learning_curve(findings: Findings) -> tuple[Curve | None, str]:
    """Of the best method that is quick to refit."""
    study, table = findings.study, findings.study.training
    trials = [
        trial for name, one in findings.contenders.items() if name not in (BLEND, BASELINE.name) for trial in one.trials
    ]
    most = min(len(fold.train) for fold in study.folds)
    if not trials or most < 24:
        return None, ""
    cheapest = min(trial.variant.plan.cost for trial in trials)
    trial = min(
        (trial for trial in trials if trial.variant.plan.cost <= max(_CHEAP_FIT, 3 * cheapest)),
        key=lambda trial: trial.loss,
    )
    method, plan = CATALOGUE[trial.variant.method], trial.variant.plan
    most = min(most, trial.variant.rows or most, 100_000)

    def learn(train: Array, _: Array, test: Array) -> Array:
        return study.predict_from(train, trial.variant, trial.best, test)[None]

    count = int(np.clip(0.12 / plan.cost, 2, 6)) if plan.cost < 2 * _CHEAP_FIT else 1
    folds = [Fold(fold.train, fold.test[:: -(-len(fold.test) // 5000)]) for fold in study.folds[-count:]]
    sizes = sorted({max(most // share, 12) for share in (8, 4, 2, 1)})
    return curves.learning_curve(
        learn, table.y, table.weights, folds, sizes, study.options.seed, table.times
    ), method.name
