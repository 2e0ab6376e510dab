"""Make a family's predictions add up to the training total, as a price list or a budget must."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from leastwise.model.blend import Blend
from leastwise.runtime.arrays import Array
from leastwise.streaming.study import StreamedStudy
from leastwise.study.study import Study, TrainingRows
from leastwise.table.columns.texts import Texts

_MOST_STEPS = 6
_AGREEMENT = 1e-9  # as a share of the total
_NUDGE = 1e-4  # to the logarithm of the factor, to find how the total follows it
_MOST_STEP = 1.0


def balanced(study: Study, blend: Blend) -> Blend:
    """Newton's method on the logarithm of its factor. One step is exact, unless bounds or odds bend the total."""
    if study.link is None:
        return blend
    totals_of = _totals_by_factor(study, blend)
    for _ in range(_MOST_STEPS):
        actual, predicted, nudged = totals_of(blend)
        if abs(predicted - actual) <= _AGREEMENT * actual or not (actual and nudged > predicted):
            break
        step = np.log(actual / predicted) * _NUDGE / np.log(nudged / predicted)
        blend = replace(blend, factor=blend.factor * float(np.exp(np.clip(step, -_MOST_STEP, _MOST_STEP))))
        is_bounded = blend.family.floor > 0 or blend.family.ceiling < np.inf
        if abs(step) <= _MOST_STEP and not is_bounded:
            break
    return blend


def _totals_by_factor(study: Study, blend: Blend) -> Callable[[Blend], Array]:
    """For this blend at any factor. Rows that are held are predicted once, and a stream's on every call."""
    texts = study.training.texts
    if isinstance(study, StreamedStudy):
        return lambda rescaled: study.sum_over_rows(partial(_totals_of_batch, rescaled, texts))
    rows = study.learned_rows()
    return partial(_totals, rows=rows, sums=blend.sum_of_members(rows.raw, texts))


def _totals_of_batch(blend: Blend, texts: Texts, rows: TrainingRows) -> Array:
    return _totals(blend, rows, blend.sum_of_members(rows.raw, texts))


def _totals(blend: Blend, rows: TrainingRows, sums: Array) -> Array:
    """Of the targets, of the predictions, and of those with a nudged factor."""
    predicted = blend.finished(sums)
    nudged = blend.family.hold(blend.family.rescaled(predicted, np.exp(_NUDGE)))
    return np.array([rows.y, predicted, nudged]) @ rows.weights
