"""The best way to divide a factor's levels in two, given each level's sums.

Throughout, `histogram` is the factor's, and `bins` lists the levels that the node has. There are
three searches:

- For a numeric response or two classes, the best split is a cut in the order of the levels' means.
- Otherwise every subset is tried, if the levels are few.
- Beyond that, cuts in two orders are tried, and then improved by moving one level at a time.
"""

import numpy as np

from ..._jit.compilation import helper, inlined
from ..._jit.criterion import BLOCK, STRIDE
from ..._jit.simd.lanes import in_lane, where_at_least, zero_lanes
from ..._jit.simd.memory import load, store
from ..._jit.simd.vector import LANES
from ..._jit.structs import Bytes, Floats, Indexes, Struct
from ..columns import Columns
from ..sorting import sort_by_key
from ..tree import LEFT, NONE, RIGHT, TOLERANCE
from .histogram import BinWorkspace, cuts_allowed, make_bin_workspace
from .scan import (
    Scanner,
    Scorer,
    best_cut,
    dot,
    first_best,
    low_side,
    make_scanner,
    mean_of,
    score_cuts,
)

MOST_LEVELS_TRIED_IN_FULL = 20
_BLOCK_BITS = BLOCK.bit_length() - 1
_MAX_RANKED_BY_COUNTING = 128
_POWER_ITERATIONS = 12
_MAX_MOVES = 64
_MAX_MOVES_SCORED = 1 << 18


class VarWorkspace(Struct):
    """One thread's arrays for searching one predictor. The last four are for factors."""

    scanner: Scanner
    bins: BinWorkspace
    minbucket: int
    ranking: Indexes  # places in `bins`, by ascending key
    order: Indexes  # and those bins themselves
    trial_sides: Bytes  # by place in `bins`: the subset that is being tried
    next_axis: Floats  # by statistic


def make_var_workspace(
    scorer: Scorer, columns: Columns, max_bins: int, minbucket: int, halt: np.ndarray
) -> VarWorkspace:
    width = scorer.bin_layout.width
    return VarWorkspace(
        scanner=make_scanner(scorer, halt),
        bins=make_bin_workspace(columns, width, max_bins),
        minbucket=minbucket,
        ranking=np.empty(max_bins, np.uint32),
        order=np.empty(max_bins, np.uint32),
        trial_sides=np.empty(max_bins, np.uint8),
        next_axis=np.empty(width),
    )


@helper
def best_subset(
    workspace: VarWorkspace,
    histogram: np.ndarray,
    bins: np.ndarray,
    score_to_beat: float,
    many_levels: bool | None,
) -> float:
    """Write the best subset to `workspace.bins.sides`. Returns its score, or 0 if there is none.

    `scanner.total` must hold the sums of the bins. `many_levels` is None unless some node may have
    too many levels to try in full. The approximate search is then not even compiled.
    """
    if len(bins) <= workspace.scanner.scorer.full_search_levels:
        best = _try_every_subset(workspace, histogram, bins, score_to_beat)
    else:
        best = score_to_beat
        order_by_mean(workspace, histogram, bins)
        best = _try_order(workspace, histogram, bins, score_to_beat, best, many_levels)
        if many_levels is not None:
            _order_by_principal_axis(workspace, histogram, bins)
            best = _try_order(workspace, histogram, bins, score_to_beat, best, many_levels)
    if best == score_to_beat:
        return 0.0
    _put_lower_mean_left(workspace, histogram, bins)
    return best


@helper
def best_cut_by_keys(
    workspace: VarWorkspace, histogram: np.ndarray, bins: np.ndarray, score_to_beat: float
) -> float:
    """Like `best_subset`, but try only the cuts in the order of `workspace.bins.keys`."""
    _order_by_keys(workspace, bins)
    best = _try_order(workspace, histogram, bins, score_to_beat, score_to_beat, None)
    if best == score_to_beat:
        return 0.0
    _put_lower_mean_left(workspace, histogram, bins)
    return best


@helper
def _put_lower_mean_left(workspace: VarWorkspace, histogram: np.ndarray, bins: np.ndarray) -> None:
    """Swap left and right in `workspace.bins.sides`, unless the left has the lower mean."""
    sides = workspace.bins.sides[: len(bins)]
    _sum_left(histogram, bins, sides, workspace.scanner.best_left)
    if low_side(workspace.scanner) == RIGHT:
        for i in range(len(sides)):
            sides[i] = 1 - sides[i]


