"""The one scan: add up statistics along an order, and score every cut.

It serves the rows of a sorted predictor and the bins of a binned one alike: either is a table of
statistics, and an `order` of that table's rows. Cut i lies between `order[i]` and `order[i + 1]`.

Cuts are scored a block at a time. Each lane takes its own run of a block, so running sums never
cross between lanes. With `steps` cuts to a lane, cut `lane * steps + step` is in column
`step * LANES + lane`. For 24 cuts:

    column   0  1  2 ...  7 | 8  9 10 ... 15 | 16 17 18 ... 23
    cut      0  3  6 ... 21 | 1  4  7 ... 22 |  2  5  8 ... 23
"""

import math
from typing import Any

import numpy as np

from ..._jit.compilation import helper, inlined
from ..._jit.criterion import BLOCK, STRIDE, call_criterion
from ..._jit.simd.lanes import (
    lane_numbers,
    largest,
    maximum,
    sums_before,
    where_at_least,
    where_equal,
    zero_lanes,
)
from ..._jit.simd.memory import aligned, gather_some, load, store
from ..._jit.simd.vector import LANES
from ..._jit.structs import Flags, Floats, FloatTable, Struct
from ..tree import LEFT, NONE, RIGHT, TOLERANCE
from .bounds import BLOCKS_AT_ONCE, CORNERS, enclose_blocks, read_bounds
from .statistics import Layout

_MIN_CUTS_TO_BOUND = 4 * BLOCK  # Bounds seldom rule out a node's first block, or its last.


class Scorer(Struct):
    """A `Scoring`, as compiled code reads it. That class explains the other fields."""

    criterion: int  # its address
    constants: Floats
    can_bound: bool  # The criterion is convex, in two statistics of which the first only grows.
    both_grow: bool  # The second only grows too.
    weights: Floats
    means: Floats
    first_label: int
    floor: float
    noise: Floats
    full_search_levels: int
    bin_layout: Layout  # that of a histogram's rows


class Scanner(Struct):
    """One thread's workspace for running a criterion."""

    scorer: Scorer
    halt: Flags
    # These have a column for each cut of a block. The tables have a row for each statistic.
    left: FloatTable  # the sums on the left of the cut
    scores: Floats
    gathered: FloatTable  # scratch, with two more rows
    # These have a place for each statistic, and LANES to spare.
    total: Floats  # the sums over both sides; the caller fills it in
    carry: Floats  # those before the block
    best_left: Floats  # those on the left of the best cut
    scratch: Floats
    # For `bounds`, by block.
    block_starts: FloatTable
    bounds: Floats


def make_scanner(scorer: Scorer, halt: np.ndarray) -> Scanner:
    width = scorer.bin_layout.width
    by_cut = aligned(2 * width + 3, STRIDE, np.zeros)
    total, carry, best_left, scratch = np.zeros((4, width + LANES))
    return Scanner(
        scorer=scorer,
        halt=halt,
        left=by_cut[1 : width + 1],
        scores=by_cut[0],
        gathered=by_cut[width + 1 :],
        total=total,
        carry=carry,
        best_left=best_left,
        scratch=scratch,
        block_starts=np.zeros((BLOCKS_AT_ONCE + 1, 2)),
        bounds=np.empty(BLOCKS_AT_ONCE),
    )


@helper
def best_cut(
    scanner: Scanner,
    layout: Layout,
    table: np.ndarray,
    order: np.ndarray,
    allowed: tuple[int, int],
    score_to_beat: float,
    values: np.ndarray,
    rows: np.ndarray,
) -> tuple[int, float]:
    """Find the best cut of the rows `table[order]`, whose sums must be in `scanner.total`.

    Returns the cut and its score, and leaves its sums in `scanner.best_left`. The cut is NONE if
    none scores above `score_to_beat`. `allowed` gives the first and the last cut that may be tried.

    For a sorted predictor, `values[rows[order[i]]]` is its value, and no cut may part equal values.
    For bins, `values` is empty.
    """
    first, last = allowed
    best = score_to_beat
    winner = NONE
    if first > last:
        return winner, best
    weight = dot(scanner.scorer.weights, scanner.total)
    uses_bounds = scanner.scorer.can_bound and last > _MIN_CUTS_TO_BOUND
    for k in range(0, len(scanner.left), LANES):
        store(scanner.carry, k, 0.0)

    for start in range(0, last + 1, BLOCK):
        if uses_bounds:
            block = start // BLOCK % BLOCKS_AT_ONCE
            if block == 0:
                _bound_blocks(scanner, layout, table, order[start : last + 1], weight, start == 0)
            if scanner.bounds[block] <= best:
                continue
            scanner.carry[0] = scanner.block_starts[block, 0]
            scanner.carry[1] = scanner.block_starts[block, 1]

        n_cuts = min(BLOCK, last + 1 - start)
        steps = steps_for(n_cuts)
        score_block(scanner, layout, table, order[start : start + n_cuts], weight)
        # Reading values would miss the cache, so ties are looked for only when one could win.
        has_ties = len(values) > 0
        while True:
            cut = first_best(scanner.scores, first - start, n_cuts - 1, steps, best)
            if cut == NONE or not has_ties or not is_tied(values, rows, order, start + cut):
                break
            _rule_out_ties(scanner.scores, steps, best, values, rows, order[start:])
            has_ties = False
        if cut != NONE:
            best = take_left_sums(scanner, cut, steps)
            winner = start + cut
    return winner, best


