"""The compiled search of every predictor, for any criterion over additive statistics."""

from typing import Any

import numpy as np

from ..columns import CHUNK, Columns, count_members, count_tasks, member_of
from ..simd.compilation import inlined, kernel
from ..simd.criterion import BLOCK
from ..tree import LEFT, NONE, TOLERANCE
from .candidates import Candidates
from .groups import (
    Groups,
    count_present,
    cuts_allowed,
    fill_histogram,
    group_bins,
    group_runs,
    record_levels,
    sum_present,
    sum_rows,
    total_of_groups,
)
from .scan import (
    Scanner,
    best_cut,
    column_of,
    compiled_cut_between,
    pack_if_even,
    score_block,
    spread_weight,
    steps_for,
)
from .subsets import SubsetSettings, best_subset, dot, lower_side, order_by_mean


@kernel
def search_nodes(
    columns: Columns,
    rows: np.ndarray,
    orders: np.ndarray,
    open_nodes: np.ndarray,
    stats: np.ndarray,
    weights: np.ndarray,
    costs: np.ndarray,
    wanted: np.ndarray,
    share: int,
    shares: int,
    scanner: Scanner,
    settings: SubsetSettings,
    groups: Groups,
    axes: np.ndarray | None,
    spare: np.ndarray,
    packed: np.ndarray,
    leaders: np.ndarray,
    found: Candidates,
) -> None:
    """Search one share of the predictors. `weights` is empty unless some of them are 0."""
    one_hot, least, total = settings.one_hot, settings.minbucket, scanner.total
    for index in range(len(open_nodes)):
        open_node = open_nodes[index]
        start, stop = np.intp(open_node.start), np.intp(open_node.stop)
        scanned, lead, highest = stats, 0.0, 0.0
        own_leaders = leaders[: wanted[open_node.tree]]
        for rank in range(len(own_leaders)):
            own_leaders[rank] = 0.0
        if share < len(columns.sorted_vars):
            if pack_if_even(stats, one_hot, start, stop, packed):
                scanned = packed
            sum_rows(stats, one_hot, orders[0, start:stop], groups.node_total)
        for task in range(share, count_tasks(columns), shares):
            chunk = task - len(columns.sorted_vars)
            members = count_members(columns, chunk)
            if chunk >= 0:
                fill_histogram(
                    groups.histogram,
                    len(total),
                    columns.codes[chunk],
                    members,
                    stats[start:stop],
                    one_hot,
                    rows[start:stop],
                    weights,
                )
            for member in range(members):
                if scanner.halt[0]:
                    return
                var = member_of(columns, chunk, member)
                variable = columns.variables[var]
                split = found.splits[index, var]
                values = columns.x[var]
                # Only a split that could be kept, or could set a root's floor, is worth finding.
                split.var, bar = var, min(lead * costs[var], highest) * (1 - 4 * TOLERANCE)
                if chunk < 0:
                    order = orders[task, start:stop]
                    if len(weights):
                        order = spare[: _weighted_only(order, rows, weights, spare)]
                    count = count_present(variable, values, rows, order)
                    if variable.levels:
                        count = group_runs(groups, stats, one_hot, values, rows, order[:count])
                    else:
                        sum_present(groups, stats, one_hot, order, count, total)
                        spread_weight(scanner, one_hot, stats[start, int(one_hot)])
                        split.count, first, last = count, least - 1, count - least - 1
                        at, score = best_cut(
                            scanner,
                            scanned,
                            one_hot,
                            order,
                            first,
                            last,
                            dot(settings.weights, total),
                            max(_floor(settings, total), bar),
                            values,
                            rows,
                        )
                        if at != NONE:
                            low, high = values[rows[order[at]]], values[rows[order[at + 1]]]
                            _record_cut(scanner, settings, score, low, high, variable, split)
                else:
                    count = group_bins(groups, variable, columns.bin_values[chunk * CHUNK + member])
                if (chunk >= 0 or variable.levels) and count > 1:
                    _search_groups(
                        scanner, settings, groups, axes, count, bar, variable, split, found
                    )
                if split.improve > bar:
                    highest = max(highest, split.improve)
                    lead = _admit(own_leaders, split.improve / costs[var])


