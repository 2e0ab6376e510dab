"""Write simulated_sales.csv. No real shop is in it."""

from pathlib import Path

import numpy as np
import pandas as pd

random = np.random.default_rng(2)
months = pd.date_range("2019-01-01", "2024-12-01", freq="MS")
season = 1 + 0.2 * np.sin(2 * np.pi * (months.month - 4) / 12) + 0.3 * (months.month == 12)
shops = []
for shop, size in {"centre": 900, "harbour": 500, "hills": 200, "station": 650, "suburb": 350}.items():
    level = size * np.exp(np.cumsum(random.normal(0.004, 0.015, len(months))))
    sales = level * season * random.lognormal(0, 0.04, len(months))
    shops.append(pd.DataFrame({"month": months, "shop": shop, "sales": sales.to_numpy().round().astype(int)}))
pd.concat(shops).to_csv(Path(__file__).with_name("simulated_sales.csv"), index=False)
