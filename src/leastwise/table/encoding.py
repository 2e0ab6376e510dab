"""Turn a table's columns into the numbers that a method takes, learning only from the rows given.

There are three views. TREES keeps gaps and category codes. LINEAR has original units, indicators
for levels and gaps, and no missing values. SMOOTH is for distances and networks: skewed columns
are straightened, and all are scaled.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.methods.categories import MOST_NATIVE_LEVELS, level_means
from leastwise.methods.state import indexes_into, require
from leastwise.runtime.arrays import Array, Flags, Floats, Ints, for_kernel
from leastwise.runtime.kernel import kernel
from leastwise.table.numbers import LARGEST
from leastwise.table.schema import CATEGORY, DATE, Schema

TREES, RANKED, LINEAR, INDICATORS, SMOOTH, NOTHING = ("trees", "ranked", "linear", "indicators", "smooth", "nothing")
PARTS = ("", "weekday", "month", "hour")
_WHOLE, _WEEKDAY, _MONTH, _HOUR = range(4)
KEEP, GAP, EQUALS, LOOKUP, STRAIGHTEN = range(5)
_A, _B, _FILL, _CENTRE, _SCALE = range(5)
_MOST_INDICATORS = {LINEAR: 64, INDICATORS: 2000, SMOOTH: 12}
_IN_OWN_UNITS = (LINEAR, INDICATORS)
_SAMPLE = 1000
_ROWS_PER_CALENDAR_LEVEL = 8  # with fewer, an indicator for each weekday, month or hour would only fit noise


class _Feature(NamedTuple):
    source: int
    part: int
    operation: int = KEEP
    a: float = 0.0
    b: float = 1.0
    fill: float = np.nan
    centre: float = 0.0
    scale: float = 1.0


@dataclass(frozen=True)
class Encoder:
    """Feature j takes a part of a column, applies an operation, fills a gap, then centres and scales."""

    steps: Ints  # (features, 3): source, part, operation
    numbers: Floats  # (features, 5)
    lookups: Floats
    categorical: Flags

    @classmethod
    def of(cls, features: list[_Feature], lookups: Array, categorical: Array | None = None) -> "Encoder":
        table = np.array(features, float).reshape(-1, 8)
        flags = np.zeros(len(table), np.bool_) if categorical is None else categorical
        return cls(table[:, :3].astype(np.int32), table[:, 3:].copy(), lookups, flags)

    def __len__(self) -> int:
        return len(self.steps)

    def __call__(self, raw: Array) -> Array:
        out = np.empty((len(raw), len(self)))
        _encode(for_kernel(raw), self.steps, self.numbers, self.lookups, out)
        return out

    def names(self, schema: Schema) -> list[str]:
        names = []
        for (source, part, operation), a in zip(self.steps, self.numbers[:, _A], strict=True):
            column = schema.columns[source]
            name = f"{PARTS[part] or 'days'}({column.name})" if column.kind == DATE else column.name
            if operation == EQUALS:
                name = f"[{name} = {column.write(a) if column.kind == CATEGORY else int(a)}]"
            names.append({GAP: f"[{name} is missing]", LOOKUP: f"effect({name})"}.get(operation, name))
        return names

    def levels(self, schema: Schema) -> dict[int, list[str]]:
        """The names of the levels of each categorical feature."""
        columns = {int(j): schema.columns[self.steps[j, 0]] for j in np.flatnonzero(self.categorical)}
        return {j: [level or "missing" for level in column.levels] for j, column in columns.items()}

    def glossary(self, schema: Schema, used: Array, gaps: Array, most: int = 300) -> list[str]:
        """What a reader needs in order to work the `used` features by hand. `gaps` marks columns that had some."""
        lines = []
        for j, name in zip(np.flatnonzero(used), np.array(self.names(schema))[used], strict=True):
            (source, part, operation), (a, b, fill, _, _) = self.steps[j], self.numbers[j]
            column = schema.columns[source]
            if operation == LOOKUP:
                effects = self.lookups[int(a) : int(a + b)]
                listed = ", ".join(f"{column.write(code)}: {effect:.8g}" for code, effect in enumerate(effects[:most]))
                lines.append(f"{name} is {listed}{', ...' if b > most else ''}; 0 for any other.")
            elif operation == KEEP and gaps[source] and fill == fill:
                lines.append(f"A missing {name} counts as {fill:.10g}.")
            if column.kind == DATE and part < _MONTH:
                lines.append("weekday() is 0 on Monday." if part else "days() counts from 1970-01-01.")
            if operation in (EQUALS, GAP):
                lines.append("[condition] is 1 if it holds, and 0 if not.")
        return list(dict.fromkeys(lines))

    def check(self, n_columns: int) -> None:
        size = self.categorical.size
        require(
            (self.steps.shape, self.numbers.shape, self.categorical.shape) == ((size, 3), (size, 5), (size,)), "encoder"
        )
        require(indexes_into(self.steps[:, 0], n_columns) and self.lookups.ndim == 1, "encoder columns")
        start, count = self.numbers[self.steps[:, 2] == LOOKUP, :2].T
        require(((start >= 0) & (count >= 0) & (start + count <= len(self.lookups))).all(), "encoder tables")


def learn_encoder(
    view: str, schema: Schema, raw: Array, y: Array, weights: Array, seed: int = 0
) -> tuple[Encoder, Array]:
    """The encoder, and these rows encoded. A row's own target never enters its encoded level.

    RANKED is TREES with every category replaced by its effect on the target, and INDICATORS is
    LINEAR with indicators even for a category of many levels.
    """
    features: list[_Feature] = []
    native, lookups, own_effects = [], [np.empty(0)], {}
    for source, column in enumerate(schema.columns if view != NOTHING else ()):
        values = raw[:, source]
        if column.kind != CATEGORY:
            for part in range(4 if column.kind == DATE else 1):
                parts = Encoder.of([_Feature(0, part)], lookups[0])(values[:, None])[:, 0] if part else values
                features += _numeric_features(view, _Feature(source, part), parts)
            continue
        codes, size = values.astype(np.intp), len(column.levels)
        if view in (TREES, RANKED) and size <= (MOST_NATIVE_LEVELS if view == TREES else 2):
            native.append(len(features))
            features.append(_Feature(source, _WHOLE))
            continue
        most = _MOST_INDICATORS.get(view, 0)
        counts = np.bincount(codes, minlength=size)
        levels = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= (1 if view in _IN_OWN_UNITS else 4))]
        # The commonest level is the reference of a linear model, and half of a pair says all there is.
        for level in levels[int(view in _IN_OWN_UNITS or size == 2) : most if size <= most or view == SMOOTH else 0]:
            features.append(_Feature(source, _WHOLE, EQUALS, level, fill=0.0, scale=1.5 if view == SMOOTH else 1.0))
        if size > most:
            effects, own = level_means(codes, size, y, weights, seed + source)
            scale = 1 / (own.std() + 0.1 * y.std() or 1) if view == SMOOTH else 1.0
            own_effects[len(features)] = own * scale
            features.append(_Feature(source, _WHOLE, LOOKUP, sum(map(len, lookups)), size, 0.0, 0.0, scale))
            lookups.append(effects)
    features = features or [_Feature(0, _WHOLE, GAP, scale=0.0)]
    encoder = Encoder.of(features, np.concatenate(lookups), np.isin(np.arange(len(features)), native))
    untouched = view in (TREES, RANKED) or not np.isnan(raw.sum())
    same = len(features) == raw.shape[1] and all(
        f[:3] == (j, _WHOLE, KEEP) and f[6:] == (0, 1) for j, f in enumerate(features)
    )
    X = raw if same and untouched else encoder(raw)
    for j, own in own_effects.items():
        X[:, j] = own
    return encoder, X


def count_features(view: str, schema: Schema) -> int:
    """About how many features the view will have."""
    most = _MOST_INDICATORS[view]
    levels = [len(column.levels) for column in schema.columns if column.kind == CATEGORY]
    dates = sum(column.kind == DATE for column in schema.columns)
    extra = sum(size - 2 if size <= most else most * (view == SMOOTH) for size in levels)
    return max(len(schema.columns) + extra + dates * (2 if view == SMOOTH else 17), 1)


def _numeric_features(view: str, feature: _Feature, values: Array) -> Iterator[_Feature]:
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if view in (TREES, RANKED):
        if low < high or not feature.part:
            yield feature
        return
    present = values[~np.isnan(values)]
    if 0 < len(present) < len(values) and not feature.part:
        yield feature._replace(operation=GAP)
    if not low < high:
        return
    if feature.part and view in _IN_OWN_UNITS:
        levels = np.unique(present)
        if len(present) >= _ROWS_PER_CALENDAR_LEVEL * len(levels):
            yield from (feature._replace(operation=EQUALS, a=level, fill=0.0) for level in levels[1:])
    elif view in _IN_OWN_UNITS:
        yield feature._replace(fill=float(present.mean()))
    else:
        yield _straightened(feature, present, low, high)


def _straightened(feature: _Feature, values: Array, low: float, high: float) -> _Feature:
    """Of the column itself and some inverse hyperbolic sines of it, take the one nearest to a bell shape."""
    sample = np.append(values[:: max(len(values) // _SAMPLE, 1)], [low, high])
    spread = sample.std()
    shapes = [(np.median(sample), spread * 0.3)] + [
        (end, spread * bend) for end in (low, high) for bend in (1.0, 0.3, 0.1, 0.02)
    ]
    a, b = np.array(shapes).T[:, :, None]
    trials = np.vstack([sample - low, np.arcsinh((sample - a) / b)])
    centres, spreads = trials.mean(axis=1), trials.std(axis=1)
    scores = (trials - centres[:, None]) / spreads[:, None]
    squares = scores * scores
    oddness = np.abs((squares * scores).mean(axis=1)) + 0.1 * np.maximum((squares * squares).mean(axis=1) - 3, 0)
    oddness[0] -= 0.5  # the column as it is, unless it is clearly skewed
    best = int(np.argmin(np.round(oddness, 6)))
    if best:
        feature = feature._replace(operation=STRAIGHTEN, a=shapes[best - 1][0], b=shapes[best - 1][1])
    centre = centres[best] + (0 if best else low)
    # A rare flag would otherwise lie dozens of deviations from everything else.
    return feature._replace(fill=centre, centre=centre, scale=1 / max(spreads[best], np.ptp(trials[best]) / 10))


@kernel
def _encode(raw: Array, steps: Array, numbers: Array, lookups: Array, out: Array) -> None:
    for i in range(len(raw)):
        for j in range(len(steps)):
            value, part, operation, a = (raw[i, np.uint32(steps[j, 0])], steps[j, 1], steps[j, 2], numbers[j, _A])
            if part != _WHOLE and value == value:
                day = np.int64(np.floor(value + 1e-9))
                if part == _WEEKDAY:
                    value = (day + 3) % 7
                elif part == _HOUR:
                    value = np.floor((value - day) * 24 + 1e-6)
                else:  # years that start in March put the leap day last
                    in_era = (day + 719468) % 146097
                    year = (in_era - in_era // 1460 + in_era // 36524 - in_era // 146096) // 365
                    value = ((5 * (in_era - 365 * year - year // 4 + year // 100) + 2) // 153 + 2) % 12 + 1
            if operation == GAP:
                value = value != value
            elif operation == EQUALS:
                value = value == a
            elif operation == LOOKUP:
                value = lookups[np.int64(a) + np.int64(value)] if 0 <= value <= numbers[j, _B] - 1 else 0.0
            elif operation == STRAIGHTEN:
                value = (value - a) / numbers[j, _B]
                value = np.copysign(np.log(abs(value) + np.sqrt(min(value * value, 1e300) + 1)), value)
            value = ((value if value == value else numbers[j, _FILL]) - numbers[j, _CENTRE]) * numbers[j, _SCALE]
            out[i, j] = np.copysign(LARGEST, value) if abs(value) > LARGEST else value
