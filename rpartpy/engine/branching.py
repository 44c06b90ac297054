"""The steps that turn a level of open nodes into the next. `weights` is empty if they are all 1."""

from typing import Any

import numpy as np

from .frontier import HeldOutRows
from .routing import child_for, side_of, side_without_primary
from .simd.compilation import inlined, kernel
from .simd.memory import prefetch
from .tree import LEFT, NONE, RIGHT, STAY, TOLERANCE, Reason, Tables

_AHEAD = 16  # rows to look ahead, so that their values have arrived from memory when needed
_PURE, _TOO_FEW_ROWS = int(Reason.PURE), int(Reason.TOO_FEW_ROWS)
_AT_MAXDEPTH, _BELOW_CP = int(Reason.AT_MAXDEPTH), int(Reason.BELOW_CP)
_NO_VALID_SPLIT, _SPLIT = int(Reason.NO_VALID_SPLIT), int(Reason.SPLIT)


@kernel
def record_nodes(
    open_nodes: np.ndarray,
    risks: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    alphas: np.ndarray,
    cp: float,
    minsplit: int,
    is_deepest: bool,
    nodes: np.ndarray,
    searchable: np.ndarray,
) -> tuple[int, int]:
    """Enter the open nodes as leaves, and list those worth a search. Returns nodes and rows."""
    count = size = 0
    for index in range(len(open_nodes)):
        open_node, risk = open_nodes[index], risks[index]
        own = rows[open_node.start : open_node.stop]
        weight = 0.0 if len(weights) else len(own) + 0.0
        for position in range(len(own) if len(weights) else 0):
            weight += weights[own[position]]
        if alphas[open_node.tree] != alphas[open_node.tree]:
            alphas[open_node.tree] = cp * risk
        node, alpha = nodes[open_node.node], alphas[open_node.tree]
        node.number, node.n, node.weight, node.risk = open_node.number, len(own), weight, risk
        node.left = node.right = NONE
        if open_node.number > 1 and open_node.number & 1:
            # The most that R can allow a right child, whatever its sibling goes on to achieve.
            above = nodes[node.parent].risk
            open_node.bound = min(open_node.bound, max(above / 2, above - risks[index - 1]) - alpha)
        node.complexity, open_node.bound = alpha, min(risk, open_node.bound)
        if len(own) < minsplit:
            node.reason = _TOO_FEW_ROWS
        elif is_deepest:
            node.reason = _AT_MAXDEPTH
        elif open_node.bound <= alpha + TOLERANCE * risk:
            node.reason = _BELOW_CP
        else:
            node.reason, open_node.may_split = _NO_VALID_SPLIT, True
            searchable[count] = open_node
            count += 1
            size += len(own)
        if risk == 0:
            node.reason = _PURE
    return count, size


@inlined
def _take_sides(
    split: Any,
    levels: np.ndarray,
    values: np.ndarray,
    level_count: int,
    rows: np.ndarray,
    table: np.ndarray,
    sides: np.ndarray,
) -> None:
    """A factor of few levels is asked about each level once, and not about each row."""
    is_tabled, last = 0 < level_count <= min(len(rows), len(table)), len(rows) - 1
    for code in range(level_count if is_tabled else 0):
        table[code] = side_of(split, levels, code + 0.0)
    for position in range(len(rows)):
        prefetch(values, rows[np.uintp(min(position + _AHEAD, last))])
        value = values[rows[position]]
        is_known = is_tabled and value == value
        sides[position] = table[np.uint32(value)] if is_known else side_of(split, levels, value)


