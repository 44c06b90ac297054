"""From checked inputs to a bag: the one path of `bagging` and `forest`."""

from dataclasses import replace

import numpy as np

from ..control import Control
from ..fit.batches import presort, trees_per_batch
from ..fit.inputs import FitInputs, TrainingRows
from ..fit.threads import run_tasks, start_workers, user_code_lock
from ..model.description import describe_model
from .averages import NodeValues, part_for
from .bag import Ensemble
from .baseline import estimate_baseline
from .blocks import Trees
from .bootstrap import Plan, grow_block
from .losses import method_loss, tuning_loss
from .out_of_bag import OutOfBag, mean_loss
from .shrinkage import choose_shrinkage

_TREES_PER_TASK = 25  # so that threads, a cluster and a progress bar have several tasks
_CELLS_IN_A_QUICK_TASK = 1 << 18  # A task this small may hold more, to share Python's overhead.


def train(inputs: FitInputs) -> TrainingRows:
    """The rows to sample from. `init` runs here, once for all the trees."""
    with user_code_lock(inputs.method):
        training = inputs.train()
    if training.groups is not None and not training.groups.any():
        raise ValueError("groups must hold at least 2 groups to sample from; got 1")
    return training


def grow_ensemble(
    inputs: FitInputs,
    training: TrainingRows,
    control: Control,
    seeds: np.ndarray,
    *,
    mtry: int,
    shrinkage: float | None,
    n_jobs: int | None,
    progress: bool | None,
) -> Ensemble:
    """A tree for each seed. A `shrinkage` of None is chosen out of bag."""
    encoder = inputs.design.encoder
    with start_workers(training, encoder, 1, n_jobs) as workers:
        columns = presort(training, encoder, workers, mtry)
    plan = Plan(
        columns, training.bound, training.costs, control, encoder.names, training.groups, mtry
    )
    shares = _share_out(seeds, plan)
    tasks, cells = [(plan, own) for own in shares], len(shares[0]) * columns.x.size
    blocks, visits = zip(*run_tasks(grow_block, tasks, cells, n_jobs, progress))

    bound = training.bound
    for block in blocks:
        bound = bound.reading(block.joined.labels)
    description, trees = describe_model(inputs, bound, control), Trees(blocks)
    loss = tuning_loss(inputs, bound, NodeValues(description, trees, 0))
    training = replace(training, bound=bound)
    out_of_bag = OutOfBag(training, blocks, shares, visits, loss, n_jobs, progress)
    if shrinkage is None:
        shrinkage = choose_shrinkage(description, out_of_bag)

    values, oob_error, baseline = NodeValues(description, trees, shrinkage), None, None
    if (own_loss := method_loss(bound, values)) is not None:
        oob_error = mean_loss(own_loss, *out_of_bag.means(values.tables(own_loss.part)))
    if bound.survival is not None:
        rows, means = out_of_bag.means(values.tables(part_for(description, "vector")))
        baseline = estimate_baseline(bound.style, bound, rows, values.finish(means, "vector"))
    return Ensemble(description, trees, mtry, shrinkage, oob_error, baseline, out_of_bag)


def _share_out(seeds: np.ndarray, plan: Plan) -> list[np.ndarray]:
    """The seeds of each task. A task's trees grow together, and stay together as a block."""
    most = _TREES_PER_TASK
    if plan.bound.runs_compiled:
        most = max(most, _CELLS_IN_A_QUICK_TASK // plan.columns.x.size)
    most = min(most, trees_per_batch(plan.columns, plan.bound, plan.mtry))
    return np.array_split(seeds, -(-len(seeds) // most))
