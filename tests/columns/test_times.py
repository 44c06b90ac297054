"""Dates in every zone and every century."""

import datetime
import pickle
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from dateutil import tz

from rpartpy import rpart

pytestmark = pytest.mark.filterwarnings("error")


def two_steps(times):
    return pd.DataFrame({"t": times, "y": np.repeat([0.0, 1.0], len(times) // 2)})


def variable_of(fit):
    return fit.description.encoder.variables[0]


@pytest.mark.parametrize(
    ("zone", "name"),
    [
        ("UTC", "UTC"),
        ("Asia/Kolkata", "Asia/Kolkata"),
        (ZoneInfo("America/New_York"), "America/New_York"),
        (tz.gettz("Asia/Tokyo"), "Asia/Tokyo"),
        (tz.tzoffset(None, 3600), "+01:00"),
        (datetime.timezone(datetime.timedelta(hours=9)), "+09:00"),
        (datetime.timezone(-datetime.timedelta(hours=3, minutes=30)), "-03:30"),
    ],
)
@pytest.mark.parametrize("dtype", [None, object])
def test_a_cut_is_in_the_columns_own_zone(zone, name, dtype):
    times = pd.Series(pd.date_range("2024-03-01", periods=40, freq="h", tz=zone), dtype=dtype)
    fit = rpart("y ~ t", two_steps(times))
    for each in (fit, pickle.loads(pickle.dumps(fit))):
        assert variable_of(each).zone == name
        assert "2024-03-01 19:30" in each.labels()[1]


@pytest.mark.parametrize("zone", ["America/Santiago", "America/Havana", "Asia/Beirut"])
def test_zones_whose_clocks_change_at_midnight(zone):
    hours = pd.date_range("2024-01-01", periods=366 * 24, freq="h", tz="UTC").tz_convert(zone)
    days = pd.Series(hours).groupby(hours.date).min()[1:]
    for times, is_daily in ((hours, False), (days, True)):
        data = two_steps(times)
        fit = rpart("y ~ t", data)
        assert variable_of(fit).is_daily == is_daily
        assert fit.predict(data).tolist() == data.y.tolist()


DAYS = [datetime.date(2020, 1, 1)] * 20 + [datetime.date(9999, 12, 31)] * 20


@pytest.mark.parametrize(
    "times",
    [
        pd.Series(DAYS),
        pd.Series([datetime.datetime.combine(day, datetime.time()) for day in DAYS], dtype=object),
        pd.Series(np.array(DAYS, "datetime64[s]")),
        pd.Series(DAYS, dtype=pd.ArrowDtype(pa.date32())),
        pd.Series([pd.Period(day, "D") for day in DAYS]),
        pd.Series(np.array(DAYS, "datetime64[us]")).dt.tz_localize("UTC"),
    ],
)
def test_the_year_9999(times):
    data = two_steps(times)
    fit = pickle.loads(pickle.dumps(rpart("y ~ t", data, na_action=pd.DataFrame.dropna)))
    assert fit.predict(data).tolist() == data.y.tolist()
    assert "6009-12-31" in fit.labels()[1] or "6010-01-01" in fit.labels()[1]


def test_objects_finer_than_a_microsecond():
    data = two_steps(
        pd.Series(pd.date_range("2020", periods=40, freq="1000000007ns"), dtype=object)
    )
    assert rpart("y ~ t", data).predict(data).tolist() == data.y.tolist()


def test_the_advice_to_add_a_zone_works_on_times_that_the_clocks_skip_or_repeat():
    times = pd.date_range("2024-01-01", periods=360, tz="UTC").tz_convert("America/Havana")
    fit = rpart("y ~ t", {"t": times, "y": [0.0] * 180 + [1.0] * 180})
    newdata = pd.DataFrame({"t": pd.to_datetime(["2024-03-10", "2024-11-03"])})
    with pytest.raises(TypeError, match="with a time zone") as error:
        fit.predict(newdata)
    newdata["t"] = eval("t" + str(error.value).split("Convert it with ")[1], {"t": newdata.t})
    assert fit.predict(newdata).tolist() == [0, 1]


def test_a_level_on_a_day_without_a_midnight_prints():
    days = pd.to_datetime(["2018-11-03 12:00", "2018-11-04 12:00"]).tz_localize("America/Sao_Paulo")
    fit = rpart("y ~ factor(t)", {"t": days.repeat(20), "y": [0.0] * 20 + [1.0] * 20})
    assert "2018-11-04 12:00" in str(fit)
