"""Each split's complexity, and the table of subtrees that follows from them.

A split's complexity is the risk that its subtree removes, for each split in that subtree. Pruning
at alpha, which is `cp` times the root's risk, keeps the splits whose complexity is above alpha.

R's complexities approximate Breiman's weakest-link pruning. It grows depth first and prunes as it
returns, so each right child is bounded by what its left sibling achieved. We grow a depth at a
time, under looser bounds, and so hold all the nodes that R would visit. `_assign_complexities` then
makes R's walk over the finished tree.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .._jit.compilation import helper, inlined, kernel
from .state import Growth, Store
from .tree import NONE, TOLERANCE, Tree


@kernel
def prune_trees(growth: Growth) -> None:
    """Set the complexities in a batch of trees that has been grown, and mark `store.is_split`.

    If the first tree is the kept tree of a fit that has folds, it also raises `lowest_cp`.
    """
    store = growth.store
    rules = growth.rules
    store.is_split[: store.n_nodes] = False
    for root in range(len(growth.trees)):
        _assign_complexities(store, root, growth.trees[root].alpha)
    # No node outlasts its parent.
    for index in range(len(growth.trees), store.n_nodes):
        node = store.nodes[index]
        node.complexity = min(node.complexity, store.nodes[node.parent].complexity)
        if not store.is_split[node.parent]:
            store.is_split[index] = False
    if len(rules.lowest_cp) and rules.is_kept[0]:
        rules.lowest_cp[0] = max(rules.lowest_cp[0], _lowest_threshold(growth))


@helper
def _assign_complexities(store: Store, root: int, alpha: float) -> None:
    """Walk one tree depth first, as R does, without recursion.

    A node that is split is visited three times: before its left subtree, before its right one, and
    after both. Its note holds the bound that its parent put on its complexity, and the risk and
    the splits of its subtree as its parent will count them.
    """
    nodes = store.nodes
    notes = store.notes
    notes[root].bound = nodes[root].risk
    index = root
    while index != NONE:
        node = nodes[index]
        note = notes[index]
        note.n_visits += 1
        if note.n_visits == 1:
            note.subtree_risk = node.risk
            bound = min(node.risk, note.bound)
            if node.left == NONE or bound <= alpha + TOLERANCE * node.risk:
                index = node.parent
            else:
                notes[node.left].bound = bound - alpha
                index = node.left
        elif note.n_visits == 2:
            left = notes[node.left]
            per_split = (node.risk - left.subtree_risk) / (left.subtree_splits + 1)
            gain = max(per_split, node.risk - nodes[node.left].risk)
            notes[node.right].bound = min(note.bound, gain) - alpha
            index = node.right
        else:
            _set_complexity(store, index, alpha)
            index = node.parent


@inlined
def _set_complexity(store: Store, index: int, alpha: float) -> None:
    """Set a node's complexity from its children's subtrees, and keep its split if above alpha.

    A child of lower complexity than its parent would be pruned first, so it counts as a leaf. The
    weaker child is judged first, and the stronger only if the weaker was counted so.
    """
    nodes = store.nodes
    node = nodes[index]
    tie = TOLERANCE * node.risk
    if nodes[node.left].complexity < nodes[node.right].complexity - tie:
        children = (node.left, node.right)
    else:
        children = (node.right, node.left)
    risk, n_splits = _update_complexity(store, node)
    for child in children:
        if node.complexity <= nodes[child].complexity + tie:
            break
        store.notes[child].subtree_risk = nodes[child].risk
        store.notes[child].subtree_splits = 0
        risk, n_splits = _update_complexity(store, node)
    if node.complexity > alpha + tie:
        store.is_split[index] = True
        store.notes[index].subtree_risk = risk
        store.notes[index].subtree_splits = n_splits


@inlined
def _update_complexity(store: Store, node: Any) -> tuple[float, int]:
    """Set a node's complexity as its children now count. Returns its subtree's risk and splits."""
    left = store.notes[node.left]
    right = store.notes[node.right]
    risk = left.subtree_risk + right.subtree_risk
    n_splits = left.subtree_splits + right.subtree_splits + 1
    if abs(node.risk - risk) > TOLERANCE * node.risk:
        node.complexity = (node.risk - risk) / n_splits
    else:
        node.complexity = 0.0
    return risk, n_splits


def xval_threshold(cp: float, previous_cp: float) -> float:
    """The cp at which the folds are pruned, to score one row of the cp table.

    It lies within the row's interval, if that has one. The first row's `previous_cp` is infinite.
    """
    if cp < 0:
        return cp
    if previous_cp == math.inf:
        return 10 * cp
    return math.sqrt(max(cp * previous_cp, 0.0))


def xval_thresholds(cps: np.ndarray) -> np.ndarray:
    """The `xval_threshold` of each row of a cp table.

    >>> xval_thresholds(np.array([0.5, 0.125, 0.02]))
    array([5.  , 0.25, 0.05])
    """
    listed = cps.tolist()
    previous = [math.inf, *listed[:-1]]
    return np.array([xval_threshold(*pair) for pair in zip(listed, previous)])


_xval_threshold: Any = inlined(xval_threshold)


@inlined
def _lowest_threshold(growth: Growth) -> float:
    """The last `xval_threshold` of the batch's first tree, or a little less."""
    store = growth.store
    root = store.nodes[0]
    weakest = math.inf
    for index in range(store.n_nodes):
        if store.is_split[index] and store.notes[index].tree == 0:
            weakest = min(weakest, store.nodes[index].complexity / root.risk)
    if weakest == math.inf and root.risk != 0:  # A lone root's one row has its own complexity.
        return _xval_threshold(root.complexity / root.risk, weakest)
    return _xval_threshold(growth.rules.cp, weakest)


