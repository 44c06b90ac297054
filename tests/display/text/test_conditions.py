"""Conditions as text: they are true of the rows, in pictures and in rules."""

import json
import operator
import pickle
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rpartpy import Method, load, rpart

from ...support import ROOT, formula_for, mixed_data

SIGNS = {"<": operator.lt, "≤": operator.le, ">": operator.gt, "≥": operator.ge, "=": operator.eq}
RANDOM = np.random.default_rng(0)
COLUMNS = {
    "years": np.repeat(np.arange(2005, 2017), 5),
    "longitudes": -122.44 + np.arange(40) / 1000,
    "dates as numbers": 20230301 + np.arange(40),
    "epoch microseconds": 1.7e15 + np.arange(40),
    "beyond whole floats": 1e17 + 64 * np.arange(40),
    "tenths": np.arange(40) / 10,
    "single precision": np.float32(0.7 + np.arange(40) * 1e-5),
    "adjacent floats": 1 + np.arange(40) * np.spacing(1.0),
    "tiny": 1e-30 * (1 + np.arange(40) * 1e-7),
    "crowded": np.sort(RANDOM.normal(1000, 0.01, 400)),
    "negative whole": np.arange(40) - 30,
    "with infinities": np.r_[[-np.inf] * 10, np.arange(20), [np.inf] * 10],
}


