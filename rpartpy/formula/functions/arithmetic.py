"""Arithmetic, mathematical functions and conversions, in doubles and with R's special cases.

Where a result has `+ 0.0`, that turns -0 into 0, as R's has it.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from ...base.checks import brief, one_of, whole_number
from ...columns.levels import factorize_column
from ...columns.values import EXACT_INTEGERS, as_floats, kind_of, to_plain_dtype
from ..nodes import Computed, Node, call
from ..vectors import (
    TIME_KINDS,
    as_flag,
    as_numbers,
    decode_factor,
    first_present,
    is_all_missing,
    list_of,
    single_value,
    vector_kind,
)

_LARGEST_INTEGER = 2**31 - 1  # R's
_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86400, "weeks": 604800}


def on_numbers(function: Callable[[np.ndarray], np.ndarray]) -> Callable[[Any], np.ndarray]:
    """Make a row function of a function of doubles."""
    return lambda x, /: function(as_numbers(x))


def on_numbers_or_times(operation: Callable[..., Any]) -> Callable[..., Any]:
    """Make a row function of an operator. pandas decides what it means for dates and durations."""

    def compute(*operands: Any) -> Any:
        vectors = [each if kind_of(each) in TIME_KINDS else as_numbers(each) for each in operands]
        try:
            return to_plain_dtype(operation(*vectors), "result")
        except TypeError:
            kinds = " and ".join(f"{vector_kind(vector)}s" for vector in vectors)
            message = f"this arithmetic has no meaning for {kinds}; convert with as.numeric()"
            raise TypeError(message) from None

    return compute


def minus(*operands: Any) -> Any:
    """Subtract the second operand from the first, or negate the only one."""
    return operator.sub(*operands) if len(operands) > 1 else -operands[0]


def power(base: Any, exponent: Any, /) -> np.ndarray:
    base = as_numbers(base) + 0.0
    exponent = as_numbers(exponent)
    if (exponent == 2).all():
        return base * base
    # Unlike np.power, float_power is the C library's on every processor, as R's is.
    result = np.where(exponent == 2, base * base, np.float_power(base, exponent))
    is_whole = np.isfinite(exponent) & (exponent == np.floor(exponent))
    return np.where((base < 0) & ~is_whole, np.nan, result)


def remainder(dividend: Any, divisor: Any) -> Any:
    result = dividend % divisor
    return result if kind_of(dividend) in TIME_KINDS else result + 0.0


def quotient(dividend: Any, divisor: Any) -> Any:
    result = dividend // divisor
    if kind_of(dividend) in TIME_KINDS:
        return result
    return np.where(np.isinf(dividend), dividend / divisor, result + 0.0)


def division_learner(sign: str) -> Callable[..., Node]:
    """Return the learner of `%%` or `%/%`, which keeps long integers out of doubles.

    Such a term may ask for the last digits of a long code, which a double has lost.
    """

    def learn(x: Computed, y: Computed, /) -> Node:
        are_integers = x.values.dtype.kind in "iu" and y.values.dtype.kind in "iu"
        if are_integers and np.any(abs(as_numbers(x.values)) >= EXACT_INTEGERS):
            return call(f"{sign} of integers", x.node, y.node)
        return call(sign, x.node, y.node)

    return learn


def on_long_integers(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Make a row function that divides in Python's exact integers. Division by 0 is missing."""

    def compute(x: Any, y: Any, /) -> Any:
        if x.dtype.kind == "f" and np.any(abs(x) >= EXACT_INTEGERS):
            raise ValueError("expected integers, as in the fit; got floats that have lost digits")
        is_defined = np.isfinite(as_numbers(x) / as_numbers(y))
        result = np.full(len(x), None, object)
        result[is_defined] = list(map(operation, list_of(x[is_defined]), list_of(y[is_defined])))
        return to_plain_dtype(result, "result")

    return compute


def round_as_r(x: Any, /, digits: int = 0) -> np.ndarray:
    """Round to the nearer of the doubles for the two decimals around x; on a tie, to the even.

    0.15 is stored as a little less, and so goes down, where numpy gives 0.2:

    >>> round_as_r(np.array([0.15, 0.25]), digits=1).tolist()
    [0.1, 0.2]
    """
    x = as_numbers(x)
    if digits == 0:
        return np.rint(x)
    magnitude = abs(x)
    scale = 10.0**digits
    scaled = magnitude * scale
    below = np.floor(scaled) / scale
    above = np.ceil(scaled) / scale
    distance_down = magnitude - below
    distance_up = above - magnitude
    is_below_odd = np.floor(scaled) % 2 == 1
    goes_up = (distance_up < distance_down) | ((distance_up == distance_down) & is_below_odd)
    rounded = np.copysign(np.where(goes_up, above, below), x)
    # With more than 15 significant digits asked for, there is nothing to round.
    return np.where(scaled < 1e15, rounded, x)


