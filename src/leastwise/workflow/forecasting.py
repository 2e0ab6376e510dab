"""How a model does on later dates. Random folds only score it between dates that it has seen."""

from typing import NamedTuple

import numpy as np

from leastwise.errors import InputError
from leastwise.evaluation import metrics
from leastwise.evaluation.folds import Fold, make_folds
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.table.schema import DATE
from leastwise.workflow.intervals import Drift, Noise
from leastwise.workflow.ranking import Contender
from leastwise.workflow.study import Study
from leastwise.workflow.summary import Scores

_MOST_ROWS, _LEAST_ROWS = 20_000, 30
_FOLDS = 4


class Later(NamedTuple):
    estimate: Scores
    drift: Drift


def look_ahead(study: Study, winner: Contender, noise: Noise | None, floor: float) -> Later | None:
    """Predict stretches of the first date column from earlier ones, with the winner's methods at their cheapest."""
    table = study.training
    dates = [j for j, column in enumerate(table.schema.columns) if column.kind == DATE]
    dated = [j for j in dates if np.fmax.reduce(np.abs(table.raw[:, j])) > 366]  # not times of day, or durations
    if not dated or table.times is not None:
        return None
    rows = np.flatnonzero(~np.isnan(table.raw[:, dated[0]]))
    first, last = (float(end(table.raw[rows, dated[0]])) for end in (np.min, np.max))
    rows = rows[:: -(-len(rows) // _MOST_ROWS)]
    shares = {
        min(
            (trial for trial in winner.trials if trial.variant.method == method),
            key=lambda trial: (trial.variant.plan.cost, trial.loss),
        ): share
        for method, share in winner.shares.items()
    }

    def forecast(fold: Fold) -> Array:
        train, test = rows[fold.train], rows[fold.test]
        each = (share * study.predict_from(train, trial.variant, trial.best, test) for trial, share in shares.items())
        return np.maximum(np.sum(list(each), axis=0), floor)

    try:
        folds = make_folds(len(rows), _FOLDS, times=np.floor(table.raw[rows, dated[0]]))
        predicted = np.concatenate(threads.each(forecast, folds if len(rows) >= _LEAST_ROWS else ()) or [np.empty(0)])
    except InputError:  # too few dates, or too few early rows for a method
        return None
    if not len(predicted):
        return None
    scored = rows[np.concatenate([fold.test for fold in folds])]
    sizes = np.sort(np.abs(table.y[scored] - predicted) / (noise(table.raw[scored], predicted) if noise else 1))
    # The direction of past drift says little about the next, so either side gets the sizes seen on both.
    drift = Drift(dated[0], first, last, sizes * (-1.0) ** np.arange(len(sizes)))
    return Later(Scores(*metrics.all_four(table.y[scored], predicted, table.weights[scored])), drift)
