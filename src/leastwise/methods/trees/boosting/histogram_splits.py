"""The best split of a node, from its cumulative histograms of packed sums."""

from typing import Any, NamedTuple

import numpy as np

from leastwise.methods.trees.nodes import LEVELS, MISSING_RIGHT
from leastwise.methods.weighted import TIE
from leastwise.runtime.arrays import Array
from leastwise.runtime.draws import draw_below, scramble
from leastwise.runtime.instructions import choose, reinterpret
from leastwise.runtime.kernel import step
from leastwise.runtime.simd import item

# What a member offers as its columns' best split. The score is a double's bits, which order as it does.
SCORE, OFFERED_TEST, OFFERED_CUT, LEFT_SUMS, NODE_SUMS, LEFT_WEIGHT, NODE_WEIGHT = range(7)
EVERY_THRESHOLD = 256
_LEVEL_PRIOR = 10.0
# Chance alone gives the best grouping of n levels a gain of about this many variances for each.
_CHANCE_PER_LEVEL = 0.64


class Rules(NamedTuple):
    """How to read a histogram, and which of its splits are allowed."""

    shift: int  # a packed sum holds a count of rows below this bit, and their gradient from it up
    count_mask: int
    weight_plane: int  # where the bins of weights start; 0 if the counts serve as weights
    weight_mask: int  # the bits of those bins that hold the weight
    per_row: float  # the weight of a mean row, in those bins' units
    leaf_size: int  # in rows, whatever they weigh
    l2: float  # in those bins' units
    thresholds: int  # about how many to try in a column
    column_share: float


class _Side(NamedTuple):
    """The totals of a node's rows, or of those on one side of a split."""

    sums: int  # packed
    weight: int


@step
def _score(left: _Side, whole: _Side, rules: Rules) -> tuple[float, float]:
    """What two leaves explain, and how far the right one's value lies above the left one's."""
    a = float(left.sums >> rules.shift)
    b = float((whole.sums - left.sums) >> rules.shift)
    a_weight = left.weight + rules.l2
    b_weight = (whole.weight - left.weight) + rules.l2
    return (a * a * b_weight + b * b * a_weight) / (a_weight * b_weight), b * a_weight - a * b_weight


@step
def _right_is_heavier(left: _Side, whole: _Side) -> bool:
    return left.weight < whole.weight * (0.5 - TIE)


@step
def _first_reaching(bins: Array, mask: int, rows: int) -> Any:
    at, size = 0, len(bins)
    while size > 1:
        half = size >> 1
        at, size = choose(item(bins, at + half - 1) & mask < rows, at + half, at), size - half
    return at + (item(bins, at) & mask < rows)


@step
def _best_threshold(bins: Array, weights: Array, whole: _Side, rules: Rules, direction: int, draw: int) -> Any:
    """The score, kind, last bin on the left and totals on the left of the best of the thresholds tried."""
    mask = rules.count_mask
    has_gaps = bins[0] & mask > 0
    best, best_kind, best_cut, best_left = -1.0, 0, 0, _Side(0, 0)
    to_beat = best
    for kind in range(2 if has_gaps else 1):
        withheld = _Side(bins[0], weights[0] & rules.weight_mask) if kind == MISSING_RIGHT else _Side(0, 0)
        withheld_rows = withheld.sums & mask
        first = max(_first_reaching(bins, mask, rules.leaf_size + withheld_rows), 1)
        last = _first_reaching(bins, mask, (whole.sums & mask) - rules.leaf_size + withheld_rows + 1)
        stride = (last - first + rules.thresholds - 1) // rules.thresholds
        if stride > 1:
            first += draw_below(draw, stride)
        for cut in range(first, last, max(stride, 1)):
            left = _Side(
                sums=item(bins, cut) - withheld.sums,
                weight=(item(weights, cut) & rules.weight_mask) - withheld.weight,
            )
            score, rise = _score(left, whole, rules)
            if score > to_beat and rise * direction >= 0:
                best, best_kind, best_cut, best_left = score, kind, cut, left
                to_beat = score * (1 + TIE)
    if not has_gaps and _right_is_heavier(best_left, whole):
        best_kind = MISSING_RIGHT
    return best, best_kind, best_cut, best_left


