"""A statistician's write-up of a least-squares fit."""

import html
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from leastwise.errors import InputError
from leastwise.evaluation.tabulate import Tabular, as_html, as_text, figure, printable
from leastwise.methods.linear.inference import Inference, Test
from leastwise.methods.linear.model import write_sum
from leastwise.methods.linear.polynomial import Monomials
from leastwise.runtime.arrays import Array
from leastwise.workflow.summary import plain


def infer(
    X: Any,
    y: Array,
    weights: Array,
    intercept: bool,
    errors: str,
    cluster: Any,
    weight_kind: str | None,
    basis: Monomials | None = None,
) -> Inference:
    """Check the user's choices, and make the inference."""
    if str(errors).lower() not in ("classical", "hc3"):
        raise InputError(f"errors must be 'classical' or 'hc3', not {errors!r}. For clustered errors give the cluster.")
    if cluster is not None and (len(cluster) != len(y) or errors.lower() == "hc3"):
        raise InputError("Clustered errors need one label for each row, and cannot be combined with HC3.")
    if cluster is not None and any(label is None or label != label for label in np.asarray(cluster, object)):
        raise InputError("Some rows have no cluster label. Fill them in, or leave those rows out.")
    frequency = weight_kind == "frequency"
    whole = (weights == np.rint(weights)).all()
    if weight_kind not in (None, "frequency", "precision") or (frequency and not whole):
        raise InputError("The weight kind must be 'precision', or 'frequency' with whole-number weights.")
    clusters = None if cluster is None else np.unique(np.asarray(cluster).astype(str), return_inverse=True)[1]
    return Inference(X, y, weights, intercept, errors.lower(), clusters, frequency, basis)


def _p(value: float) -> str:
    return "-" if value != value else "<0.0001" if value < 1e-4 else f"{value:.4f}"


