"""Growing trees a level at a time.

Python drives the levels and small kernels do the work, so that tracebacks from a user's method,
Ctrl-C and progress need nothing special. Small trees grow together, to share Python's overhead.
Each level takes four steps:

    evaluate      the method labels the new nodes, and gives their risks
    open_level    they are entered as leaves, and those that may be split are listed
    search        the method finds each listed node's best split on each predictor
    close_level   the best splits are kept, with their surrogates, and rows move to the children
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from .branching import close_level
from .columns import Columns
from .complexity import assign_complexities
from .frontier import OPEN_NODE, Level, plant
from .growth import PROSPECT, TREE, Growth, Share
from .opening import open_level
from .questions import Evaluator, Searcher, SearchRequest
from .search.candidates import Candidates
from .search.mimicry import TARGET, Mimicry, share_mimicry, start_mimicry
from .tree import NODE, SPLIT, Tree
from .workers import Workers

_MOST_TABLED_BINS = 1 << 12
_FIRST_ROOM = 256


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
    def uneven_weights(self) -> np.ndarray:
        """The weights, or none if all are 1."""
        return np.empty(0) if (self.weights == 1).all() else np.array(self.weights, np.float64)


class Batch(NamedTuple):
    """Trees to grow together. Each field but `mtry` has an entry for each tree.

    A detailed tree gets competitors and all its surrogates. Any other only has to route the rows
    that it does not hold, its held-out rows, and gets surrogates only where a row needs them.
    """

    copies: np.ndarray  # (trees, rows): how often the tree holds each row
    alphas: np.ndarray  # cp in units of risk, or NaN for cp times the tree's own root risk
    is_detailed: np.ndarray
    parms: Sequence[Any]
    mtry: int | None = None  # how many predictors each node draws; None for all of them
    seeds: np.ndarray | None = None  # of the tree's draws
    # Splits whose complexity is at most this will never be used, and so need not be grown. The
    # array is read afresh at each level, so its values may be raised while the trees grow.
    least_complexities: np.ndarray | None = None
    stops_at_pure: bool = False  # a node of no risk is a leaf, even under a negative cp


class HeldOutRows(NamedTuple):
    """The held-out rows of a batch, tree by tree, and the node where each ended."""

    rows: np.ndarray
    nodes: np.ndarray


class GrownBatch(NamedTuple):
    """A grown batch. Node t is the root of tree t, and children follow their parents."""

    tree: Tree
    is_split: np.ndarray  # False also where complexity has cut a split away
    held_out: HeldOutRows


def grow(
    problem: Problem, batch: Batch, workers: Workers, report: Callable[[int], None]
) -> GrownBatch:
    """Grow a batch of trees. `report` is told of rows as they reach their leaves."""
    growth = _start(problem, batch, workers)
    level, roots = growth.level, growth.children
    held_rows = level.frontier.rows[roots[0]["held_start"] : roots[-1]["held_stop"]].astype(np.intp)
    labels = _grow_levels(problem, growth, report)
    node_count, split_count, level_count, *_ = growth.counts.tolist()
    nodes = growth.nodes[:node_count]
    is_split = assign_complexities(nodes, growth.trees["alpha"].copy())
    tree = Tree(nodes, labels, growth.splits[:split_count], growth.levels[:level_count])
    offsets = (roots["tree"] * growth.ends.shape[1]).repeat(
        roots["held_stop"] - roots["held_start"]
    )
    return GrownBatch(tree, is_split, HeldOutRows(held_rows, growth.ends.take(offsets + held_rows)))


def _start(problem: Problem, batch: Batch, workers: Workers) -> Growth:
    columns, limits, count = problem.columns, problem.limits, len(batch.copies)
    (predictors, rows), copies = columns.x.shape, np.ascontiguousarray(batch.copies)
    frontier, roots = plant(columns, copies, ~batch.is_detailed, workers)
    trees, drawn = np.zeros(count, TREE), min(batch.mtry or predictors, predictors)
    trees["alpha"], trees["is_detailed"] = batch.alphas, batch.is_detailed
    if batch.seeds is not None:
        trees["seed"] = batch.seeds
    wanted = 1 + min(limits.maxcompete, drawn - 1) * batch.is_detailed.astype(np.int64)
    most_rows = len(frontier.rows)
    return Growth(
        Level(columns, frontier, workers, workers.halt, size=int(roots[-1]["stop"])),
        SearchRequest(batch.parms, min(max(limits.minbucket, 1), most_rows), problem.costs, wanted),
        Candidates(np.empty((0, drawn), SPLIT), np.empty(0, np.int32)),
        trees,
        np.zeros(count) if batch.least_complexities is None else batch.least_complexities,
        problem.uneven_weights,
        limits.cp,
        min(limits.minsplit, most_rows),
        limits.maxdepth,
        min(limits.maxsurrogate, drawn - 1),
        limits.usesurrogate,
        batch.stops_at_pure,
        nodes=np.zeros(_FIRST_ROOM + count, NODE),
        prospects=np.zeros(_FIRST_ROOM + count, PROSPECT),
        splits=np.zeros(_FIRST_ROOM, SPLIT),
        levels=np.zeros(_FIRST_ROOM, np.int32),
        counts=np.array([count, 0, 0, 0, 0]),
        ends=workers.buffer("ends", count * rows, np.int32).reshape(count, rows),
        children=roots,
        risks=np.empty(0),
        is_taken=np.zeros(predictors, np.bool_),
        sides_of_bins=np.empty(_MOST_TABLED_BINS, np.uint8),
    )


def _grow_levels(problem: Problem, growth: Growth, report: Callable[[int], None]) -> np.ndarray:
    """Returns the labels of all the nodes."""
    level, request, found, labels = growth.level, growth.request, growth.found, []
    mimicry = start_mimicry(level, found, growth.weights, problem.limits.surrogatestyle)
    room, shares = _Room(growth, mimicry), list[Share]()
    rows, workers, sorted_count = level.frontier.rows, level.workers, len(level.frontier.order)
    mimicked = found.splits.shape[1] if growth.maxsurrogate else 0

    def run(kernel: Callable[..., Any], predictors: int) -> Any:
        count = workers.shares(level.size * predictors)
        while len(shares) < count:
            spare = workers.buffer(f"spare {len(shares)}", len(rows), np.uint32)
            shares.append(Share(growth, spare, share_mimicry(mimicry)))
        return workers.share(kernel, shares, count)

    while len(growth.children):
        level_labels, risks = problem.evaluate(rows, growth.children, request.parms)
        labels.append(level_labels)
        growth.risks = np.ascontiguousarray(risks, np.float64)
        room.fit(len(risks))
        run(open_level, sorted_count)
        *_, count, size = growth.counts.tolist()
        if not count:
            break
        report(level.size - size)
        level.open_nodes, level.size = room.open_nodes[:count], size
        found.splits = room.candidates[:count]
        problem.search(level, request, found)
        growth.children = room.children
        growth.children = room.children[: run(close_level, mimicked)]
    report(level.size)
    level.scratch.clear()  # It refers back to the level, and would wait for the collector.
    return np.concatenate(labels)


class _Room:
    """The arrays of a growing batch, enlarged before each level to hold all that it could add."""

    def __init__(self, growth: Growth, mimicry: Mimicry) -> None:
        self.growth, self.mimicry, self.drawn = growth, mimicry, growth.found.splits.shape[1]
        self.most_kept = int(growth.request.wanted.max()) + growth.maxsurrogate
        self.open_nodes = self.children = self.candidates = np.empty(0)

    def fit(self, count: int) -> None:
        """Make room for a level of up to `count` open nodes."""
        growth, level, found = self.growth, self.growth.level, self.growth.found
        if count > len(self.open_nodes):
            size = 4 * count + _FIRST_ROOM // self.drawn
            self.open_nodes = np.empty(size, OPEN_NODE)
            self.children = np.empty(2 * size, OPEN_NODE)
            self.candidates = np.empty((size, self.drawn), SPLIT)
            self.mimicry.targets = np.empty(size, TARGET)
        level.open_nodes, found.splits = self.open_nodes, self.candidates
        nodes, splits, levels, *_ = growth.counts.tolist()
        if (size := nodes + 2 * count) > len(growth.nodes):
            growth.nodes = _enlarged(growth.nodes, nodes, size)
            growth.prospects = _enlarged(growth.prospects, nodes, size)
        if (size := splits + count * self.most_kept) > len(growth.splits):
            growth.splits = _enlarged(growth.splits, splits, size)
        if factor_bins := level.columns.factor_bins:
            levels_each = min(count * (level.columns.most_levels + 1), level.size)
            pooled = min(count * factor_bins, self.drawn * levels_each)
            if pooled > len(found.pool):
                found.pool = np.empty(4 * pooled, np.int32)
            if (size := levels + min(2 * pooled, self.most_kept * levels_each)) > len(
                growth.levels
            ):
                growth.levels = _enlarged(growth.levels, levels, size)


def _enlarged(table: np.ndarray, used: int, size: int) -> np.ndarray:
    larger, used_bytes = np.zeros(2 * size, table.dtype), used * table.itemsize
    # As bytes, since numpy would copy each field of each record separately.
    larger.view(np.uint8)[:used_bytes] = table.view(np.uint8)[:used_bytes]
    return larger
