"""Reducing the many dtypes of numpy, pandas and Arrow to a few plain ones, and those to floats.

The rest of the package sees only these plain dtypes:

    kind        array
    "number"    numpy floats, integers or booleans. Booleans with missing values stay nullable, so
                that they are still known for booleans. So do integers that floats would round.
    "text"      numpy objects that are each a str or None, or pandas strings
    "factor"    a pandas Categorical
    "date"      a pandas DatetimeArray, with or without a time zone
    "duration"  a pandas TimedeltaArray

Long integers are often codes, such as account numbers. Turning two of them into the same float
would silently join them, so every conversion here either keeps them apart or raises.
"""

from datetime import time
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_scalar

from ..base.checks import brief

EXACT_INTEGERS = 2**53
"""Floats hold every integer below this. Neighbours beyond it, the long integers, may share one."""

UNITS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}

_KIND_BY_DTYPE_CODE = {"M": "date", "m": "duration", "O": "text"}


def array_of(series: pd.Series) -> Any:
    """Return a Series' values without copying: a numpy array, or a pandas extension array."""
    return series.values if isinstance(series.dtype, np.dtype) else series.array


def to_plain_dtype(values: Any, name: str) -> Any:
    """Convert an array to the plain dtype for its kind. `name` is the column's, for messages.

    >>> to_plain_dtype(pd.array([1, None], "Int64"), "x")
    array([ 1., nan])
    >>> to_plain_dtype(np.array([3.0, "a"], object), "x")
    array(['3', 'a'], dtype=object)
    """
    dtype = values.dtype
    if type(values) is np.ndarray and dtype.kind in "fiub":
        return values
    if isinstance(dtype, pd.CategoricalDtype | pd.StringDtype):
        return values
    if isinstance(dtype, pd.ArrowDtype):
        converted = values.__arrow_array__().to_pandas(integer_object_nulls=True)
        return to_plain_dtype(array_of(converted), name)
    if isinstance(dtype, pd.PeriodDtype):
        return _period_starts(values)
    if isinstance(dtype, pd.SparseDtype):
        return to_plain_dtype(np.asarray(values), name)
    if dtype.kind in "mM":
        return pd.Series(values).array if type(values) is np.ndarray else values
    if dtype.kind == "c":
        raise TypeError(f"column {name!r} must hold real numbers; got complex ones")
    if dtype.kind in "fiub":
        return _from_nullable(values)
    return _from_objects(np.asarray(values, object), name)


def kind_of(values: Any) -> str:
    """Return "number", "text", "factor", "date" or "duration", for values of a plain dtype."""
    if isinstance(values, pd.Categorical):
        return "factor"
    return _KIND_BY_DTYPE_CODE.get(values.dtype.kind, "number")


def _from_nullable(values: Any) -> Any:
    """Convert pandas' nullable numbers or booleans to a numpy array, where that loses nothing."""
    if not values.isna().any():
        return values.to_numpy(values.dtype.numpy_dtype)
    floats = values.to_numpy(np.float64, na_value=np.nan)
    if values.dtype.kind == "b" or _may_be_rounded(values, floats):
        return values
    return floats


def _period_starts(periods: Any) -> Any:
    # In microseconds, because nanoseconds end in the year 2262.
    microseconds = periods.asfreq("us", "start").view("i8")
    return pd.array(microseconds.view("datetime64[us]"))


def _from_objects(objects: np.ndarray, name: str) -> Any:
    """Convert Python objects to the plain dtype that suits them all. Failing that, they are text.

    Here and in the helpers below, `values` is a copy with None for every missing value, and
    `present` holds the values that are not missing.
    """
    is_missing = pd.isna(objects)
    present = objects[~is_missing]
    values = objects.copy()
    values[is_missing] = None

    match infer_dtype(present):
        case "string":
            return values
        case "floating":
            return values.astype(np.float64)
        case "integer":
            return _from_integers(values, present, name)
        case "mixed-integer-float" | "decimal" | "integer-na" | "empty":
            return _from_mixed_numbers(values, name)
        case "boolean":
            return _from_nullable(pd.array(values, "boolean"))
        case "date" | "datetime" | "datetime64":
            return _from_dates(values, present, name)
        case "timedelta" | "timedelta64" | "time":
            # A time of day becomes the duration since midnight.
            durations = [str(value) if isinstance(value, time) else value for value in values]
            return pd.to_timedelta(durations).array
        case "period":
            return _period_starts(pd.PeriodIndex(values).array)
        case "interval":
            return pd.Categorical(values, ordered=True)

    for value in present:
        if not is_scalar(value):
            raise TypeError(f"column {name!r} must hold numbers, text or dates; got {brief(value)}")
    values[~is_missing] = [as_text(value) for value in present]
    return values


def _from_integers(values: np.ndarray, present: np.ndarray, name: str) -> Any:
    """Convert Python integers to 64-bit ones, or to floats if they do not fit."""
    for dtype in (pd.Int64Dtype(), pd.UInt64Dtype()):
        limits = np.iinfo(dtype.numpy_dtype)
        if limits.min <= present.min() and present.max() <= limits.max:
            return _from_nullable(pd.array(values, dtype))
    _require_distinct_as_floats(present, name, "convert it with astype(str)")
    return values.astype(np.float64)


