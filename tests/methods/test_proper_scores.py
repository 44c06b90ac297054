"""Pruning by the Brier score or the ranked probability score, and the lone root that it mends."""

import pickle

import numpy as np
import pandas as pd
import pytest

from rpartpy import classification, ctree, forest, rpart

from ..display.plots.legibility import assert_legible, words
from ..support import formula_for, mixed_data

DATA = mixed_data(0, rows=300, missing=0)
RISKS = {"class": "brier", "ordinal": "rps", "twoing": "rps", "generalized_gini": "rps"}


def scores(shares, risk):
    misses = np.asarray(shares) - pd.get_dummies(DATA.grade).to_numpy()
    return np.sum((misses.cumsum(axis=1) if risk == "rps" else misses) ** 2, axis=1)


@pytest.mark.parametrize(("method", "risk"), RISKS.items())
def test_the_risk_and_the_held_out_error_are_the_score(method, risk):
    settings = {"method": method, "weights": "weight", "xval": "fold"}
    fit = rpart(formula_for(method), DATA, parms={"risk": risk}, **settings)
    losses = DATA.weight * scores(fit.predict(type="prob"), risk)
    by_leaf = losses.groupby(fit.where).sum()
    np.testing.assert_allclose(fit.frame.dev[by_leaf.index], by_leaf)

    held_out = fit.xpred(return_all=True)[:, :, 5:9]
    totals = [DATA.weight @ scores(shares, risk) for shares in held_out.transpose(1, 0, 2)]
    np.testing.assert_allclose(fit.cptable.xerror, np.array(totals) / fit.frame.dev[1])


@pytest.mark.parametrize(("method", "risk"), RISKS.items())
def test_labels_and_criteria_stay_as_they_are(method, risk):
    settings = {"method": method, "cp": -1, "maxdepth": 3}
    scored = rpart(formula_for(method), DATA, parms={"risk": risk}, **settings)
    usual = rpart(formula_for(method), DATA, **settings)
    np.testing.assert_array_equal(scored.tree.labels, usual.tree.labels)
    pd.testing.assert_frame_equal(scored.splits, usual.splits)


def test_priors_weigh_the_brier_score():
    prior = np.array([0.1, 0.2, 0.3, 0.4])
    fit = rpart(formula_for("class"), DATA, parms={"risk": "brier", "prior": prior})
    assert fit.frame.dev[1] == pytest.approx(len(DATA) * (1 - prior @ prior))
    assert fit.cptable.xerror[1] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(("method", "risk"), [("class", "brier"), ("ordinal", "rps")])
def test_a_forests_error_is_the_score(method, risk):
    trees = forest(formula_for(method), DATA, 40, method=method, parms={"risk": risk})
    assert trees.oob_error == pytest.approx(scores(trees.oob_predict("prob"), risk).mean())


def test_the_parts_can_be_called_by_hand():
    y = np.array([1, 1, 1, 2])
    parms = {"risk": "brier"}
    node = classification.eval(y, np.ones(4), parms)
    losses = classification.error(y, np.tile(node["label"], (4, 1)), parms)
    np.testing.assert_allclose(losses, [0.125, 0.125, 0.125, 1.125])
    assert node["deviance"] == pytest.approx(1.5)
    with pytest.raises(ValueError, match="needs the labels of the built-in eval"):
        classification.error(y, np.ones(4), parms)


@pytest.mark.parametrize(("method", "risk"), [("class", "rps"), ("ordinal", "brier")])
def test_the_other_kinds_score_is_refused(method, risk):
    with pytest.raises(ValueError, match=f"must be one of .*'{RISKS[method]}'"):
        rpart(formula_for(method), DATA, method=method, parms={"risk": risk})


def middle_class_everywhere():
    """The middle class has 60% on both sides, but the others change places."""
    grades = np.repeat([0, 1, 2, 0, 1, 2], [70, 120, 10, 10, 120, 70])
    return pd.DataFrame({"x": np.repeat([0, 1], 200), "y": pd.Categorical(grades, ordered=True)})


@pytest.mark.parametrize(("method", "risk"), RISKS.items())
def test_a_needless_lone_root_names_two_remedies_that_work(method, risk):
    data = middle_class_everywhere()
    fit = rpart("y ~ x", data, method=method)
    reason = f'no split changes the class: try parms={{"risk": "{risk}"}}, or ctree'
    assert fit.frame.reason.tolist() == [reason]
    assert pickle.loads(pickle.dumps(fit)).frame.reason[1] == reason
    assert rpart("y ~ x", data, method=method, cp=-1).prune("min").frame.reason[1] == reason
    ax = fit.plot()
    assert_legible(ax)
    drawn = " ".join(words(ax.figure))
    assert f'No split changes the class. Try parms={{"risk": "{risk}"}}, or ctree' in drawn
    assert len(rpart("y ~ x", data, method=method, parms={"risk": risk}).frame) == 3
    assert len(ctree("y ~ x", data, method=method).frame) == 3


def test_other_lone_roots_keep_their_reasons(iris):
    data = middle_class_everywhere()
    fits = {
        "too few rows": rpart("y ~ x", data, minsplit=1000),
        "no valid split": rpart("y ~ x", data.assign(x=1)),
        "below cp": rpart("Species ~ .", iris, cp=0.9),
    }
    assert [fit.frame.reason[1] for fit in fits.values()] == list(fits)
    assert rpart("y ~ x", data, cp=-1).prune(nsplit=0).frame.reason[1] == "below cp"
