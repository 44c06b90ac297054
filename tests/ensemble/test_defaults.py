"""A forest at its default settings, on data that simpler forests get wrong."""

import json
import pickle
import re
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from rpartpy import Method, anova, bagging, forest, load

from ..methods.examples import SQUARES
from ..support import wrapped

# A user's own rates, under a prior of one event at the overall rate.
RATES = Method.from_sums(
    lambda y, wt, parms: (
        wt[:, None] * np.column_stack([y, y[:, 1] * np.log(y[:, 1].clip(1) / y[:, 0])])
    ),
    lambda s, parms: (s[1] + 1) / (s[0] + parms),
    lambda s, parms: (
        2
        * (
            s[2]
            - s[1] * np.log((s[1] + 1) / (s[0] + parms))
            - s[1]
            + s[0] * (s[1] + 1) / (s[0] + parms)
        )
    ),
    init=lambda y, offset, parms, wt: {"y": y, "parms": (wt @ y[:, 0]) / (wt @ y[:, 1])},
)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def normals(random, rows, columns):
    return pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("x")


def squared_error(model, data):
    return ((model.predict(data) - data.y) ** 2).mean()


def policies(random, rows):
    """Only a fleet's policies differ in their other predictors, so only its leaves are small."""
    data = pd.DataFrame({"fleet": random.integers(2, size=rows)})
    data["age"] = np.where(data.fleet, random.integers(18, 80, rows), 40)
    data["density"] = np.where(data.fleet, random.lognormal(size=rows), 1)
    data["years"] = random.uniform(0.05, 1, rows)
    data["claims"] = random.poisson(
        data.years * 0.1 * np.exp(0.7 * (data.age < 25) - data.fleet / 2)
    )
    return data


@pytest.mark.parametrize(
    ("grow", "settings"),
    [(forest, {}), (forest, {"shrinkage": 0}), (bagging, {}), (forest, {"method": RATES})],
)
def test_rates_add_up_to_the_events(random, grow, settings):
    data, new = policies(random, 20_000), policies(random, 20_000)
    model = grow("cbind(years, claims) ~ .", data, 30, **settings)
    expected = (model.predict(data) * data.years).groupby(data.fleet).sum()
    assert expected.sum() / data.claims.sum() == pytest.approx(1, abs=0.03)
    np.testing.assert_allclose(expected, data.claims.groupby(data.fleet).sum(), rtol=0.06)
    assert model.predict(new) @ new.years / data.claims.sum() == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize("grow", [bagging, forest])
def test_rows_that_stay_at_a_parent_do_not_raise_its_childrens_rates(random, grow):
    data, has_gap = normals(random, 6000, 2), random.random(6000) < 0.3
    data["claims"] = random.poisson(np.where(has_gap, 4, 1) * np.exp(data.x0 / 2))
    data["x0"] = data.x0.mask(has_gap)
    model = grow("claims ~ .", data, 20, method="poisson", usesurrogate=0)
    complete = data[~has_gap]
    assert model.predict(complete).sum() / complete.claims.sum() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("kind", ["class", "ordinal", "anova", "poisson", "exp"])
def test_out_of_bag_ranks_on_noise_are_near_chance(kind):
    areas = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        data = normals(random, 200, 5).assign(zone=pd.Categorical(random.integers(40, size=200)))
        data["y"] = (random.random(200) < 0.3) + random.random(200) / 2 * (kind == "anova")
        response = "Surv(2 - y, y)" if kind == "exp" else "y"
        model = forest(f"{response} ~ .", data, method=kind)
        has_classes = kind in ("class", "ordinal")
        scores = model.oob_predict("prob").iloc[:, 1] if has_classes else model.oob_predict()
        areas.append(roc_auc_score(data.y >= 1, scores))
    # One area has a standard deviation of 0.07, in scikit-learn's forest too.
    assert np.mean(areas) == pytest.approx(0.5, abs=0.06)


def test_a_bags_unsplit_trees_do_not_reverse_ranks_out_of_bag():
    areas = []
    for seed in range(20):
        data = normals(np.random.default_rng(seed), 200, 5).assign(y=np.arange(200) < 10)
        shares = bagging("y ~ .", data, method="class").oob_predict("prob")
        areas.append(roc_auc_score(data.y, shares.iloc[:, 1]))
    assert np.mean(areas) == pytest.approx(0.5, abs=0.06)


def zoned(random, n_levels, effect=0.0, slope=0.0):
    zone = random.integers(n_levels, size=4500)
    data = normals(random, 4500, 4).assign(zone=pd.Categorical(zone))
    data["y"] = (
        data.x0 + data.x1 * (data.x2 > 0) + np.sin(2 * data.x3) + random.normal(0, 0.5, 4500)
    )
    data["y"] += effect * random.normal(size=n_levels)[zone]
    data["y"] += slope * random.normal(size=n_levels)[zone] * data.x0
    return data[:1500], data[1500:]


