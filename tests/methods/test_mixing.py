"""A part means the same beside any others, whoever wrote them."""

import functools
import itertools
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import rpartpy
from rpartpy import Method, anova, classification, datasets, ordinal, poisson, rpart
from rpartpy.methods.compiled import CompiledEval, CompiledRefit
from rpartpy.methods.protocol import as_method
from rpartpy.sklearn import RpartRegressor

from ..support import METHODS, assert_same_tree, formula_for, mixed_data, wrapped
from .examples import (
    PLAIN,
    RESIDUALS,
    SQUARES,
    assert_same_splits,
    copy_of_anova,
    mean,
    moments,
    residuals,
    squares,
)

ANOVA = formula_for("anova")
SOURCES = {"anova": anova, "plain": PLAIN, "sums": SQUARES, "scores": RESIDUALS}


@pytest.fixture
def data():
    return mixed_data(1, rows=120)


def assert_same_meaning(got, wanted):
    assert_same_splits(got, wanted)
    for kind in ("rpart", "breiman"):
        pd.testing.assert_series_equal(got.importance(kind), wanted.importance(kind))


@pytest.mark.parametrize(("evaluator", "splitter"), [*itertools.product(SOURCES, repeat=2)])
def test_every_mix_of_least_squares_is_anova(data, evaluator, splitter):
    settings = {"weights": "weight", "xval": 3, "minbucket": 1, "minsplit": 20}
    wanted = rpart(ANOVA, data, **settings)
    for other in (anova, PLAIN):
        parts = (other.init, SOURCES[evaluator].eval, SOURCES[splitter].split, other.error)
        method = Method(*parts, relative=splitter == "plain")
        assert_same_meaning(rpart(ANOVA, data, method=method, **settings), wanted)


@pytest.mark.parametrize("name", METHODS)
def test_each_part_of_a_built_in_may_be_plain(data, name):
    own, settings = as_method(name), {"weights": "weight", "xval": 3}
    wanted = rpart(formula_for(name), data, method=own, **settings)
    for a, b, c, d in itertools.product((own, wrapped(own)), repeat=4):
        method = Method(a.init, b.eval, c.split, d.error, own.refit, c.relative and c is not own)
        got = rpart(formula_for(name), data, method=method, **settings)
        assert_same_meaning(got, wanted)
        assert str(got) == str(wanted) and got.predict(data).equals(wanted.predict(data))


def test_a_copy_of_anova_outside_the_package_is_anova(data, tmp_path):
    copy = copy_of_anova(tmp_path)
    got, wanted = (rpart(ANOVA, data, weights="weight", method=each) for each in (copy, anova))
    assert not copy.is_built_in and copy.is_thread_safe and got.training.bound.runs_compiled
    assert_same_tree(got, wanted, rtol=0)
    assert_same_meaning(got, wanted)
    got.save(tmp_path / "tree.json")
    assert str(rpartpy.load(tmp_path / "tree.json")) == str(got) == str(wanted)


def test_refit_reaches_compiled_parts():
    data, base = datasets.load("kyphosis"), classification
    skewed = {"prior": [0.05, 0.95]}
    other = base.init(pd.Categorical(data.Kyphosis), None, skewed, np.ones(len(data)))["parms"]
    tables = [
        rpart(
            "Kyphosis ~ .", data, method=Method(base.init, m.eval, m.split, base.error, refit)
        ).cptable
        for m, refit in ((base, lambda *_: other), (wrapped(base), lambda *_: other), (base, None))
    ]
    pd.testing.assert_frame_equal(*tables[:2])
    assert tables[0].xerror.iloc[0] != tables[2].xerror.iloc[0]


def test_a_built_in_split_accepts_a_users_init(lowbwt):
    def init(y, offset, parms, wt):
        return {"y": y.codes + 1.0}

    def median(y, wt, parms):
        return {"label": np.median(y), "deviance": wt @ abs(y - np.median(y))}

    formula = "Category ~ age + lwt + smoke"
    mine = rpart(formula, lowbwt, method=Method(init, median, ordinal.split))
    assert mine.splits.iloc[0].equals(rpart(formula, lowbwt, method=ordinal).splits.iloc[0])


@pytest.mark.parametrize("risk", [np.nan, np.inf, -5.0])
def test_a_compiled_evaluators_risk_is_checked(risk, data):
    def evaluator(rows, open_nodes, parms):
        return np.zeros((len(open_nodes), 1)), np.full(len(open_nodes), risk)

    method = Method(anova.init, CompiledEval(lambda *_: evaluator), anova.split)
    with pytest.raises(ValueError, match=f"finite and not negative; got {risk}"):
        rpart(ANOVA, data, method=method, xval=0)


def test_a_refit_must_answer_for_every_tree(data):
    method = replace(anova, refit=CompiledRefit(lambda y, wt, parms, copies: [parms]))
    with pytest.raises(ValueError, match="parms for each of 10 trees; got 1"):
        rpart(ANOVA, data, method=method)


@pytest.mark.parametrize("part", ["eval", "split", "error", "refit"])
def test_a_wrapper_of_a_compiled_part_is_called(part, data):
    original, calls = getattr(poisson, part), []

    @functools.wraps(original)
    def wrapper(*arguments, **options):
        calls.append(part)
        return original(*arguments, **options)

    got = rpart(formula_for("poisson"), data, method=replace(poisson, **{part: wrapper}))
    assert len(calls) >= 10
    assert_same_tree(got, rpart(formula_for("poisson"), data))


def test_poissons_split_checks_a_response_that_its_init_has_not_seen():
    y = np.array([[1.0, 1], [-1, 2], [1, 0]])
    with pytest.raises(ValueError, match="times must be finite and above 0"):
        poisson.split(y, np.ones(3), np.arange(3.0), None, True)


def test_a_plain_function_declares_nothing_by_its_attributes():
    def evaluate(y, wt, parms):
        return anova.eval(y, wt, parms)

    evaluate.thread_safe = True
    assert anova.is_thread_safe and not replace(anova, eval=evaluate).is_thread_safe


def test_an_estimator_predicts_though_its_pickled_method_is_lost(data):
    x = data[["smooth", "noise"]]
    estimator = RpartRegressor(SQUARES).fit(x, data.value)
    moved = pickle.dumps(estimator).replace(b"methods.from_sums", b"methods.gone_away")
    again = pickle.loads(moved)
    np.testing.assert_array_equal(again.predict(x), estimator.predict(x))
    with pytest.raises(ValueError, match=r"gone_away.*Make the method again"):
        again.fit(x, data.value)


def scaled_eval(y, wt, parms):
    result = anova.eval(y, wt, None)
    return result | {"deviance": parms["scale"] * result["deviance"]}


@pytest.mark.parametrize(
    "evaluate",
    [
        scaled_eval,
        functools.partial(scaled_eval),
        Method.from_scores(scaled_eval, residuals).eval,
        Method.from_sums(moments, mean, lambda s, parms: parms["scale"] * squares(s, parms)).eval,
    ],
)
def test_a_method_that_borrows_an_init_has_parms_of_its_own(data, evaluate):
    method = Method(anova.init, evaluate, anova.split)
    fit = rpart(ANOVA, data, method=method, parms={"scale": 3})
    assert fit.frame.dev[1] == pytest.approx(3 * rpart(ANOVA, data).frame.dev[1])
    with pytest.raises(ValueError, match="got 'scael'"):
        rpart(ANOVA, data, method=method, parms={"scale": 3, "scael": 3})
