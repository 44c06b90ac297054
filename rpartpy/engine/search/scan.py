"""The one scan: add up statistics along an order, and score every cut.

It serves the rows of a sorted predictor and the groups of a binned one alike. Cuts are scored a
block at a time. Each lane takes its own run of a block, so running sums never cross between lanes:
with `steps` cuts to a lane, cut `lane * steps + step` is in column `step * LANES + lane`.
"""

import math
from typing import Any

import numpy as np

from ..._jit.compilation import helper, inlined
from ..._jit.criterion import BLOCK, STRIDE, call_criterion
from ..._jit.lanes import lane_numbers, largest, maximum, sums_before, where_at_least, where_equal
from ..._jit.memory import aligned, gather_some, load, store
from ..._jit.structs import Flags, Floats, FloatTable, Struct
from ..._jit.vector import LANES
from ..tree import LEFT, NONE, RIGHT, TOLERANCE
from .bounds import CORNERS, SPAN, enclose_blocks, read_bounds
from .statistics import Form

_LANE_BITS = LANES.bit_length() - 1
_LEAST_BOUNDED = 4 * BLOCK  # Bounds seldom rule out a node's first block, or its last.


class Scorer(Struct):
    """A `Scoring`, as compiled code reads it."""

    criterion: int
    constants: Floats
    is_bounded: bool  # the criterion is convex, in two statistics of which the first only grows
    both_grow: bool  # and so does the second
    weights: Floats
    means: Floats
    first_label: int
    floor: float
    noise: Floats
    full_search_levels: int
    dense: Form  # that of a histogram's rows


class Scanner(Struct):
    """One thread's room to run a criterion."""

    scorer: Scorer
    halt: Flags
    left: FloatTable  # a block's running sums, a row for each statistic
    scores: Floats
    gathered: FloatTable  # of that shape too, for what the sums are made from
    # The rows of this table, each with room for whole lanes, are named below.
    vectors: FloatTable
    starts: FloatTable  # the sums before each block of a span
    bounds: Floats


TOTAL = 0  # the sums over both sides
CARRY = 1  # those before the block
BEST_LEFT = 2  # those on the left of the best cut
SPARE = 3


def make_scanner(scorer: Scorer, halt: np.ndarray) -> Scanner:
    width = scorer.dense.width
    rows = aligned(np.zeros((2 * width + 3) * STRIDE + LANES), 2 * width + 3, STRIDE)
    return Scanner(
        scorer,
        halt,
        left=rows[1 : width + 1],
        scores=rows[0],
        gathered=rows[width + 1 :],
        vectors=np.zeros((SPARE + 2, width + LANES)),
        starts=np.zeros((SPAN + 1, 2)),
        bounds=np.empty(SPAN),
    )


@inlined
def dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for k in range(len(first)):
        total += first[k] * second[k]
    return total


@inlined
def score_cuts(scanner: Scanner, weight: float, count: int) -> None:
    """Score the first `count` columns of `scanner.left`, unless the fit has been abandoned."""
    scorer, left, count = scanner.scorer, scanner.left, 0 if scanner.halt[0] else count
    total = scanner.vectors[TOTAL][: len(left)]
    call_criterion(scorer.criterion, left, total, weight, scorer.constants, scanner.scores, count)


@helper
def mean_of(scanner: Scanner, sums: np.ndarray) -> float:
    """What decides which side is left, and the order of a factor's levels."""
    scorer = scanner.scorer
    if not scorer.first_label:
        weight = dot(scorer.weights, sums)
        return dot(scorer.means, sums) / weight if weight > 0 else 0.0
    width = len(scorer.weights)
    columns, labels = scanner.gathered, scanner.gathered[width]
    for k in range(width):
        store(columns, k * STRIDE, sums[k])
    total = scanner.vectors[TOTAL][:width]
    call_criterion(scorer.first_label, columns, total, 0.0, scorer.constants, labels, 1)
    return labels[0]


@helper
def lower_side(scanner: Scanner) -> int:
    """Where the rows summed in BEST_LEFT go: left if their mean is the lower, else right."""
    vectors = scanner.vectors
    for k in range(len(scanner.left)):
        vectors[SPARE, k] = vectors[TOTAL, k] - vectors[BEST_LEFT, k]
    mean, other = mean_of(scanner, vectors[BEST_LEFT]), mean_of(scanner, vectors[SPARE])
    return LEFT if other - mean > TOLERANCE * max(abs(mean), abs(other)) else RIGHT


@inlined
def steps_for(count: int) -> int:
    return (count + LANES - 1) >> _LANE_BITS


