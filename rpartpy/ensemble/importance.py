"""What each predictor is worth to each tree of a bag, by R's measure or by permutation.

When a predictor is shuffled, only a row whose path consults it can end elsewhere, and only from the
first node that does. So the work grows with the depth of a tree, and not with the predictors.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._jit.compilation import kernel
from ..base.progress import Progress
from ..engine.routing import Queue, Router, descend, make_queue, make_router, side_of
from ..engine.tree import NONE, STAY
from ..engine.workers import Workers
from ..fit.threads import count_threads
from ..model.description import Description
from ..model.importance import split_importances
from .blocks import Block, Trees, as_block
from .losses import Loss
from .out_of_bag import OutOfBag
from .samples import RowEnds

_ROWS_AT_ONCE = 1 << 14  # summed over trees, which are scored together to share Python's overhead
_SHUFFLE_STREAM = 1  # With the tree's seed, it makes a shuffle independent of the sample.


class Scores(NamedTuple):
    """Predictor `vars[i]` earns `amounts[i]` in tree `trees[i]`. A pair may recur, or be absent."""

    trees: np.ndarray
    vars: np.ndarray
    amounts: np.ndarray


def _concatenate(scores: Sequence[Scores]) -> Scores:
    return Scores(*map(np.concatenate, zip(*scores)))


def improvement_scores(description: Description, trees: Trees) -> Scores:
    """Score each split by R's measure: the improvements of primaries and surrogates."""
    scores = []
    for block, first in zip(trees.blocks, trees.starts):
        amounts = split_importances(description, block.joined)
        scores.append(
            Scores(first + block.tree_of_each_split(), block.joined.splits["var"], amounts)
        )
    return _concatenate(scores)


