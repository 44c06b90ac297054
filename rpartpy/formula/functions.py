"""The functions that a formula may call by R's names. Each takes and returns whole columns."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from ..base.checks import brief, whole_number
from .values import array_of, as_factor, as_floats, kind_of, plain


def numbers(x: Any) -> Any:
    """Floats, so that booleans add as in R, and nothing overflows or is repeated."""
    if isinstance(x, pd.Series):
        if x.dtype.kind in "fiub":
            return pd.Series(as_floats(array_of(x)), x.index)
        if x.isna().all():
            return pd.Series(np.nan, x.index)
        if x.dtype.kind in "mM":
            return x
    elif isinstance(x, int | float | np.number | np.bool_):
        return np.float64(x)
    elif isinstance(x, np.ndarray) and x.dtype.kind in "fiub":
        return x.astype(np.float64)
    elif isinstance(x, pd.Timestamp | pd.Timedelta):
        return x
    found = (
        f"text or a factor, as in {x.dropna().iloc[0]!r}" if isinstance(x, pd.Series) else brief(x)
    )
    raise TypeError(f"arithmetic needs numbers; got {found}")


def _on_numbers(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x: function(numbers(x))


def _unchanged(x: Any) -> Any:
    return x


def _log(x: Any, base: Any = None) -> Any:
    return np.log(numbers(x)) / (1 if base is None else np.log(numbers(base)))


def _round(x: Any, digits: int = 0) -> Any:
    return np.round(_undated(x), whole_number("digits", digits, -15, 15))


def _factor(x: Any, levels: Any = None, ordered: bool | None = None) -> pd.Series:
    factor = as_factor(plain(array_of(pd.Series(x)), "x"))
    if levels is not None:
        factor = factor.set_categories(pd.Index(list(levels)))
    return pd.Series(factor if ordered is None else factor.set_ordered(bool(ordered)))


def _ordered(x: Any, levels: Any = None) -> pd.Series:
    if levels is None and kind_of(plain(array_of(pd.Series(x)), "x")) == "text":
        raise ValueError("text has no order of its own: give it, as in ordered(x, levels=[...])")
    return _factor(x, levels, True)


def _cbind(*columns: Any) -> np.ndarray:
    return np.column_stack([_real(column) for column in columns])


def _undated(x: Any) -> Any:
    """As `numbers`, but refusing dates and durations, which pandas may hand back unchanged."""
    x = numbers(x)
    if x.dtype.kind != "f":
        raise TypeError(f"expected numbers; got {x.dtype}")
    return x


def _real(x: Any) -> np.ndarray:
    return np.asarray(_undated(x))


def _surv(time: Any, event: Any = None, *counting: Any) -> np.ndarray:
    if counting:
        raise ValueError("Surv takes a time and a status; start and stop times are not supported")
    time = time.dt.total_seconds() if time.dtype.kind == "m" else time
    status = np.ones(len(time)) if event is None else _real(event)
    codes = set(np.unique(status[~np.isnan(status)]).tolist())
    if not (codes <= {0, 1} or codes <= {1, 2}):
        raise ValueError(f"status must be 0 and 1, or 1 and 2; got {brief(sorted(codes))}")
    return _cbind(time, status - (2 in codes))


FACTOR_MAKERS: dict[str, Callable[..., Any]] = {
    "factor": _factor,
    "as.factor": _factor,
    "C": _factor,
    "ordered": _ordered,
    "as.ordered": _ordered,
}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{
        name: _on_numbers(getattr(np, name))
        for name in ("sqrt", "exp", "abs", "log2", "log10", "log1p", "floor", "sign", "sin", "cos")
    },
    "ceiling": _on_numbers(np.ceil),
    "log": _log,
    "round": _round,
    "pmin": lambda *columns: reduce(np.minimum, map(numbers, columns)),
    "pmax": lambda *columns: reduce(np.maximum, map(numbers, columns)),
    "I": _unchanged,
    "c": lambda *values: list(values),
    "is.na": pd.isna,
    **FACTOR_MAKERS,
    "cbind": _cbind,
    "Surv": _surv,
}

CONSTANTS = {"TRUE": True, "FALSE": False, "True": True, "False": False, "Inf": np.inf, "pi": np.pi}

STANDARDISERS = {"center": None, "scale": 1, "standardize": 0}
"""The functions that remember the training rows, and the degrees of freedom that they lose."""


def learn_standardiser(name: str, x: Any) -> tuple[float, float]:
    """The centre and the spread. Unlike patsy's own, these pass over missing values."""
    values, lost = _real(x), STANDARDISERS[name]
    values = values[np.isfinite(values)]
    spread = values.std(ddof=lost) if lost is not None and len(values) > 1 else 1.0
    return float(values.mean()) if len(values) else 0.0, float(spread) or 1.0
