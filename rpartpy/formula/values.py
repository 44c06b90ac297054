"""Reducing the many dtypes that hold one kind of value to a plain one."""

from datetime import time
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from ..base.checks import brief

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "integer-na"}
_UNITS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def plain(values: Any, name: str) -> Any:
    """One of: an array of numbers, booleans or text; a Categorical; dates; durations.

    Booleans with gaps stay nullable, so that they are still known for booleans.
    """
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype) or (
        type(values) is np.ndarray and dtype.kind in "fiub"
    ):
        return values
    if isinstance(dtype, pd.ArrowDtype):
        converted = values.__arrow_array__().to_pandas(integer_object_nulls=True)
        return plain(array_of(converted), name)
    if isinstance(dtype, pd.PeriodDtype):
        return values.to_timestamp()
    if dtype.kind in "mM" and not isinstance(dtype, pd.SparseDtype):
        return pd.Series(values).array
    if dtype.kind == "c":
        raise TypeError(f"column {name!r} must hold real numbers; got complex ones")
    if isinstance(dtype, pd.StringDtype):
        return values
    if isinstance(dtype, pd.SparseDtype):
        return plain(np.asarray(values), name)
    if dtype.kind in "fiub":
        if not values.isna().any():
            return values.to_numpy(dtype.numpy_dtype)
        return values if dtype.kind == "b" else values.to_numpy(np.float64, na_value=np.nan)
    return _from_objects(np.asarray(values, object), name)


def array_of(series: pd.Series) -> Any:
    return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array


def _from_objects(values: np.ndarray, name: str) -> Any:
    is_missing = pd.isna(values)
    present = values[~is_missing]
    kind, values = infer_dtype(present), values.copy()
    values[is_missing] = None
    if kind in _NUMBERS or kind == "empty":
        is_whole = kind == "integer" and len(present) == len(values)
        return values.astype(np.int64 if is_whole and max(abs(present)) < 2**63 else np.float64)
    if kind == "boolean":
        return plain(pd.array(values, "boolean"), name)
    if kind in ("date", "datetime", "datetime64"):
        zones = {getattr(value, "tzinfo", None) for value in present}
        if None in zones and len(zones) > 1:
            raise ValueError(f"column {name!r} must not mix dates with and without a time zone")
        return pd.to_datetime(values, utc=len(zones) > 1).array
    if kind in ("timedelta", "timedelta64", "time"):
        return pd.to_timedelta([str(v) if isinstance(v, time) else v for v in values]).array
    if kind == "period":
        return pd.PeriodIndex(values).to_timestamp().array
    if kind == "interval":
        return pd.Categorical(values, ordered=True)
    if kind != "string":
        for value in (value for value in present if not pd.api.types.is_scalar(value)):
            raise TypeError(f"column {name!r} must hold numbers, text or dates; got {brief(value)}")
        values[~is_missing] = [_as_text(value) for value in present]
    return values


def _as_text(value: Any) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def kind_of(values: Any) -> str:
    """Of plain values: "number", "factor", "text", "date" or "duration"."""
    if isinstance(values, pd.Categorical):
        return "factor"
    return {"M": "date", "m": "duration", "O": "text"}.get(values.dtype.kind, "number")


def as_floats(values: Any) -> np.ndarray:
    """Plain values as numbers; dates and durations in seconds, whatever unit they came in."""
    if type(values) is np.ndarray:
        return values.astype(np.float64, copy=False)
    if values.dtype.kind not in "mM":
        return values.to_numpy(np.float64, na_value=np.nan)
    per_second = _UNITS_PER_SECOND[values.unit]
    whole, rest = np.divmod(values.view("i8"), per_second)
    return np.where(values.isna(), np.nan, whole + rest / per_second)


def as_factor(values: Any) -> pd.Categorical:
    """Plain values as a factor with sorted levels. Whole numbers get whole levels."""
    if isinstance(values, pd.Categorical):
        return values
    codes, levels = pd.factorize(values, sort=True)
    levels = pd.Index(levels.tolist())
    if levels.dtype.kind == "f" and ((levels == np.trunc(levels)) & (abs(levels) < 2**53)).all():
        levels = levels.astype(np.int64)
    return pd.Categorical.from_codes(codes, levels, validate=False)
