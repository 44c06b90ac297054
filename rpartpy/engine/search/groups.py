"""Histograms: a node's statistics, summed over each bin of a binned predictor.

A histogram has a row for each bin, which holds the sums and, in its last column, the number of
rows. A bin that holds any row is a group. Several predictors are filled in one pass, as a chunk.
"""

from typing import Annotated, Any

import numpy as np

from ..._jit.compilation import helper, inlined
from ..._jit.lanes import Lanes, lane_numbers, maximum, where_equal
from ..._jit.memory import aligned, load, load_four, lowest_bit, store, store_four
from ..._jit.structs import Bytes, Floats, FloatTable, Indexes, Integers, Struct
from ..._jit.vector import LANES
from ..columns import Columns
from ..tree import NONE
from .statistics import Statistics, make_reader, read_four_rows

STEP = 4  # A histogram's columns come in multiples of this many.
_CHUNK = 16
_FLOATS_PER_CHUNK = 1 << 14
_MEMBER = np.dtype([("first_code", "i8"), ("first_bin", "i8"), ("slot", "i8")])


class Groups(Struct):
    """One thread's room to make groups and to put them in order."""

    columns: Columns
    scratch: FloatTable  # a chunk's histogram; all zeros between uses
    members: Annotated[np.ndarray, _MEMBER, 1]  # the chunk's predictors
    marks: Integers  # a bit for each bin; all zeros between uses
    bins: Indexes  # those of one predictor's groups, ascending
    sides: Bytes  # by group
    keys: Floats  # by group, for the caller's use


def columns_for(width: int) -> int:
    """How many columns a histogram of so many statistics has."""
    return STEP if width < STEP else (width + LANES) // LANES * LANES


