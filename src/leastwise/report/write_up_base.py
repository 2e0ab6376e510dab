"""A statistician's write-up: what every kind of fit has."""

import html
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from leastwise.evaluation.tabulate import Tabular, as_html, as_text, printable
from leastwise.methods.linear import diagnostics
from leastwise.methods.linear.inference import Inference, Test
from leastwise.methods.linear.model import write_sum
from leastwise.model.summary import plain
from leastwise.report.write_up_layout import Section
from leastwise.runtime.arrays import Array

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
    "deviance",
    "null_deviance",
    "dispersion",
    "log_likelihood",
    "aic",
    "bic",
    "condition_number",
    "durbin_watson",
    "aliased",
    "notes",
)


class BaseWriteUp(Tabular):
    """The coefficients with their uncertainty and tests. Each subclass documents its attributes."""

    # Of these, `to_dict` gives the values as they are, and the tests as records.
    _own_attributes: ClassVar[tuple[str, ...]]
    _own_tests: ClassVar[tuple[str, ...]]

    residuals: Array
    log_likelihood: float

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
        if (inference.given_weights != 1).any():
            self.weight_kind = "frequency" if inference.frequency else "precision"

        self._take_coefficients(inference, columns)
        self.rows = int(inference.n)
        self.df_model = int(inference.df_model)
        self.df_residual = int(inference.df_residual)
        self._take_fit(inference)
        self.aic = 2 * inference.n_parameters - 2 * self.log_likelihood
        self.bic = np.log(inference.n) * inference.n_parameters - 2 * self.log_likelihood
        self.condition_number = diagnostics.condition_number(inference)
        self.row_numbers = inference.row_numbers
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

    def _take_fit(self, inference: Any) -> None:
        """Set the `residuals`, the `log_likelihood` and the other measures of the fit."""
        raise NotImplementedError

    def _test_residuals(self, inference: Inference) -> None:
        self.durbin_watson = diagnostics.durbin_watson(inference)
        self.breusch_godfrey = diagnostics.breusch_godfrey(inference)

    @property
    def leverage(self) -> Array:
        """How far each row's target moves its own fitted value."""
        return self._inference.leverage

    @property
    def scaled_residuals(self) -> Array:
        """Each residual in standard deviations of its own row's noise, which follow its weight and the family."""
        unit = np.sqrt(self._inference.variance) or 1  # a perfect fit has no noise
        return self._inference.scaled_residuals / unit

    @cached_property
    def cooks_distance(self) -> Array:
        """How far the fit would move without each row."""
        return diagnostics.cooks_distance(self._inference)

    def equation(self) -> str:
        """The fitted equation.

        Returns
        -------
        str
            One line, without the aliased terms.
        """
        return f"{self._written_mean()} = {self._written_predictor()}"

    def _written_mean(self) -> str:
        return self.target

    def _written_predictor(self) -> str:
        coef = np.nan_to_num(self.coef)
        if self._inference.intercept:
            return write_sum(coef[0], coef[1:], self.names[1:])
        return write_sum(0.0, coef, self.names)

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
        attributes = {name: getattr(self, name) for name in _PLAIN_ATTRIBUTES + self._own_attributes}
        tests = {name: asdict(getattr(self, name)) for name in self._own_tests}
        parts = {
            "coefficients": self.records(),
            "equation": self.equation(),
            "influential_rows": self.influential_rows(),
            "breusch_godfrey": asdict(self.breusch_godfrey),
            "terms": [{"term": name} | asdict(test) for name, test in self.term_tests.items()],
        }
        return plain(attributes | tests | parts)

    def _sections(self) -> list[Section]:
        raise NotImplementedError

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
