"""Levels match however they were typed or read, and a saved model shows only those it needs."""

import io
import json
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from rpartpy import load, rpart
from rpartpy.columns.levels import NO_LEVEL, Withheld, factorize_column, find_levels
from rpartpy.columns.variables import Variable, note_held_levels, withhold_levels
from rpartpy.storage.variables import read_variable, write_variable

pytestmark = pytest.mark.filterwarnings("error")

ARROW = "string[pyarrow]"
TEXT_DTYPES = [object, "string[python]", ARROW, "category"]
CLEAN = ["Caf\u00e9 Noir", "Bar", "Inn"]
VARIANTS = [
    "Cafe\u0301 Noir",
    " Caf\u00e9 Noir",
    "Caf\u00e9 Noir\t",
    "Caf\u00e9  Noir",
    "Caf\u00e9\xa0Noir",
    "\ufeffCafe\u0301 \r\nNoir\u3000",
]


def by_level(levels, copies=30, dtype=None):
    values = pd.Series([level for level in levels for _ in range(copies)], dtype=dtype)
    return pd.DataFrame({"g": values, "y": np.repeat(np.arange(len(levels)) ** 2.0, copies)})


def predictions(fit, values, dtype=None):
    return fit.predict({"g": pd.Series(values, dtype=dtype)}).tolist()


@pytest.mark.parametrize("formula", ["y ~ g", "y ~ factor(g)", "g ~ y"])
@pytest.mark.parametrize("dtype", TEXT_DTYPES)
def test_variant_spellings_give_the_clean_tree(formula, dtype):
    clean, typed = by_level(CLEAN), by_level(CLEAN)
    typed.loc[: len(VARIANTS) - 1, "g"], typed.loc[85:, "g"] = VARIANTS, " Inn"
    typed = typed.astype({"g": dtype})
    if dtype == "category":
        typed["g"] = typed.g.cat.reorder_categories(sorted(typed.g.unique(), key=str.strip))
    fit = rpart(formula, clean)
    assert str(rpart(formula, typed)) == str(fit)
    assert fit.predict(typed).equals(fit.predict(clean))


def test_a_level_is_shown_in_its_commonest_spelling():
    data = by_level(["b ", "a", "c"])
    data.loc[:9, "g"], data.loc[30:44, "g"] = "b", " a"
    fit = rpart("g ~ y", data)
    assert fit.ylevels.tolist() == ["a", "b ", "c"]
    assert predictions(rpart("y ~ g", data), ["b", "b ", "  b", "a "]) == [0, 0, 0, 1]


def test_an_ordered_factor_keeps_its_order_when_spellings_merge():
    levels = ["low", "high ", "mid", "mid ", "high"][::-1]
    values = pd.Categorical(["low", "mid ", "mid", "mid", "high"] * 9, levels, ordered=True)
    assert rpart("g ~ x", {"g": values, "x": range(45)}).ylevels.tolist() == ["high", "mid", "low"]


@pytest.mark.parametrize("is_shared", [True, False])
def test_a_long_column_of_objects(is_shared):
    codes = np.random.default_rng(0).integers(4, size=5000)
    names = np.array(["north", "south", "west", None], object)[codes]
    names = names if is_shared else np.array([name and name[0] + name[1:] for name in names])
    names[-1], codes[-1] = "".join(["we", "st"]), 2
    data = pd.DataFrame({"g": pd.Series(names, dtype=object), "y": codes}).query("y < 3")
    assert rpart("y ~ g", data).predict(data).tolist() == data.y.tolist()


@pytest.mark.parametrize("dtype", TEXT_DTYPES)
@pytest.mark.parametrize("formula", ["y ~ g", "g ~ y"])
def test_levels_that_differ_by_case_stay_apart_and_are_named(formula, dtype):
    data = by_level(["Yes", "yes ", "No"], dtype=dtype)
    with pytest.warns(UserWarning, match=r"'g' has .*case.*\['Yes', 'yes '\]") as caught:
        fit = rpart(formula, data)
    assert len(fit.frame) == 5 and [each.filename for each in caught] == [__file__]


@pytest.mark.parametrize("other", ["USA.", "\uff35\uff33\uff21"])
def test_other_look_alikes_are_named_too(other):
    with pytest.warns(UserWarning, match=other):
        rpart("y ~ g", by_level(["USA", other, "."]))


def test_an_exact_match_comes_first():
    levels = ["Bar ", "Bar", "Cafe\u0301", " Cafe\u0301", 3, "3"]
    values = np.array(["Bar ", "Bar", " Bar", " Cafe\u0301", "Caf\u00e9", "3", "bar", None], object)
    assert find_levels(values, levels).tolist() == [0, 1, 1, 3, 2, 5, NO_LEVEL, NO_LEVEL]