@helper
def _bound_blocks(
    scanner: Scanner,
    layout: Layout,
    table: np.ndarray,
    order: np.ndarray,
    weight: float,
    is_first: bool,
) -> None:
    """Fill in `bounds` and `block_starts` for the next blocks, with which `order` starts."""
    starts = scanner.block_starts
    total = scanner.total
    if is_first:
        starts[0] = 0.0
    else:
        starts[0] = starts[BLOCKS_AT_ONCE]
    n_blocks = min(len(order) // BLOCK, BLOCKS_AT_ONCE)
    slope = total[1] / total[0] if scanner.scorer.both_grow and total[0] > 0 else 0.0
    enclose_blocks(layout, table, order[: n_blocks * BLOCK], slope, starts, scanner.left)
    score_cuts(scanner, weight, CORNERS * n_blocks)
    read_bounds(scanner.scores, starts, n_blocks, total[0], weight, scanner.bounds)


@inlined
def steps_for(n_cuts: int) -> int:
    """How many of a block's cuts each lane takes."""
    return (n_cuts + LANES - 1) // LANES


@inlined
def score_block(
    scanner: Scanner, layout: Layout, table: np.ndarray, order: np.ndarray, weight: float
) -> None:
    """Score the cut after each of the rows `table[order]`, of which there are at most BLOCK.

    It starts from the sums in `scanner.carry`, fills in `left` and `scores`, and moves `carry` on.
    """
    gathered = scanner.gathered
    left = scanner.left
    steps = steps_for(len(order))
    n_columns = steps * LANES
    n_left_out = layout.has_common_weight
    n_stored = table.shape[1] if layout.one_hot else len(left) - n_left_out
    for stored in range(n_stored):
        for step in range(steps):
            values = gather_some(table, order, step, table.shape[1], stored, steps)
            store(gathered, stored * STRIDE + step * LANES, values)

    common_weight = zero_lanes() + layout.common_weight
    for k in range(len(left)):
        is_common = layout.has_common_weight and (layout.one_hot or k == 0)
        stored = 1 if layout.one_hot else k - n_left_out
        # First each lane's running sum over its own run.
        sums = zero_lanes()
        for column in range(0, n_columns, LANES):
            values = common_weight if is_common else load(gathered, stored * STRIDE + column)
            if layout.one_hot:
                values = where_equal(load(gathered, column), k, values)
            sums += values
            store(left, k * STRIDE + column, sums)
        # Then add all that comes before the lane.
        before = scanner.carry[k] + sums_before(sums)
        for at in range(k * STRIDE, k * STRIDE + n_columns, LANES):
            store(left, at, before + load(left, at))
        scanner.carry[k] = left[k, n_columns - 1]
    score_cuts(scanner, weight, n_columns)


@inlined
def score_cuts(scanner: Scanner, weight: float, n_columns: int) -> None:
    """Call the criterion on the first columns of `scanner.left`, unless the fit was abandoned."""
    if scanner.halt[0]:
        return
    scorer = scanner.scorer
    total = scanner.total[: len(scanner.left)]
    call_criterion(
        scorer.criterion, scanner.left, total, weight, scorer.constants, scanner.scores, n_columns
    )


@inlined
def first_best(scores: np.ndarray, first: int, last: int, steps: int, score_to_beat: float) -> int:
    """The first of a block's cuts from `first` to `last` that ties for the highest score.

    It is NONE unless it beats `score_to_beat` by more than a tie. The scores of other cuts are set
    to 0. With `steps` of 1, cut i is simply in column i.
    """
    if steps > 1:
        n_columns = steps * LANES
        next_cut = 1
    else:
        n_columns = last + 1
        next_cut = LANES
    cuts = lane_numbers() * steps
    highest = zero_lanes()
    for column in range(0, n_columns, LANES):
        # The product is negative for a cut outside the range.
        allowed = where_at_least((cuts - first) * (last - cuts), 0.0, load(scores, column))
        store(scores, column, allowed)
        highest = maximum(highest, allowed)
        cuts += next_cut
    tying = largest(highest) * (1 - TOLERANCE)
    if tying <= score_to_beat or first > last:
        return NONE
    # The first cut is the one for which BLOCK - cut is largest.
    cuts = lane_numbers() * steps
    highest = zero_lanes()
    for column in range(0, n_columns, LANES):
        highest = maximum(highest, where_at_least(load(scores, column), tying, BLOCK - cuts))
        cuts += next_cut
    return BLOCK - int(largest(highest))


@inlined
def is_tied(values: np.ndarray, rows: np.ndarray, order: np.ndarray, cut: int) -> bool:
    """Whether a cut would part equal values."""
    return values[rows[order[cut]]] == values[rows[order[cut + 1]]]


@inlined
def _rule_out_ties(
    scores: np.ndarray,
    steps: int,
    score_to_beat: float,
    values: np.ndarray,
    rows: np.ndarray,
    order: np.ndarray,
) -> None:
    """Set to 0 the score of each of a block's cuts that could win, but would part equal values."""
    for column in range(steps * LANES):
        cut = (column % LANES) * steps + column // LANES
        if scores[column] > score_to_beat and is_tied(values, rows, order, cut):
            scores[column] = 0.0


@inlined
def take_left_sums(scanner: Scanner, cut: int, steps: int) -> float:
    """Copy the sums of one of the block's cuts to `scanner.best_left`. Returns its score."""
    lane = np.int64(np.uint32(cut) // np.uint32(steps))  # Unsigned division is the quicker.
    column = (cut - lane * steps) * LANES + lane
    for k in range(len(scanner.left)):
        scanner.best_left[k] = scanner.left[k, column]
    return scanner.scores[column]


@helper
def low_side(scanner: Scanner) -> int:
    """The side of the rows summed in `best_left`: left if their mean is the lower, else right."""
    others = scanner.scratch
    for k in range(len(scanner.left)):
        others[k] = scanner.total[k] - scanner.best_left[k]
    mean = mean_of(scanner, scanner.best_left)
    other_mean = mean_of(scanner, others)
    return LEFT if other_mean - mean > TOLERANCE * max(abs(mean), abs(other_mean)) else RIGHT


@helper
def mean_of(scanner: Scanner, sums: np.ndarray) -> float:
    """The mean of some rows, given their sums. It orders the two sides, and a factor's levels."""
    scorer = scanner.scorer
    if not scorer.first_label:
        weight = dot(scorer.weights, sums)
        return dot(scorer.means, sums) / weight if weight > 0 else 0.0
    width = len(scorer.weights)
    for k in range(width):
        store(scanner.gathered, k * STRIDE, sums[k])
    labels = scanner.gathered[width]
    total = scanner.total[:width]
    call_criterion(scorer.first_label, scanner.gathered, total, 0.0, scorer.constants, labels, 1)
    return labels[0]


@inlined
def rounding_floor(scanner: Scanner) -> float:
    """The score up to which a split of the rows in `scanner.total` is only rounding error."""
    return scanner.scorer.floor + dot(scanner.scorer.noise, scanner.total)


@inlined
def dot(first: np.ndarray, second: np.ndarray) -> float:
    """The dot product, over the length of the first vector."""
    total = 0.0
    for k in range(len(first)):
        total += first[k] * second[k]
    return total


@inlined
def count_present(variable: Any, values: np.ndarray, rows: np.ndarray, order: np.ndarray) -> int:
    """How many positions of a sorted predictor's `order` come before its missing values."""
    if not variable.has_missing:
        return len(order)
    low = 0
    high = len(order)
    while low < high:
        middle = (low + high) >> 1
        if np.isnan(values[rows[order[middle]]]):
            high = middle
        else:
            low = middle + 1
    return high


def cut_between(low: float, high: float, is_ordered: int) -> float:
    """A cut point with `low < cut <= high`: the midpoint, where floats have one.

    >>> cut_between(1.0, 3.0, is_ordered=False), cut_between(1.0, 3.0, is_ordered=True)
    (2.0, 2.5)
    """
    middle = low / 2 + high / 2
    if is_ordered:
        return math.floor(middle) + 0.5  # A level equal to the midpoint goes with the lower ones.
    return middle if middle > low else high


compiled_cut_between: Any = inlined(cut_between)
