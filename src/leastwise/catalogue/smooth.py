"""The methods that work on scaled columns: neighbours, kernels and networks."""

from typing import Any

import numpy as np

from leastwise.catalogue.method import Early, Method, NotApplicable, Plan, Shape
from leastwise.features.encoding import SMOOTH
from leastwise.methods.kernel import kernel_path, learn_scales
from leastwise.methods.neighbours.knn import knn_path
from leastwise.methods.neighbours.local import local_path
from leastwise.methods.neighbours.points import Points
from leastwise.methods.network.training import Adam, scheduled_path
from leastwise.methods.state import Average, Path
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.study.fold_data import Prepared

_NEIGHBOURS = np.array([60, 45, 30, 22, 15, 11, 8, 6, 4, 3, 2, 1])
_KERNEL_PENALTIES = np.array([5.0, 1.0, 0.2])  # against the one that the likelihood chose
_STOPS = np.array([0.015, 0.03, 0.06, 0.12, 0.2, 0.35, 0.6, 1])
_MOST_LOCAL_COLUMNS = 40


def _points(data: Prepared) -> Points:
    return data.shared("points", lambda: Points.of(data.X, data.y, data.weights)[0], of_target=True)


def _search_cost(shape: Shape, k: int) -> float:
    visited = min(shape.rows, k * 2 ** min(shape.smooth_width, 30) + 100)
    return shape.rows * 2e-7 + shape.test_rows * (visited * (shape.smooth_width + 4) * 3e-11 + k * 4e-8) + 3e-4


