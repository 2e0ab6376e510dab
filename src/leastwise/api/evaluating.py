"""`evaluate`: a model on labelled rows."""

from typing import Unpack

from leastwise.analysis.assessment import Assessment, assess
from leastwise.model.model import Model
from leastwise.table.dialect import Dialect, DialectOptions
from leastwise.table.inputs import TableLike


def evaluate(
    model: Model,
    table: TableLike,
    *,
    by: str | None = None,
    level: float = 0.9,
    weight: str | None = None,
    **dialect: Unpack[DialectOptions],
) -> Assessment:
    """Error, signed bias and interval coverage: overall, by size of prediction, and `by` a column.

    Parameters
    ----------
    model : Model
        A model from `compare` or `load`.
    table : path or table
        Rows with the model's columns and its target. Those without a value of the target are left out.
    by : str, optional
        A column of `table` to break the figures down by. The model need not use it.
    level : float, default=0.9
        The share of rows that the intervals should cover.
    weight : str, optional
        The column that says how much each row counts. By default it is the model's own, if the table has that.
    **dialect
        How a file is written: `sheet`, `encoding`, `separator`, `header_row`, `missing`, `decimal` and `dates`,
        as in `compare`.

    Returns
    -------
    Assessment
        It prints as a table. Its `rmse`, `mae`, `r2`, `pearson`, `wape`, `mape`, `deviance`, `bias`, `coverage` and
        `width` are of all rows, and `by_prediction` and `by` list the slices. `error_against_promise` and
        `coverage_against_promise` say whether those differ from what the model promised by more than chance.

    Examples
    --------
    >>> import leastwise as lw
    >>> area = list(range(40, 100))
    >>> model = lw.compare({"area": area, "price": [3 * a for a in area]}, "price", method="linear").model
    >>> sold = {"area": [50, 60, 70], "town": ["Ashby", "Ashby", "Brill"], "price": [152, 184, 204]}
    >>> assessment = lw.evaluate(model, sold, by="town")
    >>> round(assessment.mae, 1)
    4.0
    >>> [(part.group, round(part.bias, 1)) for part in assessment.by]
    [('Ashby', -3.0), ('Brill', 6.0)]
    """
    return assess(model, table, Dialect(**dialect), by, level, weight)
