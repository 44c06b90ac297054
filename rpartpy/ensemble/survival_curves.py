"""A bag's survival curves, pooled from the rows that share a new row's leaves.

The event times are divided into a few *intervals* with about as many events in each. A leaf keeps
the weight that has an event, and that is lost to follow-up, in each interval, so no row's own time.
A new row's means of those over the trees make a life table, which gives its survival at the end of
each interval. Within an interval, its curve falls in step with that of all the training rows.

Tallies are not shrunk. That did not lower the Brier score, and would flatten curves that cross.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..engine.tallies import add_to_ancestors
from ..engine.tree import NONE
from ..survival.risk_sets import FollowUp, RiskSets, count_risk_sets, locate
from .blocks import Block
from .out_of_bag import OutOfBag
from .samples import RowEnds

MOST_INTERVALS = 32
_LEAST_EVENTS_PER_INTERVAL = 10
_MOST_STEPS_PER_INTERVAL = 64  # of the curve of all the rows
_ROUNDING = 1e-12  # of a leaf's weight, or of a probability


class LeafTallies(NamedTuple):
    """The cells that are not 0 in a block's table of (nodes, 2 * intervals).

    Its columns are the weight of events in each interval, and then the weight lost in each: that
    which is censored, less that which enters. A row counts only at the node where it ends.
    """

    cells: np.ndarray  # places in the flattened table, ascending
    weights: np.ndarray


class PooledCurves(NamedTuple):
    """All that gives a new row its curve, besides the trees."""

    time: np.ndarray  # of each step of the curve of all the rows
    # By step: its interval, from 0, plus the share of that interval's fall that it completes.
    progress: np.ndarray
    lost_at_risk: np.ndarray  # by interval: how much of it a row that is lost in it was at risk for
    tallies: Sequence[LeafTallies]  # by block
    origin: float  # when every curve starts
    end: float  # the last follow-up

    def tables(self, blocks: Sequence[Block]) -> Iterator[np.ndarray]:
        """Yield each block's values: the tallies beneath each node, as shares of its weight."""
        for block, tallies in zip(blocks, self.tallies):
            nodes = block.joined.nodes
            table = np.zeros((len(nodes), 2 * len(self.lost_at_risk)))
            table.ravel()[tallies.cells] = tallies.weights
            add_to_ancestors(nodes, table)
            table /= nodes["weight"][:, None]
            yield table

    def predict(self, means: np.ndarray, times: np.ndarray | None) -> np.ndarray:
        """Return survival at `times` or, without them, the median, from rows' means of `tables`."""
        events, lost = np.hsplit(means, 2)
        at_risk = _at_risk_throughout(events, lost) + self.lost_at_risk * lost
        # Each interval's chance of an event, for a row that starts it. Entries can make it pass 1.
        chances = events / np.maximum(at_risk, np.maximum(events, _ROUNDING))
        chances[chances > 1 - _ROUNDING] = 1.0
        at_start = np.cumprod(np.hstack([np.ones((len(means), 1)), 1 - chances[:, :-1]]), axis=1)
        falls = at_start * chances
        if times is None:
            return self._medians(at_start, falls)

        steps_taken, is_followed = locate(times, self.time, self.end)
        progress = np.append(0.0, self.progress)[steps_taken]
        intervals = np.maximum(np.ceil(progress) - 1, 0).astype(np.intp)
        survival = at_start[:, intervals] - (progress - intervals) * falls[:, intervals]
        survival[~is_followed & (survival > 0)] = np.nan
        return survival

    def _medians(self, at_start: np.ndarray, falls: np.ndarray) -> np.ndarray:
        """Return the first time at which each row's curve is at most a half, or NaN."""
        has_reached = at_start - falls <= 0.5
        rows = np.flatnonzero(has_reached.any(axis=1))
        intervals = has_reached[rows].argmax(axis=1)
        share_of_fall = (at_start[rows, intervals] - 0.5) / falls[rows, intervals]
        steps = np.searchsorted(self.progress, intervals + np.minimum(share_of_fall, 1))
        medians = np.full(len(falls), np.nan)
        medians[rows] = np.append(self.time, np.nan)[steps]
        return medians


def _at_risk_throughout(events: np.ndarray, lost: np.ndarray) -> np.ndarray:
    """Return the weight that has its event in each interval, or leaves in a later one."""
    leaving_from_here = np.cumsum((events + lost)[..., ::-1], axis=-1)[..., ::-1]
    return leaving_from_here - lost


class _Timing(NamedTuple):
    """When rows enter or leave the risk set in one way: by an event, by censoring or by entry."""

    intervals: np.ndarray  # by row; NONE if that never happens to it, or precedes every event
    share_before: np.ndarray  # by interval: how much of it has gone by then, on average

    def tally(self, ends: RowEnds, weights: np.ndarray, n_nodes: int) -> np.ndarray:
        """Add up the `weights` of the entries of `ends`, as (nodes, intervals)."""
        table = np.zeros((n_nodes, len(self.share_before)))
        intervals = self.intervals[ends.rows]
        counts = intervals != NONE
        cells = ends.nodes[counts].astype(np.intp) * table.shape[1] + intervals[counts]
        np.add.at(table.ravel(), cells, weights[counts])
        return table


