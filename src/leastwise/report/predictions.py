"""What a write-up predicts for new rows."""

from typing import TYPE_CHECKING

import numpy as np

from leastwise.evaluation.tabulate import Display, Tabular
from leastwise.runtime.arrays import Array

if TYPE_CHECKING:
    import pandas

_ROWS_SHOWN = 20  # about a screenful


class Predictions(Tabular, dict[str, Array]):
    """A dict of arrays with an entry for each row, which prints as a table."""

    def records(self) -> list[dict[str, float]]:
        return self._first_records(len(self["prediction"]))

    def _first_records(self, count: int) -> list[dict[str, float]]:
        columns = [values[:count].tolist() for values in self.values()]
        return [dict(zip(self, row, strict=True)) for row in zip(*columns, strict=True)]

    def to_pandas(self) -> "pandas.DataFrame":
        import pandas

        return pandas.DataFrame(dict(self))

    def display(self) -> Display:
        shown = enumerate(self._first_records(_ROWS_SHOWN), 1)
        rows = [{"row": number, **record} for number, record in shown]
        predicted = self["prediction"]
        missing = np.flatnonzero(np.isnan(predicted))
        notes = []
        if len(predicted) > _ROWS_SHOWN:
            notes.append(f"The first {_ROWS_SHOWN} of {len(predicted):,} rows.")
        if len(missing):
            notes.append(
                f"No prediction for {len(missing):,} of the rows, first for row {missing[0] + 1:,}. Each has a gap, a "
                "level or combination that the fit never saw, or a value that a transform cannot take."
            )
        return Display(rows=rows, notes=notes)
