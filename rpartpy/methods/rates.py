"""What the methods for rates and survival times share: exposures, events and their deviance."""

import math
from typing import Any

import numpy as np

from .._jit.compilation import inlined, kernel
from ..base.checks import require_all
from .gains import ROUNDING

_TINY = np.finfo(np.float64).tiny


def exposures_and_events(y: Any, method: str) -> np.ndarray:
    """Return a new, checked array of (rows, 2). A response of one column has exposures of 1."""
    if not isinstance(y, np.ndarray) or y.size not in (len(y), 2 * len(y)):
        found = f"{y.shape[1]} columns" if y.ndim == 2 else "a factor"
        raise ValueError(f"method {method!r} needs events, or times and events; got {found}")
    pairs = np.ones((len(y), 2))
    if y.size == len(y):
        pairs[:, 1] = y.ravel()
    else:
        pairs[:] = y
    times, events = pairs.T
    require_all("times", "finite and above 0", times, (times > 0) & np.isfinite(times))
    require_all("events", "finite and not negative", events, (events >= 0) & np.isfinite(events))
    return pairs


@inlined
def poisson_deviance(events: float, expected: float, log_ratio: float) -> float:
    """Return one row's deviance. `log_ratio` is log(events / expected), or finite if no events."""
    if abs(events - expected) <= ROUNDING * events:
        return 0.0
    return max(2 * (events * log_ratio - events + expected), 0.0)


def poisson_deviances(y: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Return each row's deviance, from its exposure and events, and its rate or one for all."""
    if y.shape[1:] != (2,):
        raise ValueError(f"y must have two columns, exposure and events; got shape {y.shape}")
    deviances = np.empty(len(y))
    rates = np.full(len(y), rates, np.float64)
    _fill_deviances(np.ascontiguousarray(y, np.float64), rates, deviances)
    return deviances


@kernel
def _fill_deviances(y: np.ndarray, rates: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(y)):
        expected = rates[row] * y[row, 0]
        events = y[row, 1]
        log_ratio = math.log(max(events / expected, _TINY)) if events else 0.0
        out[row] = poisson_deviance(events, expected, log_ratio)
