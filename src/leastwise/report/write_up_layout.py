"""How a write-up is printed: its sentences and tables, in order."""

from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from leastwise.evaluation.tabulate import figure
from leastwise.methods.linear.inference import CLASSICAL, HC3, Test

if TYPE_CHECKING:
    from leastwise.report.write_up import WriteUp

_Row: TypeAlias = dict[str, object]
Section: TypeAlias = str | list[_Row]  # a paragraph or a table

_SMALLEST_P_SHOWN = 1e-4
_SIGNIFICANT = 0.05  # the customary level, at which a check gets a remark
_COLLINEAR = 30  # the customary limit for a condition number


def write_up_sections(fit: "WriteUp", *, f_denominator_df: float, show_term_tests: bool) -> list[Section]:
    sections: list[Section] = [_heading(fit), _coefficient_table(fit), _fit_sentences(fit, f_denominator_df)]
    if show_term_tests:
        sections.append("Type II tests: each term after all the terms that do not contain it.")
        sections.append(_term_table(fit))
    sections.append(_check_table(fit))
    sections.append(_influence_table(fit))
    if fit.aliased:
        sections.append(f"Aliased, as combinations of earlier terms: {', '.join(fit.aliased)}.")
    return [*sections, *fit.notes]


def _heading(fit: "WriteUp") -> str:
    errors = "HC3" if fit.errors == HC3 else fit.errors
    heading = f"Least squares for {fit.target}: {fit.rows:,} rows, {errors} standard errors"
    if fit.weight_kind:
        heading += f", {fit.weight_kind} weights"
    return heading


def _coefficient_table(fit: "WriteUp") -> list[_Row]:
    lower_percentile = f"{50 * (1 - fit.level):g}%"
    upper_percentile = f"{50 * (1 + fit.level):g}%"
    table = []
    for index, name in enumerate(fit.names):
        estimate = fit.coef[index]
        t = fit.t[index]
        lower, upper = fit.conf_int[index]
        row: _Row = {
            "term": name,
            "estimate": "aliased" if np.isnan(estimate) else figure(estimate, digits=5),
            "std. error": fit.standard_errors[index],
            "t": "-" if np.isnan(t) else f"{t:.2f}",
            "p": _write_p(fit.p_values[index]),
            lower_percentile: lower,
            upper_percentile: upper,
            "VIF": figure(fit.vif[index], digits=3),
        }
        table.append(row)
    return table


def _fit_sentences(fit: "WriteUp", f_denominator_df: float) -> str:
    r2 = f"R² {figure(fit.r2)}, adjusted {figure(fit.adjusted_r2)}."
    noise = f"Residual standard error {figure(fit.residual_se)} on {fit.df_residual:,} degrees of freedom."
    test = fit.f_test
    f_test = f"F({test.df}, {f_denominator_df:,.0f}) = {figure(test.statistic)}, p {_write_p(test.p_value)}."
    criteria = f"AIC {fit.aic:,.1f}, BIC {fit.bic:,.1f}."
    return f"{r2} {noise}\n{f_test} {criteria}"


def _term_table(fit: "WriteUp") -> list[_Row]:
    return [
        {"term": name, "df": test.df, "F": test.statistic, "p": _write_p(test.p_value)}
        for name, test in fit.term_tests.items()
    ]


def _check_table(fit: "WriteUp") -> list[_Row]:
    unequal = "unequal; use HC3 errors" if fit.errors == CLASSICAL else "unequal"
    related = "neighbouring rows' errors are related"
    collinear = "collinear columns" if fit.condition_number > _COLLINEAR else ""
    return [
        _test_row("constant variance (Breusch-Pagan)", fit.breusch_pagan, if_significant=unequal),
        _test_row("autocorrelation (Breusch-Godfrey)", fit.breusch_godfrey, if_significant=related),
        _check_row("Durbin-Watson", fit.durbin_watson),
        _check_row("condition number", fit.condition_number, reading=collinear),
    ]


def _test_row(check: str, test: Test, if_significant: str) -> _Row:
    reading = if_significant if test.p_value < _SIGNIFICANT else ""
    return _check_row(check, test.statistic, p=_write_p(test.p_value), reading=reading)


def _check_row(check: str, statistic: float, p: str = "", reading: str = "") -> _Row:
    return {"check": check, "statistic": statistic, "p": p, "reading": reading}


def _influence_table(fit: "WriteUp") -> list[_Row]:
    return [
        {
            "most influential": f"row {row['row']:,}",
            "residual": row["residual"],
            "leverage": row["leverage"],
            "Cook's distance": row["cooks_distance"],
        }
        for row in fit.influential_rows()
    ]


def _write_p(value: float) -> str:
    if np.isnan(value):
        return "-"
    if value < _SMALLEST_P_SHOWN:
        return f"<{_SMALLEST_P_SHOWN}"
    return f"{value:.4f}"
