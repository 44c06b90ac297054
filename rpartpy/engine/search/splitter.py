"""The compiled search for each open node's best split on each predictor.

`find_best_splits` is the search. `CompiledSearcher` makes its arrays from a method's `Scoring`,
and divides its predictors among threads.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._jit.compilation import helper, inlined, kernel
from ..._jit.simd.memory import aligned, padded
from ..._jit.simd.vector import LANES
from ..._jit.structs import Floats, Indexes, Struct
from ..frontier import Frontier, mark_constant, must_follow_ranks
from ..tree import NONE, TOLERANCE
from .categorical import VarWorkspace, best_cut_by_keys, best_subset, make_var_workspace
from .histogram import (
    add_rows,
    clear_bins,
    cuts_allowed,
    histogram_columns,
    list_occupied,
    next_chunk,
    record_levels,
    sum_bins,
)
from .scan import best_cut, compiled_cut_between, count_present, low_side, rounding_floor
from .scoring import Scoring, as_floats
from .statistics import Layout, RowStatistics, store_statistics, sum_statistics, weights_for_kernels
from .subtraction import PLAN, Search, clip_rounding, plan_search, stored_histogram, subtract_bins

_MAX_STORED_PER_TREE = 32
_MIN_ROWS_TO_STORE = 64


class Workspace(Struct):
    """One task's arrays for a search."""

    search: Search
    var: VarWorkspace
    # Of the node in hand: its highest improvement so far, and then its best ones after costs.
    leaders: Floats
    weighted_order: Indexes  # scratch for an order without the rows that weigh nothing


@kernel
def find_best_splits(
    workspace: Workspace, task: int, n_tasks: int, many_levels: bool | None
) -> None:
    """Find each open node's best split on the predictors of its candidates `task::n_tasks`.

    Binned predictors are searched from histograms, and the others along their order. It writes
    `frontier.candidates`, whose `improve` stays 0 where no split is allowed, or where none could be
    among the best that the node keeps. `best_subset` explains `many_levels`.
    """
    frontier = workspace.search.frontier
    columns = frontier.columns
    for turn in range(frontier.n_nodes):
        index = workspace.search.plans[turn].turn
        workspace.leaders[: frontier.max_kept[frontier.nodes[index].tree] + 1] = 0
        if columns.n_stored_vars:
            _search_binned(workspace, index, task, n_tasks, True, many_levels)
        if columns.n_stored_vars + len(columns.sorted_vars) < len(columns.x):
            _search_binned(workspace, index, task, n_tasks, False, many_levels)
        if len(columns.sorted_vars):
            candidates = frontier.candidates[index]
            for slot in range(task, len(candidates), n_tasks):
                if not columns.variables[candidates[slot].var].bins and not frontier.halt[0]:
                    _search_sorted(workspace, index, candidates[slot])


@helper
def _search_binned(
    workspace: Workspace,
    index: int,
    task: int,
    n_tasks: int,
    stored_vars: bool,
    many_levels: bool | None,
) -> None:
    """Fill one node's histograms, a chunk at a time, and search each.

    `stored_vars` says whether to take the predictors that stored histograms cover, or the others.
    """
    search = workspace.search
    frontier = search.frontier
    bin_workspace = workspace.var.bins
    node = frontier.nodes[index]
    plan = search.plans[index]
    candidates = frontier.candidates[index]
    rows = frontier.rows[node.start : node.stop]
    in_stored = stored_vars and node.histogram != 0
    is_inherited = in_stored and plan.inherits != 0
    if in_stored:
        histograms = stored_histogram(frontier, node.histogram)
    else:
        histograms = bin_workspace.histograms

    slot = task
    while slot < len(candidates) and not frontier.halt[0]:
        chunk, slot = next_chunk(
            bin_workspace, node, candidates, slot, n_tasks, stored_vars, in_stored
        )
        if len(chunk) == 0:
            break
        if not is_inherited:
            add_rows(frontier.columns, chunk, histograms, search.stats, rows, node.start, 1.0)
        elif plan.subtracts_rows:
            start = node.sibling_start
            siblings = frontier.rows[start : node.sibling_stop]
            add_rows(frontier.columns, chunk, histograms, search.stats, siblings, start, -1.0)

        for j in range(len(chunk)):
            split = candidates[chunk[j].slot]
            variable = frontier.columns.variables[split.var]
            histogram = histograms[chunk[j].first_bin : chunk[j].first_bin + variable.bins]
            bins = list_occupied(bin_workspace, histogram, split.var, rows)
            if stored_vars and plan.siblings_histogram:
                inherited = stored_histogram(frontier, plan.siblings_histogram)
                subtract_bins(histogram, bins, inherited[variable.first_stored_bin :])
            if is_inherited and not search.are_counts:
                clip_rounding(search, index, histogram, bins)
            if len(bins) > 1:
                _search_histogram(workspace, index, histogram, bins, split, many_levels)
            elif len(search.stats.weights) == 0:  # Rows that weigh nothing might differ.
                mark_constant(node, split.var)
            if not in_stored:
                clear_bins(histogram, bins)


