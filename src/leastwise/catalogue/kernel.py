"""Kernel ridge regression, with a length for each feature that is learned on a sample."""

from dataclasses import dataclass, replace

import numpy as np

from leastwise.catalogue import costs
from leastwise.catalogue.costs import Work
from leastwise.catalogue.method import FollowUp, Method, Plan, Shape, affordable_count
from leastwise.features.encoding import SCALED
from leastwise.methods.kernel.likelihood import learn_scales
from leastwise.methods.kernel.ridge import kernel_path
from leastwise.methods.state import Path
from leastwise.options import ONNX
from leastwise.study.fold_data import FoldData

_PENALTIES = np.array([5.0, 1.0, 0.2])  # against the one that the likelihood chose
_LEARNING_SHARE = 0.5  # of the seconds, for the lengths
# The largest of each that is affordable is taken, or else the least.
_LEAST_SAMPLE, _SAMPLES = 120, (200, 300, 400, 600)
_LEAST_LANDMARKS, _LANDMARKS, _MOST_LANDMARKS = 150, (200, 300, 500, 800, 1200, 2000), 4000
_LEAST_STEPS, _USUAL_STEPS, _MOST_STEPS = 15, 25, 40
_MATRICES_PER_STEP = 3


@dataclass(frozen=True)
class _Settings:
    sample: int
    steps: int
    landmarks: int


def _fit(data: FoldData, settings: _Settings) -> Path:
    rows = data.sample
    seed = data.conditions.seed
    lengths, penalty = learn_scales(rows.X, rows.y, rows.weights, seed, settings.sample, settings.steps)
    path = kernel_path(rows.X, rows.y, rows.weights, lengths, penalty * _PENALTIES, settings.landmarks, seed)
    return replace(path, settings=_PENALTIES)


def _entry_work(shape: Shape) -> Work:
    return costs.KERNEL_ENTRY + shape.scaled_width * costs.KERNEL_TERM


def _step_work(shape: Shape, sample: int) -> Work:
    matrices = _MATRICES_PER_STEP * sample**2 * _entry_work(shape)
    return sample**3 * costs.CHOLESKY_TERM + matrices + costs.LIKELIHOOD_STEP


def _solving_work(shape: Shape, landmarks: int) -> Work:
    entries = (shape.rows + shape.test_rows) * landmarks * _entry_work(shape)
    work = entries + landmarks**3 * costs.CHOLESKY_TERM + landmarks**2 * costs.LANDMARK_PAIR
    return work + shape.rows * landmarks**2 * costs.GRAM_TERM if landmarks < shape.rows else work


def _plans(shape: Shape, seconds: float) -> list[Plan[_Settings]]:
    for_learning = _LEARNING_SHARE * seconds
    samples = [size for size in _SAMPLES if _USUAL_STEPS * _step_work(shape, size).seconds <= for_learning]
    sample = min(max(samples, default=_LEAST_SAMPLE), shape.rows)
    steps = affordable_count(for_learning, _step_work(shape, sample), _LEAST_STEPS, _MOST_STEPS)
    learning = steps * _step_work(shape, sample)

    sizes = [size for size in (*_LANDMARKS, min(shape.rows, _MOST_LANDMARKS)) if size <= shape.rows]
    affordable = [size for size in sizes if _solving_work(shape, size).seconds <= seconds - learning.seconds]
    landmarks = max(affordable, default=min(shape.rows, _LEAST_LANDMARKS))
    plan = Plan(
        settings=_Settings(sample=sample, steps=steps, landmarks=landmarks),
        work=learning + _solving_work(shape, landmarks),
        label="exact" if landmarks == shape.rows else f"{landmarks} landmarks",
    )
    return [plan]


KERNEL = Method(
    name="kernel",
    forms=(ONNX,),
    encoding=SCALED,
    fit=_fit,
    plans=_plans,
    flexibility="penalty",
    extrapolates=True,  # it returns to the mean far from the rows, but can overshoot near them
    budget_share=0.04,
    follow_up=FollowUp(
        plans=lambda shape, seconds, _: _plans(shape, seconds), room_to_improve=0.4, only_adds_work=True
    ),
    holds_rows=True,
    least_rows=6,
)
