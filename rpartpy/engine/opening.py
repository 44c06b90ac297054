"""The start of a level: enter its nodes as leaves, and prepare to search some of them."""

import numpy as np

from .._jit.compilation import helper
from .._jit.indexes import look_up, partition
from .growth import Growth, Share
from .sampling import draw_predictors
from .tree import NONE, TOLERANCE, Reason
from .workers import BEFORE, SHARED

_PURE, _TOO_FEW_ROWS = int(Reason.PURE), int(Reason.TOO_FEW_ROWS)
_AT_MAXDEPTH, _BELOW_CP = int(Reason.AT_MAXDEPTH), int(Reason.BELOW_CP)
_NO_VALID_SPLIT = int(Reason.NO_VALID_SPLIT)

_HOPEFUL, _HOPELESS, _EXEMPT = range(3)
_MARGIN = 1 - 1e-6  # far wider than any tie


@helper
def open_level(own: Share, parts: int, share: int, shares: int) -> None:
    """Enter the children as leaves, and list in the level those that may be split."""
    growth, frontier = own.growth, own.growth.level.frontier
    if parts & BEFORE:
        _record_nodes(growth)
        _list_candidates(growth)
    children = growth.children[: growth.child_count]
    if not parts & SHARED or children[0].number == 1:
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


@helper
def _record_nodes(growth: Growth) -> None:
    rules, nodes, risks = growth.rules, growth.store.nodes, growth.risks
    rows, weights = growth.level.frontier.rows, rules.weights
    for index in range(growth.child_count):
        child, risk = growth.children[index], risks[index]
        node, tree, size = nodes[child.node], growth.trees[child.tree], child.stop - child.start
        if not 0 <= risk < np.inf:
            growth.unsound_node = child.node
        weight = 0.0 if len(weights) else float(size)
        for position in range(child.start, child.stop if len(weights) else 0):
            weight += weights[rows[position]]
        for position in range(child.held_start, child.held_stop):
            growth.ends[child.tree - growth.first_tree, rows[position]] = child.node
        if child.number == 1:
            scale = rules.scales[child.tree]
            tree.alpha = rules.cp * (scale if scale == scale else risk)
        elif child.number & 1:
            # The most that R can allow a right child, whatever its sibling goes on to achieve.
            above = nodes[node.parent].risk
            child.bound = min(child.bound, max(above / 2, above - risks[index - 1]) - tree.alpha)
        node.number, node.n, node.risk, node.complexity = child.number, size, risk, tree.alpha
        node.weight, child.risk, child.bound = weight, risk, min(risk, child.bound)
        if size < rules.minsplit:
            node.reason = _TOO_FEW_ROWS
        elif child.number >> rules.maxdepth:
            node.reason = _AT_MAXDEPTH
        elif child.bound <= tree.alpha + TOLERANCE * risk:
            node.reason = _BELOW_CP
        else:
            node.reason, child.may_split = _NO_VALID_SPLIT, True
        if risk == 0:
            node.reason, child.may_split = _PURE, child.may_split and not rules.stops_at_pure
        growth.store.notes[child.node].tree = child.tree
    if len(rules.least_cp) and rules.least_cp[0] > 0:
        _give_up_hopeless(growth, rules.least_cp[0])


@helper
def _give_up_hopeless(growth: Growth, least_cp: float) -> None:
    """Close each open node of a fold that could not survive pruning, however well it were split.

    Charge each split its tree's least complexity. A node's surplus is the most that its subtree
    could gain beyond those charges, if one split were to remove all the risk of each open node.
    Without a surplus, the node's complexity is below the least, and caps those of its descendants.
    """
    nodes, notes, children = growth.store.nodes, growth.store.notes, growth.children
    first_child = children[0].node
    for at in range(growth.store.node_count - 1, growth.first_node - 1, -1):
        node, note, gain = nodes[at], notes[at], 0.0
        if node.left != NONE:
            gain = node.risk - nodes[node.left].risk - nodes[node.right].risk
            gain += notes[node.left].surplus + notes[node.right].surplus
        elif at >= first_child and children[at - first_child].may_split:
            gain = node.risk
        note.surplus = max(gain - least_cp * growth.rules.scales[note.tree] * _MARGIN, 0.0)
    for at in range(growth.first_node, growth.store.node_count):
        node, note = nodes[at], notes[at]
        note.hope = _EXEMPT if growth.rules.is_detailed[note.tree] else _HOPEFUL
        if node.parent != NONE:
            parent, note.hope = nodes[node.parent], notes[node.parent].hope
            # R bounds a right child by what the left one achieved. That can tell only where the
            # children have more risk than their parent, as they may with shrunken labels.
            excess = nodes[parent.right].risk * _MARGIN - (parent.risk - node.risk)
            if note.hope == _HOPEFUL and at == parent.left and excess > 0:
                note.hope = _EXEMPT
        if note.hope == _HOPEFUL and note.surplus == 0:
            note.hope = _HOPELESS
        if at >= first_child and note.hope == _HOPELESS:
            children[at - first_child].may_split = False


@helper
def _list_candidates(growth: Growth) -> None:
    variables, count, size, pooled = growth.level.columns.variables, 0, 0, 0
    for index in range(growth.child_count):
        child = growth.children[index]
        if not child.may_split:
            continue
        growth.level.open_nodes[count], candidates = child, growth.found.splits[count]
        count, size, candidates[:] = count + 1, size + child.stop - child.start, 0
        is_drawn = len(candidates) < len(variables)
        if is_drawn:
            seed, x = growth.rules.seeds[child.tree], growth.level.columns.x
            rows = growth.level.frontier.rows[child.start : child.stop]
            draw_predictors(seed, child.number, x, rows, growth.is_taken, candidates)
        for slot in range(len(candidates)):
            split = candidates[slot]
            split.var, split.first_level = split.var if is_drawn else slot, pooled
            if variables[split.var].levels:
                pooled += min(variables[split.var].bins, child.stop - child.start)
    growth.settled_rows += growth.level.size - size
    growth.level.count, growth.level.size = count, size