@inlined
def _search_histogram(
    workspace: Workspace,
    index: int,
    histogram: np.ndarray,
    bins: np.ndarray,
    split: Any,
    many_levels: bool | None,
) -> None:
    """Fill in `split` with a node's best on one binned predictor. `bins` are the occupied."""
    frontier = workspace.search.frontier
    scanner = workspace.var.scanner
    variable = frontier.columns.variables[split.var]
    split.count = sum_bins(histogram, bins, scanner.total)
    score_to_beat = _score_to_beat(workspace, index, split)
    values = frontier.columns.bin_values[variable.first_value :]
    first_rank = frontier.level_ranks.first_rank
    if must_follow_ranks(first_rank, split.var, split.count, len(bins)):
        ranks = frontier.level_ranks.ranks[frontier.nodes[index].tree][first_rank[split.var] :]
        for i in range(len(bins)):
            workspace.var.bins.keys[i] = ranks[int(values[bins[i]])]
        score = best_cut_by_keys(workspace.var, histogram, bins, score_to_beat)
        if score == 0:
            return
    elif variable.levels and len(bins) > 2:
        if many_levels is not None:  # That search climbs from a start that may itself fall short.
            score_to_beat = rounding_floor(scanner) * workspace.search.plans[index].unit
        score = best_subset(workspace.var, histogram, bins, score_to_beat, many_levels)
        if score == 0:
            return
    else:
        allowed = cuts_allowed(histogram, bins, frontier.minbucket)
        layout = scanner.scorer.bin_layout
        cut, score = best_cut(
            scanner, layout, histogram, bins, allowed, score_to_beat, values[:0], bins
        )
        if cut == NONE:
            return
        side = low_side(scanner)
        if variable.levels:
            workspace.var.bins.sides[0] = side
            workspace.var.bins.sides[1] = 1 - side
        else:
            split.low_side = side
            split.cut = compiled_cut_between(
                values[bins[cut]], values[bins[cut + 1]], variable.is_ordered
            )
    if variable.levels:
        record_levels(workspace.var.bins, bins, split, frontier.candidate_levels)
    _record_score(workspace, index, split, score)


