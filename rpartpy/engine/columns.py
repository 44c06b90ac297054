"""The predictors, prepared once for every tree that will be grown on them.

A predictor with many distinct values is sorted, and each tree keeps its rows in that order. Any
other is binned: each distinct value gets a bin of its own, so nothing is lost, and a node's sums
by value take one pass over its rows, in any order. Unordered factors are always binned.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from .simd.compilation import helper, kernel
from .simd.structs import Floats, FloatTable, Indexes, IndexTable, Integers, Struct
from .sorting import sort_by_key
from .tree import NONE
from .workers import Workers

_CELLS_AT_ONCE = 1 << 16
_HASH_BITS = 14
_MOST_HASHED = 1 << _HASH_BITS - 2
_LARGEST_KEY = np.iinfo(np.int64).max
# Keeping a predictor in order costs a node about this fraction of binning it.
_UPKEEP = 1 / 8

VARIABLE = np.dtype(
    [
        ("levels", "i8"),  # of an unordered factor; otherwise 0
        ("is_ordered", "i8"),  # it is an ordered factor
        ("has_missing", "i8"),
        ("bins", "i8"),  # 0 where it is sorted; the last bin is for missing values
        ("first_value", "i8"),  # in `bin_values`
        ("first_bin", "i8"),  # in a histogram that a node keeps; NONE if it is not in those
        ("place", "i8"),  # among the sorted predictors
    ]
)
Variables = Annotated[np.ndarray, VARIABLE, 1]


@dataclass(eq=False, repr=False)
class Columns(Struct):
    x: FloatTable  # (predictors, rows); NaN is missing, and factors are codes from 0
    variables: Variables
    # For a binned predictor, each row's bin. For a sorted one, the rows by value, missing last.
    encoded: IndexTable
    bin_values: Floats
    sorted_vars: Integers
    most_bins: int = 0  # of any one predictor
    most_levels: int = 0  # that the rows have of any one unordered factor
    factor_bins: int = 0  # of all unordered factors together
    kept_vars: int = 0  # how many predictors a node's kept histogram covers
    kept_bins: int = 0  # and its length


NO_COLUMNS = Columns(
    np.empty((0, 0)), np.empty(0, VARIABLE), np.empty((0, 0), np.uint32), np.empty(0), np.arange(0)
)


@dataclass(eq=False, repr=False)
class _Block(Struct):
    """A few predictors that one thread is encoding, and its room to do so."""

    x: FloatTable
    variables: Variables
    encoded: IndexTable
    most_binned: int  # the most distinct values that a binned number may have
    keys: Annotated[np.ndarray, np.int64, 2]  # a row for each predictor that has to be sorted
    position_mask: int
    slots: Indexes  # the hash table: 1 + an index into `seen`, or 0
    seen: Floats
    order: Indexes


def prepare_columns(
    x: np.ndarray,
    levels: np.ndarray,
    is_ordered: np.ndarray,
    workers: Workers,
    mtry: int | None = None,
) -> Columns:
    """Sort or bin each predictor. `levels` counts those of unordered factors, and is 0 for others.

    Where each node will draw only a small share of the predictors, all are binned, so that no
    node pays to keep in order those that it did not draw.
    """
    x, (count, rows) = np.ascontiguousarray(x), x.shape
    variables, encoded = np.zeros(count, VARIABLE), np.empty(x.shape, np.uint32)
    variables["levels"], variables["is_ordered"] = levels, is_ordered
    most_binned = rows if mtry and mtry < _UPKEEP * count else rows // 4
    hashed, step = min(16 + rows // 32, _MOST_HASHED), max(1, _CELLS_AT_ONCE // rows)

    def encode(share: int, shares: int) -> None:
        keys = np.empty((min(step, count), rows), np.int64)
        slots = np.empty(min(4 << hashed.bit_length(), 1 << _HASH_BITS), np.uint32)
        room = (slots, np.empty(hashed), np.empty(max(rows, hashed), np.uint32))
        for start in range(share * step, count, shares * step):
            some, mask = slice(start, start + step), (1 << rows.bit_length()) - 1
            block = _Block(x[some], variables[some], encoded[some], most_binned, keys, mask, *room)
            if unsorted := _bin_or_make_keys(block):
                keys[:unsorted].sort()
                _read_sorted_keys(block)

    workers.share(encode, min(workers.shares(8 * x.size), -(-count // step)))
    bins = variables["bins"]
    columns = Columns(x, variables, encoded, np.empty(bins.sum()), (bins == 0).nonzero()[0])
    # Nodes that draw different predictors have no use for one another's histograms.
    most_kept = 0 if mtry and mtry < count else 16 + rows // 16
    sizes = _lay_out(columns, most_kept)
    columns.most_bins, columns.most_levels, columns.factor_bins = sizes[:3]
    columns.kept_vars, columns.kept_bins = sizes[3:]
    return columns


@kernel
def _bin_or_make_keys(block: _Block) -> int:
    """Bin the predictors that have few values. Returns how many others have keys to be sorted.

    numpy sorts integers at twice the speed of its argsort, and at many times that if there is a
    NaN. So each row's number rides in the low bits of an integer that sorts as its value does.
    """
    unsorted = 0
    for var in range(len(block.x)):
        values, variable = block.x[var], block.variables[var]
        variable.bins = _bin_by_hashing(block, values, block.encoded[var])
        if variable.bins:
            continue
        keys, high_bits = block.keys[unsorted], ~block.position_mask
        for row in range(len(values)):
            bits = _bits_of(values[row])
            key = bits >> 63 & _LARGEST_KEY ^ bits if values[row] == values[row] else _LARGEST_KEY
            keys[row] = key & high_bits | row
        unsorted += 1
    return unsorted


@helper
def _bits_of(value: float) -> int:
    return np.float64(value + 0.0).view(np.int64)  # type: ignore[return-value]  # -0.0 is 0.0


@helper
def _bin_by_hashing(block: _Block, values: np.ndarray, codes: np.ndarray) -> int:
    """Write each row's bin, and return the number of bins, or 0 if there would be too many."""
    slots, seen, mask, count = block.slots, block.seen, len(block.slots) - 1, 0
    slots[:] = 0
    for row in range(len(values)):
        value = values[row]
        if value != value:
            codes[row] = 0
            continue
        bits = _bits_of(value)
        slot = (bits ^ bits >> 32) * 0x5851F42D4C957F2D >> 64 - _HASH_BITS & mask
        while slots[slot] and seen[slots[slot] - 1] != value:
            slot = (slot + 1) & mask
        if not slots[slot]:
            if count == len(seen):
                return 0
            slots[slot], seen[count], block.order[count] = count + 1, value, count
            count += 1
        codes[row] = slots[slot]
    sort_by_key(seen, block.order[:count])
    ranks = slots
    ranks[0] = count
    for rank in range(count):
        ranks[block.order[rank] + 1] = rank
    for row in range(len(values)):
        codes[row] = ranks[codes[row]]
    return count + 1


