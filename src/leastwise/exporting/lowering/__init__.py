"""From a model's stored parts to the graph.

`states.predicted` and `steps.results` dispatch on the kind of part. The modules below register further kinds with them.
"""

from leastwise.exporting.lowering import additive, cells, kernel, local, neighbours, network, places

__all__ = ["additive", "cells", "kernel", "local", "neighbours", "network", "places"]
