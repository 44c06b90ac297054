"""Arithmetic and the mathematical functions, in double precision and with R's special cases."""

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
from ..vectors import TIMES, by_value, flag, is_blank, kind, list_of, numbers, single

_LARGEST_INTEGER = 2**31 - 1  # R's
_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86400, "weeks": 604800}


def on_numbers(function: Callable[[np.ndarray], np.ndarray]) -> Callable[[Any], np.ndarray]:
    return lambda x, /: function(numbers(x))


def on_numbers_or_times(operation: Callable[..., Any]) -> Callable[..., Any]:
    """pandas knows which sums and products of dates and durations make sense."""

    def compute(*operands: Any) -> Any:
        ready = [each if kind_of(each) in TIMES else numbers(each) for each in operands]
        try:
            return to_plain_dtype(operation(*ready), "result")
        except TypeError:
            kinds = " and ".join(f"{kind(each)}s" for each in ready)
            message = f"this arithmetic has no meaning for {kinds}; convert with as.numeric()"
            raise TypeError(message) from None

    return compute


def minus(*operands: Any) -> Any:
    return operator.sub(*operands) if len(operands) > 1 else -operands[0]


def power(base: Any, exponent: Any, /) -> np.ndarray:
    base, exponent = numbers(base) + 0.0, numbers(exponent)  # R takes -0 for 0 here.
    if (exponent == 2).all():
        return base * base
    # Unlike np.power, this is the C library's on every processor, as R's is.
    result = np.where(exponent == 2, base * base, np.float_power(base, exponent))
    is_whole = np.isfinite(exponent) & (exponent == np.floor(exponent))
    return np.where((base < 0) & ~is_whole, np.nan, result)


def remainder(dividend: Any, divisor: Any) -> Any:
    result = dividend % divisor
    return result if kind_of(dividend) in TIMES else result + 0.0  # R's is never -0.


def quotient(dividend: Any, divisor: Any) -> Any:
    result = dividend // divisor
    if kind_of(dividend) in TIMES:
        return result
    return np.where(np.isinf(dividend), dividend / divisor, result + 0.0)


def learn_division(sign: str) -> Callable[..., Node]:
    """`%%` or `%/%`. These may ask for the last digits of a long code, which a double loses."""

    def learn(x: Computed, y: Computed, /) -> Node:
        is_whole = x.values.dtype.kind in "iu" and y.values.dtype.kind in "iu"
        is_long = is_whole and np.any(abs(numbers(x.values)) >= EXACT_INTEGERS)
        return call(f"{sign} of integers" if is_long else sign, x.node, y.node)

    return learn


