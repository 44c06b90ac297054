"""Classes given as bytes, as scipy reads them, are predicted as bytes and shown as text."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from rpartpy import cross_predict, forest, load, rpart, rules

X = np.repeat([0.0, 1.0], 30)
LABELS = [b"no"] * 30 + [b"yes"] * 30
DATA = pd.DataFrame({"x": X, "y": LABELS})


@pytest.mark.parametrize("formula", ["y ~ x", "factor(y) ~ x"])
@pytest.mark.parametrize(
    "y",
    [
        LABELS,
        np.array(LABELS),
        pd.Categorical(LABELS),
        pd.array(LABELS, pd.ArrowDtype(pa.binary())),
        [None, *LABELS[1:-1], np.nan],
    ],
)
def test_classes_are_predicted_as_bytes(formula, y):
    assert rpart(formula, {"x": X, "y": y}).predict(DATA, "class").tolist() == LABELS


def test_bytes_that_are_not_utf_8():
    labels = [b"n\xe9"] * 30 + [b"oui"] * 30
    assert rpart("y ~ x", {"x": X, "y": labels}).predict(DATA, "class").tolist() == labels


def test_every_kind_of_model_predicts_bytes(tmp_path):
    rpart("y ~ x", DATA).save(tmp_path / "model.json")
    restored = load(tmp_path / "model.json")
    for model in (restored, restored.reestimate(DATA), forest("y ~ x", DATA, 5)):
        assert model.predict(DATA, "class").tolist() == LABELS
    assert cross_predict("y ~ x", DATA, type="class").tolist() == LABELS
    assert restored.residuals(data=DATA).sum() == 0


def test_a_model_with_text_classes_takes_the_data_as_bytes(tmp_path):
    """So it is with a model saved by an earlier version."""
    rpart("y ~ x", DATA.assign(y=DATA.y.str.decode("ascii"))).save(tmp_path / "model.json")
    restored = load(tmp_path / "model.json")
    assert restored.residuals(data=DATA).sum() == 0
    assert restored.reestimate(DATA).predict({"x": 1}, "class").item() == "yes"


def test_they_are_shown_as_text():
    fit = rpart("y ~ x", DATA)
    as_text = rpart("y ~ x", DATA.assign(y=DATA.y.str.decode("ascii")))
    assert str(fit) == str(as_text)
    assert fit.to_sql() == as_text.to_sql()
    assert rules(fit).prediction.tolist() == [b"no", b"yes"]
    for level in ("yes", b"yes"):
        assert fit.to_sql(type="prob", level=level) == as_text.to_sql(type="prob", level="yes")