@helper
def _search_sorted(workspace: Workspace, index: int, split: Any) -> None:
    """Fill in `split` with a node's best on one sorted predictor."""
    search = workspace.search
    frontier = search.frontier
    scanner = workspace.var.scanner
    stats = search.stats
    rows = frontier.rows
    node = frontier.nodes[index]
    variable = frontier.columns.variables[split.var]
    values = frontier.columns.x[split.var]
    order = frontier.order[variable.sorted_index][node.start : node.stop]
    if len(stats.weights):
        n_weighted = 0
        for i in range(len(order)):
            workspace.weighted_order[n_weighted] = order[i]
            n_weighted += stats.weights[rows[order[i]]] > 0
        order = workspace.weighted_order[:n_weighted]
    n_present = count_present(variable, values, rows, order)
    split.count = n_present

    # Sum the rows that have the predictor, by way of the others if those are fewer.
    if 2 * n_present > len(order):
        sum_statistics(stats.layout, stats.table, order[n_present:], scanner.total, scanner.scratch)
        for k in range(stats.layout.width):
            scanner.total[k] = search.sums[index, k] - scanner.total[k]
    else:
        sum_statistics(stats.layout, stats.table, order[:n_present], scanner.total, scanner.scratch)

    allowed = (frontier.minbucket - 1, n_present - frontier.minbucket - 1)
    score_to_beat = _score_to_beat(workspace, index, split)
    cut, score = best_cut(
        scanner, stats.layout, stats.table, order, allowed, score_to_beat, values, rows
    )
    if cut == NONE:
        return
    low = values[rows[order[cut]]]
    high = values[rows[order[cut + 1]]]
    split.cut = compiled_cut_between(low, high, variable.is_ordered)
    split.low_side = low_side(scanner)
    _record_score(workspace, index, split, score)


@inlined
def _score_to_beat(workspace: Workspace, index: int, split: Any) -> float:
    """The score below which a split on this predictor is not worth finding.

    A split is worth finding if it could be among those that the node keeps, or could have the
    node's highest improvement before costs, which at a root sets the tree's `min_improve`.
    """
    frontier = workspace.search.frontier
    last_kept = workspace.leaders[frontier.max_kept[frontier.nodes[index].tree]]
    needed = min(last_kept * frontier.costs[split.var], workspace.leaders[0])
    needed = max(needed * (1 - 4 * TOLERANCE), rounding_floor(workspace.var.scanner))
    return needed * workspace.search.plans[index].unit


@inlined
def _record_score(workspace: Workspace, index: int, split: Any, score: float) -> None:
    """Give a split its improvement, and enter that among the node's `leaders`."""
    frontier = workspace.search.frontier
    leaders = workspace.leaders
    split.improve = score / workspace.search.plans[index].unit
    leaders[0] = max(leaders[0], split.improve)
    entrant = split.improve / frontier.costs[split.var]
    for rank in range(1, frontier.max_kept[frontier.nodes[index].tree] + 1):
        holder = leaders[rank]
        leaders[rank] = max(holder, entrant)
        entrant = min(holder, entrant)


class CompiledSearcher:
    """The engine's `Searcher` for a method that gives a `Scoring`. `weights` are by row."""

    def __init__(self, scoring: Scoring, weights: np.ndarray) -> None:
        self.scoring = scoring
        self.scorer = scoring.make_scorer()
        self.weights_if_any_zero = np.empty(0) if weights.all() else as_floats(weights)
        self.response = np.empty(0)
        self.response_weights = np.empty(0)
        width = len(scoring.weights)
        if scoring.restate:  # The statistics are made in each node.
            self.layout = Layout(width, scoring.one_hot)
            self.source = padded(0, scoring.stats.shape[1])
        elif scoring.response is not None:  # So are these.
            self.response = as_floats(scoring.response)
            self.response_weights = weights_for_kernels(scoring.stats[:, 0])
            if len(self.response_weights):
                self.layout = Layout(width)
                self.source = padded(0, 2)
            else:
                self.layout = Layout(width, has_common_weight=True, common_weight=1.0)
                self.source = padded(0, 1)
        else:
            self.layout, self.source = store_statistics(scoring.stats, width, scoring.one_hot)

    def start(self, frontier: Frontier) -> Callable[[], None]:
        return _BatchSearch(self, frontier).run


