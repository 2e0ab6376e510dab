"""`ols`: least squares by formula."""

from typing import Unpack

from leastwise.methods.linear.assumptions import checked_assumptions
from leastwise.methods.linear.inference import Inference
from leastwise.methods.linear.terms import type_two_tests
from leastwise.report.write_up import WriteUp
from leastwise.runtime import threads
from leastwise.table.dialect import Dialect, DialectOptions
from leastwise.table.formulas.design import design_for
from leastwise.table.inputs import TableLike


def ols(
    formula: str,
    table: TableLike,
    *,
    errors: str = "classical",
    cluster: str | None = None,
    weight: str | None = None,
    weight_kind: str | None = None,
    level: float = 0.95,
    **dialect: Unpack[DialectOptions],
) -> WriteUp:
    """Fit a formula by least squares, and write it up.

    Parameters
    ----------
    formula : str
        Such as "log(price) ~ area * C(town, contr.treatment('Ames'))". It is run as code.
    table : path or table
        A file or folder, a data frame or a mapping of columns. Rows with a missing value are left out and counted.
    errors : {"classical", "hc3"}, default="classical"
        The kind of standard error. HC3 allows the noise to differ in size from row to row.
    cluster : str, optional
        A column of groups within which errors may be related. It gives clustered standard errors.
    weight : str, optional
        A column of weights.
    weight_kind : {"precision", "frequency"}, optional
        Whether a weight is the inverse of a row's variance, which is the default, or counts identical rows.
    level : float, default=0.95
        The coverage of the confidence intervals.
    **dialect
        How the table is written, as for `compare`: `sheet`, `encoding`, `separator`, `header_row`, `missing`,
        `decimal` and `dates`.

    Returns
    -------
    WriteUp
        The coefficients with their uncertainty, tests and diagnostics. It prints as tables.

    Examples
    --------
    >>> import leastwise as lw
    >>> fit = lw.ols("y ~ x", {"x": [2, 3, 5, 7, 9], "y": [4, 5, 7, 10, 15]})
    >>> fit.names
    ['Intercept', 'x']
    >>> fit.coef.round(3).tolist()
    [0.305, 1.518]
    """
    design = design_for(formula, table, Dialect(**dialect), weight=weight, cluster=cluster)
    assumptions = checked_assumptions(design.weights, errors=errors, cluster=design.clusters, weight_kind=weight_kind)
    with threads.limit():
        inference = Inference(
            design.X,
            design.y,
            design.weights,
            row_numbers=design.row_numbers,
            intercept=design.intercept,
            assumptions=assumptions,
        )
        return WriteUp(
            inference,
            columns=design.names,
            target=design.target,
            design=design.of_new,
            level=level,
            term_tests=type_two_tests(inference, design.X, design.terms),
            notes=design.notes,
        )
