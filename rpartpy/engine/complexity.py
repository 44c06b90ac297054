"""Each split's complexity, and the table of subtrees that follows from them.

R's complexities approximate weakest-link pruning, in a depth-first walk that bounds each right
child by what its left sibling achieved. A tree grown by levels holds all that this walk visits.
"""

from typing import NamedTuple

import numpy as np

from .simd.compilation import kernel
from .tree import NONE, TOLERANCE, Tree

_UNSEEN, _LEFT_DONE, _RIGHT_DONE = 0, 1, 2
_VISIT = np.dtype([("bound", "f8"), ("risk", "f8"), ("splits", "i4"), ("stage", "i4")])


def assign_complexities(nodes: np.ndarray, alphas: np.ndarray) -> np.ndarray:
    """Set the complexity of each node under the first roots. Returns which keep their split."""
    is_split = np.zeros(len(nodes), np.bool_)
    _walk(nodes, alphas, np.zeros(len(nodes), _VISIT), is_split)
    return is_split


@kernel
def _walk(nodes: np.ndarray, alphas: np.ndarray, visits: np.ndarray, is_split: np.ndarray) -> None:
    """Visit each node three times: before its left subtree, before its right one, and after both.

    A visit holds the bound on the node's complexity, and the risk and the splits of the subtree
    that its parent counts. A child that is weaker than its parent counts as a leaf.
    """
    for root in range(len(alphas)):
        alpha, at = alphas[root], root
        visits[root].bound = nodes[root].risk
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
    for at in range(len(alphas), len(nodes)):
        parent = nodes[at].parent
        nodes[at].complexity = min(nodes[at].complexity, nodes[parent].complexity)
        is_split[at] &= is_split[parent]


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
