"""Survival trees: `poisson`, on a time scale stretched until the pooled hazard is 1.

The pooled hazard is taken to be constant between one event time and the next. A row's exposure is
its integral over the row's follow-up: the events that the row would be expected to have.
"""

from typing import Any

import numpy as np

from ...base.checks import require_all
from ..parms import read_parms
from ..parts import Init
from ..protocol import Method
from ..styles import SurvivalStyle
from .poisson import poisson

_MOST_INTERVALS = 1000  # as in R
_LEAST_EXPOSURE = 1e-16


def _init(y: Any, offset: Any, parms: Any, wt: np.ndarray) -> dict[str, Any]:
    start, stop, status = _read_follow_up(y)
    read_parms(parms, "exp", "method", "shrink")
    if status.any():
        exposures = _expected_events(start, stop, status == 1)
    else:
        exposures = stop if start is None else stop - start
    rates = poisson.init(np.column_stack([exposures, status]), offset, parms, wt)
    return SurvivalStyle().as_init(rates["y"], rates["parms"], survival=y)


def _read_follow_up(y: Any) -> tuple[np.ndarray | None, np.ndarray, np.ndarray]:
    """Check a `Surv` response. Return each row's start, if there are any, its stop and status."""
    if np.shape(y)[1:] not in ((2,), (3,)):
        found = "one column" if np.ndim(y) == 1 else f"{np.shape(y)[1]} columns"
        rule = "a response of Surv(time, status) or Surv(start, stop, status)"
        raise ValueError(f"method 'exp' needs {rule}; got {found}")
    columns = np.array(y.T, np.float64, order="C")
    if len(columns) == 3:
        start, stop, status = columns
        require_all("start", "finite", start, np.isfinite(start))
        require_all("stop", "finite and after start", stop, np.isfinite(stop) & (stop > start))
    else:
        start = None
        stop, status = columns
        if np.any(stop == 0):
            raise ValueError(
                f"times must be finite and above 0; got 0 in {np.sum(stop == 0)} rows. Leave "
                "those out with subset=, or give them a short time, such as half a day"
            )
        require_all("times", "finite and above 0", stop, np.isfinite(stop) & (stop > 0))
    require_all("status", "0 or 1", status, (status == 0) | (status == 1))
    return start, stop, status


def _expected_events(start: np.ndarray | None, stop: np.ndarray, died: np.ndarray) -> np.ndarray:
    """Return the pooled cumulative hazard over each row's follow-up."""
    knots = _choose_knots(start, stop, died)
    exits = _PlacedTimes(stop, knots)
    entries = None if start is None else _PlacedTimes(start, knots)

    time_at_risk = exits.time_spent()
    if entries is not None:
        time_at_risk -= entries.time_spent()
    events = np.bincount(exits.intervals, died, len(time_at_risk))
    hazard = events / np.where(events > 0, time_at_risk, 1)

    if entries is None:
        return exits.integrate(hazard)
    # A follow-up so brief that it is lost in rounding still has some exposure.
    return np.maximum(exits.integrate(hazard) - entries.integrate(hazard), _LEAST_EXPOSURE)


def _choose_knots(start: np.ndarray | None, stop: np.ndarray, died: np.ndarray) -> np.ndarray:
    """Return the ends of the intervals. The last runs on past its events, to the last follow-up."""
    event_times = np.unique(stop[died])
    if len(event_times) > _MOST_INTERVALS:
        event_times = _quantiles(event_times, _MOST_INTERVALS)
    origin = 0.0 if start is None else start.min()
    return np.concatenate([[origin], event_times[:-1], [stop.max()]])


def _quantiles(ascending: np.ndarray, n_steps: int) -> np.ndarray:
    """Return the quantiles at 0, 1 / n_steps, ..., 1, with R's rounding.

    numpy's differ from R's in the last bit, which can put an event on the other side of one.
    """
    places = (len(ascending) - 1) * (np.arange(n_steps + 1) / n_steps)
    fraction, whole = np.modf(places)
    below = whole.astype(np.intp)
    low = ascending[below]
    high = ascending.take(below + 1, mode="clip")
    return (1 - fraction) * low + fraction * high


class _PlacedTimes:
    """Times, each placed in an interval between knots. An interval includes its upper knot."""

    def __init__(self, times: np.ndarray, knots: np.ndarray) -> None:
        self.widths = np.diff(knots)
        self.intervals = np.searchsorted(knots[1:-1], times)
        self.offsets = times - knots[self.intervals]  # how far into its interval each time lies

    def time_spent(self) -> np.ndarray:
        """Return the time spent in each interval, by rows followed from the first knot to these."""
        n_intervals = len(self.widths)
        n_ended = np.bincount(self.intervals, minlength=n_intervals).cumsum()
        n_outlasting = len(self.intervals) - n_ended
        return np.bincount(self.intervals, self.offsets, n_intervals) + n_outlasting * self.widths

    def integrate(self, hazard: np.ndarray) -> np.ndarray:
        """Return the integral, up to each time, of a hazard that has a value for each interval."""
        at_knots = np.concatenate([[0.0], np.cumsum(hazard * self.widths)])
        return at_knots[self.intervals] + hazard[self.intervals] * self.offsets


exp = Method(
    Init(_init, thread_safe=True),
    poisson.eval,
    poisson.split,
    poisson.error,
    poisson.refit,
    scores=poisson.scores,
    name="exp",
    doc="""Survival: labels are relative hazards, and every node has a Kaplan-Meier curve.

    The response is ``Surv(time, status)``, or ``Surv(start, stop, status)`` for delayed entry and
    predictors that change over time. The method is `poisson`, with the same `parms`, where a row's
    exposure is the hazard of all the rows together, summed over that row's follow-up.
    """,
)
