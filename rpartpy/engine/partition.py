"""Moving rows into roots, and from open nodes into their children.

`frontier` shows how the rows are laid out. `make_roots` and `divide` move the rows themselves, and
`OrderKeeper` then brings each sorted predictor's order up to date.
"""

from typing import Any

import numpy as np

from .._jit.compilation import helper, inlined, kernel
from .._jit.simd.indexes import fill_range, find_all, find_destinations, look_up, partition
from .._jit.simd.memory import prefetch
from .._jit.structs import Indexes, Struct
from .primaries import ROWS_AHEAD, keep_best
from .routing import side_without_primary
from .state import MIN_SCRATCH, Growth, add_node
from .tree import LEFT, NONE, RIGHT, STAY

_ROWS_AT_ONCE = MIN_SCRATCH // 2
# Beyond a depth of 60, a node's number serves only to seed its draw of predictors.
_NUMBER_MODULUS = 2**61 - 1


@kernel
def make_roots(growth: Growth) -> None:
    """Give each tree a root, and put its rows in the frontier. The roots become the new nodes."""
    rows = growth.frontier.rows
    growth.n_new = len(growth.trees)
    growth.new_nodes[: growth.n_new] = 0
    position = 0
    first_held_position = growth.frontier.order.shape[1]
    held_position = first_held_position
    for tree in range(len(growth.trees)):
        root = growth.new_nodes[tree]
        root.number = 1
        root.node = add_node(growth.store, NONE)
        root.tree = tree
        root.bound = np.inf
        root.start = position
        root.held_start = held_position

        copies = growth.rules.copies[tree]
        holds_out = not growth.rules.is_full[tree]
        # Without sorted predictors nothing reads these, and one row of them serves every tree.
        root_positions = growth.root_positions[min(tree, len(growth.root_positions) - 1)]
        for row in range(len(copies)):
            # Every row is written to both ranges, and then counted or not, which saves a branch.
            n_copies = copies[row]
            root_positions[row] = position
            fill_range(rows, position, n_copies, row, 0)
            position += n_copies
            rows[held_position] = row
            held_position += holds_out & (n_copies == 0)
        root_positions[len(copies)] = position
        root.stop = position
        root.held_stop = held_position

        for held in range(root.held_start, root.held_stop):
            index = held - first_held_position
            growth.store.held_rows[index] = rows[held]
            growth.held_indexes[tree, rows[held]] = index
    growth.frontier.n_rows = position


@kernel
def divide(growth: Growth) -> None:
    """Give two children to each open node that has a primary split. They become the new nodes.

    It first stores the best of the node's surrogates, which by now are its candidates.
    """
    frontier = growth.frontier
    rules = growth.rules
    growth.n_new = 0
    for index in range(frontier.n_nodes):
        parent = frontier.nodes[index]
        if not parent.may_split:
            continue
        node = growth.store.nodes[parent.node]
        if parent.needs_surrogates:
            no_costs = frontier.costs[:0]
            node.first_surrogate = growth.store.n_splits
            node.nsurrogate = keep_best(growth, index, rules.maxsurrogate, 0.0, no_costs)
            node.nrouting = node.nsurrogate if rules.usesurrogate else 0

        left = _add_child(growth, parent, LEFT)
        right = _add_child(growth, parent, RIGHT)
        node.left = left.node
        node.right = right.node

        left.start = parent.start
        left.stop, right.stop = _move_rows(
            growth, node, parent.start, parent.stop, parent.n_left, parent.n_right
        )
        right.start = left.stop
        left.held_start = parent.held_start
        left.held_stop, right.held_stop = _move_rows(
            growth,
            node,
            parent.held_start,
            parent.held_stop,
            parent.n_held_left,
            parent.n_held_right,
        )
        right.held_start = left.held_stop

        if left.stop - left.start > right.stop - right.start:
            _hand_down_histogram(parent, left, right)
        else:
            _hand_down_histogram(parent, right, left)


@inlined
def _add_child(growth: Growth, parent: Any, side: int) -> Any:
    """Append a new node, which has no rows yet, and return it."""
    growth.new_nodes[growth.n_new : growth.n_new + 1] = 0
    child = growth.new_nodes[growth.n_new]
    growth.n_new += 1
    child.number = (2 * parent.number + side) % _NUMBER_MODULUS
    child.depth = parent.depth + 1
    child.node = add_node(growth.store, parent.node)
    child.tree = parent.tree
    child.parent_stop = parent.stop
    child.bound = parent.bound - growth.trees[parent.tree].alpha
    child.constant_vars = parent.constant_vars
    child.centre = parent.centre
    child.scale = parent.scale
    return child


@inlined
def _hand_down_histogram(parent: Any, larger: Any, smaller: Any) -> None:
    """Give a node's stored histogram to its larger child: see `search.subtraction`."""
    larger.histogram = parent.histogram
    if max(larger.stop, smaller.stop) == parent.stop:  # Rows that stay could not be subtracted.
        larger.sibling_start = smaller.start
        larger.sibling_stop = smaller.stop


