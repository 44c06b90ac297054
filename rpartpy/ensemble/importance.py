"""What each predictor is worth to each tree of a bag, by R's credits or by permutation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..base.progress import Progress
from ..engine.blocks import Trees
from ..engine.routing import make_router
from ..engine.shuffling import find_moves
from ..engine.tree import Tree
from ..engine.workers import Workers
from ..fit.threads import count_threads
from ..model.credit import credits
from ..model.description import Description
from .averages import NodeValues
from .losses import Loss
from .out_of_bag import OutOfBag


class Scores(NamedTuple):
    """Predictor `vars[i]` earns `amounts[i]` in tree `trees[i]`. A pair may recur, or be absent."""

    trees: np.ndarray
    vars: np.ndarray
    amounts: np.ndarray


def join_scores(parts: Sequence[tuple[np.ndarray, np.ndarray]]) -> Scores:
    """From each tree's predictors and amounts."""
    trees = np.repeat(np.arange(len(parts)), [len(variables) for variables, _ in parts])
    return Scores(trees, *map(np.concatenate, zip(*parts)))


def credit_scores(description: Description, trees: Trees) -> Scores:
    """R's importance: the improvements of primary and surrogate splits."""
    parts: list[tuple[np.ndarray, np.ndarray]] = []
    for joined, roots in trees.blocks:
        edges = joined.nodes["first_split"][roots[1:]]
        earned = credits(description, joined)
        parts += zip(np.split(joined.splits["var"], edges), np.split(earned, edges))
    return join_scores(parts)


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

    def score_block(index: int) -> list[tuple[np.ndarray, np.ndarray]]:
        block, visits, parts = out_of_bag.blocks[index], out_of_bag.visits_to(index), []
        for at, (root, seed) in enumerate(zip(block.roots, out_of_bag.seeds[index].tolist())):
            tree, own = block.tree(at), slice(*visits.starts[at : at + 2])
            rows, ends = visits.rows[own], visits.ends[own] - root
            is_scored, values = loss.weights[rows] > 0, tables[index][root : root + len(tree.nodes)]
            parts.append(_rises(tree, values, x, rows[is_scored], ends[is_scored], loss, seed))
            bar.advance(1)
            if workers.halt[0]:
                break
        return parts

    # A user's `error` stays in the caller's thread.
    threads = count_threads(out_of_bag.n_jobs) if method.is_thread_safe and len(tables) > 1 else 0
    with (
        Progress(out_of_bag.progress, sum(map(len, out_of_bag.seeds))) as bar,
        Workers(threads) as workers,
    ):
        by_block = workers.map(score_block, range(len(tables)))
        return join_scores([part for parts in by_block for part in parts])


def shuffle_for(seed: int, count: int) -> np.ndarray:
    """The order in which a tree shuffles its out-of-bag rows. It is independent of its sample."""
    return np.random.default_rng([seed, 1]).permutation(count)


def _rises(
    tree: Tree,
    values: np.ndarray,
    x: np.ndarray,
    rows: np.ndarray,
    ends: np.ndarray,
    loss: Loss,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The predictors that a tree uses, and the rise for each. The tree is renumbered in place."""
    used, tree.splits["var"] = np.unique(tree.splits["var"], return_inverse=True)
    own_x = np.ascontiguousarray(x[np.ix_(used, rows)])
    moves = find_moves(make_router(tree), own_x, ends, shuffle_for(seed, len(rows)))
    if not len(moves.rows):
        return used[:0], np.zeros(0)
    # One call, since a loss may have work to do for each node.
    losses = loss.each(np.append(rows, rows[moves.rows]), np.append(ends, moves.ends), values)
    before, after, weights = losses[moves.rows], losses[len(rows) :], loss.weights[rows]
    with np.errstate(invalid="ignore"):  # An infinite loss is reported by the caller.
        rises = np.bincount(moves.vars, weights[moves.rows] * (after - before), len(used))
    return used, rises / weights.sum()
