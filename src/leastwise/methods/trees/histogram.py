"""The compiled rounds of boosting: leaf-wise trees from histograms.

A row's gradient and weight are packed into the high and low bits of one integer. One addition
then updates a bin, and sums are exact, so neither row order nor the number of threads can change
a tree. Histograms are cumulative, which subtraction preserves.

A team shares the work. Each member owns a shard of the rows, which it partitions and counts, and
a range of the columns, which it merges and searches. All members keep the same tree.
"""

from typing import Any

import numpy as np

from leastwise.methods.trees.nodes import LEAF, LEVELS, MISSING_RIGHT
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import kernel, step
from leastwise.runtime.primitives import choose, draw_below, meet, reinterpret, scramble
from leastwise.runtime.simd import item

# The whole numbers kept for a node. Rows in and out of the bag each have a range.
TEST, LEFT, CUT, SUMS, LEFT_SUMS, DEPTH, SLOT, START, STOP, SPARE_START, SPARE_STOP = range(11)
# And its real numbers.
GAIN, VALUE, LOWEST, HIGHEST = range(4)
_LEVEL_PRIOR = 10.0
# Chance alone gives the best grouping of n levels a gain of about this many variances for each.
_CHANCE_PER_LEVEL = 0.64


@step
def _count(codes: Array, offsets: Array, packed: Array, rows: Array, histogram: Array) -> None:
    p, whole = codes.shape[1], len(rows) & ~3
    for i in range(0, whole, 4):
        a, b, c, d = (
            np.int64(item(rows, i)),
            np.int64(item(rows, i + 1)),
            np.int64(item(rows, i + 2)),
            np.int64(item(rows, i + 3)),
        )
        first, second, third, fourth = item(packed, a), item(packed, b), item(packed, c), item(packed, d)
        for j in range(p):
            bins = histogram[np.uint64(item(offsets, j)) :]
            bins[item(codes, a * p + j)] += first
            bins[item(codes, b * p + j)] += second
            bins[item(codes, c * p + j)] += third
            bins[item(codes, d * p + j)] += fourth
    for i in range(whole, len(rows)):
        for j in range(p):
            histogram[np.uint64(offsets[j] + codes[rows[i], j])] += packed[rows[i]]


@step
def _partition(codes: Array, column: int, goes_right: Array, rows: Array, spare: Array) -> int:
    left = right = np.uint64(0)
    for i in range(len(rows)):
        row = item(rows, i)
        side = np.uint64(item(goes_right, item(codes, np.int64(row) * codes.shape[1] + column)))
        rows[left], spare[right] = row, row
        left, right = left + np.uint64(1) - side, right + side
    for k in range(right):
        rows[left + k] = spare[k]
    return np.int64(left)


@step
def _score(left: int, whole: int, shift: int, l2: float) -> tuple[float, float]:
    """What two leaves explain, and how far the right one's value lies above the left one's."""
    mask = (1 << shift) - 1
    a, b = np.float64(left >> shift), np.float64((whole - left) >> shift)
    a_weight, b_weight = np.float64(left & mask) + l2, np.float64((whole - left) & mask) + l2
    return (a * a * b_weight + b * b * a_weight) / (a_weight * b_weight), b * a_weight - a * b_weight


@step
def _first_reaching(bins: Array, mask: int, weight: int) -> int:
    at, size = 0, len(bins)
    while size > 1:
        half = size >> 1
        at, size = choose(item(bins, at + half - 1) & mask < weight, at + half, at), size - half
    return at + (item(bins, at) & mask < weight)


@step
def _best_threshold(
    bins: Array, whole: int, shift: int, least: int, l2: float, direction: int, tries: int, draw: int
) -> Any:
    """The score, kind, last bin on the left and sums on the left of the best of about `tries` thresholds."""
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
def _best_levels(
    bins: Array, whole: int, shift: int, least: int, l2: float, variance: float, ranked: Array
) -> Any:
    """As `_best_threshold`, but the cut is the set of levels that go right."""
    mask, count, seen = (1 << shift) - 1, 0, 0
    mean = (whole >> shift) / (whole & mask)
    for level in range(len(bins)):
        sums = bins[level] - (bins[level - 1] if level else 0)
        if sums & mask:
            key, at = (
                ((sums >> shift) - mean * (sums & mask)) / ((sums & mask) + _LEVEL_PRIOR * ranked[64, 0]),
                count,
            )
            while at and ranked[at - 1, 0] > key:
                ranked[at, 0], ranked[at, 1] = ranked[at - 1, 0], ranked[at - 1, 1]
                at -= 1
            ranked[at, 0], ranked[at, 1] = key, level
            count, seen = count + 1, seen | 1 << level
    best, best_set, best_left, left, chosen = -1.0, 0, 0, 0, 0
    for at in range(count - 1):
        level = np.int64(ranked[at, 1])
        left, chosen = left + bins[level] - (bins[level - 1] if level else 0), chosen | 1 << level
        if least <= left & mask <= (whole & mask) - least:
            score = _score(left, whole, shift, l2)[0]
            if score > best:
                best, best_set, best_left = score, chosen, left
    right = ~best_set if 2 * (best_left & mask) < whole & mask else seen & ~best_set
    return best - _CHANCE_PER_LEVEL * max(count - 4, 0) * variance, LEVELS, right, best_left


