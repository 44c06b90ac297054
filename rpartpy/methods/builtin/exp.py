"""Survival trees: rates, on a time scale stretched until the pooled hazard is 1."""

from typing import Any

import numpy as np
import pandas as pd

from ...toolkit import Method, SurvivalStyle, kernel, read_parms, require_all, thread_safe
from .poisson import poisson

_MOST_EVENT_TIMES = 1000
_LEAST_EXPOSURE = 1e-16
_SAMPLE = 256


def _distinct(times: np.ndarray) -> np.ndarray:
    """In order. Where many times are tied, as days and years are, hashing them beats sorting."""
    step = len(times) // _SAMPLE
    if step > 2 and len(set(times[::step][:_SAMPLE].tolist())) < 0.9 * _SAMPLE:
        times = pd.unique(times)
    times = np.sort(times)
    is_first = np.empty(len(times), bool)
    is_first[0], is_first[1:] = True, times[1:] != times[:-1]
    return times[is_first]


def _quantiles(ascending: np.ndarray, parts: int) -> np.ndarray:
    """numpy's differ from R's in the last bit, which can put an event on the other side of one."""
    share, below = np.modf((len(ascending) - 1) * (np.arange(parts + 1) / parts))
    low, high = (ascending.take(below.astype(np.intp) + step, mode="clip") for step in (0, 1))
    return (1 - share) * low + share * high


@kernel
def _search(knots: np.ndarray, times: np.ndarray, intervals: np.ndarray) -> None:
    """A binary search that, unlike numpy's, has no branch to mispredict."""
    span = len(knots) - 1
    while span > 1:
        half = span >> 1
        for row in range(len(times)):
            intervals[row] += half * (knots[np.uintp(intervals[row] + half)] < times[row])
        span -= half


def find_intervals(knots: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Each time's interval between ascending knots, from 0. An interval includes its upper knot."""
    intervals = np.zeros(len(times), np.intp)
    _search(knots, times, intervals)
    return intervals


def _place(knots: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each time's interval between knots, and how far into it the time lies."""
    intervals = find_intervals(knots, times)
    return intervals, times - knots.take(intervals)


def _exposures(start: np.ndarray | None, stop: np.ndarray, died: np.ndarray) -> np.ndarray:
    """The pooled cumulative hazard over each row's follow-up. It is constant between knots."""
    event_times = _distinct(stop.compress(died))
    if len(event_times) > _MOST_EVENT_TIMES:
        event_times = _quantiles(event_times, _MOST_EVENT_TIMES)
    knots = np.empty(len(event_times) + 1)
    knots[1:] = event_times
    knots[0], knots[-1] = 0 if start is None else start.min(), stop.max()
    widths = knots[1:] - knots[:-1]

    def time_at_risk(intervals: np.ndarray, within: np.ndarray) -> np.ndarray:
        """In each interval, if everyone were followed from the first knot."""
        outlasting = len(intervals) - np.bincount(intervals, minlength=len(widths)).cumsum()
        return np.bincount(intervals, within, len(widths)) + outlasting * widths

    def cumulative_hazard(intervals: np.ndarray, within: np.ndarray) -> np.ndarray:
        return before.take(intervals) + hazard.take(intervals) * within

    exits, entries = _place(knots, stop), None if start is None else _place(knots, start)
    at_risk = time_at_risk(*exits)
    if entries is not None:
        at_risk -= time_at_risk(*entries)
    events = np.bincount(exits[0], died, len(widths))
    hazard = events / np.where(events > 0, at_risk, 1)
    before = np.zeros(len(knots))
    (hazard * widths).cumsum(out=before[1:])
    if entries is None:
        return cumulative_hazard(*exits)
    # A follow-up so brief that it is lost in rounding still has some exposure.
    return np.maximum(cumulative_hazard(*exits) - cumulative_hazard(*entries), _LEAST_EXPOSURE)


def _check_follow_up(y: Any) -> tuple[np.ndarray | None, np.ndarray, np.ndarray]:
    """Each row's start, if there are any, its stop and its status."""
    if np.shape(y)[1:] not in ((2,), (3,)):
        found = "one column" if np.ndim(y) == 1 else f"{np.shape(y)[1]} columns"
        rule = "a response of Surv(time, status) or Surv(start, stop, status)"
        raise ValueError(f"method 'exp' needs {rule}; got {found}")
    *starts, stop, status = np.array(y.T, np.float64, order="C")
    if starts:
        require_all("start", "finite", starts[0], np.isfinite(starts[0]))
        require_all("stop", "finite and after start", stop, np.isfinite(stop) & (stop > starts[0]))
    else:
        if np.count_nonzero(stop == 0):
            raise ValueError(
                f"times must be finite and above 0; got 0 in {np.sum(stop == 0)} rows. Leave "
                "those out with subset=, or give them a short time, such as half a day"
            )
        require_all("times", "finite and above 0", stop, np.isfinite(stop) & (stop > 0))
    require_all("status", "0 or 1", status, (status == 0) | (status == 1))
    return starts[0] if starts else None, stop, status


def init(y: Any, offset: Any, parms: Any, wt: np.ndarray) -> dict[str, Any]:
    start, stop, status = _check_follow_up(y)
    read_parms(parms, "exp", "method", "shrink")
    if np.count_nonzero(died := status == 1):
        exposures = _exposures(start, stop, died)
    else:
        exposures = stop if start is None else stop - start
    rates = poisson.init(np.column_stack([exposures, status]), offset, parms, wt)
    return SurvivalStyle().as_init(rates["y"], rates["parms"], survival=y)


exp = Method(
    thread_safe(init),
    poisson.eval,
    poisson.split,
    poisson.error,
    poisson.refit,
    name="exp",
    doc="""Survival: labels are relative hazards, and every node has a Kaplan-Meier curve.

    The response is ``Surv(time, status)``, or ``Surv(start, stop, status)`` for delayed entry and
    predictors that change over time. The method is `poisson`, with the same `parms`, where a row's
    exposure is the hazard of all the rows together, summed over that row's follow-up.
    """,
)
