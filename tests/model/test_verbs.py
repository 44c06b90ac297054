import numpy as np
import pytest
from pytest import approx

import rpartpy
from rpartpy import Method, anova, rpart

from ..support import METHODS, formula_for, mixed_data, shape_of


@pytest.fixture
def fit(cars):
    return rpart("Price ~ .", cars, cp=0.001)


def test_each_verb_is_defined_once():
    verbs = [name for name in rpartpy.__all__ if hasattr(rpartpy.Rpart, name)]
    assert len(verbs) >= 20
    assert all(getattr(rpartpy.Rpart, name) is getattr(rpartpy, name) for name in verbs)


def test_pruning_by_rule_and_by_size(fit):
    table = fit.cptable
    best = table.loc[table.xerror.idxmin()]
    within = table[table.xerror <= best.xerror + best.xstd]
    assert fit.prune("min").cptable.equals(table.loc[: best.name])
    assert fit.prune("1se").cptable.equals(table.loc[: within.index[0]])
    assert [len(fit.prune(nsplit=size).frame) for size in (0, 2, 99)] == [1, 5, len(fit.frame)]
    assert len(fit.prune(np.inf).frame) == 1


def test_pruning_needs_one_clear_request(cars, fit):
    with pytest.raises(ValueError, match="needs xerror, but this tree was not cross-validated"):
        rpart("Price ~ .", cars, xval=0).prune("1se")
    with pytest.raises(ValueError, match="needs xerror, but the method has no held-out loss"):
        rpart("Price ~ .", cars, method=Method(anova.init, anova.eval, anova.split)).prune("1se")
    with pytest.raises(ValueError, match="plotcp needs xerror"):
        rpart("Price ~ .", cars, xval=0).plotcp()
    with pytest.raises(TypeError, match="either cp or nsplit"):
        fit.prune(0.1, nsplit=2)


def test_snipping(fit):
    snipped = fit.snip_rpart(2)
    assert (
        snipped.frame.reason[2] == "snipped"
        and 4 not in snipped.frame.index
        and 4 in fit.frame.index
    )
    assert (snipped.where == 2).sum() == fit.frame.n[2]
    leaves = snipped.frame[snipped.frame["var"] == "<leaf>"]
    assert snipped.cptable["rel error"].iloc[-1] == approx(leaves.dev.sum() / fit.frame.dev[1])
    assert snipped.cptable.xerror.notna().tolist()[:3] == [True, True, False]
    assert len(snipped.prune(nsplit=2).frame) == 5
    with pytest.raises(ValueError, match="got 99"):
        fit.snip_rpart([2, 99])


@pytest.mark.parametrize(
    ("control", "reason"),
    [
        ({"minsplit": 200}, "too few rows"),
        ({"maxdepth": 0}, "at maxdepth"),
        ({"minbucket": 76, "minsplit": 2}, "no valid split"),
        ({"cp": 0.6}, "below cp"),
    ],
)
def test_why_the_root_was_not_split(iris, control, reason, capsys):
    fit = rpart("Species ~ .", iris, **control)
    assert fit.frame.reason.tolist() == [reason]
    fit.summary(reasons=True)
    assert f"not split: {reason}" in capsys.readouterr().out


def test_a_constant_risk_is_not_said_to_be_below_a_negative_cp(iris, capsys):
    method = Method(anova.init, lambda y, wt, parms: {"label": 0, "deviance": 1}, anova.split)
    fit = rpart("Sepal.Length ~ .", iris, method=method, cp=-1)
    assert fit.frame.reason.tolist() == ["risk would rise"]
    fit.summary(reasons=True)
    assert "not split: risk would rise" in capsys.readouterr().out