class PermutationImportance(NamedTuple):
    """What it takes to measure permutation importance, which is put off until it is wanted."""

    out_of_bag: OutOfBag
    loss: Loss
    n_jobs: int | None
    progress: bool | None

    def measure(self, tables: Sequence[np.ndarray]) -> Scores | str:
        """Find each tree's rise in mean loss out of bag, with each predictor shuffled in turn.

        `tables` holds each block's values for the loss. Where the scores cannot be had, the result
        says why. It does not raise, since saving asks for it.
        """
        try:
            scores = self._score_blocks(tables)
        except ValueError as error:
            return f"the method's `error` fails on a single tree's labels: {error}"
        if not np.isfinite(scores.amounts).all():
            return "some tree's out-of-bag loss is infinite, as where a rate is 0 and is not shrunk"
        return scores

    def _score_blocks(self, tables: Sequence[np.ndarray]) -> Scores:
        out_of_bag = self.out_of_bag
        x = out_of_bag.training.x
        trees_at_once = max(_ROWS_AT_ONCE // x.shape[1], 1)

        def score_block(index: int) -> list[Scores]:
            block = out_of_bag.trees.blocks[index]
            all_ends = out_of_bag.ends(index)
            scores = []
            for first in range(0, len(block.roots), trees_at_once):
                seeds = out_of_bag.seeds[index][first : first + trees_at_once]
                trees = as_block(block.extract(first, len(seeds)))
                offset = block.roots[first]
                entries = slice(all_ends.starts[first], all_ends.starts[first + len(seeds)])
                has_weight = self.loss.weights[all_ends.rows[entries]] > 0
                rows = all_ends.rows[entries][has_weight]
                nodes = all_ends.nodes[entries][has_weight] - offset
                # Entries are in order of tree, which is all the order that this search needs.
                starts = np.append(np.searchsorted(nodes, trees.roots), len(nodes))
                values = tables[index][offset : offset + len(trees.joined.nodes)]
                rises = _find_rises(
                    trees, values, x, RowEnds(rows, nodes, starts), self.loss, seeds
                )
                first_tree = out_of_bag.trees.starts[index] + first
                scores.append(rises._replace(trees=first_tree + rises.trees))
                bar.advance(len(seeds))
                if workers.halt[0]:
                    break
            return scores

        n_threads = 0  # A user's `error` stays in the caller's thread.
        if out_of_bag.training.bound.method.is_thread_safe and len(tables) > 1:
            n_threads = count_threads(self.n_jobs)
        with Progress(self.progress, len(out_of_bag.trees)) as bar, Workers(n_threads) as workers:
            by_block = workers.map(score_block, range(len(tables)))
            return _concatenate([each for scores in by_block for each in scores])


def _find_rises(
    block: Block, values: np.ndarray, x: np.ndarray, ends: RowEnds, loss: Loss, seeds: np.ndarray
) -> Scores:
    """Score each predictor that each tree uses, on the rows of `ends`. It spoils the block."""
    trees, variables, first_pairs = _renumber_predictors(block, len(x))
    no_rises = Scores(trees, variables, np.zeros(len(variables)))
    if not len(variables):
        return no_rises

    # `own_x[k, entry]` is the entry's value of its tree's k-th predictor. With thousands of
    # predictors, that is far less to copy. What lies past a tree's last predictor is never read.
    ranks = np.arange(np.diff(first_pairs).max())
    variables_by_tree = variables.take(first_pairs[:-1] + ranks[:, None], mode="clip")
    entry_trees = ends.trees()
    own_x = x.take(variables_by_tree.take(entry_trees, axis=1) * x.shape[1] + ends.rows)

    runs = [slice(start, stop) for start, stop in pairwise(ends.starts.tolist())]
    donors = np.arange(len(ends.rows))
    for seed, run in zip(seeds.tolist(), runs):
        np.random.default_rng([seed, _SHUFFLE_STREAM]).shuffle(donors[run])
    moves = _find_moves(make_router(block.joined), own_x, ends.nodes, donors)
    if not len(moves.rows):
        return no_rises

    # One call serves for before and after, since a loss may have work to do for each node.
    rows = np.append(ends.rows, ends.rows[moves.rows])
    losses = loss.each(rows, np.append(ends.nodes, moves.nodes), values)
    before = losses[moves.rows]
    after = losses[len(ends.rows) :]
    weights = loss.weights[ends.rows]
    pairs = first_pairs[entry_trees[moves.rows]] + moves.vars
    with np.errstate(invalid="ignore"):  # An infinite loss is reported by the caller.
        rises = np.bincount(pairs, weights[moves.rows] * (after - before), len(variables))
    tree_weights = np.array([weights[run].sum() or 1.0 for run in runs])
    return Scores(trees, variables, rises / tree_weights[trees])


def _renumber_predictors(block: Block, n_vars: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Number from 0 the predictors that each tree uses, in place in its splits.

    Returns the tree and the predictor of each such pair, in order, and where each tree's start.
    """
    splits = block.joined.splits
    split_trees = block.tree_of_each_split()
    pairs, split_pairs = np.unique(split_trees * n_vars + splits["var"], return_inverse=True)
    trees, variables = np.divmod(pairs, n_vars)
    first_pairs = np.searchsorted(trees, np.arange(len(block.roots) + 1))
    splits["var"] = split_pairs - first_pairs[split_trees]
    return trees, variables, first_pairs


class _Moves(NamedTuple):
    """With predictor `vars[i]` shuffled, `rows[i]` leaves its own end for the node `nodes[i]`."""

    vars: np.ndarray
    rows: np.ndarray
    nodes: np.ndarray


def _find_moves(router: Router, x: np.ndarray, ends: np.ndarray, donors: np.ndarray) -> _Moves:
    """Find the moves when row i of `x`, which ends at `ends[i]`, takes a value of `donors[i]`'s.

    `x` is (predictors, rows). It is altered meanwhile, and so must be the caller's own.
    """
    n_vars, n_rows = x.shape
    scratch = np.empty((2, n_vars), np.intp)
    counts = np.zeros(n_vars, np.intp)
    nothing = np.empty(0, np.uint32)
    _list_consultations(router, x, ends, scratch, counts, nothing, nothing)
    starts = np.append(0, counts.cumsum())
    rows, nodes = np.empty((2, starts[-1]), np.uint32)
    _list_consultations(router, x, ends, scratch, starts[:-1].copy(), rows, nodes)

    originals = np.empty(n_rows)
    places = np.empty(n_rows, np.uint32)
    _descend_shuffled(router, x, donors, starts, rows, nodes, originals, places, make_queue())
    has_moved = nodes != ends[rows]
    variables = np.repeat(np.arange(n_vars), counts)
    return _Moves(variables[has_moved], rows[has_moved], nodes[has_moved])


@kernel
def _list_consultations(
    router: Router,
    x: np.ndarray,
    ends: np.ndarray,
    scratch: np.ndarray,
    cursors: np.ndarray,
    rows: np.ndarray,
    first_nodes: np.ndarray,
) -> None:
    """List, by predictor, the `rows` whose paths consult it, and the first node where each does.

    A predictor's entries are written from its place in `cursors`, which is advanced. If `rows` is
    empty nothing is written, and so the cursors only count.
    """
    nodes = router.nodes
    splits = router.splits
    last_rows = scratch[0]  # by predictor: the last row that consulted it
    last_entries = scratch[1]  # and that row's entry
    for var in range(len(x)):
        last_rows[var] = NONE
    for row in range(len(ends)):
        # The path is walked upward, so the last node written for a predictor is the highest.
        index = np.intp(ends[row])
        if nodes[index].left == NONE:
            index = nodes[index].parent
        while index != NONE:
            node = nodes[index]
            primary = splits[node.first_split]
            n_consulted = 1
            if side_of(primary, router.levels, x[primary.var, row]) == STAY:
                n_consulted += node.nrouting
            for rank in range(n_consulted):
                var = primary.var if rank == 0 else splits[node.first_surrogate + rank - 1].var
                if last_rows[var] != row:
                    last_rows[var] = row
                    last_entries[var] = cursors[var]
                    cursors[var] += 1
                if len(rows):
                    rows[last_entries[var]] = row
                    first_nodes[last_entries[var]] = index
            index = node.parent


@kernel
def _descend_shuffled(
    router: Router,
    x: np.ndarray,
    donors: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    nodes: np.ndarray,
    originals: np.ndarray,
    places: np.ndarray,
    queue: Queue,
) -> None:
    """Move each entry's node down to where its row ends with its predictor shuffled, in place.

    `starts` divides the entries by predictor. The last three arrays are scratch.
    """
    for var in range(len(x)):
        values = x[var]
        start = starts[var]
        stop = starts[var + 1]
        for row in range(len(values)):
            originals[row] = values[row]
        for entry in range(start, stop):
            values[rows[entry]] = originals[donors[rows[entry]]]
            places[rows[entry]] = nodes[entry]
        descend(router, x, rows[start:stop], places, queue)
        for entry in range(start, stop):
            values[rows[entry]] = originals[rows[entry]]
            nodes[entry] = places[rows[entry]]
