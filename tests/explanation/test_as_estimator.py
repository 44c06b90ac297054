import pickle

import numpy as np
import pytest
from sklearn.base import is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV, CalibrationDisplay
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import PartialDependenceDisplay, partial_dependence, permutation_importance
from sklearn.metrics import get_scorer

from rpartpy import forest, rpart
from rpartpy.sklearn import as_estimator

from ..support import METHODS, formula_for, mixed_data

DATA = mixed_data(0, missing=0)


@pytest.mark.parametrize("grow", [rpart, forest])
@pytest.mark.parametrize("method", METHODS)
def test_partial_dependence_is_the_mean_prediction(method, grow):
    model = grow(formula_for(method), DATA, method=method)
    estimator = as_estimator(model)
    found = partial_dependence(estimator, DATA, ["smooth"], grid_resolution=3)
    changed = DATA.assign(smooth=found["grid_values"][0][0])
    if model.description.ylevels is None:
        assert is_regressor(estimator)
        wanted = model.predict(changed).mean()
    else:
        assert is_classifier(estimator)
        assert estimator.predict(DATA).tolist() == model.predict(DATA, "class").tolist()
        wanted = model.predict(changed, "prob")[estimator.classes_].mean()
    np.testing.assert_allclose(found["average"][:, 0], wanted)


def test_displays_take_terms_text_and_a_restored_model():
    data = DATA.assign(colour=DATA["colour"].astype(str))
    estimator = as_estimator(rpart("value ~ exp(smooth) + colour", data))
    estimator = pickle.loads(pickle.dumps(estimator))
    ice = PartialDependenceDisplay.from_estimator(estimator, data, ["smooth"], kind="both")
    assert np.ptp(ice.pd_results[0]["average"]) > 1
    bars = PartialDependenceDisplay.from_estimator(
        estimator, data, ["colour"], categorical_features=["colour"]
    )
    assert bars.pd_results[0]["grid_values"][0].tolist() == list("abcde")
    importances = permutation_importance(estimator, data, data["value"]).importances_mean
    assert data.columns[importances > 0].tolist() == ["smooth", "colour"]


def test_scores_and_calibration_whatever_the_order_of_the_levels():
    y = DATA["grade"].map({"low": "stays", "fair": "stays", "good": "goes", "high": "goes"})
    data = DATA.assign(y=y.astype("category").cat.set_categories(["stays", "goes"]))
    estimator = as_estimator(forest("y ~ smooth + colour", data))
    assert estimator.classes_.tolist() == ["goes", "stays"]
    assert get_scorer("roc_auc")(estimator, data, y) > 0.8
    curve = CalibrationDisplay.from_estimator(estimator, data, y, pos_label="goes")
    assert curve.prob_true[-1] > 0.8
    assert CalibratedClassifierCV(FrozenEstimator(estimator)).fit(data, y).score(data, y) > 0.7


def test_an_array_has_the_columns_that_the_formula_reads():
    fit = rpart("value ~ colour + I(smooth * noise) + smooth", DATA)
    estimator = as_estimator(fit)
    assert estimator.feature_names_in_.tolist() == ["colour", "smooth", "noise"]
    array = DATA[estimator.feature_names_in_].to_numpy()
    assert estimator.predict(array).tolist() == fit.predict(DATA).tolist()
    with pytest.raises(ValueError, match="a column for each of feature_names_in_"):
        estimator.predict(array[:, :2])


def test_it_cannot_be_fitted_again():
    with pytest.raises(TypeError, match="already fitted"):
        as_estimator(rpart(formula_for("anova"), DATA)).fit(DATA, DATA["value"])
    with pytest.raises(TypeError, match="as_estimator needs a tree or a bag"):
        as_estimator("value ~ .")
