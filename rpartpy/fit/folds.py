"""Scheduling the trees of a fit over threads, within a bound on memory."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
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

_BYTES_PER_BATCH = 1 << 23  # Trees grow together up to this size, to share Python's overhead.
_BYTES_PER_ROW, _BYTES_PER_PREDICTOR = 60, 500
_CELLS_WORTH_A_BATCH = 1 << 16  # A full tree of so many grows before its folds, and not with them.
_CELLS_WORTH_SHARING = 1 << 21  # And of so many, on all the threads.
_CELLS_FOR_EACH_THREAD = 1 << 18
_FEW_LEVELS = 12  # Trying every subset of so many takes no time.


def presort(
    training: TrainingRows, encoder: Encoder, workers: Workers, mtry: int | None = None
) -> Columns:
    """The predictors, prepared for trees whose nodes will each draw `mtry` of them."""
    levels = [len(each.levels) if each.kind == "factor" else 0 for each in encoder.variables]
    is_ordered = [each.kind == "ordered" for each in encoder.variables]
    return prepare_columns(training.x, np.array(levels), np.array(is_ordered), workers, mtry)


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


def bytes_per_tree(columns: Columns, mtry: int | None = None) -> int:
    """About how much memory a tree needs while it grows."""
    (predictors, rows), per_row = columns.x.shape, _BYTES_PER_ROW + 4 * len(columns.sorted_vars)
    return per_row * rows + _BYTES_PER_PREDICTOR * min(predictors, mtry or predictors)


def trees_per_batch(columns: Columns, bound: BoundMethod, mtry: int | None = None) -> int:
    """How many trees to grow together."""
    if bound.needs_rebinding:
        return 1
    return max(1, _BYTES_PER_BATCH // bytes_per_tree(columns, mtry))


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
        self.scales = self.shares * self.root_risk
        self.least_complexities = np.zeros(len(self.omitted))

    def judge_above(self, cp: float) -> None:
        """Promise to prune the folds' trees at `cp` or more, so that they may grow less."""
        promised = cp * self.scales * (self.omitted >= 0)
        np.maximum(self.least_complexities, promised, out=self.least_complexities)

    def grow(
        self, cp: float, progress: bool | None
    ) -> Iterator[tuple[GrownBatch, np.ndarray, Sequence[Any]]]:
        """Each batch in turn, with its trees' scales of risk and their parms."""
        self.judge_above(cp)
        workers, (parts, alone) = self.workers, self._schedule()
        columns = self.problem.columns
        is_brief = columns.x.size < _CELLS_WORTH_A_BATCH and columns.most_levels <= _FEW_LEVELS
        total = len(self.folds) * max(len(self.omitted) - 1, int(self.omitted[0] < 0))
        # A user's refit is not called from other threads, unless it says that it may be.
        is_safe = getattr(self.bound.method.refit, "thread_safe", False)
        ready = None if is_safe else [self._parms_without(fold) for fold in self.omitted.tolist()]

        with Progress(progress, total) as bar:

            def grow_batch(
                part: slice, inner: Workers
            ) -> tuple[GrownBatch, np.ndarray, Sequence[Any]]:
                omitted, scales = self.omitted[part], self.scales[part]
                parms = ready[part] if ready else [self._parms_without(fold) for fold in omitted]
                copies = (self.folds != omitted[:, None]).view(np.uint8)
                least = self.least_complexities[part]
                batch = Batch(copies, cp * scales, omitted < 0, parms, least_complexities=least)
                problem = self.build(parms) if self.bound.needs_rebinding else self.problem
                return grow(problem, batch, inner, bar.advance), scales, parms

            yield from (grow_batch(part, workers) for part in parts[:alone])
            task = partial(grow_batch, inner=workers.inline())
            yield from workers.map(task, parts[alone:], is_brief)

    def _parms_without(self, fold: int) -> Any:
        if fold < 0 or self.bound.method.refit is None:
            return self.bound.parms
        return self.bound.parms_for(self.folds != fold)

    def _schedule(self) -> tuple[list[slice], int]:
        """The batches, and how many of the first each have all the threads to themselves.

        The others get a thread each, which is the more efficient. The full tree goes first, and
        by itself unless it is small, since its table tells the folds where they may stop.
        """
        columns, trees = self.problem.columns, len(self.omitted)
        most, first = trees_per_batch(columns, self.bound), int(self.omitted[0] < 0)
        cells = columns.x.size
        # Each batch adds Python's overhead, which threads cannot share.
        threads = min(self.workers.threads or 1, max(2, cells * trees // _CELLS_FOR_EACH_THREAD))
        if trees <= most and (trees == 1 or cells < _CELLS_WORTH_A_BATCH):
            count = min(trees, threads)
            edges = [trees * at // count for at in range(count + 1)]
            return [slice(*pair) for pair in pairwise(edges)], int(count == 1)
        folds = trees - first
        count = min(folds, threads * -(-folds // (threads * most)))
        edges = [first + folds * at // count for at in range(count + 1)]
        is_large = cells >= _CELLS_WORTH_SHARING
        if first and not is_large and 1 < count < folds:
            edges[-2] += 1  # The last batch falls to the thread that grew the full tree.
        parts = [slice(*pair) for pair in pairwise([0, *edges]) if pair[0] < pair[1]]
        # Binding may call a user's Python, and huge trees cannot all be held at once.
        is_huge = bytes_per_tree(columns) * (threads - 2) > BYTES_FOR_TREES_AT_ONCE
        return parts, len(parts) if is_huge or self.bound.needs_rebinding else first * is_large
