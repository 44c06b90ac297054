"""The compiled search of every predictor, for any criterion over additive statistics."""

from typing import Any

import numpy as np

from ..._jit.compilation import helper, inlined, kernel
from ..._jit.lanes import maximum, where_at_least
from ..._jit.memory import load_four, store_four
from ..._jit.structs import Floats, Indexes, Struct
from ..tree import NONE, TOLERANCE
from ..workers import BEFORE, SHARED
from .groups import (
    STEP,
    add_groups,
    add_rows,
    bins_of,
    clear_groups,
    cuts_allowed,
    list_groups,
    next_chunk,
    record_levels,
)
from .plans import Search, kept_histogram, plan_search
from .scan import (
    SPARE,
    TOTAL,
    Scanner,
    best_cut,
    compiled_cut_between,
    count_present,
    dot,
    lower_side,
)
from .statistics import add_up
from .subsets import Subsets, best_subset

_SMALLEST = 5e-324


class Share(Struct):
    """One thread's part in a search."""

    search: Search
    room: Subsets
    # The node's highest improvement so far, and then its best ones after costs, descending.
    leaders: Floats
    weighted: Indexes  # an order without the rows that weigh nothing


@kernel
def search_nodes(own: Share, parts: int, share: int, shares: int) -> None:
    """Search one share of each node's predictors."""
    _search_nodes(own, parts, share, shares, None)


@kernel
def search_nodes_of_many_levels(own: Share, parts: int, share: int, shares: int) -> None:
    """The same, where a factor may have too many levels to try in full: see `best_subset`."""
    _search_nodes(own, parts, share, shares, True)


@inlined
def _search_nodes(
    own: Share, parts: int, share: int, shares: int, many_levels: bool | None
) -> None:
    search, groups = own.search, own.room.groups
    level, variables = search.level, search.level.columns.variables
    if parts & BEFORE:
        plan_search(search)
    for turn in range(level.count if parts & SHARED else 0):
        index = search.plans[turn].turn
        open_node, plan = level.open_nodes[index], search.plans[index]
        candidates, rows = search.found.splits[index], level.frontier.rows
        own_rows = rows[open_node.start : open_node.stop]
        own.leaders[: search.request.wanted[open_node.tree] + 1] = 0
        # First come the binned predictors that kept histograms cover, and then the other ones.
        for sweep in range(level.columns.kept_bins == 0, 2):
            is_kept, slot = sweep == 0, share
            in_place = is_kept and open_node.histogram != 0
            histogram = kept_histogram(level, open_node.histogram) if in_place else groups.scratch
            while slot < len(candidates) and not level.halt[0]:
                count, slot = next_chunk(groups, candidates, slot, shares, is_kept, in_place)
                start, stop, sign = open_node.start, open_node.stop, 1.0
                if in_place and plan.inherits:
                    start, sign = open_node.sibling_start, -1.0
                    stop = open_node.sibling_stop if plan.removes_sibling else start
                if count and stop > start:
                    add_rows(groups, count, histogram, search.stats, rows[start:stop], start, sign)
                for member in range(count):
                    split = candidates[groups.members[member].slot]
                    sums = bins_of(groups, member, histogram, variables[split.var])
                    bins = list_groups(groups, sums, np.int64(split.var), own_rows)
                    if is_kept and plan.heir:
                        heirs = kept_histogram(level, plan.heir)[variables[split.var].first_bin :]
                        _subtract_groups(sums, bins, heirs)
                    if in_place and plan.inherits and not search.is_exact:
                        _mend_signs(sums, bins, search.totals[index], search.masses[index])
                    if len(bins) > 1:
                        _search_groups(own, index, sums, bins, split, many_levels)
                    if not in_place:
                        clear_groups(sums, bins)
        for slot in range(share, len(candidates) if len(level.frontier.order) else 0, shares):
            if not variables[candidates[slot].var].bins and not level.halt[0]:
                _search_order(own, index, candidates[slot])


@inlined
def _subtract_groups(sums: np.ndarray, bins: np.ndarray, target: np.ndarray) -> None:
    for first in range(0, sums.shape[1], STEP):
        for group in range(len(bins)):
            at = bins[group] * sums.shape[1] + first
            store_four(target, at, load_four(target, at) - load_four(sums, at))


