"""Text cut into terms: words, pairs of words, pieces of words and the whole cell, each known only by its hash.

Saved models hold these hashes, so no rule or constant here may change.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leastwise.runtime.arrays import Array, blocks, for_kernel
from leastwise.runtime.kernel import kernel, step
from leastwise.table.cells import MISSING, normalised

NUMBERS_PER_CELL = 3
_MOST_DIGITS = 7  # a longer number is a telephone's, or some other ID
_PIECE_BYTES = 4
# Each byte starts at most a word, a pair and a piece. A cell adds one term for itself.
_MOST_TERMS_PER_BYTE = 3
_BLOCK_CELLS = 4096
_RECENT_TERMS = 4096

# FNV-1a, from another start for each kind of term.
_PRIME, _MASK = 16777619, 0xFFFFFFFF
_WORD, _PAIR, _PIECE, _CELL = 2166136261, 2166136262, 2166136263, 2166136264

# The kinds of character. An ideograph is a word by itself, since its script has no spaces.
_OTHER, _LETTER, _DIGIT, _IDEOGRAPH = range(4)
_SPACE, _POINT, _ZERO, _NINE, _A, _Z = b" .09az"
_MISSING = pa.array(sorted(MISSING), pa.large_string())


class Bags(NamedTuple):
    """The terms of cell `i` are `terms[starts[i] : starts[i + 1]]`."""

    starts: Array
    terms: Array
    numbers: Array  # the first few in each cell, with NaN for those that it lacks


def bags_of(strings: pa.Array, with_pieces: bool) -> Bags:
    parts = [_bags_of_block(strings[cells], with_pieces) for cells in blocks(len(strings), _BLOCK_CELLS) or [slice(0)]]
    sizes = np.concatenate([np.diff(part.starts) for part in parts])
    return Bags(
        starts=np.append(0, np.cumsum(sizes)),
        terms=np.concatenate([part.terms for part in parts]),
        numbers=np.concatenate([part.numbers for part in parts]),
    )


def _bags_of_block(strings: pa.Array, with_pieces: bool) -> Bags:
    strings = normalised(strings.cast(pa.large_string()))
    strings = pc.if_else(pc.is_in(strings, _MISSING), "", strings)
    _, offsets, data = strings.buffers()
    ends = for_kernel(np.frombuffer(offsets, np.int64, len(strings) + 1, 8 * strings.offset), np.int64)
    text = for_kernel(np.frombuffer(data or b" ", np.uint8), np.uint8)
    bags = Bags(
        starts=np.zeros(len(strings) + 1, np.int64),
        terms=np.empty(_MOST_TERMS_PER_BYTE * len(text) + len(strings), np.uint32),
        numbers=np.full((len(strings), NUMBERS_PER_CELL), np.nan),
    )
    _cut(text, ends, with_pieces, np.full(_RECENT_TERMS, -1, np.int64), bags)
    return bags._replace(terms=bags.terms[: bags.starts[-1]].copy())


@kernel
def _cut(text: Array, ends: Array, with_pieces: bool, recent: Array, bags: Bags) -> None:
    for cell in range(len(ends) - 1):
        bags.starts[cell + 1] = bags.starts[cell]
        whole = _CELL
        previous = 0
        n_numbers = 0
        stop = ends[cell]
        while stop < ends[cell + 1]:
            start = stop
            kind = _kind(text, start)
            stop = _end_of_word(text, start, ends[cell + 1], kind)
            if kind == _OTHER:
                continue

            word = _WORD
            for at in range(start, stop):
                word = _mixed(word, text[at])
            _add(word, cell, recent, bags)
            if previous:
                _add(_mixed(_mixed(_PAIR, previous), word), cell, recent, bags)
            previous = word
            whole = _mixed(whole, word)

            if kind == _LETTER and with_pieces:
                for first in range(start - 1, stop + 2 - _PIECE_BYTES):
                    _add(_piece(text, first, start, stop), cell, recent, bags)
            if kind == _DIGIT and n_numbers < NUMBERS_PER_CELL and stop - start <= _MOST_DIGITS:
                bags.numbers[cell, n_numbers] = _number(text, start, stop)
                n_numbers += 1
        _add(whole, cell, recent, bags)


@step
def _kind(text: Array, at: int) -> int:
    """Of the character that starts here, by its first bytes in UTF-8."""
    byte = text[at]
    if byte < 0x80:
        return _DIGIT if _ZERO <= byte <= _NINE else _LETTER if _A <= byte <= _Z else _OTHER
    if byte == 0xC2 or byte == 0xE2 or (byte == 0xE3 and text[at + 1] == 0x80):  # punctuation and signs
        return _OTHER
    return _IDEOGRAPH if 0xE3 <= byte <= 0xE9 or byte >= 0xF0 else _LETTER


@step
def _end_of_word(text: Array, start: int, end: int, kind: int) -> int:
    """A word is a run of letters, or of digits with any points between them."""
    at = start + 1
    while at < end:
        continues_character = text[at] & 0xC0 == 0x80
        is_decimal_point = kind == _DIGIT and text[at] == _POINT and at + 1 < end and _ZERO <= text[at + 1] <= _NINE
        if not (continues_character or is_decimal_point or (kind != _IDEOGRAPH and _kind(text, at) == kind)):
            break
        at += 1
    return at


@step
def _mixed(code: int, value: int) -> int:
    return ((code ^ value) * _PRIME) & _MASK


@step
def _piece(text: Array, first: int, start: int, stop: int) -> int:
    """Of the word from `start` to `stop`, with a space on either side."""
    code = _PIECE
    for at in range(first, first + _PIECE_BYTES):
        code = _mixed(code, text[at] if start <= at < stop else _SPACE)
    return code


@step
def _number(text: Array, start: int, stop: int) -> float:
    digits = 0.0
    divisor = 0.0  # until a point is met
    for at in range(start, stop):
        if text[at] == _POINT:
            divisor = divisor or 1.0
        else:
            digits = 10 * digits + (text[at] - _ZERO)
            divisor *= 10
    return digits / (divisor or 1.0)


@step
def _add(term: int, cell: int, recent: Array, bags: Bags) -> None:
    """Unless the cell has it already. `recent` holds where terms were last put, and forgets a few."""
    slot = term % _RECENT_TERMS
    if recent[slot] < bags.starts[cell] or bags.terms[recent[slot]] != term:
        recent[slot] = bags.starts[cell + 1]
        bags.terms[recent[slot]] = term
        bags.starts[cell + 1] += 1
