import re
from dataclasses import replace

import numpy as np
import pytest

from rpartpy import Method, anova, check_method
from rpartpy.methods.protocol import as_method

from ..methods.examples import (
    PLAIN,
    RESIDUALS,
    SQUARES,
    mean,
    moments,
    plain_eval,
    plain_split,
    squares,
)
from ..support import METHODS, formula_for, mixed_data, wrapped

ANOVA = formula_for("anova")


@pytest.mark.parametrize("method", [PLAIN, SQUARES, RESIDUALS])
@pytest.mark.parametrize("weights", [None, "weight"])
def test_a_sound_method_passes(method, weights):
    report = check_method(method, ANOVA, mixed_data(0), weights=weights)
    assert report and str(report) == "The method passed every check."


@pytest.mark.parametrize("name", METHODS)
def test_a_built_in_method_passes_even_in_disguise(name):
    for method in (name, wrapped(as_method(name))):
        assert check_method(method, formula_for(name), mixed_data(0), weights="weight")


def with_eval(**changes):
    def evaluate(y, wt, parms):
        return plain_eval(y, wt, parms) | {key: change(y) for key, change in changes.items()}

    return replace(PLAIN, eval=evaluate)


def between(left, right):
    return (left[1] / left[0] - right[1] / right[0]) ** 2 / (1 / left[0] + 1 / right[0])


def with_error(loss):
    return replace(SQUARES, error=lambda y, label, parms: loss(y - label))


@pytest.mark.parametrize(
    ("method", "doubt"),
    [
        (anova.with_criterion(lambda left, right: -abs(left[1] / left[0])), "goodness above 0"),
        (Method.from_sums(moments, mean, lambda s, parms: 0.0), "root's deviance is 0"),
        (Method.from_sums(moments, mean, lambda s: 5.0), "risk is constant: the deviance is 5"),
        (Method.from_sums(moments, mean, lambda s: 5.0, goodness=between), "risk is constant"),
        (anova.with_criterion(lambda a, b: between(a, b) / (a[0] + b[0])), "does not grow"),
        (replace(PLAIN, relative=False), "does not grow .* relative=True"),
        (replace(with_eval(deviance=len), error=None), "no split that it finds lowers"),
        (with_eval(label=lambda y: np.nan if len(y) < 150 else 0), r"label of node \d+ is NaN"),
        (Method.from_sums(moments, lambda s, parms: np.log(mean(s, parms)), squares), "is NaN"),
        (with_error(lambda r: r**2 - 0.01), "negative loss"),
        (with_error(lambda r: r**2 / 2), "another scale .* the root"),
        (
            with_error(lambda r: abs(r) * (r**2).sum() / abs(r).sum() + 2 * (r.std() < 1.2)),
            "leaves",
        ),
        (replace(with_eval(label=lambda y: y[0]), error=None), "eval depends on the row order"),
    ],
)
def test_each_doubt_is_raised_alone(method, doubt):
    report = check_method(method, ANOVA, mixed_data(0))
    assert not report and not report.problems and len(report.doubts) == 1
    assert re.search(doubt, str(report))


def test_ignored_weights_are_doubted():
    unweighted = replace(PLAIN, split=lambda y, wt, *others: plain_split(y, wt**0, *others))
    assert "on factors, ignores the weights" in str(check_method(unweighted, ANOVA, mixed_data(0)))
    unweighted = Method.from_sums(lambda y, wt: moments(y, wt**0, None), mean, squares)
    assert "eval ignores the weights" in str(check_method(unweighted, ANOVA, mixed_data(0)))


def test_a_constant_risk_is_named_at_a_negative_cp():
    constant = Method.from_sums(moments, mean, lambda s: 5.0, goodness=between)
    (doubt,) = check_method(constant, ANOVA, mixed_data(0), cp=-1).doubts
    assert "risk is constant" in doubt


def test_a_goodness_that_grows_as_a_t_statistic_does_raises_no_doubt():
    method = anova.with_criterion(lambda left, right: np.sqrt(between(left, right)))
    assert check_method(method, ANOVA, mixed_data(0))


def test_a_split_that_cp_prunes_raises_no_doubt():
    assert check_method(SQUARES, ANOVA, mixed_data(0), cp=0.9)


@pytest.mark.parametrize("least", [300, 600])
def test_a_method_that_needs_large_nodes_gets_more_rows(least):
    large = Method.from_sums(moments, mean, lambda s: squares(s, None) if s[0] > least else np.inf)
    assert check_method(large, ANOVA, mixed_data(0, rows=3000))
