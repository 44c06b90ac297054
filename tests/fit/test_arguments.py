from functools import partial

import numpy as np
import pandas as pd
import pytest

from rpartpy import cross_predict, datasets, forest, loss_matrix, rpart, rpart_control

from ..support import BIRTHWEIGHT, assert_same_tree, formula_for, mixed_data

ANOVA = formula_for("anova")
ONES = np.ones(150)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weights": -ONES}, "weights must be not negative; got -1"),
        ({"weights": ONES * np.nan}, "weights must be present"),
        ({"weights": ONES * np.inf}, "largest of weights"),
        ({"weights": ONES * 0}, "not all be zero"),
        ({"weights": ONES[1:]}, "each of the 150 rows; got length 149"),
        ({"weights": "mass"}, "'mass'"),
        ({"weights": "Species"}, "weights must be numbers"),
        ({"weights": pd.Series(ONES[1:])}, "covers the rows; got none for 149"),
        ({"weights": pd.Series(ONES, [0] * 150)}, "unique"),
        ({"subset": [-1, -2]}, r"negative positions.*~np\.isin"),
        ({"subset": pd.Series([1, 2, 3])}, r"labels or positions.*data\.index\.isin"),
        ({"subset": [0, 1] * 75}, "subset == 1"),
        ({"subset": [150]}, "below 150; got 150"),
        ({"subset": [True, False]}, "each of the 150 rows"),
        ({"subset": []}, "usable row"),
        ({"subset": "typo > 1"}, "query"),
        ({"method": "gini"}, "method must be one of 'anova'"),
        ({"method": "anova"}, "one numeric column; got a factor"),
        ({"method": 3}, "method must be a name"),
        ({"parms": {"los": 1}}, "takes only prior, loss, split, risk; got 'los'"),
        ({"parms": {"prior": [0.5, 0.5]}}, r"shape \(3,\)"),
        ({"parms": {"prior": [0.5, 0.5, 0.5]}}, "sum to 1"),
        ({"parms": {"prior": {"a": 0.5, "b": 0.2, "c": 0.3}}}, "labelled by the classes"),
        ({"parms": {"loss": np.ones((3, 3))}}, "diagonal"),
        ({"cost": [1, 2]}, "each of the 4 predictors"),
        ({"cost": {"Petal": 2}}, "got 'Petal'"),
        ({"cost": [1, 1, 1, 0]}, "above 0; got 0"),
        ({"xval": 1}, "xval must be 0, at least 2"),
        ({"xval": ONES}, "two or more folds"),
        ({"maxdepth": 31}, "from 0 to 30; got 31"),
        ({"cp": "small"}, "cp must be a number"),
        ({"cp": np.nan}, "cp must be finite"),
        ({"cp": 10**400}, "cp must be finite"),
        ({"minsplit": 2.5}, "whole number"),
        ({"na_action": "drop"}, "na_action must be one of"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"random_state": "x"}, "random_state"),
        ({"control": 3}, "control must be"),
    ],
)
def test_a_message_gives_the_argument_the_rule_and_the_value(iris, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        rpart("Species ~ .", iris, **arguments)


def test_bad_data(iris):
    with pytest.raises(ValueError, match="duplicate column names; got 'a'"):
        rpart("y ~ .", iris.set_axis(list("aabcy"), axis=1))
    with pytest.raises(TypeError, match="data must be a pandas frame"):
        rpart("y ~ .", iris.to_numpy())
    with pytest.raises(TypeError, match="For one row"):
        rpart("Species ~ .", iris).predict(iris.iloc[3])
    with pytest.raises(ValueError, match="'y' must be finite; got inf"):
        rpart("y ~ x", {"y": [np.inf], "x": [1]})
    with pytest.raises(ValueError, match="times must be finite and above 0; got 0"):
        rpart("cbind(t, y) ~ x", {"t": [0], "y": [1], "x": [1]})
    with pytest.raises(ValueError, match="name must be one of"):
        datasets.load("../iris")


def test_a_dict_of_losses_may_leave_out_the_diagonal(lowbwt):
    losses = ({1: {0: 5}, 0: {1: 1}}, [[0, 1], [5, 0]])
    fits = [rpart("smoke ~ lwt", lowbwt, method="class", parms={"loss": each}) for each in losses]
    assert fits[0].frame.equals(fits[1].frame)
    assert fits[0].frame.dev[1] == (lowbwt.smoke == 0).sum()


@pytest.mark.parametrize(("keyword", "ours"), [("n_estimators", "ntree"), ("loss", "parms=")])
def test_another_packages_keyword_is_refused_with_ours(lowbwt, keyword, ours):
    with pytest.raises(TypeError, match=f"got '{keyword}'; use .*{ours}"):
        rpart("bwt ~ lwt", lowbwt, **{keyword: 1})


def test_a_loss_matrix_is_never_ignored(lowbwt):
    with pytest.raises(ValueError, match=r"'ordinal' takes only risk; got 'loss'.*_gini"):
        rpart(
            BIRTHWEIGHT,
            lowbwt,
            method="ordinal",
            parms={"loss": loss_matrix("quad", lowbwt.Category)},
        )


def test_labelled_parms_and_costs_align_by_name(iris):
    classes, loss = list(iris.Species.cat.categories), np.array([[0, 1, 2], [3, 0, 4], [5, 6, 0]])
    prior = dict(zip(classes[::-1], [0.5, 0.3, 0.2]))
    labelled = {"prior": prior, "loss": pd.DataFrame(loss, classes, classes).iloc[::-1, [1, 0, 2]]}
    assert_same_tree(
        rpart("Species ~ .", iris, parms=labelled, cost={"Petal.Length": 3}),
        rpart(
            "Species ~ .", iris, parms={"prior": [0.2, 0.3, 0.5], "loss": loss}, cost=[1, 1, 3, 1]
        ),
    )


def test_series_align_by_index():
    data = mixed_data(0)
    given = {"weights": data.weight, "subset": data.time < 2, "xval": data.fold}
    assert_same_tree(
        rpart(ANOVA, data, **{key: each[::-1] for key, each in given.items()}),
        rpart(ANOVA, data, **given),
    )


def test_each_form_of_subset():
    data, limit = mixed_data(0), 2
    mask = data.time < limit
    for subset in (
        mask,
        list(mask),
        np.flatnonzero(mask),
        "time < @limit",
        mask.astype("boolean").where(mask),
    ):
        fit = rpart(ANOVA, data, subset=subset, xval=data.fold)
        assert_same_tree(fit, rpart(ANOVA, data[mask], xval=data.fold))
        assert fit.where.index.equals(data.index[mask])


def test_classes_are_those_of_all_the_data(lowbwt):
    numbers = lowbwt.assign(Category=lowbwt.Category.cat.codes)
    assert rpart(
        BIRTHWEIGHT, numbers, subset="Category != 1", method="ordinal"
    ).ylevels.tolist() == [0, 1, 2, 3]


def test_na_action():
    air = datasets.load("airquality")
    assert str(rpart("Ozone ~ .", air)).startswith("n=116 (37 observations deleted")
    assert rpart("Ozone ~ Solar.R", air).frame.n[1] == 111
    assert_same_tree(rpart("Ozone ~ .", air, na_action="omit"), rpart("Ozone ~ .", air.dropna()))
    assert_same_tree(
        rpart("Ozone ~ .", air, na_action=pd.DataFrame.dropna), rpart("Ozone ~ .", air.dropna())
    )
    assert_same_tree(
        rpart("Ozone ~ .", air, na_action=lambda frame: frame.fillna(0)),
        rpart("Ozone ~ .", air.fillna(0)),
    )
    with pytest.raises(ValueError, match=r"Solar\.R"):
        rpart("Temp ~ Wind + Solar.R", air, na_action="fail")


def test_sizes_follow_from_each_other(iris):
    assert (rpart_control().minbucket, rpart_control(minsplit=10).minbucket) == (7, 3)
    assert (
        rpart("Species ~ .", iris, control=rpart_control(cp=0.1), minbucket=2).control.minsplit == 6
    )


def test_folds_are_seeded():
    data = mixed_data(0)
    first, again, other = (rpart(ANOVA, data, random_state=seed).cptable for seed in (0, 0, 1))
    assert first.equals(again) and not first.equals(other)
    assert "xerror" not in rpart(ANOVA, data, xval=0).cptable


def test_a_cost_beyond_floats_is_refused(iris):
    with pytest.raises(ValueError, match="cost must be finite"):
        rpart("Species ~ Sepal.Length", iris, cost=[10**400])


def test_a_response_of_integers_that_floats_would_merge_is_refused():
    with pytest.raises(ValueError, match="'y' must hold integers that floats can tell apart"):
        rpart("y ~ x", {"x": range(40), "y": 2**60 + np.arange(40) // 20})


@pytest.mark.parametrize(
    ("ours", "rs"),
    [("omit", "na.omit"), ("omit", "na.exclude"), (None, "na.rpart"), (None, "na.pass")],
)
def test_na_action_takes_rs_names(ours, rs):
    air = datasets.load("airquality")
    assert_same_tree(rpart("Ozone ~ .", air, na_action=rs), rpart("Ozone ~ .", air, na_action=ours))


def test_the_response_is_named_only_if_it_is_at_fault():
    data = {"x": range(30), "parms": [-1.0, 2.0] * 15, "y": [1.0, 2.0] * 15}
    with pytest.raises(ValueError, match=r"The response is parms\.$"):
        rpart("parms ~ x", data, method="poisson", parms={"shrink": 2})
    with pytest.raises(ValueError, match=r"parms\['shrink'\] must be .*; got -2$"):
        rpart("y ~ x", data, method="poisson", parms={"shrink": -2})


@pytest.fixture
def claims():
    holders = np.arange(10, 210)
    counts = np.random.default_rng(0).poisson(0.1 * holders)
    return {"x": holders % 7, "holders": holders, "log_holders": np.log(holders), "y": counts}


@pytest.mark.parametrize("verb", [rpart, cross_predict, partial(forest, ntree=3)])
@pytest.mark.parametrize("offset", ["log(holders)", "np.log(holders)", "log_holders"])
def test_counts_with_an_exposure_and_no_method_are_warned_of(claims, verb, offset):
    with pytest.warns(UserWarning, match='method="poisson"') as caught:
        verb(f"y ~ x + offset({offset})", claims)
    assert len(caught) == 1


@pytest.mark.filterwarnings("error")
def test_other_offsets_and_chosen_methods_are_not_warned_of(claims):
    fits = [
        rpart("y ~ x + offset(log(holders))", claims, method="anova"),
        rpart("log(y + 1) ~ x + offset(log(holders))", claims),
        rpart("y ~ x + offset(holders)", claims),
    ]
    assert [fit.description.method_name for fit in fits] == ["anova"] * 3
