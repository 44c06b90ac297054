"""Sums, means and variances are rounded once, so they are the same on every platform."""

import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from rpartpy.formula.design import build_design


def summary(function, x):
    data = pd.DataFrame({"x": x, "zero": 0.0, "y": 1.0})
    return build_design(f"y ~ I(zero + {function}(x))", data, {}).x[0, 0]


@pytest.fixture(autouse=True)
def no_extended_precision(monkeypatch):
    """As on Windows and Apple silicon."""
    monkeypatch.setattr(np, "longdouble", np.float64)


@pytest.mark.parametrize("seed", range(30))
def test_they_equal_exact_arithmetic(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(rng.choice([0, 5, 1e9]), 3, rng.choice([2, 7, 500])).round(1)
    exact = [Fraction(value) for value in x]
    mean = float(sum(exact) / len(x))
    assert summary("sum", x) == float(sum(exact))
    assert summary("mean", x) == mean
    squares = sum((value - Fraction(mean)) ** 2 for value in exact)
    assert summary("var", x) == float(squares / (len(x) - 1))


@pytest.mark.parametrize(
    ("function", "x", "in_r"),
    [
        ("mean", [0.1, 0.2, 0.3], 0.2),
        ("sum", [0.1, 0.2, 0.3], 0.6),
        ("mean", [1e308, 1e308], 1e308),
        ("median", [1e308, 1e308], 1e308),
        ("sum", [1e308, 1e308], math.inf),
        ("mean", [1.0, -math.inf], -math.inf),
        ("var", [1e200, -1e200], math.inf),
        ("var", [0.1, 0.1, 0.1], 0.0),
    ],
)
def test_values_that_doubles_would_get_wrong(function, x, in_r):
    assert summary(function, x) == in_r
