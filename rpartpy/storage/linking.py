"""Rebuilding the links of trees from their nodes' numbers, which may be damaged."""

import numpy as np

from .._jit.compilation import kernel
from ..engine.tree import NONE, Tree

_DISORDER, _COMPLEXITY, _MISFIT = range(3)
_FAULTS = (
    "a node is out of order, or lacks its parent or its sibling",
    "a complexity exceeds its parent's",
    "the splits do not fit the nodes",
)


def link_nodes(tree: Tree, has_routing: bool) -> None:
    """Fill in each node's links and offsets, or refuse. Several trees may follow one another.

    Numbers and counts must already be known to lie from 0 to 2^31 - 1.
    """
    fault = _link(tree.nodes, len(tree.splits), has_routing)
    if fault != NONE:
        raise ValueError(_FAULTS[fault])


@kernel
def _link(nodes: np.ndarray, split_count: int, has_routing: bool) -> int:
    """Returns the place in `_FAULTS` of any fault, or NONE.

    In preorder, each number must be that of the last node's left child, or else of the nearest
    right child that is still owed. When none is owed, a new tree starts.
    """
    parent, wanted, first_split = NONE, 1, 0
    for at in range(len(nodes)):
        node = nodes[at]
        if node.number != wanted:
            return _DISORDER
        if parent != NONE:
            nodes[parent].right = at  # The right child comes last, and so stands.
            if node.complexity > nodes[parent].complexity:
                return _COMPLEXITY
        is_split = at + 1 < len(nodes) and nodes[at + 1].number == 2 * wanted
        node.parent, node.left, node.right = parent, at + 1 if is_split else NONE, NONE
        node.first_split, node.first_surrogate = first_split, first_split + is_split + node.ncompete
        node.nrouting = node.nsurrogate * has_routing
        others = np.int64(node.ncompete) + node.nsurrogate
        first_split += is_split + others
        if others and not is_split:
            return _MISFIT
        if is_split:
            parent, wanted = at, 2 * wanted
            continue
        while parent != NONE and wanted & 1:
            parent, wanted = nodes[parent].parent, wanted >> 1
        wanted |= 1
    if wanted != 1:
        return _DISORDER
    return NONE if first_split == split_count < 2**31 else _MISFIT
