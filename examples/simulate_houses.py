"""Write simulated_houses.csv. No real sale is in it."""

from pathlib import Path

import numpy as np
import pandas as pd

random, n = np.random.default_rng(1), 600
area = random.lognormal(4.6, 0.35, n).round()
built = random.integers(1920, 2024, n)
district = random.choice(["centre", "harbour", "hills", "suburb"], n, p=[0.2, 0.15, 0.15, 0.5])
garden = random.random(n) < np.where(district == "centre", 0.15, 0.65)
station_km = (random.gamma(2, 0.7, n) + 0.1).round(1)
per_metre = pd.Series(district).map({"centre": 5200, "harbour": 4300, "hills": 3700, "suburb": 2700})
charm = 1 + 0.3 * ((built - 1970) / 50) ** 2
price = per_metre * 100 * (area / 100) ** 0.85 * charm * (1 + 0.08 * garden) * (1 + 0.2 * np.exp(-station_km))
pd.DataFrame(
    {
        "listing_id": random.choice(90_000, n, replace=False) + 10_000,
        "area": area.astype(int),
        "rooms": np.maximum((area / 28 + random.normal(0, 0.6, n)).round(), 1).astype(int),
        "built": built,
        "district": district,
        "garden": np.where(garden, "yes", "no"),
        "station_km": np.where(random.random(n) < 0.04, np.nan, station_km),
        "price": (price * random.lognormal(0, 0.07, n)).round(-3).astype(int),
    }
).to_csv(Path(__file__).with_name("simulated_houses.csv"), index=False)
