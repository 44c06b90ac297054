"""The steps that turn a level of buds into the next. `weights` is empty if they are all 1."""

from typing import Any

import numpy as np

from .compilation import inlined, kernel
from .frontier import Guests
from .memory import prefetch
from .routing import child_for, side_of, side_without_primary
from .tree import LEFT, NONE, RIGHT, STAY, TOLERANCE, Reason, Tables

_AHEAD = 16  # rows to look ahead, so that their values have arrived from memory when needed
_PURE, _TOO_FEW_ROWS = int(Reason.PURE), int(Reason.TOO_FEW_ROWS)
_AT_MAXDEPTH, _BELOW_CP = int(Reason.AT_MAXDEPTH), int(Reason.BELOW_CP)
_NO_VALID_SPLIT, _SPLIT = int(Reason.NO_VALID_SPLIT), int(Reason.SPLIT)


@kernel
def record_nodes(
    buds: np.ndarray,
    risks: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    alphas: np.ndarray,
    cp: float,
    minsplit: int,
    is_deepest: bool,
    nodes: np.ndarray,
    open_buds: np.ndarray,
) -> tuple[int, int]:
    """Enter the buds as leaves, and list those worth a search. Returns their count and rows."""
    count = size = 0
    for index in range(len(buds)):
        bud, risk = buds[index], risks[index]
        own = rows[bud.start : bud.stop]
        weight = 0.0 if len(weights) else len(own) + 0.0
        for position in range(len(own) if len(weights) else 0):
            weight += weights[own[position]]
        if alphas[bud.tree] != alphas[bud.tree]:
            alphas[bud.tree] = cp * risk
        node, alpha = nodes[bud.node], alphas[bud.tree]
        node.number, node.n, node.weight, node.risk = bud.number, len(own), weight, risk
        node.left = node.right = NONE
        if bud.number > 1 and bud.number & 1:
            # The most that R can allow a right child, whatever its sibling goes on to achieve.
            above = nodes[node.parent].risk
            bud.bound = min(bud.bound, max(above / 2, above - risks[index - 1]) - alpha)
        node.complexity, bud.bound = alpha, min(risk, bud.bound)
        if len(own) < minsplit:
            node.reason = _TOO_FEW_ROWS
        elif is_deepest:
            node.reason = _AT_MAXDEPTH
        elif bud.bound <= alpha + TOLERANCE * risk:
            node.reason = _BELOW_CP
        else:
            node.reason, bud.is_open = _NO_VALID_SPLIT, True
            open_buds[count] = bud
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
    buds: np.ndarray,
    tables: Tables,
    x: np.ndarray,
    variables: np.ndarray,
    rows: np.ndarray,
    sides: np.ndarray,
    weights: np.ndarray,
    guests: Guests,
    is_detailed: np.ndarray,
    usesurrogate: int,
    table: np.ndarray,
    wanting: np.ndarray,
) -> tuple[int, int]:
    """Move the buds that found a split to the front, and send their rows by it.

    Lists in `wanting` those that need surrogates: all of a detailed tree, and otherwise those
    where a row, held out or not, is left undecided. Returns the lengths of both lists.
    """
    nodes, splits, levels = tables
    count, wanted, is_doubtful = 0, 0, False
    for index in range(len(buds)):
        if not buds[index].is_open:
            continue
        buds[count] = buds[index]
        bud, count = buds[count], count + 1
        node = nodes[bud.node]
        split = splits[node.first_split]
        values, own_rows, own_sides = x[split.var], rows[bud.start : bud.stop], sides[bud.start :]
        _take_sides(split, levels, values, variables[split.var].levels, own_rows, table, own_sides)
        # In arithmetic, and apart from that loop: otherwise the compiler branches on the side.
        rights = undecided = 0
        for position in range(len(own_rows)):
            rights = rights + (own_sides[position] & 1)
            undecided = undecided + (own_sides[position] >> 1)
        bud.lefts, bud.rights = len(own_rows) - rights - undecided, rights
        left, right = (0.0, 0.0) if len(weights) else (bud.lefts + 0.0, rights + 0.0)
        for position in range(len(own_rows) if len(weights) else 0):
            side, weight = own_sides[position], weights[own_rows[position]]
            left, right = left + weight * (2 - side >> 1), right + weight * (side & 1)
        is_tied = abs(left - right) <= TOLERANCE * max(left, right)
        node.fallback = STAY if usesurrogate < 2 or is_tied else LEFT if left > right else RIGHT
        node.reason, node.nrouting, bud.primary = _SPLIT, undecided > 0, split.var
        may_lack = (
            variables[split.var].has_missing or split.level_count < variables[split.var].levels
        )
        is_doubtful |= may_lack and not undecided
    for guest in range(len(guests.rows) if usesurrogate and is_doubtful else 0):
        node = nodes[guests.nodes[guest]]
        if node.reason == _SPLIT and node.left == NONE and not node.nrouting:
            split = splits[node.first_split]
            node.nrouting = side_of(split, levels, x[split.var, guests.rows[guest]]) == STAY
    for index in range(count):
        if is_detailed[buds[index].tree] or (usesurrogate and nodes[buds[index].node].nrouting):
            wanting[wanted] = buds[index]
            wanted += 1
    return count, wanted


