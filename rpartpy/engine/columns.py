"""The predictors, prepared once for every tree that will be grown on them.

A predictor with many distinct values is sorted, and each tree keeps its rows in that order. Any
other is binned: each distinct value gets a bin of its own, so nothing is lost, and a node's sums
by value take one pass over its rows, in any order. Unordered factors are always binned.

>>> x = np.array([[7.0, np.nan, 2.0, 7.0]])
>>> columns = prepare_columns(x, levels=[0], is_ordered=[False], workers=Workers(0))
>>> columns.bin_values
array([ 2.,  7., nan])
>>> columns.encoded[0].tolist()
[1, 2, 0, 1]
"""

from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike

from .._jit.compilation import helper, inlined, kernel
from .._jit.structs import (
    Flags,
    Floats,
    FloatTable,
    Indexes,
    IndexTable,
    Integers,
    MutableInt,
    Struct,
)
from .sorting import Sorter, bits_of, make_sorter, sort_by_key, sort_column
from .tree import NONE
from .workers import Workers

_MIN_ROWS_PER_BIN = 4  # With fewer, a pass over the bins costs more than keeping an order.
_ORDER_COST = 1 / 8  # Keeping a predictor in order costs a node about this share of binning it.
# A node's stored histogram covers the predictors that have so many rows for each bin, or few bins.
_MIN_ROWS_PER_STORED_BIN = 16
_FEW_BINS = 1 << 11
_HASH_BITS = 14
_MAX_HASHED = 1 << (_HASH_BITS - 2)

VARIABLE = np.dtype(
    [
        ("levels", "i8"),  # of an unordered factor; otherwise 0
        ("is_ordered", "i8"),  # it is an ordered factor
        ("has_missing", "i8"),
        ("bins", "i8"),  # 0 if it is sorted; the last bin is for missing values
        ("first_value", "i8"),  # an index into `Columns.bin_values`
        ("first_stored_bin", "i8"),  # in a node's stored histogram; NONE if it is not in those
        ("sorted_index", "i8"),  # an index into `Columns.sorted_vars`
    ]
)


class Columns(Struct):
    """The predictors. `variables` says of each whether it is sorted or binned."""

    x: FloatTable  # (predictors, rows); NaN is missing, and factors are codes from 0
    variables: Annotated[np.ndarray, VARIABLE, 1]
    # For a binned predictor, each row's bin. For a sorted one, the rows by value, missing last.
    encoded: IndexTable
    bin_values: Floats = np.empty(0)  # each binned predictor's distinct values, ascending, and NaN
    sorted_vars: Integers = np.empty(0, np.int64)  # the predictors that are sorted
    max_bins: MutableInt = 0  # of any one predictor
    max_levels: MutableInt = 0  # that the rows have of any one unordered factor
    n_factor_bins: MutableInt = 0  # of all unordered factors together
    # What a node's stored histogram covers: see `search.subtraction`.
    n_stored_vars: MutableInt = 0
    n_stored_bins: MutableInt = 0


class _Workspace(Struct):
    """One thread's arrays for sorting and binning."""

    columns: Columns
    halt: Flags
    max_binned: int  # the most distinct values that a binned number may have
    slots: Indexes  # a hash table, whose entries are 1 + an index into `seen`, or 0
    seen: Floats  # the distinct values found so far
    sorter: Sorter


