"""Numbers for text: what its words say of the target, its main topics, its length and the numbers in it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self, TypeAlias

import numpy as np

from leastwise.features.encoding import Encoding
from leastwise.features.step import BUILT, Columns, Learned, Step, Target, as_sources
from leastwise.features.vocabulary import Counted, count_terms, term_matrix
from leastwise.methods import weighted
from leastwise.methods.linear.sparse import FOLDS, LANES, Dense, Matrix, principal_axes, ridge_by_fold
from leastwise.methods.state import indexes_into, require
from leastwise.runtime.arrays import Array, Floats, Ints, blocks, for_kernel
from leastwise.runtime.sampling import sample_of
from leastwise.runtime.stored import Stored
from leastwise.table.columns.schema import CATEGORY, DATE, NUMBER, Column
from leastwise.table.columns.terms import NUMBERS_PER_CELL, Bags
from leastwise.table.columns.texts import LEAST_COMMON_ROWS, Strings, Texts

Hashes: TypeAlias = Annotated[Array, "uint32"]
Bytes: TypeAlias = Annotated[Array, "int8"]

# The measures of a cell. The first `LANES` are sums over its terms: a ridge on this column alone, its part of a
# ridge on all the columns, and principal components.
_SCORE, _PART, _FIRST_TOPIC = 0, 1, 2
_LENGTH, _FIRST_NUMBER = LANES, LANES + 1
_MEASURES = _FIRST_NUMBER + NUMBERS_PER_CELL
# The last feature is the sum of all the columns' parts.
_SUM_OF_PARTS = -1

_TOPICS = 6
_LEAST_ROWS_PER_TERM = 2
_ROWS_PER_TOPIC = 50  # on fewer, topics would only give a method more noise to fit
_LEAST_SHARE_WITH_NUMBER = 0.3
_NUMBER_QUANTILES = 0.01, 0.99
# What is learned from. These bound a fold's time and memory, and further rows are only measured.
_MOST_ROWS, _MOST_ENTRIES = 50_000, 4_000_000
_BLOCK_ROWS = 8192
_LARGEST_BYTE = 127

# The other columns stand beside the words in one ridge, so that the words are credited only with what they add.
_MOST_OTHERS, _ROWS_PER_OTHER = 48, 20
_LEVELS_OF_OTHERS = 12
_MOST_DEVIATIONS = 4
_LENGTH_OF_OTHERS = 10.0  # long enough to be hardly penalised


@dataclass(frozen=True)
class Lexicon(Stored):
    """What is known of one column's terms. It holds no string."""

    source: int
    terms: Hashes  # rising
    loadings: Bytes  # (terms, LANES), in `units`
    units: Floats
    centres: Floats  # which are taken from the sums
    typical: Floats  # the measures of an average cell
    # A measure outside these counts as the nearer one.
    low: Floats
    high: Floats

    def measure(self, strings: Strings, values: Array) -> Array:
        """A value that stands for no string, as in the row that explanations start from, is an average cell."""
        cells, picked = np.unique(strings.positions(values), return_inverse=True)
        measures = np.tile(self.typical, (len(cells), 1))
        known = cells[cells >= 0]
        sums = term_matrix(strings.bags, known, for_kernel(self.terms, np.uint32)).times(self._loadings)
        measures[cells >= 0] = np.hstack([sums - self.centres, _plain_measures(strings.bags, known)])
        return np.asarray(np.clip(measures, self.low, self.high)[picked])

    @cached_property
    def _loadings(self) -> Array:
        return (self.loadings * self.units).astype(np.float32)

    def check(self, n_columns: int) -> None:
        require(0 <= self.source < n_columns, "text columns")
        require(self.terms.ndim == 1 and self.loadings.shape == (len(self.terms), LANES), "terms")
        require(self.units.shape == self.centres.shape == (LANES,), "terms")
        require(self.typical.shape == self.low.shape == self.high.shape == (_MEASURES,), "measures of text")


