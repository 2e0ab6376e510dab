"""The graph: symbolic arrays, and the operations that make them."""
