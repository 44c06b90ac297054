"""The functions that give a constant: summaries of the training rows, and `c`, `:` and `seq`.

`center`, `scale` and `standardize` are here too, since they are arithmetic with such constants.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from ...base.checks import brief, real_number, whole_number
from ...columns.values import kind_of
from ..nodes import Computed, Constant, Node, PythonCall, call
from ..vectors import (
    TIME_KINDS,
    as_flag,
    as_numbers,
    is_all_missing,
    list_of,
    single_value,
    vector_of,
)

MOST_VALUES = 1_000_000
_NEAR_OVERFLOW = 1e295
_TOLERANCE = 1e-10  # for rounding, in a probability of 1 or in the last step of a sequence


def _sum(x: np.ndarray, divisor: int = 1) -> float:
    """Return `sum(x) / divisor`, rounded only once, at the end.

    R sums in extended precision, so that `x > mean(x)` is false where x is the mean. numpy's
    `longdouble` is only a double on some platforms, so here each value is split into two doubles.

    >>> x = np.array([0.1, 0.2, 0.3])
    >>> _sum(x, 3), float(x.mean())
    (0.2, 0.20000000000000004)
    """
    largest = abs(x).max(initial=0)
    if not np.isfinite(largest):
        return float(x[~np.isfinite(x)].sum())
    if largest > _NEAR_OVERFLOW:
        return _sum(x / 2.0**64, divisor) * 2.0**64
    # Adding and subtracting a power of two above any partial sum rounds each value to a grid, on
    # which sums are exact. What is left of each value is tiny, and so is the error in its sum.
    _, exponent = math.frexp(largest * len(x))
    above_any_sum = math.ldexp(2, exponent)
    high = (x + above_any_sum) - above_any_sum
    low = x - high
    return float((Fraction(high.sum()) + Fraction(low.sum())) / divisor)


def _mean(x: np.ndarray) -> float:
    return _sum(x, len(x)) if len(x) else math.nan


def _variance(x: np.ndarray, ddof: int = 1) -> float:
    """Return the variance. As in R, deviations and their squares are not rounded to doubles."""
    if len(x) <= ddof:
        return math.nan
    mean = _mean(x)
    deviation = x - mean
    largest_square = abs(deviation).max() ** 2
    if not np.isfinite(largest_square):
        return float(largest_square)
    # Knuth's two-sum gives what the subtraction lost.
    x_again = deviation + mean
    lost = (x - x_again) - (mean + (deviation - x_again))
    # Veltkamp's split gives the first 26 bits of each deviation, whose square is exact.
    scaled = deviation * (2**27 + 1)
    high = scaled - (scaled - deviation)
    low = (deviation - high) + lost
    rest_of_squares = np.sum(low * (2 * high + low))
    return _sum(np.append(high * high, rest_of_squares), len(x) - ddof)


def _median(x: np.ndarray) -> float:
    middle = np.sort(x)[(len(x) - 1) // 2 : len(x) // 2 + 1]
    return _mean(middle)


def _quantiles(x: np.ndarray, probs: np.ndarray) -> np.ndarray:
    """Return quantiles by Hyndman and Fan's seventh definition, which is R's default."""
    if not len(x):
        return np.full(len(probs), np.nan)
    ordered = np.sort(x)
    rank = 1 + (len(x) - 1) * probs
    below = ordered[np.floor(rank).astype(int) - 1]
    above = ordered[np.ceil(rank).astype(int) - 1]
    fraction = rank - np.floor(rank)
    return np.where(below == above, below, (1 - fraction) * below + fraction * above)


STATISTICS: dict[str, Callable[[np.ndarray], float]] = {
    "mean": _mean,
    "median": _median,
    "var": _variance,
    "sd": lambda x: math.sqrt(_variance(x)),
    "sum": _sum,
    "min": lambda x: float(x.min(initial=np.inf)),
    "max": lambda x: float(x.max(initial=-np.inf)),
}
"""Each takes doubles, of which none is missing."""


def statistic_learner(name: str) -> Callable[..., Node]:
    """Return the learner of one of the `STATISTICS`. As in R, only some take several vectors."""

    def learn_from_all(first: Computed, /, *others: Computed, na_rm: Any = False) -> Node:
        vectors = [operand.values for operand in (first, *others)]
        skips_missing = as_flag("na.rm", na_rm)
        if kind_of(first.values) in TIME_KINDS and name in ("mean", "median", "min", "max"):
            times = pd.concat(map(pd.Series, vectors))
            value = getattr(times, name)(skipna=skips_missing)
            return Constant(np.nan if pd.isna(value) else value)
        x = np.concatenate([as_numbers(vector) for vector in vectors])
        present = x[~np.isnan(x)]
        if len(present) < len(x) and not skips_missing:
            return Constant(np.nan)
        return Constant(STATISTICS[name](present))

    def learn_from_one(x: Computed, /, *, na_rm: Any = False) -> Node:
        return learn_from_all(x, na_rm=na_rm)

    return learn_from_all if name in ("sum", "min", "max") else learn_from_one


def learn_quantile(
    x: Computed, /, probs: Any = (0, 0.25, 0.5, 0.75, 1), na_rm: Any = False, names: Any = True
) -> Constant:
    """Learn R's `quantile`. Its `names` is accepted and ignored, since vectors here have none."""
    values = as_numbers(x.values)
    probs = as_numbers(vector_of(probs))
    if not ((probs >= 0) & (probs <= 1 + _TOLERANCE)).all():
        raise ValueError(f"probs must lie from 0 to 1; got {brief(probs)}")
    is_missing = np.isnan(values)
    if is_missing.any() and not as_flag("na.rm", na_rm):
        raise ValueError("some values are missing, so add na.rm = TRUE")
    quantiles = _quantiles(values[~is_missing], np.minimum(probs, 1)).tolist()
    return Constant(quantiles[0] if len(quantiles) == 1 else quantiles)


