"""Finding surrogates: on each other predictor, the split that best agrees with the primary.

A split's agreement is the weight of the rows that it sends the same way as the primary does. So
the response plays no part: the target is `frontier.sides`, the side that the primary gave each row.

A row's signed weight is its weight if the primary sent it left, and minus that if right. It is 0
for a row that lacks the primary, or weighs nothing. Let S be the sum of the signed weights below a
cut. Sending those rows left then agrees on `right + S`, and sending them right on `left - S`, where
`left` and `right` are the weights of the primary's two sides. The best cut is at an extreme of S:

    x                 1    2    3    4    5
    primary's side    L    L    R    L    R      left = 3, right = 2
    S                 1    2    1    2           x < 2.5 goes left, and agrees on 2 + 2 = 4

A surrogate must agree on more than the majority rule does, which here is 3. Its `improve` is then
R's `agree`, 4 / 5, and its `adj` is (4 - 3) / (5 - 3).

R adds two rules. A cut needs two rows on each side whose signed weight is not 0. An unordered
factor needs two rows that agree and two that disagree, so a perfect copy is rejected.

For a binned predictor, the side is counted as a class in a histogram. A row whose signed weight is
0 counts 1 in a third class, STAY: it agrees with neither side, but cuts are placed around it.
"""

from functools import cached_property
from typing import Any

import numpy as np

from ..._jit.compilation import helper, inlined, kernel
from ..._jit.simd.indexes import SLACK, find_all
from ..._jit.simd.lanes import absolute, sum_lanes
from ..._jit.simd.memory import gather, padded, prefetch
from ..._jit.simd.vector import LANES
from ..._jit.structs import Floats, Indexes, Struct
from ..frontier import Frontier, must_follow_ranks
from ..routing import side_of
from ..tree import LEFT, NONE, RIGHT, STAY, TOLERANCE
from .histogram import (
    NARROW,
    BinWorkspace,
    add_rows,
    clear_bins,
    cuts_allowed,
    list_occupied,
    make_bin_workspace,
    next_chunk,
    record_levels,
    sum_bins,
)
from .scan import compiled_cut_between, count_present, is_tied
from .statistics import Layout, RowStatistics
from .subtraction import stored_histogram

_MIN_ROWS_PER_SIDE = 2  # of a cut, on a number or an ordered factor
_MIN_ROWS_FOR_AND_AGAINST = 2  # that agree and that disagree, on an unordered factor
_N_CLASSES = 3  # LEFT, RIGHT and STAY
_COUNT_COLUMN = NARROW - 1
_SIGNS = np.array([1.0, -1.0, 0.0])  # by side
_ROWS_SKIPPED_AT_ONCE = 2 * LANES


class _Targets(Struct):
    """What the surrogates of a batch must agree with. Its threads share it."""

    frontier: Frontier
    weights: Floats  # by row; empty if all are 1
    surrogatestyle: int
    signed_weights: Floats  # by position, for the sorted predictors
    # For the binned ones: each node's rows, sorted by side with the majority last, and their sides.
    rows: Indexes
    stats: RowStatistics
    scratch: Indexes


class _Workspace(Struct):
    """One task's arrays for finding surrogates."""

    targets: _Targets
    bins: BinWorkspace
    # By the primary's side: the weight of the rows that also have the predictor in hand.
    side_weights: Floats


