"""Hierarchical shrinkage (Agarwal, Tan, Ronen, Singh and Yu, 2022).

A child's value is its parent's, plus the step between their labels divided by 1 + strength / n,
where n counts the parent's rows. So a value exceeds its own label by the parent's excess, plus
strength / (strength + n) of the step back. Working with that excess keeps a constant exact.
"""

import numpy as np

from .._jit.compilation import kernel
from .._jit.simd.memory import load, store
from .._jit.simd.vector import LANES
from ..engine.tree import MAX_DEPTH, NONE
from .averaging import Visits

STRENGTHS_AT_ONCE = LANES


def shrink(nodes: np.ndarray, labels: np.ndarray, strength: float) -> np.ndarray:
    """Each node's values, in a contiguous table. Parents come before their children."""
    if not strength:
        return np.ascontiguousarray(labels)
    values = np.empty(labels.shape)
    _find_excesses(nodes, labels, strength, values)
    values += labels
    return values


@kernel
def _find_excesses(
    nodes: np.ndarray, labels: np.ndarray, strength: float, excesses: np.ndarray
) -> None:
    for at in range(np.uintp(len(nodes))):
        if nodes[at].parent == NONE:
            for k in range(labels.shape[1]):
                excesses[at, k] = 0.0
            continue
        parent = np.uintp(nodes[at].parent)
        pull = strength / (strength + nodes[parent].n)
        for k in range(np.uintp(labels.shape[1])):
            excesses[at, k] = excesses[parent, k] + (labels[parent, k] - labels[at, k]) * pull


def add_shrunk_visits(
    nodes: np.ndarray,
    labels: np.ndarray,
    visits: Visits,
    slots: np.ndarray,
    strengths: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add each visit's values to `totals`, which is (slots, values, STRENGTHS_AT_ONCE).

    `slots` gives each row's place there, or NONE. Only the path to the present node is held, and
    not a table of every node under every strength.
    """
    lasts, earlier = np.full(len(nodes), NONE, np.int32), np.empty(len(visits.rows), np.int32)
    depths = np.empty(len(nodes), np.uint8)
    pulls, excesses = np.empty((MAX_DEPTH + 1, LANES)), np.zeros((MAX_DEPTH + 1, *totals.shape[1:]))
    _chain_by_node(visits, slots, lasts, earlier)
    chains = (visits.rows, slots, lasts, earlier)
    _add_shrunk(nodes, labels, strengths, *chains, depths, pulls, excesses, totals)


@kernel
def _chain_by_node(
    visits: Visits, slots: np.ndarray, lasts: np.ndarray, earlier: np.ndarray
) -> None:
    """Link each node to its last visit, and each visit to the one before it at that node."""
    for visit in range(len(visits.rows)):
        if slots[visits.rows[visit]] != NONE:
            earlier[visit], lasts[visits.ends[visit]] = lasts[visits.ends[visit]], visit


@kernel
def _add_shrunk(
    nodes: np.ndarray,
    labels: np.ndarray,
    strengths: np.ndarray,
    rows: np.ndarray,
    slots: np.ndarray,
    lasts: np.ndarray,
    earlier: np.ndarray,
    depths: np.ndarray,
    pulls: np.ndarray,
    excesses: np.ndarray,
    totals: np.ndarray,
) -> None:
    strength, width = load(strengths, 0), np.uintp(labels.shape[1])
    for at in range(np.uintp(len(nodes))):
        node = nodes[at]
        parent = np.uintp(node.parent)
        depth = depths[at] = 0 if node.parent == NONE else depths[parent] + 1
        excess = excesses[depth]
        if depth:
            above, pull = excesses[depth - 1], load(pulls[depth - 1], 0)
            for k in range(width):
                store(excess[k], 0, load(above[k], 0) + (labels[parent, k] - labels[at, k]) * pull)
        store(pulls[depth], 0, strength / (strength + node.n))
        visit = lasts[at]
        while visit != NONE:
            total = totals[slots[rows[visit]]]
            for k in range(width):
                store(total[k], 0, load(total[k], 0) + (load(excess[k], 0) + labels[at, k]))
            visit = earlier[visit]
