"""The start of a tree: put its rows in the frontier, in the order of each sorted predictor."""

import numpy as np

from .._jit.compilation import helper, inlined, kernel
from .._jit.indexes import store_run
from .growth import Growth, Share, add_node
from .tree import NONE
from .workers import BEFORE, SHARED

_BLOCK = 256
LEAST_SPARE = 2 * _BLOCK


@kernel
def count_rows(copies: np.ndarray, is_detailed: np.ndarray) -> tuple[int, int, int]:
    """The most rows that one tree holds, the most that one holds out, and all that are held out."""
    most = most_held = all_held = 0
    for tree in range(len(copies)):
        size = absent = 0
        for row in range(copies.shape[1]):
            size, absent = size + copies[tree, row], absent + (copies[tree, row] == 0)
        held = 0 if is_detailed[tree] else absent
        most, most_held, all_held = max(most, size), max(most_held, held), all_held + held
    return most, most_held, all_held


@helper
def plant(own: Share, parts: int, share: int, shares: int) -> None:
    """Make roots of the next trees."""
    growth, columns, order = own.growth, own.growth.level.columns, own.growth.level.frontier.order
    if parts & BEFORE:
        _place_rows(growth)
    for place in range(share, len(order) if parts & SHARED else 0, shares):
        _filter_order(growth, columns.encoded[columns.sorted_vars[place]], order[place], own.spare)


@inlined
def _place_rows(growth: Growth) -> None:
    """Each row is written several times and kept as often as it is held, which saves a branch."""
    rules, store, frontier = growth.rules, growth.store, growth.level.frontier
    rows, position, held = frontier.rows, 0, frontier.order.shape[1]
    count = growth.abreast if growth.first_tree else growth.first_abreast
    count = min(count, len(growth.trees) - growth.first_tree)
    growth.tree_count, growth.child_count, growth.first_node = count, count, store.node_count
    growth.children[:count] = 0
    for index in range(count):
        root, tree = growth.children[index], growth.first_tree + index
        copies, holds_out = rules.copies[tree], not rules.is_detailed[tree]
        firsts = growth.firsts[min(index, len(growth.firsts) - 1)]
        root.number, root.bound, root.tree = 1, np.inf, tree
        root.node, root.start, root.held_start = add_node(store, NONE), position, held
        for row in range(len(copies)):
            times = copies[row]
            firsts[row], rows[held] = position, row
            store_run(rows, position, times, row, np.int64(0))
            position, held = position + times, held + (holds_out & (times == 0))
        firsts[len(copies)], root.stop, root.held_stop = position, position, held
        own, listed = growth.trees[tree], store.held_rows[store.held_count :]
        own.first_held, own.held_count, own.floor = store.held_count, held - root.held_start, 0.0
        for at in range(own.held_count):
            listed[at] = rows[root.held_start + at]
        store.held_count += own.held_count
    growth.level.size = position


@inlined
def _filter_order(
    growth: Growth, presorted: np.ndarray, order: np.ndarray, spans: np.ndarray
) -> None:
    filled = 0
    for index in range(growth.tree_count):
        firsts = growth.firsts[index]
        for begin in range(0, len(presorted), _BLOCK):
            # A block's scattered reads come first, so that they wait for memory together.
            block = presorted[begin : begin + _BLOCK]
            for at in range(len(block)):
                spans[2 * at], spans[2 * at + 1] = firsts[block[at]], firsts[block[at] + 1]
            for at in range(len(block)):
                first, count = spans[2 * at], spans[2 * at + 1] - spans[2 * at]
                store_run(order, filled, count, first, np.int64(1))
                filled += count