class SurrogateSearcher:
    """Finds the surrogates of a batch of trees. `weights` are by row, or empty if all are 1."""

    def __init__(self, frontier: Frontier, weights: np.ndarray, surrogatestyle: int) -> None:
        self._frontier = frontier
        self._weights = weights
        self._surrogatestyle = surrogatestyle
        self._workspaces: list[_Workspace] = []

    def search(self) -> None:
        """Replace the candidates of each open node that needs surrogates by its surrogates."""
        frontier = self._frontier
        _write_targets(self._targets)
        n_tasks = frontier.workers.count_tasks(frontier.n_rows * frontier.candidates.shape[1])
        while len(self._workspaces) < n_tasks:
            bins = make_bin_workspace(frontier.columns, _N_CLASSES, frontier.columns.max_bins)
            self._workspaces.append(_Workspace(self._targets, bins, np.empty(NARROW)))
        frontier.workers.run_kernel(_find_surrogates, self._workspaces, n_tasks)

    @cached_property
    def _targets(self) -> _Targets:
        n_positions = len(self._frontier.rows)
        if len(self._weights):
            layout = Layout(_N_CLASSES, one_hot=True)
            table = padded(n_positions, 2)
        else:
            layout = Layout(_N_CLASSES, one_hot=True, has_common_weight=True, common_weight=1.0)
            table = padded(n_positions, 1)
        return _Targets(
            frontier=self._frontier,
            weights=self._weights,
            surrogatestyle=self._surrogatestyle,
            signed_weights=np.empty(n_positions),
            rows=np.empty(n_positions, np.uint32),
            stats=RowStatistics(layout, table, weights=np.empty(0)),
            scratch=np.empty(n_positions + SLACK, np.uint32),
        )


@kernel
def _write_targets(targets: _Targets) -> None:
    """Fill in `targets` over the positions of each open node that needs surrogates."""
    frontier = targets.frontier
    n_sorted = len(frontier.order)
    for index in range(frontier.n_nodes):
        node = frontier.nodes[index]
        if not node.needs_surrogates:
            continue
        if n_sorted > 0:
            _write_signed_weights(targets, node)
        if n_sorted < len(frontier.columns.x):
            _write_rows_by_side(targets, node)


@inlined
def _write_signed_weights(targets: _Targets, node: Any) -> None:
    """Write the signed weights of a node's rows, and its `max_weight`."""
    frontier = targets.frontier
    max_weight = 0.0
    for position in range(node.start, node.stop):
        weight = targets.weights[frontier.rows[position]] if len(targets.weights) else 1.0
        targets.signed_weights[position] = weight * _SIGNS[frontier.sides[position]]
        max_weight = max(max_weight, weight)
    node.max_weight = max_weight


@inlined
def _write_rows_by_side(targets: _Targets, node: Any) -> None:
    """Write a node's rows and statistics: the undecided rows, the minority, and the majority."""
    frontier = targets.frontier
    columns = frontier.columns
    weights = targets.weights
    table = targets.stats.table
    rows = frontier.rows[node.start : node.stop]
    sides = frontier.sides[node.start : node.stop]
    majority = _side_with_more_rows(node)
    all_are_stored = columns.n_stored_vars + len(columns.sorted_vars) == len(columns.x)
    needs_majority = not (all_are_stored and _has_counts(targets, node))
    position = node.start
    for side in (np.int64(STAY), 1 - majority, majority):
        if side == majority and not needs_majority:
            continue
        found = find_all(sides, side, targets.scratch)
        for i in range(len(found)):
            row = rows[found[i]]
            targets.rows[position] = row
            table[position, 0] = side
            if len(weights):
                if side == STAY or weights[row] == 0:
                    table[position, 0] = STAY
                    table[position, 1] = 1.0
                else:
                    table[position, 1] = weights[row]
            position += 1


@inlined
def _side_with_more_rows(node: Any) -> int:
    return LEFT if node.n_left > node.n_right else RIGHT


@inlined
def _has_counts(targets: _Targets, node: Any) -> bool:
    """Whether a node's stored histograms have its weight in each bin, as their count of rows.

    The majority's rows then need not be added up: they are what the others leave.
    """
    return node.histogram != 0 and len(targets.weights) == 0


