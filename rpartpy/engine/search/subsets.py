"""The best way to part a factor's levels in two, given each level's sums.

Throughout, `sums` is the factor's histogram, and `bins` lists its groups: the levels present.
"""

import numpy as np

from ..._jit.compilation import helper, inlined
from ..._jit.criterion import BLOCK, STRIDE
from ..._jit.lanes import in_lane, maximum, where_at_least
from ..._jit.memory import load, store
from ..._jit.structs import Bytes, Indexes, Struct
from ..._jit.vector import LANES
from ..sorting import sort_by_key
from ..tree import LEFT, NONE, RIGHT, TOLERANCE
from .groups import Groups, cuts_allowed
from .scan import (
    BEST_LEFT,
    CARRY,
    SPARE,
    TOTAL,
    Scanner,
    best_cut,
    dot,
    first_best,
    lower_side,
    mean_of,
    score_cuts,
)

MOST_LEVELS_TRIED_IN_FULL = 20
_BLOCK_BITS = BLOCK.bit_length() - 1
_MOST_RANKED = 128
_POWER_STEPS = 12
_MOST_MOVES, _MOST_MOVES_SCORED = 64, 1 << 18


class Subsets(Struct):
    """One thread's room to search a predictor."""

    scanner: Scanner
    groups: Groups
    minbucket: int
    ranking: Indexes  # of the groups, by their keys
    order: Indexes  # their bins, in that order
    trial: Bytes  # their sides, in the parting that is being tried


def make_subsets(scanner: Scanner, groups: Groups, minbucket: int) -> Subsets:
    most = len(groups.sides)
    ranking, order = np.empty(most, np.uint32), np.empty(most, np.uint32)
    return Subsets(scanner, groups, minbucket, ranking, order, np.empty(most, np.uint8))


@helper
def order_by_mean(room: Subsets, sums: np.ndarray, bins: np.ndarray) -> None:
    for group in range(len(bins)):
        room.groups.keys[group] = mean_of(room.scanner, sums[bins[group]])
    _order_by_keys(room, bins)


@helper
def _order_by_keys(room: Subsets, bins: np.ndarray) -> None:
    """Keys are rounded first, so that the order of the rows cannot decide between tied levels."""
    keys, ranking, scale = room.groups.keys, room.ranking[: len(bins)], 0.0
    for group in range(len(bins)):
        ranking[group], scale = group, max(scale, abs(keys[group]))
    for group in range(len(bins) if scale else 0):
        keys[group] = np.rint(keys[group] / scale / TOLERANCE)
    if len(bins) > _MOST_RANKED:
        sort_by_key(keys, ranking)
    else:
        _rank_by_counting(keys[: len(bins)], ranking)
    for rank in range(len(bins)):
        room.order[rank] = bins[ranking[rank]]


@inlined
def _rank_by_counting(keys: np.ndarray, ranking: np.ndarray) -> None:
    """Sort a few whole numbers, which it overwrites, without a branch to mispredict."""
    for group in range(len(keys)):
        keys[group] = keys[group] * _MOST_RANKED + group  # Now no two are equal.
    for first in range(0, len(keys), LANES):
        own, ranks = load(keys, first), maximum(0.0, 0.0)
        for other in range(len(keys)):
            ranks += where_at_least(own, keys[other] + 1, 1.0)
        for group in range(first, min(first + LANES, len(keys))):
            ranking[int(in_lane(ranks, group - first))] = group


@helper
def best_subset(
    room: Subsets, sums: np.ndarray, bins: np.ndarray, floor: float, many_levels: bool | None
) -> float:
    """Fill `groups.sides` with the best parting, and return its score, or 0 if there is none.

    `many_levels` is None unless some node may need the approximate search of too many levels to
    try in full. That search is then not even compiled.
    """
    scanner, sides, count, best = room.scanner, room.groups.sides[: len(bins)], len(bins), floor
    order, unchecked = room.order[:count], room.groups.keys[:0]
    if count <= scanner.scorer.full_search_levels:
        best = _try_all(room, sums, bins, floor)
    else:
        for start in range(1 + (scanner.scorer.full_search_levels > 0)):
            if many_levels is not None and start:
                _order_by_principal_axis(room, sums, bins)
            else:
                order_by_mean(room, sums, bins)
            allowed, form = cuts_allowed(sums, order, room.minbucket), scanner.scorer.dense
            at, score = best_cut(scanner, form, sums, order, allowed, floor, unchecked, order)
            if at == NONE:
                continue
            for rank in range(count):
                room.trial[room.ranking[rank]] = LEFT if rank <= at else RIGHT
            if many_levels is not None:
                score = _move_singly(room, sums, bins, score)
            if score * (1 - TOLERANCE) > best:
                best, sides[:] = score, room.trial
    if best == floor:
        return 0.0
    _sum_left(sums, bins, sides, scanner.vectors[BEST_LEFT])
    flip = lower_side(scanner)
    for group in range(count):
        sides[group] ^= flip
    return best


