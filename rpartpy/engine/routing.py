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
from .._jit.simd.indexes import SLACK, partition
from .._jit.structs import Indexes, Struct
from .tree import LEFT, NONE, RIGHT, STAY, Tree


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


# A table of the primary splits, half the size of the nodes, in which the usual step takes no
# branch. That makes routing several times as fast. The low child is the one for `x < cut`; for a
# factor it is the left one.
_STEP = np.dtype(
    [
        ("cut", "f8"),  # NaN for a factor, so that no value reaches it
        ("var", "u4"),
        # Where a low value leads, a high one, and one that is missing or among `other_levels`.
        # A link is _LINK_STRIDE times a node's index, plus the row's state there.
        ("links", "u4", 3),
        ("high_levels", "u4"),  # a bit for each level that goes to the high child
        ("other_levels", "u4"),  # a bit for each level that the table does not place
    ]
)
_LAST_BIT = 31  # It stands for that level and all later ones.
_ALL_LEVELS = 2**32 - 1
_ROWS_AT_ONCE = 256

# The states of a row at a node.
_MOVING = 0
_WAITING = 1  # for `choose_side`
_ENDED = 2
_LINK_STRIDE = 4


class Queue(Struct):
    """Scratch for `descend`."""

    rows: Indexes
    states: Indexes
    scratch: Indexes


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
        _descend_all(self, x, np.arange(len(ends), dtype=np.uint32), ends, make_queue())
        return ends.astype(np.intp)


def make_router(tree: Tree) -> Router:
    steps = np.empty(len(tree.nodes), _STEP)
    _fill_steps(tree.nodes, tree.splits, tree.levels, steps)
    return Router(steps, len(tree.levels) > 0, tree.nodes, tree.splits, tree.levels)


def route(tree: Tree, x: np.ndarray) -> np.ndarray:
    """The index of the node where each row of `x`, which is (predictors, rows), ends."""
    return make_router(tree).ends(x)


def make_queue() -> Queue:
    """Make the scratch for one thread's calls of `descend`."""
    return Queue(*np.empty((3, _ROWS_AT_ONCE + SLACK), np.uint32))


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
        is_tabled_in_full = True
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
                else:
                    is_tabled_in_full = False
        step.links[low_side] = _link_to(nodes, index, LEFT)
        step.links[1 - low_side] = _link_to(nodes, index, RIGHT)
        if is_tabled_in_full and not node.nrouting:
            step.links[2] = _link_to(nodes, index, node.fallback)
        else:
            step.links[2] = _LINK_STRIDE * index + _WAITING


@inlined
def _link_to(nodes: np.ndarray, index: int, side: int) -> int:
    """The link for a row that a node sends to one side."""
    child = child_on(nodes[index], side)
    if child == NONE:
        return _LINK_STRIDE * index + _ENDED
    return _LINK_STRIDE * child + (_ENDED if nodes[child].left == NONE else _MOVING)


@kernel
def _descend_all(
    router: Router, x: np.ndarray, rows: np.ndarray, places: np.ndarray, queue: Queue
) -> None:
    descend(router, x, rows, places, queue)


@helper
def descend(
    router: Router, x: np.ndarray, rows: np.ndarray, places: np.ndarray, queue: Queue
) -> None:
    """Move each of the `rows` from its node in `places`, which is by row, to where it ends.

    Many rows step down together, so that one's wait for memory hides another's. Indexes are
    unsigned, or numba would test each for a negative value.
    """
    steps, has_factors, nodes, splits, levels = router
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        n_moving = 0
        for i in range(np.uintp(start), np.uintp(min(start + _ROWS_AT_ONCE, len(rows)))):
            queue.rows[n_moving] = rows[i]
            n_moving += nodes[places[rows[i]]].left != NONE
        while n_moving:
            moving = queue.rows[:n_moving]
            if has_factors:  # Two calls, so that each is compiled for its own case.
                _take_tabled_steps(steps, True, x, places, moving, queue.states)
            else:
                _take_tabled_steps(steps, False, x, places, moving, queue.states)
            n_moving, n_waiting = partition(moving, queue.states, _WAITING, _ENDED, queue.scratch)
            for waiting in range(n_moving, n_moving + n_waiting):
                row = moving[waiting]
                side, _ = choose_side(nodes[places[row]], splits, levels, x, row)
                link = _link_to(nodes, places[row], side)
                places[row] = link // _LINK_STRIDE
                moving[n_moving] = row
                n_moving += link % _LINK_STRIDE == _MOVING


@inlined
def _take_tabled_steps(
    steps: np.ndarray,
    has_factors: bool,
    x: np.ndarray,
    places: np.ndarray,
    moving: np.ndarray,
    states: np.ndarray,
) -> None:
    """Follow one link for each row in `moving`, and write its state there to `states`."""
    one = np.uint64(1)
    for i in range(len(moving)):
        row = np.uintp(moving[i])
        step = steps[places[row]]
        value = x[step.var, row]
        is_high = np.uint64(value >= step.cut)
        is_other = np.uint64(value != value)
        if has_factors:
            bit = _level_bit(value)
            is_high |= (step.high_levels >> bit) & one
            is_other |= (step.other_levels >> bit) & one
        link = step.links[(is_high | is_other) + is_other]  # 0, 1 or 2, without a branch
        places[row] = link // _LINK_STRIDE
        states[i] = link % _LINK_STRIDE


@inlined
def _level_bit(value: float) -> np.uint64:
    """The bit that stands for a level's code. Any other number gets some bit, harmlessly."""
    capped = value if value < _LAST_BIT else float(_LAST_BIT)
    # Adding 2^52 leaves a whole number in the low bits, where casting -inf would be undefined.
    return np.float64(capped + 2.0**52).view(np.uint64) & np.uint64(_LAST_BIT)
