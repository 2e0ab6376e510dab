"""The best split of a node, from its cumulative histogram."""

from typing import NamedTuple

import numpy as np

from leastwise.methods.trees.boosting.binning import MISSING_BIN, N_CODES
from leastwise.methods.trees.boosting.histogram import gradient_in, rows_in
from leastwise.methods.trees.boosting.inputs import Columns, Rules
from leastwise.methods.trees.boosting.interactions import Interactions, mark_allowed, nth_allowed
from leastwise.methods.trees.boosting.workspace import Member, Record
from leastwise.methods.trees.nodes import LEAF, LEVELS, MISSING_LEFT, MISSING_RIGHT, make_test
from leastwise.methods.weighted import TIE
from leastwise.runtime.arrays import Array
from leastwise.runtime.draws import draw_below, scramble
from leastwise.runtime.instructions import choose
from leastwise.runtime.kernel import step
from leastwise.runtime.simd import item

EVERY_THRESHOLD = N_CODES

_NO_SCORE = -1.0  # below that of any split
_WELL_BELOW = 0.999  # so that how an earlier column fared cannot decide between cuts that nearly tie with it
# A level's effect is shrunk as if it had this many more rows at the node's mean, so that rare levels rank mid-way.
_LEVEL_PRIOR = 10.0
# Chance alone gives the best grouping of levels a gain of about this many variances for each, after the first few.
_CHANCE_PER_LEVEL = 0.64
_FREE_LEVELS = 4


class _Bins(NamedTuple):
    """One column's part of a histogram."""

    histogram: Array
    start: int
    size: int


class _Totals(NamedTuple):
    """Of a node's rows, or of some of them."""

    sums: int  # packed
    weight: int


class _Split(NamedTuple):
    """A split of one column."""

    score: float
    kind: int
    cut: int  # the last bin on the left, or for LEVELS a bit for each bin that goes right
    left: _Totals


class _Score(NamedTuple):
    """What two leaves explain, as one fraction, which can be compared without dividing."""

    numerator: float
    denominator: float
    rise: float  # it has the sign of the right one's value minus the left one's


_NO_ROWS = _Totals(sums=0, weight=0)
_NO_SPLIT = _Split(score=_NO_SCORE, kind=MISSING_LEFT, cut=0, left=_NO_ROWS)


@step
def has_rows_to_split(sums: int, rules: Rules) -> bool:
    return rows_in(sums, rules.layout) >= 2 * rules.leaf_size


@step
def _bins_of(histogram: Array, offsets: Array, column: int) -> _Bins:
    start = item(offsets, column)
    return _Bins(histogram=histogram, start=start, size=item(offsets, column + 1) - start)


@step
def _totals_up_to(bins: _Bins, last: int, rules: Rules) -> _Totals:
    at = bins.start + last
    weight = item(bins.histogram, rules.layout.weight_plane + at) & rules.layout.weight_mask
    return _Totals(sums=item(bins.histogram, at), weight=weight)


@step
def _without(whole: _Totals, part: _Totals) -> _Totals:
    return _Totals(sums=whole.sums - part.sums, weight=whole.weight - part.weight)


@step
def _score(left: _Totals, whole: _Totals, rules: Rules) -> _Score:
    """A leaf explains gradient² / (weight + l2)."""
    right = _without(whole, left)
    left_gradient = float(gradient_in(left.sums, rules.layout))
    right_gradient = float(gradient_in(right.sums, rules.layout))
    left_weight = left.weight + rules.l2
    right_weight = right.weight + rules.l2
    explained = left_gradient * left_gradient * right_weight + right_gradient * right_gradient * left_weight
    rise = right_gradient * left_weight - left_gradient * right_weight
    return _Score(numerator=explained, denominator=left_weight * right_weight, rise=rise)


@step
def _right_is_heavier(left: _Totals, whole: _Totals) -> bool:
    """What a node never saw, a gap or a level, goes to its heavier side."""
    return left.weight < whole.weight * (0.5 - TIE)