@kernel
def _find_surrogates(workspace: _Workspace, task: int, n_tasks: int) -> None:
    """Find the surrogates on the predictors of the candidates `task::n_tasks`.

    Each overwrites its candidate, whose `improve` becomes 0 if the predictor has no surrogate.
    """
    frontier = workspace.targets.frontier
    columns = frontier.columns
    for index in range(frontier.n_nodes):
        node = frontier.nodes[index]
        if not node.needs_surrogates:
            continue
        candidates = frontier.candidates[index]
        for slot in range(task, len(candidates), n_tasks):
            split = candidates[slot]
            split.improve = split.cut = 0.0
            split.level_count = split.count = split.low_side = 0
            if not columns.variables[split.var].bins and split.var != node.primary:
                _search_sorted(workspace, node, split)
        if columns.n_stored_vars:
            _search_binned(workspace, index, task, n_tasks, True)
        if columns.n_stored_vars + len(columns.sorted_vars) < len(columns.x):
            _search_binned(workspace, index, task, n_tasks, False)


@helper
def _search_sorted(workspace: _Workspace, node: Any, split: Any) -> None:
    """Fill in `split` with a node's surrogate on one sorted predictor."""
    frontier = workspace.targets.frontier
    signed = workspace.targets.signed_weights
    variable = frontier.columns.variables[split.var]
    values = frontier.columns.x[split.var]
    order = frontier.order[variable.sorted_index][node.start : node.stop]
    n_present = count_present(variable, values, frontier.rows, order)
    missing_weight = 0.0
    missing_signed = 0.0
    for i in range(n_present, len(order)):
        missing_weight += abs(signed[order[i]])
        missing_signed += signed[order[i]]
    workspace.side_weights[LEFT] = node.left_weight - (missing_weight + missing_signed) / 2
    workspace.side_weights[RIGHT] = node.right_weight - (missing_weight - missing_signed) / 2

    allowed = _cuts_allowed_in_order(signed, order[:n_present])
    cut, agreeing = _best_cut(
        workspace, node, signed, order, allowed, node.max_weight, values, split
    )
    if cut != NONE:
        low = values[frontier.rows[order[cut]]]
        high = values[frontier.rows[order[cut + 1]]]
        split.cut = compiled_cut_between(low, high, variable.is_ordered)
        _set_agree_and_adj(workspace, node, split, agreeing)


@inlined
def _cuts_allowed_in_order(signed: np.ndarray, order: np.ndarray) -> tuple[int, int]:
    """The first and last cuts that leave each side enough rows whose signed weight is not 0.

    `histogram.cuts_allowed` does the same for a binned predictor.
    """
    first = -1
    n_rows = 0
    while n_rows < _MIN_ROWS_PER_SIDE and first < len(order) - 1:
        first += 1
        if signed[order[first]] != 0:
            n_rows += 1
    last = len(order) - 1
    n_rows = 0
    while n_rows < _MIN_ROWS_PER_SIDE and last >= 0:
        if signed[order[last]] != 0:
            n_rows += 1
        last -= 1
    return first, last


@helper
def _search_binned(
    workspace: _Workspace, index: int, task: int, n_tasks: int, stored_vars: bool
) -> None:
    """Fill one node's histograms of sides, a chunk at a time, and find each one's surrogate.

    `stored_vars` says whether to take the predictors that stored histograms cover, or the others.
    """
    targets = workspace.targets
    frontier = targets.frontier
    histograms = workspace.bins.histograms
    node = frontier.nodes[index]
    candidates = frontier.candidates[index]
    rows = frontier.rows[node.start : node.stop]
    has_counts = stored_vars and _has_counts(targets, node)
    n_added = len(rows) - max(node.n_left, node.n_right) if has_counts else len(rows)
    added = targets.rows[node.start : node.start + n_added]

    slot = task
    while slot < len(candidates):
        chunk, slot = next_chunk(
            workspace.bins, node, candidates, slot, n_tasks, stored_vars, False
        )
        if len(chunk) == 0:
            break
        add_rows(frontier.columns, chunk, histograms, targets.stats, added, node.start, 1.0)
        for j in range(len(chunk)):
            split = candidates[chunk[j].slot]
            variable = frontier.columns.variables[split.var]
            histogram = histograms[chunk[j].first_bin : chunk[j].first_bin + variable.bins]
            if has_counts:
                stored = stored_histogram(frontier, node.histogram)[variable.first_stored_bin :]
                _add_majority(histogram, stored, _side_with_more_rows(node))
            bins = list_occupied(workspace.bins, histogram, split.var, rows)
            if len(bins) > 1 and split.var != node.primary:
                _search_histogram(workspace, node, histogram, bins, split)
            clear_bins(histogram, bins)


