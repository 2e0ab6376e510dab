"""Run an exported query in DuckDB, SQLite, and the PostgreSQL server that LEASTWISE_POSTGRES names."""

import os
import sqlite3
from contextlib import closing, contextmanager

import duckdb
import pandas as pd
import pytest

POSTGRES = os.environ.get("LEASTWISE_POSTGRES")
ENGINES = [
    "duckdb",
    "sqlite",
    pytest.param("postgres", marks=pytest.mark.skipif(not POSTGRES, reason="LEASTWISE_POSTGRES names no server")),
]
_TYPES = {"b": "BOOLEAN", "i": "BIGINT", "f": "DOUBLE PRECISION", "M": "TIMESTAMP", "O": "TEXT"}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def connected(engine):
    """Nothing is committed, so the server is left as it was."""
    if engine == "postgres":
        import psycopg

        connection = psycopg.connect(POSTGRES, cursor_factory=psycopg.RawCursor)
    else:
        connection = duckdb.connect() if engine == "duckdb" else sqlite3.connect(":memory:")
    with closing(connection):
        yield connection


def store(connection, rows, table="input", types=None):
    """`table` is as SQL writes it. `types` are for columns that should not have the usual ones."""
    types = {name: _TYPES[cells.dtype.kind] for name, cells in rows.items()} | (types or {})
    connection.execute(f"CREATE TABLE {table} ({', '.join(f'{quoted(name)} {types[name]}' for name in rows)})")
    if isinstance(connection, duckdb.DuckDBPyConnection):
        connection.register("given", rows.set_axis([f"c{place}" for place in range(rows.shape[1])], axis=1))
        connection.execute(f"INSERT INTO {table} SELECT * FROM given")
        return
    cells = [[_plain(cell) for cell in row] for row in rows.astype(object).to_numpy()]
    mark = "?" if isinstance(connection, sqlite3.Connection) else "$"
    marks = ", ".join(f"{mark}{1 + place}" for place in range(rows.shape[1]))
    connection.cursor().executemany(f"INSERT INTO {table} VALUES ({marks})", cells)


def _plain(cell):
    if pd.isna(cell):
        return None
    return cell.isoformat() if isinstance(cell, pd.Timestamp) else cell


def fetch(connection, query):
    cursor = connection.execute(query)
    return pd.DataFrame(cursor.fetchall(), columns=[column[0] for column in cursor.description])


def run_sql(query, rows, engine, table="input", types=None):
    with connected(engine) as connection:
        store(connection, rows, table, types)
        return fetch(connection, query)
