"""The best way to part a factor's levels in two, given each level's sums."""

from typing import NamedTuple

import numpy as np

from ..simd.compilation import helper, inlined
from ..simd.criterion import BLOCK, STRIDE, call_criterion
from ..simd.memory import load, store
from ..simd.vector import LANES
from ..sorting import sort_by_key
from ..tree import LEFT, NONE, RIGHT, TOLERANCE
from .groups import Groups, cuts_allowed
from .scan import Scanner, best_cut, first_best, score_cuts

MOST_LEVELS_TRIED_IN_FULL = 20
_BLOCK_BITS = BLOCK.bit_length() - 1
_POWER_STEPS = 12
_MOST_MOVES, _MOST_MOVES_SCORED = 64, 1 << 18


class SubsetSettings(NamedTuple):
    """How to read a method's sums, and one thread's room for the search of subsets."""

    one_hot: bool
    minbucket: int
    full_search_levels: int  # 0 where the order of the levels' means holds the best split
    floor: float
    noise: np.ndarray  # a gain of at most floor + noise . sums is rounding error
    weights: np.ndarray  # weights . sums is a side's weight
    means: np.ndarray  # means . sums, over its weight, is its mean
    sides: np.ndarray
    first_label: int
    labelled: np.ndarray  # sums by column, to be labelled
    labels: np.ndarray


@inlined
def dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for k in range(len(first)):
        total += first[k] * second[k]
    return total


@helper
def _mean_of(scanner: Scanner, settings: SubsetSettings, sums: np.ndarray) -> float:
    if not settings.first_label:
        weight = dot(settings.weights, sums)
        return dot(settings.means, sums) / weight if weight > 0 else 0.0
    for k in range(len(sums)):
        store(settings.labelled, k * STRIDE, sums[k])
    labelled, labels = settings.labelled, settings.labels
    call_criterion(settings.first_label, labelled, scanner.total, 0.0, scanner.parms, labels, 1)
    return labels[0]


@inlined
def lower_side(scanner: Scanner, settings: SubsetSettings) -> int:
    """Where the rows summed in `best_left` go: left if their mean is the lower, else right."""
    sums = scanner.best_left
    mean = _mean_of(scanner, settings, sums)
    for k in range(len(sums)):
        sums[k] = scanner.total[k] - sums[k]
    other = _mean_of(scanner, settings, sums)
    return LEFT if other - mean > TOLERANCE * max(abs(mean), abs(other)) else RIGHT


@inlined
def order_by_mean(scanner: Scanner, settings: SubsetSettings, groups: Groups, count: int) -> None:
    for group in range(count):
        groups.keys[group] = _mean_of(scanner, settings, groups.sums[group])
    _order_by_keys(groups.keys[:count], groups.order[:count])


@helper
def _order_by_keys(keys: np.ndarray, order: np.ndarray) -> None:
    """Keys are rounded first, so that the order of the rows cannot decide between tied levels."""
    scale = 0.0
    for group in range(len(keys)):
        scale = max(scale, abs(keys[group]))
    for group in range(len(keys) if scale else 0):
        keys[group] = np.rint(keys[group] / scale / TOLERANCE)
    sort_by_key(keys, order)


@helper
def best_subset(
    scanner: Scanner,
    settings: SubsetSettings,
    groups: Groups,
    axes: np.ndarray | None,
    count: int,
    size: int,
    floor: float,
) -> float:
    """Fill `groups.sides` with the best parting, and return its score, or 0 if there is none.

    `axes` is room for the search of many levels. Where it is None, that is not even compiled.
    """
    weight, best = dot(settings.weights, scanner.total), floor
    if count <= settings.full_search_levels:
        best = _try_all(scanner, settings, groups, count, size, weight, floor)
    else:
        for start in range(1 + (settings.full_search_levels > 0)):
            if axes is not None and start:
                heft = size if settings.first_label else weight
                _order_by_principal_axis(scanner, settings, groups, axes, count, heft)
            else:
                order_by_mean(scanner, settings, groups, count)
            first, last = cuts_allowed(groups, count, settings.minbucket)
            order, dense, unchecked = groups.order[:count], np.bool_(False), groups.keys[:0]
            at, score = best_cut(
                scanner, groups.sums, dense, order, first, last, weight, floor, unchecked, order
            )
            for place in range(count):
                settings.sides[order[place]] = LEFT if place <= at else RIGHT
            if axes is not None and at != NONE:
                score = _move_singly(scanner, settings, groups, count, size, weight, score)
            if at != NONE and score * (1 - TOLERANCE) > best:
                best = score
                for group in range(count):
                    groups.sides[group] = settings.sides[group]
    if best == floor:
        return 0.0
    _sum_left(groups, groups.sides[:count], scanner.best_left)
    flip = lower_side(scanner, settings)
    for group in range(count):
        groups.sides[group] ^= flip
    return best