@helper
def _try_order(
    workspace: VarWorkspace,
    histogram: np.ndarray,
    bins: np.ndarray,
    score_to_beat: float,
    best: float,
    many_levels: bool | None,
) -> float:
    """Find the best cut of `workspace.order`, and with `many_levels` improve it by single moves.

    If that beats `best`, it is written to `workspace.bins.sides`. Returns the better score.
    """
    scanner = workspace.scanner
    order = workspace.order[: len(bins)]
    allowed = cuts_allowed(histogram, order, workspace.minbucket)
    no_values = scanner.scores[:0]
    layout = scanner.scorer.bin_layout
    cut, score = best_cut(
        scanner, layout, histogram, order, allowed, score_to_beat, no_values, order
    )
    if cut == NONE:
        return best
    for rank in range(len(bins)):
        workspace.trial_sides[workspace.ranking[rank]] = LEFT if rank <= cut else RIGHT
    if many_levels is not None:
        score = _move_single_levels(workspace, histogram, bins, score)
    if score * (1 - TOLERANCE) <= best:
        return best
    workspace.bins.sides[: len(bins)] = workspace.trial_sides
    return score


@helper
def order_by_mean(workspace: VarWorkspace, histogram: np.ndarray, bins: np.ndarray) -> None:
    """Fill in `workspace.ranking` and `workspace.order` by the levels' means."""
    for i in range(len(bins)):
        workspace.bins.keys[i] = mean_of(workspace.scanner, histogram[bins[i]])
    _order_by_keys(workspace, bins)


@helper
def _order_by_keys(workspace: VarWorkspace, bins: np.ndarray) -> None:
    """Fill in `ranking` and `order` by `workspace.bins.keys`, which it overwrites."""
    keys = workspace.bins.keys[: len(bins)]
    ranking = workspace.ranking[: len(bins)]
    largest = 0.0
    for i in range(len(keys)):
        ranking[i] = i
        largest = max(largest, abs(keys[i]))
    if largest > 0:
        # Rounded, so that the order of the rows cannot decide between tied levels.
        for i in range(len(keys)):
            keys[i] = np.rint(keys[i] / largest / TOLERANCE)
    if len(keys) > _MAX_RANKED_BY_COUNTING:
        sort_by_key(keys, ranking)
    else:
        _rank_by_counting(keys, ranking)
    for rank in range(len(bins)):
        workspace.order[rank] = bins[ranking[rank]]


@inlined
def _rank_by_counting(keys: np.ndarray, ranking: np.ndarray) -> None:
    """`ranking[:] = np.argsort(keys)`, for a few whole numbers, without a branch to mispredict."""
    for i in range(len(keys)):
        keys[i] = keys[i] * _MAX_RANKED_BY_COUNTING + i  # Now no two are equal.
    for first in range(0, len(keys), LANES):
        eight_keys = load(keys, first)
        n_smaller = zero_lanes()
        for other in range(len(keys)):
            n_smaller += where_at_least(eight_keys, keys[other] + 1, 1.0)
        for i in range(first, min(first + LANES, len(keys))):
            ranking[int(in_lane(n_smaller, i - first))] = i


@helper
def _sum_left(
    histogram: np.ndarray, bins: np.ndarray, sides: np.ndarray, left: np.ndarray
) -> float:
    """Write to `left` the sums of the bins that go left. Returns their rows."""
    left[:] = 0
    for i in range(len(bins)):
        if sides[i] == LEFT:
            for k in range(histogram.shape[1]):
                left[k] += histogram[bins[i], k]
    return left[histogram.shape[1] - 1]