@dataclass(frozen=True)
class TextMeasures(Step):
    measures: Ints  # which of its column's each feature is
    lexicons: tuple[Lexicon, ...] = ()

    builds = BUILT
    extra = "words"
    forms = ()
    uses_target = True

    @classmethod
    def choose(cls, table: Columns, encoding: Encoding) -> Self:
        sources: list[int] = []
        measures: list[int] = []
        n_topics = min(_TOPICS, len(table.values) // (_ROWS_PER_TOPIC * len(table.texts) or 1))
        for source, strings in table.texts.items():
            has_number = ~np.isnan(strings.bags.numbers[strings.positions(table.values[:, source])])
            numbers = np.flatnonzero(has_number.mean(axis=0) >= _LEAST_SHARE_WITH_NUMBER)
            own = [_SCORE, *range(_FIRST_TOPIC, _FIRST_TOPIC + n_topics), _LENGTH, *(_FIRST_NUMBER + numbers)]
            sources += [source] * len(own)
            measures += own
        if sources and len(table.columns) > 1:
            sources.append(sources[0])
            measures.append(_SUM_OF_PARTS)
        return cls(sources=as_sources(sources), measures=np.array(measures, np.int32))

    def learn(self, table: Columns, encoding: Encoding, target: Target) -> Learned:
        fold = target.folds(FOLDS)
        cells = {source: strings.positions(table.values[:, source]) for source, strings in table.texts.items()}
        rows = sample_of(np.arange(len(fold)), _affordable_rows(table.texts, cells), target.seed)
        weights = target.weights[rows] / target.weights[rows].mean()
        deviations = target.y[rows] - weighted.mean(target.y[rows], weights)
        y = deviations / (np.abs(deviations).max() or 1)

        least_rows = _LEAST_ROWS_PER_TERM if target.keeps_rows else LEAST_COMMON_ROWS
        counted = {source: count_terms(table.texts[source].bags, cells[source][rows], least_rows) for source in cells}
        matrices: list[Matrix] = [one.matrix for one in counted.values()]
        *parts, _ = ridge_by_fold([*matrices, _other_columns(table, rows, y)], y, weights, fold[rows])

        lexicons = []
        measured = {}
        for (source, own), part in zip(counted.items(), parts, strict=True):
            [score] = ridge_by_fold([own.matrix], y, weights, fold[rows])
            bags = table.texts[source].bags
            lexicon, measured[source] = _learn_lexicon(source, own, score, part, bags, cells[source], fold)
            lexicons.append(lexicon)
        return Learned(replace(self, lexicons=tuple(lexicons)), self._features(measured))

    def build(self, values: Array, texts: Texts) -> Array:
        out = np.empty((len(values), len(self)))
        for rows in blocks(len(values), _BLOCK_ROWS):
            measured = {one.source: one.measure(texts[one.source], values[rows, one.source]) for one in self.lexicons}
            out[rows] = self._features(measured)
        return out

    def _features(self, measured: dict[int, Array]) -> Array:
        sum_of_parts = sum(measures[:, _PART] for measures in measured.values())
        pairs = zip(self.sources.tolist(), self.measures.tolist(), strict=True)
        return np.column_stack(
            [sum_of_parts if measure == _SUM_OF_PARTS else measured[source][:, measure] for source, measure in pairs]
        )

    def name(self, feature: int, columns: Sequence[Column]) -> str:
        name = columns[self.sources[feature]].name
        measure = self.measures[feature]
        if measure == _SUM_OF_PARTS:
            return "score(all words)"
        if measure >= _FIRST_NUMBER:
            return f"number{measure - _FIRST_NUMBER + 1}({name})"
        if measure == _LENGTH:
            return f"length({name})"
        return f"score({name})" if measure == _SCORE else f"topic{measure - _FIRST_TOPIC + 1}({name})"

    def convention(self, feature: int) -> str:
        return (
            "score(), topic() and length() are sums over a text's words, too many to list; "
            "number1() is the first number in it."
        )

    def check(self, n_columns: int) -> None:
        super().check(n_columns)
        self._require_one_each(self.measures)
        require(indexes_into(self.measures[self.measures != _SUM_OF_PARTS], _MEASURES), "measures of text")
        require(set(self.sources.tolist()) == {lexicon.source for lexicon in self.lexicons}, "text columns")
        for lexicon in self.lexicons:
            lexicon.check(n_columns)


def _affordable_rows(texts: Texts, cells: dict[int, Array]) -> int:
    """A string that many rows share counts once."""
    entries = sum(np.diff(texts[source].bags.starts)[np.unique(own)].sum() for source, own in cells.items())
    n_rows = len(next(iter(cells.values())))
    return min(math.ceil(n_rows * _MOST_ENTRIES / entries), _MOST_ROWS)


def _plain_measures(bags: Bags, cells: Array) -> Array:
    """Those that need no learning."""
    return np.column_stack([np.log(bags.starts[cells + 1] - bags.starts[cells]), bags.numbers[cells]])


def _learn_lexicon(
    source: int, counted: Counted, score: Array, part: Array, bags: Bags, cells: Array, fold: Array
) -> tuple[Lexicon, Array]:
    """With the training rows' measures. `score` and `part` are coefficients, with a lane for each fold."""
    topics = principal_axes(counted.matrix, len(counted.terms))[:, : LANES - _FIRST_TOPIC]
    rarities = counted.rarities[:, None]
    loadings = np.column_stack([score[:, FOLDS], part[:, FOLDS], topics]) * rarities
    units = np.abs(loadings).max(axis=0, initial=0) / _LARGEST_BYTE
    rounded = np.round(loadings / np.where(units > 0, units, 1)).astype(np.int8)

    # Each fold's fit is centred by itself, or its level would tell the folds apart.
    means = {_SCORE: counted.matrix.mean_times(score), _PART: counted.matrix.mean_times(part)}
    centres = np.zeros(LANES)
    centres[[_SCORE, _PART]] = means[_SCORE][FOLDS], means[_PART][FOLDS]

    measures = np.empty((len(cells), _MEASURES))
    measures[:, _LENGTH:] = _plain_measures(bags, cells)
    for rows in blocks(len(cells), _BLOCK_ROWS):
        used, picked = np.unique(cells[rows], return_inverse=True)
        matrix = term_matrix(bags, used, counted.terms)
        measures[rows, :LANES] = matrix.times(rounded * units)[picked]
        for measure, coef in ((_SCORE, score), (_PART, part)):
            by_lane = matrix.times(coef * rarities) - means[measure]
            measures[rows, measure] = by_lane[picked, fold[rows]]

    low, high = np.full(_MEASURES, -np.inf), np.full(_MEASURES, np.inf)
    typical = np.full(_MEASURES, np.nan)
    for measure, values in enumerate(measures.T):
        present = values[~np.isnan(values)]
        if len(present) and measure >= _LENGTH:
            low[measure], high[measure] = np.quantile(present, _NUMBER_QUANTILES)
        if len(present):
            typical[measure] = np.clip(present, low[measure], high[measure]).mean()
    lexicon = Lexicon(
        source=source,
        terms=counted.terms,
        loadings=rounded,
        units=units,
        centres=centres,
        typical=typical,
        low=low,
        high=high,
    )
    return lexicon, np.clip(measures, low, high)


def _other_columns(table: Columns, rows: Array, y: Array) -> Dense:
    """An orthogonal basis of the numbers and common levels that go most with the target."""
    found = [np.zeros(len(rows))]
    for source in np.flatnonzero(table.of_kind(NUMBER, DATE)).tolist():
        found.append(_standardised(table.values[rows, source]))
    for source in np.flatnonzero(table.of_kind(CATEGORY)).tolist():
        n_levels = 0 if source in table.texts else min(len(table.columns[source].levels), _LEVELS_OF_OTHERS)
        found += [_standardised(1.0 * (table.values[rows, source] == level)) for level in range(n_levels)]

    strongest = np.argsort([-abs(values @ y) for values in found], kind="stable")
    count = np.clip(len(rows) // _ROWS_PER_OTHER, 1, _MOST_OTHERS)
    basis, lengths, _ = np.linalg.svd(np.column_stack([found[j] for j in strongest[:count]]), full_matrices=False)
    return Dense((_LENGTH_OF_OTHERS * basis[:, lengths > 1]).astype(np.float32))


def _standardised(values: Array) -> Array:
    """With gaps at the mean, and wild values drawn in."""
    present = values[~np.isnan(values)]
    if not len(present) or not present.std():
        return np.zeros(len(values))
    scores = np.clip(np.nan_to_num((values - present.mean()) / present.std()), -_MOST_DEVIATIONS, _MOST_DEVIATIONS)
    return np.asarray(scores - scores.mean())
