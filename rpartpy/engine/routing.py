"""The one rule that sends a row down a tree, in growing, cross-validation and prediction.

At each node the primary split decides. If the row lacks its predictor, or has a level that the
split never saw, each surrogate is tried in turn. If none decides, the row takes the node's
`fallback`: the side of the majority, or STAY, in which case it ends at that node. `choose_side` is
that rule.

`Router` applies it to many rows quickly.
"""

from typing import Any, NamedTuple

import numpy as np

from .._jit.compilation import helper, inlined, kernel
from .tree import LEFT, NONE, STAY, Tree


@inlined
def side_of(split: Any, levels: np.ndarray, value: float) -> int:
    """Where one split sends a value: STAY if that is missing, or a level that it never saw."""
    if np.isnan(value):
        return STAY
    if split.level_count == 0:
        return split.low_side ^ (value >= split.cut)  # `^ 1` is the other side.
    code = np.intp(value)
    # A level is listed no later than its code, and exactly there if no level is absent.
    low = split.first_level
    high = split.first_level + min(code, split.level_count - 1)
    if levels[high] >> 1 != code:
        while low < high:
            middle = (low + high) >> 1
            if levels[middle] >> 1 < code:
                low = middle + 1
            else:
                high = middle
    if levels[high] >> 1 == code:
        return levels[high] & 1
    return STAY


@inlined
def side_without_primary(
    node: Any, splits: np.ndarray, levels: np.ndarray, x: np.ndarray, row: int
) -> tuple[int, int]:
    """The side for a row that the primary cannot place, and its surrogate, or NONE."""
    for index in range(node.first_surrogate, node.first_surrogate + node.nrouting):
        side = side_of(splits[index], levels, x[splits[index].var, row])
        if side != STAY:
            return side, index
    return int(node.fallback), NONE


@inlined
def choose_side(
    node: Any, splits: np.ndarray, levels: np.ndarray, x: np.ndarray, row: int
) -> tuple[int, int]:
    """The side to which a node sends a row, and the split that chose it, or NONE if none did.

    `x` is (predictors, rows). The node must not be a leaf.
    """
    primary = splits[node.first_split]
    side = side_of(primary, levels, x[primary.var, row])
    if side != STAY:
        return side, int(node.first_split)
    return side_without_primary(node, splits, levels, x, row)


@inlined
def child_on(node: Any, side: int) -> int:
    """The index of a node's child on one side, or NONE for STAY."""
    if side == STAY:
        return NONE
    return node.left if side == LEFT else node.right


# A table of the primary splits, a third of the size of the nodes, in which the usual step takes no
# branch. That makes routing three times as fast. The low child is the one for `x < cut`; for a
# factor it is the left one.
_STEP = np.dtype(
    [
        ("cut", "f8"),  # NaN for a factor, so that no value reaches it
        ("var", "u8"),
        ("links", "u4", 2),  # to the low and high child: twice its index, plus 1 if it is split
        ("high_levels", "u4"),  # a bit for each level that goes to the high child
        ("other_levels", "u4"),  # a bit for each level that is left to `choose_side`
    ]
)
_LAST_BIT = 31  # It stands for that level and all later ones.
_ALL_LEVELS = 2**32 - 1
_ROWS_AT_ONCE = 256


class Router(NamedTuple):
    """Sends rows down a finished tree, or down several that share one set of arrays."""

    steps: np.ndarray  # by node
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
    return np.empty((2, _ROWS_AT_ONCE), np.uint32)


