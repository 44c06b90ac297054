import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

from rpartpy import Method, anova, bagging, datasets, leaves, load, rpart

from ..support import METHODS, formula_for, mixed_data


def by_leaf(fit, data, confidence=0.9):
    """Each leaf's line of the table, with its rows."""
    table = leaves(fit, data, confidence)
    groups = dict(list(data.groupby(fit.predict(data, "node"))))
    assert len(groups) == len(table) > 2
    return [(line, groups[node]) for node, line in table.iterrows()]


@pytest.mark.parametrize("method", METHODS)
def test_every_method_has_a_table(method):
    data = mixed_data(0)
    fit = rpart(formula_for(method), data, method=method, weights="weight")
    table = fit.leaves()
    assert_frame_equal(table[["rule", "n"]], fit.rules()[["rule", "n"]])
    assert (table.lower < table.upper).any() and not (table.lower > table.upper).any()
    assert_frame_equal(fit.leaves(data), table)
    assert_frame_equal(pickle.loads(pickle.dumps(fit)).leaves(data), table)


def restored(fit):
    return pickle.loads(pickle.dumps(fit))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("arguments", [{}, {"weights": "weight", "groups": np.arange(200) // 3}])
def test_a_restored_model_has_the_same_table_without_the_data(method, arguments, tmp_path):
    data = mixed_data(0, missing=0.2)
    fit = rpart(formula_for(method), data, method=method, cp=0.002, **arguments)
    fit.save(tmp_path / "tree.json")
    loaded = load(tmp_path / "tree.json")
    assert fit.leaves().indirect.any() and len(fit.prune(nsplit=3).frame) < len(fit.frame)
    assert_frame_equal(loaded.leaves(confidence=0.8), fit.leaves(confidence=0.8))
    assert_frame_equal(restored(loaded.prune(nsplit=3)).leaves(), fit.prune(nsplit=3).leaves())
    few = mixed_data(1)[:12]
    assert (fit.leaves(few).n == 0).any()
    assert_frame_equal(restored(loaded.reestimate(few)).leaves(), fit.leaves(few))


def test_a_restored_model_asks_for_data_where_it_cannot_know():
    own = with_estimate(lambda y, wt, label, parms, confidence: {"least": y.min()})
    of_format_1 = load(Path(__file__).parents[1] / "storage" / "frozen" / "anova.json")
    for fit in (of_format_1, rpart("value ~ smooth", mixed_data(0), method=own)):
        with pytest.raises(ValueError, match="pass data="):
            restored(fit).leaves()


@pytest.mark.parametrize(
    ("key", "change"),
    [
        ("indirect", lambda counts: [1000] * len(counts)),
        ("estimator", lambda name: "rate"),
        ("estimator", lambda name: "mode"),
        ("values", lambda values: [values[0][1:], values[1]]),
        ("values", lambda values: [[-1, *values[0][1:]], values[1]]),
    ],
)
def test_damaged_statistics_are_refused(key, change, tmp_path):
    rpart(formula_for("class"), mixed_data(0)).save(path := tmp_path / "tree.json")
    state = json.loads(path.read_text())
    state["statistics"][key] = change(state["statistics"][key])
    path.write_text(json.dumps(state))
    with pytest.raises(ValueError, match="damaged"):
        load(path)


def test_a_mean_has_students_interval():
    fit = rpart(formula_for("anova"), mixed_data(0), cp=0.03)
    for line, rows in by_leaf(fit, mixed_data(1)):
        wanted = stats.ttest_1samp(rows.value, 0).confidence_interval(0.9)
        assert [line.n, line["mean"]] == pytest.approx([len(rows), rows.value.mean()])
        assert [line.lower, line.upper] == pytest.approx(wanted)


def test_shares_have_wilsons_interval_and_ignore_the_priors():
    fit = rpart(formula_for("class"), mixed_data(0), cp=0.03, parms={"prior": [0.4, 0.3, 0.2, 0.1]})
    for line, rows in by_leaf(fit, mixed_data(1)):
        for grade, count in rows.grade.value_counts().items():
            got = line[
                [f"{name}_{grade}" for name in ("count", "share", "lower", "upper")]
            ].tolist()
            limits = stats.binomtest(count, len(rows)).proportion_ci(0.9, "wilson")
            assert got == pytest.approx([count, count / len(rows), *limits], abs=1e-14)
            if grade == line.prediction:
                assert [line.accuracy, line.lower, line.upper] == got[1:]


def test_a_rate_has_the_exact_poisson_interval():
    fit = rpart(formula_for("poisson"), mixed_data(0), cp=0.03)
    for line, rows in by_leaf(fit, mixed_data(1)):
        events, exposure = rows["count"].sum(), rows.time.sum()
        assert [line.events, line.exposure, line.rate] == pytest.approx(
            [events, exposure, events / exposure]
        )
        assert stats.poisson.sf(events - 1, line.lower * exposure) == pytest.approx(0.05)
        assert stats.poisson.cdf(events, line.upper * exposure) == pytest.approx(0.05)


def test_a_rate_without_events():
    line = rpart("y ~ x", {"y": [0] * 10, "x": range(10)}, method="poisson").leaves().iloc[0]
    assert [line.rate, line.lower, line.upper] == pytest.approx([0, 0, -np.log(0.025) / 10])


@pytest.mark.parametrize("method", ["anova", "class", "poisson"])
def test_the_scale_of_the_weights_changes_no_interval(method):
    data = mixed_data(0)
    fit = rpart(formula_for(method), data, method=method, cp=0.03)
    tables = [fit.leaves(data, weights=data.weight * scale) for scale in (1, 1000)]
    assert_frame_equal(*(table[["lower", "upper"]] for table in tables))
    assert not np.allclose(tables[0].lower, fit.leaves().lower)


def test_weighted_intervals_cover_as_often_as_they_claim():
    random = np.random.default_rng(0)
    x = np.repeat(np.arange(512), 60)
    fit = rpart("x ~ z", {"x": x, "z": x}, cp=0, xval=0)
    other = {"x": random.normal(size=len(x)), "z": x}
    table = fit.leaves(other, 0.9, weights=random.exponential(size=len(x)))
    assert len(table) == 512
    assert ((table.lower < 0) & (table.upper > 0)).mean() == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("method", ["anova", "class", "poisson"])
def test_copies_of_a_row_in_one_group_narrow_no_interval(method):
    data = mixed_data(0).assign(patient=range(200))
    fit = rpart(formula_for(method), data, method=method, groups="patient", cp=0.03)
    copied = fit.leaves(pd.concat([data] * 4))
    wanted = rpart(formula_for(method), data, method=method, cp=0.03).leaves()
    for table in (fit.leaves(), copied):
        assert_frame_equal(table.filter(regex="lower|upper"), wanted.filter(regex="lower|upper"))


def test_grouped_intervals_cover_as_often_as_they_claim():
    random = np.random.default_rng(0)
    x = np.repeat(np.arange(512), 100)
    fit = rpart("x ~ z", {"x": x, "z": x}, cp=0, xval=0)
    patients = np.arange(len(x)) // 5
    other = {"x": random.normal(size=len(x) // 5)[patients] + random.normal(size=len(x)), "z": x}
    tables = fit.leaves(other, 0.9, groups=patients), fit.leaves(other, 0.9)
    grouped, naive = (((table.lower < 0) & (table.upper > 0)).mean() for table in tables)
    assert grouped == pytest.approx(0.9, abs=0.04) and naive < 0.75


def test_counts_are_repeated_rows():
    housing = datasets.load("housing")
    repeated = housing.loc[housing.index.repeat(housing.Freq)]
    formula = "Sat ~ Infl + Type + Cont"
    assert_frame_equal(
        rpart(formula, housing, counts="Freq").leaves(), rpart(formula, repeated).leaves()
    )


def test_survival_at_given_times_is_that_of_the_curves():
    fit = rpart(formula_for("exp"), mixed_data(0))
    table, curves = fit.leaves(times=[0.5, 1]), fit.survival_curves(1).set_index("node")
    for name in ("survival", "lower", "upper"):
        np.testing.assert_array_equal(table[f"{name}_1"], curves[name])
    assert "survival_0.5" in table and table.hazard.equals(fit.rules().prediction)


@pytest.mark.parametrize("usesurrogate", [0, 1, 2])
def test_indirect_counts_the_rows_that_the_rule_does_not_describe(usesurrogate):
    data = mixed_data(0, missing=0.2)
    fit = rpart(formula_for("anova"), data, usesurrogate=usesurrogate)
    table, nodes = fit.leaves(), fit.predict(data, "node")
    for node, rule in fit.rules().iterrows():
        lacking = data.loc[nodes == node, [*rule.bounds, *rule.levels]].isna().any(axis=1)
        assert table.indirect[node] == lacking.sum()
    assert table.indirect.any() == (usesurrogate > 0)


@pytest.mark.parametrize("method", METHODS)
def test_a_leaf_without_rows_has_no_figures(method):
    data = mixed_data(0, missing=0)
    fit = rpart(formula_for(method), data, method=method, cp=0.005)
    empty, *_ = fit.rules().index
    other = data[fit.where != empty]
    line = fit.leaves(other).loc[empty]
    assert line.n == line.indirect == 0 and line[["lower", "upper"]].isna().all()
    assert (line.filter(regex="count|events|exposure") == 0).all()
    reestimated = fit.reestimate(other)
    assert (reestimated.frame.filter(regex="count_|events|nodeprob").loc[empty] == 0).all()


def median(y, wt, parms):
    return {"label": np.median(y), "deviance": wt @ abs(y - np.median(y))}


def test_a_users_label_comes_without_an_interval():
    fit = rpart(formula_for("anova"), mixed_data(0), method=Method(anova.init, median, anova.split))
    table = fit.leaves()
    assert list(table) == ["rule", "n", "yval", "lower", "upper", "indirect"]
    assert table.yval.equals(fit.rules().prediction) and table.lower.isna().all()


def with_estimate(estimate):
    def init(y, offset, parms, wt):
        return {"y": y, "parms": {"spread": 2}, "estimate": estimate}

    return Method(init, median, anova.split)


def test_a_users_estimate_gives_the_columns():
    def estimate(y, wt, label, parms, confidence):
        return {"middle": label, "lower": y.min(), "upper": confidence * parms["spread"]}

    fit = rpart(formula_for("anova"), mixed_data(0), method=with_estimate(estimate), cp=0.03)
    for line, rows in by_leaf(fit, mixed_data(1)):
        assert [line.middle, line.lower, line.upper] == [rows.value.median(), rows.value.min(), 1.8]


@pytest.mark.parametrize("result", [3.0, {"n": 1}, {"mean": "high"}, {"mean": [1, 2]}])
def test_a_faulty_estimate_is_named(result):
    fit = rpart("value ~ smooth", mixed_data(0), method=with_estimate(lambda *arguments: result))
    with pytest.raises(ValueError, match="estimate: expected"):
        fit.leaves()


def test_a_users_classifier_has_shares():
    method = Method.from_sums(
        lambda y, wt, parms: wt[:, None] * pd.get_dummies(y).to_numpy(),
        lambda s, parms: s / s.sum(),
        lambda s, parms: s.sum() - (s * s).sum() / s.sum(),
        probabilities=True,
    )
    fit = rpart(formula_for("class"), mixed_data(0), method=method, cp=0.03)
    for line, rows in by_leaf(fit, mixed_data(1)):
        assert line.share_high == pytest.approx((rows.grade == "high").mean())
        assert line.accuracy == pytest.approx(rows.grade.value_counts(normalize=True).max())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.leaves(confidence=95), "confidence must be between 0 and 1"),
        (lambda fit: fit.leaves(weights="weight"), "weights= only along with data="),
        (lambda fit: fit.leaves(times=1), "times needs a survival model"),
        (lambda fit: leaves(bagging("value ~ smooth", mixed_data(0), 2)), "single tree"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(rpart("value ~ smooth", mixed_data(0)))
