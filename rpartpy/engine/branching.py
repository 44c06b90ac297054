"""The steps that turn a level of buds into the next."""

import numpy as np

from .compilation import kernel
from .routing import side_of, side_without_primary
from .tree import LEFT, NONE, RIGHT, STAY, TOLERANCE, Reason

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
        bud, risk, weight = buds[index], risks[index], 0.0
        own = rows[bud.start : bud.stop]
        for position in range(len(own)):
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


@kernel
def apply_primaries(
    buds: np.ndarray,
    nodes: np.ndarray,
    splits: np.ndarray,
    levels: np.ndarray,
    x: np.ndarray,
    rows: np.ndarray,
    sides: np.ndarray,
    weights: np.ndarray,
    guest_rows: np.ndarray,
    guest_nodes: np.ndarray,
    is_detailed: np.ndarray,
    usesurrogate: int,
    wanting: np.ndarray,
    primaries: np.ndarray,
    gathered: np.ndarray,
) -> tuple[int, int]:
    """Move the buds that found a split to the front, and send their rows by it.

    Lists in `wanting` those that need surrogates: all of a detailed tree, and otherwise those
    where a row, held out or not, is left undecided. Returns the lengths of both lists.
    """
    count = wanted = 0
    for index in range(len(buds)):
        if buds[index].is_open:
            buds[count] = buds[index]
            nodes[buds[index].node].reason = _SPLIT
            count += 1
    for guest in range(len(guest_rows) if usesurrogate else 0):
        node = nodes[guest_nodes[guest]]
        if node.reason == _SPLIT and node.left == NONE:
            split = splits[node.first_split]
            if side_of(split, levels, x[split.var, guest_rows[guest]]) == STAY:
                node.nrouting = 1
    for index in range(count):
        bud = buds[index]
        node = nodes[bud.node]
        split = splits[node.first_split]
        values, own_rows, own_sides = x[split.var], rows[bud.start : bud.stop], sides[bud.start :]
        left, right, undecided = 0.0, 0.0, node.nrouting
        for position in range(len(own_rows)):
            gathered[position] = values[own_rows[position]]  # Alone, the cache misses overlap.
        for position in range(len(own_rows)):
            own_sides[position] = side_of(split, levels, gathered[position])
        # A loop of its own, in arithmetic: otherwise the compiler branches on the side.
        for position in range(len(own_rows)):
            side, weight = own_sides[position], weights[own_rows[position]]
            left, right = left + weight * (2 - side >> 1), right + weight * (side & 1)
            undecided += side >> 1
        is_tied = abs(left - right) <= TOLERANCE * max(left, right)
        node.fallback = STAY if usesurrogate < 2 or is_tied else LEFT if left > right else RIGHT
        if is_detailed[bud.tree] or (usesurrogate and undecided):
            wanting[wanted], primaries[wanted] = bud, split.var
            wanted += 1
    return count, wanted


@kernel
def divide(
    buds: np.ndarray,
    nodes: np.ndarray,
    node_count: int,
    splits: np.ndarray,
    levels: np.ndarray,
    x: np.ndarray,
    rows: np.ndarray,
    sides: np.ndarray,
    moved: np.ndarray,
    guest_rows: np.ndarray,
    guest_nodes: np.ndarray,
    alphas: np.ndarray,
    usesurrogate: int,
    spare: np.ndarray,
    children: np.ndarray,
) -> None:
    """Place the undecided rows, and move all rows into two children for each bud."""
    for index in range(len(buds)):
        bud = buds[index]
        node, start = nodes[bud.node], np.intp(bud.start)
        node.nrouting = node.nsurrogate if usesurrogate else 0
        own_rows, own_sides, own_moved = rows[start : bud.stop], sides[start:], moved[start:]
        lefts = rights = 0
        for position in range(len(own_rows)):
            if own_sides[position] == STAY:
                row = np.intp(own_rows[position])
                own_sides[position], surrogate = side_without_primary(node, splits, levels, x, row)
                if surrogate != NONE:
                    splits[surrogate].count += 1
            lefts += own_sides[position] == LEFT
            rights += own_sides[position] == RIGHT
            spare[position] = own_rows[position]
        left, right, stay = start, start + lefts, start + lefts + rights
        for side in range(2):
            child = children[2 * index + side]
            child.number, child.tree = 2 * bud.number + side, bud.tree
            child.node, child.bound = node_count + 2 * index + side, bud.bound - alphas[bud.tree]
            child.start, child.stop = (right, stay) if side else (left, right)
            nodes[child.node].parent = bud.node
        node.left, node.right = node_count + 2 * index, node_count + 2 * index + 1
        for position in range(len(own_rows)):
            is_left, is_right = own_sides[position] == LEFT, own_sides[position] == RIGHT
            target = stay + is_left * (left - stay) + is_right * (right - stay)
            rows[np.uintp(target)], own_moved[position] = spare[position], target
            left, right, stay = left + is_left, right + is_right, stay + 1 - is_left - is_right
    for guest in range(len(guest_rows)):
        node, row = nodes[guest_nodes[guest]], guest_rows[guest]
        if node.left >= node_count:
            split = splits[node.first_split]
            side = side_of(split, levels, x[split.var, row])
            if side == STAY:
                side, _ = side_without_primary(node, splits, levels, x, row)
            if side != STAY:
                guest_nodes[guest] = node.left + side