@inlined
def _mend_signs(sums: np.ndarray, bins: np.ndarray, total: np.ndarray, mass: np.ndarray) -> None:
    """Subtraction must not leave a negative sum of a statistic that is never negative."""
    for first in range(0, sums.shape[1], STEP):
        lowest = where_at_least(
            load_four(mass, first) - load_four(total, first), _SMALLEST, -np.inf
        )
        for group in range(len(bins)):
            at = bins[group] * sums.shape[1] + first
            store_four(sums, at, maximum(load_four(sums, at), lowest))


@inlined
def rounding_floor(scanner: Scanner) -> float:
    """A gain of at most this is rounding error."""
    return scanner.scorer.floor + dot(scanner.scorer.noise, scanner.vectors[TOTAL])


@inlined
def _score_to_beat(own: Share, index: int, split: Any) -> float:
    """Only a split that could be kept, or could set a root's floor, is worth finding."""
    search = own.search
    last_kept = own.leaders[search.request.wanted[search.level.open_nodes[index].tree]]
    bar = min(last_kept * search.request.costs[split.var], own.leaders[0]) * (1 - 4 * TOLERANCE)
    return max(bar, rounding_floor(own.room.scanner)) * search.plans[index].unit


@inlined
def _admit(own: Share, index: int, split: Any, score: float) -> None:
    """Give a split its improvement, and enter that among the node's best so far."""
    search, leaders = own.search, own.leaders
    split.improve = score / search.plans[index].unit
    leaders[0] = max(leaders[0], split.improve)
    score = split.improve / search.request.costs[split.var]
    for rank in range(1, search.request.wanted[search.level.open_nodes[index].tree] + 1):
        leaders[rank], score = max(leaders[rank], score), min(leaders[rank], score)


@inlined
def _search_groups(
    own: Share, index: int, sums: np.ndarray, bins: np.ndarray, split: Any, many_levels: bool | None
) -> None:
    room, scanner, groups = own.room, own.room.scanner, own.room.groups
    variable = groups.columns.variables[split.var]
    split.count = add_groups(sums, bins, scanner.vectors[TOTAL])
    floor = _score_to_beat(own, index, split)
    if variable.levels and len(bins) > 2:
        if many_levels is not None:  # Its search climbs from a start that may itself fall short.
            floor = rounding_floor(scanner) * own.search.plans[index].unit
        score = best_subset(room, sums, bins, floor, many_levels)
        if not score:
            return
    else:
        allowed, values = cuts_allowed(sums, bins, room.minbucket), groups.columns.bin_values
        at, score = best_cut(
            scanner, scanner.scorer.dense, sums, bins, allowed, floor, values[:0], bins
        )
        if at == NONE:
            return
        side, values = lower_side(scanner), values[variable.first_value :]
        groups.sides[0], groups.sides[1] = side, 1 - side
        if not variable.levels:
            low, high, split.low_side = values[bins[at]], values[bins[at + 1]], side
            split.cut = compiled_cut_between(low, high, variable.is_ordered)
    if variable.levels:
        record_levels(groups, bins, split, own.search.found.pool)
    _admit(own, index, split, score)


@helper
def _search_order(own: Share, index: int, split: Any) -> None:
    search, scanner = own.search, own.room.scanner
    level, stats, least = search.level, search.stats, own.room.minbucket
    open_node, variable = level.open_nodes[index], level.columns.variables[split.var]
    values, rows = level.columns.x[split.var], level.frontier.rows
    order = level.frontier.order[variable.place][open_node.start : open_node.stop]
    if len(stats.weights):
        count = 0
        for at in range(len(order)):
            own.weighted[count] = order[at]
            count += stats.weights[rows[order[at]]] > 0
        order = own.weighted[:count]
    split.count = count = count_present(variable, values, rows, order)
    # The sums over the rows that have the predictor, by way of the others if those are fewer.
    total, subtracts = scanner.vectors[TOTAL], 2 * count > len(order)
    summed = order[count:] if subtracts else order[:count]
    add_up(stats.form, stats.values, summed, total, scanner.vectors[SPARE])
    for k in range(stats.form.width if subtracts else 0):
        total[k] = search.totals[index, k] - total[k]
    allowed, floor = (least - 1, count - least - 1), _score_to_beat(own, index, split)
    at, score = best_cut(scanner, stats.form, stats.values, order, allowed, floor, values, rows)
    if at != NONE:
        low, high = values[rows[order[at]]], values[rows[order[at + 1]]]
        split.cut = compiled_cut_between(low, high, variable.is_ordered)
        split.low_side = lower_side(scanner)
        _admit(own, index, split, score)
