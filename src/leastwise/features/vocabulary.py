"""The terms of a text column that a model knows, and cells as rows of a sparse matrix over them."""

from typing import NamedTuple

import numpy as np

from leastwise.methods.linear.sparse import Repeated, Sparse
from leastwise.runtime.arrays import Array, for_kernel
from leastwise.runtime.kernel import kernel
from leastwise.table.columns.terms import Bags

# The commonest are kept. Each takes 12 bytes of the model file for each fold.
_MOST_TERMS = 6000
_HASH_BITS = 32
_ENTRIES_PER_BUCKET = 8  # at least, so that making the buckets costs less than they save


class Counted(NamedTuple):
    """One column of the training rows, as TF-IDF."""

    terms: Array  # rising
    rarities: Array  # by which each term's entries were multiplied
    matrix: Repeated


class _Buckets(NamedTuple):
    """Terms are hashes, so their leading bits nearly tell where they lie."""

    shift: int  # that leaves a term's bucket
    firsts: Array  # a bucket's terms are among the `span` from here on
    span: int

    @classmethod
    def of(cls, terms: Array, n_entries: int) -> "_Buckets":
        bits = min(len(terms), n_entries // _ENTRIES_PER_BUCKET).bit_length()
        shift = _HASH_BITS - bits
        edges = np.append(terms.searchsorted((np.arange(1 << bits) << shift).astype(np.uint32)), len(terms))
        span = int((edges[1:] - edges[:-1]).max())
        return cls(shift=shift, firsts=np.minimum(edges[:-1], len(terms) - span), span=span)


def count_terms(bags: Bags, cells: Array, least_rows: int) -> Counted:
    """`cells` has each row's bag. A term is kept only if `least_rows` have it."""
    used, picked, repeats = np.unique(cells, return_inverse=True, return_counts=True)
    terms, rows = _rows_by_term(bags, used, repeats)
    commonest = np.argsort(-rows, kind="stable")[: min(_MOST_TERMS, np.count_nonzero(rows >= least_rows))]
    kept = np.sort(commonest)

    rarities = 1 + np.log(len(cells) / rows[kept])
    plain = term_matrix(bags, used, terms[kept])
    squared_length = np.sum((plain.values * rarities[plain.columns]) ** 2) / len(used)
    rarities /= np.sqrt(squared_length) or 1
    weighted = plain._replace(values=(plain.values * rarities[plain.columns]).astype(np.float32))
    return Counted(terms=terms[kept], rarities=rarities, matrix=Repeated.of(weighted, picked))


def _rows_by_term(bags: Bags, cells: Array, repeats: Array) -> tuple[Array, Array]:
    """The different terms, and how many rows have each. A long cell's bag can list a term several times."""
    sizes = np.diff(bags.starts)[cells]
    entries = np.repeat(bags.starts[cells] - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
    owners = np.repeat(np.arange(len(cells), dtype=np.uint64), sizes)
    # Sorting a term and its cell as one number is far the quickest.
    packed = np.sort(bags.terms[entries].astype(np.uint64) << 32 | owners)
    packed = packed[_starts_of_runs(packed)]
    terms = (packed >> 32).astype(np.uint32)
    firsts = _starts_of_runs(terms)
    return terms[firsts], np.add.reduceat(repeats[packed.astype(np.uint32)], firsts)


def _starts_of_runs(ordered: Array) -> Array:
    return np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))


def term_matrix(bags: Bags, cells: Array, terms: Array) -> Sparse:
    """A row for each of these bags. It would have unit length if all its terms were among `terms`."""
    room = int(np.sum(bags.starts[cells + 1] - bags.starts[cells]))
    matrix = Sparse(
        starts=np.zeros(len(cells) + 1, np.int64),
        columns=np.empty(room, np.int32),
        values=np.empty(room, np.float32),
        width=len(terms),
    )
    if len(terms):
        _look_up(bags, cells, terms, _Buckets.of(terms, room), matrix)
    filled = matrix.starts[-1]
    return matrix._replace(columns=matrix.columns[:filled], values=matrix.values[:filled])


def has_any(bags: Bags, cells: Array, terms: Array) -> Array:
    """For each of these bags, whether it has one of the `terms`."""
    return np.diff(term_matrix(bags, cells, for_kernel(terms, np.uint32)).starts) > 0


@kernel
def _look_up(bags: Bags, cells: Array, terms: Array, buckets: _Buckets, matrix: Sparse) -> None:
    filled = 0
    for row, cell in enumerate(cells):
        value = 1 / np.sqrt(bags.starts[cell + 1] - bags.starts[cell])
        for entry in range(bags.starts[cell], bags.starts[cell + 1]):
            term = bags.terms[entry]
            place, span = buckets.firsts[np.int64(term) >> buckets.shift], buckets.span
            while span > 1:  # a binary search without branches
                half = span >> 1
                place += half * (terms[np.uint64(place + half)] <= term)
                span -= half
            matrix.columns[filled] = place
            matrix.values[filled] = value
            filled += terms[place] == term
        matrix.starts[row + 1] = filled
