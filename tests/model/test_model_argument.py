"""Every verb takes an estimator for its model, and says what to pass in place of anything else."""

import inspect
import pickle

import pytest
from matplotlib.axes import Axes
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

import rpartpy
from rpartpy import datasets
from rpartpy.sklearn import RpartForestRegressor, RpartRegressor

STAGEC = datasets.load("stagec")
X = STAGEC[["age", "grade"]]
Y = STAGEC.pgtime
VERBS = [
    name
    for name in rpartpy.__all__
    if inspect.isfunction(function := getattr(rpartpy, name))
    and list(inspect.signature(function).parameters)[:1] == ["fit"]
]
FOR_BAGS_TOO = ["importance", "plot_importance", "predict", "save"]


@pytest.fixture(scope="module")
def estimator():
    return RpartRegressor(xval=3, maxdepth=2).fit(X, Y)


@pytest.fixture(scope="module")
def forest_estimator():
    return RpartForestRegressor(ntree=3).fit(X, Y)


@pytest.fixture
def call(tmp_path, capsys):
    """Call a verb with the arguments that it needs, and return all that came of it as text."""
    path = tmp_path / "tree.png"
    arguments = {
        "path_rpart": [2],
        "post": [path],
        "predict": [X],
        "prune": [0.05],
        "reestimate": [X.assign(y=Y)],
        "save": [path],
        "snip_rpart": [2],
    }

    def call(verb, model):
        path.unlink(missing_ok=True)
        result = getattr(rpartpy, verb)(model, *arguments.get(verb, []))
        if isinstance(result, Axes):
            result = [*result.texts, *result.get_yticklabels()]
        return repr(result), capsys.readouterr().out, path.exists() and path.read_bytes()

    return call


def test_the_verbs_are_found():
    assert {"plot", "prune", "to_sql", *FOR_BAGS_TOO} < set(VERBS)


@pytest.mark.parametrize("verb", [verb for verb in VERBS if verb != "save"])
def test_an_estimator_stands_for_its_tree(call, estimator, verb):
    if "survival" in verb:
        events = STAGEC[["pgtime", "pgstat"]]
        estimator = RpartRegressor("exp", maxdepth=1).fit(X, events)
    assert call(verb, estimator) == call(verb, estimator.tree_)


@pytest.mark.parametrize("verb", [verb for verb in FOR_BAGS_TOO if verb != "save"])
def test_an_estimator_stands_for_its_forest(call, forest_estimator, verb):
    assert call(verb, forest_estimator) == call(verb, forest_estimator.forest_)


def test_an_unpickled_estimator_is_taken_too(call, estimator):
    assert call("rules", pickle.loads(pickle.dumps(estimator))) == call("rules", estimator)


@pytest.mark.parametrize("verb", sorted(set(VERBS) - set(FOR_BAGS_TOO)))
def test_a_bag_is_told_to_give_one_tree(call, forest_estimator, verb):
    with pytest.raises(TypeError, match=rf"^{verb} needs a single tree.*such as bag\[0\]"):
        call(verb, forest_estimator.forest_)
    with pytest.raises(TypeError, match=r"such as estimator.forest_\[0\]"):
        call(verb, forest_estimator)


@pytest.mark.parametrize("verb", VERBS)
def test_what_is_no_model_is_refused(call, estimator, verb):
    for other in None, "y ~ x", X:
        with pytest.raises(TypeError, match=rf"^{verb} needs a tree.*rpart.*; got "):
            call(verb, other)
    for other in RpartRegressor(), make_pipeline(estimator), DecisionTreeRegressor().fit(X, Y):
        with pytest.raises(TypeError, match=r"once it is fitted.*pipeline\[-1\]"):
            call(verb, other)
