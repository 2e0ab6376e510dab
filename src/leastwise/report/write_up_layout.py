"""How a write-up is printed: its sentences and tables, in order."""

from collections.abc import Collection
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from leastwise.evaluation.tabulate import figure
from leastwise.methods.linear.assumptions import CLASSICAL, CLUSTERED, HAC, HC3, Assumptions
from leastwise.methods.linear.inference import Inference, Test
from leastwise.methods.panel.groups import Groups

if TYPE_CHECKING:
    from leastwise.report.write_up import WriteUp
    from leastwise.report.write_up_absorbed import AbsorbedWriteUp
    from leastwise.report.write_up_base import BaseWriteUp
    from leastwise.report.write_up_effects import WithEffects

Row: TypeAlias = dict[str, object]
Section: TypeAlias = str | list[Row]  # a paragraph or a table

_SMALLEST_P_SHOWN = 1e-4
SIGNIFICANT = 0.05  # the customary level, at which a check gets a remark
_COLLINEAR = 30  # the customary limit for a condition number

NO_INTERVALS = "Predictions have no intervals, which would need the errors of the effects."


def write_up_sections(fit: "WriteUp", inference: Inference, *, show_term_tests: bool) -> list[Section]:
    r2 = f"R² {figure(fit.r2)}, adjusted {figure(fit.adjusted_r2)}."
    return [
        heading(fit, inference),
        coefficient_table(fit),
        f"{r2} {_fit_sentences(fit, inference.df)}",
        *(term_tests(fit) if show_term_tests else []),
        _check_table(fit),
        influence_table(fit),
        *naming_aliased(fit),
        *fit.notes,
    ]


def absorbed_sections(fit: "AbsorbedWriteUp", inference: Inference, *, show_term_tests: bool) -> list[Section]:
    r2 = f"R² {figure(fit.r2)}, adjusted {figure(fit.adjusted_r2)}, within {figure(fit.within_r2)}."
    influence = influence_table(fit)
    left_out = "The tests of constant variance and autocorrelation do not hold with fixed effects, and are left out."
    if not influence:
        left_out += " So are leverage and Cook's distance, which are not known with several."
    return [
        f"{heading(fit, inference)}\n{effects_line(fit)}",
        coefficient_table(fit, absorbed=fit.absorbed),
        f"{r2} {_fit_sentences(fit, inference.df)}",
        *(term_tests(fit) if show_term_tests else []),
        [condition_row(fit)],
        *([influence] if influence else []),
        *naming_absorbed(fit),
        *fit.notes,
        f"F, the VIFs and the condition number are of what the effects leave of the columns. {left_out}",
        NO_INTERVALS,
    ]


def _naming(what: str, names: list[str]) -> list[Section]:
    return [f"{what}: {', '.join(names)}."] if names else []


def heading(fit: "BaseWriteUp", inference: Inference, method: str = "Least squares") -> str:
    parts = [f"{fit.rows:,} rows", describe_errors(inference.assumptions, fit.lags)]
    if fit.weight_kind:
        parts.append(f"{fit.weight_kind} weights")
    return f"{method} for {fit.target}: {', '.join(parts)}"


def effects_line(fit: "WithEffects") -> str:
    return "Fixed effects: " + ", ".join(f"{name} ({count:,} levels)" for name, count in fit.levels.items())


def naming_aliased(fit: "BaseWriteUp") -> list[Section]:
    return _naming("Aliased, as combinations of earlier terms", fit.aliased)


def naming_absorbed(fit: "WithEffects") -> list[Section]:
    aliased = [name for name in fit.aliased if name not in fit.absorbed]
    return [
        *_naming("Absorbed, as combinations of the fixed effects", fit.absorbed),
        *_naming("Aliased, as combinations of earlier terms and the fixed effects", aliased),
    ]


def describe_errors(assumptions: Assumptions, lags: int | None) -> str:
    if assumptions.errors == HAC:
        return _describe_newey_west(assumptions.periods, lags)
    if assumptions.errors == CLUSTERED and len(assumptions.clusters) > 1:
        first, second = assumptions.clusters
        return f"two-way clustered standard errors ({first.count:,} and {second.count:,} clusters)"
    return f"{'HC3' if assumptions.errors == HC3 else assumptions.errors} standard errors"


