"""One search for several folds' spots, against each fold's own distances."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from leastwise.features.atlas import FROM_NEIGHBOURS, NEIGHBOURHOODS, PRIOR_ROWS, Atlas, Chart

GRID = np.mgrid[:30, :30].reshape(2, -1).T.astype(float)  # where distances often tie
SHARES = {
    "all": np.ones(len(GRID), bool),
    "most": np.random.default_rng(0).random(len(GRID)) < 0.8,
    "few": np.random.default_rng(1).random(len(GRID)) < 0.1,
    "a region": GRID[:, 0] < 20,
    "three": np.arange(len(GRID)) % 300 == 7,
}


def brute_force(chart, position):
    distances = np.hypot(*(chart.points - position).T)
    found = []
    for size in NEIGHBOURHOODS:
        radius = np.sort(distances)[min(size, len(distances)) - 1]
        closeness = np.maximum(1 - distances / radius, 0)
        weight = closeness @ chart.weights + PRIOR_ROWS
        found += list(closeness @ chart.sums / weight)
    return [*found, radius / np.sqrt(weight)]


@pytest.mark.parametrize("names", [["most"], ["three"], ["few", "three"], list(SHARES), list(SHARES) * 2])
def test_each_chart_gets_what_its_own_spots_say(names):
    random = np.random.default_rng(2)
    points = [GRID[SHARES[name]] for name in names]
    charts = [Chart(own, weights=1 + random.random(len(own)), sums=random.normal(size=own.shape)) for own in points]
    positions = np.vstack([GRID[::23], random.uniform(-10, 40, (40, 2))])
    expected = [[brute_force(chart, position) for position in positions] for chart in charts]
    found = np.empty((len(charts), len(positions), FROM_NEIGHBOURS))
    Atlas(charts).summarise(positions, found)
    assert_allclose(found, expected, atol=1e-12)