def _plan_local(shape: Shape, allowance: float) -> list[Plan]:
    p = shape.smooth_width
    if p > _MOST_LOCAL_COLUMNS:
        raise NotApplicable(f"in {p:,} dimensions no row has near neighbours to fit a line through")
    most = min(max(24 * (p + 1), shape.rows // 4 if p < 3 else 0), 400, shape.rows)
    ks = np.unique(np.geomspace(min(max(most / 8, 2 * p + 4), most), most, 4).astype(int))[::-1]
    return [Plan(_search_cost(shape, most) + shape.test_rows * ks.sum() * (p + 2) * (p * 1e-10 + 1.2e-9), {"ks": ks})]


def _kernel(data: Prepared, landmarks: int, sample: int, steps: int) -> Path:
    lengths, penalty = learn_scales(data.X, data.y, data.weights, data.seed, sample, steps)
    path = kernel_path(data.X, data.y, data.weights, lengths, penalty * _KERNEL_PENALTIES, landmarks, data.seed)
    return Path(_KERNEL_PENALTIES, path.state, path.shortcut)


def _plan_kernel(shape: Shape, allowance: float) -> list[Plan]:
    n, pair = shape.rows, 1.5e-9 + shape.smooth_width * 5e-11

    def learning(sample: int) -> float:
        return sample**3 * 2.2e-11 + sample**2 * 3 * pair + 1e-4

    def solving(size: int) -> float:
        return (
            size**3 * 2.2e-11
            + size**2 * 5e-9
            + (n + shape.test_rows) * size * pair
            + (size < n) * n * size**2 * 1.2e-11
        )

    sample = max([size for size in (200, 300, 400, 600) if 25 * learning(size) <= allowance / 2], default=120)
    sample = min(sample, n)
    steps = int(np.clip(allowance / 2 / learning(sample), 15, 40))
    rest = allowance - steps * learning(sample)
    landmarks = max(
        [size for size in (200, 300, 500, 800, 1200, 2000, min(n, 4000)) if size <= n and solving(size) <= rest],
        default=min(n, 150),
    )
    settings = {"landmarks": landmarks, "sample": sample, "steps": steps}
    return [
        Plan(
            steps * learning(sample) + solving(landmarks),
            settings,
            label="exact" if landmarks == n else f"{landmarks} landmarks",
        )
    ]


def _network(data: Prepared, steps: int, width: int, ramps: int, batch: int, **adam: Any) -> Path:
    """A final fit averages several networks, as the fold models would have been averaged."""
    stops: Array = np.unique((steps * _STOPS).astype(int).clip(1))

    def train(copy: int) -> Path:
        recipe = Adam(
            batch,
            beta2=0.99,
            averaging=min(20 / steps, 1),
            scale_rate=4,
            absolute=data.absolute,
            seed=data.seed + 1000 * copy,
            **adam,
        )
        return scheduled_path(
            data.X, data.y, data.weights, (width,) * 3, ramps, 0.01 if width > 32 else 0.02, recipe, stops
        )

    if not data.is_final:
        return train(0)
    paths = threads.each(train, range(4))
    return Path(stops, lambda index: Average(tuple(path.state(index) for path in paths)))


def _network_plan(shape: Shape, allowance: float, most_epochs: float, ramps: int, **adam: float) -> Plan:
    """The widest network that can still take enough steps."""
    batch = int(np.clip(shape.rows // 64 * 4, 16, 128 if shape.rows < 100_000 else 256))
    ramps = min(ramps, shape.rows // 12)
    inputs = shape.smooth_width + (shape.pieces(ramps) if ramps else 0)
    wanted = max(most_epochs * shape.rows / batch, 300)
    for width in (128, 64, 32):
        size = inputs * width + 2 * width * width
        each = (
            batch * ((2 * size + 2 * width * width) * 1.15e-11 + inputs * 2e-10 + width * 1.6e-9)
            + size * 3.5e-10
            + 1e-6
        )
        if allowance / each >= (min(wanted, 2500) if width == 64 else max(8000, 30 * shape.rows / batch)):
            break
    steps = int(np.clip(allowance / each, 150, wanted))
    settings = {"steps": steps, "width": width, "ramps": ramps, "batch": batch} | adam
    return Plan(steps * each + min(shape.rows, steps * batch) * inputs * 1e-9, settings, label=f"3 × {width} units")


def _follow_network(shape: Shape, allowance: float, early: Early) -> list[Plan]:
    """A first try that was best well before its end overfitted, and calls for dropout rather than more steps."""
    ramps, epochs = early.settings["ramps"], early.best * early.settings["batch"] / shape.rows
    if early.settled(shape, 0.5):
        first = _network_plan(shape, allowance * 0.6, max(8 * epochs, 60), 16, decay=0.05, dropout=0.15)
        return [first, _network_plan(shape, allowance - first.cost, max(3 * epochs, 20), ramps, decay=0.2)]
    first = _network_plan(shape, allowance * (0.55 if allowance > 0.15 else 1), 800, ramps, decay=0.15)
    if allowance - first.cost < 0.05:
        return [first]
    return [first, _network_plan(shape, allowance - first.cost, 400, 40 if ramps else 6, decay=0.1, dropout=0.03)]


KNN = Method(
    "knn",
    SMOOTH,
    lambda data: knn_path(_points(data), _NEIGHBOURS, by_distance=True),
    lambda shape, _: [Plan(_search_cost(shape, _NEIGHBOURS[0]), scale="plain")],
    "neighbours",
    False,
    0.02,
    holds_rows=True,
)
LOCAL = Method(
    "local",
    SMOOTH,
    lambda data, ks: local_path(_points(data), ks, 0.02),
    _plan_local,
    "neighbours",
    True,
    0.02,
    holds_rows=True,
    least_rows=8,
)
KERNEL = Method(
    "kernel",
    SMOOTH,
    _kernel,
    _plan_kernel,
    "penalty",
    True,  # it returns to the mean far from the rows, but can overshoot near them
    0.04,
    lambda shape, allowance, _: _plan_kernel(shape, allowance),
    0.4,
    holds_rows=True,
    least_rows=6,
)
NETWORK = Method(
    "mlp",
    SMOOTH,
    _network,
    lambda shape, allowance: [_network_plan(shape, allowance, 120, ramps, decay=0.1) for ramps in (12, 0)],
    "steps",
    True,
    0.03,
    _follow_network,
    1.3,
    least_rows=16,
    bytes_per_feature=55_000,
    further_when_averaged=1,
)
