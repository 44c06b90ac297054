"""The predictors, prepared once for every tree that will be grown on them.

A predictor with many distinct values is sorted. One with few is binned, a code for each distinct
value, which loses nothing: a node's sums by value then take one pass, and no order is kept up.
"""

from typing import NamedTuple

import numpy as np

from .simd.compilation import inlined, kernel
from .sorting import argsort_rows, sort_by_key
from .workers import Workers

MAX_BINS = 1023  # One more code stands for a missing value.
CHUNK = 16
_CELLS_SORTED_AT_ONCE = 1 << 16
_HASH_BITS = 12

VARIABLE = np.dtype(
    [
        ("levels", "i8"),  # of an unordered factor; otherwise 0
        ("bins", "i4"),  # 0 where it is sorted
        ("first_bin", "i4"),  # within its chunk's histogram
        ("is_ordered", "i4"),
        ("has_missing", "i4"),
    ]
)


class Columns(NamedTuple):
    x: np.ndarray  # (predictors, rows); NaN is missing, and factors are codes from 0
    variables: np.ndarray
    sorted_vars: np.ndarray
    binned_vars: np.ndarray
    codes: np.ndarray  # (chunks, rows, CHUNK): one read gives a row's bins for a whole chunk
    bin_values: np.ndarray  # (binned predictors, bins)
    order: np.ndarray  # (sorted predictors, rows), missing values last


@inlined
def count_tasks(columns: Columns) -> int:
    """A search takes the sorted predictors one by one, and then the binned ones by chunk.

    So that one number names either, a sorted predictor is a chunk of its own, counted back from 0.
    """
    return len(columns.sorted_vars) + len(columns.codes)


@inlined
def count_members(columns: Columns, chunk: int) -> int:
    return 1 if chunk < 0 else min(CHUNK, len(columns.binned_vars) - chunk * CHUNK)


@inlined
def member_of(columns: Columns, chunk: int, member: int) -> int:
    return columns.sorted_vars[chunk] if chunk < 0 else columns.binned_vars[chunk * CHUNK + member]


def prepare_columns(
    x: np.ndarray, levels: np.ndarray, is_ordered: np.ndarray, may_bin: bool, workers: Workers
) -> Columns:
    """Sort or bin each predictor. `levels` counts those of unordered factors."""
    count, rows = x.shape
    variables = np.zeros(count, VARIABLE)
    variables["levels"], variables["is_ordered"] = levels, is_ordered
    # With fewer rows to a bin, each node's pass over the bins costs more than they save.
    limit = min(max(min(rows // 4, 255), rows // 8), MAX_BINS) if may_bin else 0
    codes, bin_values = np.empty(x.shape, np.uint16), np.empty((count, limit))

    def bin_some(part: slice) -> None:
        table, order = np.empty(4 << limit.bit_length(), np.uint16), np.empty(MAX_BINS, np.uint32)
        room = (table, order, np.empty(MAX_BINS), np.empty(MAX_BINS + 1, np.uint16))
        _bin(x[part], variables[part], codes[part], bin_values[part], *room)

    workers.run(bin_some, workers.slices(count, rows))
    is_binned = variables["bins"] > 0
    sorted_vars, binned_vars = (~is_binned).nonzero()[0], is_binned.nonzero()[0]
    chunks = np.empty((-(-len(binned_vars) // CHUNK), rows, CHUNK), np.uint16)
    _interleave(codes, binned_vars, variables, chunks)
    order = np.empty((len(sorted_vars), rows), np.uint32)

    def sort_some(part: slice) -> None:
        step = max(1, _CELLS_SORTED_AT_ONCE // rows)
        for start in range(part.start, part.stop, step):
            some = slice(start, min(start + step, part.stop))
            order[some] = argsort_rows(x[sorted_vars[some]])

    workers.run(sort_some, workers.slices(len(sorted_vars), 64 * rows))
    return Columns(x, variables, sorted_vars, binned_vars, chunks, bin_values[binned_vars], order)


@kernel
def _bin(
    x: np.ndarray,
    variables: np.ndarray,
    codes: np.ndarray,
    bin_values: np.ndarray,
    table: np.ndarray,
    order: np.ndarray,
    seen: np.ndarray,
    ranks: np.ndarray,
) -> None:
    """Number each predictor's distinct values through a hash table, unless they are too many."""
    mask = len(table) - 1
    for var in range(len(x)):
        values, code, count, has_missing = x[var], codes[var], 0, False
        for row in range(len(values)):
            has_missing |= values[row] != values[row]
        variables[var].has_missing = has_missing
        for slot in range(len(table)):
            table[slot] = MAX_BINS
        for row in range(len(values)):
            value = values[row] + 0.0  # so that -0.0 hashes as 0.0
            if value != value:
                code[row] = MAX_BINS
                continue
            bits = np.float64(value).view(np.uint64)
            mixed = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
            slot = int(np.intp(mixed >> np.uint64(64 - _HASH_BITS))) & mask
            while table[slot] != MAX_BINS and seen[table[slot]] != value:
                slot = (slot + 1) & mask
            if table[slot] == MAX_BINS:
                if count == bin_values.shape[1]:
                    count = 0
                    break
                table[slot], seen[count] = count, value
                count += 1
            code[row] = table[slot]
        variables[var].bins = count
        sort_by_key(seen, order[:count])
        ranks[MAX_BINS] = count
        for rank in range(count):
            ranks[order[rank]], bin_values[var, rank] = rank, seen[order[rank]]
        for row in range(len(values) if count else 0):
            code[row] = ranks[code[row]]


@kernel
def _interleave(
    codes: np.ndarray, binned_vars: np.ndarray, variables: np.ndarray, chunks: np.ndarray
) -> None:
    for chunk in range(len(chunks)):
        members, first_bin = binned_vars[chunk * CHUNK : (chunk + 1) * CHUNK], 0
        for member in range(len(members)):
            variable = variables[members[member]]
            for row in range(codes.shape[1]):
                chunks[chunk, row, member] = first_bin + codes[members[member], row]
            variable.first_bin, first_bin = first_bin, first_bin + variable.bins + 1
