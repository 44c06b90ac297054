"""Reducing the many dtypes that hold one kind of value to a plain one."""

from collections.abc import Sequence
from datetime import time
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from ..base.checks import brief
from .spellings import are_tidy, merge_spellings, tidy
from .texts import Coded, code_text, list_labels

EXACT_INTEGERS = 2**53
"""Floats hold every integer up to this, and beyond it give neighbours the same value."""

UNITS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_NUMBERS = {"floating", "mixed-integer-float", "decimal", "integer-na", "empty"}
_KINDS = {"M": "date", "m": "duration", "O": "text"}
_MOST_CACHED_LEVELS = 512
_SPELT = (str, int, float)  # Among text, a number is the level that it spells.


def plain(values: Any, name: str) -> Any:
    """One of: an array of numbers, booleans or text; a Categorical; dates; durations.

    Booleans with gaps stay nullable, so that they are still known for booleans. So do integers
    with gaps, if floats would round them.
    """
    dtype = values.dtype
    if type(values) is np.ndarray and dtype.kind in "fiub":
        return values
    if isinstance(dtype, (pd.CategoricalDtype, pd.StringDtype)):
        return values
    if isinstance(dtype, pd.ArrowDtype):
        converted = values.__arrow_array__().to_pandas(integer_object_nulls=True)
        return plain(array_of(converted), name)
    if isinstance(dtype, pd.PeriodDtype):
        return _starts(values)
    if isinstance(dtype, pd.SparseDtype):
        return plain(np.asarray(values), name)
    if dtype.kind in "mM":
        return pd.Series(values).array if type(values) is np.ndarray else values
    if dtype.kind == "c":
        raise TypeError(f"column {name!r} must hold real numbers; got complex ones")
    if dtype.kind in "fiub":
        if not values.isna().any():
            return values.to_numpy(dtype.numpy_dtype)
        floats = values.to_numpy(np.float64, na_value=np.nan)
        return values if dtype.kind == "b" or _may_be_rounded(values, floats) else floats
    return _from_objects(np.asarray(values, object), name)


def array_of(series: pd.Series) -> Any:
    return series.values if isinstance(series.dtype, np.dtype) else series.array


def _starts(periods: Any) -> Any:
    # In microseconds, because nanoseconds end in the year 2262.
    return pd.array(periods.asfreq("us", "start").view("i8").view("datetime64[us]"))


def _from_objects(values: np.ndarray, name: str) -> Any:
    is_missing = pd.isna(values)
    present = values[~is_missing]
    kind, values = infer_dtype(present), values.copy()
    values[is_missing] = None
    if kind == "integer":
        return _from_integers(values, present, name)
    if kind in _NUMBERS:
        return values.astype(np.float64) if kind == "floating" else _from_mixed(values, name)
    if kind == "boolean":
        return plain(pd.array(values, "boolean"), name)
    if kind in ("date", "datetime", "datetime64"):
        return _from_dates(values, present, name)
    if kind in ("timedelta", "timedelta64", "time"):
        return pd.to_timedelta([str(v) if isinstance(v, time) else v for v in values]).array
    if kind == "period":
        return _starts(pd.PeriodIndex(values).array)
    if kind == "interval":
        return pd.Categorical(values, ordered=True)
    if kind != "string":
        for value in (value for value in present if not pd.api.types.is_scalar(value)):
            raise TypeError(f"column {name!r} must hold numbers, text or dates; got {brief(value)}")
        values[~is_missing] = list(map(as_text, present))
    return values


def _from_mixed(values: np.ndarray, name: str) -> Any:
    """Decimals, or integers among floats. Databases give long codes as decimals."""
    floats = values.astype(np.float64)
    is_long = np.isfinite(floats) & (abs(floats) >= EXACT_INTEGERS)
    if not is_long.any():
        return floats
    is_present = ~np.isnan(floats)
    if np.isinf(floats).any() or any(value != int(value) for value in values[is_present]):
        long = np.array(list(map(int, values[is_long])), object)
        _refuse_to_merge(long, name, "convert it with astype(str)")
        return floats
    values[is_present] = list(map(int, values[is_present]))
    return _from_integers(values, values[is_present], name)


def _from_integers(values: np.ndarray, present: np.ndarray, name: str) -> Any:
    for dtype in (pd.Int64Dtype(), pd.UInt64Dtype()):
        limits = np.iinfo(dtype.numpy_dtype)
        if limits.min <= present.min() and present.max() <= limits.max:
            return plain(pd.array(values, dtype), name)
    _refuse_to_merge(present, name, "convert it with astype(str)")
    return values.astype(np.float64)


def _from_dates(values: np.ndarray, present: np.ndarray, name: str) -> Any:
    # By their text, since dateutil's zones cannot be hashed, and pytz has one for each offset.
    zones = {str(zone): zone for zone in (getattr(value, "tzinfo", None) for value in present)}
    if list(zones.values()) == [None]:
        return pd.array(values, "datetime64[us]")
    if None in zones.values():
        raise ValueError(f"column {name!r} must not mix dates with and without a time zone")
    zone = present[0].tzinfo if len(zones) == 1 else "UTC"
    return pd.array(values, pd.DatetimeTZDtype("us", zone))


def as_text(value: Any) -> str:
    """A value of a column that also holds text. As in R, 3.0 reads as 3."""
    if isinstance(value, float) and value.is_integer() and abs(value) < EXACT_INTEGERS:
        return str(int(value))
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def kind_of(values: Any) -> str:
    """Of plain values: "number", "factor", "text", "date" or "duration"."""
    if isinstance(values, pd.Categorical):
        return "factor"
    return _KINDS.get(values.dtype.kind, "number")


