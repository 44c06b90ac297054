"""Growing trees a level at a time.

Python drives the levels and small kernels do the work, so that tracebacks from a user's method,
Ctrl-C and progress need nothing special. Small trees grow together, to share Python's overhead.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from .branching import apply_primaries, divide, record_nodes
from .columns import Columns
from .complexity import assign_complexities
from .frontier import OPEN_NODE, HeldOutRows, Level, follow_splits, plant
from .questions import Evaluator, Searcher, SearchRequest
from .sampling import draw_predictors
from .search.candidates import Candidates, keep_best, make_candidates
from .search.groups import scratch_for
from .search.surrogates import find_surrogates
from .tree import NODE, NONE, SPLIT, Tables, Tree
from .workers import Workers

_MOST_TABLED_LEVELS = 1000


class Limits(Protocol):
    """The controls that the engine obeys."""

    @property
    def minsplit(self) -> int: ...
    @property
    def minbucket(self) -> int: ...
    @property
    def cp(self) -> float: ...
    @property
    def maxcompete(self) -> int: ...
    @property
    def maxsurrogate(self) -> int: ...
    @property
    def usesurrogate(self) -> int: ...
    @property
    def surrogatestyle(self) -> int: ...
    @property
    def maxdepth(self) -> int: ...


@dataclass(frozen=True)
class Problem:
    """What all the trees of a fit share. The engine asks a method these two things only."""

    columns: Columns
    weights: np.ndarray
    costs: np.ndarray
    limits: Limits
    evaluate: Evaluator
    search: Searcher

    @cached_property
    def is_unweighted(self) -> bool:
        return bool((self.weights == 1).all())


class Batch(NamedTuple):
    """Trees to grow together.

    A detailed tree gets competitors and all its surrogates. Any other is a fold's: it only has
    to route its held-out rows, the rows that it does not hold.
    """

    copies: np.ndarray  # (trees, rows)
    alphas: np.ndarray  # NaN for cp times the tree's own root risk
    is_detailed: np.ndarray
    parms: Sequence[Any]
    mtry: int | None = None  # how many predictors each node draws; None for all of them
    seeds: np.ndarray | None = None  # of each tree's draws


class GrownBatch(NamedTuple):
    """A grown batch. Node t is the root of tree t, and children follow their parents."""

    tree: Tree
    is_split: np.ndarray  # False also where complexity has cut a split away
    held_out: HeldOutRows


def grow(
    problem: Problem, batch: Batch, workers: Workers, report: Callable[[int], None]
) -> GrownBatch:
    """Grow a batch of trees. `report` is told of rows as they reach their leaves."""
    return _Grower(problem, batch, workers).grow(report)


def _with_room(table: np.ndarray, size: int) -> np.ndarray:
    if size <= len(table):
        return table
    larger = np.zeros(2 * size, table.dtype)
    larger.view(np.uint8)[: table.nbytes] = table.view(np.uint8)
    return larger


class _Grower:
    def __init__(self, problem: Problem, batch: Batch, workers: Workers) -> None:
        self.problem, self.batch, self.workers = problem, batch, workers
        self.frontier, self.roots = plant(problem.columns, batch.copies, workers)
        self.scratch, trees = scratch_for(problem.columns), len(self.roots)
        self.tables = Tables(
            np.zeros(256 + trees, NODE), np.zeros(256, SPLIT), np.zeros(256, np.int32)
        )
        self.tables.nodes["parent"] = NONE
        self.node_count, self.split_count, self.level_count = trees, 0, 0
        self.weights = problem.weights[:0] if problem.is_unweighted else problem.weights
        self.floors = np.zeros(trees)
        is_held_out = (batch.copies == 0) & ~batch.is_detailed[:, None]
        held_trees, held_rows = np.divmod(np.flatnonzero(is_held_out), is_held_out.shape[1])
        self.held_out = HeldOutRows(held_rows, held_trees)
        limits, predictors = problem.limits, len(problem.columns.x)
        self.most_splits = 1 + min(limits.maxcompete, predictors) * batch.is_detailed
        self.most_kept = min(max(1 + limits.maxcompete, limits.maxsurrogate), predictors)
        self.most_surrogates = np.full(trees, min(limits.maxsurrogate, predictors))

    def grow(self, report: Callable[[int], None]) -> GrownBatch:
        open_nodes, parents, labels = self.roots, self.roots[:0], []
        growing = len(self.frontier.rows)
        for depth in range(self.problem.limits.maxdepth + 1):
            level_labels, risks = self.problem.evaluate(
                self.frontier.rows, open_nodes, self.batch.parms
            )
            labels.append(level_labels)
            searchable, size = self._record(open_nodes, risks, depth)
            if not len(searchable):
                break
            if depth:
                follow_splits(self.frontier, parents, open_nodes, growing, self.workers)
            report(growing - size)
            parents, growing = self._choose_splits(searchable, size), size
            if not len(parents):
                break
            open_nodes = self._divide(parents)
        report(growing)
        nodes, splits, levels = self.tables
        nodes = nodes[: self.node_count]
        splits = splits[: self.split_count]
        levels = levels[: self.level_count]
        is_split = assign_complexities(nodes, self.batch.alphas)
        return GrownBatch(
            Tree(nodes, np.concatenate(labels), splits, levels), is_split, self.held_out
        )

    def _record(
        self, open_nodes: np.ndarray, risks: np.ndarray, depth: int
    ) -> tuple[np.ndarray, int]:
        """Enter the open nodes as leaves. Returns those worth a search, and their row count."""
        limits, searchable = self.problem.limits, np.empty(len(open_nodes), OPEN_NODE)
        count, size = record_nodes(
            open_nodes,
            risks,
            self.frontier.rows,
            self.weights,
            self.batch.alphas,
            limits.cp,
            limits.minsplit,
            depth == limits.maxdepth,
            self.tables.nodes,
            searchable,
        )
        return searchable[:count], size

    def _choose_splits(self, open_nodes: np.ndarray, size: int) -> np.ndarray:
        """Find primaries, competitors and surrogates. Returns the open nodes that have a split."""
        problem, frontier = self.problem, self.frontier
        columns, limits = problem.columns, problem.limits
        level = Level(columns, frontier, open_nodes, size, self.scratch, self.workers)
        found = make_candidates(level)
        request = SearchRequest(
            self.batch.parms,
            self.tables.nodes["risk"],
            max(limits.minbucket, 1),
            problem.costs,
            self.most_splits if self.batch.mtry is None else self.most_splits + len(columns.x),
        )
        problem.search(level, request, found)
        self._keep(found, open_nodes, self.most_splits, as_surrogates=False)
        wanting = np.empty(len(open_nodes), OPEN_NODE)
        count, wanted = apply_primaries(
            open_nodes,
            self.tables,
            columns.x,
            columns.variables,
            frontier.rows,
            frontier.sides,
            self.weights,
            self.held_out,
            self.batch.is_detailed,
            limits.usesurrogate,
            np.empty(_MOST_TABLED_LEVELS, np.uint8),
            wanting,
        )
        if wanted and limits.maxsurrogate:
            level = Level(columns, frontier, wanting[:wanted], size, self.scratch, self.workers)
            found = make_candidates(level)
            find_surrogates(level, problem.weights, limits.surrogatestyle, found)
            self._keep(found, level.open_nodes, self.most_surrogates, as_surrogates=True)
        return open_nodes[:count]

    def _keep(
        self, found: Candidates, open_nodes: np.ndarray, most: np.ndarray, as_surrogates: bool
    ) -> None:
        count, mtry = len(self.problem.columns.x), self.batch.mtry
        if mtry is not None and mtry < count:
            drawn = draw_predictors(
                open_nodes, np.asarray(self.batch.seeds, np.uint64), count, mtry
            )
            found = found._replace(splits=np.take_along_axis(found.splits, drawn, axis=1))
        self._make_room(0, len(open_nodes) * self.most_kept, len(found.pool))
        self.split_count, self.level_count = keep_best(
            found,
            open_nodes,
            most,
            self.floors,
            self.problem.costs,
            as_surrogates,
            self.tables,
            self.split_count,
            self.level_count,
        )

    def _divide(self, parents: np.ndarray) -> np.ndarray:
        children, frontier = np.zeros(2 * len(parents), OPEN_NODE), self.frontier
        self._make_room(len(children), 0, 0)
        divide(
            parents,
            self.tables,
            self.node_count,
            self.problem.columns.x,
            frontier.rows,
            frontier.sides,
            frontier.moved,
            self.held_out,
            self.batch.alphas,
            self.problem.limits.usesurrogate,
            np.empty_like(frontier.rows),
            children,
        )
        self.node_count += len(children)
        return children

    def _make_room(self, nodes: int, splits: int, levels: int) -> None:
        sizes = (self.node_count + nodes, self.split_count + splits, self.level_count + levels)
        if any(map(operator.gt, sizes, map(len, self.tables))):
            self.tables = Tables(*map(_with_room, self.tables, sizes))
