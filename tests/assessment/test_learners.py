"""`cross_predict(learner=)` against a loop over the learner and `predict`."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from rpartpy import bagging, cross_predict, ctree, forest, rpart

from ..support import formula_for, mixed_data

DATA = mixed_data(0).set_axis(np.arange(200)[::-1] * 2)
LEARNERS = [
    (rpart, {"cp": 0.03}),
    (ctree, {"alpha": 0.2}),
    (forest, {"ntree": 10, "mtry": 2}),
    (bagging, {"nbagg": 5}),
]


@pytest.mark.parametrize(("learner", "keywords"), LEARNERS)
@pytest.mark.parametrize(
    ("formula", "method", "asked"),
    [
        ("value ~ I(double(smooth) - mean(noise, na.rm=TRUE)) + colour", "anova", {}),
        (formula_for("ordinal"), "ordinal", {"type": "class"}),
        (formula_for("class"), "class", {"type": "prob"}),
        (formula_for("exp"), "exp", {"type": "survival", "times": [0.2, 0.5]}),
    ],
)
def test_it_equals_a_loop(learner, keywords, formula, method, asked):
    def double(x):
        return 2 * x

    keywords = keywords | {"method": method, "weights": "weight", "random_state": 3}
    found = cross_predict(formula, DATA, "fold", learner=learner, **asked, **keywords)
    by_fold = []
    for fold, held_out in DATA.groupby("fold"):
        model = learner(formula, DATA[DATA.fold != fold], **keywords)
        by_fold.append(model.predict(held_out, **asked))
    pd.testing.assert_frame_equal(
        pd.DataFrame(found), pd.DataFrame(pd.concat(by_fold).loc[DATA.index])
    )


@pytest.mark.parametrize(
    "arguments",
    [{"prune": "1se"}, {"subset": "noise < 0.7"}, {"counts": "count"}, {"groups": "count"}],
    ids=str,
)
def test_rpart_is_the_default(arguments):
    formula = formula_for("class")
    found = cross_predict(formula, DATA, 4, learner=rpart, **arguments)
    pd.testing.assert_series_equal(found, cross_predict(formula, DATA, 4, **arguments))


def test_a_ctree_can_be_pruned_within_each_fold():
    settings = {"learner": ctree, "alpha": 1, "type": "node"}
    pruned = cross_predict(formula_for("anova"), DATA, prune="1se", **settings)
    assert pruned.max() < cross_predict(formula_for("anova"), DATA, **settings).max()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"learner": "ctree"}, TypeError, "learner must be"),
        ({"learner": partial(ctree, weights="weight")}, TypeError, "learner must be"),
        ({"learner": lambda *given, **named: rpart(*given, **named)}, TypeError, "learner must be"),
        ({"learner": ctree, "ntree": 5}, TypeError, "ntree"),
        ({"alpha": 0.1}, TypeError, "alpha"),
        ({"learner": ctree, "groups": "fold"}, ValueError, "takes no groups"),
        ({"learner": bagging, "nbagg": 2, "prune": "min"}, TypeError, "prune is for rpart"),
    ],
)
def test_refusals(arguments, error, message):
    with pytest.raises(error, match=message):
        cross_predict(formula_for("anova"), DATA, **arguments)
