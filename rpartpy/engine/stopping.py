"""The stopping rules: which new nodes stay leaves, and which go on to be searched."""

from typing import Any

import numpy as np

from .._jit.compilation import helper, inlined, kernel
from .sampling import draw_predictors
from .state import Growth, Rules
from .tree import NONE, PROHIBITIVE_RISK, TOLERANCE, Reason, scale_of

# Compiled code stores plain integers.
_PURE = int(Reason.PURE)
_TOO_FEW_ROWS = int(Reason.TOO_FEW_ROWS)
_AT_MAXDEPTH = int(Reason.AT_MAXDEPTH)
_BELOW_CP = int(Reason.BELOW_CP)
_NO_VALID_SPLIT = int(Reason.NO_VALID_SPLIT)

# The outlook of a node in a fold's tree.
_MAY_SURVIVE = 0
_WILL_BE_PRUNED = 1
_MUST_GROW = 2
_MARGIN = 1 - 1e-6  # far wider than any tie


def apply_stopping_rules(growth: Growth, risks: np.ndarray) -> None:
    """Record the new nodes as leaves, and make a frontier of those that may be split."""
    bad = _apply_stopping_rules(growth, np.ascontiguousarray(risks, np.float64))
    if bad != NONE:
        number = growth.new_nodes["number"][bad]
        rule = describe_sound_risk(growth.rules.is_likelihood)
        raise ValueError(f"eval, at node {number}: expected {rule}; got {risks[bad]}")


def describe_sound_risk(is_likelihood: bool) -> str:
    """Say what a risk must be, for a message."""
    return "a finite deviance" if is_likelihood else "a deviance that is finite and not negative"


@kernel
def _apply_stopping_rules(growth: Growth, risks: np.ndarray) -> int:
    """Returns the index of a risk that is not sound, or NONE if all are."""
    for index in range(growth.n_new):
        is_negative = risks[index] < 0 and not growth.rules.is_likelihood
        if is_negative or not np.isfinite(risks[index]):
            return index
        _record_node(growth, index, risks[index])
    lowest_cp = growth.rules.lowest_cp
    if len(lowest_cp) and lowest_cp[0] > 0:
        _stop_folds_early(growth, lowest_cp[0])
    _make_frontier(growth)
    return NONE


@inlined
def _record_node(growth: Growth, index: int, risk: float) -> None:
    """Fill in one new node as a leaf, with the reason why it is one, and set its `may_split`."""
    rules = growth.rules
    rows = growth.frontier.rows
    new = growth.new_nodes[index]
    node = growth.store.nodes[new.node]
    tree = growth.trees[new.tree]
    new.risk = risk
    node.risk = risk
    node.is_likelihood = rules.is_likelihood
    node.number = new.number
    node.n = new.stop - new.start
    node.weight = _total_weight(rules.weights, rows[new.start : new.stop])
    if new.depth == 0:
        scale = rules.scales[new.tree]
        tree.alpha = rules.cp * (scale_of(node) if np.isnan(scale) else scale)
    node.complexity = tree.alpha
    if not rules.is_likelihood:
        _tighten_bound(growth, index)
    growth.store.notes[new.node].tree = new.tree
    for position in range(new.held_start, new.held_stop):
        growth.store.held_nodes[growth.held_indexes[new.tree, rows[position]]] = new.node

    node.reason = _reason_to_stop(rules, new, tree.alpha)
    new.may_split = node.reason == _NO_VALID_SPLIT
    if risk == 0 and not rules.is_likelihood:
        node.reason = _PURE
        if rules.stops_at_pure:
            new.may_split = False


@inlined
def _tighten_bound(growth: Growth, index: int) -> None:
    """Lower a new node's bound on its complexity, as R does. No subtree has a risk below 0."""
    new = growth.new_nodes[index]
    if new.depth > 0 and index % 2 == 1:
        # The most that R can allow a right child, whatever its sibling goes on to achieve.
        nodes = growth.store.nodes
        parent_risk = nodes[nodes[new.node].parent].risk
        left_risk = growth.new_nodes[index - 1].risk
        alpha = growth.trees[new.tree].alpha
        new.bound = min(new.bound, max(parent_risk / 2, parent_risk - left_risk) - alpha)
    new.bound = min(new.risk, new.bound)