@kernel
def _read_sorted_keys(block: _Block) -> None:
    """Write out each sorted predictor's order, or its bins if its values are few after all."""
    mask, order, unsorted = block.position_mask, block.order, 0
    for var in range(len(block.x)):
        values, variable, encoded = block.x[var], block.variables[var], block.encoded[var]
        if variable.bins:
            continue
        keys, runs, start, is_mixed = block.keys[unsorted], 0, 0, False
        unsorted += 1
        for at in range(len(keys)):
            order[at] = keys[at] & mask
            # Values that differ only in their low bits may be out of order.
            if at > start:
                is_mixed |= values[order[at]] < values[order[at - 1]]
            if at + 1 == len(keys) or keys[at + 1] | mask != keys[at] | mask:
                if is_mixed:
                    sort_by_key(values, order[start : at + 1])
                runs, start, is_mixed = runs + 1, at + 1, False
        if runs > block.most_binned and not variable.levels:
            encoded[:] = order
            continue
        count, previous = 0, np.nan
        for at in range(len(keys)):
            value = values[order[at]]
            count += (value != previous) & (value == value)
            encoded[order[at]], previous = count - (value == value), value
        variable.bins = count + 1


@kernel
def _lay_out(columns: Columns, most_kept: int) -> tuple[int, ...]:
    """Fill in the bins' values and the rest of `variables`. Returns the sizes in Columns."""
    most_bins = most_levels = factor_bins = kept_vars = kept_bins = value_count = place = 0
    for var in range(len(columns.x)):
        variable, x, encoded = columns.variables[var], columns.x[var], columns.encoded[var]
        variable.first_value, variable.first_bin, variable.place = value_count, NONE, place
        if not variable.bins:
            last = x[encoded[len(x) - 1]]
            variable.has_missing, place = last != last, place + 1
            continue
        values = columns.bin_values[value_count : value_count + variable.bins]
        values[len(values) - 1] = 0.0
        for row in range(len(x)):
            values[encoded[row]] = x[row]
        variable.has_missing, values[len(values) - 1] = values[len(values) - 1] != 0, np.nan
        value_count, most_bins = value_count + variable.bins, max(most_bins, variable.bins)
        if variable.levels:
            most_levels, factor_bins = (
                max(most_levels, variable.bins - 1),
                factor_bins + variable.bins,
            )
        if variable.bins <= most_kept:
            # An even number of bins fills whole cache lines, which threads then need not share.
            variable.first_bin, kept_vars = kept_bins, kept_vars + 1
            kept_bins += variable.bins + (variable.bins & 1)
    return most_bins, most_levels, factor_bins, kept_vars, kept_bins
