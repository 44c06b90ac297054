"""Growing a bag or a forest from checked inputs. `grow_ensemble` is the algorithm."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..engine.columns import Columns
from ..engine.frontier import NO_LEVEL_RANKS
from ..engine.grower import grow
from ..engine.state import Batch, Problem
from ..engine.tree import Tree, number_nodes
from ..engine.workers import Workers
from ..fit.batches import build_problem, presort, trees_per_batch
from ..fit.inputs import FitInputs, TrainingRows
from ..fit.python_check import check_against_python
from ..fit.threads import run_tasks, start_workers, user_code_lock
from ..methods.bound import BoundMethod
from ..model.description import describe_model
from .averaging import Averaging
from .bag import Ensemble
from .blocks import Block, Trees, as_block
from .importance import PermutationImportance
from .lazy import unlocked_cached_property
from .level_order import LevelOrderer, make_level_orderer
from .losses import true_classes, tuning_loss
from .means_and_rates import LabelKind, balance_rates, residuals_out_of_bag, scale_corrections
from .out_of_bag import OutOfBag, are_ends_worth_keeping
from .samples import RowEnds, Sampler, find_ends
from .settings import Settings
from .shrinkage import choose_shrinkage, node_values, pool_root_labels

_TREES_PER_TASK = 25  # so that threads, a cluster and a progress bar have several tasks
_CELLS_IN_A_QUICK_TASK = 1 << 18  # A task this small may hold more, to share Python's overhead.


@dataclass(frozen=True)
class Plan:
    """All that growing a bag's trees needs, but for their seeds. It may go to another machine."""

    columns: Columns  # sorted once, for every tree
    bound: BoundMethod
    label_kind: LabelKind
    costs: np.ndarray
    names: Sequence[str]  # of the predictors
    settings: Settings
    sampler: Sampler
    level_orderer: LevelOrderer | None  # None for a plain bag

    @property
    def uses_out_of_bag(self) -> bool:
        """Whether the rows out of bag are needed to choose the shrinkage, or for corrections."""
        return self.settings.shrinkage is None or self.settings.correction_control is not None

    def problem_for(self, parms: Sequence[Any]) -> Problem:
        """Return what the engine needs to grow trees of these parms."""
        if self.bound.needs_rebinding:
            return self._build_problem(parms)
        return self._shared_problem

    @unlocked_cached_property
    def _shared_problem(self) -> Problem:
        """It points into compiled code, and so is built where the trees grow."""
        return self._build_problem(())

    def _build_problem(self, parms: Sequence[Any]) -> Problem:
        control = self.settings.control
        return build_problem(self.columns, self.bound, self.costs, control, self.names, parms)


def train(inputs: FitInputs) -> TrainingRows:
    """Return the rows to sample from. The method's `init` runs here, once for all the trees."""
    with user_code_lock(inputs.method):
        training = inputs.train()
    if training.groups is not None and not training.groups.any():
        raise ValueError("groups must hold at least 2 groups to sample from; got 1")
    return training


def grow_ensemble(
    inputs: FitInputs,
    training: TrainingRows,
    label_kind: LabelKind,
    settings: Settings,
    generator: np.random.Generator,
    n_jobs: int | None,
    progress: bool | None,
) -> Ensemble:
    """Grow the trees, choose their shrinkage, and correct them."""
    encoder = inputs.design.encoder
    bound = training.bound
    with start_workers(training, encoder, 1, n_jobs) as workers:
        columns = presort(training, encoder, workers, settings.mtry)
    sampler = Sampler(bound.weights, training.groups, is_bootstrap=not settings.is_forest)
    orderer = None
    if settings.is_forest:
        orderer = make_level_orderer(columns, bound, label_kind, true_classes(inputs, bound))
    plan = Plan(
        columns, bound, label_kind, training.costs, encoder.names, settings, sampler, orderer
    )
    out_of_bag = _grow_trees(plan, training, generator, n_jobs, progress)
    trees = out_of_bag.trees

    # Only now is it known what a user's labels are.
    for block in trees.blocks:
        bound = bound.reading(block.joined.labels)
    out_of_bag = replace(out_of_bag, training=replace(training, bound=bound))
    description = describe_model(inputs, bound, settings.control)
    averaging = Averaging(description, trees.some_labels.shape[1])

    pool_root_labels(trees, averaging, only_unsplit=not settings.is_forest)
    loss = tuning_loss(inputs, bound, averaging)
    shrinkage = settings.shrinkage
    if shrinkage is None:
        shrinkage = 0.0 if loss is None else choose_shrinkage(out_of_bag, averaging, loss, n_jobs)

    corrections = Trees([])
    if settings.correction_control is not None:
        tables = node_values(trees, averaging, "whole", shrinkage)
        residuals = residuals_out_of_bag(out_of_bag, tables)
        on_residuals = replace(bound, y=residuals)
        residual_plan = replace(
            plan,
            bound=on_residuals,
            settings=settings._replace(control=settings.correction_control),
            level_orderer=make_level_orderer(columns, on_residuals, label_kind, None),
        )
        grown = _grow_trees(residual_plan, training, generator, n_jobs, progress)
        correction = scale_corrections(grown, residuals)
        if correction is not None:
            corrections = grown.trees
            out_of_bag = replace(out_of_bag, correction=correction)

    ensemble = Ensemble(
        description,
        trees,
        corrections,
        settings.mtry,
        shrinkage,
        out_of_bag,
        None if loss is None else PermutationImportance(out_of_bag, loss, n_jobs, progress),
    )
    if bound.method.is_thread_safe:
        return ensemble
    # A user's `error` is asked now, so that a mistake in it cannot stop the bag being saved later.
    return replace(ensemble, known_oob_error=ensemble.oob_error)


