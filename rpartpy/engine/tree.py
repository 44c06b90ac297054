"""A tree as flat arrays."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from .._jit.compilation import inlined, kernel

TOLERANCE = 1e-10
"""Two sums are tied when they are equal to within this, relatively."""

PROHIBITIVE_RISK = 1e300
"""A node of this risk is never searched, and its parent's split is pruned."""

MAX_DEPTH = 30
NONE = -1

# The sides to which a split can send a row. One that stays ends at the split's own node.
LEFT = 0
RIGHT = 1
STAY = 2

# The roles of a split.
PRIMARY = 0
COMPETITOR = 1
SURROGATE = 2


class Reason(IntEnum):
    """Why a node has no children."""

    SPLIT = 0  # It has children.
    PURE = 1
    TOO_FEW_ROWS = 2
    AT_MAXDEPTH = 3
    NO_VALID_SPLIT = 4
    BELOW_CP = 5
    SNIPPED = 6
    NOT_SIGNIFICANT = 7
    NO_GAIN = 8  # a root below cp, whose own split took nothing off the risk


NODE = np.dtype(
    [
        ("number", "i8"),  # see `number_nodes`
        ("weight", "f8"),
        ("risk", "f8"),
        ("stayed_risk", "f8"),  # of a likelihood's rows that reach neither child: see `complexity`
        ("complexity", "f8"),
        ("n", "i4"),  # its rows
        ("parent", "i4"),  # an index into the nodes; NONE at a root
        ("left", "i4"),  # NONE at a leaf
        ("right", "i4"),
        ("first_split", "i4"),  # an index into the splits: the primary, and then its competitors
        ("ncompete", "i4"),
        ("first_surrogate", "i4"),
        ("nsurrogate", "i4"),
        ("nrouting", "i4"),  # how many of the surrogates may route a row
        ("fallback", "i2"),  # the side for a row that no split decides
        ("reason", "i1"),
        ("is_likelihood", "?"),  # Its risk is known only up to a constant for each row.
    ]
)

SPLIT = np.dtype(
    [
        ("cut", "f8"),
        ("improve", "f8"),  # for a surrogate, its agreement
        ("adj", "f8"),  # a surrogate's adjusted agreement
        ("first_level", "i8"),  # an index into the levels
        ("level_count", "i4"),  # 0 for a cut
        ("var", "i4"),  # the predictor
        ("count", "i4"),  # the rows that it was found from; for a surrogate, those that it routed
        ("low_side", "i4"),  # where x < cut goes
    ]
)


@inlined
def scale_of(node: Any) -> float:
    """What a node's risks are measured against: its own risk or, for a likelihood, its weight."""
    return node.weight if node.is_likelihood else node.risk