@pytest.mark.filterwarnings("ignore:levels")
@pytest.mark.parametrize(("method", "n_levels"), [("anova", 30), ("anova", 1000), (SQUARES, 300)])
def test_a_useless_factor_costs_little_and_earns_no_importance(random, method, n_levels):
    old, new = zoned(random, n_levels)
    with_it, without = (forest(f, old, 50, method=method) for f in ("y ~ .", "y ~ . - zone"))
    assert squared_error(with_it, new) < 1.2 * squared_error(without, new)
    assert abs(with_it.importance()["zone"]) < 0.02 * with_it.importance().max()


@pytest.mark.filterwarnings("ignore:levels")
@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_useless_factor_costs_a_classifier_little(random, n_classes):
    data = pd.concat(zoned(random, 300))
    data["y"] = pd.qcut(data.y, n_classes, labels=False).astype(str)
    old, new = data[:1500], data[1500:]
    with_it, without = (
        ((forest(f, old, 50).predict(new) - pd.get_dummies(new.y)) ** 2).sum().sum()
        for f in ("y ~ .", "y ~ . - zone")
    )
    assert with_it < 1.1 * without


@pytest.mark.filterwarnings("ignore:levels")
@pytest.mark.parametrize("signal", [{"n_levels": 300, "effect": 1.5}, {"n_levels": 20, "slope": 1}])
def test_a_useful_factor_of_many_levels_is_used(random, signal):
    old, new = zoned(random, **signal)
    with_it, without = (squared_error(forest(f, old, 50), new) for f in ("y ~ .", "y ~ . - zone"))
    assert with_it < 0.6 * without


@pytest.mark.filterwarnings("ignore:levels")
def test_a_plain_split_function_follows_the_order_of_levels_too(random):
    old, new = zoned(random, 300, effect=1)
    ours, theirs = (
        forest("y ~ .", old, 2, method=method, minbucket=20) for method in (wrapped(anova), anova)
    )
    assert "zone" in set(ours[0].frame["var"])
    np.testing.assert_allclose(ours.predict(new), theirs.predict(new))


@pytest.fixture
def indicators(random):
    group = random.integers(200, size=7000)
    y = random.normal(size=200)[group] + random.normal(0, 0.1, 7000)
    data = pd.DataFrame(np.eye(200)[group]).add_prefix("x").assign(y=y)
    return data[:6000], data[6000:]


def test_indicator_columns_are_not_cut_off_by_depth(indicators):
    old, new = indicators
    trees = forest("y ~ .", old, 10)
    assert squared_error(trees, new) < 0.05 * new.y.var()
    restored = pickle.loads(pickle.dumps(trees))
    assert restored.predict(new, "node").equals(trees.predict(new, "node"))
    assert forest("y ~ .", old, 1, maxdepth=30)[0].tree.depths().max() == 30


def test_a_deep_tree_is_numbered_in_preorder_for_paths_summaries_and_sql(indicators, capsys):
    old, new = indicators
    tree = forest("y ~ .", old, 1, correction=False)[0]
    assert tree.frame.index.tolist() == list(range(1, len(tree.frame) + 1))
    depths = pd.Series(tree.tree.depths(), tree.frame.index)
    deepest = depths.idxmax()
    assert len(tree.path_rpart([deepest], print_it=False)[deepest]) == depths.max() + 1 > 100
    tree.summary()
    left, right = depths.index[depths == 1]
    assert re.search(rf"left son={left} \(\d+ obs\) right son={right} ", capsys.readouterr().out)
    pruned = tree.prune(nsplit=3)
    assert pickle.loads(pickle.dumps(pruned)).frame.equals(pruned.frame)
    with closing(sqlite3.connect(":memory:")) as database:
        new.to_sql("new", database)
        got = database.execute(f"SELECT {tree.to_sql(dialect='sqlite')} FROM new").fetchall()
    np.testing.assert_allclose(np.ravel(got), tree.predict(new))


def test_a_deep_tree_can_be_snipped_saved_and_explained(indicators, tmp_path):
    old, new = indicators
    whole = forest("y ~ .", old, 1, correction=False)[0]
    depths = pd.Series(whole.tree.depths(), whole.frame.index)
    whole.snip_rpart(depths.index[depths == 40]).save(tmp_path / "tree.json")
    tree = load(tmp_path / "tree.json")
    assert tree.frame.index.equals(depths.index[depths <= 40])
    leaves = tree.frame.index[tree.frame["var"] == "<leaf>"]
    assert set(tree.rules().index) == set(tree.leaves(new).index) == set(leaves)
    np.testing.assert_allclose(tree.contributions(new[:5]).sum(axis=1), tree.predict(new[:5]))