@step
def _first_bin_reaching(bins: _Bins, n_rows: int, rules: Rules) -> int:
    """The first bin by which there are `n_rows`, or `bins.size`: a binary search without a branch."""
    at = bins.start
    size = bins.size
    while size > 1:
        half = size >> 1
        falls_short = rows_in(item(bins.histogram, at + half - 1), rules.layout) < n_rows
        at = choose(falls_short, at + half, at)
        size -= half
    falls_short = rows_in(item(bins.histogram, at), rules.layout) < n_rows
    return at + falls_short - bins.start


@step
def _any_cut_exceeds(
    bar: float, bins: _Bins, start: int, stop: int, sent_right: _Totals, whole: _Totals, rules: Rules
) -> bool:
    """Most columns have none. Without a branch, this loop tries a vector of cuts at a time."""
    n_exceeding = 0
    for k in range(np.uint64(max(stop - start, 0))):
        score = _score(_without(_totals_up_to(bins, start + np.int64(k), rules), sent_right), whole, rules)
        n_exceeding += score.numerator > bar * score.denominator
    return n_exceeding > 0


@step
def _best_threshold(bins: _Bins, whole: _Totals, rules: Rules, direction: int, bar: float, draw: int) -> _Split:
    """The best of the thresholds tried, if it scores above `bar`. Each is tried with any gaps on either side."""
    n_rows = rows_in(whole.sums, rules.layout)
    missing = _totals_up_to(bins, MISSING_BIN, rules)
    has_gaps = rows_in(missing.sums, rules.layout) > 0
    last_kind = MISSING_RIGHT if has_gaps else MISSING_LEFT

    best = _NO_SPLIT
    to_beat = bar
    for kind in range(MISSING_LEFT, last_kind + 1):
        sent_right = missing if kind == MISSING_RIGHT else _NO_ROWS
        n_sent_right = rows_in(sent_right.sums, rules.layout)

        # The cuts that leave enough rows on both sides.
        start = max(_first_bin_reaching(bins, rules.leaf_size + n_sent_right, rules), MISSING_BIN + 1)
        stop = _first_bin_reaching(bins, n_rows - rules.leaf_size + n_sent_right + 1, rules)
        stride = (stop - start + rules.thresholds - 1) // rules.thresholds
        if stride > 1:
            start += draw_below(draw, stride)
        elif not _any_cut_exceeds(to_beat, bins, start, stop, sent_right, whole, rules):
            continue

        for cut in range(start, stop, max(stride, 1)):
            left = _without(_totals_up_to(bins, cut, rules), sent_right)
            score = _score(left, whole, rules)
            if score.numerator > to_beat * score.denominator and score.rise * direction >= 0:
                best = _Split(score=score.numerator / score.denominator, kind=kind, cut=cut, left=left)
                to_beat = best.score * (1 + TIE)

    if not has_gaps and _right_is_heavier(best.left, whole):
        return _Split(score=best.score, kind=MISSING_RIGHT, cut=best.cut, left=best.left)
    return best


@step
def _middle_of_empty_bins(bins: _Bins, cut: int) -> int:
    """Cuts in the empty bins after `cut` split the rows alike, and the middle one leaves the widest margin."""
    on_left = item(bins.histogram, bins.start + cut)
    last = cut
    while last + 1 < bins.size and item(bins.histogram, bins.start + last + 1) == on_left:
        last += 1
    return cut + (last - cut) // 2


@step
def _level_totals(bins: _Bins, level: int, rules: Rules) -> _Totals:
    before = _totals_up_to(bins, level - 1, rules) if level else _NO_ROWS
    return _without(_totals_up_to(bins, level, rules), before)


