"""No fit returns a tree that the user's own Python disagrees with."""

import functools

import numpy as np
import pandas as pd
import pytest

from rpartpy import Method, anova, bagging, classification, cross_predict, forest, rpart
from rpartpy.sklearn import RpartRegressor

from ..methods.examples import SQUARES, mean, moments, squared_error, squares
from ..support import formula_for, mixed_data

ANOVA = formula_for("anova")
DATA = mixed_data(0, rows=400)


def skewed(function, most=np.inf):
    """The function, but 1% higher when compiled, wherever the first sum is at most `most`."""

    @functools.wraps(function)
    def skewed_function(s, *others):
        is_traced = s.dtype == object
        return function(s, *others) * (1 + 0.01 * is_traced * (s[0] <= most))

    return skewed_function


def between(left, right, parms):
    gap = left[1] / left[0] - right[1] / right[0]
    return gap**2 / (1 / left[0] + 1 / right[0])


def gini(left, right, parms):
    both = left + right
    return left @ left / left.sum() + right @ right / right.sum() - both @ both / both.sum()


def from_sums(label=mean, risk=squares, goodness=None):
    return Method.from_sums(moments, label, risk, goodness=goodness, error=squared_error)


WRONG = {
    "label": from_sums(label=skewed(mean)),
    "risk": from_sums(risk=skewed(squares)),
    "goodness": from_sums(goodness=skewed(between)),
    "goodness of anova": anova.with_criterion(skewed(between)),
    "goodness of own stats": anova.with_criterion(skewed(between), stats=moments),
    "the drop in risk": Method(anova.init, anova.eval, from_sums(risk=skewed(squares)).split),
}
FITS = {
    "rpart": lambda method: rpart(ANOVA, DATA, method=method),
    "cross_predict": lambda method: cross_predict(ANOVA, DATA, 3, method=method),
    "forest": lambda method: forest(ANOVA, DATA, 3, method=method),
    "bagging": lambda method: bagging(ANOVA, DATA, 3, method=method),
    "estimator": lambda method: RpartRegressor(method=method).fit(DATA[["smooth"]], DATA.value),
}


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("wrong", WRONG)
def test_every_fit_refuses_a_tree_that_python_disagrees_with(wrong, fit):
    role = wrong.split(" of ")[0]
    with pytest.raises(ValueError, match=f"{role}, at node 1: compiled code gives .* but Python"):
        FITS[fit](WRONG[wrong])


def test_a_criterion_of_classes_is_checked():
    with pytest.raises(ValueError, match="goodness, at node 1"):
        rpart(formula_for("class"), DATA, method=classification.with_criterion(skewed(gini)))


def test_a_difference_in_the_smallest_leaf_alone_is_found():
    sizes = rpart(ANOVA, DATA, method=SQUARES).frame.n
    with pytest.raises(ValueError, match=f"label, at node {sizes.idxmin()}:"):
        rpart(ANOVA, DATA, method=from_sums(label=skewed(mean, sizes.min() + 0.5)))


def test_a_huge_tree_is_checked_by_a_sample():
    calls = []

    def label(s, parms):
        if s.dtype != object:
            calls.append(s[0])
        return s[1] / s[0]

    fit = rpart(ANOVA, DATA, method=from_sums(label=label), cp=0, minsplit=2)
    assert len(fit.frame) > 500 and len(calls) == 127 and min(calls) == 1 and max(calls) == 400


def test_a_tree_is_checked_again_when_it_is_reestimated():
    fit = rpart(ANOVA, DATA, method=from_sums(label=skewed(mean, 19.5)), minbucket=20)
    with pytest.raises(ValueError, match=r"label, at node \d+: compiled code"):
        fit.reestimate(DATA[:60])


def test_an_error_that_only_python_raises_is_shown():
    def label(s, parms):
        return 1 / (1 / float(0 * s[0]))

    with pytest.raises(ValueError, match=r"gives 0, but Python raises ZeroDivisionError"):
        rpart(ANOVA, DATA, method=from_sums(label=label))


def test_booleans_that_add_otherwise_one_cut_at_a_time_are_caught():
    def label(s, parms):
        return round(s[0]) * 1.0 * ((s[0] > 0) + (s[2] > 0))

    with pytest.raises(ValueError, match="compiled code gives 800, but Python gives 400"):
        rpart(ANOVA, DATA, method=from_sums(label=label))


