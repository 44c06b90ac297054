"""The compiled search of every predictor, for any criterion over additive statistics."""

from typing import Any

import numpy as np

from ..engine.candidates import Candidates
from ..engine.columns import CHUNK, Columns, count_members, count_tasks, member_of
from ..engine.compilation import inlined, kernel
from ..engine.criterion import BLOCK
from ..engine.groups import (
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
from ..engine.scan import (
    Scanner,
    best_cut,
    column_of,
    compiled_cut_between,
    pack_if_even,
    score_block,
    spread_weight,
    steps_for,
)
from ..engine.tree import LEFT, NONE, TOLERANCE
from .subsets import Rules, best_subset, dot, lower_side, order_by_mean


@kernel
def search_buds(
    columns: Columns,
    rows: np.ndarray,
    orders: np.ndarray,
    buds: np.ndarray,
    stats: np.ndarray,
    weights: np.ndarray,
    costs: np.ndarray,
    wanted: np.ndarray,
    share: int,
    shares: int,
    scanner: Scanner,
    rules: Rules,
    groups: Groups,
    axes: np.ndarray | None,
    spare: np.ndarray,
    packed: np.ndarray,
    leaders: np.ndarray,
    found: Candidates,
) -> None:
    """Search one share of the predictors. `weights` is empty unless some of them are 0."""
    one_hot, least, total = rules.one_hot, rules.minbucket, scanner.total
    for index in range(len(buds)):
        bud = buds[index]
        start, stop = np.intp(bud.start), np.intp(bud.stop)
        scanned, lead, highest = stats, 0.0, 0.0
        own_leaders = leaders[: wanted[bud.tree]]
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
                            dot(rules.weights, total),
                            max(_floor(rules, total), bar),
                            values,
                            rows,
                        )
                        if at != NONE:
                            low, high = values[rows[order[at]]], values[rows[order[at + 1]]]
                            _record_cut(scanner, rules, score, low, high, variable, split)
                else:
                    count = group_bins(groups, variable, columns.bin_values[chunk * CHUNK + member])
                if (chunk >= 0 or variable.levels) and count > 1:
                    _search_groups(scanner, rules, groups, axes, count, bar, variable, split, found)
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
def _floor(rules: Rules, total: np.ndarray) -> float:
    return rules.floor + dot(rules.noise, total)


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
    scanner: Scanner, rules: Rules, score: float, low: float, high: float, variable: Any, split: Any
) -> None:
    split.improve, split.low_side = score, lower_side(rules, scanner.best_left, scanner.total)
    split.cut = compiled_cut_between(low, high, variable.is_ordered != 0)


@inlined
def _search_groups(
    scanner: Scanner,
    rules: Rules,
    groups: Groups,
    axes: np.ndarray | None,
    count: int,
    bar: float,
    variable: Any,
    split: Any,
    found: Candidates,
) -> None:
    split.count = size = total_of_groups(groups, count, scanner.total)
    floor, weight = _floor(rules, scanner.total), dot(rules.weights, scanner.total)
    if variable.levels and count > 2:
        split.improve = best_subset(scanner, rules, groups, axes, count, size, floor)
    else:
        first, last = cuts_allowed(groups, count, rules.minbucket)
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
                scanner, rules, score, groups.values[at], groups.values[at + 1], variable, split
            )
            groups.sides[0], groups.sides[1] = split.low_side, 1 - split.low_side
    if variable.levels and split.improve:
        record_levels(groups, count, split, found.pool, found.cursors)


@kernel
def score_one_node(
    scanner: Scanner,
    rules: Rules,
    groups: Groups,
    axes: np.ndarray | None,
    stats: np.ndarray,
    order: np.ndarray,
    codes: np.ndarray,
    goodness: np.ndarray,
    direction: np.ndarray,
) -> None:
    """Answer as a user's `split` would. `codes` is empty if the predictor is continuous."""
    one_hot = rules.one_hot
    sum_rows(stats, one_hot, order, scanner.total)
    weight, floor = dot(rules.weights, scanner.total), _floor(rules, scanner.total)
    if len(codes):
        count = group_runs(groups, stats, one_hot, codes, order, order)
        if rules.full_search_levels:
            score = best_subset(scanner, rules, groups, axes, count, len(stats), floor)
            filled = 0
            for side in range(2):
                for group in range(count):
                    if (groups.sides[group] if score else LEFT) == side:
                        direction[filled] = groups.values[group]
                        filled += 1
                if score and side == LEFT:
                    goodness[filled - 1] = score
            return
        order_by_mean(rules, groups, count)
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
                direction[begin + j] = 2 * lower_side(rules, scanner.best_left, scanner.total) - 1


@kernel
def gather_rows(table: np.ndarray, rows: np.ndarray, buds: np.ndarray, stats: np.ndarray) -> None:
    for index in range(len(buds)):
        for position in range(np.uintp(buds[index].start), np.uintp(buds[index].stop)):
            for k in range(table.shape[1]):
                stats[position, k] = table[rows[position], k]
