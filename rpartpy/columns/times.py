"""Dates and durations: naming their time zones, and turning seconds back into them."""

import datetime
import re
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from .values import UNITS_PER_SECOND

SECONDS_PER_DAY = 86_400

UNKNOWN_ZONE = "+00:00"
"""The zone of times that had one which R did not save. They are shown with their offset."""

_OFFSET = re.compile(r"[-+]\d\d:\d\d(:\d\d)?", re.ASCII)
_DATEUTIL_ZONE = re.compile(r"tzfile\('(?:.*zoneinfo[^/]*/(?:posix/)?)?([A-Za-z][\w/+-]*)'\)")
_MICROSECONDS_PER_SECOND = UNITS_PER_SECOND["us"]


def zone_name(zone: datetime.tzinfo | None) -> str | None:
    """Return a zone's name in the IANA database, or its fixed offset. Any other zone is "UTC".

    >>> zone_name(datetime.timezone(datetime.timedelta(hours=9)))
    '+09:00'
    """
    if zone is None:
        return None
    # zoneinfo keeps the name in `key`, pytz in `zone`, and dateutil only in its repr.
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return name
    if match := _DATEUTIL_ZONE.fullmatch(repr(zone)):
        return match[1]
    if not zone.utcoffset(None):
        return "UTC"
    return datetime.time(tzinfo=zone).isoformat().removeprefix("00:00:00")


def zone_from_name(name: str) -> datetime.tzinfo:
    """Return the zone that `zone_name` gave this name.

    The name may come from a model file, so it is never handed to pandas, which would take
    "dateutil/..." for a path to open.
    """
    if _OFFSET.fullmatch(name):
        return datetime.time.fromisoformat(f"00:00{name}").tzinfo or datetime.UTC
    return datetime.UTC if name == "UTC" else ZoneInfo(name)


def is_daily(dates: Any) -> bool:
    """Whether each date is the first instant of its day. Where clocks skip midnight, 01:00 is."""
    dates = dates[~dates.isna()]
    units_per_day = SECONDS_PER_DAY * UNITS_PER_SECOND[dates.unit]
    after_midnight = dates[_wall_clock(dates) % units_per_day > 0]
    if not len(after_midnight):
        return True
    if dates.tz is None:
        return False
    instant_before = after_midnight - np.timedelta64(1, dates.unit)
    days = _wall_clock(after_midnight) // units_per_day
    days_before = _wall_clock(instant_before) // units_per_day
    return bool((days != days_before).all())


def _wall_clock(dates: Any) -> np.ndarray:
    """Return the local times as integers: the dates' own units since 1970."""
    return dates.tz_localize(None).view("i8")


def from_seconds(seconds: np.ndarray, kind: str, zone: str | None) -> Any:
    """Convert seconds to a pandas array of the kind "date" or "duration". NaN becomes NaT.

    The unit is the microsecond, because nanoseconds end in the year 2262.
    """
    is_missing = np.isnan(seconds)
    whole, fraction = np.divmod(np.where(is_missing, 0, seconds), 1)
    microseconds = whole.astype(np.int64) * _MICROSECONDS_PER_SECOND
    microseconds += np.round(fraction * _MICROSECONDS_PER_SECOND).astype(np.int64)
    times = microseconds.view("datetime64[us]" if kind == "date" else "timedelta64[us]")
    times[is_missing] = "NaT"
    if zone is None:
        return pd.array(times)
    return pd.array(times).tz_localize("UTC").tz_convert(zone_from_name(zone))
