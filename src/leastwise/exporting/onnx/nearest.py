"""An exact search for neighbours: shortlist by a score that is quick to work out, then measure the shortlist."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from onnx import GraphProto

from leastwise.exporting.graph import operations as ops
from leastwise.exporting.onnx.writer import Writer, declared
from leastwise.methods.weighted import TIE

# A score is off by at most one rounding for each column, and a few more.
_ROUNDOFF, _FURTHER_ROUNDINGS = float(np.finfo(float).eps), 8
# Squaring doubles the share by which tied distances differ. The rest is to spare.
_TIED_SCORES = 4 * TIE
_SPARE_CANDIDATES = 4


class Ranked(NamedTuple):
    distances: str
    indices: str


class _Scores(NamedTuple):
    """In the order of the distances, but for rounding."""

    by_point: str
    offset: str  # a query's scores plus this are its distances, or their squares
    rounding: str  # the most by which any that matter are off, apart from a share of their own size


def write_nearest(writer: Writer, queries: str, search: ops.Nearest) -> Ranked:
    score = _manhattan_scores if search.manhattan else _euclidean_scores
    scores = score(writer, queries, search)
    candidates = _shortlist(writer, scores, search)
    length = writer.node("Shape", candidates, start=1)

    located = writer.node("Gather", writer.constant(search.points), candidates, axis=0)
    ranked = _least(writer, _distances(writer, queries, located, search.manhattan), length)
    return ranked._replace(indices=writer.node("GatherElements", candidates, ranked.indices, axis=1))


def _least(writer: Writer, values: str, count: str) -> Ranked:
    return Ranked(*writer.node_with_outputs("TopK", (values, count), 2, largest=0))


def _distances(writer: Writer, queries: str, points: str, manhattan: bool) -> str:
    differences = writer.node("Sub", points, writer.node("Unsqueeze", queries, writer.whole([1])))
    return writer.node("ReduceL1" if manhattan else "ReduceL2", differences, writer.whole([2]), keepdims=0)


def _manhattan_scores(writer: Writer, queries: str, search: ops.Nearest) -> _Scores:
    distances = _distances(writer, queries, writer.constant(search.points), manhattan=True)
    return _Scores(by_point=distances, offset=writer.constant(0.0), rounding=writer.constant(0.0))


def _euclidean_scores(writer: Writer, queries: str, search: ops.Nearest) -> _Scores:
    """|x|² - 2 q·x. A runtime works out once, when it opens the file, whatever depends on the points alone."""
    points = writer.constant(search.points)
    columns = writer.whole([1])
    squares = writer.node("ReduceSumSquare", points, columns, keepdims=0)
    own_square = writer.node("ReduceSumSquare", queries, columns)
    # For a point near the query, the terms of a score and its offset add up to 4 |q|². Two scores are compared.
    share = 2 * 4 * (search.points.shape[1] + _FURTHER_ROUNDINGS) * _ROUNDOFF
    return _Scores(
        by_point=writer.node("Gemm", queries, writer.node("Transpose", points), squares, alpha=-2.0),
        offset=own_square,
        rounding=writer.node("Mul", own_square, writer.constant(share)),
    )


def _shortlist(writer: Writer, scores: _Scores, search: ops.Nearest) -> str:
    """Every point that could be as near as a query's kth. A few more than k will usually do."""
    length = min(search.k + _SPARE_CANDIDATES, len(search.points))
    usual = _least(writer, scores.by_point, writer.whole([length]))
    kth = writer.node("Gather", usual.distances, writer.whole([search.k - 1]), axis=1)
    last = writer.node("Gather", usual.distances, writer.whole([length - 1]), axis=1)
    room_for_ties = writer.node("Mul", writer.node("Add", kth, scores.offset), writer.constant(_TIED_SCORES))
    limit = writer.node("Add", kth, writer.node("Add", room_for_ties, scores.rounding))
    return writer.node(
        "If",
        writer.node("ReduceMax", writer.node("LessOrEqual", last, limit), keepdims=0),
        then_branch=_branch(writer, lambda inner: _all_within(inner, scores.by_point, limit)),
        else_branch=_branch(writer, lambda inner: inner.node("Identity", usual.indices)),
    )


def _all_within(writer: Writer, scores: str, limit: str) -> str:
    is_within = writer.cast(writer.node("LessOrEqual", scores, limit), np.int64)
    counts = writer.node("ReduceSum", is_within, writer.whole([1]), keepdims=0)
    return _least(writer, scores, writer.node("ReduceMax", counts)).indices


def _branch(outer: Writer, write_indices: Callable[[Writer], str]) -> GraphProto:
    writer = Writer(outer.names)
    return writer.graph("branch", [], [declared(write_indices(writer), np.int64, [None, None])])
