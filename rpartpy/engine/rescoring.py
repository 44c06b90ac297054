"""What each surrogate's own split would achieve on the response, by any method.

The sides that a node's first, second, ... surrogates choose are made into predictors of 0 and 1.
A search of those has only one cut to find, so its improvement is the surrogate's.
"""

from typing import Any

import numpy as np

from .columns import VARIABLE, Columns
from .frontier import OPEN_NODE, Frontier, Level
from .questions import Searcher, SearchRequest
from .routing import route, side_of
from .search.candidates import make_candidates
from .search.groups import scratch_for
from .simd.compilation import kernel
from .tree import STAY, Tree
from .workers import Workers


def surrogate_gains(
    tree: Tree, x: np.ndarray, search: Searcher, parms: Any, workers: Workers
) -> np.ndarray:
    """An improvement for each of the tree's splits; 0 for those that are not surrogates."""
    nodes, ends, gains = tree.nodes, route(tree, x), np.zeros(len(tree.splits))
    # Nodes are in preorder, so sorting the rows by their end gives each node a range of them.
    rows = np.argsort(ends, kind="stable").astype(np.uint32)
    starts = np.searchsorted(ends[rows], np.arange(len(nodes)))
    ranks, depths = np.arange(nodes["nsurrogate"].max()), tree.depths()
    sides, order = np.empty((len(ranks), len(rows))), np.empty((len(ranks), len(rows)), np.uint32)
    variables = np.zeros(len(ranks), VARIABLE)
    variables["has_missing"] = True
    unbinned = (ranks[:0], np.empty((0, 0, 0), np.uint8), np.empty((0, 0)))
    columns = Columns(sides, variables, ranks, *unbinned, order)
    frontier = Frontier(rows, order, rows[:0], np.empty(0, np.uint8))
    request = SearchRequest([parms], nodes["risk"], 1, np.ones(len(ranks)), np.array([len(ranks)]))
    for depth in np.unique(depths[nodes["nsurrogate"] > 0]):
        owners = np.flatnonzero((depths == depth) & (nodes["nsurrogate"] > 0))
        open_nodes, own = np.zeros(len(owners), OPEN_NODE), nodes[owners]
        open_nodes["number"], open_nodes["node"] = own["number"], owners
        open_nodes["start"] = starts[owners]
        open_nodes["stop"] = np.minimum(starts[owners] + own["n"], len(rows))
        _take_sides(open_nodes, nodes, tree.splits, tree.levels, x, rows, sides, order)
        level = Level(
            columns, frontier, open_nodes, int(own["n"].sum()), scratch_for(columns), workers
        )
        found = make_candidates(level)
        search(level, request, found)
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
    order: np.ndarray,
) -> None:
    for index in range(len(open_nodes)):
        node, start, stop = (
            nodes[open_nodes[index].node],
            open_nodes[index].start,
            open_nodes[index].stop,
        )
        for rank in range(len(sides)):
            split = splits[node.first_surrogate + min(rank, node.nsurrogate - 1)]
            values, own, lefts, rights = x[split.var], sides[rank], 0, 0
            for row in rows[start:stop]:
                side = side_of(split, levels, values[row]) if rank < node.nsurrogate else STAY
                own[row] = np.nan if side == STAY else side
                lefts, rights = lefts + (side == 0), rights + (side == 1)
            left, right, rest = start, start + lefts, start + lefts + rights
            for position in range(start, stop):
                is_left, is_right = own[rows[position]] == 0, own[rows[position]] == 1
                order[rank, rest + is_left * (left - rest) + is_right * (right - rest)] = position
                left, right, rest = left + is_left, right + is_right, rest + 1 - is_left - is_right
