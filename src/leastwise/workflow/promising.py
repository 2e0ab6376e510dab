"""Learn a model's promises from its honest predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from leastwise.evaluation.means import Mean
from leastwise.evaluation.scores import Scores
from leastwise.model.promise import Losses, Promise, Promises
from leastwise.runtime.arrays import Array
from leastwise.study.forecast import ForecastStudy
from leastwise.study.study import SPELLS, Study, spells_of


@dataclass(frozen=True)
class Promiser:
    study: Study
    estimate: Scores  # on ordinary rows

    @cached_property
    def unit(self) -> float:
        return self.estimate.deviance if self.estimate.deviance > 0 else 1.0

    def of_table(self, predicted: Array, harder: Sequence[Promise]) -> Promises:
        """`predicted` are the honest predictions of the scored rows."""
        study = self.study
        table = study.training
        rows = study.scored
        if table.groups is None and table.time_column is not None:
            ordinary = self.in_spells(rows, predicted, table.time_column)
        else:
            ordinary = replace(self._promise(rows, predicted, study.observations(rows)), group_name=table.group_name)
        # That of a streamed table can be from all its rows, and not only those that are held.
        deviance = replace(ordinary.deviance, value=max(self.estimate.deviance, 0) / self.unit)
        return Promises(unit=self.unit, by_kind=(replace(ordinary, deviance=deviance), *harder))

    def of_forecasts(self, predicted: Array) -> Promises:
        """The bands of steps ahead double in length: 1, 2, 3 to 4, 5 to 8."""
        study = self.study
        assert isinstance(study, ForecastStudy)
        rows = study.scored
        origins = study.observations(rows)
        horizon = study.history.horizon
        steps = np.clip(study.training.raw[rows, study.past.steps_ahead], 1, horizon)
        band_ends = np.minimum(2 ** np.ceil(np.log2(steps)), horizon)
        last_steps = np.unique(band_ends)
        whole = self._promise(rows, predicted, origins)

        def of_band(is_in: Array) -> Promise:
            """One band may have a single row from each origin, which shows no correlation."""
            own = self._promise(rows[is_in], predicted[is_in], origins[is_in])
            return Promise(
                deviance=replace(own.deviance, correlation=whole.deviance.correlation),
                root=replace(own.root, correlation=whole.root.correlation),
            )

        by_kind = tuple(of_band(band_ends == last) for last in last_steps)
        return Promises(unit=self.unit, by_kind=by_kind, last_steps=tuple(map(int, last_steps)))

    def in_spells(self, rows: Array, predicted: Array, time_column: int) -> Promise:
        times = self.study.training.raw[rows, time_column]
        promise = self._promise(rows, predicted, spells_of(times))
        spell = float(np.ptp(times)) / SPELLS
        return replace(promise, time_column=time_column, spell=spell) if spell else promise

    def by_ids(self, rows: Array, predicted: Array, name: str) -> Promise:
        ids = self.study.training.repeated_ids[name]
        return replace(self._promise(rows, predicted, ids[rows]), group_name=name)

    def _promise(self, rows: Array, predicted: Array, labels: Array | None) -> Promise:
        table = self.study.training
        losses = Losses.of(self.study.family, table.y[rows], predicted, self.unit)
        weights = table.weights[rows]
        return Promise(deviance=Mean.of(losses.deviances, weights, labels), root=Mean.of(losses.roots, weights, labels))