def pool_curves(out_of_bag: OutOfBag) -> PooledCurves:
    """Tally each tree's sample by leaf, for a method whose `init` returned "survival"."""
    bound = out_of_bag.training.bound
    assert bound.survival is not None
    rows = np.flatnonzero(bound.weights)
    follow_up = FollowUp.of(bound.survival, bound.weights, rows)
    risk_sets = count_risk_sets(follow_up)
    end = float(follow_up.stop.max())
    intervals = _choose_intervals(risk_sets, int(follow_up.is_event.sum()))
    n_intervals = intervals.max(initial=0) + 1
    chances, progress = _fall_by_interval(risk_sets, intervals, n_intervals)
    shares_gone = _shares_gone(progress - intervals, chances[intervals])

    def find_timing(times: np.ndarray, counts: np.ndarray) -> _Timing:
        steps_taken, _ = locate(times, risk_sets.time, end)
        counts = counts & (steps_taken > 0)
        steps = steps_taken[counts] - 1
        by_row = np.full(len(bound.weights), NONE)
        by_row[rows[counts]] = intervals[steps]
        weights = follow_up.weights[counts]
        totals = np.bincount(intervals[steps], weights, n_intervals)
        gone = np.bincount(intervals[steps], weights * shares_gone[steps], n_intervals)
        means = np.divide(gone, totals, out=np.ones(n_intervals), where=totals > 0)
        return _Timing(by_row, means)

    events = find_timing(follow_up.stop, follow_up.is_event)
    censorings = find_timing(follow_up.stop, ~follow_up.is_event)
    entries = None
    lost_at_risk = censorings.share_before
    if follow_up.start is not None:
        entries = find_timing(follow_up.start, np.ones(len(rows), bool))
        lost_at_risk = np.ones(n_intervals)

    tallies = []
    for index, block in enumerate(out_of_bag.trees.blocks):
        ends, weights = out_of_bag.drawn_ends(index)
        n_nodes = len(block.joined.nodes)
        lost = censorings.tally(ends, weights, n_nodes)
        if entries is not None:
            entered = entries.tally(ends, weights, n_nodes)
            lost = _move_to_ends(lost, censorings.share_before)
            lost -= _move_to_ends(entered, entries.share_before)
        table = np.hstack([events.tally(ends, weights, n_nodes), lost]).ravel()
        cells = np.flatnonzero(table)
        tallies.append(LeafTallies(cells, table[cells]))

    is_kept = np.diff(np.floor(progress * _MOST_STEPS_PER_INTERVAL), prepend=-1) > 0
    time = np.minimum(risk_sets.time[is_kept], end)
    return PooledCurves(time, progress[is_kept], lost_at_risk, tallies, follow_up.origin, end)


def _move_to_ends(table: np.ndarray, share_before: np.ndarray) -> np.ndarray:
    """Divide the weight in each interval between that interval's end and the previous one's.

    Entries and censorings are tallied as one difference, which one `lost_at_risk` cannot serve: a
    row that enters and is censored in the same interval would never count as at risk.

    >>> _move_to_ends(np.array([[0.0, 4.0]]), np.array([0.5, 0.25]))
    array([[3., 1.]])
    """
    moved = table * share_before
    moved[:, :-1] += (table - moved)[:, 1:]
    return moved


def _choose_intervals(risk_sets: RiskSets, n_events: int) -> np.ndarray:
    """Return each event time's interval, numbered from 0 without gaps."""
    wanted = min(max(n_events // _LEAST_EVENTS_PER_INTERVAL, 1), MOST_INTERVALS)
    if len(risk_sets.time) <= wanted:
        return np.arange(len(risk_sets.time))
    events_before = risk_sets.events.cumsum() - risk_sets.events
    quantiles = np.minimum(wanted * events_before // risk_sets.events.sum(), wanted - 1)
    return np.unique(quantiles, return_inverse=True)[1]


def _fall_by_interval(
    risk_sets: RiskSets, intervals: np.ndarray, n_intervals: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return Kaplan and Meier's chance of an event in each interval, and each step's `progress`."""
    chances = np.zeros(n_intervals)
    progress = np.zeros(len(intervals))
    if not len(intervals):
        return chances, progress
    hazards = risk_sets.events / (risk_sets.events + risk_sets.survivors)
    edges = np.searchsorted(intervals, np.arange(n_intervals + 1))
    for interval, (start, stop) in enumerate(pairwise(edges)):
        with np.errstate(divide="ignore"):  # A hazard of 1 ends the curve.
            fallen = -np.expm1(np.log1p(-hazards[start:stop]).cumsum())
        chances[interval] = fallen[-1]
        progress[start:stop] = interval + fallen / fallen[-1]
    return chances, progress


def _shares_gone(fallen: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Return, by step, how much of its interval counts as gone for a row that is lost just after.

    `fallen` is the share of the interval's fall so far, and `chances` the interval's chance of an
    event. What remains is the chance that the row still runs, as a share of that. With these, the
    life table of all the rows is Kaplan and Meier's curve. An actuary takes a half for every row,
    which is far out where most rows are censored at one time.
    """
    survival = 1 - fallen * chances
    remaining = np.divide(1 - fallen, survival, out=np.zeros(len(fallen)), where=survival > 0)
    return 1 - remaining


class Baseline(NamedTuple):
    """The curves of a bag saved in format 2 or 3: one curve, raised to a row's relative hazard."""

    time: np.ndarray
    hazard: np.ndarray  # cumulative, just after that time; infinite once no one is left
    origin: float
    end: float  # the last follow-up

    def predict(self, means: np.ndarray, times: np.ndarray | None) -> np.ndarray:
        """Return survival at `times` or, without them, the median, from a column of hazards."""
        hazards = np.maximum(means[:, 0], 1e-100)  # Trees may give a row no hazard at all.
        if times is None:
            steps = np.searchsorted(self.hazard, math.log(2) / hazards)
            return np.append(self.time, np.nan)[steps]
        steps_taken, is_followed = locate(times, self.time, self.end)
        cumulative = np.append(0.0, self.hazard)[steps_taken]
        cumulative[~is_followed & np.isfinite(cumulative)] = np.nan
        return np.exp(np.outer(hazards, -cumulative))