@pytest.mark.parametrize("method", METHODS)
def test_a_lone_root_takes_every_verb(method, capsys):
    data = mixed_data(0, missing=0)
    fit = rpart(formula_for(method), data, method=method, maxdepth=0)
    fit.summary(), fit.printcp(), fit.plot(), fit.plotcp(), fit.rsq_rpart(), fit.plot_importance()
    assert "Node number 1: 200 observations" in capsys.readouterr().out
    assert fit.predict(data[[]], type="node").tolist() == [1] * 200
    assert (
        fit.splits.empty and fit.importance("breiman").empty and fit.importance(by_node=True).empty
    )
    assert (fit.labels(), fit.rules().rule.tolist(), fit.to_sql("node")) == (
        ["root"],
        ["all rows"],
        "1",
    )
    assert fit.xpred().shape == (200, 1) and len(fit.residuals()) == 200


def test_default_types_and_refused_ones():
    data = mixed_data(0)
    by_method = {method: rpart(formula_for(method), data, method=method) for method in METHODS}
    assert by_method["class"].predict(data).columns.tolist() == ["low", "fair", "good", "high"]
    assert by_method["twoing"].predict(data).dtype == data.grade.dtype
    assert by_method["exp"].predict(data, "matrix").columns.tolist() == ["yval", "events"]
    with pytest.raises(ValueError, match="'vector', 'matrix', 'node'; got 'prob'"):
        by_method["anova"].predict(data, "prob")


def test_the_numbers_behind_two_charts(fit):
    assert fit.rsq_rpart(plot=False).apparent.tolist() == approx(
        (1 - fit.cptable["rel error"]).tolist()
    )
    spreads = fit.residuals().pow(2).groupby(fit.where).mean()
    assert fit.meanvar(plot=False).y.to_dict() == approx(spreads.to_dict())


def test_xpred_gives_whole_labels(iris):
    fit = rpart("Species ~ .", iris)
    whole = fit.xpred(return_all=True)
    assert whole.shape == (150, 3, 8)
    np.testing.assert_array_equal(whole[:, :, 0], fit.xpred())


def test_changing_a_view_does_not_change_the_model(cars, fit):
    before, shape = fit.predict(cars), shape_of(fit.prune(0.05))
    frame, table, splits = fit.frame, fit.cptable, fit.splits
    frame.loc[:, "yval"] = table.loc[:, "CP"] = splits.loc[:, "index"] = 0.0
    assert fit.frame.yval.all() and fit.cptable.CP.all() and fit.splits["index"].any()
    assert fit.predict(cars).equals(before) and shape_of(fit.prune(0.05)) == shape


def test_many_rows_are_predicted_alike_in_threads():
    data = mixed_data(0, 500)
    fit = rpart(formula_for("class"), data, cp=0)
    rows = np.arange(300_001) % len(data)
    assert fit.predict(data.iloc[rows], n_jobs=3).equals(fit.predict(data).iloc[rows])


def test_trees_too_large_to_grow_side_by_side_are_the_same(monkeypatch):
    data = mixed_data(0, 8000)
    wanted = rpart(formula_for("anova"), data, n_jobs=1)
    monkeypatch.setattr("rpartpy.fit.batches.BYTES_FOR_TREES_AT_ONCE", 0)
    assert rpart(formula_for("anova"), data, n_jobs=4).cptable.equals(wanted.cptable)


def test_a_surrogates_column_is_asked_for_only_when_a_row_needs_it(iris):
    fit, petals = rpart("Species ~ .", iris), iris[["Petal.Length", "Petal.Width"]].copy()
    petals.loc[0, "Petal.Length"] = np.nan  # Petal.Width stands in.
    assert fit.predict(petals).equals(fit.predict(iris))
    petals.loc[1] = np.nan
    with pytest.raises(ValueError, match=r"must have the column 'Sepal\.Length'"):
        fit.predict(petals)


def test_asking_a_regression_for_classes_names_the_method(lowbwt):
    with pytest.raises(ValueError, match='Fit with method="class"'):
        rpart("low ~ age", lowbwt).predict(lowbwt, type="class")
