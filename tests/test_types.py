"""A user's type checker knows the public interface."""

import re

from mypy import api

from .support import ROOT

PROGRAM = """
from rpartpy import Bag, Rpart, bagging, cross_predict, datasets, load, ordinal, predict, rpart

data = datasets.load("iris")
fit = rpart("Species ~ .", data, method=ordinal, minbucket=5, xval="fold", na_action="na.omit")
bag = bagging("Species ~ .", {"x": [1]}, method="class")
predict(bag, data, "prob"), predict(fit, data, type="class"), bag.predict(data, "class")
best: Rpart = fit.prune("1se").reestimate(data)
model: Rpart | Bag = load("model.json")
predict(model, data)
rpart("Species ~ .", data, minbuckt=5)  # wrong
bagging("Species ~ .", data, minbuckt=5)  # wrong
rpart("Species ~ .", data, cp="small")  # wrong
rpart("Species ~ .", data, method="gini")  # wrong
fit.predict(data, type="probs")  # wrong
predict(bag, data, type="probs")  # wrong
bag.predict(data, type="probs")  # wrong
cross_predict("Species ~ .", data, type="probs")  # wrong
fit.prune("2se")  # wrong
fit.importance("gini")  # wrong
tree: Rpart = load("model.json")  # wrong
from rpartpy import rpartt  # wrong
"""


def test_mypy_finds_the_mistakes_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    # An empty name keeps the project's own settings out of it.
    options = ["--config-file=", "--follow-imports=silent", "--ignore-missing-imports"]
    report, _, _ = api.run([*options, "--cache-dir", str(tmp_path), "--command", PROGRAM])
    found = {int(line) for line in re.findall(r"^<string>:(\d+): error", report, re.M)}
    lines = enumerate(PROGRAM.splitlines(), 1)
    assert found == {number for number, line in lines if line.endswith("# wrong")}, report
