"""`bagging`: trees on bootstrap samples, which all filter one sort of the data."""

from dataclasses import replace
from typing import Any

import numpy as np

from .base.checks import whole_number
from .control import merge_control
from .ensemble.bootstrap import grow_some, out_of_bag
from .fit.arguments import read_generator
from .fit.folds import presort, trees_per_batch
from .fit.inputs import read_inputs
from .fit.tasks import run_tasks
from .fit.threads import start_workers, user_code_lock
from .fitted import Bag
from .formula.design import build_design
from .formula.frames import as_frame
from .formula.namespace import callers_namespace
from .model.description import describe_model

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
    inputs = read_inputs(
        design, frame, namespace, weights, subset, na_action, method, parms, cost
    ).usable()
    with user_code_lock(inputs.method):
        training = inputs.train()
    with start_workers(training, design.encoder, 1, n_jobs) as workers:
        columns = presort(training, design.encoder, workers)
    step = min(trees_per_batch(columns), _MOST_TREES_PER_TASK)
    shared = (columns, training.bound, training.costs, control, design.encoder.names)
    tasks = [(*shared, seeds[start : start + step]) for start in range(0, nbagg, step)]
    grown = [
        each
        for part in run_tasks(grow_some, tasks, step * columns.x.size, n_jobs, progress)
        for each in part
    ]
    bound = training.bound.reading(np.concatenate([tree.labels[:, :1] for tree, *_ in grown]))
    description = replace(describe_model(inputs, bound, control, {}), formats={})
    with user_code_lock(inputs.method):
        return Bag(
            description, [tree for tree, *_ in grown], *out_of_bag(description, training, grown)
        )
