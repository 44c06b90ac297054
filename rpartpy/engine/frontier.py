"""The rows of the nodes that are still growing, for one tree or several.

Each such node, an open node, owns a range of positions. `rows[position]` is a row of the data, and
each sorted predictor lists the open node's positions in its own order, over that same range:

    position   0  1  2  3 | 4  5  6
    rows       2  5  6  9 | 0  3  8        two open nodes
    order[v]   2  0  3  1 | 5  6  4

A split moves the rows into its children's ranges and renumbers the orders. So whatever is kept by
position lies together for each node, and soon fits the cache. The held-out rows that reach a node
have a second range, after the positions of all training rows.
"""

from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np

from .columns import Columns
from .simd.compilation import inlined, kernel
from .simd.indexes import SLACK, store_run
from .simd.structs import Flags, FloatTable, Indexes, IndexTable, Struct
from .workers import BEFORE, SHARED, Workers

OPEN_NODE = np.dtype(
    [
        ("number", "i8"),  # R's
        ("node", "i8"),  # its index among the batch's nodes
        ("tree", "i8"),
        ("start", "i8"),  # of its training rows' positions
        ("stop", "i8"),
        ("held_start", "i8"),  # of its held-out rows' positions
        ("held_stop", "i8"),
        ("parent_stop", "i8"),  # beyond its sibling's stop if rows stayed at the parent
        ("risk", "f8"),
        ("bound", "f8"),  # R's bound on its complexity
        ("may_split", "i8"),
        # Once it has a split:
        ("primary", "i8"),  # the predictor
        ("needs_surrogates", "i8"),
        ("lefts", "i8"),  # how many training rows go each way
        ("rights", "i8"),
        ("held_lefts", "i8"),
        ("held_rights", "i8"),
        # What the compiled search hands down from a node to its children:
        ("histogram", "i8"),  # the number of the one that it keeps, or 0
        ("sibling_start", "i8"),  # the rows that an inherited histogram must lose
        ("sibling_stop", "i8"),
        ("centre", "f8"),  # by which a response is standardised
        ("scale", "f8"),
    ]
)
OpenNodes = Annotated[np.ndarray, OPEN_NODE, 1]

NO_OPEN_NODES = np.empty(0, OPEN_NODE)
_NO_HISTOGRAMS = np.empty((0, 0))
_BLOCK = 256


@dataclass(eq=False, repr=False)
class Frontier(Struct):
    """Arrays by position, for all the trees of a batch."""

    rows: Indexes
    order: IndexTable  # (sorted predictors, positions of training rows)
    sides: Indexes  # where the latest split sent each position
    moved: Indexes  # and the position that it became


@dataclass(eq=False, repr=False)
class Level(Struct):
    """The open nodes to be searched. One object serves all the levels of a batch of trees."""

    columns: Columns
    frontier: Frontier
    workers: Workers
    halt: Flags  # raised when the fit has been abandoned
    open_nodes: OpenNodes = field(default_factory=lambda: NO_OPEN_NODES)
    size: int = 0  # how many training rows they hold
    # Those that large nodes keep, end to end: see `search.plans`.
    histograms: FloatTable = field(default_factory=lambda: _NO_HISTOGRAMS)
    scratch: dict[Any, Any] = field(default_factory=dict)  # what searchers keep between levels

    def sorted_rows(self, index: int, var: int) -> np.ndarray:
        """An open node's rows, in the order of a predictor, with missing values last."""
        open_node, variable = self.open_nodes[index], self.columns.variables[var]
        own, rows = slice(open_node["start"], open_node["stop"]), self.frontier.rows
        if not variable["bins"]:
            return rows.take(self.frontier.order[variable["place"], own]).astype(np.intp)
        # numpy sorts the narrowest integers in linear time.
        codes = self.columns.encoded[var].take(rows[own])
        order = codes.astype(np.min_scalar_type(variable["bins"])).argsort(kind="stable")
        return rows[own].take(order).astype(np.intp)


