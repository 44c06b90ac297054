"""Growing trees on bootstrap samples, which all filter one sort of the data."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from ..control import Control
from ..engine.columns import Columns
from ..engine.grower import Batch, grow
from ..engine.routing import make_router
from ..engine.tree import Tree
from ..engine.workers import Workers
from ..fit.batches import build_problem
from ..fit.threads import user_code_lock
from ..methods.bound import BoundMethod
from .averaging import Visits, find_visits
from .blocks import Block, as_block


def draw_samples(seeds: np.ndarray, weights: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """How often each seed's sample holds each row. It draws `groups`, numbered from 0, whole."""
    has_weight = (weights if groups is None else np.bincount(groups, weights)) > 0
    count, is_any_weightless = len(has_weight), not has_weight.all()
    copies = np.empty((len(seeds), count), np.uint8)  # The chance of 256 is far below 1e-500.
    for own, seed in zip(copies, seeds.tolist()):
        generator = np.random.default_rng(seed)
        drawn = generator.integers(count, size=count)
        while is_any_weightless and not has_weight[drawn].any():
            drawn = generator.integers(count, size=count)
        own[:] = np.bincount(drawn, minlength=count)
    return copies if groups is None else copies.take(groups, axis=1)


class Plan(NamedTuple):
    """All that growing a bag's trees needs, but for their seeds. It may go to another machine."""

    columns: Columns
    bound: BoundMethod
    costs: np.ndarray
    control: Control
    names: Sequence[str]  # of the predictors
    groups: np.ndarray | None
    mtry: int


def grow_block(plan: Plan, seeds: np.ndarray, halt: np.ndarray) -> tuple[Block, Visits | None]:
    """A tree for each seed, and the ends of the rows that they did not draw.

    Those ends are dropped if they take more room than the trees, which are then so shallow that
    finding the ends again is cheap. So a bag's memory never grows as rows times trees.
    """
    columns, bound, count = plan.columns, plan.bound, len(seeds)
    copies = draw_samples(seeds, bound.weights, plan.groups)
    with user_code_lock(bound.method):
        parms = bound.parms_for(copies)
        problem = build_problem(columns, bound, plan.costs, plan.control, plan.names, parms)
    mtry = plan.mtry if plan.mtry < len(columns.x) else None
    batch = Batch(copies, np.full(count, np.nan), np.ones(count, bool), parms, mtry, seeds)
    batch = batch._replace(stops_at_pure=mtry is not None)  # A plain bag's trees stay R's.
    with nullcontext() if bound.runs_compiled else user_code_lock(bound.method):
        grown = grow(problem, batch, Workers(0, halt), lambda rows: None)
    joined = grown.tree.subtree(grown.is_split, count=count)
    if len(joined.nodes) < len(grown.tree.nodes):
        joined = Tree(*map(np.copy, joined))  # Otherwise it keeps room for the splits cut away.
    block = as_block(joined)
    if 3 * copies.size > joined.nodes.nbytes:  # 37% of the rows, at 8 bytes each
        return block, None
    return block, find_visits(make_router(joined), block.roots, columns.x, copies)
