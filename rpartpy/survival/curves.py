"""Kaplan-Meier curves, for every node of a tree."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..engine.routing import route
from ..engine.tallies import add_to_ancestors, find_largest
from ..engine.tree import MAX_DEPTH, Tree
from ..fit.inputs import TrainingRows
from ..methods.intervals import normal_quantile
from .pooling import risk_sets
from .risk_sets import FollowUp, Steps, add_up, choose_steps, locate, tally_rows

_NEAR_A_HALF = 1e-8
_MOST_ROUND_STEPS = 8
_SECONDS_IN = {"days": 86400.0, "hours": 3600.0, "minutes": 60.0}


class Curve(NamedTuple):
    """A Kaplan-Meier curve. Its arrays have a value for each event time, and may be empty."""

    time: np.ndarray
    survival: np.ndarray  # just after that time
    at_risk: np.ndarray  # by weight
    events: np.ndarray  # by weight
    survivors: np.ndarray  # by weight
    end: float  # the last follow-up; NaN if there are no rows

    def limits(self, confidence: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """Pointwise limits, made on the log scale. They are missing where survival is 0."""
        with np.errstate(divide="ignore", over="ignore"):
            variance = (self.events / self.at_risk / self.survivors).cumsum()  # Greenwood's
            variance[~(self.survival > 0)] = np.nan
            margin = normal_quantile(confidence) * np.sqrt(variance)
            return self.survival * np.exp(-margin), np.minimum(self.survival * np.exp(margin), 1)

    def read(self, values: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Survival, or one of its limits, at any times. After the end only a 0 is known."""
        taken, is_followed = locate(times, self.time, self.end)
        found = np.concatenate([[1.0], values])[taken]
        return np.where(is_followed | (found == 0), found, np.nan)

    @property
    def median(self) -> float:
        return self.time_of_half(self.survival)

    def time_of_half(self, values: np.ndarray) -> float:
        """When survival, or one of its limits, first falls to a half; NaN if it never does.

        As in R, a stretch at exactly a half that ends in a further fall gives its midpoint.
        """
        reached = self.time[values < 0.5 + _NEAR_A_HALF]
        if not len(reached):
            return math.nan
        passed = self.time[values <= 0.5 - _NEAR_A_HALF]
        return float((reached[0] + passed[0]) / 2 if len(passed) else reached[0])


@dataclass(frozen=True, eq=False)
class Curves:
    """What gives each node of a tree its curve. A node's rows include its descendants'."""

    tree: Tree
    steps: Steps
    tallies: np.ndarray  # `TALLY` records, of the rows that end in each node
    ends: np.ndarray  # each node's last follow-up; NaN if it has no rows
    origin: float  # when every curve starts
    round_times: np.ndarray  # a few, evenly spaced, for the table under a plot
    round_at_risk: np.ndarray  # (nodes, round times), by weight

    @property
    def span(self) -> tuple[float, float]:
        """The start and the end of all follow-up."""
        return self.origin, self.ends[0]

    def of(self, number: int) -> Curve:
        """The curve of the node with this number."""
        place = self._places[number]
        first, stop = self._tally_ranges[place]
        steps, events, survivors = risk_sets(self.tallies[first:stop], self.steps.is_merged)
        at_risk = survivors + events
        survival = (survivors / at_risk).cumprod()
        # A merged step may lie just past the node's own last row.
        times = np.minimum(self.steps.times[steps], self.ends[place])
        return Curve(times, survival, at_risk, events, survivors, self.ends[place])

    def for_prediction(self, number: int) -> Curve:
        """As `of`, but a node without rows borrows its parent's curve, as it does its label."""
        while number > 1 and np.isnan(self.ends[self._places[number]]):
            number //= 2
        return self.of(number)

    def at_risk(self, number: int) -> np.ndarray:
        """The weight at risk in the node with this number, at each of `round_times`."""
        return self.round_at_risk[self._places[number]]

    def pruned_to(self, tree: Tree) -> "Curves":
        """The curves of a tree that was cut from this one."""
        is_kept = np.isin(self.tree.nodes["number"], tree.nodes["number"])
        # In preorder, the last node kept before a dropped one is the leaf that takes its rows.
        heirs, old = np.cumsum(is_kept) - 1, self.tallies
        return replace(
            self,
            tree=tree,
            tallies=add_up(heirs[old["node"]], old["step"], old["events"], old["lost"]),
            ends=self.ends[is_kept],
            round_at_risk=self.round_at_risk[is_kept],
        )

    @cached_property
    def _places(self) -> dict[int, int]:
        return {number: place for place, number in enumerate(self.tree.nodes["number"].tolist())}

    @cached_property
    def _tally_ranges(self) -> list[list[int]]:
        """In preorder a node and its descendants are neighbours, and so are their tallies."""
        numbers, padding = self.tree.nodes["number"], MAX_DEPTH - self.tree.depths()
        after = np.searchsorted(numbers << padding, (numbers + 1) << padding)
        ranges = np.column_stack([np.arange(len(numbers)), after])
        return np.searchsorted(self.tallies["node"], ranges).tolist()


