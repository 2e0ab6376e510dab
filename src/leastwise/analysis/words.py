"""The words that move a model's predictions most, among those that many rows have."""

from collections import defaultdict

import numpy as np

from leastwise.model.blend import Blend
from leastwise.model.words import word_effects
from leastwise.runtime.arrays import Array
from leastwise.runtime.sampling import sample_of
from leastwise.table.columns.texts import LEAST_COMMON_ROWS, Batch
from leastwise.table.columns.wording import words_to_name
from leastwise.table.training import Training

_SAMPLED_ROWS = 4000
_WORDS_TRIED, _ROWS_PER_WORD = 40, 12
_WORDS_NAMED = 12


def common_telling_words(blend: Blend, table: Training, column: int) -> dict[str, float]:
    """Each one's mean effect on the rows that have it, from the most raising to the most lowering."""
    rows_by_word = _rows_by_common_word(table, column)
    deviations = table.rates - table.rates.mean()
    evidence = {word: abs(deviations[rows].sum()) / np.sqrt(len(rows)) for word, rows in rows_by_word.items()}
    tried = sorted(evidence, key=lambda word: -evidence[word])[:_WORDS_TRIED]
    if not tried:
        return {}

    rows = np.concatenate([_rows_to_try(rows_by_word[word]) for word in tried])
    words = [word for word in tried for _ in range(_ROWS_PER_WORD)]
    effects = word_effects(blend, Batch(raw=table.raw[rows], texts=table.texts), column, words)
    means = effects.reshape(len(tried), -1).mean(axis=1)
    largest = np.argsort(-np.abs(means), kind="stable")[:_WORDS_NAMED]
    return {tried[k]: float(means[k]) for k in sorted(largest, key=lambda k: -means[k]) if means[k]}


def _rows_to_try(rows: list[int]) -> Array:
    """If there are too few, each is used several times."""
    return np.resize(sample_of(np.array(rows), _ROWS_PER_WORD), _ROWS_PER_WORD)


def _rows_by_common_word(table: Training, column: int) -> dict[str, list[int]]:
    """A word must be in several different cells, so that no copied row can make it common."""
    strings = table.texts[column]
    rows = sample_of(np.arange(len(table.y)), _SAMPLED_ROWS)
    positions = strings.positions(table.raw[rows, column])
    rows_by_word = defaultdict(list)
    for row, cell in zip(rows.tolist(), strings.cells.take(positions).to_pylist(), strict=True):
        for word in words_to_name(cell):
            rows_by_word[word].append(row)
    codes = table.raw[:, column]
    return {word: own for word, own in rows_by_word.items() if len(set(codes[own])) >= LEAST_COMMON_ROWS}