def test_a_criterion_may_sort_tied_classes_by_argsort():
    def outside_top_two(weights):
        return weights[np.argsort(weights)[:-2]].sum()

    def drop(left, right):
        return outside_top_two(left + right) - outside_top_two(left) - outside_top_two(right)

    def drop_by_sort(left, right):
        return (np.sort(left) + np.sort(right) - np.sort(left + right))[-2:].sum()

    data = DATA.assign(quarter=pd.qcut(DATA.value, 4, labels=list("abcd")))
    first, second = (
        rpart("quarter ~ smooth + noise", data, method=classification.with_criterion(each), xval=0)
        for each in (drop, drop_by_sort)
    )
    assert len(first.frame) > 1
    assert str(first) == str(second)


def lopsided(left, right, parms):
    return between(left, right, parms) * (1 + left[0] / (left[0] + right[0]))


@pytest.mark.parametrize("usesurrogate", [0, 1, 2])
@pytest.mark.parametrize(
    ("method", "response"),
    [
        (from_sums(goodness=lopsided), "anova"),
        (Method(anova.init, anova.eval, SQUARES.split), "anova"),
        (classification.with_criterion(gini), "class"),
    ],
)
def test_missing_values_costs_and_weights_raise_no_false_alarm(method, response, usesurrogate):
    data = mixed_data(1, rows=300, missing=0.3)
    data.loc[::7, "weight"] = 0
    settings = {"weights": "weight", "cost": [1, 2, 0.5, 3, 1], "usesurrogate": usesurrogate}
    formula = formula_for(response)
    assert len(rpart(formula, data, method=method, cp=0, minsplit=4, **settings).frame) > 20
    assert len(bagging(formula, data, 2, method=method, **settings).predict(data)) == 300


def test_a_formula_that_loses_its_digits_in_python_raises_no_false_alarm():
    shifted = rpart(ANOVA, DATA.assign(value=DATA.value + 1e8), method=SQUARES)
    np.testing.assert_allclose(shifted.frame.dev, rpart(ANOVA, DATA).frame.dev, rtol=1e-6)


def test_a_matrix_that_is_singular_but_for_rounding_raises_no_false_alarm():
    def products(y, wt):
        z = np.column_stack([np.ones(len(y)), y])
        return wt[:, None] * (z[:, :, None] * z[:, None, :]).reshape(len(y), -1)

    def line(s):
        return np.linalg.solve(s.reshape(3, 3)[:2, :2], s[6:8])

    def risk(s):
        try:
            return s[8] - line(s) @ s[6:8]
        except np.linalg.LinAlgError:
            return np.inf

    method = Method.from_sums(products, line, risk)
    fit = rpart("cbind(time, value) ~ smooth + noise", DATA, method=method, cp=0, weights="weight")
    # Many leaves get one row, or two that have the same time.
    others = mixed_data(1, rows=60)
    for data in (others, others.assign(time=np.where(others.index % 5, 0.7, 1.9))):
        assert np.isfinite(fit.reestimate(data, weights="weight").frame.yval).all()


def test_a_leaf_without_controls_reports_no_uplift():
    generator = np.random.default_rng(0)
    treated = np.r_[generator.integers(2, size=150), [1] * 50]
    outcome = np.r_[generator.random(150) < 0.3, [1] * 50]
    data = pd.DataFrame({"x": np.arange(200.0), "treated": treated, "y": outcome})

    def stats(y, wt, parms):
        outcome, treated = y.T
        arms = np.column_stack([treated, 1 - treated])
        return wt[:, None] * np.hstack([arms, arms * outcome[:, None]])

    def uplift(s, parms):
        return np.clip(s[2] / s[0], 0.01, 0.99) - np.clip(s[3] / s[1], 0.01, 0.99)

    def risk(s, parms):
        return (s[0] + s[1]) * (1 - uplift(s, parms) ** 2)

    with pytest.raises(ValueError, match="NaN"):
        rpart("cbind(y, treated) ~ x", data, method=Method.from_sums(stats, uplift, risk))
