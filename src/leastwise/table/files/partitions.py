"""A Dask DataFrame, whose partitions are computed one at a time wherever they are needed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa

from leastwise.table.files.frames import arrow_table
from leastwise.table.inputs import is_dask_task
from leastwise.table.names import unique_names
from leastwise.table.source import Part, Source

if TYPE_CHECKING:
    import dask.dataframe as dd

Compute: TypeAlias = Callable[[Any], Any]  # from one of Dask's lazy objects to its value


def compute_by_default(value: Any) -> Any:
    """By Dask's default scheduler, unless a cluster has computed it already."""
    return value.compute() if is_dask_task(value) else value


@dataclass(frozen=True)
class Partition:
    name: str
    frame: object  # lazy, except on a worker
    compute: Compute = compute_by_default

    def __reduce__(self) -> tuple[type, tuple[str, object]]:
        """A connection to the cluster cannot travel to a worker."""
        return Partition, (self.name, self.frame)

    def batches(self) -> Iterator[pa.Table]:
        return Source.of(self.name, arrow_table(self.compute(self.frame))).scan()


def open_partitions(frame: "dd.DataFrame", name: str, compute: Compute) -> Source:
    *starts, rows = accumulate(map(int, compute(frame.map_partitions(len))), initial=0)
    partitions = [Partition(name=name, frame=lazy, compute=compute) for lazy in frame.to_delayed()]
    parts = [Part(rows_before=start, piece=piece) for start, piece in zip(starts, partitions, strict=True)]

    def batches(_: frozenset[str]) -> Iterator[pa.Table]:
        return (table for partition in partitions for table in partition.batches())

    return Source(name=name, columns=unique_names(frame.columns), batches=batches, rows=rows, parts=parts)
