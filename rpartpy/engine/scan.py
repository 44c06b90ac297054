"""The one scan: add up statistics along an order, and score every cut.

`stats` has a row for each position. A dense row holds the statistics themselves. A one-hot row
holds (k, value), and adds the value to statistic k alone, so classes cost two floats a row.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .compilation import helper, inlined
from .criterion import BLOCK, STRIDE, call_criterion
from .lanes import largest, load, maximum, repeat_last, running_sum, store, where_equal
from .tree import NONE, TOLERANCE
from .vector import LANES


class Scanner(NamedTuple):
    """A criterion, and one thread's room to run it."""

    criterion: int
    parms: np.ndarray
    gathered: np.ndarray  # a block's rows of statistics, transposed
    left: np.ndarray  # their running sums
    scores: np.ndarray
    carry: np.ndarray  # the sums before the block
    total: np.ndarray
    best_left: np.ndarray


def make_scanner(criterion: int, parms: np.ndarray, width: int) -> Scanner:
    room = np.zeros((2 * width + 3) * STRIDE + LANES)
    # Loads that straddle cache lines take twice as long.
    start = -room.__array_interface__["data"][0] // 8 % LANES
    rows = room[start : start - LANES].reshape(-1, STRIDE)
    sums = np.zeros((3, width))
    return Scanner(criterion, parms, rows[width + 1 :], rows[1 : width + 1], rows[0], *sums)


@inlined
def add_row(stats: np.ndarray, one_hot: bool, position: int, sums: np.ndarray) -> None:
    if one_hot:
        sums[np.uint32(stats[position, 0])] += stats[position, 1]
    else:
        for k in range(stats.shape[1]):
            sums[k] += stats[position, k]


@inlined
def score_cuts(scanner: Scanner, weight: float, count: int) -> None:
    """Score the first `count` columns of `scanner.left`."""
    left, total, scores = scanner.left, scanner.total, scanner.scores
    call_criterion(scanner.criterion, left, total, weight, scanner.parms, scores, count)


@inlined
def score_block(
    scanner: Scanner, stats: np.ndarray, one_hot: bool, order: np.ndarray, weight: float
) -> None:
    """Score the cut after each of up to BLOCK positions, and move the carry past them."""
    gathered, left, count = scanner.gathered, scanner.left, len(order)
    if stats.shape[1] == 2:
        for j in range(count):
            gathered[0, j], gathered[1, j] = stats[order[j], 0], stats[order[j], 1]
    else:
        for k in range(len(left)):
            for j in range(count):
                gathered[k, j] = stats[order[j], k]
    for k in range(len(left)):
        carry = scanner.carry[k]
        for j in range(0, count, LANES):
            if one_hot:
                values = where_equal(load(gathered, j), k, load(gathered, STRIDE + j))
            else:
                values = load(gathered, k * STRIDE + j)
            sums = running_sum(values)
            store(left, k * STRIDE + j, carry + sums)
            carry = carry + repeat_last(sums)
    for k in range(len(left)):
        scanner.carry[k] = left[k, count - 1]
    score_cuts(scanner, weight, count)


@inlined
def first_best(scores: np.ndarray, count: int, best: float) -> int:
    """The first of the highest scores, if they beat `best` by more than a tie."""
    store(scores, count, 0.0)
    tops = maximum(0.0, 0.0)
    for j in range(0, count, LANES):
        tops = maximum(tops, load(scores, j))
    bar = largest(tops) * (1 - TOLERANCE)
    if bar <= best:
        return NONE
    at = 0
    while not scores[at] >= bar:
        at += 1
    return at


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
        count = min(BLOCK, last + 1 - begin)
        score_block(scanner, stats, one_hot, order[begin : begin + count], weight)
        for j in range(min(first - begin, count)):
            scores[j] = 0.0
        at = first_best(scores, count, best)
        if at != NONE and len(values) and _is_tied(values, rows, order, begin + at):
            for j in range(count):
                if scores[j] > best and _is_tied(values, rows, order, begin + j):
                    scores[j] = 0.0
            at = first_best(scores, count, best)
        if at != NONE:
            best, winner = scores[at], begin + at
            for k in range(len(scanner.best_left)):
                scanner.best_left[k] = scanner.left[k, at]
    return winner, best


@inlined
def _is_tied(values: np.ndarray, rows: np.ndarray, order: np.ndarray, at: int) -> bool:
    return values[rows[order[at]]] == values[rows[order[at + 1]]]


def cut_between(low: float, high: float, is_ordered: bool) -> float:
    """A cut with `low < cut <= high`: the midpoint, where floats have one."""
    middle = low / 2 + high / 2
    if is_ordered:
        return math.floor(middle) + 0.5  # A level equal to the midpoint goes with the lower ones.
    return middle if middle > low else high


compiled_cut_between: Any = inlined(cut_between)
