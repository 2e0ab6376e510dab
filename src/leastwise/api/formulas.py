"""`ols`: least squares by formula."""

from typing import Any

import numpy as np

from leastwise.errors import InputError
from leastwise.report.write_up import WriteUp, infer
from leastwise.runtime import threads
from leastwise.table.formula import design_for
from leastwise.table.source import Dialect


def ols(
    formula: str,
    table: Any,
    *,
    errors: str = "classical",
    cluster: str | None = None,
    weight: str | None = None,
    weight_kind: str | None = None,
    level: float = 0.95,
    sheet: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
) -> WriteUp:
    """Fit a formula such as "log(price) ~ area * C(town, contr.treatment('Ames'))", and write it up.

    `errors` is "classical" or "hc3". `cluster` and `weight` name columns. `weight_kind` is "precision",
    the default, or "frequency". A formula is run as code.
    """
    design = design_for(formula, table, Dialect(sheet, decimal, dates), [name for name in (weight, cluster) if name])
    weights = design.extras[weight] if weight else np.ones(len(design.y))
    if weights.dtype.kind != "f" or weights.min() < 0 or not weights.any():
        raise InputError(f"The weight {weight!r} must hold numbers, none negative and not all zero.")
    rows = weights > 0
    groups = design.extras[cluster][rows] if cluster else None
    with threads.limit():
        inference = infer(design.X[rows], design.y[rows], weights[rows], design.intercept, errors, groups, weight_kind)
        return WriteUp(
            inference,
            design.names,
            design.target,
            design.of_new,
            design.terms,
            level,
            design.notes,
            design.row_numbers[rows],
        )
