"""A statistician's write-up of a generalised linear model."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from scipy import special

from leastwise.methods.families.tweedie import TWEEDIE, Tweedie
from leastwise.methods.glm.inference import AbsorbedGlmInference, GlmInference
from leastwise.methods.linear.inference import FittedMean, Test
from leastwise.report.predictions import Predictions
from leastwise.report.write_up_base import BaseWriteUp
from leastwise.report.write_up_effects import WithEffects
from leastwise.report.write_up_glm_layout import absorbed_glm_sections, glm_sections
from leastwise.report.write_up_layout import SIGNIFICANT, Section
from leastwise.table.formulas.design import Design
from leastwise.table.formulas.new_rows import NewDesign, NewRows
from leastwise.table.inputs import TableLike

# In a long table any excess is significant. This much makes classical errors 5% too small.
_NOTABLE_DISPERSION = 1.1


class GlmWriteUp(BaseWriteUp):
    """What `glm` returns. Its coefficients, errors and tests of terms are named as in the write-up of `ols`.

    Attributes
    ----------
    family : str
        Its name.
    power : float or None
        Of the tweedie family.
    exposure : str or None
        The column's name.
    ratios : ndarray of shape (n_coefs,)
        The exponentials of `coef`: the factors on the mean, or for the binomial family on the odds.
    ratio_conf_int : ndarray of shape (n_coefs, 2)
        Their confidence intervals.
    deviance, null_deviance : float
        Of the fit, and of one with only an intercept and the exposure.
    dispersion : float
        Pearson's chi-squared over `df_residual` if `dispersion_is_estimated`, and otherwise 1.
    dispersion_is_estimated : bool
        It is for the gamma and tweedie families.
    pearson_test : Test
        That the dispersion is 1. It has no p-value where the dispersion is estimated, or each row is one trial.
    overdispersed : bool
        Whether that test finds the dispersion well above 1.
    log_likelihood, aic, bic : float
        NaN for counts or successes that are not whole. AIC and BIC do not count the dispersion or the power.
    wald_test : Test
        Of the whole model. It and `term_tests` are chi-squared where `t` is normal, and otherwise F.
    fitted, residuals : ndarray
        Each row's mean, and its target less that.
    """

    _inference: GlmInference
    _design: NewRows
    _own_attributes: ClassVar[tuple[str, ...]] = (
        "family",
        "power",
        "exposure",
        "dispersion_is_estimated",
        "overdispersed",
    )
    _own_tests = ("wald_test", "pearson_test")

    def _take_fit(self, inference: GlmInference) -> None:
        observed = inference.observed
        family = observed.family
        self.family = family.name
        self.power = family.power if isinstance(family, Tweedie) and family.name == TWEEDIE.name else None
        self.exposure = self._design.exposure.name if self._design.exposure else None
        with np.errstate(over="ignore"):
            self.ratios = np.exp(self.coef)
            self.ratio_conf_int = np.exp(self.conf_int)

        self.fitted = inference.means
        self.residuals = observed.y - inference.means
        self.deviance = observed.deviance(inference.means)
        self.null_deviance = observed.deviance(observed.null_means())
        self.log_likelihood = inference.log_likelihood()
        self.wald_test = inference.overall_test()

        self.dispersion = inference.variance
        self.dispersion_is_estimated = inference.estimates_dispersion
        self.pearson_test = _pearson_test(inference)
        is_notable = self.pearson_test.statistic > _NOTABLE_DISPERSION * self.df_residual
        self.overdispersed = is_notable and self.pearson_test.p_value < SIGNIFICANT

    def predict(self, rows: TableLike, level: float | None = None) -> Predictions:
        """Predict the means of new rows, with confidence intervals.

        Parameters
        ----------
        rows : table
            With the formula's columns, and the exposure if the fit had one.
        level : float, optional
            The intervals' coverage; by default the write-up's.

        Returns
        -------
        Predictions
            A dict of arrays: `prediction` and its `standard_error`, and `mean_lower` and `mean_upper`, which are
            found on the link's scale. All are NaN for a row with a gap, a level or combination that the fit never
            saw, or a value that a transform cannot take. With fixed effects there is only the `prediction`.
        """
        critical = self._inference.critical_value(self.level if level is None else level)
        link = self._inference.observed.family.link
        new = self._design.read(rows)
        predictor = self._predictor_at(new)
        margin = critical * predictor.standard_error
        exposure = 1.0 if new.exposure is None else new.exposure
        rate = link.mean(predictor.value)
        return Predictions(
            prediction=exposure * rate,
            standard_error=exposure * link.slope(rate) * predictor.standard_error,
            mean_lower=exposure * link.mean(predictor.value - margin),
            mean_upper=exposure * link.mean(predictor.value + margin),
        )

    def _predictor_at(self, new: NewDesign) -> FittedMean:
        return self._inference.predict(new.X)

    def records(self) -> list[dict[str, object]]:
        """The table of coefficients.

        Returns
        -------
        list of dict
            As for `ols`, with `ratio`, `ratio_lower` and `ratio_upper`.
        """
        parts = zip(super().records(), self.ratios, self.ratio_conf_int, strict=True)
        return [
            record | {"ratio": ratio, "ratio_lower": lower, "ratio_upper": upper}
            for record, ratio, (lower, upper) in parts
        ]

    def _written_mean(self) -> str:
        function = self._inference.observed.family.link.name.removesuffix(" link")
        per_unit = f" / {self.exposure}" if self.exposure else ""
        return f"{function}(E[{self.target}]{per_unit})"

    def _sections(self) -> list[Section]:
        return glm_sections(self, self._inference, show_term_tests=self._shows_term_tests)


class AbsorbedGlmWriteUp(WithEffects, GlmWriteUp):
    """A Poisson `GlmWriteUp` with `levels`, `singletons`, `absorbed`, `converged` and `fixed_effects`, as in `ols`.

    Attributes
    ----------
    all_zero_rows : int
        The number of rows that were left out for being in a level whose targets are all zero.
    """

    _inference: AbsorbedGlmInference
    _own_attributes = (*GlmWriteUp._own_attributes, "all_zero_rows")

    def __init__(
        self, inference: AbsorbedGlmInference, design: Design, *, level: float, term_tests: Mapping[str, Test]
    ) -> None:
        super().__init__(inference, design, level=level, term_tests=term_tests)
        self.all_zero_rows = design.n_all_zero
        if self.all_zero_rows:
            note = f"Rows in a level whose targets are all 0 are left out: {self.all_zero_rows:,}."
            self.notes.insert(len(design.notes), note)

    def _sections(self) -> list[Section]:
        return absorbed_glm_sections(self, self._inference, show_term_tests=self._shows_term_tests)


def _pearson_test(inference: GlmInference) -> Test:
    df = int(inference.df_residual)
    p_value = special.chdtrc(df, inference.squared_error) if df and inference.can_show_overdispersion else np.nan
    return Test(statistic=inference.squared_error, df=df, p_value=float(p_value))
