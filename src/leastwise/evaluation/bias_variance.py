"""Squared error split into bias, variance and noise, for any function that fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.evaluation.cross_validation import Learn, fit_each
from leastwise.evaluation.folds import Fold
from leastwise.evaluation.tabulate import Tabular
from leastwise.runtime.arrays import Array


@dataclass(frozen=True, repr=False, kw_only=True)
class BiasVariance(Tabular):
    """What `bias_variance` found. It prints as a table.

    Each term is a number, or an array over the `values` if a parameter was varied.

    Attributes
    ----------
    error : float or ndarray
        The measured mean squared error.
    variance : float or ndarray
        How much a prediction varies from one bootstrap sample to another.
    bias_squared_plus_noise : float or ndarray
        The rest of the error.
    bias_squared, noise : float, ndarray or None
        None without the true function, since only their sum can then be known.
    name : str or None
        The parameter that was varied.
    values : sequence
        Its values.
    """

    error: float | Array
    variance: float | Array
    bias_squared_plus_noise: float | Array
    bias_squared: float | Array | None
    noise: float | Array | None
    name: str | None = None
    values: Sequence[object] = (None,)

    def terms(self) -> dict[str, Array]:
        """The known terms by label, each as an array over the `values`."""
        if self.bias_squared is None or self.noise is None:
            terms = {"bias² + noise": self.bias_squared_plus_noise}
        else:
            terms = {"bias²": self.bias_squared, "noise": self.noise}
        terms |= {"variance": self.variance, "error": self.error}
        return {label: np.atleast_1d(term) for label, term in terms.items()}

    def records(self) -> list[dict[str, object]]:
        terms = self.terms()
        records = []
        for index, value in enumerate(self.values):
            setting = {self.name: value} if self.name else {}
            records.append(setting | {label: term[index] for label, term in terms.items()})
        return records


class _Round(NamedTuple):
    predictions: Array  # (settings, test rows)
    error: Array  # the mean square, at each setting


def bias_variance(
    learn: Learn,
    y: Array,
    fold: Fold,
    *,
    truth: Array | None,
    rounds: int,
    seed: int,
    name: str | None,
    values: Sequence[object],
) -> BiasVariance:
    """Refit on bootstrap samples of the fold's training rows. `truth` is the noiseless target at each row."""

    def run_round(index: int) -> _Round:
        random = np.random.default_rng([seed, index])
        rows = np.sort(random.choice(fold.train, len(fold.train)))
        predictions = learn(rows, _draw_targets(y, truth, rows, random), fold.test)
        test_targets = _draw_targets(y, truth, fold.test, random)
        return _Round(predictions=predictions, error=_mean_square(predictions - test_targets))

    def shaped(term: Array) -> float | Array:
        return term if name else float(term[0])

    results = fit_each(run_round, range(rounds))
    predictions = np.array([result.predictions for result in results])  # (rounds, settings, test rows)
    mean_prediction = predictions.mean(axis=0)
    if truth is None:
        bias_squared = noise = None
        their_sum = _mean_square(mean_prediction - y[fold.test])
    else:
        bias_squared = _mean_square(mean_prediction - truth[fold.test])
        noise = np.full(len(bias_squared), _mean_square(y[fold.test] - truth[fold.test]))
        their_sum = bias_squared + noise
    return BiasVariance(
        error=shaped(np.mean([result.error for result in results], axis=0)),
        variance=shaped(predictions.var(axis=0).mean(axis=1)),
        bias_squared_plus_noise=shaped(their_sum),
        bias_squared=None if bias_squared is None else shaped(bias_squared),
        noise=None if noise is None else shaped(noise),
        name=name,
        values=values,
    )


def _draw_targets(y: Array, truth: Array | None, rows: Array, random: np.random.Generator) -> Array:
    """With the `truth`, the targets get fresh noise, which keeps one sample's luck out of the bias.

    It is the observed noise with random signs, so that each row's keeps its size.
    """
    if truth is None:
        return y[rows]
    noise = y[rows] - truth[rows]
    return truth[rows] + noise * random.choice([-1.0, 1.0], len(rows))


def _mean_square(differences: Array) -> Array:
    """Over the rows, which are the last axis."""
    return (differences**2).mean(axis=-1)
