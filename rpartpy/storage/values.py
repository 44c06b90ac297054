"""Saving a Python value, such as a level, a constant in a formula or a method's `parms`.

A value of a type that JSON lacks becomes a dict of the type's name and the value's components.

>>> encode(["a", 1.5, datetime.date(2020, 1, 31)])
['a', 1.5, {'type': 'date', 'value': ['2020-01-31']}]
>>> decode(_)
['a', 1.5, datetime.date(2020, 1, 31)]
"""

import datetime
import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..columns.times import zone_from_name, zone_name


class _Codec(NamedTuple):
    """How the values of one type are taken apart, and put together again."""

    type: Any
    to_components: Callable[[Any], list[Any]]
    from_components: Callable[..., Any]


def _make_timestamp(text: str, zone: str | None) -> pd.Timestamp:
    moment = pd.Timestamp(str(text))
    return moment.tz_convert(zone_from_name(zone)) if zone else moment


def _index_labels(index: pd.Index) -> list[Any] | None:
    """Return an index's labels, or None if it is the default one."""
    is_default = isinstance(index, pd.RangeIndex) and index.equals(pd.RangeIndex(len(index)))
    return None if is_default else index.tolist()


# The first that matches is used, so a subclass (datetime) comes before its base (date).
_CODECS = {
    "float": _Codec(float, lambda value: [repr(value)], float),  # for infinity and NaN
    "timestamp": _Codec(
        datetime.datetime,
        lambda value: [value.isoformat(), zone_name(value.tzinfo)],
        _make_timestamp,
    ),
    "date": _Codec(datetime.date, lambda value: [value.isoformat()], datetime.date.fromisoformat),
    "time": _Codec(datetime.time, lambda value: [value.isoformat()], datetime.time.fromisoformat),
    "timedelta": _Codec(datetime.timedelta, lambda value: [str(pd.Timedelta(value))], pd.Timedelta),
    "period": _Codec(pd.Period, lambda value: [str(value), value.freqstr], pd.Period),
    "interval": _Codec(
        pd.Interval, lambda value: [value.left, value.right, value.closed], pd.Interval
    ),
    "decimal": _Codec(Decimal, lambda value: [str(value)], Decimal),
    "bytes": _Codec(bytes, lambda value: [value.hex()], bytes.fromhex),
    "tuple": _Codec(tuple, list, lambda *items: items),
    "dict": _Codec(
        Mapping, lambda value: [list(pair) for pair in value.items()], lambda *pairs: dict(pairs)
    ),
    "series": _Codec(
        pd.Series,
        lambda value: [value.tolist(), _index_labels(value.index)],
        lambda values, index: pd.Series(list(values), index),
    ),
    "frame": _Codec(
        pd.DataFrame,
        lambda value: [value.to_numpy(), _index_labels(value.index), _index_labels(value.columns)],
        lambda values, index, columns: pd.DataFrame(list(values), index, columns),
    ),
}


def encode(value: Any) -> Any:
    """Turn a value into JSON's types. Arrays and ranges become lists.

    A value of no known type is passed through, for pickle to keep or for JSON to refuse.
    """
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | range):
        return [encode(item) for item in value]
    if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    for name, codec in _CODECS.items():
        if isinstance(value, codec.type):
            return {"type": name, "value": encode(codec.to_components(value))}
    return value


def decode(state: Any) -> Any:
    """Make a value from what `encode` returned."""
    if isinstance(state, list):
        return [decode(item) for item in state]
    if isinstance(state, dict):
        return _CODECS[state["type"]].from_components(*decode(state["value"]))
    return state
