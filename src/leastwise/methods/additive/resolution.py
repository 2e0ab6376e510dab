"""How finely an additive model may follow its columns."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Resolution:
    """Each is the most that there can be."""

    curve_knots: int = 200
    pair_knots: int = 48  # along each side
    paired_levels: int = 64  # a category with more joins no pair


FINEST = Resolution()
