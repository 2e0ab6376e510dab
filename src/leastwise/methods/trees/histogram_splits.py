"""The best split of a node, from its cumulative histograms of packed sums."""

from typing import Any

import numpy as np

from leastwise.methods.trees.nodes import LEVELS, MISSING_RIGHT
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import step
from leastwise.runtime.primitives import choose, draw_below, reinterpret, scramble
from leastwise.runtime.simd import item

# What a member offers as its columns' best split. The score is a double's bits, which order as it does.
SCORE, OFFERED_TEST, OFFERED_CUT, LEFT_SUMS, NODE_SUMS = range(5)
EVERY_THRESHOLD = 256
_LEVEL_PRIOR = 10.0
# Chance alone gives the best grouping of n levels a gain of about this many variances for each.
_CHANCE_PER_LEVEL = 0.64


@step
def _score(left: int, whole: int, shift: int, l2: float) -> tuple[float, float]:
    """What two leaves explain, and how far the right one's value lies above the left one's."""
    mask = (1 << shift) - 1
    a, b = float(left >> shift), float((whole - left) >> shift)
    a_weight, b_weight = (left & mask) + l2, ((whole - left) & mask) + l2
    return (a * a * b_weight + b * b * a_weight) / (a_weight * b_weight), b * a_weight - a * b_weight


@step
def _first_reaching(bins: Array, mask: int, weight: int) -> Any:
    at, size = 0, len(bins)
    while size > 1:
        half = size >> 1
        at, size = choose(item(bins, at + half - 1) & mask < weight, at + half, at), size - half
    return at + (item(bins, at) & mask < weight)


@step
def _best_threshold(bins: Array, whole: int, rules: Any, direction: int, draw: int) -> Any:
    """The score, kind, last bin on the left and sums on the left of the best of about `tries` thresholds."""
    shift, least, l2, tries, _, _ = rules
    mask, missing = (1 << shift) - 1, bins[0]
    best, best_kind, best_cut, best_left = -1.0, 0, 0, 0
    for kind in range(2 if missing & mask else 1):
        withheld = missing if kind == MISSING_RIGHT else 0
        first = max(_first_reaching(bins, mask, least + (withheld & mask)), 1)
        last = _first_reaching(bins, mask, (whole & mask) - least + (withheld & mask) + 1)
        stride = (last - first + tries - 1) // tries
        if stride > 1:
            first += draw_below(draw, stride)
        for cut in range(first, last, max(stride, 1)):
            score, rise = _score(item(bins, cut) - withheld, whole, shift, l2)
            if score > best and rise * direction >= 0:
                best, best_kind, best_cut, best_left = score, kind, cut, item(bins, cut) - withheld
    if not missing & mask and 2 * (best_left & mask) < whole & mask:
        best_kind = MISSING_RIGHT
    return best, best_kind, best_cut, best_left


@step
def _best_levels(bins: Array, whole: int, rules: Any, variance: float, ranked: Array) -> Any:
    """As `_best_threshold`, but the cut is the set of levels that go right."""
    shift, least, l2, _, per_row, _ = rules
    mask, count, seen = (1 << shift) - 1, 0, 0
    mean = (whole >> shift) / (whole & mask)
    for level in range(len(bins)):
        sums = bins[level] - (bins[level - 1] if level else 0)
        if sums & mask:
            key, at = ((sums >> shift) - mean * (sums & mask)) / ((sums & mask) + _LEVEL_PRIOR * per_row), count
            while at and ranked[at - 1, 0] > key:
                ranked[at, 0], ranked[at, 1] = ranked[at - 1, 0], ranked[at - 1, 1]
                at -= 1
            ranked[at, 0], ranked[at, 1] = key, level
            count, seen = count + 1, seen | 1 << level
    best, best_set, best_left, left, chosen = -1.0, 0, 0, 0, 0
    for at in range(count - 1):
        level = int(ranked[at, 1])
        left, chosen = left + bins[level] - (bins[level - 1] if level else 0), chosen | 1 << level
        if least <= left & mask <= (whole & mask) - least:
            score = _score(left, whole, shift, l2)[0]
            if score > best:
                best, best_set, best_left = score, chosen, left
    right = ~best_set if 2 * (best_left & mask) < whole & mask else seen & ~best_set
    return best - _CHANCE_PER_LEVEL * max(count - 4, 0) * variance, LEVELS, right, best_left


@step
def offer_split(
    histogram: Array,
    columns: Any,
    low: int,
    high: int,
    rules: Any,
    variance: float,
    draw: int,
    ranked: Array,
    offer: Array,
) -> None:
    """Write the best split among the columns from `low` to `high` into `offer`."""
    offsets, categorical, directions = columns
    shift, least, _, tries, _, column_share = rules
    p, whole = len(categorical), histogram[offsets[high] - 1]
    certain, chance = draw_below(draw + 2 * p, p), (column_share * p - 1) / (p - 1)  # one column is always tried
    best, best_test, best_cut, best_left = -1.0, 0, 0, 0
    for j in range(low, high if whole & ((1 << shift) - 1) >= 2 * least else 0):
        if column_share < 1 and j != certain and scramble(draw + 2 * j) * 2.0**-63 > chance:
            continue
        bins = histogram[offsets[j] : offsets[j + 1]]
        if categorical[j]:
            score, kind, cut, left = _best_levels(bins, whole, rules, variance, ranked)
        else:
            score, kind, cut, left = _best_threshold(bins, whole, rules, directions[j], draw + 2 * j + 1)
        score = np.float64(np.float32(score))  # rounded, so that noise in the last digits never decides a tie
        if score > best:
            end = cut  # the cut goes in the middle of any empty bins
            while kind != LEVELS and tries >= EVERY_THRESHOLD and end + 1 < len(bins) and bins[end + 1] == bins[cut]:
                end += 1
            best, best_test, best_cut, best_left = score, 1 + 3 * j + kind, cut + (end - cut) // 2, left
    offer[SCORE], offer[OFFERED_TEST], offer[OFFERED_CUT] = reinterpret(best, np.int64), best_test, best_cut
    offer[LEFT_SUMS], offer[NODE_SUMS] = best_left, whole
