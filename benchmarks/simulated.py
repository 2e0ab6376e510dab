"""Simulated tables."""

import numpy as np
import pandas as pd
import pyarrow as pa


def linear(n, p, correlation=0.0, used=None, seed=0):
    """Normal columns, each correlated with its neighbour, of which `used` bear on the target."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, p))
    for j in range(1, p if correlation else 0):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    coef = np.zeros(p)
    coef[random.permutation(p)[:used]] = random.normal(size=used or p)
    return X, X @ coef + random.normal(size=n)


def counts(n, p, correlation=0.0, seed=0):
    """Poisson counts that average about 2. Their mean's logarithm is a line in the columns, with a spread of 0.7."""
    X, _ = linear(n, p, correlation, seed=seed)
    random = np.random.default_rng(seed + 1)
    line = X @ random.normal(size=p)
    return X, random.poisson(np.exp(0.5 + 0.7 * line / line.std())).astype(float)


def panel(n, p, n_firms, n_years, seed=0):
    """A frame whose rows fall at random among firms and years. Both move the columns and the target."""
    X, y = linear(n, p, seed=seed)
    random = np.random.default_rng(seed + 1)
    firm, year = random.integers(n_firms, size=n), random.integers(n_years, size=n)
    shift = random.normal(size=n_firms)[firm] + random.normal(size=n_years)[year]
    columns = {f"x{j}": X[:, j] + shift for j in range(p)}
    return pd.DataFrame(columns | {"y": y + shift, "firm": firm, "year": year})


def interacting(n, seed=0):
    """Of 14 normal columns, two bear on the target only together, one by a bend and one by a line. Unit noise."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 14))
    return X, 3 * np.sin(X[:, 0] * X[:, 1]) + 2 * np.abs(X[:, 2]) + X[:, 13] + random.normal(size=n)


def friedman(n, p, seed=0):
    """Friedman's first function of uniform columns, plus unit noise."""
    random = np.random.default_rng(seed)
    X = random.random((n, p))
    a, b, c, d, e = (X[:, j % p] for j in range(5))
    return X, 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e + random.normal(size=n)


def friedman_table(n, p, seed=0):
    X, y = friedman(n, p, seed)
    return pa.table({f"x{j}": X[:, j] for j in range(p)} | {"y": y})
