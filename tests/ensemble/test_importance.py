import json
import pickle

import numpy as np
import pandas as pd
import pytest

from rpartpy import Method, anova, bagging, forest, importance, load

from ..support import PREDICTORS, formula_for, mixed_data
from .slow import brier, forest_samples, ranked, seeds

DATA = mixed_data(0)


@pytest.mark.parametrize("usesurrogate", [0, 2])
@pytest.mark.parametrize("method", ["anova", "class", "ordinal"])
def test_permutation_importance_is_each_trees_rise_in_loss(method, usesurrogate):
    data = DATA.assign(grade=DATA.grade.cat.as_unordered()) if method == "class" else DATA
    settings = {"weights": "weight", "mtry": 3, "shrinkage": 4, "usesurrogate": usesurrogate}
    trees = forest(formula_for(method), data, 3, method=method, **settings)
    columns = ["yval"] if method == "anova" else [f"prob_{c}" for c in data.grade.cat.categories]

    def loss(tree, rows):
        values = tree.frame[columns].loc[tree.predict(rows, "node")].to_numpy()
        if method == "anova":
            return np.average((values[:, 0] - rows.value) ** 2, weights=rows.weight)
        score = brier if method == "class" else ranked
        return np.average(score(values, rows.grade), weights=rows.weight)

    rises = []
    for tree, copies, seed in zip(trees, forest_samples(3, len(data)), seeds(3)):
        rows = data[copies == 0]
        order = np.random.default_rng([seed, 1]).permutation(len(rows))
        shuffled = [rows.assign(**{name: rows[name].array[order]}) for name in PREDICTORS]
        rises.append([loss(tree, each) - loss(tree, rows) for each in shuffled])
    np.testing.assert_allclose(trees.importance_by_tree()[PREDICTORS], rises, atol=1e-12)
    np.testing.assert_allclose(importance(trees)[PREDICTORS], np.mean(rises, axis=0))
    assert importance(trees).is_monotonic_decreasing


def test_rs_importance_by_tree():
    bag = bagging(formula_for("anova"), DATA, 4)
    wanted = pd.DataFrame([tree.variable_importance for tree in bag]).fillna(0)
    table = bag.importance_by_tree("rpart", top=3)
    assert list(table) == list(bag.variable_importance.index[:3])
    np.testing.assert_allclose(table, wanted[list(table)])


@pytest.mark.parametrize("grow", [bagging, forest])
def test_noise_scores_near_zero(grow):
    random = np.random.default_rng(0)
    data = pd.DataFrame(
        {
            "flag": random.integers(2, size=1000),
            "smooth": random.random(1000),
            "code": pd.Categorical(random.integers(40, size=1000)),
        }
    )
    trees = grow("y ~ .", data.assign(y=0.7 * data.flag + random.normal(size=1000)), 100)
    assert trees.variable_importance.index[0] != "flag"
    scores = trees.importance()
    assert scores.drop("flag").abs().max() < 0.1 * scores["flag"]


def test_it_is_worked_out_once_and_only_when_wanted(tmp_path):
    calls = []

    def error(y, label, parms):
        calls.append(len(y))
        return (y - label) ** 2

    method = Method(anova.init, anova.eval, anova.split, error)
    bag = bagging(formula_for("anova"), DATA, 5, method=method)
    assert len(calls) == 1
    bag.save(tmp_path / "bag.json")
    assert len(calls) == 2
    assert load(tmp_path / "bag.json").importance().equals(bag.importance())
    assert len(calls) == 2


@pytest.mark.parametrize("method", ["ordinal", "exp"])
def test_a_restored_forest_is_whole(method, tmp_path):
    trees = forest(formula_for(method), DATA, 30, method=method, minbucket=2)
    trees.save(tmp_path / "forest.json")
    for restored in (load(tmp_path / "forest.json"), pickle.loads(pickle.dumps(trees))):
        assert str(restored) == str(trees) and restored.shrinkage == trees.shrinkage > 0
        for type in ("matrix", "node", "median" if method == "exp" else "class"):
            assert restored.predict(DATA, type).equals(trees.predict(DATA, type))
        for kind in ("permutation", "rpart"):
            assert restored.importance_by_tree(kind).equals(trees.importance_by_tree(kind))
        assert restored[29].frame.equals(trees[29].frame)


def test_an_infinite_loss_leaves_rs_importance_and_does_not_stop_saving():
    bag = bagging(formula_for("poisson"), DATA, 5, parms={"shrink": 0}, minsplit=2)
    with pytest.raises(ValueError, match="loss is infinite"):
        bag.importance("permutation")
    assert pickle.loads(pickle.dumps(bag)).importance().equals(bag.variable_importance)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("mtry", 6),
        ("shrinkage", -1),
        ("shrinkage", "auto"),
        ("permutation", [[2], [0], [1.0]]),
        ("permutation", [[0], [5], [1.0]]),
        ("permutation", [[0], [0], ["nan"]]),
        ("permutation", [[0, 1], [0], [1.0]]),
    ],
)
def test_a_damaged_forest_is_refused(key, value, tmp_path):
    path = tmp_path / "forest.json"
    forest(formula_for("anova"), DATA, 2).save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | {key: value}))
    with pytest.raises(ValueError, match="damaged"):
        load(path)
