"""The pinball loss of the default model's quantiles, beside a LightGBM model for each."""

import numpy as np
import pandas as pd

import leastwise as lw
from benchmarks import yardstick
from benchmarks.timing import against

TITLE = "Quantiles"
METHOD = """\
On the 15 public tables of the main job: the pinball loss of the default model's quantiles, over that of a LightGBM
model with default settings for each quantile. `all five` is the ratio of the losses' sums.
Coverage is of 90% intervals. The size of the bands of scores was settled on these tables."""

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
MOST_LOSS = 0.87


def pinball_losses(actual, predicted):
    """`predicted` has a column for each quantile."""
    misses = np.asarray(actual, float)[:, None] - predicted
    return (misses * (np.array(QUANTILES) - (misses < 0))).mean(axis=0)


def _lightgbm_quantiles(task):
    from lightgbm import LGBMRegressor

    X = pd.concat([task.train, task.test]).drop(columns=task.target)
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    X.columns = [f"x{j}" for j in range(X.shape[1])]  # LightGBM refuses some marks in names
    train, test = X[: len(task.train)], X[len(task.train) :]
    models = [LGBMRegressor(objective="quantile", alpha=one, verbose=-1) for one in QUANTILES]
    return np.column_stack([model.fit(train, task.train[task.target]).predict(test) for model in models])


def _figures(task):
    actual = task.test[task.target]
    found = lw.compare(task.train, task.target).model.predict_table(task.test, quantiles=QUANTILES)
    names = [f"q{one}" for one in QUANTILES]
    ours = pinball_losses(actual, found[names].to_numpy())
    theirs = pinball_losses(actual, _lightgbm_quantiles(task))
    ratios = dict(zip(names, ours / theirs, strict=True))
    return ratios | {"all five": ours.sum() / theirs.sum(), "coverage": actual.between(found.lower, found.upper).mean()}


def _row(name, figures):
    return {"table": name} | {heading: f"{figure:.3f}" for heading, figure in figures.items()}


def rows(wanted):
    if not yardstick.is_here():
        return
    by_table = []
    for task in yardstick.module("suite").tasks():
        if wanted(task.name):
            by_table.append(_figures(task))
            yield _row(task.name, by_table[-1])
    if by_table:
        medians = pd.DataFrame(by_table).median()
        yield _row("median", medians) | {"all five": against(medians["all five"], MOST_LOSS)}