@helper
def _move_rows(
    growth: Growth, node: Any, start: int, stop: int, n_left: int, n_right: int
) -> tuple[int, int]:
    """Rearrange a range of a node's rows: first those that go left, and then those that go right.

    The primary split has placed `n_left` and `n_right` of them. Rows that stay at the node are
    dropped. Returns where the two children's ranges stop.
    """
    frontier = growth.frontier
    rows = frontier.rows[start:stop]
    sides = frontier.sides[start:stop]
    is_training = start < frontier.order.shape[1]  # Held-out rows lie beyond the orders.
    if n_left + n_right < len(rows):
        more_left, more_right = _place_undecided(growth, node, rows, sides, is_training)
        n_left += more_left
        n_right += more_right
    middle = start + n_left
    end = middle + n_right
    if is_training and len(frontier.order):
        find_destinations(sides, RIGHT, STAY, (start, middle, end), growth.new_positions[start:])
    partition(rows, sides, RIGHT, STAY, growth.scratch)
    return middle, end


@inlined
def _place_undecided(
    growth: Growth, node: Any, rows: np.ndarray, sides: np.ndarray, is_training: bool
) -> tuple[int, int]:
    """Write the sides of the rows that the primary could not place, by surrogates or the majority.

    Training rows add to their surrogate's `count`. Returns how many go left, and how many right.
    """
    store = growth.store
    x = growth.frontier.columns.x
    first_asked = store.splits[node.first_surrogate if node.nrouting else node.first_split]
    undecided = find_all(sides, STAY, growth.scratch)
    n_left = 0
    n_right = 0
    for rank in range(len(undecided)):
        prefetch(x[first_asked.var], rows[undecided[min(rank + ROWS_AHEAD, len(undecided) - 1)]])
        i = undecided[rank]
        side, surrogate = side_without_primary(node, store.splits, store.levels, x, rows[i])
        sides[i] = side
        n_left += side == LEFT
        n_right += side == RIGHT
        if is_training and surrogate != NONE:
            store.splits[surrogate].count += 1
    return n_left, n_right


class _Workspace(Struct):
    """One task's arrays for updating orders."""

    growth: Growth
    scratch: Indexes


class OrderKeeper:
    """Keeps `frontier.order` true for the open nodes, with the predictors divided among threads."""

    def __init__(self, growth: Growth) -> None:
        self._growth = growth
        self._workspaces = [_Workspace(growth, growth.scratch)]

    def update(self) -> None:
        """Follow the latest `make_roots` or `divide`."""
        growth = self._growth
        frontier = growth.frontier
        if not len(frontier.order):
            return
        n_tasks = frontier.workers.count_tasks(frontier.n_rows * len(frontier.order))
        while len(self._workspaces) < n_tasks:
            self._workspaces.append(_Workspace(growth, np.empty_like(growth.scratch)))
        frontier.workers.run_kernel(_update_orders, self._workspaces, n_tasks)


@kernel
def _update_orders(workspace: _Workspace, task: int, n_tasks: int) -> None:
    """Write the orders `task::n_tasks` over the positions of the new nodes."""
    growth = workspace.growth
    columns = growth.frontier.columns
    orders = growth.frontier.order
    if growth.new_nodes[0].depth == 0:
        for index in range(task, len(orders), n_tasks):
            sorted_rows = columns.encoded[columns.sorted_vars[index]]
            _order_roots(growth, sorted_rows, orders[index], workspace.scratch)
        return
    for first in range(0, growth.n_new, 2):
        left = growth.new_nodes[first]
        right = growth.new_nodes[first + 1]
        if not left.may_split and not right.may_split:
            continue
        for index in range(task, len(orders), n_tasks):
            order = orders[index][left.start : left.parent_stop]
            look_up(order, growth.new_positions)
            partition(order, order, right.start, right.stop, workspace.scratch)


@inlined
def _order_roots(
    growth: Growth, sorted_rows: np.ndarray, order: np.ndarray, scratch: np.ndarray
) -> None:
    """Write one predictor's order for each root, by filtering the sort of all the rows."""
    n_written = 0
    for tree in range(len(growth.trees)):
        positions = growth.root_positions[tree]
        for start in range(0, len(sorted_rows), _ROWS_AT_ONCE):
            rows = sorted_rows[start : start + _ROWS_AT_ONCE]
            # The scattered reads come first, so that they wait for memory together.
            for i in range(len(rows)):
                scratch[2 * i] = positions[rows[i]]
                scratch[2 * i + 1] = positions[rows[i] + 1]
            for i in range(len(rows)):
                n_copies = scratch[2 * i + 1] - scratch[2 * i]
                fill_range(order, n_written, n_copies, scratch[2 * i], 1)
                n_written += n_copies
