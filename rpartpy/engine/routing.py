"""The one rule that sends a row down a tree, in growing, cross-validation and prediction."""

from typing import Any

import numpy as np

from .compilation import helper, inlined, kernel
from .tree import NONE, STAY, Tree

_ROWS_ABREAST = 16


@inlined
def side_of(split: Any, levels: np.ndarray, value: float) -> int:
    """Where a split sends a value: STAY if that is missing, or a level that it never saw."""
    if value != value:
        return STAY
    if split.level_count == 0:
        return split.low_side ^ (value >= split.cut)
    code = np.intp(value)
    # A level is listed no later than its code, and exactly there if no level is absent.
    low, high = split.first_level, split.first_level + min(code, split.level_count - 1)
    if levels[high] >> 1 != code:
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if levels[middle] >> 1 < code else (low, middle)
    return levels[high] & 1 if levels[high] >> 1 == code else STAY


@helper
def side_without_primary(
    node: Any, splits: np.ndarray, levels: np.ndarray, x: np.ndarray, row: int
) -> tuple[int, int]:
    """The side for a row that the primary cannot place, and the surrogate that chose it."""
    for at in range(node.first_surrogate, node.first_surrogate + node.nrouting):
        side = side_of(splits[at], levels, x[splits[at].var, row])
        if side != STAY:
            return side, at
    return int(node.fallback), NONE


def route(tree: Tree, x: np.ndarray) -> np.ndarray:
    """The index of the node where each row of `x`, which is (predictors, rows), ends."""
    ends = np.empty(x.shape[1], np.intp)
    _descend(tree.nodes, tree.splits, tree.levels, x, ends)
    return ends


@kernel
def _descend(
    nodes: np.ndarray,
    splits: np.ndarray,
    levels: np.ndarray,
    x: np.ndarray,
    ends: np.ndarray,
) -> None:
    # Several rows step down together, so that one's wait for memory hides another's.
    for begin in range(0, len(ends), _ROWS_ABREAST):
        places = ends[begin : begin + _ROWS_ABREAST]
        for lane in range(len(places)):
            places[lane] = 0
        is_moving = True
        while is_moving:
            is_moving = False
            for lane in range(len(places)):
                node, row = nodes[places[lane]], begin + lane
                if node.left == NONE:
                    continue
                split = splits[node.first_split]
                side = side_of(split, levels, x[split.var, row])
                if side == STAY:
                    side, _ = side_without_primary(node, splits, levels, x, np.intp(row))
                if side != STAY:
                    places[lane] = node.left + side * (node.right - node.left)
                    is_moving = True
