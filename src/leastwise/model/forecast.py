"""Predictions together with the ends of their intervals."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from leastwise.model.blend import Blend
from leastwise.model.distribution import Distribution
from leastwise.model.extrapolation import Domain
from leastwise.model.gaps import reach_of_gaps
from leastwise.model.intervals import Intervals
from leastwise.runtime.arrays import Array
from leastwise.table.columns.texts import Batch


class Forecast(NamedTuple):
    prediction: Array
    lower: Array
    upper: Array

    @staticmethod
    def of(distribution: Distribution, level: float) -> "Forecast":
        lower, upper = distribution.interval(level)
        return Forecast(prediction=distribution.predicted, lower=lower, upper=upper)

    @staticmethod
    def joined(parts: Sequence["Forecast"]) -> "Forecast":
        return Forecast(
            prediction=np.concatenate([part.prediction for part in parts]),
            lower=np.concatenate([part.lower for part in parts]),
            upper=np.concatenate([part.upper for part in parts]),
        )

    def take(self, rows: Array) -> "Forecast":
        return Forecast(prediction=self.prediction[rows], lower=self.lower[rows], upper=self.upper[rows])


def distribution_of(
    blend: Blend, intervals: Intervals, domain: Domain, batch: Batch, trials: Array | None = None
) -> Distribution:
    raw = batch.raw
    predict = partial(blend.predict, texts=batch.texts)
    predicted = predict(raw)
    return Distribution(
        intervals=intervals,
        family=blend.family,
        raw=raw,
        predicted=predicted,
        sizes=intervals.sizes(raw, predicted, trials),
        trials=trials,
        swing=reach_of_gaps(predict, domain, raw, predicted) if intervals.allows_for_gaps else None,
    )
