"""The start of a level: enter its nodes as leaves, and prepare to search some of them."""

import numpy as np

from .growth import NODES, SEARCHED, SEARCHED_ROWS, Growth, Share
from .sampling import draw_predictors
from .simd.compilation import helper, inlined, kernel
from .simd.indexes import look_up, partition
from .tree import NONE, TOLERANCE, Reason
from .workers import BEFORE, SHARED

_PURE, _TOO_FEW_ROWS = int(Reason.PURE), int(Reason.TOO_FEW_ROWS)
_AT_MAXDEPTH, _BELOW_CP = int(Reason.AT_MAXDEPTH), int(Reason.BELOW_CP)
_NO_VALID_SPLIT = int(Reason.NO_VALID_SPLIT)

_HOPEFUL, _HOPELESS, _EXEMPT = range(3)
_MARGIN = 1 - 1e-6  # far wider than any tie


@kernel
def open_level(own: Share, steps: int, share: int, shares: int) -> None:
    """Enter the children as leaves, and list in the level those that may be split."""
    growth, frontier = own.growth, own.growth.level.frontier
    if steps & BEFORE:
        _record_nodes(growth)
        _list_candidates(growth)
    children = growth.children
    if not steps & SHARED or children[0].number == 1:
        return
    # Part each parent's stretch of each order between its children.
    for index in range(0, len(children), 2):
        left, right = children[index], children[index + 1]
        if not (left.may_split or right.may_split):
            continue
        for place in range(share, len(frontier.order), shares):
            order = frontier.order[place][left.start : left.parent_stop]
            look_up(order, frontier.moved)
            partition(order, order, right.start, right.stop, own.spare)


@inlined
def _record_nodes(growth: Growth) -> None:
    risks = growth.risks
    rows, weights, children = growth.level.frontier.rows, growth.weights, growth.children
    may_give_up = False
    for index in range(len(children)):
        child, risk = children[index], risks[index]
        node = growth.nodes[child.node]
        tree = growth.trees[child.tree]
        size = child.stop - child.start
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


@inlined
def _list_candidates(growth: Growth) -> None:
    variables, count, size, pooled = growth.level.columns.variables, 0, 0, 0
    for index in range(len(growth.children)):
        child = growth.children[index]
        if not child.may_split:
            continue
        growth.level.open_nodes[count], candidates = child, growth.found.splits[count]
        count, size, candidates[:] = count + 1, size + child.stop - child.start, 0
        is_drawn = len(candidates) < len(variables)
        if is_drawn:
            seed, x = growth.trees[child.tree].seed, growth.level.columns.x
            rows = growth.level.frontier.rows[child.start : child.stop]
            draw_predictors(seed, child.number, x, rows, growth.is_taken, candidates)
        for slot in range(len(candidates)):
            split = candidates[slot]
            split.var, split.first_level = split.var if is_drawn else slot, pooled
            if variables[split.var].levels:
                pooled += min(variables[split.var].bins, child.stop - child.start)
    growth.counts[SEARCHED], growth.counts[SEARCHED_ROWS] = count, size
