"""A node's statistics, summed over each value that a predictor takes there."""

from typing import Any, NamedTuple

import numpy as np

from .columns import CHUNK, MAX_BINS, Columns
from .compilation import helper, inlined
from .scan import add_row


class Groups(NamedTuple):
    """One thread's room for grouping. The histogram is all zeros between uses."""

    values: np.ndarray
    sizes: np.ndarray
    sums: np.ndarray
    order: np.ndarray
    sides: np.ndarray
    keys: np.ndarray  # a number for each group, for the caller's use
    histogram: np.ndarray  # (bins of a chunk, statistics and then a count)
    offsets: np.ndarray
    node_total: np.ndarray


def make_groups(room: int, bins: int, width: int) -> Groups:
    values, sizes, order = np.empty(room), np.empty(room, np.intp), np.empty(room, np.uint32)
    sums, histogram = np.empty((room, width)), np.zeros((bins, width + 1))
    sides, offsets = np.empty(room, np.uint8), np.empty(CHUNK, np.uint32)
    return Groups(
        values, sizes, sums, order, sides, np.empty(room), histogram, offsets, np.empty(width)
    )


def room_for_groups(columns: Columns) -> tuple[int, int]:
    """The most groups that a predictor can have, and the most bins that a chunk can."""
    variables = columns.variables
    groups = min(int(variables["levels"].max(initial=0)), columns.x.shape[1])
    bins = int(variables["bins"].max(initial=0)) + 1
    return max(groups, MAX_BINS), bins * min(CHUNK, len(columns.binned_vars))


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
def sum_node(groups: Groups, stats: np.ndarray, one_hot: bool, start: int, stop: int) -> None:
    own, total = stats[start:stop], groups.node_total
    for k in range(len(total)):
        total[k] = 0.0
    for position in range(len(own)):
        add_row(own, one_hot, position, total)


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
    for k in range(len(sums)):
        sums[k] = 0.0
    for at in range(present if subtract else 0, len(order) if subtract else present):
        add_row(stats, one_hot, order[at], sums)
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
def fill_histogram(
    groups: Groups,
    variables: np.ndarray,
    members: np.ndarray,
    codes: np.ndarray,
    stats: np.ndarray,
    one_hot: bool,
    rows: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Add rows to the bins of a chunk's predictors; where `weights` are given, not those of 0."""
    histogram, offsets, width = groups.histogram, groups.offsets, groups.sums.shape[1]
    for member in range(len(members)):
        offsets[member] = variables[members[member]].first_bin
    last = np.uintp(width)
    for position in range(len(rows)):
        row = rows[position]
        if len(weights) and weights[row] == 0:
            continue
        if one_hot:
            slot, value = np.uint32(stats[position, 0]), stats[position, 1]
            for member in range(len(members)):
                at = offsets[member] + codes[row, member]
                histogram[at, slot] += value
                histogram[at, last] += 1
        elif width == 2:
            first, second = stats[position, 0], stats[position, 1]
            for member in range(len(members)):
                at = offsets[member] + codes[row, member]
                histogram[at, 0] += first
                histogram[at, 1] += second
                histogram[at, 2] += 1
        else:
            for member in range(len(members)):
                at = offsets[member] + codes[row, member]
                for k in range(width):
                    histogram[at, k] += stats[position, k]
                histogram[at, last] += 1


@helper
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
