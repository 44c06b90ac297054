"""A node's statistics, summed over each value that a predictor takes there."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..columns import CHUNK, Columns
from ..simd.compilation import helper, inlined, unrolled
from ..simd.criterion import BLOCK
from ..simd.lanes import lane_numbers, where_equal
from ..simd.memory import add_four, aligned_zeros
from .scan import add_row

_NARROW = 4


class Groups(NamedTuple):
    """One thread's room for grouping. The histogram is all zeros between uses."""

    values: np.ndarray
    sizes: np.ndarray
    sums: np.ndarray
    order: np.ndarray
    sides: np.ndarray
    keys: np.ndarray  # a number for each group, for the caller's use
    histogram: np.ndarray  # (bins of a chunk, statistics and then a count)
    node_total: np.ndarray


class Scratch:
    """The most levels and bins that a predictor has, the size of a chunk, and scratch to suit."""

    def __init__(self, levels: int, bins: int, members: int) -> None:
        self.levels, self.groups, self.bins = levels, max(levels, bins, BLOCK), (bins + 1) * members
        self._kept: dict[Any, Any] = {}

    def keep(self, key: Any, make: Callable[[], Any]) -> Any:
        """Scratch that is made once, and then serves every level."""
        return self._kept.get(key) or self._kept.setdefault(key, make())


def scratch_for(columns: Columns) -> Scratch:
    levels, bins = (max(columns.variables[name].tolist(), default=0) for name in ("levels", "bins"))
    return Scratch(min(levels, columns.x.shape[1]), bins, min(CHUNK, len(columns.binned_vars)))


def make_groups(scratch: Scratch, width: int) -> Groups:
    return Groups(
        values=np.empty(scratch.groups),
        sizes=np.empty(scratch.groups, np.intp),
        sums=np.empty((scratch.groups, width)),
        order=np.empty(scratch.groups, np.uint32),
        sides=np.empty(scratch.groups, np.uint8),
        keys=np.empty(scratch.groups),
        histogram=aligned_zeros(scratch.bins, max(width + 1, _NARROW)),
        node_total=np.empty(width),
    )


@inlined
def count_present(variable: Any, values: np.ndarray, rows: np.ndarray, order: np.ndarray) -> int:
    """How many of the sorted positions come before the missing values."""
    low, high = 0, len(order)
    while variable.has_missing and low < high:
        middle = (low + high) // 2
        value = values[rows[order[middle]]]
        low, high = (middle + 1, high) if value == value else (low, middle)
    return high


@helper
def sum_rows(stats: np.ndarray, one_hot: bool, positions: np.ndarray, sums: np.ndarray) -> None:
    if stats.shape[1] == 2 and not one_hot:
        first = second = 0.0  # In registers, no sum waits for the last to be stored.
        for at in range(len(positions)):
            first, second = first + stats[positions[at], 0], second + stats[positions[at], 1]
        sums[0], sums[1] = first, second
        return
    for k in range(len(sums)):
        sums[k] = 0.0
    for at in range(len(positions)):
        add_row(stats, one_hot, positions[at], sums)


@inlined
def sum_present(
    groups: Groups,
    stats: np.ndarray,
    one_hot: bool,
    order: np.ndarray,
    present: int,
    sums: np.ndarray,
) -> None:
    """The sums over the first `present` positions, by way of the rest if those are fewer."""
    subtract = 2 * present > len(order)
    sum_rows(stats, one_hot, order[present:] if subtract else order[:present], sums)
    for k in range(len(sums) if subtract else 0):
        sums[k] = groups.node_total[k] - sums[k]


@helper
def group_runs(
    groups: Groups,
    stats: np.ndarray,
    one_hot: bool,
    values: np.ndarray,
    rows: np.ndarray,
    order: np.ndarray,
) -> int:
    """Make a group of each run of equal values. Returns their number."""
    count = 0
    for at in range(len(order)):
        value = values[rows[order[at]]]
        if count == 0 or value != groups.values[count - 1]:
            groups.values[count], groups.sizes[count] = value, 0
            for k in range(groups.sums.shape[1]):
                groups.sums[count, k] = 0.0
            count += 1
        groups.sizes[count - 1] += 1
        add_row(stats, one_hot, order[at], groups.sums[count - 1])
    return count


@helper
@unrolled
def fill_histogram(
    histogram: np.ndarray,
    width: int,
    codes: np.ndarray,
    members: int,
    stats: np.ndarray,
    one_hot: bool,
    rows: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Add rows to the bins of a chunk's predictors; where `weights` are given, not those of 0."""
    lanes, count = lane_numbers(), np.uintp(width)
    counter = where_equal(lanes, width, 1)
    for position in range(np.uintp(len(rows))):
        row, first, second = rows[position], stats[position, 0], stats[position, 1]
        if len(weights) and weights[row] == 0:
            continue
        if width < _NARROW if one_hot else width == 2:
            # The statistics and the count go into a bin in one step.
            if one_hot:
                addends = counter + where_equal(lanes, first, second)
            else:
                addends = counter + where_equal(lanes, 0, first) + where_equal(lanes, 1, second)
            for member in range(np.uintp(members)):
                add_four(histogram, _NARROW * np.intp(codes[row, member]), addends)
        elif one_hot:
            for member in range(np.uintp(members)):
                histogram[codes[row, member], np.uint32(first)] += second
                histogram[codes[row, member], count] += 1
        else:
            for member in range(np.uintp(members)):
                for k in range(count):
                    histogram[codes[row, member], k] += stats[position, k]
                histogram[codes[row, member], count] += 1


@inlined
def group_bins(groups: Groups, variable: Any, bin_values: np.ndarray) -> int:
    """Move a predictor's occupied bins out of the histogram, into groups. Returns their number."""
    histogram, width, count = groups.histogram, groups.sums.shape[1], 0
    for code in range(variable.bins + 1):
        at = np.uintp(variable.first_bin + code)
        if histogram[at, width] == 0:
            continue
        if code < variable.bins:
            groups.values[count], groups.sizes[count] = bin_values[code], histogram[at, width]
            for k in range(width):
                groups.sums[count, k] = histogram[at, k]
            count += 1
        for k in range(width + 1):
            histogram[at, k] = 0.0
    return count


@inlined
def total_of_groups(groups: Groups, count: int, total: np.ndarray) -> int:
    """Sum the groups into `total`, and put them in order of value. Returns their rows."""
    size = 0
    for k in range(len(total)):
        total[k] = 0.0
    for group in range(count):
        groups.order[group] = group
        size += groups.sizes[group]
        for k in range(len(total)):
            total[k] += groups.sums[group, k]
    return size


@inlined
def cuts_allowed(groups: Groups, count: int, least: int) -> tuple[int, int]:
    """The first and last cuts, in the groups' order, with `least` rows on each side."""
    first, size = -1, 0
    while size < least and first < count - 1:
        first += 1
        size += groups.sizes[groups.order[first]]
    last, size = count - 1, 0
    while size < least and last >= 0:
        size += groups.sizes[groups.order[last]]
        last -= 1
    return first, last


@inlined
def record_levels(
    groups: Groups, count: int, split: Any, pool: np.ndarray, cursors: np.ndarray
) -> None:
    """Write the groups' sides to the predictor's part of the pool of levels."""
    split.first_level, split.level_count = cursors[split.var], count
    for group in range(count):
        pool[split.first_level + group] = 2 * np.intp(groups.values[group]) + groups.sides[group]
    cursors[split.var] += count