def _from_mixed_numbers(values: np.ndarray, name: str) -> Any:
    """Convert Decimals, or integers among floats, to floats unless they are long whole numbers.

    Databases give long codes as Decimals.
    """
    floats = values.astype(np.float64)
    is_long = np.isfinite(floats) & (abs(floats) >= EXACT_INTEGERS)
    if not is_long.any():
        return floats
    is_present = ~np.isnan(floats)
    if np.isinf(floats).any() or any(value != int(value) for value in values[is_present]):
        long_integers = np.array([int(value) for value in values[is_long]], object)
        _require_distinct_as_floats(long_integers, name, "convert it with astype(str)")
        return floats
    values[is_present] = [int(value) for value in values[is_present]]
    return _from_integers(values, values[is_present], name)


def _from_dates(values: np.ndarray, present: np.ndarray, name: str) -> Any:
    """Convert Python dates, keeping their time zone. If they have several, the result is in UTC."""
    tzinfos = (getattr(value, "tzinfo", None) for value in present)
    # Keyed by their text, since dateutil's zones cannot be hashed and pytz has one for each offset.
    zones = {str(zone): zone for zone in tzinfos}
    if list(zones.values()) == [None]:
        return pd.array(values, "datetime64[us]")
    if None in zones.values():
        raise ValueError(f"column {name!r} must not mix dates with and without a time zone")
    zone = present[0].tzinfo if len(zones) == 1 else "UTC"
    return pd.array(values, pd.DatetimeTZDtype("us", zone))


def as_text(value: Any) -> str:
    """Spell a value that stands among text. As in R, the float 3.0 is spelt "3"."""
    if isinstance(value, float) and is_exact_integer(value):
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value)


def quote_name(name: str) -> str:
    """Spell a column's name as it must be typed in a formula: in backticks, if need be."""
    if all(word.isidentifier() for word in name.split(".")):
        return name
    return f"`{name}`"


def as_floats(values: Any) -> np.ndarray:
    """Convert numbers, dates or durations to floats, with NaN for missing. Floats are not copied.

    Dates become seconds since 1970, and durations seconds, whatever unit they came in.
    """
    if values.dtype.kind in "mM":
        times = to_plain_dtype(values, "")
        per_second = UNITS_PER_SECOND[times.unit]
        seconds, remainder = np.divmod(times.view("i8"), per_second)
        return np.where(times.isna(), np.nan, seconds + remainder / per_second)
    if type(values) is np.ndarray:
        return values.astype(np.float64, copy=False)
    return values.to_numpy(np.float64, na_value=np.nan)


def as_distinct_floats(values: Any, name: str) -> np.ndarray:
    """Convert as `as_floats` does, but raise if two different integers would become one float."""
    floats = as_floats(values)
    if _may_be_rounded(values, floats):
        _require_distinct_as_floats(values, name, f"write factor({quote_name(name)})")
    return floats


def as_response(values: Any) -> np.ndarray:
    """Convert a numeric response to floats, unless two integers would become one float.

    Those may be classes, so they stay integers, with None for a missing value.
    """
    floats = as_floats(values)
    if not (_may_be_rounded(values, floats) and _find_equal_as_floats(values)):
        return floats
    if type(values) is np.ndarray:
        return values
    return values.to_numpy(object, na_value=None)


def is_exact_integer(value: float) -> bool:
    """Whether a float is a whole number, and too small to be a rounded long integer."""
    return value.is_integer() and abs(value) < EXACT_INTEGERS


def has_long_integers(floats: np.ndarray) -> bool:
    """Whether any float is so large that it may be a rounded integer."""
    return bool((floats >= EXACT_INTEGERS).any() or (floats <= -EXACT_INTEGERS).any())


def _may_be_rounded(values: Any, floats: np.ndarray) -> bool:
    """Whether `values` are integers, of which some may have changed on becoming `floats`."""
    is_64_bit = values.dtype.kind in "iu" and values.dtype.itemsize >= 8
    return is_64_bit and has_long_integers(floats)


def _find_equal_as_floats(integers: Any) -> list[int]:
    """Return two different integers that become the same float, or an empty list."""
    ordered = np.sort(np.asarray(integers[~pd.isna(integers)]))
    is_same_float = np.diff(ordered.astype(np.float64)) == 0
    clashes = np.flatnonzero(is_same_float & (ordered[1:] != ordered[:-1]))
    if not len(clashes):
        return []
    return ordered[clashes[0] : clashes[0] + 2].tolist()


def _require_distinct_as_floats(integers: Any, name: str, remedy: str) -> None:
    if pair := _find_equal_as_floats(integers):
        raise ValueError(
            f"column {name!r} must hold integers that floats can tell apart; got {pair[0]} and "
            f"{pair[1]}. If they are codes, {remedy}. If they are amounts, subtract the least of "
            "them, or round them with astype(float)."
        )
