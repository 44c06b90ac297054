"""Blocks: many trees in one set of arrays, so that Python's overhead is paid once for them all."""

from collections.abc import Sequence
from typing import NamedTuple, overload

import numpy as np

from ..engine.tree import NONE, Tree


class Block(NamedTuple):
    """Trees that stand one after another in the arrays of one `Tree`, each in preorder."""

    joined: Tree
    roots: np.ndarray  # by tree: the place of its root in `joined.nodes`

    def extract(self, first: int, n_trees: int = 1) -> Tree:
        """Copy `n_trees` consecutive trees into arrays of their own."""
        nodes, labels, splits, levels = self.joined
        edges = np.append(self.roots, len(nodes))
        start = edges[first]
        stop = edges[first + n_trees]
        first_split = nodes["first_split"][start]
        # The last node in preorder is a leaf, whose splits start where the tree's end.
        splits = splits[first_split : nodes["first_split"][stop - 1]]
        first_level = splits["first_level"][0] if len(splits) else 0
        levels = levels[first_level : first_level + splits["level_count"].sum()]
        wanted = Tree(nodes[start:stop], labels[start:stop], splits, levels)
        return _with_links_moved(wanted, -start, -first_split, -first_level)

    def tree_of_each_split(self) -> np.ndarray:
        first_splits = self.joined.nodes["first_split"][self.roots]
        n_splits = np.diff(first_splits, append=len(self.joined.splits))
        return np.repeat(np.arange(len(self.roots)), n_splits)


def as_block(joined: Tree) -> Block:
    """Find the roots of trees that already share their arrays."""
    return Block(joined, np.flatnonzero(joined.nodes["parent"] == NONE))


def _with_links_moved(tree: Tree, by_nodes: int, by_splits: int, by_levels: int) -> Tree:
    """Copy a tree, and add these offsets to its links to nodes, to splits and to levels."""
    tree = Tree(*map(np.copy, tree))
    for name in ("parent", "left", "right"):
        links = tree.nodes[name]
        links[links != NONE] += by_nodes
    for name in ("first_split", "first_surrogate"):
        tree.nodes[name] += by_splits
    tree.splits["first_level"] += by_levels
    return tree


class Trees(Sequence[Tree]):
    """The trees of several blocks, as one sequence. Taking one copies it."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self.blocks = list(blocks)
        # The index of each block's first tree, and then the number of trees.
        self.starts = np.cumsum([0, *(len(block.roots) for block in blocks)])

    def __len__(self) -> int:
        return int(self.starts[-1])

    @overload
    def __getitem__(self, index: int) -> Tree: ...
    @overload
    def __getitem__(self, index: slice) -> list[Tree]: ...
    def __getitem__(self, index: int | slice) -> Tree | list[Tree]:
        indexes = range(len(self))
        if isinstance(index, slice):
            return [self[each] for each in indexes[index]]
        index = indexes[index]  # This refuses one out of range, and turns a negative one round.
        block = int(np.searchsorted(self.starts, index, "right")) - 1
        return self.blocks[block].extract(index - self.starts[block])

    @property
    def some_labels(self) -> np.ndarray:
        """The first block's labels, which are as wide as every other's."""
        return self.blocks[0].joined.labels