@helper
def _sum_left(sums: np.ndarray, bins: np.ndarray, sides: np.ndarray, left: np.ndarray) -> float:
    """Sum the groups that go left. Returns their rows."""
    left[:] = 0
    for group in range(len(bins)):
        for k in range(sums.shape[1] if sides[group] == LEFT else 0):
            left[k] += sums[bins[group], k]
    return left[sums.shape[1] - 1]


@helper
def _try_all(room: Subsets, sums: np.ndarray, bins: np.ndarray, floor: float) -> float:
    """Try every subset. Subsets are bit masks, and the last level stays right.

    The sums of the low bits' subsets are tabled once; each setting of the high bits adds its own
    sum to that table, which makes a block.
    """
    scanner, count, counts = room.scanner, len(bins), sums.shape[1] - 1
    table, width, sides = scanner.gathered, len(scanner.left), room.groups.sides
    total, carry, sizes = scanner.vectors[TOTAL], scanner.vectors[CARRY], table[width]
    low_bits, weight = min(count - 1, _BLOCK_BITS), dot(scanner.scorer.weights, total)
    block, best, winner = 1 << low_bits, floor, 0
    for k in range(width + 1):
        table[k, 0] = 0.0
        for bit in range(low_bits):
            addend = sums[bins[bit], k if k < width else counts]
            for mask in range(1 << bit):
                table[k, mask + (1 << bit)] = table[k, mask] + addend
    for high in range(0, 1 << (count - 1), block):
        for group in range(count):
            sides[group] = LEFT if high >> group & 1 else RIGHT
        taken = _sum_left(sums, bins, sides, carry)
        for k in range(width):
            for at in range(k * STRIDE, k * STRIDE + block, LANES):
                store(scanner.left, at, carry[k] + load(table, at))
        score_cuts(scanner, weight, block)
        least, most = room.minbucket - taken, total[counts] - room.minbucket - taken
        for mask in range(block if least > 0 or most < sizes[block - 1] else 0):
            if not least <= sizes[mask] <= most:
                scanner.scores[mask] = 0.0
        at = first_best(scanner.scores, np.int64(0), block - 1, np.int64(1), best)
        if at != NONE:
            best, winner = scanner.scores[at], high + at
    for group in range(count):
        sides[group] = LEFT if winner >> group & 1 else RIGHT
    return best


@inlined
def _heft(scanner: Scanner, sums: np.ndarray, counts: int) -> float:
    """A group's weight, or its number of rows where the method's sums do not say."""
    return sums[counts] if scanner.scorer.first_label else dot(scanner.scorer.weights, sums)


@inlined
def _order_by_principal_axis(room: Subsets, sums: np.ndarray, bins: np.ndarray) -> None:
    """Order the levels along the first principal component of their shares, by power iteration."""
    scanner, keys, counts = room.scanner, room.groups.keys, sums.shape[1] - 1
    axis, pulled = scanner.vectors[SPARE][: len(scanner.left)], scanner.vectors[SPARE + 1]
    total = scanner.vectors[TOTAL]
    for k in range(len(axis)):
        axis[k] = 1 / (k + 1.5)  # Any start will do that the data are unlikely to be square to.
    for _ in range(_POWER_STEPS):
        centre, length = dot(axis, total) / _heft(scanner, total, counts), 0.0
        pulled[:] = 0
        for group in range(len(bins)):
            own = sums[bins[group]]
            weight = _heft(scanner, own, counts)
            keys[group] = dot(axis, own) / weight - centre if weight > 0 else 0.0
            for k in range(len(axis)):
                pulled[k] += keys[group] * own[k]
        for k in range(len(axis)):
            length = max(length, abs(pulled[k]))
        for k in range(len(axis) if length else 0):
            axis[k] = pulled[k] / length
    _order_by_keys(room, bins)


@inlined
def _move_singly(room: Subsets, sums: np.ndarray, bins: np.ndarray, best: float) -> float:
    """Move across whichever level of the trial helps most, until none does. Returns the score."""
    scanner, sides, count, counts = room.scanner, room.trial, len(bins), sums.shape[1] - 1
    total, carry, scores = scanner.vectors[TOTAL], scanner.vectors[CARRY], scanner.scores
    weight, sizes = dot(scanner.scorer.weights, total), room.groups.keys
    for _ in range(min(_MOST_MOVES, 1 + _MOST_MOVES_SCORED // count)):
        taken, mover = _sum_left(sums, bins, sides, carry), NONE
        for begin in range(0, count, BLOCK):
            block = min(BLOCK, count - begin)
            for j in range(block):
                own, sign = sums[bins[begin + j]], -1.0 if sides[begin + j] == LEFT else 1.0
                sizes[j] = taken + sign * own[counts]
                for k in range(len(scanner.left)):
                    scanner.left[k, j] = carry[k] + sign * own[k]
            score_cuts(scanner, weight, block)
            for j in range(block):
                if not room.minbucket <= sizes[j] <= total[counts] - room.minbucket:
                    scores[j] = 0.0
            at = first_best(scores, np.int64(0), block - 1, np.int64(1), best)
            if at != NONE:
                best, mover = scores[at], begin + at
        if mover == NONE:
            break
        sides[mover] ^= 1
    return best
