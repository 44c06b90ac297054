import pandas as pd
import pytest

from rpartpy import Method, anova, rpart

from ..support import formula_for, mixed_data
from .examples import SQUARES, assert_same_splits, mean, moments, squares

ANOVA, GRADE = formula_for("anova"), formula_for("class")


@pytest.fixture
def data():
    return mixed_data(0, rows=300)


def guarded_squares(s, parms):
    return squares(s, parms) if s[0] > 0 else 0.0


# The first is recognised as a sum of squares. The second is searched as any other risk is.
BOTH_WAYS = [SQUARES, Method.from_sums(moments, mean, guarded_squares, error=SQUARES.error)]


@pytest.mark.parametrize("method", BOTH_WAYS)
@pytest.mark.parametrize("weights", [None, "weight", "weight * (fold > 0)"])
def test_least_squares_is_anova(data, method, weights):
    weights = weights and data.eval(weights)
    # Under a minbucket, trying every subset of levels can beat anova's order of their means.
    settings = {"weights": weights, "cp": 0.002, "minbucket": 1, "minsplit": 20}
    got, wanted = (rpart(ANOVA, data, method=each, **settings) for each in (method, anova))
    assert_same_splits(got, wanted)
    pd.testing.assert_series_equal(got.variable_importance, wanted.variable_importance)
    pd.testing.assert_series_equal(got.importance("breiman"), wanted.importance("breiman"))
