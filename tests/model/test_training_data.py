"""A model without its rows finds them again in the data, or says what it lacks."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

from rpartpy import bagging, load, rpart

from ..support import METHODS, formula_for, mixed_data

ANOVA = formula_for("anova")


@pytest.fixture
def data():
    return mixed_data(0).assign(site=np.arange(200) // 8, copies=np.arange(200) % 3)


def restored(fit):
    return pickle.loads(pickle.dumps(fit))


@pytest.mark.parametrize(
    "settings",
    [
        {"random_state": 7},
        {"xval": "fold"},
        {"groups": "site", "random_state": 3},
        {"counts": "copies", "groups": "site", "weights": "weight"},
    ],
)
def test_folds_from_a_seed_or_a_column_are_found_again(data, settings, tmp_path):
    fit = rpart(ANOVA, data, **settings)
    fit.save(tmp_path / "model.json")
    for model in (fit, restored(fit), load(tmp_path / "model.json")):
        pd.testing.assert_frame_equal(model.xpred(data=data), fit.xpred())


@pytest.mark.parametrize(
    "settings",
    [{"xval": np.arange(200) // 20}, {"random_state": None}, {"groups": np.arange(200) // 8}],
)
def test_other_folds_are_asked_for(data, settings):
    fit = rpart(ANOVA, data, **settings)
    pd.testing.assert_frame_equal(fit.xpred(data=data), fit.xpred())
    with pytest.raises(ValueError, match="pass them as xval="):
        restored(fit).xpred(data=data)
    again = restored(fit).xpred(fit.training.folds, data=data)
    pd.testing.assert_frame_equal(again, fit.xpred())


def test_new_folds_keep_the_groups_or_ask_for_them(data):
    fit = rpart(ANOVA, data, groups=data.site, xval=0)
    wanted = rpart(ANOVA, data, groups="site", xval=5).xpred()
    pd.testing.assert_frame_equal(fit.xpred(5), wanted)
    pd.testing.assert_frame_equal(restored(fit).xpred(5, data=data, groups="site"), wanted)
    for folds in (5, np.int64(5), KFold(5, shuffle=True)):
        with pytest.raises(ValueError, match="pass groups="):
            restored(fit).xpred(folds, data=data)


def test_shuffled_rows_are_the_same_rows_but_a_seed_would_not_give_their_folds(data):
    fit, shuffled = rpart(ANOVA, data), data.sample(frac=1, random_state=0)
    for model in (fit, restored(fit)):
        assert model.residuals(data=shuffled).sort_index().equals(fit.residuals())
        with pytest.raises(ValueError, match="xval="):
            model.xpred(data=shuffled)


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.assign(smooth=-data.smooth),
        lambda data: data.assign(noise=data.noise + 1e-3),
        lambda data: data.assign(value=data.value.to_numpy()[::-1]),
        lambda data: data.assign(colour=data.colour.array[::-1]),
        lambda data: data.iloc[1:],
        lambda data: data.assign(value=data.value + 100),
        lambda data: data.assign(value=-data.value),
    ],
)
def test_other_data_is_noticed(data, change):
    fit = rpart(ANOVA, data, maxdepth=1, maxsurrogate=0, maxcompete=0)
    for model in (fit, restored(fit)):
        with pytest.raises(ValueError, match="data must be that of the fit"):
            model.residuals(data=change(data))


def test_a_bags_tree_is_refused_as_grown_on_a_sample(data):
    tree = bagging(ANOVA, data, 2)[0]
    with pytest.raises(ValueError, match=r"grown on a sample.*reestimate\(data\)"):
        tree.residuals(data=data)
    np.testing.assert_allclose(tree.reestimate(data).residuals().mean(), 0, atol=1e-9)


def test_the_last_bits_that_a_file_loses_are_not(data):
    fit = rpart(ANOVA, data)
    nudged = data.assign(smooth=np.nextafter(data.smooth, 9), value=np.nextafter(data.value, 9))
    np.testing.assert_allclose(restored(fit).residuals(data=nudged), fit.residuals())


def test_a_lost_argument_is_named(data):
    fit = rpart(ANOVA, data, weights=data.weight, subset="time > 0.1")
    with pytest.raises(ValueError, match="also had weights= and subset="):
        restored(fit).residuals(data=data)
    again = restored(fit).residuals(data=data, weights="weight", subset="time > 0.1")
    assert again.equals(fit.residuals())


@pytest.mark.parametrize("column", ["value", "weight"])
def test_values_that_change_rows_within_a_leaf_are_noticed(column):
    data = pd.DataFrame({"x": range(8), "value": [1.0, -1] * 4, "weight": [1, 1, 2, 2] * 2})
    fit = restored(rpart("value ~ x", data, weights="weight"))
    with pytest.raises(ValueError, match=r"other values of the (response|weights)"):
        fit.residuals(data=data.assign(**{column: data[column].to_numpy()[::-1]}))


def test_swapped_classes_are_noticed(data):
    fit = restored(rpart("is_high ~ smooth", data.assign(is_high=data.value > 0), method="class"))
    with pytest.raises(ValueError, match="for the label of node"):
        fit.residuals(data=data.assign(is_high=data.value <= 0))


@pytest.mark.parametrize("method", METHODS)
def test_every_method_knows_its_rows_in_any_order(data, method):
    fit = rpart(formula_for(method), data, method=method, weights="weight")
    again = restored(fit).residuals(data=data.sample(frac=1, random_state=0))
    np.testing.assert_allclose(again.sort_index(), fit.residuals(), atol=1e-12)


def test_the_chosen_rows_alone_are_the_training_rows(data):
    data = data.assign(town=np.resize(["a", "b", "c"], 200), value=data.noise > 0)
    fit = rpart("value ~ noise + town", data, subset="town != 'a'", maxcompete=0, maxsurrogate=0)
    assert restored(fit).xpred(data=data[data.town != "a"]).equals(fit.xpred())


def test_a_subset_may_name_the_callers_variables(data):
    least = 0.1  # noqa: F841
    fit = rpart(ANOVA, data, subset="time > least")
    assert fit.residuals(data=data).equals(fit.residuals())
    assert restored(fit).xpred(data=data, subset="time > least").equals(fit.xpred())


@pytest.mark.parametrize("argument", ["groups", "xval"])
def test_only_xpred_needs_the_groups_or_the_folds(data, argument):
    fit, without = rpart(ANOVA, data, **{argument: "site"}), data.drop(columns="site")
    assert restored(fit).residuals(data=without).equals(fit.residuals())
    with pytest.raises(ValueError, match="xpred needs the fit's"):
        restored(fit).xpred(data=without)
    with pytest.raises(ValueError, match=f"xpred needs the fit's.* {argument}="):
        fit.reestimate(without).xpred()


def test_a_column_of_folds_beside_counts(data):
    wanted = rpart(ANOVA, data.loc[data.index.repeat(data.copies)], xval="fold").xpred()
    assert rpart(ANOVA, data, counts="copies").xpred("fold", data=data).equals(wanted)