@inlined
def _reason_to_stop(rules: Rules, new: Any, alpha: float) -> int:
    """Why a node is a leaf. NO_VALID_SPLIT holds only if the search then finds nothing."""
    if new.stop - new.start < rules.minsplit:
        return _TOO_FEW_ROWS
    if new.depth >= rules.maxdepth:
        return _AT_MAXDEPTH
    if new.bound <= alpha + TOLERANCE * new.risk or new.risk == PROHIBITIVE_RISK:
        return _BELOW_CP
    return _NO_VALID_SPLIT


@inlined
def _total_weight(weights: np.ndarray, rows: np.ndarray) -> float:
    if len(weights) == 0:
        return float(len(rows))
    total = 0.0
    for i in range(len(rows)):
        total += weights[rows[i]]
    return total


@helper
def _stop_folds_early(growth: Growth, lowest_cp: float) -> None:
    """Clear `may_split` in each new node of a fold that pruning at `lowest_cp` is sure to remove.

    This changes no result. Where the signal is weak, it can save a third of a default fit.

    Charge each split `lowest_cp`, in units of risk. A node's surplus is the most that its subtree
    could gain beyond those charges, if one split were to remove all the risk of each new node.
    Without a surplus, the node's complexity is below `lowest_cp`, and caps its descendants'.
    """
    nodes = growth.store.nodes
    notes = growth.store.notes
    first_new = growth.new_nodes[0].node

    for index in range(growth.store.n_nodes - 1, -1, -1):
        node = nodes[index]
        gain = 0.0
        if node.left != NONE:
            gain = node.risk - nodes[node.left].risk - nodes[node.right].risk
            gain += notes[node.left].surplus + notes[node.right].surplus
        elif index >= first_new and growth.new_nodes[index - first_new].may_split:
            gain = node.risk
        charge = lowest_cp * growth.rules.scales[notes[index].tree] * _MARGIN
        notes[index].surplus = max(gain - charge, 0.0)

    for index in range(growth.store.n_nodes):
        node = nodes[index]
        note = notes[index]
        if node.parent == NONE:
            note.outlook = _MUST_GROW if growth.rules.is_full[note.tree] else _MAY_SURVIVE
        else:
            parent = nodes[node.parent]
            note.outlook = notes[node.parent].outlook
            # R bounds a right child by what the left one achieved. That can tell only where the
            # children have more risk than their parent, as they may with shrunken labels.
            risk_rises = nodes[parent.right].risk * _MARGIN > parent.risk - node.risk
            if note.outlook == _MAY_SURVIVE and index == parent.left and risk_rises:
                note.outlook = _MUST_GROW
        if note.outlook == _MAY_SURVIVE and note.surplus == 0:
            note.outlook = _WILL_BE_PRUNED
        if index >= first_new and note.outlook == _WILL_BE_PRUNED:
            growth.new_nodes[index - first_new].may_split = False


@helper
def _make_frontier(growth: Growth) -> None:
    """Copy to the frontier the new nodes that may be split, and give each its blank candidates."""
    frontier = growth.frontier
    variables = frontier.columns.variables
    n_nodes = 0
    n_rows = 0
    n_levels = 0
    for index in range(growth.n_new):
        new = growth.new_nodes[index]
        if not new.may_split:
            continue
        rows = frontier.rows[new.start : new.stop]
        frontier.nodes[n_nodes] = new
        candidates = frontier.candidates[n_nodes]
        candidates[:] = 0
        if len(candidates) < len(variables):
            seed = growth.rules.seeds[new.tree]
            node = frontier.nodes[n_nodes]
            draw_predictors(seed, node, frontier.columns.x, rows, growth.is_drawn, candidates)
        else:
            for var in range(len(candidates)):
                candidates[var].var = var
        for slot in range(len(candidates)):
            variable = variables[candidates[slot].var]
            candidates[slot].first_level = n_levels
            if variable.levels:
                n_levels += min(variable.bins, len(rows))
        n_nodes += 1
        n_rows += len(rows)
    frontier.n_nodes = n_nodes
    frontier.n_rows = n_rows