@inlined
def _sum_left(groups: Groups, sides: np.ndarray, sums: np.ndarray) -> int:
    size = 0
    for k in range(len(sums)):
        sums[k] = 0.0
    for group in range(len(sides)):
        if sides[group] == LEFT:
            size += groups.sizes[group]
            for k in range(len(sums)):
                sums[k] += groups.sums[group, k]
    return size


@inlined
def _try_all(
    scanner: Scanner,
    settings: SubsetSettings,
    groups: Groups,
    count: int,
    size: int,
    weight: float,
    floor: float,
) -> float:
    """Subsets are bit masks, and the last level stays right.

    The sums of the low bits' subsets are tabled once; each setting of the high bits adds its own
    sum to that table, which makes a block.
    """
    low_bits, table, sizes = min(count - 1, _BLOCK_BITS), scanner.gathered, groups.keys
    block, best, winner, sides = 1 << low_bits, floor, 0, groups.sides[:count]
    sizes[0] = 0
    for k in range(len(scanner.total)):
        table[k, 0] = 0.0
    for bit in range(low_bits):
        for mask in range(1 << bit):
            sizes[mask + (1 << bit)] = sizes[mask] + groups.sizes[bit]
            for k in range(len(scanner.total)):
                table[k, mask + (1 << bit)] = table[k, mask] + groups.sums[bit, k]
    for high in range(0, 1 << (count - 1), block):
        for group in range(count):
            sides[group] = LEFT if high >> group & 1 else RIGHT
        taken = _sum_left(groups, sides, scanner.carry)
        for k in range(len(scanner.total)):
            for at in range(k * STRIDE, k * STRIDE + block, LANES):
                store(scanner.left, at, scanner.carry[k] + load(table, at))
        score_cuts(scanner, weight, block)
        least, most = settings.minbucket - taken, size - settings.minbucket - taken
        for mask in range(block if least > 0 or most < sizes[block - 1] else 0):
            if not least <= sizes[mask] <= most:
                scanner.scores[mask] = 0.0
        at = first_best(scanner.scores, np.intp(0), block - 1, np.intp(1), best)
        if at != NONE:
            best, winner = scanner.scores[at], high + at
    for group in range(count):
        sides[group] = LEFT if winner >> group & 1 else RIGHT
    return best


@inlined
def _order_by_principal_axis(
    scanner: Scanner,
    settings: SubsetSettings,
    groups: Groups,
    axes: np.ndarray,
    count: int,
    weight: float,
) -> None:
    """Order the levels along the first principal component of their shares, by power iteration."""
    axis, pulled, total = axes[0], axes[1], scanner.total
    for k in range(len(axis)):
        axis[k] = 1 / (k + 1.5)  # Any start will do that the data are unlikely to be square to.
    for _ in range(_POWER_STEPS):
        centre, length = dot(axis, total) / weight, 0.0
        for k in range(len(axis)):
            pulled[k] = 0.0
        for group in range(count):
            sums = groups.sums[group]
            own_weight = (
                groups.sizes[group] if settings.first_label else dot(settings.weights, sums)
            )
            groups.keys[group] = dot(axis, sums) / own_weight - centre if own_weight > 0 else 0.0
            for k in range(len(axis)):
                pulled[k] += groups.keys[group] * sums[k]
        for k in range(len(axis)):
            length = max(length, abs(pulled[k]))
        for k in range(len(axis) if length else 0):
            axis[k] = pulled[k] / length
    _order_by_keys(groups.keys[:count], groups.order[:count])


@inlined
def _move_singly(
    scanner: Scanner,
    settings: SubsetSettings,
    groups: Groups,
    count: int,
    size: int,
    weight: float,
    best: float,
) -> float:
    """Move across whichever level helps most, until none does."""
    sides, scores = settings.sides[:count], scanner.scores
    for _ in range(min(_MOST_MOVES, 1 + _MOST_MOVES_SCORED // count)):
        taken, mover = _sum_left(groups, sides, scanner.carry), NONE
        for begin in range(0, count, BLOCK):
            block = min(BLOCK, count - begin)
            for j in range(block):
                sign = -1.0 if sides[begin + j] == LEFT else 1.0
                groups.keys[j] = taken + sign * groups.sizes[begin + j]
                for k in range(len(scanner.total)):
                    scanner.left[k, j] = scanner.carry[k] + sign * groups.sums[begin + j, k]
            score_cuts(scanner, weight, block)
            for j in range(block):
                if not settings.minbucket <= groups.keys[j] <= size - settings.minbucket:
                    scores[j] = 0.0
            at = first_best(scores, np.intp(0), block - 1, np.intp(1), best)
            if at != NONE:
                best, mover = scores[at], begin + at
        if mover == NONE:
            break
        sides[mover] ^= 1
    return best
