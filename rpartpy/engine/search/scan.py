"""The one scan: add up statistics along an order, and score every cut.

`stats` has a row for each position. A dense row holds the statistics themselves. A one-hot row
holds (k, value), and adds the value to statistic k alone, so classes cost two floats a row.
A packed row is one of two floats: the weight is left out, being the same for the whole node.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..simd.compilation import helper, inlined
from ..simd.criterion import BLOCK, STRIDE, call_criterion
from ..simd.lanes import lane_numbers, largest, maximum, sums_before, where_at_least, where_equal
from ..simd.memory import aligned_zeros, copy_word, load, store
from ..simd.vector import LANES
from ..tree import NONE, TOLERANCE
from .bounds import CORNERS, SPAN, box_blocks, read_bounds

_LANE_BITS = LANES.bit_length() - 1
_LEAST_BOUNDED = 4 * BLOCK  # In a smaller node, the boxes are too wide to rule much out.


class Scanner(NamedTuple):
    """A criterion, and one thread's room to run it."""

    criterion: int
    is_bounded: bool  # the criterion is convex, in two statistics of which the first only grows
    parms: np.ndarray
    gathered: np.ndarray  # a block's rows of statistics, transposed
    left: np.ndarray  # their running sums
    scores: np.ndarray
    carry: np.ndarray  # the sums before the block
    total: np.ndarray
    best_left: np.ndarray
    starts: np.ndarray  # the sums before each block of a span
    bounds: np.ndarray
    halt: np.ndarray


def make_scanner(
    criterion: int, is_convex: bool, parms: np.ndarray, width: int, halt: np.ndarray
) -> Scanner:
    rows = aligned_zeros(2 * width + 3, STRIDE)
    return Scanner(
        criterion,
        is_bounded=is_convex and width == 2,
        parms=parms,
        gathered=rows[width + 1 :],
        left=rows[1 : width + 1],
        scores=rows[0],
        carry=np.zeros(width),
        total=np.zeros(width),
        best_left=np.zeros(width),
        starts=np.zeros((SPAN + 1, 2)),
        bounds=np.empty(SPAN),
        halt=halt,
    )


@inlined
def add_row(stats: np.ndarray, one_hot: bool, position: int, sums: np.ndarray) -> None:
    if one_hot:
        sums[np.uint32(stats[position, 0])] += stats[position, 1]
    else:
        for k in range(stats.shape[1]):
            sums[k] += stats[position, k]


@inlined
def score_cuts(scanner: Scanner, weight: float, count: int) -> None:
    """Score the first `count` columns of `scanner.left`, unless the fit has been abandoned."""
    count = 0 if scanner.halt[0] else count
    left, total, scores = scanner.left, scanner.total, scanner.scores
    call_criterion(scanner.criterion, left, total, weight, scanner.parms, scores, count)


@inlined
def pack_if_even(
    stats: np.ndarray, one_hot: bool, start: int, stop: int, packed: np.ndarray
) -> bool:
    """Where a node's rows weigh the same, keep only the other float of each, and say so."""
    weight, other = int(one_hot), 1 - int(one_hot)
    own, own_packed, is_even = stats[start:stop], packed[start:stop], stats.shape[1] == 2
    for position in range(len(own) if is_even else 0):
        is_even &= own[position, weight] == own[0, weight]
        own_packed[position, 0] = own[position, other]
    return is_even


@inlined
def spread_weight(scanner: Scanner, one_hot: bool, weight: float) -> None:
    """Put in its place the weight that packed rows leave out."""
    for at in range(0, BLOCK, LANES):
        store(scanner.gathered, int(one_hot) * STRIDE + at, weight)


@inlined
def steps_for(count: int) -> int:
    return (count + LANES - 1) >> _LANE_BITS


@inlined
def column_of(cut: int, steps: int) -> int:
    """Where a block keeps a cut's sums and score."""
    lane = np.uint32(cut) // np.uint32(steps)
    return int((cut - lane * steps) * LANES + lane)