@inlined
def _add_majority(histogram: np.ndarray, stored: np.ndarray, majority: int) -> None:
    """Complete a histogram that lacks the majority's rows, from a stored one that counts all."""
    for bin_index in range(len(histogram) - 1):
        n_rows = stored[bin_index, stored.shape[1] - 1]
        histogram[bin_index, majority] = n_rows - histogram[bin_index, _COUNT_COLUMN]
        histogram[bin_index, _COUNT_COLUMN] = n_rows


@helper
def _search_histogram(
    workspace: _Workspace, node: Any, histogram: np.ndarray, bins: np.ndarray, split: Any
) -> None:
    """Fill in `split` with a node's surrogate on one binned predictor."""
    columns = workspace.bins.columns
    variable = columns.variables[split.var]
    n_rows = sum_bins(histogram, bins, workspace.side_weights)
    first_rank = workspace.targets.frontier.level_ranks.first_rank
    if must_follow_ranks(first_rank, split.var, n_rows, len(bins)):
        return
    if variable.levels:
        agreeing = _best_subset(workspace, node, histogram, bins, split)
    else:
        signed = workspace.bins.keys
        for i in range(len(bins)):
            sums = histogram[bins[i]]
            signed[bins[i]] = sums[LEFT] - sums[RIGHT]
            sums[_COUNT_COLUMN] -= sums[STAY]  # Such rows do not count toward a side's minimum.
        allowed = cuts_allowed(histogram, bins, _MIN_ROWS_PER_SIDE)
        values = columns.bin_values[variable.first_value :]
        cut, agreeing = _best_cut(workspace, node, signed, bins, allowed, np.inf, values[:0], split)
        if cut != NONE:
            split.cut = compiled_cut_between(
                values[bins[cut]], values[bins[cut + 1]], variable.is_ordered
            )
    if agreeing > 0:
        _set_agree_and_adj(workspace, node, split, agreeing)


@helper
def _best_cut(
    workspace: _Workspace,
    node: Any,
    signed: np.ndarray,
    order: np.ndarray,
    allowed: tuple[int, int],
    max_weight: float,
    values: np.ndarray,
    split: Any,
) -> tuple[int, float]:
    """Find the cut of `signed[order]` that agrees on the most weight, or NONE.

    Returns that weight too, and sets `split.low_side`. No signed weight is larger than
    `max_weight`, which lets runs of rows be skipped; if it is infinite, none is. `allowed` has the
    first and the last cut that may be tried. `values` is the sorted predictor, whose equal values
    no cut may part; for bins it is empty.
    """
    first, last = allowed
    rows = workspace.targets.frontier.rows
    left = workspace.side_weights[LEFT]
    right = workspace.side_weights[RIGHT]
    _, majority = _total_and_majority(workspace, node)
    to_beat = majority * (1 + TOLERANCE)
    if left + right <= to_beat:  # Even a perfect split could not beat the majority.
        return NONE, 0.0
    # A cut wins if the running sum is above `high`, or below `low`.
    high = to_beat - right
    low = left - to_beat
    reach = _ROWS_SKIPPED_AT_ONCE * max_weight
    running = 0.0
    weight_so_far = 0.0
    winner = NONE
    agreeing = 0.0
    cut = -1
    while cut < last:
        # While neither is within reach, rows are added without a look at each.
        while cut + _ROWS_SKIPPED_AT_ONCE <= last and low + reach < running < high - reach:
            prefetch(order, cut + 1024)
            eight = gather(signed, order, cut + 1, 1, 0, 1)
            next_eight = gather(signed, order, cut + 1 + LANES, 1, 0, 1)
            cut += _ROWS_SKIPPED_AT_ONCE
            running += sum_lanes(eight + next_eight)
            weight_so_far += sum_lanes(absolute(eight) + absolute(next_eight))
            # Any later cut gets wrong either all the lefts so far, or all the rights.
            if (weight_so_far - abs(running)) / 2 > left + right - to_beat:
                return winner, agreeing
        if cut == last:
            break
        cut += 1
        running += signed[order[cut]]
        weight_so_far += abs(signed[order[cut]])
        if low <= running <= high or cut < first:
            continue
        if len(values) and is_tied(values, rows, order, cut):
            continue
        winner = cut
        split.low_side = LEFT if running > high else RIGHT
        agreeing = max(right + running, left - running)
        to_beat = agreeing * (1 + TOLERANCE)
        high = to_beat - right
        low = left - to_beat
    return winner, agreeing


