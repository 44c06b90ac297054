"""A message's advice works as it is typed, on the data that prompted it."""

import io
import re

import numpy as np
import pandas as pd
import pytest

from rpartpy import rpart

AMOUNTS = np.arange(-10, 20) * 987.5
DAYS = pd.date_range("2020-01-05", periods=30, freq="5D")


def advice_from(call):
    with pytest.raises((TypeError, ValueError)) as caught:
        call()
    return re.findall(r"`(\w*data\[.*?)`", str(caught.value))


def followed(advice, data, argument="data"):
    names = {argument: data.copy(), "pd": pd}
    exec(advice, names)
    return names[argument]


def swap_marks(text):
    return text.translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize(
    "spell",
    [
        str,
        float,
        lambda amount: f"{amount:,.1f}",
        lambda amount: f"${amount:,.2f}",
        lambda amount: f" {amount} %",
        lambda amount: f"({-amount})" if amount < 0 else str(amount),
        lambda amount: swap_marks(str(amount)),
        lambda amount: swap_marks(f"{amount:,.2f} €"),
        lambda amount: f"{amount:,}".replace(",", "\u202f").replace("-", "\u2212"),
        lambda amount: f"{amount:,}".replace(",", "'"),
    ],
)
@pytest.mark.parametrize("label", ["x", 4, "it's a name"])
def test_numbers_read_as_text(spell, label):
    data = pd.DataFrame({"y": range(31), label: [*map(spell, AMOUNTS.tolist()), "?"]})
    (advice,) = advice_from(lambda: rpart("y ~ .", data))
    np.testing.assert_array_equal(followed(advice, data)[label], [*AMOUNTS, np.nan])


@pytest.mark.parametrize(
    ("texts", "wanted"),
    [
        (["0,5", "1,5", "2"] * 40, [0.5, 1.5, 2]),
        (["1", "2", "#DIV/0!"] * 40, [1, 2, np.nan]),
        (["about 2", *["0.5", "1.5"] * 60], [np.nan, 0.5, 1.5]),
        (["\uff12.\uff15", *["0.5", "1.5"] * 60], [2.5, 0.5, 1.5]),
    ],
)
def test_a_few_numbers_read_as_text(texts, wanted):
    data = pd.DataFrame({"y": range(len(texts)), "x": texts})
    (advice,) = advice_from(lambda: rpart("y ~ x", data))
    np.testing.assert_array_equal(followed(advice, data).x[:3], wanted)


@pytest.mark.parametrize("doses", [["0.5", "1.5", "2"], ["0.5", "1.5", "control"]])
def test_a_few_numbers_that_are_text_on_purpose_are_levels(doses):
    assert rpart("y ~ x", {"y": [0, 5, 0] * 40, "x": doses * 40}).frame.n.tolist() == [120, 80, 40]


def test_a_comma_that_could_be_either_gets_both_readings():
    data = pd.DataFrame({"y": range(30), "x": [f"{n},500" for n in range(1, 31)]})
    readings = advice_from(lambda: rpart("y ~ x", data))
    assert [followed(advice, data).x[0] for advice in readings] == [1500, 1.5]


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %B %Y"])
def test_dates_read_as_text(form):
    data = pd.DataFrame({"y": range(31), "x": [*DAYS.strftime(form), "unknown"]})
    (advice,) = advice_from(lambda: rpart("y ~ x", data))
    assert followed(advice, data).x.tolist() == [*DAYS, pd.NaT]


def test_days_that_could_be_months_get_both_readings():
    days = [f"{day}/{month}/2020" for day in range(1, 7) for month in range(2, 7)]
    data = pd.DataFrame({"y": range(30), "x": days})
    readings = advice_from(lambda: rpart("y ~ x", data))
    assert [followed(advice, data).x[0].month for advice in readings] == [2, 1]


@pytest.mark.parametrize(
    "texts",
    [
        [f"{hour}:{minute}" for hour in range(9, 19) for minute in (10, 20, 30)],
        [str(day) for day in DAYS.tz_localize("Europe/Paris")],
    ],
)
def test_times_read_as_text(texts):
    data = pd.DataFrame({"y": [0] * 12 + [1] * 18, "x": texts})
    data = followed(*advice_from(lambda: rpart("y ~ x", data)), data)
    assert rpart("y ~ x", data).predict(data).tolist() == data.y.tolist()


def test_the_advice_to_keep_text_as_levels():
    data = pd.read_csv(io.StringIO("y,post code\n" + "0,1\n1,?\n" * 20))
    with pytest.raises(ValueError) as caught:
        rpart("y ~ .", data)
    term = re.search(r"write (factor\(.*\))", str(caught.value))[1]
    assert rpart(f"y ~ {term}", data).predict(data).tolist() == data.y.tolist()


@pytest.mark.parametrize(
    ("training", "new", "culprit"),
    [
        (AMOUNTS, ["-9875", " ", "18762.5"], "' '"),
        (DAYS, ["2020-01-05", "never", "2021-01-01"], "'never'"),
        (DAYS.tz_localize("Asia/Tokyo"), DAYS[[0, 1, -1]], "with a time zone"),
        (DAYS, DAYS[[0, 1, -1]].tz_localize("Asia/Tokyo"), "without a time zone"),
    ],
)
def test_new_data_of_the_wrong_kind(training, new, culprit):
    fit, new = rpart("y ~ x", {"x": training, "y": [0] * 15 + [1] * 15}), pd.DataFrame({"x": new})
    with pytest.raises(TypeError, match=culprit):
        fit.predict(new)
    (advice,) = advice_from(lambda: fit.predict(new))
    assert fit.predict(followed(advice, new, "newdata")).tolist()[::2] == [0, 1]


def test_one_row_as_a_dict_of_scalars(cars):
    fit = rpart("Price ~ .", cars)
    singly = [fit.predict(dict(row)).item() for _, row in cars.head(30).iterrows()]
    assert singly == fit.predict(cars.head(30)).tolist()
