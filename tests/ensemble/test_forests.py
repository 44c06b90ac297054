import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rpartpy import Method, Rpart, anova, bagging, datasets, forest, load, rpart, rpart_control
from rpartpy.ensemble import growing

from ..methods.examples import RESIDUALS, SQUARES
from ..support import METHODS, formula_for, mixed_data, wrapped
from .slow import PROBABILITIES, VOTES, brier, forest_samples, ranked, samples, shrunk_labels

DATA, NEW = mixed_data(0), mixed_data(1)


def values_by_tree(trees, data, columns, shrinkage):
    """Each tree's shrunk values for each row, from the frames of a forest without shrinkage."""
    nodes = trees.predict(data, "node")
    return np.array(
        [shrunk_labels(tree, columns, shrinkage).loc[nodes[at]] for at, tree in enumerate(trees)]
    )


@pytest.mark.parametrize("shrinkage", [0, 7.5])
@pytest.mark.parametrize("method", METHODS)
def test_a_forest_averages_its_trees_shrunk_values(method, shrinkage):
    trees, unshrunk = (
        forest(
            formula_for(method), DATA, 5, method=method, mtry=2, shrinkage=each, correction=False
        )
        for each in (shrinkage, 0)
    )
    whole = trees.predict(NEW, "matrix")
    columns = [name for name in whole if name.startswith("prob_")] or ["yval"]
    type = "vector" if columns == ["yval"] else "prob"
    mean = values_by_tree(unshrunk, NEW, columns, shrinkage).mean(axis=0)
    np.testing.assert_allclose(pd.DataFrame(trees.predict(NEW, type)), mean, atol=1e-15)
    np.testing.assert_allclose(whole[columns], mean, atol=1e-15)
    np.testing.assert_array_equal(whole.yval, trees.predict(NEW, "vector"))

    is_unseen = forest_samples(5, len(DATA))[:, :, None] == 0
    unseen = np.ma.array(
        values_by_tree(unshrunk, DATA, columns, shrinkage),
        mask=(~is_unseen).repeat(len(columns), 2),
    )
    np.testing.assert_allclose(
        pd.DataFrame(trees.oob_predict(type)), unseen.mean(axis=0).filled(np.nan), atol=1e-15
    )
    nodes = trees.predict(DATA, "node").where(is_unseen[:, :, 0].T).astype(float)
    pd.testing.assert_frame_equal(trees.oob_predict("node"), nodes)


@pytest.mark.parametrize("method", METHODS)
def test_a_prediction_is_the_mean_of_the_trees_own(method):
    trees = forest(formula_for(method), DATA, 5, method=method, shrinkage=9, correction=False)
    type = "vector" if trees[0].ylevels is None else "prob"
    mean = np.mean([tree.predict(NEW, type) for tree in trees], axis=0)
    np.testing.assert_allclose(trees.predict(NEW, type), mean, atol=1e-15)


def test_a_tree_predicts_the_class_of_its_shrunk_probabilities():
    tree = forest(formula_for("class"), DATA, 1, method="class", shrinkage=300)[0]
    assert tree.predict(NEW, "prob").idxmax(axis=1).tolist() == tree.predict(NEW, "class").tolist()


def test_a_forests_trees_are_those_of_its_samples_but_for_the_roots_label():
    formula, settings = formula_for("ordinal"), {"method": "ordinal", "cp": 0, "minsplit": 20}
    trees = forest(formula, DATA, 4, mtry=1.0, shrinkage=0, **settings)
    fits = [
        rpart(formula, DATA, subset=copies > 0, maxcompete=0, xval=0, **settings)
        for copies in forest_samples(4, len(DATA))
    ]
    columns = [f"prob_{name}" for name in DATA.grade.cat.categories]
    pooled = np.mean([fit.frame.loc[1, columns] for fit in fits], axis=0).astype(float)
    for tree, fit in zip(trees, fits, strict=True):
        pd.testing.assert_frame_equal(tree.splits, fit.splits)
        pd.testing.assert_frame_equal(tree.frame.iloc[1:], fit.frame.iloc[1:])
        np.testing.assert_allclose(tree.frame.loc[1, columns].astype(float), pooled)


