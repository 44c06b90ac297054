"""Handing a fit's trees to the engine, in batches that suit the threads and the memory."""

import math
from collections.abc import Generator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..base.progress import Progress
from ..control import Control
from ..engine.columns import Columns, prepare_columns
from ..engine.grower import GrownBatch, grow
from ..engine.search.statistics import weights_for_kernels
from ..engine.selection import SignificanceTest
from ..engine.state import Batch, Problem
from ..engine.workers import Workers
from ..formula.design import Encoder
from ..methods.bound import BoundMethod
from ..methods.plain import risk_of
from .inputs import TrainingRows
from .threads import BYTES_FOR_TREES_AT_ONCE, work_per_tree

# Trees are batched up to this size, to share Python's overhead. A forest's batches are smaller, so
# that they divide evenly among threads.
_BYTES_PER_BATCH = 1 << 25
_BYTES_PER_FOREST_BATCH = 1 << 24
_BYTES_PER_ROW = 60
_BYTES_PER_PREDICTOR = 500
# A full tree of so many cells grows before its folds: without threads, and on all the threads.
_MIN_CELLS_TO_GO_FIRST = 1 << 14
_MIN_CELLS_TO_SHARE_A_TREE = 1 << 21
_MIN_WORK_PER_THREAD = 1 << 18
_NO_FOLD = -1


def presort(
    training: TrainingRows, encoder: Encoder, workers: Workers, mtry: int | None = None
) -> Columns:
    """Sort or bin the predictors, for trees whose nodes will each draw `mtry` of them."""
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
    alpha: float | None = None,
) -> Problem:
    """Gather what the engine needs to grow a batch. `parms` are those of the batch's trees.

    With an `alpha`, a test at that level chooses each node's predictor.
    """
    if bound.needs_rebinding and parms:
        (own,) = parms  # `trees_per_batch` is 1.
        bound = bound.with_parms(own)
    weights = weights_for_kernels(bound.weights)
    evaluate, searcher = bound.evaluator_and_searcher(names, tries_subsets=alpha is not None)
    test = None if alpha is None else SignificanceTest(alpha, bound.scorer())
    is_likelihood = bound.method.likelihood
    return Problem(columns, weights, costs, control, evaluate, searcher, is_likelihood, test)


def bytes_per_tree(columns: Columns, mtry: int | None = None) -> int:
    """About how much memory a tree needs while it grows."""
    n_vars, n_rows = columns.x.shape
    per_row = _BYTES_PER_ROW + 4 * len(columns.sorted_vars)
    return per_row * n_rows + _BYTES_PER_PREDICTOR * min(n_vars, mtry or n_vars)


