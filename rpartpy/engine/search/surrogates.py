"""The splits that best mimic a primary split, for the rows that it cannot place.

A row's lead is its weight, signed by the side that the primary chose. One that lacks the primary,
or weighs nothing, has a lead of 0: it places cuts, but agrees with neither side. For grouping, the
side is a one-hot class, and such a row counts 1 in a third class.
"""

from typing import Any

import numpy as np

from ..columns import CHUNK, Columns, count_members, count_tasks, member_of
from ..frontier import Level
from ..routing import side_of
from ..simd.compilation import helper, inlined, kernel
from ..simd.memory import prefetch
from ..tree import LEFT, NONE, RIGHT, STAY, TOLERANCE
from .candidates import Candidates
from .groups import (
    Groups,
    count_present,
    cuts_allowed,
    fill_histogram,
    group_bins,
    group_runs,
    make_groups,
    record_levels,
    total_of_groups,
)
from .scan import compiled_cut_between, is_tied

_LEAST_ROWS = 2
_STRIDE = 16


def find_surrogates(level: Level, weights: np.ndarray, style: int, found: Candidates) -> None:
    """Fill in each open node's best surrogate on each predictor but that of its primary."""
    columns, frontier, open_nodes, _, scratch, workers = level
    leads, stats = np.empty(len(frontier.rows)), np.empty((len(frontier.rows), 2))
    totals = np.empty((len(open_nodes), 2))
    size, heaviest = _classify(
        frontier.rows, frontier.sides, open_nodes, weights, leads, stats, totals
    )
    shares = workers.shares(size * len(columns.x))

    def search(share: int) -> None:
        task = (
            frontier.rows,
            frontier.order,
            open_nodes,
            leads,
            stats,
            totals,
            heaviest,
            style,
        )
        _search(
            columns,
            *task,
            share,
            shares,
            scratch.keep(("surrogates", share), lambda: make_groups(scratch, 3)),
            found,
        )

    workers.run(search, range(shares))


@kernel
def _classify(
    rows: np.ndarray,
    sides: np.ndarray,
    open_nodes: np.ndarray,
    weights: np.ndarray,
    leads: np.ndarray,
    stats: np.ndarray,
    totals: np.ndarray,
) -> tuple[int, float]:
    size, heaviest = 0, 0.0
    for index in range(len(open_nodes)):
        size += open_nodes[index].stop - open_nodes[index].start
        weight_sum = lead_sum = 0.0
        for position in range(np.uintp(open_nodes[index].start), np.uintp(open_nodes[index].stop)):
            weight = weights[rows[position]]
            side = sides[position] if weight > 0 else STAY
            leads[position] = lead = weight * ((2 - side >> 1) - (side & 1))
            stats[position, 0], stats[position, 1] = side, abs(lead) + (side >> 1)
            heaviest = max(heaviest, weight)
            weight_sum, lead_sum = weight_sum + abs(lead), lead_sum + lead
        totals[index, LEFT], totals[index, RIGHT] = _by_side(weight_sum, lead_sum)
    return size, heaviest


@inlined
def _by_side(weight: float, lead: float) -> tuple[float, float]:
    return (weight + lead) / 2, (weight - lead) / 2


@kernel
def _search(
    columns: Columns,
    rows: np.ndarray,
    orders: np.ndarray,
    open_nodes: np.ndarray,
    leads: np.ndarray,
    stats: np.ndarray,
    totals: np.ndarray,
    heaviest: float,
    style: int,
    share: int,
    shares: int,
    groups: Groups,
    found: Candidates,
) -> None:
    one_hot, both, nothing = np.bool_(True), groups.node_total[:2], leads[:0]
    for index in range(len(open_nodes)):
        start, stop = np.intp(open_nodes[index].start), np.intp(open_nodes[index].stop)
        own_rows, own_stats = rows[start:stop], stats[start:stop]
        judged = both if style else totals[index]  # the weight that agreement is a share of
        for task in range(share, count_tasks(columns), shares):
            chunk = task - len(columns.sorted_vars)
            members = count_members(columns, chunk)
            if chunk >= 0:
                fill_histogram(
                    groups.histogram,
                    groups.sums.shape[1],
                    columns.codes[chunk],
                    members,
                    own_stats,
                    one_hot,
                    own_rows,
                    nothing,
                )
            for member in range(members):
                var = member_of(columns, chunk, member)
                variable = columns.variables[var]
                split = found.splits[index, var]
                values = columns.x[var]
                split.var, order = var, orders[task, start:stop] if chunk < 0 else groups.order
                if chunk >= 0:
                    count = group_bins(groups, variable, columns.bin_values[chunk * CHUNK + member])
                else:
                    count = count_present(variable, values, rows, order)
                    if variable.levels:
                        count = group_runs(groups, stats, one_hot, values, rows, order[:count])
                if var == open_nodes[index].primary:
                    continue
                if variable.levels:
                    _mimic_by_levels(groups, count, values, own_rows, own_stats, split, found)
                elif chunk >= 0:
                    first, last = _lead_by_group(groups, count, both)
                    at = _mimic_by_cut(
                        groups.keys, order, first, last, both, judged, np.inf, nothing, rows, split
                    )
                    if at != NONE:
                        low, high = groups.values[at], groups.values[at + 1]
                        split.cut = compiled_cut_between(low, high, variable.is_ordered != 0)
                else:
                    _subtract_rows(totals[index], leads, order[count:], both)
                    first, last = _counted_range(leads, order[:count])
                    at = _mimic_by_cut(
                        leads, order, first, last, both, judged, heaviest, values, rows, split
                    )
                    if at != NONE:
                        low, high = values[rows[order[at]]], values[rows[order[at + 1]]]
                        split.cut = compiled_cut_between(low, high, variable.is_ordered != 0)
                _rate(split, judged)