def prepare_columns(
    x: np.ndarray,
    levels: ArrayLike,
    is_ordered: ArrayLike,
    workers: Workers,
    mtry: int | None = None,
) -> Columns:
    """Sort or bin each predictor of `x`, which is (predictors, rows).

    `levels` counts those of each unordered factor, and is 0 for any other predictor. `mtry` is how
    many predictors each node will draw, if not all.
    """
    n_vars, n_rows = x.shape
    variables = np.zeros(n_vars, VARIABLE)
    variables["levels"] = levels
    variables["is_ordered"] = is_ordered
    columns = Columns(np.ascontiguousarray(x), variables, np.empty(x.shape, np.uint32))

    max_binned = n_rows // _MIN_ROWS_PER_BIN
    if mtry and mtry < _ORDER_COST * n_vars:
        max_binned = n_rows  # No node should pay to keep in order what it is unlikely to draw.
    n_hashed = min(16 + n_rows // 32, _MAX_HASHED, n_rows)
    n_slots = min(4 << n_hashed.bit_length(), 1 << _HASH_BITS)
    # Each workspace is as large as a few columns, so there are no more of them than threads.
    n_tasks = min(workers.count_tasks(x.size), max(workers.threads, 2), n_vars)
    workspaces = [
        _Workspace(
            columns=columns,
            halt=workers.halt,
            max_binned=max_binned,
            slots=np.empty(n_slots, np.uint32),
            seen=np.empty(n_hashed),
            sorter=make_sorter(n_rows),
        )
        for _ in range(n_tasks)
    ]
    workers.run_kernel(_sort_or_bin, workspaces, n_tasks)

    bins = variables["bins"]
    columns.bin_values = np.empty(bins.sum())
    columns.sorted_vars = np.flatnonzero(bins == 0)
    if mtry and mtry < n_vars:
        max_stored = 0  # Nodes that draw different predictors cannot use one another's histograms.
    else:
        few = min(n_rows // _MIN_ROWS_PER_BIN, _FEW_BINS)
        max_stored = 16 + max(n_rows // _MIN_ROWS_PER_STORED_BIN, few)
    _describe_variables(columns, max_stored)
    return columns


@kernel
def _sort_or_bin(workspace: _Workspace, task: int, n_tasks: int) -> None:
    """Fill in `encoded`, and the number of bins, for the predictors `task::n_tasks`."""
    columns = workspace.columns
    order = workspace.sorter.order
    for var in range(task, len(columns.x), n_tasks):
        if workspace.halt[0]:
            return
        values = columns.x[var]
        variable = columns.variables[var]
        encoded = columns.encoded[var]
        variable.bins = _bin_by_hashing(workspace, values, encoded)
        if variable.bins:
            continue
        n_distinct = sort_column(workspace.sorter, values)
        if variable.levels or n_distinct <= workspace.max_binned:
            variable.bins = _bin_in_order(values, order, encoded)
        else:
            encoded[:] = order


@helper
def _bin_by_hashing(workspace: _Workspace, values: np.ndarray, bins: np.ndarray) -> int:
    """Write each row's bin to `bins`. Returns their number, or 0 if they would be too many."""
    slots = workspace.slots
    seen = workspace.seen
    order = workspace.sorter.order
    slots[:] = 0
    slot_mask = len(slots) - 1
    n_seen = 0
    # First number the values from 1 as they are met, and missing ones 0.
    for row in range(len(values)):
        value = values[row]
        if np.isnan(value):
            bins[row] = 0
            continue
        bits = bits_of(value)
        hashed = (bits ^ (bits >> 32)) * 0x5851F42D4C957F2D
        slot = (hashed >> (64 - _HASH_BITS)) & slot_mask
        while slots[slot] and seen[slots[slot] - 1] != value:
            slot = (slot + 1) & slot_mask
        if not slots[slot]:
            if n_seen == len(seen):
                return 0
            seen[n_seen] = value
            order[n_seen] = n_seen
            n_seen += 1
            slots[slot] = n_seen
        bins[row] = slots[slot]
    # Then turn those numbers into ranks.
    sort_by_key(seen, order[:n_seen])
    ranks = slots
    ranks[0] = n_seen
    for rank in range(n_seen):
        ranks[order[rank] + 1] = rank
    for row in range(len(values)):
        bins[row] = ranks[bins[row]]
    return n_seen + 1


@inlined
def _bin_in_order(values: np.ndarray, order: np.ndarray, bins: np.ndarray) -> int:
    """Write each row's bin to `bins`, given the rows by value. Returns the number of bins."""
    n_seen = 0
    previous = np.nan
    for i in range(len(values)):
        value = values[order[i]]
        if np.isnan(value):
            bins[order[i]] = n_seen
            continue
        if value != previous:
            n_seen += 1
        bins[order[i]] = n_seen - 1
        previous = value
    return n_seen + 1


@kernel
def _describe_variables(columns: Columns, max_stored: int) -> None:
    """Fill in `bin_values`, the rest of `variables`, and the counts.

    Stored histograms will cover the predictors that have at most `max_stored` bins.
    """
    n_values = 0
    n_sorted = 0
    for var in range(len(columns.x)):
        variable = columns.variables[var]
        x = columns.x[var]
        encoded = columns.encoded[var]
        variable.first_value = n_values
        variable.first_stored_bin = NONE
        variable.sorted_index = n_sorted
        if not variable.bins:
            variable.has_missing = np.isnan(x[encoded[len(x) - 1]])
            n_sorted += 1
            continue
        values = columns.bin_values[n_values : n_values + variable.bins]
        missing_bin = variable.bins - 1
        values[missing_bin] = 0.0
        for row in range(len(x)):
            values[encoded[row]] = x[row]
        variable.has_missing = np.isnan(values[missing_bin])
        values[missing_bin] = np.nan
        n_values += variable.bins
        columns.max_bins = max(columns.max_bins, variable.bins)
        if variable.levels:
            columns.max_levels = max(columns.max_levels, variable.bins - 1)
            columns.n_factor_bins += variable.bins
        if variable.bins <= max_stored:
            variable.first_stored_bin = columns.n_stored_bins
            columns.n_stored_vars += 1
            # An even number of bins fills whole cache lines, which threads then need not share.
            columns.n_stored_bins += variable.bins + variable.bins % 2