@step
def _level_totals(bins: Array, weights: Array, level: int, rules: Rules) -> _Side:
    sums, weight = bins[level], weights[level]
    if level:
        sums, weight = sums - bins[level - 1], weight - weights[level - 1]
    return _Side(sums, weight & rules.weight_mask)


@step
def _best_levels(bins: Array, weights: Array, whole: _Side, rules: Rules, variance: float, ranked: Array) -> Any:
    """As `_best_threshold`, but the cut is the set of levels that go right."""
    mask, count, seen = rules.count_mask, 0, 0
    mean = (whole.sums >> rules.shift) / whole.weight
    for level in range(len(bins)):
        own = _level_totals(bins, weights, level, rules)
        if own.sums & mask:
            deviation = (own.sums >> rules.shift) - mean * own.weight
            key = deviation / (own.weight + _LEVEL_PRIOR * rules.per_row)
            at = count
            while at and ranked[at - 1, 0] > key:
                ranked[at, 0], ranked[at, 1] = ranked[at - 1, 0], ranked[at - 1, 1]
                at -= 1
            ranked[at, 0], ranked[at, 1] = key, level
            count, seen = count + 1, seen | 1 << level

    best, best_set, best_left = -1.0, 0, _Side(0, 0)
    left, chosen = _Side(0, 0), 0
    for at in range(count - 1):
        level = int(ranked[at, 1])
        own = _level_totals(bins, weights, level, rules)
        left = _Side(left.sums + own.sums, left.weight + own.weight)
        chosen |= 1 << level
        if rules.leaf_size <= left.sums & mask <= (whole.sums & mask) - rules.leaf_size:
            score = _score(left, whole, rules)[0]
            if score > best * (1 + TIE):
                best, best_set, best_left = score, chosen, left
    right = ~best_set if _right_is_heavier(best_left, whole) else seen & ~best_set
    return best - _CHANCE_PER_LEVEL * max(count - 4, 0) * variance, LEVELS, right, best_left


@step
def offer_split(
    histogram: Array,
    columns: Any,
    low: int,
    high: int,
    rules: Rules,
    variance: float,
    draw: int,
    ranked: Array,
    offer: Array,
) -> None:
    """Write the best split among the columns from `low` to `high` into `offer`."""
    offsets, categorical, directions = columns
    p, column_share = len(categorical), rules.column_share
    weight_histogram = histogram[rules.weight_plane :]
    last_bin = offsets[high] - 1
    whole = _Side(sums=histogram[last_bin], weight=weight_histogram[last_bin] & rules.weight_mask)
    can_split = whole.sums & rules.count_mask >= 2 * rules.leaf_size
    certain, chance = draw_below(draw + 2 * p, p), (column_share * p - 1) / (p - 1)  # one column is always tried
    best, best_test, best_cut, best_left = -1.0, 0, 0, _Side(0, 0)
    for j in range(low, high if can_split else 0):
        if column_share < 1 and j != certain and scramble(draw + 2 * j) * 2.0**-63 > chance:
            continue
        bins = histogram[offsets[j] : offsets[j + 1]]
        weights = weight_histogram[offsets[j] : offsets[j + 1]]
        if categorical[j]:
            score, kind, cut, left = _best_levels(bins, weights, whole, rules, variance, ranked)
        else:
            score, kind, cut, left = _best_threshold(bins, weights, whole, rules, directions[j], draw + 2 * j + 1)
        score = np.float64(np.float32(score))  # rounded, so that noise in the last digits never decides a tie
        if score > best:
            end = cut  # the cut goes in the middle of any empty bins
            every_threshold = kind != LEVELS and rules.thresholds >= EVERY_THRESHOLD
            while every_threshold and end + 1 < len(bins) and bins[end + 1] == bins[cut]:
                end += 1
            best, best_test, best_cut, best_left = score, 1 + 3 * j + kind, cut + (end - cut) // 2, left
    offer[SCORE], offer[OFFERED_TEST], offer[OFFERED_CUT] = reinterpret(best, np.int64), best_test, best_cut
    offer[LEFT_SUMS], offer[NODE_SUMS] = best_left.sums, whole.sums
    offer[LEFT_WEIGHT], offer[NODE_WEIGHT] = best_left.weight, whole.weight
