"""What the user should be told about the table and the model."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from leastwise.evaluation.scores import Scores
from leastwise.evaluation.tabulate import figure
from leastwise.features.encoder import built_columns
from leastwise.features.step import Step
from leastwise.model.blend import Blend
from leastwise.model.forecasting import columns_known_in_advance
from leastwise.model.summary import leakage_warning
from leastwise.runtime.arrays import Array
from leastwise.search.ranking import Contender
from leastwise.study.forecast import ForecastStudy
from leastwise.study.study import Study
from leastwise.table.columns.schema import DATE, Column, Schema
from leastwise.table.names import listing
from leastwise.table.wild import Range, trusted_ranges

_MOST_WILD_NOTES = 5
_MOST_BUILT_NAMED = 3


def notes_on_table(study: Study, leaks: Sequence[str]) -> list[str]:
    table = study.training
    folds = study.options.folds
    notes = [*table.notes, *_wild_cells(study)[:_MOST_WILD_NOTES]]
    if leaks:
        notes.insert(0, leakage_warning(leaks, table.target.name))
    if table.rows_without_target:
        notes.append(f"Rows without {table.target.name!r} are left out: {table.rows_without_target:,}.")
    if table.group_name and table.times is not None:
        notes.append(
            f"With --time and --group, the error is for a new {table.group_name} at a later time. "
            "To forecast each from its own past, use --series in place of --group."
        )
    if study.is_streamed:
        notes.append(
            f"The table is streamed. The intervals, the MAE and the report rest on {len(table.y):,} of its rows."
        )
    if folds and len(study.folds) < folds:
        cause = "A streamed comparison allows" if study.is_streamed else "The rows allow"
        notes.append(f"{cause} only {len(study.folds)} of the {folds} folds asked for.")
    return notes


def _wild_cells(study: Study) -> list[str]:
    table = study.training
    notes = []
    typos = study.typos
    if len(typos):
        notes.append(f"{_far_values(table.target, table.y[typos], table.row_numbers[typos])} {_typo_advice(study)}")

    usual = study.trusted_range(table.raw, table.y) if study.is_streamed else trusted_ranges(table.raw, table.y)
    has_wild_cells = Range.of(table.raw).passes(usual) & ~table.schema.is_category
    for j in np.flatnonzero(has_wild_cells).tolist():
        rows = usual.of_column(j).excludes(table.raw[:, j])
        notes.append(f"{_far_values(table.schema.columns[j], table.raw[rows, j], table.row_numbers[rows])} Check it.")
    return notes


def _far_values(column: Column, values: Array, row_numbers: Array) -> str:
    cells = [f"{column.write(value)} in row {row:,}" for value, row in zip(values, row_numbers, strict=True)]
    return f"{column.name!r} is {' and '.join(cells)}, far from all its other values."


def _typo_advice(study: Study) -> str:
    if not study.is_guarded:
        return "Check it, or use --drop-outliers or --metric mae."
    if study.is_streamed:
        return "It is left out. Check it."
    return "It is left out of training, but counts in the error. Check it."


def notes_on_forecast(study: ForecastStudy) -> list[str]:
    history = study.history
    clock = history.keys.clock
    what = "The series is" if len(history.panel) == 1 else f"Each of the {len(history.panel):,} series is"
    notes = [f"{what} forecast from its own past, up to {clock.span(history.horizon)} ahead."]
    if study.options.horizon is None:
        notes[0] += " For another horizon, use --horizon."
    if clock.packing:
        time = study.training.schema.columns[history.keys.time_column]
        day = replace(time, kind=DATE).write(float(clock.unpacked(np.array(history.last_time))))
        notes.append(
            f"Column {time.name!r} is read as a year and a period of it, in steps of {clock.step_name}: "
            f"{time.write(history.last_time)} starts on {day}. If that is wrong, write the times as dates."
        )
    own = replace(study.training.schema, columns=study.training.schema.columns[: study.n_own_columns])
    if known := columns_known_in_advance(history, own):
        notes.append(
            f"These columns count as known in advance, so rows to forecast need them: {listing(known)}. "
            "If one is known only afterwards, the error is too good: use --drop."
        )
    return notes


def notes_on_model(study: Study, winner: Contender, blend: Blend) -> list[str]:
    notes = []
    if np.isin(study.typos, study.scored).any():
        notes.append(_error_without_typos(study, winner))
    if study.options.drop_outliers:
        outliers = np.unique(study.training.row_numbers[study.outliers])
        which = f", such as row {outliers[0]:,}," if len(outliers) else ""
        notes.append(f"About {len(outliers):,} outliers{which} were left out of training, but every row was scored.")
    built = dict.fromkeys(kind for trial, _ in winner.chosen for kind in trial.variant.extras.kinds)
    if built:
        kinds = "; ".join(_built_text(kind, blend, study.training.schema.columns) for kind in built)
        notes.append(f"The model also uses columns that it built: {kinds}.")
    seen = max(trial.variant.rows or study.total_rows for trial, _ in winner.chosen)
    if seen < study.fold_rows:
        rows = "examples" if study.options.forecasts else "rows"
        notes.append(f"The saved model learned from samples of at most {seen:,} of the {study.total_rows:,} {rows}.")
    return notes


def note_on_narrowing(schema: Schema) -> str:
    return (
        f"To stay within databases' limits, the model reads the {len(schema.needed_names):,} most telling of the "
        f"{len(schema.columns):,} columns. Each fold chose its own, so the error allows for that choice."
    )


def _built_text(kind: type[Step], blend: Blend, columns: Sequence[Column]) -> str:
    """With a few of the columns that most folds built."""
    builders = blend.builders(kind) if kind.names_its_picks else []
    names = [column.name for builder in builders for column in built_columns(columns, builder)]
    name_of = {_in_any_order(name): name for name in names}
    commonest = Counter(map(_in_any_order, names)).most_common(_MOST_BUILT_NAMED)
    usual = [name_of[parts] for parts, count in commonest if 2 * count > len(builders)]
    return f"{kind.extra}, such as {', '.join(usual)}" if usual else str(kind.extra)


def _in_any_order(formula: str) -> tuple[str, ...]:
    """One fold's a / b is another's b / a."""
    return tuple(sorted(re.split(r"[ ()]", formula)))


def _error_without_typos(study: Study, winner: Contender) -> str:
    table = study.training
    weights = table.weights[study.scored] * ~np.isin(study.scored, study.typos)
    scores = Scores.of(table.y[study.scored], winner.predicted, weights)
    rows = " and ".join(f"row {number:,}" for number in table.row_numbers[study.typos])
    return (
        f"Apart from {rows}, the model misses by {figure(scores.mae)} on average "
        f"(RMSE {figure(scores.rmse)}, R² {figure(scores.r2, 3)})."
    )


def validation_text(study: Study) -> str:
    if isinstance(study, ForecastStudy):
        origins = len(np.unique(study.origins[study.scored]))
        return f"forecasts from {origins:,} origins, over the whole horizon"
    table = study.training
    count = len(study.folds)
    parts = [f"{len(study.scored):,} held-out rows" if count == 1 else f"{count}-fold cross-validation"]
    if table.times is not None:
        parts.append("each predicted from earlier rows")
    if table.group_name:
        parts.append("with each group kept whole")
    elif table.groups is not None:
        parts.append("with copies kept together")
    return ", ".join(parts)
