"""How engines differ. Only DuckDB, PostgreSQL and SQLite are tested by running; SQLGlot parses the others back."""

from dataclasses import dataclass, replace
from enum import Enum, auto

from leastwise.errors import InputError

# Engines take many seconds to plan a query beyond this size.
MOST_BYTES = 4_000_000


class Shape(Enum):
    """How a query keeps the table's columns, which it does not know, and drops its working ones."""

    EXCLUDING = auto()  # the layers carry both, and the last leaves the working ones out by name
    LATERAL = auto()  # the layers are a subquery, which is run for each row


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """In the templates for columns, {0} is the column."""

    name: str  # in SQLGlot
    shape: Shape = Shape.EXCLUDING
    most_bytes: int = MOST_BYTES
    most_columns: int = 10_000

    # The statement.
    excluding: str = "SELECT * EXCEPT ({working}), {outputs} FROM {layer}"
    lateral: str = "CROSS JOIN LATERAL ({model})"
    returns_json: bool = False  # from its lateral subquery, which can have only one column
    nests_layers: bool = False  # since it has no WITH in a subquery
    fence: str = ""  # ends a layer, so that the engine does not copy its expressions into the next
    output: str = "{0}"
    row_number: str = "ROW_NUMBER() OVER ()"
    keeps_order: bool = False  # of a table that it scans
    counting: str = "(VALUES {rows}) AS {alias} ({column})"

    # Types and columns.
    double: str = "DOUBLE"
    integer: str = "INTEGER"
    number: str = "CAST({0} AS DOUBLE)"
    text: str = "CAST({0} AS STRING)"
    seconds: str  # since 1970, of a date or a timestamp
    has_booleans: bool = True  # or else stores them as 1 and 0
    names_ignore_case: bool = True
    not_in_names: str = ""  # characters that a quoted name cannot be trusted to hold
    expands_variables: bool = False  # whether it replaces ${name} before it parses, even within quotes and comments

    # Functions.
    log: str = "LN"
    least: str = "LEAST"
    greatest: str = "GREATEST"
    least_keeps_null: bool = False
    substring: str = "SUBSTRING"
    array_item: str | None = None  # counted from 1. Without arrays, a table is packed into a string
    packed: str = "'{0}'"
    fails_on_underflow: bool = False


_EXCLUDE = "SELECT * EXCLUDE ({working}), {outputs} FROM {layer}"
# PostgreSQL compiles a query whose estimated cost is high, which can take minutes. The first branch is empty, but is
# estimated at a million rows, so only a millionth of the model's cost is counted towards the one row that is asked for.
_WITHOUT_COMPILING = """CROSS JOIN LATERAL (
-- This empty branch keeps PostgreSQL from spending minutes on JIT compilation.
SELECT {nulls} FROM GENERATE_SERIES(1, (SELECT 0)) AS a, GENERATE_SERIES(1, (SELECT 0)) AS b
UNION ALL ({model}) LIMIT 1)"""

