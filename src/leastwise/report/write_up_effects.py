"""The fixed effects of a write-up: their values, and what must be said of them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from leastwise.methods.panel.groups import Groups
from leastwise.runtime.arrays import Array
from leastwise.table.formulas.ids import Grouping
from leastwise.table.names import listing


def labelled_effects(effects: Sequence[Grouping], values: Sequence[Array]) -> dict[str, pd.Series]:
    """Sorted by label. The first effect takes the constant, and each of the others is 0 at its first level."""
    first, *others = (
        pd.Series(own, index=effect.labels(), name=effect.name).sort_index()
        for effect, own in zip(effects, values, strict=True)
    )
    constant = np.sum([series.iloc[0] for series in others])
    return {str(series.name): series for series in [first + constant, *(one - one.iloc[0] for one in others)]}


def notes_on_effects(effects: Sequence[Grouping], clusters: Sequence[Groups], n_singletons: int) -> list[str]:
    notes = []
    if n_singletons:
        notes.append(f"Singletons, rows alone in a level of a fixed effect, are left out: {n_singletons:,}.")
    counting = "Singletons and degrees of freedom follow fixest: each effect counts its levels less one"
    if len(effects) > 1:
        counting += ", even if more are redundant"
    nested = [effect.name for effect in effects if any(map(effect.groups.is_nested_in, clusters))]
    if nested:
        counting += f". The clusters' correction does not count those nested in them: {listing(nested)}"
    return [*notes, f"{counting}."]