def _grow_trees(
    plan: Plan,
    training: TrainingRows,
    generator: np.random.Generator,
    n_jobs: int | None,
    progress: bool | None,
) -> OutOfBag:
    """Draw a seed for each tree, and grow the trees a block at a time, each block as one task."""
    block_size = _TREES_PER_TASK
    if plan.bound.runs_compiled:
        block_size = max(block_size, _CELLS_IN_A_QUICK_TASK // plan.columns.x.size)
    block_size = min(block_size, trees_per_batch(plan.columns, plan.bound, plan.settings.mtry))
    all_seeds = generator.integers(2**63, size=plan.settings.n_trees)
    n_blocks = math.ceil(len(all_seeds) / block_size)
    if 1 < n_blocks < len(all_seeds):
        n_blocks += n_blocks % 2  # An odd one out would leave threads idle.
    seeds = np.array_split(all_seeds, n_blocks)

    tasks = [(plan, own_seeds, index == 0) for index, own_seeds in enumerate(seeds)]
    cells_per_task = len(seeds[0]) * plan.columns.x.size
    blocks, ends = zip(*run_tasks(grow_block, tasks, cells_per_task, n_jobs, progress))
    return OutOfBag(training, Trees(blocks), plan.sampler, seeds, list(ends))


def grow_block(
    plan: Plan, seeds: np.ndarray, is_first: bool, halt: np.ndarray
) -> tuple[Block, RowEnds | None]:
    """Grow a tree for each seed.

    Also return where the rows that they did not draw end, if the fit will use that and can keep it.
    """
    bound = plan.bound
    settings = plan.settings
    x = plan.columns.x
    n_trees = len(seeds)
    copies = plan.sampler.draw(seeds)
    with user_code_lock(bound.method):
        parms = bound.parms_for(copies)
        problem = plan.problem_for(parms)
    level_ranks = NO_LEVEL_RANKS
    if plan.level_orderer is not None:
        level_ranks = plan.level_orderer.rank_levels(plan.columns, copies, seeds)
    batch = Batch(
        copies,
        scales=np.full(n_trees, np.nan),
        is_full=np.ones(n_trees, bool),
        parms=parms,
        mtry=settings.mtry if settings.mtry < len(x) else None,
        seeds=seeds,
        stops_at_pure=settings.is_forest,
        has_maxdepth=settings.has_maxdepth,
        min_rows_for_surrogates=settings.min_rows_for_surrogates,
        level_ranks=level_ranks,
    )
    with nullcontext() if bound.runs_compiled else user_code_lock(bound.method):
        grown = grow(problem, batch, Workers(0, halt), lambda n_rows: None)

    joined = grown.tree.subtree(grown.is_split, count=n_trees)
    if len(joined.nodes) < len(grown.tree.nodes):
        joined = Tree(*map(np.copy, joined))  # Otherwise it keeps room for the splits cut away.
    number_nodes(joined.nodes)
    block = as_block(joined)
    if is_first:
        with user_code_lock(bound.method):
            own = bound.with_parms(parms[0])
            check_against_python(own, block.extract(0), x, costs=plan.costs, copies=copies[0])
    if plan.label_kind == "rate":
        balance_rates(block, x, copies, bound, settings.control.usesurrogate)
    if plan.uses_out_of_bag and are_ends_worth_keeping(block, x.shape[1], settings.n_trees):
        return block, find_ends(block, x, copies == 0)
    return block, None
