"""Numbers and dates that were read as text are refused, with a message that says what to do."""

import io
import re

import numpy as np
import pandas as pd
import pytest

from rpartpy import rpart

AMOUNTS = np.arange(-10, 20) * 987.5
DAYS = pd.date_range("2020-01-05", periods=30, freq="5D")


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
    with pytest.raises(ValueError, match=r"and a mark for missing, as in '\?'.*pd\.to_numeric"):
        rpart("y ~ .", data)


@pytest.mark.parametrize(
    ("texts", "culprit"),
    [
        (["0,5", "1,5", "2"] * 40, "0,5"),
        (["1", "2", "#DIV/0!"] * 40, "#DIV/0!"),
        (["about 2", *["0.5", "1.5"] * 60], "about 2"),
        (["\uff12.\uff15", *["0.5", "1.5"] * 60], "\uff12.\uff15"),
    ],
)
def test_a_few_numbers_read_as_text(texts, culprit):
    data = pd.DataFrame({"y": range(len(texts)), "x": texts})
    with pytest.raises(ValueError, match=f"holds numbers.*as in {culprit!r}.*to_numeric"):
        rpart("y ~ x", data)


@pytest.mark.parametrize("doses", [["0.5", "1.5", "2"], ["0.5", "1.5", "control"]])
def test_a_few_numbers_that_are_text_on_purpose_are_levels(doses):
    assert rpart("y ~ x", {"y": [0, 5, 0] * 40, "x": doses * 40}).frame.n.tolist() == [120, 80, 40]


def test_a_comma_that_could_group_thousands_or_mark_decimals_is_not_guessed():
    data = pd.DataFrame({"y": range(30), "x": [f"{n},500" for n in range(1, 31)]})
    with pytest.raises(ValueError, match=r"as in '1,500'.*decimal= or thousands="):
        rpart("y ~ x", data)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %B %Y"])
def test_dates_read_as_text(form):
    data = pd.DataFrame({"y": range(31), "x": [*DAYS.strftime(form), "unknown"]})
    with pytest.raises(ValueError, match=r"holds dates, as in 'unknown'.*pd\.to_datetime"):
        rpart("y ~ x", data)


def test_days_that_could_be_months_are_not_guessed():
    days = [f"{day}/{month}/2020" for day in range(1, 7) for month in range(2, 7)]
    data = pd.DataFrame({"y": range(30), "x": days})
    with pytest.raises(ValueError, match=r"holds dates, as in '1/2/2020'.*format="):
        rpart("y ~ x", data)


@pytest.mark.parametrize(
    "texts",
    [
        [f"{hour}:{minute}" for hour in range(9, 19) for minute in (10, 20, 30)],
        [str(day) for day in DAYS.tz_localize("Europe/Paris")],
    ],
)
def test_times_read_as_text(texts):
    data = pd.DataFrame({"y": [0] * 12 + [1] * 18, "x": texts})
    with pytest.raises(ValueError, match=r"holds dates.*pd\.to_datetime"):
        rpart("y ~ x", data)


def test_the_advice_to_keep_text_as_levels():
    data = pd.read_csv(io.StringIO("y,post code\n" + "0,1\n1,?\n" * 20))
    with pytest.raises(ValueError) as caught:
        rpart("y ~ .", data)
    term = re.search(r"write (factor\(.*\))", str(caught.value))[1]
    assert rpart(f"y ~ {term}", data).predict(data).tolist() == data.y.tolist()


@pytest.mark.parametrize(
    ("training", "new", "message"),
    [
        (AMOUNTS, ["-9875", " ", "18762.5"], "' '.*to_numeric"),
        (DAYS, ["2020-01-05", "never", "2021-01-01"], "'never'.*to_datetime"),
        (
            DAYS.tz_localize("Asia/Tokyo"),
            DAYS[[0, 1, -1]],
            r"with a time zone.*tz_localize\('Asia/Tokyo'",
        ),
        (
            DAYS,
            DAYS[[0, 1, -1]].tz_localize("Asia/Tokyo"),
            r"without a time zone.*tz_localize\(None",
        ),
    ],
)
def test_new_data_of_the_wrong_kind(training, new, message):
    fit, new = rpart("y ~ x", {"x": training, "y": [0] * 15 + [1] * 15}), pd.DataFrame({"x": new})
    with pytest.raises(TypeError, match=message):
        fit.predict(new)


@pytest.mark.parametrize(
    "forms",
    [
        ["{} bhp"],
        ["{} Years"],
        ["{} st"],
        ["{}kg", "{}KG", "{}"],
        ["{}.5 kmpl", "{}.5 km/kg"],
        ["-{}\u00b0C"],
        ["{} m2"],
        ["{} m\u00b2"],
        ["{}m"],
        ["1,{}00 sq. ft."],
        ["{} kB", "{} MB", "{} GB"],
        ["${}k"],
        ["{},000+"],
        ["\u20b9{}"],
        ["USD {}"],
    ],
)
def test_numbers_with_a_unit(forms):
    texts = [forms[n % len(forms)].format(n) for n in range(1, 60)]
    data = pd.DataFrame({"y": range(120), "power": [*texts, "null bhp"] * 2})
    for formula in ("y ~ .", "power ~ y"):
        with pytest.raises(ValueError, match=r"'power' is text, but holds numbers.*to_numeric"):
            rpart(formula, data)
    assert rpart("y ~ factor(power)", data).frame.n[1] == 120


@pytest.mark.parametrize(
    "levels",
    [
        ["36 months", "60 months"],
        ["-", "1+", "2+", "3+"],
        [f"{year}{stream}" for year in range(1, 13) for stream in "ABC"],
        [f"10{n} {first}{last}" for n in range(10, 14) for first in "ABC" for last in "XYZ"],
        [f"{age}-{age + 2} years" for age in range(0, 90, 3)],
        [f"site {n}" for n in range(30)],
        [f"rs{n}" for n in range(30)],
        [f"{year} {term}" for year in range(2000, 2025) for term in ("Spring", "Fall")],
        [f"{band}{cup}" for band in range(28, 50, 2) for cup in ("B", "C", "DD")],
        [f"{n}th Precinct" for n in range(4, 40)],
    ],
)
def test_codes_that_hold_digits_are_levels(levels):
    data = pd.DataFrame({"x": levels * 20}).assign(y=lambda data: (data.x == levels[1]) * 1.0)
    assert rpart("y ~ x", data).predict(data).tolist() == data.y.tolist()
