"""Lay a forest's trees end to end as they are grown, so that they are never all in memory twice."""

import threading

import numpy as np

from leastwise.methods.trees.forest import Forest

# Room is set aside for trees a little larger than those so far, since making more may copy them all.
_HEADROOM = 1.02


class ForestJoiner:
    """Threads may add the trees in any order."""

    def __init__(self, n_trees: int) -> None:
        self._n_trees = n_trees
        self._starts = [0]
        self._allocate(0)
        self._early: dict[int, Forest] = {}  # those that wait for one before them
        self._lock = threading.Lock()

    def add(self, index: int, tree: Forest) -> None:
        with self._lock:
            self._early[index] = tree
            while self._n_joined in self._early:
                self._append(self._early.pop(self._n_joined))

    def mean(self) -> Forest:
        """Of all the trees, once they are added."""
        self._resize(self._starts[-1])
        starts = np.array(self._starts, np.int32)
        scale = 1 / max(self._n_trees, 1)
        return Forest(starts=starts, test=self._test, number=self._number, left=self._left, scale=scale)

    @property
    def _n_joined(self) -> int:
        return len(self._starts) - 1

    def _append(self, tree: Forest) -> None:
        start = self._starts[-1]
        stop = start + len(tree.test)
        self._starts.append(stop)
        if stop > len(self._test):
            mean_size = stop / self._n_joined
            make_room = self._resize if start else self._allocate  # resizing would also write zeros
            make_room(stop + int(_HEADROOM * mean_size * (self._n_trees - self._n_joined)))
        self._test[start:stop] = tree.test
        self._number[start:stop] = tree.number
        self._left[start:stop] = tree.left

    def _allocate(self, n_nodes: int) -> None:
        self._test = np.empty(n_nodes, np.int32)
        self._number = np.empty(n_nodes)
        self._left = np.empty(n_nodes, np.int32)

    def _resize(self, n_nodes: int) -> None:
        """In place, which is safe because no view of the arrays is ever kept."""
        for array in (self._test, self._number, self._left):
            array.resize(n_nodes, refcheck=False)