@inlined
def take_left_sums(scanner: Scanner, cut: int, steps: int) -> float:
    """Copy the sums of one of the block's cuts to BEST_LEFT. Returns its score."""
    lane = np.int64(np.uint32(cut) // np.uint32(steps))
    column = (cut - lane * steps) * LANES + lane
    for k in range(len(scanner.left)):
        scanner.vectors[BEST_LEFT, k] = scanner.left[k, column]
    return scanner.scores[column]


@inlined
def score_block(
    scanner: Scanner, form: Form, table: np.ndarray, order: np.ndarray, weight: float
) -> None:
    """Score the cut after each of up to BLOCK rows of `table`, and move the carry past them."""
    gathered, left, carry = scanner.gathered, scanner.left, scanner.vectors[CARRY]
    steps = steps_for(len(order))
    one_hot = form.one_hot
    is_even = form.is_even
    even = maximum(0.0, 0.0) + form.even_weight
    for column in range(table.shape[1] if one_hot else len(left) - is_even):
        for step in range(steps):
            values = gather_some(table, order, step, table.shape[1], column, steps)
            store(gathered, column * STRIDE + step * LANES, values)
    for k in range(len(left)):
        sums, row, source = maximum(0.0, 0.0), k * STRIDE, (1 if one_hot else k - is_even) * STRIDE
        is_constant = is_even and (one_hot or k == 0)
        for at in range(0, steps * LANES, LANES):
            values = even if is_constant else load(gathered, source + at)
            sums += where_equal(load(gathered, at), k, values) if one_hot else values
            store(left, row + at, sums)
        sums = carry[k] + sums_before(sums)
        for at in range(row, row + steps * LANES, LANES):
            store(left, at, sums + load(left, at))
        carry[k] = left[k, steps * LANES - 1]
    score_cuts(scanner, weight, steps * LANES)


@inlined
def first_best(scores: np.ndarray, first: int, last: int, spacing: int, best: float) -> int:
    """The first of the cuts from `first` to `last` that tie for the highest score, or NONE.

    It must beat `best` by more than a tie. Cuts lie `spacing` apart from one lane to the next.
    """
    size, advance = (spacing * LANES, 1) if spacing > 1 else (last + 1, LANES)
    cuts, tops = lane_numbers() * spacing, maximum(0.0, 0.0)
    for at in range(0, size, LANES):
        allowed = where_at_least((cuts - first) * (last - cuts), 0.0, load(scores, at))
        store(scores, at, allowed)
        tops, cuts = maximum(tops, allowed), cuts + advance
    bar = largest(tops) * (1 - TOLERANCE)
    if bar <= best or first > last:
        return NONE
    cuts, earliest = lane_numbers() * spacing, maximum(0.0, 0.0)
    for at in range(0, size, LANES):
        earliest = maximum(earliest, where_at_least(load(scores, at), bar, BLOCK - cuts))
        cuts += advance
    return BLOCK - int(largest(earliest))


@helper
def _bound_span(
    scanner: Scanner, form: Form, table: np.ndarray, order: np.ndarray, weight: float
) -> None:
    """Bound the full blocks that `order` starts with, from the sums in `scanner.starts[0]`."""
    blocks, total = min(len(order) // BLOCK, SPAN), scanner.vectors[TOTAL]
    slope = total[1] / total[0] if scanner.scorer.both_grow and total[0] > 0 else 0.0
    enclose_blocks(form, table, order[: blocks * BLOCK], slope, scanner.starts, scanner.left)
    score_cuts(scanner, weight, CORNERS * blocks)
    read_bounds(scanner.scores, scanner.starts, blocks, total[0], weight, scanner.bounds)


@helper
def best_cut(
    scanner: Scanner,
    form: Form,
    table: np.ndarray,
    order: np.ndarray,
    allowed: tuple[int, int],
    floor: float,
    values: np.ndarray,
    rows: np.ndarray,
) -> tuple[int, float]:
    """The best cut, as its place in `order`, and its score; or NONE if none beats `floor`.

    `allowed` gives the first and the last cut that may be tried. No cut may part equal `values`,
    unless those are empty. Reading them would miss the cache, so they are read only for a cut
    that would otherwise take the lead.
    """
    (first, last), best, winner, scores = allowed, floor, NONE, scanner.scores
    carry, starts = scanner.vectors[CARRY], scanner.starts
    weight = dot(scanner.scorer.weights, scanner.vectors[TOTAL])
    for k in range(0, len(scanner.left), LANES):
        store(carry, k, 0.0)
    for begin in range(0, last + 1 if first <= last else 0, BLOCK):
        if scanner.scorer.is_bounded and last > _LEAST_BOUNDED:
            block = begin // BLOCK % SPAN
            if block == 0:
                starts[0] = starts[SPAN] if begin else carry
                _bound_span(scanner, form, table, order[begin : last + 1], weight)
            if scanner.bounds[block] <= best:
                continue
            carry[0], carry[1] = starts[block, 0], starts[block, 1]
        count = min(BLOCK, last + 1 - begin)
        score_block(scanner, form, table, order[begin : begin + count], weight)
        steps, is_checked = steps_for(count), len(values) == 0
        while True:
            at = first_best(scores, first - begin, count - 1, steps, best)
            if at == NONE or is_checked or not is_tied(values, rows, order, begin + at):
                break
            for column in range(steps * LANES):
                cut = begin + (column & LANES - 1) * steps + (column >> _LANE_BITS)
                if scores[column] > best and is_tied(values, rows, order, cut):
                    scores[column] = 0.0
            is_checked = True
        if at != NONE:
            best, winner = take_left_sums(scanner, at, steps), begin + at
    return winner, best


@inlined
def is_tied(values: np.ndarray, rows: np.ndarray, order: np.ndarray, at: int) -> bool:
    """Whether the cut after `order[at]` would part equal values."""
    return values[rows[order[at]]] == values[rows[order[at + 1]]]


@inlined
def count_present(variable: Any, values: np.ndarray, rows: np.ndarray, order: np.ndarray) -> int:
    """How many of the sorted positions come before the missing values."""
    low, high = 0, len(order)
    while variable.has_missing and low < high:
        middle = (low + high) >> 1
        value = values[rows[order[middle]]]
        low, high = (middle + 1, high) if value == value else (low, middle)
    return high


def cut_between(low: float, high: float, is_ordered: int) -> float:
    """A cut with `low < cut <= high`: the midpoint, where floats have one."""
    middle = low / 2 + high / 2
    if is_ordered:
        return math.floor(middle) + 0.5  # A level equal to the midpoint goes with the lower ones.
    return middle if middle > low else high


compiled_cut_between: Any = inlined(cut_between)
