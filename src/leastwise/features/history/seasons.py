"""Which seasons a panel has, and the sizes that its columns are measured by. They come from its early part alone."""

import numpy as np

from leastwise.features.history.clock import NUMBERS, Clock
from leastwise.features.history.columns import MOST_SEASON, PastColumns
from leastwise.features.history.panel import Panel
from leastwise.methods.rounding import varies
from leastwise.runtime.arrays import Array

# Where time is a plain number, one of these is its season if the changes repeat so clearly.
_USUAL_SEASONS = (4, 7, 12, 24, 52, 168)
_LEAST_CORRELATION, _LEAST_EVIDENCE = 0.15, 4.0
_MULTIPLES_ADVANTAGE = 1.2  # a season's multiples repeat too
# A season is of use once this many cycles have been seen.
_LEAST_CYCLES = 1.2
# Smoothing keeps an index for each place, and learns them slowly if they are many more than this.
_MOST_PERIOD = 200
# As shares of a typical series' spread and of its size.
_LEAST_UNIT, _LOG_OFFSET = 0.02, 0.05


def past_columns_for(early: Panel, clock: Clock) -> PastColumns:
    longest = np.diff(early.starts).max()
    possible = _seasons_shown(early) if clock.unit == NUMBERS else clock.calendar_seasons
    seasons = tuple(season for season in possible if _LEAST_CYCLES * season <= longest and season <= MOST_SEASON)
    period = max((season for season in seasons if season <= _MOST_PERIOD), default=min(seasons, default=1))

    series, _, values = early.observations()
    counts = np.bincount(series)
    means = np.bincount(series, values) / counts
    spreads = np.bincount(series, np.abs(values - means[series])) / counts
    size = _typical(np.abs(means)) or 1.0
    return PastColumns(
        seasons=seasons,
        period=period,
        least_unit=_LEAST_UNIT * (_typical(spreads * varies(means, spreads)) or size),
        log_offset=_LOG_OFFSET * size if values.min() >= 0 else 0.0,
    )


def _typical(sizes: Array) -> float:
    return float(np.median(sizes[sizes > 0])) if sizes.any() else 0.0


def _seasons_shown(panel: Panel) -> tuple[int, ...]:
    """By the correlation of each change with the one a season before it, of which only the signs count."""
    changes = np.nan_to_num(np.sign(np.diff(panel.values)))
    changes[panel.starts[1:-1] - 1] = 0  # from one series to the next
    changes -= changes.mean() if len(changes) else 0
    found: tuple[int, ...] = ()
    least = max(_LEAST_CORRELATION, _LEAST_EVIDENCE / np.sqrt(max(len(changes), 1)))
    for season in _USUAL_SEASONS:
        if season < len(changes) and changes.any():
            correlation = changes[season:] @ changes[:-season] / (changes @ changes)
            if correlation > least:
                found = (season,)
                least = _MULTIPLES_ADVANTAGE * correlation
    return found
