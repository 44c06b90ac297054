"""`ctree` as users meet it: its arguments, and every verb on its trees."""

import json
import pickle
import sqlite3
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rpartpy import Method, anova, cross_predict, ctree, load, rpart, rpart_control

from ..display.plots.legibility import assert_legible
from ..support import METHODS, formula_for, mixed_data

DATA = mixed_data(0, rows=400)
FORMULA = formula_for("anova")


def assert_same_splits(found, wanted):
    assert found.frame["var"].to_dict() == wanted.frame["var"].to_dict()
    np.testing.assert_allclose(found.frame.p_value, wanted.frame.p_value, rtol=1e-7)


def test_by_default_nothing_is_pruned_or_cross_validated():
    fit = ctree(formula_for("class"), DATA, control=rpart_control(minbucket=10))
    assert (fit.control.cp, fit.control.xval, fit.control.minbucket) == (-1, 0, 10)
    assert "xerror" not in fit.cptable
    frame = fit.frame
    assert (frame.p_value[frame.reason == ""] <= 0.05).all()
    assert (frame.p_value[frame.reason == "not significant"] > 0.05).all()
    assert frame.p_value[frame.reason == "too few rows"].isna().all()
    assert set(frame.reason) == {"", "not significant", "too few rows"}
    assert "p_value" not in rpart(FORMULA, DATA).frame


def test_a_predictor_without_an_allowed_cut_gives_way_to_the_next():
    x = np.arange(100.0)
    data = pd.DataFrame({"rare": x >= 97, "x": x, "y": x + 200 * (x >= 97)})
    free = ctree("y ~ .", data, minbucket=1, maxdepth=1).frame.loc[1]
    bound = ctree("y ~ .", data, maxdepth=1).frame.loc[1]
    assert (free["var"], bound["var"]) == ("rare", "x")
    assert free.p_value < bound.p_value < 0.05
    alone = ctree("y ~ rare", data).frame.loc[1]
    assert alone.reason == "no valid split"
    assert alone.p_value < 0.05


def test_a_factor_gets_the_best_subset_that_minbucket_allows():
    sizes = {"low": 4, "middle": 30, "higher": 4, "top": 4}
    means = {"low": 0, "middle": 1, "higher": 1.1, "top": 1.2}
    data = pd.DataFrame({"level": np.repeat(list(sizes), list(sizes.values()))})
    fit = ctree("y ~ level", data.assign(y=data.level.map(means)), minbucket=8, maxdepth=1)
    assert set(fit.splits.left[0]) == {"low", "higher"}


def test_counts_are_rows_and_the_scale_of_weights_is_nothing():
    counts = np.arange(len(DATA)) % 3
    repeated = DATA.loc[DATA.index.repeat(counts)]
    assert_same_splits(ctree(FORMULA, DATA, counts=counts), ctree(FORMULA, repeated))
    weighted = ctree(FORMULA, DATA, weights="weight")
    assert_same_splits(ctree(FORMULA, DATA, weights="weight * 1e6"), weighted)
    assert_same_splits(ctree(FORMULA, DATA, weights=[7] * len(DATA)), ctree(FORMULA, DATA))