@step
def _leaf_quantile(pairs: Array, level: float) -> float:
    """The weighted quantile of (value, weight) pairs, by quickselect."""
    wanted, start, stop = 0.0, 0, len(pairs)
    for i in range(stop):
        wanted += pairs[i, 1] * level
    slack, above = wanted * 1e-10, np.inf
    while True:
        pivot = pairs[start + draw_below(start + stop, stop - start), 0]
        edge, lower, equal, next_up = start, 0.0, 0.0, above
        for i in range(start, stop):
            value, weight = pairs[i, 0], pairs[i, 1]
            pairs[i, 0], pairs[i, 1] = pairs[edge, 0], pairs[edge, 1]
            pairs[edge, 0], pairs[edge, 1] = value, weight
            edge += value < pivot
            lower += choose(value < pivot, weight, 0.0)
            equal += choose(value == pivot, weight, 0.0)
            next_up = min(next_up, choose(value > pivot, value, np.inf))
        if lower >= wanted - slack and edge > start:
            stop, above = edge, pivot
        elif lower + equal >= wanted - slack or next_up == above:
            return pivot if lower + equal > wanted + slack or next_up == np.inf else (pivot + next_up) / 2
        else:
            wanted, start = wanted - lower - equal, edge
            for i in range(start, stop):
                pairs[edge, 0], pairs[edge, 1] = pairs[i, 0], pairs[i, 1]
                edge += pairs[i, 0] > pivot
            stop = edge


