"""The fixed effects of a write-up: their values, and what must be said of them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from leastwise.methods.linear.inference import FittedMean, Inference, Test
from leastwise.methods.panel.groups import Groups
from leastwise.methods.panel.inference import AbsorbedInference
from leastwise.model.summary import plain
from leastwise.report.write_up_base import BaseWriteUp
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.table.formulas.design import Design
from leastwise.table.formulas.ids import Grouping
from leastwise.table.formulas.new_rows import NewDesign
from leastwise.table.names import listing

_PLAIN_ATTRIBUTES = ("levels", "singletons", "absorbed", "converged")


class WithEffects(BaseWriteUp):
    """What any write-up gains and loses by fixed effects. It goes before that write-up among a class's bases."""

    _inference: AbsorbedInference

    def __init__(
        self, inference: AbsorbedInference, design: Design, *, level: float, term_tests: Mapping[str, Test]
    ) -> None:
        notes = _notes_on_effects(design.effects, inference.assumptions.clusters, design.n_singletons)
        super().__init__(
            inference,
            columns=design.names,
            target=design.target,
            design=design.of_new,
            level=level,
            term_tests=term_tests,
            notes=design.notes + notes,
        )
        self._of_new = design.of_new
        self.levels = {effect.name: effect.groups.count for effect in design.effects}
        self.singletons = design.n_singletons
        self.absorbed = [self.names[index] for index in np.flatnonzero(inference.is_absorbed)]
        self.converged = inference.converged

    def _test_residuals(self, inference: Inference) -> None:
        """Absorbing relates the residuals of a level, and shrinks those of a small one, so the tests mislead."""
        self.durbin_watson = np.nan
        self.breusch_godfrey = Test.undefined(df=0)

    @cached_property
    def fixed_effects(self) -> dict[str, pd.Series]:
        """Each effect's value by level. The first takes the constant, and the others are 0 at their first levels."""
        return _labelled_effects(self._of_new.effects, self._inference.fixed_effects())

    def _predictor_at(self, new: NewDesign) -> FittedMean:
        """Its standard error would need the covariance of the effects."""
        with threads.limit():
            value = self._inference.predict_at(new.X, new.levels)
        return FittedMean(value=value, standard_error=np.full(len(value), np.nan))

    def _written_predictor(self) -> str:
        effects = " + ".join(f"effect[{name}]" for name in self.levels)
        return effects + super()._written_predictor().removeprefix("0")

    def influential_rows(self, count: int = 3) -> list[dict[str, float]]:
        return super().influential_rows(count) if len(self.levels) == 1 else []

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | plain({name: getattr(self, name) for name in _PLAIN_ATTRIBUTES})


def _labelled_effects(effects: Sequence[Grouping], values: Sequence[Array]) -> dict[str, pd.Series]:
    """Sorted by label. The first effect takes the constant, and each of the others is 0 at its first level."""
    first, *others = (
        pd.Series(own, index=effect.labels(), name=effect.name).sort_index()
        for effect, own in zip(effects, values, strict=True)
    )
    constant = np.sum([series.iloc[0] for series in others])
    return {str(series.name): series for series in [first + constant, *(one - one.iloc[0] for one in others)]}


def _notes_on_effects(effects: Sequence[Grouping], clusters: Sequence[Groups], n_singletons: int) -> list[str]:
    notes = []
    if n_singletons:
        notes.append(f"Singletons, rows alone in a level of a fixed effect, are left out: {n_singletons:,}.")
    counting = "Singletons and degrees of freedom follow fixest: each effect counts its levels less one"
    if len(effects) > 1:
        counting += ", even if more are redundant"
    nested = [effect.name for effect in effects if any(map(effect.groups.is_nested_in, clusters))]
    if nested:
        counting += f". The clusters' correction does not count those nested in them: {listing(nested)}"
    return [*notes, f"{counting}."]
