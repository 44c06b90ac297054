"""Survival trees: rates, on a time scale stretched until the pooled hazard is 1."""

from typing import Any

import numpy as np

from rpartpy.toolkit import (
    Method,
    SurvivalStyle,
    exposures_and_events,
    read_parms,
    require_all,
    thread_safe,
)

from .poisson import poisson

_MOST_EVENT_TIMES = 1000


def _quantiles(ascending: np.ndarray, parts: int) -> np.ndarray:
    """numpy's differ from R's in the last bit, which can put an event on the other side of one."""
    share, below = np.modf((len(ascending) - 1) * (np.arange(parts + 1) / parts))
    low, high = (ascending.take(below.astype(np.intp) + step, mode="clip") for step in (0, 1))
    return (1 - share) * low + share * high


def cumulative_hazard(times: np.ndarray, died: np.ndarray) -> np.ndarray:
    """The pooled cumulative hazard at each time, with the hazard constant between knots."""
    event_times = np.unique(times[died])
    if len(event_times) > _MOST_EVENT_TIMES:
        event_times = _quantiles(event_times, _MOST_EVENT_TIMES)
    knots = np.concatenate([[0], event_times[:-1], [times.max()]])
    widths = np.diff(knots)
    interval = np.searchsorted(knots, times) - 1
    within = times - knots[interval]
    outlasting = len(times) - np.bincount(interval, minlength=len(widths)).cumsum()
    at_risk = np.bincount(interval, within, len(widths)) + outlasting * widths
    hazard = np.bincount(interval, died, len(widths)) / at_risk
    before = np.concatenate([[0], np.cumsum(hazard * widths)])
    return before[interval] + hazard[interval] * within


def init(y: Any, offset: Any, parms: Any, wt: np.ndarray) -> dict[str, Any]:
    if np.shape(y)[1:] != (2,):
        raise ValueError("method 'exp' needs a response of Surv(time, status); got one column")
    read_parms(parms, "exp", "method", "shrink")
    y = exposures_and_events(y, "exp")
    survival = y.copy()
    require_all("status", "0 or 1", y[:, 1], (y[:, 1] == 0) | (y[:, 1] == 1))
    if y[:, 1].any():
        y[:, 0] = cumulative_hazard(y[:, 0], y[:, 1] == 1)
    rates = poisson.init(y, offset, parms, wt)
    return SurvivalStyle().as_init(rates["y"], rates["parms"], survival=survival)


exp = Method(
    thread_safe(init),
    poisson.eval,
    poisson.split,
    poisson.error,
    poisson.refit,
    name="exp",
    doc="""Survival: the response is ``Surv(time, status)``, and labels are relative hazards.

    It is `poisson`, with the same `parms`, once time is replaced by the pooled cumulative hazard.
    """,
)
