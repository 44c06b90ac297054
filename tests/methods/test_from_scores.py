import threading
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import ThreadpoolController

from rpartpy import Method, anova, check_method, rpart

from ..support import assert_same_tree, formula_for, mixed_data, shape_of
from .examples import RESIDUALS, assert_same_splits, plain_eval, residuals, squared_error

ANOVA = formula_for("anova")


@pytest.fixture
def data():
    return mixed_data(0, rows=300)


@pytest.mark.parametrize("weights", [None, "weight", "weight * (fold > 0)"])
def test_residuals_about_the_mean_give_anova(data, weights):
    weights = weights and data.eval(weights)
    assert_same_tree(*(rpart(ANOVA, data, weights=weights, method=m) for m in (RESIDUALS, anova)))


def test_several_scores_are_split_as_several_responses_are(data):
    def evaluate(y, wt, parms):
        label = np.average(y, axis=0, weights=wt)
        return {"label": label, "deviance": (wt @ (y - label) ** 2).sum()}

    by_sums = Method.from_sums(
        lambda y, wt: np.column_stack([wt, wt[:, None] * y, wt * (y**2).sum(axis=1)]),
        lambda s: s[1:3] / s[0],
        lambda s: s[3] - s[1:3] @ s[1:3] / s[0] if s[0] > 1e-9 else 0,
        names=["a", "b"],
    )
    by_scores = Method.from_scores(evaluate, residuals, names=["a", "b"])
    formula = ANOVA.replace("value", "cbind(value, count)")
    assert_same_splits(
        *(rpart(formula, data, weights="weight", method=m) for m in (by_scores, by_sums))
    )


def test_python_runs_for_each_node_and_not_for_each_predictor(data):
    evaluate, scores = Mock(wraps=plain_eval), Mock(wraps=residuals)
    fit = rpart(ANOVA, data, method=Method.from_scores(evaluate, scores), cp=0)
    # The root is fitted twice more: for its risk, and to count the scores.
    assert scores.call_count < len(fit.frame) <= evaluate.call_count <= len(fit.frame) + 2


def test_a_split_fits_its_own_nodes_beside_another_eval(data):
    def signs(y, wt, label, parms):
        return np.sign(y - label)

    def lowest(y, wt, parms):
        return plain_eval(y, wt, parms) | {"label": y.min()}

    own, other = Method.from_scores(plain_eval, signs), Method.from_scores(lowest, signs)
    fits = [rpart(ANOVA, data, method=m) for m in (own, replace(own, eval=other.eval))]
    assert fits[0].splits.equals(fits[1].splits)


def test_rows_reach_both_functions(data):
    def evaluate(y, wt, parms, rows):
        return plain_eval(data.value.to_numpy()[rows], wt, parms)

    def scores(y, wt, label, parms, rows):
        return data.value.to_numpy()[rows] - label

    method, formula = Method.from_scores(evaluate, scores), ANOVA.replace("value", "time")
    got = rpart(formula, data, subset="fold > 0", method=method)
    assert shape_of(got) == shape_of(rpart(ANOVA, data, subset="fold > 0"))
    assert check_method(method, formula, data)


def test_a_response_of_classes_with_probabilities(data):
    def evaluate(y, wt, parms):
        shares = np.bincount(y.codes, wt, 4) / wt.sum()
        return {"label": shares, "deviance": wt.sum() * (1 - shares @ shares)}

    method = Method.from_scores(
        evaluate,
        lambda y, wt, label, parms: np.eye(4)[y.codes] - label,
        init=lambda y, offset, parms, wt: {"y": y, "probabilities": True},
    )
    settings = {"cp": -1, "maxdepth": 2, "xval": 0}
    got, wanted = (
        rpart(formula_for("class"), data.dropna(), method=m, **settings) for m in (method, "class")
    )
    pd.testing.assert_frame_equal(got.predict(data.dropna()), wanted.predict(data.dropna()))


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (lambda y, wt, label, parms: label, r"scores, at node 1: .* 300 rows; got shape \(\)"),
        (lambda y, wt, label, parms: ["a"] * len(y), "expected numbers"),
        (lambda y, wt, label, parms: y * (np.nan if len(y) < 300 else 1), "node 2: .* nan under"),
        (lambda y, wt, label, parms: np.tile(y, (1 + len(y) // 300, 1)).T, "2 scores for each row"),
    ],
)
def test_mistakes_are_explained(data, scores, message):
    with pytest.raises(ValueError, match=message):
        rpart(ANOVA, data, method=Method.from_scores(plain_eval, scores))


def test_the_scans_use_threads_while_python_takes_turns():
    data, busy, threads = mixed_data(0, rows=20_000), threading.Lock(), set()

    def alone(function):
        def call(*arguments):
            assert busy.acquire(blocking=False)
            threads.add(threading.current_thread())
            result = function(*arguments)
            busy.release()
            return result

        return call

    method = Method.from_scores(alone(plain_eval), alone(residuals), error=alone(squared_error))
    assert_same_tree(rpart(ANOVA, data, method=method, n_jobs=3), rpart(ANOVA, data))
    assert len(threads) > 2


def test_blas_has_one_thread_only_while_the_users_functions_run():
    pools, seen = ThreadpoolController().select(user_api="blas"), set()

    def threads():
        return min((pool["num_threads"] for pool in pools.info()), default=None)

    def scores(y, wt, label, parms):
        seen.add(threads())
        return y - label

    if threads() is None:
        pytest.skip("this BLAS has no thread pool to control")
    data = pd.DataFrame({"x": range(40), "y": np.arange(40.0) ** 2})
    with pools.limit(limits=2):
        rpart("y ~ x", data, method=Method.from_scores(plain_eval, scores))
        assert (seen, threads()) == ({1}, 2)