@inlined
def _subtract_rows(
    totals: np.ndarray, leads: np.ndarray, positions: np.ndarray, rest: np.ndarray
) -> None:
    weight = lead = 0.0
    for at in range(len(positions)):
        weight, lead = weight + abs(leads[positions[at]]), lead + leads[positions[at]]
    left, right = _by_side(weight, lead)
    rest[LEFT], rest[RIGHT] = totals[LEFT] - left, totals[RIGHT] - right


@inlined
def _lead_by_group(groups: Groups, count: int, both: np.ndarray) -> tuple[int, int]:
    """Put each group's lead in its key. Returns the first and last cuts that may be tried."""
    total_of_groups(groups, count, both)
    for group in range(count):
        groups.keys[group] = groups.sums[group, LEFT] - groups.sums[group, RIGHT]
        groups.sizes[group] -= np.intp(groups.sums[group, STAY])
    return cuts_allowed(groups, count, np.intp(_LEAST_ROWS))


@inlined
def _counted_range(leads: np.ndarray, order: np.ndarray) -> tuple[int, int]:
    """The first and last cuts that leave on each side two rows that have a lead."""
    first, seen = -1, 0
    while seen < _LEAST_ROWS and first < len(order) - 1:
        first += 1
        seen += leads[order[first]] != 0
    last, seen = len(order) - 1, 0
    while seen < _LEAST_ROWS and last >= 0:
        seen += leads[order[last]] != 0
        last -= 1
    return first, last


@inlined
def _rate(split: Any, judged: np.ndarray) -> None:
    """Turn the agreeing weight into `agree` and `adj`, or drop the split."""
    weight, majority = judged[LEFT] + judged[RIGHT], max(judged[LEFT], judged[RIGHT])
    split.adj = (split.improve - majority) / (weight - majority)
    is_useful = split.adj > TOLERANCE and split.improve * (1 - TOLERANCE) > majority
    split.improve = split.improve / weight if is_useful else 0.0


@helper
def _mimic_by_cut(
    leads: np.ndarray,
    order: np.ndarray,
    first: int,
    last: int,
    both: np.ndarray,
    judged: np.ndarray,
    heaviest: float,
    values: np.ndarray,
    rows: np.ndarray,
    split: Any,
) -> int:
    """Find the cut of most agreement: the running lead's extreme, above or below."""
    left, right, winner, lead = both[LEFT], both[RIGHT], NONE, 0.0
    bar = max(judged[LEFT], judged[RIGHT]) * (1 + TOLERANCE)
    if left + right <= bar:
        return NONE
    above, below, reach, at = bar - right, left - bar, _STRIDE * heaviest, -1
    while at < last:
        # Far from both bars, leads are added without a look at each, and without waiting in turn.
        while at + _STRIDE <= last and below + reach < lead < above - reach:
            prefetch(order, at + 1024)
            run, evens, odds = order[at + 1 :], 0.0, 0.0
            for step in range(0, _STRIDE, 2):
                evens, odds = evens + leads[run[step]], odds + leads[run[step + 1]]
            lead, at = lead + (evens + odds), at + _STRIDE
        if at == last:
            break
        at += 1
        lead += leads[order[at]]
        if below <= lead <= above or at < first:
            continue
        if len(values) and is_tied(values, rows, order, at):
            continue
        winner, split.low_side = at, LEFT if lead > above else RIGHT
        split.improve = max(right + lead, left - lead)
        bar = split.improve * (1 + TOLERANCE)
        above, below = bar - right, left - bar
    return winner


@inlined
def _mimic_by_levels(
    groups: Groups,
    count: int,
    values: np.ndarray,
    rows: np.ndarray,
    stats: np.ndarray,
    split: Any,
    found: Candidates,
) -> None:
    """Send each level where most of its weight went."""
    total, kept, agreeing = groups.node_total[:2], 0, 0.0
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