class Subtrees(NamedTuple):
    """The columns of the cp table: the nested subtrees, smallest first."""

    cp: np.ndarray
    nsplit: np.ndarray
    rel_error: np.ndarray  # the subtree's risk, as a share of the root's


def tabulate(tree: Tree, cp: float) -> Subtrees:
    """Make the cp table of a pruned tree.

    This rewrites the tree's complexities, in place, as shares of the root's risk. Those that tie
    become exactly equal.
    """
    nodes = tree.nodes
    if nodes["risk"][0] == 0:
        nodes["complexity"][0] = cp
        return Subtrees(np.array([cp], np.float64), np.zeros(1, np.int64), np.ones(1))
    size = len(nodes) // 2 + 1
    table = Subtrees(np.empty(size), np.empty(size, np.int64), np.empty(size))
    n_rows = _fill_table(nodes, np.argsort(-nodes["complexity"], kind="stable"), cp, *table)
    return Subtrees(*(column[:n_rows] for column in table))


@kernel
def _fill_table(
    nodes: np.ndarray,
    ranking: np.ndarray,
    cp: float,
    cps: np.ndarray,
    nsplits: np.ndarray,
    rel_errors: np.ndarray,
) -> int:
    """Fill the table's columns, given the nodes by descending complexity. Returns its length."""
    root_risk = nodes[0].risk
    n_rows = 0
    n_splits = 0
    previous = np.inf
    risk_of_leaves = 0.0
    # At first, `rel_errors` holds the risk that each row's own splits remove.
    for rank in range(len(ranking)):
        node = nodes[ranking[rank]]
        if node.left == NONE:
            is_alpha = node.complexity == cp * root_risk
            node.complexity = cp if is_alpha else node.complexity / root_risk
            risk_of_leaves += node.risk
            continue
        if previous - node.complexity > TOLERANCE * node.risk:
            cps[n_rows] = node.complexity / root_risk
            nsplits[n_rows] = n_splits
            rel_errors[n_rows] = 0
            n_rows += 1
        previous = node.complexity
        node.complexity = cps[n_rows - 1]
        rel_errors[n_rows - 1] += node.risk - nodes[node.left].risk - nodes[node.right].risk
        n_splits += 1
    cps[n_rows] = cp if n_splits else nodes[0].complexity
    nsplits[n_rows] = n_splits
    # Adding up from the largest subtree keeps a perfect fit's error at exactly 0.
    rel_errors[n_rows] = risk_of_leaves / root_risk
    for row in range(n_rows - 1, 0, -1):
        rel_errors[row] = rel_errors[row + 1] + rel_errors[row] / root_risk
    rel_errors[0] = 1
    return n_rows + 1
