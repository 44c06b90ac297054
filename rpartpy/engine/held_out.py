"""Where held-out rows end, and what they lose, at each of several pruning thresholds.

As the threshold falls, a row ends ever lower on its path. A stop is a node where it ends for a
run of thresholds. Working by stops keeps a long cp table from costing rows times thresholds.
"""

import math
from typing import Annotated

import numpy as np

from .._jit.compilation import kernel
from .._jit.structs import Flags, Floats, FloatTable, Integers, Struct
from .grower import GrownBatch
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


_NOTHING = np.empty(0, np.int64)
_ROUNDING = 1e-13


class Stops(Struct):
    """Row `rows[i]` ends at `nodes[i]` for the thresholds from `firsts[i]` up to `ends[i]`."""

    grown_nodes: Annotated[np.ndarray, NODE, 1]
    is_split: Flags
    held_rows: Integers
    held_nodes: Integers
    thresholds: Floats
    scales: Floats
    runs: Annotated[np.ndarray, _RUN, 1]
    rows: Integers = _NOTHING
    run_numbers: Integers = _NOTHING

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


def find_stops(grown: GrownBatch, thresholds: np.ndarray, scales: np.ndarray) -> Stops:
    """Follow the held-out rows at descending thresholds, each times its tree's scale."""
    nodes, runs = grown.tree.nodes, np.empty(2 * len(grown.is_split), _RUN)
    stops = Stops(
        nodes, grown.is_split, grown.held_rows, grown.held_nodes, thresholds, scales, runs
    )
    count = _find_runs(stops)
    stops.rows, stops.run_numbers = np.empty(count, np.int64), np.empty(count, np.int64)
    _list_stops(stops)
    return stops


@kernel
def _find_runs(stops: Stops) -> int:
    """Returns the number of stops."""
    runs, thresholds, count, roots = stops.runs, stops.thresholds, 0, 0
    for at in range(len(stops.grown_nodes)):
        node, tree, first, above, count_above = stops.grown_nodes[at], roots, 0, NONE, 0
        roots += node.parent == NONE
        if node.parent != NONE:
            higher = runs[2 * node.parent]
            tree, first, count_above = higher.tree, higher.end, higher.stops
            above = 2 * node.parent if higher.first < higher.end else higher.above
        # The first threshold at which the node is split.
        low, high = first if stops.is_split[at] else len(thresholds), len(thresholds)
        while low < high:
            middle = (low + high) >> 1
            if node.complexity > thresholds[middle] * stops.scales[tree] + TOLERANCE * node.risk:
                high = middle
            else:
                low = middle + 1
        for is_last in range(2):
            run, end = runs[2 * at + is_last], len(thresholds) if is_last else low
            run.tree, run.first, run.end, run.above = tree, first, end, above
            run.stops = count_above + (first < end)
    for held in range(len(stops.held_nodes)):
        count += runs[2 * stops.held_nodes[held] + 1].stops
    return count


@kernel
def _list_stops(stops: Stops) -> None:
    runs, rows, run_numbers, count = stops.runs, stops.rows, stops.run_numbers, 0
    for held in range(len(stops.held_nodes)):
        number = 2 * stops.held_nodes[held] + 1
        number = number if runs[number].first < runs[number].end else runs[number].above
        while number != NONE:
            rows[count], run_numbers[count] = stops.held_rows[held], number
            number, count = runs[number].above, count + 1


class _Losses(Struct):
    """Each table has two columns: the weighted sum of the losses, and that of their squares."""

    stops: Stops
    losses: Floats
    unit: float
    weights: Floats
    by_run: FloatTable
    segments: FloatTable  # for each tree, a segment tree over the thresholds
    totals: FloatTable


class HeldOutErrors:
    """The losses of all the folds' held-out rows, summed at each of so many thresholds."""

    def __init__(self, thresholds: int, weights: np.ndarray, root_risk: float) -> None:
        self.totals, self.weights, self.root_risk = np.zeros((thresholds, 2)), weights, root_risk
        # Losses are scaled so that their squares cannot overflow. A power of two does it exactly.
        self.unit = 2.0 ** math.frexp(root_risk)[1]

    def add(self, stops: Stops, losses: np.ndarray) -> None:
        """It goes a tree at a time, so that no digit depends on which trees were grown together."""
        by_run = np.zeros((len(stops.runs), 2))
        segments = np.zeros((2 * len(self.totals) * len(stops.scales), 2))
        losses = np.ascontiguousarray(losses, np.float64)
        _add_over_runs(
            _Losses(stops, losses, self.unit, self.weights, by_run, segments, self.totals)
        )

    def summarise(self, weight: float) -> tuple[np.ndarray, np.ndarray]:
        """R's `xerror` and `xstd`, given the rows' total weight."""
        errors, spreads = np.ones(len(self.totals)), np.zeros(len(self.totals))
        if self.root_risk:
            _summarise(self.totals, weight, self.root_risk / self.unit, errors, spreads)
        return errors, spreads


@kernel
def _summarise(
    totals: np.ndarray, weight: float, root_risk: float, errors: np.ndarray, spreads: np.ndarray
) -> None:
    for at in range(len(totals)):
        total, squares = totals[at, 0], totals[at, 1]
        about_mean = squares - total * total / weight
        errors[at] = total / root_risk
        if about_mean != about_mean:  # An infinite loss
            spreads[at] = np.inf
        elif about_mean >= _ROUNDING * squares:
            spreads[at] = math.sqrt(about_mean) / root_risk


@kernel
def _add_over_runs(task: _Losses) -> None:
    stops, by_run, count = task.stops, task.by_run, len(task.totals)
    for stop in range(len(task.losses)):
        weight = task.weights[stops.rows[stop]]
        loss = task.losses[stop] / task.unit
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