def trees_per_batch(columns: Columns, bound: BoundMethod, mtry: int | None = None) -> int:
    """The most trees that one batch should have. `mtry` is None unless they are a bag's."""
    if bound.needs_rebinding:
        return 1
    n_bytes = _BYTES_PER_BATCH if mtry is None else _BYTES_PER_FOREST_BATCH
    return max(1, n_bytes // bytes_per_tree(columns, mtry))


class GrownFolds(NamedTuple):
    """A batch of a fit's trees, with what it takes to score their held-out rows."""

    grown: GrownBatch
    scales: np.ndarray  # by tree: what cp is a share of
    parms: Sequence[Any]  # by tree


class FoldTrees:
    """The trees of a cross-validated fit. Each leaves out one fold.

    `folds` numbers each row's fold from 0, or is None for no folds. If `with_full`, the tree of all
    the rows comes before them. `alpha` is as for `build_problem`.
    """

    def __init__(
        self,
        training: TrainingRows,
        encoder: Encoder,
        control: Control,
        folds: np.ndarray | None,
        workers: Workers,
        with_full: bool,
        alpha: float | None,
    ) -> None:
        bound = training.bound
        n_rows = len(bound.weights)
        self.bound = bound
        self.weight = float(bound.weights.sum())
        self.has_folds = folds is not None
        self._workers = workers
        self._control = control
        self._alpha = alpha
        self._names = encoder.names
        columns = presort(training, encoder, workers)
        self._problem = build_problem(
            columns, bound, training.costs, control, encoder.names, alpha=alpha
        )
        self.root_risk = risk_of(self._problem.evaluate, np.arange(n_rows), bound.parms)
        self.scale = self.weight if bound.method.likelihood else self.root_risk  # see `scale_of`

        held_out_weights = np.empty(0) if folds is None else np.bincount(folds, bound.weights)
        # By tree: the fold that it leaves out, and its share of the weight.
        self._omitted = np.arange(_NO_FOLD if with_full else 0, len(held_out_weights))
        shares = 1 - held_out_weights / self.weight
        if with_full:
            shares = np.concatenate([[1.0], shares])
        # A fold's risks are smaller than the full tree's, by about its share of the weight.
        self._scales = shares * self.scale
        # The narrowest integers are the quickest to compare.
        self._narrow = np.min_scalar_type(-len(self._omitted) - 1)
        self._folds = (
            np.zeros(n_rows, self._narrow) if folds is None else folds.astype(self._narrow)
        )

    def grow(self, progress: bool | None) -> Generator[GrownFolds, None, None]:
        """Grow the trees, and yield each batch in turn."""
        batches, n_on_all_threads = self._schedule()
        lowest_cp = np.array([self._control.cp], np.float64)
        # A user's refit is not called from other threads, unless it says that it may be.
        parms_by_batch = {}
        if not self.bound.is_refit_thread_safe:
            for trees in batches:
                parms_by_batch[trees.start] = self._parms(trees, self._copies(trees))

        with Progress(progress, len(self._folds) * max(len(self._omitted) - 1, 1)) as bar:

            def grow_batch(trees: slice, workers: Workers) -> GrownFolds:
                copies = self._copies(trees)
                scales = self._scales[trees]
                parms = parms_by_batch.get(trees.start) or self._parms(trees, copies)
                is_full = self._omitted[trees] == _NO_FOLD
                batch = Batch(copies, scales, is_full, parms, lowest_cp=lowest_cp)
                grown = grow(self._problem_for(parms), batch, workers, bar.advance)
                return GrownFolds(grown, scales, parms)

            for trees in batches[:n_on_all_threads]:
                yield grow_batch(trees, self._workers)
            one_thread = self._workers.inline()
            yield from self._workers.map(
                lambda trees: grow_batch(trees, one_thread), batches[n_on_all_threads:]
            )

    def _copies(self, trees: slice) -> np.ndarray:
        """A table of (trees, rows), with 1 where the tree holds the row."""
        omitted = self._omitted[trees].astype(self._narrow)
        return (self._folds != omitted[:, None]).view(np.uint8)

    def _parms(self, trees: slice, copies: np.ndarray) -> list[Any]:
        """Each tree's parms: the full tree has those of `init`, and a fold those of `refit`."""
        if self._omitted[trees.start] == _NO_FOLD:
            return [self.bound.parms, *self.bound.parms_for(copies[1:])]
        return self.bound.parms_for(copies)

    def _problem_for(self, parms: Sequence[Any]) -> Problem:
        problem = self._problem
        if not self.bound.needs_rebinding:
            return problem
        return build_problem(
            problem.columns,
            self.bound,
            problem.costs,
            self._control,
            self._names,
            parms,
            self._alpha,
        )

    def _schedule(self) -> tuple[list[slice], int]:
        """Divide the trees into batches. Also returns how many of the first use all the threads.

        The others get a thread each, which is the more efficient. A large full tree goes first,
        since its table tells the folds where they may stop. On two threads, say, a small table's
        eleven trees make the batches 0:5 and 5:11, and a large one's 0:1, 1:2, 2:3 and so on.
        """
        columns = self._problem.columns
        n_trees = len(self._omitted)
        if n_trees == 1:
            return [slice(0, 1)], 1
        with_full = self._omitted[0] == _NO_FOLD
        # Each batch adds Python's overhead, which threads cannot share.
        n_useful = max(2, work_per_tree(columns.x) * n_trees // _MIN_WORK_PER_THREAD)
        n_threads = min(self._workers.threads or 1, n_useful)
        min_cells = _MIN_CELLS_TO_SHARE_A_TREE if n_threads > 1 else _MIN_CELLS_TO_GO_FIRST
        n_on_all_threads = 1 if with_full and columns.x.size >= min_cells else 0

        batch_size = trees_per_batch(columns, self.bound)
        n_others = n_trees - n_on_all_threads
        n_batches = min(n_others, n_threads * math.ceil(n_others / (n_threads * batch_size)))
        start = n_on_all_threads
        if with_full and not n_on_all_threads and batch_size > 1:
            start = -1  # With its surrogates, the full tree is the work of two.
        edges = [start + (n_trees - start) * i // n_batches for i in range(n_batches + 1)]
        edges = sorted({0, *(edge for edge in edges if edge > 0)})
        batches = [slice(first, stop) for first, stop in pairwise(edges)]

        # Binding may call a user's Python, and huge trees cannot all be held at once.
        is_huge = bytes_per_tree(columns) * (n_threads - 2) > BYTES_FOR_TREES_AT_ONCE
        if is_huge or self.bound.needs_rebinding:
            n_on_all_threads = len(batches)
        return batches, n_on_all_threads
