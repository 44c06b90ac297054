"""The predictors, prepared once for every tree that will be grown on them.

A predictor with many distinct values is sorted, and each tree keeps its rows in that order. Any
other is binned: each distinct value gets a bin of its own, so nothing is lost, and a node's sums
by value take one pass over its rows, in any order. Unordered factors are always binned.
"""

from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike

from .._jit.compilation import helper, kernel
from .._jit.structs import Count, Flags, Floats, FloatTable, Indexes, IndexTable, Integers, Struct
from .sorting import Sorter, bits_of, make_sorter, sort_by_key, sort_column
from .tree import NONE
from .workers import AFTER, SHARED, Workers

_ROWS_PER_BIN = 4  # With fewer, a pass over the bins costs more than keeping an order.
# Nodes keep the histogram of a predictor that has so many rows for each bin, or else few bins.
_ROWS_PER_KEPT_BIN, _FEW_BINS = 16, 1 << 11
_HASH_BITS = 14
_MOST_HASHED = 1 << _HASH_BITS - 2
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
_NO_VALUES, _NO_VARS = np.empty(0), np.empty(0, np.int64)


class Columns(Struct):
    """The predictors. `variables` says of each whether it is sorted or binned."""

    x: FloatTable  # (predictors, rows); NaN is missing, and factors are codes from 0
    variables: Variables
    # For a binned predictor, each row's bin. For a sorted one, the rows by value, missing last.
    encoded: IndexTable
    bin_values: Floats = _NO_VALUES  # each binned predictor's distinct values, ascending, then NaN
    sorted_vars: Integers = _NO_VARS  # which predictors are sorted
    most_bins: Count = 0  # of any one predictor
    most_levels: Count = 0  # that the rows have of any one unordered factor
    factor_bins: Count = 0  # of all unordered factors together
    kept_vars: Count = 0  # how many predictors a node's kept histogram covers
    kept_bins: Count = 0  # and its length


NO_COLUMNS = Columns(np.empty((0, 0)), np.empty(0, VARIABLE), np.empty((0, 0), np.uint32))


class ColumnEncoder(Struct):
    """One thread's room to encode predictors."""

    columns: Columns
    halt: Flags
    most_binned: int  # the most distinct values that a binned number may have
    slots: Indexes  # the hash table: 1 + an index into `seen`, or 0
    seen: Floats
    sorter: Sorter


def prepare_columns(
    x: np.ndarray,
    levels: ArrayLike,
    is_ordered: ArrayLike,
    workers: Workers,
    mtry: int | None = None,
) -> Columns:
    """Sort or bin each predictor. `levels` counts those of unordered factors, and is 0 for others.

    Where each node will draw only a small share of the predictors, all are binned, so that no
    node pays to keep in order those that it did not draw.
    """
    (count, rows), variables = x.shape, np.zeros(len(x), VARIABLE)
    variables["levels"], variables["is_ordered"] = levels, is_ordered
    encoded = np.empty(x.shape, np.uint32)
    columns = Columns(np.ascontiguousarray(x), variables, encoded)
    most_binned = rows if mtry and mtry < _UPKEEP * count else rows // _ROWS_PER_BIN
    hashed = min(16 + rows // 32, _MOST_HASHED, rows)
    slots = min(4 << hashed.bit_length(), 1 << _HASH_BITS)
    encoders = [
        ColumnEncoder(
            columns,
            workers.halt,
            most_binned,
            np.empty(slots, np.uint32),
            np.empty(hashed),
            make_sorter(rows),
        )
        for _ in range(min(workers.shares(x.size), max(workers.threads, 2), count))
    ]
    bins, sorted_count = workers.share(encode_columns, encoders, len(encoders))
    columns.bin_values, columns.sorted_vars = np.empty(bins), np.empty(sorted_count, np.int64)
    most_kept = 16 + max(rows // _ROWS_PER_KEPT_BIN, min(rows // _ROWS_PER_BIN, _FEW_BINS))
    # Nodes that draw different predictors have no use for one another's histograms.
    _lay_out(columns, 0 if mtry and mtry < count else most_kept)
    return columns


@kernel
def encode_columns(encoder: ColumnEncoder, parts: int, share: int, shares: int) -> tuple[int, int]:
    """At the end, returns the number of bins and that of the sorted predictors."""
    columns, order = encoder.columns, encoder.sorter.order
    for var in range(share, len(columns.x) if parts & SHARED else 0, shares):
        values, variable, encoded = columns.x[var], columns.variables[var], columns.encoded[var]
        variable.bins = 1 if encoder.halt[0] else _bin_by_hashing(encoder, values, encoded)
        if variable.bins:
            continue
        if sort_column(encoder.sorter, values) > encoder.most_binned and not variable.levels:
            encoded[:] = order
            continue
        count, previous = 0, np.nan
        for at in range(len(values)):
            value = values[order[at]]
            count += (value != previous) & (value == value)
            encoded[order[at]], previous = count - (value == value), value
        variable.bins = count + 1
    bins = sorted_count = 0
    for var in range(len(columns.x) if parts & AFTER else 0):
        own = columns.variables[var].bins
        bins, sorted_count = bins + own, sorted_count + (own == 0)
    return bins, sorted_count


@helper
def _bin_by_hashing(encoder: ColumnEncoder, values: np.ndarray, codes: np.ndarray) -> int:
    """Write each row's bin, and return the number of bins, or 0 if there would be too many."""
    slots, seen, order = encoder.slots, encoder.seen, encoder.sorter.order
    slots[:], mask, count = 0, len(slots) - 1, 0
    for row in range(len(values)):
        value = values[row]
        if value != value:
            codes[row] = 0
            continue
        bits = bits_of(value)
        slot = (bits ^ bits >> 32) * 0x5851F42D4C957F2D >> 64 - _HASH_BITS & mask
        while slots[slot] and seen[slots[slot] - 1] != value:
            slot = (slot + 1) & mask
        if not slots[slot]:
            if count == len(seen):
                return 0
            slots[slot], seen[count], order[count] = count + 1, value, count
            count += 1
        codes[row] = slots[slot]
    sort_by_key(seen, order[:count])
    ranks = slots
    ranks[0] = count
    for rank in range(count):
        ranks[order[rank] + 1] = rank
    for row in range(len(values)):
        codes[row] = ranks[codes[row]]
    return count + 1


@kernel
def _lay_out(columns: Columns, most_kept: int) -> None:
    """Fill in the bins' values, and all that follows from each predictor's number of bins."""
    value_count = place = 0
    for var in range(len(columns.x)):
        variable, x, encoded = columns.variables[var], columns.x[var], columns.encoded[var]
        variable.first_value, variable.first_bin, variable.place = value_count, NONE, place
        if not variable.bins:
            last = x[encoded[len(x) - 1]]
            variable.has_missing, columns.sorted_vars[place], place = last != last, var, place + 1
            continue
        values = columns.bin_values[value_count : value_count + variable.bins]
        values[len(values) - 1] = 0.0
        for row in range(len(x)):
            values[encoded[row]] = x[row]
        variable.has_missing, values[len(values) - 1] = values[len(values) - 1] != 0, np.nan
        value_count += variable.bins
        columns.most_bins = max(columns.most_bins, variable.bins)
        if variable.levels:
            columns.most_levels = max(columns.most_levels, variable.bins - 1)
            columns.factor_bins += variable.bins
        if variable.bins <= most_kept:
            # An even number of bins fills whole cache lines, which threads then need not share.
            variable.first_bin = columns.kept_bins
            columns.kept_vars += 1
            columns.kept_bins += variable.bins + (variable.bins & 1)
