"""Boosting and the network learn each family in a comparison."""

import numpy as np
import pandas as pd
import pytest

import leastwise as lw

DRAWS = {
    "poisson": lambda random, mean: random.poisson(mean),
    "gamma": lambda random, mean: random.gamma(2, mean / 2),
    "tweedie": lambda random, mean: random.gamma(random.poisson(4 * mean), 0.25),
    "binomial": lambda random, mean: random.binomial(1, mean),
}


def simulated(family):
    """A table, and each row's true mean."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(size=(3000, 2)), columns=["a", "b"])
    mean = np.exp(-2 * table.a - table.b).to_numpy()
    return table.assign(y=DRAWS[family](random, mean), w=random.uniform(1, 2, len(table))), mean


@pytest.mark.parametrize("method", ["boosting", "mlp"])
@pytest.mark.parametrize("family", DRAWS)
def test_predictions_are_near_the_true_means(family, method):
    table, mean = simulated(family)
    model = lw.compare(table, "y", family=family, method=method, weight="w", effort="quick").model
    assert np.abs(np.log(model.predict(table) / mean)).mean() < 0.15


def test_streamed_boosting_obeys_a_monotone_column(streaming, tmp_path):
    table, mean = simulated("poisson")
    table.to_csv(tmp_path / "counts.csv", index=False)
    result = lw.compare(tmp_path / "counts.csv", "y", family="poisson", method="boosting", weight="w", decreasing="a")
    assert "streamed" in " ".join(result.model.summary.notes)
    assert np.abs(np.log(result.model.predict(table) / mean)).mean() < 0.2
    assert (np.diff(result.model.predict(table.sort_values("a").assign(b=0.5))) <= 0).all()
