"""What each surrogate's own split would achieve on the response, by any method.

The sides that a node's first, second, ... surrogates choose are made into predictors of 0 and 1.
A search of those has only one cut to find, so its improvement is the surrogate's.
"""

from typing import Any

import numpy as np

from .._jit.compilation import kernel
from .columns import prepare_columns
from .frontier import OPEN_NODE, Frontier, Level
from .questions import Searcher, SearchRequest
from .routing import route, side_of
from .search.candidates import Candidates
from .tree import SPLIT, STAY, Tree
from .workers import Workers


def surrogate_gains(
    tree: Tree, x: np.ndarray, search: Searcher, parms: Any, workers: Workers
) -> np.ndarray:
    """An improvement for each of the tree's splits; 0 for those that are not surrogates."""
    nodes, ends, gains = tree.nodes, route(tree, x), np.zeros(len(tree.splits))
    rows, starts = tree.rows_by_node(ends)
    ranks, depths = np.arange(nodes["nsurrogate"].max()), tree.depths()
    frontier = Frontier(rows, np.empty((0, 0), np.uint32), rows[:0], rows[:0])
    request = SearchRequest([parms], 1, np.ones(len(ranks)), np.array([len(ranks)]))
    for depth in np.unique(depths[nodes["nsurrogate"] > 0]):
        owners = np.flatnonzero((depths == depth) & (nodes["nsurrogate"] > 0))
        open_nodes, own = np.zeros(len(owners), OPEN_NODE), nodes[owners]
        open_nodes["number"], open_nodes["node"] = own["number"], owners
        open_nodes["start"], open_nodes["risk"] = starts[owners], own["risk"]
        open_nodes["stop"] = np.minimum(starts[owners] + own["n"], len(rows))
        sides = np.full((len(ranks), len(rows)), np.nan)
        _take_sides(open_nodes, nodes, tree.splits, tree.levels, x, rows, sides)
        columns = prepare_columns(sides, 0 * ranks, 0 * ranks, workers)
        found = Candidates(np.zeros((len(owners), len(ranks)), SPLIT), np.empty(0, np.int32))
        found.splits["var"] = ranks
        level = Level(
            columns, frontier, workers, workers.halt, open_nodes, {}, len(owners), own["n"].sum()
        )
        search(level, request, found)
        level.scratch.clear()
        exists = ranks < own["nsurrogate"][:, None]
        gains[(own["first_surrogate"][:, None] + ranks)[exists]] = found.splits["improve"][exists]
    return gains


@kernel
def _take_sides(
    open_nodes: np.ndarray,
    nodes: np.ndarray,
    splits: np.ndarray,
    levels: np.ndarray,
    x: np.ndarray,
    rows: np.ndarray,
    sides: np.ndarray,
) -> None:
    for index in range(len(open_nodes)):
        open_node = open_nodes[index]
        node = nodes[open_node.node]
        for rank in range(node.nsurrogate):
            split = splits[node.first_surrogate + rank]
            for row in rows[open_node.start : open_node.stop]:
                side = side_of(split, levels, x[split.var, row])
                sides[rank, row] = np.nan if side == STAY else side
