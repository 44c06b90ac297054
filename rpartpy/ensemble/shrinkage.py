"""Hierarchical shrinkage (Agarwal, Tan, Ronen, Singh and Yu, 2022), and choosing its strength.

A child's value is its parent's, plus the step between their labels divided by 1 + strength / n,
where n counts the parent's rows. So a value is a weighted mean of the labels on the node's path.
"""

import numpy as np

from .._jit.compilation import kernel
from .._jit.simd.memory import load, store
from .._jit.simd.vector import LANES
from ..engine.tree import NONE, TOLERANCE, Tree
from ..methods.styles import ClassStyle
from .averaging import Averaging, LabelColumns, add_node_values
from .blocks import Trees
from .losses import Loss
from .out_of_bag import OutOfBag

_GRID_SIZE = LANES  # The strengths of a grid are tried at once.
# With more rows than this, or more rows times values, a sample of the rows decides.
_MOST_ROWS = 1 << 16
_MOST_VALUES = 1 << 20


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


def choose_shrinkage(out_of_bag: OutOfBag, averaging: Averaging, loss: Loss) -> float:
    """Find the strength of least loss out of bag, on a coarse grid and then on a fine one."""
    # At the far end of the grid, even the root's split keeps only a fifth of its step.
    coarse = np.geomspace(1, 4 * len(loss.weights), _GRID_SIZE - 1)
    best = _best_strength(np.append(0, coarse), out_of_bag, averaging, loss)
    if best == 0:
        return best
    # Steps a quarter as long, from just above the coarse grid's last point up to its next.
    half = _GRID_SIZE // 2
    powers = np.arange(1 - half, 1 + half) / half
    return _best_strength(best * coarse[1] ** powers, out_of_bag, averaging, loss)


def _best_strength(
    strengths: np.ndarray, out_of_bag: OutOfBag, averaging: Averaging, loss: Loss
) -> float:
    """Return the first of the strengths, rounded for printing, that has the least loss."""
    strengths = np.array([float(f"{strength:.2g}") for strength in strengths])
    rows, means = _shrunk_means(strengths, out_of_bag, averaging, loss)
    if not len(rows):
        return 0.0
    picks = np.arange(len(strengths) * len(rows))
    losses = loss.each(np.tile(rows, len(strengths)), picks, means.reshape(len(picks), -1))
    totals = (losses.reshape(len(strengths), -1) * loss.weights[rows]).sum(axis=1)
    least = totals.min()
    slack = TOLERANCE * abs(least) if np.isfinite(least) else 0.0
    return float(strengths[np.argmax(totals <= least + slack)])


def _shrunk_means(
    strengths: np.ndarray, out_of_bag: OutOfBag, averaging: Averaging, loss: Loss
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that decide, and their means out of bag, as (strengths, rows, values)."""
    width = averaging.take(out_of_bag.trees.some_labels[:1], loss.columns).shape[1]
    rows = np.flatnonzero(loss.weights)
    most_rows = min(_MOST_ROWS, max(_MOST_VALUES // width, 1))
    if len(rows) > most_rows:
        rows = np.sort(np.random.default_rng(0).choice(rows, most_rows, replace=False))
    # Each row's place in `totals`. All the rows that do not decide share a spare one, at the end.
    places = np.full(len(loss.weights), len(rows), np.uint32)
    places[rows] = np.arange(len(rows))
    totals = np.zeros((len(rows) + 1, width * _GRID_SIZE))
    n_trees = np.zeros(len(rows) + 1, np.intp)
    for block, ends in zip(out_of_bag.trees.blocks, out_of_bag.all_ends()):
        labels = averaging.take(block.joined.labels, loss.columns)
        values = np.empty((len(labels), width * _GRID_SIZE))
        _shrink_on_grid(block.joined.nodes, labels, strengths, values)
        own_places = places.take(ends.rows)
        add_node_values(own_places, ends.nodes, values, totals)
        n_trees += np.bincount(own_places, minlength=len(n_trees))
    seen = np.flatnonzero(n_trees[:-1])
    means = totals[seen] / n_trees[seen, None]
    return rows[seen], means.reshape(len(seen), width, _GRID_SIZE).transpose(2, 0, 1)


@kernel
def _shrink_on_grid(
    nodes: np.ndarray, labels: np.ndarray, strengths: np.ndarray, values: np.ndarray
) -> None:
    """Fill `values[node]` with each of the label's values in turn, under each of `strengths`."""
    strength = load(strengths, 0)
    for index in range(len(nodes)):
        parent = nodes[index].parent
        if parent == NONE:
            for column in range(values.shape[1]):
                values[index, column] = labels[index, column // _GRID_SIZE]
            continue
        kept = nodes[parent].n / (strength + nodes[parent].n)
        for k in range(labels.shape[1]):
            step = labels[index, k] - labels[parent, k]
            store(values[index], k * _GRID_SIZE, load(values[parent], k * _GRID_SIZE) + step * kept)