class _BatchSearch:
    """The compiled search of one batch of trees."""

    def __init__(self, searcher: CompiledSearcher, frontier: Frontier) -> None:
        self._searcher = searcher
        self._many_levels = searcher.scoring.many_levels(frontier.columns.max_levels)
        self._workspaces: list[Workspace] = []
        layout = searcher.layout
        table = padded(len(frontier.rows), searcher.source.shape[1])
        if searcher.scoring.restate:  # It writes the table itself.
            source = table
            source_rows = np.arange(len(frontier.rows), dtype=np.uint32)
        else:
            source = searcher.source
            source_rows = frontier.rows
        min_rows_to_store = self._min_rows_to_store(frontier)
        n_stored = len(frontier.rows) // min_rows_to_store
        n_bins = n_stored * frontier.columns.n_stored_bins
        frontier.histograms = aligned(n_bins, histogram_columns(layout.width), np.empty)
        stored_sums, stored_abs_sums, filled_abs_sums = np.empty((3, n_stored + 1, layout.width))
        self._search = Search(
            frontier=frontier,
            stats=RowStatistics(layout, table, searcher.weights_if_any_zero),
            source=source,
            source_rows=source_rows,
            response=searcher.response,
            response_weights=searcher.response_weights,
            are_counts=layout.one_hot and layout.common_weight == 1,
            min_rows_to_store=min_rows_to_store,
            is_in_use=np.empty(n_stored + 1, np.bool_),
            stored_sums=stored_sums,
            stored_abs_sums=stored_abs_sums,
            filled_abs_sums=filled_abs_sums,
            **self._arrays_by_node(len(frontier.nodes)),
        )

    def run(self) -> None:
        """Search the open nodes."""
        search = self._search
        frontier = search.frontier
        workers = frontier.workers
        if len(search.plans) < len(frontier.nodes):
            for name, array in self._arrays_by_node(len(frontier.nodes)).items():
                setattr(search, name, array)
        if restate := self._searcher.scoring.restate:
            restate(frontier.rows, frontier.open_nodes, search.source)
        plan_search(search)

        n_tasks = workers.count_tasks(frontier.n_rows * frontier.candidates.shape[1])
        while len(self._workspaces) < n_tasks:
            self._workspaces.append(self._make_workspace())
        if n_tasks == 1 and workers.threads and not workers.caller_helps:
            # Even few rows may have many subsets to try, and only a waiting thread takes Ctrl-C.
            workers.run(lambda workspace: self._find(workspace, 0, 1), self._workspaces[:1])
        else:
            workers.run_kernel(self._find, self._workspaces, n_tasks)

    def _find(self, workspace: Workspace, task: int, n_tasks: int) -> None:
        find_best_splits(workspace, task, n_tasks, self._many_levels)

    def _min_rows_to_store(self, frontier: Frontier) -> int:
        """How many rows make a node's histograms worth storing: they must be small beside it."""
        columns = frontier.columns
        is_drawn = frontier.candidates.shape[1] < len(columns.x)
        if self._searcher.scoring.restate or (is_drawn and columns.n_stored_vars):
            return len(frontier.rows) + 1  # A child would have no use for its parent's.
        n_floats = columns.n_stored_bins * histogram_columns(self._searcher.layout.width)
        by_size = n_floats // max(2 * columns.n_stored_vars, 1)
        return max(_MIN_ROWS_TO_STORE, by_size, columns.x.shape[1] // _MAX_STORED_PER_TREE)

    def _arrays_by_node(self, n_nodes: int) -> dict[str, Any]:
        """The fields of `Search` whose length follows the frontier's."""
        sums, abs_sums = np.zeros((2, n_nodes + 1, self._searcher.layout.width + LANES))
        return {"plans": np.empty(n_nodes, PLAN), "sums": sums, "abs_sums": abs_sums}

    def _make_workspace(self) -> Workspace:
        frontier = self._search.frontier
        columns = frontier.columns
        n_positions = len(frontier.rows) if len(self._searcher.weights_if_any_zero) else 0
        return Workspace(
            search=self._search,
            var=make_var_workspace(
                self._searcher.scorer, columns, columns.max_bins, frontier.minbucket, frontier.halt
            ),
            leaders=np.empty(frontier.candidates.shape[1] + 1),
            weighted_order=np.empty(n_positions, np.uint32),
        )
