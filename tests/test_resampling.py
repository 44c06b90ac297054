import joblib
import numpy as np
import pandas as pd
import pytest

from rpartpy import Method, anova, bagging, cross_predict, loss_matrix, ordinal, rpart
from rpartpy.bootstrap import _draw

from .support import METHODS, formula_for, mixed_data, wrapped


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


@pytest.mark.parametrize("method", ["anova", "class", "ordinal", "poisson"])
def test_a_bag_averages_trees_on_rows_drawn_again(method):
    data, new, formula = mixed_data(0), mixed_data(1), formula_for(method)
    bag = bagging(formula, data, 6, method=method)
    type = "vector" if method in ("anova", "poisson") else "prob"
    samples = [
        _draw(seed, np.ones(200)) for seed in np.random.default_rng(0).integers(2**63, size=6)
    ]
    fits = [
        rpart(formula, data, subset=np.repeat(range(200), copies), method=method, cp=0)
        for copies in samples
    ]
    mean = np.mean([fit.predict(new, type) for fit in fits], axis=0)
    np.testing.assert_allclose(bag.predict(new, type), mean)
    credits = pd.concat([fit.variable_importance for fit in fits], axis=1).sum(axis=1) / 6
    assert bag.importance().to_dict() == pytest.approx(credits.to_dict())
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


def run_both(**settings):
    data = mixed_data(0, rows=8000)
    criterion = ordinal.with_criterion(
        lambda left, right: abs(left[0] / left.sum() - right[0] / right.sum())
    )
    jobs = [("exp", "exp"), ("anova", wrapped(anova)), ("ordinal", criterion)]
    for name, method in jobs:
        common = {"method": method, "maxdepth": 3, **settings}
        yield cross_predict(formula_for(name) + " + center(weight)", data, 4, **common)
        yield bagging(formula_for(name), data, 7, **common).oob_prediction


def test_threads_change_nothing():
    for one, several in zip(run_both(n_jobs=1), run_both(n_jobs=3)):
        pd.testing.assert_series_equal(one, several, check_exact=True)


def test_processes_change_nothing():
    with joblib.parallel_config(backend="loky"):
        remote = list(run_both())
    for here, there in zip(run_both(), remote, strict=True):
        pd.testing.assert_series_equal(here, there, check_exact=True)


@pytest.mark.cluster
def test_a_dask_cluster_changes_nothing():
    from dask.distributed import Client, get_task_stream

    local = list(run_both())
    with (
        Client(n_workers=2, threads_per_worker=2, dashboard_address=None),
        get_task_stream() as stream,
        joblib.parallel_config(backend="dask"),
    ):
        remote = list(run_both())
    assert len(stream.data) >= 6
    for here, there in zip(local, remote):
        pd.testing.assert_series_equal(here, there, check_exact=True)


def test_a_bag_of_a_plain_class_method_without_error_votes():
    def evaluate(y, wt, parms):
        weights = np.bincount(y.astype(int), wt)
        return {"label": weights.argmax(), "deviance": weights.sum() - weights.max()}

    def init(y, offset, parms, wt):
        return {"y": y.codes + 1.0, "ylevels": y.categories}

    data = pd.DataFrame({"x": np.arange(90) // 30, "y": np.repeat(list("abc"), 30)})
    bag = bagging("y ~ x", data, 30, method=Method(init, evaluate, anova.split))
    assert bag.oob_error is None
    assert bag.predict(data, "class").tolist() == bag.oob_prediction.tolist() == data.y.tolist()


def test_inner_folds_may_be_labels():
    data, formula = mixed_data(0, missing=0), formula_for("anova")
    outer = np.arange(len(data)) % 2
    held_out = cross_predict(formula, data, outer, prune="min", xval=data.fold)
    fit = rpart(formula, data[outer == 1], xval=data.fold[outer == 1]).prune("min")
    np.testing.assert_allclose(held_out[outer == 0], fit.predict(data[outer == 0]))