def as_floats(values: Any) -> np.ndarray:
    """Plain values as numbers; dates and durations in seconds, whatever unit they came in."""
    if type(values) is np.ndarray and values.dtype.kind not in "mM":
        return values.astype(np.float64, copy=False)
    if values.dtype.kind not in "mM":
        return values.to_numpy(np.float64, na_value=np.nan)
    values = plain(values, "")
    per_second = UNITS_PER_SECOND[values.unit]
    whole, rest = np.divmod(values.view("i8"), per_second)
    return np.where(values.isna(), np.nan, whole + rest / per_second)


def reaches_long_integers(floats: np.ndarray) -> bool:
    """Whether any is so large that it may be a rounded integer."""
    return np.any(floats >= EXACT_INTEGERS) or np.any(floats <= -EXACT_INTEGERS)


def _may_be_rounded(values: Any, floats: np.ndarray) -> bool:
    is_long = values.dtype.kind in "iu" and values.dtype.itemsize >= 8
    return is_long and reaches_long_integers(floats)


def _merged_pair(values: Any) -> list[int]:
    """Two of these integers that have the same float, if any do."""
    ordered = np.sort(np.asarray(values[~pd.isna(values)]))
    is_merged = (np.diff(ordered.astype(np.float64)) == 0) & (ordered[1:] != ordered[:-1])
    return ordered[is_merged.argmax() :][:2].tolist() if is_merged.any() else []


def _refuse_to_merge(integers: Any, name: str, remedy: str) -> None:
    if pair := _merged_pair(integers):
        raise ValueError(
            f"column {name!r} must hold integers that floats can tell apart; got {pair[0]} and "
            f"{pair[1]}. If they are codes, {remedy}. If they are amounts, subtract the least of "
            "them, or round them with astype(float)."
        )


def distinct_floats(values: Any, name: str) -> np.ndarray:
    """As `as_floats`, but refusing to give two integers the same value."""
    floats = as_floats(values)
    if _may_be_rounded(values, floats):
        _refuse_to_merge(values, name, f"write factor({in_formula(name)})")
    return floats


def in_formula(name: str) -> str:
    """A column's name as it must be typed in a formula."""
    return name if all(map(str.isidentifier, name.split("."))) else f"`{name}`"


def as_response(values: Any) -> np.ndarray:
    """Floats, unless those would merge integers, which may be classes. Gaps then become None."""
    floats = as_floats(values)
    if not (_may_be_rounded(values, floats) and _merged_pair(values)):
        return floats
    return values if type(values) is np.ndarray else values.to_numpy(object, na_value=None)


def code_values(values: Any, name: str) -> Coded:
    """Any column's distinct values. A Categorical's are its categories, in their order."""
    if not isinstance(values, pd.Categorical):
        if (text := code_text(values)) is not None:
            return text
        values = plain(values, name)
    if isinstance(values, pd.Categorical):
        return Coded(values.codes, list_labels(values.categories))
    codes, distinct = pd.factorize(values)
    return Coded(codes, distinct.tolist())


def find_factor_levels(coded: Coded, is_declared: bool) -> tuple[Sequence[int], list[Any]]:
    """The level of each distinct value, and the levels: sorted, unless their order is declared."""
    levels, key = coded.distinct, None
    places: Sequence[int] = range(len(levels))
    kinds = set(map(type, levels))
    if str in kinds or any(issubclass(kind, str) for kind in kinds):
        if len(kinds) > 1 or not are_tidy(levels):
            counts = np.bincount(coded.codes[coded.codes >= 0], minlength=len(levels))
            keys = [tidy(as_text(each)) if isinstance(each, _SPELT) else each for each in levels]
            merged, spellings = merge_spellings(levels, keys, counts.tolist())
            if len(spellings) < len(levels):
                places, levels, key = merged, spellings, tidy
    elif kinds == {float} and not is_declared:
        is_whole = all(level.is_integer() and abs(level) < EXACT_INTEGERS for level in levels)
        levels = list(map(int, levels)) if is_whole else levels
    if is_declared:
        return places, levels
    order = sorted(range(len(levels)), key=(list(map(key, levels)) if key else levels).__getitem__)
    ranks = dict(zip(order, range(len(order))))
    return list(map(ranks.__getitem__, places)), list(map(levels.__getitem__, order))


@lru_cache(32)
def _text_dtype(levels: tuple[str, ...], is_ordered: bool) -> pd.CategoricalDtype:
    """pandas takes longer to check a few categories than a small tree takes to grow."""
    return pd.CategoricalDtype(list(levels), is_ordered)


def as_factor(values: Any, coded: Coded | None = None) -> pd.Categorical:
    """Plain values as a factor, with a text's variant spellings as one level.

    `coded` saves a pass, where the caller has already found the distinct values.
    """
    coded, is_declared = coded or code_values(values, "x"), isinstance(values, pd.Categorical)
    places, levels = find_factor_levels(coded, is_declared)
    if is_declared and len(levels) == len(places):
        return values
    is_ordered = is_declared and values.ordered
    if len(levels) <= _MOST_CACHED_LEVELS and set(map(type, levels)) == {str}:
        dtype = _text_dtype(tuple(levels), is_ordered)
    else:
        dtype = pd.CategoricalDtype(levels, is_ordered)
    codes = np.array([*places, -1]).take(coded.codes)
    return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)
