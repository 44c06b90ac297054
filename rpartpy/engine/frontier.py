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

from typing import Annotated, Any

import numpy as np

from .._jit.structs import Count, Flags, FloatTable, Indexes, IndexTable, Struct
from .columns import Columns
from .workers import Workers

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

_NO_HISTOGRAMS = np.empty((0, 0))


def lone_root(size: int) -> np.ndarray:
    """The open nodes of a level that is one root, of so many rows."""
    open_nodes = np.zeros(1, OPEN_NODE)
    open_nodes["number"], open_nodes["stop"] = 1, size
    return open_nodes


class Frontier(Struct):
    """Arrays by position, for the trees that are growing abreast."""

    rows: Indexes
    order: IndexTable  # (sorted predictors, positions of training rows)
    sides: Indexes  # where the latest split sent each position
    moved: Indexes  # and the position that it became


class Level(Struct):
    """The open nodes to be searched. One object serves all the levels of a batch of trees."""

    columns: Columns
    frontier: Frontier
    workers: Workers
    halt: Flags  # raised when the fit has been abandoned
    open_nodes: OpenNodes  # with room to spare
    scratch: dict[Any, Any]  # what searchers keep between levels
    count: Count = 0  # how many are in use
    size: Count = 0  # and how many training rows those hold
    # Those that large nodes keep, end to end: see `search.plans`.
    histograms: FloatTable = _NO_HISTOGRAMS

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
