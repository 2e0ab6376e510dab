"""Writing small tables, and reading them as `fit` and `predict` do."""

import numpy as np
import pyarrow as pa

from leastwise.table.columns.adapting import open_by
from leastwise.table.dialect import Dialect
from leastwise.table.files.opening import open_table
from leastwise.table.training import Roles, prepare, training_source

# Twenty apple trees.
HEIGHTS = [2.25 + 7 * k % 11 / 2 for k in range(20)]
SOILS = ["clay", "loam", "sand", "loam"] * 5
CROPS = [30.5 + 13 * k % 17 for k in range(20)]
TREES = {"height": HEIGHTS, "soil": SOILS, "crop": CROPS}


def lines_of(columns, separator=","):
    return [separator.join(map(str, row)) + "\n" for row in [columns, *zip(*columns.values(), strict=True)]]


def text_of(columns, separator=","):
    return "".join(lines_of(columns, separator))


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def opened(table, expected=("crop",), **options):
    return open_table(table, Dialect(**options), expected)


def cells(table, expected=("crop",), **options):
    """Each column's cells, before they are given a meaning."""
    return opened(table, expected, **options).read().to_pydict()


def learn(table, target="crop", categorical=(), **options):
    dialect = Dialect(**options)
    source = open_table(table, dialect, [target], [target])
    roles = Roles(target, categorical=categorical).resolved(source)
    source = training_source(source, roles)
    return prepare(source.read(), source, roles, dialect)


def beside_trees(x, name="x"):
    """A table with these cells, a column that is always kept, and a target."""
    return pa.table({name: x, "height": np.resize(HEIGHTS, len(x)), "crop": np.resize(CROPS, len(x))})


def column(training, name="x"):
    return training.schema.columns[training.schema.names.index(name)]


def values(training, name="x"):
    """Numbers, dates as days since 1970, or a category's labels."""
    found, raw = column(training, name), training.raw[:, training.schema.names.index(name)]
    return [found.levels[int(code)] for code in raw] if found.kind == "category" else raw.tolist()


def understood(table, **options):
    training = learn(table, **options)
    return {name: values(training, name) for name in training.schema.names} | {"crop": training.y.tolist()}


def notes(training):
    return "\n".join(training.notes)


def new_rows(schema, table, **options):
    """Each column's values by a saved schema."""
    source, reader = open_by(schema, opened(table, schema.names, **options), Dialect(**options))
    return dict(zip(schema.names, reader(source.read()).T.tolist(), strict=True))


def days(moments):
    return ((np.array(list(moments), "datetime64[us]") - np.datetime64(0, "D")) / np.timedelta64(1, "D")).tolist()


def assert_same_moments(found, moments):
    np.testing.assert_allclose(found, days(moments), rtol=0, atol=1e-8)