DUCKDB = Dialect(
    name="duckdb",
    excluding=_EXCLUDE,
    # DuckDB would push a filter on an output down through the layers, doubling it at each, unless the output is
    # volatile. A fence would stop that too, but would leave one thread to do all the work.
    output="CASE WHEN RANDOM() >= 0 /* always: this only stops the planner from inlining */ THEN {0} END",
    keeps_order=True,
    seconds="EPOCH(CAST({0} AS TIMESTAMP))",
    array_item="([{items}])[{position}]",
)
POSTGRES = Dialect(
    name="postgres",
    shape=Shape.LATERAL,
    most_columns=1600,
    lateral=_WITHOUT_COMPILING,
    fence=" OFFSET 0",
    double="FLOAT8",
    # A boolean has no cast to a number, so every type goes by way of its text.
    number="CAST(CASE {0}::TEXT WHEN 'true' THEN '1' WHEN 'false' THEN '0' ELSE {0}::TEXT END AS FLOAT8)",
    text="CAST({0} AS TEXT)",
    seconds="EXTRACT(EPOCH FROM CAST({0} AS TIMESTAMP))",
    names_ignore_case=False,
    array_item="(CAST(ARRAY[{items}] AS FLOAT8[]))[{position}]",
    fails_on_underflow=True,
)
SQLITE = Dialect(
    name="sqlite",
    shape=Shape.LATERAL,
    most_columns=2000,
    lateral="CROSS JOIN JSON_EACH(({model}))",
    returns_json=True,
    fence=" LIMIT -1 OFFSET 0",
    counting="(SELECT column1 AS {column} FROM (VALUES {rows})) AS {alias}",
    double="REAL",
    # A cast alone would read '' and 'NA' as 0.
    number="CASE WHEN CAST({0} AS NUMERIC) = {0} THEN CAST({0} AS REAL) END",
    text="CAST({0} AS TEXT)",
    # A zone after the time is cut off, or JULIANDAY would move the clock to UTC.
    seconds="ROUND((JULIANDAY(SUBSTR({0}, 1, LENGTH({0}) - LENGTH(LTRIM(SUBSTR({0}, 12), '0123456789:.')))) "
    "- 2440587.5) * 864e5) / 1e3",
    has_booleans=False,
    least="MIN",
    greatest="MAX",
    least_keeps_null=True,
    substring="SUBSTR",
    packed="CAST('{0}' AS BLOB)",  # in which a position is found without counting characters
)
_BIGQUERY = Dialect(
    name="bigquery",
    most_bytes=1_024_000,
    counting="UNNEST([{rows}]) AS {column}",
    double="FLOAT64",
    integer="INT64",
    number="CAST(CASE CAST({0} AS STRING) WHEN 'true' THEN '1' WHEN 'false' THEN '0' "
    "ELSE CAST({0} AS STRING) END AS FLOAT64)",
    seconds="UNIX_MICROS(CAST({0} AS TIMESTAMP)) / 1e6",
    not_in_names="\\`",
    least_keeps_null=True,
)
_CLICKHOUSE = Dialect(
    name="clickhouse",
    most_bytes=262_144,
    counting="(SELECT arrayJoin([{rows}]) AS {column}) AS {alias}",
    double="Nullable(Float64)",
    integer="Nullable(Int32)",
    number="CAST({0} AS Nullable(Float64))",
    text="CAST({0} AS Nullable(String))",
    seconds="toUnixTimestamp64Micro(toDateTime64({0}, 6, 'UTC')) / 1e6",
    names_ignore_case=False,
    not_in_names="\\",
)
_SPARK = Dialect(
    name="spark",
    row_number="MONOTONICALLY_INCREASING_ID()",
    expands_variables=True,
    seconds="UNIX_MICROS(CAST({0} AS TIMESTAMP)) / 1e6",
)
_MYSQL = Dialect(
    name="mysql",
    shape=Shape.LATERAL,
    most_columns=1017,
    fence=" LIMIT 18446744073709551615",
    counting="JSON_TABLE('[{numbers}]', '$[*]' COLUMNS ({column} INT PATH '$')) AS {alias}",
    integer="SIGNED",
    text="CAST({0} AS CHAR)",
    seconds="TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {0}) / 1e6",
    has_booleans=False,
    least_keeps_null=True,
)
_REDSHIFT = Dialect(
    name="redshift",
    most_columns=1600,
    excluding=_EXCLUDE,
    counting="({selects}) AS {alias}",
    double="FLOAT8",
    number="CAST({0} AS FLOAT8)",
    text="CAST({0} AS VARCHAR(MAX))",
    seconds="DATEDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP), CAST({0} AS TIMESTAMP)) / 1e6",
)
_SNOWFLAKE = Dialect(
    name="snowflake",
    excluding=_EXCLUDE,
    row_number="ROW_NUMBER() OVER (ORDER BY NULL)",
    seconds="DATE_PART(EPOCH_MICROSECOND, CAST({0} AS TIMESTAMP_NTZ)) / 1e6",
    names_ignore_case=False,
    least_keeps_null=True,
)
_TRINO = Dialect(
    name="trino",
    most_bytes=1_000_000,
    excluding="SELECT * FROM TABLE(exclude_columns(input => TABLE(SELECT *, {outputs} FROM {layer}), "
    "columns => DESCRIPTOR({working})))",
    text="CAST({0} AS VARCHAR)",
    seconds="DATE_DIFF('millisecond', TIMESTAMP '1970-01-01 00:00:00', CAST({0} AS TIMESTAMP)) / 1e3",
    least_keeps_null=True,
)
_TSQL = Dialect(
    name="tsql",
    shape=Shape.LATERAL,
    most_columns=4096,
    lateral="CROSS APPLY ({model})",
    nests_layers=True,
    fence=" ORDER BY 1 OFFSET 0 ROWS",
    double="FLOAT",
    number="CAST({0} AS FLOAT)",
    text="CAST({0} AS NVARCHAR(MAX))",
    seconds="DATEDIFF_BIG(MICROSECOND, '1970-01-01', CAST({0} AS DATETIME2)) / 1e6",
    has_booleans=False,
    log="LOG",
)

_WAREHOUSES = (_BIGQUERY, _CLICKHOUSE, _MYSQL, _REDSHIFT, _SNOWFLAKE, _SPARK, _TRINO, _TSQL)
DIALECTS = {
    dialect.name: dialect for dialect in (DUCKDB, POSTGRES, SQLITE, *_WAREHOUSES, replace(_SPARK, name="databricks"))
}
_OTHER_NAMES = {"postgresql": "postgres", "sqlite3": "sqlite", "sqlserver": "tsql"}


def dialect_named(name: str) -> Dialect:
    key = str(name).lower()
    if dialect := DIALECTS.get(_OTHER_NAMES.get(key, key)):
        return dialect
    raise InputError(f"The query cannot be written in the dialect {name!r}. Use one of: {', '.join(sorted(DIALECTS))}.")
