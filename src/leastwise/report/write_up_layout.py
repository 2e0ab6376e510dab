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

_Row: TypeAlias = dict[str, object]
Section: TypeAlias = str | list[_Row]  # a paragraph or a table

_SMALLEST_P_SHOWN = 1e-4
_SIGNIFICANT = 0.05  # the customary level, at which a check gets a remark
_COLLINEAR = 30  # the customary limit for a condition number


def write_up_sections(fit: "WriteUp", inference: Inference, *, show_term_tests: bool) -> list[Section]:
    r2 = f"R² {figure(fit.r2)}, adjusted {figure(fit.adjusted_r2)}."
    return [
        _heading(fit, inference),
        _coefficient_table(fit),
        f"{r2} {_fit_sentences(fit, inference.df)}",
        *(_term_tests(fit) if show_term_tests else []),
        _check_table(fit),
        _influence_table(fit),
        *_naming("Aliased, as combinations of earlier terms", fit.aliased),
        *fit.notes,
    ]


def absorbed_sections(fit: "AbsorbedWriteUp", inference: Inference, *, show_term_tests: bool) -> list[Section]:
    effects = ", ".join(f"{name} ({count:,} levels)" for name, count in fit.levels.items())
    r2 = f"R² {figure(fit.r2)}, adjusted {figure(fit.adjusted_r2)}, within {figure(fit.within_r2)}."
    influence = _influence_table(fit)
    left_out = "The tests of constant variance and autocorrelation do not hold with fixed effects, and are left out."
    if not influence:
        left_out += " So are leverage and Cook's distance, which are not known with several."
    aliased = [name for name in fit.aliased if name not in fit.absorbed]
    return [
        f"{_heading(fit, inference)}\nFixed effects: {effects}",
        _coefficient_table(fit, absorbed=fit.absorbed),
        f"{r2} {_fit_sentences(fit, inference.df)}",
        *(_term_tests(fit) if show_term_tests else []),
        [_condition_row(fit)],
        *([influence] if influence else []),
        *_naming("Absorbed, as combinations of the fixed effects", fit.absorbed),
        *_naming("Aliased, as combinations of earlier terms and the fixed effects", aliased),
        *fit.notes,
        f"F, the VIFs and the condition number are of what the effects leave of the columns. {left_out}",
        "Predictions have no intervals, which would need the errors of the effects.",
    ]


def _naming(what: str, names: list[str]) -> list[Section]:
    return [f"{what}: {', '.join(names)}."] if names else []


def _heading(fit: "WriteUp", inference: Inference) -> str:
    heading = f"Least squares for {fit.target}: {fit.rows:,} rows, {describe_errors(inference.assumptions, fit.lags)}"
    if fit.weight_kind:
        heading += f", {fit.weight_kind} weights"
    return heading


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


def _coefficient_table(fit: "WriteUp", absorbed: Collection[str] = ()) -> list[_Row]:
    lower_percentile = f"{50 * (1 - fit.level):g}%"
    upper_percentile = f"{50 * (1 + fit.level):g}%"
    table = []
    for index, name in enumerate(fit.names):
        estimate = fit.coef[index]
        t = fit.t[index]
        lower, upper = fit.conf_int[index]
        why_missing = "absorbed" if name in absorbed else "aliased"
        row: _Row = {
            "term": name,
            "estimate": why_missing if np.isnan(estimate) else figure(estimate, digits=5),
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
    noise = f"Residual standard error {figure(fit.residual_se)} on {fit.df_residual:,} degrees of freedom."
    test = fit.f_test
    f_test = f"F({test.df}, {f_denominator_df:,.0f}) = {figure(test.statistic)}, p {_write_p(test.p_value)}."
    criteria = f"AIC {fit.aic:,.1f}, BIC {fit.bic:,.1f}."
    return f"{noise}\n{f_test} {criteria}"


def _term_tests(fit: "WriteUp") -> list[Section]:
    table: list[_Row] = [
        {"term": name, "df": test.df, "F": test.statistic, "p": _write_p(test.p_value)}
        for name, test in fit.term_tests.items()
    ]
    return ["Type II tests: each term after all the terms that do not contain it.", table]


def _check_table(fit: "WriteUp") -> list[_Row]:
    unequal = "unequal; use HC3 errors" if fit.errors == CLASSICAL else "unequal"
    related = "neighbouring rows' errors are related"
    if fit.errors in (CLASSICAL, HC3):
        related += "; use --errors hac"
    return [
        _test_row("constant variance (Breusch-Pagan)", fit.breusch_pagan, if_significant=unequal),
        _test_row("autocorrelation (Breusch-Godfrey)", fit.breusch_godfrey, if_significant=related),
        _check_row("Durbin-Watson", fit.durbin_watson),
        _condition_row(fit),
    ]


def _condition_row(fit: "WriteUp") -> _Row:
    collinear = "collinear columns" if fit.condition_number > _COLLINEAR else ""
    return _check_row("condition number", fit.condition_number, reading=collinear)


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
