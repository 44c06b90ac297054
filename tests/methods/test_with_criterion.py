import math
import pickle

import numpy as np
import pandas as pd
import pytest

import rpartpy
from rpartpy import anova, classification, ordinal, rpart
from rpartpy.methods.protocol import as_method

from ..support import METHODS, assert_same_tree, between_squares, formula_for, mixed_data, shape_of
from .examples import RESIDUALS, SQUARES

ANOVA, GRADE = formula_for("anova"), formula_for("ordinal")


@pytest.fixture
def data():
    return mixed_data(0)


def by_arrays(left, right):
    a, b = left.sum(), right.sum()
    return a * b / (a + b) * ((np.cumsum(left) / a - np.cumsum(right) / b) ** 2).sum()


def by_loops(left, right):
    a, b, gap, squares = left.sum(), right.sum(), 0.0, 0.0
    if min(a, b) <= 0:
        return 0.0
    for k in range(len(left)):
        gap += left[k] / a - right[k] / b
        squares += gap**2
    return a * b / (a + b) * squares


def by_math(left, right):
    a, b = left.sum(), right.sum()
    return (
        a
        * b
        / (a + b)
        * math.pow(np.sqrt(((left.cumsum() / a - right.cumsum() / b) ** 2).sum()), 2)
    )


@pytest.mark.parametrize("goodness", [by_arrays, by_loops, by_math])
def test_equation_3_as_a_compiled_criterion(data, goodness):
    fits = [
        rpart(GRADE, data, weights="weight", method=each)
        for each in (ordinal.with_criterion(goodness), ordinal)
    ]
    assert_same_tree(*fits)


def test_a_criterion_with_logarithms(data):
    def deviance_drop(left, right):
        both = left + right
        return 2 * sum(
            [
                sign * each[1] * np.log(max(each[1], 1e-300) / each[0])
                for sign, each in ((1, left), (1, right), (-1, both))
            ]
        )

    method = rpartpy.poisson.with_criterion(deviance_drop)
    formula = "cbind(time, count) ~ smooth + steps"
    assert_same_tree(rpart(formula, data, method=method), rpart(formula, data))


def test_other_statistics_leave_the_sides_to_the_base(data):
    def gini(left, right):
        return (
            (left**2).sum() / left.sum()
            + (right**2).sum() / right.sum()
            - ((left + right) ** 2).sum() / (left + right).sum()
        )

    method = classification.with_criterion(gini, stats=lambda y, wt: np.eye(4)[4 - y] * wt[:, None])
    assert shape_of(rpart(GRADE, data, weights="weight", method=method)) == shape_of(
        rpart(GRADE, data, weights="weight")
    )


def test_a_criterion_that_cannot_compile_or_gives_nan(data):
    def with_pandas(left, right):
        size = len(left)
        return pd.Series(left).round().sum() * size

    with pytest.raises(
        TypeError, match=r"(?s)cannot compile.*test_with_criterion.*pd\.Series\(left\)"
    ) as caught:
        rpart(ANOVA, data, method=anova.with_criterion(with_pandas))
    assert len(str(caught.value)) < 500
    with pytest.raises(ValueError, match="goodness, at node 1 on 'smooth'"):
        rpart(ANOVA, data, method=anova.with_criterion(lambda left, right: np.sqrt(-left[0])))
    with pytest.raises(IndexError):
        rpart(ANOVA, data, method=anova.with_criterion(lambda left, right: left[2]))


def test_statistics_of_ones_own_on_a_numeric_base():
    method = anova.with_criterion(between_squares, lambda y, wt: np.column_stack([wt, wt * y]))
    data = mixed_data(0, missing=0)
    assert str(rpart(ANOVA, data, method=method)) == str(rpart(ANOVA, data))


def test_a_criterion_of_very_many_branches():
    def gini(left, right):
        gain = 0.0
        for _ in range(2):
            for k in range(len(left)):
                if left[k] > right[k]:
                    gain += (left[k] / left.sum() - right[k] / right.sum()) ** 2
                else:
                    gain += (right[k] / right.sum() - left[k] / left.sum()) ** 2
        return gain * left.sum() * right.sum() / (left.sum() + right.sum())

    data = mixed_data(0)
    fit = rpart(GRADE, data, method=classification.with_criterion(gini))
    assert shape_of(fit) == shape_of(rpart(GRADE, data))


def test_sums_of_positive_numbers_are_not_negative():
    y = np.r_[np.random.default_rng(3).gamma(2, 500, 30), np.zeros(10)]
    roots = anova.with_criterion(lambda left, right: np.sqrt(left[1]) + np.sqrt(right[1]))
    assert (
        len(rpart("y ~ x", {"x": np.arange(40.0), "y": y}, method=roots, xval=0, cp=-1).frame) > 1
    )


def gap_by(power):
    def gap(left, right, parms):
        return (left[0] * right[0]) ** power(parms) * (left[1] / left[0] - right[1] / right[0]) ** 2

    return gap


def test_outside_values_are_those_of_each_fit(data):
    reused, trees = anova.with_criterion(gap_by(lambda parms: power)), set()
    for power in (0.0, 3.0):
        fresh = anova.with_criterion(gap_by(lambda parms, power=power: power))
        trees.add(str(rpart(ANOVA, data, method=reused)))
        assert str(rpart(ANOVA, data, method=fresh)) in trees
    assert len(trees) == 2


@pytest.mark.parametrize("name", METHODS)
def test_a_criterion_has_parms_of_its_own_beside_the_bases(data, name, tmp_path):
    def balanced(left, right, parms):
        return min(parms["share"] * right.sum(), (1 - parms["share"]) * left.sum())

    base, formula = as_method(name), formula_for(name).split("~")[0] + "~ noise"
    theirs = {"class": {"prior": [0.1, 0.2, 0.3, 0.4]}, "poisson": {"shrink": 2}}.get(name, {})
    method = base.with_criterion(balanced, lambda y, wt, parms: wt * parms["share"])
    for each, share in ((method, 0.25), (pickle.loads(pickle.dumps(method)), 0.5)):
        fit = rpart(formula, data, method=each, parms={"share": share, **theirs}, cp=-1)
        assert fit.splits["index"].iloc[0] == pytest.approx(data.noise.quantile(share), abs=0.02)
    assert fit.frame.dev[1] == rpart(formula, data, method=base, parms=theirs or None).frame.dev[1]
    fit.save(tmp_path / "tree.json")
    assert str(rpartpy.load(tmp_path / "tree.json")) == str(fit)
    with pytest.raises(ValueError, match="got 'priors'"):
        rpart(formula, data, method=method, parms={"share": 0.5, "priors": 1})


def test_a_default_argument_is_not_taken_for_parms(data):
    method = anova.with_criterion(lambda left, right, scale=2: scale * between_squares(left, right))
    assert shape_of(rpart(ANOVA, data, method=method)) == shape_of(rpart(ANOVA, data))


def test_a_method_from_sums_takes_a_criterion_too(data):
    gap = gap_by(lambda parms: 2)
    fits = (rpart(ANOVA, data, method=base.with_criterion(gap)) for base in (SQUARES, anova))
    assert_same_tree(*fits)
    with pytest.raises(TypeError, match="needs the split of a built-in"):
        RESIDUALS.with_criterion(gap)