@pytest.mark.parametrize(
    ("training", "new"),
    [
        (["3", "7", "?"], [3, 7]),
        (["3", "7", "?"], [3.0, 7.0]),
        (["3", "7", "?"], [Decimal(3), Decimal("7.0")]),
        (["3.0", " 7.50", "?"], [3, 7.5]),
        (["3", "7.0", "?"], ["3.0", "7"]),
        (["003", "070", "n/k"], [3, 70]),
        ([3, 7, 9], ["3", " 7 "]),
        ([3, 7, 9], ["3.0", "07"]),
        ([3, 7, 9], [3, "7"]),
        ([0.1, 7.0, 9.0], ["0.1", "7"]),
        ([True, False], ["TRUE", "false"]),
        (["TRUE", "FALSE", "?"], [True, False]),
        (pd.to_datetime(["2020-01-01", "2021-01-01"]), ["2020-01-01", "2021-01-01"]),
        (pd.interval_range(0, 3), ["(0, 1]", "(1, 2]"]),
    ],
)
def test_a_code_is_one_level_as_text_or_as_a_value(training, new):
    assert predictions(rpart("y ~ factor(g)", by_level(training)), new) == [0, 1]
    assert predictions(rpart("y ~ g", by_level(training, dtype="category")), new) == [0, 1]


def test_codes_from_two_files_are_one_level_in_the_fit():
    files = "g,y\n" + "3,0\n7,1\n" * 20 + "x,1\n", "g,y\n" + "3,0\n7,1\n" * 20 + ",1\n"
    data = pd.concat(pd.read_csv(io.StringIO(text)) for text in files)
    assert rpart("y ~ g", data).labels()[1:] == ["g=a", "g=bc"]


def test_a_loose_match_is_never_a_guess():
    fit = rpart("y ~ g", by_level(["01", "001", "1.10", "x"]))
    for value in (1, "1", "1.1"):
        with pytest.warns(UserWarning, match="never saw"):
            predictions(fit, [value])


@pytest.mark.parametrize("dtype", ["int64", "Int64", "uint64", object, "int64[pyarrow]"])
def test_long_integers_stay_distinct_as_levels(dtype):
    codes = [2**60, 2**60 + 1, 2**60 + 2]
    fit = rpart("y ~ factor(g)", by_level(codes, dtype=dtype))
    assert predictions(fit, [codes[1], codes[2], None], "Int64")[:2] == [1, 4]
    assert predictions(fit, [codes[1], None], object)[0] == 1
    assert predictions(fit, list(map(str, codes))) == [0, 1, 4]
    with pytest.raises(ValueError, match="has lost its last digits"):
        predictions(fit, [float(codes[1])])


@pytest.mark.parametrize("others", [0, 12])
@pytest.mark.parametrize(
    ("least", "dtype"), [(2**53, "int64"), (-(2**60), "Int64"), (2**63, "uint64"), (2**70, object)]
)
def test_integers_that_floats_would_merge_are_refused_as_numbers(least, dtype, others):
    data = by_level([least, least + 1], dtype=dtype).assign(**{f"x{n}": 0 for n in range(others)})
    with pytest.raises(ValueError, match=f"'g' must hold integers .* got {least} and {least + 1}"):
        rpart("y ~ .", data)
    apart = by_level([least, least + 2**20], dtype=dtype)
    assert rpart("y ~ g", apart).predict(apart).tolist() == apart.y.tolist()


def test_only_levels_that_rows_hold_or_ranks_need_are_shown():
    levels = ("a", "b", "c")
    variables = [Variable(kind, levels) for kind in ("factor", "ordered", "factor", "ordered")]
    x = np.tile([0, 1, 2, np.nan], (4, 1))
    shown = withhold_levels(note_held_levels(variables, x, np.array([0, 2, 3])), {0, 1})
    states = json.loads(json.dumps(list(map(write_variable, shown))))
    assert [state[1] for state in states] == [["a", None, "c"], [*levels], [None] * 3, [None] * 3]
    assert list(map(read_variable, states)) == shown
    assert shown[0].levels[1] == Withheld(1) and shown[1].unheld == {1}


def test_a_level_held_only_by_the_last_row_is_held():
    x = np.append(np.zeros(9000), 1)[None]
    (noted,) = note_held_levels([Variable("factor", ("a", "b", "c"))], x, np.arange(9001))
    assert noted.unheld == {2}


def test_a_restored_model_matches_variants(tmp_path):
    rpart("y ~ g", by_level(CLEAN)).save(tmp_path / "model.json")
    assert predictions(load(tmp_path / "model.json"), VARIANTS) == [0] * len(VARIANTS)


