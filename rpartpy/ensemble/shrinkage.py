"""Choosing how far to shrink a forest's values, by its loss out of bag."""

import numpy as np

from ..engine.tree import NONE, TOLERANCE
from ..model.description import Description
from .averages import take_part
from .losses import Loss
from .out_of_bag import OutOfBag
from .shrinking import STRENGTHS_AT_ONCE, add_shrunk_visits

_MOST_VALUES = 1 << 20  # With more rows times values than this, a sample of the rows decides.
_MOST_ROWS = 1 << 16


def choose_shrinkage(description: Description, out_of_bag: OutOfBag) -> float:
    """The best of a coarse grid, and then of a fine one around that. Without a loss it is 0."""
    loss = out_of_bag.loss
    if loss is None:
        return 0.0
    # At the far end of the grid, even the root's split keeps only a fifth of its step.
    spread = np.geomspace(1, 4 * len(loss.weights), STRENGTHS_AT_ONCE - 1)
    best = _best_of(np.append(0, spread), description, out_of_bag, loss)
    if not best:
        return best
    # Steps of a quarter of the coarse ones, with the best of those in the middle.
    powers = (np.arange(STRENGTHS_AT_ONCE) + 1 - STRENGTHS_AT_ONCE // 2) / (STRENGTHS_AT_ONCE // 2)
    return _best_of(best * spread[1] ** powers, description, out_of_bag, loss)


def _best_of(
    strengths: np.ndarray, description: Description, out_of_bag: OutOfBag, loss: Loss
) -> float:
    """The first of the strengths, rounded for printing, that has the least loss."""
    strengths = np.array([float(f"{each:.2g}") for each in strengths])
    rows, means = _shrunk_means(strengths, description, out_of_bag, loss)
    if not len(rows):
        return 0.0
    picks = np.arange(len(strengths) * len(rows))
    losses = loss.each(np.tile(rows, len(strengths)), picks, means.reshape(len(picks), -1))
    totals = (losses.reshape(len(strengths), -1) * loss.weights[rows]).sum(axis=1)
    least = totals.min()
    return float(strengths[np.argmax(totals <= least + TOLERANCE * min(abs(least), 1e300))])


def _shrunk_means(
    strengths: np.ndarray, description: Description, out_of_bag: OutOfBag, loss: Loss
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that decide, and their means out of bag, as (strengths, rows, values)."""
    width = take_part(description, out_of_bag.blocks[0].joined.labels[:1], loss.part).shape[1]
    rows, most = np.flatnonzero(loss.weights), min(_MOST_ROWS, max(_MOST_VALUES // width, 1))
    if len(rows) > most:
        rows = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
    slots, counts = np.full(len(loss.weights), NONE), np.zeros(len(loss.weights), np.intp)
    slots[rows], totals = np.arange(len(rows)), np.zeros((len(rows), width, len(strengths)))
    for (joined, _), visits in zip(out_of_bag.blocks, out_of_bag.visits()):
        labels = take_part(description, joined.labels, loss.part)
        add_shrunk_visits(joined.nodes, labels, visits, slots, strengths, totals)
        counts += np.bincount(visits.rows, minlength=len(counts))
    is_seen = counts[rows] > 0
    means = totals[is_seen] / counts[rows[is_seen], None, None]
    return rows[is_seen], means.transpose(2, 0, 1)
