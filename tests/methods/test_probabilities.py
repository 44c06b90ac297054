"""A user's classifier: Tsallis entropy, which is Gini at q = 2 and information as q nears 1."""

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from rpartpy import Method, datasets
from rpartpy.sklearn import RpartClassifier

from .test_gallery import assert_gets_everything


def class_weights(y, wt, parms):
    return wt[:, None] * np.eye(len(y.categories))[y.codes]


def tsallis_risk(s, parms):
    return s.sum() * (1 - np.sum((s / s.sum()) ** parms["q"])) / (parms["q"] - 1)


def tsallis_loss(y, p, parms):  # Over a node's own rows, it sums to the risk.
    q, chance = parms["q"], p[np.arange(len(y)), y.codes]
    return (1 - q * chance ** (q - 1)) / (q - 1) + (p**q).sum(axis=1)


tsallis = Method.from_sums(
    class_weights,
    lambda s, parms: s / s.sum(),
    tsallis_risk,
    error=tsallis_loss,
    probabilities=True,
)


def test_it_gets_what_a_built_in_has(tmp_path):
    formula = "Species ~ Petal.Length + Sepal.Width"
    assert_gets_everything(tsallis, formula, datasets.load("iris"), {"q": 1.5}, tmp_path)


@pytest.mark.parametrize(("q", "criterion"), [(2, "gini"), (1.00001, "entropy")])
def test_tsallis_spans_gini_and_entropy(q, criterion):
    random = np.random.default_rng(0)
    x = pd.DataFrame(random.random((600, 3)).astype(np.float32), columns=["a", "b", "c"])
    y = (x.to_numpy() + random.normal(0, 0.3, x.shape)).argmax(axis=1)
    weights, settings = random.uniform(0.5, 2, 600), {"cp": 0, "minbucket": 20, "maxdepth": 4}
    ours = RpartClassifier(tsallis, parms={"q": q}, minsplit=40, **settings).fit(x, y, weights)
    theirs = DecisionTreeClassifier(criterion=criterion, min_samples_leaf=20, max_depth=4)
    np.testing.assert_allclose(ours.predict_proba(x), theirs.fit(x, y, weights).predict_proba(x))