@inlined
def _best_subset(
    workspace: _Workspace, node: Any, histogram: np.ndarray, bins: np.ndarray, split: Any
) -> float:
    """Send each level of a factor where most of its weight went; a tied one, to the heavier side.

    It writes the split's levels, and returns the weight that agrees, or 0 if the split is no
    surrogate. Levels without weight are left out, and moved to the end of `bins`.
    """
    totals = workspace.side_weights
    heavier = LEFT if totals[LEFT] * (1 - TOLERANCE) > totals[RIGHT] else RIGHT
    sides = workspace.bins.sides
    n_levels = 0
    agreeing = 0.0
    for i in range(len(bins)):
        left = histogram[bins[i], LEFT]
        right = histogram[bins[i], RIGHT]
        if left + right <= 0:
            continue
        if abs(left - right) <= TOLERANCE * max(left, right):
            sides[n_levels] = heavier
        else:
            sides[n_levels] = LEFT if left > right else RIGHT
        bins[n_levels], bins[i] = bins[i], bins[n_levels]
        agreeing += max(left, right)
        n_levels += 1
    if agreeing * (1 - TOLERANCE) <= max(totals[LEFT], totals[RIGHT]):
        return 0.0  # It is no better than sending all its levels one way.
    record_levels(
        workspace.bins, bins[:n_levels], split, workspace.targets.frontier.candidate_levels
    )
    if _both_agrees_and_disagrees(workspace.targets, node, split):
        return agreeing
    return 0.0


@inlined
def _both_agrees_and_disagrees(targets: _Targets, node: Any, split: Any) -> bool:
    """Whether a factor's split agrees with the primary on two rows, and disagrees on two."""
    frontier = targets.frontier
    values = frontier.columns.x[split.var]
    n_agree = 0
    n_disagree = 0
    for position in range(node.start, node.stop):
        row = frontier.rows[position]
        primary_side = frontier.sides[position]
        side = side_of(split, frontier.candidate_levels, values[row])
        if side == STAY or primary_side == STAY:
            continue
        if len(targets.weights) and targets.weights[row] == 0:
            continue
        n_agree += side == primary_side
        n_disagree += side != primary_side
        if min(n_agree, n_disagree) >= _MIN_ROWS_FOR_AND_AGAINST:
            return True
    return False


@inlined
def _total_and_majority(workspace: _Workspace, node: Any) -> tuple[float, float]:
    """The weight that agreement is a share of, and how much of it the majority rule gets right.

    That is the weight of the rows that have the primary or, under `surrogatestyle=1`, of those that
    have the surrogate's predictor too.
    """
    if workspace.targets.surrogatestyle == 0:
        left = node.left_weight
        right = node.right_weight
    else:
        left = workspace.side_weights[LEFT]
        right = workspace.side_weights[RIGHT]
    return left + right, max(left, right)


@inlined
def _set_agree_and_adj(workspace: _Workspace, node: Any, split: Any, agreeing: float) -> None:
    """Score a split that agrees on so much weight, if it beats the majority rule."""
    total, majority = _total_and_majority(workspace, node)
    split.adj = (agreeing - majority) / (total - majority)
    if split.adj > TOLERANCE and agreeing * (1 - TOLERANCE) > majority:
        split.improve = agreeing / total
