"""Hypothesis strategies for small simulated tables of the kinds that people bring, and for options to fit them with."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from leastwise.catalogue.listing import CATALOGUE
from leastwise.methods.families.listing import FAMILIES
from leastwise.options import EFFORTS, FORMS

WORDS = ["old", "new", "red", "café", "roof", "garden", "3", "2.5", "海", "view", "!", "of", "the"]
COLUMNS = {
    "normal": lambda random, n: random.normal(size=n),
    "skewed": lambda random, n: random.lognormal(0, 2, n),
    "count": lambda random, n: random.poisson(2, n),
    "rare": lambda random, n: (random.random(n) < 0.03) * random.exponential(size=n),
    "tiny": lambda random, n: random.normal(size=n) * 1e-12,
    "far": lambda random, n: 1.7e9 + random.integers(0, 1000, n),
    "rounded": lambda random, n: random.choice([0.3, 0.1 + 0.2], n),
    "mistyped": lambda random, n: np.where(np.arange(n) == n // 2, 1e6, random.normal(size=n)),
    "lat": lambda random, n: random.integers(0, 12, n) / 7,
    "lon": lambda random, n: random.uniform(-180, 180, n),
    "flag": lambda random, n: random.random(n) < 0.3,
    "kind": lambda random, n: random.choice(list("abcde"), n),
    "town": lambda random, n: np.char.add("town ", random.zipf(1.3, n).clip(max=90).astype(str)),
    "remark": lambda random, n: [" ".join(random.choice(WORDS, random.integers(0, 9))) for _ in range(n)],
    "person_id": lambda random, n: 1000 + random.integers(0, n // 3 + 1, n),
    "day": lambda random, n: pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 800, n), "D"),
    "moment": lambda random, n: pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 4000, n), "min"),
}
QUANTITIES = ("normal", "skewed", "count")

TARGETS = {
    "plain": lambda signal, noise: 20 + signal + noise,
    "exact": lambda signal, noise: signal,
    "noise": lambda signal, noise: noise,
    "skewed": lambda signal, noise: np.exp(signal + 2 * noise),
    "capped": lambda signal, noise: np.minimum(95 + 10 * (signal + noise), 100),
    "yes or no": lambda signal, noise: (signal + noise > 0.5).astype(float),
    "stars": lambda signal, noise: np.clip(np.round(3.5 + signal + noise), 1, 5),
    "mostly zero": lambda signal, noise: np.maximum(signal + noise - 1.5, 0) * 1000,
    "mistyped": lambda signal, noise: np.where(np.arange(len(noise)) == 1, 543210, signal + noise),
    "constant": lambda signal, noise: np.full(len(noise), 0.1),
}

WEIGHTS = {
    "populations": lambda random, n: random.integers(10**4, 10**7, n),
    "uneven": lambda random, n: random.lognormal(0, 2, n),
    "some zero": lambda random, n: random.integers(0, 3, n),
}


@dataclass(frozen=True)
class Job:
    """A table whose target is `y`, new rows of the same kind, and the options for `compare`."""

    table: pd.DataFrame
    new_rows: pd.DataFrame
    options: dict
    recipe: str

    def _repr_pretty_(self, printer, _):
        given = {name: value for name, value in self.options.items() if value is not None}
        printer.text(f"Job({self.recipe}, {given})")


def seldom(strategy):
    """Most draws leave an option out, so that many fits get past the checks on options."""
    return st.sampled_from([False, False, False, True]).flatmap(lambda given: strategy if given else st.none())


@st.composite
def jobs(draw):
    seed = draw(st.integers(0, 2**32 - 1))
    rows = draw(st.one_of(st.integers(4, 20), st.integers(21, 300), st.integers(21, 300)))
    kinds = draw(st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=7, unique=True))
    extra = draw(seldom(st.sampled_from([3, rows // 2, rows * 3 // 4, rows, rows + 20]))) or 0
    target = draw(st.sampled_from(list(TARGETS)))
    gaps = draw(st.sampled_from([0, 0, 0.02, 0.3, 0.9]))
    copies = draw(seldom(st.integers(2, 12))) or 1
    jitter = draw(st.sampled_from([0, 1e-9]))

    random = np.random.default_rng(seed)
    distinct = max(rows // copies, 2)
    simulated = _simulate(random, distinct + 12, kinds, extra, target, gaps)
    table = simulated.iloc[np.arange(rows) % distinct].reset_index(drop=True)
    if "normal" in table:
        table["normal"] += jitter * random.normal(size=rows)
    options = draw(_options(table, kinds, random))
    recipe = f"{seed=}, {rows=}, {kinds=}, {extra=}, {target=}, {gaps=}, {copies=}, {jitter=}"
    new_rows = _with_surprises(simulated[distinct:], table)
    return Job(table=table, new_rows=new_rows, options=options, recipe=recipe)


def _simulate(random, n, kinds, extra, target, gaps):
    columns = {kind: COLUMNS[kind](random, n) for kind in kinds}
    columns |= {f"x{j}": random.normal(size=n) for j in range(extra)}
    table = pd.DataFrame(columns)

    ranks = [pd.factorize(table[name], sort=True)[0] for name in table.columns[:2]]
    signal = sum(3 * rank / max(rank.max(), 1) - 1.5 for rank in ranks)
    y = TARGETS[target](signal, 0.5 * random.normal(size=n))
    if gaps:
        table = table.astype(dict.fromkeys(table.select_dtypes(bool), object)).mask(random.random(table.shape) < gaps)
    return table.copy().assign(y=np.where(random.random(n) < gaps / 10, np.nan, y))


def _with_surprises(new_rows, table):
    """The last row is all gaps, and the one before has numbers far beyond the training rows'."""
    new_rows = new_rows.reindex([*new_rows.index, -1]).reset_index(drop=True)
    for name in new_rows.select_dtypes(float).columns.drop("y"):
        new_rows.loc[len(new_rows) - 2, name] = 1e9
    return new_rows.assign(
        **{name: table[name].iloc[0] for name in ("when", "site", "line", "weight", "exposure") if name in table}
    )


