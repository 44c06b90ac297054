"""`subset` and `weights` as text."""

import numpy as np
import pandas as pd
import pytest

from rpartpy import rpart
from rpartpy.fit.arguments import read_subset, read_weights
from rpartpy.formula.names import callers_namespace

DATA = pd.DataFrame(
    {
        "x": [-2.0, -1, 0, 1, 2, 3],
        "n": [1, 2, 3, 4, 5, 6],
        "arm": [1, 2, np.nan, 1, 2, np.nan],
        "g": ["ab", "b", "c1", "ab", "b", "c2"],
        "flag": [True, False] * 3,
        "two words": [0, 0, 1, 1, 2, 2],
        "day": pd.date_range("2020-01-30", periods=6),
        "zoned": pd.date_range("2020-01-30", periods=6, tz="Asia/Tokyo"),
        "wait": pd.to_timedelta(range(6), "h"),
        "size": pd.Categorical(list("slmslm"), list("sml"), ordered=True),
    },
    index=pd.Index([15, 14, 13, 12, 11, 10], name="id"),
)
limit, wanted, allowed, options = 1, ["ab", "c1"], {2, 3}, {"least": 2}
mask, positional, ids = (DATA.n > 4).sort_index(), np.arange(6), pd.Series([2, 5])


def chosen(query):
    return read_subset(query, DATA, (lambda: callers_namespace())()).tolist()


@pytest.mark.parametrize(
    "query",
    [
        "x > 0 and n < 6 or not flag",
        "x > 0 & n < 6 | g == 'b'",
        "~flag & (x >= 0)",
        "~(x > 0)",
        "0 < x <= 2",
        "x < -1",
        "n % 2 == 0 & n // 2 > 1",
        "2 * n % 4 == 0",
        "x ** 2 > 1_0 / 4",
        "g in ['ab', 'b']",
        "g not in ('ab', 'b')",
        "['b'] != g",
        "n in x",
        "g in @wanted",
        "n in @allowed",
        "n in @ids",
        "n.isin(@ids)",
        "x > @limit",
        "n > @options['least']",
        "@mask",
        "@mask | x < -1",
        "n > @positional * 2",
        "@DATA.n > 2",
        "`two words` == 1",
        "`two words`.between(1, 2)",
        "arm.isna()",
        "arm.notnull() == True",
        "arm == arm",
        "g.str.contains(r'\\d')",
        "g.str.startswith('a') | g.str.len() == 1",
        "g.str[0] == 'c'",
        "g > 'b'",
        "size >= 'm'",
        "day >= '2020-02-01'",
        "day.dt.month == 2",
        "wait > '2h'",
        "abs(x) > 1 & tanh(x) < 0.99",
        "x > x.mean()",
        "x > x.where(x > 0).min()",
        "x.rank() <= 2",
        "x.groupby(g).transform('max') == x",
        "flag",
        "x > x.loc[13]",
        "x == x.loc[x.idxmax()]",
        "flag & (x.index > 12)",
        "x.sort_values(ascending=False).cumsum().gt(4)",
        "x > 0  # the positive ones",
    ],
)
def test_a_pandas_query_chooses_what_pandas_does(query):
    by_pandas = DATA.eval(query, local_dict=globals(), engine="python")[DATA.index]
    assert 0 < by_pandas.sum() < 6
    assert chosen(query) == np.flatnonzero(by_pandas).tolist()


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("arm != 1", [1, 4]),
        ("!(arm == 1)", [1, 4]),
        ("not arm == 1", [1, 4]),
        ("arm != 1 | x > 2", [1, 4, 5]),
        ("!arm %in% 1", [1, 2, 4, 5]),
        ("is.na(arm) & n %% 2 == 0", [5]),
        ("n %in% 2:4 & x > limit - 1", [3]),
        ("x > median(x) & day < as.Date('2020-02-03')", [3]),
        ("zoned < '2020-02-01'", [0, 1]),
        ("day > pd.Timestamp('2020-02-02')", [4, 5]),
        ("g.str[:-1] == 'a'", [0, 3]),
        ("arm > NA", []),
    ],
)
def test_a_query_in_r(query, rows):
    assert chosen(query) == rows


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("n", "true or false"),
        ("", "true or false"),
        ("1 > 0", "a value for each of the 6 rows"),
        ("n = 1", "write =="),
        ("x > @typo", "no variable 'typo'"),
        ("g == c('ab', 'b')", "write %in%"),
        ("x[1] > 0", "indexing"),
        # pandas gives these a meaning of its own, so none may quietly get R's.
        ("x > x[x > 0].min()", "indexing"),
        ("x<-1", "write '< -'"),
        ("g == ['ab', 'b']", "write %in%"),
        ("g == @wanted", "write %in%"),
        ("'b' in g | x > 0", "write the column first"),
        ("index > 12", "must be a column"),
        ("id in [10, 15]", "must be a column"),
    ],
)
def test_what_is_no_query(query, message):
    with pytest.raises(ValueError, match=f"(?s)subset must be a query.*{message}"):
        chosen(query)


def test_a_number_is_not_read_as_a_date():
    with pytest.raises(TypeError, match="cannot be compared"):
        chosen("day > 20200201")


@pytest.mark.parametrize(
    ("text", "weights"),
    [
        ("two words", DATA["two words"]),
        ("1 / n", 1 / DATA.n),
        ("ifelse(flag, limit, 2)", [1, 2] * 3),
        ("n / sum(n)", DATA.n / 21),
    ],
)
def test_weights_are_a_column_or_an_expression(text, weights):
    np.testing.assert_allclose(read_weights(text, DATA, globals()), weights)
    assert rpart("x ~ n", DATA, weights=text).frame.wt[1] == pytest.approx(sum(weights))


@pytest.mark.parametrize("text", ["n.to_csv('{}')", "(n).to_csv('{}')", "str(n)", "'{}'[0]"])
def test_without_a_namespace_no_python_runs(text, tmp_path):
    with pytest.raises(ValueError, match=r"may not run Python|no function"):
        read_weights(text.format((tmp_path / "made").as_posix()), DATA, None)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("day", ["2024-03-10", "2024-11-03"])
def test_a_day_whose_midnight_is_skipped_or_repeated(day):
    hours = pd.date_range(day, periods=12, freq="h", tz="UTC").tz_convert("America/Havana")
    wanted = np.flatnonzero(hours.strftime("%Y-%m-%d") == day).tolist()
    assert read_subset(f"t >= '{day}'", pd.DataFrame({"t": hours}), None).tolist() == wanted