def follow_up_by_node(tree: Tree, training: TrainingRows) -> tuple[FollowUp, np.ndarray]:
    """The follow-up of the rows that have weight, and the place of the node where each ends."""
    bound = training.bound
    assert bound.survival is not None
    rows = np.flatnonzero(bound.weights)
    return FollowUp.of(bound.survival, bound.weights, rows), route(tree, training.x)[rows]


def estimate_curves(
    tree: Tree, training: TrainingRows | None, saved: Curves | None, is_duration: bool = False
) -> Curves | None:
    """A tree's curves, from its rows or else from those saved with it. None if it has none."""
    if training is None:
        return None if saved is None else saved.pruned_to(tree)
    if training.bound.survival is None:
        return None
    follow_up, nodes = follow_up_by_node(tree, training)
    steps, openings = choose_steps(follow_up)
    ends = np.full(len(tree.nodes), -np.inf)
    find_largest(tree.nodes, nodes, follow_up.stop, ends)
    unit = duration_unit((follow_up.origin, ends[0]))[1] if is_duration else 1.0
    round_times = unit * _round_times(follow_up.origin / unit, ends[0] / unit)
    return Curves(
        tree,
        steps,
        tally_rows(follow_up, nodes, openings),
        np.where(np.isfinite(ends), ends, np.nan),
        follow_up.origin,
        round_times,
        count_at_risk(tree, follow_up, nodes, round_times),
    )


def count_at_risk(
    tree: Tree, follow_up: FollowUp, nodes: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """The weight at risk, by node and time."""
    counts = np.empty((len(tree.nodes), len(times)))
    for column, time in zip(counts.T, times.tolist()):
        column[:] = np.bincount(nodes, follow_up.weights * follow_up.at_risk(time), len(counts))
    add_to_ancestors(tree.nodes, counts)
    return counts


def duration_unit(span: tuple[float, float]) -> tuple[str, float]:
    """The name and the seconds of the largest unit that a span of seconds holds a few of."""
    units = (unit for unit in _SECONDS_IN.items() if span[1] - span[0] >= 4 * unit[1])
    return next(units, ("seconds", 1.0))


def _round_times(origin: float, end: float) -> np.ndarray:
    """The multiples of 1, 2 or 5 times a power of ten that span the follow-up in a few steps."""
    least = (end - origin) / _MOST_ROUND_STEPS
    if not 0 < least < math.inf:
        return np.array([origin])
    power = math.floor(math.log10(least))
    step = next(size for size in (1, 2, 5, 10) if size * 10.0**power >= least)
    multiples = range(
        math.ceil(origin / step / 10.0**power), math.floor(end / step / 10.0**power) + 1
    )
    return np.array([float(f"{multiple * step}e{power}") for multiple in multiples])
