"""The compiled part of gradient descent: one pass over a block of rows."""

from typing import NamedTuple

from leastwise.runtime.arrays import Array
from leastwise.runtime.draws import scramble, shuffle
from leastwise.runtime.instructions import prefetch
from leastwise.runtime.kernel import kernel, step, summing_kernel
from leastwise.runtime.simd import LINE_DOUBLES

LOSSES = ("squared_error", "huber", "absolute_error", "epsilon_insensitive")
_SQUARED = LOSSES.index("squared_error")
_HUBER = LOSSES.index("huber")

# Positions in `Progress.counters`.
STEPS_TAKEN = 0
L1_DUE = 1

_LOOK_AHEAD = 24  # shuffled rows are fetched this many early, to hide the wait for memory
_PREFETCHED_COLUMNS = 64  # the processor follows a longer row by itself


class OrderedRows(NamedTuple):
    X: Array
    y: Array
    weights: Array
    order: Array


class Scaling(NamedTuple):
    """The arrays hold the columns' entries, then the target's."""

    centre: Array
    per_spread: Array
    per_weight: float  # one over the mean weight


class Objective(NamedTuple):
    loss: int  # its position in LOSSES
    epsilon: float
    l1: float
    l2: float
    intercept: bool


class Stepping(NamedTuple):
    batch_size: int
    power: float  # the rate is divided by the step's number to this power
    is_capped: bool  # whether no step may overshoot, however far out its rows lie
    averaged_from: int  # the first step whose point is averaged, counting from 1; or 0 for each pass's second half


class Progress(NamedTuple):
    """What the steps change. The vectors hold the columns' entries, then the intercept's."""

    point: Array
    total: Array  # of the points that are averaged
    l1_paid: Array
    counters: Array


@kernel
def permute(order: Array, seed: int) -> None:
    shuffle(order, scramble(seed) >> 1)


@kernel
def penalty_of(vectors: Array, row: int, l1: float, l2: float) -> float:
    """That of the coefficients in one row of `vectors`, or NaN if any entry of any row is not finite."""
    total = 0.0
    for value in vectors[row, :-1]:
        total += l1 * abs(value) + l2 / 2 * value * value
    for value in vectors.flat:
        total += 0 * value
    return total


@step
def _loss_and_slope(loss: int, epsilon: float, error: float) -> tuple[float, float]:
    """Absolute error is the epsilon-insensitive loss with an epsilon of zero."""
    size = abs(error)
    if loss == _SQUARED or (loss == _HUBER and size <= epsilon):
        return error * error / 2, error
    sign = 1.0 if error > 0 else -1.0
    if loss == _HUBER:
        return epsilon * (size - epsilon / 2), epsilon * sign
    if size > epsilon:
        return size - epsilon, sign
    return 0.0, 0.0


@summing_kernel
def take_steps(
    rows: OrderedRows,
    scaling: Scaling,
    objective: Objective,
    stepping: Stepping,
    base_rate: float,
    progress: Progress,
    scratch: Array,
) -> tuple[float, float, int]:
    """Return the weighted loss met on the way, the rows' weight, and how many points were added to `progress.total`.

    `scratch` has two rows, and the second is zero before and after.
    The loops are all here because the sums in a `step` would not vectorise.
    """
    X, y, weights, order = rows
    centre, per_spread, per_weight = scaling
    point, total, l1_paid, counters = progress
    row = scratch[0]  # the latest one, standardised
    gradient = scratch[1]  # of the batch's rows before that one
    n, p = X.shape
    loss = weight = 0.0
    n_averaged = 0
    for start in range(0, n, stepping.batch_size):
        stop = min(start + stepping.batch_size, n)

        # Find the batch's gradient.
        curvature = 0.0
        intercept_gradient = 0.0
        for k in range(start, stop):
            ahead = order[min(k + _LOOK_AHEAD, n - 1)]
            for j in range(0, min(p, _PREFETCHED_COLUMNS) + LINE_DOUBLES - 1, LINE_DOUBLES):
                prefetch(X, ahead * p + j)
            prefetch(y, ahead)
            prefetch(weights, ahead)

            i = order[k]
            raw = X[i]
            fitted = point[p]
            squared_length = 1.0
            for j in range(p):
                value = (raw[j] - centre[j]) * per_spread[j]
                row[j] = value
                fitted += value * point[j]
                squared_length += value * value
            error = fitted - (y[i] - centre[p]) * per_spread[p]
            cost, slope = _loss_and_slope(objective.loss, objective.epsilon, error)
            loss += weights[i] * cost
            weight += weights[i]
            share = weights[i] * per_weight / min(stepping.batch_size, n)
            curvature += share * squared_length
            slope *= share
            intercept_gradient += slope
            if k + 1 < stop:  # the last row joins in the step itself, which spares single rows a loop
                for j in range(p):
                    gradient[j] += slope * row[j]

        rate = base_rate
        if stepping.power:
            rate /= (counters[STEPS_TAKEN] + 1) ** stepping.power
        if stepping.is_capped:
            rate = min(rate, 1 / curvature)

        # Step.
        is_averaged = counters[STEPS_TAKEN] + 1 >= stepping.averaged_from if stepping.averaged_from else 2 * stop > n
        share_in_total = 1.0 if is_averaged else 0.0
        decay = 1 / (1 + rate * objective.l2)
        for j in range(p):
            value = (point[j] - rate * (gradient[j] + slope * row[j])) * decay
            point[j] = value
            gradient[j] = 0.0
            total[j] += share_in_total * value

        if objective.l1 > 0:  # Tsuruoka's cumulative penalty, which reaches exact zeros despite the noise
            counters[L1_DUE] += rate * objective.l1
            for j in range(p):
                old = point[j]
                if old > 0:
                    shrunk = max(old - (counters[L1_DUE] + l1_paid[j]), 0.0)
                else:
                    shrunk = min(old + (counters[L1_DUE] - l1_paid[j]), 0.0)
                point[j] = shrunk if old != 0 else 0.0
                l1_paid[j] += point[j] - old
                total[j] += share_in_total * (point[j] - old)

        if objective.intercept:
            point[p] -= rate * intercept_gradient
        total[p] += share_in_total * point[p]
        n_averaged += is_averaged
        counters[STEPS_TAKEN] += 1
    return loss, weight, n_averaged