def test_a_bags_trees_are_those_of_its_samples():
    formula = formula_for("class")
    bag, nodes = bagging(formula, DATA, 3), []
    for tree, copies in zip(bag, samples(3, len(DATA)), strict=True):
        rows = np.repeat(range(len(DATA)), copies)
        alone = rpart(formula, DATA, subset=rows, cp=0, maxcompete=0, xval=0)
        assert isinstance(tree, Rpart) and tree.labels() == alone.labels()
        pd.testing.assert_frame_equal(tree.splits, alone.splits)
        pd.testing.assert_frame_equal(tree.cptable, alone.cptable)
        nodes.append(alone.predict(NEW, "node"))
    np.testing.assert_array_equal(bag.predict(NEW, "node").T, nodes)
    assert len(bag) == 3 and bag[-1].frame.equals(bag[np.int64(2)].frame)
    with pytest.raises(IndexError, match="from 0 to 2; got 3"):
        bag[3]
    with pytest.raises(TypeError, match="whole number; got 'x'"):
        bag["x"]


def test_a_forests_tree_prints_prunes_and_saves(tmp_path):
    tree = forest(formula_for("class"), DATA, 2)[1]
    tree.save(tmp_path / "tree.json")
    assert str(load(tmp_path / "tree.json")) == str(tree)
    assert 1 < len(tree.prune(0.05).frame) < len(tree.frame)


@pytest.mark.parametrize(
    ("mtry", "count"),
    [(1, 1), (3, 3), (3.0, 3), (0.5, 2), (0.6, 3), (0.01, 1), (1.0, 5), ("sqrt", 2)],
)
def test_a_node_uses_only_the_predictors_that_it_drew(mtry, count):
    trees = forest(formula_for("anova"), DATA, 10, mtry=mtry, maxcompete=5)
    used = [tree.splits.groupby("node")["var"].nunique().max() for tree in trees]
    assert trees.mtry == max(used) == count


def test_small_nodes_get_surrogates_only_for_missing_values_or_on_request():
    def surrogates(data, **settings):
        frame = forest(formula_for("anova"), data, 1, mtry=5, **settings)[0].frame
        return frame.nsurrogate.groupby(frame.n >= 40).max().tolist()

    small, large = surrogates(DATA.dropna())
    assert small == 0 and large == 2
    assert min(surrogates(DATA)) > 0 and min(surrogates(DATA.dropna(), maxsurrogate=2)) > 0
    assert surrogates(DATA.dropna(), maxsurrogate=0) == [0, 0]


def test_one_size_given_sets_the_other_as_in_rpart():
    control = forest(formula_for("anova"), DATA, 1, control={"minsplit": 30})[0].control
    assert (control.minsplit, control.minbucket) == (30, 10)


@pytest.mark.parametrize("method", ["anova", "class", "ordinal", "exp"])
def test_auto_takes_the_shrinkage_of_least_loss_out_of_bag(method):
    data = DATA.assign(grade=DATA.grade.cat.as_unordered()) if method == "class" else DATA

    def grown(shrinkage):
        return forest(
            formula_for(method),
            data,
            40,
            method=method,
            mtry=3,
            shrinkage=shrinkage,
            correction=False,
            minbucket=10 if method == "exp" else 1,
            weights="weight",
        )

    def loss(trees):
        if method in ("anova", "exp"):
            return trees.oob_error
        score = brier if method == "class" else ranked
        return np.average(score(trees.oob_predict("prob"), data.grade), weights=data.weight)

    best = grown("auto")
    assert best.predict(NEW).equals(grown(best.shrinkage).predict(NEW))
    others = [0, 1000, best.shrinkage / 1.5, best.shrinkage * 1.5]
    assert loss(best) < min(loss(grown(each)) for each in others)


def test_noise_is_shrunk_far_and_a_sharp_signal_hardly_at_all():
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.random((300, 3)), columns=["x", "z", "noise"])
    assert forest("noise ~ x + z", data, 50).shrinkage > 300
    assert forest("I(x > 0.5) ~ x", data, 50).shrinkage == 0
    constant = forest("y ~ x", data.assign(y=0.1), 5, shrinkage=3)
    assert constant.predict(data).nunique() == 1 and not constant.importance().any()


