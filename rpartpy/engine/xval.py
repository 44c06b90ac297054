"""Scoring the folds' held-out rows at each of several pruning thresholds.

The grower sends each held-out row down its fold's tree. When that tree is pruned at a threshold,
the row ends at the first node on its path whose complexity is not above the threshold. Thresholds
descend, so the row ends at one node for an interval of them, and then at a deeper one:

    node on the path     1      2      5 (a leaf)
    its complexity       0.40   0.10
    thresholds           0.5    0.3, 0.2    0.05, 0.01

`find_held_out_ends` lists each such (row, node, interval). The method then gives one loss for each
entry, and `HeldOutErrors` adds that to all the thresholds of the interval. So a long cp table does
not cost rows times thresholds.
"""

import math
from typing import Annotated

import numpy as np

from .._jit.compilation import inlined, kernel
from .._jit.structs import Flags, Floats, FloatTable, Integers, Struct
from .grower import GrownBatch
from .tree import NODE, NONE, TOLERANCE, scale_of

# The thresholds at which rows end at a node. Node k has two intervals: 2k is for the rows whose
# path goes on, and 2k + 1 for those whose path ends there.
_INTERVAL = np.dtype(
    [
        ("tree", "i8"),
        ("start", "i8"),  # an index into the thresholds
        ("stop", "i8"),
        ("above", "i8"),  # the nearest interval higher on the path that is not empty, or NONE
        ("n_on_path", "i8"),  # how many on the path are not empty, down to this one
    ]
)
_ROUNDING = 1e-13


class HeldOutEnds(Struct):
    """Where the held-out rows of a batch end, at each threshold. Entries go tree by tree.

    Entry i says that `rows[i]` ends at `nodes[i]`, for the thresholds of one interval.
    """

    # What they are found from.
    grown_nodes: Annotated[np.ndarray, NODE, 1]
    is_split: Flags
    held_rows: Integers
    held_nodes: Integers
    thresholds: Floats  # descending
    scales: Floats  # by tree

    intervals: Annotated[np.ndarray, _INTERVAL, 1]
    # By entry.
    rows: Integers = np.empty(0, np.int64)
    interval_indexes: Integers = np.empty(0, np.int64)

    @property
    def nodes(self) -> np.ndarray:
        return self.interval_indexes // 2

    @property
    def trees(self) -> np.ndarray:
        return self.intervals["tree"][self.interval_indexes]


def find_held_out_ends(
    grown: GrownBatch, thresholds: np.ndarray, scales: np.ndarray
) -> HeldOutEnds:
    """Follow a batch's held-out rows at each threshold.

    `thresholds` are values of cp, descending. A fold's risks are smaller than the full tree's, so
    `scales` has the full root's risk times each tree's share of the weight.
    """
    held_out = HeldOutEnds(
        grown_nodes=grown.tree.nodes,
        is_split=grown.is_split,
        held_rows=grown.held_rows,
        held_nodes=grown.held_nodes,
        thresholds=thresholds,
        scales=scales,
        intervals=np.empty(2 * len(grown.is_split), _INTERVAL),
    )
    n_entries = _find_intervals(held_out)
    held_out.rows = np.empty(n_entries, np.int64)
    held_out.interval_indexes = np.empty(n_entries, np.int64)
    _list_entries(held_out)
    return held_out


@kernel
def _find_intervals(held_out: HeldOutEnds) -> int:
    """Fill in each node's two intervals. Returns how many entries the held-out rows will need."""
    intervals = held_out.intervals
    n_roots = 0
    for index in range(len(held_out.grown_nodes)):
        parent = held_out.grown_nodes[index].parent
        if parent == NONE:
            tree = n_roots
            n_roots += 1
            start = 0
            above = NONE
            n_above = 0
        else:
            parents = intervals[2 * parent]
            tree = parents.tree
            start = parents.stop
            above = 2 * parent if parents.start < parents.stop else parents.above
            n_above = parents.n_on_path
        intervals[2 * index].stop = _first_threshold_that_splits(held_out, index, tree, start)
        intervals[2 * index + 1].stop = len(held_out.thresholds)
        for own in range(2 * index, 2 * index + 2):
            interval = intervals[own]
            interval.tree = tree
            interval.start = start
            interval.above = above
            interval.n_on_path = n_above + 1 if start < interval.stop else n_above
    n_entries = 0
    for i in range(len(held_out.held_nodes)):
        n_entries += intervals[2 * held_out.held_nodes[i] + 1].n_on_path
    return n_entries


@inlined
def _first_threshold_that_splits(held_out: HeldOutEnds, index: int, tree: int, low: int) -> int:
    """The first threshold, from `low` on, at which a node keeps its split; or their number."""
    node = held_out.grown_nodes[index]
    high = len(held_out.thresholds)
    if not held_out.is_split[index]:
        return high
    tie = TOLERANCE * scale_of(node)
    while low < high:
        middle = (low + high) >> 1
        if node.complexity > held_out.thresholds[middle] * held_out.scales[tree] + tie:
            high = middle
        else:
            low = middle + 1
    return low