def learn_iqr(x: Computed, /, na_rm: Any = False) -> Node:
    lower, upper = learn_quantile(x, (0.25, 0.75), na_rm).value
    return Constant(upper - lower)


# Standardising


def standardised(x: Node, centre: float, spread: float) -> Node:
    """Return the tree of `(x - centre) / spread`."""
    return call("/", call("-", x, centre), spread)


def learn_standardize(
    x: Computed, /, center: Any = True, rescale: Any = True, ddof: Any = 0
) -> Node:
    """Learn patsy's `standardize`, except that a missing value does not make all the others so."""
    finite = _finite_values(x)
    spread = math.sqrt(_variance(finite, whole_number("ddof", ddof)))
    centre = _mean(finite) if as_flag("center", center) and len(finite) else 0.0
    is_rescaled = as_flag("rescale", rescale) and spread > 0
    return standardised(x.node, centre, spread if is_rescaled else 1.0)


def learn_center(x: Computed, /) -> Node:
    return learn_standardize(x, rescale=False)


def learn_scale(x: Computed, /, center: Any = True, scale: Any = True) -> Node:
    """Learn R's `scale`. Each of `center` and `scale` is TRUE, FALSE, or the number to use."""
    finite = _finite_values(x)
    center = single_value("center", center)
    scale = single_value("scale", scale)
    if isinstance(center, bool):
        center = _mean(finite) if center and len(finite) else 0.0
    center = real_number("center", center)
    if isinstance(scale, bool):
        squares = _sum((finite - center) ** 2)
        scale = math.sqrt(squares / max(len(finite) - 1, 1)) if scale and squares else 1.0
    return standardised(x.node, center, real_number("scale", scale))


def _finite_values(x: Computed) -> np.ndarray:
    values = as_numbers(x.values)
    return values[np.isfinite(values)]


# Vectors that are written out


def learn_c(*items: Computed) -> Node:
    """Learn R's `c`. Of whole columns it makes a list, which a user's function may take."""
    if not all(item.is_constant for item in items):
        return PythonCall("list", [item.node for item in items], form="list")
    vectors = [item.values for item in items]
    _require_few_values(sum(map(len, vectors)))
    has_numbers = any(each.dtype.kind in "fiu" and not is_all_missing(each) for each in vectors)
    if has_numbers:  # As in R, TRUE among numbers is 1.
        vectors = [as_numbers(each) if each.dtype.kind == "b" else each for each in vectors]
    return Constant([value for vector in vectors for value in list_of(vector)])


def learn_range(start: Any, to: Any) -> Node:
    """Learn R's `from:to`."""
    return learn_seq(start, to)


def learn_seq(start: Any, to: Any, by: Any = None, length_out: Any = None) -> Node:
    """Learn R's `seq`, whose `from` is `start` here."""
    start = real_number("from", single_value("from", start))
    to = real_number("to", single_value("to", to))
    if length_out is not None:
        if by is not None:
            raise TypeError("seq takes by or length.out, not both")
        count = whole_number("length.out", single_value("length.out", length_out), 1, MOST_VALUES)
        return Constant(np.linspace(start, to, count).tolist())

    by = math.copysign(1, to - start) if by is None else real_number("by", single_value("by", by))
    if by == 0 or (to - start) / by < 0:
        raise ValueError(f"by must lead from {start:g} to {to:g}; got {by:g}")
    n_steps = (to - start) / by
    _require_few_values(n_steps)
    values = start + by * np.arange(math.floor(n_steps + _TOLERANCE) + 1)
    # Rounding must not carry the last value past the end.
    values = np.minimum(values, to) if by > 0 else np.maximum(values, to)
    if start.is_integer() and by.is_integer():
        return Constant([int(value) for value in values.tolist()])
    return Constant(values.tolist())


def _require_few_values(count: float) -> None:
    if count > MOST_VALUES:
        raise ValueError(f"a written vector may have at most {MOST_VALUES} values; got {count:g}")
