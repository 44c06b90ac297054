"""Rows that belong together, and rows that stand for many."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
)

from rpartpy import cross_predict, rpart
from rpartpy.fit.folds import draw_folds

from ..support import METHODS, PREDICTORS, assert_same_tree, formula_for, mixed_data

ANOVA = formula_for("anova")


@pytest.fixture
def visits():
    """Ten identical visits of each of 60 patients, whose predictor says nothing of the response."""
    random, patient = np.random.default_rng(0), np.repeat(np.arange(60), 10)
    x, y = random.normal(size=(2, 60))[:, patient]
    return pd.DataFrame({"x": x, "y": y, "patient": patient})


def test_groups_make_the_error_honest(visits):
    leaky, honest = (rpart("y ~ x", visits, groups=groups) for groups in (None, "patient"))
    assert leaky.cptable.xerror.iloc[-1] < 0.6 and honest.cptable.xerror.min() > 0.95
    assert pd.Series(honest.training.folds).groupby(visits.patient).nunique().max() == 1
    assert np.bincount(honest.training.folds).tolist() == [60] * 10


def test_groups_reach_the_inner_folds(visits):
    held_out = cross_predict("y ~ x", visits, "loo", groups=visits.patient, prune="1se")
    for patient in (0, 31):
        fit = rpart("y ~ x", visits[visits.patient != patient], groups="patient").prune("1se")
        own = visits[visits.patient == patient]
        assert held_out[own.index].equals(fit.predict(own))


@pytest.mark.parametrize("method", METHODS)
def test_counts_give_every_result_of_the_repeated_frame(method):
    data = mixed_data(0, 90).assign(times=np.arange(90) % 4)
    repeated, formula = data.loc[data.index.repeat(data.times)], formula_for(method)
    formula += " + center(weight)"

    def settings(frame):
        arrays = {"weights": frame.weight.to_numpy(), "subset": (frame.time > 0.05).to_numpy()}
        return {"method": method, "groups": frame.index // 2, **arrays}

    fit = rpart(formula, data, counts="times", **settings(data))
    wanted = rpart(formula, repeated, **settings(repeated))
    assert_same_tree(fit, wanted)
    assert fit.residuals().equals(wanted.residuals()) and fit.xpred().equals(wanted.xpred())
    held_out = cross_predict(formula, data, 3, counts=data.times, **settings(data))
    assert held_out.equals(cross_predict(formula, repeated, 3, **settings(repeated)))


def test_a_column_that_an_argument_names_is_left_out_of_the_dot():
    data = mixed_data(0)[["value", *PREDICTORS, "fold"]].assign(site=np.arange(200), times=1)
    fit = rpart("value ~ .", data, xval="fold", groups="site", counts="times")
    assert_same_tree(fit, rpart(ANOVA, data, xval=data.fold))
    held_out = cross_predict("value ~ . - site - times", data, "fold")
    assert held_out.equals(cross_predict(ANOVA, data, data.fold))


@pytest.mark.parametrize("splitter", [KFold(4), StratifiedKFold(3), GroupKFold(5)])
def test_a_splitter_gives_its_folds(splitter):
    data, formula = mixed_data(0, missing=0), formula_for("class")
    groups = data.index // 7 if isinstance(splitter, GroupKFold) else None
    labels = np.empty(200, int)
    for fold, (_, test) in enumerate(splitter.split(data, data.grade, groups)):
        labels[test] = fold
    fit = rpart(formula, data, xval=splitter, groups=groups)
    assert_same_tree(fit, rpart(formula, data, xval=labels))
    assert fit.control.xval == splitter.n_splits
    held_out = cross_predict(formula, data, splitter, groups=groups)
    assert held_out.equals(cross_predict(formula, data, labels))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"xval": ShuffleSplit(5, random_state=0)}, "each of the 600 rows used once"),
        ({"xval": TimeSeriesSplit()}, "each of the 600 rows used once"),
        ({"xval": np.arange(600) % 3, "groups": "patient"}, "keep each of groups= in one fold"),
        ({"xval": "flod"}, "xval names a column.*'flod'"),
        ({"groups": [1, None] * 300}, "groups must have a label for each row"),
        ({"groups": [1] * 600}, "two or more groups"),
        ({"counts": [0.5] * 600}, "whole numbers.*weights=.*got 0.5"),
        ({"counts": [-1] * 600}, "whole numbers"),
        ({"counts": [np.nan] * 600}, "whole numbers"),
        ({"counts": [0] * 600}, "sum to between 1 and"),
        ({"counts": [10**12] * 600}, "20,000,000.*weights="),
        ({"xval": np.arange(600) % 4, "weights": np.arange(600) % 4 == 0}, "all of the weight"),
    ],
)
def test_what_cannot_be_meant_is_refused(visits, arguments, message):
    with pytest.raises(ValueError, match=message):
        rpart("y ~ x", visits, **arguments)


def test_random_folds_are_drawn_among_the_rows_that_weigh_something(visits):
    """With few such rows, a fold could otherwise hold them all by chance."""
    for seed in range(30):
        fit = rpart("y ~ x", visits, weights=visits.index % 300 == 0, random_state=seed, xval=3)
        assert fit.training.folds[0] != fit.training.folds[300]
    assert "xerror" not in rpart("y ~ x", visits, weights=visits.index == 0).cptable


def test_a_groups_stray_spaces_do_not_part_it(visits):
    names = "patient " + visits.patient.astype(str)
    typed = names.where(visits.index % 10 > 2, names + " ")
    assert_same_tree(rpart("y ~ x", visits, groups=typed), rpart("y ~ x", visits, groups=names))


def test_groups_that_differ_only_by_case_are_named():
    data = pd.DataFrame(
        {"x": range(40), "y": range(40), "site": ["York", "york", "Bath", "Ely"] * 10}
    )
    with pytest.warns(UserWarning, match="'site' has .*'York', 'york'"):
        rpart("y ~ x", data, groups="site")


def test_more_folds_than_any_integer_type_holds_leave_one_out():
    data = pd.DataFrame({"x": range(30), "y": np.arange(30) ** 2})
    assert cross_predict("y ~ x", data, 10**30).equals(cross_predict("y ~ x", data, "loo"))


@pytest.mark.parametrize("weighty", [60, 2])
def test_a_seed_gives_its_generators_folds(weighty):
    # With two rows of any weight, half of the draws put both in one fold, and are drawn again.
    weights = (np.arange(60) < weighty).astype(float)
    for seed in range(12):
        generator = np.random.default_rng(seed)
        while np.ptp((expected := generator.permutation(np.arange(60) % 2))[:weighty]) == 0:
            pass
        for given in (seed, np.random.default_rng(seed)):
            folds = draw_folds("xval", 2, np.arange(60), None, weights, None, given)
            np.testing.assert_array_equal(folds, expected)