@kernel
def _fill_steps(
    nodes: np.ndarray, splits: np.ndarray, levels: np.ndarray, steps: np.ndarray
) -> None:
    """Write the step of each node that is split."""
    for index in range(len(nodes)):
        node = nodes[index]
        if node.left == NONE:
            continue
        split = splits[node.first_split]
        step = steps[index]
        step.var = split.var
        step.high_levels = 0
        if split.level_count == 0:
            low_side = split.low_side
            step.cut = split.cut
            step.other_levels = 0
        else:
            low_side = LEFT
            step.cut = np.nan
            step.other_levels = _ALL_LEVELS
            for entry in range(split.first_level, split.first_level + split.level_count):
                code = levels[entry] >> 1
                if code < _LAST_BIT:
                    step.high_levels |= (levels[entry] & 1) << code
                    step.other_levels ^= 1 << code
        step.links[low_side] = 2 * node.left + (nodes[node.left].left != NONE)
        step.links[1 - low_side] = 2 * node.right + (nodes[node.right].left != NONE)


@kernel
def _descend_all(
    router: Router, x: np.ndarray, rows: np.ndarray, places: np.ndarray, queues: np.ndarray
) -> None:
    descend(router, x, rows, places, queues)


@helper
def descend(
    router: Router, x: np.ndarray, rows: np.ndarray, places: np.ndarray, queues: np.ndarray
) -> None:
    """Move each of the `rows` from its node in `places`, which is by row, to where it ends.

    Many rows step down together, so that one's wait for memory hides another's. Indexes are
    unsigned, or numba would test each for a negative value. A row is written to a queue and then
    counted or not, which saves a branch that could not be predicted.
    """
    steps, has_factors, nodes, splits, levels = router
    moving = queues[0]
    waiting = queues[1]
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        n_moving = np.uint64(0)
        for i in range(np.uintp(start), np.uintp(min(start + _ROWS_AT_ONCE, len(rows)))):
            moving[n_moving] = rows[i]
            n_moving += np.uint64(nodes[places[rows[i]]].left != NONE)
        while n_moving:
            queue = moving[:n_moving]
            if has_factors:  # Two calls, so that each is compiled for its own case.
                n_moving, n_waiting = _take_tabled_steps(steps, True, x, places, queue, waiting)
            else:
                n_moving, n_waiting = _take_tabled_steps(steps, False, x, places, queue, waiting)
            for i in range(n_waiting):
                row = waiting[i]
                node = nodes[places[row]]
                side, _ = choose_side(node, splits, levels, x, np.intp(row))
                child = child_on(node, side)
                if child != NONE:
                    places[row] = child
                    moving[n_moving] = row
                    n_moving += np.uint64(nodes[child].left != NONE)


@inlined
def _take_tabled_steps(
    steps: np.ndarray,
    has_factors: bool,
    x: np.ndarray,
    places: np.ndarray,
    moving: np.ndarray,
    waiting: np.ndarray,
) -> tuple[np.uint64, np.uint64]:
    """Move each row in `moving` to a child, where the table of steps can tell which.

    Rows that have yet to reach a leaf stay at the start of `moving`. Those that the table cannot
    place go to `waiting`. Returns the numbers of both.
    """
    one = np.uint64(1)
    n_moving = np.uint64(0)
    n_waiting = np.uint64(0)
    for i in range(np.uintp(len(moving))):
        row = moving[i]
        step = steps[places[row]]
        value = x[step.var, row]
        is_high = np.uint64(value >= step.cut)
        is_tabled = value == value
        if has_factors:
            bit = _level_bit(value)
            is_high |= (step.high_levels >> bit) & one
            is_tabled &= not (step.other_levels >> bit) & one
        if is_tabled:
            link = step.links[is_high]
            places[row] = link >> one
            moving[n_moving] = row
            n_moving += link & one
        else:
            waiting[n_waiting] = row
            n_waiting += one
    return n_moving, n_waiting


@inlined
def _level_bit(value: float) -> np.uint64:
    """The bit that stands for a level's code. Any other number gets some bit, harmlessly."""
    # Adding 2^52 leaves a whole number in the low bits, where casting NaN would be undefined.
    bits = np.float64(value + 2.0**52).view(np.uint64)
    return min(np.uint64(np.uint32(bits)), np.uint64(_LAST_BIT))