def steps(x):
    return pd.DataFrame({"x": x, "y": np.repeat([0.0, 5, 20, 22], len(x) // 4)})


def halves(x):
    return rpart("y ~ x", {"x": x, "y": np.repeat([0.0, 1], len(x) // 2)})


def conditions(fit, **options):
    """Those drawn on the branches, in the order of the frame's nodes below the root."""
    texts = (" ".join(each.get_text().split()) for each in fit.plot(fancy=True, **options).texts)
    return [text for text in texts if re.match("x[ :]", text)]


def holds(condition, x):
    _, sign, value = condition.split()
    return SIGNS[sign](x.astype(float), float(value))


def as_given(fit):
    return fit


def restored(fit):
    return pickle.loads(pickle.dumps(fit))


def without_neighbours(fit):
    """As a tree of a bag is, or one from a file of format 1."""
    return replace(fit, training=None)


@pytest.mark.parametrize("state", [as_given, restored, without_neighbours])
@pytest.mark.parametrize("column", COLUMNS)
def test_conditions_and_rules_select_their_own_rows(column, state):
    data = steps(COLUMNS[column])
    grown = rpart("y ~ x", data, cp=0)
    fit, reached = state(grown), {1: np.ones(len(data), bool)}
    for node, condition in zip(fit.frame.index[1:], conditions(fit, digits=1), strict=True):
        reached[node] = reached[node // 2] & holds(condition, data.x)
    assert [rows.sum() for rows in reached.values()] == fit.frame.n.tolist()
    exact = data.astype(float)
    for node, rule in fit.rules(digits=1).rule.items():
        assert (exact.eval(rule, engine="python") == (grown.where == node)).all()
    assert len(reached) == 7


def test_a_cut_has_no_more_digits_than_it_needs():
    x = np.r_[np.linspace(0, 1.23456789, 20), np.linspace(2.3456789, 3, 20)]
    assert conditions(halves(x)) == conditions(restored(halves(x))) == ["x < 1.79", "x ≥ 1.79"]
    assert conditions(halves(x + 100.5), digits=2) == ["x < 102", "x ≥ 102"]
    assert halves(x).rules().rule.tolist() == ["x < 1.790123", "x >= 1.790123"]


def test_only_a_nodes_own_rows_are_its_cuts_neighbours():
    """The midpoint of 0.1 and 0.2 is a hair above the 0.15 that the other group holds."""
    data = {"g": np.repeat(["a", "b"], 40), "x": np.repeat([0.1, 0.2, 0.15, 0.15], 20)}
    fit = rpart("y ~ g + x", data | {"y": np.repeat([0, 5, 50, 50], 20)}, cp=0)
    assert conditions(fit) == ["x < 0.15", "x ≥ 0.15"]
    assert conditions(without_neighbours(fit)) == ["x ≤ 0.15", "x > 0.15"]


def test_a_file_of_format_1_has_short_conditions():
    rules = " ".join(load(ROOT / "tests" / "storage" / "frozen" / "anova.json").rules().rule)
    assert re.search("[<>]", rules) and not re.search("0{8}|9{8}", rules)


def test_rs_printouts_keep_rs_digits():
    assert halves(np.repeat([2010, 2011], 20)).labels() == ["root", "x< 2010", "x>=2010"]


@pytest.mark.parametrize(
    ("x", "wanted"),
    [
        (np.repeat([0, 1], 20), ["x = 0", "x = 1"]),
        (np.repeat([-1.0, 1.0], 20), ["x = -1", "x = 1"]),
        (np.repeat([False, True], 20), ["x = False", "x = True"]),
        (np.repeat([1, 2, 3, 9], 10), ["x ≤ 2", "x ≥ 3"]),
        (np.repeat([0, 0, 1, 4], 10), ["x = 0", "x ≥ 1"]),
        (np.repeat([-1, 0, 1, 4], 10), ["x ≤ 0", "x ≥ 1"]),
        (np.repeat([0.5, 1, 2, 3], 10), ["x < 1.5", "x ≥ 1.5"]),
        (np.repeat(["<=20", "<=20", "20-50", ">50"], 10), ["x: <=20", "x: 20-50, >50"]),
        (np.repeat(["a, b", "c", "d", "d"], 10), ['x = "a, b", c', "x = d"]),
        (pd.Categorical(np.repeat(range(10), 4), ordered=True), ["x: 0 to 4", "x: 5 to 9"]),
        (pd.date_range("2021-03-01", periods=40), ["x < 2021-03-21", "x ≥ 2021-03-21"]),
    ],
)
def test_conditions_read_as_a_person_would_write_them(x, wanted):
    assert conditions(halves(x)) == conditions(restored(halves(x))) == wanted


@pytest.mark.parametrize(
    ("term", "rules", "drawn"),
    [
        ("(x > 19)", ["x <= 19", "x > 19"], ["x ≤ 19", "x > 19"]),
        ("I(x>=20)", ["x < 20", "x >= 20"], ["x < 20", "x ≥ 20"]),
        ("I(x %/% 20 == 1)", ["x %/% 20 != 1", "x %/% 20 == 1"], ["x %/% 20 ≠ 1", "x %/% 20 = 1"]),
        ("I(x > 19 & x < 99)", ["not (x > 19 & x < 99)", "x > 19 & x < 99"], None),
        ("I(x > 19 | x < 0)", ["not (x > 19 | x < 0)", "(x > 19 | x < 0)"], None),
        ("xor(x %/% 20 != 0, FALSE)", ["not ({})", "{}"], None),
        ("is.na(sqrt(19 - x))", ["{} = False", "{} = True"], None),
    ],
)
def test_a_logical_term_reads_as_itself_or_its_opposite(term, rules, drawn):
    fit = rpart(f"y ~ {term}", {"x": np.arange(40), "y": np.repeat([0.0, 1], 20)})
    rules = [rule.format(term) for rule in rules]
    assert fit.rules().rule.tolist() == fit.leaves().rule.tolist() == rules
    texts = {" ".join(each.get_text().split()) for each in fit.plot(fancy=True).texts}
    assert texts >= set(drawn or rules)
    assert "< 0.5" in str(fit)


def test_a_name_given_to_a_logical_term_is_not_taken_for_its_comparison():
    fit = rpart("y ~ I(x > 19)", {"x": np.arange(40), "y": np.repeat([0.0, 1], 20)})
    assert conditions(fit, names={"I(x > 19)": "x is old"}) == [
        "x is old = False",
        "x is old = True",
    ]
    assert conditions(fit, names={"I(x > 19)": "x high (> 19)"}) == ["x high (> 19)"]
    assert conditions(fit, names={"x": "x in years"}) == ["x in years ≤ 19", "x in years > 19"]


def test_a_long_list_of_levels_gives_way_to_the_short_one():
    x = [f"hospital {code:02}" for code in np.r_[np.arange(40), [99] * 40]]
    assert conditions(halves(x)) == ["x ≠ hospital 99", "x = hospital 99"]


def test_an_ordered_factor_lists_only_the_levels_that_can_arrive():
    x = pd.Categorical(np.repeat(list("abcd"), 10), ordered=True)
    drawn = conditions(rpart("y ~ x", steps(x), cp=0))
    assert drawn == ["x = a, b", "x = a", "x = b", "x = c, d", "x = c", "x = d"]


def test_a_rule_keeps_a_level_with_a_sign_apart():
    assert halves(np.repeat(["<=20", "big"], 20)).rules().rule.tolist() == [
        "x in {<=20}",
        "x = big",
    ]


@pytest.mark.parametrize("state", [as_given, restored, without_neighbours])
@pytest.mark.parametrize("zone", [None, "Asia/Tokyo", "-03:30"])
@pytest.mark.parametrize("step", ["7h", "13s", "1ms", "1us"])
def test_a_time_is_true_in_its_columns_zone(step, zone, state):
    x = pd.date_range("2024-03-01 10:00:00.25", periods=40, freq=step, tz=zone)
    fit = state(halves(x))
    for text in conditions(fit)[0], fit.rules().rule.iloc[0]:
        assert (x < pd.Timestamp(text.removeprefix("x < "), tz=zone)).sum() == 20


def test_a_time_has_no_finer_unit_than_it_needs():
    x = pd.date_range("2024-03-01 10:00:07.123456", periods=40, freq="2h")
    assert conditions(halves(x))[0] == "x < 2024-03-03 01:00:00"


@pytest.mark.parametrize(
    ("start", "zone", "wanted"),
    [("9999-10-01", None, "9999-10-21"), ("2018-10-15", "America/Sao_Paulo", "2018-11-04")],
)
def test_whole_days_read_as_days_where_clocks_are_awkward(start, zone, wanted):
    """São Paulo had no midnight on the day that is wanted."""
    days = pd.DatetimeIndex(np.datetime64(start, "us") + np.arange(40) * np.timedelta64(1, "D"))
    fit = halves(days.tz_localize(zone, nonexistent="shift_forward"))
    assert conditions(fit)[0] == fit.rules().rule.iloc[0] == f"x < {wanted}"


def test_a_duration_reads_as_one():
    assert conditions(halves(pd.to_timedelta(np.arange(40), "D")))[0] == "x < 19 days 12:00:00"


def test_an_hour_that_comes_twice_shows_its_offset():
    x = pd.date_range("2024-10-26 21:00", periods=40, freq="10min", tz="UTC")
    assert conditions(halves(x.tz_convert("Europe/London")))[0] == "x < 2024-10-27 01:15:00+01:00"


def test_a_reestimated_trees_conditions_are_true_of_the_new_rows():
    fit = halves(np.repeat([0, 1], 20))
    assert conditions(fit.reestimate({"x": [1, 1], "y": [0, 1]})) == ["x = 0", "x = 1"]
    assert conditions(fit.reestimate({"x": [0, 2], "y": [0, 1]})) == ["x = 0", "x ≥ 1"]
    assert conditions(fit.reestimate({"x": [0.4, 1], "y": [0, 1]})) == ["x < 0.5", "x ≥ 0.5"]


@pytest.mark.parametrize("values", [(111111.25, 222222.5), (111111, 222223)])
def test_a_file_does_not_hold_a_cuts_neighbours(values, tmp_path):
    halves(np.repeat(values, 20)).save(tmp_path / "tree.json")
    assert not re.search("111111|22222", (tmp_path / "tree.json").read_text())


@pytest.mark.parametrize(
    "row",
    [[2, 1, True, True], [1, 0, True, True], [1, 1, 1, True], [1, 1, True, True, 1, 2], [1, 1]],
)
def test_a_damaged_cut_is_refused(row, tmp_path):
    path = tmp_path / "tree.json"
    halves(np.repeat([0, 1], 20)).save(path)
    state = json.loads(path.read_text())
    assert state["cuts"] == [[1, 1, True, True, 0, 1]]
    path.write_text(json.dumps(state | {"cuts": [row]}))
    with pytest.raises(ValueError, match="damaged"):
        load(path)


def test_shares_follow_the_weights():
    data = pd.DataFrame({"x": range(40), "y": [0.0] * 20 + [1.0] * 20, "w": [1] * 20 + [3] * 20})
    assert rpart("y ~ x", data, weights="w").rules().share.tolist() == [0.25, 0.75]


@pytest.mark.parametrize("parms", [None, {"prior": [0.2, 0.3, 0.5]}, {"loss": 9 - 9 * np.eye(3)}])
def test_rules_give_the_probability_of_the_predicted_class(iris, parms):
    fit = rpart("Species ~ Sepal.Length", iris, parms=parms)
    rules, probabilities = fit.rules().loc[fit.where], fit.predict(iris, "prob")
    wanted = [probabilities.at[row, name] for row, name in zip(iris.index, rules.prediction)]
    assert rules.probability.tolist() == wanted and min(wanted) < 0.9


def test_named_values_name_the_columns_of_rules():
    method = Method.from_sums(
        lambda y, wt, parms: wt[:, None] * np.column_stack([np.ones(len(y)), y, y**2]),
        lambda sums, parms: np.array([sums[1] / sums[0], sums[1]]),
        lambda sums, parms: sums[2] - sums[1] ** 2 / sums[0],
        names=["average", "total"],
    )
    rules = rpart("y ~ x", {"x": range(40), "y": [1] * 20 + [2] * 20}, method=method).rules()
    assert rules[["average", "total"]].to_numpy().tolist() == [[1, 20], [2, 40]]


@pytest.fixture
def fit(cars):
    return rpart("Price ~ .", cars, cp=0.001)


def test_labels_of_both_sides(fit):
    assert fit.labels(minlength=0, collapse=False).loc[1].tolist() == [
        "Compact,Small,Sporty,Van",
        "Large,Medium",
    ]


def test_rules_merge_conditions_and_cover_each_row_once():
    data = mixed_data(0, missing=0)
    fit = rpart(formula_for("anova"), data, cp=0.002)
    rules = fit.rules()
    assert (
        rules.rule.str.contains(r"\d <= smooth < ").any()
        and rules.rule.str.count("smooth").max() == 1
    )
    for node, rule in rules.iterrows():
        tests = [data[name].between(*ends, "left") for name, ends in rule.bounds.items()]
        tests += [data[name].isin(levels) for name, levels in rule.levels.items()]
        assert (np.all(tests, axis=0) == (fit.where == node)).all()
        assert (rule.n, rule.prediction) == (fit.frame.n[node], fit.frame.yval[node])


def test_a_printout_can_go_to_a_file(fit, tmp_path):
    fit.print(file=tmp_path / "tree.txt")
    assert (tmp_path / "tree.txt").read_text() == f"{fit}\n"


def test_a_summary_writes_a_cut_of_dates_as_a_date(capsys):
    data = {"y": [0] * 20 + [1] * 20, "day": pd.date_range("2024-01-01", periods=40, freq="2D")}
    rpart("y ~ day", data).summary()
    assert "2024-02-09" in capsys.readouterr().out


def test_the_cp_table_of_a_reestimated_tree_keeps_its_own_root(fit, cars, capsys):
    fit.printcp()
    grown = capsys.readouterr().out
    fit.reestimate(cars[:50]).printcp()
    assert capsys.readouterr().out == grown
