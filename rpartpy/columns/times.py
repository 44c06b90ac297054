"""Time zones by name, and seconds as dates and durations again."""

import datetime
import re
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from .values import UNITS_PER_SECOND

_OFFSET = re.compile(r"[-+]\d\d:\d\d(:\d\d)?", re.A)
_ZONE_FILE = re.compile(r"tzfile\('(?:.*zoneinfo[^/]*/(?:posix/)?)?([A-Za-z][\w/+-]*)'\)")
_SECONDS_PER_DAY = 86_400


def zone_name(zone: datetime.tzinfo | None) -> str | None:
    """A name in the IANA database, or an offset such as "+09:00". Any other zone becomes UTC."""
    if zone is None:
        return None
    # zoneinfo, pytz and dateutil each keep the name in a place of their own.
    file = _ZONE_FILE.fullmatch(repr(zone))
    name = getattr(zone, "key", None) or getattr(zone, "zone", None) or (file and file[1])
    if name or not zone.utcoffset(None):
        return name or "UTC"
    return datetime.time(tzinfo=zone).isoformat()[len("00:00:00") :]


def zone_named(name: str) -> datetime.tzinfo:
    """pandas is never given the name, since it would take dateutil/... for a path to open."""
    if _OFFSET.fullmatch(name):
        return datetime.time.fromisoformat(f"00:00{name}").tzinfo or datetime.UTC
    return datetime.UTC if name == "UTC" else ZoneInfo(name)


def is_daily(dates: Any) -> bool:
    """Whether each date is the first instant of its day: 01:00, where clocks skip midnight."""
    dates, per_day = dates[~dates.isna()], _SECONDS_PER_DAY * UNITS_PER_SECOND[dates.unit]
    is_later = dates.tz_localize(None).view("i8") % per_day > 0
    if dates.tz is None or not is_later.any():
        return not is_later.any()
    later = dates[is_later]
    days, days_just_before = (
        each.tz_localize(None).view("i8") // per_day
        for each in (later, later - np.timedelta64(1, dates.unit))
    )
    return bool((days != days_just_before).all())


def from_seconds(seconds: np.ndarray, kind: str, zone: str | None) -> Any:
    """Dates or durations, in microseconds, because nanoseconds end in the year 2262."""
    is_missing = np.isnan(seconds)
    whole, rest = np.divmod(np.where(is_missing, 0, seconds), 1)
    micros = whole.astype(np.int64) * 10**6 + np.round(rest * 10**6).astype(np.int64)
    times = micros.view("datetime64[us]" if kind == "date" else "timedelta64[us]")
    times[is_missing] = "NaT"
    array = pd.array(times)
    return array if zone is None else array.tz_localize("UTC").tz_convert(zone_named(zone))
