"""Each column's contribution to a prediction: its Shapley value against a reference row."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np

from leastwise.evaluation.tabulate import Tabular, as_text, figure
from leastwise.features.encoding import Encoder
from leastwise.methods.neighbours.search import Index
from leastwise.runtime.arrays import Array, Floats, Longs
from leastwise.runtime.sampling import sample_of, sample_rows
from leastwise.table.columns.schema import CATEGORY, Schema
from leastwise.table.training import Training

_EXACT_UP_TO = 5
_EVALUATIONS = 1500
_SIMILAR = 5
_MOST_EXAMPLE_CELLS = 200_000
_ROWS_FOR_MEDIANS = 50_000


def typical_row(schema: Schema, raw: Array) -> Array:
    """Each column's median, or its commonest level."""
    ordered = np.sort(sample_of(raw, _ROWS_FOR_MEDIANS), axis=0)
    middle = np.maximum(np.count_nonzero(ordered == ordered, axis=0) - 1, 0) // 2
    return np.where([column.kind == CATEGORY for column in schema.columns], 0, ordered[middle, np.arange(len(middle))])


def shapley(predict: Callable[[Array], Array], reference: Array, row: Array) -> Array:
    """Change the reference into the row a column at a time, in many orders, and average each column's step.

    The steps of every order add up to the whole difference. All orders are tried if there are few,
    and otherwise seeded ones, each with its reverse.
    """
    differing = np.flatnonzero((row != reference) & ~(np.isnan(row) & np.isnan(reference)))
    size, contributions = len(differing), np.zeros(len(row))
    if size <= _EXACT_UP_TO:
        ranks = np.array(list(permutations(range(size))), int)
    else:
        random = np.random.default_rng(0)
        ranks = np.array([random.permutation(size) for _ in range(max(_EVALUATIONS // size // 2, 2))])
        ranks = np.vstack([ranks, size - 1 - ranks])
    for batch in np.array_split(ranks, max(ranks.size * len(row) // 2**22, 1)):
        mixed = np.tile(reference, (len(batch), size + 1, 1))
        mixed[:, :, differing] = np.where(
            batch[:, None] < np.arange(size + 1)[:, None], row[differing], reference[differing]
        )
        steps = np.diff(predict(mixed.reshape(-1, len(row))).reshape(len(batch), -1))
        contributions[differing] += np.take_along_axis(steps, batch, axis=1).sum(axis=0)
    return contributions / len(ranks)


@dataclass(frozen=True)
class Examples:
    """Training rows, kept only with a model that holds rows anyway."""

    raw: Floats
    y: Floats
    row_numbers: Longs

    @classmethod
    def of(cls, table: Training) -> "Examples":
        kept = sample_rows(len(table.y), max(_MOST_EXAMPLE_CELLS // table.raw.shape[1], 1))
        return cls(table.raw[kept].copy(), table.y[kept].copy(), table.row_numbers[kept].astype(np.int64))

    def nearest(self, encoder: Encoder, schema: Schema, raw: Array) -> list[list[dict[str, Any]]]:
        found: list[list[dict[str, Any]]] = [[] for _ in raw]

        def keep(rows: Array, distances: Array, indices: Array) -> None:
            for row, near, far in zip(rows, indices[:, :_SIMILAR], distances[:, :_SIMILAR], strict=True):
                found[row] = [
                    {
                        "row": int(self.row_numbers[i]),
                        "distance": float(distance),
                        "target": float(self.y[i]),
                        "values": {
                            column.name: column.write(value)
                            for column, value in zip(schema.columns, self.raw[i], strict=True)
                        },
                    }
                    for i, distance in zip(near, far, strict=True)
                ]

        Index(encoder(self.raw)).visit(encoder(raw), min(_SIMILAR, len(self.y)), keep)
        return found


@dataclass(frozen=True, repr=False)
class Explanation(Tabular):
    """`reference` plus the `contributions` is the `prediction`. `reference` is the prediction for `reference_row`."""

    target: str
    prediction: float
    reference: float
    contributions: dict[str, float]  # largest first
    values: dict[str, str]
    reference_row: dict[str, str]
    similar_rows: list[dict[str, Any]]

    def records(self) -> list[dict[str, Any]]:
        return [
            {
                "column": name,
                "value": self.values[name],
                "typical value": self.reference_row[name],
                "contribution": amount,
            }
            for name, amount in self.contributions.items()
        ]

    def display(self) -> tuple[list[dict[str, Any]], list[str]]:
        def line(label: str, amount: float) -> dict[str, Any]:
            return {"column": label, "value": "", "typical value": "", "contribution": amount}

        rows = self.records()
        if len(rows) > 16:
            rows[15:] = [line(f"{len(rows) - 15} other columns", sum(row["contribution"] for row in rows[15:]))]
        rows = [line("a typical row", self.reference), *rows, line(f"predicted {self.target}", self.prediction)]
        decimals = int(np.clip(4 - np.floor(np.log10(max(abs(row["contribution"]) for row in rows) or 1)), 0, 20))
        for index, row in enumerate(rows):
            row["contribution"] = f"{row['contribution']:{'+' if 0 < index < len(rows) - 1 else ''},.{decimals}f}"
        notes = ["A typical row has each column's median or commonest value among the training rows."]
        if self.similar_rows:
            shown = list(self.contributions)[:4]
            similar = [
                {"training row": row["row"], self.target: figure(row["target"])}
                | {name: row["values"][name] for name in shown}
                for row in self.similar_rows
            ]
            notes += ["", "The most similar training rows:", *as_text(similar).splitlines()]
        return rows, notes
