"""A saved model names no level of excluded rows, even in a table that Python code learnt."""

import pickle
from collections import Counter

import numpy as np
import pandas as pd
import patsy
import pytest

from rpartpy import load, rpart

SETTINGS = {"subset": "is_full", "cp": 0, "xval": 0}


@pytest.fixture
def data():
    g = np.repeat(["ant", "bee", "wasp", "secret"], [20, 30, 40, 50])
    frame = pd.DataFrame({"g": g, "f": pd.Categorical(g), "is_full": g != "secret"})
    return frame.assign(y=frame.g.map({"ant": 1.0, "bee": 2, "wasp": 4, "secret": 8}))


class Frequency:
    def memorize_chunk(self, values):
        self.counts = Counter(values)

    def memorize_finish(self):
        pass

    def transform(self, values):
        return values.map(self.counts)


frequency = patsy.stateful_transform(Frequency)


@pytest.mark.parametrize(
    "term",
    [
        "g.map(g.value_counts())",
        "f.map(f.value_counts())",
        "g.map(g.value_counts().to_dict())",
        "g.map(y.groupby(g).mean())",
        "g.map(y.groupby(g).describe()['mean'])",
        "g.str.upper().map(g.str.upper().value_counts())",
        "g.isin(g.value_counts().index[:2])",
        "I(g %in% g.value_counts().index[:2])",
        "as.numeric(factor(g, levels = g.unique()))",
        "frequency(g)",
    ],
)
def test_the_levels_of_excluded_rows_are_left_out(data, term):
    fit = rpart(f"y ~ {term}", data, **SETTINGS)
    pickled = pickle.dumps(fit)
    assert len(fit.frame) > 1 and b"secret" not in pickled.lower()
    for model in (fit, pickle.loads(pickled)):
        assert model.predict(data[data.is_full]).equals(fit.predict())


def test_a_file_leaves_them_out_too(data, tmp_path):
    fit, path = rpart("y ~ frequency(g)", data, **SETTINGS), tmp_path / "model.json"
    fit.save(path)
    assert "wasp" in path.read_text() and "secret" not in path.read_text()
    assert load(path, {"frequency": frequency}).predict(data[data.is_full]).equals(fit.predict())


@pytest.mark.parametrize("subset", [None, "is_full"])
def test_a_table_that_no_split_needs_is_not_saved(data, subset, tmp_path):
    data, path = data.assign(x=data.y), tmp_path / "model.json"
    alone = {"maxcompete": 0, "maxsurrogate": 0, "xval": 0}
    fit = rpart("y ~ x + frequency(g)", data, subset=subset, **alone)
    fit.save(path)
    assert b"wasp" not in pickle.dumps(fit) + path.read_bytes()
    for model in (load(path), pickle.loads(pickle.dumps(fit))):
        assert model.predict(data).equals(fit.predict(data))
        assert model.reestimate(data).predict(data).equals(fit.reestimate(data).predict(data))
        with pytest.raises(ValueError, match=r"was not saved\. Fit the model again"):
            model.xpred(data=data, xval=3, subset=subset)


def test_a_table_of_the_callers_stays_whole(data):
    legs = {"ant": 1, "bee": 2, "wasp": 3, "secret": 1}  # noqa: F841
    fit = rpart("y ~ g.map(legs)", data, **SETTINGS)
    assert pickle.loads(pickle.dumps(fit)).predict({"g": ["secret"]}).item() == 1


def rank_among(values, levels):
    return np.searchsorted(np.sort(np.asarray(levels, str)), np.asarray(values, str))


def test_a_term_that_needs_them_predicts_but_is_not_saved(data):
    fit = rpart("y ~ rank_among(g, g.unique())", data, **SETTINGS)
    assert fit.predict(data[data.is_full]).equals(fit.predict())
    with pytest.raises(ValueError, match="levels that only excluded rows have"):
        pickle.dumps(fit)
