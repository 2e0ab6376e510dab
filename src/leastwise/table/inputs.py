"""What users pass as a table, and how its kinds are told apart.

A frame is known by its interface wherever other libraries copy that, and otherwise by asking Narwhals. No data-frame
library is imported to find out.
"""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeGuard

from numpy.typing import ArrayLike

if TYPE_CHECKING:
    import dask.dataframe as dd
    import pandas as pd


class Frame(Protocol):
    """A table with named columns, from pandas, Polars, Arrow, Dask or the like."""

    @property
    def columns(self) -> Any: ...

    @property
    def shape(self) -> tuple[int, ...]: ...


class LazyFrame(Protocol):
    """A query that has yet to be run, such as Polars makes."""

    def collect(self) -> Any: ...


class ArrowStream(Protocol):
    """Anything that can hand over its rows in Arrow's format."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class SparseMatrix(Protocol):
    """One of SciPy's sparse matrices or arrays."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def tocsr(self) -> Any: ...

    def toarray(self) -> Any: ...


FilePath: TypeAlias = str | os.PathLike[str]
Records: TypeAlias = Sequence[Mapping[str, object]]

# A file or folder, a frame, a mapping of names to columns, a list of records or a two-dimensional array.
TableLike: TypeAlias = FilePath | Frame | LazyFrame | ArrowStream | Mapping[str, object] | Records | ArrayLike

# An estimator's X, with a row for each sample.
MatrixLike: TypeAlias = ArrayLike | Frame | SparseMatrix


def is_path(value: object) -> TypeGuard[FilePath]:
    return isinstance(value, str | os.PathLike)


def is_frame(value: object) -> TypeGuard[Frame]:
    return hasattr(value, "columns")


def is_pandas(value: object) -> TypeGuard["pd.DataFrame | pd.Series"]:
    """Whether it is a frame or a series with pandas' interface, which more libraries copy than Narwhals knows of."""
    return hasattr(value, "iloc")


def is_pandas_frame(value: object) -> TypeGuard["pd.DataFrame"]:
    return is_pandas(value) and value.ndim == 2


def is_lazy_frame(value: object) -> TypeGuard[LazyFrame]:
    # pandas offers each column as an attribute, and one may be called "collect".
    return not is_pandas(value) and hasattr(value, "collect")


def is_arrow_stream(value: object) -> TypeGuard[ArrowStream]:
    return hasattr(value, "__arrow_c_stream__")


def is_polars(value: object) -> bool:
    """Whether it is a Polars frame, lazy or not, or a series."""
    if is_path(value):
        return False  # the command line is spared the import
    from narwhals.dependencies import get_polars

    polars = get_polars()
    return polars is not None and isinstance(value, polars.DataFrame | polars.LazyFrame | polars.Series)


def is_dask_task(value: object) -> bool:
    """Whether it is something of Dask's that has yet to be computed, such as a frame or one of its partitions."""
    return hasattr(value, "__dask_graph__")


def is_dask_frame(value: object) -> TypeGuard["dd.DataFrame"]:
    if not is_dask_task(value):
        return False
    from narwhals.dependencies import is_dask_dataframe

    return is_dask_dataframe(value)
