"""Simulated data for the tests."""

import numpy as np
import pandas as pd


def curved(n=200, p=4, seed=0, noise=0.2):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, p))
    return X, X[:, 0] + np.sin(2 * X[:, -1]) + 0.5 * X[:, 0] * X[:, p // 2] + noise * random.normal(size=n)


def straight(n=200, p=5, seed=0, noise=0.5):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, p))
    return X, X @ np.cos(np.arange(p)) + 3 + noise * random.normal(size=n)


def houses(n=300, seed=0):
    """Prices with noise in proportion, a category, a flag, a column with gaps and one that says nothing."""
    random = np.random.default_rng(seed)
    area, age = random.uniform(40, 200, n).round(1), random.integers(0, 80, n).astype(float)
    town, garden = random.choice(["Ashby", "Brill", "Colne"], n), random.random(n) < 0.4
    price = (
        area * np.select([town == "Ashby", town == "Brill"], [3000, 2000], 1200) * (1 - age / 250) * (1 + 0.1 * garden)
    )
    age[random.random(n) < 0.05] = np.nan
    columns = {"area": area, "age": age, "town": town, "garden": garden, "luck": random.normal(size=n).round(2)}
    return pd.DataFrame(columns | {"price": (price * random.lognormal(0, 0.08, n)).round()})


def frame(X, y):
    return pd.DataFrame(X).add_prefix("x").assign(y=y)
