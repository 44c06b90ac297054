"""The vectors that expressions compute with, and R's conversions between them.

A vector is an array of one of the plain dtypes of `columns.values`. It holds a value for each row,
or the few values of a constant such as `c(1, 2)`.

>>> vector = vector_of([True, None])
>>> vector_kind(vector), as_numbers(vector).tolist(), as_character(vector).tolist()
('boolean', [1.0, nan], ['TRUE', None])
"""

from collections.abc import Collection
from typing import Any, cast

import numpy as np
import pandas as pd

from ..base import rformat
from ..base.checks import brief
from ..columns.levels import factorize_column
from ..columns.values import EXACT_INTEGERS, array_of, as_floats, kind_of, to_plain_dtype
from .nodes import Kind

TIME_KINDS = ("date", "duration")
FACTOR_KINDS = ("factor", "ordered")


def vector_kind(vector: Any) -> Kind:
    """Return what `kind_of` does, but tell "boolean" from "number", and "ordered" from "factor"."""
    if isinstance(vector, pd.Categorical):
        return "ordered" if vector.ordered else "factor"
    if vector.dtype.kind == "b":
        return "boolean"
    return cast(Kind, kind_of(vector))


def _fits_a_float(value: Any) -> bool:
    return isinstance(value, float) or (isinstance(value, int) and abs(value) < EXACT_INTEGERS)


def vector_of(value: Any) -> Any:
    """Convert a scalar, a collection, an array or a Series to a vector."""
    if _fits_a_float(value):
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
    """Convert a vector to a list of Python's own values, with NaN for a missing one."""
    items = np.asarray(vector.astype(object)).tolist()
    return [np.nan if is_missing else item for item, is_missing in zip(items, pd.isna(vector))]


def single_value(name: str, value: Any) -> Any:
    """Return the value of the argument `name`, which must be a scalar or a vector of one."""
    items = list_of(vector_of(value))
    if len(items) != 1:
        raise ValueError(f"{name} must be one value; got {brief(value)}")
    return items[0]


def as_flag(name: str, value: Any) -> bool:
    """Return the value of the argument `name`, which must be TRUE or FALSE."""
    flag = single_value(name, value)
    if flag not in (0, 1):
        raise ValueError(f"{name} must be TRUE or FALSE; got {brief(value)}")
    return bool(flag)


def is_all_missing(vector: Any) -> bool:
    """Whether every value is missing. The dtype of such a vector says nothing about its kind."""
    # The first value usually settles it, without reading the rest.
    return bool(pd.isna(vector[:1]).all() and pd.isna(vector).all())


def first_present(vector: Any) -> Any:
    """Return the first value that is not missing, as an example for a message."""
    return vector[~pd.isna(vector)][0]


def decode_factor(vector: Any) -> Any:
    """Convert a factor to the values that it stands for. Any other vector is returned as it is."""
    if not isinstance(vector, pd.Categorical):
        return vector
    levels = np.fromiter([*vector.categories, None], object)  # The code -1 takes the last.
    return to_plain_dtype(levels.take(vector.codes), "factor")


def as_numbers(vector: Any) -> np.ndarray:
    """Convert numbers or booleans to doubles, in which no integer overflows. Raise for the rest."""
    if kind_of(vector) == "number":
        return as_floats(vector)
    if is_all_missing(vector):
        return np.full(len(vector), np.nan)
    if kind_of(vector) in TIME_KINDS:
        raise TypeError(f"expected numbers; got {vector.dtype}. Convert with as.numeric()")
    example = brief(first_present(vector))
    raise TypeError(f"arithmetic needs numbers; got text or a factor, as in {example}")


def as_logical(is_true: np.ndarray, is_missing: np.ndarray) -> Any:
    """Build a boolean vector, which is nullable only if some value is missing."""
    return pd.arrays.BooleanArray(is_true, is_missing) if is_missing.any() else is_true


def as_character(vector: Any, /) -> np.ndarray:
    """Convert to text, as R's `as.character` does. A missing value becomes None."""
    codes, distinct = factorize_column(vector, "x")
    return np.array([*map(text_in_r, distinct), None], object).take(codes)


def text_in_r(value: Any) -> str:
    """Spell a value as R does, except that a long integer keeps all its digits."""
    if isinstance(value, bool | np.bool_):
        return str(value).upper()
    if _fits_a_float(value):
        is_long_integer = 1e15 <= abs(value) < EXACT_INTEGERS and value == int(value)
        return str(int(value)) if is_long_integer else rformat.number(value, 15)
    if isinstance(value, pd.Timestamp):
        return value.tz_localize(None).isoformat(" ").removesuffix(" 00:00:00")
    return str(value)
