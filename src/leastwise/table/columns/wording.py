"""Which columns are made of words that new rows will share, and so are worth reading as text."""

import re
import unicodedata
from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa

from leastwise.runtime.sampling import sample_rows
from leastwise.table.cells import MISSING, Cells, distinct, folded
from leastwise.table.columns.ids import is_named_as_id_or_index
from leastwise.table.columns.inference import Interpreted
from leastwise.table.columns.schema import CATEGORY, TEXT, Column
from leastwise.table.columns.texts import LEAST_COMMON_ROWS, NAMES, PROSE, Strings

# Up to this many levels, each has a feature of its own, and there are too few to learn words from.
MOST_PLAIN_LEVELS = 64
_PROBED_CELLS = 1000
_PROBED_CHARACTERS = 1000
# This share of the different cells must have several words, and this share a word that tells some from others.
_LEAST_PHRASES, _LEAST_SHARING = 0.2, 0.3
# A word in more of the cells than this tells none apart, as in "Order 1234".
_NEARLY_ALL = 0.95
_LEAST_WORDS_OF_PROSE = 15

_IDEOGRAPHS = "\u3040-\u9fff"
# As in `terms`. Unlike \w, these include the marks with which many scripts write their vowels.
_LETTERS = "a-zA-Z\u00c0-\u1fff\ua000-\uffff"
_WORD = re.compile(rf"[{_IDEOGRAPHS}]|[{_LETTERS}]+|[0-9]+(?:\.[0-9]+)*")
_PLAIN_NUMBER = re.compile(r"[-+]?[.,]?[0-9][0-9.,]*(?:e[-+]?[0-9]+)?")
_BETWEEN_WORDS = re.compile(rf"[ ,;|{_IDEOGRAPHS}]")


def words_in(cell: str) -> list[str]:
    return _WORD.findall(folded(cell))


def words_to_name(cell: str) -> list[str]:
    """Each once, and without lone letters, such as the last of "it's"."""
    return [word for word in dict.fromkeys(words_in(cell)) if _is_spelled(word) or word[0].isdigit()]


def spellings_in(cell: str) -> list[str]:
    """Its different words as they are written, of which terms are made."""
    return list(dict.fromkeys(_WORD.findall(unicodedata.normalize("NFKC", cell))))


def without_word(cell: str, word: str) -> str:
    """The other words keep their spelling: folding turns ß into ss, which makes another term."""
    return _WORD.sub(lambda found: " " if folded(found[0]) == word else found[0], unicodedata.normalize("NFKC", cell))


def has_words(found: Interpreted, cells: Cells) -> bool:
    """IDs, codes and addresses on the web have no spaces, or else no words that recur."""
    if found.column.kind != CATEGORY or found.values.max() < MOST_PLAIN_LEVELS:
        return False
    if is_named_as_id_or_index(found.column.name):
        return False
    probed = _probed(distinct(cells).texts)
    if np.mean([bool(_BETWEEN_WORDS.search(cell)) for cell in probed]) < _LEAST_PHRASES:
        return False
    words_by_cell = [set(filter(_is_spelled, words_in(cell))) for cell in probed]
    counts = Counter(word for words in words_by_cell for word in words)
    shared = {word for word, count in counts.items() if 1 < count < _NEARLY_ALL * len(probed)}
    return bool(np.mean([bool(words & shared) for words in words_by_cell]) >= _LEAST_SHARING)


def holds_only_numbers(cells: Cells) -> bool:
    written = [cell for cell in map(folded, _probed(distinct(cells).texts)) if cell not in MISSING]
    return bool(written) and all(map(_PLAIN_NUMBER.fullmatch, written))


def has_rare_levels(found: Interpreted) -> bool:
    """The level for gaps has no name to give away."""
    counts = np.bincount(found.values.astype(np.intp))
    return any(level and count < LEAST_COMMON_ROWS for level, count in zip(found.column.levels, counts, strict=True))


def as_text_column(name: str, cells: Cells) -> Interpreted:
    texts, codes = distinct(cells)
    strings = Strings.numbered(texts, _wording(texts))
    column = Column(name=name, kind=TEXT, wording=strings.wording)
    return Interpreted(column=column, values=codes.astype(float), strings=strings)


def with_words(category: Interpreted) -> Interpreted:
    """Without its notes, which could quote a rare cell."""
    levels = pa.array(category.column.levels, pa.large_string())
    strings = Strings.numbered(levels, _wording(levels))
    return replace(category, column=replace(category.column, wording=strings.wording), strings=strings, notes=())


def _probed(texts: pa.Array) -> list[str]:
    probed = texts.take(np.arange(len(texts))[sample_rows(len(texts), _PROBED_CELLS)])
    return [cell[:_PROBED_CHARACTERS].strip() for cell in probed.to_pylist()]


def _is_spelled(word: str) -> bool:
    """A lone Latin letter is a part of a code."""
    return word[0].isalpha() and (len(word) > 1 or not word.isascii())


def _wording(texts: pa.Array) -> str:
    words = np.mean([len(words_in(cell)) for cell in _probed(texts)])
    return PROSE if words >= _LEAST_WORDS_OF_PROSE else NAMES
