"""The splits that best mimic a primary split, for the rows that it cannot place.

This is the scan of an ordinary search, with the primary's side as a class. A row that lacks the
primary, or weighs nothing, counts 1 in a third class: it places cuts, but agrees with neither.
"""

from typing import Any

import numpy as np

from .candidates import Candidates
from .columns import CHUNK, Columns
from .compilation import helper, inlined, kernel
from .criterion import Criterion
from .frontier import Frontier
from .groups import (
    Groups,
    count_present,
    cuts_allowed,
    fill_histogram,
    group_bins,
    group_runs,
    make_groups,
    record_levels,
    sum_node,
    sum_present,
    total_of_groups,
)
from .lanes import Lanes, maximum
from .routing import side_of
from .scan import Scanner, best_cut, compiled_cut_between, make_scanner
from .tree import LEFT, NONE, RIGHT, STAY, TOLERANCE
from .workers import Workers

_LEAST_ROWS = 2


@Criterion
def agreement(left: np.ndarray, total: np.ndarray, weight: float, parms: Any) -> Lanes:
    lead = left[LEFT] - left[RIGHT]
    return maximum(total[RIGHT] + lead, total[LEFT] - lead)


def find_surrogates(
    columns: Columns,
    frontier: Frontier,
    buds: np.ndarray,
    primaries: np.ndarray,
    weights: np.ndarray,
    style: int,
    room: tuple[int, int],
    found: Candidates,
    workers: Workers,
) -> None:
    """Fill in each bud's best surrogate on each predictor but that of its primary."""
    stats = np.empty((len(frontier.rows), 2))
    size = _classify(frontier.rows, frontier.sides, buds, weights, stats)
    shares, address = workers.shares(size * len(columns.x)), agreement()

    def search(share: int) -> None:
        space = make_scanner(address, weights[:0], 2), make_groups(*room, 3)
        task = (frontier.rows, frontier.order, buds, primaries, stats, style, share, shares)
        _search(columns, *task, *space, found)

    workers.run(search, range(shares))


@kernel
def _classify(
    rows: np.ndarray, sides: np.ndarray, buds: np.ndarray, weights: np.ndarray, stats: np.ndarray
) -> int:
    size = 0
    for index in range(len(buds)):
        size += buds[index].stop - buds[index].start
        for position in range(np.uintp(buds[index].start), np.uintp(buds[index].stop)):
            weight, side = weights[rows[position]], sides[position]
            is_counted = weight > 0 and side != STAY
            stats[position, 0] = side if is_counted else STAY
            stats[position, 1] = weight if is_counted else 1.0
    return size


@kernel
def _search(
    columns: Columns,
    rows: np.ndarray,
    orders: np.ndarray,
    buds: np.ndarray,
    primaries: np.ndarray,
    stats: np.ndarray,
    style: int,
    share: int,
    shares: int,
    scanner: Scanner,
    groups: Groups,
    found: Candidates,
) -> None:
    one_hot = np.bool_(True)
    for index in range(len(buds)):
        start, stop = np.intp(buds[index].start), np.intp(buds[index].stop)
        own_rows, own_stats = rows[start:stop], stats[start:stop]
        sum_node(groups, stats, one_hot, start, stop)
        for place in range(share, len(columns.sorted_vars), shares):
            var = columns.sorted_vars[place]
            variable, values, split = (
                columns.variables[var],
                columns.x[var],
                found.splits[index, var],
            )
            split.var, order = var, orders[place, start:stop]
            present = count_present(variable, values, rows, order)
            if variable.levels:
                count = group_runs(groups, stats, one_hot, values, rows, order[:present])
                _mimic_by_levels(scanner, groups, count, values, own_rows, own_stats, split, found)
            else:
                sums = groups.sums[0]
                sum_present(groups, stats, one_hot, order, present, sums)
                scanner.total[LEFT], scanner.total[RIGHT] = sums[LEFT], sums[RIGHT]
                order = order[:present]
                first, last = _second_counted(stats, order, 1), _second_counted(stats, order, -1)
                floor = _majority(scanner, groups, style)
                at, split.improve = best_cut(
                    scanner, stats, one_hot, order, first, last - 1, 0.0, floor, values, rows
                )
                if at != NONE:
                    low, high = values[rows[order[at]]], values[rows[order[at + 1]]]
                    _record_cut(scanner, low, high, variable, split)
            _rate(scanner, groups, style, split, primaries[index])
        for chunk in range(share, len(columns.codes), shares):
            members = columns.binned_vars[chunk * CHUNK : (chunk + 1) * CHUNK]
            codes, everyone = columns.codes[chunk], groups.values[:0]
            fill_histogram(
                groups, columns.variables, members, codes, own_stats, one_hot, own_rows, everyone
            )
            for member in range(len(members)):
                var = members[member]
                variable, split = columns.variables[var], found.splits[index, var]
                count = group_bins(groups, variable, columns.bin_values[chunk * CHUNK + member])
                split.var, values = var, columns.x[var]
                if variable.levels:
                    _mimic_by_levels(
                        scanner, groups, count, values, own_rows, own_stats, split, found
                    )
                else:
                    _mimic_by_bins(scanner, groups, count, rows, style, variable, split)
                _rate(scanner, groups, style, split, primaries[index])


