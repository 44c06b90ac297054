"""The survival curves of all the nodes of a tree, in a form that can be pruned and saved.

A node's curve is made when it is asked for, from the tallies of the rows beneath it, and is exact.
In a large cohort those tallies would be as long as the data. So there, a node with many event
times holds a thinned curve of its own, and only the other nodes keep tallies.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..engine.routing import route
from ..engine.tallies import add_to_ancestors, find_largest
from ..engine.tree import NONE, Tree
from ..fit.inputs import TrainingRows
from .kaplan_meier import Curve, kaplan_meier, thin_curve
from .risk_sets import FollowUp, add_tallies, pool_tallies, tally_follow_up

# A curve is thinned only if the cohort has more events than this, and its node more event times.
_MOST_EVENTS_OF_SMALL_COHORT = 5000
_MOST_TIMES_OF_WHOLE_CURVE = 1000

_MOST_ROUND_INTERVALS = 8
_SECONDS_IN = {"days": 86400.0, "hours": 3600.0, "minutes": 60.0}


@dataclass(frozen=True, eq=False)
class Curves:
    """What gives each node of a tree its curve. A node's rows include its descendants'."""

    tree: Tree
    times: np.ndarray  # of the tallies' steps
    is_merged: np.ndarray  # by step: it stands for several event times, as formats 2 and 3 allowed
    tallies: np.ndarray  # `TALLY` records, of the rows that end in each node that is not thinned
    thinned: Mapping[int, Curve]  # by node number; a node's ancestors are here if it is
    ends: np.ndarray  # each node's last follow-up; NaN if it has no rows
    origin: float  # when every curve starts
    round_times: np.ndarray  # a few, evenly spaced, for the table under a plot
    round_at_risk: np.ndarray  # (nodes, round times), by weight

    @property
    def span(self) -> tuple[float, float]:
        """The start and the end of all follow-up."""
        return self.origin, self.ends[0]

    def of(self, number: int) -> Curve:
        """Return the curve of the node with this number."""
        if number in self.thinned:
            return self.thinned[number]
        place = self._places[number]
        start, stop = self._tally_ranges[place]
        risk_sets = pool_tallies(self.tallies[start:stop], self.times, self.is_merged)
        return kaplan_meier(risk_sets, self.ends[place])

    def for_prediction(self, number: int) -> Curve:
        """As `of`, but a node without rows borrows its parent's curve, as it does its label."""
        nodes = self.tree.nodes
        place = self._places[number]
        while place > 0 and np.isnan(self.ends[place]):
            place = nodes["parent"][place]
        return self.of(int(nodes["number"][place]))

    def at_risk(self, number: int) -> np.ndarray:
        """Return the weight at risk in the node with this number, at each of `round_times`."""
        return self.round_at_risk[self._places[number]]

    def pruned_to(self, tree: Tree) -> "Curves":
        """Return the curves of a tree that was cut from this one."""
        is_kept = np.isin(self.tree.nodes["number"], tree.nodes["number"])
        # In preorder, the last node kept before a dropped one is the leaf that takes its rows.
        new_places = np.cumsum(is_kept) - 1
        old = self.tallies
        numbers = tree.nodes["number"].tolist()
        pruned = replace(
            self,
            tree=tree,
            tallies=add_tallies(new_places[old["node"]], old["step"], old["events"], old["lost"]),
            thinned={number: self.thinned[number] for number in numbers if number in self.thinned},
            ends=self.ends[is_kept],
            round_at_risk=self.round_at_risk[is_kept],
        )
        return _without_unused_tallies(pruned)

    @cached_property
    def _places(self) -> dict[int, int]:
        """Each node's place in the tree's arrays, by its number."""
        return {number: place for place, number in enumerate(self.tree.nodes["number"].tolist())}

    @cached_property
    def _tally_ranges(self) -> list[list[int]]:
        """By place, the start and the stop of the tallies of a node and its descendants."""
        # In preorder, a node's descendants follow it.
        nodes = self.tree.nodes
        subtree_sizes = np.ones((len(nodes), 1))
        add_to_ancestors(nodes, subtree_sizes)
        places = np.arange(len(nodes))
        node_ranges = np.column_stack([places, places + subtree_sizes[:, 0].astype(np.intp)])
        return np.searchsorted(self.tallies["node"], node_ranges).tolist()


