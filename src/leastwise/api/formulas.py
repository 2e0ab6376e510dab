"""`ols`: least squares by formula."""

from typing import Unpack

from leastwise.methods.linear.terms import type_two_tests
from leastwise.report.write_up import WriteUp, infer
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
    """Fit a formula such as "log(price) ~ area * C(town, contr.treatment('Ames'))", and write it up.

    `errors` is "classical" or "hc3". `cluster` and `weight` name columns. `weight_kind` is "precision",
    the default, or "frequency". A formula is run as code. The other keywords say how the table is
    written, as those of `compare` do.
    """
    design = design_for(formula, table, Dialect(**dialect), weight=weight, cluster=cluster)
    with threads.limit():
        inference = infer(
            design.X,
            design.y,
            design.weights,
            row_numbers=design.row_numbers,
            intercept=design.intercept,
            errors=errors,
            cluster=design.clusters,
            weight_kind=weight_kind,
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
