"""Predicting each training row from the trees that did not draw it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..fit.inputs import TrainingRows
from .averaging import add_node_values
from .blocks import Block, Trees
from .samples import RowEnds, Sampler, find_drawn_ends, find_ends

_BYTES_OF_ENDS_PER_ROW = 3  # in each tree: 37% of the rows, at 8 bytes each
_BYTES_OF_ENDS_ALWAYS_KEPT = 1 << 23  # of all the trees together


def are_ends_worth_keeping(block: Block, n_rows: int, n_trees: int) -> bool:
    """Whether to keep where a block's out-of-bag rows end, in a bag of `n_trees`.

    They are dropped if they take much room, and more than the trees, which are then so shallow
    that finding the ends again is cheap. So a bag's memory never grows as rows times trees.
    """
    bytes_per_tree = _BYTES_OF_ENDS_PER_ROW * n_rows
    if bytes_per_tree * n_trees <= _BYTES_OF_ENDS_ALWAYS_KEPT:
        return True
    return bytes_per_tree * len(block.roots) <= block.joined.nodes.nbytes


@dataclass(frozen=True, eq=False)
class OutOfBag:
    """Some trees, with the training rows and the samples that they grew on. It is never saved."""

    training: TrainingRows
    trees: Trees
    sampler: Sampler
    seeds: Sequence[np.ndarray]  # by block, then by tree
    kept_ends: list[RowEnds | None]  # by block: those that have been found, and are worth keeping
    # By row: the mean of the correction trees that did not draw it, if there are any.
    correction: np.ndarray | None = None

    def ends(self, block: int) -> RowEnds:
        """Return where a block's trees send the rows that they did not draw."""
        kept = self.kept_ends[block]
        if kept is not None:
            return kept
        x = self.training.x
        copies = self.sampler.draw(self.seeds[block])
        ends = find_ends(self.trees.blocks[block], x, copies == 0)
        if are_ends_worth_keeping(self.trees.blocks[block], x.shape[1], len(self.trees)):
            self.kept_ends[block] = ends
        return ends

    def drawn_ends(self, block: int) -> tuple[RowEnds, np.ndarray]:
        """Return where a block's trees send their own samples, and each entry's weight there."""
        copies = self.sampler.draw(self.seeds[block])
        ends, n_copies = find_drawn_ends(self.trees.blocks[block], self.training.x, copies)
        return ends, n_copies * self.training.bound.weights[ends.rows]

    def all_ends(self) -> Iterator[RowEnds]:
        return map(self.ends, range(len(self.seeds)))

    def means(self, tables: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows that some tree did not draw, and their mean values in those trees.

        `tables` gives each block's values, by node.
        """
        n_rows = self.training.x.shape[1]
        n_trees = np.zeros(n_rows, np.intp)
        totals = None
        for ends, values in zip(self.all_ends(), tables):
            if totals is None:
                totals = np.zeros((n_rows, values.shape[1]))
            add_node_values(ends.rows, ends.nodes, values, totals)
            n_trees += np.bincount(ends.rows, minlength=n_rows)
        assert totals is not None
        rows = np.flatnonzero(n_trees)
        return rows, totals[rows] / n_trees[rows, None]

    def corrected_means(self, tables: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """As `means`, of the first or all of the labels' columns, with any correction added."""
        rows, means = self.means(tables)
        if self.correction is not None:
            means += self.correction[rows, : means.shape[1]]
        return rows, means

    def node_numbers(self) -> np.ndarray:
        """Return (rows, trees): the number of the node where a row ends, or NaN if it was drawn."""
        numbers = np.full((len(self.trees), self.training.x.shape[1]), np.nan)
        for block, first, ends in zip(self.trees.blocks, self.trees.starts, self.all_ends()):
            numbers[first + ends.trees(), ends.rows] = block.joined.nodes["number"][ends.nodes]
        return numbers.T
