"""Long columns of numbers as bytes, which are far smaller and quicker than their digits.

A packed column has a "type" and "bytes", which a file holds in base64. If it also has "places",
those are only its distinct values, and the places pick from them.
"""

import base64
from typing import Any

import numpy as np

from ..engine.tree import NONE
from .repeats import distinct_rows, largest_count

_TYPES = {"u1": "u1", "u2": "<u2", "u4": "<u4", "f8": "<f8"}


def pack(column: np.ndarray) -> dict[str, Any]:
    """A column, in the least room that keeps every bit of it."""
    column = np.ascontiguousarray(column, np.float64)
    if (most := largest_count(column)) != NONE:
        return _as_bytes(column, np.min_scalar_type(most).str[1:])
    distinct, places = distinct_rows(column[:, None])
    if 2 * len(distinct) > len(column):
        return _as_bytes(column, "f8")
    return _as_bytes(distinct, "f8") | {"places": pack(places)}


def _as_bytes(values: np.ndarray, type: str) -> dict[str, Any]:
    return {"type": type, "bytes": values.astype(_TYPES[type], copy=False).tobytes()}


def unpack(state: dict[str, Any]) -> np.ndarray:
    """The column, which may be read-only."""
    content = state["bytes"]
    if isinstance(content, str):
        content = base64.b64decode(content, validate=True)
    if state["type"] not in _TYPES:
        raise ValueError("a column has an unknown type")
    values = np.frombuffer(content, _TYPES[state["type"]])
    return values.take(unpack(state["places"])) if "places" in state else values
