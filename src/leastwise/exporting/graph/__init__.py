"""The graph: symbolic arrays, and the operations that make them. Importing `functions` teaches them NumPy's."""

from leastwise.exporting.graph import functions

__all__ = ["functions"]
