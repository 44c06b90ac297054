"""Levels, parms and constants as JSON. What JSON lacks becomes {"type": ..., "value": ...}."""

import datetime
import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from ..columns.times import zone_name, zone_named
from .packing import pack, unpack

_LONGEST_LIST = 1000


def _read_timestamp(text: str, zone: str | None) -> pd.Timestamp:
    moment = pd.Timestamp(str(text))
    return moment.tz_convert(zone_named(zone)) if zone else moment


def check_zone(zone: str) -> str:
    """The name, if it is that of a zone."""
    zone_named(zone)
    return zone


# For each type: its class, its parts, and how it is made from them. Subclasses come first.
_TYPES: dict[str, tuple[Any, Callable[[Any], list[Any]], Callable[..., Any]]] = {
    "float": (float, lambda value: [repr(value)], float),
    "timestamp": (
        datetime.datetime,
        lambda value: [value.isoformat(), zone_name(value.tzinfo)],
        _read_timestamp,
    ),
    "date": (datetime.date, lambda value: [value.isoformat()], datetime.date.fromisoformat),
    "time": (datetime.time, lambda value: [value.isoformat()], datetime.time.fromisoformat),
    "timedelta": (datetime.timedelta, lambda value: [str(pd.Timedelta(value))], pd.Timedelta),
    "period": (pd.Period, lambda value: [str(value), value.freqstr], pd.Period),
    "interval": (pd.Interval, lambda value: [value.left, value.right, value.closed], pd.Interval),
    "decimal": (Decimal, lambda value: [str(value)], Decimal),
    "bytes": (bytes, lambda value: [value.hex()], bytes.fromhex),
    "tuple": (tuple, list, lambda *items: items),
    "dict": (Mapping, lambda value: list(map(list, value.items())), lambda *pairs: dict(pairs)),
    "series": (
        pd.Series,
        lambda value: [value.tolist(), _labels(value.index)],
        lambda values, index: pd.Series(list(values), index),
    ),
    "frame": (
        pd.DataFrame,
        lambda value: [value.to_numpy(), _labels(value.index), _labels(value.columns)],
        lambda values, index, columns: pd.DataFrame(list(values), index, columns),
    ),
}


def _labels(index: pd.Index) -> list[Any] | None:
    return (
        None
        if index.equals(pd.RangeIndex(len(index))) and isinstance(index, pd.RangeIndex)
        else index.tolist()
    )


def encode(value: Any) -> Any:
    """A value of no known type is passed through, for pickle to keep or JSON to refuse."""
    if isinstance(value, np.ndarray | np.generic | range):
        value = list(value) if isinstance(value, range) else value.tolist()
    if isinstance(value, list):
        return list(map(encode, value))
    if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    for name, (kind, parts, _) in _TYPES.items():
        if isinstance(value, kind):
            return {"type": name, "value": encode(parts(value))}
    return value


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(decode, value))
    return _TYPES[value["type"]][2](*decode(value["value"])) if isinstance(value, dict) else value


def write_numbers(values: np.ndarray) -> list[Any] | dict[str, Any]:
    """A short column as a list that anyone can read, with infinity and NaN as text."""
    if len(values) > _LONGEST_LIST:
        return pack(values)
    if np.isfinite(values).all():
        return values.tolist()
    return np.where(
        np.isfinite(values), values.astype(object), values.astype(str).astype(object)
    ).tolist()


def read_column(values: Any, length: int | None = None) -> np.ndarray:
    """A list, as floats, or a packed column, in its own type. It must not be changed."""
    column = unpack(values) if isinstance(values, dict) else np.array(expect(values, list), float)
    require(column.ndim == 1 and length in (None, len(column)), "a column has the wrong length")
    return column


def read_numbers(values: Any, length: int | None = None) -> np.ndarray:
    return read_column(values, length).astype(np.float64)


def read_counts(values: Any, most: int, length: int | None = None) -> np.ndarray:
    return check_counts(read_column(values, length), most).astype(np.int64)


def check_counts(column: np.ndarray, most: int) -> np.ndarray:
    """The column, if it holds only whole numbers from 0 to `most`."""
    is_whole = column.dtype.kind == "u" or ((column >= 0) & (column == np.floor(column))).all()
    is_within = not len(column) or column.max().item() <= most
    require(is_whole and is_within, "a count or an index is out of range")
    return column


def expect(value: Any, kind: Any) -> Any:
    require(isinstance(value, kind), f"a {type(value).__name__} stands where it should not")
    return value


def require(is_sound: Any, fault: str) -> None:
    if not is_sound:
        raise ValueError(fault)
