"""A bag's survival curves."""

import json
import lzma
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from rpartpy import Method, anova, bagging, datasets, exp, forest, load, rpart, survival_curves
from rpartpy.storage.files import write_file

from ..support import formula_for, mixed_data, wrapped
from .slow import forest_samples, samples

FORMULA = formula_for("exp")
TIMES = np.array([0, 0.1, 0.5, 1, 3])


def weighted_kaplan_meier(data, weights, times):
    survival = [1.0]
    for time in times:
        at_risk = weights[(data.entry < time) & (data.time >= time)].sum()
        events = weights[(data.time == time) & (data.died == 1)].sum()
        survival.append(survival[-1] * (1 - events / at_risk) if at_risk else survival[-1])
    return survival[1:]


@pytest.mark.parametrize("grow", [bagging, forest])
@pytest.mark.parametrize("response", ["Surv(time, died)", "Surv(entry, time, died)"])
def test_at_few_times_a_curve_is_kaplan_meier_under_the_share_of_leaves(grow, response):
    data = mixed_data(0).dropna().reset_index(drop=True)
    data["time"] = np.ceil(data.time.rank(pct=True) * 5)
    data["entry"] = (data.time - 2).clip(0) * (data.fold == 0) * ("entry" in response)
    bag = grow(f"{response} ~ smooth + colour + noise", data, 8, weights="weight")
    copies = (forest_samples if grow is forest else samples)(8, len(data))
    nodes, times = bag.predict(data, "node").to_numpy().T, [1, 2, 3, 4, 5]
    got, got_out_of_bag = (
        bag.predict(data, "survival", times=times),
        bag.oob_predict("survival", times=times),
    )
    for row in np.flatnonzero((copies == 0).any(axis=0))[:20]:
        shares = (nodes == nodes[:, [row]]) * copies * data.weight.to_numpy()
        shares /= shares.sum(axis=1, keepdims=True)
        wanted = weighted_kaplan_meier(data, shares.sum(axis=0), times)
        np.testing.assert_allclose(got.loc[row], wanted, atol=1e-12)
        wanted = weighted_kaplan_meier(data, shares[copies[:, row] == 0].sum(axis=0), times)
        np.testing.assert_allclose(got_out_of_bag.loc[row], wanted, atol=1e-12)


@pytest.mark.parametrize("grow", [bagging, forest])
@pytest.mark.parametrize("method", ["exp", wrapped(exp)])
@pytest.mark.parametrize("has_entries", [False, True])
def test_curves_may_cross(grow, method, has_entries):
    random = np.random.default_rng(0)
    arm = random.integers(2, size=6000)
    time = np.where(arm, 20 * random.weibull(0.5, 6000), 5 * random.weibull(4, 6000))
    censoring = random.uniform(0, 30, 6000).clip(max=15)
    entry = random.uniform(-3, 3, 6000).clip(0) * has_entries
    data = pd.DataFrame(
        {"arm": arm, "entry": entry, "time": np.minimum(time, censoring), "event": time < censoring}
    )
    model = grow("Surv(entry, time, event) ~ arm", data.query("time > entry"), 20, method=method)
    times = np.array([1, 2, 5, 8.0])
    truth = np.exp(-np.array([(times / 5) ** 4, (times / 20) ** 0.5]))
    got = model.predict({"arm": [0, 1]}, "survival", times=times)
    np.testing.assert_allclose(got, truth, atol=0.04)


def test_the_median_is_where_the_curve_falls_to_a_half():
    data = mixed_data(0)
    data = data.assign(died=data.died * (data.time < 1), time=data.time.clip(upper=1))
    bag, times = forest(FORMULA, data, 30), np.unique(data.time)
    curves = bag.predict(data, "survival", times=times)
    assert (np.diff(curves) <= 0).all() and curves.min().min() >= 0
    is_half = curves <= 0.5
    wanted = is_half.idxmax(axis=1).where(is_half.any(axis=1))
    assert 0 < wanted.isna().sum() < len(data)
    np.testing.assert_array_equal(bag.predict(data, "median"), wanted)


@pytest.mark.parametrize("last_status", [0, 1])
@pytest.mark.parametrize("days", [1, 365])
def test_without_splits_it_is_kaplan_meier_however_many_ties(days, last_status):
    data = datasets.load("gbsg").assign(
        years=lambda data: np.ceil(data.rfstime / days) * days / 365
    )
    data.loc[data.years == data.years.max(), "status"] = last_status
    formula, times = "Surv(years, status) ~ age", [*range(6), 20]
    got = bagging(formula, data, 2000, cp=1).predict(data[:1], "survival", times=times)
    wanted = rpart(formula, data, cp=1).predict(data[:1], "survival", times=times)
    assert_frame_equal(got, wanted, atol=2e-3)
    np.testing.assert_array_equal(got[20], [0 if last_status else np.nan])


def test_a_tree_deeper_than_30_gets_its_leaves_curves_from_reestimate():
    random, group = np.random.default_rng(0), np.arange(2400) % 80
    data = pd.DataFrame(np.eye(80)[group]).add_prefix("x")
    data = data.assign(time=random.exponential(1 + group), died=1)
    tree = forest("Surv(time, died) ~ .", data, 1)[0].reestimate(data)
    assert tree.tree.depths().max() > 30
    wanted = (data.time > 20).groupby(tree.predict(data, "node")).transform("mean")
    np.testing.assert_allclose(tree.predict(data, "survival", times=20)[20], wanted, atol=1e-12)


