import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import rpartpy
from rpartpy import Method, anova, check_method, cross_predict, ordinal, rpart
from rpartpy.methods.protocol import as_method

from ..support import (
    METHODS,
    assert_same_tree,
    formula_for,
    mixed_data,
    wrapped,
)
from .examples import PLAIN, plain_eval, plain_init, plain_split

ANOVA, GRADE = formula_for("anova"), formula_for("ordinal")


@pytest.fixture
def data():
    return mixed_data(0)


def test_anova_as_a_users_triple(data):
    fits = [rpart(ANOVA, data, weights="weight", method=method) for method in (PLAIN, anova)]
    assert_same_tree(*fits)
    np.testing.assert_allclose(fits[0].xpred(), fits[1].xpred(), 1e-9)
    pd.testing.assert_series_equal(fits[0].importance("breiman"), fits[1].importance("breiman"))


@pytest.mark.parametrize("name", METHODS)
def test_a_wrapped_or_mixed_built_in_gives_the_same_tree(data, name):
    method, weights = as_method(name), np.round(data.weight - 0.2) * data.weight
    wanted, plain = rpart(formula_for(name), data, weights=weights, method=method), wrapped(method)
    for mixed in (plain, replace(plain, eval=method.eval), replace(plain, split=method.split)):
        fit = rpart(formula_for(name), data, weights=weights, method=mixed)
        assert_same_tree(fit, wanted)
        assert str(fit) == str(wanted)


def test_a_dict_is_a_method_and_without_error_it_has_no_xerror(data):
    fit = rpart(ANOVA, data, method={"init": plain_init, "eval": plain_eval, "split": plain_split})
    assert list(fit.cptable) == ["CP", "nsplit", "rel error"] and len(fit.xpred()) == 200


def test_a_users_eval_beside_a_built_in_init(data, capsys):
    def mode(y, wt, parms):
        counts = np.bincount(y, wt)
        return {"label": counts.argmax(), "deviance": counts.sum() - counts.max()}

    fit = rpart(GRADE, data, method=Method(ordinal.init, mode, ordinal.split, ordinal.error))
    wanted = rpart(GRADE, data, method=ordinal, parms={"risk": "misclassification"})
    assert fit.predict(data).equals(wanted.predict(data))
    fit.summary(), fit.plot()
    assert "label=low" in capsys.readouterr().out


def test_rows_classes_refit_and_formats_reach_the_user(data):
    seen = {"refits": []}

    def init(y, offset, parms, wt, classes):
        seen["classes"] = classes.tolist()
        return {
            "y": y,
            "print": lambda yval, ylevel, digits: [f"~{mean:.1f}" for mean in yval],
            "text": lambda yval, dev, wt, ylevel, digits, n, use_n: [f"N{size}" for size in n],
        }

    def evaluate(y, wt, parms, rows):
        assert (data.fold.to_numpy()[rows] == y).all()
        return plain_eval(y, wt, parms)

    def split(y, wt, x, parms, continuous, rows, minbucket):
        assert (data.fold.to_numpy()[rows] == y).all() and minbucket == 7
        return plain_split(y, wt, x, parms, continuous)

    method = Method(
        init, evaluate, split, PLAIN.error, lambda y, wt, parms: seen["refits"].append(len(y))
    )
    fit = rpart("fold ~ time", data, subset="fold > 0", method=method, xval=4)
    assert seen == {"refits": [120] * 4, "classes": [0, 1, 2, 3, 4]}
    assert " ~2.5" in str(fit) and "N160" in [label.get_text() for label in fit.plot().texts]


def spoil(part, **changes):
    def spoilt(*arguments):
        result = getattr(PLAIN, part)(*arguments)
        result |= {key: change(result[key]) for key, change in changes.items() if change}
        return {key: value for key, value in result.items() if changes.get(key, True)}

    return replace(PLAIN, **{part: spoilt})


