"""Work on a Dask frame's partitions: now by a runner, or lazily on whichever scheduler later computes them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from leastwise.evaluation.engine import Runner
from leastwise.table.files.partitions import compute_by_default

if TYPE_CHECKING:
    import dask.dataframe as dd


def compute_by(runner: Runner, lazy: object) -> object:
    """On the fit's own cluster, if it has one: the frame may be held there, and its faults are then noticed."""
    values: list[object] = []
    runner(_value_of, None, [lazy], lambda _, value: values.append(value))
    return values[0]


def _value_of(_shared: None, lazy: object) -> object:
    return compute_by_default(lazy)


def map_partitions(function: Callable[[Any], object], frame: "dd.DataFrame", like: object) -> Any:
    """`like` is a result without rows."""
    from leastwise.evaluation.cluster.parcels import checked_call, pack

    call = checked_call()
    parcel = pack(function)

    def leastwise_partition(partition: object) -> object:  # nested, for the reason given in `checked_call`
        return call(parcel, partition)

    return frame.map_partitions(leastwise_partition, meta=like)
