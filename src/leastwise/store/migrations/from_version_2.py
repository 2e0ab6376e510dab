"""Version 3 holds an encoder as steps and a blend's bounds in its family, and no private name of an estimator."""

from typing import Any, NamedTuple

import numpy as np

from leastwise.runtime.arrays import Array
from leastwise.store.manifest import SavedRecord
from leastwise.store.migrations.editing import of_kind

_KEEP, _GAP, _EQUALS, _LOOKUP, _STRAIGHTEN = range(5)
_PRIVATE_NAMES = (
    "_target_shape",
    "_effects",
    "_had_gaps",
    "_importances",
    "_point_of_row",
    "_aliased",
    "_total_weight",
    "_parts",
    "_discriminant",
    "_ranks",
    "_descent",
)


class _Features(NamedTuple):
    """Version 2's table of features. What `a` and `b` mean depends on the operation."""

    sources: Array
    operations: Array
    a: Array
    b: Array
    fills: Array
    centres: Array
    scales: Array
    low: Array
    high: Array
    categorical: Array

    def take(self, chosen: Array) -> "_Features":
        return _Features(*(column[chosen] for column in self))


def migrate(records: list[SavedRecord]) -> None:
    for estimator in of_kind(records, "SavedEstimator"):
        fitted = estimator.fields["fitted"]
        for name in fitted.keys() & _PRIVATE_NAMES:
            fitted[name.removeprefix("_")] = fitted.pop(name)

    for model in of_kind(records, "Model"):
        n_columns = len(model.fields["schema"].fields["columns"])
        for encoder in _encoders_of(model):
            encoder.fields = _as_steps(encoder.fields, n_columns)
        metric = model.fields["summary"].fields["leaderboard"].fields["metric"]
        _move_bounds_to_family(model.fields["blend"], "Laplace" if metric == "mae" else "Normal")


def _encoders_of(model: SavedRecord) -> set[SavedRecord]:
    """Members can share one. An ensemble of `AutoRegressor`s holds several models, which share none."""
    noise = model.fields["intervals"].fields["noise"]
    owners = [*model.fields["blend"].fields["members"], model.fields["domain"], *([noise] if noise else [])]
    return {owner.fields["encoder"] for owner in owners}


def _move_bounds_to_family(blend: SavedRecord, family: str) -> None:
    bounds = {name: blend.fields.pop(name) for name in ("floor", "ceiling")}
    blend.fields["family"] = SavedRecord(kind=family, fields=bounds)


def _as_steps(old: dict[str, Any], n_columns: int) -> dict[str, Any]:
    sources, parts, operations = old["steps"].T.copy()
    is_date_part = parts > 0
    date_parts, built = np.unique(old["steps"][is_date_part, :2], axis=0, return_inverse=True)
    sources[is_date_part] = n_columns + built
    builder = SavedRecord(kind="DateParts", fields={"sources": date_parts[:, 0].copy(), "parts": date_parts[:, 1] - 1})

    limits = np.tile([-np.inf, np.inf], (len(sources), 1)) if old["limits"] is None else old["limits"]
    a, b, fills, centres, scales = old["numbers"].T
    features = _Features(
        sources=sources,
        operations=operations,
        a=a,
        b=b,
        fills=fills,
        centres=centres,
        scales=scales,
        low=limits[:, 0],
        high=limits[:, 1],
        categorical=old["categorical"],
    )
    steps = []
    places = []
    for kind, chosen in _kinds_of_step(features).items():
        if chosen.any():
            own = features.take(chosen)
            steps.append(SavedRecord(kind=kind, fields={"sources": own.sources} | _fields(kind, own, old["lookups"])))
            places.append(np.flatnonzero(chosen))
    return {
        "builders": (builder,) if len(date_parts) else (),
        "steps": tuple(steps),
        "places": np.concatenate(places).astype(np.int32),
    }


def _kinds_of_step(features: _Features) -> dict[str, Array]:
    operations = features.operations
    is_standardised = (features.centres != 0) | (features.scales != 1)
    return {
        "Zero": (operations == _GAP) & (features.scales == 0),
        "GapIndicators": (operations == _GAP) & (features.scales != 0),
        "Values": (operations == _KEEP) & ~is_standardised,
        "ScaledValues": (operations == _STRAIGHTEN) | ((operations == _KEEP) & is_standardised),
        "LevelIndicators": operations == _EQUALS,
        "TargetEncoding": operations == _LOOKUP,
    }


def _fields(kind: str, own: _Features, lookups: Array) -> dict[str, Any]:
    match kind:
        case "Values":
            return {"low": own.low, "high": own.high, "fills": own.fills, "are_codes": own.categorical}
        case "ScaledValues":
            return {
                "low": own.low,
                "high": own.high,
                "origins": own.a,
                "widths": np.where(own.operations == _STRAIGHTEN, own.b, 0.0),
                "centres": own.centres,
                "scales": own.scales,
            }
        case "LevelIndicators":
            return {"levels": own.a, "height": float(own.scales[0])}
        case "TargetEncoding":
            effects = [
                lookups[int(start) : int(start + count)] * scale
                for start, count, scale in zip(own.a, own.b, own.scales, strict=True)
            ]
            return {"effects": np.concatenate(effects), "starts": np.cumsum([0, *map(len, effects)])}
    return {}
