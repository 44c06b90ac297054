"""Growing one tree on checked inputs, and cross-validating its table of subtrees."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from ..control import Control
from ..engine.complexity import judging_points, tabulate
from ..engine.held_out import HeldOutErrors, Stops, find_stops
from ..engine.tree import Tree
from ..engine.workers import Workers
from ..fit.folds import Folds
from ..fit.inputs import FitInputs
from ..fit.threads import start_workers, user_code_lock
from ..methods.binding import BoundMethod
from .description import describe_model
from .fit import Fit


def grow_fit(
    inputs: FitInputs,
    control: Control,
    folds: np.ndarray | None,
    n_jobs: int | None,
    progress: bool | None,
    halt: np.ndarray | None = None,
) -> Fit:
    """`halt` is given by a caller that has threads of its own, and handles Ctrl-C."""
    encoder, folds_grown = inputs.design.encoder, folds if inputs.method.error else None
    trees = 1 if folds_grown is None else folds_grown.max() + 2
    with user_code_lock(inputs.method):
        training = inputs.train(folds)
        with (
            start_workers(training, encoder, trees, n_jobs)
            if halt is None
            else Workers(0, halt) as workers
        ):
            plan = Folds(training, encoder, control, folds_grown, workers, with_full=True)
            tree, table = _grow(plan, control.cp, progress)
    description = describe_model(inputs, training.bound.reading(tree.labels), control)
    return Fit(description, tree, table, training)


def _grow(plan: Folds, cp: float, progress: bool | None) -> tuple[Tree, dict[str, np.ndarray]]:
    """The full tree comes first, since its table says where to judge the others."""
    batches = plan.grow(progress)
    first = next(batches)
    tree = first[0].tree.subtree(first[0].is_split)
    subtrees = tabulate(tree, cp)
    table = {"CP": subtrees.cp, "nsplit": subtrees.nsplit, "rel error": subtrees.rel_error}
    points = judging_points(subtrees.cp)
    errors = HeldOutErrors(len(points), plan.bound.weights, plan.root_risk)
    for grown, scales, parms in chain([first], batches):
        if len(grown.held_rows) and plan.root_risk:
            stops = find_stops(grown, points, scales)
            errors.add(stops, _held_out_losses(plan.bound, stops, grown.tree.labels, parms))
    if len(plan.omitted) > 1:
        table["xerror"], table["xstd"] = errors.summarise(plan.weight)
    return tree, table


def _held_out_losses(
    bound: BoundMethod, stops: Stops, labels: np.ndarray, parms: Sequence[Any]
) -> np.ndarray:
    if bound.is_loss_alike(parms):
        return bound.losses(stops.rows, stops.nodes, labels, parms[0])
    edges = np.searchsorted(stops.trees, np.arange(len(parms) + 1))
    losses = np.empty(len(stops.rows))
    for own, part in zip(parms, map(slice, edges, edges[1:])):
        if part.stop > part.start:
            losses[part] = bound.losses(stops.rows[part], stops.nodes[part], labels, own)
    return losses