@inlined
def _admit(leaders: np.ndarray, score: float) -> float:
    """Enter a score among the best so far, which descend. Returns the least of them."""
    for rank in range(len(leaders)):
        leaders[rank], score = max(leaders[rank], score), min(leaders[rank], score)
    return leaders[len(leaders) - 1]


@inlined
def _floor(settings: SubsetSettings, total: np.ndarray) -> float:
    return settings.floor + dot(settings.noise, total)


@inlined
def _weighted_only(
    order: np.ndarray, rows: np.ndarray, weights: np.ndarray, spare: np.ndarray
) -> int:
    count = 0
    for at in range(len(order)):
        spare[count] = order[at]
        count += weights[rows[order[at]]] > 0
    return count


@inlined
def _record_cut(
    scanner: Scanner,
    settings: SubsetSettings,
    score: float,
    low: float,
    high: float,
    variable: Any,
    split: Any,
) -> None:
    split.improve, split.low_side = score, lower_side(scanner, settings)
    split.cut = compiled_cut_between(low, high, variable.is_ordered != 0)


@inlined
def _search_groups(
    scanner: Scanner,
    settings: SubsetSettings,
    groups: Groups,
    axes: np.ndarray | None,
    count: int,
    bar: float,
    variable: Any,
    split: Any,
    found: Candidates,
) -> None:
    split.count = size = total_of_groups(groups, count, scanner.total)
    floor, weight = _floor(settings, scanner.total), dot(settings.weights, scanner.total)
    if variable.levels and count > 2:
        split.improve = best_subset(scanner, settings, groups, axes, count, size, floor)
    else:
        first, last = cuts_allowed(groups, count, settings.minbucket)
        order, dense, unchecked = groups.order[:count], np.bool_(False), groups.values[:0]
        at, score = best_cut(
            scanner,
            groups.sums,
            dense,
            order,
            first,
            last,
            weight,
            max(floor, bar),
            unchecked,
            order,
        )
        if at != NONE:
            _record_cut(
                scanner, settings, score, groups.values[at], groups.values[at + 1], variable, split
            )
            groups.sides[0], groups.sides[1] = split.low_side, 1 - split.low_side
    if variable.levels and split.improve:
        record_levels(groups, count, split, found.pool, found.cursors)


@kernel
def score_one_node(
    scanner: Scanner,
    settings: SubsetSettings,
    groups: Groups,
    axes: np.ndarray | None,
    stats: np.ndarray,
    order: np.ndarray,
    codes: np.ndarray,
    goodness: np.ndarray,
    direction: np.ndarray,
) -> None:
    """Answer as a user's `split` would. `codes` is empty if the predictor is continuous."""
    one_hot = settings.one_hot
    sum_rows(stats, one_hot, order, scanner.total)
    weight, floor = dot(settings.weights, scanner.total), _floor(settings, scanner.total)
    if len(codes):
        count = group_runs(groups, stats, one_hot, codes, order, order)
        if settings.full_search_levels:
            score = best_subset(scanner, settings, groups, axes, count, len(stats), floor)
            filled = 0
            for side in range(2):
                for group in range(count):
                    if (groups.sides[group] if score else LEFT) == side:
                        direction[filled] = groups.values[group]
                        filled += 1
                if score and side == LEFT:
                    goodness[filled - 1] = score
            return
        order_by_mean(scanner, settings, groups, count)
        stats, one_hot, order = groups.sums, False, groups.order[:count]
        for place in range(count):
            direction[place] = groups.values[order[place]]
    for begin in range(0, len(goodness), BLOCK):
        block = order[begin : min(begin + BLOCK, len(goodness))]
        score_block(scanner, stats, one_hot, block, weight)
        for j in range(len(block)):
            column = column_of(j, steps_for(len(block)))
            goodness[begin + j] = scanner.scores[column] if scanner.scores[column] > floor else 0.0
            for k in range(len(scanner.total)):
                scanner.best_left[k] = scanner.left[k, column]
            if not len(codes):
                direction[begin + j] = 2 * lower_side(scanner, settings) - 1


@kernel
def gather_rows(
    table: np.ndarray, rows: np.ndarray, open_nodes: np.ndarray, stats: np.ndarray
) -> None:
    for index in range(len(open_nodes)):
        for position in range(np.uintp(open_nodes[index].start), np.uintp(open_nodes[index].stop)):
            for k in range(table.shape[1]):
                stats[position, k] = table[rows[position], k]