def learn_round(x: Computed, /, digits: Any = 0) -> Node:
    digits = whole_number("digits", single_value("digits", digits), -15, 15)
    return call("round", x.node, digits=digits)


def learn_log(x: Computed, base: Computed | None = None, /) -> Node:
    if base is None:
        return call("log", x.node)
    if base.is_constant:
        # A ratio of logarithms would put log(1000, 10) just below 3.
        number = as_numbers(base.values)[0]
        if number == 2:
            return call("log2", x.node)
        if number == 10:
            return call("log10", x.node)
    return call("/", call("log", x.node), call("log", base.node))


def row_extreme(keeping_missing: np.ufunc, skipping_missing: np.ufunc) -> Callable[..., Any]:
    """Make the row function `pmin` or `pmax`, from numpy's two ways of choosing between a pair."""

    def compute(first: Any, /, *others: Any, na_rm: bool = False) -> Any:
        choose = skipping_missing if as_flag("na.rm", na_rm) else keeping_missing
        if kind_of(first) in TIME_KINDS:
            return reduce(choose, map(pd.Series, (first, *others))).array
        return reduce(choose, map(as_numbers, (first, *others)))

    return compute


# Conversions


def as_numeric(x: Any, /, seconds: int = 1) -> np.ndarray:
    """Convert to doubles, with dates and durations in units of so many `seconds`.

    Text that is no number becomes missing. A factor gives its values here; where R's codes are
    meant, the learner has called `level_code` instead.
    """
    x = decode_factor(x)
    if kind_of(x) in TIME_KINDS:
        return as_floats(x) / seconds
    if kind_of(x) == "text":
        codes, texts = factorize_column(x, "x")
        return np.array([*map(_read_number, texts), np.nan]).take(codes)
    return as_floats(x)


def _read_number(text: str) -> float:
    if "_" in text:  # Python reads "1_000", but R does not.
        return np.nan
    try:
        return float(text)
    except ValueError:
        return np.nan


def learn_as_numeric(x: Computed, /, units: Any = None) -> Node:
    """Learn `as.numeric`: the levels of a factor, which gives its codes, or the unit of a time."""
    kind = vector_kind(x.values)
    if isinstance(x.values, pd.Categorical):
        return call("level_code", x.node, levels=x.values.categories.tolist())
    if kind in TIME_KINDS:
        return call("as.numeric", x.node, seconds=_seconds_per_unit(x.values, units))
    if kind == "text" and is_all_missing(as_numeric(x.values)) and not is_all_missing(x.values):
        raise TypeError(
            f"this text holds no numbers, as in {brief(first_present(x.values))}. For the codes of "
            "its sorted levels, write as.numeric(factor(...))"
        )
    return call("as.numeric", x.node)


def _seconds_per_unit(times: Any, units: Any) -> int:
    """Choose the unit in which to count times: the one named, or days if they are all whole days.

    R counts a Date in days and a POSIXct in seconds, but pandas has one dtype for both.
    """
    if units is not None:
        return _SECONDS[one_of("units", units, _SECONDS)]
    if not np.any(as_floats(times[~times.isna()]) % _SECONDS["days"]):
        return _SECONDS["days"]
    if vector_kind(times) == "duration":
        raise ValueError('these durations are not whole days: write as.numeric(x, units = "hours")')
    return 1


def as_integer(x: Any, /) -> np.ndarray:
    """Truncate, to doubles. As in R, a value beyond 32-bit integers becomes missing."""
    whole = np.trunc(as_numeric(x)) + 0.0
    return np.where(abs(whole) <= _LARGEST_INTEGER, whole, np.nan)


def learn_as_integer(x: Computed, /) -> Node:
    return call("as.integer", learn_as_numeric(x))


def as_date(x: Any, /, zoned: bool = False) -> Any:
    """Return the day of each date, in its own time zone, or of each text.

    `zoned` is only for SQL, which it tells that the fit's dates had a time zone.
    """
    x = decode_factor(x)
    if kind_of(x) != "date":
        x = _read_dates(x)
    return x.tz_localize(None).normalize()


def _read_dates(texts: Any) -> Any:
    """Read text as dates. It must be year first, since no other order can be told from one row."""
    if kind_of(texts) != "text" and not is_all_missing(texts):
        raise TypeError(f"expected dates, or text such as '2024-03-31'; got {texts.dtype}")
    dates = pd.to_datetime(np.asarray(texts, object), "coerce", format="ISO8601").array
    unread = texts[dates.isna() & ~pd.isna(texts)]
    if len(unread):
        raise ValueError(f"a date must be written as in '2024-03-31'; got {brief(unread[0])}")
    return dates


def learn_as_date(x: Computed, /) -> Node:
    zone = getattr(decode_factor(x.values), "tz", None)
    return call("as.Date", x.node, zoned=zone is not None)
