"""A bag's survival curves."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from scipy.optimize import brentq

from rpartpy import bagging, datasets, exp, forest, load, predict, rpart, survival_curves

from ..support import formula_for, mixed_data, wrapped

FORMULA = formula_for("exp")
TIMES = np.array([0, 0.1, 0.5, 1, 3])


def kalbfleisch_prentice(data, hazards, times):
    """The baseline survival, from its likelihood equation at each event."""
    baseline = np.ones(len(times))
    for row in data[data.died == 1].itertuples():
        is_at_risk = (data.entry < row.time) & (data.time >= row.time)
        total, own = (data.weight * hazards)[is_at_risk].sum(), hazards[row.Index]
        if row.time <= times.max():
            baseline[times >= row.time] *= brentq(
                lambda step, row=row, own=own, total=total: (
                    row.weight * own - total * (1 - step**own)
                ),
                0,
                1,
                xtol=1e-15,
            )
    return baseline


@pytest.mark.parametrize("grow", [bagging, forest])
@pytest.mark.parametrize("response", ["Surv(time, died)", "Surv(entry, time, died)"])
def test_a_curve_is_the_out_of_bag_baseline_raised_to_the_hazard(grow, response):
    data, new = mixed_data(0), mixed_data(1, 20)
    data["entry"] = data.time * (data.fold == 0) / 2 * ("entry" in response)
    bag = grow(f"{response} ~ smooth + colour + noise", data, 30, weights="weight")
    baseline = kalbfleisch_prentice(data, bag.oob_predict("vector"), TIMES)
    wanted = baseline ** bag.predict(new).to_numpy()[:, None]
    np.testing.assert_allclose(predict(bag, new, "survival", times=TIMES), wanted, 1e-9)
    wanted = baseline ** bag.oob_predict("vector").to_numpy()[:, None]
    np.testing.assert_allclose(bag.oob_predict("survival", times=TIMES), wanted, 1e-9)


def test_the_median_is_where_the_curve_falls_to_a_half():
    data = mixed_data(0)
    data = data.assign(died=data.died * (data.time < 1), time=data.time.clip(upper=1))
    bag, times = forest(FORMULA, data, 30), np.unique(data.time)
    is_half = bag.predict(data, "survival", times=times) <= 0.5
    wanted = is_half.idxmax(axis=1).where(is_half.any(axis=1))
    assert 0 < wanted.isna().sum() < len(data)
    np.testing.assert_array_equal(bag.predict(data, "median"), wanted)


@pytest.mark.parametrize("last_status", [0, 1])
def test_equal_hazards_give_kaplan_meier_however_many_ties(last_status):
    data = datasets.load("gbsg").assign(years=lambda data: np.ceil(data.rfstime / 365))
    data.loc[data.years == data.years.max(), "status"] = last_status
    formula, times = "Surv(years, status) ~ age", [*range(9), 20]
    got = bagging(formula, data, 200, cp=1).predict(data[:1], "survival", times=times)
    wanted = rpart(formula, data, cp=1).predict(data[:1], "survival", times=times)
    assert_frame_equal(got, wanted, atol=2e-3)
    np.testing.assert_array_equal(got[20], [0 if last_status else np.nan])


def test_curves_are_saved_and_checked(tmp_path):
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
    state = json.loads(text)
    state["baseline"]["hazard"].reverse()
    path.write_text(json.dumps(state))
    with pytest.raises(ValueError, match="damaged: a cumulative hazard falls"):
        load(path)


def test_a_users_bag_has_curves_once_its_label_is_named_a_hazard():
    data, plain = mixed_data(0), wrapped(exp)
    with pytest.raises(ValueError, match='names that start with "hazard"'):
        bagging(FORMULA, data, 3, method=plain).predict(data, "median")

    def init(y, offset, parms, wt):
        return exp.init(y, offset, parms, wt) | {"names": ["hazard", "events"]}

    bags = [bagging(FORMULA, data, 3, method=method) for method in (replace(plain, init=init), exp)]
    assert_frame_equal(*(bag.predict(data, "survival", times=TIMES) for bag in bags))


def test_a_bag_without_a_baseline_says_why():
    bag = bagging("Surv(time, died) ~ x", {"time": [1], "died": [1], "x": [1]}, 2)
    with pytest.raises(ValueError, match="format 1, or no row was out of bag"):
        bag.predict({"x": [1]}, "median")


def test_bad_input_names_its_cause():
    data = mixed_data(0)
    with pytest.raises(ValueError, match="needs a survival model"):
        bagging("value ~ smooth", data, 3).predict(data, "median")
    with pytest.raises(ValueError, match="needs times"):
        bagging(FORMULA, data, 3).predict(data, "survival")
    with pytest.raises(TypeError, match="needs a single tree"):
        survival_curves(bagging(FORMULA, data, 3))
