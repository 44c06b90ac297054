"""Above 5,000 events curves are thinned. Every node's must still be close to Kaplan-Meier."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from rpartpy import load, rpart
from rpartpy.storage.arrays import read_numbers, write_numbers
from rpartpy.storage.files import write_file

from .test_curves import cohort, rows_under

SETTINGS = {"xval": 0, "cp": 0, "maxdepth": 3}


def with_a_batch(seed, rows=20_000):
    """Two batches, of 300 and 3,000 rows, each wear out within a few hours."""
    random = np.random.default_rng(seed)
    batch = np.repeat([1, 2, 0], [300, 3000, rows - 3300])
    x = random.random(rows)
    ordinary = random.exponential(3000 * (0.2 + x))
    lives = [ordinary, random.normal(700, 2, rows), random.normal(90, 0.1, rows)]
    life, censoring = np.choose(batch, lives), random.exponential(4000, rows)
    data = pd.DataFrame({"batch": batch.astype(str), "x": np.where(x < 0.1, np.nan, x)})
    data["batch"] = "batch " + data.batch
    data["time"] = np.minimum(life, censoring).round(6)  # Closer times would count as tied.
    data["died"] = (life < censoring) * 1
    data["entry"] = (data.time * random.uniform(-1, 0.99, rows)).clip(0).round(6)
    data["weight"] = random.lognormal(0, 1, rows) * (random.random(rows) < 0.95)
    data["copies"] = random.integers(1, 4, rows)
    return data


def exact_curve(rows, weights, has_entry):
    """Survival and its 95% limits at each event time, from the definitions."""
    rows = rows.assign(weight=rows[weights] if weights else 1.0).query("weight > 0")
    events = rows[rows.died == 1].groupby("time").weight.sum()

    def weight_from(column):
        ordered = rows.sort_values(column)
        totals = np.append(ordered.weight[::-1].cumsum()[::-1], 0)
        return totals[np.searchsorted(ordered[column], events.index)]

    at_risk = weight_from("time") - (weight_from("entry") if has_entry else 0)
    survivors = (at_risk - events).where(lambda left: left > 1e-9, 0)
    survival = (survivors / at_risk).cumprod()
    margin = 1.959963984540054 * np.sqrt((events / at_risk / survivors).cumsum())
    margin = margin.where(survival > 0)
    limits = {"lower": survival * np.exp(-margin), "upper": (survival * np.exp(margin)).clip(0, 1)}
    return pd.DataFrame({"survival": survival, **limits}), events.sum()


def assert_near_kaplan_meier(fit, data, weights, has_entry):
    nodes = fit.predict(data, "node")
    for node in fit.frame.index:
        exact, events = exact_curve(rows_under(data, nodes, node), weights, has_entry)
        curve = fit.curves.of(node)
        # Both curves fall only at these times, and so no other time can differ by more.
        assert np.isin(curve.time, exact.index).all()
        assert curve.events == pytest.approx(events)
        for name, values in zip(exact, (curve.survival, *curve.limits())):
            got = curve.read(values, exact.index.to_numpy())
            np.testing.assert_allclose(got, exact[name], 0, 0.002 if len(exact) > 1000 else 1e-8)
            marks = (exact[name] < 0.5 + 1e-8, exact[name] <= 0.5 - 1e-8)
            halves = pd.Series([each.idxmax() for each in marks if each.any()], dtype=float)
            assert curve.time_of_half(values) == pytest.approx(halves.mean(), 1e-14, nan_ok=True)


@pytest.mark.parametrize("has_entry", [False, True])
@pytest.mark.parametrize("arguments", [{}, {"weights": "weight"}, {"counts": "copies"}])
def test_every_node_is_near_kaplan_meier(arguments, has_entry, tmp_path):
    data, other = with_a_batch(0), with_a_batch(1)
    formula = f"Surv({'entry, ' if has_entry else ''}time, died) ~ batch + x"
    fit = rpart(formula, data, usesurrogate=0, **SETTINGS, **arguments)
    weights = next(iter(arguments.values()), None)
    assert 1 in fit.curves.thinned and len(fit.curves.thinned) < len(fit.frame)
    fit.save(tmp_path / "tree.json")
    loaded = load(tmp_path / "tree.json")
    assert_frame_equal(loaded.survival_curves(), fit.survival_curves(), check_exact=True)
    assert_frame_equal(loaded.leaves(), fit.leaves())
    pruned = pickle.loads(pickle.dumps(loaded.prune(nsplit=2)))
    assert_frame_equal(pruned.survival_curves(), fit.prune(nsplit=2).survival_curves())
    for tree in (fit, pruned):
        assert_near_kaplan_meier(tree, data, weights, has_entry)
    assert_near_kaplan_meier(loaded.reestimate(other), other, weights, has_entry)


def test_a_picture_draws_a_batchs_own_curve():
    data = with_a_batch(0).assign(batch=lambda data: data.batch == "batch 1")
    fit = rpart("Surv(time, died) ~ batch", data, **SETTINGS)
    exact, _ = exact_curve(data[data.batch], None, False)
    label = f"Node {fit.where[0]}"
    (line,) = [each for each in fit.plot_survival().lines if each.get_label() == label]
    np.testing.assert_allclose(line.get_xydata()[1:-1], exact.survival.reset_index(), 1e-10)


def test_the_curve_of_a_rare_event_keeps_its_shape():
    data = pd.DataFrame({"time": np.append(np.arange(1, 6001), 7000), "x": 0.0})
    data["died"] = (data.time < 7000) * 1
    fit = rpart("Surv(time, died) ~ x", data, weights=np.append(np.ones(6000), 6e6), xval=0)
    times = np.arange(1, 6001)
    got = fit.predict({"x": [0]}, "survival", times=times).iloc[0]
    np.testing.assert_allclose(got, 1 - times / 6_006_000, 0, 1e-5)


def test_a_file_does_not_grow_with_the_cohort(tmp_path):
    sizes = []
    for rows in (10_000, 100_000):
        rpart("Surv(time, died) ~ x", cohort(rows), xval=0, maxdepth=1).save(tmp_path / "tree.json")
        sizes.append((tmp_path / "tree.json").stat().st_size)
    assert sizes[1] < 1.2 * sizes[0] < 120_000


@pytest.mark.parametrize(
    ("key", "change"),
    [
        ("numbers", lambda values: values[::-1]),
        ("numbers", lambda values: np.append(values[:-1], 4)),
        ("lengths", lambda values: values + 1),
        ("time", lambda values: values[::-1]),
        ("time", lambda values: values + 100),
        ("survival", lambda values: values + 1),
        ("survival", lambda values: values * np.nan),
        ("variance", lambda values: -values),
        ("at_risk", lambda values: -values),
        ("events", lambda values: values[1:]),
    ],
)
def test_a_damaged_thinned_curve_is_refused(key, change, tmp_path):
    path = tmp_path / "tree.json"
    rpart("Surv(time, died) ~ x", cohort(10_000), xval=0, maxdepth=1).save(path)
    state = json.loads(path.read_text())
    thinned = state["curves"]["thinned"]
    thinned[key] = write_numbers(change(read_numbers(thinned[key])))
    write_file(state, path)
    with pytest.raises(ValueError, match="damaged"):
        load(path)


def test_a_file_with_merged_steps_predicts_as_it_did():
    """Format 3 merged a large cohort's event times. These files are never to be rewritten."""
    frozen = Path(__file__).parents[1] / "storage" / "frozen"
    fit = load(frozen / "merged_steps.json")
    recorded = json.loads((frozen / "merged_steps_expected.json").read_text())
    assert fit.curves.is_merged.any()
    for model in (fit, pickle.loads(pickle.dumps(fit))):
        got = model.survival_curves(recorded["times"])[["survival", "lower", "upper"]]
        np.testing.assert_allclose(got, recorded["curves"], 1e-12)
        np.testing.assert_allclose(model.leaves()["median"], recorded["medians"], 1e-12)
