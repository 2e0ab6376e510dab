"""A simulated panel with a target for each family, for the tests of `glm`."""

import numpy as np
from simulated_panels import panel


def outcomes(balanced=True, seed=0):
    """`rare` is zero throughout some firms, and `count` is overdispersed, since firms differ."""
    table = panel(balanced, seed)
    random = np.random.default_rng(seed + 1)
    n = len(table)
    table["kind"] = random.choice(["a", "b", "c"], n)
    table["years"] = random.uniform(0.2, 3, n)
    table["trials"] = random.integers(1, 20, n)
    of_firm = random.normal(size=60)[table["firm"]]
    predictor = 0.3 * table["x"] - 0.2 * table["z"] + 0.4 * (table["kind"] == "b") + 0.5 * of_firm
    mean = table["years"] * np.exp(predictor)
    chance = 1 / (1 + np.exp(-predictor))
    table["count"] = random.poisson(2 * mean)
    table["rare"] = random.poisson(0.2 * mean)
    table["amount"] = random.gamma(0.7, mean)
    table["cost"] = random.gamma(random.poisson(np.sqrt(mean)), np.sqrt(mean))
    table["won"] = random.binomial(1, chance)
    table["share"] = random.binomial(table["trials"], chance) / table["trials"]
    return table


def without_negative_variances(covariance):
    """The peers leave a two-way clustered covariance as it comes, and we set its negative eigenvalues to zero."""
    variances, axes = np.linalg.eigh(covariance)
    return axes * np.maximum(variances, 0) @ axes.T
