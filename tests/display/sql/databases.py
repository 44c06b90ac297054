"""Real databases behind one interface. Servers are private: a temporary folder, and no network."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest


def column_kind(column):
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column_kind(pd.Series(column.cat.categories))
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return "zoned"
    kind = column.dtype.kind
    if kind == "f":
        return "single" if column.dtype == np.float32 else "double"
    return {"i": "integer", "b": "boolean", "M": "timestamp", "m": "interval"}.get(kind, "text")


class Database:
    """Holds a frame as the table t, with a column `place` that keeps the rows in order.

    Text is stored under a collation that ignores case, where there is one. Missing floats are
    NULL and NaN by turns, where NaN can be stored.
    """

    dialect = quote = mark = types = None
    has_infinity = has_nan = has_intervals = True

    def __init__(self, connection):
        self.cursor = connection.cursor()

    def cell(self, value, kind, row):
        if pd.isna(value):
            return np.nan if self.has_nan and kind in ("single", "double") and row % 2 else None
        if kind in ("timestamp", "zoned"):
            return value.to_pydatetime()
        if kind == "interval":
            return value.to_pytimedelta()
        return value.item() if isinstance(value, np.generic) else value

    def store(self, frame):
        kinds = {name: column_kind(column) for name, column in frame.items()}
        kinds = {name: kind for name, kind in kinds.items() if kind in self.types}
        columns = [
            f"{self.quote}{name.replace(self.quote, 2 * self.quote)}{self.quote} {self.types[kind]}"
            for name, kind in kinds.items()
        ]
        self.cursor.execute("DROP TABLE IF EXISTS t")
        self.cursor.execute(f"CREATE TABLE t (place INTEGER, {', '.join(columns)})")
        rows = [
            (row, *(self.cell(value, kind, row) for value, kind in zip(values, kinds.values())))
            for row, values in enumerate(zip(*(frame[name].tolist() for name in kinds)))
        ]
        self.insert(rows, f"({', '.join([self.mark] * (len(kinds) + 1))})")

    def insert(self, rows, marks):
        self.cursor.executemany(f"INSERT INTO t VALUES {marks}", rows)

    def select(self, expression):
        self.cursor.execute(f"SELECT {expression} FROM t ORDER BY place")
        return [value for (value,) in self.cursor.fetchall()]


_TYPES = {
    "double": "DOUBLE PRECISION",
    "single": "REAL",
    "integer": "BIGINT",
    "boolean": "BOOLEAN",
    "timestamp": "TIMESTAMP",
    "zoned": "TIMESTAMP WITH TIME ZONE",
}


class SQLite(Database):
    dialect, quote, mark, has_intervals = "sqlite", '"', "?", False
    types = _TYPES | {"text": "TEXT COLLATE NOCASE"}

    def cell(self, value, kind, row):
        if kind not in ("timestamp", "zoned") or pd.isna(value):
            return super().cell(value, kind, row)
        if kind == "zoned" and row % 3 == 0:
            return value.tz_convert("UTC").isoformat().replace("+00:00", "Z")
        if kind == "timestamp" and row % 3 == 0 and value == value.normalize():
            return value.date().isoformat()
        return value.isoformat(" T"[row % 2])


class PlainSQLite(SQLite):
    dialect = None


class DuckDB(Database):
    dialect, quote, mark = "duckdb", '"', "?"
    types = _TYPES | {"text": "VARCHAR COLLATE NOCASE", "interval": "INTERVAL"}

    def __init__(self, connection):
        super().__init__(connection)
        self.cursor.execute("SET TimeZone = 'Pacific/Chatham'")

    def cell(self, value, kind, row):
        cell = super().cell(value, kind, row)
        if kind == "interval" and cell is not None:
            return f"{value // pd.Timedelta(1, 'us')} microseconds"
        # As text, since the driver would store NaN as NULL, and binds other values slowly.
        return None if cell is None else str(cell)

    def insert(self, rows, marks):
        cells = pd.DataFrame(rows, dtype=object)  # noqa: F841
        self.cursor.execute("INSERT INTO t SELECT * FROM cells")


class PlainDuckDB(DuckDB):
    dialect, has_intervals, types = None, False, _TYPES | {"text": "VARCHAR"}


class PostgreSQL(Database):
    dialect, quote, mark = "postgres", '"', "%s"
    types = _TYPES | {"text": "TEXT COLLATE caseless", "interval": "INTERVAL"}

    def __init__(self, connection):
        super().__init__(connection)
        self.cursor.execute("SET TimeZone = 'Pacific/Chatham'")
        self.cursor.execute(
            "CREATE COLLATION caseless "
            "(provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
        )


class MariaDB(Database):
    dialect, quote, mark = "mysql", "`", "%s"
    has_infinity = has_nan = has_intervals = False
    types = _TYPES | {"single": "FLOAT", "text": "VARCHAR(100) CHARACTER SET utf8mb4"}
    types |= {"timestamp": "DATETIME(6)", "zoned": "DATETIME(6)"}

    def cell(self, value, kind, row):
        is_zoned = kind == "zoned" and not pd.isna(value)
        return super().cell(value.tz_convert("UTC") if is_zoned else value, kind, row)


def program(name, *folders):
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, folders)]))
    return found or pytest.fail(f"these tests need {name}")


@contextmanager
def server(setup, start, connect, refusal, **options):
    """A connection to a server that runs for as long as the block does."""
    subprocess.run(setup, check=True, capture_output=True, **options)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(start, **quiet, **options) as process:
        try:
            deadline = time.monotonic() + 60
            while True:
                try:
                    connection = connect()
                    break
                except refusal:
                    if process.poll() is not None or time.monotonic() > deadline:
                        raise
                    time.sleep(0.1)
            with closing(connection):
                yield connection
        finally:
            process.terminate()


@contextmanager
def postgresql():
    import psycopg

    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    with tempfile.TemporaryDirectory() as folder:
        user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
        if user:
            shutil.chown(folder, user)
        data = ["-D", f"{folder}/data"]
        setup = ["--username=test", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        with server(
            [program("initdb", *folders), *data, *setup],
            [program("postgres", *folders), *data, "-k", folder, "-h", "", "-F", "--jit=off"],
            lambda: psycopg.connect(host=folder, user="test", dbname="postgres", autocommit=True),
            psycopg.OperationalError,
            user=user,
            cwd=folder,
        ) as connection:
            yield connection


@contextmanager
def mariadb():
    import pymysql

    with tempfile.TemporaryDirectory() as folder:
        socket = f"{folder}/socket"
        shared = ["--no-defaults", f"--datadir={folder}/data", f"--tmpdir={folder}"]
        shared += ["--user=root"] * (os.geteuid() == 0)
        private = [f"--socket={socket}", f"--pid-file={folder}/pid", "--skip-networking"]
        with server(
            [program("mariadb-install-db"), *shared, "--auth-root-authentication-method=normal"],
            [program("mariadbd", "/usr/sbin"), *shared, *private],
            lambda: pymysql.connect(unix_socket=socket, user="root", database="test"),
            pymysql.OperationalError,
        ) as connection:
            yield connection


_DATABASES = {
    "standard in sqlite": (PlainSQLite, lambda: closing(sqlite3.connect(":memory:"))),
    "standard in duckdb": (PlainDuckDB, duckdb.connect),
    "sqlite": (SQLite, lambda: closing(sqlite3.connect(":memory:"))),
    "duckdb": (DuckDB, duckdb.connect),
    "postgres": (PostgreSQL, postgresql),
    "mysql": (MariaDB, mariadb),
}
NAMES = [
    pytest.param(name, marks=[pytest.mark.servers] * (name in ("postgres", "mysql")))
    for name in _DATABASES
]


@contextmanager
def opened(name):
    kind, connect = _DATABASES[name]
    with connect() as connection:
        yield kind(connection)
