import pytest

from rpartpy import anova, rpart

from ..support import assert_same_tree, formula_for, mixed_data
from .examples import RESIDUALS

ANOVA = formula_for("anova")


@pytest.fixture
def data():
    return mixed_data(0, rows=300)


@pytest.mark.parametrize("weights", [None, "weight", "weight * (fold > 0)"])
def test_residuals_about_the_mean_give_anova(data, weights):
    weights = weights and data.eval(weights)
    assert_same_tree(*(rpart(ANOVA, data, weights=weights, method=m) for m in (RESIDUALS, anova)))
