"""Where the SQL cannot know its database, it gives NULL or is refused, and is never wrong."""

import re
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
import sqlglot
from sqlglot import exp

from rpartpy import rpart

from . import databases, sql_cases
from .sql_cases import IN_FULL

pytestmark = [
    pytest.mark.filterwarnings("ignore:levels that the fit never saw"),
    pytest.mark.filterwarnings("ignore:.*differ only by case"),
]
UNTESTED = ["bigquery", "clickhouse", "oracle", "snowflake", "spark", "trino", "tsql"]


def test_sqlite_fails_on_a_column_that_is_not_there(iris):
    query = rpart("Species ~ .", iris).to_sql(dialect="sqlite")
    with databases.opened("sqlite") as database, pytest.raises(sqlite3.OperationalError):
        database.store(iris.rename(columns=lambda name: name.replace(".", "_")))
        database.select(query)


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize(
    ("term", "column"),
    [(name, name) for name in ("x", "flag", "town", "size", "day")] + [("I(a * b)", "b")],
)
def test_standard_sql_gives_null_for_a_column_that_is_not_there(term, column, plain):
    data = sql_cases.table(0)
    query = rpart(f"y ~ {term}", data, **IN_FULL).to_sql(plain=plain)
    with databases.opened("standard in sqlite") as database:
        database.store(data.drop(columns=column))
        assert set(database.select(query)) == {None}


def test_a_column_that_is_named_as_a_number_may_hold_that_number(database):
    data = pd.DataFrame({"1": [0, 1] * 10, "y": [3.0, 4.0] * 10})
    query = rpart("y ~ .", data).to_sql(dialect=database.dialect)
    database.store(data)
    assert database.select(query) == data.y.tolist()


def test_a_missing_column_that_is_named_as_a_number_gives_null():
    data = pd.DataFrame({"1": [0, 1] * 10, "y": [3.0, 4.0] * 10})
    with databases.opened("standard in sqlite") as database:
        database.store(data[["y"]])
        assert set(database.select(rpart("y ~ .", data).to_sql())) == {None}


@pytest.mark.parametrize("term", ["smoker", "I(smoker == 'smoker')", "I(smoker %in% c('smoker'))"])
def test_a_column_may_hold_its_own_name(database, term):
    data = pd.DataFrame({"smoker": ["smoker", "never"] * 10, "y": [3.0, 4.0] * 10})
    query = rpart(f"y ~ {term}", data).to_sql(dialect=database.dialect)
    database.store(data)
    assert database.select(query) == data.y.tolist()


@pytest.mark.parametrize("plain", [False, True])
def test_standard_sql_gives_null_under_a_duckdb_collation_that_ignores_case(plain):
    data = pd.DataFrame({"gene": ["Aa", "aa"] * 10, "y": [3.0, 4.0] * 10})
    with databases.opened("duckdb") as database:
        database.store(data)
        assert set(database.select(rpart("y ~ gene", data).to_sql(plain=plain))) == {None}


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("dialect", UNTESTED)
def test_an_untested_dialect_only_compares_columns_and_keeps_text_as_text(dialect, plain):
    levels = ["O'Neil", "back\\", 'say "no"', "größe"]
    data = sql_cases.table(0, 160).assign(town=np.resize(levels, 160))
    data["y"] = (data.y + np.resize([0, 1, 2, 3], 160)) > 1.5
    fit = rpart("y ~ town + x + count + grade + size", data, **IN_FULL)
    tree = sqlglot.parse_one(fit.to_sql(dialect=dialect, plain=plain), dialect)
    assert {node.this for node in tree.find_all(exp.Literal, exp.National)} >= set(levels)
    assert {column.name for column in tree.find_all(exp.Column)} >= {"town", "x"}
    allowed = (
        "case if and not is null paren in lt lte gte eq neg column identifier literal national"
    )
    assert {node.key for node in tree.walk()} <= set(allowed.split())


