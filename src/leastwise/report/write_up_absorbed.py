"""The write-up of a least-squares fit with absorbed fixed effects."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from leastwise.methods.linear.inference import FittedMean, Inference, Test
from leastwise.methods.linear.model import write_sum
from leastwise.methods.panel.inference import AbsorbedInference
from leastwise.model.summary import plain
from leastwise.report.write_up import WriteUp
from leastwise.report.write_up_effects import labelled_effects, notes_on_effects
from leastwise.report.write_up_layout import Section, absorbed_sections
from leastwise.runtime import threads
from leastwise.table.formulas.design import Design

_PLAIN_ATTRIBUTES = ("within_r2", "levels", "singletons", "absorbed", "converged")


class AbsorbedWriteUp(WriteUp):
    """A `WriteUp` with no intercept, whose predictions have no intervals and whose residuals are not tested.

    Attributes
    ----------
    within_r2 : float
        The share that the terms explain of what the fixed effects leave of the target.
    levels : dict of str to int
        The number of levels of each fixed effect.
    singletons : int
        The number of rows that were left out for being alone in a level.
    absorbed : list of str
        The coefficients whose columns the fixed effects explain wholly. They are among the `aliased`.
    converged : bool
        Whether the fixed effects were found to full accuracy.
    """

    _inference: AbsorbedInference

    def __init__(
        self, inference: AbsorbedInference, design: Design, *, level: float, term_tests: Mapping[str, Test]
    ) -> None:
        notes = notes_on_effects(design.effects, inference.assumptions.clusters, design.n_singletons)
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
        self.within_r2 = 1 - inference.squared_error / inference.total_squares if inference.total_squares else np.nan
        self.levels = {effect.name: effect.groups.count for effect in design.effects}
        self.singletons = design.n_singletons
        self.absorbed = [self.names[index] for index in np.flatnonzero(inference.is_absorbed)]
        self.converged = inference.converged

    def _test_residuals(self, inference: Inference) -> None:
        """Absorbing relates the residuals of a level, and shrinks those of a small one, so the tests mislead."""
        self.durbin_watson = np.nan
        self.breusch_pagan = Test.undefined(df=0)
        self.breusch_godfrey = Test.undefined(df=0)

    @cached_property
    def fixed_effects(self) -> dict[str, pd.Series]:
        """Each effect's value by level. The first takes the constant, and the others are 0 at their first levels."""
        return labelled_effects(self._of_new.effects, self._inference.fixed_effects())

    def _mean_at(self, rows: Any) -> FittedMean:
        """Its standard error would need the covariance of the effects."""
        with threads.limit():
            value = self._inference.predict_at(*self._of_new.with_levels(rows))
        return FittedMean(value=value, standard_error=np.full(len(value), np.nan))

    def equation(self) -> str:
        effects = " + ".join(f"effect[{name}]" for name in self.levels)
        slopes = write_sum(0.0, np.nan_to_num(self.coef), self.names).removeprefix("0")
        return f"{self.target} = {effects}{slopes}"

    def influential_rows(self, count: int = 3) -> list[dict[str, float]]:
        return super().influential_rows(count) if len(self.levels) == 1 else []

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | plain({name: getattr(self, name) for name in _PLAIN_ATTRIBUTES})

    def _sections(self) -> list[Section]:
        return absorbed_sections(self, self._inference, show_term_tests=self._shows_term_tests)
