"""`likelihood=True`: a risk that is known only up to a constant for each row."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import rpartpy
from rpartpy import Method, anova, forest, rpart
from rpartpy.sklearn import RpartRegressor

from ..support import formula_for, mixed_data, shape_of
from .examples import moments

FORMULA = formula_for("anova")


def mean_and_sd(s, parms):
    return s[1] / s[0], np.sqrt(s[2] / s[0] - (s[1] / s[0]) ** 2)


def normal_risk(s, parms):
    return s[0] * (1 + 2 * np.log(mean_and_sd(s, parms)[1]))


def normal_loss(y, label, parms):
    return 2 * np.log(label[:, 1]) + ((y - label[:, 0]) / label[:, 1]) ** 2


def normal_eval(y, wt, parms):
    sums = moments(y, wt, parms).sum(axis=0)
    return {"label": mean_and_sd(sums, parms), "deviance": normal_risk(sums, parms)}


def normal_scores(y, wt, label, parms):
    z = (y - label[0]) / label[1]
    return np.column_stack([z, (z**2 - 1) / np.sqrt(2)])


def relative_split(y, wt, x, parms, continuous):
    return anova.split(y, wt, x, None, continuous)


SETTINGS = {"error": normal_loss, "names": ["mean", "sd"], "likelihood": True}
NORMAL = Method.from_sums(moments, mean_and_sd, normal_risk, **SETTINGS)
BY_SCORES = Method.from_scores(normal_eval, normal_scores, **SETTINGS)
PLAIN = Method(anova.init, normal_eval, relative_split, normal_loss, relative=True, likelihood=True)
every_way = pytest.mark.parametrize(
    "method", [NORMAL, BY_SCORES, PLAIN], ids=["sums", "scores", "plain"]
)


@pytest.fixture
def data():
    return mixed_data(3, rows=300)


def scaled(data, factor):
    return data.assign(value=data.value * factor)


def assert_same_choices(got, wanted):
    assert shape_of(got) == shape_of(wanted)
    np.testing.assert_allclose(got.frame.complexity, wanted.frame.complexity, atol=1e-9)
    pd.testing.assert_frame_equal(got.splits, wanted.splits, rtol=1e-7)
    pd.testing.assert_series_equal(got.importance(), wanted.importance())


@every_way
@pytest.mark.parametrize("usesurrogate", [0, 2])
def test_the_units_of_the_response_change_nothing(data, method, usesurrogate):
    settings = {"method": method, "weights": "weight", "usesurrogate": usesurrogate, "xval": 3}
    small, large = (rpart(FORMULA, scaled(data, each), **settings) for each in (1e-3, 1e3))
    assert small.frame.dev.max() < 0 < large.frame.dev.min() and len(small.frame) > 9
    assert_same_choices(small, large)
    pd.testing.assert_series_equal(small.importance("breiman"), large.importance("breiman"))
    for change in (lambda fit: fit, lambda fit: fit.prune("1se"), lambda fit: fit.snip_rpart(3)):
        pd.testing.assert_frame_equal(change(small).cptable, change(large).cptable, rtol=1e-7)


@pytest.mark.parametrize("usesurrogate", [0, 1, 2])
def test_a_constant_for_each_row_changes_nothing(data, usesurrogate):
    shifted = Method.from_sums(
        lambda y, wt: np.column_stack([moments(y, wt, None), wt * 100 * np.sin(1000 * y)]),
        mean_and_sd,
        lambda s, parms: normal_risk(s, parms) + s[3],
        error=lambda y, label, parms: normal_loss(y, label, parms) + 100 * np.sin(1000 * y),
        likelihood=True,
    )
    got, wanted = (
        rpart(FORMULA, data, method=each, usesurrogate=usesurrogate) for each in (shifted, NORMAL)
    )
    assert_same_choices(got, wanted)
    tables = (fit.cptable.drop(columns="xstd") for fit in (got, wanted))
    pd.testing.assert_frame_equal(*tables, rtol=1e-7)


def test_the_cp_table_is_in_shares_of_the_weight():
    data = scaled(mixed_data(3, rows=300, missing=0), 0.01)
    settings = {"method": NORMAL, "weights": "weight"}
    fit = rpart(FORMULA, data, xval=data.fold + 1, cp=0.03, **settings)
    weight, root_risk = data.weight.sum(), fit.frame.dev[1]
    for cp, nsplit, rel_error in fit.cptable[["CP", "nsplit", "rel error"]].to_numpy():
        leaves = fit.prune(cp).frame.query("var == '<leaf>'")
        assert len(leaves) == nsplit + 1
        assert rel_error == pytest.approx(1 + (leaves.dev.sum() - root_risk) / weight)

    cps = fit.cptable.CP.to_numpy()
    thresholds = np.append(10 * cps[0], np.sqrt(cps[1:] * cps[:-1]))
    losses = np.zeros((len(cps), len(data)))
    for fold in range(5):
        is_held = (data.fold == fold).to_numpy()
        tree = rpart(FORMULA, data[~is_held], xval=0, cp=0.03, **settings)
        for row, threshold in enumerate(thresholds):
            labels = tree.prune(threshold).predict(data[is_held]).to_numpy()
            losses[row, is_held] = normal_loss(data.value[is_held], labels, None)
            held_out = fit.xpred(data.fold + 1, [threshold])
            np.testing.assert_allclose(held_out[is_held].iloc[:, 0], labels[:, 0])
    totals = losses @ data.weight
    spreads = np.sqrt((losses - totals[:, None] / weight) ** 2 @ data.weight)
    np.testing.assert_allclose(fit.cptable.xerror, 1 + (totals - root_risk) / weight)
    np.testing.assert_allclose(fit.cptable.xstd, spreads / weight)


def test_a_root_of_no_risk_is_split(data):
    root_risk = rpart(FORMULA, data, method=NORMAL).frame.dev[1]
    at_zero = rpart(FORMULA, scaled(data, np.exp(-root_risk / 2 / len(data))), method=NORMAL)
    assert abs(at_zero.frame.dev[1]) < 1e-9
    assert_same_choices(at_zero, rpart(FORMULA, data, method=NORMAL))


def test_a_ruled_out_node_is_never_kept(data):
    def risk(s, parms):
        return np.inf if 25 < s[0] < 60 else normal_risk(s, parms)

    method = Method.from_sums(moments, mean_and_sd, risk, likelihood=True)
    sizes = rpart(FORMULA, data, method=method, cp=0).frame.n
    assert len(sizes) > 1 and not sizes.between(26, 59).any()


@every_way
def test_a_negative_risk_needs_the_declaration(data, method):
    with pytest.raises(ValueError, match=r"not negative; got -.*likelihood=True"):
        rpart(FORMULA, scaled(data, 1e-3), method=replace(method, likelihood=False))


@every_way
def test_check_method_accepts_a_negative_risk(data, method):
    report = rpartpy.check_method(method, FORMULA, scaled(data, 1e-3))
    assert str(report) == "The method passed every check."


def test_a_variance_of_zero_is_explained(data):
    with pytest.raises(ValueError, match=r"risk, at node 1 on 'smooth'.* from the sums"):
        rpart("value ~ smooth", data.assign(value=data.smooth > 0), method=NORMAL)


def test_a_saved_tree_is_whole(data, tmp_path):
    data, path = scaled(data, 1e-3), tmp_path / "tree.json"
    fit = rpart(FORMULA, data, method=NORMAL, usesurrogate=0)
    other = scaled(mixed_data(4, rows=900), 1e-3)
    for model in (fit.reestimate(other), fit):
        model.save(path)
        for copy in (rpartpy.load(path), pickle.loads(pickle.dumps(model))):
            assert str(copy) == str(model) and copy.predict(data).equals(model.predict(data))
            assert copy.snip_rpart(3).cptable.equals(model.snip_rpart(3).cptable)
    assert rpartpy.load(path).xpred(data=data, method=NORMAL).equals(fit.xpred())

    state = json.loads(path.read_text())
    del state["trees"][0]["nodes"]["stayed_risk"]
    path.write_text(json.dumps(state))
    with pytest.raises(ValueError, match="a risk is out of range"):
        rpartpy.load(path)


def test_a_picture_and_the_printouts_do_not_depend_on_the_sign(data, capsys):
    small, large = (
        rpart(FORMULA, scaled(data, each), method=NORMAL, usesurrogate=0, cp=0.05)
        for each in (1e-3, 1e3)
    )
    assert len(small.plot().texts) == len(large.plot().texts) > 0
    small.plotcp()
    small.printcp()
    small.summary()
    assert "Errors are relative to the root's weight, 300" in capsys.readouterr().out


def test_a_forest_does_not_depend_on_the_units(data):
    settings = {"method": NORMAL, "minbucket": 15, "random_state": 0}
    small, large = (forest(FORMULA, scaled(data, each), 10, **settings) for each in (1e-3, 1e3))
    np.testing.assert_allclose(small.predict(data) * 1e6, large.predict(data))
    assert large.oob_error - small.oob_error == pytest.approx(2 * np.log(1e6))
    pd.testing.assert_frame_equal(small[0].cptable, large[0].cptable)
    pd.testing.assert_series_equal(small.importance(), large.importance())
    assert pickle.loads(pickle.dumps(small)).predict(data).equals(small.predict(data))


def test_the_regressors_score_is_the_gain_for_a_unit_of_weight():
    data = scaled(mixed_data(3, missing=0), 1e-3)
    x, y = data[["smooth", "noise"]], data.value
    estimator = RpartRegressor(NORMAL).fit(x, y)
    assert estimator.score(x, y) == pytest.approx(1 - estimator.tree_.cptable["rel error"].iloc[-1])