def _describe_newey_west(periods: Groups | None, lags: int | None) -> str:
    reach = "1 lag" if lags == 1 else f"{lags} lags"
    if periods is None:
        return f"Newey-West standard errors ({reach}, in the order of the rows)"
    name = "Newey-West" if periods.count == len(periods.codes) else "Driscoll-Kraay"
    return f"{name} standard errors ({reach}, over {periods.count:,} periods)"


def percentiles(level: float) -> tuple[str, str]:
    return f"{50 * (1 - level):g}%", f"{50 * (1 + level):g}%"


def coefficient_table(fit: "BaseWriteUp", absorbed: Collection[str] = (), statistic: str = "t") -> list[Row]:
    lower_percentile, upper_percentile = percentiles(fit.level)
    table = []
    for index, name in enumerate(fit.names):
        estimate = fit.coef[index]
        t = fit.t[index]
        lower, upper = fit.conf_int[index]
        why_missing = "absorbed" if name in absorbed else "aliased"
        row: Row = {
            "term": name,
            "estimate": why_missing if np.isnan(estimate) else figure(estimate, digits=5),
            "std. error": fit.standard_errors[index],
            statistic: "-" if np.isnan(t) else f"{t:.2f}",
            "p": write_p(fit.p_values[index]),
            lower_percentile: lower,
            upper_percentile: upper,
            "VIF": figure(fit.vif[index], digits=3),
        }
        table.append(row)
    return table


def _fit_sentences(fit: "WriteUp", f_denominator_df: float) -> str:
    noise = f"Residual standard error {figure(fit.residual_se)} on {fit.df_residual:,} degrees of freedom."
    return f"{noise}\n{f_sentence(fit.f_test, f_denominator_df)} {criteria(fit)}"


def f_sentence(test: Test, denominator_df: float) -> str:
    return f"F({test.df}, {denominator_df:,.0f}) = {figure(test.statistic)}, p {write_p(test.p_value)}."


def criteria(fit: "BaseWriteUp") -> str:
    return f"AIC {fit.aic:,.1f}, BIC {fit.bic:,.1f}."


def term_tests(fit: "BaseWriteUp", statistic: str = "F") -> list[Section]:
    table: list[Row] = [
        {"term": name, "df": test.df, statistic: test.statistic, "p": write_p(test.p_value)}
        for name, test in fit.term_tests.items()
    ]
    return ["Type II tests: each term after all the terms that do not contain it.", table]


def _check_table(fit: "WriteUp") -> list[Row]:
    unequal = "unequal; use HC3 errors" if fit.errors == CLASSICAL else "unequal"
    return [
        _test_row("constant variance (Breusch-Pagan)", fit.breusch_pagan, if_significant=unequal),
        *autocorrelation_rows(fit),
        condition_row(fit),
    ]


def autocorrelation_rows(fit: "BaseWriteUp") -> list[Row]:
    related = "neighbouring rows' errors are related"
    if fit.errors in (CLASSICAL, HC3):
        related += "; use --errors hac"
    return [
        _test_row("autocorrelation (Breusch-Godfrey)", fit.breusch_godfrey, if_significant=related),
        check_row("Durbin-Watson", fit.durbin_watson),
    ]


def condition_row(fit: "BaseWriteUp") -> Row:
    collinear = "collinear columns" if fit.condition_number > _COLLINEAR else ""
    return check_row("condition number", fit.condition_number, reading=collinear)


def _test_row(check: str, test: Test, if_significant: str) -> Row:
    reading = if_significant if test.p_value < SIGNIFICANT else ""
    return check_row(check, test.statistic, p=write_p(test.p_value), reading=reading)


def check_row(check: str, statistic: float, p: str = "", reading: str = "") -> Row:
    return {"check": check, "statistic": statistic, "p": p, "reading": reading}


def influence_table(fit: "BaseWriteUp") -> list[Row]:
    return [
        {
            "most influential": f"row {row['row']:,}",
            "residual": row["residual"],
            "leverage": row["leverage"],
            "Cook's distance": row["cooks_distance"],
        }
        for row in fit.influential_rows()
    ]


def write_p(value: float) -> str:
    if np.isnan(value):
        return "-"
    if value < _SMALLEST_P_SHOWN:
        return f"<{_SMALLEST_P_SHOWN}"
    return f"{value:.4f}"
