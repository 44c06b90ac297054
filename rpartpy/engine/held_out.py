"""Where held-out rows end, and what they lose, at each of several pruning thresholds.

As the threshold falls a row ends ever lower on its path, so it has one stop for each node there,
which holds for a run of thresholds. Working by stops keeps a long cp table from costing
rows times thresholds.
"""

from typing import NamedTuple

import numpy as np

from .grower import GrownBatch
from .simd.compilation import kernel
from .tree import NONE, TOLERANCE


class Stops(NamedTuple):
    """Row `rows[i]` ends at `nodes[i]` for the thresholds from `firsts[i]` up to `ends[i]`."""

    rows: np.ndarray
    nodes: np.ndarray
    trees: np.ndarray
    firsts: np.ndarray
    ends: np.ndarray


def judging_points(cps: np.ndarray) -> np.ndarray:
    """The cp at which each row of a table is judged: within its interval, where it has one."""
    points = np.concatenate([10 * cps[:1], np.sqrt(np.maximum(cps[1:] * cps[:-1], 0))])
    return np.where(cps < 0, cps, points)


def find_stops(grown: GrownBatch, thresholds: np.ndarray, scales: np.ndarray) -> Stops:
    """Follow the held-out rows at descending thresholds, each times its tree's scale."""
    nodes = grown.tree.nodes
    opens = np.empty((len(nodes), 3), np.intp)
    size = _find_openings(nodes, grown.is_split, thresholds, scales, grown.held_out.nodes, opens)
    stops = np.empty((5, size), np.intp)
    _list_stops(nodes, opens, len(thresholds), grown.held_out.rows, grown.held_out.nodes, stops)
    return Stops(*stops)


@kernel
def _find_openings(
    nodes: np.ndarray,
    is_split: np.ndarray,
    thresholds: np.ndarray,
    scales: np.ndarray,
    held_nodes: np.ndarray,
    opens: np.ndarray,
) -> int:
    """For each node: its tree, the first threshold that reaches it, and the first that opens it."""
    for at in range(len(nodes)):
        node = nodes[at]
        tree = at if node.parent == NONE else opens[node.parent, 0]
        reached = 0 if node.parent == NONE else opens[node.parent, 2]
        low, high = reached if is_split[at] else len(thresholds), len(thresholds)
        while low < high:
            middle = (low + high) // 2
            if node.complexity > thresholds[middle] * scales[tree] + TOLERANCE * node.risk:
                high = middle
            else:
                low = middle + 1
        opens[at, 0], opens[at, 1], opens[at, 2] = tree, reached, low
    size = 0
    for held in range(len(held_nodes)):
        at, end = held_nodes[held], len(thresholds)
        while end:
            size += opens[at, 1] < end
            at, end = nodes[at].parent, opens[at, 1]
    return size


@kernel
def _list_stops(
    nodes: np.ndarray,
    opens: np.ndarray,
    threshold_count: int,
    held_rows: np.ndarray,
    held_nodes: np.ndarray,
    stops: np.ndarray,
) -> None:
    size = 0
    for held in range(len(held_nodes)):
        at, end = held_nodes[held], threshold_count
        while end:
            if opens[at, 1] < end:
                stops[0, size], stops[1, size], stops[2, size] = held_rows[held], at, opens[at, 0]
                stops[3, size], stops[4, size] = opens[at, 1], end
                size += 1
            at, end = nodes[at].parent, opens[at, 1]


def add_losses(stops: Stops, losses: np.ndarray, weights: np.ndarray, totals: np.ndarray) -> None:
    """Add to `totals` the weighted sums of the losses and of their squares, at each threshold.

    It goes a tree at a time, so that no digit depends on which trees were grown together.
    """
    _add_over_runs(stops, losses, weights, np.zeros((2 * len(totals), 2)), totals)


@kernel
def _add_over_runs(
    stops: Stops, losses: np.ndarray, weights: np.ndarray, sums: np.ndarray, totals: np.ndarray
) -> None:
    # A segment tree, not differences: it never subtracts, so a large loss cannot swamp the rest.
    count = len(totals)
    for stop in range(len(losses)):
        once = weights[stops.rows[stop]] * losses[stop]
        twice = once * losses[stop]
        low, high = stops.firsts[stop] + count, stops.ends[stop] + count
        while low < high and weights[stops.rows[stop]] > 0:
            if low & 1:
                sums[low, 0], sums[low, 1] = sums[low, 0] + once, sums[low, 1] + twice
            if high & 1:
                sums[high - 1, 0] += once
                sums[high - 1, 1] += twice
            low, high = (low + 1) >> 1, high >> 1
        if stop + 1 == len(losses) or stops.trees[stop + 1] != stops.trees[stop]:
            for k in range(2):
                for at in range(2, 2 * count):
                    sums[at, k] += sums[at >> 1, k]
                for at in range(count):
                    totals[at, k] += sums[count + at, k]
                    sums[at, k] = sums[count + at, k] = 0.0


@kernel
def spread_labels(
    rows: np.ndarray,
    nodes: np.ndarray,
    firsts: np.ndarray,
    ends: np.ndarray,
    columns: np.ndarray,
    labels: np.ndarray,
    table: np.ndarray,
) -> None:
    """Write each stop's label into a table of (rows, a column for each threshold, values)."""
    for stop in range(len(rows)):
        for threshold in range(firsts[stop], ends[stop]):
            for k in range(labels.shape[1]):
                table[rows[stop], columns[threshold], k] = labels[nodes[stop], k]
