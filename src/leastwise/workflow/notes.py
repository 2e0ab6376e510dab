"""What the user should be told about the table and the model."""

from collections.abc import Iterator, Sequence

import numpy as np

from leastwise.runtime.arrays import Array
from leastwise.table.schema import CATEGORY, Column
from leastwise.table.wild import usual_ranges
from leastwise.workflow.ranking import Contender
from leastwise.workflow.study import Study

_MOST_WILD_NOTES = 5


def notes_on_table(study: Study) -> list[str]:
    table, folds = study.training, study.options.folds
    notes = [*table.notes, *_wild_cells(study)[:_MOST_WILD_NOTES]]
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


def _wild_cells(study: Study) -> list[str]:
    table, notes = study.training, []
    if study.is_streamed:  # beside a sample, any extreme looks wild
        return []

    for _, finding in _findings([table.target], table.y[:, None], table.row_numbers):
        if study.leaves_out_wild_targets:
            notes.append(f"{finding} It is left out of training, but counts in the error. Check it.")
        else:
            notes.append(f"{finding} Check it, or use --drop-outliers or --metric mae.")
    for column, finding in _findings(table.schema.columns, table.raw, table.row_numbers):
        if column.kind != CATEGORY:
            notes.append(f"{finding} Check it.")
    return notes


def _findings(columns: Sequence[Column], raw: Array, row_numbers: Array) -> Iterator[tuple[Column, str]]:
    usual = usual_ranges(raw)
    is_wild = (raw < usual.low) | (raw > usual.high)
    for j in np.flatnonzero(is_wild.any(axis=0)).tolist():
        column, rows = columns[j], np.flatnonzero(is_wild[:, j])
        cells = " and ".join(f"{column.write(raw[row, j])} in row {row_numbers[row]:,}" for row in rows)
        yield column, f"{column.name!r} is {cells}, far from all its other values."


def notes_on_model(study: Study, winner: Contender) -> list[str]:
    notes = []
    if study.options.drop_outliers:
        outliers = study.training.row_numbers[study.outliers]
        which = f", such as row {outliers[0]:,}," if len(outliers) else ""
        notes.append(f"About {len(outliers):,} outliers{which} were left out of training, but every row was scored.")
    seen = max(trial.variant.rows or study.total_rows for trial, _ in winner.chosen)
    if seen < study.fold_rows:
        notes.append(f"The saved model learned from samples of at most {seen:,} of the {study.total_rows:,} rows.")
    return notes


def validation_text(study: Study) -> str:
    table, count = study.training, len(study.folds)
    parts = [f"{len(study.scored):,} held-out rows" if count == 1 else f"{count}-fold cross-validation"]
    if table.times is not None:
        parts.append("each predicted from earlier rows")
    if table.group_name:
        parts.append("with each group kept whole")
    elif table.groups is not None:
        parts.append("with copies kept together")
    return ", ".join(parts)
