"""The end of a level: keep each node's best splits, and send its rows to two children."""

from typing import Any

import numpy as np

from .._jit.compilation import helper, inlined, unrolled
from .._jit.indexes import find_all, number_parts, partition, store_run
from .._jit.memory import prefetch
from .growth import Growth, Share, add_node
from .routing import side_of, side_without_primary
from .search.mimicry import classify_rows
from .search.scan import count_present
from .search.surrogates import find_surrogates
from .tree import LEFT, NONE, RIGHT, STAY, TOLERANCE, Reason
from .workers import AFTER, BEFORE, SHARED

_AHEAD = 16  # rows to look ahead, so that their values have arrived from memory when needed
_SPLIT = int(Reason.SPLIT)


@helper
def close_level(own: Share, parts: int, share: int, shares: int) -> None:
    """Split the open nodes that have a candidate."""
    if parts & BEFORE:
        _apply_primaries(own.growth)
        classify_rows(own.surrogates.mimicry, own.spare)
    if parts & SHARED:
        find_surrogates(own.surrogates, share, shares)
    if parts & AFTER:
        own.growth.child_count = _divide(own)


@helper
def _keep_best(growth: Growth, index: int, most: int, floor: float, costs: np.ndarray) -> int:
    """Append to the tree an open node's best candidates, best first. Returns their number.

    Each must improve by more than `floor`, and is divided by its cost, unless `costs` is empty.
    """
    candidates, store, kept = growth.found.splits[index], growth.store, 0
    best = store.splits[store.split_count :]
    for slot in range(len(candidates)):
        split = candidates[slot]
        if split.improve <= floor:
            continue
        split.improve /= costs[split.var] if len(costs) else 1.0
        rank = kept
        while rank and split.improve * (1 - TOLERANCE) > best[rank - 1].improve:
            rank -= 1
        if rank < most:
            kept = min(kept + 1, most)
            best[rank + 1 : kept] = best[rank:]
            best[rank] = split
    for rank in range(kept):
        split, first = best[rank], store.level_count
        store.levels[first : first + split.level_count] = growth.found.pool[split.first_level :]
        split.first_level, store.level_count = first, first + split.level_count
    store.split_count += kept
    return kept


@helper
def _apply_primaries(growth: Growth) -> None:
    """Keep each open node's primary split and competitors, and take the sides of its rows.

    A detailed tree needs surrogates at every split. Any other needs them only where the primary
    leaves a row undecided.
    """
    open_nodes = growth.level.open_nodes[: growth.level.count]
    for index in range(len(open_nodes)):
        open_node, candidates = open_nodes[index], growth.found.splits[index]
        node, tree = growth.store.nodes[open_node.node], growth.trees[open_node.tree]
        for slot in range(len(candidates) if open_node.number == 1 else 0):
            tree.floor = max(tree.floor, TOLERANCE * candidates[slot].improve)
        node.first_split, most = growth.store.split_count, growth.request.wanted[open_node.tree]
        kept = _keep_best(growth, index, most, tree.floor, growth.request.costs)
        open_node.may_split = kept > 0
        if not kept:
            continue
        node.reason, node.ncompete = _SPLIT, kept - 1
        is_decided = _ask_primary(growth, open_node, growth.store.splits[node.first_split])
        left, right = _weigh_sides(growth, open_node)
        is_tied = abs(left - right) <= TOLERANCE * max(left, right)
        heavier = LEFT if left > right else RIGHT
        node.fallback = STAY if growth.rules.usesurrogate < 2 or is_tied else heavier
        is_wanted = growth.rules.is_detailed[open_node.tree] or (
            growth.rules.usesurrogate and not is_decided
        )
        open_node.needs_surrogates = growth.rules.maxsurrogate and is_wanted


@helper
def _ask_primary(growth: Growth, open_node: Any, split: Any) -> bool:
    """Take the sides of a node's rows, held-out ones too. Returns whether each has a side."""
    columns, table = growth.level.columns, growth.sides_of_bins
    variable, size = columns.variables[split.var], open_node.stop - open_node.start
    # Where bins are fewer than rows, the split is asked about each bin once.
    table = table[: variable.bins if variable.bins <= min(size, len(table)) else 0]
    for code in range(len(table)):
        table[code] = side_of(
            split, growth.store.levels, columns.bin_values[variable.first_value + code]
        )
    open_node.primary = split.var
    if variable.bins:
        counts = _take_sides(growth, split, table, open_node.start, open_node.stop)
    else:
        counts = _take_sides_in_order(growth, split, open_node.start, open_node.stop)
    open_node.lefts, open_node.rights = counts
    open_node.held_lefts, open_node.held_rights = _take_sides(
        growth, split, table, open_node.held_start, open_node.held_stop
    )
    placed = open_node.lefts + open_node.rights + open_node.held_lefts + open_node.held_rights
    return placed == size + open_node.held_stop - open_node.held_start


@helper
@unrolled
def _take_sides(
    growth: Growth, split: Any, table: np.ndarray, start: int, stop: int
) -> tuple[int, int]:
    """Write the sides of a range of positions. Returns how many go left, and how many right."""
    columns, frontier = growth.level.columns, growth.level.frontier
    rows, sides = frontier.rows[start:stop], frontier.sides[start:stop]
    codes, values, levels = columns.encoded[split.var], columns.x[split.var], growth.store.levels
    rights = undecided = 0  # A side's low bit marks RIGHT, and its high bit STAY.
    if len(table):
        for at in range(len(rows)):
            side = sides[at] = table[codes[rows[at]]]
            rights, undecided = rights + (side & 1), undecided + (side >> 1)
    else:
        for at in range(len(rows)):
            prefetch(values, rows[min(at + _AHEAD, len(rows) - 1)])
            side = sides[at] = side_of(split, levels, values[rows[at]])
            rights, undecided = rights + (side & 1), undecided + (side >> 1)
    return len(rows) - rights - undecided, rights


