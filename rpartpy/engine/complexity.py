"""Each split's complexity, and the table of subtrees that follows from them.

A split's complexity is the risk that its subtree removes, for each split in that subtree. Pruning
at alpha, which is `cp` times the root's risk, keeps the splits whose complexity is above alpha.

R's complexities approximate Breiman's weakest-link pruning. It grows depth first and prunes as it
returns, so each right child is bounded by what its left sibling achieved. We grow a depth at a
time, under looser bounds, and so hold all the nodes that R would visit. `_assign_complexities` then
makes R's walk over the finished tree.

A likelihood's risk is known only up to a constant for each row, and may be negative. So only a
difference between two risks of the same rows has any meaning, and three things change:

- `cp`, errors and tolerances are shares of a node's weight, where they would be of its risk.
- Nothing bounds what a subtree may gain, so trees grow in full before they are pruned.
- Where rows stay at a parent, R counts their risk as removed. Here it is kept, as `stayed_risk`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .._jit.compilation import helper, inlined, kernel
from .frontier import Evaluator
from .state import Growth, Store
from .tree import NONE, TOLERANCE, Tree, scale_of


def record_stayed_risks(growth: Growth, evaluate: Evaluator) -> None:
    """Set `stayed_risk` in each node that has just been divided, if any of its rows stayed.

    It is the node's risk, less that of both children's rows taken as one node.
    """
    new_nodes = growth.new_nodes[: growth.n_new]
    lefts = new_nodes[0::2]
    rights = new_nodes[1::2]
    has_stayers = rights["stop"] < rights["parent_stop"]
    if not has_stayers.any():
        return
    both_children = lefts[has_stayers]
    both_children["stop"] = rights["stop"][has_stayers]
    _, risks = evaluate(growth.frontier.rows, both_children, growth.frontier.parms)
    nodes = growth.store.nodes
    parents = nodes["parent"][both_children["node"]]
    nodes["stayed_risk"][parents] = nodes["risk"][parents] - risks


@kernel
def prune_trees(growth: Growth) -> None:
    """Set the complexities in a batch of trees that has been grown, and mark `store.is_split`.

    If the first tree is the full tree of a fit that has folds, it also raises `lowest_cp`.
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
    if len(rules.lowest_cp) and rules.is_full[0]:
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
            is_hopeless = bound <= alpha + TOLERANCE * node.risk and not node.is_likelihood
            if node.left == NONE or is_hopeless:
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
    tie = TOLERANCE * scale_of(node)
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
    risk = left.subtree_risk + right.subtree_risk + node.stayed_risk
    n_splits = left.subtree_splits + right.subtree_splits + 1
    if abs(node.risk - risk) > TOLERANCE * scale_of(node):
        node.complexity = (node.risk - risk) / n_splits
    else:
        node.complexity = 0.0
    return risk, n_splits


def xval_threshold(cp: float, previous_cp: float) -> float:
    """The cp at which the folds are pruned, to score one row of the cp table.

    It is the geometric mean of the row's cp and the previous row's, which lies in the range where
    the row's subtree is the best. The first row's range has no end: its `previous_cp` is infinite,
    and R takes ten times its cp. (`xpred` follows another rule of R's for that row.)
    A negative cp has no geometric mean, and stands for itself.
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
    rel_error: np.ndarray  # 1 + (the subtree's risk - the root's) / the root's scale


def tabulate(tree: Tree, cp: float) -> Subtrees:
    """Make the cp table of a pruned tree.

    This rewrites the tree's complexities, in place, as shares of the root's scale. Those that tie
    become exactly equal.
    """
    nodes = tree.nodes
    if tree.scales()[0] == 0:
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
    scale = scale_of(nodes[0])
    n_rows = 0
    n_splits = 0
    previous = np.inf
    risk_of_leaves = 0.0
    # At first, `rel_errors` holds the risk that each row's own splits remove.
    for rank in range(len(ranking)):
        node = nodes[ranking[rank]]
        if node.left == NONE:
            is_alpha = node.complexity == cp * scale
            node.complexity = cp if is_alpha else node.complexity / scale
            risk_of_leaves += node.risk
            continue
        if previous - node.complexity > TOLERANCE * scale_of(node):
            cps[n_rows] = node.complexity / scale
            nsplits[n_rows] = n_splits
            rel_errors[n_rows] = 0
            n_rows += 1
        previous = node.complexity
        node.complexity = cps[n_rows - 1]
        removed = node.risk - nodes[node.left].risk - nodes[node.right].risk - node.stayed_risk
        rel_errors[n_rows - 1] += removed
        risk_of_leaves += node.stayed_risk
        n_splits += 1
    cps[n_rows] = cp if n_splits else nodes[0].complexity
    nsplits[n_rows] = n_splits
    # Adding up from the largest subtree keeps a perfect fit's error at exactly 0.
    rel_errors[n_rows] = risk_of_leaves / scale + (1 - nodes[0].risk / scale)
    for row in range(n_rows - 1, 0, -1):
        rel_errors[row] = rel_errors[row + 1] + rel_errors[row] / scale
    rel_errors[0] = 1
    return n_rows + 1
