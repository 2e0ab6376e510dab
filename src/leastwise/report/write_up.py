"""A statistician's write-up of a least-squares fit."""

import html
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from leastwise.errors import InputError
from leastwise.evaluation.tabulate import Tabular, as_html, as_text, figure, printable
from leastwise.methods.linear.inference import Inference, Test
from leastwise.methods.linear.model import write_sum
from leastwise.methods.linear.polynomial import Monomials
from leastwise.model.summary import plain
from leastwise.report.predictions import Predictions
from leastwise.runtime.arrays import Array
from leastwise.table.inputs import TableLike

_Table: TypeAlias = list[dict[str, object]]

_SMALLEST_P_SHOWN = 1e-4
_SIGNIFICANT = 0.05  # the customary level, at which a check gets a remark
_COLLINEAR = 30  # the customary limit for a condition number
_PLAIN_ATTRIBUTES = (
    "target",
    "rows",
    "errors",
    "weight_kind",
    "level",
    "df_model",
    "df_residual",
    "r2",
    "adjusted_r2",
    "residual_se",
    "log_likelihood",
    "aic",
    "bic",
    "condition_number",
    "durbin_watson",
    "aliased",
    "notes",
)


def infer(
    X: Array,
    y: Array,
    weights: Array,
    *,
    row_numbers: Array,
    intercept: bool,
    errors: str,
    cluster: ArrayLike | None,
    weight_kind: str | None,
    basis: Monomials | None = None,
) -> Inference:
    """Check the user's choices, and make the inference."""
    kind_of_errors = str(errors).lower()
    if kind_of_errors not in ("classical", "hc3"):
        raise InputError(f"errors must be 'classical' or 'hc3', not {errors!r}. For clustered errors give the cluster.")
    if cluster is not None and kind_of_errors == "hc3":
        raise InputError("Clustered errors cannot be combined with HC3.")
    frequency = weight_kind == "frequency"
    whole = (weights == np.rint(weights)).all()
    if weight_kind not in (None, "frequency", "precision") or (frequency and not whole):
        raise InputError("The weight kind must be 'precision', or 'frequency' with whole-number weights.")
    return Inference(
        X,
        y,
        weights,
        row_numbers=row_numbers,
        intercept=intercept,
        errors=kind_of_errors,
        clusters=None if cluster is None else _cluster_codes(np.asarray(cluster, object), rows=len(y)),
        frequency=frequency,
        basis=basis,
    )


def _cluster_codes(labels: Array, rows: int) -> Array:
    if labels.shape != (rows,):
        raise InputError("Clustered errors need one label for each row.")
    if pd.isna(labels).any():
        raise InputError("Some rows have no cluster label. Fill them in, or leave those rows out.")
    return np.unique_inverse(labels.astype(str)).inverse_indices


def _p(value: float) -> str:
    if np.isnan(value):
        return "-"
    return f"<{_SMALLEST_P_SHOWN}" if value < _SMALLEST_P_SHOWN else f"{value:.4f}"


