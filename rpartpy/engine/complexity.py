"""Each split's complexity, and the table of subtrees that follows from them.

R's complexities approximate weakest-link pruning, in a depth-first walk that bounds each right
child by what its left sibling achieved. A tree grown by levels holds all that this walk visits.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .._jit.compilation import inlined, kernel
from .growth import Growth
from .tree import NONE, TOLERANCE, Tree

_UNSEEN, _LEFT_DONE, _RIGHT_DONE = 0, 1, 2


@inlined
def assign_complexities(growth: Growth) -> None:
    """Set the complexity of each node of the trees just grown, and mark those that keep a split.

    Each node is visited three times: before its left subtree, before its right one, and after both.
    A visit holds the bound on the node's complexity, and the risk and the splits of the subtree
    that its parent counts. A child that is weaker than its parent counts as a leaf.
    """
    nodes, visits, is_split = growth.store.nodes, growth.store.notes, growth.store.is_split
    is_split[growth.first_node : growth.store.node_count] = 0
    for index in range(growth.tree_count):
        alpha, at = growth.trees[growth.first_tree + index].alpha, growth.first_node + index
        visits[at].bound = nodes[at].risk
        while at != NONE:
            node, visit = nodes[at], visits[at]
            risk, slack = node.risk, TOLERANCE * node.risk
            if visit.stage == _UNSEEN:
                visit.risk, visit.stage = risk, _LEFT_DONE
                if node.left == NONE or min(risk, visit.bound) <= alpha + slack:
                    at = node.parent
                else:
                    at = node.left
                    visits[at].bound = min(risk, visit.bound) - alpha
            elif visit.stage == _LEFT_DONE:
                left = visits[node.left]
                gain = max((risk - left.risk) / (left.splits + 1), risk - nodes[node.left].risk)
                at, visit.stage = node.right, _RIGHT_DONE
                visits[at].bound = min(visit.bound, gain) - alpha
            else:
                weak, strong = node.right, node.left
                if nodes[strong].complexity < nodes[weak].complexity - slack:
                    weak, strong = strong, weak
                for child in (weak, strong, np.int32(NONE)):
                    below = visits[weak].risk + visits[strong].risk
                    splits = visits[weak].splits + visits[strong].splits + 1
                    node.complexity = (risk - below) / splits if abs(risk - below) > slack else 0.0
                    if child == NONE or node.complexity <= nodes[child].complexity + slack:
                        break
                    visits[child].risk, visits[child].splits = nodes[child].risk, 0
                if node.complexity > alpha + slack:
                    is_split[at], visit.risk, visit.splits = True, below, splits
                at = node.parent
    for at in range(growth.first_node + growth.tree_count, growth.store.node_count):
        parent = nodes[at].parent
        nodes[at].complexity = min(nodes[at].complexity, nodes[parent].complexity)
        is_split[at] &= is_split[parent]


def judging_point(cp: float, above: float) -> float:
    """Where a row of the cp table is judged: within its interval, if it has one.

    `above` is the cp of the row before it, which for the first row is infinite.
    """
    if cp < 0:
        return cp
    return 10 * cp if above == math.inf else math.sqrt(max(cp * above, 0.0))


def judging_points(cps: np.ndarray) -> np.ndarray:
    """That of each row of a table."""
    listed = cps.tolist()
    return np.array([*map(judging_point, listed, [math.inf, *listed])])


_judging_point: Any = inlined(judging_point)


@inlined
def lowest_judging_point(growth: Growth) -> float:
    """That of the last row in the table of the first tree just grown, or a little less."""
    nodes, weakest = growth.store.nodes, math.inf
    root = nodes[growth.first_node]
    for at in range(growth.first_node, growth.store.node_count):
        if growth.store.is_split[at] and growth.store.notes[at].tree == growth.first_tree:
            weakest = min(weakest, nodes[at].complexity / root.risk)
    last = growth.rules.cp if weakest < math.inf or not root.risk else root.complexity / root.risk
    return _judging_point(last, weakest)


class Subtrees(NamedTuple):
    """The nested subtrees, smallest first, with risks as shares of the root's."""

    cp: np.ndarray
    nsplit: np.ndarray
    rel_error: np.ndarray


def tabulate(tree: Tree, cp: float) -> Subtrees:
    """List the subtrees. Rewrites the complexities as shares, tied ones as exactly equal."""
    nodes = tree.nodes
    table = np.empty((3, len(nodes) // 2 + 1))
    count = _tabulate(nodes, np.argsort(-nodes["complexity"], kind="stable"), cp, table)
    return Subtrees(table[0, :count], table[1, :count].astype(np.int64), table[2, :count])


@kernel
def _tabulate(nodes: np.ndarray, ranking: np.ndarray, cp: float, table: np.ndarray) -> int:
    scale, count, splits, previous, leaf_risk = nodes[0].risk, 0, 0, np.inf, 0.0
    if scale == 0:
        nodes[0].complexity = table[0, 0] = cp
        table[1, 0], table[2, 0] = 0, 1
        return 1
    for rank in range(len(ranking)):
        node = nodes[ranking[rank]]
        if node.left == NONE:
            is_alpha = node.complexity == cp * scale
            node.complexity = cp if is_alpha else node.complexity / scale
            leaf_risk += node.risk
            continue
        if previous - node.complexity > TOLERANCE * node.risk:
            table[0, count], table[1, count], table[2, count] = node.complexity / scale, splits, 0
            count += 1
        previous, node.complexity = node.complexity, table[0, count - 1]
        table[2, count - 1] += node.risk - nodes[node.left].risk - nodes[node.right].risk
        splits += 1
    table[0, count], table[1, count] = cp if splits else nodes[0].complexity, splits
    # Adding up from the largest subtree keeps a perfect fit's error at exactly 0.
    table[2, count] = leaf_risk / scale
    for row in range(count - 1, 0, -1):
        table[2, row] = table[2, row + 1] + table[2, row] / scale
    table[2, 0] = 1
    return count + 1