def _make_series(draw, table, options, random):
    """Some series, of which a tenth of the steps may have no row."""
    lines = draw(st.sampled_from([1, 1, 3, 8]))
    places = np.sort(random.choice(int(len(table) * draw(st.sampled_from([1, 1.1]))), len(table), replace=False))
    step = draw(st.sampled_from(["h", "D", "B", "W", "ME", "QS", "number"]))
    steps = places // lines
    table["when"] = (
        steps / 4 if step == "number" else pd.date_range("1950-01-01", periods=steps[-1] + 1, freq=step)[steps]
    )
    options |= {"time": "when", "horizon": draw(st.integers(1, 6))}
    if lines > 1:
        table["line"] = places % lines
        options |= {"series": "line", "horizon": draw(st.sampled_from([None, 1, 3]))}


def _families_for(y):
    """Those that could give these targets, the most particular first, and one that may not."""
    return [*(family.name for family in reversed(FAMILIES) if family.supports(y).all()), "gamma"]


@st.composite
def _options(draw, table, kinds, random):
    """This adds to the table the columns that the options name."""
    n = len(table)
    quantities = [kind for kind in kinds if kind in QUANTITIES] or ["absent"]
    options = {
        "effort": draw(st.sampled_from([*["quick"] * 20, *EFFORTS[1:2] * 3, *EFFORTS[2:]])),
        "metric": draw(seldom(st.sampled_from(["rmse", "mae"]))),
        "family": draw(seldom(st.sampled_from(_families_for(table.y.dropna().to_numpy())))),
        "method": draw(seldom(st.lists(st.sampled_from(list(CATALOGUE)), min_size=1, max_size=3))),
        "folds": draw(seldom(st.integers(2, 12))),
        "drop": draw(seldom(st.sampled_from(kinds))),
        "categorical": draw(seldom(st.sampled_from(kinds))),
        "text": draw(seldom(st.sampled_from(kinds))),
        "increasing": draw(seldom(seldom(st.sampled_from(quantities)))),
        "decreasing": draw(seldom(seldom(st.sampled_from(quantities)))),
        "bounds": draw(seldom(st.sampled_from(["none", "0,", (None, 100), (-1e6, 1e6)]))),
        "drop_outliers": draw(seldom(st.just(True))),
        "no_rows": draw(seldom(st.just(True))),
        "time_limit": draw(seldom(st.sampled_from([1e-6, 600]))),
        "seed": draw(seldom(st.integers(0, 2**32 - 1))),
        "threads": draw(seldom(st.integers(1, 3))),
        "decimal": draw(seldom(st.just("point"))),
        "dates": draw(seldom(st.just("day-first"))),
        "missing": draw(seldom(st.sampled_from(["none", 0, [-999, "a"]]))),
        "separator": draw(seldom(st.sampled_from(";\t|"))),
        "encoding": draw(seldom(st.sampled_from(["utf-8", "utf-16", "gb18030"]))),
        "header_row": draw(seldom(st.integers(1, 3))),
        "time": None,
        "horizon": None,
        "series": None,
        "group": None,
        "weight": None,
        "exposure": None,
        "for_": None,
    }
    if step := draw(seldom(st.sampled_from(["h", "D", "MS", "number"]))):
        table["when"] = np.arange(n) // 2 if step == "number" else pd.date_range("2015-01-01", periods=n, freq=step)
        options["time"] = "when"
    if draw(st.sampled_from([False] * 4 + [True])):
        _make_series(draw, table, options, random)
    elif sites := draw(seldom(st.sampled_from([2, 6, 40]))):
        table["site"] = np.arange(n) * sites // n
        options["group"] = "site"
    if kind := draw(seldom(st.sampled_from(list(WEIGHTS)))):
        table["weight"] = WEIGHTS[kind](random, n)
        options["weight"] = "weight"
    if table.y.min() >= 0 and not options["series"] and (kind := draw(seldom(st.sampled_from(list(WEIGHTS))))):
        table["exposure"] = WEIGHTS[kind](random, n)
        options["exposure"] = "exposure"
    if not (options["horizon"] or options["series"] or options["text"]):  # which are always refused
        options["for_"] = draw(st.sampled_from([None, None, *FORMS]))
    return options
