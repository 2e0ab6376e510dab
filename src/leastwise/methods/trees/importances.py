"""A column's importance to trees: its share of what their splits gain."""

from leastwise.runtime.arrays import Array


def shares(gains: Array) -> Array:
    """Each gain as a share of their sum, or zeros if nothing was gained."""
    return gains / (gains.sum() or 1)