@step
def _rank_levels(bins: _Bins, whole: _Totals, rules: Rules, ranked: Array) -> int:
    """Sort the levels that have rows into `ranked`, by insertion. Return how many there are."""
    mean = gradient_in(whole.sums, rules.layout) / whole.weight
    n_levels = 0
    for level in range(bins.size):
        own = _level_totals(bins, level, rules)
        if not rows_in(own.sums, rules.layout):
            continue
        deviation = gradient_in(own.sums, rules.layout) - mean * own.weight
        effect = deviation / (own.weight + _LEVEL_PRIOR * rules.layout.mean_weight)
        at = n_levels
        while at and ranked[at - 1].effect > effect:
            ranked[at] = ranked[at - 1]
            at -= 1
        ranked[at].level = level
        ranked[at].effect = effect
        n_levels += 1
    return n_levels


@step
def _best_grouping(bins: _Bins, whole: _Totals, rules: Rules, variance: float, ranked: Array) -> _Split:
    """The best split of a category: a threshold on its levels, in the order of their effects."""
    n_levels = _rank_levels(bins, whole, rules, ranked)
    most_on_left = rows_in(whole.sums, rules.layout) - rules.leaf_size

    best = _NO_SPLIT
    left = _NO_ROWS
    passed = 0  # a bit for each level so far. The last leaves no rows on the right, so it is never in a split.
    for at in range(n_levels):
        level = ranked[at].level
        own = _level_totals(bins, level, rules)
        left = _Totals(sums=left.sums + own.sums, weight=left.weight + own.weight)
        passed |= 1 << level
        if rules.leaf_size <= rows_in(left.sums, rules.layout) <= most_on_left:
            fraction = _score(left, whole, rules)
            score = fraction.numerator / fraction.denominator
            if score > best.score * (1 + TIE):
                best = _Split(score=score, kind=LEVELS, cut=~passed, left=left)

    goes_right = best.cut if _right_is_heavier(best.left, whole) else best.cut & passed
    by_chance = _CHANCE_PER_LEVEL * max(n_levels - _FREE_LEVELS, 0) * variance
    return _Split(score=best.score - by_chance, kind=LEVELS, cut=goes_right, left=best.left)


@step
def offer_split(
    histogram: Array,
    leaf: int,
    columns: Columns,
    interactions: Interactions | None,
    member: Member,
    rules: Rules,
    variance: float,
    draws: int,
    offer: Record,
) -> None:
    """Write the best split among the member's columns into `offer`.

    The node's random counters run from `draws`: two for each column, then one for the column that is always tried.
    """
    any_column = _bins_of(histogram, columns.offsets, member.column_start)
    whole = _totals_up_to(any_column, any_column.size - 1, rules)
    offer.sums = whole.sums
    offer.weight = whole.weight
    offer.score = _NO_SCORE
    offer.test = LEAF
    if not has_rows_to_split(whole.sums, rules):
        return

    n_columns = len(columns.categorical)
    n_allowed = n_columns if interactions is None else mark_allowed(interactions, member.nodes, leaf, member.allowed)
    always_tried = draw_below(draws + 2 * n_columns, n_allowed)
    if interactions is not None:
        always_tried = nth_allowed(member.allowed, always_tried)
    chance_of_others = (rules.column_share * n_allowed - 1) / (n_allowed - 1)
    for column in range(member.column_start, member.column_stop):
        if interactions is not None and not member.allowed[column]:
            continue
        draw = draws + 2 * column
        may_be_skipped = rules.column_share < 1 and column != always_tried
        if may_be_skipped and scramble(draw) * 2.0**-63 > chance_of_others:
            continue

        bins = _bins_of(histogram, columns.offsets, column)
        if columns.categorical[column]:
            split = _best_grouping(bins, whole, rules, variance, member.ranked_levels)
        else:
            bar = offer.score * _WELL_BELOW
            split = _best_threshold(bins, whole, rules, columns.directions[column], bar, draw + 1)

        score = np.float32(split.score)  # rounded, so that noise in the last digits never decides a tie
        if score > offer.score:
            offer.score = score
            offer.test = make_test(column, split.kind)
            offer.cut = split.cut
            offer.left_sums = split.left.sums
            offer.left_weight = split.left.weight
            if split.kind != LEVELS and rules.thresholds >= EVERY_THRESHOLD:
                offer.cut = _middle_of_empty_bins(bins, split.cut)