@helper
def _try_every_subset(
    workspace: VarWorkspace, histogram: np.ndarray, bins: np.ndarray, score_to_beat: float
) -> float:
    """Write the best of all subsets to `workspace.bins.sides`. Returns its score.

    A subset is a number with a bit set for each level that goes left; the last level stays right.
    The sums of all the subsets of the first few levels are tabled once. Each subset of the other
    levels adds its own sums to that table, which makes a block of cuts.
    """
    scanner = workspace.scanner
    sides = workspace.bins.sides[: len(bins)]
    width = len(scanner.left)
    count_column = histogram.shape[1] - 1
    weight = dot(scanner.scorer.weights, scanner.total)
    n_tabled = min(len(bins) - 1, _BLOCK_BITS)
    block = 1 << n_tabled

    table = scanner.gathered
    n_rows = table[width]  # by tabled subset
    for k in range(width + 1):
        table[k, 0] = 0.0
        for level in range(n_tabled):
            addend = histogram[bins[level], k if k < width else count_column]
            for subset in range(1 << level):
                table[k, subset + (1 << level)] = table[k, subset] + addend

    best = score_to_beat
    winner = 0
    for others in range(0, 1 << (len(bins) - 1), block):
        _write_subset(others, sides)
        n_other_rows = _sum_left(histogram, bins, sides, scanner.carry)
        for k in range(width):
            for at in range(k * STRIDE, k * STRIDE + block, LANES):
                store(scanner.left, at, scanner.carry[k] + load(table, at))
        score_cuts(scanner, weight, block)
        fewest = workspace.minbucket - n_other_rows
        most = scanner.total[count_column] - workspace.minbucket - n_other_rows
        if fewest > 0 or most < n_rows[block - 1]:
            for subset in range(block):
                if not fewest <= n_rows[subset] <= most:
                    scanner.scores[subset] = 0.0
        subset = first_best(scanner.scores, 0, block - 1, 1, best)
        if subset != NONE:
            best = scanner.scores[subset]
            winner = others + subset
    _write_subset(winner, sides)
    return best


@inlined
def _write_subset(subset: int, sides: np.ndarray) -> None:
    for i in range(len(sides)):
        sides[i] = LEFT if (subset >> i) & 1 else RIGHT


@inlined
def _weight_of(scanner: Scanner, sums: np.ndarray, count_column: int) -> float:
    """A bin's weight, or its number of rows if the method's sums do not give a weight."""
    if scanner.scorer.first_label:
        return sums[count_column]
    return dot(scanner.scorer.weights, sums)


@inlined
def _order_by_principal_axis(
    workspace: VarWorkspace, histogram: np.ndarray, bins: np.ndarray
) -> None:
    """Order the levels along the first principal component of their class shares.

    The axis is found by power iteration.
    """
    scanner = workspace.scanner
    keys = workspace.bins.keys
    count_column = histogram.shape[1] - 1
    next_axis = workspace.next_axis
    axis = scanner.scratch[: len(next_axis)]
    for k in range(len(axis)):
        axis[k] = 1 / (k + 1.5)  # Any start will do that the data are unlikely to be square to.
    for _ in range(_POWER_ITERATIONS):
        centre = dot(axis, scanner.total) / _weight_of(scanner, scanner.total, count_column)
        next_axis[:] = 0
        for i in range(len(bins)):
            sums = histogram[bins[i]]
            weight = _weight_of(scanner, sums, count_column)
            keys[i] = dot(axis, sums) / weight - centre if weight > 0 else 0.0
            for k in range(len(axis)):
                next_axis[k] += keys[i] * sums[k]
        length = 0.0
        for k in range(len(axis)):
            length = max(length, abs(next_axis[k]))
        if length > 0:
            for k in range(len(axis)):
                axis[k] = next_axis[k] / length
    _order_by_keys(workspace, bins)


@inlined
def _move_single_levels(
    workspace: VarWorkspace, histogram: np.ndarray, bins: np.ndarray, score: float
) -> float:
    """Improve `trial_sides`, of this score, by moving whichever level helps most, until none does.

    Returns the new score.
    """
    scanner = workspace.scanner
    sides = workspace.trial_sides
    count_column = histogram.shape[1] - 1
    weight = dot(scanner.scorer.weights, scanner.total)
    most = scanner.total[count_column] - workspace.minbucket
    n_left_after = workspace.bins.keys
    for _ in range(min(_MAX_MOVES, 1 + _MAX_MOVES_SCORED // len(bins))):
        n_left = _sum_left(histogram, bins, sides, scanner.carry)
        best_move = NONE
        for start in range(0, len(bins), BLOCK):
            n_moves = min(BLOCK, len(bins) - start)
            for move in range(n_moves):
                sums = histogram[bins[start + move]]
                sign = -1.0 if sides[start + move] == LEFT else 1.0
                n_left_after[move] = n_left + sign * sums[count_column]
                for k in range(len(scanner.left)):
                    scanner.left[k, move] = scanner.carry[k] + sign * sums[k]
            score_cuts(scanner, weight, n_moves)
            for move in range(n_moves):
                if not workspace.minbucket <= n_left_after[move] <= most:
                    scanner.scores[move] = 0.0
            move = first_best(scanner.scores, 0, n_moves - 1, 1, score)
            if move != NONE:
                score = scanner.scores[move]
                best_move = start + move
        if best_move == NONE:
            break
        sides[best_move] = 1 - sides[best_move]
    return score