@pytest.mark.parametrize("method", [wrapped(anova), SQUARES, RESIDUALS])
def test_a_users_method_gets_the_forest_of_the_built_in_that_it_copies(method):
    data = DATA.dropna()
    settings = {"ntree": 4, "mtry": 2, "minbucket": 15}
    ours = forest(formula_for("anova"), data, method=method, **settings)
    theirs = forest(formula_for("anova"), data, **settings)
    assert ours.shrinkage == theirs.shrinkage
    np.testing.assert_allclose(ours.predict(NEW), theirs.predict(NEW))
    pd.testing.assert_series_equal(ours.importance(), theirs.importance())


def test_a_users_probabilities_need_no_error():
    iris = datasets.load("iris")
    trees = forest("Species ~ .", iris, 30, method=PROBABILITIES, mtry=2)
    shares = trees.predict(iris)
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert shares.idxmax(axis=1).tolist() == trees.predict(iris, "class").tolist()
    assert (trees.oob_prediction == iris.Species).mean() > 0.9
    assert trees.oob_error is None and trees.default_importance == "permutation"
    assert forest("Species ~ I(Sepal.Width)", iris, 30, method=PROBABILITIES).shrinkage > 0


def test_votes_are_shrunk_and_judged_as_probabilities():
    trees = forest(formula_for("class"), DATA, 30, method=VOTES, minbucket=10)
    assert trees.importance().index[0] == "smooth"
    assert trees.predict(NEW, "matrix").yval.equals(trees.predict(NEW, "vector").rename("yval"))


def test_without_any_loss_there_is_no_shrinkage_and_no_permutation():
    trees = forest(
        formula_for("anova"), DATA, 5, method=Method(anova.init, anova.eval, anova.split)
    )
    assert trees.shrinkage == 0 and trees.oob_error is None
    assert trees.importance().equals(trees.variable_importance)
    with pytest.raises(ValueError, match="the method has no `error`"):
        trees.importance("permutation")


def test_several_named_values_all_come_back():
    both = Method.from_sums(
        lambda y, wt, parms: (
            wt[:, None] * np.column_stack([np.ones(len(y)), y, (y**2).sum(axis=1)])
        ),
        lambda s, parms: s[1:3] / s[0],
        lambda s, parms: s[3] - (s[1] ** 2 + s[2] ** 2) / s[0],
        error=lambda y, label, parms: ((y - label) ** 2).sum(axis=1),
        names=["once", "twice"],
    )
    trees = forest("cbind(value, 2 * value) ~ smooth + colour", DATA, 30, method=both)
    for result in (trees.predict(NEW), trees.oob_predict(), trees.oob_prediction):
        assert list(result) == ["once", "twice"]
        np.testing.assert_allclose(2 * result.once, result.twice)
    assert trees.oob_error == pytest.approx(5 * ((result.once - DATA.value) ** 2).mean())


@pytest.mark.parametrize("method", ["anova", "ordinal", "exp"])
def test_tasks_and_threads_change_nothing(method, monkeypatch):
    data = mixed_data(0, rows=3000)

    def results(n_jobs):
        trees = forest(formula_for(method), data, 12, method=method, n_jobs=n_jobs)
        found = (trees.predict(data, "matrix", n_jobs=n_jobs), trees.oob_predict("matrix"))
        return len(trees.trees.blocks), (*found, trees.importance_by_tree())

    tasks, wanted = results(1)
    monkeypatch.setattr(growing, "trees_per_batch", lambda *arguments: 3)
    more_tasks, got = results(3)
    assert (tasks, more_tasks) == (1, 4)
    assert all(ours.equals(theirs) for ours, theirs in zip(got, wanted))


def test_trees_come_out_of_a_block_as_if_each_had_its_own(monkeypatch):
    together = bagging(formula_for("anova"), DATA, 5).trees
    monkeypatch.setattr(growing, "trees_per_batch", lambda *arguments: 1)
    alone = bagging(formula_for("anova"), DATA, 5).trees.blocks
    assert len(together.blocks) == 1
    for got, wanted in zip(together, alone, strict=True):
        assert [each.tobytes() for each in got] == [each.tobytes() for each in wanted.joined]


