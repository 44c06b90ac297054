"""Data as people really have it."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from rpartpy import rpart

from ..support import METHODS, assert_same_tree, formula_for, mixed_data, shape_of

FORMULA = "value ~ smooth + steps + colour + size + flag + day + wait"


@pytest.fixture
def table():
    data = mixed_data(0)
    days = (data.value * 30).round() + data.fold * 9
    return data.assign(
        colour=data.colour.astype(object),
        flag=(data.noise > 0.5).astype(object).where(data.noise.notna()),
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(days.where(data.smooth.notna()), "D"),
        wait=pd.to_timedelta((data.time * 60).round(), "s"),
    )


def as_arrow(data):
    return pa.Table.from_pandas(data).to_pandas(types_mapper=pd.ArrowDtype)


def with_odd_dtypes(data):
    return data.assign(
        smooth=data.smooth.map(Decimal),
        steps=data.steps.astype("Sparse[float32]"),
        colour=data.colour.astype("string"),
        day=data.day.dt.date,
        wait=data.wait.dt.as_unit("ms"),
    )


VARIANTS = {
    "nullable": lambda data: data.convert_dtypes(),
    "arrow": as_arrow,
    "arrow table": pa.Table.from_pandas,
    "objects": lambda data: data.astype(dict.fromkeys(data.columns.drop("size"), object)),
    "odd dtypes": with_odd_dtypes,
    "polars": lambda data: pl.from_pandas(data).cast({"size": pl.Enum(["s", "m", "l", "xl"])}),
    "dict": lambda data: dict(data.items()),
    "repeated index": lambda data: data.set_axis(np.arange(len(data))[::-1] // 3),
    "rows shuffled": lambda data: data.sample(frac=1, random_state=0),
    "columns reversed": lambda data: data.iloc[:, ::-1],
}


@pytest.mark.parametrize("name", VARIANTS)
def test_the_same_table_gives_the_same_tree_and_predictions(table, name):
    variant = VARIANTS[name](table)
    wanted = rpart(FORMULA, table, weights="weight", xval=table.fold)
    got = rpart(FORMULA, variant, weights="weight", xval=np.asarray(variant["fold"]))
    assert_same_tree(got, wanted)
    assert sorted(wanted.predict(variant)) == sorted(wanted.predict(table))


def test_the_data_is_neither_changed_nor_shared(table):
    before = table.copy(deep=True)
    fit = rpart(FORMULA + " + log(time)", table, weights="weight")
    pd.testing.assert_frame_equal(table, before)
    table.iloc[:, :3] = table["value"] = table["weight"] = 0.0
    wanted = rpart(FORMULA + " + log(time)", before, weights="weight")
    pd.testing.assert_frame_equal(fit.xpred(), wanted.xpred())


@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1e100, 0), (1, 1e9)])
@pytest.mark.parametrize("column", ["value", "smooth"])
def test_scale_and_shift_leave_the_shape(column, scale, shift):
    data = mixed_data(2).round(4)
    moved = data.assign(**{column: data[column] * scale + shift})
    fits = [
        rpart(formula_for("anova"), each, xval=data.fold, weights="weight")
        for each in (data, moved)
    ]
    assert shape_of(fits[0]) == shape_of(fits[1])
    np.testing.assert_allclose(fits[0].cptable, fits[1].cptable, 1e-5)


@pytest.mark.parametrize("method", METHODS[:5])
@pytest.mark.parametrize("scale", [1e-50, 1e50])
def test_the_scale_of_the_weights_does_not_matter(method, scale):
    data = mixed_data(2)
    fits = [
        rpart(formula_for(method), data, method=method, weights=data.weight * each)
        for each in (1, scale)
    ]
    # By R's formula xstd counts weight as rows, so it alone does change.
    np.testing.assert_allclose(*(fit.cptable.drop(columns="xstd") for fit in fits))


def test_dates_and_durations_print_as_such():
    days = pd.date_range("2021-03-01", periods=40)
    data = pd.DataFrame({"y": [0] * 20 + [1] * 20, "day": days, "wait": days - days[0]})
    assert rpart("y ~ day", data).labels()[1] == "day< 2021-03-21"
    assert rpart("y ~ wait", data).labels()[1] == "wait< 19 days 12:00:00"
    zoned = data.assign(day=days.tz_localize("Asia/Tokyo"))
    fit = rpart("y ~ day", zoned)
    assert fit.predict(zoned.assign(day=zoned.day.dt.tz_convert("UTC"))).tolist() == data.y.tolist()
    with pytest.raises(TypeError, match="with a time zone"):
        fit.predict(data)


def test_levels_are_matched_by_value(cars):
    fit = rpart("Price ~ Country + Type + Reliability", cars)
    recoded = cars.assign(
        Country=cars.Country.cat.reorder_categories(cars.Country.cat.categories[::-1]),
        Type=cars.Type.astype(str),
    )
    pd.testing.assert_series_equal(fit.predict(recoded), fit.predict(cars))
    assert [fit.predict(recoded.iloc[[row]]).iloc[0] for row in range(9)] == fit.predict(
        cars
    ).tolist()[:9]


def test_unseen_levels_are_missing_with_one_warning(cars):
    fit = rpart("Price ~ Country + Type", cars)
    with pytest.warns(
        UserWarning, match=r"'Country' has \['Mars'\]; 'Type' has \['Sled'\]"
    ) as caught:
        got = fit.predict({"Country": ["Mars", "USA"], "Type": ["Van", "Sled"]})
    assert len(caught) == 1 and caught[0].filename == __file__
    pd.testing.assert_series_equal(
        got, fit.predict({"Country": [None, "USA"], "Type": ["Van", None]})
    )


def test_prediction_needs_only_what_the_tree_consults(iris):
    fit = rpart("Species ~ .", iris, usesurrogate=0)
    assert len(fit.predict(iris[["Petal.Width", "Petal.Length"]])) == 150
    assert fit.predict(iris.head(0)).shape == (0, 3)
    with pytest.raises(ValueError, match=r"newdata must have the column 'Petal\.Width'"):
        fit.predict(iris[["Petal.Length"]])
    with pytest.raises(TypeError, match=r"'Petal\.Width' must hold numbers.*the text '0\.2'"):
        fit.predict(iris.astype({"Petal.Width": str}))


@pytest.mark.parametrize(
    "dtype", [float, object, "string", "category", "Int64", "datetime64[ns]", "boolean"]
)
def test_an_all_missing_column_may_have_any_dtype(table, dtype):
    fit = rpart(FORMULA + " + log(time)", table)
    blanks = dict.fromkeys(
        ["smooth", "colour", "day", "time"], pd.Series([None] * 200, dtype=dtype)
    )
    assert fit.predict(table.assign(**blanks)).equals(
        fit.predict(table.assign(**dict.fromkeys(blanks, np.nan)))
    )


@pytest.mark.parametrize(
    ("values", "example"),
    [
        (["1", "2", "?"] * 10, "?"),
        ([1.5, 2, "."] * 10, "."),
        ([f"{n},5" for n in range(30)], "0,5"),
        ([*map(str, range(29)), "<5"], "<5"),
        ([f"{n + 1} March 2020" for n in range(30)], "1 March 2020"),
        ([f"2020-01-{n + 1:02} 10:00" for n in range(30)], "2020-01-01 10:00"),
    ],
)
def test_text_that_was_meant_as_numbers_or_dates_is_refused(values, example):
    data = {"y": range(30), "x": values}
    with pytest.raises(ValueError, match=r"column 'x' is text.*Convert it.*factor\(x\)") as caught:
        rpart("y ~ x", data)
    assert repr(example) in str(caught.value)
    assert rpart("y ~ factor(x)", data).frame.n[1] == 30


def test_the_ways_a_csv_goes_wrong(iris):
    def fit(text, **options):
        return rpart("Species ~ .", pd.read_csv(io.StringIO(text), **options))

    text = iris.to_csv(index=False)
    assert (
        str(fit(text.replace("\n", "\n,,,,\n", 1))).splitlines()[1:]
        == str(fit(text)).splitlines()[1:]
    )
    with pytest.raises(ValueError, match="wrong separator"):
        fit(iris.to_csv(index=False, sep=";"))
    with pytest.raises(ValueError, match="title above"):
        fit("Flowers,,,,\n" + text)
    with pytest.raises(ValueError, match="is text, but holds numbers"):
        fit(iris.to_csv(index=False, decimal=","))
    assert str(fit(text.replace("setosa", "setosa ", 5))) == str(fit(text))


def test_results_carry_the_responses_own_labels():
    x = np.arange(60)
    for y in (
        x // 20 * 5,
        x > 29,
        pd.cut(x, 3),
        pd.Categorical.from_codes(x // 20, list("cab"), ordered=True),
    ):
        data = pd.DataFrame({"x": x, "y": y}, index=x[::-1])
        pd.testing.assert_series_equal(
            rpart("y ~ x", data, method="class").predict(data, "class"), data.y
        )


def test_an_identifier_gets_a_quick_tree_or_a_quick_message():
    random = np.random.default_rng(0)
    data = pd.DataFrame(
        {"id": [f"case{n}" for n in range(20_000)], "y": random.choice(list("abc"), 20_000)}
    )
    assert rpart("y ~ id", data).cptable.xerror.min() > 0.9
    with pytest.raises(ValueError, match="at most 1000 classes; got 20000"):
        rpart("id ~ y", data)


@pytest.mark.parametrize("dtype", ["period[M]", object])
def test_periods_are_ordered(dtype):
    months = pd.Series(pd.period_range("2020-01", periods=40, freq="M")).astype(dtype)
    data = pd.DataFrame({"month": months, "y": [0] * 15 + [1] * 25})
    fit = rpart("y ~ month", data)
    assert fit.predict(data).tolist() == data.y.tolist()
    assert "2021-0" in fit.labels()[1]


def test_a_function_for_na_action_keeps_dates_and_survival_times():
    data = mixed_data(0).assign(day=pd.date_range("2020", periods=200))
    data["day"] = data.day.mask(data.noise < 0.1)
    formula = formula_for("exp") + " + day"
    wanted = rpart(formula, data, na_action="omit")
    assert_same_tree(rpart(formula, data, na_action=pd.DataFrame.dropna), wanted)


@pytest.mark.parametrize("texts", [1, 20])
def test_a_wide_table_is_read_as_its_columns_are_singly(texts):
    random = np.random.default_rng(0)
    dtypes = ["float64", "float32", "int8", "uint64", "Int64", "bool"] * 4
    columns = [pd.Series(random.integers(9, size=60)).astype(dtype) for dtype in dtypes]
    columns += [pd.Series(random.choice(list("abc"), 60)) for _ in range(texts)]
    data = pd.DataFrame(dict(enumerate(columns))).assign(y=random.normal(size=60))
    before, names = data.copy(), [f"`{label}`" for label in data.columns[-2::-1]]
    together = rpart(f"y ~ {' + '.join(names)}", data, minsplit=4)
    singly = [rpart(f"y ~ {name}", data, maxdepth=1, xval=0).training.x[0] for name in names]
    np.testing.assert_array_equal(together.training.x, singly)
    assert together.predict(data).tolist() == together.predict().tolist()
    pd.testing.assert_frame_equal(data, before)


def test_one_row_as_a_dict_of_scalars(cars):
    fit = rpart("Price ~ .", cars)
    singly = [fit.predict(dict(row)).item() for _, row in cars.head(30).iterrows()]
    assert singly == fit.predict(cars.head(30)).tolist()