@inlined
def _second_counted(stats: np.ndarray, order: np.ndarray, step: int) -> int:
    """The place of the second row that has a side, from the start or from the end."""
    at, seen = (-1 if step > 0 else len(order)), 0
    while seen < _LEAST_ROWS and 0 <= at + step < len(order):
        at += step
        seen += stats[order[at], 0] != STAY
    return max(at, 0)


@inlined
def _majority(scanner: Scanner, groups: Groups, style: int) -> float:
    """The weight that agrees if all rows go one way."""
    total = scanner.total if style else groups.node_total
    return max(total[LEFT], total[RIGHT])


@inlined
def _record_cut(scanner: Scanner, low: float, high: float, variable: Any, split: Any) -> None:
    lead = scanner.best_left[LEFT] - scanner.best_left[RIGHT]
    split.low_side = LEFT if 2 * lead > scanner.total[LEFT] - scanner.total[RIGHT] else RIGHT
    split.cut = compiled_cut_between(low, high, variable.is_ordered != 0)


@inlined
def _rate(scanner: Scanner, groups: Groups, style: int, split: Any, primary: int) -> None:
    """Turn the agreeing weight into `agree` and `adj`, or drop the split."""
    total = scanner.total if style else groups.node_total
    weight, majority = total[LEFT] + total[RIGHT], _majority(scanner, groups, style)
    split.adj = (split.improve - majority) / (weight - majority)
    is_useful = split.var != primary and split.adj > TOLERANCE
    is_useful &= split.improve * (1 - TOLERANCE) > majority
    split.improve = split.improve / weight if is_useful else 0.0


@inlined
def _mimic_by_bins(
    scanner: Scanner,
    groups: Groups,
    count: int,
    rows: np.ndarray,
    style: int,
    variable: Any,
    split: Any,
) -> None:
    total_of_groups(groups, count, scanner.total)
    for group in range(count):
        groups.sizes[group] -= np.intp(groups.sums[group, STAY])
    first, last = cuts_allowed(groups, count, np.intp(_LEAST_ROWS))
    floor, order, dense = _majority(scanner, groups, style), groups.order[:count], np.bool_(False)
    at, split.improve = best_cut(
        scanner, groups.sums, dense, order, first, last, 0.0, floor, groups.values[:0], rows
    )
    if at != NONE:
        _record_cut(scanner, groups.values[at], groups.values[at + 1], variable, split)


@helper
def _mimic_by_levels(
    scanner: Scanner,
    groups: Groups,
    count: int,
    values: np.ndarray,
    rows: np.ndarray,
    stats: np.ndarray,
    split: Any,
    found: Candidates,
) -> None:
    """Send each level where most of its weight went."""
    total, kept, agreeing = scanner.total, 0, 0.0
    total_of_groups(groups, count, total)
    heavier = LEFT if total[LEFT] * (1 - TOLERANCE) > total[RIGHT] else RIGHT
    for group in range(count):
        left, right = groups.sums[group, LEFT], groups.sums[group, RIGHT]
        if left + right > 0:
            is_tied = abs(left - right) <= TOLERANCE * max(left, right)
            groups.sides[kept] = heavier if is_tied else LEFT if left > right else RIGHT
            groups.values[kept] = groups.values[group]
            agreeing += max(left, right)
            kept += 1
    if agreeing * (1 - TOLERANCE) <= max(total[LEFT], total[RIGHT]):
        return
    record_levels(groups, kept, split, found.pool, found.cursors)
    # R wants two rows that disagree as well as two that agree, so it drops a perfect copy.
    agree = disagree = 0
    for position in range(len(rows)):
        side = side_of(split, found.pool, values[rows[position]])
        if side != STAY and stats[position, 0] != STAY:
            agree += side == stats[position, 0]
            disagree += side != stats[position, 0]
            if min(agree, disagree) >= _LEAST_ROWS:
                split.improve = agreeing
                return
