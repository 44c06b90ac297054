"""Where held-out rows end, and what they lose, at each of several pruning thresholds.

As the threshold falls, a row ends ever lower on its path. A stop is a node where it ends for a
run of thresholds. Working by stops keeps a long cp table from costing rows times thresholds.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from .grower import GrownBatch
from .simd.compilation import kernel
from .simd.structs import Flags, Floats, FloatTable, Integers, Struct
from .tree import NODE, NONE, TOLERANCE

# Each node has two runs of thresholds: run 2k + 1 is for the rows whose path ends at node k, and
# run 2k for those that could go further.
_RUN = np.dtype(
    [
        ("tree", "i8"),
        ("first", "i8"),
        ("end", "i8"),
        ("above", "i8"),  # the nearest run higher on the path that is not empty, or NONE
        ("stops", "i8"),  # how many such runs there are, with this one
    ]
)


@dataclass(eq=False, repr=False)
class Stops(Struct):
    """Row `rows[i]` ends at `nodes[i]` for the thresholds from `firsts[i]` up to `ends[i]`."""

    runs: Annotated[np.ndarray, _RUN, 1]
    rows: Integers
    run_numbers: Integers

    @property
    def nodes(self) -> np.ndarray:
        return self.run_numbers >> 1

    @property
    def firsts(self) -> np.ndarray:
        return self.runs["first"][self.run_numbers]

    @property
    def ends(self) -> np.ndarray:
        return self.runs["end"][self.run_numbers]

    @property
    def trees(self) -> np.ndarray:
        return self.runs["tree"][self.run_numbers]


@dataclass(eq=False, repr=False)
class _Paths(Struct):
    stops: Stops
    nodes: Annotated[np.ndarray, NODE, 1]
    is_split: Flags
    thresholds: Floats
    scales: Floats
    held_rows: Integers
    held_nodes: Annotated[np.ndarray, np.int32, 1]


def judging_points(cps: np.ndarray) -> np.ndarray:
    """The cp at which each row of a table is judged: within its interval, where it has one."""
    points = np.concatenate([10 * cps[:1], np.sqrt(np.maximum(cps[1:] * cps[:-1], 0))])
    return np.where(cps < 0, cps, points)


def find_stops(grown: GrownBatch, thresholds: np.ndarray, scales: np.ndarray) -> Stops:
    """Follow the held-out rows at descending thresholds, each times its tree's scale."""
    nodes, (rows, ends) = grown.tree.nodes, grown.held_out
    stops = Stops(np.empty(2 * len(nodes), _RUN), rows[:0], rows[:0])
    paths = _Paths(stops, nodes, grown.is_split, thresholds, scales, rows, ends)
    stops.rows, stops.run_numbers = np.empty((2, _find_runs(paths)), np.int64)
    _list_stops(paths)
    return stops


@kernel
def _find_runs(paths: _Paths) -> int:
    """Returns the number of stops."""
    runs, thresholds, count = paths.stops.runs, paths.thresholds, 0
    for at in range(len(paths.nodes)):
        node, tree, first, above, stops = paths.nodes[at], at, 0, NONE, 0
        if node.parent != NONE:
            higher = runs[2 * node.parent]
            tree, first, stops = higher.tree, higher.end, higher.stops
            above = 2 * node.parent if higher.first < higher.end else higher.above
        # The first threshold at which the node is split.
        low, high = first if paths.is_split[at] else len(thresholds), len(thresholds)
        while low < high:
            middle = (low + high) >> 1
            if node.complexity > thresholds[middle] * paths.scales[tree] + TOLERANCE * node.risk:
                high = middle
            else:
                low = middle + 1
        for is_last in range(2):
            run, end = runs[2 * at + is_last], len(thresholds) if is_last else low
            run.tree, run.first, run.end, run.above = tree, first, end, above
            run.stops = stops + (first < end)
    for held in range(len(paths.held_nodes)):
        count += runs[2 * paths.held_nodes[held] + 1].stops
    return count


@kernel
def _list_stops(paths: _Paths) -> None:
    runs, rows, run_numbers, count = paths.stops.runs, paths.stops.rows, paths.stops.run_numbers, 0
    for held in range(len(paths.held_nodes)):
        number = 2 * paths.held_nodes[held] + 1
        number = number if runs[number].first < runs[number].end else runs[number].above
        while number != NONE:
            rows[count], run_numbers[count] = paths.held_rows[held], number
            number, count = runs[number].above, count + 1


@dataclass(eq=False, repr=False)
class _Losses(Struct):
    """Each table has two columns: the weighted sum of the losses, and that of their squares."""

    stops: Stops
    losses: Floats
    weights: Floats
    by_run: FloatTable
    segments: FloatTable  # for each tree, a segment tree over the thresholds
    totals: FloatTable


def add_losses(
    stops: Stops, losses: np.ndarray, weights: np.ndarray, trees: int, totals: np.ndarray
) -> None:
    """Add to `totals` the weighted sums of the losses and of their squares, at each threshold.

    It goes a tree at a time, so that no digit depends on which trees were grown together.
    """
    room = np.zeros((len(stops.runs), 2)), np.zeros((2 * len(totals) * trees, 2))
    _add_over_runs(_Losses(stops, losses, weights, *room, totals))


@kernel
def _add_over_runs(task: _Losses) -> None:
    stops, by_run, count = task.stops, task.by_run, len(task.totals)
    for stop in range(len(task.losses)):
        weight = task.weights[stops.rows[stop]]
        loss = task.losses[stop]
        number = stops.run_numbers[stop]
        if weight > 0:
            by_run[number, 0] += weight * loss
            by_run[number, 1] += weight * loss * loss
    # A segment tree, not differences: it never subtracts, so a large loss cannot swamp the rest.
    for k in range(2):
        for number in range(len(by_run)):
            run = stops.runs[number]
            sums = task.segments[2 * count * run.tree :]
            low = run.first + count
            high = run.end + count
            while low < high:
                if low & 1:
                    sums[low, k] += by_run[number, k]
                if high & 1:
                    sums[high - 1, k] += by_run[number, k]
                low, high = (low + 1) >> 1, high >> 1
        for first in range(0, len(task.segments), 2 * count):
            sums = task.segments[first:]
            for at in range(2, 2 * count):
                sums[at, k] += sums[at >> 1, k]
            for at in range(count):
                task.totals[at, k] += sums[count + at, k]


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
