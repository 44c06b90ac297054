import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from rpartpy import rpart
from rpartpy.sklearn import RpartClassifier, RpartRegressor

from .support import METHODS, PREDICTORS, assert_same_tree, formula_for, mixed_data

EXPECTED = {"check_sample_weight_equivalence_on_dense_data": "minsplit counts rows, not weight"}


@parametrize_with_checks(
    [RpartClassifier(), RpartRegressor()], expected_failed_checks=lambda _: EXPECTED
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", METHODS)
def test_an_estimator_grows_the_formulas_tree(method):
    data = mixed_data(0).astype({"colour": object})
    targets = {"anova": "value", "poisson": ["time", "count"], "exp": ["time", "died"]}
    estimator = (RpartRegressor if method in targets else RpartClassifier)(method, prune="min")
    estimator.fit(data[PREDICTORS], data[targets.get(method, "grade")], sample_weight=data.weight)
    wanted = rpart(formula_for(method), data, method=method, weights="weight").prune("min")
    assert_same_tree(estimator.tree_, wanted)
    assert (
        estimator.predict(data[PREDICTORS]).tolist()
        == wanted.predict(data, "vector" if method in targets else "class").tolist()
    )


def test_probabilities_follow_the_sorted_classes():
    data = mixed_data(0)
    estimator = RpartClassifier("ordinal").fit(data[PREDICTORS], data.grade)
    assert estimator.classes_.tolist() == ["fair", "good", "high", "low"]
    np.testing.assert_allclose(
        estimator.predict_proba(data[PREDICTORS]),
        estimator.tree_.predict(data, "prob")[estimator.classes_],
        atol=1e-13,
    )


def test_in_a_pipeline_and_a_grid_search():
    data = mixed_data(0).rename(columns={"smooth": "y"})
    pipeline = make_pipeline(
        FunctionTransformer(lambda frame: frame[["y", "colour"]]), RpartRegressor()
    )
    search = GridSearchCV(pipeline, {"rpartregressor__cp": [0.9, 0.01]}).fit(data, data.value)
    assert search.best_params_ == {"rpartregressor__cp": 0.01}
    assert search.best_estimator_[-1].feature_importances_.sum() == pytest.approx(1)


def test_apply_gives_each_rows_node(iris):
    x = iris.drop(columns="Species")
    assert set(RpartClassifier().fit(x, iris.Species).apply(x)) == {2, 6, 7}
