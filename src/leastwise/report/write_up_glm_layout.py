"""How the write-up of a generalised linear model is printed."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from leastwise.evaluation.tabulate import figure
from leastwise.methods.families.binomial import BINOMIAL
from leastwise.methods.families.tweedie import POISSON
from leastwise.methods.glm.inference import GlmInference
from leastwise.methods.linear.assumptions import CLASSICAL
from leastwise.report import write_up_layout as layout
from leastwise.report.write_up_layout import Row, Section

if TYPE_CHECKING:
    from leastwise.report.write_up_glm import AbsorbedGlmWriteUp, GlmWriteUp

_RATIOS = {POISSON.name: "rate ratio", BINOMIAL.name: "odds ratio"}
_UNCORRECTED = "The errors are those of a fit with dummies. By default fixest's are larger, by √((n - 1) / (n - k))."


def glm_sections(fit: "GlmWriteUp", inference: GlmInference, *, show_term_tests: bool) -> list[Section]:
    checks = [*layout.autocorrelation_rows(fit), layout.condition_row(fit)]
    return [
        _heading(fit, inference),
        *_estimates(fit, inference, show_term_tests, robust="--errors hc3, or --cluster"),
        *([checks, layout.influence_table(fit)] if fit.df_residual else []),  # a saturated fit has no residuals
        *layout.naming_aliased(fit),
        *fit.notes,
    ]


def absorbed_glm_sections(
    fit: "AbsorbedGlmWriteUp", inference: GlmInference, *, show_term_tests: bool
) -> list[Section]:
    influence = layout.influence_table(fit)
    return [
        f"{_heading(fit, inference)}\n{layout.effects_line(fit)}",
        *_estimates(fit, inference, show_term_tests, robust="--cluster", absorbed=fit.absorbed),
        [layout.condition_row(fit)],
        *([influence] if influence else []),
        *layout.naming_absorbed(fit),
        *fit.notes,
        "The test of the whole model, the VIFs and the condition number are of what the effects leave of the columns.",
        layout.NO_INTERVALS,
        *([_UNCORRECTED] if fit.errors == CLASSICAL else []),
    ]


def _heading(fit: "GlmWriteUp", inference: GlmInference) -> str:
    details = [inference.observed.family.link.name]
    if fit.power:
        details.append(f"power {fit.power:g}")
    if fit.exposure:
        details.append(f"exposure {fit.exposure}")
    return layout.heading(fit, inference, method=f"{fit.family.capitalize()} regression ({', '.join(details)})")


def _estimates(
    fit: "GlmWriteUp", inference: GlmInference, show_term_tests: bool, robust: str, absorbed: Collection[str] = ()
) -> list[Section]:
    """`robust` names the options that would allow for a wrong variance."""
    is_normal = np.isinf(inference.df)
    ratios = _ratio_table(fit, first=int(inference.intercept))
    sentences = [
        f"Deviance {figure(fit.deviance)} on {fit.df_residual:,} degrees of freedom; "
        f"null deviance {figure(fit.null_deviance)}.",
        _dispersion(fit),
        _wald_sentence(fit, inference.df) + _likelihood(fit),
        *_doubts(fit, robust),
    ]
    return [
        layout.coefficient_table(fit, absorbed, statistic="z" if is_normal else "t"),
        *([ratios] if ratios else []),
        "\n".join(sentences),
        *(layout.term_tests(fit, statistic="χ²" if is_normal else "F") if show_term_tests else []),
    ]


def _ratio_table(fit: "GlmWriteUp", first: int) -> list[Row]:
    ratio = _RATIOS.get(fit.family, "ratio of means")
    lower, upper = layout.percentiles(fit.level)
    return [
        {"term": record["term"], ratio: record["ratio"], lower: record["ratio_lower"], upper: record["ratio_upper"]}
        for record in fit.records()[first:]
        if record["term"] not in fit.aliased
    ]


def _dispersion(fit: "GlmWriteUp") -> str:
    if fit.dispersion_is_estimated:
        return f"Dispersion {figure(fit.dispersion)}, estimated from Pearson's χ²."
    test = fit.pearson_test
    if np.isnan(test.p_value):
        return "Dispersion taken as 1."
    return f"Dispersion taken as 1; Pearson's χ² puts it at {figure(test.statistic / test.df, digits=3)}."


def _wald_sentence(fit: "GlmWriteUp", denominator_df: float) -> str:
    """With a space after it, or nothing if the model has only a constant."""
    test = fit.wald_test
    if not test.df:
        return ""
    if np.isfinite(denominator_df):
        return f"Wald {layout.f_sentence(test, denominator_df)} "
    return f"Wald χ²({test.df}) = {figure(test.statistic)}, p {layout.write_p(test.p_value)}. "


def _likelihood(fit: "GlmWriteUp") -> str:
    if not np.isnan(fit.log_likelihood):
        return f"Log-likelihood {fit.log_likelihood:,.1f}. {layout.criteria(fit)}"
    if fit.dispersion_is_estimated:
        return "The fit is perfect, so there is no likelihood."
    counted = "counts" if fit.family == POISSON.name else "successes and trials"
    return f"The {counted} are not all whole, so there is no likelihood."


def _doubts(fit: "GlmWriteUp", robust: str) -> list[str]:
    if fit.overdispersed and fit.errors != CLASSICAL:
        return ["The counts are overdispersed. These errors allow for that, but the likelihood does not."]
    if fit.overdispersed:
        factor = figure(np.sqrt(fit.pearson_test.statistic / fit.df_residual), digits=3)
        return [f"The counts are overdispersed, so the errors should be about {factor} times as large. Use {robust}."]
    if fit.errors == CLASSICAL and not fit.dispersion_is_estimated and np.isnan(fit.log_likelihood):
        return [f"Classical errors hold only for whole counts. Use {robust}."]
    return []
