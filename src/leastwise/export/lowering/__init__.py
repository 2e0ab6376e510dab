"""From a model's stored parts to the graph."""