class WriteUp(Tabular):
    """Coefficients with their uncertainty, tests and diagnostics.

    `coef`, `standard_errors`, `t`, `p_values`, `conf_int` and `vif` are arrays in the order of `names`,
    and are NaN for the `aliased`. `fitted`, `residuals`, `leverage` and `cooks_distance` are by row.
    """

    def __init__(
        self,
        inference: Inference,
        columns: Sequence[str],
        target: str,
        design: Callable[[Any], Any],
        terms: Mapping[str, Sequence[int]] | None = None,
        level: float = 0.95,
        notes: Sequence[str] = (),
        row_numbers: Array | None = None,
    ) -> None:
        self._inference, self._design, self.target, self.level, self.notes = (
            inference,
            design,
            target,
            level,
            list(notes),
        )
        shown = slice(0 if inference.intercept else 1, None)
        self.names = ["Intercept", *columns][shown]
        self.aliased = [name for name, aliased in zip(self.names, inference.aliased[shown], strict=True) if aliased]
        self.coef, self.standard_errors = inference.coef[shown], inference.standard_errors[shown]
        self.t, self.p_values, self.vif = (
            inference.t[shown],
            inference.p_values[shown],
            inference.inflation_factors()[shown],
        )
        self.conf_int = self.coef[:, None] + np.outer(self.standard_errors, [-1, 1]) * inference.critical_value(level)
        self.covariance, self.errors = inference.covariance[shown, shown], inference.errors
        self.rows, self.df_model, self.df_residual = (
            int(inference.n),
            int(inference.df_model),
            int(inference.df_residual),
        )
        fit = inference.fit_statistics()
        self.r2, self.adjusted_r2, self.residual_se = fit["r2"], fit["adjusted_r2"], fit["residual_se"]
        self.log_likelihood, self.aic, self.bic = fit["log_likelihood"], fit["aic"], fit["bic"]
        self.f_test: Test = inference.overall_test()
        self.term_tests = {
            name: inference.joint_test(indices)
            for name, indices in (terms or {name: [j] for j, name in enumerate(columns, 1)}).items()
        }
        self.condition_number, self.durbin_watson = inference.condition_number(), inference.durbin_watson()
        self.breusch_pagan, self.breusch_godfrey = inference.breusch_pagan(), inference.breusch_godfrey()
        self.fitted, self.residuals = inference.fitted, inference.residuals
        self.leverage, self.cooks_distance = inference.leverage, inference.cooks_distance()
        self.row_numbers = np.arange(1, len(self.fitted) + 1) if row_numbers is None else row_numbers
        self.weight_kind = (
            None
            if (inference.weights == 1).all()
            else "frequency"
            if inference.counts is inference.weights
            else "precision"
        )

    def predict(self, rows: Any, level: float | None = None) -> dict[str, Array]:
        """`prediction`; `mean_lower` and `mean_upper` for its mean; `lower` and `upper` for a row of unit weight."""
        predicted, error = self._inference.predict(self._design(rows))
        critical = self._inference.critical_value(level or self.level)
        narrow, wide = critical * error, critical * np.hypot(error, self.residual_se)
        bounds = {
            "mean_lower": predicted - narrow,
            "mean_upper": predicted + narrow,
            "lower": predicted - wide,
            "upper": predicted + wide,
        }
        return {"prediction": predicted, "standard_error": error} | bounds

    def equation(self) -> str:
        coef, first = np.nan_to_num(self.coef), int(self._inference.intercept)
        return f"{self.target} = {write_sum(coef[0] * first, coef[first:], self.names[first:])}"

    def records(self) -> list[dict[str, Any]]:
        keys = "term", "estimate", "standard_error", "t", "p_value", "lower", "upper", "vif"
        columns = (self.names, self.coef, self.standard_errors, self.t, self.p_values, *self.conf_int.T, self.vif)
        return [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]

    def influential_rows(self, count: int = 3) -> list[dict[str, Any]]:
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

    def to_dict(self) -> Any:
        """Everything but the arrays by row, as JSON can hold it."""
        scalars = (
            "target rows errors weight_kind level df_model df_residual r2 adjusted_r2 residual_se "
            "log_likelihood aic bic condition_number durbin_watson aliased notes"
        )
        return plain(
            {name: getattr(self, name) for name in scalars.split()}
            | {"coefficients": self.records(), "equation": self.equation(), "influential_rows": self.influential_rows()}
            | {name: asdict(getattr(self, name)) for name in ("f_test", "breusch_pagan", "breusch_godfrey")}
            | {"terms": [{"term": name} | asdict(test) for name, test in self.term_tests.items()]}
        )

    def _sections(self) -> list[str | list[dict[str, Any]]]:
        low, high = (f"{50 * (1 + sign * self.level):g}%" for sign in (-1, 1))
        coefficients = [
            {
                "term": row["term"],
                "estimate": "aliased" if row["term"] in self.aliased else figure(row["estimate"], 5),
                "std. error": row["standard_error"],
            }
            | {
                "t": f"{row['t']:.2f}".replace("nan", "-"),
                "p": _p(row["p_value"]),
                low: row["lower"],
                high: row["upper"],
                "VIF": figure(row["vif"], 3),
            }
            for row in self.records()
        ]
        weights = f", {self.weight_kind} weights" if self.weight_kind else ""
        sections: list[str | list[dict[str, Any]]] = [
            f"Least squares for {self.target}: {self.rows:,} rows, "
            f"{self.errors.replace('hc3', 'HC3')} standard errors{weights}",
            coefficients,
            f"R² {figure(self.r2)}, adjusted {figure(self.adjusted_r2)}. "
            f"Residual standard error {figure(self.residual_se)} on {self.df_residual:,} degrees of freedom.\n"
            f"F({self.f_test.df}, {self._inference.df:,.0f}) = {figure(self.f_test.statistic)}, "
            f"p {_p(self.f_test.p_value)}. AIC {self.aic:,.1f}, BIC {self.bic:,.1f}.",
        ]
        if any(test.df > 1 for test in self.term_tests.values()):
            sections.append(
                [
                    {"joint test": name, "df": test.df, "F": test.statistic, "p": _p(test.p_value)}
                    for name, test in self.term_tests.items()
                ]
            )
        unequal, ordered = self.breusch_pagan, self.breusch_godfrey
        sections.append(
            [
                {"check": check, "statistic": statistic, "p": p, "reading": reading}
                for check, statistic, p, reading in (
                    (
                        "constant variance (Breusch-Pagan)",
                        unequal.statistic,
                        _p(unequal.p_value),
                        ("unequal" + "; use HC3 errors" * (self.errors == "classical")) * (unequal.p_value < 0.05),
                    ),
                    (
                        "autocorrelation (Breusch-Godfrey)",
                        ordered.statistic,
                        _p(ordered.p_value),
                        "neighbouring rows' errors are related" * (ordered.p_value < 0.05),
                    ),
                    ("Durbin-Watson", self.durbin_watson, "", ""),
                    ("condition number", self.condition_number, "", "collinear columns" * (self.condition_number > 30)),
                )
            ]
        )
        sections.append(
            [
                {
                    "most influential": f"row {row['row']:,}",
                    "residual": row["residual"],
                    "leverage": row["leverage"],
                    "Cook's distance": row["cooks_distance"],
                }
                for row in self.influential_rows()
            ]
        )
        aliased = [f"Aliased, as combinations of earlier terms: {', '.join(self.aliased)}."] if self.aliased else []
        return [*sections, *aliased, *self.notes]

    def __repr__(self) -> str:
        return "\n\n".join(printable(part) if isinstance(part, str) else as_text(part) for part in self._sections())

    def _repr_html_(self) -> str:
        return "".join(
            f"<p>{html.escape(part)}</p>" if isinstance(part, str) else as_html(part) for part in self._sections()
        )
