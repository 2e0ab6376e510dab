"""A generalised linear model's uncertainty, which is that of its last least-squares problem."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from leastwise.methods.families.binomial import Binomial
from leastwise.methods.families.tweedie import Poisson
from leastwise.methods.glm.likelihoods import log_likelihoods
from leastwise.methods.glm.observed import Observed
from leastwise.methods.linear import sandwich
from leastwise.methods.linear.assumptions import CLASSICAL, CLUSTERED, Assumptions
from leastwise.methods.linear.inference import Inference, Test
from leastwise.methods.panel.inference import AbsorbedInference
from leastwise.runtime.arrays import Array

# Of a row's expected curvature: too little to change an error, and enough to keep the working response's digits.
_LEAST_CURVATURE = 1e-8


class GlmInference(Inference):
    """The regression of the working response at the best `predictor`. Its `variance` is the dispersion.

    Classical errors rest on the expected curvature of the deviance. Robust ones, which do not trust the family, rest
    on the observed curvature. The two differ only for the gamma and Tweedie families.
    """

    def __init__(
        self, X: Array, observed: Observed, predictor: Array, *, assumptions: Assumptions, **design: Any
    ) -> None:
        """`design` has the other keywords of the least-squares fit."""
        self.observed = observed
        self.predictor = predictor
        self.means = observed.means(predictor)
        self.estimates_dispersion = not isinstance(observed.family, Poisson | Binomial)

        if assumptions.errors == CLASSICAL:
            working = observed.glm.expected_working(observed.y, self.means, observed.weights)
        else:
            working = observed.glm.working(observed.y, self.means, observed.weights, least_share=_LEAST_CURVATURE)
        super().__init__(
            X,
            predictor + working.residuals,
            working.weights,
            row_numbers=observed.row_numbers,
            assumptions=assumptions,
            **design,
        )

    @property
    def given_weights(self) -> Array:
        return self.observed.weights

    @property
    def _trusts_unit_dispersion(self) -> bool:
        return self.errors == CLASSICAL and not self.estimates_dispersion

    def _measure_noise(self) -> None:
        """The `squared_error` is Pearson's chi-squared."""
        if not self._trusts_unit_dispersion or self.df_residual < 0:  # otherwise even a saturated model has errors
            self._require_spare_rows()
        self.squared_error = float(self.counts @ self.scaled_residuals**2)
        self.variance = self.squared_error / self.df_residual if self.estimates_dispersion else 1.0

    @property
    def expected_precision(self) -> Array:
        return self.given_precision * self.observed.glm.information(self.means)

    @property
    def scaled_residuals(self) -> Array:
        """Pearson's."""
        variances = self.observed.family.variance(self.means) / self.given_precision
        return (self.observed.y - self.means) / np.sqrt(variances)

    @property
    def _can_test(self) -> bool:
        return self._trusts_unit_dispersion or bool(np.ptp(self.observed.rates))

    def _meat(self) -> sandwich.Meat:
        """With a known dispersion tests use the normal distribution, unless the errors rest on groups of rows."""
        meat = super()._meat()
        rests_on_groups = self.errors == CLUSTERED or meat.df != self.df_residual
        return meat if self.estimates_dispersion or rests_on_groups else replace(meat, df=np.inf)

    def _wald_test(self, span: Array) -> Test:
        """Chi-squared, if F would have infinite degrees of freedom."""
        test = super()._wald_test(span)
        if np.isfinite(self.df):
            return test
        statistic = test.statistic * test.df
        return Test(statistic=statistic, df=test.df, p_value=float(special.chdtrc(test.df, statistic)))

    @property
    def given_precision(self) -> Array:
        """Each row's given weight, unless that counts rows."""
        return self.observed.weights / self.counts

    @property
    def can_show_overdispersion(self) -> bool:
        """One trial's variance follows from its mean, whatever the model leaves out."""
        if isinstance(self.observed.family, Binomial):
            return bool((self.given_precision > 1).any())
        return not self.estimates_dispersion

    def log_likelihood(self) -> float:
        observed = self.observed
        of_rows = log_likelihoods(
            observed.family, observed.y, self.means, precision=self.given_precision, dispersion=self.variance
        )
        return float(self.counts @ of_rows)


class AbsorbedGlmInference(GlmInference, AbsorbedInference):
    """The same with fixed effects, which are absorbed under the working weights."""