@inlined
def _take_sides_in_order(growth: Growth, split: Any, start: int, stop: int) -> tuple[int, int]:
    """The same, where the rows are in the predictor's order, and so few values need be read."""
    columns, frontier = growth.level.columns, growth.level.frontier
    variable, values, rows = columns.variables[split.var], columns.x[split.var], frontier.rows
    order = frontier.order[variable.place][start:stop]
    present = count_present(variable, values, rows, order)
    lows, high = 0, present
    while lows < high:
        middle = (lows + high) >> 1
        is_low = side_of(split, growth.store.levels, values[rows[order[middle]]]) == split.low_side
        lows, high = (middle + 1, high) if is_low else (lows, middle)
    is_mostly_low = 2 * lows > present
    fewer, side = (
        order[lows:present] if is_mostly_low else order[:lows],
        split.low_side ^ is_mostly_low,
    )
    store_run(frontier.sides, start, len(order), 1 - side, np.int64(0))
    for at in range(len(fewer)):
        frontier.sides[fewer[at]] = side
    for at in range(present, len(order)):
        frontier.sides[order[at]] = STAY
    lefts = lows if split.low_side == LEFT else present - lows
    return lefts, present - lefts


@helper
def _weigh_sides(growth: Growth, open_node: Any) -> tuple[float, float]:
    weights, frontier, left, right = growth.rules.weights, growth.level.frontier, 0.0, 0.0
    if not len(weights):
        return float(open_node.lefts), float(open_node.rights)
    for position in range(open_node.start, open_node.stop):
        side, weight = frontier.sides[position], weights[frontier.rows[position]]
        # The factors are `side == LEFT` and `side == RIGHT`, in a form that needs no branch.
        left, right = left + weight * (2 - side >> 1), right + weight * (side & 1)
    return left, right


@helper
def _divide(own: Share) -> int:
    """Keep the surrogates, and give each node that has a split two children. Returns how many."""
    growth, open_nodes, count = own.growth, own.growth.level.open_nodes, 0
    for index in range(growth.level.count):
        parent = open_nodes[index]
        if not parent.may_split:
            continue
        node = growth.store.nodes[parent.node]
        if parent.needs_surrogates:
            node.first_surrogate, most = growth.store.split_count, growth.rules.maxsurrogate
            node.nsurrogate = _keep_best(
                growth, index, most, np.float64(0), growth.rules.weights[:0]
            )
            node.nrouting = node.nsurrogate if growth.rules.usesurrogate else 0
        start, held = parent.start, parent.held_start
        middle, stop = _send_rows(own, node, start, parent.stop, parent.lefts, parent.rights)
        held_middle, held_stop = _send_rows(
            own, node, held, parent.held_stop, parent.held_lefts, parent.held_rights
        )
        pair = growth.children[count : count + 2]
        pair[:], left, right = 0, pair[0], pair[1]
        left.start, left.stop, left.held_start, left.held_stop = start, middle, held, held_middle
        right.start, right.stop = middle, stop
        right.held_start, right.held_stop = held_middle, held_stop
        for side in range(2):
            child = pair[side]
            child.number, child.node = 2 * parent.number + side, add_node(growth.store, parent.node)
            child.tree, child.bound = parent.tree, parent.bound - growth.trees[parent.tree].alpha
            child.centre, child.scale, child.parent_stop = parent.centre, parent.scale, parent.stop
        heir, other = (left, right) if middle - start > stop - middle else (right, left)
        heir.histogram = parent.histogram
        if stop == parent.stop:  # Rows that stay at the parent could not be subtracted.
            heir.sibling_start, heir.sibling_stop = other.start, other.stop
        node.left, node.right, count = left.node, right.node, count + 2
    return count


@helper
def _send_rows(
    own: Share, node: Any, start: int, stop: int, lefts: int, rights: int
) -> tuple[int, int]:
    """Place the undecided rows of a range, and move its rows into two. Returns where those end."""
    store, frontier, x = own.growth.store, own.growth.level.frontier, own.growth.level.columns.x
    rows, sides = frontier.rows[start:stop], frontier.sides[start:stop]
    is_training = start < frontier.order.shape[1]  # Held-out rows lie beyond the orders.
    # The predictor that undecided rows will be asked about first, to fetch its values ahead.
    standby = x[store.splits[node.first_surrogate if node.nrouting else node.first_split].var]
    undecided = find_all(
        sides[: len(rows) * (lefts + rights < len(rows))], np.int64(STAY), own.spare
    )
    for rank in range(len(undecided)):
        prefetch(standby, rows[undecided[min(rank + _AHEAD, len(undecided) - 1)]])
        at = undecided[rank]
        side, surrogate = side_without_primary(node, store.splits, store.levels, x, rows[at])
        sides[at], lefts, rights = side, lefts + (side == LEFT), rights + (side == RIGHT)
        if is_training and surrogate != NONE:
            store.splits[surrogate].count += 1
    middle, end = start + lefts, start + lefts + rights
    if is_training and len(frontier.order):
        number_parts(sides, RIGHT, STAY, (start, middle, end), frontier.moved[start:])
    partition(rows, sides, np.int64(RIGHT), np.int64(STAY), own.spare)
    return middle, end
