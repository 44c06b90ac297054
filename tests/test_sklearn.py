import pickle
from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from rpartpy import Method, anova, classification, forest, rpart, save
from rpartpy.sklearn import (
    RpartClassifier,
    RpartForestClassifier,
    RpartForestRegressor,
    RpartRegressor,
)

from .support import METHODS, PREDICTORS, assert_same_tree, formula_for, mixed_data

EXPECTED = {"check_sample_weight_equivalence_on_dense_data": "minsplit counts rows, not weight"}


@parametrize_with_checks(
    [
        RpartClassifier(),
        RpartRegressor(),
        RpartForestClassifier(ntree=10),
        RpartForestRegressor(ntree=10),
    ],
    expected_failed_checks=lambda _: EXPECTED,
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


def test_class_weight_multiplies_the_weights(lowbwt):
    x, weights = lowbwt[["age", "lwt", "race"]], np.linspace(1, 2, 189)
    shares = lowbwt.low.map(lowbwt.low.value_counts(normalize=True))
    for class_weight, factors in (({0: 1, 1: 3}, 1 + 2 * lowbwt.low), ("balanced", 0.5 / shares)):
        got = RpartClassifier(class_weight=class_weight).fit(x, lowbwt.low, weights)
        assert_same_tree(got.tree_, RpartClassifier().fit(x, lowbwt.low, weights * factors).tree_)


def test_paths_depth_and_leaves(iris):
    x = iris.drop(columns="Species")
    estimator = RpartClassifier().fit(x, iris.Species)
    paths = estimator.decision_path(x)
    assert (estimator.get_depth(), estimator.get_n_leaves()) == (2, 3)
    assert paths.sum(axis=0).tolist() == [estimator.tree_.frame.n.tolist()]
    assert estimator.tree_.frame.index[paths[149].indices].tolist() == [1, 3, 7]


def test_probabilities_are_offered_only_where_there_are_some(iris):
    def mode(y, wt, parms):
        weights = np.bincount(y, wt)
        return {"label": weights.argmax(), "deviance": weights.sum() - weights.max()}

    x = iris.drop(columns="Species")
    for method, has in ((None, True), ("class", True), (replace(classification, eval=mode), False)):
        assert hasattr(RpartClassifier(method), "predict_proba") == has
        assert hasattr(RpartClassifier(method).fit(x, iris.Species), "predict_proba") == has


def test_every_named_output_is_returned():
    def evaluate(y, wt, parms):
        return {"label": y.mean(axis=0), "deviance": ((y - y.mean(axis=0)) ** 2).sum()}

    def split(y, wt, x, parms, continuous):
        return anova.split(y[:, 0], wt, x, None, continuous)

    both = Method(lambda y, *_: {"y": y, "names": ["up", "down"]}, evaluate, split, relative=True)
    data = mixed_data(0)
    got = RpartRegressor(both).fit(data[PREDICTORS], np.c_[data.value, -data.value])
    wanted = RpartRegressor().fit(data[PREDICTORS], data.value).predict(data[PREDICTORS])
    for estimator in (got, pickle.loads(pickle.dumps(got))):
        np.testing.assert_allclose(estimator.predict(data[PREDICTORS]), np.c_[wanted, -wanted])


def test_a_search_tunes_one_key_of_parms(lowbwt):
    estimator = RpartClassifier(parms={"split": "information"})
    grid = {"parms__prior": [[0.001, 0.999], [0.7, 0.3]]}
    search = GridSearchCV(estimator, grid, cv=3).fit(lowbwt[["age", "lwt"]], lowbwt.low)
    assert search.best_estimator_.parms == {"split": "information", "prior": [0.7, 0.3]}
    assert estimator.parms == {"split": "information"}


def test_columns_go_by_position_once_their_names_are_blanked(iris):
    """As SHAP's KernelExplainer does, on a copy."""
    x = iris.drop(columns="Species").assign(bed=list("ab") * 75)
    estimator = RpartClassifier().fit(x, iris.Species)
    wanted, estimator.feature_names_in_ = estimator.predict_proba(x), None
    np.testing.assert_array_equal(estimator.predict_proba(x.to_numpy()), wanted)


def test_n_jobs_means_what_it_does_in_scikit_learn(iris, monkeypatch):
    asked = []

    def noting(*arguments, **options):
        asked.append(options["n_jobs"])
        return rpart(*arguments, **options)

    monkeypatch.setattr("rpartpy.sklearn.rpart", noting)
    x = iris.drop(columns="Species")
    RpartClassifier().fit(x, iris.Species)
    with joblib.parallel_config(n_jobs=3):
        RpartClassifier().fit(x, iris.Species)
    assert asked == [1, 3]


def test_groups_share_the_folds_that_prune():
    data, sites = mixed_data(0), np.arange(200) // 10
    estimator = RpartRegressor(prune="min").fit(data[PREDICTORS], data.value, groups=sites)
    assert_same_tree(estimator.tree_, rpart(formula_for("anova"), data, groups=sites).prune("min"))


@pytest.mark.parametrize("method", ["anova", "ordinal"])
def test_a_forest_estimator_grows_the_formulas_forest(method):
    data, settings = mixed_data(0), {"ntree": 20, "mtry": 2, "minbucket": 4, "random_state": 5}
    kind, y = (
        (RpartForestRegressor, data.value)
        if method == "anova"
        else (RpartForestClassifier, data.grade)
    )
    estimator = kind(method, **settings).fit(data[PREDICTORS], y, groups=data.index // 2)
    wanted = forest(formula_for(method), data, method=method, groups=data.index // 2, **settings)
    for each in (estimator, pickle.loads(pickle.dumps(estimator))):
        assert each.predict(data[PREDICTORS]).tolist() == wanted.predict(data).tolist()
        assert each.apply(data[PREDICTORS]).shape == (200, 20)
        assert PREDICTORS[each.feature_importances_.argmax()] == wanted.importance().index[0]


def test_an_identifier_is_left_out_and_still_has_an_importance():
    data = mixed_data(0).assign(name=[f"person {row}" for row in range(200)])
    with pytest.warns(UserWarning, match="name"):
        estimator = RpartRegressor().fit(data[["name", *PREDICTORS]], data.value)
    without = RpartRegressor().fit(data[PREDICTORS], data.value)
    assert estimator.feature_importances_.tolist() == [0, *without.feature_importances_]
    assert (
        estimator.predict(data[["name", *PREDICTORS]]) == without.predict(data[PREDICTORS])
    ).all()


@pytest.mark.parametrize("dtype", [object, str, "category"])
def test_stray_spaces_make_no_class(iris, dtype):
    x, clean = iris.drop(columns="Species"), iris.Species.astype(str)
    typed = clean.where(iris.index % 7 > 0, " " + clean).astype(dtype)
    got, wanted = (RpartClassifier().fit(x, y) for y in (typed, clean))
    assert got.classes_.tolist() == ["setosa", "versicolor", "virginica"]
    np.testing.assert_array_equal(got.predict_proba(x), wanted.predict_proba(x))


CLASSIFIERS = [RpartClassifier(), RpartForestClassifier(ntree=5)]
STEPS = np.arange(90.0)[:, None]


@pytest.mark.parametrize("estimator", CLASSIFIERS)
@pytest.mark.parametrize(
    "dtype", [bool, "boolean", "category", pd.CategoricalDtype([True, False], ordered=True)]
)
def test_each_of_two_booleans_has_its_own_probability(estimator, dtype):
    estimator = clone(estimator).fit(STEPS, pd.Series(STEPS[:, 0] > 44, dtype=dtype))
    assert estimator.classes_.tolist() == [False, True]
    assert estimator.predict_proba([[0], [89]]).round().tolist() == [[1, 0], [0, 1]]


def test_save_refuses_an_estimator_that_would_come_back_as_a_tree(tmp_path):
    estimator = RpartClassifier().fit(STEPS, STEPS[:, 0] > 44)
    with pytest.raises(TypeError, match=r"got a RpartClassifier, .* Pickle it, or save its tree_"):
        save(estimator, tmp_path / "model.json")
    assert not list(tmp_path.iterdir())


GRADES = ["low", "mid", "high"]
ENUM = pl.Series("y", np.repeat(GRADES, 30), pl.Enum(GRADES))
ARROW = pa.array(ENUM.to_pandas())


@pytest.mark.filterwarnings("ignore:A column-vector y")
@pytest.mark.parametrize("estimator", CLASSIFIERS)
@pytest.mark.parametrize(
    "y",
    [
        ENUM,
        ENUM.to_frame(),
        ENUM.to_frame().to_pandas(),
        ARROW,
        pd.Series(ARROW, dtype=pd.ArrowDtype(ARROW.type)),
    ],
    ids=["polars", "polars frame", "pandas frame", "arrow", "pandas arrow"],
)
def test_the_declared_order_of_y_is_kept(estimator, y):
    estimator = clone(estimator).set_params(method="ordinal").fit(STEPS, y)
    model = estimator.tree_ if hasattr(estimator, "tree_") else estimator.forest_
    assert model.description.ylevels.tolist() == GRADES
    assert estimator.predict([[0], [45], [89]]).tolist() == GRADES
    assert estimator.classes_[estimator.predict_proba([[0]]).argmax()] == "low"


@pytest.mark.parametrize(
    "estimator", [RpartRegressor(), RpartClassifier(), RpartClassifier(class_weight="balanced")]
)
def test_one_sample_weight_stands_for_every_row(estimator):
    tree = clone(estimator).fit(STEPS, STEPS[:, 0] // 30, sample_weight=2.5).tree_
    assert tree.frame.wt[1] == pytest.approx(2.5 * 90)