@kernel
def _list_entries(held_out: HeldOutEnds) -> None:
    """Write an entry for each interval on each held-out row's path, from the bottom up."""
    intervals = held_out.intervals
    n_entries = 0
    for i in range(len(held_out.held_nodes)):
        index = 2 * held_out.held_nodes[i] + 1
        if intervals[index].start == intervals[index].stop:
            index = intervals[index].above
        while index != NONE:
            held_out.rows[n_entries] = held_out.held_rows[i]
            held_out.interval_indexes[n_entries] = index
            n_entries += 1
            index = intervals[index].above


class HeldOutErrors:
    """The losses of all the folds' held-out rows, summed at each threshold.

    `scale` is the root's: its risk or, for a likelihood, its weight.
    """

    def __init__(
        self, n_thresholds: int, weights: np.ndarray, root_risk: float, scale: float
    ) -> None:
        self._totals = np.zeros((n_thresholds, 2))  # of weight * loss, and weight * loss^2
        self._weights = weights
        self._root_risk = root_risk
        self._scale = scale
        # Losses are scaled so that their squares cannot overflow. A power of two does it exactly.
        self._unit = 2.0 ** math.frexp(scale)[1]

    def add(self, held_out: HeldOutEnds, losses: np.ndarray) -> None:
        """Add the losses of a batch, which has one for each entry of `held_out`."""
        _add_losses(
            _Losses(
                held_out=held_out,
                losses=np.ascontiguousarray(losses, np.float64),
                unit=self._unit,
                weights=self._weights,
                by_interval=np.zeros((len(held_out.intervals), 2)),
                segments=np.zeros((2 * len(self._totals) * len(held_out.scales), 2)),
                totals=self._totals,
            )
        )

    def summarise(self, total_weight: float) -> tuple[np.ndarray, np.ndarray]:
        """R's `xerror` and `xstd` at each threshold."""
        if self._scale == 0:
            return np.ones(len(self._totals)), np.zeros(len(self._totals))
        sums, squares = self._totals.T
        scale = self._scale / self._unit
        with np.errstate(invalid="ignore", over="ignore"):
            about_mean = squares - sums * sums / total_weight
        about_mean[about_mean < _ROUNDING * squares] = 0
        about_mean[np.isnan(about_mean)] = np.inf  # Some loss is infinite.
        xerror = sums / scale + (1 - self._root_risk / self._scale)
        return xerror, np.sqrt(about_mean) / scale


class _Losses(Struct):
    """The arguments of `_add_losses`. Each table has the two columns of the totals."""

    held_out: HeldOutEnds
    losses: Floats  # by entry
    unit: float
    weights: Floats  # by row
    by_interval: FloatTable
    segments: FloatTable  # a segment tree for each fold
    totals: FloatTable


@kernel
def _add_losses(task: _Losses) -> None:
    """Add each entry's loss to the totals of all the thresholds in its interval.

    This uses a segment tree over the n thresholds, in which place n + t stands for threshold t,
    and place k for both 2k and 2k + 1. A running sum of differences would be simpler, but it
    subtracts, and so one large loss could swamp the rest. Each fold has its own, so that no digit
    depends on which folds were grown together.
    """
    held_out = task.held_out
    for entry in range(len(task.losses)):
        weight = task.weights[held_out.rows[entry]]
        if weight > 0:
            loss = task.losses[entry] / task.unit
            sums = task.by_interval[held_out.interval_indexes[entry]]
            sums[0] += weight * loss
            sums[1] += weight * loss * loss

    n = len(task.totals)
    for column in range(2):
        for index in range(len(held_out.intervals)):
            interval = held_out.intervals[index]
            segments = task.segments[2 * n * interval.tree :]
            low = n + interval.start
            high = n + interval.stop
            while low < high:
                if low % 2:
                    segments[low, column] += task.by_interval[index, column]
                if high % 2:
                    segments[high - 1, column] += task.by_interval[index, column]
                low = (low + 1) // 2
                high = high // 2
        for first in range(0, len(task.segments), 2 * n):
            segments = task.segments[first:]
            for place in range(2, 2 * n):
                segments[place, column] += segments[place // 2, column]
            for threshold in range(n):
                task.totals[threshold, column] += segments[n + threshold, column]


@kernel
def spread_labels(
    held_out: HeldOutEnds, labels: np.ndarray, columns: np.ndarray, table: np.ndarray
) -> None:
    """Write each entry's label to `table[row, columns[threshold]]`, over its interval.

    `labels` is (nodes, values), and `table` is (rows, a column for each threshold, values).
    """
    for entry in range(len(held_out.rows)):
        index = held_out.interval_indexes[entry]
        interval = held_out.intervals[index]
        for threshold in range(interval.start, interval.stop):
            for k in range(labels.shape[1]):
                table[held_out.rows[entry], columns[threshold], k] = labels[index // 2, k]
