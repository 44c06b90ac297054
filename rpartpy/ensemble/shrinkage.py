"""Hierarchical shrinkage (Agarwal, Tan, Ronen, Singh and Yu, 2022), and choosing its strength.

A child's value is its parent's, plus the step between their labels divided by 1 + strength / n,
where n counts the parent's rows. So a value is a weighted mean of the labels on the node's path.
"""

from functools import partial

import numpy as np

from .._jit.compilation import kernel
from .._jit.simd.memory import aligned, load, store
from .._jit.simd.vector import LANES
from ..engine.tree import NONE, TOLERANCE, Tree
from ..engine.workers import Workers
from ..fit.threads import count_threads
from ..methods.styles import ClassStyle
from .averaging import Averaging, LabelColumns
from .blocks import Trees
from .losses import Loss
from .out_of_bag import OutOfBag
from .samples import RowEnds

_GRID_SIZE = LANES  # The strengths of a grid are tried at once.
# With more rows than this, or more rows times values, a sample of the rows decides.
_MOST_ROWS = 1 << 16
_MOST_VALUES = 1 << 20
_MOST_THREADS = 8  # Blocks are summed in a group for each, and a group has totals of its own.


def shrink(nodes: np.ndarray, labels: np.ndarray, strength: float) -> np.ndarray:
    """Return the nodes' shrunk values, in a contiguous table shaped like `labels`.

    >>> from ..engine.tree import NODE
    >>> nodes = np.zeros(3, NODE)
    >>> nodes["parent"], nodes["n"] = [NONE, 0, 0], [10, 5, 5]
    >>> shrink(nodes, np.array([[4.0], [0.0], [8.0]]), strength=10).ravel()
    array([4., 2., 6.])
    """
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
    """Fill `excesses` with each node's value less its label, which keeps a constant exact."""
    for index in range(len(nodes)):
        parent = nodes[index].parent
        if parent == NONE:
            for k in range(labels.shape[1]):
                excesses[index, k] = 0.0
            continue
        pull = strength / (strength + nodes[parent].n)
        for k in range(labels.shape[1]):
            step_back = labels[parent, k] - labels[index, k]
            excesses[index, k] = excesses[parent, k] + step_back * pull


def node_values(
    trees: Trees, averaging: Averaging, columns: LabelColumns, strength: float
) -> list[np.ndarray]:
    """Return, for each block, those columns of its labels, shrunk."""
    return [
        shrink(block.joined.nodes, averaging.take(block.joined.labels, columns), strength)
        for block in trees.blocks
    ]


def with_shrunk_labels(tree: Tree, averaging: Averaging, strength: float) -> Tree:
    """Return the tree that predicts by itself what this one adds to a forest's mean."""
    labels = tree.labels.copy()
    estimates = averaging.estimates(labels)
    estimates[:] = shrink(tree.nodes, estimates, strength)
    if averaging.has_shares:
        labels[:, 0] = averaging.classes_of_least_loss(estimates)
        if isinstance(averaging.description.style, ClassStyle):
            labels[:, -1] /= labels[0, -1]  # A node's probability is out of the tree's own sample.
    return tree._replace(labels=labels)


def pool_root_labels(trees: Trees, averaging: Averaging, only_unsplit: bool) -> None:
    """Give the roots, or only those that are not split, the mean of their estimates, in place.

    Where the signal is weak, a tree predicts little but its root's label. A row would then be
    predicted out of bag by the mean of the other rows, which is lowest for the highest row: ranks
    would be reversed. With one label for all the roots, rows differ only by the splits.
    """
    chosen = []
    for joined, roots in trees.blocks:
        if only_unsplit:
            roots = roots[joined.nodes["left"][roots] == NONE]
        chosen.append((averaging.estimates(joined.labels), roots))
    own = np.vstack([estimates[roots] for estimates, roots in chosen])
    if not len(own):
        return
    pooled = own[0] + (own - own[0]).mean(axis=0)  # A constant stays exact.
    for estimates, roots in chosen:
        estimates[roots] = pooled


def choose_shrinkage(
    out_of_bag: OutOfBag, averaging: Averaging, loss: Loss, n_jobs: int | None
) -> float:
    """Find the strength of least loss out of bag, on a coarse grid and then on a fine one."""
    n_threads = min(count_threads(n_jobs), _MOST_THREADS)
    with Workers(n_threads, caller_helps=True) as workers:
        search = _Search(out_of_bag, averaging, loss, workers)
        # At the far end of the grid, even the root's split keeps only a fifth of its step.
        coarse = np.geomspace(1, 4 * len(loss.weights), _GRID_SIZE - 1)
        best = search.best_of(np.append(0, coarse))
        if best == 0:
            return best
        # Steps a quarter as long, from just above the coarse grid's last point up to its next.
        half = _GRID_SIZE // 2
        powers = np.arange(1 - half, 1 + half) / half
        return search.best_of(best * coarse[1] ** powers)


