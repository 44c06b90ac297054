"""The rows of the nodes that are still growing, for one tree or several.

Each such node, an open node, owns a range of positions. `rows[position]` is a row of the data, and
each sorted predictor lists the open node's positions in its own order, over that same range:

    position   0  1  2  3 | 4  5  6
    rows       2  5  6  9 | 0  3  8        two open nodes
    order[v]   2  0  3  1 | 5  6  4

A split moves the rows into its children's ranges and renumbers the orders. So whatever is kept by
position lies together for each node, and soon fits the cache.
"""

from typing import NamedTuple

import numpy as np

from .columns import Columns
from .search.groups import Scratch
from .simd.compilation import kernel, unrolled
from .simd.memory import prefetch
from .workers import Workers

OPEN_NODE = np.dtype(
    [
        ("number", "i8"),
        ("bound", "f8"),  # the most complexity that the node can have
        ("node", "i4"),
        ("tree", "i4"),
        ("start", "i4"),
        ("stop", "i4"),
        ("may_split", "i4"),  # it may yet be split
        ("primary", "i4"),  # the predictor that splits it
        ("lefts", "i4"),  # how many rows go each way
        ("rights", "i4"),
    ]
)


class Frontier(NamedTuple):
    rows: np.ndarray
    order: np.ndarray  # (sorted predictors, positions)
    moved: np.ndarray  # where each position went in the last split
    sides: np.ndarray  # and to which side


class Level(NamedTuple):
    """Open nodes to be searched."""

    columns: Columns
    frontier: Frontier
    open_nodes: np.ndarray
    size: int  # at least as many as their rows
    scratch: Scratch
    workers: Workers

    def sorted_rows(self, index: int, var: int) -> np.ndarray:
        """An open node's rows, in the order of a predictor, with missing values last."""
        open_node = self.open_nodes[index]
        order = self.frontier.order[var, open_node["start"] : open_node["stop"]]
        return self.frontier.rows.take(order).astype(np.intp)


class HeldOutRows(NamedTuple):
    """The rows that a fold's tree does not hold, and the node that each has reached."""

    rows: np.ndarray
    nodes: np.ndarray


def plant(columns: Columns, copies: np.ndarray, workers: Workers) -> tuple[Frontier, np.ndarray]:
    """Start a tree for each row of `copies`, which says how often it holds each row of data."""
    size = int(copies.sum())
    rows, moved = np.empty(size, np.uint32), np.empty(size, np.uint32)
    order = np.empty((len(columns.order), size), np.uint32)
    open_nodes = np.zeros(len(copies), OPEN_NODE)
    first_positions = np.empty((len(copies), copies.shape[1] + 1), np.uint32)
    _place_rows(copies, rows, first_positions, open_nodes)

    def filter_some(part: slice) -> None:
        _filter_orders(columns.order[part], first_positions, order[part])

    workers.run(filter_some, workers.slices(len(order), size))
    return Frontier(rows, order, moved, np.empty(size, np.uint8)), open_nodes


@kernel
def _place_rows(
    copies: np.ndarray, rows: np.ndarray, first_positions: np.ndarray, open_nodes: np.ndarray
) -> None:
    position = 0
    for tree in range(len(copies)):
        open_node = open_nodes[tree]
        open_node.number, open_node.bound, open_node.node, open_node.tree, open_node.start = (
            1,
            np.inf,
            tree,
            tree,
            position,
        )
        for row in range(copies.shape[1]):
            first_positions[tree, row] = position
            for _ in range(copies[tree, row]):
                rows[position] = row
                position += 1
        first_positions[tree, copies.shape[1]] = open_node.stop = position


@kernel
@unrolled
def _filter_orders(presorted: np.ndarray, first_positions: np.ndarray, orders: np.ndarray) -> None:
    one = np.uintp(1)
    for var in range(len(presorted)):
        source, order, filled = presorted[var], orders[var], np.uintp(0)
        for tree in range(len(first_positions)):
            firsts, stop = first_positions[tree], len(source)
            while stop and firsts[source[stop - 1]] == firsts[source[stop - 1] + one]:
                stop -= 1  # so that no write falls beyond the last copy
            for at in range(np.uintp(stop)):
                prefetch(source, np.intp(at) + 512)
                first = np.uintp(firsts[source[at]])
                count = firsts[source[at] + one] - first
                order[filled] = first  # Written even for no copy, which saves a branch.
                if count > one:
                    for copy in range(one, count):
                        order[filled + copy] = first + copy
                filled += count


def follow_splits(
    frontier: Frontier, parents: np.ndarray, children: np.ndarray, cells: int, workers: Workers
) -> None:
    """Bring the orders up to date, for the children that will be searched."""

    def renumber_some(part: slice) -> None:
        spare = np.empty(len(frontier.rows) + 1, np.uint32)
        _renumber(frontier.order[part], frontier.moved, parents, children, spare)

    workers.run(renumber_some, workers.slices(len(frontier.order), cells))


@kernel
@unrolled
def _renumber(
    orders: np.ndarray,
    moved: np.ndarray,
    parents: np.ndarray,
    children: np.ndarray,
    spare: np.ndarray,
) -> None:
    for index in range(len(parents)):
        parent, left, right = parents[index], children[2 * index], children[2 * index + 1]
        if not (left.may_split or right.may_split):
            continue
        middle = np.uint32(right.start)
        for var in range(len(orders)):
            order = orders[var, parent.start : parent.stop]
            lefts = np.uintp(0)
            # Each position is written to both sides and kept by one: a branch would be a guess.
            for at in range(np.uintp(len(order))):
                prefetch(order, np.intp(at) + 512)
                position = moved[order[at]]
                order[lefts] = spare[at - lefts] = position
                lefts += np.uintp(position < middle)
            target = orders[var, right.start : parent.stop]
            for at in range(len(target) if right.may_split else 0):
                target[at] = spare[at]
            if right.may_split and right.stop < parent.stop:
                kept = np.uintp(0)  # Drop the rows that stay at the parent.
                for at in range(len(target)):
                    target[kept] = spare[at]
                    kept += np.uintp(spare[at] < right.stop)