def test_without_events_everyone_survives(tmp_path):
    data = mixed_data(0).assign(died=0)
    forest(FORMULA, data, 3).save(tmp_path / "bag.json")
    bag = load(tmp_path / "bag.json")
    assert (bag.predict(data, "survival", times=0.5) == 1).all().all()
    assert bag.predict(data, "median").isna().all()


def test_curves_are_saved_without_censoring_times(tmp_path):
    data, path = mixed_data(0), tmp_path / "bag.json"
    bag = forest(FORMULA, data, 10)
    bag.save(path)
    for model in (load(path), pickle.loads(pickle.dumps(bag))):
        assert model.predict(data, "survival", times=TIMES).equals(
            bag.predict(data, "survival", times=TIMES)
        )
    text = path.read_text()
    censored = data.time[(data.died == 0) & (data.time < data.time.max())]
    assert not any(repr(time) in text for time in censored)


@pytest.mark.parametrize(
    ("key", "change"),
    [
        ("progress", lambda values: values[::-1]),
        ("progress", lambda values: [each + 1 for each in values]),
        ("lost_at_risk", lambda values: values * 40),
        ("tallies", lambda blocks: blocks * 2),
        ("tallies", lambda blocks: [{"gaps": [10**6], "weights": [1]}]),
        ("tallies", lambda blocks: [{"gaps": [1], "weights": ["nan"]}]),
        ("end", lambda end: end / 100),
    ],
)
def test_damaged_curves_are_refused(key, change, tmp_path):
    path = tmp_path / "bag.json"
    forest(FORMULA, mixed_data(0), 3).save(path)
    state = json.loads(path.read_text())
    state["pooled_curves"][key] = change(state["pooled_curves"][key])
    write_file(state, path)
    with pytest.raises(ValueError, match="is damaged"):
        load(path)


def test_an_older_bags_baseline_is_saved_again_and_checked(tmp_path):
    path, rows = tmp_path / "bag.json", mixed_data(1)
    frozen = Path(__file__).parents[1] / "storage" / "frozen" / "format_3.json.xz"
    files = [each["file"] for each in json.loads(lzma.decompress(frozen.read_bytes())).values()]
    path.write_text(next(text for text in files if json.loads(text).get("baseline")))
    old = load(path)
    old.save(path)
    assert load(path).predict(rows, "median").equals(old.predict(rows, "median"))
    state = json.loads(path.read_text())
    state["baseline"]["hazard"] = state["baseline"]["hazard"][::-1]
    write_file(state, path)
    with pytest.raises(ValueError, match="damaged: a cumulative hazard falls"):
        load(path)
    write_file(state | {"baseline": None}, path)
    with pytest.raises(ValueError, match="saved without them"):
        load(path).predict(rows, "median")


def test_bad_input_names_its_cause():
    data = mixed_data(0)
    with pytest.raises(ValueError, match="needs a survival model"):
        bagging("value ~ smooth", data, 3).predict(data, "median")
    with pytest.raises(ValueError, match="needs times"):
        bagging(FORMULA, data, 3).predict(data, "survival")
    with pytest.raises(TypeError, match="needs a single tree"):
        survival_curves(bagging(FORMULA, data, 3))


def brief_follow_up(rows, years):
    """Age is the time scale, and few rows are at risk at both ends of an interval."""
    random = np.random.default_rng(0)
    arm = random.integers(2, size=rows)
    entry = random.normal(60, 8, rows)
    wait = random.exponential(np.where(arm, 25, 100))
    return pd.DataFrame(
        {"arm": arm, "entry": entry, "time": entry + wait.clip(max=years), "died": wait < years}
    )


@pytest.mark.parametrize("rows", [600, 1500, 6000])
def test_without_splits_it_is_kaplan_meier_however_brief_the_follow_up(rows):
    data, formula, times = brief_follow_up(rows, 1), "Surv(entry, time, died) ~ arm", [55, 60, 70]
    got = forest(formula, data, 2000, cp=1).predict(data[:1], "survival", times=times)
    wanted = rpart(formula, data, cp=1).predict(data[:1], "survival", times=times)
    assert_frame_equal(got, wanted, atol=0.01)


def test_corrections_of_a_users_labels_leave_the_curves_alone():
    def init(y, offset, parms, wt):
        exposures, events = exp.init(y, offset, parms, wt)["y"].T
        return {"y": events - exposures, "survival": y}

    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(1000, 4))).add_prefix("x")
    data = data.assign(time=random.exponential(np.exp(data.sum(axis=1))), died=1)
    method = Method(init, anova.eval, anova.split, anova.error)
    corrected, plain = (
        forest("Surv(time, died) ~ .", data, 40, method=method, correction=each)
        for each in (True, False)
    )
    assert corrected.corrections
    for type, times in (("survival", TIMES), ("median", None)):
        assert corrected.oob_predict(type, times=times).equals(plain.oob_predict(type, times=times))
        assert corrected.predict(data, type, times=times).equals(
            plain.predict(data, type, times=times)
        )