@pytest.mark.parametrize("dtype", [object, "category"])
def test_a_level_in_no_training_row_is_warned_of(dtype):
    data = by_level(list("abc"), dtype=dtype)
    fit = rpart("y ~ g", data, subset=data.g != "c")
    assert fit.predict(data[:60]).tolist() == data.y[:60].tolist()
    for each in (fit, pickle.loads(pickle.dumps(fit))):
        with pytest.warns(UserWarning, match=r"routed as missing: 'g' has \['c'\]"):
            assert predictions(each, ["c"]) == predictions(each, [None])


def test_an_ordered_level_in_no_training_row_keeps_its_rank():
    data = by_level(list("abc"), dtype=pd.CategoricalDtype(list("abcd"), ordered=True))
    fit = pickle.loads(pickle.dumps(rpart("y ~ g", data)))
    with pytest.warns(UserWarning, match=r"missing: 'g' has \['e'\].* order: 'g' has \['d'\]"):
        assert predictions(fit, ["d", "e"])[0] == 4


def test_a_saved_model_shows_no_level_that_it_can_do_without(tmp_path, capsys):
    data = by_level(["Aston", "Brill", "Chard", "Hidden"]).assign(email="me@example.org")
    data.loc[0, "email"], data.loc[90:, "y"] = "you@example.org", np.nan
    fit = rpart("y ~ g + email", data, maxcompete=0, maxsurrogate=0)
    fit.save(tmp_path / "model.json")
    for content in ((tmp_path / "model.json").read_bytes(), pickle.dumps(fit)):
        assert b"Brill" in content and b"Hidden" not in content and b"example.org" not in content
    restored, summaries = load(tmp_path / "model.json"), []
    for each in (fit, restored):
        each.summary()
        summaries.append(capsys.readouterr().out)
    assert "splits as  LLR-" in summaries[0] and summaries[1] == summaries[0]
    pd.testing.assert_frame_equal(restored.splits, fit.splits)
    pd.testing.assert_frame_equal(restored.xpred(data=data[:90]), fit.xpred())


LONG_CODES = [2**60] * 30 + [2**60 + 1] * 30 + [None]


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pa.table,
        pl.DataFrame,
        lambda data: data | {"g": [code and Decimal(code) for code in data["g"]]},
    ],
)
def test_long_integers_with_a_gap_stay_distinct_in_any_table(make):
    data = make({"g": LONG_CODES, "y": [0.0] * 30 + [1.0] * 31})
    assert rpart("y ~ factor(g)", data).predict(data).tolist()[29:31] == [0, 1]
    with pytest.raises(ValueError, match="floats can tell apart"):
        rpart("y ~ g", data)


def test_long_integers_among_fractions_are_not_merged():
    with pytest.raises(ValueError, match="floats can tell apart"):
        rpart("y ~ factor(g)", {"g": [*LONG_CODES, 1.5], "y": range(62)})


def test_a_categorical_that_holds_a_code_as_a_number_and_as_text():
    codes = pd.Categorical([3] * 20 + ["3"] * 30 + ["b"] * 30)
    fit = rpart("y ~ g", {"g": codes, "y": [0.0] * 50 + [1.0] * 30})
    assert fit.splits.left.tolist() == [("3",)]
    assert predictions(fit, [3, "3", "b"], object) == [0, 0, 1]


def test_a_polars_enum_keeps_its_order():
    grades = ["low", "mid", "high"]
    y = pl.Series(grades[::-1] * 20, dtype=pl.Enum(grades))
    fit = rpart("y ~ x", pl.DataFrame({"y": y, "x": range(60)}), method="ordinal")
    assert fit.ylevels.tolist() == grades


def test_a_level_that_na_action_replaces_in_every_row_is_warned_of():
    data = by_level(list("abc"), dtype=object)
    fit = rpart("y ~ g", data, na_action=lambda rows: rows.assign(g=rows.g.where(rows.g != "c")))
    with pytest.warns(UserWarning, match=r"routed as missing: 'g' has \['c'\]"):
        predictions(fit, ["c"])


@pytest.mark.parametrize("dtype", [object, "string[python]", ARROW])
@pytest.mark.parametrize("first", [["b"], [None]])
def test_text_is_factorized_alike_however_it_is_stored(dtype, first):
    texts = [*first, *["b", "", "\u00e9" * 20, None, "a"] * 100]
    values = pd.Series(texts, dtype=dtype).array
    for step in (1, -2):
        column = factorize_column(values[::step], "x")
        assert sorted(column.distinct) == ["", "a", "b", "\u00e9" * 20]
        assert column.recode(column.distinct, None).tolist() == texts[::step]


def test_an_enum_in_a_dict_of_columns_keeps_its_order():
    grades = ["low", "mid", "high"]
    y = pl.Series([*grades[::-1] * 20, None], dtype=pl.Enum(grades))
    for column in (y, pa.array(y.to_pandas())):
        fit = rpart("y ~ x", {"y": column, "x": range(61)}, method="ordinal")
        assert fit.ylevels.tolist() == grades
        assert fit.frame.n[1] == 60
