"""Turn a table's columns into the numbers that a method takes, learning only from the rows given.

There are three views. TREES keeps gaps and category codes. LINEAR has original units, indicators
for levels and gaps, and no missing values. SMOOTH is for distances and networks: skewed columns
are straightened, and all are scaled.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from leastwise.methods.categories import MOST_NATIVE_LEVELS, level_means
from leastwise.methods.rounding import varies
from leastwise.methods.state import indexes_into, require
from leastwise.runtime.arrays import Array, Flags, Floats, Ints, blocks, for_kernel
from leastwise.runtime.kernel import kernel
from leastwise.runtime.sampling import sample_of
from leastwise.table.columns.ids import is_named_as_id
from leastwise.table.columns.numbers import LARGEST
from leastwise.table.columns.schema import CATEGORY, DATE, Column, Schema
from leastwise.table.wild import Range

TREES, RANKED, LINEAR, INDICATORS, SMOOTH, NOTHING = ("trees", "ranked", "linear", "indicators", "smooth", "nothing")
PARTS = ("", "weekday", "month", "hour")
_WHOLE, _WEEKDAY, _MONTH, _HOUR = range(4)
KEEP, GAP, EQUALS, LOOKUP, STRAIGHTEN = range(5)
_A, _B, _FILL, _CENTRE, _SCALE = range(5)
_MOST_INDICATORS = {LINEAR: 64, INDICATORS: 2000, SMOOTH: 12}
_MOST_LEVELS_WITHOUT_LOOKUP = {TREES: MOST_NATIVE_LEVELS, RANKED: 2, NOTHING: np.inf, **_MOST_INDICATORS}
_IN_OWN_UNITS = (LINEAR, INDICATORS)
_SAMPLE = 1000
_LEAST_ROWS_FOR_SCALED_INDICATOR = 4
_EFFECTS_PER_LINE = 6
_NO_LIMITS = np.empty((0, 2))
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
    """Feature j takes a part of a column, limits it, applies an operation, fills a gap, then centres and scales."""

    steps: Ints  # (features, 3): source, part, operation
    numbers: Floats  # (features, 5)
    lookups: Floats
    categorical: Flags
    limits: Floats | None = None  # (features, 2): a value outside these counts as the nearer one

    @classmethod
    def of(cls, features: list[_Feature], lookups: Array, categorical: Array | None = None) -> "Encoder":
        table = np.array(features, float).reshape(-1, 8)
        flags = np.zeros(len(table), np.bool_) if categorical is None else categorical
        return cls(table[:, :3].astype(np.int32), table[:, 3:].copy(), lookups, flags)

    def __len__(self) -> int:
        return len(self.steps)

    def __call__(self, raw: Array) -> Array:
        out = np.empty((len(raw), len(self)))
        limits = _NO_LIMITS if self.limits is None else self.limits
        _encode(for_kernel(raw), self.steps, limits, self.numbers, self.lookups, out)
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

    def glossary(self, schema: Schema, used: Array, gaps: Array) -> list[str]:
        """What a reader needs in order to work the `used` features by hand. `gaps` marks columns that had some."""
        lines, general = [], []
        names = self.names(schema)
        for j in np.flatnonzero(used):
            source, part, operation = self.steps[j]
            column, fill = schema.columns[source], self.numbers[j, _FILL]
            if operation == LOOKUP:
                start, count = self.numbers[j, [_A, _B]].astype(int)
                lines += _write_effects(names[j], column, self.lookups[start : start + count])
            if operation == KEEP and gaps[source] and not np.isnan(fill):
                lines.append(f"A missing {names[j]} counts as {fill:.10g}.")
            if self.limits is not None and np.isfinite(self.limits[j]).all():
                low, high = self.limits[j]
                lines.append(f"Outside {low:.10g} to {high:.10g}, {names[j]} counts as the nearer of those.")
            if column.kind == DATE and part < _MONTH:
                general.append("weekday() is 0 on Monday." if part else "days() counts from 1970-01-01.")
            if operation in (EQUALS, GAP):
                general.append("[condition] is 1 if it holds, and 0 if not.")
        return lines + list(dict.fromkeys(general))

    def check(self, n_columns: int) -> None:
        size = self.categorical.size
        require(
            (self.steps.shape, self.numbers.shape, self.categorical.shape) == ((size, 3), (size, 5), (size,)), "encoder"
        )
        require(indexes_into(self.steps[:, 0], n_columns) and self.lookups.ndim == 1, "encoder columns")
        start, count = self.numbers[self.steps[:, 2] == LOOKUP, :2].T
        require(((start >= 0) & (count >= 0) & (start + count <= len(self.lookups))).all(), "encoder tables")
        require(self.limits is None or self.limits.shape == (size, 2), "encoder limits")


def _write_effects(name: str, column: Column, effects: Array) -> list[str]:
    listed = [f"{column.write(code)}: {effect:.8g}" for code, effect in enumerate(effects)]
    rows = ["    " + ", ".join(listed[part]) for part in blocks(len(listed), _EFFECTS_PER_LINE)]
    return [f"{name} is as listed here, and 0 for any other level:", *rows]


def learn_encoder(
    view: str, schema: Schema, raw: Array, y: Array, weights: Array, seed: int = 0, limits: Range | None = None
) -> tuple[Encoder, Array]:
    """The encoder, and these rows encoded. A row's own target never enters its encoded level.

    RANKED is TREES with every category replaced by its effect on the target, and INDICATORS is
    LINEAR with indicators even for a category of many levels. Numbers and dates are held within `limits`.
    """
    within = raw if limits is None else _held_within(limits, raw)
    features, lookups, own_effects = [], [np.empty(0)], {}
    for position, feature in enumerate(_choose_features(view, schema, raw)):
        column = schema.columns[feature.source]
        if feature.operation == LOOKUP:
            codes = raw[:, feature.source].astype(np.intp)
            effects, own = level_means(codes, len(column.levels), y, weights, seed + feature.source)
            scale = 1 / (own.std() + 0.1 * y.std() or 1) if view == SMOOTH else 1.0
            own_effects[position] = own * scale
            feature = feature._replace(a=sum(map(len, lookups)), b=len(effects), fill=0.0, scale=scale)
            lookups.append(effects)
        elif feature.operation == KEEP and view not in (TREES, RANKED):
            values = _part_of(raw if feature.part else within, feature)
            present = values[~np.isnan(values)]
            feature = _straightened(feature, present) if view == SMOOTH else feature._replace(fill=present.mean())
        features.append(feature)

    native = [one.operation == KEEP and schema.columns[one.source].kind == CATEGORY for one in features]
    encoder = Encoder.of(features, np.concatenate(lookups), np.array(native))
    if limits is not None:
        encoder = replace(encoder, limits=np.array([_limits_of(one, schema, limits) for one in features]))
    X = within if _changes_nothing(features, within) else encoder(raw)
    for position, own in own_effects.items():
        X[:, position] = own
    return encoder, X


def count_features(view: str, schema: Schema, raw: Array) -> int:
    """How many features the view has for these rows."""
    return len(_choose_features(view, schema, raw))


def uses_target(view: str, schema: Schema) -> bool:
    """Whether the view holds the effects of levels."""
    return schema.most_levels > _MOST_LEVELS_WITHOUT_LOOKUP[view]


def _held_within(limits: Range, raw: Array) -> Array:
    """The same array if no value lies outside, which is usual."""
    found = Range.of(raw)
    if not ((found.low < limits.low) | (found.high > limits.high)).any():
        return raw
    return np.clip(raw, limits.low, limits.high)


def _limits_of(feature: _Feature, schema: Schema, limits: Range) -> tuple[float, float]:
    is_quantity = feature.operation in (KEEP, STRAIGHTEN) and schema.columns[feature.source].kind != CATEGORY
    if is_quantity and feature.part == _WHOLE:
        return limits.low[feature.source], limits.high[feature.source]
    return -np.inf, np.inf


def _changes_nothing(features: list[_Feature], raw: Array) -> bool:
    unchanged = [_Feature(source, _WHOLE, fill=0.0) for source in range(raw.shape[1])]
    if [feature._replace(fill=0.0) for feature in features] != unchanged:
        return False
    fills_gaps = not all(np.isnan(feature.fill) for feature in features)
    return not (fills_gaps and np.isnan(raw.sum()))


def _part_of(raw: Array, feature: _Feature) -> Array:
    values = raw[:, feature.source]
    if feature.part == _WHOLE:
        return values
    return Encoder.of([_Feature(0, feature.part)], np.empty(0))(values[:, None])[:, 0]


def _choose_features(view: str, schema: Schema, raw: Array) -> list[_Feature]:
    """Which features the view has. Their fills, shapes and effects are yet to be learned."""
    # A view with no feature gets one that is always zero, so that every method has a column.
    nothing = [_Feature(0, _WHOLE, GAP, scale=0.0)]
    if view == NOTHING:
        return nothing

    low, high = Range.of(raw)
    varying = varies(low, (high - low) / 2)
    gaps = np.isnan(raw.sum(axis=0)) & ~np.isnan(low)
    features: list[_Feature] = []
    for source, column in enumerate(schema.columns):
        if column.kind == CATEGORY:
            features += _level_features(view, column, source, raw[:, source].astype(np.intp))
            continue
        if gaps[source] and view not in (TREES, RANKED):
            features.append(_Feature(source, _WHOLE, GAP))
        if varying[source] or view in (TREES, RANKED):
            features.append(_Feature(source, _WHOLE))
        if column.kind == DATE:
            features += _calendar_features(view, source, raw)
    return features or nothing


def _level_features(view: str, column: Column, source: int, codes: Array) -> Iterator[_Feature]:
    looked_up = len(column.levels) > _MOST_LEVELS_WITHOUT_LOOKUP[view]
    if view in (TREES, RANKED):
        yield _Feature(source, _WHOLE, LOOKUP if looked_up else KEEP)
        return

    counts = np.bincount(codes, minlength=len(column.levels))
    commonest_first = np.argsort(-counts, kind="stable")
    if view == SMOOTH:
        levels = commonest_first[counts[commonest_first] >= _LEAST_ROWS_FOR_SCALED_INDICATOR]
        # Half of a pair says all there is.
        first = 1 if len(column.levels) == 2 else 0
        for level in levels[first : _MOST_INDICATORS[SMOOTH]]:
            yield _Feature(source, _WHOLE, EQUALS, level, fill=0.0, scale=1.5)
    elif not looked_up:
        # The commonest level is the reference, which an unseen one is taken for. A new ID is to be average instead.
        first = 0 if is_named_as_id(column.name) else 1
        for level in commonest_first[first : np.count_nonzero(counts)]:
            yield _Feature(source, _WHOLE, EQUALS, level, fill=0.0)
    if looked_up:
        yield _Feature(source, _WHOLE, LOOKUP)


def _calendar_features(view: str, source: int, raw: Array) -> Iterator[_Feature]:
    for part in (_WEEKDAY, _MONTH, _HOUR):
        feature = _Feature(source, part)
        values = _part_of(raw, feature)
        counts = np.bincount(values[~np.isnan(values)].astype(np.intp))
        levels = np.flatnonzero(counts)
        if len(levels) < 2:
            continue
        if view not in _IN_OWN_UNITS:
            yield feature
        elif counts.sum() >= _ROWS_PER_CALENDAR_LEVEL * len(levels):
            yield from (feature._replace(operation=EQUALS, a=level, fill=0.0) for level in levels[1:])


def _straightened(feature: _Feature, values: Array) -> _Feature:
    """Of the column itself and some inverse hyperbolic sines of it, take the one nearest to a bell shape."""
    low, high = values.min(), values.max()
    sample = np.append(sample_of(values, _SAMPLE), [low, high])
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
def _encode(raw: Array, steps: Array, limits: Array, numbers: Array, lookups: Array, out: Array) -> None:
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
            if len(limits):  # a gap fails both comparisons, and stays a gap
                value = limits[j, 0] if value < limits[j, 0] else value
                value = limits[j, 1] if value > limits[j, 1] else value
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