@pytest.mark.parametrize(
    ("method", "term", "message"),
    [
        (spoil("init", y=None), "noise", "init: expected a dict with 'y'"),
        (spoil("init", y=lambda y: y[1:]), "time", "init: expected y with 200 rows"),
        (spoil("eval", label=None), "noise", "eval, at node 1: expected a dict with 'label'"),
        (spoil("eval", deviance=np.negative), "noise", "eval, at node 1: .* not negative"),
        (
            spoil("split", goodness=lambda values: values[1:]),
            "time",
            "split, at node 1 on 'time': expected goodness of length 199; got length 198",
        ),
        (spoil("split", goodness=lambda values: values * np.nan), "time", "on 'time': .* got NaN"),
        (
            spoil("split", direction=lambda values: values[1:]),
            "colour",
            "on 'colour': .* each of the 5 levels",
        ),
        (spoil("split", direction=lambda values: values + 1), "colour", "lists the levels present"),
        (
            replace(PLAIN, error=lambda y, label, parms: 1),
            "time",
            "error: expected losses of length",
        ),
    ],
)
def test_mistakes_are_caught_at_the_seam(data, method, term, message):
    with pytest.raises(ValueError, match=message):
        rpart(f"value ~ {term}", data, method=method)
    assert len(check_method(method, f"value ~ {term}", data).problems) == 1


def test_a_users_exception_keeps_its_traceback(data):
    def broken(y, wt, parms):
        return 1 // 0

    with pytest.raises(ZeroDivisionError) as caught:
        rpart(ANOVA, data, method=replace(PLAIN, eval=broken))
    assert caught.traceback[-1].name == "broken"
    assert "broken raised ZeroDivisionError" in str(
        check_method(replace(PLAIN, eval=broken), ANOVA, data)
    )


def test_a_function_that_overwrites_its_arguments_harms_nothing(data):
    def vandalised(function):
        def call(*arguments):
            result = function(
                *(np.copy(each) if isinstance(each, np.ndarray) else each for each in arguments)
            )
            for each in arguments:
                if isinstance(each, np.ndarray):
                    each[...] = 7
            return result

        return call

    before, parts = data.copy(deep=True), (plain_init, plain_eval, plain_split, PLAIN.error)
    fit = rpart(
        ANOVA, data, weights="weight", method=Method(*map(vandalised, parts), relative=True)
    )
    assert_same_tree(fit, rpart(ANOVA, before, weights="weight"))
    pd.testing.assert_frame_equal(data, before)


def test_plain_functions_never_run_in_two_threads():
    busy, data = threading.Lock(), mixed_data(0, rows=8000)

    def alone(*arguments):
        assert busy.acquire(blocking=False)
        result = plain_split(*arguments)
        busy.release()
        return result

    settings = {"method": replace(PLAIN, split=alone), "n_jobs": 4, "maxdepth": 2}
    assert cross_predict(ANOVA, data, 4, **settings).notna().all()
    assert len(rpartpy.bagging(ANOVA, data, 8, **settings).trees) == 8


def test_labels_that_are_not_class_numbers_are_shown_as_they_are(data, tmp_path):
    fit = rpart(GRADE, data, method=Method(ordinal.init, plain_eval, ordinal.split))
    fit.save(tmp_path / "model.json")
    means = rpartpy.load(tmp_path / "model.json").predict(data)
    assert means.tolist() == pytest.approx(
        (data.grade.cat.codes + 1).groupby(fit.where).transform("mean").tolist()
    )


def test_residuals_of_several_columns():
    def evaluate(y, wt, parms):
        return {"label": y.mean(axis=0), "deviance": ((y - y.mean(axis=0)) ** 2).sum()}

    def split(y, wt, x, parms, continuous):
        return anova.split(y[:, 0], wt, x, None, continuous)

    data, method = mixed_data(0, missing=0), Method(lambda y, *_: {"y": y}, evaluate, split)
    fit = rpart("cbind(value, time) ~ smooth + colour", data, method=method)
    y = data[["value", "time"]]
    np.testing.assert_allclose(fit.residuals(), y - y.groupby(fit.where).transform("mean"))