@kernel
def apply_primaries(
    open_nodes: np.ndarray,
    tables: Tables,
    x: np.ndarray,
    variables: np.ndarray,
    rows: np.ndarray,
    sides: np.ndarray,
    weights: np.ndarray,
    held_out: HeldOutRows,
    is_detailed: np.ndarray,
    usesurrogate: int,
    table: np.ndarray,
    wanting: np.ndarray,
) -> tuple[int, int]:
    """Move the open nodes that found a split to the front, and send their rows by it.

    Lists in `wanting` those that need surrogates: all of a detailed tree, and otherwise those
    where a row, held out or not, is left undecided. Returns the lengths of both lists.
    """
    nodes, splits, levels = tables
    count, wanted, is_doubtful = 0, 0, False
    for index in range(len(open_nodes)):
        if not open_nodes[index].may_split:
            continue
        open_nodes[count] = open_nodes[index]
        open_node, count = open_nodes[count], count + 1
        node = nodes[open_node.node]
        split = splits[node.first_split]
        values, own_rows, own_sides = (
            x[split.var],
            rows[open_node.start : open_node.stop],
            sides[open_node.start :],
        )
        _take_sides(split, levels, values, variables[split.var].levels, own_rows, table, own_sides)
        # In arithmetic, and apart from that loop: otherwise the compiler branches on the side.
        rights = undecided = 0
        for position in range(len(own_rows)):
            rights = rights + (own_sides[position] & 1)
            undecided = undecided + (own_sides[position] >> 1)
        open_node.lefts, open_node.rights = len(own_rows) - rights - undecided, rights
        left, right = (0.0, 0.0) if len(weights) else (open_node.lefts + 0.0, rights + 0.0)
        for position in range(len(own_rows) if len(weights) else 0):
            side, weight = own_sides[position], weights[own_rows[position]]
            left, right = left + weight * (2 - side >> 1), right + weight * (side & 1)
        is_tied = abs(left - right) <= TOLERANCE * max(left, right)
        node.fallback = STAY if usesurrogate < 2 or is_tied else LEFT if left > right else RIGHT
        node.reason, node.nrouting, open_node.primary = _SPLIT, undecided > 0, split.var
        may_lack = (
            variables[split.var].has_missing or split.level_count < variables[split.var].levels
        )
        is_doubtful |= may_lack and not undecided
    for held in range(len(held_out.rows) if usesurrogate and is_doubtful else 0):
        node = nodes[held_out.nodes[held]]
        if node.reason == _SPLIT and node.left == NONE and not node.nrouting:
            split = splits[node.first_split]
            node.nrouting = side_of(split, levels, x[split.var, held_out.rows[held]]) == STAY
    for index in range(count):
        if is_detailed[open_nodes[index].tree] or (
            usesurrogate and nodes[open_nodes[index].node].nrouting
        ):
            wanting[wanted] = open_nodes[index]
            wanted += 1
    return count, wanted


@kernel
def divide(
    open_nodes: np.ndarray,
    tables: Tables,
    node_count: int,
    x: np.ndarray,
    rows: np.ndarray,
    sides: np.ndarray,
    moved: np.ndarray,
    held_out: HeldOutRows,
    alphas: np.ndarray,
    usesurrogate: int,
    spare: np.ndarray,
    children: np.ndarray,
) -> None:
    """Place the undecided rows, and move all rows into two children for each open node."""
    nodes, splits, levels = tables
    for index in range(len(open_nodes)):
        open_node = open_nodes[index]
        node, start = nodes[open_node.node], np.intp(open_node.start)
        node.nrouting = node.nsurrogate if usesurrogate else 0
        own_rows, own_sides, own_moved = rows[start : open_node.stop], sides[start:], moved[start:]
        doubtful = len(own_rows) if open_node.lefts + open_node.rights < len(own_rows) else 0
        standby = x[splits[node.first_surrogate].var]
        for position in range(doubtful):
            ahead = min(position + 4 * _AHEAD, doubtful - 1)
            prefetch(standby, own_rows[ahead] * (own_sides[ahead] >> 1))
            if own_sides[position] == STAY:
                side, surrogate = side_without_primary(
                    node, splits, levels, x, np.intp(own_rows[position])
                )
                own_sides[position] = side
                open_node.lefts = open_node.lefts + (side == LEFT)
                open_node.rights = open_node.rights + (side == RIGHT)
                if surrogate != NONE:
                    splits[surrogate].count += 1
        middle, end = start + open_node.lefts, start + open_node.lefts + open_node.rights
        for side in range(2):
            child = children[2 * index + side]
            child.number, child.tree = 2 * open_node.number + side, open_node.tree
            child.node, child.bound = (
                node_count + 2 * index + side,
                open_node.bound - alphas[open_node.tree],
            )
            child.start, child.stop = (middle, end) if side else (start, middle)
            nodes[child.node].parent = open_node.node
        node.left, node.right = node_count + 2 * index, node_count + 2 * index + 1
        # Each row is written to both sides and kept by one. One that stays moves past them both.
        lefts = rights = np.uintp(0)
        for position in range(len(own_rows)):
            side = own_sides[position]
            own_rows[lefts] = spare[rights] = own_rows[position]
            target = start + np.intp(lefts) if side == LEFT else middle + np.intp(rights)
            own_moved[position] = target + (side >> 1) * open_node.rights
            lefts, rights = lefts + np.uintp(side == LEFT), rights + np.uintp(side & 1)
        own_rows = rows[middle:end]
        for position in range(len(own_rows)):
            own_rows[position] = spare[position]
    for held in range(len(held_out.rows)):
        ahead = min(held + _AHEAD, len(held_out.rows) - 1)
        prefetch(x[splits[nodes[held_out.nodes[ahead]].first_split].var], held_out.rows[ahead])
        node = nodes[held_out.nodes[held]]
        if node.left >= node_count:
            child = child_for(node, splits, levels, x, held_out.rows[held])
            held_out.nodes[held] = max(child, held_out.nodes[held])
