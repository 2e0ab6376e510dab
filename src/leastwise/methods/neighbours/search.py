"""Exact nearest neighbours, with every tie for the last place included."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from leastwise.errors import InputError
from leastwise.methods.neighbours import scan
from leastwise.methods.neighbours.kd_order import kd_order
from leastwise.methods.weighted import TIE
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, aligned_zeros, blocks, for_kernel, round_up
from leastwise.runtime.simd import DOUBLES, SINGLES
from leastwise.runtime.tiles import TILE_ROWS

_FEW_COLUMNS, _MANY_COLUMNS = 8, 200
_PROBES = 16
# Per point, the tree costs about this many times what the single-precision screen does.
_TREE_COST = 10
_SPARE_CANDIDATES = 5
_ORDERED_FROM = 4096

Use = Callable[[Array, Array, Array], None]


class Index:
    def __init__(self, points: Array, manhattan: bool = False) -> None:
        self.points, self.manhattan = for_kernel(points), manhattan
        self.leaf = 32 if points.shape[1] <= 4 else 64

    @cached_property
    def tree(self) -> tuple[Array, Array, Array, Array]:
        n, p = self.points.shape
        counts = [-(-n // self.leaf)]
        while len(counts) == 1 or counts[-1] > 1:
            counts.append(-(-counts[-1] // DOUBLES))
        levels = np.array([0, *counts[1:]]).cumsum()
        order = kd_order(self.points, self.leaf)
        leaves, boxes = (aligned_zeros((counts[0], p, self.leaf)), aligned_zeros((int(levels[-1]), 2, p, DOUBLES)))
        boxes.fill(np.inf)
        scan.fill_tree(self.points, order, leaves, boxes, levels)
        return order, leaves, boxes, levels

    def __reduce__(self) -> tuple[type, tuple[Array, bool]]:
        return Index, (self.points, self.manhattan)  # the layout depends on the processor

    def visit(self, queries: Array, k: int, use: Use) -> None:
        """Call `use(rows, distances, indices)` on threads, until it has seen every query once.

        Distances rise along each row, and run past the kth and all that tie with it, if there are more points.
        """
        queries, n = for_kernel(queries), len(self.points)
        screening = self._screen_pays(queries, k)
        # Whichever is needed is built here, once, rather than by each thread.
        search, _ = (self._screen, self._panels) if screening else (self._descend, self.tree)

        def answer(rows: Array) -> None:
            pending = [(rows, min(k + 1, n))]
            while pending:
                rows, wanted = pending.pop()
                distances, indices = search(queries.take(rows, axis=0), wanted)
                if not distances[:, -1].max() < np.inf:
                    raise InputError("The values are too large to measure distances between rows.")
                if not self.manhattan:
                    np.sqrt(distances, out=distances)
                if wanted < n and (tied := distances[:, -1] <= distances[:, k - 1] * (1 + TIE)).any():
                    again = rows[tied]
                    wider = min(4 * wanted, n)
                    pending += [(again[part], wider) for part in blocks(len(again), max(2**19 // wider, 1))]
                    rows, distances, indices = rows[~tied], distances[~tied], indices[~tied]
                use(rows, distances, indices)

        # Queries that are near each other need the same leaves, so take them together.
        ordered = len(queries) >= _ORDERED_FROM and not screening and self.points.nbytes > 2**19
        order = kd_order(queries, 128) if ordered else np.arange(len(queries), dtype=np.uint32)
        size = int(min(max(len(queries) // 16, 256 if self.points.size < 2**17 else 32), max(2**17 // k, 16), 2048))
        threads.each(answer, [order[part] for part in blocks(len(queries), size)])

    def _walk(self, queries: Array, k: int) -> tuple[Array, Array, int]:
        distances, indices = np.empty((len(queries), k)), np.empty((len(queries), k), np.uint32)
        depth = len(self.tree[3])
        scratch = (aligned_zeros((2, DOUBLES + round_up(k, DOUBLES))), np.empty((depth, DOUBLES)), np.empty(depth, int))
        return (distances, indices, scan.search_tree(self.tree, self.manhattan, queries, *scratch, distances, indices))

    def _descend(self, queries: Array, k: int) -> tuple[Array, Array]:
        return self._walk(queries, k)[:2]

    def _screen_pays(self, queries: Array, k: int) -> bool:
        """A tree helps only while it can rule most points out, which a few queries will show."""
        n, p = self.points.shape
        if self.manhattan or p <= _FEW_COLUMNS or len(queries) < 4 * _PROBES or n < 8 * (k + _SPARE_CANDIDATES):
            return False
        if p > _MANY_COLUMNS:
            return True
        probes = for_kernel(queries[:: len(queries) // _PROBES][:_PROBES])
        return self._walk(probes, k + 1)[2] * self.leaf * _TREE_COST > n * _PROBES and n > 50 * k

    @cached_property
    def _panels(self) -> tuple[Array, float, Array]:
        """Centred points as -2 x followed by |x|², so that a product with (q, 1) ranks them by distance."""
        n, p = self.points.shape
        sample = np.sort(self.points[:: max(n // 30, 1)], axis=0)
        centre = sample[len(sample) // 2]
        scale = 1 / (np.abs(sample - centre).mean() or 1.0)
        panels = aligned_zeros((-(-n // SINGLES), p + 1, SINGLES), np.float32)

        def fill(part: slice) -> None:
            centred = (self.points[part.start * SINGLES : part.stop * SINGLES] - centre) * scale
            rows = np.zeros(((part.stop - part.start) * SINGLES, p + 1), np.float32)
            rows[:, p] = np.inf
            with np.errstate(over="ignore"):
                rows[: len(centred), :p], rows[: len(centred), p] = (
                    -2 * centred,
                    np.einsum("ij,ij->i", centred, centred),
                )
            panels[part] = rows.reshape(-1, SINGLES, p + 1).transpose(0, 2, 1)

        threads.each(fill, blocks(len(panels), max(2048 // p, 1)))
        return centre, scale, panels

    def _screen(self, queries: Array, k: int) -> tuple[Array, Array]:
        """Shortlist in single precision, then measure exactly. The tree answers wherever rounding leaves doubt."""
        centre, scale, panels = self._panels
        m, p = queries.shape
        wanted = k + _SPARE_CANDIDATES
        if wanted > len(self.points):
            return self._descend(queries, k)
        centred = np.clip((queries - centre) * scale, -1e15, 1e15)
        padded = np.ones((round_up(m, TILE_ROWS), p + 1), np.float32)
        padded[:m, :p] = centred
        best = aligned_zeros((len(padded), 2, DOUBLES + round_up(wanted, DOUBLES)))
        bounds = np.empty(len(padded), np.float32)
        scan.screen_all(panels, padded, wanted, best, bounds, np.empty(SINGLES, np.float32))
        distances, indices = np.empty((m, k)), np.empty((m, k), np.uint32)
        candidates = for_kernel(best[:m, 1, DOUBLES : DOUBLES + wanted])
        scan.measure_candidates(self.points, queries, candidates, best[0], np.empty(DOUBLES), distances, indices)
        lengths, reach = np.einsum("ij,ij->i", centred, centred), distances[:, -1] * scale**2
        rounding = (p + 8) * 6e-8 * (2 * np.sqrt(lengths) + np.sqrt(reach)) ** 2 + 1e-30
        doubtful = ~(bounds[:m] + lengths - rounding > reach) | (bounds[:m] == np.inf)
        if doubtful.any():
            distances[doubtful], indices[doubtful] = self._descend(queries[doubtful], k)
        return distances, indices