@pytest.mark.parametrize("usesurrogate", [0, 2])
def test_an_untested_dialect_equals_predict_but_for_text_that_is_no_level(usesurrogate):
    """Trino quotes as DuckDB does, which ranks NaN above every number."""
    with databases.opened("standard in duckdb") as database:
        training, new = sql_cases.tables(database, 0)
        training = training[training.town != "aston"]
        formula = "y ~ x + single + count + grade + size + town"
        fit = rpart(formula, training, usesurrogate=usesurrogate, **IN_FULL)
        database.store(new)
        got = database.select(fit.to_sql("node", dialect="trino"))
    is_known = new.town.isna() | new.town.isin(training.town)
    wanted = fit.predict(new, "node").astype(object).where(is_known, None)
    assert got == wanted.tolist() and 0 < is_known.sum() < len(new)


@pytest.mark.parametrize("term", ["day", "zoned", "wait", "flag", "truth", "log(x)", "I(a %% 2)"])
def test_an_untested_dialect_refuses_any_other_predictor_by_name(term):
    fit = rpart(f"y ~ {term}", sql_cases.table(0), **IN_FULL)
    with pytest.raises(ValueError, match=f"oracle cannot express the term {re.escape(term)}; for"):
        fit.to_sql(dialect="oracle")


def test_an_untested_dialect_refuses_what_its_database_might_misread():
    with pytest.raises(ValueError, match="the term town; its levels differ only by case"):
        rpart("y ~ town", sql_cases.table(0), **IN_FULL).to_sql(dialect="tsql")
    accented = {"g": ["peche", "p\u00eache"] * 10, "y": [0, 1] * 10}
    with pytest.raises(ValueError, match="the term g; its levels differ only by case or by acc"):
        rpart("y ~ g", accented).to_sql(dialect="tsql")
    with pytest.raises(ValueError, match="the term x; an infinite number"):
        rpart("y ~ x", {"x": [1e308, np.inf] * 10, "y": [0, 1] * 10}).to_sql(dialect="tsql")


def test_a_missing_column_that_would_hold_its_own_name_gives_null():
    data = pd.DataFrame({"smoker": ["smoker", "never"] * 10, "y": [3.0, 4.0] * 10})
    with databases.opened("sqlite") as database:
        database.store(data[["y"]])
        assert database.select(rpart("y ~ smoker", data).to_sql()) == [None] * 20
    data["smoker"] = data.smoker.replace("never", "SMOKER")
    with pytest.raises(ValueError, match="'smoker' exists, since it holds its own name; pass"):
        rpart("y ~ smoker", data).to_sql()


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("dialect", [None, "sqlite"])
@pytest.mark.parametrize(
    ("values", "stored", "junk"),
    [
        ([0.0, 2.5], ["0.0", "2.50"], ["", "NA", "1,200"]),
        ([0, 2**60 + 1], [0, 2**60 + 1], ["", "NA"]),
        ([False, True], ["0", "1"], ["", "NA", "True"]),
        (pd.to_datetime(["2020-01-01", "2021-01-01"]), ["2020-01-01", "2021-01-01"], ["", "NA"]),
    ],
)
def test_sqlite_does_not_score_the_text_of_an_imported_file(values, stored, junk, dialect, plain):
    fit = rpart("y ~ x", {"x": list(values) * 10, "y": [3.0, 4.0] * 10}, usesurrogate=0)
    query = fit.to_sql(dialect=dialect, plain=plain)
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE t (x)")
        database.executemany("INSERT INTO t VALUES (?)", [[each] for each in stored + junk])
        got = [value for (value,) in database.execute(f"SELECT {query} FROM t")]
    assert got[:2] == [3.0, 4.0]
    assert set(got[2:]) <= {None, 3.5}  # refused, or left at the root as missing


def test_the_remainder_of_long_integers_is_refused_with_its_reason():
    fit = rpart("y ~ I(k %% 2)", {"k": 2**60 + np.arange(20), "y": [0, 1] * 10})
    with pytest.raises(ValueError, match=r"I\(k %% 2\); it divides integers beyond 2\^53"):
        fit.to_sql(dialect="sqlite")


def test_an_untested_dialect_names_no_value_however_long_it_grows():
    data = pd.DataFrame({"y": np.arange(512.0), "g": [f"level {n:040}" for n in range(512)]})
    fit = rpart("y ~ g", data, **IN_FULL)
    assert "SELECT" in fit.to_sql() and "SELECT" not in fit.to_sql(dialect="tsql")
