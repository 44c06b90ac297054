"""What each node and split of a finished tree gets from some rows: counts, sums and extremes."""

from typing import NamedTuple

import numpy as np

from .._jit.compilation import kernel
from .routing import route, side_of, side_without_primary
from .tree import NONE, STAY, Tree


class Tallies(NamedTuple):
    """Where the rows went."""

    ends: np.ndarray  # the node of each row
    n: np.ndarray  # rows, by node
    weight: np.ndarray  # by node
    undecided: np.ndarray  # by node: the rows that its primary split could not place
    counts: np.ndarray  # by split, as R counts: a surrogate's are the rows that it routed


def tally(tree: Tree, x: np.ndarray, weights: np.ndarray) -> Tallies:
    """Send the rows of `x`, which is (predictors, rows), down the tree."""
    nodes, rows = len(tree.nodes), x.shape[1]
    sizes = np.zeros(nodes, np.intp), np.zeros(nodes), np.zeros(nodes, np.intp)
    tallies = Tallies(np.zeros(rows, np.intp), *sizes, np.zeros(len(tree.splits), np.intp))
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
    for row in range(x.shape[1]):
        at = 0
        while True:
            node = nodes[at]
            tallies.n[at] += 1
            tallies.weight[at] += weights[row]
            if node.left == NONE:
                break
            for split in range(node.first_split, node.first_split + 1 + node.ncompete):
                value = x[splits[split].var, row]
                tallies.counts[split] += value == value and weights[row] > 0
            primary = splits[node.first_split]
            side = side_of(primary, levels, x[primary.var, row])
            if side == STAY:
                tallies.undecided[at] += 1
                side, surrogate = side_without_primary(node, splits, levels, x, row)
                if surrogate != NONE:
                    tallies.counts[surrogate] += 1
            if side == STAY:
                break
            at = node.left + side * (node.right - node.left)
        tallies.ends[row] = at


def find_gaps(tree: Tree, x: np.ndarray) -> np.ndarray:
    """For each split node, how near its cut comes to a value of one of the rows that pass it."""
    gaps = np.full(len(tree.nodes), np.inf)
    _find_gaps(tree.nodes, tree.splits, x, route(tree, x), gaps)
    return gaps


@kernel
def _find_gaps(
    nodes: np.ndarray, splits: np.ndarray, x: np.ndarray, ends: np.ndarray, gaps: np.ndarray
) -> None:
    for row in range(len(ends)):
        at = nodes[ends[row]].parent
        while at != NONE:
            primary = splits[nodes[at].first_split]
            gap = abs(x[primary.var, row] - primary.cut)
            if gap < gaps[at]:
                gaps[at] = gap
            at = nodes[at].parent


@kernel
def add_to_ancestors(nodes: np.ndarray, values: np.ndarray) -> None:
    """Add each node's row of values to its parent's, from the leaves up, the left child first."""
    for at in range(len(nodes) - 1, -1, -1):
        left, right = nodes[at].left, nodes[at].right
        for k in range(0 if left == NONE else values.shape[1]):
            values[at, k] = values[at, k] + values[left, k] + values[right, k]


@kernel
def find_largest(
    nodes: np.ndarray, ends: np.ndarray, values: np.ndarray, largest: np.ndarray
) -> None:
    """Raise each node's `largest` to the value of any row that ends in it, or beneath it."""
    for row in range(len(ends)):
        at = ends[row]
        while at != NONE and values[row] > largest[at]:
            largest[at], at = values[row], nodes[at].parent