@pytest.mark.parametrize("n_signals", [1, 3])
def test_gaps_that_only_new_rows_have(random, n_signals):
    signals = normals(random, 4000, n_signals)
    twins = (signals + random.normal(0, 0.1, signals.shape)).add_prefix("twin_")
    data = signals.join(twins).assign(other=random.normal(size=4000))
    data["y"] = 10 * signals.sum(axis=1) + random.normal(size=4000)
    old, new = data[:3000], data[3000:].assign(x0=np.nan)
    default, asked = (
        squared_error(forest("y ~ .", old, 50, **settings), new) ** 0.5
        for settings in ({}, {"maxsurrogate": 5})
    )
    assert default < 1.15 * asked


@pytest.mark.parametrize(
    "settings", [{}, {"weights": "paid"}, {"weights": "paid", "groups": "team"}]
)
def test_no_leaf_of_a_stored_forest_has_under_five_rows(random, settings):
    data = normals(random, 200, 2).assign(paid=np.arange(200) % 3 > 0, team=np.arange(200) // 4)
    data["salary"] = 30_000 + 4000 * data.x0 + 9000 * data.x1 + random.normal(0, 1000, 200)
    model = pickle.loads(pickle.dumps(forest("salary ~ x0 + x1", data, 30, **settings)))
    used = data[data.paid] if settings else data
    assert model.corrections
    for tree in [*model, *model.corrections]:
        assert tree.frame.n.min() >= 5
        assert tree.predict(used, "node").value_counts().min() >= 5
        assert not np.isin(data.salary.round(5), tree.frame.yval.round(5)).any()


@pytest.fixture
def additive(random):
    data = normals(random, 2000, 6)
    data["y"] = data.sum(axis=1) + random.normal(0, 0.3, 2000)
    return data[:600], data[600:]


def test_corrections_lower_the_error_and_are_added_to_the_mean(additive, tmp_path):
    old, new = additive
    trees = forest("y ~ .", old)
    assert len(trees) == len(trees.corrections) == 100
    assert squared_error(trees, new) < 0.6 * squared_error(
        forest("y ~ .", old, correction=False), new
    )
    assert trees.oob_error == pytest.approx(((trees.oob_predict() - old.y) ** 2).mean())
    assert trees.oob_error == pytest.approx(squared_error(trees, new), rel=0.25)
    means = [
        np.mean([tree.predict(new) for tree in each], axis=0) for each in (trees, trees.corrections)
    ]
    np.testing.assert_allclose(trees.predict(new), sum(means), atol=1e-12)
    trees.save(tmp_path / "forest.json")
    restored = load(tmp_path / "forest.json")
    assert restored.predict(new).equals(trees.predict(new)) and str(restored) == str(trees)


def test_corrections_that_do_not_fit_the_trees_are_refused(additive, tmp_path):
    path = tmp_path / "forest.json"
    forest("y ~ .", additive[0], 20).save(path)
    state = json.loads(path.read_text())
    path.write_text(json.dumps(state | {"corrections": state["corrections"] * 2}))
    with pytest.raises(ValueError, match="corrections do not fit"):
        load(path)


@pytest.mark.parametrize("method", [SQUARES, wrapped(anova)])
def test_a_users_means_are_corrected_as_the_built_in_ones(additive, method):
    old, new = additive
    ours, theirs = (forest("y ~ .", old, 10, method=each, minbucket=20) for each in (method, anova))
    assert ours.corrections
    np.testing.assert_allclose(ours.predict(new), theirs.predict(new))


def test_medians_and_probabilities_are_not_corrected(additive):
    old, _ = additive

    def median(y, wt, parms):
        return {"label": np.median(y), "deviance": abs(y - np.median(y)).sum()}

    assert not forest("y ~ .", old, 10, method=Method(anova.init, median, anova.split)).corrections
    assert not forest("I(1 * (y > 0)) ~ .", old, method="anova").corrections


def test_labels_under_a_prior_at_the_overall_mean_get_no_bias_from_corrections(additive):
    def init(y, offset, parms, wt):
        return {"y": y, "parms": np.average(y, weights=wt)}

    def credible_mean(y, wt, parms):
        label = (wt @ y + 2 * parms) / (wt.sum() + 2)
        return {"label": label, "deviance": wt @ (y - label) ** 2}

    old, new = (part.assign(y=part.y + 3) for part in additive)
    trees = forest("y ~ .", old, 20, method=Method(init, credible_mean, anova.split, anova.error))
    assert (trees.predict(new) - new.y).mean() == pytest.approx(0, abs=0.2)


def test_corrections_cost_little_on_noise():
    ratios = []
    for seed in range(10):
        data = normals(np.random.default_rng(seed), 2200, 6).rename(columns={"x5": "y"})
        old, new = data[:200], data[200:]
        ratios.append(
            squared_error(forest("y ~ .", old), new) / ((new.y - old.y.mean()) ** 2).mean()
        )
    assert np.mean(ratios) < 1.03
