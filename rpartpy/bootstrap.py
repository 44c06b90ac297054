"""`bagging`: trees on bootstrap samples, which all filter one sort of the data."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .arguments import read_generator
from .bag import ballots, elect
from .checks import whole_number
from .control import Control, merge_control
from .description import Description, describe_model
from .engine.columns import Columns
from .engine.grower import Batch, grow
from .engine.routing import route
from .engine.tree import Tree
from .engine.workers import Workers
from .fitted import Bag
from .formula.design import build_design
from .formula.frames import as_frame
from .growing import pose, presort, trees_per_batch
from .methods.learner import Learner
from .prediction import spread_over_data
from .tasks import run_tasks
from .threads import start_workers, turn_for
from .training import Training, callers_namespace, read_study

_MOST_TREES_PER_TASK = 25


def bagging(
    formula: str,
    data: Any,
    nbagg: int = 100,
    *,
    weights: Any = None,
    subset: Any = None,
    na_action: Any = None,
    method: Any = None,
    parms: Any = None,
    control: Any = None,
    cost: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **control_arguments: Any,
) -> Bag:
    """Grow trees on bootstrap samples, and average them.

    A row drawn twice counts as two rows. `init` runs once, so all trees share the priors and the
    survival time scale. It runs through joblib, and so on a cluster under `parallel_config`.

    Parameters
    ----------
    formula, data
        As for `rpart`.
    nbagg : int
        The number of trees.
    weights, subset, na_action, method, parms, control, cost, n_jobs, progress, **control_arguments
        As for `rpart`, but `cp` and `maxcompete` default to 0, and no tree is cross-validated.
    random_state : int, Generator or None
        Seeds the samples.

    Returns
    -------
    Bag

    Examples
    --------
    >>> from rpartpy import datasets
    >>> bag = bagging("Species ~ .", datasets.load("iris"), nbagg=25)
    >>> bag.oob_error < 0.1
    True
    """
    namespace, frame = callers_namespace(), as_frame(data, "data")
    control = replace(merge_control(control, control_arguments, cp=0, maxcompete=0), xval=0)
    if np.any(control_arguments.get("xval", 0)):
        raise ValueError("xval must be 0 for a bag, which has its out-of-bag error instead")
    seeds = read_generator(random_state).integers(
        2**63, size=whole_number("nbagg", nbagg, 1, 10**6)
    )
    design = build_design(formula, frame, namespace)
    study = read_study(
        design, frame, namespace, weights, subset, na_action, method, parms, cost
    ).usable()
    with turn_for(study.method):
        training = study.train()
    with start_workers(training, design.encoder, 1, n_jobs) as workers:
        columns = presort(training, design.encoder, workers)
    step = min(trees_per_batch(columns), _MOST_TREES_PER_TASK)
    shared = (columns, training.learner, training.costs, control, design.encoder.names)
    tasks = [(*shared, seeds[start : start + step]) for start in range(0, nbagg, step)]
    grown = [
        each
        for part in run_tasks(_grow_some, tasks, step * columns.x.size, n_jobs, progress)
        for each in part
    ]
    learner = training.learner.reading(np.concatenate([tree.labels[:, :1] for tree, *_ in grown]))
    description = replace(describe_model(study, learner, control, {}), formats={})
    with turn_for(study.method):
        return Bag(
            description, [tree for tree, *_ in grown], *_out_of_bag(description, training, grown)
        )


def _draw(seed: int, weights: np.ndarray) -> np.ndarray:
    """How often a sample holds each row."""
    generator, count = np.random.default_rng(seed), len(weights)
    while True:
        copies = np.bincount(generator.integers(count, size=count), minlength=count)
        if weights[copies > 0].any():
            return copies.astype(np.uint8)  # The chance of 256 copies is far below 1e-500.


def _grow_some(
    columns: Columns,
    learner: Learner,
    costs: np.ndarray,
    control: Control,
    names: Sequence[str],
    seeds: np.ndarray,
    halt: np.ndarray,
) -> list[tuple[Tree, np.ndarray, np.ndarray]]:
    """Each tree, the rows that it did not draw, and where those end."""
    copies = np.array([_draw(seed, learner.weights) for seed in seeds.tolist()])
    with turn_for(learner.method):
        parms = [learner.parms_for(own) for own in copies]
        batch = Batch(copies, np.full(len(copies), np.nan), np.ones(len(copies), bool), parms)
        problem = pose(columns, learner, costs, control, names)
        grove = grow(problem, batch, Workers(0, halt), lambda rows: None)
    grown = []
    for root, own in enumerate(copies):
        tree, rows = grove.tree.subtree(grove.is_split, root=root), np.flatnonzero(own == 0)
        tree = Tree(*map(np.copy, tree))  # Otherwise each keeps room for the whole batch.
        ends = route(tree, columns.x.take(rows, axis=1))
        grown.append((tree, rows.astype(np.uint32), ends.astype(np.uint32)))
    return grown


def _out_of_bag(
    description: Description,
    training: Training,
    grown: Sequence[tuple[Tree, np.ndarray, np.ndarray]],
) -> tuple[float | None, pd.Series]:
    learner, first = training.learner, grown[0][0].labels
    totals = np.zeros((len(learner.weights), ballots(description, first).shape[1]))
    counts = np.zeros(len(totals))
    for tree, rows, ends in grown:
        totals[rows] += ballots(description, tree.labels).take(ends, axis=0)
        counts[rows] += 1
    rows = np.flatnonzero(counts)
    labels = elect(description, totals[rows] / counts[rows, None], first.shape[1])
    type = "vector" if description.ylevels is None else "class"
    prediction = spread_over_data(
        description, labels[:, 0], type, learner.positions[rows], training.data_index
    )
    scored = np.flatnonzero(learner.weights[rows])
    if learner.method.error is None or not len(scored):
        return None, prediction
    losses = learner.losses(rows[scored], scored, labels, learner.parms)
    return float(np.average(losses, weights=learner.weights[rows[scored]])), prediction
