"""The write-up of a least-squares fit with absorbed fixed effects."""

from typing import Any

import numpy as np

from leastwise.methods.linear.inference import FittedMean, Inference, Test
from leastwise.report.write_up import WriteUp
from leastwise.report.write_up_effects import WithEffects
from leastwise.report.write_up_layout import Section, absorbed_sections


class AbsorbedWriteUp(WithEffects, WriteUp):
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

    _own_attributes = (*WriteUp._own_attributes, "within_r2")

    def _take_fit(self, inference: Inference) -> None:
        super()._take_fit(inference)
        self.within_r2 = 1 - inference.squared_error / inference.total_squares if inference.total_squares else np.nan

    def _test_residuals(self, inference: Inference) -> None:
        super()._test_residuals(inference)
        self.breusch_pagan = Test.undefined(df=0)

    def _mean_at(self, rows: Any) -> FittedMean:
        return self._predictor_at(self._of_new.read(rows))

    def _sections(self) -> list[Section]:
        return absorbed_sections(self, self._inference, show_term_tests=self._shows_term_tests)
