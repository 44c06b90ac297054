"""The SQL must equal `predict` in real databases."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest

from rpartpy import rpart

from ..support import METHODS, formula_for, mixed_data


def in_sqlite(expression, data):
    with closing(sqlite3.connect(":memory:")) as connection:
        data.to_sql("rows", connection, index=False)
        return [value for (value,) in connection.execute(f'SELECT {expression} FROM "rows"')]


def in_duckdb(expression, data):
    with duckdb.connect() as connection:
        connection.register("rows", data)
        return [
            value for (value,) in connection.execute(f'SELECT {expression} FROM "rows"').fetchall()
        ]


@pytest.fixture(params=[in_sqlite, in_duckdb])
def run(request):
    return request.param


def assert_routes_alike(run, fit, data):
    assert len(fit.frame) > 1
    assert run(fit.to_sql("node"), data) == fit.predict(data, "node").tolist()


@pytest.mark.parametrize("usesurrogate", [0, 1, 2])
@pytest.mark.parametrize("method", METHODS)
def test_every_method_with_missing_values(run, method, usesurrogate):
    fit = rpart(formula_for(method), mixed_data(0), method=method, usesurrogate=usesurrogate, cp=0)
    new = mixed_data(1, missing=0.4)
    assert (
        run(fit.to_sql(), new)
        == fit.predict(new, "vector" if fit.ylevels is None else "class").tolist()
    )


def test_a_probability(run, iris):
    fit = rpart("Species ~ .", iris)
    assert run(fit.to_sql("prob", "virginica"), iris) == fit.predict(iris).virginica.tolist()


def test_awkward_names_and_levels(run):
    levels = np.array(["O'Brien", '"; DROP TABLE rows; --', "back\\slash", "{0}%s", "größe"])
    codes = np.arange(200) % 5
    data = pd.DataFrame(
        {
            'a "b" --': levels[codes],
            "select": np.arange(200) * 0.1,
            "y": levels[(codes + np.arange(200) // 100) % 5],
        }
    )
    fit = rpart("y ~ .", data)
    assert run(fit.to_sql(), data) == fit.predict(data, "class").tolist()


def test_a_tree_thirty_deep(run):
    random, x = np.random.default_rng(0), np.repeat(np.arange(40.0), 4)
    data = pd.DataFrame({"y": 4.0**x, "x": x, "z": x + random.normal(size=160) / 9, "w": -x})
    fit = rpart("y ~ .", data, cp=-1, minsplit=2, minbucket=2, xval=0)
    assert fit.frame.index.max() >= 2**30 and fit.frame.nsurrogate.max() == 2
    assert_routes_alike(run, fit, data.mask(random.random(data.shape) < 0.3))
    assert len(fit.to_sql()) < 100 * len(fit.frame) * 30


def test_more_branches_than_sqlite_allows_columns():
    data = mixed_data(0, rows=2500)
    fit = rpart("value ~ time", data, cp=0, minsplit=2, xval=0)
    assert_routes_alike(in_sqlite, fit, data.head(50))


@pytest.mark.parametrize(
    "pair", [(1, 1 + 2**-52), (0.1, 0.1 + 2**-56), (1e308, np.inf), (-np.inf, -3)]
)
def test_cuts_have_full_precision(run, pair):
    data = pd.DataFrame({"x": np.repeat(pair, 10), "y": [0] * 10 + [1] * 10})
    assert_routes_alike(run, rpart("y ~ x", data), data)


@pytest.mark.parametrize(
    "term",
    [
        "log(steps)",
        "sqrt(steps)",
        "I(smooth^2 - 1)",
        "I(count / fold)",
        "I(steps > 1)",
        "factor(steps)",
        "factor(steps > 1)",
        "is.na(smooth)",
        "center(smooth)",
        "I((smooth > 0) | (colour == 'b'))",
        "exp(-abs(smooth))",
        "flag",
        "day",
        "moment",
    ],
)
def test_terms_and_kinds_of_column(run, term):
    data = mixed_data(0)
    data["flag"] = (data.smooth > 0).astype("boolean").mask(data.smooth.isna())
    data["moment"] = pd.Timestamp("2020-01-01") + pd.to_timedelta((data.smooth * 1e6).round(), "s")
    data["day"] = data.moment.dt.normalize()
    assert_routes_alike(run, rpart(f"value ~ {term}", data, cp=0, minsplit=6), data)


def test_a_term_that_sql_lacks_is_refused_by_name():
    with pytest.raises(ValueError, match=r"cannot express the term np\.tanh\(smooth\)"):
        rpart("value ~ np.tanh(smooth)", mixed_data(0)).to_sql()


def test_a_constant_of_the_callers(run):
    data, shift = mixed_data(0), -0.3  # noqa: F841
    assert_routes_alike(run, rpart("value ~ I((smooth - shift)^2)", data), data)
