"""New rows from a frame of thousands of columns, whose numbers are read together."""

import numpy as np
import pandas as pd
import pytest

from rpartpy import forest, rpart


@pytest.fixture(scope="module")
def wide():
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(60, 1500))).add_prefix("x")
    data = data.assign(kind=random.choice(["a", "b"], 60))
    data = data.assign(y=data.x0 + 3 * (data.kind == "a"))
    return data, forest("y ~ .", data, 10, maxdepth=3)


def test_columns_are_found_by_name_whatever_else_the_frame_holds(wide):
    data, trees = wide
    expected = trees.oob_predict("node")
    for new in (
        data,
        data.iloc[:, ::-1],
        data.astype({"x0": object}),
        data.set_axis(data.columns.astype(object), axis=1),
        pd.concat([data.y.rename(7), data], axis=1),
        pd.concat([data.y, data], axis=1),
    ):
        found = trees.predict(new, "node")
        assert found.where(expected.notna()).astype(float).equals(expected)
        assert trees.predict(new[:1], "node").equals(found[:1])


def test_a_column_that_is_absent_or_repeated_is_named(wide):
    data, trees = wide
    with pytest.raises(ValueError, match="must have the column 'x0'"):
        trees.predict(data.drop(columns="x0"))
    with pytest.raises(ValueError, match="duplicate column names; got 'x0'"):
        trees.predict(pd.concat([data, data.x0], axis=1))


def test_a_frame_of_nothing_but_numbers_is_read_by_name_and_copied(wide):
    data = wide[0][["y", *(f"x{at}" for at in range(12))]].copy()
    data["x3"] = np.arange(60) + 2**60 * (np.arange(60) == 7)
    names = [f"x{at}" for at in (9, 3, 0, 11, 5, 6, 1, 2, 8)]
    for frame in (data, data.astype(float), data.assign(kind="a")):
        x = rpart(f"y ~ {' + '.join(names)}", frame).training.x
        np.testing.assert_array_equal(x, frame[names].to_numpy(float).T)
        assert not np.shares_memory(x, frame.x0.to_numpy())
    with pytest.raises(ValueError, match="'x3' must hold integers that floats can tell apart"):
        rpart("y ~ .", data.assign(x3=2**60 + np.arange(60)))