def make_groups(columns: Columns, width: int, least: int = 0) -> Groups:
    most, stride = max(columns.most_bins, least), columns_for(width)
    bins = max(columns.most_bins, min(_FLOATS_PER_CHUNK // stride, len(columns.bin_values)))
    return Groups(
        columns,
        scratch=aligned(np.zeros(bins * stride + LANES), bins, stride),
        members=np.empty(_CHUNK, _MEMBER),
        marks=np.zeros(most // 64 + 1, np.int64),
        bins=np.empty(most + 1, np.uint32),
        sides=np.empty(most, np.uint8),
        keys=np.empty(most + LANES),
    )


@inlined
def next_chunk(
    groups: Groups, candidates: np.ndarray, slot: int, step: int, is_kept: bool, in_place: bool
) -> tuple[int, int]:
    """List as members the next binned predictors among `candidates[slot::step]`.

    It takes either those that kept histograms cover or the others. `in_place` places them as in a
    kept histogram, and not in the scratch. Returns their number, and the slot to go on from.
    """
    columns, count, used = groups.columns, 0, 0
    while slot < len(candidates) and count < _CHUNK:
        var = candidates[slot].var
        variable, member = columns.variables[var], groups.members[count]
        if variable.bins and (variable.first_bin != NONE) == is_kept:
            if used + variable.bins > len(groups.scratch):
                break
            member.first_code, member.slot = var * columns.encoded.shape[1], slot
            member.first_bin = variable.first_bin if in_place else used
            count, used = count + 1, used + variable.bins
        slot += step
    return count, slot


@helper
def add_rows(
    groups: Groups,
    count: int,
    histogram: np.ndarray,
    stats: Statistics,
    rows: np.ndarray,
    start: int,
    sign: float,
) -> None:
    """Add rows to the bins of the first `count` members, or with a sign of -1 take them away.

    The rows' statistics are those from position `start` on.
    """
    form, values, weights = stats.form, stats.values[start:], stats.weights
    members, codes, stride = groups.members[:count], groups.columns.encoded.flat, histogram.shape[1]
    if form.one_hot and stride > LANES:
        for at in range(len(rows)):
            row, k = rows[at], int(values[at, 0])
            value = sign * (form.even_weight if form.is_even else values[at, 1])
            for member in range(0 if len(weights) and weights[row] == 0 else count):
                code = members[member].first_bin + codes[members[member].first_code + row]
                histogram[code, k] += value
                histogram[code, stride - 1] += sign
        return
    for first in range(0, stride, LANES):
        counter, reader = (
            where_equal(lane_numbers() + first, stride - 1, 1.0),
            make_reader(form, first),
        )
        # Four rows go together, so that the reads of their bins do not wait for one another.
        for at in range(0, len(rows), 4):
            places, signs = (at, at + 1, at + 2, at + 3), (sign, sign, sign, sign)
            if at + 4 > len(rows) or len(weights):
                places, signs = _pad_four(rows, weights, at, sign)
            a, b, c, d = rows[places[0]], rows[places[1]], rows[places[2]], rows[places[3]]
            from_a, from_b, from_c, from_d = read_four_rows(reader, values, places)
            addends = (
                (from_a + counter) * signs[0],
                (from_b + counter) * signs[1],
                (from_c + counter) * signs[2],
                (from_d + counter) * signs[3],
            )
            if stride == STEP:  # Two calls, so that each is compiled for its own case.
                _add_four(members, codes, (a, b, c, d), addends, histogram.flat, np.int64(STEP))
            else:
                _add_four(members, codes, (a, b, c, d), addends, histogram.flat[first:], stride)


@inlined
def _pad_four(rows: np.ndarray, weights: np.ndarray, at: int, sign: float) -> Any:
    """Four places, and their signs: 0 for a row that weighs nothing, or lies past the last."""
    a, b, c, d = (
        _pad(rows, weights, at, sign),
        _pad(rows, weights, at + 1, sign),
        _pad(rows, weights, at + 2, sign),
        _pad(rows, weights, at + 3, sign),
    )
    return (a[0], b[0], c[0], d[0]), (a[1], b[1], c[1], d[1])


@inlined
def _pad(rows: np.ndarray, weights: np.ndarray, at: int, sign: float) -> tuple[int, float]:
    place = min(at, len(rows) - 1)
    is_void = at > place or (len(weights) > 0 and weights[rows[place]] == 0)
    return place, 0.0 if is_void else sign


@inlined
def _add_four(
    members: np.ndarray, codes: np.ndarray, rows: Any, addends: Any, sums: np.ndarray, stride: int
) -> None:
    for member in range(len(members)):
        own, bins = codes[members[member].first_code :], sums[members[member].first_bin * stride :]
        a, b, c, d = own[rows[0]], own[rows[1]], own[rows[2]], own[rows[3]]
        _add(bins, a, stride, addends[0])
        _add(bins, b, stride, addends[1])
        _add(bins, c, stride, addends[2])
        _add(bins, d, stride, addends[3])


@inlined
def _add(sums: np.ndarray, code: int, stride: int, addends: Lanes) -> None:
    if stride == STEP:
        store_four(sums, code * STEP, load_four(sums, code * STEP) + addends)
    else:
        store(sums, code * stride, load(sums, code * stride) + addends)


@inlined
def bins_of(groups: Groups, member: int, histogram: np.ndarray, variable: Any) -> np.ndarray:
    """A member's own part of a histogram."""
    first = groups.members[member].first_bin
    return histogram[first : first + variable.bins]


@inlined
def list_groups(groups: Groups, sums: np.ndarray, var: int, rows: np.ndarray) -> np.ndarray:
    """The bins of one predictor that hold any of a node's rows, but that of missing values."""
    bins, count, last, size = groups.bins, 0, len(sums) - 1, sums.shape[1] - 1
    if last <= 2 * len(rows):
        for code in range(last):
            bins[count] = code
            count += sums[code, size] != 0
        return bins[:count]
    # Where most bins are empty, the rows say which are not.
    marks, codes = groups.marks, groups.columns.encoded[var]
    for at in range(len(rows)):
        code = codes[rows[at]]
        marks[code >> 6] |= 1 << (code & 63)
    for word in range((last >> 6) + 1):
        bits, marks[word] = marks[word], 0
        while bits:
            code = bins[count] = (word << 6) + lowest_bit(bits)
            count += (sums[code, size] != 0) & (code < last)
            bits &= bits - 1
    return bins[:count]


@inlined
def add_groups(sums: np.ndarray, bins: np.ndarray, total: np.ndarray) -> int:
    """Sum the groups into `total`, which is as long as a histogram's row. Returns their rows."""
    stride = sums.shape[1]
    for first in range(0, stride, STEP):
        partial = maximum(0.0, 0.0)
        for group in range(len(bins)):
            partial += load_four(sums, bins[group] * stride + first)
        store_four(total, first, partial)
    return int(total[stride - 1])


@inlined
def clear_groups(sums: np.ndarray, bins: np.ndarray) -> None:
    stride = sums.shape[1]
    for first in range(0, stride, STEP):
        store_four(sums, (len(sums) - 1) * stride + first, 0.0)
        for group in range(len(bins)):
            store_four(sums, bins[group] * stride + first, 0.0)


@inlined
def cuts_allowed(sums: np.ndarray, order: np.ndarray, least: int) -> tuple[int, int]:
    """The first and last cuts between the groups in `order` that leave `least` rows each side."""
    first, size, column = -1, 0.0, sums.shape[1] - 1
    while size < least and first < len(order) - 1:
        first += 1
        size += sums[order[first], column]
    last, size = len(order) - 1, 0.0
    while size < least and last >= 0:
        size += sums[order[last], column]
        last -= 1
    return first, last


@inlined
def record_levels(groups: Groups, bins: np.ndarray, split: Any, pool: np.ndarray) -> None:
    """Write the groups' sides to the place in the pool that is set aside for a factor's split."""
    columns, split.level_count = groups.columns, len(bins)
    values = columns.bin_values[columns.variables[split.var].first_value :]
    for group in range(len(bins)):
        pool[split.first_level + group] = 2 * int(values[bins[group]]) + groups.sides[group]
