"""How a method describes its statistics and its criterion to the compiled search."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..._jit.compilation import kernel
from ..._jit.criterion import BLOCK
from ..._jit.simd.memory import padded
from ..._jit.structs import Floats, FloatTable, Indexes, Integers, Struct
from ..columns import VARIABLE, Columns
from ..frontier import root_node
from ..tree import LEFT
from .categorical import VarWorkspace, best_subset, make_var_workspace, order_by_mean
from .histogram import histogram_columns, sum_bins
from .scan import Scorer, dot, low_side, rounding_floor, score_block, steps_for, take_left_sums
from .statistics import Layout, standardise, sum_statistics

_NO_COLUMNS = Columns(np.empty((0, 0)), np.empty(0, VARIABLE), np.empty((0, 0), np.uint32))


@dataclass(frozen=True)
class Scoring:
    """Each row's statistics, and how to score a split from their sums.

    For rates, say, a row's statistics are its weighted exposure and events. A side's weight
    is the first sum, and its mean the second over the first.

    Attributes
    ----------
    stats : array of (rows, statistics)
        All zero for a row that weighs nothing.
    weights, means : vectors
        ``weights @ sums`` is a side's weight, and ``means @ sums`` over that is its mean. The side
        of lower mean goes left, and a factor's levels are tried in the order of their means.
    criterion : callable
        Returns the address of the compiled criterion, as a `Criterion` does.
    noise, floor
        A gain of at most ``floor + noise @ sums`` is rounding error, and counts as 0.
    one_hot : bool
        A row of `stats` is (k, weight) instead, and adds the weight to statistic k alone.
    full_search_levels : int
        Every subset of a factor's levels is tried while they are at most so many. It is 0 where
        the order of their means is known to hold the best split.
    constants : vector, optional
        The criterion's `parms`.
    restate : callable, optional
        For statistics that depend on the node. At each depth, ``restate(rows, open_nodes, stats)``
        writes them into ``stats[start:stop]`` for each open node. They take the place of `stats`.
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
        """This, as compiled code reads it. It compiles the criterion, if that has not been yet."""
        width = len(self.weights)
        can_bound = self.is_convex and width == 2
        has_fixed_stats = self.response is None and self.restate is None
        return Scorer(
            criterion=self.criterion(),
            constants=np.empty(0) if self.constants is None else as_floats(self.constants),
            can_bound=can_bound,
            both_grow=can_bound and has_fixed_stats and self.stats[:, 1].min() >= 0,
            weights=as_floats(self.weights),
            means=as_floats(self.means),
            first_label=self.first_label,
            floor=self.floor,
            noise=as_floats(self.noise),
            full_search_levels=self.full_search_levels,
            bin_layout=Layout(width),
        )

    def many_levels(self, n_levels: int) -> bool | None:
        """True if so many levels need the approximate search, or else None: see `best_subset`."""
        return True if n_levels > self.full_search_levels > 0 else None

    def score_one_node(
        self, x: np.ndarray, continuous: bool, minbucket: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The `goodness` and `direction` that R's `split` function gives, for a node of all rows.

        This serves a compiled `split` that a user calls by hand. A continuous `x` must be sorted.
        """
        table = self._stats_of_root(len(x))
        scorer = self.make_scorer()
        halt = np.zeros(1, np.bool_)
        minbucket = min(minbucket, len(x))
        if continuous:
            node = _OneNode(
                workspace=make_var_workspace(scorer, _NO_COLUMNS, 0, minbucket, halt),
                layout=Layout(len(self.weights), self.one_hot),
                table=table,
                order=np.arange(len(x), dtype=np.uint32),
                goodness=np.zeros(len(x) - 1),
                direction=np.empty(len(x) - 1, np.int64),
            )
            _score_cuts(node, False)
            return node.goodness, node.direction
        codes, bins = np.unique(x, return_inverse=True)
        node = _OneNode(
            workspace=make_var_workspace(scorer, _NO_COLUMNS, len(codes), minbucket, halt),
            layout=scorer.bin_layout,
            table=self._histogram(table, bins, len(codes)),
            order=np.arange(len(codes), dtype=np.uint32),
            goodness=np.zeros(len(codes) - 1),
            direction=np.empty(len(codes), np.int64),
        )
        if self.full_search_levels:
            _score_best_subset(node, self.many_levels(len(codes)))
        else:
            _score_cuts(node, True)
        return node.goodness, codes[node.direction].astype(np.int64)

    def _stats_of_root(self, n_rows: int) -> np.ndarray:
        """The statistics as the search would have them at the root."""
        stats = padded(n_rows, self.stats.shape[1])
        stats[: len(self.stats)] = self.stats
        rows = np.arange(n_rows, dtype=np.uint32)
        if self.restate:
            self.restate(rows, root_node(n_rows), stats)
        elif self.response is not None:
            response = as_floats(self.response)[None]
            standardise(response, as_floats(self.stats[:, 0]), rows, root_node(n_rows), stats)
        return stats

    def _histogram(self, stats: np.ndarray, bins: np.ndarray, n_bins: int) -> np.ndarray:
        histogram = np.zeros((n_bins, histogram_columns(len(self.weights))))
        if self.one_hot:
            np.add.at(histogram, (bins, stats[:, 0].astype(np.intp)), stats[:, 1])
        else:
            np.add.at(histogram[:, : stats.shape[1]], bins, stats)
        histogram[:, -1] = np.bincount(bins)
        return histogram


def as_floats(values: np.ndarray) -> np.ndarray:
    """An array as a `Struct` needs it."""
    return np.ascontiguousarray(values, np.float64)


class _OneNode(Struct):
    """The arguments and results of the kernels behind `Scoring.score_one_node`."""

    workspace: VarWorkspace
    layout: Layout
    table: FloatTable  # the rows' statistics or, for a factor, its histogram
    order: Indexes  # 0, 1, 2, ...
    goodness: Floats
    direction: Integers  # for a factor, its bins


@kernel
def _score_cuts(node: _OneNode, is_factor: bool) -> None:
    """Score every cut of the rows, or of a factor's levels in the order of their means."""
    scanner = node.workspace.scanner
    order = node.order
    if is_factor:
        sum_bins(node.table, order, scanner.total)
        order_by_mean(node.workspace, node.table, order)
        order = node.workspace.order
        for rank in range(len(node.direction)):
            node.direction[rank] = order[rank]
    else:
        sum_statistics(node.layout, node.table, order, scanner.total, scanner.scratch)
    weight = dot(scanner.scorer.weights, scanner.total)
    floor = rounding_floor(scanner)
    for start in range(0, len(node.goodness), BLOCK):
        block = order[start : min(start + BLOCK, len(node.goodness))]
        score_block(scanner, node.layout, node.table, block, weight)
        for cut in range(len(block)):
            score = take_left_sums(scanner, cut, steps_for(len(block)))
            node.goodness[start + cut] = score if score > floor else 0.0
            if not is_factor:
                node.direction[start + cut] = -1 if low_side(scanner) == LEFT else 1


@kernel
def _score_best_subset(node: _OneNode, many_levels: bool | None) -> None:
    """List first the levels of the best subset, and give a score only to the cut after them."""
    workspace = node.workspace
    sum_bins(node.table, node.order, workspace.scanner.total)
    floor = rounding_floor(workspace.scanner)
    score = best_subset(workspace, node.table, node.order, floor, many_levels)
    sides = workspace.bins.sides
    if score == 0:
        sides[:] = LEFT
    n_listed = 0
    for side in range(2):
        for level in range(len(node.order)):
            if sides[level] == side:
                node.direction[n_listed] = level
                n_listed += 1
        if score and side == LEFT:
            node.goodness[n_listed - 1] = score
