"""Saving a column of numbers: as a list if it is short, and packed into bytes if it is long.

A packed column is a dict with a "type" and "bytes". If it also has "places", which is another
packed column, then the bytes hold only the distinct values, and the places index them.

>>> write_numbers(np.array([1.0, 2.0])), write_numbers(np.array([0.5, np.inf]))
([1, 2], [0.5, 'inf'])
>>> packed = pack(np.array([0.5, 0.25, 0.5, 0.5]))
>>> packed["type"], len(packed["bytes"]), list(packed["places"]["bytes"])
('f8', 16, [0, 1, 0, 0])
>>> read_numbers(packed).tolist()
[0.5, 0.25, 0.5, 0.5]
"""

import base64
from typing import Any

import numpy as np
import pandas as pd

from .checks import expect, require

LARGEST_INT32 = 2**31 - 1

_LONGEST_LIST = 1000
_PACKED_TYPES = {"u1": "u1", "u2": "<u2", "u4": "<u4", "f4": "<f4", "f8": "<f8"}
_SAMPLE_SIZE = 4096


def write_numbers(column: np.ndarray) -> list[Any] | dict[str, Any]:
    """Write a column exactly. JSON has no infinity or NaN, so a list holds those as text."""
    if len(column) > _LONGEST_LIST:
        return pack(column)
    counts = _as_counts(column)
    if counts is not None:
        return counts.tolist()
    values = column.astype(object)
    is_special = ~np.isfinite(column)
    values[is_special] = column[is_special].astype(str).tolist()
    return values.tolist()


def pack(column: np.ndarray) -> dict[str, Any]:
    """Write a column as bytes, in a small form that keeps every bit of it."""
    column = np.ascontiguousarray(column)
    counts = _as_counts(column)
    if counts is not None:
        smallest_type = np.min_scalar_type(counts.max(initial=0))
        return _as_bytes(counts, f"u{smallest_type.itemsize}")
    # Floats are compared by their bits, which tells 0.0 from -0.0.
    bits = column.astype(np.float64, copy=False).view(np.int64)
    if _often_repeats(bits):
        places, distinct = pd.factorize(bits)
        if 2 * len(distinct) <= len(column):
            return _as_bytes(distinct.view(np.float64), "f8") | {"places": pack(places)}
    return _as_bytes(column, "f4" if column.dtype == np.float32 else "f8")


def _as_counts(column: np.ndarray) -> np.ndarray | None:
    """Return the column as uint32, or None if that would change any value, even -0.0."""
    if column.dtype.kind in "iu":
        fits = column.min(initial=0) >= 0 and int(column.max(initial=0)) < 2**32
        return column.astype(np.uint32) if fits else None
    with np.errstate(invalid="ignore"):
        counts = column.astype(np.uint32)
    return counts if (counts == column).all() and not np.signbit(column).any() else None


def _often_repeats(values: np.ndarray) -> bool:
    """Judge from the first values whether it is worth finding all the distinct ones."""
    sample = values[:_SAMPLE_SIZE]
    return len(pd.unique(sample)) < 0.8 * len(sample)


def _as_bytes(values: np.ndarray, type: str) -> dict[str, Any]:
    return {"type": type, "bytes": values.astype(_PACKED_TYPES[type], copy=False).tobytes()}


def _unpack(state: dict[str, Any]) -> np.ndarray:
    content = state["bytes"]
    if isinstance(content, str):  # A file holds bytes in base64.
        content = base64.b64decode(content, validate=True)
    require(state["type"] in _PACKED_TYPES, "a column has an unknown type")
    values = np.frombuffer(content, _PACKED_TYPES[state["type"]])
    if "places" in state:
        return values.take(_unpack(state["places"]))
    return values


def read_column(state: Any, length: int | None = None) -> np.ndarray:
    """Read a list as floats, or a packed column in its own type. The result may be read-only.

    Here and below, `length` is the number of values that the column must have, if that is known.
    """
    column = _unpack(state) if isinstance(state, dict) else np.array(expect(state, list), float)
    require(column.ndim == 1 and length in (None, len(column)), "a column has the wrong length")
    return column


def read_numbers(state: Any, length: int | None = None) -> np.ndarray:
    """Read a column into a new array of floats."""
    return read_column(state, length).astype(np.float64)


def read_finite_numbers(state: Any, length: int | None = None) -> np.ndarray:
    """Read a column that must hold no infinity or NaN."""
    numbers = read_numbers(state, length)
    require(np.isfinite(numbers).all(), "a number is not finite")
    return numbers


def read_counts(state: Any, most: int, length: int | None = None) -> np.ndarray:
    """Read a column of whole numbers from 0 to `most` into a new array of int64."""
    return check_counts(read_column(state, length), most).astype(np.int64)


def check_counts(column: np.ndarray, most: int) -> np.ndarray:
    """Return the column if it holds only whole numbers from 0 to `most`. Else raise."""
    is_whole = column.dtype.kind == "u" or ((column >= 0) & (column == np.floor(column))).all()
    is_within = not len(column) or column.max().item() <= most
    require(is_whole and is_within, "a count or an index is out of range")
    return column
