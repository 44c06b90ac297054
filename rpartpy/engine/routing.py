"""The one rule that sends a row down a tree, in growing, cross-validation and prediction."""

from typing import Any

import numpy as np

from .simd.compilation import helper, inlined, kernel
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


_STEP = np.dtype([("cut", "f8"), ("var", "i4"), ("low", "i4"), ("high", "i4"), ("is_cut", "i4")])


class Router:
    """Sends rows down a finished tree.

    The common step, a cut of a value that is present, is tabled in a fifth of the tree's own
    room, and so stays in the cache. A leaf is a cut that leads back to itself.
    """

    def __init__(self, tree: Tree) -> None:
        self.tree, inner = tree, np.flatnonzero(tree.is_split)
        self.steps = steps = np.zeros(len(tree.nodes), _STEP)
        steps["low"] = steps["high"] = np.arange(len(steps))
        steps["is_cut"] = True
        primaries = tree.splits[tree.nodes["first_split"][inner]]
        children = np.array([tree.nodes["left"][inner], tree.nodes["right"][inner]])
        steps["low"][inner], steps["high"][inner] = np.where(
            primaries["low_side"], children[::-1], children
        )
        steps["cut"][inner], steps["var"][inner] = primaries["cut"], primaries["var"]
        steps["is_cut"][inner] = primaries["level_count"] == 0

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """The index of the node where each row of `x`, which is (predictors, rows), ends."""
        ends, tree = np.zeros(x.shape[1], np.intp), self.tree
        if len(tree.splits):
            _descend(self.steps, tree.nodes, tree.splits, tree.levels, x, ends.view(np.uintp))
        return ends


def route(tree: Tree, x: np.ndarray) -> np.ndarray:
    return Router(tree)(x)


@inlined
def child_for(node: Any, splits: np.ndarray, levels: np.ndarray, x: np.ndarray, row: int) -> int:
    """The node that a row goes to next, or NONE."""
    if node.left == NONE:
        return NONE
    split = splits[node.first_split]
    side = side_of(split, levels, x[split.var, row])
    if side == STAY:
        side, _ = side_without_primary(node, splits, levels, x, row)
    return NONE if side == STAY else node.left + side * (node.right - node.left)


@kernel
def _descend(
    steps: np.ndarray,
    nodes: np.ndarray,
    splits: np.ndarray,
    levels: np.ndarray,
    x: np.ndarray,
    ends: np.ndarray,
) -> None:
    # Several rows step down together, so that one's wait for memory hides another's.
    for begin in range(0, len(ends), _ROWS_ABREAST):
        is_moving = True
        while is_moving:
            is_moving = False
            for row in range(np.uintp(begin), np.uintp(min(begin + _ROWS_ABREAST, len(ends)))):
                at, step = ends[row], steps[ends[row]]
                value = x[np.uint32(step.var), row]
                child = step.low + (value >= step.cut) * (step.high - step.low)
                if not step.is_cut or value != value:
                    child = max(child_for(nodes[at], splits, levels, x, np.intp(row)), np.intp(at))
                ends[row] = child
                is_moving |= ends[row] != at
