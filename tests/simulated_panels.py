"""Simulated panels, for the tests of fixed effects and of related errors."""

import numpy as np
import pandas as pd


def panel(balanced=False, seed=0):
    """Of 60 firms in 15 regions over 12 years. An unbalanced one has singletons."""
    random = np.random.default_rng(seed)
    firm, year = np.divmod(np.arange(60 * 12), 12)
    n = len(firm)
    table = pd.DataFrame({"firm": firm, "year": 2000 + year, "region": firm // 4, "product": random.integers(0, 9, n)})
    of_firm = random.normal(size=60)[firm]
    of_year = random.normal(size=12)[year]
    table["x"] = random.normal(size=n) + of_firm
    table["z"] = random.normal(size=n) + of_year
    table["y"] = 0.2 * table["x"] - 0.1 * table["z"] + of_firm + of_year + random.normal(size=n) * (1 + firm % 3)
    table["precision"] = random.uniform(0.2, 3, n)
    table["frequency"] = random.integers(1, 4, n)
    if balanced:
        return table
    return table[random.random(n) < np.linspace(0.05, 1, 60)[firm]].reset_index(drop=True)


def workers(n_firms, seed=0):
    """The firms lie in a chain. Two workers move between each firm and the next, and up to forty never move."""
    random = np.random.default_rng(seed)
    movers = np.repeat(np.arange(n_firms - 1), 2)
    stayers = np.repeat(np.arange(n_firms), random.integers(1, 41, n_firms))
    first = np.concatenate([movers, stayers])
    second = np.concatenate([movers + 1, stayers])
    table = pd.DataFrame({"worker": np.tile(np.arange(len(first)), 2), "firm": np.concatenate([first, second])})
    table = table.loc[table.index.repeat(random.integers(1, 3, len(table)))].reset_index(drop=True)
    drift = random.normal(size=n_firms).cumsum()[table["firm"]]
    table["x"] = drift + random.normal(size=len(table))
    table["y"] = 0.5 * table["x"] + 3 * drift + random.normal(size=len(table))
    table["precision"] = np.exp(random.normal(size=len(table)))
    return table
