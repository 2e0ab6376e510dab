"""How much memory a comparison takes at its peak."""

from collections.abc import Mapping, Sequence

from leastwise.catalogue.method import AnyMethod
from leastwise.features.encoding import LINEAR, NO_FEATURES, Encoding
from leastwise.features.learning import count_features, own_columns
from leastwise.runtime import threads
from leastwise.study.study import Study

_BYTES_PER_NUMBER = 8
_MOST_SCALES_HELD = 2  # of the target: the plain one, and the best
# Costly methods start on a half, a quarter and so on of a fold's rows, and those samples are kept too.
_SAMPLED_FROM, _MOST_SAMPLED_ROWS = 2000, 200_000
# A fit under way holds about this many working copies of its encoded rows.
_WORKING_COPIES = 2
# A method's held-out predictions at each of its settings, for each row that is scored.
_BYTES_PER_PREDICTION_PATH = 250
# Forests and other models that grow with the rows until they reach their limits, on one fold.
_MODEL_BYTES_PER_ROW, _MOST_MODEL_BYTES = 2000, 40e6
# The budget lets a method that holds its rows see about so many, and a fit under way use these bytes for its matrices.
_MOST_ROWS_IN_A_MODEL = 20_000
_WORK_PER_ROW, _MOST_WORK = 4000, 60e6
# The strings, and the hashes of their terms, which are copied once.
_BYTES_PER_BYTE_OF_TEXT = 8


def peak_bytes(study: Study, methods: Sequence[AnyMethod]) -> float:
    """Every fold keeps the rows in each encoding that a method needs, and a category can be many features wide."""
    table = study.training
    encodings = study.encodings_held([method.encoding for method in methods])
    columns = own_columns(table.schema, table.raw)
    widths = {encoding: count_features(encoding, columns) for encoding in encodings}
    predictions = len(study.scored) * len(methods) * _BYTES_PER_PREDICTION_PATH
    models = len(study.folds) * _bytes_of_one_folds_models(methods, widths, len(table.y))
    working = 0 if _are_linear(methods) else threads.count() * min(len(table.y) * _WORK_PER_ROW, _MOST_WORK)
    return _cells(study, widths) * _BYTES_PER_NUMBER + predictions + models + working + _bytes_of_text(study)


def _are_linear(methods: Sequence[AnyMethod]) -> bool:
    return all(method.encoding in (LINEAR, NO_FEATURES) for method in methods)


def _bytes_of_text(study: Study) -> int:
    return _BYTES_PER_BYTE_OF_TEXT * sum(strings.cells.nbytes for strings in study.training.texts.values())


def _cells(study: Study, widths: Mapping[Encoding, int]) -> int:
    table = study.training
    scales = min(len(study.scales), _MOST_SCALES_HELD)
    held_width = table.raw.shape[1]
    for encoding, width in widths.items():
        held_width += width * scales if encoding.uses_target(table.schema) else width

    rows = len(table.y)
    sampled_rows = min(rows, _MOST_SAMPLED_ROWS) if rows > _SAMPLED_FROM else 0
    kept = len(study.folds) * (rows + sampled_rows) * held_width
    working = _WORKING_COPIES * threads.count() * rows * max(widths.values())
    return kept + working


def _bytes_of_one_folds_models(methods: Sequence[AnyMethod], widths: Mapping[Encoding, int], rows: int) -> float:
    size: float = sum(method.bytes_per_feature * widths[method.encoding] for method in methods)
    size += min(rows, _MOST_ROWS_IN_A_MODEL) * sum(
        method.bytes_per_cell * widths[method.encoding] for method in methods
    )
    if not _are_linear(methods):
        size += min(rows * _MODEL_BYTES_PER_ROW, _MOST_MODEL_BYTES)
    return size
