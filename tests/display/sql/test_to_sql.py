"""The SQL must equal `predict` in real databases, or be refused by the term's name."""

import re
import sys

import numpy as np
import pandas as pd
import pytest

from rpartpy import Method, bagging, load, rpart

from ...support import METHODS, ROOT, formula_for, mixed_data
from . import databases, sql_cases
from .sql_cases import IN_FULL, tables

pytestmark = [
    pytest.mark.filterwarnings("ignore:levels that the fit never saw"),
    pytest.mark.filterwarnings("ignore:.*differ only by case"),
]


def run(database, fit, data, *arguments, **options):
    database.store(data)
    return database.select(fit.to_sql(*arguments, dialect=database.dialect, **options))


def assert_routes_alike(database, fit, data):
    assert len(fit.frame) > 1
    assert run(database, fit, data, "node") == fit.predict(data, "node").tolist()


@pytest.mark.parametrize("seed", range(4))
def test_generated_terms(database, seed):
    random, (training, new) = np.random.default_rng(seed), tables(database, seed)
    database.store(new)
    compared = 0
    for _ in range(60):
        term = f"I({sql_cases.term(random, 3)})"
        try:
            fit = rpart(f"y ~ {term}", training, **IN_FULL)
        except ValueError as error:
            assert re.search("usable row|factor\\(", str(error)), term
            continue
        try:
            sql = fit.to_sql("node", dialect=database.dialect)
        except ValueError as error:
            # Standard SQL cannot compute with dates or parse text, and none writes a date as text.
            reason = "as.character.*day" if database.dialect else "day|hour|numeral"
            assert f"cannot express the term {term}" in str(error) and re.search(reason, term)
            continue
        assert database.select(sql) == fit.predict(new, "node").tolist(), term
        compared += len(fit.frame) > 1
    assert compared >= 40


@pytest.mark.parametrize("usesurrogate", [0, 1, 2])
def test_every_kind_of_column(database, usesurrogate):
    training, new = tables(database, usesurrogate)
    columns = sql_cases.predictors(database)
    factors = [f"factor({name})" for name in ("long", "zoned" if database.dialect else "hour")]
    for formula in [*columns, *factors, " + ".join(columns)]:
        fit = rpart(f"y ~ {formula}", training, usesurrogate=usesurrogate, **IN_FULL)
        if formula == columns[0]:
            database.store(new)
        got = database.select(fit.to_sql("node", dialect=database.dialect))
        assert len(fit.frame) > 1 and got == fit.predict(new, "node").tolist(), formula


@pytest.mark.parametrize(
    "term",
    [
        *(f"{name}(a)" for name in ("exp", "expm1", "log", "log2", "log10", "log1p")),
        *(f"{name}(a)" for name in ("sin", "cos", "tan")),
        *("a^3", "a^-1", "a^0.5", "a^-2.5", "a^0", "2^a", "(-2)^a", "0^a", "a^Inf", "sign(b)^a"),
        *(
            "log(a, 3)",
            "log(a) / 2 - 1",
            "exp(a) * 1e10",
            "np.log(a)",
            "floor(log2(2^(count + 26)))",
            "floor(log10(abs(a)))",
        ),
    ],
)
def test_functions_whose_last_digit_is_the_databases_own(database, term):
    # Negated, so that the function is computed rather than inverted.
    data = sql_cases.table(0, has_infinity=database.has_infinity)
    fit = rpart(f"y ~ I(-({term})) + flag", data, maxsurrogate=0, cost=[1, 1e9], **IN_FULL)
    assert_routes_alike(database, fit, data)


@pytest.mark.parametrize(
    "term", ["log10(x)", "log1p(x - 1)", "scale(log(x + 1, 3))", "I(2 * exp(sqrt(x) / 9))"]
)
def test_a_rising_function_is_exact_on_the_doubles_around_each_cut(database, term):
    x = np.array([0, 3, 7, 12, 28, 48, 75.0])
    fit = rpart(f"y ~ {term}", {"x": x, "y": x}, **IN_FULL)
    low, high = np.r_[-2, x[:-1]], x.copy()
    for _ in range(60):
        middle = (low + high) / 2
        is_above = fit.predict({"x": middle}).to_numpy() == x
        low, high = np.where(is_above, low, middle), np.where(is_above, middle, high)
    assert_routes_alike(database, fit, pd.DataFrame({"x": np.r_[low, high, x, -1, -2, np.nan]}))