def estimate_curves(tree: Tree, training: TrainingRows, is_duration: bool) -> Curves:
    """Estimate a survival tree's curves. `is_duration` says that times are durations in seconds."""
    follow_up, nodes = follow_up_by_node(tree, training)
    times, tallies = tally_follow_up(follow_up, nodes)
    ends = np.full(len(tree.nodes), -np.inf)
    find_largest(tree.nodes, nodes, follow_up.stop, ends)
    unit = duration_unit((follow_up.origin, ends[0]))[1] if is_duration else 1.0
    round_times = unit * _round_times(follow_up.origin / unit, ends[0] / unit)
    curves = Curves(
        tree=tree,
        times=times,
        is_merged=np.zeros(len(times), bool),
        tallies=tallies,
        thinned={},
        ends=np.where(np.isfinite(ends), ends, np.nan),
        origin=follow_up.origin,
        round_times=round_times,
        round_at_risk=count_at_risk(tree, follow_up, nodes, round_times),
    )
    if np.count_nonzero(follow_up.is_event) <= _MOST_EVENTS_OF_SMALL_COHORT:
        return curves
    return _without_unused_tallies(replace(curves, thinned=_thin_long_curves(curves)))


def _thin_long_curves(curves: Curves) -> dict[int, Curve]:
    """Thin the curve of each node that has many event times. They are returned in preorder."""
    thinned: dict[int, Curve] = {}
    numbers = curves.tree.nodes["number"].tolist()
    for number, parent in zip(numbers, curves.tree.nodes["parent"].tolist()):
        if parent == NONE or numbers[parent] in thinned:  # A child has no more times than that.
            curve = curves.of(number)
            if len(curve.time) > _MOST_TIMES_OF_WHOLE_CURVE:
                thinned[number] = thin_curve(curve)
    return thinned


def _without_unused_tallies(curves: Curves) -> Curves:
    """Drop the tallies of thinned nodes, and the steps at which only those had events."""
    if not curves.thinned:
        return curves
    is_thinned = np.isin(curves.tree.nodes["number"], list(curves.thinned))
    tallies = curves.tallies.compress(~is_thinned[curves.tallies["node"]])
    is_used = np.zeros(len(curves.times), bool)
    is_used[tallies["step"][tallies["events"] > 0]] = True
    # Rows that were lost after a dropped step were also lost after the step kept before it.
    new_steps = (np.cumsum(is_used) - 1)[tallies["step"]]
    return replace(
        curves,
        times=curves.times[is_used],
        is_merged=curves.is_merged[is_used],
        tallies=add_tallies(tallies["node"], new_steps, tallies["events"], tallies["lost"]),
    )


def follow_up_by_node(tree: Tree, training: TrainingRows) -> tuple[FollowUp, np.ndarray]:
    """Return the follow-up of the rows with weight, and the place of the node where each ends."""
    bound = training.bound
    assert bound.survival is not None
    rows = np.flatnonzero(bound.weights)
    return FollowUp.of(bound.survival, bound.weights, rows), route(tree, training.x)[rows]


def count_at_risk(
    tree: Tree, follow_up: FollowUp, nodes: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """Return the weight at risk, as (tree's nodes, times), of rows that end in these `nodes`."""
    counts = np.empty((len(tree.nodes), len(times)))
    for column, time in enumerate(times.tolist()):
        weights = follow_up.weights * follow_up.at_risk(time)
        counts[:, column] = np.bincount(nodes, weights, len(counts))
    add_to_ancestors(tree.nodes, counts)
    return counts


def duration_unit(span: tuple[float, float]) -> tuple[str, float]:
    """Choose a unit for a span of seconds: the largest that it holds four of, and its seconds."""
    for name, seconds in _SECONDS_IN.items():
        if span[1] - span[0] >= 4 * seconds:
            return name, seconds
    return "seconds", 1.0


def _round_times(origin: float, end: float) -> np.ndarray:
    """Return a few multiples of 1, 2 or 5 times a power of ten, from `origin` to `end`."""
    least_interval = (end - origin) / _MOST_ROUND_INTERVALS
    if not 0 < least_interval < math.inf:
        return np.array([origin])
    power = math.floor(math.log10(least_interval))
    factor = next(each for each in (1, 2, 5, 10) if each * 10.0**power >= least_interval)
    first = math.ceil(origin / factor / 10.0**power)
    last = math.floor(end / factor / 10.0**power)
    # Reading them from text gives 0.3, where multiplying gives 0.30000000000000004.
    return np.array([float(f"{count * factor}e{power}") for count in range(first, last + 1)])