class _Search:
    """Compares strengths by the loss, out of bag, of the rows that decide."""

    def __init__(
        self, out_of_bag: OutOfBag, averaging: Averaging, loss: Loss, workers: Workers
    ) -> None:
        self.out_of_bag = out_of_bag
        self.averaging = averaging
        self.loss = loss
        self.workers = workers
        self.width = averaging.take(out_of_bag.trees.some_labels[:1], loss.columns).shape[1]
        rows = np.flatnonzero(loss.weights)
        most_rows = min(_MOST_ROWS, max(_MOST_VALUES // self.width, 1))
        if len(rows) > most_rows:
            rows = np.sort(np.random.default_rng(0).choice(rows, most_rows, replace=False))
        self.rows = rows
        # Each row's place among those. All the rows that do not decide share a spare one.
        self.places = np.full(len(loss.weights), len(rows), np.uint32)
        self.places[rows] = np.arange(len(rows))

    def best_of(self, strengths: np.ndarray) -> float:
        """Return the first of the strengths, rounded for printing, that has the least loss."""
        strengths = np.array([float(f"{strength:.2g}") for strength in strengths])
        rows, means = self._means(strengths)
        if not len(rows):
            return 0.0
        picks = np.arange(len(rows))
        weights = self.loss.weights[rows]
        losses = np.empty(_GRID_SIZE)
        for index in range(_GRID_SIZE):
            own_means = np.asfortranarray(means[:, :, index])  # numpy is slow along short rows.
            losses[index] = np.sum(weights * self.loss.each(rows, picks, own_means))
        least = losses.min()
        slack = TOLERANCE * abs(least) if np.isfinite(least) else 0.0
        return float(strengths[np.argmax(losses <= least + slack)])

    def _means(self, strengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows that some tree did not draw, and their (rows, values, strengths)."""
        seeds = self.out_of_bag.seeds
        # The groups are those of the most threads, so that rounding does not depend on `n_jobs`.
        groups = Workers(_MOST_THREADS).slices(len(seeds), len(seeds[0]) * len(self.places))
        results = self.workers.map(partial(self._add_up, strengths), groups)
        totals, n_trees = next(results)
        for more_totals, more_trees in results:
            totals += more_totals
            n_trees += more_trees
        seen = np.flatnonzero(n_trees[:-1])
        means = totals.take(seen, axis=0) / n_trees[seen, None]
        return self.rows[seen], means.reshape(len(seen), self.width, _GRID_SIZE)

    def _add_up(self, strengths: np.ndarray, blocks: slice) -> tuple[np.ndarray, np.ndarray]:
        """Return, by place, the total of its values in some blocks' trees, and how many those are.

        A row of the totals has each of a label's values in turn, under each of the strengths.
        """
        totals = aligned(len(self.rows) + 1, self.width * _GRID_SIZE, np.zeros)
        n_trees = np.zeros(len(totals), np.intp)
        for index in range(blocks.start, blocks.stop):
            joined, roots = self.out_of_bag.trees.blocks[index]
            labels = self.averaging.take(joined.labels, self.loss.columns)
            edges = np.append(roots, len(labels))
            values = aligned(np.diff(edges).max(), totals.shape[1], np.empty)
            ends = self.out_of_bag.ends(index)
            _add_shrunk_values(
                joined.nodes, labels, edges, strengths, ends, self.places, values, totals, n_trees
            )
        return totals, n_trees


@kernel
def _add_shrunk_values(
    nodes: np.ndarray,
    labels: np.ndarray,
    edges: np.ndarray,
    strengths: np.ndarray,
    ends: RowEnds,
    places: np.ndarray,
    values: np.ndarray,
    totals: np.ndarray,
    n_trees: np.ndarray,
) -> None:
    """Do one block's part of `_Search._add_up`. `edges` are its roots, and then its length.

    `values` is scratch for one tree, which so stays in the cache.
    """
    strength = load(strengths, 0)
    width = values.shape[1]
    for tree in range(len(edges) - 1):
        root = edges[tree]
        for k in range(labels.shape[1]):
            store(values, k * _GRID_SIZE, labels[root, k])
        for index in range(root + 1, edges[tree + 1]):
            parent = nodes[index].parent
            kept = nodes[parent].n / (strength + nodes[parent].n)
            for k in range(labels.shape[1]):
                step = labels[index, k] - labels[parent, k]
                above = load(values, (parent - root) * width + k * _GRID_SIZE)
                store(values, (index - root) * width + k * _GRID_SIZE, above + step * kept)

        for entry in range(np.uintp(ends.starts[tree]), np.uintp(ends.starts[tree + 1])):
            place = places[ends.rows[entry]]
            n_trees[place] += 1
            for column in range(0, width, _GRID_SIZE):
                value = load(values, (ends.nodes[entry] - root) * width + column)
                store(totals, place * width + column, load(totals, place * width + column) + value)
