"""Choosing each open node's primary split, and finding the side to which it sends each row."""

from typing import Any

import numpy as np

from .._jit.compilation import helper, inlined, kernel, unrolled
from .._jit.simd.indexes import fill_range
from .._jit.simd.memory import prefetch
from .routing import side_of
from .search.scan import count_present
from .state import Growth
from .tree import LEFT, RIGHT, STAY, TOLERANCE, Reason

ROWS_AHEAD = 16  # A row's value is fetched so many rows early, to have arrived when it is needed.
_SPLIT = int(Reason.SPLIT)

# By side. Multiplying by these saves a branch, which could not be predicted.
_IS_LEFT = np.array([1.0, 0.0, 0.0])
_IS_RIGHT = np.array([0.0, 1.0, 0.0])


@kernel
def keep_primaries(growth: Growth) -> bool:
    """Store each open node's primary split and competitors, and write `frontier.sides`.

    A node without a split gets `may_split` False. Returns whether any node needs surrogates. A full
    tree needs them at every split; a fold's only where a row is left undecided.
    """
    frontier = growth.frontier
    rules = growth.rules
    needs_surrogates = False
    for index in range(frontier.n_nodes):
        open_node = frontier.nodes[index]
        node = growth.store.nodes[open_node.node]
        tree = growth.trees[open_node.tree]
        if open_node.depth == 0:
            candidates = frontier.candidates[index]
            for slot in range(len(candidates)):
                tree.min_improve = max(tree.min_improve, TOLERANCE * candidates[slot].improve)

        node.first_split = growth.store.n_splits
        limit = frontier.max_kept[open_node.tree]
        n_kept = keep_best(growth, index, limit, tree.min_improve, frontier.costs)
        if n_kept == 0:
            open_node.may_split = False
            continue
        node.reason = _SPLIT
        node.ncompete = n_kept - 1

        has_undecided = _apply_primary(growth, open_node, growth.store.splits[node.first_split])
        node.fallback = _heavier_side(open_node) if rules.usesurrogate == 2 else STAY
        is_wanted = rules.is_full[open_node.tree] and node.n >= rules.min_rows_for_surrogates
        is_needed = rules.usesurrogate > 0 and has_undecided
        if rules.maxsurrogate > 0 and (is_wanted or is_needed):
            open_node.needs_surrogates = True
            needs_surrogates = True
    return needs_surrogates


@helper
def keep_best(growth: Growth, index: int, limit: int, min_improve: float, costs: np.ndarray) -> int:
    """Append to the store up to `limit` of an open node's candidates, best first.

    Each must improve by more than `min_improve`. It is then divided by its predictor's cost, unless
    `costs` is empty. Of two that tie, the earlier wins. Returns how many were appended.
    """
    store = growth.store
    candidates = growth.frontier.candidates[index]
    best = store.splits[store.n_splits :]
    n_kept = 0
    for slot in range(len(candidates)):
        split = candidates[slot]
        if split.improve <= min_improve:
            continue
        if len(costs):
            split.improve /= costs[split.var]
        rank = n_kept
        while rank > 0 and split.improve * (1 - TOLERANCE) > best[rank - 1].improve:
            rank -= 1
        if rank < limit:
            n_kept = min(n_kept + 1, limit)
            best[rank + 1 : n_kept] = best[rank:]
            best[rank] = split
    for rank in range(n_kept):
        split = best[rank]
        levels = growth.frontier.candidate_levels[split.first_level :]
        store.levels[store.n_levels : store.n_levels + split.level_count] = levels
        split.first_level = store.n_levels
        store.n_levels += split.level_count
    store.n_splits += n_kept
    return n_kept


@inlined
def _heavier_side(open_node: Any) -> int:
    """The side to which the primary sends more weight, or STAY if they tie."""
    left = open_node.left_weight
    right = open_node.right_weight
    if abs(left - right) <= TOLERANCE * max(left, right):
        return STAY
    return LEFT if left > right else RIGHT


