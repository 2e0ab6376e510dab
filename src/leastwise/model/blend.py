"""The predictor that a comparison saves: a weighted sum of members."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from leastwise.features.encoder import Encoder
from leastwise.features.step import Step
from leastwise.features.text import TextMeasures
from leastwise.methods.families.family import Family
from leastwise.methods.state import State, require
from leastwise.model.target import TargetScale
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks, count_blocks, for_kernel, round_up
from leastwise.runtime.stored import Stored
from leastwise.table.columns.texts import NO_TEXTS, Texts

_LEAST_BLOCK_ROWS = 256  # that are worth a thread
# Every member costs a block some Python, for which threads wait on each other, and a fetch of its own arrays. That
# outweighs keeping rows in the nearer caches, so blocks are long. With many columns they are shorter, to save memory.
_BLOCK_CELLS = 2**21
_WIDE_BLOCK_ROWS, _NARROW_BLOCK_ROWS = 2**12, 2**14

Builder = TypeVar("Builder", bound=Step)


@dataclass(frozen=True)
class Member(Stored):
    method: str
    encoder: Encoder
    state: State
    scale: TargetScale
    weight: float = 1.0


class _Fold(NamedTuple):
    """Members that read one table of given and built columns. They take turns while it is in the cache."""

    builders: tuple[Step, ...]
    by_encoder: dict[int, list[Member]]

    def serves(self, encoder: Encoder) -> bool:
        """Whether the encoder's columns are the first of the table's."""
        first = self.builders[: len(encoder.builders)]
        return list(map(id, first)) == list(map(id, encoder.builders))


@dataclass(frozen=True)
class Blend(State):
    """It takes rows as the schema reads them, and predicts in the target's own units."""

    members: tuple[Member, ...]
    family: Family
    factor: float = 1.0  # by which the sum is rescaled, so that it adds up to the training total

    def predict(self, X: Array, texts: Texts = NO_TEXTS) -> Array:
        return self.finished(self.sum_of_members(X, texts))

    def finished(self, total: Array) -> Array:
        """From the members' weighted sum to the prediction."""
        return self.family.hold(self.family.rescaled(total, self.factor))

    def sum_of_members(self, X: Array, texts: Texts) -> Array:
        parts = self.blocks_for_threads(len(X))
        return np.concatenate(threads.each(lambda rows: self._sum_block(for_kernel(X[rows]), texts), parts))

    def blocks_for_threads(self, n_rows: int) -> list[slice]:
        """As many for each thread, and at least one."""
        n_blocks = round_up(count_blocks(n_rows, self._most_block_rows), threads.count()) or 1
        return blocks(n_rows, max(count_blocks(n_rows, n_blocks), _LEAST_BLOCK_ROWS)) or [slice(0)]

    @cached_property
    def _most_block_rows(self) -> int:
        """A block holds all its built columns at once, and one encoder's features."""
        width = sum(map(len, self._builders)) + max(len(member.encoder) for member in self.members)
        return min(max(_BLOCK_CELLS // width, _WIDE_BLOCK_ROWS), _NARROW_BLOCK_ROWS)

    def _sum_block(self, raw: Array, texts: Texts) -> Array:
        total = np.zeros(len(raw))
        built: dict[int, Array] = {}
        for builders, build in self._builds:
            built.update(zip(map(id, builders), build(raw, texts), strict=True))
        for fold in self._folds:
            values = np.hstack([raw, *(built[id(builder)] for builder in fold.builders)]) if fold.builders else raw
            for members in fold.by_encoder.values():
                features = members[0].encoder.features_of(values)
                for member in members:
                    predicted = member.state.predict(features)
                    require(predicted.shape == total.shape, "number of targets")
                    total += member.weight * member.scale.back(predicted, raw)
        return total

    @cached_property
    def _folds(self) -> list[_Fold]:
        folds: list[_Fold] = []
        for member in sorted(self.members, key=lambda member: -len(member.encoder.builders)):
            fold = next((fold for fold in folds if fold.serves(member.encoder)), None)
            if fold is None:
                fold = _Fold(builders=member.encoder.builders, by_encoder={})
                folds.append(fold)
            fold.by_encoder.setdefault(id(member.encoder), []).append(member)
        return folds

    @cached_property
    def _builds(self) -> list[tuple[list[Step], Callable[[Array, Texts], list[Array]]]]:
        """The builders of each kind, with what gives all their columns."""
        by_kind: dict[type[Step], list[Step]] = {}
        for builder in self._builders:
            by_kind.setdefault(type(builder), []).append(builder)
        return [(builders, kind.together(builders)) for kind, builders in by_kind.items()]

    def check(self, n_columns: int) -> None:
        require(self.members, "blend")
        require(0 < self.factor < np.inf, "blend")
        self.family.check()
        for member in self.members:
            member.encoder.check(n_columns)
            member.state.check(len(member.encoder))
            member.scale.check(n_columns)

    def builders(self, kind: type[Builder]) -> list[Builder]:
        """Each once, though the members of a fold share theirs."""
        return [builder for builder in self._builders if isinstance(builder, kind)]

    @cached_property
    def _builders(self) -> list[Step]:
        return list({id(one): one for member in self.members for one in member.encoder.builders}.values())

    @cached_property
    def known_terms(self) -> dict[int, Array]:
        """For each column whose words it reads, the terms that any member knows, rising."""
        lexicons = [lexicon for builder in self.builders(TextMeasures) for lexicon in builder.lexicons]
        return {
            column: np.unique(np.concatenate([one.terms for one in lexicons if one.source == column]))
            for column in sorted(self.text_columns)
        }

    @property
    def text_columns(self) -> set[int]:
        """The positions of those whose words it reads."""
        return {source for builder in self.builders(TextMeasures) for source in builder.sources.tolist()}

    @property
    def holds_rows(self) -> bool:
        return any(member.state.holds_rows or member.encoder.holds_rows for member in self.members)