@kernel
def divide(
    buds: np.ndarray,
    tables: Tables,
    node_count: int,
    x: np.ndarray,
    rows: np.ndarray,
    sides: np.ndarray,
    moved: np.ndarray,
    guests: Guests,
    alphas: np.ndarray,
    usesurrogate: int,
    spare: np.ndarray,
    children: np.ndarray,
) -> None:
    """Place the undecided rows, and move all rows into two children for each bud."""
    nodes, splits, levels = tables
    for index in range(len(buds)):
        bud = buds[index]
        node, start = nodes[bud.node], np.intp(bud.start)
        node.nrouting = node.nsurrogate if usesurrogate else 0
        own_rows, own_sides, own_moved = rows[start : bud.stop], sides[start:], moved[start:]
        doubtful = len(own_rows) if bud.lefts + bud.rights < len(own_rows) else 0
        standby = x[splits[node.first_surrogate].var]
        for position in range(doubtful):
            ahead = min(position + 4 * _AHEAD, doubtful - 1)
            prefetch(standby, own_rows[ahead] * (own_sides[ahead] >> 1))
            if own_sides[position] == STAY:
                side, surrogate = side_without_primary(
                    node, splits, levels, x, np.intp(own_rows[position])
                )
                own_sides[position] = side
                bud.lefts = bud.lefts + (side == LEFT)
                bud.rights = bud.rights + (side == RIGHT)
                if surrogate != NONE:
                    splits[surrogate].count += 1
        middle, end = start + bud.lefts, start + bud.lefts + bud.rights
        for side in range(2):
            child = children[2 * index + side]
            child.number, child.tree = 2 * bud.number + side, bud.tree
            child.node, child.bound = node_count + 2 * index + side, bud.bound - alphas[bud.tree]
            child.start, child.stop = (middle, end) if side else (start, middle)
            nodes[child.node].parent = bud.node
        node.left, node.right = node_count + 2 * index, node_count + 2 * index + 1
        # Each row is written to both sides and kept by one. One that stays moves past them both.
        lefts = rights = np.uintp(0)
        for position in range(len(own_rows)):
            side = own_sides[position]
            own_rows[lefts] = spare[rights] = own_rows[position]
            target = start + np.intp(lefts) if side == LEFT else middle + np.intp(rights)
            own_moved[position] = target + (side >> 1) * bud.rights
            lefts, rights = lefts + np.uintp(side == LEFT), rights + np.uintp(side & 1)
        own_rows = rows[middle:end]
        for position in range(len(own_rows)):
            own_rows[position] = spare[position]
    for guest in range(len(guests.rows)):
        ahead = min(guest + _AHEAD, len(guests.rows) - 1)
        prefetch(x[splits[nodes[guests.nodes[ahead]].first_split].var], guests.rows[ahead])
        node = nodes[guests.nodes[guest]]
        if node.left >= node_count:
            child = child_for(node, splits, levels, x, guests.rows[guest])
            guests.nodes[guest] = max(child, guests.nodes[guest])
