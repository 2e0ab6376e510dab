"""Fit one method at one plan on one fold."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from leastwise.catalogue.listing import CATALOGUE
from leastwise.catalogue.method import HISTORY, Plan
from leastwise.errors import InputError
from leastwise.features.encoder import Encoder
from leastwise.methods.state import Path
from leastwise.model.size import size_of
from leastwise.model.target import PLAIN, TRANSFORMS, TargetScale, bias_factors
from leastwise.runtime.arrays import Array
from leastwise.runtime.sampling import sample_rows
from leastwise.study.fold_data import NO_EXTRAS, Extras, FoldData
from leastwise.study.in_memory import FoldInMemory
from leastwise.study.study import EVERYTHING, Request, Study

_ROWS_FOR_OWN_FACTORS = 3000


@dataclass(frozen=True)
class Variant:
    """A method's plan, on one scale of the target. It trains on at most `rows` of a fold's rows."""

    method: str
    plan: Plan[Any]
    scale: str = PLAIN
    rows: int | None = None
    extras: Extras = NO_EXTRAS

    @property
    def can_stream(self) -> bool:
        return self.rows is None and CATALOGUE[self.method].streams

    @property
    def request(self) -> Request:
        return Request(
            encoding=self.plan.encoding or CATALOGUE[self.method].encoding,
            scale=self.scale,
            extras=self.extras,
            most_rows=self.rows,
            takes_all_as_it_is=CATALOGUE[self.method].is_naive or CATALOGUE[self.method].needs == HISTORY,
            can_stream=self.can_stream,
        )


@dataclass(frozen=True)
class Fitted:
    encoder: Encoder
    scale: TargetScale
    path: Path
    factors: Array  # for each setting, to undo the bias of transforming the target back
    rows: int
    predictions: Array  # (settings, test rows): in the target's own units, and times the factors
    seconds: float
    held_out_deviances: Array | None  # summed over all the test rows, where `predictions` cover only a sample

    def size(self, setting: int) -> float:
        """In the nominal bytes of SQL."""
        return size_of((self.encoder, self.path.state(setting)))


def fit_variant(study: Study, variant: Variant, fold: int) -> Fitted:
    start = time.perf_counter()
    data = study.fold_data(fold, variant.request)
    path = _fit_path(data, variant)
    # Held-out rows give better factors, if they are like the training rows: see `Trial`.
    factors = np.ones(len(path.settings)) if study.scored_like_training else _own_factors(data.sample, path)
    predictions = np.empty((len(factors), 0))
    if fold != EVERYTHING:
        predictions = _predict_test_rows(study, data, path, fold) * factors[:, None]
        if not np.isfinite(predictions).all():
            raise InputError("its predictions were not finite")
    held_out_deviances = data.held_out_deviances(path)
    return Fitted(
        encoder=data.encoder,
        scale=data.sample.scale,
        path=path,
        factors=factors,
        rows=data.count,
        predictions=predictions,
        seconds=time.perf_counter() - start,
        held_out_deviances=held_out_deviances,
    )


def predict_from(study: Study, train: Array, variant: Variant, test: Array) -> Array:
    """Fit a variant afresh on any rows, and predict any others at each of its settings."""
    data = study.data_of(train, variant.request)
    path = _fit_path(data, variant)
    raw = study.training.raw[test]
    predicted = data.scale.back(path.predict(data.encoder(raw, study.training.texts)), raw)
    return _own_factors(data, path)[:, None] * predicted


def _fit_path(data: FoldData, variant: Variant) -> Path:
    method = CATALOGUE[variant.method]
    if data.count < method.least_rows:
        raise InputError(f"it needs {method.least_rows} training rows, and a fold has {data.count}")
    return method.fit(data, variant.plan.settings)


def _predict_test_rows(study: Study, data: FoldData, path: Path, fold: int) -> Array:
    rows = study.folds[fold].test
    raw = data.sample.cache.get("test rows", lambda: study.training.raw.take(rows, axis=0))
    built: dict[int, Array] = data.sample.cache.get("built for test rows", dict)
    X = data.sample.cached("test rows", lambda: data.encoder(raw, study.training.texts, built))
    predicted = path.predict(X)
    if predicted.shape != (len(path.settings), len(rows)):
        raise InputError("it did not predict every row at every setting")
    return data.sample.scale.back(predicted, raw)


def _own_factors(data: FoldInMemory, path: Path) -> Array:
    """From the training rows themselves."""
    if data.scale.name not in TRANSFORMS or not data.conditions.family.predicts_mean:
        return np.ones(len(path.settings))
    rows = sample_rows(data.count, _ROWS_FOR_OWN_FACTORS)
    weights = data.weights[rows]
    predicted = data.scale.back(path.predict(data.X[rows]), data.raw[rows])
    return bias_factors(weights @ data.plain_y[rows], predicted @ weights)
