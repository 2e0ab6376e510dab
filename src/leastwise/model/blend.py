"""The predictor that a comparison saves: a weighted sum of members."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from leastwise.features.encoder import Encoder
from leastwise.features.step import Step
from leastwise.features.text import TextMeasures
from leastwise.methods.families.family import Family
from leastwise.methods.state import State, require
from leastwise.model.target import TargetScale
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks, for_kernel
from leastwise.runtime.stored import Stored
from leastwise.table.columns.texts import NO_TEXTS, Texts

# Rows are predicted in blocks that stay in the cache, and that are worth a thread.
_LEAST_BLOCK_ROWS, _MOST_BLOCK_ROWS = 128, 2048

Builder = TypeVar("Builder", bound=Step)


@dataclass(frozen=True)
class Member(Stored):
    method: str
    encoder: Encoder
    state: State
    scale: TargetScale
    weight: float = 1.0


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
        size = int(np.clip(math.ceil(len(X) / threads.count()), _LEAST_BLOCK_ROWS, _MOST_BLOCK_ROWS))
        parts = blocks(len(X), size) or [slice(0)]
        return np.concatenate(threads.each(lambda rows: self._sum_block(for_kernel(X[rows]), texts), parts))

    def _sum_block(self, raw: Array, texts: Texts) -> Array:
        total = np.zeros(len(raw))
        by_encoder: dict[int, Array] = {}  # members of one fold share theirs
        built: dict[int, Array] = {}
        for member in self.members:
            if id(member.encoder) not in by_encoder:
                by_encoder[id(member.encoder)] = member.encoder(raw, texts, built)
            predicted = member.state.predict(by_encoder[id(member.encoder)])
            require(predicted.shape == total.shape, "number of targets")
            total += member.weight * member.scale.back(predicted, raw)
        return total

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
        by_id = {id(one): one for member in self.members for one in member.encoder.builders if isinstance(one, kind)}
        return list(by_id.values())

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
