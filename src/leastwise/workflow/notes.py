"""What the user should be told about the table and the model."""

import numpy as np

from leastwise.table.schema import NUMBER
from leastwise.table.training import Training
from leastwise.workflow.ranking import Contender
from leastwise.workflow.study import Study

_LEAST_ROWS = 30
_WILD = 5  # times the range of all the other values


def notes_on_table(study: Study) -> list[str]:
    table, folds = study.training, study.options.folds
    notes = [*table.notes, *_wild_cells(table)]
    if table.rows_without_target:
        notes.append(f"Rows without {table.target.name!r} are left out: {table.rows_without_target:,}.")
    if study.is_streamed:
        notes.append(
            f"The table is streamed. The intervals, the MAE and the report rest on {len(table.y):,} of its rows."
        )
    if folds and len(study.folds) < folds:
        cause = "A streamed comparison allows" if study.is_streamed else "The rows allow"
        notes.append(f"{cause} only {len(study.folds)} of the {folds} folds asked for.")
    return notes


def _wild_cells(table: Training) -> list[str]:
    """Lone values far beyond all others, which are often typing errors."""
    notes = []
    numeric = [(column, table.raw[:, j]) for j, column in enumerate(table.schema.columns) if column.kind == NUMBER]
    for column, values in [(table.target, table.y), *numeric[:200]] if _LEAST_ROWS <= len(table.y) <= 10**5 else ():
        ordered = np.sort(values[~np.isnan(values)])
        if len(ordered) >= _LEAST_ROWS and (others := ordered[-2] - ordered[1]):
            below, above = ordered[1] - ordered[0], ordered[-1] - ordered[-2]
            if max(below, above) > _WILD * others:
                value = ordered[-1] if above > below else ordered[0]
                row = table.row_numbers[np.argmax(values == value)]
                remedy = ", or use --drop-outliers or --metric mae" if column is table.target else ""
                notes.append(
                    f"{column.name!r} is {column.write(value)} in row {row:,}, far from all its other values. "
                    f"Check it{remedy}."
                )
    return notes[:5]


def notes_on_model(study: Study, winner: Contender, floor: float) -> list[str]:
    notes, seen = [], max(trial.variant.rows or study.total_rows for trial, _ in winner.chosen)
    if floor == 0:
        notes.append(f"{study.training.target.name!r} was never negative, so predictions and their bounds never are.")
    if study.options.drop_outliers:
        outliers = study.training.row_numbers[study.outliers]
        which = f", such as row {outliers[0]:,}," if len(outliers) else ""
        notes.append(f"About {len(outliers):,} outliers{which} were left out of training, but every row was scored.")
    if seen < study.fold_rows:
        notes.append(f"The saved model learned from samples of at most {seen:,} of the {study.total_rows:,} rows.")
    return notes