def test_many_classes():
    data = pd.DataFrame({"x": np.arange(900) // 3, "y": pd.Categorical(np.arange(900) // 3)})
    bag = bagging("y ~ x", data, 3, minsplit=2)
    shares = np.mean([tree.predict(data) for tree in bag], axis=0)
    np.testing.assert_allclose(bag.predict(data), shares)
    assert (bag.predict(data, "class").cat.codes == shares.round(12).argmax(axis=1)).all()


def test_no_new_rows_and_one_training_row():
    trees = forest(formula_for("class"), DATA, 3)
    shapes = [trees.predict(NEW[:0], type).shape for type in ("prob", "class", "node")]
    assert shapes == [(0, 4), (0,), (0, 3)]
    alone = forest("y ~ x", {"x": [1], "y": [2.0]}, 3)
    assert alone.predict({"x": 5}).tolist() == [2] and alone.oob_prediction.isna().all()
    assert alone.oob_error is None and alone.importance().tolist() == [0]


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ({"mtry": 6}, ValueError, "mtry must be a count of predictors from 1 to 5.*got 6"),
        ({"mtry": 0}, ValueError, "mtry"),
        ({"mtry": 2.5}, ValueError, "mtry"),
        ({"mtry": np.nan}, ValueError, "mtry"),
        ({"mtry": "log2"}, ValueError, "'sqrt'; got 'log2'"),
        ({"mtry": True}, TypeError, "mtry"),
        ({"shrinkage": -1}, ValueError, "shrinkage must be 'auto' or .*got -1"),
        ({"shrinkage": "none"}, ValueError, "shrinkage"),
        ({"shrinkage": None}, TypeError, "shrinkage"),
        ({"correction": "no"}, ValueError, "correction must be"),
        ({"ntree": 0}, ValueError, "ntree"),
        ({"xval": 5}, ValueError, "xval must be 0"),
        ({"xval": "fold"}, ValueError, "pass groups="),
        ({"groups": [1] * 200}, ValueError, "at least 2 groups"),
    ],
)
def test_bad_arguments(arguments, kind, message):
    with pytest.raises(kind, match=message):
        forest(formula_for("anova"), DATA, **arguments)


@pytest.mark.parametrize("idle", [0.0, np.nan])
def test_constant_columns_do_not_cut_a_tree_short(idle):
    data = pd.DataFrame({"x": np.arange(40.0), "y": np.arange(40.0) ** 2})
    padded = data.assign(**{f"idle{at}": np.where(data.x % 2, 0, idle) for at in range(9)})
    expected = forest("y ~ x", data, 5, mtry=1).predict(data)
    assert np.allclose(forest("y ~ .", padded, 5, mtry=1).predict(padded), expected)


def test_a_node_draws_again_where_its_ancestors_left_a_predictor_constant():
    data = pd.DataFrame(np.random.default_rng(0).integers(2, size=(400, 4)), columns=list("abcd"))
    data["y"] = data @ [8, 4, 2, 1]
    trees = forest("y ~ .", data, 5, mtry=1, shrinkage=0, minbucket=1, correction=False)
    assert np.allclose(trees.predict(data), data.y)


def test_a_trees_verb_on_a_forest_points_to_one_tree():
    with pytest.raises(AttributeError, match=r"take one, such as bag\[0\].*no 'prune'"):
        forest(formula_for("anova"), DATA, 2).prune(0.1)


@pytest.mark.parametrize("given", [{}, {"minbucket": 5}, {"cp": 0.01, "maxsurrogate": 5}])
@pytest.mark.parametrize("grow", [bagging, forest])
def test_a_control_changes_only_the_settings_that_it_was_given(iris, grow, given):
    control = pickle.loads(pickle.dumps(rpart_control(**given)))
    got, wanted = (
        grow("Species ~ .", iris, 2, control=control),
        grow("Species ~ .", iris, 2, **given),
    )
    assert repr(got[0].control) == repr(wanted[0].control)


def test_settings_that_were_meant_reach_a_forest(iris):
    old = rpart_control()
    del vars(old)["left_out"]  # as in an earlier release's pickle
    meant = [old, rpart_control(20, 7, 0.01), rpart("Species ~ .", iris, maxdepth=2).control]
    for control in [*meant, replace(rpart_control(), cp=0.2)]:
        assert forest("Species ~ .", iris, 2, control=control)[0].control.cp == control.cp
