"""Texts and places unlike any that a blend learned from. The `Domain` keeps no words or positions."""

import numpy as np

from leastwise.features.places import Places
from leastwise.features.vocabulary import has_any
from leastwise.model.blend import Blend
from leastwise.model.extrapolation import Reasons
from leastwise.runtime.arrays import Array
from leastwise.table.columns.schema import TEXT, Schema
from leastwise.table.columns.texts import Batch


def with_unfamiliar(reasons: Reasons, blend: Blend, schema: Schema, batch: Batch) -> Reasons:
    return _with_unknown_texts(_with_far_places(reasons, blend, schema, batch), blend, schema, batch)


def _with_unknown_texts(reasons: Reasons, blend: Blend, schema: Schema, batch: Batch) -> Reasons:
    """An empty cell has one term, which is known if training rows were empty too."""
    for j, terms in reversed(blend.known_terms.items()):
        column = schema.columns[j]
        if column.kind != TEXT:  # a category's new level is flagged as unseen
            continue
        bags = batch.texts[j].bags_of_whole_words
        cells = batch.texts[j].positions(batch.raw[:, j])
        different, cell_of_row = np.unique(cells, return_inverse=True)
        is_unknown = ~has_any(bags, different, terms)[cell_of_row]
        is_empty = bags.starts[cells + 1] - bags.starts[cells] == 1
        reasons = reasons.with_reason(f"{column.name} (no known word)", is_unknown & ~is_empty)
        reasons = reasons.with_reason(f"{column.name} (missing)", is_unknown & is_empty)
    return reasons


def _with_far_places(reasons: Reasons, blend: Blend, schema: Schema, batch: Batch) -> Reasons:
    """Each fold knows only some of the training positions, so a place must be far for all of them."""
    far_rows: dict[tuple[int, int], Array] = {}
    for builder in blend.builders(Places):
        for spots in builder.spots:
            is_far = far_rows.setdefault((spots.north, spots.east), np.ones(len(batch.raw), bool))
            is_far[is_far] = spots.are_far(batch.raw[is_far])
    for pair, is_far in far_rows.items():
        if max(pair) < len(schema.columns):  # not columns of history
            north, east = (schema.names[j] for j in pair)
            reasons = reasons.with_reason(f"{north}, {east} (far from all training places)", is_far)
    return reasons
