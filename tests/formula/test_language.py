"""What the generated expressions do not reach: dates, dtypes, responses, and the messages."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import patsy
import pytest

from rpartpy import load, rpart
from rpartpy.columns.frames import Table
from rpartpy.formula.design import build_design

NA, LONG = np.nan, 2**60
DATA = pd.DataFrame(
    {
        "y": [1.0, 2, 3, 4],
        "x": [1, 2, 4, NA],
        "single": np.float32([0.1, 0.2, 0.3, 0.4]),
        "byte": np.int8([100, 100, -100, 1]),
        "code": pd.array([LONG, LONG + 1, None, LONG + 2], "Int64"),
        "g": ["a", " a", "b", None],
        "digits": ["3", "1.5", "?", None],
        "f": pd.Categorical(list("uvuv")),
        "o": pd.Categorical(list("lhlm"), list("lmh"), ordered=True),
        "day": pd.to_datetime(["2020-01-01", "2020-01-03", None, "2020-02-01"]),
        "moment": pd.date_range("2020-01-01 23:00", periods=4, freq="30min", tz="Asia/Tokyo"),
    }
)
TREES = json.loads((Path(__file__).parent / "trees.json").read_text())


def design_of(formula, data=DATA):
    return build_design(formula, data, {f"np.{name}": each for name, each in vars(np).items()})


@pytest.mark.parametrize("formula", TREES)
def test_everyday_formulas_give_rs_trees(lowbwt, formula):
    """The trees are those of rpart 4.1.27, as trees.R records them."""
    frame, wanted = rpart(formula, lowbwt, xval=0).frame, TREES[formula]
    assert frame.index.tolist() == wanted["node"] and frame.n.tolist() == wanted["n"]
    np.testing.assert_allclose(frame.dev, wanted["dev"])
    np.testing.assert_allclose(frame.yval, wanted["yval"])


@pytest.mark.parametrize(
    ("term", "wanted"),
    [
        ("I(single > 0.1)", [1, 1, 1, 1]),
        ("I(single * 3)", DATA.single.astype(float) * 3),
        ("np.tanh(single)", np.tanh(DATA.single.astype(float))),
        ("I(byte + byte)", [200, 200, -200, 2]),
        ("np.square(byte)", [1e4, 1e4, 1e4, 1]),
        ("factor(code)", [0, 1, NA, 2]),
        (f"I(code == {LONG + 1})", [0, 1, NA, 0]),
        (f"I(code > {LONG + 1})", [0, 0, NA, 1]),
        (f"I(code %in% c({LONG + 1}, 5))", [0, 1, 0, 0]),
        ("factor(ifelse(y > 0, code, 0))", [0, 1, NA, 2]),
        ("I(code %% 2)", [0, 1, NA, 0]),
        ("factor(code %/% 2)", [0, 0, NA, 1]),
        ("as.character(code)", [0, 1, NA, 2]),
        ("interaction(code, f, drop = TRUE)", [0, 1, NA, 2]),
        ("I(g == 'a')", [1, 1, 0, NA]),
        ("I(g %in% c('a', NA))", [1, 1, 0, 1]),
        ("factor(g, exclude = NULL)", [0, 0, 1, 2]),
        ("I(digits == 3)", [1, 0, 0, NA]),
        ("as.numeric(digits)", [3, 1.5, NA, NA]),
        ("I(o >= 'm')", [0, 1, 0, 1]),
        ("I(day > '2020-01-02')", [0, 1, NA, 1]),
        ("I(day %in% c('2020-01-03'))", [0, 1, 0, 0]),
        ("as.numeric(day - as.Date('2019-12-31'))", [1, 3, NA, 32]),
        ("as.numeric(day)", [18262, 18264, NA, 18293]),
        ("as.numeric(moment - min(moment), units = 'hours')", [0, 0.5, 1, 1.5]),
        ("I(as.Date(moment) == '2020-01-02')", [0, 0, 1, 1]),
        ("I(moment < '2020-01-02')", [1, 1, 0, 0]),
        ("I(pmax(day, as.Date('2020-01-05')) == day)", [0, 0, NA, 1]),
        ("I(ifelse(x > 1, day, NA) > '2020-01-02')", [NA, 1, NA, NA]),
        ("I(1 < x <= 2)", [0, 1, 0, NA]),
        ("I(not x > 1 or y // 2 == 2)", [1, 0, 0, 1]),
        ("(x > 1)", [0, 1, 1, NA]),
        ("x %% 2", [1, 0, 0, NA]),
        ("np.where(x > 1, 1, 0)", [0, 1, 1, 0]),
        ("np.where((x != 2) & (y > 1), 1, 0)", [0, 0, 1, 1]),
        ("scale(y, center = 1, scale = 2)", [0, 0.5, 1, 1.5]),
        ("floor(log(y * 0 + 1000, 10))", [3] * 4),
        ("ceiling(log(y * 0 + 2^29, 2))", [29] * 4),
        ("round(y * 0 + 0.15, 1)", [0.1] * 4),
        ("cut(x, c(0, 1, 4), labels = FALSE)", [1, 2, 2, NA]),
    ],
)
def test_what_a_term_computes(term, wanted):
    np.testing.assert_array_equal(design_of(f"w ~ {term}", DATA.assign(w=0)).x[0], wanted)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("I(x + c(1, 2))", "one value"),
        ("I(g == c('a', 'b'))", "write %in%"),
        ("I(x %in% y)", "table must be a constant"),
        ("I(g + 1)", "arithmetic needs numbers.*'a'"),
        ("I(g & x)", "true or false"),
        ("I(day + 30)", r"dates and numbers.*as\.numeric"),
        ("as.Date(g)", "2024-03-31.*'a'"),
        ("I(code - min(code, na.rm = TRUE))", "floats can tell apart"),
        ("I(g > 1)", "cannot be compared"),
        ("I(f > 'u')", "no order"),
        ("I(o > 'huge')", "one of the levels"),
        ("ifelse(x > 1, f, 'none')", r"as\.character"),
        ("as.numeric(g)", r"as\.numeric\(factor"),
        ("as.numeric(moment - min(moment))", "units"),
        ("factor(g, labels = 1:3)", "labels must be 2"),
        ("factor(x, c(1, 1))", "distinct"),
        ("relevel(f, 'w')", "one of the levels"),
        ("cut(x, c(1, 1, 2))", "distinct"),
        ("cut(x, 1e9)", "from 2 to 100000"),
        ("cut(x, quantile(x))", "na.rm"),
        ("I(x %in% 1:1e12)", "at most 1000000"),
        ("I(" + "-" * 300 + "x)", "at most 200 deep"),
        ("I(" + "(0 < " * 20 + "x" + " < 1)" * 20 + ")", "join these comparisons"),
    ],
)
def test_a_refusal_names_its_cause(term, message):
    with pytest.raises((TypeError, ValueError), match=message):
        design_of(f"y ~ {term}")


@pytest.mark.parametrize("term", ["I(x / mean(x))", "I(x / np.median(x))"])
def test_a_missing_summary_is_warned_of(term):
    with pytest.warns(UserWarning, match="missing"):
        assert np.isnan(design_of(f"y ~ {term}").x).all()


def test_numbers_that_arrive_as_text_are_not_put_in_alphabetical_order():
    fit = rpart("y ~ I(a > b)", {"y": [0.0, 1] * 20, "a": [9, 10] * 20, "b": [10, 9] * 20})
    with pytest.raises(TypeError, match="expected numbers, as in the fit"):
        fit.predict({"a": ["10"], "b": ["9"]})


def test_long_codes_stay_apart_as_classes():
    data = pd.DataFrame({"code": [LONG] * 20 + [LONG + 1] * 20, "x": range(40)})
    for formula in ("factor(code) ~ x", "I(code) ~ x"):
        assert rpart(formula, data, method="class").predict(data, "class").tolist() == [*data.code]


def test_surv_with_a_start_and_a_stop():
    with pytest.warns(UserWarning, match="the 1 rows"):
        response = design_of("Surv(y, time2 = y * y, event = (x > 1) + 1) ~ f").response
    np.testing.assert_array_equal(response, [[NA, 1, 0], [2, 4, 1], [3, 9, 1], [4, 16, NA]])


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ("Surv(y, f)", "status must be.*f == 'v'"),
        ("Surv(y, y)", "status must be.*status == 4"),
        ("Surv(day, x > 1)", "a time must be.*Subtract"),
        ("Surv(y, x > 1, type = 'left')", "type must be"),
    ],
)
def test_surv_names_the_cause(response, message):
    with pytest.raises((TypeError, ValueError), match=message):
        design_of(f"{response} ~ single")


def test_surv_remembers_whether_its_times_were_durations():
    data = DATA.assign(wait=pd.to_timedelta(DATA.y, "D"))
    design = design_of("Surv(0, wait, y > 2) ~ f", data)
    assert design.encoder.has_duration_times and design.response[0, 1] == 86400
    assert not design_of("Surv(y, y > 2) ~ f").encoder.has_duration_times
    with pytest.raises(TypeError, match="must be a duration"):
        design.encoder.terms[0].evaluate(Table(data.assign(wait=data.y), "data"))


def test_the_coding_of_status_is_remembered(stagec):
    data = stagec.assign(status=stagec.pgstat + 1)
    censored = data[data.status == 1]
    fit = rpart("Surv(pgtime, status) ~ g2", data)
    (term,) = fit.description.encoder.terms
    assert not term.evaluate(Table(censored, "data"))[:, 1].any()


def test_a_model_description(iris):
    description = patsy.ModelDesc.from_formula("Species ~ np.log(Petal.Width) + Q('Sepal.Width')")
    description.rhs_termlist += [
        patsy.Term([patsy.LookupFactor("Petal.Length")]),
        patsy.Term([patsy.EvalFactor("Sepal.Length * 2")]),
    ]
    typed = "Species ~ np.log(Petal.Width) + Sepal.Width + Petal.Length + I(Sepal.Length * 2)"
    assert rpart(description, iris).splits.equals(rpart(typed, iris).splits)
    with pytest.raises(ValueError, match="interaction"):
        rpart(patsy.ModelDesc.from_formula("Species ~ Petal.Width * Sepal.Width"), iris)


def test_the_callers_constants_keep_their_types_in_a_file(tmp_path):
    def score(values, weights, allowed):
        return (values.isin(allowed | {0}) * weights.sum()).astype(float)

    weights, allowed = np.array([1.5, 2]), {1, 2}  # noqa: F841
    data = pd.DataFrame({"k": np.arange(60) % 5, "y": np.arange(60) % 5 < 3})
    fit = rpart("y ~ score(k, weights, allowed)", data)
    fit.save(tmp_path / "model.json")
    assert load(tmp_path / "model.json", [score]).predict(data).equals(fit.predict(data))


X, PATH = {"column": "x"}, {"constant": "made"}


def step(name, operands, **others):
    return {"call": name, "operands": operands, "options": [], "state": None, **others}


@pytest.mark.parametrize(
    "steps",
    [
        [X, PATH, step("to_csv", 2, form="method")],
        [X, step("__class__", 1, form="attribute")],
        [PATH, X, step("np.save", 2, form="function")],
        [X, PATH, step("open", 2)],
        [X, step("mean", 1)],
        [X, {"function": "np.tanh"}, step("np.tanh", 2, form="function")],
        [X, step("+", 2)],
        [X, X, step("sqrt", 2)],
        [X, X],
        [PATH],
    ],
)
def test_a_file_holds_only_the_language(steps, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "model.json"
    rpart("y ~ log(x)", {"x": range(1, 41), "y": range(40)}).save(path)
    state = json.loads(path.read_text())
    state["formula"]["predictors"][0]["steps"] = steps
    path.write_text(json.dumps(state))
    with pytest.raises(ValueError, match=r"damaged|pass functions"):
        load(path, {"np": np})
    assert list(tmp_path.iterdir()) == [path]
