"""Survival curves: against a slow estimate, and through everything that can happen to a tree."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from rpartpy import Method, bagging, cross_predict, datasets, load, rpart, survival_curves

from ..support import PREDICTORS, assert_same_tree, formula_for, mixed_data

FORMULA = formula_for("exp")
START_STOP = f"Surv(entry, time, died) ~ {' + '.join(PREDICTORS)}"
TIMES = [0, 0.05, 0.3, 1, 2.5, 100]


def kaplan_meier(rows, times):
    """Straight from the definition."""
    rows = rows[rows.weight > 0]
    entry, curve = rows.get("entry", 0), np.ones(len(times))
    for time in rows.time[rows.died == 1].unique():
        events = rows.weight[(rows.time == time) & (rows.died == 1)].sum()
        at_risk = rows.weight[(entry < time) & (rows.time >= time)].sum()
        curve[np.array(times) >= time] *= 1 - events / at_risk
    return np.where((np.array(times) > rows.time.max()) & (curve > 0), np.nan, curve)


def rows_under(data, nodes, node):
    shifts = np.frexp(nodes)[1] - int(node).bit_length()
    return data[(shifts >= 0) & (nodes.to_numpy() >> shifts.clip(0) == node)]


def assert_predicts_kaplan_meier(fit, data):
    nodes, predicted = fit.predict(data, "node"), fit.predict(data, "survival", times=TIMES)
    assert nodes.nunique() > 2
    for node in nodes.unique():
        wanted = kaplan_meier(rows_under(data, nodes, node), TIMES)
        np.testing.assert_allclose(predicted[nodes == node].iloc[0], wanted, 1e-10, 1e-14)


def with_entry(data):
    return data.assign(entry=data.time * np.random.default_rng(0).random(len(data)) ** 3)


def restored(fit):
    return pickle.loads(pickle.dumps(fit))


def cohort(rows, seed=0):
    """Continuous times, and hazards that differ a hundredfold."""
    random = np.random.default_rng(seed)
    x = random.random((rows, 2))
    event, censoring = random.exponential(np.exp(-5 * x[:, 0])), random.exponential(0.5, rows)
    columns = {"time": np.minimum(event, censoring), "died": (event < censoring) * 1}
    return pd.DataFrame({**columns, "x": x[:, 0], "z": x[:, 1]})


@pytest.mark.parametrize("usesurrogate", [0, 2])
@pytest.mark.parametrize("formula", [FORMULA, START_STOP])
def test_each_row_gets_the_curve_of_its_node(formula, usesurrogate):
    data = mixed_data(1, 300, missing=0.2)
    data["weight"] *= data.fold > 0
    data = with_entry(data) if formula == START_STOP else data
    fit = rpart(formula, data, weights="weight", usesurrogate=usesurrogate, cp=0.005)
    assert (fit.frame.loc[fit.where, "var"] != "<leaf>").any() == (usesurrogate == 0)
    for tree in (fit, restored(fit)):
        assert_predicts_kaplan_meier(tree, data)
        assert_predicts_kaplan_meier(tree.prune(nsplit=4), data)
        assert_predicts_kaplan_meier(restored(tree.snip_rpart(2)), data)


def test_curves_are_made_only_when_asked_for():
    fit = rpart(FORMULA, mixed_data(0))
    str(fit), fit.predict(), fit.prune("min")
    assert "curves" not in vars(fit)
    fit.predict(type="median")
    assert "curves" in vars(fit)


def test_reestimated_curves_are_those_of_the_new_rows():
    fit, other = rpart(FORMULA, mixed_data(0), cp=0.02), mixed_data(1, 400)
    fit.survival_curves()
    for tree in (fit, restored(fit)):
        assert_predicts_kaplan_meier(tree.reestimate(other, "weight"), other)


def test_a_node_without_rows_predicts_its_parents_curve_but_reports_none():
    lung = datasets.load("lung")
    fit = rpart("Surv(time, status) ~ sex", lung).reestimate(lung[lung.sex == 1])
    for tree in (fit, restored(fit)):
        predicted = tree.predict({"sex": [1, 2]}, "survival", times=[100, 365])
        assert predicted.iloc[0].tolist() == predicted.iloc[1].tolist()
        women = tree.survival_curves().query("node == 2")
        assert women.at_risk.tolist() == [0] and women.survival.isna().all()


def test_a_leaf_without_events_stays_at_one_until_it_ends():
    data = {"time": np.arange(1, 41), "died": [1] * 20 + [0] * 20, "x": range(40)}
    fit = rpart("Surv(time, died) ~ x", data, maxdepth=1)
    assert fit.survival_curves().query("node == 2").to_numpy().tolist() == [[2, 0, 1, 1, 1, 20]]
    predicted = fit.predict({"x": [39, 0]}, "survival", times=[40, 41])
    np.testing.assert_array_equal(predicted, [[1, np.nan], [0, 0]])
    np.testing.assert_array_equal(fit.predict({"x": [39, 0]}, "median"), [np.nan, 10.5])
    no_events = restored(rpart("Surv(time, 0 * died) ~ x", data))
    assert no_events.predict({"x": [1]}, "survival", times=5).to_numpy().tolist() == [[1]]


def test_cross_predict_equals_a_loop():
    data = mixed_data(2)
    for type, times in (("survival", TIMES), ("median", None)):
        got = cross_predict(FORMULA, data, "fold", type=type, times=times)
        parts = [
            rpart(FORMULA, data[data.fold != fold]).predict(held, type, times=times)
            for fold, held in data.groupby("fold")
        ]
        assert got.equals(pd.concat(parts).sort_index())


def test_cutting_follow_up_in_two_changes_no_rate_and_no_curve():
    data = with_entry(mixed_data(3, missing=0))
    cut = (data.entry + data.time) / 2
    halves = pd.concat([data.assign(time=cut, died=0), data.assign(entry=cut)], ignore_index=True)
    fit = rpart(START_STOP, data, weights="weight")
    again = fit.reestimate(halves)
    assert_frame_equal(again.frame[["yval", "events"]], fit.frame[["yval", "events"]], rtol=1e-10)
    assert_frame_equal(again.survival_curves(), fit.survival_curves(), rtol=1e-10)
    assert_frame_equal(again.survival_curves(TIMES[1:]), fit.survival_curves(TIMES[1:]), rtol=1e-10)


@pytest.mark.parametrize("start", [0, -3, 2000])
def test_a_common_start_gives_the_tree_of_plain_times(start):
    data = mixed_data(4)
    moved = rpart(START_STOP, data.assign(entry=start, time=data.time + start))
    fit = rpart(FORMULA, data)
    assert_same_tree(moved, fit, rtol=1e-6)
    got = moved.survival_curves(np.add(TIMES, start)).drop(columns="time")
    assert_frame_equal(got, fit.survival_curves(TIMES).drop(columns="time"))


def test_exposure_is_the_pooled_hazard_between_start_and_stop():
    # Knots at 0, 2 and 6. Time at risk is 2 + 1 and then 2 + 3, for one event each.
    data = {"start": [0, 1, 3], "stop": [2, 4, 6], "died": [1, 1, 0], "x": [1, 2, 3]}
    residuals = rpart("Surv(start, stop, died) ~ x", data).residuals()
    np.testing.assert_allclose(data["died"] - residuals, [2 / 3, 1 / 3 + 2 / 5, 3 / 5])


def test_times_that_differ_by_rounding_are_tied():
    data = {"time": [0.1 + 0.2, 0.3, 0.7 - 0.4, 1], "died": [1, 1, 0, 0], "x": range(4)}
    curve = rpart("Surv(time, died) ~ x", data).survival_curves()
    assert curve[["survival", "at_risk"]].to_numpy().tolist() == [[0.5, 4]]


def test_numbers_at_risk_at_any_time():
    data = with_entry(mixed_data(5))
    fit = rpart(START_STOP, data, weights="weight", cp=0.03)
    times = [*fit.curves.round_times, 0.123, 1000]
    table = fit.survival_curves(times)
    for row in table.itertuples():
        own = data[fit.predict(data, "node") == row.node]
        wanted = own.weight[(own.entry < row.time) & (own.time >= row.time)].sum()
        assert row.at_risk == pytest.approx(wanted)
    table.loc[table.time == 0.123, "at_risk"] = np.nan
    assert_frame_equal(restored(fit).survival_curves(times), table)


def test_durations_are_read_as_the_response_was():
    lung = datasets.load("lung").assign(span=lambda data: pd.to_timedelta(data.time, "D"))
    year, days = pd.Timedelta(days=365), rpart("Surv(time, status) ~ sex", lung)
    got = rpart("Surv(span, status) ~ sex", lung).predict(type="survival", times=year)
    assert got[year].tolist() == days.predict(type="survival", times=365)[365].tolist()


def test_a_response_of_durations_gets_its_times_as_durations():
    lung, formula = (
        datasets.load("lung").query("time < 300 or status == 1"),
        "Surv(time, status) ~ .",
    )
    spans = lung.assign(time=pd.to_timedelta(lung.time, "D"))

    def times_of(data):
        fit = restored(rpart(formula, data))
        return [
            *(fit.leaves()[name] for name in ("median", "lower", "upper")),
            fit.survival_curves().time,
            fit.predict(data, "median"),
            cross_predict(formula, data, type="median"),
            bagging(formula, data, 5).oob_predict("median"),
        ]

    for got, days in zip(times_of(spans), times_of(lung)):
        np.testing.assert_array_equal(got / pd.Timedelta(days=1), days)
    assert "survival_100 days" in rpart(formula, spans).leaves(times=pd.Timedelta(days=100))


def test_times_in_the_wrong_unit_are_refused():
    lung = datasets.load("lung").assign(span=lambda data: pd.to_timedelta(data.time, "D"))
    with pytest.raises(TypeError, match="in the response's own unit"):
        rpart("Surv(time, status) ~ sex", lung).survival_curves(pd.Timedelta(days=365))
    fit = rpart("Surv(span, status) ~ sex", lung)
    with pytest.raises(ValueError, match=r'to_timedelta\(\[365\], unit="D"\)'):
        fit.survival_curves(365)
    assert_frame_equal(
        fit.survival_curves(365 * 86400), fit.survival_curves(pd.to_timedelta([365], unit="D"))
    )


def test_a_users_method_has_curves_through_its_init():
    def init(y, offset, parms, wt):
        return {"y": y, "survival": y, "names": ["rate"]}

    def risk(sums, parms):
        return 2 * sums[1] * np.log(1e3 * sums[0] / sums[1]) if sums[1] else 0.0

    method = Method.from_sums(
        lambda y, wt, parms: y * wt[:, None], lambda s, parms: s[1] / s[0], risk, init=init
    )
    data = mixed_data(6)
    fit = rpart(FORMULA, data, method=method, weights="weight", cp=0.002)
    assert_predicts_kaplan_meier(restored(fit), data)
    assert list(fit.leaves()) == [
        "rule",
        "n",
        "rate",
        "events",
        "median",
        "lower",
        "upper",
        "indirect",
    ]


@pytest.fixture(scope="module")
def large():
    data = cohort(200_000)
    return rpart("Surv(time, died) ~ .", data, cp=1e-5, maxdepth=7, xval=0), data


def test_a_large_cohorts_curves_are_close_to_exact(large):
    fit, data = large
    fit = fit.prune(nsplit=15)
    curves = fit.survival_curves()
    assert curves.node.value_counts().max() <= 1000
    for node, rows in data.groupby(fit.where):
        rows = rows.sort_values("time")
        exact = np.cumprod(1 - rows.died / np.arange(len(rows), 0, -1))[:-200]
        got = fit.predict(rows[:1], "survival", times=rows.time[:-200]).iloc[0]
        assert abs(got.to_numpy() - exact).max() < 0.002
        steps = curves[curves.node == node]
        at_risk = len(rows) - np.searchsorted(rows.time, steps.time)
        assert steps.at_risk.tolist() == at_risk.tolist()


def test_a_large_cohorts_file_is_small_and_predicts_the_same(large, tmp_path):
    fit, _ = large
    fit.save(tmp_path / "tree.json")
    assert len(fit.frame) > 150 and (tmp_path / "tree.json").stat().st_size < 2e6
    assert_frame_equal(load(tmp_path / "tree.json").survival_curves(), fit.survival_curves())


def test_rows_that_all_enter_late_get_the_same_curve_later():
    data = cohort(20_000).assign(entry=0.0)
    data.loc[data.z > 0.5, ["entry", "time"]] += 0.05
    late = rpart("Surv(entry, time, died) ~ z", data.assign(z=data.z.round()), cp=0, xval=0)
    got = late.predict({"z": [0, 1]}, "survival", times=[0.1, 0.15]).to_numpy()
    assert len(late.frame) == 3 and got[1, 1] == pytest.approx(got[0, 0], abs=0.02)


def numbers_in(value):
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return set().union(*map(numbers_in, parts))
    return {value}


def test_a_file_holds_no_censoring_time_but_where_each_curve_ends(tmp_path):
    data = mixed_data(7, missing=0.3)
    fit = rpart(FORMULA, data, usesurrogate=0).prune(nsplit=3)
    fit.save(tmp_path / "tree.json")
    held = numbers_in(json.loads((tmp_path / "tree.json").read_text()))
    ends = {
        rows_under(data, fit.predict(data, "node"), node).time.max() for node in fit.frame.index
    }
    assert ends <= held and held & set(data.time[data.died == 0]) <= ends


@pytest.mark.parametrize(
    ("key", "change"),
    [
        ("times", lambda values: values[::-1]),
        ("gaps", lambda values: [0, *values[1:]]),
        ("gaps", lambda values: [*values[:-1], 10**4]),
        ("events", lambda values: [-1, *values[1:]]),
        ("lost", lambda values: ["nan", *values[1:]]),
        ("lost", lambda values: values[1:]),
        ("merged", lambda values: [10**6]),
        ("ends", lambda values: [0, *values[1:]]),
        ("origin", lambda value: "0"),
        ("round_at_risk", lambda values: values[1:]),
    ],
)
def test_damaged_curves_are_refused(key, change, tmp_path):
    rpart(FORMULA, mixed_data(0)).save(path := tmp_path / "tree.json")
    state = json.loads(path.read_text())
    state["curves"][key] = change(state["curves"][key])
    path.write_text(json.dumps(state))
    with pytest.raises(ValueError, match="damaged"):
        load(path)


def test_one_tree_of_a_bag_says_how_to_get_curves():
    data = mixed_data(0)
    tree = bagging(FORMULA, data, 2)[0]
    with pytest.raises(ValueError, match=r"one tree of a bag.*reestimate\(data\)"):
        tree.predict(data, "median")
    assert_predicts_kaplan_meier(tree.reestimate(data), data.assign(weight=1))


def test_a_model_of_format_1_says_how_to_get_curves():
    fit, data = load(Path(__file__).parents[1] / "storage" / "frozen" / "exp.json"), mixed_data(0)
    for model in (fit, restored(fit)):
        with pytest.raises(ValueError, match=r"format 1.*reestimate\(data\)"):
            model.predict(data, "median")
    assert_predicts_kaplan_meier(fit.reestimate(data), data.assign(weight=1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.predict(type="survival"), "needs times"),
        (lambda fit: fit.predict(times=1), 'only with type="survival"'),
        (lambda fit: fit.predict(type="survival", times=[]), "times must be one time"),
        (lambda fit: fit.predict(type="survival", times=[[1, 2]]), "times must be one time"),
        (lambda fit: fit.predict(type="survival", times="1"), "times must hold numbers"),
        (lambda fit: fit.predict(type="survival", times=[1, np.nan]), "times must be finite"),
        (lambda fit: fit.predict(type="survival", times=-1), "times must be at least 0"),
        (lambda fit: fit.predict(type="curve"), "'survival', 'median'"),
        (lambda fit: fit.survival_curves(confidence=95), "between 0 and 1"),
        (lambda fit: survival_curves(rpart("value ~ smooth", mixed_data(0))), "method 'anova'"),
        (lambda fit: rpart("time ~ smooth", mixed_data(0), method="exp"), "got one column"),
        (
            lambda fit: rpart("cbind(time, time, died) ~ smooth", mixed_data(0), method="exp"),
            "after start",
        ),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(rpart(FORMULA, mixed_data(0)))
