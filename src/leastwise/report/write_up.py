"""A statistician's write-up of a least-squares fit."""

import html
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np

from leastwise.evaluation.tabulate import Tabular, as_html, as_text, printable
from leastwise.methods.linear import diagnostics
from leastwise.methods.linear.inference import FittedMean, Inference, Test
from leastwise.methods.linear.model import write_sum
from leastwise.model.summary import plain
from leastwise.report.predictions import Predictions
from leastwise.report.write_up_layout import Section, write_up_sections
from leastwise.runtime.arrays import Array
from leastwise.table.inputs import MatrixLike, TableLike

_PLAIN_ATTRIBUTES = (
    "target",
    "rows",
    "errors",
    "lags",
    "clusters",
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


class WriteUp(Tabular):
    """Coefficients with their uncertainty, tests and diagnostics, as `ols` and an estimator's `summary` return them.

    Attributes
    ----------
    target : str
        The name of what is explained.
    names : list of str
        The coefficients' names, starting with "Intercept" if there is one.
    coef, standard_errors, t, p_values, vif : ndarray of shape (n_coefs,)
        In the order of `names`, and NaN for the aliased. `vif` holds the variance inflation factors.
    conf_int : ndarray of shape (n_coefs, 2)
        The lower and upper ends of the confidence intervals.
    covariance : ndarray of shape (n_coefs, n_coefs)
        Of the estimates.
    aliased : list of str
        The coefficients whose columns are combinations of earlier ones.
    level : float
        The intervals' coverage.
    errors : {"classical", "hc3", "hac", "clustered"}
        The kind of standard error.
    lags : int or None
        Of Newey-West errors.
    clusters : list of int
        The number of clusters, for each way of clustering.
    weight_kind : {"precision", "frequency"} or None
        None if every weight is 1.
    rows, df_model, df_residual : int
        The number of rows, counting frequency weights, and the degrees of freedom.
    r2, adjusted_r2, residual_se, log_likelihood, aic, bic : float
        Measures of the fit. AIC and BIC do not count the variance as a parameter.
    f_test, breusch_pagan, breusch_godfrey : Test
        Of the whole model, of constant variance, and of autocorrelation in row order. Each has `statistic`, `df` and
        `p_value`.
    term_tests : dict of str to Test
        A type II test of each term of a formula, or else a test of each coefficient.
    condition_number : float
        Of the centred columns at unit length.
    durbin_watson : float
        Near 2 if neighbouring rows' errors are unrelated.
    row_numbers, fitted, residuals, leverage, cooks_distance : ndarray
        An entry for each fitted row. Rows are numbered from 1, as they were given.
    notes : list of str
        Remarks on the table, such as rows that were left out.

    Examples
    --------
    >>> import leastwise as lw
    >>> fit = lw.ols("y ~ x", {"x": [2, 3, 5, 7, 9], "y": [4, 5, 7, 10, 15]})
    >>> fit.standard_errors.round(2).tolist()
    [1.04, 0.18]
    >>> fit.predict({"x": [8]})["prediction"].round(2).tolist()
    [12.45]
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
        self.notes = [*notes, *inference.notes]
        self.errors = inference.errors
        self.lags = inference.lags
        self.clusters = [groups.count for groups in inference.assumptions.clusters]
        self.weight_kind = None
        if (inference.weights != 1).any():
            self.weight_kind = "frequency" if inference.frequency else "precision"

        self._take_coefficients(inference, columns)
        self._take_fit(inference)
        self.condition_number = diagnostics.condition_number(inference)
        self.row_numbers = inference.row_numbers
        self.residuals = inference.residuals
        self._test_residuals(inference)

        alone = {name: inference.coefficient_test(index) for index, name in enumerate(columns, 1)}
        self.term_tests = dict(alone if term_tests is None else term_tests)
        self._shows_term_tests = not _only_repeat(self.term_tests, alone)

    def _take_coefficients(self, inference: Inference, columns: Sequence[str]) -> None:
        first = 0 if inference.intercept else 1
        self.names = ["Intercept", *columns][first:]
        self.aliased = [self.names[index] for index in np.flatnonzero(inference.aliased[first:])]
        self.coef = inference.coef[first:]
        self.standard_errors = inference.standard_errors[first:]
        self.t = inference.t[first:]
        self.p_values = inference.p_values[first:]
        self.vif = diagnostics.inflation_factors(inference)[first:]
        self.covariance = inference.covariance[first:, first:]
        margin = inference.critical_value(self.level) * self.standard_errors
        self.conf_int = np.column_stack([self.coef - margin, self.coef + margin])

    def _take_fit(self, inference: Inference) -> None:
        self.rows = int(inference.n)
        self.df_model = int(inference.df_model)
        self.df_residual = int(inference.df_residual)
        fit = diagnostics.fit_statistics(inference)
        self.r2 = fit.r2
        self.adjusted_r2 = fit.adjusted_r2
        self.residual_se = fit.residual_se
        self.log_likelihood = fit.log_likelihood
        self.aic = fit.aic
        self.bic = fit.bic
        self.f_test = inference.overall_test()

    def _test_residuals(self, inference: Inference) -> None:
        self.durbin_watson = diagnostics.durbin_watson(inference)
        self.breusch_pagan = diagnostics.breusch_pagan(inference)
        self.breusch_godfrey = diagnostics.breusch_godfrey(inference)

    @property
    def fitted(self) -> Array:
        """The fitted value of each row."""
        return self._inference.fitted

    @property
    def leverage(self) -> Array:
        """How far each row's target moves its own fitted value."""
        return self._inference.leverage

    @cached_property
    def cooks_distance(self) -> Array:
        """How far the fit would move without each row."""
        return diagnostics.cooks_distance(self._inference)

    def predict(self, rows: TableLike | MatrixLike, level: float | None = None) -> Predictions:
        """Predict new rows, with confidence and prediction intervals.

        Parameters
        ----------
        rows : table or array-like
            A table with the formula's columns, or for an estimator's summary, rows like its X.
        level : float, optional
            The intervals' coverage; by default the write-up's.

        Returns
        -------
        Predictions
            A dict of arrays: `prediction` and its `standard_error`; `mean_lower` and `mean_upper` for the mean; and
            `lower` and `upper` for one new row of unit weight. All are NaN for a row with a gap, a level or
            combination that the fit never saw, or a value that a transform cannot take.
        """
        critical = self._inference.critical_value(self.level if level is None else level)
        mean = self._mean_at(rows)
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

    def _mean_at(self, rows: TableLike | MatrixLike) -> FittedMean:
        return self._inference.predict(self._design(rows))

    def equation(self) -> str:
        """The fitted equation.

        Returns
        -------
        str
            One line, without the aliased terms.
        """
        coef = np.nan_to_num(self.coef)
        if self._inference.intercept:
            return f"{self.target} = {write_sum(coef[0], coef[1:], self.names[1:])}"
        return f"{self.target} = {write_sum(0.0, coef, self.names)}"

    def records(self) -> list[dict[str, object]]:
        """The table of coefficients.

        Returns
        -------
        list of dict
            For each coefficient, `term`, `estimate`, `standard_error`, `t`, `p_value`, `lower`, `upper` and `vif`.
        """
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
        """The rows with the largest Cook's distances.

        Parameters
        ----------
        count : int, default=3
            How many to give.

        Returns
        -------
        list of dict
            For each, largest first: `row` (from 1), `residual`, `leverage` and `cooks_distance`.
        """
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
        """The write-up as plain data.

        Returns
        -------
        dict
            Everything but the arrays by row and the covariance, as JSON can hold it.
        """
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

    def _sections(self) -> list[Section]:
        return write_up_sections(self, self._inference, show_term_tests=self._shows_term_tests)

    def __repr__(self) -> str:
        return "\n\n".join(map(_section_as_text, self._sections()))

    def _repr_html_(self) -> str:
        return "".join(map(_section_as_html, self._sections()))


def _only_repeat(term_tests: Mapping[str, Test], coefficient_tests: Mapping[str, Test]) -> bool:
    """Whether the tests of terms say nothing that the table of coefficients does not."""
    for name, test in term_tests.items():
        if name not in coefficient_tests:
            return False
        if not np.isclose(test.statistic, coefficient_tests[name].statistic, atol=0, equal_nan=True):
            return False
    return True


def _section_as_text(section: Section) -> str:
    return printable(section) if isinstance(section, str) else as_text(section)


def _section_as_html(section: Section) -> str:
    return f"<p>{html.escape(section)}</p>" if isinstance(section, str) else as_html(section)
