"""Many trees in a few sets of arrays, so that Python's overhead is paid by the set."""

from collections.abc import Sequence
from typing import NamedTuple, overload

import numpy as np

from ..engine.tree import NONE, Tree


class Block(NamedTuple):
    """Trees that stand one after another in a `Tree`, each in preorder."""

    joined: Tree
    roots: np.ndarray

    def part(self, first: int, count: int = 1) -> Tree:
        """Some of the trees, one after another, in arrays of their own."""
        nodes, labels, splits, levels = self.joined
        start, stop = np.append(self.roots, len(nodes))[[first, first + count]]
        first_split = nodes["first_split"][start]
        # The last node in preorder is a leaf, whose splits start where the tree's end.
        splits = splits[first_split : nodes["first_split"][stop - 1]]
        first_level = splits["first_level"][0] if len(splits) else 0
        levels = levels[first_level : first_level + splits["level_count"].sum()]
        part = Tree(nodes[start:stop], labels[start:stop], splits, levels)
        return _moved(part, -start, -first_split, -first_level)

    def split_owners(self) -> np.ndarray:
        """The tree of each split."""
        firsts = self.joined.nodes["first_split"][self.roots]
        return np.repeat(np.arange(len(firsts)), np.diff(firsts, append=len(self.joined.splits)))


def as_block(joined: Tree) -> Block:
    return Block(joined, np.flatnonzero(joined.nodes["parent"] == NONE))


def join(trees: Sequence[Tree]) -> Block:
    sizes = np.array([(len(each.nodes), len(each.splits), len(each.levels)) for each in trees])
    moved = [_moved(tree, *start) for tree, start in zip(trees, sizes.cumsum(axis=0) - sizes)]
    return as_block(Tree(*map(np.concatenate, zip(*moved))))


def _moved(tree: Tree, by_nodes: int, by_splits: int, by_levels: int) -> Tree:
    """A copy, with its links moved along by so many places."""
    tree = Tree(*map(np.copy, tree))
    for name in ("parent", "left", "right"):
        tree.nodes[name][tree.nodes[name] != NONE] += by_nodes
    for name in ("first_split", "first_surrogate"):
        tree.nodes[name] += by_splits
    tree.splits["first_level"] += by_levels
    return tree


class Trees(Sequence[Tree]):
    """The trees of several blocks, as one sequence."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self.blocks = blocks
        self._starts = np.cumsum([0, *(len(block.roots) for block in blocks)])

    def __len__(self) -> int:
        return int(self._starts[-1])

    @overload
    def __getitem__(self, index: int) -> Tree: ...
    @overload
    def __getitem__(self, index: slice) -> list[Tree]: ...
    def __getitem__(self, index: int | slice) -> Tree | list[Tree]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        index = range(len(self))[index]
        at = int(np.searchsorted(self._starts, index, "right")) - 1
        return self.blocks[at].part(index - self._starts[at])

    @property
    def some_labels(self) -> np.ndarray:
        """The first block's labels, which are as wide as every other's."""
        return self.blocks[0].joined.labels
