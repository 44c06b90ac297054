"""How a method describes its statistics and criterion to the compiled search."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._jit.calls import Call
from ..._jit.memory import aligned, padded
from ..._jit.vector import LANES
from ..columns import NO_COLUMNS, Columns
from ..frontier import Level, lone_root
from ..questions import IN_SHARES, SearchRequest
from .candidates import Candidates
from .groups import columns_for, make_groups
from .one_node import OneNode, score_one_node
from .plans import PLAN, Search
from .primaries import Share, search_nodes, search_nodes_of_many_levels
from .scan import Scorer, make_scanner
from .statistics import Form, Statistics
from .subsets import Subsets, make_subsets

_NOTHING = np.empty(0)
_MOST_KEPT_PER_TREE = 32
_LEAST_KEPT_ROWS = 64


@dataclass(frozen=True)
class Scoring:
    """Each row's statistics, and how to score a split from their sums.

    Attributes
    ----------
    stats : array of (rows, statistics)
        All zero for a row that weighs nothing. With `one_hot`, a row is (k, value) instead, and
        adds the value to statistic k alone.
    weights, means : vectors
        ``weights @ sums`` is a side's weight, and ``means @ sums`` over that is its mean. The side
        of lower mean goes left, and a factor's levels are tried in the order of their means.
    criterion : callable
        Returns the address of the compiled criterion, as a `Criterion` does.
    noise, floor
        A gain of at most ``floor + noise @ sums`` is rounding error, and counts as 0.
    full_search_levels : int
        Every subset of a factor's levels is tried while they are at most so many. It is 0 where
        the order of their means is known to hold the best split.
    constants : vector, optional
        The criterion's `parms`.
    restate : callable, optional
        ``restate(rows, open_nodes, stats)`` writes statistics that depend on the node into
        ``stats[start:stop]`` for each open node. They are used in place of `stats`.
    is_convex : bool
        The criterion is convex in the left side's sums, and the first statistic is never negative.
        If there are two statistics, the scan may then pass over hopeless cuts.
    first_label : int
        The address of a function, called as a criterion is, that gives a mean from the left sums.
        Unless it is 0, it takes the place of `means`.
    response : vector, optional
        The two statistics are then the weight, and the weight times this response, which the
        search centres and scales to keep its precision. Scores are divided by the node's sum of
        squares.
    """

    stats: np.ndarray
    weights: np.ndarray
    means: np.ndarray
    criterion: Callable[[], int]
    noise: np.ndarray
    floor: float = 0.0
    one_hot: bool = False
    full_search_levels: int = 0
    constants: np.ndarray | None = None
    restate: Callable[[np.ndarray, np.ndarray, np.ndarray], None] | None = None
    is_convex: bool = False
    first_label: int = 0
    response: np.ndarray | None = None

    def make_scorer(self) -> Scorer:
        """This compiles the criterion, if it has not been yet."""
        width = len(self.weights)
        is_bounded = self.is_convex and width == 2
        return Scorer(
            self.criterion(),
            _floats(_NOTHING if self.constants is None else self.constants),
            is_bounded,
            is_bounded and self._do_both_grow(),
            _floats(self.weights),
            _floats(self.means),
            self.first_label,
            self.floor,
            _floats(self.noise),
            self.full_search_levels,
            Form(width, one_hot=False, is_even=False, even_weight=0.0),
        )

    def _do_both_grow(self) -> bool:
        return self.response is None and not self.restate and self.stats[:, 1].min() >= 0

    def many_levels(self, levels: int) -> bool | None:
        """True if so many levels need the approximate search. Else None, which compiles none."""
        return True if levels > self.full_search_levels > 0 else None

    def score_one_node(
        self, x: np.ndarray, continuous: bool, minbucket: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The goodness and direction that a `split` function gives, for a node of all the rows."""
        scorer, form = self.make_scorer(), Form(len(self.weights), self.one_hot, False, 0.0)
        table = self._stats_of_one_node(len(x))
        if not continuous:
            codes, groups = np.unique(x, return_inverse=True)
            form, table = scorer.dense, self._histogram(table, groups, len(codes))
        size, levels = len(table), 0 if continuous else len(table)
        room = _make_room(scorer, NO_COLUMNS, min(minbucket, len(x)), np.zeros(1, np.bool_), levels)
        goodness, direction = np.zeros(size - 1), np.empty(size - continuous, np.int64)
        order = np.arange(size, dtype=np.uint32)
        node = OneNode(room, form, table, order, not continuous, goodness, direction)
        score_one_node(node, self.many_levels(levels))
        return goodness, direction if continuous else codes[direction].astype(np.int64)

    def _stats_of_one_node(self, rows: int) -> np.ndarray:
        stats = padded(rows, self.stats.shape[1])
        stats[: len(self.stats)] = self.stats
        if self.restate:
            self.restate(np.arange(rows, dtype=np.uint32), lone_root(rows), stats)
        elif self.response is not None and (weights := self.stats[:, 0]).any():
            gaps = self.response - self.response[weights.argmax()]
            gaps -= weights @ gaps / weights.sum()
            stats[:, 1] = weights * gaps / (np.sqrt(weights * gaps @ gaps) or 1)
        return stats

    def _histogram(self, stats: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
        sums = np.zeros((count, columns_for(len(self.weights))))
        if self.one_hot:
            np.add.at(sums, (groups, stats[:, 0].astype(np.intp)), stats[:, 1])
        else:
            np.add.at(sums[:, : stats.shape[1]], groups, stats)
        sums[:, -1] = np.bincount(groups)
        return sums


def _make_room(
    scorer: Scorer, columns: Columns, minbucket: int, halt: np.ndarray, levels: int = 0
) -> Subsets:
    """One thread's room to search the columns, or else a factor of so many levels."""
    groups = make_groups(columns, scorer.dense.width, levels)
    return make_subsets(make_scanner(scorer, halt), groups, minbucket)


def _floats(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, np.float64)


_Running = tuple[Search, Callable[..., None], list[Share]]


class CompiledSearcher:
    """Answers the engine's searches through the compiled scan."""

    def __init__(self, scoring: Scoring, weights: np.ndarray) -> None:
        self.scoring, self.scorer = scoring, scoring.make_scorer()
        stats, one_hot = scoring.stats, scoring.one_hot
        self.zero_weights = (
            _floats(weights) if np.count_nonzero(weights) < len(weights) else _NOTHING
        )
        self.response = self.uneven_weights = _NOTHING
        # The weight is the value of a one-hot row, and the first statistic of any other.
        weight = stats[:, int(one_hot)]
        is_even = (
            not scoring.restate and stats.shape[1] > 1 and not np.count_nonzero(weight != weight[0])
        )
        if scoring.response is not None:
            is_even, self.response = is_even and weight[0] == 1, _floats(scoring.response)
            self.uneven_weights = _NOTHING if is_even else _floats(weight)
        self.form = Form(len(scoring.weights), one_hot, is_even, weight[0] if is_even else 0.0)
        stored = stats if not is_even else stats[:, :1] if one_hot else stats[:, 1:]
        is_copied = not scoring.restate and scoring.response is None
        self.table = padded(len(stats) * is_copied, stored.shape[1])
        self.table[:] = stored[: len(self.table)]

    @property
    def needs_no_python(self) -> bool:
        return not self.scoring.restate

    def call_for(self, level: Level, request: SearchRequest, found: Candidates) -> Call:
        """The search as compiled code can call it, until the level's arrays are enlarged."""
        _, kernel, shares = self._prepare(level, request, found)
        return IN_SHARES.bind(kernel, shares[0])

    def __call__(self, level: Level, request: SearchRequest, found: Candidates) -> None:
        (search, kernel, shares), workers = self._prepare(level, request, found), level.workers
        if self.scoring.restate:
            self.scoring.restate(level.frontier.rows, level.open_nodes[: level.count], search.table)
        wanted = workers.shares(level.size * found.splits.shape[1])
        while len(shares) < wanted:
            shares.append(self._make_share(search))
        if wanted == 1 and workers.threads and not workers.caller_helps:
            # Even few rows may have many subsets to try, and only the main thread takes Ctrl-C.
            workers.run(partial(workers.share, kernel, shares), [1])
        else:
            workers.share(kernel, shares, wanted)

    def _prepare(self, level: Level, request: SearchRequest, found: Candidates) -> _Running:
        if self not in level.scratch:
            level.scratch[self] = self._start(level, request, found)
        search = level.scratch[self][0]
        if len(search.plans) < len(level.open_nodes):
            search.plans, search.totals, search.masses = self._make_plans(level)
        return level.scratch[self]

    def _make_plans(self, level: Level) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        shape = len(level.open_nodes) + 1, self.form.width + LANES
        return np.empty(len(level.open_nodes), PLAN), np.zeros(shape), np.zeros(shape)

    def _start(self, level: Level, request: SearchRequest, found: Candidates) -> _Running:
        columns, rows, width = level.columns, level.frontier.rows, self.form.width
        table = self.table
        sources = rows
        values = padded(len(rows), self.table.shape[1], partial(level.workers.buffer, "stats"))
        if self.scoring.restate:
            table, sources = values, np.arange(len(rows), dtype=np.uint32)
        least_kept, stride = len(rows) + 1, columns_for(width)
        is_alike = not columns.kept_vars or found.splits.shape[1] == len(columns.x)
        if is_alike and not self.scoring.restate:
            # A histogram is worth keeping if it is small beside the node's cells.
            by_size = columns.kept_bins * stride // max(2 * columns.kept_vars, 1)
            least_kept = max(_LEAST_KEPT_ROWS, by_size, columns.x.shape[1] // _MOST_KEPT_PER_TREE)
        most = len(rows) // least_kept
        bins = most * columns.kept_bins
        level.histograms = aligned(
            level.workers.buffer("histograms", bins * stride + LANES), bins, stride
        )
        search = Search(
            level,
            request,
            found,
            Statistics(self.form, values, self.zero_weights),
            table,
            sources,
            self.response,
            self.uneven_weights,
            least_kept,
            self.form.one_hot and self.form.even_weight == 1,
            np.empty(most + 1, np.bool_),
            np.empty((most + 1, 3 * width)),
            *self._make_plans(level),
        )
        has_many = self.scoring.many_levels(columns.most_levels)
        kernel = search_nodes_of_many_levels if has_many else search_nodes
        return search, kernel, [self._make_share(search)]

    def _make_share(self, search: Search) -> Share:
        level, request = search.level, search.request
        room = _make_room(self.scorer, level.columns, request.minbucket, level.halt)
        weighted = np.empty(len(level.frontier.rows) if len(self.zero_weights) else 0, np.uint32)
        return Share(search, room, np.empty(search.found.splits.shape[1] + 1), weighted)
