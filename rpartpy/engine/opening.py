"""The start of a level: enter its nodes as leaves, and prepare to search some of them."""

import numpy as np

from .frontier import renumber
from .growth import NODES, Growth, Spare
from .sampling import draw_predictors
from .simd.compilation import helper, kernel
from .tree import NONE, TOLERANCE, Reason

_PURE, _TOO_FEW_ROWS = int(Reason.PURE), int(Reason.TOO_FEW_ROWS)
_AT_MAXDEPTH, _BELOW_CP = int(Reason.AT_MAXDEPTH), int(Reason.BELOW_CP)
_NO_VALID_SPLIT = int(Reason.NO_VALID_SPLIT)

_HOPEFUL, _HOPELESS, _EXEMPT = range(3)
_MARGIN = 1 - 1e-6  # far wider than any tie


@kernel
def record_nodes(growth: Growth, risks: np.ndarray) -> tuple[int, int]:
    """Enter the children as leaves, and list in the level those that may be split.

    Returns how many those are, and how many rows they hold.
    """
    rows, weights, children = growth.level.frontier.rows, growth.weights, growth.children
    may_give_up = False
    for index in range(len(children)):
        child, risk = children[index], risks[index]
        node, tree, size = (
            growth.nodes[child.node],
            growth.trees[child.tree],
            child.stop - child.start,
        )
        node.weight = 0.0 if len(weights) else size
        for position in range(child.start, child.stop if len(weights) else 0):
            node.weight += weights[rows[position]]
        for position in range(child.held_start, child.held_stop):
            growth.ends[child.tree, rows[position]] = child.node
        if child.number == 1:
            node.parent, tree.alpha = NONE, growth.cp * risk if np.isnan(tree.alpha) else tree.alpha
        elif child.number & 1:
            # The most that R can allow a right child, whatever its sibling goes on to achieve.
            above = growth.nodes[node.parent].risk
            child.bound = min(child.bound, max(above / 2, above - risks[index - 1]) - tree.alpha)
        node.number, node.n, node.risk, node.complexity = child.number, size, risk, tree.alpha
        node.left = node.right = NONE
        child.risk, child.bound = risk, min(risk, child.bound)
        if size < growth.minsplit:
            node.reason = _TOO_FEW_ROWS
        elif child.number >> growth.maxdepth:
            node.reason = _AT_MAXDEPTH
        elif child.bound <= tree.alpha + TOLERANCE * risk:
            node.reason = _BELOW_CP
        else:
            node.reason, child.may_split = _NO_VALID_SPLIT, True
        if risk == 0:
            node.reason, child.may_split = _PURE, child.may_split and not growth.stops_at_pure
        growth.prospects[child.node].tree = child.tree
        may_give_up |= growth.least_complexities[child.tree] > 0
    if may_give_up:
        _give_up_hopeless(growth)
    count = size = 0
    for index in range(len(children)):
        if children[index].may_split:
            growth.level.open_nodes[count] = children[index]
            count, size = count + 1, size + children[index].stop - children[index].start
    return count, size


@helper
def _give_up_hopeless(growth: Growth) -> None:
    """Close each open node that could not survive pruning, however well it were split.

    Charge each split its tree's least complexity. A node's surplus is the most that its subtree
    could gain beyond those charges, if one split were to remove all the risk of each open node.
    Without a surplus, the node's complexity is below the least, and caps those of its descendants.
    """
    nodes, prospects, children = growth.nodes, growth.prospects, growth.children
    first_child = children[0].node
    for at in range(growth.counts[NODES] - 1, -1, -1):
        node, prospect, gain = nodes[at], prospects[at], 0.0
        if node.left != NONE:
            gain = node.risk - nodes[node.left].risk - nodes[node.right].risk
            gain += prospects[node.left].surplus + prospects[node.right].surplus
        elif at >= first_child and children[at - first_child].may_split:
            gain = node.risk
        prospect.surplus = max(gain - growth.least_complexities[prospect.tree] * _MARGIN, 0.0)
    for at in range(growth.counts[NODES]):
        node, prospect = nodes[at], prospects[at]
        least = growth.least_complexities[prospect.tree]
        prospect.state = _HOPEFUL if least > 0 else _EXEMPT
        if node.parent != NONE:
            parent, prospect.state = nodes[node.parent], prospects[node.parent].state
            # R bounds a right child by what the left one achieved. That can tell only where the
            # children have more risk than their parent, as they may with shrunken labels.
            excess = nodes[parent.right].risk * _MARGIN - (parent.risk - node.risk)
            if prospect.state == _HOPEFUL and at == parent.left and excess > 0:
                prospect.state = _EXEMPT
        if prospect.state == _HOPEFUL and prospect.surplus == 0:
            prospect.state = _HOPELESS
        if at >= first_child and prospect.state == _HOPELESS:
            children[at - first_child].may_split = False


@kernel
def prepare_search(growth: Growth, spare: Spare, share: int, shares: int) -> None:
    """List the level's candidates, and bring a share of its orders up to date."""
    frontier = growth.level.frontier
    if share == 0:
        _list_candidates(growth)
    for index in range(len(growth.parents)):
        parent = growth.parents[index]
        left, right = growth.children[2 * index], growth.children[2 * index + 1]
        for place in range(
            share, len(frontier.order) if left.may_split | right.may_split else 0, shares
        ):
            order = frontier.order[place][parent.start : parent.stop]
            renumber(order, frontier.moved, left, right, spare.rows)


@helper
def _list_candidates(growth: Growth) -> None:
    variables, open_nodes, pooled = growth.level.columns.variables, growth.level.open_nodes, 0
    for index in range(len(open_nodes)):
        open_node, candidates = open_nodes[index], growth.found.splits[index]
        candidates[:] = 0
        is_drawn = len(candidates) < len(variables)
        if is_drawn:
            seed = growth.trees[open_node.tree].seed
            draw_predictors(seed, open_node.number, growth.is_taken, candidates)
        for slot in range(len(candidates)):
            split = candidates[slot]
            split.var, split.first_level = split.var if is_drawn else slot, pooled
            if variables[split.var].levels:
                pooled += min(variables[split.var].bins, open_node.stop - open_node.start)