class WriteUp(Tabular):
    """Coefficients with their uncertainty, tests and diagnostics.

    `coef`, `standard_errors`, `t`, `p_values`, `conf_int` and `vif` are arrays in the order of `names`,
    and are NaN for the `aliased`. `fitted`, `residuals`, `leverage` and `cooks_distance` are by row.
    """

    def __init__(
        self,
        inference: Inference,
        *,
        columns: Sequence[str],
        target: str,
        design: Callable[[Any], Array],
        level: float,
        term_tests: Mapping[str, Test] | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        """`design` makes the columns of new rows. Without `term_tests`, each coefficient is tested alone."""
        self._inference = inference
        self._design = design
        self.target = target
        self.level = level
        self.notes = list(notes)
        self.errors = inference.errors
        self.weight_kind = None
        if (inference.weights != 1).any():
            self.weight_kind = "frequency" if inference.frequency else "precision"

        shown = slice(0 if inference.intercept else 1, None)
        self.names = ["Intercept", *columns][shown]
        self._is_aliased = inference.aliased[shown]
        self.aliased = [self.names[index] for index in np.flatnonzero(self._is_aliased)]
        self.coef = inference.coef[shown]
        self.standard_errors = inference.standard_errors[shown]
        self.t = inference.t[shown]
        self.p_values = inference.p_values[shown]
        self.vif = inference.inflation_factors()[shown]
        self.covariance = inference.covariance[shown, shown]
        margin = inference.critical_value(level) * self.standard_errors
        self.conf_int = np.column_stack([self.coef - margin, self.coef + margin])

        self.rows = int(inference.n)
        self.df_model = int(inference.df_model)
        self.df_residual = int(inference.df_residual)
        fit = inference.fit_statistics()
        self.r2 = fit.r2
        self.adjusted_r2 = fit.adjusted_r2
        self.residual_se = fit.residual_se
        self.log_likelihood = fit.log_likelihood
        self.aic = fit.aic
        self.bic = fit.bic
        self.f_test = inference.overall_test()

        alone = {name: inference.coefficient_test(index) for index, name in enumerate(columns, 1)}
        self.term_tests = dict(alone if term_tests is None else term_tests)
        self._term_tests_add_something = not all(
            name in alone and np.isclose(test.statistic, alone[name].statistic, atol=0, equal_nan=True)
            for name, test in self.term_tests.items()
        )

        self.condition_number = inference.condition_number()
        self.durbin_watson = inference.durbin_watson()
        self.breusch_pagan = inference.breusch_pagan()
        self.breusch_godfrey = inference.breusch_godfrey()
        self.row_numbers = inference.row_numbers
        self.fitted = inference.fitted
        self.residuals = inference.residuals
        self.leverage = inference.leverage
        self.cooks_distance = inference.cooks_distance()

    def predict(self, rows: TableLike, level: float | None = None) -> Predictions:
        """`prediction`; `mean_lower` and `mean_upper` for its mean; `lower` and `upper` for a row of unit weight.

        All are NaN for a row with a gap, a level or combination that the fit never saw, or a value that a
        transform cannot take.
        """
        critical = self._inference.critical_value(self.level if level is None else level)
        mean = self._inference.predict(self._design(rows))
        mean_margin = critical * mean.standard_error
        row_margin = critical * np.hypot(mean.standard_error, self.residual_se)
        return Predictions(
            prediction=mean.value,
            standard_error=mean.standard_error,
            mean_lower=mean.value - mean_margin,
            mean_upper=mean.value + mean_margin,
            lower=mean.value - row_margin,
            upper=mean.value + row_margin,
        )

    def equation(self) -> str:
        coef = np.nan_to_num(self.coef)
        if self._inference.intercept:
            return f"{self.target} = {write_sum(coef[0], coef[1:], self.names[1:])}"
        return f"{self.target} = {write_sum(0.0, coef, self.names)}"

    def records(self) -> list[dict[str, Any]]:
        return [
            {
                "term": name,
                "estimate": self.coef[index],
                "standard_error": self.standard_errors[index],
                "t": self.t[index],
                "p_value": self.p_values[index],
                "lower": self.conf_int[index, 0],
                "upper": self.conf_int[index, 1],
                "vif": self.vif[index],
            }
            for index, name in enumerate(self.names)
        ]

    def influential_rows(self, count: int = 3) -> list[dict[str, float]]:
        worst = np.argsort(-np.nan_to_num(self.cooks_distance), kind="stable")[:count]
        return [
            {
                "row": int(self.row_numbers[i]),
                "residual": self.residuals[i],
                "leverage": self.leverage[i],
                "cooks_distance": self.cooks_distance[i],
            }
            for i in worst
        ]

    def to_dict(self) -> dict[str, Any]:
        """Everything but the arrays by row, as JSON can hold it."""
        attributes = {name: getattr(self, name) for name in _PLAIN_ATTRIBUTES}
        parts = {
            "coefficients": self.records(),
            "equation": self.equation(),
            "influential_rows": self.influential_rows(),
            "f_test": asdict(self.f_test),
            "breusch_pagan": asdict(self.breusch_pagan),
            "breusch_godfrey": asdict(self.breusch_godfrey),
            "terms": [{"term": name} | asdict(test) for name, test in self.term_tests.items()],
        }
        return plain(attributes | parts)

    def _heading(self) -> str:
        errors = self.errors.replace("hc3", "HC3")
        weights = f", {self.weight_kind} weights" if self.weight_kind else ""
        return f"Least squares for {self.target}: {self.rows:,} rows, {errors} standard errors{weights}"

    def _coefficient_table(self) -> _Table:
        lower_percentile = f"{50 * (1 - self.level):g}%"
        upper_percentile = f"{50 * (1 + self.level):g}%"
        return [
            {
                "term": row["term"],
                "estimate": "aliased" if is_aliased else figure(row["estimate"], digits=5),
                "std. error": row["standard_error"],
                "t": "-" if np.isnan(row["t"]) else f"{row['t']:.2f}",
                "p": _p(row["p_value"]),
                lower_percentile: row["lower"],
                upper_percentile: row["upper"],
                "VIF": figure(row["vif"], digits=3),
            }
            for row, is_aliased in zip(self.records(), self._is_aliased, strict=True)
        ]

    def _fit_sentences(self) -> str:
        return (
            f"R² {figure(self.r2)}, adjusted {figure(self.adjusted_r2)}. "
            f"Residual standard error {figure(self.residual_se)} on {self.df_residual:,} degrees of freedom.\n"
            f"F({self.f_test.df}, {self._inference.df:,.0f}) = {figure(self.f_test.statistic)}, "
            f"p {_p(self.f_test.p_value)}. AIC {self.aic:,.1f}, BIC {self.bic:,.1f}."
        )

    def _term_table(self) -> _Table:
        return [
            {"term": name, "df": test.df, "F": test.statistic, "p": _p(test.p_value)}
            for name, test in self.term_tests.items()
        ]

    def _check_table(self) -> _Table:
        def row(check: str, statistic: float, p: str, reading: str) -> dict[str, object]:
            return {"check": check, "statistic": statistic, "p": p, "reading": reading}

        def test_row(check: str, test: Test, warning: str) -> dict[str, object]:
            reading = warning if test.p_value < _SIGNIFICANT else ""
            return row(check, test.statistic, p=_p(test.p_value), reading=reading)

        unequal = "unequal; use HC3 errors" if self.errors == "classical" else "unequal"
        collinear = "collinear columns" if self.condition_number > _COLLINEAR else ""
        return [
            test_row("constant variance (Breusch-Pagan)", self.breusch_pagan, unequal),
            test_row(
                "autocorrelation (Breusch-Godfrey)", self.breusch_godfrey, "neighbouring rows' errors are related"
            ),
            row("Durbin-Watson", self.durbin_watson, p="", reading=""),
            row("condition number", self.condition_number, p="", reading=collinear),
        ]

    def _influence_table(self) -> _Table:
        return [
            {
                "most influential": f"row {row['row']:,}",
                "residual": row["residual"],
                "leverage": row["leverage"],
                "Cook's distance": row["cooks_distance"],
            }
            for row in self.influential_rows()
        ]

    def _sections(self) -> list[str | _Table]:
        sections: list[str | _Table] = [self._heading(), self._coefficient_table(), self._fit_sentences()]
        if self._term_tests_add_something:
            sections.append("Type II tests: each term after all the terms that do not contain it.")
            sections.append(self._term_table())
        sections.append(self._check_table())
        sections.append(self._influence_table())
        if self.aliased:
            sections.append(f"Aliased, as combinations of earlier terms: {', '.join(self.aliased)}.")
        return [*sections, *self.notes]

    def __repr__(self) -> str:
        return "\n\n".join(printable(part) if isinstance(part, str) else as_text(part) for part in self._sections())

    def _repr_html_(self) -> str:
        return "".join(
            f"<p>{html.escape(part)}</p>" if isinstance(part, str) else as_html(part) for part in self._sections()
        )
