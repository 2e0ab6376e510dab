"""What the training rows near a place say."""

import numpy as np

from leastwise.exporting.graph.axes import inner_products, nearest, take
from leastwise.exporting.graph.functions import filled_like
from leastwise.exporting.graph.tables import look_up
from leastwise.exporting.lowering.steps import results
from leastwise.features import atlas, places
from leastwise.runtime.arrays import Array


@results.register
def _places(step: places.Places, values: Array) -> Array:
    return np.hstack([_described(spots, spots.positions(values)) for spots in step.spots])


def _described(spots: places.Spots, positions: Array) -> Array:
    if not len(spots.points):
        gaps = filled_like(positions[:, :1], np.full(atlas.FROM_NEIGHBOURS, np.nan))
        return np.hstack([gaps, places.turned(positions)])
    has_gap = np.isnan(positions[:, :1] + positions[:, 1:])
    queries = np.where(has_gap, spots.points[0], np.clip(positions, -atlas.FARTHEST, atlas.FARTHEST))
    return np.hstack([np.where(has_gap, np.nan, _summarised(spots, queries)), places.turned(positions)])


def _summarised(spots: places.Spots, queries: Array) -> Array:
    sizes = np.minimum(atlas.NEIGHBOURHOODS, len(spots.points))
    # Spots are stored from south to north, in which order a search would find a nearer one at almost every step.
    order = np.random.default_rng(0).permutation(len(spots.points))
    found = nearest(queries, spots.points[order], int(sizes[-1]))
    indices, distances = (take(listed, np.arange(sizes[-1]), axis=1) for listed in found)
    radii = np.maximum(distances[:, sizes - 1], atlas.NEAREST)
    closeness = np.maximum(1 - distances[:, :, None] / radii[:, None], 0)  # (rows, spots, neighbourhoods)

    totals = inner_products(closeness, look_up(np.column_stack([spots.weights, spots.sums])[order], indices))
    weights = totals[:, :, :1] + atlas.PRIOR_ROWS
    sparseness = radii[:, -1:] / np.sqrt(weights[:, -1])
    return np.hstack([totals[:, :, 1:] / weights, sparseness])