@pytest.mark.parametrize("usesurrogate", [0, 1, 2])
@pytest.mark.parametrize("method", METHODS)
def test_every_method_with_missing_values(database, method, usesurrogate):
    fit = rpart(formula_for(method), mixed_data(0), method=method, usesurrogate=usesurrogate, cp=0)
    new = mixed_data(1, missing=0.4)
    wanted = fit.predict(new, "vector" if fit.ylevels is None else "class")
    assert run(database, fit, new) == wanted.tolist()


def test_a_probability_and_a_column_of_the_label(database, iris):
    fit = rpart("Species ~ .", iris)
    assert run(database, fit, iris, "prob", "virginica") == fit.predict(iris).virginica.tolist()
    name, column = list(fit.predict(iris, "matrix").items())[2]
    assert run(database, fit, iris, label=name) == column.tolist()


def test_a_label_of_several_values_is_picked_by_name(database):
    means = Method.from_sums(
        lambda y, wt, parms: wt[:, None] * np.column_stack([np.ones(len(y)), y, y[:, 0] ** 2]),
        lambda sums, parms: (sums[1] / sums[0], sums[2] / sums[0]),
        lambda sums, parms: sums[3] - sums[1] ** 2 / sums[0],
        names=["mean value", "mean time"],
    )
    data = mixed_data(0)
    fit = rpart("cbind(value, time) ~ smooth + colour", data, method=means, xval=0)
    assert run(database, fit, data, label="mean time") == fit.predict(data)["mean time"].tolist()
    with pytest.raises(ValueError, match=r"label .* \['mean value', 'mean time'\]; got None"):
        fit.to_sql()


def test_a_tree_of_a_bag(database):
    data = mixed_data(0)
    tree = bagging(formula_for("anova"), data, 2)[1]
    assert run(database, tree, data) == tree.predict(data).tolist()


def test_a_reestimated_tree_with_empty_nodes(database):
    data = mixed_data(0)
    fit = rpart(formula_for("anova"), data, cp=0).reestimate(mixed_data(1, rows=9))
    assert fit.frame.n.min() == 0
    assert run(database, fit, data) == fit.predict(data).tolist()


