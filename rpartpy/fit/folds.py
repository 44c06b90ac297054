"""Scheduling the trees of a fit over threads, within a bound on memory."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..base.progress import Progress
from ..control import Control
from ..engine.columns import Columns, prepare_columns
from ..engine.grower import Batch, GrownBatch, Problem, grow
from ..engine.workers import Workers
from ..formula.design import Encoder
from ..methods.binding import BoundMethod, risk_of
from .inputs import TrainingRows
from .threads import BYTES_FOR_TREES_AT_ONCE

_BYTES_PER_BATCH = 1 << 24  # Trees grow together up to this size, to share Python's overhead.
_BYTES_PER_ROW, _BYTES_PER_PREDICTOR = 60, 500


def presort(training: TrainingRows, encoder: Encoder, workers: Workers) -> Columns:
    levels = [len(each.levels) if each.kind == "factor" else 0 for each in encoder.variables]
    is_ordered = [each.kind == "ordered" for each in encoder.variables]
    may_bin = training.bound.searches_compiled
    return prepare_columns(training.x, np.array(levels), np.array(is_ordered), may_bin, workers)


def build_problem(
    columns: Columns,
    bound: BoundMethod,
    costs: np.ndarray,
    control: Control,
    names: Sequence[str],
    parms: Sequence[Any] = (),
) -> Problem:
    """What the engine needs to grow a batch. `parms` are those of the batch's trees."""
    if bound.needs_rebinding and parms:
        (own,) = parms  # `trees_per_batch` is 1
        bound = bound.with_parms(own)
    parts = (bound.evaluator(), bound.searcher(names))
    return Problem(columns, bound.weights, costs, control, *parts)


def bytes_per_tree(columns: Columns) -> int:
    return (
        columns.order.nbytes
        + _BYTES_PER_ROW * columns.x.shape[1]
        + _BYTES_PER_PREDICTOR * len(columns.x)
    )


def trees_per_batch(columns: Columns, bound: BoundMethod | None = None) -> int:
    if bound is not None and bound.needs_rebinding:
        return 1
    return max(1, _BYTES_PER_BATCH // bytes_per_tree(columns))


class Folds:
    """The trees that each leave out one fold, and perhaps first the one that leaves out none."""

    def __init__(
        self,
        training: TrainingRows,
        encoder: Encoder,
        control: Control,
        folds: np.ndarray | None,
        workers: Workers,
        with_full: bool,
    ) -> None:
        bound, columns = training.bound, presort(training, encoder, workers)
        self.build = partial(build_problem, columns, bound, training.costs, control, encoder.names)
        self.problem = problem = self.build()
        self.bound = bound
        self.workers = workers
        weights = bound.weights
        self.folds = np.zeros(len(weights), np.intp) if folds is None else folds
        held_out = np.zeros(0) if folds is None else np.bincount(folds, weights)
        self.omitted = np.arange(-with_full, len(held_out))
        # A fold's risks are smaller than the full tree's, by about its share of the weight.
        self.shares = np.concatenate([[1.0] * with_full, 1 - held_out / weights.sum()])
        self.root_risk = risk_of(problem.evaluate, np.arange(len(weights)), bound.parms)

    def grow(
        self, cp: float, progress: bool | None
    ) -> Iterator[tuple[GrownBatch, np.ndarray, Sequence[Any]]]:
        """Each batch in turn, with its trees' scales of risk and their parms."""
        columns, workers, trees = self.problem.columns, self.workers, len(self.omitted)
        threads = max(workers.threads, 1)
        count = min(trees, threads * -(-trees // (threads * trees_per_batch(columns, self.bound))))
        parts = [slice(trees * at // count, trees * (at + 1) // count) for at in range(count)]
        parms = [self.bound.parms] * len(self.omitted)
        if self.bound.method.refit is not None:
            parms = [
                self.bound.parms_for(self.folds != fold) if fold >= 0 else self.bound.parms
                for fold in self.omitted
            ]
        # A thread for each batch is the more efficient. But a batch that would run alone, or that
        # is too large to hold several of, shares the threads among its predictors.
        alone = int(len(parts) == 1 or len(parts) % threads == 1)
        if bytes_per_tree(columns) * (threads - 2) > BYTES_FOR_TREES_AT_ONCE:
            alone = len(parts)
        if self.bound.needs_rebinding:  # Binding may call a user's Python.
            alone = len(parts)
        full_count = int(self.omitted[0] < 0)
        total = len(self.folds) * max(len(self.omitted) - 1, full_count)

        with Progress(progress, total) as bar:

            def grow_batch(
                part: slice, inner: Workers
            ) -> tuple[GrownBatch, np.ndarray, Sequence[Any]]:
                omitted, scales = self.omitted[part], self.shares[part] * self.root_risk
                copies = (self.folds != omitted[:, None]).view(np.uint8)
                batch = Batch(copies, cp * scales, omitted < 0, parms[part])
                problem = self.build(parms[part]) if self.bound.needs_rebinding else self.problem
                return grow(problem, batch, inner, bar.advance), scales, parms[part]

            yield from (grow_batch(part, workers) for part in parts[:alone])
            yield from workers.map(partial(grow_batch, inner=workers.inline()), parts[alone:])
