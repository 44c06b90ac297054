"""How a method describes its statistics and criterion to the compiled search."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ..columns import NO_COLUMNS, Columns
from ..frontier import OPEN_NODE, Level
from ..questions import SearchRequest
from ..simd.memory import aligned, padded
from ..simd.vector import LANES
from .candidates import Candidates
from .groups import columns_for, make_groups
from .one_node import OneNode, score_one_node
from .plans import PLAN, Search
from .primaries import Share, search_nodes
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
        The criterion is convex in the left side's sums, so the scan may pass over hopeless cuts.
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

    @cached_property
    def scorer(self) -> Scorer:
        width = len(self.weights)
        return Scorer(
            self.criterion(),
            _floats(_NOTHING if self.constants is None else self.constants),
            self.is_convex and width == 2,
            _floats(self.weights),
            _floats(self.means),
            self.first_label,
            self.floor,
            _floats(self.noise),
            self.full_search_levels,
            Form(width, one_hot=False, is_even=False, even_weight=0.0),
        )

    def make_room(
        self, columns: Columns, minbucket: int, halt: np.ndarray, levels: int = 0
    ) -> Subsets:
        """One thread's room to search the columns, or else a factor of so many levels."""
        groups = make_groups(columns, len(self.weights), levels)
        return make_subsets(make_scanner(self.scorer, halt), groups, minbucket)

    def many_levels(self, levels: int) -> bool | None:
        """True if so many levels need the approximate search. Else None, which compiles none."""
        return True if levels > self.full_search_levels > 0 else None

    def score_one_node(
        self, x: np.ndarray, continuous: bool, minbucket: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The goodness and direction that a `split` function gives, for a node of all the rows."""
        form = Form(len(self.weights), self.one_hot, False, 0.0)
        table = self._stats_of_one_node(len(x))
        if not continuous:
            codes, groups = np.unique(x, return_inverse=True)
            form, table = self.scorer.dense, self._histogram(table, groups, len(codes))
        size, levels = len(table), 0 if continuous else len(table)
        room = self.make_room(NO_COLUMNS, min(minbucket, len(x)), np.zeros(1, np.bool_), levels)
        goodness, direction = np.zeros(size - 1), np.empty(size - continuous, np.int64)
        order = np.arange(size, dtype=np.uint32)
        node = OneNode(room, form, table, order, not continuous, goodness, direction)
        score_one_node(node, self.many_levels(levels))
        return goodness, direction if continuous else codes[direction].astype(np.int64)

    def _stats_of_one_node(self, rows: int) -> np.ndarray:
        stats = padded(rows, self.stats.shape[1])
        stats[: len(self.stats)] = self.stats
        if self.restate:
            open_node = np.zeros(1, OPEN_NODE)
            open_node["stop"] = len(stats)
            self.restate(np.arange(len(stats), dtype=np.uint32), open_node, stats)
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


def _floats(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, np.float64)


class CompiledSearcher:
    """Answers the engine's searches through the compiled scan."""

    def __init__(self, scoring: Scoring, weights: np.ndarray) -> None:
        self.scoring = scoring
        scoring.criterion()  # Compile it now, and not in several threads at once.
        stats, one_hot = scoring.stats, scoring.one_hot
        self.zero_weights = _NOTHING if weights.all() else _floats(weights)
        self.response = self.uneven_weights = _NOTHING
        # The weight is the value of a one-hot row, and the first statistic of any other.
        weight = stats[:, int(one_hot)]
        is_even = not scoring.restate and stats.shape[1] > 1 and bool((weight == weight[0]).all())
        if scoring.response is not None:
            is_even, self.response = is_even and weight[0] == 1, _floats(scoring.response)
            self.uneven_weights = _NOTHING if is_even else _floats(weight)
        self.form = Form(len(scoring.weights), one_hot, is_even, weight[0] if is_even else 0.0)
        stored = stats if not is_even else stats[:, :1] if one_hot else stats[:, 1:]
        is_copied = not scoring.restate and scoring.response is None
        self.table = padded(len(stats) * is_copied, stored.shape[1])
        self.table[:] = stored[: len(self.table)]

    def __call__(self, level: Level, request: SearchRequest, found: Candidates) -> None:
        if self not in level.scratch:
            level.scratch[self] = self._start(level, request, found)
        search, kernel, shares = level.scratch[self]
        count, workers = len(level.open_nodes), level.workers
        if count > len(search.plans):
            search.plans = np.empty(4 * count, PLAN)
            search.totals, search.masses = np.zeros((2, 4 * count, self.form.width + LANES))
        if self.scoring.restate:
            self.scoring.restate(level.frontier.rows, level.open_nodes, search.table)
        wanted = workers.shares(level.size * found.splits.shape[1])
        while len(shares) < wanted:
            shares.append(self._make_share(search))
        if wanted == 1 and workers.threads:
            # Even few rows may have many subsets to try, and only the main thread takes Ctrl-C.
            workers.run(partial(workers.share, kernel, shares), [1])
        else:
            workers.share(kernel, shares, wanted)

    def _start(
        self, level: Level, request: SearchRequest, found: Candidates
    ) -> tuple[Search, Callable[..., None], list[Share]]:
        columns, rows, width = level.columns, level.frontier.rows, self.form.width
        table = self.table
        sources = rows
        values = padded(len(rows), self.table.shape[1], partial(level.workers.buffer, "stats"))
        if self.scoring.restate:
            table, sources = values, np.arange(len(rows), dtype=np.uint32)
        least_kept, stride = len(rows), columns_for(width)
        if (
            columns.kept_vars
            and found.splits.shape[1] == len(columns.x)
            and not self.scoring.restate
        ):
            # A histogram is worth keeping if it is small beside the node's cells.
            by_size = columns.kept_bins * stride // (2 * columns.kept_vars)
            least_kept = max(_LEAST_KEPT_ROWS, by_size, columns.x.shape[1] // _MOST_KEPT_PER_TREE)
        most = level.size // least_kept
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
            is_in_use=np.empty(most + 1, np.bool_),
            filled_masses=np.empty((most + 1, width)),
            plans=np.empty(0, PLAN),
            totals=np.empty((0, 0)),
            masses=np.empty((0, 0)),
        )
        return search, partial(search_nodes, self.scoring.many_levels(columns.most_levels)), []

    def _make_share(self, search: Search) -> Share:
        level, request = search.level, search.request
        room = self.scoring.make_room(level.columns, request.minbucket, level.halt)
        weighted = np.empty(len(level.frontier.rows) if len(self.zero_weights) else 0, np.uint32)
        return Share(search, room, np.empty(search.found.splits.shape[1] + 1), weighted)
