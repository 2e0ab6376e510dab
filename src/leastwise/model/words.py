"""What a word does to a prediction, found by predicting again without it."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pyarrow as pa

from leastwise.features.vocabulary import has_any
from leastwise.model.blend import Blend
from leastwise.runtime.arrays import Array
from leastwise.table.cells import folded
from leastwise.table.columns.terms import bags_of
from leastwise.table.columns.texts import Batch, Strings
from leastwise.table.columns.wording import spellings_in, without_word, words_to_name

_MOST_WORDS_TRIED = 200
_MOST_WORDS_NAMED = 6
# Beyond any level's, so that a category is judged by its words alone, as an unseen level is.
_FIRST_CODE = 2.0**40


def word_effects(blend: Blend, batch: Batch, column: int, words: Sequence[str]) -> Array:
    """For each row, how much higher its prediction is with its one of the `words` than without it."""
    strings = batch.texts[column]
    cells = [strings.cell(code) for code in batch.raw[:, column]]
    cells += [without_word(cell, word) for cell, word in zip(cells, words, strict=True)]
    codes = _FIRST_CODE + np.arange(len(cells))
    raw = np.vstack([batch.raw, batch.raw])
    raw[:, column] = codes
    both = Strings(cells=pa.array(cells, pa.large_string()), codes=codes, wording=strings.wording)
    with_word, without = blend.predict(raw, {**batch.texts, column: both}).reshape(2, -1)
    return np.asarray(with_word - without)


def telling_words(blend: Blend, row: Batch, column: int) -> dict[str, float]:
    """Those of one row's cell that the model knows, and that move its prediction most, largest first."""
    cell = row.texts[column].cell(row.raw[0, column])
    known = _known_words(blend, column, cell)
    words = [word for word in words_to_name(cell) if word in known][:_MOST_WORDS_TRIED]
    if not words:
        return {}
    effects = word_effects(blend, row._replace(raw=np.repeat(row.raw, len(words), axis=0)), column, words)
    largest = np.argsort(-np.abs(effects), kind="stable")[:_MOST_WORDS_NAMED]
    return {words[k]: float(effects[k]) for k in largest if effects[k]}


def _known_words(blend: Blend, column: int, cell: str) -> set[str]:
    """Any other word moves a prediction too, but only by lengthening the text or by resembling a known one."""
    if column not in blend.known_terms:
        return set()
    spellings = spellings_in(cell)
    # In brackets, a word such as "null" is not taken for a gap.
    alone = pa.array([f"({spelling})" for spelling in spellings], pa.large_string())
    is_known = has_any(bags_of(alone, with_pieces=False), np.arange(len(alone)), blend.known_terms[column])
    return {folded(spelling) for spelling in compress(spellings, is_known)}
