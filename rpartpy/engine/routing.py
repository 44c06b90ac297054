"""The one rule that sends a row down a tree, in growing, cross-validation and prediction."""

from typing import Any, NamedTuple

import numpy as np

from .._jit.compilation import helper, inlined, kernel
from .tree import NONE, STAY, Tree

_ROWS_ABREAST = 256
_MASKED_LEVELS = 32
_ALL_LEVELS = 2**_MASKED_LEVELS - 1
_STEP = np.dtype(
    [
        ("cut", "f8"),  # NaN for a factor, so that no value reaches it
        ("var", "u8"),
        ("links", "u4", 2),  # to the low and high child: twice its index, plus 1 if it is split
        ("high_levels", "u4"),  # a bit for each level that goes to the high child
        ("other_levels", "u4"),  # a bit for each level that this table cannot place
    ]
)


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


@inlined
def side_without_primary(
    node: Any, splits: np.ndarray, levels: np.ndarray, x: np.ndarray, row: int
) -> tuple[int, int]:
    """The side for a row that the primary cannot place, and the surrogate that chose it."""
    for at in range(node.first_surrogate, node.first_surrogate + node.nrouting):
        side = side_of(splits[at], levels, x[splits[at].var, row])
        if side != STAY:
            return side, at
    return int(node.fallback), NONE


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


class Router(NamedTuple):
    """Sends rows down a finished tree, or down several that share one set of arrays.

    The common step, for a value that is present, is tabled in a third of a node's own room and
    is taken without a branch. Any other step is left to `child_for`.
    """

    steps: np.ndarray
    has_factors: bool
    nodes: np.ndarray
    splits: np.ndarray
    levels: np.ndarray

    def ends(self, x: np.ndarray, root: int = 0) -> np.ndarray:
        """The index of the node where each row of `x`, which is (predictors, rows), ends."""
        ends = np.full(x.shape[1], root, np.uint32)
        _descend_all(self, x, np.arange(len(ends), dtype=np.uint32), ends, make_queues())
        return ends.astype(np.intp)


def make_router(tree: Tree) -> Router:
    steps = np.empty(len(tree.nodes), _STEP)
    _fill_steps(tree.nodes, tree.splits, tree.levels, steps)
    return Router(steps, len(tree.levels) > 0, tree.nodes, tree.splits, tree.levels)


def route(tree: Tree, x: np.ndarray) -> np.ndarray:
    """The index of the node where each row of `x`, which is (predictors, rows), ends."""
    return make_router(tree).ends(x)


def make_queues() -> np.ndarray:
    """Scratch for `descend`."""
    return np.empty((2, _ROWS_ABREAST), np.uint32)


@kernel
def _fill_steps(
    nodes: np.ndarray, splits: np.ndarray, levels: np.ndarray, steps: np.ndarray
) -> None:
    for at in range(len(nodes)):
        node, step = nodes[at], steps[at]
        if node.left == NONE:
            continue
        split = splits[node.first_split]
        is_factor = split.level_count > 0
        left = split.low_side * (not is_factor)
        step.cut, step.var = np.nan if is_factor else split.cut, split.var
        step.links[left] = 2 * node.left + (nodes[node.left].left != NONE)
        step.links[1 - left] = 2 * node.right + (nodes[node.right].left != NONE)
        step.high_levels, step.other_levels = 0, _ALL_LEVELS * is_factor
        for entry in range(split.first_level, split.first_level + split.level_count):
            if levels[entry] >> 1 < _MASKED_LEVELS - 1:  # The last bit stands for all the rest.
                step.high_levels |= (levels[entry] & 1) << (levels[entry] >> 1)
                step.other_levels ^= 1 << (levels[entry] >> 1)


@inlined
def _level_bit(value: float) -> np.uint64:
    """The place of a level code in a mask. Any other number gets some place, harmlessly."""
    # Adding 2^52 leaves a whole number in the low bits, where casting NaN would be undefined.
    bits = np.float64(value + 2.0**52).view(np.uint64)
    return min(np.uint64(np.uint32(bits)), np.uint64(_MASKED_LEVELS - 1))


@inlined
def _take_tabled_steps(
    steps: np.ndarray,
    has_factors: bool,
    x: np.ndarray,
    places: np.ndarray,
    moving: np.ndarray,
    waiting: np.ndarray,
) -> tuple[np.uint64, np.uint64]:
    """Move rows down a level. Returns how many stay in `moving`, and how many go to `waiting`."""
    one, kept, set_aside = np.uint64(1), np.uint64(0), np.uint64(0)
    for position in range(np.uintp(len(moving))):
        row = moving[position]
        step = steps[places[row]]
        value = x[step.var, row]
        side, is_tabled = np.uint64(value >= step.cut), value == value
        if has_factors:
            bit = _level_bit(value)
            side |= step.high_levels >> bit & one
            is_tabled &= not step.other_levels >> bit & one
        if is_tabled:
            link = step.links[side]
            places[row], moving[kept] = link >> one, row
            kept += link & one
        else:
            waiting[set_aside] = row
            set_aside += one
    return kept, set_aside


@helper
def descend(
    router: Router, x: np.ndarray, rows: np.ndarray, places: np.ndarray, queues: np.ndarray
) -> None:
    """Move each of the `rows` from its node in `places`, which is by row, to where it ends."""
    steps, has_factors, nodes, splits, levels = router
    moving, waiting = queues[0], queues[1]
    # Many rows step down together, so that one's wait for memory hides another's.
    for begin in range(0, len(rows), _ROWS_ABREAST):
        count = np.uint64(0)
        for at in range(np.uintp(begin), np.uintp(min(begin + _ROWS_ABREAST, len(rows)))):
            moving[count] = rows[at]
            count += np.uint64(nodes[places[rows[at]]].left != NONE)
        while count:
            if has_factors:  # Two calls, so that each is compiled for its own case.
                count, others = _take_tabled_steps(steps, True, x, places, moving[:count], waiting)
            else:
                count, others = _take_tabled_steps(steps, False, x, places, moving[:count], waiting)
            for position in range(others):
                row = waiting[position]
                child = child_for(nodes[places[row]], splits, levels, x, np.intp(row))
                if child != NONE:
                    places[row], moving[count] = child, row
                    count += np.uint64(nodes[child].left != NONE)


@kernel
def _descend_all(
    router: Router, x: np.ndarray, rows: np.ndarray, places: np.ndarray, queues: np.ndarray
) -> None:
    descend(router, x, rows, places, queues)
