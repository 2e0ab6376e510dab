"""How much memory a comparison takes at its peak."""

from collections.abc import Sequence

from leastwise.catalogue.method import Method
from leastwise.features.encoding import LINEAR, NOTHING, count_features, uses_target
from leastwise.model.target import scales_worth_trying
from leastwise.runtime import threads
from leastwise.study.study import Study

# Before the columns are known: for reading a cell, and for a comparison on a table of plain numbers.
BYTES_PER_CELL = 64
_BYTES_PER_NUMBER = 8
# Costly methods start on a half, a quarter and so on of a fold's rows, and those samples are kept too.
_SAMPLED_FROM, _MOST_SAMPLED_ROWS = 2000, 200_000
# A fit under way holds about this many working copies of its encoded rows.
_WORKING_COPIES = 2
# A method's held-out predictions at each of its settings, for each row that is scored.
_BYTES_PER_PREDICTION_PATH = 250
# Forests and other models that grow with the rows until they reach their limits, on one fold.
_MODEL_BYTES_PER_ROW, _MOST_MODEL_BYTES = 2000, 40e6


def peak_bytes(study: Study, methods: Sequence[Method]) -> float:
    """Every fold keeps the rows in each view that a method needs, and a category can be many features wide."""
    table = study.training
    scales = min(len(scales_worth_trying(table.y)), 2)
    widths = {view: count_features(view, table.schema, table.raw) for view in study.views_for(methods)}
    held_width = sum(width * (scales if uses_target(view, table.schema) else 1) for view, width in widths.items())
    rows = len(table.y)
    sampled_rows = min(rows, _MOST_SAMPLED_ROWS) if rows > _SAMPLED_FROM else 0
    kept_cells = len(study.folds) * (rows + sampled_rows) * (table.raw.shape[1] + held_width)
    working_cells = _WORKING_COPIES * threads.count() * rows * max(widths.values())

    predictions = len(study.scored) * len(methods) * _BYTES_PER_PREDICTION_PATH
    fold_models: float = sum(method.bytes_per_feature * widths[method.view] for method in methods)
    if any(method.view not in (LINEAR, NOTHING) for method in methods):
        fold_models += min(rows * _MODEL_BYTES_PER_ROW, _MOST_MODEL_BYTES)
    return (kept_cells + working_cells) * _BYTES_PER_NUMBER + predictions + len(study.folds) * fold_models
