"""The values that expressions compute with, and R's conversions between them.

A vector is a plain array (see `values.plain`): a value for each row, or a constant's few.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from ..base import rformat
from ..base.checks import brief
from ..columns.levels import factorize_column
from ..columns.values import EXACT_INTEGERS, array_of, as_floats, kind_of, to_plain_dtype
from .nodes import Kind

TIMES = ("date", "duration")
FACTORS = ("factor", "ordered")


def kind(vector: Any) -> Kind:
    if isinstance(vector, pd.Categorical):
        return "ordered" if vector.ordered else "factor"
    return "boolean" if vector.dtype.kind == "b" else kind_of(vector)  # type: ignore[return-value]


def vector_of(value: Any) -> Any:
    """A constant as a vector."""
    if isinstance(value, float) or (isinstance(value, int) and abs(value) < EXACT_INTEGERS):
        return np.array([value])
    if isinstance(value, pd.Series | pd.Index):
        value = array_of(pd.Series(value))
    if not isinstance(value, np.ndarray | pd.api.extensions.ExtensionArray):
        if pd.api.types.is_scalar(value):
            value = [value]
        elif not isinstance(value, Collection) or isinstance(value, pd.DataFrame):
            raise TypeError(f"expected numbers, text or dates; got {brief(value)}")
        value = np.fromiter(value, object, len(value))
    return to_plain_dtype(value.ravel(), "constant")


def list_of(vector: Any) -> list[Any]:
    """A vector as Python's own values, with NaN for a missing one."""
    items = np.asarray(vector.astype(object)).tolist()
    return [np.nan if is_gap else item for item, is_gap in zip(items, pd.isna(vector))]


def single(name: str, value: Any) -> Any:
    """A setting's one value."""
    items = list_of(vector_of(value))
    if len(items) != 1:
        raise ValueError(f"{name} must be one value; got {brief(value)}")
    return items[0]


def flag(name: str, value: Any) -> bool:
    if single(name, value) not in (0, 1):
        raise ValueError(f"{name} must be TRUE or FALSE; got {brief(value)}")
    return bool(single(name, value))


def is_blank(vector: Any) -> bool:
    """Whether it holds only gaps, so that its dtype means nothing."""
    return bool(pd.isna(vector[:1]).all() and pd.isna(vector).all())


def by_value(vector: Any) -> Any:
    """A factor as the values that it stands for. Anything else is unchanged."""
    if not isinstance(vector, pd.Categorical):
        return vector
    return to_plain_dtype(
        np.fromiter([*vector.categories, None], object).take(vector.codes), "factor"
    )


def numbers(vector: Any) -> np.ndarray:
    """Doubles, whatever the dtype: truths count as 0 and 1, and no integer overflows."""
    if kind_of(vector) == "number":
        return as_floats(vector)
    if is_blank(vector):
        return np.full(len(vector), np.nan)
    if kind_of(vector) in TIMES:
        raise TypeError(f"expected numbers; got {vector.dtype}. Convert with as.numeric()")
    example = brief(vector[~pd.isna(vector)][0])
    raise TypeError(f"arithmetic needs numbers; got text or a factor, as in {example}")


def logical(is_true: np.ndarray, is_missing: np.ndarray) -> Any:
    return pd.arrays.BooleanArray(is_true, is_missing) if is_missing.any() else is_true


def as_character(vector: Any, /) -> np.ndarray:
    codes, distinct = factorize_column(vector, "x")
    return np.array([*map(text_in_r, distinct), None], object).take(codes)


def text_in_r(value: Any) -> str:
    """A value as R writes it, except that long integers keep all their digits."""
    if isinstance(value, bool | np.bool_):
        return str(value).upper()
    if isinstance(value, float) or (isinstance(value, int) and abs(value) < EXACT_INTEGERS):
        is_long = 1e15 <= abs(value) < EXACT_INTEGERS and value == int(value)
        return str(int(value)) if is_long else rformat.number(value, 15)
    if isinstance(value, pd.Timestamp):
        return value.tz_localize(None).isoformat(" ").removesuffix(" 00:00:00")
    return str(value)
