"""What each predictor is worth to each tree of a bag, by R's credits or by permutation."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..base.progress import Progress
from ..engine.routing import make_router
from ..engine.workers import Workers
from ..fit.threads import count_threads
from ..model.description import Description
from ..model.importance import split_importances
from .averages import NodeValues
from .blocks import Block, Trees, as_block
from .losses import Loss
from .out_of_bag import OutOfBag
from .shuffling import find_moves

_ROWS_AT_ONCE = 1 << 14  # summed over trees, which are scored together to share Python's overhead
_SHUFFLING = 1  # the tag that makes a tree's shuffle independent of its sample


class Scores(NamedTuple):
    """Predictor `vars[i]` earns `amounts[i]` in tree `trees[i]`. A pair may recur, or be absent."""

    trees: np.ndarray
    vars: np.ndarray
    amounts: np.ndarray


def _join(parts: Sequence[Scores]) -> Scores:
    return Scores(*map(np.concatenate, zip(*parts)))


def credit_scores(description: Description, trees: Trees) -> Scores:
    """R's importance: the improvements of primary and surrogate splits."""
    parts, first = [], 0
    for block in trees.blocks:
        earned = split_importances(description, block.joined)
        parts.append(Scores(first + block.split_owners(), block.joined.splits["var"], earned))
        first += len(block.roots)
    return _join(parts)


def permutation_scores(out_of_bag: OutOfBag, node_values: NodeValues) -> Scores | str:
    """Each tree's rise in mean loss on its out-of-bag rows, with a predictor shuffled among them.

    Where that cannot be had, the result says why. It does not raise, since saving asks for it.
    """
    loss = out_of_bag.loss
    if loss is None:
        return "that needs a loss, and the method has no `error`"
    try:
        scores = _shuffle_each(out_of_bag, loss, node_values.tables(loss.part))
    except ValueError as error:
        return f"the method's `error` fails on a single tree's labels: {error}"
    if not np.isfinite(scores.amounts).all():
        return "some tree's out-of-bag loss is infinite, as where a rate is 0 and is not shrunk"
    return scores


def _shuffle_each(out_of_bag: OutOfBag, loss: Loss, tables: Sequence[np.ndarray]) -> Scores:
    x, method = out_of_bag.training.x, out_of_bag.training.bound.method
    firsts = np.cumsum([0, *map(len, out_of_bag.seeds)])

    def score_block(index: int) -> list[Scores]:
        block, visits, parts = out_of_bag.blocks[index], out_of_bag.visits_to(index), []
        step = max(_ROWS_AT_ONCE // x.shape[1], 1)
        for first in range(0, len(block.roots), step):
            seeds, root = out_of_bag.seeds[index][first : first + step], block.roots[first]
            joined, stop = block.part(first, len(seeds)), first + len(seeds)
            own = slice(visits.starts[first], visits.starts[stop])
            is_scored = loss.weights[visits.rows[own]] > 0
            rows, ends = visits.rows[own][is_scored], visits.ends[own][is_scored] - root
            values = tables[index][root : root + len(joined.nodes)]
            scores = _rises(as_block(joined), values, x, rows, ends, loss, seeds)
            parts.append(scores._replace(trees=scores.trees + firsts[index] + first))
            bar.advance(len(seeds))
            if workers.halt[0]:
                break
        return parts

    # A user's `error` stays in the caller's thread.
    threads = count_threads(out_of_bag.n_jobs) if method.is_thread_safe and len(tables) > 1 else 0
    with (
        Progress(out_of_bag.progress, int(firsts[-1])) as bar,
        Workers(threads) as workers,
    ):
        by_block = workers.map(score_block, range(len(tables)))
        return _join([part for parts in by_block for part in parts])


def _rises(
    block: Block,
    values: np.ndarray,
    x: np.ndarray,
    rows: np.ndarray,
    ends: np.ndarray,
    loss: Loss,
    seeds: np.ndarray,
) -> Scores:
    """The rise for each predictor that each tree uses. `rows` end at `ends`, tree by tree."""
    # The ends are in order of tree, which is all that this search needs.
    starts = np.append(np.searchsorted(ends, block.roots), len(ends))
    trees, used, firsts = _renumber(block, len(x))
    if not len(used):
        return Scores(trees, used, np.zeros(0))
    # Each tree reads its own predictors, by their new numbers. What lies past them is never read.
    by_tree = used.take(firsts[:-1] + np.arange(np.diff(firsts).max())[:, None], mode="clip")
    cells = np.repeat(by_tree * x.shape[1], np.diff(starts), axis=1)
    cells += rows
    donors = np.arange(len(rows))
    for seed, run in zip(seeds.tolist(), pairwise(starts.tolist())):
        np.random.default_rng([seed, _SHUFFLING]).shuffle(donors[slice(*run)])
    moves = find_moves(make_router(block.joined), x.take(cells), ends, donors)
    if not len(moves.rows):
        return Scores(trees, used, np.zeros(len(used)))
    # One call, since a loss may have work to do for each node.
    losses = loss.each(np.append(rows, rows[moves.rows]), np.append(ends, moves.ends), values)
    before, after, weights = losses[moves.rows], losses[len(rows) :], loss.weights[rows]
    places = np.repeat(firsts[:-1], np.diff(starts))[moves.rows] + moves.vars
    with np.errstate(invalid="ignore"):  # An infinite loss is reported by the caller.
        rises = np.bincount(places, weights[moves.rows] * (after - before), len(used))
    totals = np.array([weights[slice(*run)].sum() or 1.0 for run in pairwise(starts.tolist())])
    return Scores(trees, used, rises / totals[trees])


def _renumber(block: Block, predictors: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Number each tree's predictors from 0, in place.

    Returns the pairs of a tree and a predictor that it uses, and where each tree's pairs start.
    """
    splits, owners = block.joined.splits, block.split_owners()
    pairs, places = np.unique(owners * predictors + splits["var"], return_inverse=True)
    trees, used = np.divmod(pairs, predictors)
    firsts = np.searchsorted(trees, np.arange(len(block.roots) + 1))
    splits["var"] = places - firsts[owners]
    return trees, used, firsts
