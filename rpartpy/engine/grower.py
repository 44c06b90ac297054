"""Growing trees a level at a time.

Python drives the levels and small kernels do the work, so that tracebacks from a user's method,
Ctrl-C and progress need nothing special. Small trees grow together, to share Python's overhead.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from .branching import apply_primaries, divide, record_nodes
from .candidates import Candidates, keep_best, make_candidates
from .columns import Columns
from .complexity import assign_complexities
from .frontier import BUD, Frontier, follow_splits, plant
from .groups import room_for_groups
from .surrogates import find_surrogates
from .tree import NODE, NONE, SPLIT, Tree
from .workers import Workers


class Level(NamedTuple):
    """The buds that a method is asked to search."""

    columns: Columns
    frontier: Frontier
    buds: np.ndarray
    size: int  # their rows
    risks: np.ndarray  # by node
    parms: Sequence[Any]  # by tree
    minbucket: int
    room: tuple[int, int]
    workers: Workers


class Evaluator(Protocol):
    def __call__(
        self, rows: np.ndarray, buds: np.ndarray, parms: Sequence[Any]
    ) -> tuple[np.ndarray, np.ndarray]:
        """A row of labels and a risk for each bud."""


class Searcher(Protocol):
    def __call__(self, level: Level, found: Candidates) -> None:
        """Fill in each bud's best split on each predictor."""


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


class Batch(NamedTuple):
    """Trees to grow together.

    A detailed tree gets competitors and all its surrogates. Any other is a fold's: it only has
    to route its guests, the rows that it does not hold.
    """

    copies: np.ndarray  # (trees, rows)
    alphas: np.ndarray  # NaN for cp times the tree's own root risk
    is_detailed: np.ndarray
    parms: Sequence[Any]


class Grove(NamedTuple):
    """A grown batch. Node t is the root of tree t, and children follow their parents."""

    tree: Tree
    is_split: np.ndarray  # False also where complexity has cut a split away
    guest_trees: np.ndarray
    guest_rows: np.ndarray
    guest_nodes: np.ndarray


def grow(problem: Problem, batch: Batch, workers: Workers, report: Callable[[int], None]) -> Grove:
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
        self.room = room_for_groups(problem.columns)
        self.nodes, self.splits = np.zeros(256 + len(self.roots), NODE), np.zeros(256, SPLIT)
        self.levels = np.zeros(256, np.int32)
        self.node_count, self.split_count, self.level_count = len(self.roots), 0, 0
        self.nodes["parent"] = NONE
        self.floors = np.zeros(len(self.roots))
        self.spare = np.empty(len(self.frontier.rows), np.uint32)
        is_guest = (batch.copies == 0) & ~batch.is_detailed[:, None]
        self.guest_trees, self.guest_rows = np.divmod(np.flatnonzero(is_guest), is_guest.shape[1])
        self.guest_nodes = self.guest_trees.copy()
        limits, predictors = problem.limits, len(problem.columns.x)
        self.most_splits = 1 + min(limits.maxcompete, predictors) * batch.is_detailed
        self.most_surrogates = np.full(len(self.roots), min(limits.maxsurrogate, predictors))

    def grow(self, report: Callable[[int], None]) -> Grove:
        problem, batch, frontier, limits = (
            self.problem,
            self.batch,
            self.frontier,
            self.problem.limits,
        )
        buds, parents, labels, growing = self.roots, self.roots[:0], [], len(frontier.rows)
        for depth in range(limits.maxdepth + 1):
            level_labels, risks = problem.evaluate(frontier.rows, buds, batch.parms)
            labels.append(level_labels)
            open_buds = np.empty(len(buds), BUD)
            rules = (batch.alphas, limits.cp, limits.minsplit, depth == limits.maxdepth)
            count, size = record_nodes(
                buds, risks, frontier.rows, problem.weights, *rules, self.nodes, open_buds
            )
            report(growing - size)
            if depth and count:
                follow_splits(frontier, parents, buds, growing, self.workers)
            growing = size
            parents = self._choose_splits(open_buds[:count], size) if count else buds[:0]
            if not len(parents):
                break
            buds = self._divide(parents)
        report(growing)
        nodes = self.nodes[: self.node_count]
        is_split = assign_complexities(nodes, batch.alphas)
        splits, levels = self.splits[: self.split_count], self.levels[: self.level_count]
        tree = Tree(nodes, np.concatenate(labels), splits, levels)
        return Grove(tree, is_split, self.guest_trees, self.guest_rows, self.guest_nodes)

    def _choose_splits(self, buds: np.ndarray, size: int) -> np.ndarray:
        """Find primaries, competitors and surrogates. Returns the buds that have a split."""
        problem, frontier, workers = self.problem, self.frontier, self.workers
        columns, limits, weights = problem.columns, problem.limits, problem.weights
        found = make_candidates(columns, len(buds), size)
        setting = (self.batch.parms, max(limits.minbucket, 1), self.room, workers)
        problem.search(Level(columns, frontier, buds, size, self.nodes["risk"], *setting), found)
        self._keep(found, buds, self.most_splits, False)
        wanting, primaries = np.empty(len(buds), BUD), np.empty(len(buds), np.intp)
        count, wanted = apply_primaries(
            *(buds, self.nodes, self.splits, self.levels, columns.x, frontier.rows, frontier.sides),
            *(weights, self.guest_rows, self.guest_nodes, self.batch.is_detailed),
            *(limits.usesurrogate, wanting, primaries, np.empty(size)),
        )
        if wanted and limits.maxsurrogate:
            wanting, found = wanting[:wanted], make_candidates(columns, wanted, size)
            setting = (weights, limits.surrogatestyle, self.room, found, workers)
            find_surrogates(columns, frontier, wanting, primaries, *setting)
            self._keep(found, wanting, self.most_surrogates, True)
        return buds[:count]

    def _keep(
        self, found: Candidates, buds: np.ndarray, most: np.ndarray, as_surrogates: bool
    ) -> None:
        self.splits = _with_room(self.splits, self.split_count + len(buds) * max(most.tolist()))
        self.levels = _with_room(self.levels, self.level_count + len(found.pool))
        self.split_count, self.level_count = keep_best(
            *(found.splits, found.pool, buds, most, self.floors, self.problem.costs, as_surrogates),
            *(self.nodes, self.splits, self.split_count, self.levels, self.level_count),
        )

    def _divide(self, parents: np.ndarray) -> np.ndarray:
        children, frontier = np.zeros(2 * len(parents), BUD), self.frontier
        self.nodes = _with_room(self.nodes, self.node_count + len(children))
        divide(
            *(parents, self.nodes, self.node_count, self.splits, self.levels),
            *(self.problem.columns.x, frontier.rows, frontier.sides, frontier.moved),
            *(self.guest_rows, self.guest_nodes, self.batch.alphas),
            *(self.problem.limits.usesurrogate, self.spare, children),
        )
        self.node_count += len(children)
        return children
