"""Follow-up times reduced to what a survival curve needs: events and losses at each step.

The steps are the event times of all the rows together. Tallies on them add up from a node to its
parent, are far fewer than the rows, and hold no censoring time.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..methods.builtin.exp import find_intervals

MOST_STEPS = 1000
MOST_EVENTS_KEPT_APART = 5000

TALLY = np.dtype(
    [
        ("node", "i8"),  # its place in the tree
        ("step", "i8"),
        ("events", "f8"),  # their weight
        ("lost", "f8"),  # the weight censored before the next step, less the weight that enters
    ]
)

_SAME_TIME = 1e-10  # relative: 0.1 + 0.2 and 0.3 are one time
_CROWDING = 3.0


class FollowUp(NamedTuple):
    """Rows of positive weight. Each is at risk after its start, up to and including its stop."""

    start: np.ndarray | None  # None where all are at risk from the first
    stop: np.ndarray
    is_event: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, survival: np.ndarray, weights: np.ndarray, rows: np.ndarray) -> "FollowUp":
        """Some rows of the `survival` that an `init` returned."""
        *start, stop, status = (column.take(rows) for column in survival.T)
        return cls(start[0] if start else None, stop, status == 1, weights.take(rows))

    @property
    def origin(self) -> float:
        """When every curve starts."""
        return float(self.stop.min(initial=0) if self.start is None else self.start.min())

    def at_risk(self, time: float) -> np.ndarray:
        """Which rows are at risk. At the origin, that is those that enter then."""
        if self.start is None:
            return self.stop >= time
        has_entered = self.start <= time if time == self.origin else self.start < time
        return has_entered & (self.stop >= time)


class Steps(NamedTuple):
    """The times at which curves may fall."""

    times: np.ndarray
    is_merged: np.ndarray  # whether a step stands for several event times, as their median


def locate(times: np.ndarray, steps: np.ndarray, end: float) -> tuple[np.ndarray, np.ndarray]:
    """For each time, how many of a curve's steps have been taken, and whether it still runs."""
    slack = _SAME_TIME * abs(times)
    return np.searchsorted(steps, times + slack, "right"), times - slack <= end


def choose_steps(follow_up: FollowUp) -> tuple[Steps, np.ndarray]:
    """A step for every event time or, in a large cohort, `MOST_STEPS`; and where each opens.

    A step takes the times from its own opening up to the next one.
    """
    events = np.sort(follow_up.stop.compress(follow_up.is_event))
    slack = _SAME_TIME * abs(events[len(events) // 2]) if len(events) else 0.0
    distinct = np.flatnonzero(np.diff(events, prepend=-np.inf) > slack)
    if len(distinct) <= MOST_STEPS or len(events) <= MOST_EVENTS_KEPT_APART:
        return Steps(events[distinct], np.zeros(len(distinct), bool)), events[distinct] - slack
    # Steps crowd at both ends: a leaf of high risk falls early, and late risk sets are small.
    shares = np.tanh(np.linspace(-_CROWDING, _CROWDING, MOST_STEPS))
    ranks = np.interp(shares, shares[[0, -1]], [0, len(events) - 1])
    kept = np.unique(np.searchsorted(distinct, ranks, "right") - 1)
    firsts = distinct[kept]
    middles = (firsts + np.append(firsts[1:], len(events)) - 1) // 2
    return Steps(events[middles], np.diff(kept, append=len(distinct)) > 1), events[firsts] - slack


def tally_rows(follow_up: FollowUp, nodes: np.ndarray, openings: np.ndarray) -> np.ndarray:
    """The tallies of rows that end in these nodes, on the steps that open at these times."""
    times, weights = follow_up.stop, follow_up.weights
    events, lost = weights * follow_up.is_event, weights * ~follow_up.is_event
    if follow_up.start is not None:
        nodes, times = np.tile(nodes, 2), np.append(times, follow_up.start)
        events, lost = np.append(events, 0 * weights), np.append(lost, -weights)
    knots = np.concatenate([[-np.inf], np.nextafter(openings, -np.inf), [np.inf]])
    return add_up(nodes, find_intervals(knots, times) - 1, events, lost)


def add_up(
    nodes: np.ndarray, steps: np.ndarray, events: np.ndarray, lost: np.ndarray
) -> np.ndarray:
    """One `TALLY` for each node and step at which anything happens, in that order."""
    codes, keys = pd.factorize((nodes.astype(np.int64) << 32) + (steps + 1), sort=True)
    tallies = np.empty(len(keys), TALLY)
    tallies["node"], tallies["step"] = keys >> 32, (keys & 0xFFFFFFFF) - 1
    tallies["events"], tallies["lost"] = np.bincount(codes, events), np.bincount(codes, lost)
    return tallies[(tallies["step"] >= 0) & ((tallies["events"] != 0) | (tallies["lost"] != 0))]
