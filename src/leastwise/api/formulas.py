"""`ols`: least squares by formula."""

from collections.abc import Sequence
from typing import Unpack

from leastwise.methods.linear.assumptions import checked_assumptions
from leastwise.methods.linear.inference import Inference
from leastwise.methods.linear.terms import type_two_tests
from leastwise.methods.panel.inference import AbsorbedInference
from leastwise.report.write_up import WriteUp
from leastwise.report.write_up_absorbed import AbsorbedWriteUp
from leastwise.runtime import threads
from leastwise.table.dialect import Dialect, DialectOptions
from leastwise.table.formulas.design import design_for
from leastwise.table.inputs import TableLike


def ols(
    formula: str,
    table: TableLike,
    *,
    errors: str = "classical",
    cluster: str | Sequence[str] | None = None,
    lags: int | None = None,
    time: str | None = None,
    weight: str | None = None,
    weight_kind: str | None = None,
    level: float = 0.95,
    **dialect: Unpack[DialectOptions],
) -> WriteUp:
    """Fit a formula by least squares, and write it up.

    Parameters
    ----------
    formula : str
        Such as "log(price) ~ area * C(town, contr.treatment('Ames'))". It is run as code. Fixed effects to
        absorb follow a bar, as in "y ~ x | firm + year", where `firm^year` would be their combinations.
    table : path or table
        A file or folder, a data frame or a mapping of columns. Rows with a missing value are left out and counted.
    errors : {"classical", "hc3", "hac"}, default="classical"
        The kind of standard error. HC3 allows the noise to differ in size from row to row. Newey-West errors, "hac",
        also allow it to be related over time.
    cluster : str or list of str, optional
        A column of groups within which errors may be related, or two such columns. It gives clustered standard errors.
    lags : int, optional
        For "hac", how many periods apart errors may be related. For T periods the default is 4 (T / 100)^(2/9),
        rounded down.
    time : str, optional
        For "hac", a column of numbers or dates that orders the periods. Without it, each row is a period, in the
        table's order. Rows that share a period may be related too, which gives Driscoll-Kraay errors for a panel.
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
        The coefficients with their uncertainty, tests and diagnostics. It prints as tables. With fixed effects it
        also has `within_r2`, `levels`, `singletons`, `absorbed`, `converged` and the `fixed_effects` themselves.

    Examples
    --------
    >>> import leastwise as lw
    >>> fit = lw.ols("y ~ x", {"x": [2, 3, 5, 7, 9], "y": [4, 5, 7, 10, 15]})
    >>> fit.names
    ['Intercept', 'x']
    >>> fit.coef.round(3).tolist()
    [0.305, 1.518]
    """
    design = design_for(
        formula, table, Dialect(**dialect), weight=weight, weight_kind=weight_kind, cluster=cluster, time=time
    )
    assumptions = checked_assumptions(
        design.weights,
        errors=errors,
        weight_kind=weight_kind,
        clusters=[cluster.groups for cluster in design.clusters],
        periods=design.periods,
        lags=lags,
        has_effects=bool(design.effects),
    )
    with threads.limit():
        if design.effects:
            absorbed = AbsorbedInference(
                design.X,
                design.y,
                design.weights,
                effects=[effect.groups for effect in design.effects],
                row_numbers=design.row_numbers,
                assumptions=assumptions,
            )
            return AbsorbedWriteUp(absorbed, design, level=level, term_tests=type_two_tests(absorbed, design.terms))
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
            term_tests=type_two_tests(inference, design.terms),
            notes=design.notes,
        )
