"""The functions whose value is a constant: summaries of the training rows, and written vectors."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ...base.checks import brief, real_number, whole_number
from ...columns.values import kind_of
from ..nodes import Computed, Constant, Node, PythonCall, call
from ..vectors import TIMES, flag, is_blank, list_of, numbers, single, vector_of

MOST_VALUES = 1_000_000
_ROUNDING = 1e-10


def _mean(x: np.ndarray) -> float:
    """In extended precision, as R's is, so that `x > mean(x)` agrees where x is the mean."""
    rough = x.sum(dtype=np.longdouble) / len(x)
    return float(rough + (x - rough).sum() / len(x) if np.isfinite(rough) else rough)


def _variance(x: np.ndarray, ddof: int = 1) -> float:
    squares = (x.astype(np.longdouble) - _mean(x)) ** 2
    return float(squares.sum() / (len(x) - ddof)) if len(x) > ddof else math.nan


def _quantiles(x: np.ndarray, probs: np.ndarray) -> np.ndarray:
    """Hyndman and Fan's seventh definition, which is the default of R and of numpy."""
    if not len(x):
        return np.full(len(probs), np.nan)
    x, place = np.sort(x), 1 + (len(x) - 1) * probs
    below, above = x[np.floor(place).astype(int) - 1], x[np.ceil(place).astype(int) - 1]
    share = place - np.floor(place)
    return np.where(below == above, below, (1 - share) * below + share * above)


def _median(x: np.ndarray) -> float:
    return _mean(np.sort(x)[(len(x) - 1) // 2 : len(x) // 2 + 1])


STATISTICS: dict[str, Callable[[np.ndarray], float]] = {
    "mean": _mean,
    "median": _median,
    "var": _variance,
    "sd": lambda x: math.sqrt(_variance(x)),
    "sum": lambda x: float(x.sum(dtype=np.longdouble)),
    "min": lambda x: float(x.min(initial=np.inf)),
    "max": lambda x: float(x.max(initial=-np.inf)),
}


def learn_statistic(name: str) -> Callable[..., Node]:
    def of_all(first: Computed, /, *others: Computed, na_rm: Any = False) -> Node:
        vectors, skips_gaps = [each.values for each in (first, *others)], flag("na.rm", na_rm)
        if kind_of(first.values) in TIMES and name in ("mean", "median", "min", "max"):
            value = getattr(pd.concat(map(pd.Series, vectors)), name)(skipna=skips_gaps)
            return Constant(np.nan if pd.isna(value) else value)
        x = np.concatenate([*map(numbers, vectors)])
        present = x[~np.isnan(x)]
        return Constant(
            STATISTICS[name](present) if skips_gaps or len(present) == len(x) else np.nan
        )

    def of_one(x: Computed, /, *, na_rm: Any = False) -> Node:
        return of_all(x, na_rm=na_rm)

    return of_all if name in ("sum", "min", "max") else of_one


def learn_quantile(
    x: Computed, /, probs: Any = (0, 0.25, 0.5, 0.75, 1), na_rm: Any = False, names: Any = True
) -> Constant:
    values, shares = numbers(x.values), numbers(vector_of(probs))
    if not ((shares >= 0) & (shares <= 1 + _ROUNDING)).all():
        raise ValueError(f"probs must lie from 0 to 1; got {brief(shares)}")
    if np.isnan(values).any() and not flag("na.rm", na_rm):
        raise ValueError("some values are missing, so add na.rm = TRUE")
    found = _quantiles(values[~np.isnan(values)], np.minimum(shares, 1)).tolist()
    return Constant(found[0] if len(found) == 1 else found)


def learn_iqr(x: Computed, /, na_rm: Any = False) -> Node:
    lower, upper = learn_quantile(x, (0.25, 0.75), na_rm).value
    return Constant(upper - lower)


def standardised(x: Node, centre: float, spread: float) -> Node:
    return call("/", call("-", x, centre), spread)


def learn_standardize(
    x: Computed, /, center: Any = True, rescale: Any = True, ddof: Any = 0
) -> Node:
    """As patsy's own, except that one missing value does not make all the others missing."""
    finite = _finite(x)
    spread = math.sqrt(_variance(finite, whole_number("ddof", ddof)))
    centre = _mean(finite) if flag("center", center) and len(finite) else 0.0
    return standardised(x.node, centre, spread if flag("rescale", rescale) and spread > 0 else 1.0)


def learn_center(x: Computed, /) -> Node:
    return learn_standardize(x, rescale=False)


def learn_scale(x: Computed, /, center: Any = True, scale: Any = True) -> Node:
    """Each of `center` and `scale` is TRUE, FALSE, or the number to use."""
    finite, center, scale = _finite(x), single("center", center), single("scale", scale)
    if isinstance(center, bool):
        center = _mean(finite) if center and len(finite) else 0.0
    center = real_number("center", center)
    if isinstance(scale, bool):
        squares = float(((finite - center) ** 2).sum(dtype=np.longdouble))
        scale = math.sqrt(squares / max(len(finite) - 1, 1)) if scale and squares else 1.0
    return standardised(x.node, center, real_number("scale", scale))


def _finite(x: Computed) -> np.ndarray:
    values = numbers(x.values)
    return values[np.isfinite(values)]


def learn_combination(*items: Computed) -> Node:
    """R's c(). Of whole columns it makes a list, which a function of the caller's may take."""
    if not all(item.is_constant for item in items):
        return PythonCall("list", [item.node for item in items], form="list")
    vectors = [item.values for item in items]
    _require_few(sum(map(len, vectors)))
    if any(vector.dtype.kind in "fiu" and not is_blank(vector) for vector in vectors):
        vectors = [numbers(vector) if vector.dtype.kind == "b" else vector for vector in vectors]
    return Constant([value for vector in vectors for value in list_of(vector)])


def learn_range(start: Any, to: Any) -> Node:
    return learn_seq(start, to)


def learn_seq(start: Any, to: Any, by: Any = None, length_out: Any = None) -> Node:
    start, to = real_number("from", single("from", start)), real_number("to", single("to", to))
    if length_out is not None:
        if by is not None:
            raise TypeError("seq takes by or length.out, not both")
        count = whole_number("length.out", single("length.out", length_out), 1, MOST_VALUES)
        return Constant(np.linspace(start, to, count).tolist())
    by = math.copysign(1, to - start) if by is None else real_number("by", single("by", by))
    if not by or (to - start) / by < 0:
        raise ValueError(f"by must lead from {start:g} to {to:g}; got {by:g}")
    _require_few((to - start) / by)
    values = start + by * np.arange(math.floor((to - start) / by + _ROUNDING) + 1)
    values = (np.minimum if by > 0 else np.maximum)(values, to).tolist()
    return Constant([*map(int, values)] if start.is_integer() and by.is_integer() else values)


def _require_few(count: float) -> None:
    if count > MOST_VALUES:
        raise ValueError(f"a written vector may have at most {MOST_VALUES} values; got {count:g}")
