import numpy as np
import pandas as pd
import pytest

from rpartpy import cross_predict, loss_matrix, rpart

from ..support import METHODS, formula_for, mixed_data


@pytest.mark.parametrize("prune", [None, "1se"])
@pytest.mark.parametrize("extra", ["", " + I(center(time)^2)"])
@pytest.mark.parametrize("method", METHODS)
def test_cross_predict_equals_a_loop(method, extra, prune):
    data = mixed_data(0).set_axis(np.arange(200)[::-1])
    data.loc[::17, ["value", "grade", "count", "died"]] = np.nan
    formula, settings = formula_for(method) + extra, {"method": method, "weights": "weight"}
    parts = []
    for fold in range(5):
        fit = rpart(formula, data[data.fold != fold], **settings)
        fit = fit.prune(prune) if prune else fit
        parts.append(
            fit.predict(data[data.fold == fold], "vector" if fit.ylevels is None else "class")
        )
    got = cross_predict(formula, data, data.fold, prune=prune, **settings)
    pd.testing.assert_series_equal(got, pd.concat(parts).loc[data.index])


def test_leave_one_out_on_iris(iris):
    assert (cross_predict("Species ~ .", iris, "loo") == iris.Species).sum() == 140


def test_a_class_that_a_fold_lacks_and_rows_outside_the_subset():
    data = pd.DataFrame({"y": [1] * 30 + [2] * 30 + [5], "x": range(61)})
    parms = {"loss": loss_matrix("linear", data.y)}
    shares = cross_predict(
        "y ~ log(x)", data, method="class", parms=parms, type="prob", subset="x > 2"
    )
    assert shares.columns.tolist() == [1, 2, 5] and shares.iloc[-1].tolist() == [0, 1, 0]
    assert shares.isna().all(axis=1).tolist() == [True] * 3 + [False] * 58


def test_a_function_for_na_action_sees_only_training_rows():
    data, sizes = mixed_data(0), []
    cross_predict(
        formula_for("anova"), data, 4, na_action=lambda frame: sizes.append(len(frame)) or frame
    )
    assert sizes == [150] * 4


def test_inner_folds_may_be_labels():
    data, formula = mixed_data(0, missing=0), formula_for("anova")
    outer = np.arange(len(data)) % 2
    held_out = cross_predict(formula, data, outer, prune="min", xval=data.fold)
    fit = rpart(formula, data[outer == 1], xval=data.fold[outer == 1]).prune("min")
    np.testing.assert_allclose(held_out[outer == 0], fit.predict(data[outer == 0]))
