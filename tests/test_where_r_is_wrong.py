"""Inputs on which rpart 4.1.27 miscalculates or crashes, with the right values."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from rpartpy import anova, rpart, rpart_control

from .support import cycling, formula_for, mixed_data, wrapped

NA = np.nan
X20 = list(range(1, 21))


def test_xerror_takes_the_loss_the_right_way_round():
    data = {"x": X20, "y": ["a"] * 10 + ["b"] * 10}
    fit = rpart("y ~ x", data, parms={"loss": [[0, 1], [5, 0]]}, minsplit=4, xval=cycling(20))
    assert fit.cptable.xerror.tolist() == approx([1.0, 0.1])


@pytest.mark.parametrize(
    "relabel", [lambda folds: folds - 1, lambda folds: folds + 10, lambda folds: folds.astype(str)]
)
def test_any_labels_name_the_same_folds(iris, relabel):
    tables = [
        rpart("Species ~ .", iris, xval=folds).cptable
        for folds in (cycling(150), relabel(cycling(150)))
    ]
    pd.testing.assert_frame_equal(*tables)


@pytest.mark.parametrize("usesurrogate", [0, 1, 2])
def test_xerror_xpred_and_predict_route_alike(usesurrogate):
    data, formula = mixed_data(1, missing=0.25), formula_for("anova")
    fit = rpart(formula, data, xval=data.fold, usesurrogate=usesurrogate, cp=0)
    used = data.loc[fit.where.index]
    errors = fit.xpred().sub(used.value, axis=0).pow(2).sum() / fit.frame.dev[1]
    assert errors.tolist()[1:] == approx(fit.cptable.xerror.tolist()[1:])
    apart = rpart(formula, used[used.fold > 0], usesurrogate=usesurrogate, cp=0)
    assert fit.xpred(cp=0)[used.fold == 0].iloc[:, 0].tolist() == approx(
        apart.predict(used[used.fold == 0]).tolist()
    )


def test_information_with_fractional_weights():
    data = {"x": range(1, 41), "y": ["a"] * 20 + ["b"] * 20}
    fit = rpart("y ~ x", data, weights=[0.3, 1.1] * 20, parms={"split": "information"})
    assert fit.splits["index"][0] == 20.5


def test_short_lists_keep_the_runners_up(iris):
    formula = "Species ~ Sepal.Width + Sepal.Length + Petal.Width"
    splits = rpart(formula, iris, maxcompete=1, maxsurrogate=2).splits.query("node == 1")
    assert splits["var"].tolist() == ["Petal.Width", "Sepal.Length", "Sepal.Length", "Sepal.Width"]


def test_the_majority_is_followed_without_surrogates():
    data = {"x": X20 + [NA] * 3, "z": [1] * 23, "y": [0] * 13 + [10] * 7 + [5] * 3}
    assert rpart("y ~ x + z", data, maxdepth=1, maxsurrogate=0).frame.n.tolist() == [23, 16, 7]


def test_the_majority_is_by_weight_in_predicting_too():
    data = {"x": [*X20, NA], "z": [1] * 21, "y": [0] * 15 + [10] * 5 + [5]}
    fit = rpart("y ~ x + z", data, weights=[1] * 15 + [10] * 5 + [1], minbucket=2, maxdepth=1)
    assert fit.predict(data).iloc[-1] == fit.predict().iloc[-1] == approx(505 / 51)


@pytest.mark.parametrize("sign", [1, -1])
def test_infinities_are_the_extreme_values(sign):
    data = {"x": sign * np.array([*X20, np.inf]), "y": [0] * 13 + [10] * 8}
    fit = rpart("y ~ x", data, minbucket=2)
    assert fit.predict(data).tolist() == fit.predict().tolist() == data["y"]


@pytest.mark.parametrize(
    "pair",
    [(1, 1 + 2**-52), (1e308, 1.7e308), (-np.inf, np.inf), (-np.inf, 0), (0, np.inf), (0, 5e-324)],
)
def test_any_two_values_can_be_parted(pair):
    data = {"x": np.repeat(pair, 10), "y": [0] * 10 + [10] * 10}
    assert rpart("y ~ x", data).predict(data).tolist() == data["y"]


def test_probabilities_with_fractional_weights():
    fit = rpart("y ~ x", {"y": list("abbb"), "x": range(4)}, weights=[0.25] * 4)
    assert fit.predict().iloc[0].tolist() == approx([0.25, 0.75])


def test_an_unused_class_has_a_column_of_zeros(iris):
    shares = rpart("Species ~ .", iris.head(100)).predict(iris)
    assert shares.shape == (150, 3) and not shares.virginica.any()


@pytest.mark.parametrize(
    ("y", "method"),
    [("a", "class"), (0.1, "anova"), (3, "ordinal"), (0, "poisson"), (3, "poisson")],
)
def test_a_constant_response_gives_a_root(y, method):
    fit = rpart(
        "y ~ x", {"y": [y] * 30, "x": range(30)}, method=method, weights=np.linspace(0.1, 2, 30)
    )
    assert fit.frame.dev.tolist() == [0] and fit.frame.reason[1] == "pure"
    assert fit.cptable.notna().all(axis=None)


def test_minbucket_binds_a_users_split_of_a_factor():
    data = {"g": ["a"] + ["b"] * 10 + ["c"] * 10, "y": [-100] + [0] * 10 + [1] * 10}
    assert rpart("y ~ g", data, method=wrapped(anova), minbucket=5, cp=0).frame.n.tolist() == [
        21,
        11,
        10,
    ]


def test_an_ordered_level_at_the_cut_goes_with_the_lower_ones():
    levels = pd.Categorical(["lo"] * 20 + ["hi"] * 20 + ["mid"], ["lo", "mid", "hi"], ordered=True)
    data = pd.DataFrame({"g": levels, "y": [0] * 20 + [10] * 20 + [0]})
    assert rpart("y ~ g", data.head(40)).predict(data).iloc[-1] == 0
    assert rpart("y ~ g", data).xpred([1, 2] * 20 + [3], cp=0.1).iloc[-1, 0] == 0


def test_a_row_that_faces_a_tie_stays_and_one_of_no_weight_moves():
    data = {"x": [*X20, NA], "z": [1] * 21, "y": [0] * 10 + [10] * 10 + [1]}
    assert rpart("y ~ x + z", data).xpred([1, 2] * 10 + [3], cp=0.1).iloc[-1, 0] == 5
    data["y"] = [0] * 13 + [10] * 8
    assert rpart("y ~ x + z", data, weights=[1] * 20 + [0]).frame.n.tolist() == [21, 14, 7]


def test_a_root_only_tree_is_cross_validated():
    fit = rpart("y ~ x", {"x": X20, "y": [0, 1] * 10}, cp=0.1, xval=cycling(20))
    assert fit.cptable.xerror.tolist() == approx([1.0])


def test_a_negative_cp_is_judged_at_itself(iris):
    assert rpart("Species ~ .", iris, cp=-1, xval=cycling(150)).cptable.xerror.iloc[-1] == approx(
        0.09
    )


def test_rounding_noise_makes_no_split():
    a, b = np.tile([0, 0, 1, 1], 25), np.tile([0, 1, 0, 1], 25)
    data = {"a": a, "b": b, "y": 0.1 + 0.7 * (a ^ b), "w": np.full(100, 0.3)}
    for method in ("anova", "class", "poisson", "twoing"):
        assert rpart("y ~ a + b", data, weights="w", method=method).frame.reason.tolist() == [
            "no valid split"
        ]


def test_rows_of_no_weight_add_nothing_to_a_rate(stagec):
    weights = np.where((stagec.pgstat == 1) & (stagec.grade < 3), 0, 1)
    fit = rpart("Surv(pgtime, pgstat) ~ .", stagec, weights=weights, parms={"method": "sqrt"})
    assert (fit.frame.yval == 0).any()
    assert np.isfinite(fit.frame.complexity).all() and np.isfinite(fit.cptable).all(axis=None)


def test_xpred_grows_as_far_as_asked_and_in_any_order(cars):
    shallow, deep = (rpart("Price ~ .", cars, cp=cp) for cp in (0.2, 0.001))
    pd.testing.assert_frame_equal(
        shallow.xpred(cp=[0.001, 0.3]), deep.xpred(cp=[0.3, 0.001]).iloc[:, ::-1]
    )


def test_textbook_residuals_of_rates():
    data = mixed_data(0, missing=0)
    fit = rpart(formula_for("poisson"), data)
    seen, expected = data["count"], fit.predict() * data.time
    deviance = 2 * (seen * np.log(seen.clip(1) / expected) - seen + expected)
    assert fit.residuals().tolist() == approx((seen - expected).tolist())
    assert fit.residuals("pearson").tolist() == approx(((seen - expected) / expected**0.5).tolist())
    assert fit.residuals("deviance").tolist() == approx(
        (np.sign(seen - expected) * deviance**0.5).tolist()
    )


def test_priors_need_only_sum_to_one_on_paper(iris):
    fit = rpart("Species ~ .", iris, parms={"prior": [0.57, 0.35, 0.08]})
    assert fit.frame.prob_setosa[1] == approx(0.57)


def test_no_setting_is_ignored(iris):
    with pytest.raises(ValueError, match="'gini', 'information'; got 'entropy'"):
        rpart("Species ~ .", iris, parms={"split": "entropy"})
    with pytest.raises(TypeError, match="did you mean 'minsplit'"):
        rpart("Species ~ .", iris, min_split=5)
    assert rpart("Species ~ .", iris, control=rpart_control(cp=0.2), cp=0.45).control.cp == 0.45


def test_extreme_sizes(iris):
    assert len(rpart("Species ~ .", iris, minsplit=1e10).frame) == 1
    with pytest.raises(ValueError, match=r"minbucket .* got -5"):
        rpart("Species ~ .", iris, minbucket=-5)


@pytest.mark.parametrize("levels", [30, 400])
def test_many_levels_and_three_classes(levels):
    codes = np.arange(3000) % levels
    kinds = np.random.default_rng(0).integers(3, size=levels)
    data = {"g": pd.Categorical(codes), "y": np.array(list("abc"))[kinds[codes]]}
    fit = rpart("y ~ g", data)
    assert fit.cptable.nsplit.iloc[-1] == 2 and (fit.predict(type="class") == data["y"]).all()