def test_threads_change_nothing():
    data = mixed_data(1, rows=40_000)
    one, two = (ctree(FORMULA, data, xval=2, maxdepth=5, n_jobs=jobs) for jobs in (1, 2))
    pd.testing.assert_frame_equal(one.frame, two.frame, check_exact=True)
    pd.testing.assert_frame_equal(one.cptable, two.cptable, check_exact=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"groups": "fold"}, "takes no groups"),
        ({"alpha": 0}, "alpha must be above 0"),
        ({"alpha": 5}, "at most 1"),
        ({"method": replace(anova, scores=None, name="mine")}, "'mine' has none. Give it scores="),
        ({"data": DATA.assign(steps=DATA.steps.replace(0, -np.inf))}, "'steps' must be finite"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        ctree(**{"formula": FORMULA, "data": DATA} | arguments)


def test_cost_is_said_to_have_no_say():
    with pytest.warns(UserWarning, match="cost does not change"):
        fit = ctree(FORMULA, DATA, cost={"smooth": 100})
    assert_same_splits(fit, ctree(FORMULA, DATA))


def mean(y, wt, parms):
    return {"label": y.mean(), "deviance": np.sum((y - y.mean()) ** 2)}


def residuals(y, wt, label, parms):
    assert label == pytest.approx(y.mean())
    return y - label


def plain_split(y, wt, x, parms, continuous, minbucket):
    return anova.split(y, wt, x, parms, continuous, minbucket)


@pytest.mark.parametrize(
    "method",
    [
        Method.from_scores(mean, residuals),
        Method(anova.init, mean, plain_split, scores=residuals),
        Method(anova.init, anova.eval, anova.split, scores=anova.scores),
        Method.from_sums(
            lambda y, wt, parms: np.column_stack([wt, wt * y, wt * y**2]),
            lambda s, parms: s[1] / s[0],
            lambda s, parms: s[2] - s[1] ** 2 / s[0],
            scores=residuals,
        ),
    ],
    ids=["from_scores", "plain", "borrowed", "from_sums"],
)
def test_a_users_least_squares_gives_the_tree_of_anova(method):
    formula = "value ~ smooth + noise + steps + size"
    wanted = ctree(formula, DATA)
    assert_same_splits(ctree(formula, DATA, method=method), wanted)
    assert_same_splits(ctree(formula, DATA, method=pickle.loads(pickle.dumps(method))), wanted)


@pytest.fixture(params=METHODS, scope="module")
def fit(request):
    return ctree(formula_for(request.param), DATA, method=request.param, alpha=0.02, xval="fold")


def test_p_values_survive_pruning_and_reestimation(fit):
    p_values = fit.frame.p_value
    for changed in (fit.prune(nsplit=2), fit.snip_rpart(2), fit.reestimate(mixed_data(1))):
        pd.testing.assert_series_equal(changed.frame.p_value, p_values[changed.frame.index])


def test_saving_and_pickling(fit, tmp_path):
    for tree in (fit, fit.prune(nsplit=1), fit.prune(nsplit=0)):
        tree.save(tmp_path / "tree.json")
        for restored in (load(tmp_path / "tree.json"), pickle.loads(pickle.dumps(tree))):
            pd.testing.assert_frame_equal(restored.frame, tree.frame, check_exact=True)
            pd.testing.assert_frame_equal(restored.xpred(data=DATA), tree.xpred())


@pytest.mark.parametrize("key", ["alpha", "p_values"])
def test_a_file_with_an_impossible_probability_is_refused(key, tmp_path):
    path = tmp_path / "tree.json"
    ctree(FORMULA, DATA, maxdepth=1).save(path)
    state = json.loads(path.read_text())
    path.write_text(json.dumps(state | {key: {"alpha": 2.0, "p_values": [2.0] * 3}[key]}))
    with pytest.raises(ValueError, match="damaged"):
        load(path)


def test_each_folds_tree_is_grown_by_tests_too():
    fit = ctree(FORMULA, DATA, alpha=0.001, xval="fold")
    wanted = cross_predict(FORMULA, DATA, "fold", learner=ctree, alpha=0.001)
    np.testing.assert_allclose(fit.xpred(cp=-1).iloc[:, 0], wanted)
    xerror = np.sum((wanted - DATA.value) ** 2) / fit.frame.dev[1]
    assert fit.cptable.xerror.iloc[-1] == pytest.approx(xerror)


def test_printouts(fit, capsys):
    lines = str(fit).splitlines()[-len(fit.frame) :]
    assert [" p " in line for line in lines] == (fit.frame.reason == "").tolist()
    fit.summary(reasons=True)
    printed = capsys.readouterr().out
    assert "ctree(formula = " in printed
    assert "alpha = 0.02)" in printed
    assert printed.count("adjusted p-value=") == fit.frame.p_value.count()
    assert "not split: not significant" in printed


def test_tables_and_sql(fit):
    n_leaves = len(fit.frame) // 2 + 1
    assert len(fit.rules()) == len(fit.leaves()) == n_leaves
    assert "noise" not in {fit.importance().index[0], fit.importance("breiman").index[0]}
    assert len(fit.residuals()) == len(DATA)
    connection = sqlite3.connect(":memory:")
    DATA.to_sql("rows", connection)
    nodes = connection.execute(f"SELECT {fit.to_sql(dialect='sqlite', type='node')} FROM rows")
    assert [node for (node,) in nodes] == fit.where.tolist()
    connection.close()


@pytest.mark.parametrize("options", [{}, {"fancy": True}, {"orientation": "right"}], ids=str)
def test_a_picture_has_each_splits_p_value(options, lowbwt):
    fit = ctree("Category ~ lwt + race + smoke + ui", lowbwt, method="ordinal", alpha=0.2)
    ax = fit.plot(**options)
    assert_legible(ax)
    drawn = " ".join(text.get_text() for text in ax.texts)
    p_values = fit.frame.p_value[fit.frame.reason == ""]
    assert len(p_values) > 1
    assert drawn.count("p = ") + drawn.count("p < ") == len(p_values)
    for p_value in p_values:
        assert ("p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}") in drawn


def test_charts_of_the_cp_table(fit):
    assert_legible(fit.plotcp())
    assert len(fit.rsq_rpart(plot=False)) == len(fit.cptable)
