"""A column that only names the rows is left out of `.`, and one that may predict is kept."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

from rpartpy import cross_predict, forest, load, rpart
from rpartpy.sklearn import RpartClassifier, RpartForestClassifier

pytestmark = pytest.mark.filterwarnings("error")

ROWS = np.arange(400)


@pytest.fixture
def data():
    """It is sorted by class, so that a row number would be the whole tree."""
    x = np.random.default_rng(0).normal(size=400) + np.repeat([2, 0], [250, 150])
    return pd.DataFrame({"x": x, "y": ["ill"] * 250 + ["well"] * 150})


def root_of(fit):
    return fit.frame["var"][1]


@pytest.mark.parametrize(
    "name",
    [
        *("id", "ID", "patient_id", "Loan ID", "PassengerId", "customerID", "Serial No."),
        *("index", "rownames", "RowNumber", "#", "Unnamed: 0", "Unnamed: 0.1", "...1"),
    ],
)
def test_a_row_number_is_left_out_unless_it_is_named(data, name):
    data[name] = ROWS
    with pytest.warns(UserWarning, match="leaves out") as caught:
        assert root_of(rpart("y ~ .", data)) == "x"
    assert repr(name) in str(caught[0].message)
    assert root_of(rpart(f"y ~ . + `{name}`", data)) == name


@pytest.mark.parametrize("read_csv", [pd.read_csv, pl.read_csv])
def test_an_index_that_went_through_a_file(data, read_csv):
    with pytest.warns(UserWarning, match="identifier"):
        assert root_of(rpart("y ~ .", read_csv(io.StringIO(data.to_csv())))) == "x"


def test_a_sample_with_gaps_and_a_few_repeated_rows(data):
    data = data.assign(id=(1000 + ROWS * 7.0)).sample(300, random_state=0)
    data = pd.concat([data, data[:5], data[5:8].assign(id=np.nan)])
    with pytest.warns(UserWarning, match="'id'"):
        assert root_of(rpart("y ~ .", data)) == "x"


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("year", 1600 + ROWS),
        ("t", ROWS),
        ("paid", ROWS),
        ("LIPID", ROWS),
        ("price_index", ROWS),
        ("week_no", ROWS),
        ("DayId", ROWS),
        ("index", ROWS / 8),
        ("store_id", ROWS // 10),
        ("id", pd.Timestamp("2020") + pd.to_timedelta(ROWS, "D")),
    ],
)
def test_other_columns_that_count_up_stay(data, name, values):
    assert root_of(rpart("y ~ .", data.assign(**{name: values}))) == name


@pytest.mark.parametrize("name", ["index", "NO", "votes_no"])
def test_a_quantity_that_is_named_like_a_row_number_stays(data, name):
    rng = np.random.default_rng(0)
    data[name] = rng.integers(0, 50_000, 400) + 50_000 * (data.y == "ill")
    assert root_of(rpart("y ~ .", data)) == name


def test_an_index_is_left_out_after_sampling(data):
    for sample in (data.sample(300, random_state=0), data[::5]):
        with pytest.warns(UserWarning, match="'index'"):
            assert root_of(rpart("y ~ .", sample.reset_index())) == "x"


def test_every_kind_of_model_leaves_it_out(data, tmp_path):
    numbered = data.assign(id=ROWS)
    with pytest.warns(UserWarning, match="'id'"):
        rpart("y ~ .", numbered).save(tmp_path / "model.json")
        trees = forest("y ~ .", numbered, 5)
        held_out = cross_predict("y ~ .", numbered)
    restored = load(tmp_path / "model.json")
    assert restored.residuals(data=numbered).equals(rpart("y ~ .", data).residuals())
    assert trees.predict(data).equals(forest("y ~ .", data, 5).predict(data))
    assert held_out.equals(cross_predict("y ~ .", data))


@pytest.mark.parametrize("estimator", [RpartClassifier(), RpartForestClassifier(ntree=5)])
def test_an_estimator_gives_it_no_importance(data, estimator):
    X = data.assign(id=ROWS)[["id", "x"]]
    with pytest.warns(UserWarning, match="'id'"):
        estimator.fit(X, data.y)
    assert estimator.feature_importances_.tolist() == [0, 1]
    assert (estimator.predict(X) == estimator.predict(X.assign(id=0))).all()
