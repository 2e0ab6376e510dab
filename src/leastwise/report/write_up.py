"""A statistician's write-up of a least-squares fit."""

from typing import ClassVar

import numpy as np

from leastwise.methods.linear import diagnostics
from leastwise.methods.linear.inference import FittedMean, Inference
from leastwise.report.predictions import Predictions
from leastwise.report.write_up_base import BaseWriteUp
from leastwise.report.write_up_layout import Section, write_up_sections
from leastwise.runtime.arrays import Array
from leastwise.table.inputs import MatrixLike, TableLike


class WriteUp(BaseWriteUp):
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
    deviance, null_deviance, dispersion : float
        The weighted sums of squares of the residuals and of the target, and the variance of the noise.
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

    _own_attributes: ClassVar[tuple[str, ...]] = ("r2", "adjusted_r2", "residual_se")
    _own_tests = ("f_test", "breusch_pagan")

    def _take_fit(self, inference: Inference) -> None:
        self.residuals = inference.residuals
        fit = diagnostics.fit_statistics(inference)
        self.r2 = fit.r2
        self.adjusted_r2 = fit.adjusted_r2
        self.residual_se = fit.residual_se
        self.log_likelihood = fit.log_likelihood
        self.deviance = inference.squared_error
        self.null_deviance = inference.overall_squares
        self.dispersion = inference.variance
        self.f_test = inference.overall_test()

    def _test_residuals(self, inference: Inference) -> None:
        super()._test_residuals(inference)
        self.breusch_pagan = diagnostics.breusch_pagan(inference)

    @property
    def fitted(self) -> Array:
        """The fitted value of each row."""
        return self._inference.fitted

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

    def _sections(self) -> list[Section]:
        return write_up_sections(self, self._inference, show_term_tests=self._shows_term_tests)