@inlined
def score_block(
    scanner: Scanner, stats: np.ndarray, one_hot: bool, order: np.ndarray, weight: float
) -> None:
    """Score the cut after each of up to BLOCK positions, and move the carry past them.

    Each lane takes its own run of the positions, so running sums never cross between lanes.
    """
    gathered, left, steps = scanner.gathered, scanner.left, steps_for(len(order))
    size, last = steps * LANES, len(order) - 1
    varying = int(stats.shape[1] == 1 and not one_hot)  # the first statistic that is gathered
    if stats.shape[1] == 1:
        for step in range(steps):
            for lane in range(LANES):
                position = order[np.uintp(min(lane * steps + step, last))]
                copy_word(stats, position, gathered, varying * STRIDE + step * LANES + lane)
    else:
        for k in range(stats.shape[1] if one_hot else len(left)):
            for step in range(steps):
                for lane in range(LANES):
                    position = order[np.uintp(min(lane * steps + step, last))] * stats.shape[1]
                    copy_word(stats, position + k, gathered, k * STRIDE + step * LANES + lane)
    for k in range(len(left)):
        sums, row = maximum(0.0, 0.0), k * STRIDE
        if one_hot:
            for at in range(0, size, LANES):
                sums += where_equal(load(gathered, at), k, load(gathered, STRIDE + at))
            sums = scanner.carry[k] + sums_before(sums)
            for at in range(0, size, LANES):
                sums += where_equal(load(gathered, at), k, load(gathered, STRIDE + at))
                store(left, row + at, sums)
        else:
            for at in range(0, size if k >= varying else 0, LANES):
                sums += load(gathered, row + at)
            sums = scanner.carry[k] + sums_before(
                sums if k >= varying else load(gathered, 0) * steps
            )
            for at in range(0, size, LANES):
                sums += load(gathered, row + at)
                store(left, row + at, sums)
    score_cuts(scanner, weight, size)
    for k in range(len(left)):
        scanner.carry[k] = left[k, size - 1]


@inlined
def first_best(scores: np.ndarray, first: int, last: int, spacing: int, best: float) -> int:
    """The first of the cuts from `first` to `last` that tie for the highest score.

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


@inlined
def _bound_span(
    scanner: Scanner, stats: np.ndarray, one_hot: bool, order: np.ndarray, weight: float
) -> None:
    """Bound the full blocks that `order` starts with, from the sums in `scanner.starts[0]`."""
    blocks, even_weight = min(len(order) // BLOCK, SPAN), scanner.gathered[int(one_hot), 0]
    box_blocks(stats, one_hot, even_weight, order, blocks, scanner.starts, scanner.left)
    score_cuts(scanner, weight, CORNERS * blocks)
    read_bounds(scanner.scores, scanner.starts, blocks, scanner.total[0], weight, scanner.bounds)


@helper
def best_cut(
    scanner: Scanner,
    stats: np.ndarray,
    one_hot: bool,
    order: np.ndarray,
    first: int,
    last: int,
    weight: float,
    floor: float,
    values: np.ndarray,
    rows: np.ndarray,
) -> tuple[int, float]:
    """The best of the cuts after `order[first]` to `order[last]`, if it scores above `floor`.

    No cut may part equal `values`, unless those are empty. Reading them would miss the cache,
    so they are read only for a cut that would otherwise take the lead.
    """
    best, winner, scores = floor, NONE, scanner.scores
    for k in range(len(scanner.carry)):
        scanner.carry[k] = 0.0
    for begin in range(0, last + 1 if first <= last else 0, BLOCK):
        if scanner.is_bounded and last > _LEAST_BOUNDED:
            block, starts = begin // BLOCK % SPAN, scanner.starts
            if block == 0:
                for k in range(2):
                    starts[0, k] = starts[SPAN, k] if begin else 0.0
                _bound_span(scanner, stats, one_hot, order[begin : last + 1], weight)
            if scanner.bounds[block] <= best:
                continue
            scanner.carry[0], scanner.carry[1] = starts[block, 0], starts[block, 1]
        count = min(BLOCK, last + 1 - begin)
        score_block(scanner, stats, one_hot, order[begin : begin + count], weight)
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
            column = column_of(at, steps)
            best, winner = scores[column], begin + at
            for k in range(len(scanner.best_left)):
                scanner.best_left[k] = scanner.left[k, column]
    return winner, best


@inlined
def is_tied(values: np.ndarray, rows: np.ndarray, order: np.ndarray, at: int) -> bool:
    return values[rows[order[at]]] == values[rows[order[at + 1]]]


def cut_between(low: float, high: float, is_ordered: bool) -> float:
    """A cut with `low < cut <= high`: the midpoint, where floats have one."""
    middle = low / 2 + high / 2
    if is_ordered:
        return math.floor(middle) + 0.5  # A level equal to the midpoint goes with the lower ones.
    return middle if middle > low else high


compiled_cut_between: Any = inlined(cut_between)