class Tree(NamedTuple):
    """A tree's nodes, in preorder, and their splits, in R's order.

    A split on an unordered factor owns a run of `levels`, ascending. Each entry is
    `2 * code + side`, so [0, 3, 6] sends the levels 0 and 3 left, and level 1 right. A level that
    the node never saw is not listed, so a factor of many levels costs no more than the node's rows.
    """

    nodes: np.ndarray  # of NODE
    labels: np.ndarray  # (nodes, values in a label)
    splits: np.ndarray  # of SPLIT
    levels: np.ndarray

    def subtree(
        self, is_split: np.ndarray, reason: Reason = Reason.BELOW_CP, count: int = 1
    ) -> "Tree":
        """A copy in which only the nodes marked by `is_split` keep their children.

        A node that loses them is given `reason`. These arrays may hold several trees, in any order
        that has parents before children. The copy holds the first `count` of them, in preorder.
        It keeps their numbers.
        """
        nodes = np.empty(len(self.nodes), NODE)
        splits = np.empty(len(self.splits), SPLIT)
        levels = np.empty(len(self.levels), np.int32)
        sources = np.empty(len(nodes), np.intp)
        stack = np.empty((len(nodes), 2), np.intp)
        n_nodes, n_splits, n_levels = _copy_trees(
            (self.nodes, self.splits, self.levels),
            is_split,
            reason.value,
            count,
            (nodes, splits, levels),
            sources,
            stack,
        )
        labels = self.labels.take(sources[:n_nodes], axis=0)
        return Tree(nodes[:n_nodes], labels, splits[:n_splits], levels[:n_levels])

    @property
    def is_split(self) -> np.ndarray:
        """Whether each node has children."""
        return self.nodes["left"] != NONE

    def scales(self) -> np.ndarray:
        """Each node's `scale_of`. `cp` is a share of the root's."""
        nodes = self.nodes
        return np.where(nodes["is_likelihood"], nodes["weight"], nodes["risk"])

    def split_roles(self) -> tuple[np.ndarray, np.ndarray]:
        """For each split: its node, and whether it is PRIMARY, COMPETITOR or SURROGATE."""
        nodes = self.nodes
        n_splits = self.is_split + nodes["ncompete"] + nodes["nsurrogate"]
        owners = np.repeat(np.arange(len(nodes)), n_splits)
        indexes = np.arange(len(self.splits))
        roles = np.where(indexes == nodes["first_split"][owners], PRIMARY, COMPETITOR)
        roles[indexes >= nodes["first_surrogate"][owners]] = SURROGATE
        return owners, roles

    def routing_splits(self) -> np.ndarray:
        """Whether each split can decide the side of a row."""
        owners, roles = self.split_roles()
        uses_surrogates = self.nodes["nrouting"][owners] > 0
        return (roles == PRIMARY) | ((roles == SURROGATE) & uses_surrogates)

    def rows_by_node(self, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Sort rows by the node where each `ends`. Returns them, and where each node's start.

        Nodes are in preorder, so all the rows that pass through a node lie together.
        """
        rows = np.argsort(ends, kind="stable").astype(np.uint32)
        return rows, np.searchsorted(ends[rows], np.arange(len(self.nodes)))

    def depths(self) -> np.ndarray:
        """Each node's depth. A root's is 0."""
        depths = np.empty(len(self.nodes), np.intp)
        _fill_depths(self.nodes, depths)
        return depths

    def sides(self, split: int) -> tuple[np.ndarray, np.ndarray]:
        """The codes of the levels that a factor's split sends left, and of those sent right."""
        first = self.splits["first_level"][split]
        entries = self.levels[first : first + self.splits["level_count"][split]]
        return entries[entries % 2 == LEFT] // 2, entries[entries % 2 == RIGHT] // 2


@kernel
def number_nodes(nodes: np.ndarray) -> None:
    """Fill in the `number` of each node, in trees that stand one after another in preorder.

    These are R's numbers: the root is 1, and the children of k are 2k and 2k + 1. Only a forest's
    tree can be deeper than MAX_DEPTH, and its nodes are then numbered 1, 2, 3, ... in preorder.
    """
    root = 0
    while root < len(nodes):
        nodes[root].number = 1
        is_too_deep = False
        stop = root + 1
        while stop < len(nodes) and nodes[stop].parent != NONE:
            parent = nodes[nodes[stop].parent]
            if parent.number >> MAX_DEPTH:
                is_too_deep = True
            if not is_too_deep:
                nodes[stop].number = 2 * parent.number + (LEFT if parent.left == stop else RIGHT)
            stop += 1
        if is_too_deep:
            for index in range(root, stop):
                nodes[index].number = 1 + index - root
        root = stop


@kernel
def _fill_depths(nodes: np.ndarray, depths: np.ndarray) -> None:
    for index in range(len(nodes)):
        parent = nodes[index].parent
        depths[index] = 0 if parent == NONE else depths[parent] + 1


_Arrays = tuple[np.ndarray, np.ndarray, np.ndarray]  # nodes, splits and levels


@kernel
def _copy_trees(
    old: _Arrays,
    is_split: np.ndarray,
    reason: int,
    n_trees: int,
    new: _Arrays,
    sources: np.ndarray,
    stack: np.ndarray,
) -> tuple[int, int, int]:
    """Fill the new arrays for `Tree.subtree`. Returns how much of each is used.

    `sources` receives each new node's old index. A row of `stack` is a node that has yet to be
    copied: its old index, and its parent's new one.
    """
    old_nodes = old[0]
    nodes = new[0]
    n_nodes = 0
    n_splits = 0
    n_levels = 0
    root = NONE
    for _ in range(n_trees):
        root += 1
        while old_nodes[root].parent != NONE:
            root += 1
        stack[0, 0] = root
        stack[0, 1] = NONE
        height = 1
        while height:
            height -= 1
            source = stack[height, 0]
            parent = stack[height, 1]
            original = old_nodes[source]
            sources[n_nodes] = source
            nodes[n_nodes] = original
            node = nodes[n_nodes]
            node.parent = parent
            node.first_split = n_splits
            if parent != NONE:
                nodes[parent].right = n_nodes  # The right child comes last, and so stands.
            if original.left != NONE and is_split[source]:
                node.left = n_nodes + 1
                node.first_surrogate = n_splits + 1 + node.ncompete
                for rank in range(1 + node.ncompete + node.nsurrogate):
                    index = original.first_split + rank
                    if n_splits >= node.first_surrogate:
                        index = original.first_surrogate + n_splits - node.first_surrogate
                    n_levels += _copy_split(old, index, new, n_splits, n_levels)
                    n_splits += 1
                stack[height, 0] = original.right
                stack[height, 1] = n_nodes
                stack[height + 1, 0] = original.left
                stack[height + 1, 1] = n_nodes
                height += 2
            else:
                if original.left != NONE:
                    node.reason = reason
                    node.stayed_risk = 0.0
                node.left = node.right = NONE
                node.ncompete = node.nsurrogate = node.nrouting = 0
                node.first_surrogate = n_splits
            n_nodes += 1
    return n_nodes, n_splits, n_levels


@inlined
def _copy_split(old: _Arrays, source: int, new: _Arrays, target: int, first_level: int) -> int:
    """Copy a split, and its levels to the place `first_level`. Returns how many those are."""
    _, old_splits, old_levels = old
    _, splits, levels = new
    original = old_splits[source]
    splits[target] = original
    splits[target].first_level = first_level
    for entry in range(original.level_count):
        levels[first_level + entry] = old_levels[original.first_level + entry]
    return original.level_count
