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
from ..engine.search.statistics import uneven
from ..engine.workers import Workers
from ..formula.design import Encoder
from ..methods.binding import BoundMethod, risk_of
from .inputs import TrainingRows
from .threads import BYTES_FOR_TREES_AT_ONCE, work_per_tree

_BYTES_PER_BATCH = 1 << 23  # Trees are batched up to this size, to share Python's overhead.
_BYTES_PER_ROW, _BYTES_PER_PREDICTOR = 60, 500
_CELLS_WORTH_SHARING = 1 << 21  # A full tree of so many grows before its folds, on all the threads.
_WORK_FOR_EACH_THREAD = 1 << 18
_WORK_FOR_EACH_BATCH = 1 << 19  # Where batches cost little, smaller ones share out more evenly.


def presort(
    training: TrainingRows, encoder: Encoder, workers: Workers, mtry: int | None = None
) -> Columns:
    """The predictors, prepared for trees whose nodes will each draw `mtry` of them."""
    levels = [len(each.levels) if each.kind == "factor" else 0 for each in encoder.variables]
    is_ordered = [each.kind == "ordered" for each in encoder.variables]
    return prepare_columns(training.x, levels, is_ordered, workers, mtry)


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
    return Problem(columns, uneven(bound.weights), costs, control, *parts)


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
        self.problem, self.bound, self.workers = self.build(), bound, workers
        self.folds = np.zeros(len(bound.weights), np.uint8) if folds is None else folds
        held_out = [] if folds is None else np.bincount(folds, bound.weights).tolist()
        self.omitted = np.arange(-with_full, len(held_out))
        self.weight = float(bound.weights.sum())
        self.root_risk = risk_of(
            self.problem.evaluate, np.arange(len(self.folds), dtype=np.uint32), bound.parms
        )
        # A fold's risks are smaller than the full tree's, by about its share of the weight.
        shares = [1.0] * with_full + [1 - weight / self.weight for weight in held_out]
        self.scales = np.array(shares) * self.root_risk

    def grow(self, progress: bool | None) -> Iterator[tuple[GrownBatch, np.ndarray, Sequence[Any]]]:
        """Each batch in turn, with its trees' scales of risk and their parms."""
        bound, workers, (parts, alone) = self.bound, self.workers, self._schedule()
        least_cp = np.array([self.problem.limits.cp])
        narrow = np.min_scalar_type(-len(self.omitted) - 1)  # Those are the quickest to compare.
        folds, omitted = self.folds.astype(narrow), self.omitted.astype(narrow)[:, None]

        def refit(part: slice, copies: np.ndarray) -> list[Any]:
            with_full = int(self.omitted[part.start] < 0)
            return [bound.parms] * with_full + bound.parms_for(copies[with_full:])

        def copies_in(part: slice) -> np.ndarray:
            return (folds != omitted[part]).view(np.uint8)

        # A user's refit is not called from other threads, unless it says that it may be.
        is_safe = bound.method.refit is None or getattr(bound.method.refit, "thread_safe", False)
        ready = {} if is_safe else {part.start: refit(part, copies_in(part)) for part in parts}

        with Progress(progress, len(folds) * max(len(omitted) - 1, 1)) as bar:

            def grow_batch(
                part: slice, inner: Workers
            ) -> tuple[GrownBatch, np.ndarray, Sequence[Any]]:
                copies, scales = copies_in(part), self.scales[part]
                parms = ready[part.start] if ready else refit(part, copies)
                batch = Batch(copies, scales, self.omitted[part] < 0, parms, least_cp=least_cp)
                problem = self.build(parms) if bound.needs_rebinding else self.problem
                return grow(problem, batch, inner, bar.advance), scales, parms

            for part in parts[:alone]:
                yield grow_batch(part, workers)
            if parts[alone:]:
                yield from workers.map(partial(grow_batch, inner=workers.inline()), parts[alone:])

    def _schedule(self) -> tuple[list[slice], int]:
        """The batches, and how many of the first each have all the threads to themselves.

        The others get a thread each, which is the more efficient. The full tree goes first, since
        its table tells the folds where they may stop.
        """
        columns, trees, with_full = self.problem.columns, len(self.omitted), self.omitted[0] < 0
        most, work = trees_per_batch(columns, self.bound), work_per_tree(columns.x)
        if trees == 1 or (trees <= most and not self.workers.threads):
            return [slice(0, trees)], 1
        # Each batch adds Python's overhead, which threads cannot share.
        threads = min(self.workers.threads or 1, max(2, work * trees // _WORK_FOR_EACH_THREAD))
        if threads > 1 and self.problem.is_compiled:
            most = min(most, 1 + _WORK_FOR_EACH_BATCH // work)
        first = int(with_full and columns.x.size >= _CELLS_WORTH_SHARING)
        count = min(trees - first, threads * -(-(trees - first) // (threads * most)))
        # With its surrogates, the full tree is the work of two.
        extra = int(with_full and not first and most > 1)
        edges = [first - extra + (trees - first + extra) * at // count for at in range(count + 1)]
        parts = [slice(*pair) for pair in pairwise(sorted({0, *edges[extra:]}))]
        # Binding may call a user's Python, and huge trees cannot all be held at once.
        is_huge = bytes_per_tree(columns) * (threads - 2) > BYTES_FOR_TREES_AT_ONCE
        return parts, len(parts) if is_huge or self.bound.needs_rebinding else first