def on_integers(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """In Python's own integers, which have no limit. A divisor of 0 gives a missing value."""

    def compute(x: Any, y: Any, /) -> Any:
        if x.dtype.kind == "f" and np.any(abs(x) >= EXACT_INTEGERS):
            raise ValueError("expected integers, as in the fit; got floats that have lost digits")
        is_defined = np.isfinite(numbers(x) / numbers(y))
        result = np.full(len(x), None, object)
        result[is_defined] = [*map(operation, list_of(x[is_defined]), list_of(y[is_defined]))]
        return to_plain_dtype(result, "result")

    return compute


def round_as_r(x: Any, /, digits: int = 0) -> np.ndarray:
    """The nearer of the two doubles that stand for the decimals around x; on a tie, the even.

    So 0.15, which is stored as a little less, goes to 0.1, where numpy gives 0.2.
    """
    x = numbers(x)
    if digits == 0:
        return np.rint(x)
    size, scale = abs(x), 10.0**digits
    steps = np.floor(size * scale)
    below, above = steps / scale, np.ceil(size * scale) / scale
    down, up = size - below, above - size
    nearest = np.where((up < down) | ((up == down) & (steps % 2 == 1)), above, below)
    # With more than 15 significant digits asked for, there is nothing to round.
    return np.where(size * scale < 1e15, np.copysign(nearest, x), x)


def learn_round(x: Computed, /, digits: Any = 0) -> Node:
    return call("round", x.node, digits=whole_number("digits", single("digits", digits), -15, 15))


def learn_log(x: Computed, base: Computed | None = None, /) -> Node:
    if base is None:
        return call("log", x.node)
    # A ratio of logarithms would put log(1000, 10) just below 3.
    exact = {2: "log2", 10: "log10"}.get(numbers(base.values)[0]) if base.is_constant else None
    return call(exact, x.node) if exact else call("/", call("log", x.node), call("log", base.node))


def parallel(keeping_gaps: np.ufunc, skipping_gaps: np.ufunc) -> Callable[..., Any]:
    """pmin or pmax."""

    def compute(first: Any, /, *others: Any, na_rm: bool = False) -> Any:
        choose = skipping_gaps if flag("na.rm", na_rm) else keeping_gaps
        if kind_of(first) in TIMES:
            return reduce(choose, map(pd.Series, (first, *others))).array
        return reduce(choose, map(numbers, (first, *others)))

    return compute


def as_numeric(x: Any, /, seconds: int = 1) -> np.ndarray:
    """By value, and for dates and durations in units of so many `seconds`."""
    x = by_value(x)
    if kind_of(x) != "text":
        return as_floats(x) / seconds if kind_of(x) in TIMES else as_floats(x)
    codes, texts = factorize_column(x, "x")
    return np.array([*map(_read_number, texts), np.nan]).take(codes)


def _read_number(text: str) -> float:
    try:
        return np.nan if "_" in text else float(text)
    except ValueError:
        return np.nan


def as_integer(x: Any, /) -> np.ndarray:
    whole = np.trunc(as_numeric(x)) + 0.0
    return np.where(abs(whole) <= _LARGEST_INTEGER, whole, np.nan)


def learn_as_numeric(x: Computed, /, units: Any = None) -> Node:
    """A factor gives its codes, as in R, so its levels must be remembered."""
    if isinstance(x.values, pd.Categorical):
        return call("level_code", x.node, levels=x.values.categories.tolist())
    if kind(x.values) in TIMES:
        return call("as.numeric", x.node, seconds=_unit(x.values, units))
    if kind(x.values) == "text" and is_blank(as_numeric(x.values)) and not is_blank(x.values):
        example = brief(x.values[~pd.isna(x.values)][0])
        raise TypeError(
            f"this text holds no numbers, as in {example}. For the codes of its sorted levels, "
            "write as.numeric(factor(...))"
        )
    return call("as.numeric", x.node)


def learn_as_integer(x: Computed, /) -> Node:
    return call("as.integer", learn_as_numeric(x))


def _unit(times: Any, units: Any) -> int:
    """R counts a Date in days, and a moment in seconds. pandas has one dtype for both."""
    if units is not None:
        return _SECONDS[one_of("units", units, _SECONDS)]
    if not np.any(as_floats(times[~times.isna()]) % _SECONDS["days"]):
        return _SECONDS["days"]
    if kind(times) == "duration":
        raise ValueError('these durations are not whole days: write as.numeric(x, units = "hours")')
    return 1


def learn_as_date(x: Computed, /) -> Node:
    return call("as.Date", x.node, zoned=getattr(by_value(x.values), "tz", None) is not None)


def as_date(x: Any, /, zoned: bool = False) -> Any:
    """The day in the moment's own time zone. `zoned` tells SQL that the fit's moments had one.

    Text must be year first, since no other order can be told from one row.
    """
    x = by_value(x)
    if kind_of(x) != "date":
        if kind_of(x) != "text" and not is_blank(x):
            raise TypeError(f"expected dates, or text such as '2024-03-31'; got {x.dtype}")
        texts, x = x, pd.to_datetime(np.asarray(x, object), "coerce", format="ISO8601").array
        for text in texts[x.isna() & ~pd.isna(texts)][:1]:
            raise ValueError(f"a date must be written as in '2024-03-31'; got {brief(text)}")
    return x.tz_localize(None).normalize()
