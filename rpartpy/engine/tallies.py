"""What some rows give the nodes and splits of a finished tree: counts, sums and improvements."""

from typing import Any, NamedTuple

import numpy as np

from .._jit.compilation import kernel
from .columns import prepare_columns
from .frontier import Frontier, Searcher, reopen_nodes
from .routing import child_on, choose_side, route, side_of
from .tree import NONE, SPLIT, STAY, Tree
from .workers import Workers


class Tallies(NamedTuple):
    """Where some rows went in a tree."""

    ends: np.ndarray  # by row: the node where it ended
    n: np.ndarray  # by node: the rows that reached it
    weight: np.ndarray  # by node
    undecided: np.ndarray  # by node: the rows that its primary split could not place
    counts: np.ndarray  # by split, as R counts: a surrogate's are the rows that it routed


def tally(tree: Tree, x: np.ndarray, weights: np.ndarray) -> Tallies:
    """Send the rows of `x`, which is (predictors, rows), down the tree, and count them."""
    tallies = Tallies(
        ends=np.zeros(x.shape[1], np.intp),
        n=np.zeros(len(tree.nodes), np.intp),
        weight=np.zeros(len(tree.nodes)),
        undecided=np.zeros(len(tree.nodes), np.intp),
        counts=np.zeros(len(tree.splits), np.intp),
    )
    _tally(tree.nodes, tree.splits, tree.levels, x, weights, tallies)
    return tallies


@kernel
def _tally(
    nodes: np.ndarray,
    splits: np.ndarray,
    levels: np.ndarray,
    x: np.ndarray,
    weights: np.ndarray,
    tallies: Tallies,
) -> None:
    """Walk each row down the tree, adding it to the `tallies`, which start at zero."""
    for row in range(x.shape[1]):
        index = 0
        while index != NONE:
            node = nodes[index]
            tallies.ends[row] = index
            tallies.n[index] += 1
            tallies.weight[index] += weights[row]
            if node.left == NONE:
                break
            for split in range(node.first_split, node.first_split + 1 + node.ncompete):
                if weights[row] > 0 and not np.isnan(x[splits[split].var, row]):
                    tallies.counts[split] += 1
            side, decider = choose_side(node, splits, levels, x, row)
            if decider != node.first_split:
                tallies.undecided[index] += 1
                if decider != NONE:
                    tallies.counts[decider] += 1
            index = child_on(node, side)


def find_gaps(tree: Tree, x: np.ndarray) -> np.ndarray:
    """For each node, the least distance from its cut to the value of a row that passes it."""
    gaps = np.full(len(tree.nodes), np.inf)
    _find_gaps(tree.nodes, tree.splits, x, route(tree, x), gaps)
    return gaps


@kernel
def _find_gaps(
    nodes: np.ndarray, splits: np.ndarray, x: np.ndarray, ends: np.ndarray, gaps: np.ndarray
) -> None:
    for row in range(len(ends)):
        index = nodes[ends[row]].parent
        while index != NONE:
            primary = splits[nodes[index].first_split]
            gap = abs(x[primary.var, row] - primary.cut)
            if gap < gaps[index]:
                gaps[index] = gap
            index = nodes[index].parent


@kernel
def add_to_ancestors(nodes: np.ndarray, values: np.ndarray) -> None:
    """Add each node's row of `values` to its parent's, in place, from the leaves up."""
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        if node.left == NONE:
            continue
        for k in range(values.shape[1]):
            values[index, k] = values[index, k] + values[node.left, k] + values[node.right, k]


@kernel
def find_largest(
    nodes: np.ndarray, ends: np.ndarray, values: np.ndarray, largest: np.ndarray
) -> None:
    """Raise each node's `largest` to the value of any row that ends in it, or beneath it."""
    for row in range(len(ends)):
        index = ends[row]
        while index != NONE and values[row] > largest[index]:
            largest[index] = values[row]
            index = nodes[index].parent


def surrogate_gains(
    tree: Tree, x: np.ndarray, searcher: Searcher, parms: Any, workers: Workers
) -> np.ndarray:
    """For each split that is a surrogate, the improvement that it would achieve as a primary.

    Other splits get 0. `x` holds the training rows. It works for any method: the sides that the
    nodes' first, second, ... surrogates choose are made into predictors of 0 and 1, and a search of
    such a predictor has only that one cut to find.
    """
    nodes = tree.nodes
    gains = np.zeros(len(tree.splits))
    rows, starts = tree.rows_by_node(route(tree, x))
    stops = np.minimum(starts + nodes["n"], len(rows))
    ranks = np.arange(nodes["nsurrogate"].max())
    no_factors = np.zeros(len(ranks), np.int64)
    for open_nodes in reopen_nodes(tree, nodes["nsurrogate"] > 0, starts, stops):
        sides = np.full((len(ranks), len(rows)), np.nan)
        _write_surrogate_sides(open_nodes, nodes, tree.splits, tree.levels, x, rows, sides)
        owners = nodes[open_nodes["node"]]
        candidates = np.zeros((len(open_nodes), len(ranks)), SPLIT)
        candidates["var"] = ranks
        frontier = Frontier(
            columns=prepare_columns(sides, no_factors, no_factors, workers),
            rows=rows,
            order=np.empty((0, 0), np.uint32),
            sides=np.empty(0, np.uint32),
            nodes=open_nodes,
            candidates=candidates,
            candidate_levels=np.empty(0, np.int32),
            parms=[parms],
            minbucket=1,
            costs=np.ones(len(ranks)),
            max_kept=np.array([len(ranks)]),
            workers=workers,
            halt=workers.halt,
            n_nodes=len(open_nodes),
            n_rows=owners["n"].sum(),
        )
        search = searcher.start(frontier)
        search()
        exists = ranks < owners["nsurrogate"][:, None]
        surrogates = owners["first_surrogate"][:, None] + ranks
        gains[surrogates[exists]] = candidates["improve"][exists]
    return gains


@kernel
def _write_surrogate_sides(
    open_nodes: np.ndarray,
    nodes: np.ndarray,
    splits: np.ndarray,
    levels: np.ndarray,
    x: np.ndarray,
    rows: np.ndarray,
    sides: np.ndarray,
) -> None:
    """Set `sides[rank, row]` to where its node's surrogate of that rank sends the row, if any."""
    for index in range(len(open_nodes)):
        open_node = open_nodes[index]
        node = nodes[open_node.node]
        for rank in range(node.nsurrogate):
            split = splits[node.first_surrogate + rank]
            for row in rows[open_node.start : open_node.stop]:
                side = side_of(split, levels, x[split.var, row])
                if side != STAY:
                    sides[rank, row] = side
