import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rpartpy import Method, anova, bagging, load, reestimate, rpart

from ..support import METHODS, assert_same_tree, formula_for, mixed_data, wrapped

ANOVA = formula_for("anova")


@pytest.mark.parametrize("method", METHODS)
def test_the_training_rows_give_the_tree_back(method):
    data = mixed_data(0).assign(weight=lambda data: data.weight * (data.index % 9 > 0))
    fit = rpart(formula_for(method), data, method=method, weights="weight")
    assert_same_tree(fit.reestimate(data), fit)


@pytest.mark.parametrize("method", ["anova", wrapped(anova)])
def test_other_rows_give_the_labels_and_leave_what_chose_the_tree(method):
    fit, other = rpart(ANOVA, mixed_data(0), method=method), mixed_data(1, 900)
    honest = fit.reestimate(other, weights="weight")
    by_leaf = other.groupby(fit.predict(other, "node"))
    leaves = honest.frame.loc[list(by_leaf.groups)]
    means = [np.average(rows.value, weights=rows.weight) for _, rows in by_leaf]
    squares = [rows.weight @ (rows.value - mean) ** 2 for (_, rows), mean in zip(by_leaf, means)]
    np.testing.assert_allclose(leaves[["yval", "dev", "n"]].T, [means, squares, by_leaf.size()])
    assert honest.where.equals(fit.predict(other, "node"))
    assert honest.cptable.equals(fit.cptable)
    assert honest.frame.complexity.equals(fit.frame.complexity)
    for verb in (lambda tree: tree.prune(nsplit=3), lambda tree: tree.snip_rpart(3)):
        assert verb(honest).cptable.equals(verb(fit).cptable)
        assert verb(honest).importance().equals(verb(fit).importance())


@pytest.mark.parametrize("method", METHODS)
def test_a_node_without_rows_takes_its_parents_label(method, tmp_path, capsys):
    data = mixed_data(0, missing=0)
    fit = rpart(formula_for(method), data, method=method, cp=0.001)
    leaf = fit.where.iloc[0]
    honest = fit.reestimate(data[fit.where != leaf])
    assert (honest.frame.n[leaf], honest.frame.dev[leaf]) == (0, 0)
    assert honest.frame.yval[leaf] == honest.frame.yval[leaf // 2]
    honest.save(tmp_path / "honest.json")
    restored = load(tmp_path / "honest.json")
    assert_same_tree(restored, honest)
    assert restored.variable_importance.equals(fit.variable_importance)
    restored.summary(), restored.printcp(), restored.plot(), restored.rules(), restored.to_sql()
    assert "NaN" not in capsys.readouterr().out


def test_a_node_without_a_finite_risk_takes_its_parents_label():
    def wary(y, wt, parms):
        return anova.eval(y, wt, parms) | ({"deviance": np.inf} if len(y) < 3 else {})

    data = {"x": np.arange(40), "y": [0.0] * 20 + [9.0] * 20}
    fit = rpart("y ~ x", data, method=replace(anova, eval=wary))
    honest = fit.reestimate({"x": [0, 1, 2, 30], "y": [1.0, 2.0, 3.0, 10.0]})
    assert honest.frame[["yval", "dev"]].to_numpy().tolist() == [[4, 50], [2, 2], [4, 36]]


def test_classes_stay_the_fits_and_default_priors_do_not(iris):
    fit = rpart("Species ~ .", iris)
    fewer = iris.iloc[75:].astype({"Species": str})
    shares = fit.reestimate(fewer).frame.filter(like="prob_").loc[1]
    assert shares.tolist() == pytest.approx([0, 1 / 3, 2 / 3])
    even = rpart("Species ~ .", iris, parms={"prior": [0.2, 0.4, 0.4]}).reestimate(iris.iloc[25:])
    assert even.frame.filter(like="prob_").loc[1].tolist() == pytest.approx([0.2, 0.4, 0.4])
    with pytest.raises(ValueError, match=r"only the fit's classes.*got 'rose'"):
        fit.reestimate(fewer.replace("virginica", "rose"))


def test_classes_that_are_numbers_stay_the_fits(lowbwt):
    fit = rpart("ftv ~ age + lwt", lowbwt, method="ordinal")
    honest = fit.reestimate(lowbwt[lowbwt.ftv != 1])
    assert honest.ylevels.equals(fit.ylevels) and honest.frame.count_1[1] == 0
    assert honest.predict(lowbwt).dtype == fit.predict(lowbwt).dtype


def test_a_restored_model_asks_for_a_users_method_and_parms():
    def init(y, offset, parms, wt):
        return {"y": y * parms["scale"]}

    data, method = mixed_data(0), Method(init, anova.eval, anova.split)
    fit = rpart(ANOVA, data, method=method, parms={"scale": 2})
    restored = pickle.loads(pickle.dumps(fit))
    with pytest.raises(ValueError, match="pass method="):
        restored.reestimate(data)
    with pytest.raises(ValueError, match="leaves needs your method"):
        restored.leaves(data)
    with pytest.raises(ValueError, match="pass parms="):
        restored.reestimate(data, method=method)
    again = restored.reestimate(data, method=method, parms={"scale": 2})
    pd.testing.assert_frame_equal(again.frame, fit.frame)


@pytest.mark.parametrize("na_action", [None, "omit", "fail"])
def test_another_cohort_needs_only_the_columns_that_the_tree_consults(na_action):
    fit = rpart(ANOVA, mixed_data(0, missing=0), maxdepth=1, na_action=na_action)
    other = mixed_data(1, missing=0)
    honest = fit.reestimate(other[["value", "smooth"]])
    assert honest.frame.equals(fit.reestimate(other).frame)
    for columns, lacking in ((["value", "noise"], "smooth"), (["smooth"], "value")):
        with pytest.raises(ValueError, match=f"data must have the column '{lacking}'"):
            fit.reestimate(other[columns])


def test_the_fits_own_weights_are_never_given_to_other_rows():
    data = mixed_data(0)
    outside = data.weight.to_numpy()
    fit, others = rpart(ANOVA, data, weights="outside"), mixed_data(1)
    with pytest.raises(ValueError, match=r"pass weights=\[1\] \* len\(data\)"):
        fit.reestimate(others)
    assert fit.reestimate(others, [1] * len(others)).frame.wt[1] == len(others)
    assert fit.reestimate(data, "outside").frame.wt[1] == pytest.approx(outside.sum())


def test_a_cohort_without_the_fits_counts_is_asked_about():
    data = mixed_data(0)
    fit = rpart(ANOVA, data.assign(copies=2), counts="copies")
    with pytest.raises(ValueError, match="pass counts=None"):
        fit.reestimate(data)
    assert 2 * fit.reestimate(data, counts=None).frame.n[1] == fit.frame.n[1]


def test_bad_calls_are_named():
    data = mixed_data(0)
    fit = rpart(ANOVA, data)
    with pytest.raises(TypeError, match=r"reestimate takes only .* got 'wieghts'"):
        fit.reestimate(data, wieghts="weight")
    with pytest.raises(ValueError, match="at least one row"):
        fit.reestimate(data[:0])
    with pytest.raises(TypeError, match="one tree"):
        reestimate(bagging(ANOVA, data, 2), data)
