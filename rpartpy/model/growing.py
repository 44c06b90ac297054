"""Growing a `Fit` from checked inputs: the full tree, and its cross-validated cp table."""

from collections.abc import Sequence
from contextlib import closing
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..control import Control
from ..engine.complexity import tabulate, xval_thresholds
from ..engine.tree import Tree
from ..engine.workers import Workers
from ..engine.xval import HeldOutEnds, HeldOutErrors, find_held_out_ends
from ..fit.batches import FoldTrees
from ..fit.inputs import FitInputs
from ..fit.python_check import check_against_python
from ..fit.threads import start_workers, user_code_lock
from ..methods.bound import BoundMethod
from .description import describe_model
from .pruning import note_gainless_root
from .single_tree import Fit, cp_table_of


class GrownTree(NamedTuple):
    """The full tree of a fit, pruned at its `cp`."""

    tree: Tree
    table: dict[str, np.ndarray]  # the cp table's columns
    p_values: dict[int, float]  # of the nodes that were tested, by number


def grow_fit(
    inputs: FitInputs,
    control: Control,
    folds: np.ndarray | None,
    n_jobs: int | None,
    progress: bool | None,
    halt: np.ndarray | None = None,
) -> Fit:
    """Grow a tree, and one more without each fold to cross-validate it.

    `folds` is each row's fold, from 0, or None for no cross-validation. A caller that has threads
    of its own, and handles Ctrl-C, gives `halt`: a flag that it sets to stop the work.
    """
    encoder = inputs.design.encoder
    scored_folds = folds if inputs.method.error else None
    n_folds = 0 if scored_folds is None else scored_folds.max() + 1
    with user_code_lock(inputs.method):
        training = inputs.train(folds)
        if halt is None:
            threads = start_workers(training, encoder, 1 + n_folds, n_jobs)
        else:
            threads = Workers(0, halt)
        with threads as workers:
            trees = FoldTrees(
                training,
                encoder,
                control,
                scored_folds,
                workers,
                with_full=True,
                alpha=inputs.alpha,
            )
            tree, table, p_values = grow_and_score(trees, control.cp, progress)
        check_against_python(training.bound, tree, training.x, costs=training.costs)
    description = describe_model(inputs, training.bound.reading(tree.labels), control)
    return Fit(description, tree, table, training, p_values=p_values)


def grow_and_score(trees: FoldTrees, cp: float, progress: bool | None) -> GrownTree:
    """Grow the full tree, make its cp table, and add the errors of any folds to that.

    The full tree comes first, since its table gives the values of cp at which to score the folds.
    """
    # Closing the batches takes down their progress bar, even if the user's `error` raises.
    with closing(trees.grow(progress)) as batches:
        first_batch = next(batches)
        tree = first_batch.grown.tree.subtree(first_batch.grown.is_split)
        note_gainless_root(first_batch.grown.tree, tree)
        subtrees = tabulate(tree, cp)
        table = cp_table_of(subtrees)

        thresholds = xval_thresholds(subtrees.cp)
        errors = HeldOutErrors(len(thresholds), trees.bound.weights, trees.root_risk, trees.scale)
        for grown, scales, parms in chain([first_batch], batches):
            if len(grown.held_rows) and trees.scale:
                held_out = find_held_out_ends(grown, thresholds, scales)
                losses = _held_out_losses(trees.bound, held_out, grown.tree.labels, parms)
                errors.add(held_out, losses)
    if trees.has_folds:
        table["xerror"], table["xstd"] = errors.summarise(trees.weight)
    return GrownTree(tree, table, first_batch.grown.p_values)


def _held_out_losses(
    bound: BoundMethod, held_out: HeldOutEnds, labels: np.ndarray, parms: Sequence[Any]
) -> np.ndarray:
    """Return the loss of each held-out row at each node where it ends. `parms` are by tree."""
    if bound.is_loss_alike(parms):
        return bound.losses(held_out.rows, held_out.nodes, labels, parms[0])
    edges = np.searchsorted(held_out.trees, np.arange(len(parms) + 1))
    losses = np.empty(len(held_out.rows))
    for tree_parms, start, stop in zip(parms, edges, edges[1:]):
        if stop > start:
            own = slice(start, stop)
            losses[own] = bound.losses(held_out.rows[own], held_out.nodes[own], labels, tree_parms)
    return losses
