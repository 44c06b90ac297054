"""Counting the events and the rows at risk at each event time.

The distinct event times of all the rows are numbered, and called *steps*. Rows are reduced to
*tallies*: the weight that has an event, and that is lost, in one node at one step. The tallies of
a node's descendants add up to its own, and they hold no censoring time.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from .._jit.compilation import kernel

TALLY = np.dtype(
    [
        ("node", "i8"),  # its place in the tree
        ("step", "i8"),
        ("events", "f8"),  # their weight
        ("lost", "f8"),  # the weight censored before the next step, less the weight that enters
    ]
)

_SAME_TIME = 1e-10  # relative: 0.1 + 0.2 and 0.3 are one time
_ROUNDING = 1e-12  # relative


class FollowUp(NamedTuple):
    """Rows of positive weight. Each is at risk after its start, up to and including its stop."""

    start: np.ndarray | None  # None where all are at risk from the first
    stop: np.ndarray
    is_event: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, survival: np.ndarray, weights: np.ndarray, rows: np.ndarray) -> "FollowUp":
        """Take some rows of `survival`, whose columns are ([start,] stop, status)."""
        *start, stop, status = (column.take(rows) for column in survival.T)
        return cls(start[0] if start else None, stop, status == 1, weights.take(rows))

    @property
    def origin(self) -> float:
        """The time at which every curve starts."""
        return float(self.stop.min(initial=0) if self.start is None else self.start.min())

    def at_risk(self, time: float) -> np.ndarray:
        """Mark the rows that are at risk. At the origin, those are the rows that enter then."""
        if self.start is None:
            return self.stop >= time
        has_entered = self.start <= time if time == self.origin else self.start < time
        return has_entered & (self.stop >= time)


class RiskSets(NamedTuple):
    """The rows at risk at each time that has an event. They have the event, or survive it."""

    time: np.ndarray
    events: np.ndarray  # by weight
    survivors: np.ndarray  # by weight


def count_risk_sets(follow_up: FollowUp) -> RiskSets:
    """Count the risk sets of all the rows together.

    >>> stop, is_event = np.array([1.0, 2.0, 3.0, 3.0]), np.array([True, False, True, False])
    >>> count_risk_sets(FollowUp(None, stop, is_event, np.ones(4)))
    RiskSets(time=array([1., 3.]), events=array([1., 1.]), survivors=array([3., 1.]))
    """
    times, tallies = tally_follow_up(follow_up, np.zeros(len(follow_up.stop), np.intp))
    return pool_tallies(tallies, times, np.zeros(len(times), bool))


def tally_follow_up(follow_up: FollowUp, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the time of each step, and the tallies of rows that end in these `nodes`."""
    event_times = np.sort(follow_up.stop.compress(follow_up.is_event))
    slack = _SAME_TIME * abs(event_times[len(event_times) // 2]) if len(event_times) else 0.0
    step_times = event_times[np.diff(event_times, prepend=-np.inf) > slack]

    times = follow_up.stop
    events = np.where(follow_up.is_event, follow_up.weights, 0.0)
    lost = follow_up.weights - events
    if follow_up.start is not None:  # Risk sets are summed from the end, so an entry subtracts.
        nodes = np.tile(nodes, 2)
        times = np.append(times, follow_up.start)
        events = np.append(events, np.zeros_like(events))
        lost = np.append(lost, -follow_up.weights)
    order = times.argsort()  # A binary search is several times quicker for times in order.
    steps = np.empty(len(times), np.intp)
    steps[order] = np.searchsorted(step_times - slack, times[order], "right") - 1
    return step_times, add_tallies(nodes, steps, events, lost)


def add_tallies(
    nodes: np.ndarray, steps: np.ndarray, events: np.ndarray, lost: np.ndarray
) -> np.ndarray:
    """Sum `events` and `lost` into one `TALLY` for each node and step, sorted in that order.

    Empty tallies are left out. So is step -1, before the first event, which no risk set counts.
    """
    codes, keys = pd.factorize((nodes.astype(np.int64) << 32) + (steps + 1), sort=True)
    tallies = np.empty(len(keys), TALLY)
    tallies["node"] = keys >> 32
    tallies["step"] = (keys & 0xFFFFFFFF) - 1
    tallies["events"] = np.bincount(codes, events)
    tallies["lost"] = np.bincount(codes, lost)
    is_empty = (tallies["events"] == 0) & (tallies["lost"] == 0)
    return tallies.compress((tallies["step"] >= 0) & ~is_empty)


def pool_tallies(tallies: np.ndarray, times: np.ndarray, is_merged: np.ndarray) -> RiskSets:
    """Count the risk sets of the tallies' rows together, whatever their nodes.

    `times` and `is_merged` have a value for each step, as in `curves.Curves`.
    """
    order = tallies["step"].argsort(kind="stable")
    steps = np.empty(len(tallies), np.intp)
    events = np.empty(len(tallies))
    survivors = np.empty(len(tallies))
    first = _sum_risk_sets(tallies, order, is_merged, steps, events, survivors)
    return RiskSets(times[steps[first:]], events[first:], survivors[first:])


@kernel
def _sum_risk_sets(
    tallies: np.ndarray,
    order: np.ndarray,
    is_merged: np.ndarray,
    steps: np.ndarray,
    events: np.ndarray,
    survivors: np.ndarray,
) -> int:
    """Fill `steps`, `events` and `survivors` from the end, and return where the results start.

    `order` sorts the tallies by step. Those who survive a step are those who leave later.
    """
    first = len(tallies)
    later_events = 0.0
    later_lost = 0.0
    magnitude = 0.0  # of all that has been summed
    stop = len(order)
    while stop > 0:
        step = tallies[order[stop - 1]].step
        start = stop - 1
        while start > 0 and tallies[order[start - 1]].step == step:
            start -= 1
        step_events = 0.0
        step_lost = 0.0
        for place in range(start, stop):
            step_events += tallies[order[place]].events
            step_lost += tallies[order[place]].lost
        stop = start

        later_lost += step_lost
        magnitude += abs(step_lost) + step_events
        if step_events > 0:
            remaining = later_lost + later_events
            if is_merged[step] and step_lost < 0:
                remaining -= step_lost  # Rows that enter during it may have their events in it.
            first -= 1
            steps[first] = step
            events[first] = step_events
            # Entries cancel exits only to within rounding, and an empty set must be exactly that.
            survivors[first] = 0.0 if remaining <= _ROUNDING * magnitude else remaining
        later_events += step_events
    return first


def locate(times: np.ndarray, steps: np.ndarray, end: float) -> tuple[np.ndarray, np.ndarray]:
    """Place `times` on a curve that falls at the times `steps`, and is followed until `end`.

    Returns, for each time, how many steps have been taken, and whether follow-up still runs.
    """
    slack = _SAME_TIME * abs(times)
    return np.searchsorted(steps, times + slack, "right"), times - slack <= end
