import numpy as np
import pandas as pd
import pytest

from rpartpy import bagging, rpart

from ..support import formula_for, mixed_data
from . import slow


@pytest.mark.parametrize("method", ["anova", "class", "ordinal", "poisson"])
def test_a_bag_averages_trees_on_rows_drawn_again(method):
    data, new, formula = mixed_data(0), mixed_data(1), formula_for(method)
    parms = {"shrink": 0} if method == "poisson" else None  # Rates under a prior are rescaled.
    bag = bagging(formula, data, 6, method=method, parms=parms)
    type = "vector" if method in ("anova", "poisson") else "prob"
    samples = slow.samples(6, 200)
    fits = [
        rpart(formula, data, subset=np.repeat(range(200), copies), method=method, parms=parms, cp=0)
        for copies in samples
    ]
    mean = np.mean([fit.predict(new, type) for fit in fits], axis=0)
    np.testing.assert_allclose(bag.predict(new, type), mean)
    credits = pd.concat([fit.variable_importance for fit in fits], axis=1).sum(axis=1) / 6
    assert bag.importance("rpart").to_dict() == pytest.approx(credits.to_dict())
    if type == "vector":
        unseen = pd.DataFrame(
            [fit.predict(data).where(copies == 0) for fit, copies in zip(fits, samples)]
        )
        np.testing.assert_allclose(bag.oob_prediction, unseen.mean())
    else:
        distances = abs(np.arange(4)[:, None] - np.arange(4))
        costs = mean @ (distances if method == "ordinal" else distances > 0)
        assert (bag.predict(new, "class").cat.codes == costs.round(12).argmin(axis=1)).all()


def test_the_out_of_bag_error_is_the_methods_own():
    data = mixed_data(0).set_axis(["same"] * 200)
    bag = bagging(formula_for("ordinal"), data, 40, method="twoing", weights="weight")
    distances = abs(bag.oob_prediction.cat.codes - data.grade.cat.codes)
    assert bag.oob_error == pytest.approx(np.average(distances, weights=data.weight))


def test_a_bag_of_a_plain_class_method_without_error_votes():
    data = pd.DataFrame({"x": np.arange(90) // 30, "y": np.repeat(list("abc"), 30)})
    bag = bagging("y ~ x", data, 30, method=slow.VOTES)
    assert bag.oob_error is None
    assert bag.predict(data, "class").tolist() == bag.oob_prediction.tolist() == data.y.tolist()


def test_a_sample_without_any_weight_is_drawn_again():
    data = pd.DataFrame({"x": range(10), "y": np.arange(10.0), "weight": [0] * 9 + [1]})
    for groups in (None, np.arange(10) // 2):
        bag = bagging("y ~ x", data, 20, weights="weight", groups=groups)
        assert (bag.predict(data) == 9).all() and bag.oob_error is None