@helper
def _apply_primary(growth: Growth, open_node: Any, split: Any) -> bool:
    """Write the side of each of a node's rows, held-out ones too, and count and weigh the sides.

    Returns whether the split leaves any row undecided.
    """
    columns = growth.frontier.columns
    variable = columns.variables[split.var]
    n_rows = open_node.stop - open_node.start
    # Where bins are fewer than rows, the split is asked about each bin once.
    sides_of_bins = growth.sides_of_bins[:0]
    if variable.bins <= min(n_rows, len(growth.sides_of_bins)):
        sides_of_bins = growth.sides_of_bins[: variable.bins]
        values = columns.bin_values[variable.first_value :]
        for bin_index in range(variable.bins):
            sides_of_bins[bin_index] = side_of(split, growth.store.levels, values[bin_index])

    if variable.bins:
        n_left, n_right = _write_sides(
            growth, split, sides_of_bins, open_node.start, open_node.stop
        )
    else:
        n_left, n_right = _write_sides_in_order(growth, split, open_node.start, open_node.stop)
    n_held_left, n_held_right = _write_sides(
        growth, split, sides_of_bins, open_node.held_start, open_node.held_stop
    )
    open_node.primary = split.var
    open_node.n_left = n_left
    open_node.n_right = n_right
    open_node.n_held_left = n_held_left
    open_node.n_held_right = n_held_right
    _weigh_sides(growth, open_node)
    n_held = open_node.held_stop - open_node.held_start
    return n_left + n_right < n_rows or n_held_left + n_held_right < n_held


@helper
@unrolled
def _write_sides(
    growth: Growth, split: Any, sides_of_bins: np.ndarray, start: int, stop: int
) -> tuple[int, int]:
    """Write the sides of a range of positions. Returns how many go left, and how many right.

    `sides_of_bins` is empty, or has the side of each bin of the split's predictor.
    """
    frontier = growth.frontier
    rows = frontier.rows[start:stop]
    sides = frontier.sides[start:stop]
    n_left = 0
    n_right = 0
    if len(sides_of_bins):
        bins = frontier.columns.encoded[split.var]
        for i in range(len(rows)):
            side = sides_of_bins[bins[rows[i]]]
            sides[i] = side
            n_left += side == LEFT
            n_right += side == RIGHT
    else:
        values = frontier.columns.x[split.var]
        levels = growth.store.levels
        for i in range(len(rows)):
            prefetch(values, rows[min(i + ROWS_AHEAD, len(rows) - 1)])
            side = side_of(split, levels, values[rows[i]])
            sides[i] = side
            n_left += side == LEFT
            n_right += side == RIGHT
    return n_left, n_right


@inlined
def _write_sides_in_order(growth: Growth, split: Any, start: int, stop: int) -> tuple[int, int]:
    """`_write_sides` for a sorted predictor, of whose values a binary search reads only a few."""
    frontier = growth.frontier
    variable = frontier.columns.variables[split.var]
    values = frontier.columns.x[split.var]
    order = frontier.order[variable.sorted_index][start:stop]
    n_present = count_present(variable, values, frontier.rows, order)
    n_low = 0
    high = n_present
    while n_low < high:
        middle = (n_low + high) >> 1
        value = values[frontier.rows[order[middle]]]
        if side_of(split, growth.store.levels, value) == split.low_side:
            n_low = middle + 1
        else:
            high = middle

    # Scattered writes are slow, so all the rows get the commoner side, and the rest are mended.
    if 2 * n_low > n_present:
        common_side = split.low_side
        others = order[n_low:n_present]
    else:
        common_side = 1 - split.low_side
        others = order[:n_low]
    fill_range(frontier.sides, start, len(order), common_side, 0)
    for i in range(len(others)):
        frontier.sides[others[i]] = 1 - common_side
    for i in range(n_present, len(order)):
        frontier.sides[order[i]] = STAY
    n_left = n_low if split.low_side == LEFT else n_present - n_low
    return n_left, n_present - n_left


@inlined
def _weigh_sides(growth: Growth, open_node: Any) -> None:
    """Set an open node's `left_weight` and `right_weight`."""
    weights = growth.rules.weights
    if len(weights) == 0:
        open_node.left_weight = open_node.n_left
        open_node.right_weight = open_node.n_right
        return
    frontier = growth.frontier
    left = 0.0
    right = 0.0
    for position in range(open_node.start, open_node.stop):
        weight = weights[frontier.rows[position]]
        left += weight * _IS_LEFT[frontier.sides[position]]
        right += weight * _IS_RIGHT[frontier.sides[position]]
    open_node.left_weight = left
    open_node.right_weight = right
