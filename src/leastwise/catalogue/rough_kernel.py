"""A rough kernel in a learned embedding: solved exactly in cells, or as the weights of soft neighbours."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from leastwise.catalogue import costs
from leastwise.catalogue.costs import Work
from leastwise.catalogue.method import FirstTry, FollowUp, Method, NotApplicable, Plan, Shape, affordable_count
from leastwise.features.encoding import SCALED
from leastwise.methods.embedded import learning
from leastwise.methods.embedded.cells import count_cells
from leastwise.methods.embedded.learning import Sizes
from leastwise.methods.embedded.rough_kernel import fit_rough_kernel
from leastwise.methods.embedded.soft_neighbours import fit_soft_neighbours
from leastwise.methods.state import Average, Path
from leastwise.options import ONNX
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.study.fold_data import FoldData

_MOST_FEATURES = 64  # the metric has the square of this many entries to learn

# Rows of a cell, and partitions. The last that is affordable is taken: more partitions gain more than larger cells.
_LAYOUTS = ((160, 1), (320, 1), (320, 2), (320, 3), (320, 4), (640, 4), (1280, 4))
_CELLS_SHARE = 0.5  # of a fit's seconds, at most
_SMALL_BATCH, _BATCH, _LARGE_BATCH = 128, 256, 512
_LEAST_METRIC_STEPS, _METRIC_STEPS, _MOST_METRIC_STEPS = 15, 40, 60

# Of a follow-up's seconds: for soft neighbours, usually and at most, and of the rest for a straight fit.
_SOFT_SHARE, _MOST_SOFT_SHARE, _STRAIGHT_SHARE = 0.5, 0.7, 0.4
_LEAST_SOFT_ROWS = 8000  # on fewer, they added nothing to any blend
_NEARLY_ALL = 0.7  # a straight fit that saw this share of the rows is not made again
# A bend takes so many steps to pay. Beyond the usual number, an average of several fits gains more than a longer one.
_LEAST_BEND_STEPS, _USUAL_BEND_STEPS, _MOST_BEND_STEPS = 80, 250, 600
_LEAST_SOFT_STEPS, _USUAL_SOFT_STEPS, _MOST_SOFT_STEPS = 400, 800, 2000
# A bend learns the noise unless there are so many rows, times the share of the target that is unexplained.
_ROWS_TO_BEND_IN_NOISE = 10_000
_MOST_MEMBERS = 4  # each holds the rows

_BENT = Sizes(
    batch_rows=_SMALL_BATCH, metric_steps=_METRIC_STEPS, bend_steps=_USUAL_BEND_STEPS, cell_rows=320, partitions=3
)
_SOFT = Sizes(batch_rows=_BATCH, metric_steps=_METRIC_STEPS, bend_steps=_USUAL_SOFT_STEPS, cell_rows=640, partitions=4)


@dataclass(frozen=True)
class _Settings:
    sizes: Sizes
    is_soft: bool = False
    members: int = 1


def _fit(data: FoldData, settings: _Settings) -> Path:
    rows = data.sample
    fit = fit_soft_neighbours if settings.is_soft else fit_rough_kernel
    seeds = range(data.conditions.seed, data.conditions.seed + settings.members)
    members = threads.each(partial(fit, rows.X, rows.y, rows.weights, settings.sizes), seeds)

    def predict(X: Array) -> Array:
        """By copies, since a member keeps its rows as it laid them out, and most trials never predict again."""
        return Average(tuple(map(replace, members))).predict(X)[None]

    return replace(Path.of([Average(tuple(members))]), shortcut=predict)


def _pair_work(shape: Shape) -> Work:
    return costs.EMBEDDED_PAIR + shape.scaled_width * costs.EMBEDDED_TERM


def _cells_work(shape: Shape, cell_rows: int, partitions: int, is_soft: bool = False) -> Work:
    n_cells = count_cells(shape.rows, cell_rows)
    size = shape.rows / n_cells
    cutting = n_cells * costs.CELL + shape.rows * n_cells.bit_length() * costs.RANKED_ROW
    work = cutting + shape.test_rows * size * _pair_work(shape)
    if not is_soft:
        work += shape.rows * size * (_pair_work(shape) + size * costs.SINGLE_CHOLESKY_TERM)
    return (partitions if n_cells > 1 else 1) * work


def _step_work(shape: Shape, batch_rows: int, bends: bool, is_soft: bool = False) -> Work:
    size = min(batch_rows, shape.rows)
    work = costs.EMBEDDING_STEP + size**2 * (_pair_work(shape) + costs.PAIR_SLOPE)
    if not is_soft:
        work += size**3 * costs.SINGLE_INVERSE_TERM
    searched = min(shape.rows, learning.MOST_LEARNING_ROWS)
    if bends:
        work += searched * learning.UNITS / learning.BEND_STEPS_PER_SEARCH * costs.BENDING_UNIT
    else:
        work += shape.scaled_width**2 * costs.METRIC_ENTRY
    return work + searched * costs.RANKED_ROW


def _work(shape: Shape, sizes: Sizes, is_soft: bool = False) -> Work:
    work = _cells_work(shape, sizes.cell_rows, sizes.partitions, is_soft)
    work += sizes.metric_steps * _step_work(shape, sizes.batch_rows, bends=False, is_soft=is_soft)
    if sizes.bend_steps:
        work += sizes.bend_steps * _step_work(shape, sizes.batch_rows, bends=True, is_soft=is_soft)
        work += shape.rows * learning.UNITS * costs.BENDING_UNIT
    return work


def _layout(shape: Shape, seconds: float) -> tuple[int, int]:
    affordable = [layout for layout in _LAYOUTS if _cells_work(shape, *layout).seconds <= _CELLS_SHARE * seconds]
    return max(affordable, default=_LAYOUTS[0])


def _straight(shape: Shape, seconds: float) -> Plan[_Settings]:
    cell_rows, partitions = _layout(shape, seconds)
    left = seconds - _cells_work(shape, cell_rows, partitions).seconds
    step_work = {size: _step_work(shape, size, bends=False) for size in (_SMALL_BATCH, _BATCH, _LARGE_BATCH)}
    affordable = [size for size, work in step_work.items() if _METRIC_STEPS * work.seconds <= left]
    batch_rows = max(affordable, default=_SMALL_BATCH)
    steps = affordable_count(left, step_work[batch_rows], _LEAST_METRIC_STEPS, _MOST_METRIC_STEPS)
    sizes = Sizes(batch_rows=batch_rows, metric_steps=steps, bend_steps=0, cell_rows=cell_rows, partitions=partitions)
    return Plan(settings=_Settings(sizes=sizes), work=_work(shape, sizes), label="straight")


def _bent(shape: Shape, seconds: float) -> Plan[_Settings]:
    members = affordable_count(seconds, _work(shape, _BENT), 1, _MOST_MEMBERS)
    cell_rows, partitions = _layout(shape, seconds / members)
    sizes = replace(_BENT, cell_rows=cell_rows, partitions=partitions)
    steps = _affordable_bend_steps(shape, sizes, seconds / members)
    sizes = replace(sizes, bend_steps=int(np.clip(steps, _LEAST_BEND_STEPS, _MOST_BEND_STEPS)))
    return Plan(settings=_Settings(sizes=sizes, members=members), work=members * _work(shape, sizes), label="bent")


def _soft(shape: Shape, seconds: float) -> Plan[_Settings]:
    members = affordable_count(seconds, _work(shape, _SOFT, is_soft=True), 1, _MOST_MEMBERS)
    steps = _affordable_bend_steps(shape, _SOFT, seconds / members, is_soft=True)
    sizes = replace(_SOFT, bend_steps=int(np.clip(steps, _LEAST_SOFT_STEPS, _MOST_SOFT_STEPS)))
    return Plan(
        settings=_Settings(sizes=sizes, is_soft=True, members=members),
        work=members * _work(shape, sizes, is_soft=True),
        label="soft neighbours",
    )


def _affordable_bend_steps(shape: Shape, sizes: Sizes, seconds: float, is_soft: bool = False) -> float:
    spare = seconds - _work(shape, sizes, is_soft).seconds
    return sizes.bend_steps + spare / _step_work(shape, sizes.batch_rows, bends=True, is_soft=is_soft).seconds


def _plans(shape: Shape, seconds: float) -> list[Plan[_Settings]]:
    if shape.scaled_width > _MOST_FEATURES:
        raise NotApplicable(f"a distance among {shape.scaled_width:,} features has too many weights to learn")
    return [_straight(shape, seconds)]


def _follow_ups(shape: Shape, seconds: float, first: FirstTry[_Settings]) -> list[Plan[_Settings]]:
    """The three kinds miss differently, so a blend gains more from one of each than from one large fit."""
    plans = []
    soft = _soft(shape, _SOFT_SHARE * seconds)
    if shape.rows >= _LEAST_SOFT_ROWS and soft.cost <= _MOST_SOFT_SHARE * seconds:
        plans.append(soft)
        seconds -= soft.cost
    if first.rows < _NEARLY_ALL * shape.rows:
        straight = _straight(shape, _STRAIGHT_SHARE * seconds)
        plans.append(straight)
        seconds -= straight.cost
    if shape.rows >= _ROWS_TO_BEND_IN_NOISE * first.unexplained:
        plans.append(_bent(shape, seconds))
    return plans


ROUGH_KERNEL = Method(
    name="rough-kernel",
    forms=(ONNX,),
    encoding=SCALED,
    fit=_fit,
    plans=_plans,
    extrapolates=True,  # it can overshoot near the rows
    budget_share=0.04,
    follow_up=FollowUp(plans=_follow_ups, room_to_improve=0.6),
    holds_rows=True,
    bytes_per_cell=60,
    least_rows=6,
    refits=True,
)