def test_awkward_names_and_levels(database):
    levels = [
        "O'Brien",
        '"; DROP TABLE t; --',
        "back\\",
        "\\' OR 1",
        "{0}%s",
        "größe\U0001f332",
        "a\x01",
    ]
    codes = np.arange(280) % 7
    data = pd.DataFrame(
        {
            'a "b" `c` {x} --': np.array(levels)[codes],
            "select": np.arange(280) * 0.1,
            "y": np.array(levels)[(codes + np.arange(280) // 140) % 7],
        }
    )
    fit = rpart("y ~ .", data)
    assert run(database, fit, data) == fit.predict(data, "class").tolist()


def test_codes_stored_as_numbers_match_levels_of_text(database):
    training = pd.DataFrame({"c": ["3"] * 20 + ["7"] * 20 + ["x"] * 30, "y": np.arange(70) // 20})
    for codes in ([3, 7, 9], [3.0, 7.0, np.nan]):
        assert_routes_alike(database, rpart("y ~ c", training), pd.DataFrame({"c": codes}))


@pytest.mark.parametrize("levels", [["FALSE", "TRUE"], ["False", "True"], ["false", "true"]])
def test_booleans_match_the_levels_that_spell_them(database, levels):
    fit = rpart("y ~ flag", {"flag": pd.Categorical(levels * 10), "y": [0, 1] * 10})
    new = pd.DataFrame({"flag": pd.array([True, False, None], "boolean")})
    assert run(database, fit, new) == fit.predict(new).tolist() == [1, 0, 0.5]


@pytest.mark.parametrize("new", [[3, 40, 7, 5], ["003", "040 ", "3", "007"]])
def test_codes_with_leading_zeros(database, new):
    codes = pd.Categorical(["003", "007", "040", "100", "100"] * 4)
    fit = rpart("y ~ code", {"code": codes, "y": codes.codes}, **IN_FULL)
    assert_routes_alike(database, fit, pd.DataFrame({"code": new}))


def test_rarer_spaces_and_letters_that_are_encoded_twice(database):
    fit = rpart("y ~ unit", {"unit": ["k\u03a9", "\u00c5", "m", "m"], "y": [1, 2, 3, 3]}, **IN_FULL)
    new = pd.DataFrame({"unit": ["k\u2126", "\u212b", "\u2004\u00c5\v", "k\u03a9\x85\u2028"]})
    assert run(database, fit, new) == fit.predict(new).tolist() == [1, 2, 2, 1]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/St_Johns", "Asia/Kolkata"])
@pytest.mark.parametrize("start", ["2024-10-26", "2024-11-02"])
def test_times_stored_with_their_own_offsets_as_the_clocks_change(database, zone, start):
    times = pd.date_range(start, periods=90, freq="30min", tz="UTC").tz_convert(zone)
    data = pd.DataFrame({"moment": times, "y": np.arange(90.0)})
    fit = rpart("y ~ moment", data, **IN_FULL)
    if database.dialect:
        assert_routes_alike(database, fit, data)
    else:
        with pytest.raises(ValueError, match="the term moment; pass the dialect="):
            fit.to_sql()


def test_a_format_1_model_with_two_spellings_of_a_level(database):
    fit = load(ROOT / "tests" / "storage" / "frozen" / "two_spellings.json")
    new = pd.DataFrame({"g": ["Bar ", "Bar", "Cafe\u0301", "Caf\u00e9", " Bar", "Cafe\u0301 "]})
    assert run(database, fit, new) == fit.predict(new).tolist() == [0, 1, 2, 3, 1, 3]


def test_a_tree_thirty_deep(database):
    random, x = np.random.default_rng(0), np.repeat(np.arange(40.0), 4)
    data = pd.DataFrame({"y": 4.0**x, "x": x, "z": x + random.normal(size=160) / 9, "w": -x})
    fit = rpart("y ~ .", data, cp=-1, minsplit=2, minbucket=2, xval=0)
    assert fit.frame.index.max() >= 2**30 and fit.frame.nsurrogate.max() == 2
    assert_routes_alike(database, fit, data.mask(random.random(data.shape) < 0.3))
    assert len(fit.to_sql()) < 250 * len(fit.frame)


@pytest.mark.parametrize("usesurrogate", [0, 2])
def test_a_full_tree_of_many_leaves(database, usesurrogate):
    names = np.array([f"level {n:03}" for n in range(512)])
    data = pd.DataFrame({"y": np.arange(512.0), "x": np.arange(512.0), "g": names})
    for name in "xg":
        fit = rpart(f"y ~ {name}", data, usesurrogate=usesurrogate, **IN_FULL)
        assert len(fit.frame) == 1023
        assert_routes_alike(database, fit, data.mask(data.y % 50 == 0)[::5])


def test_an_ordered_factor_costs_little_more_than_its_codes(database):
    random, codes = np.random.default_rng(0), np.repeat(np.arange(600), 8)
    levels = [f"L{code:04}" for code in random.permutation(600)]
    data = pd.DataFrame({"value_1_1": pd.Categorical.from_codes(codes, levels, True), "x": codes})
    data = data.assign(z=random.normal(size=len(data)), y=random.normal(size=600)[codes])
    ordered, numeric = (rpart(f"y ~ z + {x}", data, cp=0, xval=0) for x in ("value_1_1", "x"))
    sizes = [len(fit.to_sql(dialect=database.dialect)) for fit in (ordered, numeric)]
    assert sizes[0] < 1.5 * sizes[1]
    new = data[::37].astype({"value_1_1": object}).replace(levels[0], "L0300x")
    assert_routes_alike(database, ordered, new)


@pytest.mark.parametrize(
    ("before", "after"), [("", " + x"), ("(1 / ", " + a)"), ("(", " > 0 & (a > 0 | flag))")]
)
def test_a_terms_sql_grows_with_its_length(database, before, after):
    data, sizes = sql_cases.table(0, has_infinity=database.has_infinity), []
    for length in (10, 20):
        fit = rpart(f"y ~ I({before * length}x{after * length})", data, cp=0, maxdepth=2)
        sizes.append(len(fit.to_sql(dialect=database.dialect)))
    assert sizes[1] < 2.5 * sizes[0]
    assert_routes_alike(database, fit, data)


@pytest.mark.parametrize(
    "pair", [(1, 1 + 2**-52), (0.1, 0.1 + 2**-56), (1e308, np.inf), (-np.inf, -3), (0, 1e-300)]
)
def test_cuts_have_full_precision(database, pair):
    data = pd.DataFrame({"x": np.repeat(pair, 10), "y": [0] * 10 + [1] * 10})
    fit = rpart("y ~ x", data)
    assert_routes_alike(database, fit, data if database.has_infinity else data[np.isfinite(data.x)])


def test_values_have_full_precision(database):
    random = np.random.default_rng(0)
    data = pd.DataFrame({"x": range(1500), "y": np.sort(random.lognormal(sigma=2, size=1500))})
    fit = rpart("y ~ x", data, **IN_FULL)
    assert run(database, fit, data) == fit.predict(data).tolist()


@pytest.mark.parametrize("year", [1601, 1969, 2024, 9999])
def test_times_around_a_cut(database, year):
    start = np.datetime64(f"{year}-12-30T23:59:58", "us")
    training = pd.DataFrame({"t": start + np.repeat([0, 4], 10).astype("m8[s]"), "y": range(20)})
    micros = np.array([-(10**6), -40, -17, -1, 0, 1, 40, 10**6]) + 2 * 10**6
    assert_routes_alike(database, rpart("y ~ t", training), pd.DataFrame({"t": start + micros}))


@pytest.mark.parametrize("dialect", [None, "duckdb"])
@pytest.mark.parametrize("stored", ["DATE", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"])
def test_duckdbs_types_of_time(dialect, stored):
    days = pd.DataFrame({"t": pd.date_range("2024", periods=40), "y": np.arange(40) ** 2})
    fit = rpart("y ~ t", days.drop(range(1, 20, 2)), **IN_FULL)
    with databases.opened("duckdb") as database:
        database.store(days)
        database.cursor.execute(f"ALTER TABLE t ALTER t TYPE {stored}")
        assert database.select(fit.to_sql(dialect=dialect)) == fit.predict(days).tolist()


def test_standard_sql_reads_iso_times_with_a_t():
    data = pd.DataFrame(
        {"t": pd.date_range("2024", periods=48, freq="h"), "y": np.arange(48) // 20}
    )
    with databases.opened("sqlite") as database:
        database.store(data)
        assert database.select(rpart("y ~ t", data).to_sql()) == data.y.tolist()


def test_two_columns_of_text_are_compared_where_unicode_can_be_normalised(database):
    training, new = tables(database, 0)
    fit = rpart("y ~ I(town == other)", training, **IN_FULL)
    if database.dialect in ("duckdb", "postgres"):
        assert_routes_alike(database, fit, new)
    else:
        with pytest.raises(ValueError, match=r"the term I\(town == other\).*Unicode"):
            fit.to_sql(dialect=database.dialect)


def test_a_constant_of_the_callers(database):
    data, shift = mixed_data(0), -0.3  # noqa: F841
    assert_routes_alike(database, rpart("value ~ I((smooth - shift)^2)", data), data)


@pytest.mark.parametrize(
    "term",
    [
        "np.tanh(x)",
        "I(x.rank())",
        "wait",
        "as.numeric(town)",
        "as.numeric(hour)",
        "I(hour > day)",
        "factor(zoned)",
    ],
)
def test_a_term_that_sql_lacks_is_refused_by_name(term):
    data = sql_cases.table(0).assign(town=list("123") * 50)
    with pytest.raises(ValueError, match=f"cannot express the term {re.escape(term)};"):
        rpart(f"y ~ {term}", data, **IN_FULL).to_sql()


def test_bad_arguments(iris, monkeypatch):
    fit = rpart("Species ~ .", iris)
    with pytest.raises(ValueError, match=r"dialect must be one of .*'postgres'.*; got 'postgre'"):
        fit.to_sql(dialect="postgre")
    with pytest.raises(ValueError, match=r"level goes with type='prob'.*'setosa'.*got 'rose'"):
        fit.to_sql("prob", "rose")
    assert fit.to_sql(dialect="MariaDB") == fit.to_sql(dialect="mysql")
    monkeypatch.setitem(sys.modules, "sqlglot", None)
    assert fit.to_sql().startswith("CASE")
    assert fit.to_sql(dialect="mysql").startswith("CASE")
    with pytest.raises(ImportError, match=r"rpartpy\[sql\]"):
        fit.to_sql(dialect="spark")
