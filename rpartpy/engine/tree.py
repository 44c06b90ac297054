"""A tree as flat arrays."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from .._jit.compilation import kernel

TOLERANCE = 1e-10
"""Two sums are tied when they are equal to within this, relatively."""

MAX_DEPTH = 30
LEFT, RIGHT, STAY = 0, 1, 2
PRIMARY, COMPETITOR, SURROGATE = 0, 1, 2
NONE = -1


class Reason(IntEnum):
    """Why a node has no children."""

    SPLIT = 0
    PURE = 1
    TOO_FEW_ROWS = 2
    AT_MAXDEPTH = 3
    NO_VALID_SPLIT = 4
    BELOW_CP = 5
    SNIPPED = 6


NODE = np.dtype(
    [
        ("number", "i8"),  # R's: the children of k are 2k and 2k + 1
        ("weight", "f8"),
        ("risk", "f8"),
        ("complexity", "f8"),
        ("n", "i4"),
        ("parent", "i4"),
        ("left", "i4"),  # NONE at a leaf
        ("right", "i4"),
        ("first_split", "i4"),  # the primary; its competitors follow it
        ("ncompete", "i4"),
        ("first_surrogate", "i4"),
        ("nsurrogate", "i4"),
        ("nrouting", "i4"),  # how many of the surrogates may route a row
        ("fallback", "i2"),  # the side for a row that no split decides
        ("reason", "i2"),
    ]
)

SPLIT = np.dtype(
    [
        ("cut", "f8"),
        ("improve", "f8"),  # for a surrogate, its agreement
        ("adj", "f8"),
        ("first_level", "i8"),
        ("level_count", "i4"),  # 0 for a cut
        ("var", "i4"),
        ("count", "i4"),
        ("low_side", "i4"),  # where x < cut goes
    ]
)


class Tree(NamedTuple):
    """Nodes in preorder, and their splits in R's order.

    A factor's split owns a run of `levels`, ascending, each `2 * code + side`. Levels that it
    never saw are not listed, so a factor of many levels costs no more than the node's rows.
    """

    nodes: np.ndarray
    labels: np.ndarray
    splits: np.ndarray
    levels: np.ndarray

    def subtree(
        self, is_split: np.ndarray, reason: Reason = Reason.BELOW_CP, count: int = 1
    ) -> "Tree":
        """The tree in compact arrays, without the splits that are not marked.

        Of arrays that hold several trees, it takes the first `count`, one after another.
        """
        nodes, splits = np.empty(len(self.nodes), NODE), np.empty(len(self.splits), SPLIT)
        levels, sources = np.empty(len(self.levels), np.int32), np.empty(len(nodes), np.intp)
        pending = np.empty((MAX_DEPTH + 2, 2), np.intp)
        target = nodes, splits, levels, sources
        sizes = _copy(
            self.nodes, self.splits, self.levels, is_split, reason.value, count, pending, *target
        )
        labels = self.labels.take(sources[: sizes[0]], axis=0)
        return Tree(nodes[: sizes[0]], labels, splits[: sizes[1]], levels[: sizes[2]])

    @property
    def is_split(self) -> np.ndarray:
        return self.nodes["left"] != NONE

    def split_roles(self) -> tuple[np.ndarray, np.ndarray]:
        """For each split: its node, and whether it is PRIMARY, COMPETITOR or SURROGATE."""
        nodes, places = self.nodes, np.arange(len(self.splits))
        owners = np.repeat(
            np.arange(len(nodes)), self.is_split + nodes["ncompete"] + nodes["nsurrogate"]
        )
        roles = (places > nodes["first_split"][owners]).astype(np.intp)
        return owners, roles + (places >= nodes["first_surrogate"][owners])

    def routing_splits(self) -> np.ndarray:
        """Which splits a row can meet."""
        owners, roles = self.split_roles()
        return (roles == PRIMARY) | ((roles == SURROGATE) & (self.nodes["nrouting"][owners] > 0))

    def rows_by_node(self, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows, sorted by the node where each `ends`, and where each node's start among them.

        Nodes are in preorder, so all the rows that pass through a node lie together.
        """
        rows = np.argsort(ends, kind="stable").astype(np.uint32)
        return rows, np.searchsorted(ends[rows], np.arange(len(self.nodes)))

    def depths(self) -> np.ndarray:
        return np.frexp(self.nodes["number"])[1] - 1

    def sides(self, split: int) -> tuple[np.ndarray, np.ndarray]:
        """The level codes that a factor's split sends left, and right."""
        first, count = self.splits["first_level"][split], self.splits["level_count"][split]
        entries = self.levels[first : first + count]
        return entries[entries % 2 == LEFT] // 2, entries[entries % 2 == RIGHT] // 2


@kernel
def _copy(
    old_nodes: np.ndarray,
    old_splits: np.ndarray,
    old_levels: np.ndarray,
    is_split: np.ndarray,
    reason: int,
    count: int,
    pending: np.ndarray,
    nodes: np.ndarray,
    splits: np.ndarray,
    levels: np.ndarray,
    sources: np.ndarray,
) -> tuple[int, int, int]:
    node_count = split_count = level_count = depth = root = 0
    while depth or count:
        if depth:
            depth -= 1
        else:
            while old_nodes[root].parent != NONE:
                root += 1
            pending[0, 0], pending[0, 1], root, count = root, NONE, root + 1, count - 1
        source, parent = pending[depth, 0], pending[depth, 1]
        old = old_nodes[source]
        nodes[node_count], sources[node_count] = old, source
        node = nodes[node_count]
        node.parent, node.first_split = parent, split_count
        if parent != NONE:
            nodes[parent].right = node_count  # The right child comes last, and so stands.
        if old.left == NONE or not is_split[source]:
            node.reason = old.reason if old.left == NONE else reason
            node.left = node.right = NONE
            node.ncompete = node.nsurrogate = node.nrouting = 0
            node.first_surrogate = split_count
        else:
            node.left, node.first_surrogate = node_count + 1, split_count + 1 + old.ncompete
            for rank in range(1 + old.ncompete + old.nsurrogate):
                surrogate = rank - 1 - old.ncompete
                at = old.first_split + rank if surrogate < 0 else old.first_surrogate + surrogate
                splits[split_count] = old_splits[at]
                splits[split_count].first_level = level_count
                split_count += 1
                for entry in range(old_splits[at].level_count):
                    levels[level_count] = old_levels[old_splits[at].first_level + entry]
                    level_count += 1
            pending[depth, 0], pending[depth + 1, 0] = old.right, old.left
            pending[depth, 1] = pending[depth + 1, 1] = node_count
            depth += 2
        node_count += 1
    return node_count, split_count, level_count