@dataclass(eq=False, repr=False)
class _Planting(Struct):
    columns: Columns
    frontier: Frontier
    roots: OpenNodes
    copies: Annotated[np.ndarray, np.uint8, 2]
    holds_out: Flags
    firsts: IndexTable  # (trees, rows + 1): the position of each row's first copy
    spans: IndexTable  # for each share, a block of those positions, and of the next rows'


def plant(
    columns: Columns, copies: np.ndarray, holds_out: np.ndarray, workers: Workers
) -> tuple[Frontier, np.ndarray]:
    """Start a tree for each row of `copies`, which says how often it holds each row of the data.

    The trees marked in `holds_out` also take along the rows that they do not hold. Returns the
    frontier and the roots.
    """
    roots, sorted_count = np.zeros(len(copies), OPEN_NODE), len(columns.sorted_vars)
    size, held = _count_rows(copies, holds_out)

    def table(name: str, rows: int, width: int) -> np.ndarray:
        return workers.buffer(name, rows * width, np.uint32).reshape(rows, width)

    rows, sides, moved = table("positions", 3, size + held + 2 * SLACK)
    frontier = Frontier(rows, table("order", sorted_count, size + SLACK), sides, moved)
    firsts = table("firsts", len(copies) if sorted_count else 1, copies.shape[1] + 1)
    shares = workers.shares(size * sorted_count)
    spans = np.empty((shares, 2 * _BLOCK), np.uint32)
    planting = _Planting(columns, frontier, roots, copies, holds_out, firsts, spans)
    workers.share(_plant, [planting] * shares, shares)
    return frontier, roots


@kernel
def _count_rows(copies: np.ndarray, holds_out: np.ndarray) -> tuple[int, int]:
    size = held = 0
    for tree in range(len(copies)):
        absent = 0
        for row in range(copies.shape[1]):
            size, absent = size + copies[tree, row], absent + (copies[tree, row] == 0)
        held += absent if holds_out[tree] else 0
    return size, held


@kernel
def _plant(planting: _Planting, steps: int, share: int, shares: int) -> None:
    if steps & BEFORE:
        _place_rows(planting)
    for place in range(share, len(planting.frontier.order) if steps & SHARED else 0, shares):
        presorted = planting.columns.encoded[planting.columns.sorted_vars[place]]
        _filter_order(planting, presorted, planting.frontier.order[place], planting.spans[share])


@inlined
def _place_rows(planting: _Planting) -> None:
    """Each row is written several times and kept as often as it is held, which saves a branch."""
    rows, position, held = planting.frontier.rows, 0, planting.frontier.order.shape[1]
    for tree in range(len(planting.roots)):
        root = planting.roots[tree]
        copies = planting.copies[tree]
        holds_out = planting.holds_out[tree]
        firsts = planting.firsts[min(tree, len(planting.firsts) - 1)]
        root.number, root.bound, root.node, root.tree = 1, np.inf, tree, tree
        root.start, root.held_start = position, held
        for row in range(len(copies)):
            count = copies[row]
            firsts[row], rows[held] = position, row
            store_run(rows, position, count, row, np.int64(0))
            position, held = position + count, held + (holds_out & (count == 0))
        firsts[len(copies)], root.stop, root.held_stop = position, position, held


@inlined
def _filter_order(
    planting: _Planting, presorted: np.ndarray, order: np.ndarray, spans: np.ndarray
) -> None:
    filled = 0
    for tree in range(len(planting.roots)):
        firsts = planting.firsts[tree]
        for begin in range(0, len(presorted), _BLOCK):
            # A block's scattered reads come first, so that they wait for memory together.
            block = presorted[begin : begin + _BLOCK]
            for at in range(len(block)):
                spans[2 * at], spans[2 * at + 1] = firsts[block[at]], firsts[block[at] + 1]
            for at in range(len(block)):
                first, count = spans[2 * at], spans[2 * at + 1] - spans[2 * at]
                store_run(order, filled, count, first, np.int64(1))
                filled += count