@step
def _enforce_directions(nodes: Array, reals: Array, count: int, directions: Array, mask: int) -> None:
    """Clamp leaves so that, below a constrained split, one side never crosses the other."""
    for node in range(count - 1, -1, -1):
        if nodes[node, TEST] != LEAF:
            left = nodes[node, LEFT]
            share = (nodes[left, SUMS] & mask) / (nodes[node, SUMS] & mask)
            reals[node, VALUE] = share * reals[left, VALUE] + (1 - share) * reals[left + 1, VALUE]
    reals[0, LOWEST], reals[0, HIGHEST] = -np.inf, np.inf
    for node in range(count):
        low, high, left = reals[node, LOWEST], reals[node, HIGHEST], nodes[node, LEFT]
        reals[node, VALUE] = min(max(reals[node, VALUE], low), high)
        if nodes[node, TEST] != LEAF:
            direction = directions[(nodes[node, TEST] - 1) // 3]
            middle = min(max((reals[left, VALUE] + reals[left + 1, VALUE]) / 2, low), high)
            reals[left, LOWEST], reals[left + 1, HIGHEST] = (
                middle if direction < 0 else low,
                middle if direction < 0 else high,
            )
            reals[left, HIGHEST], reals[left + 1, LOWEST] = (
                middle if direction > 0 else high,
                middle if direction > 0 else low,
            )


@step
def _slope(residual: float, clip: float, level: float) -> float:
    """Minus the loss's gradient: the clipped residual, or for a quantile its sign."""
    if level > 0:
        return (level if residual > 0 else level - 1) if abs(residual) > 1e-12 else 0.0
    return min(max(residual, -clip), clip)


@kernel
def boost(
    data: Any,
    shape: Any,
    objective: Any,
    team: Any,
    own: Any,
    pairs: Any,
    member: int,
    first_round: int,
    trees: Any,
) -> None:
    """Add a tree for each row of `trees`, and take it off the residuals. `pairs` is None unless leaves are quantiles."""
    codes, offsets, edges, categorical, directions, residuals, weights, units, packed = data
    most_leaves, most_depth, least, shift, per_unit, tries, row_share, column_share, seed = shape
    rate, l2, clip, level = objective
    arrivals, all_rows, all_nodes, counts, pool, offers, totals, leaf_values = team
    reals, spare, goes_right, ranked, frontier = own
    n, p = codes.shape
    members, mask = len(all_nodes), (1 << shift) - 1
    low_row, high_row = n * member // members, n * (member + 1) // members
    low_column, high_column = p * member // members, p * (member + 1) // members
    nodes, histogram, l2, ranked[64, 0] = all_nodes[member], counts[member], l2 * per_unit, per_unit
    for tree in range(len(trees[0])):
        draws = scramble(seed + scramble(first_round + tree)) >> 1
        sizes = squares = 0.0
        for i in range(low_row, high_row):
            slope = _slope(item(residuals, i), clip, level)
            sizes += abs(slope) * item(weights, i)
            squares += slope * slope * item(weights, i)
        totals[member, 0], totals[member, 1] = sizes, squares / per_unit
        meet(arrivals, members)
        sizes = squares = 0.0
        for other in range(members):
            sizes, squares = sizes + totals[other, 0], squares + totals[other, 1]
        # A power of two at which no sum of gradients can overflow its bits. The odd factor keeps a round
        # total away from the step to the next power, where the order of summing could decide.
        scale = reinterpret(
            reinterpret(2.0 ** (61 - shift) / max(sizes * 1.2345, 1e-100), np.int64) & -1 << 52, np.float64
        )
        variance = np.float64(np.float32(squares / totals[0, 2])) * scale * scale * per_unit * per_unit
        for i in range(low_row, high_row):
            gradient = np.rint(
                _slope(item(residuals, i), clip, level) * scale * (1.0 if per_unit == 1 else item(weights, i))
            )
            packed[np.uint64(i)] = (
                np.int64(gradient) * (item(units, i) if per_unit == 1 else 1) << shift
            ) + item(units, i)
        inside, outside, bar = np.uint64(low_row), np.uint64(0), np.int64(row_share * 2.0**31)
        for i in range(low_row, high_row):
            all_rows[inside], spare[outside] = i, i
            drawn = np.uint64(row_share >= 1 or scramble(draws + i) >> 32 < bar)
            inside, outside = inside + drawn, outside + np.uint64(1) - drawn
        for k in range(outside):
            all_rows[inside + k] = spare[k]
        nodes[0, START], nodes[0, STOP], nodes[0, SPARE_START], nodes[0, SPARE_STOP] = (
            low_row,
            inside,
            inside,
            high_row,
        )
        nodes[0, DEPTH] = nodes[0, SLOT] = 0
        count, small, open_nodes, searching = 1, 0, 0, True
        while True:
            newest = max(count - 2, 0)
            for node in range(newest, count):
                nodes[node, TEST], nodes[node, LEFT], reals[node, GAIN] = LEAF, node, 0.0
            if searching:
                _count(codes, offsets, packed, all_rows[nodes[small, START] : nodes[small, STOP]], histogram)
                meet(arrivals, members)
                first, last = offsets[low_column], offsets[high_column]
                merged, fresh = pool[nodes[small, SLOT]], counts[0, first:last]
                for other in range(1, members):
                    theirs = counts[other, first:last]
                    for b in range(len(fresh)):
                        fresh[b] += theirs[b]
                        theirs[b] = 0
                for j in range(low_column, high_column):
                    running = 0
                    for b in range(offsets[j], offsets[j + 1]):
                        running += item(counts, b)
                        merged[np.uint64(b)] = running
                for b in range(len(fresh)):
                    fresh[b] = 0
                if small:
                    larger, smaller = (
                        pool[nodes[2 * newest + 1 - small, SLOT], first:last],
                        merged[first:last],
                    )
                    for b in range(len(larger)):
                        larger[b] -= smaller[b]
                for node in range(newest, count):
                    whole = pool[nodes[node, SLOT], last - 1]
                    best, best_test, best_cut, best_left = -1.0, 0, 0, 0
                    draw = draws + n + node * 2 * p
                    certain = draw_below(draw - 1 + p * most_leaves * 4, p)
                    for j in range(low_column, high_column if whole & mask >= 2 * least else 0):
                        if (
                            column_share < 1
                            and j != certain
                            and scramble(draw + 2 * j) * 2.0**-63 > (column_share * p - 1) / (p - 1)
                        ):
                            continue
                        bins = pool[nodes[node, SLOT], offsets[j] : offsets[j + 1]]
                        if categorical[j]:
                            score, kind, cut, left = _best_levels(
                                bins, whole, shift, least, l2, variance / per_unit / per_unit, ranked
                            )
                        else:
                            score, kind, cut, left = _best_threshold(
                                bins, whole, shift, least, l2, directions[j], tries, draw + 2 * j + 1
                            )
                        score = np.float64(np.float32(score))  # so that rounding never decides a tie
                        if score > best:
                            end = cut
                            while (
                                kind != LEVELS
                                and tries > 255
                                and end + 1 < len(bins)
                                and bins[end + 1] == bins[cut]
                            ):
                                end += 1
                            best, best_test, best_cut, best_left = (
                                score,
                                1 + 3 * j + kind,
                                cut + (end - cut) // 2,
                                left,
                            )
                    offer = offers[member, node - newest]
                    offer[0], offer[1], offer[2], offer[3], offer[4] = (
                        reinterpret(best, np.int64),
                        best_test,
                        best_cut,
                        best_left,
                        whole,
                    )
                meet(arrivals, members)
                for node in range(newest, count):
                    offer = offers[0, node - newest]
                    for other in range(1, members):
                        if offers[other, node - newest, 0] > offer[0]:
                            offer = offers[other, node - newest]
                    whole = nodes[node, SUMS] = offer[4]
                    if offer[1]:
                        unsplit = np.float64(whole >> shift) ** 2 / ((whole & mask) + l2)
                        if (
                            reinterpret(offer[0], np.float64)
                            > unsplit * (1 + 1e-6) + 1e-9 * variance / per_unit / per_unit
                        ):
                            reals[node, GAIN] = reinterpret(offer[0], np.float64) - unsplit
                            nodes[node, CUT], nodes[node, LEFT_SUMS] = offer[2], offer[3]
                            frontier[open_nodes, 0], frontier[open_nodes, 1] = node, offer[1]
                            open_nodes += 1
            if not open_nodes or count + 2 > 2 * most_leaves:
                break

            chosen = 0
            for k in range(1, open_nodes):
                if reals[frontier[k, 0], GAIN] > reals[frontier[chosen, 0], GAIN]:
                    chosen = k
            node, test = frontier[chosen, 0], frontier[chosen, 1]
            open_nodes -= 1
            frontier[chosen, 0], frontier[chosen, 1] = frontier[open_nodes, 0], frontier[open_nodes, 1]
            column, kind, cut = (test - 1) // 3, (test - 1) % 3, nodes[node, CUT]
            nodes[node, TEST], nodes[node, LEFT] = test, count
            for b in range(offsets[column + 1] - offsets[column]):
                goes_right[b] = cut >> (b & 63) & 1 if kind == LEVELS else b > cut
            if kind == MISSING_RIGHT:
                goes_right[0] = 1
            for start in (START, SPARE_START):
                first, last = nodes[node, start], nodes[node, start + 1]
                middle = first + _partition(codes, column, goes_right, all_rows[first:last], spare)
                nodes[count, start], nodes[count, start + 1] = first, middle
                nodes[count + 1, start], nodes[count + 1, start + 1] = middle, last
            nodes[count, SUMS], nodes[count + 1, SUMS] = (
                nodes[node, LEFT_SUMS],
                nodes[node, SUMS] - nodes[node, LEFT_SUMS],
            )
            nodes[count, DEPTH] = nodes[count + 1, DEPTH] = nodes[node, DEPTH] + 1
            # Only the smaller child is counted. The larger takes over its parent's histogram, less that.
            small = count + (nodes[count + 1, SUMS] & mask < nodes[count, SUMS] & mask)
            large = 2 * count + 1 - small
            nodes[small, SLOT], nodes[large, SLOT] = (count + 1) // 2, nodes[node, SLOT]
            count += 2
            searching = (
                count < 2 * most_leaves - 1
                and nodes[large, DEPTH] < most_depth
                and nodes[large, SUMS] & mask >= 2 * least
            )

        for node in range(count):
            sums = nodes[node, SUMS]
            reals[node, VALUE] = (
                (sums >> shift) / ((sums & mask) + l2) * per_unit / scale if sums & mask else 0.0
            )
        if pairs is not None:
            meet(arrivals, members)
            for node in range(member, count, members):
                size = 0
                for other in range(members if nodes[node, TEST] == LEAF else 0):
                    for i in range(all_nodes[other, node, START], all_nodes[other, node, STOP]):
                        pairs[size, 0], pairs[size, 1] = residuals[all_rows[i]], weights[all_rows[i]]
                        size += 1
                leaf_values[node] = _leaf_quantile(pairs[:size], level) if size else 0.0
            meet(arrivals, members)
            for node in range(count):
                reals[node, VALUE] = leaf_values[node]
        _enforce_directions(nodes, reals, count, directions, mask)
        for node in range(count):
            test, value = nodes[node, TEST], rate * reals[node, VALUE]
            if test == LEAF:
                for start in (START, SPARE_START):
                    for i in range(nodes[node, start], nodes[node, start + 1]):
                        residuals[item(all_rows, i)] -= value
            elif (test - 1) % 3 == LEVELS:
                value = reinterpret(nodes[node, CUT], np.float64)
            else:
                value = edges[(test - 1) // 3, nodes[node, CUT]]
            if member == 0:
                trees[0][tree, node], trees[1][tree, node], trees[2][tree, node] = (
                    test,
                    value,
                    nodes[node, LEFT],
                )
                if test != LEAF:
                    trees[3][(test - 1) // 3] += reals[node, GAIN] * per_unit / (scale * scale)
