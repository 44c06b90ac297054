"""What the methods for rates and survival times share."""

from typing import Any

import numpy as np

from .._jit.compilation import inlined, kernel
from .._jit.simd.lanes import log
from .._jit.simd.memory import load, store
from .._jit.simd.vector import LANES
from ..base.checks import require_all
from .gains import ROUNDING

_TINY = np.finfo(np.float64).tiny


def exposures_and_events(y: Any, method: str) -> np.ndarray:
    """A new array of two checked columns. A response of one column holds events alone."""
    if not isinstance(y, np.ndarray) or y.size not in (len(y), 2 * len(y)):
        found = f"{y.shape[1]} columns" if y.ndim == 2 else "a factor"
        raise ValueError(f"method {method!r} needs events, or times and events; got {found}")
    pairs = np.ones((len(y), 2))
    pairs[:, 2 - y.size // max(len(y), 1) :] = y.reshape(len(y), -1)
    times, events = pairs.T
    require_all("times", "finite and above 0", times, (times > 0) & np.isfinite(times))
    require_all("events", "finite and not negative", events, (events >= 0) & np.isfinite(events))
    return pairs


@inlined
def poisson_deviance(events: float, expected: float, log_ratio: float) -> float:
    """One row's deviance. `log_ratio` is log(events / expected), or any number if no events."""
    is_exact = abs(events - expected) <= ROUNDING * events
    return 0.0 if is_exact else max(2 * (events * log_ratio - events + expected), 0.0)


@kernel
def _fill_deviances(y: np.ndarray, rates: np.ndarray, out: np.ndarray) -> None:
    """`out` has room for whole lanes, since logarithms are far quicker eight at a time."""
    for row in range(len(y)):
        ratio = y[row, 1] / (rates[row] * y[row, 0])
        out[row] = max(ratio, _TINY) if y[row, 1] else 1.0
    for row in range(0, len(y), LANES):
        store(out, row, log(load(out, row)))
    for row in range(len(y)):
        out[row] = poisson_deviance(y[row, 1], rates[row] * y[row, 0], out[row])


def poisson_deviances(y: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Each row's Poisson deviance, given its exposure and events, and a rate."""
    out, rates = np.empty(len(y) + LANES), np.asarray(rates, np.float64)
    if y.shape[1:] != (2,):
        raise ValueError(f"y must have two columns, exposure and events; got shape {y.shape}")
    rates = rates if rates.shape == y.shape[:1] else np.full(len(y), rates)
    _fill_deviances(np.ascontiguousarray(y, np.float64), np.ascontiguousarray(rates), out)
    return out[:-LANES]
