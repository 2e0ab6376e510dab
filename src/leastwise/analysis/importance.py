"""Permutation importance: how much the held-out error rises when a column is shuffled."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from leastwise.model.blend import Blend
from leastwise.model.forecasting import name_of_past
from leastwise.model.model import Model
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks
from leastwise.search.assembly import member
from leastwise.workflow.comparison import Findings

# The predictions that may be made in all. The columns share them, each within these numbers of rows.
_PREDICTIONS = 60_000
_LEAST_ROWS = 200
_MOST_ROWS = 3000
_MOST_COLUMNS = 150
_BLOCK_CELLS = 2**20  # 8 MB


class _FoldLosses(NamedTuple):
    totals: Array  # weighted: with nothing shuffled, and then with each column shuffled in turn
    weight: float


def permutation_importance(findings: Findings, correlations: Mapping[str, float]) -> dict[str, float]:
    """The rise for each column, largest first. Of very many, only those that correlate most are measured."""
    study = findings.study
    names = findings.model.schema.names
    promising = _promising_columns(names, correlations).tolist()
    # The exposure is no predictor, and shuffling it would dwarf all that are.
    shuffled_together = {names[j]: [j] for j in promising if j != findings.model.schema.exposure}
    if findings.model.history:
        past = range(len(names), len(study.training.schema.columns))
        shuffled_together[name_of_past(findings.model.target)] = list(past)
    columns = list(shuffled_together.values())
    rows_per_column = np.clip(_PREDICTIONS / len(columns), _LEAST_ROWS, _MOST_ROWS)
    rows_per_fold = int(rows_per_column / len(study.folds)) + 1

    by_fold = threads.each(lambda fold: _fold_losses(findings, fold, columns, rows_per_fold), range(len(study.folds)))
    totals = np.sum([fold.totals for fold in by_fold], axis=0)
    weight = sum(fold.weight for fold in by_fold)
    usual, *shuffled = study.family.error(totals / weight)
    rises = {name: float(error - usual) for name, error in zip(shuffled_together, shuffled, strict=True)}
    rises |= {name: 0.0 for name in _unused_columns(findings.model) if name in rises}
    return dict(sorted(rises.items(), key=lambda pair: -pair[1]))


def _unused_columns(model: Model) -> tuple[str, ...]:
    """Those that the saved model is known to have dropped, though a fold's model may have kept them."""
    description = model.summary.description
    return description.dropped if description and description.rows is None else ()


def _promising_columns(names: list[str], correlations: Mapping[str, float]) -> Array:
    """A category has no correlation to rule it out by, so it comes first."""
    promise = np.abs([correlations.get(name, 1.0) for name in names])
    return np.argsort(-promise, kind="stable")[:_MOST_COLUMNS]


def _fold_losses(findings: Findings, fold: int, columns: list[list[int]], n_rows: int) -> _FoldLosses:
    study = findings.study
    table = study.training
    random = np.random.default_rng(fold)
    held_out = random.permutation(study.without_typos(study.folds[fold].test))
    rows = np.resize(held_out, n_rows)  # if there are too few, each is used several times
    donors = table.raw[random.choice(study.folds[fold].train, n_rows)]

    predict = partial(_fold_model(findings, fold).predict, texts=table.texts)
    raw = table.raw[rows]
    predicted = np.vstack([predict(raw), _shuffled_predictions(predict, raw, columns, donors)])
    row_deviances = study.family.deviance(table.y[rows], predicted)
    weights = table.weights[rows]
    return _FoldLosses(totals=row_deviances @ weights, weight=weights.sum())


def _fold_model(findings: Findings, fold: int) -> Blend:
    """The saved model's methods, as they were fitted without this fold's held-out rows."""
    members = (member(trial, trial.fits[fold], weight) for trial, weight in findings.winner.chosen)
    return replace(findings.model.blend, members=tuple(members), factor=1.0)


def _shuffled_predictions(
    predict: Callable[[Array], Array], raw: Array, columns: list[list[int]], donors: Array
) -> Array:
    """Predictions with each of these sets of columns in turn taken from the `donors`: (columns, rows)."""

    def with_shuffled(together: list[int]) -> Array:
        changed = raw.copy()
        changed[:, together] = donors[:, together]
        return changed

    columns_per_block = max(_BLOCK_CELLS // raw.size, 1)
    predicted = []
    for block in blocks(len(columns), columns_per_block):
        stacked = np.vstack([with_shuffled(together) for together in columns[block]])
        predicted.append(predict(stacked))
    return np.concatenate(predicted).reshape(len(columns), len(raw))
