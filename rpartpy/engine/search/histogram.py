"""Histograms: a node's statistics, summed over each bin of a binned predictor.

A histogram has a row for each bin. That holds the sums, then zeros, and in its last column the
number of rows:

    bin         weight   weight * y   -   rows
    x = 2.5     3        17           0   3
    x = 4       0        0            0   0
    missing     1        6            0   1

A bin that holds any row is occupied. The histograms of several predictors lie end to end, and a
chunk of them is filled in one pass over the node's rows.
"""

from typing import Annotated, Any

import numpy as np

from ..._jit.compilation import helper, inlined
from ..._jit.simd.indexes import lowest_bit
from ..._jit.simd.lanes import Lanes, lane_numbers, where_equal, zero_lanes
from ..._jit.simd.memory import aligned, load, load_four, store, store_four
from ..._jit.simd.vector import LANES
from ..._jit.structs import Bytes, Floats, FloatTable, Indexes, Integers, Struct
from ..columns import Columns
from ..frontier import is_known_constant
from ..tree import NONE
from .statistics import RowStatistics, make_reader, read_four_rows

NARROW = 4  # A histogram has so many columns, or else a multiple of LANES.
_MAX_CHUNK_VARS = 16
_MAX_CHUNK_FLOATS = 1 << 14  # so that a chunk stays in the cache
_CHUNK_VAR = np.dtype(
    [
        ("slot", "i8"),  # among the node's candidates
        ("first_cell", "i8"),  # where its rows' bins start, in `columns.encoded.flat`
        ("first_bin", "i8"),  # where its histogram starts
    ]
)


class BinWorkspace(Struct):
    """One thread's arrays for filling histograms, and for dividing one predictor's bins."""

    columns: Columns
    histograms: FloatTable  # a chunk's; all zeros between uses
    chunk: Annotated[np.ndarray, _CHUNK_VAR, 1]
    marks: Integers  # a bit for each bin; all zeros between uses
    occupied: Indexes  # what `list_occupied` returns
    sides: Bytes  # by occupied bin
    keys: Floats  # scratch, by bin


def histogram_columns(width: int) -> int:
    """How many columns a histogram of so many statistics has."""
    if width < NARROW:
        return NARROW
    return (width + LANES) // LANES * LANES


def make_bin_workspace(columns: Columns, width: int, max_bins: int) -> BinWorkspace:
    """A workspace for `width` statistics, and predictors of at most `max_bins` bins."""
    n_columns = histogram_columns(width)
    n_chunk_bins = max(max_bins, min(_MAX_CHUNK_FLOATS // n_columns, len(columns.bin_values)))
    return BinWorkspace(
        columns=columns,
        histograms=aligned(n_chunk_bins, n_columns, np.zeros),
        chunk=np.empty(_MAX_CHUNK_VARS, _CHUNK_VAR),
        marks=np.zeros(max_bins // 64 + 1, np.int64),
        occupied=np.empty(max_bins + 1, np.uint32),
        sides=np.empty(max_bins, np.uint8),
        keys=np.empty(max_bins + LANES),
    )


@inlined
def next_chunk(
    workspace: BinWorkspace,
    node: Any,
    candidates: np.ndarray,
    slot: int,
    step: int,
    stored_vars: bool,
    in_stored: bool,
) -> tuple[np.ndarray, int]:
    """Make a chunk of the next binned predictors among an open node's `candidates[slot::step]`.

    `stored_vars` says whether to take the predictors that stored histograms cover, or the others.
    `in_stored` says whether their bins will be those of a stored histogram, or the workspace's.
    Returns the chunk, and the slot to go on from.
    """
    columns = workspace.columns
    n_vars = 0
    n_bins = 0
    while slot < len(candidates) and n_vars < _MAX_CHUNK_VARS:
        var = candidates[slot].var
        variable = columns.variables[var]
        is_wanted = variable.bins > 0 and (variable.first_stored_bin != NONE) == stored_vars
        if is_wanted and not is_known_constant(node, var):
            if n_bins + variable.bins > len(workspace.histograms):
                break
            entry = workspace.chunk[n_vars]
            entry.slot = slot
            entry.first_cell = var * columns.encoded.shape[1]
            entry.first_bin = variable.first_stored_bin if in_stored else n_bins
            n_vars += 1
            n_bins += variable.bins
        slot += step
    return workspace.chunk[:n_vars], slot


@helper
def add_rows(
    columns: Columns,
    chunk: np.ndarray,
    histograms: np.ndarray,
    stats: RowStatistics,
    rows: np.ndarray,
    start: int,
    sign: float,
) -> None:
    """Add rows to the histograms of a chunk or, with a `sign` of -1, take them out.

    The rows' statistics are those from position `start` on. A row that weighs nothing is skipped.
    """
    layout = stats.layout
    table = stats.table[start:]
    weights = stats.weights
    cells = columns.encoded.flat
    n_columns = histograms.shape[1]
    if layout.one_hot and n_columns > LANES:  # Touch only the row's own class, and the count.
        for i in range(len(rows)):
            row = rows[i]
            if len(weights) and weights[row] == 0:
                continue
            k = int(table[i, 0])
            weight = layout.common_weight if layout.has_common_weight else table[i, 1]
            for j in range(len(chunk)):
                bin_index = chunk[j].first_bin + cells[chunk[j].first_cell + row]
                histograms[bin_index, k] += sign * weight
                histograms[bin_index, n_columns - 1] += sign
        return

    for first in range(0, n_columns, LANES):
        reader = make_reader(layout, first)
        one_row = where_equal(lane_numbers() + first, n_columns - 1, 1.0)
        # Four rows go together, so that the reads of their bins do not wait for one another.
        for i in range(0, len(rows), 4):
            if i + 4 <= len(rows) and len(weights) == 0:
                places = (i, i + 1, i + 2, i + 3)
                signs = (sign, sign, sign, sign)
            else:
                places, signs = _four_places_and_signs(rows, weights, i, sign)
            four_rows = (rows[places[0]], rows[places[1]], rows[places[2]], rows[places[3]])
            a, b, c, d = read_four_rows(reader, table, places)
            addends = (
                (a + one_row) * signs[0],
                (b + one_row) * signs[1],
                (c + one_row) * signs[2],
                (d + one_row) * signs[3],
            )
            if n_columns == NARROW:  # Two calls, so that each is compiled for its own case.
                _add_four_rows(chunk, cells, four_rows, addends, histograms.flat, NARROW)
            else:
                _add_four_rows(chunk, cells, four_rows, addends, histograms.flat[first:], n_columns)


@inlined
def _four_places_and_signs(rows: np.ndarray, weights: np.ndarray, i: int, sign: float) -> Any:
    """`_place_and_sign` for i, i + 1, i + 2 and i + 3."""
    a = _place_and_sign(rows, weights, i, sign)
    b = _place_and_sign(rows, weights, i + 1, sign)
    c = _place_and_sign(rows, weights, i + 2, sign)
    d = _place_and_sign(rows, weights, i + 3, sign)
    return (a[0], b[0], c[0], d[0]), (a[1], b[1], c[1], d[1])


@inlined
def _place_and_sign(
    rows: np.ndarray, weights: np.ndarray, i: int, sign: float
) -> tuple[int, float]:
    """A place that is safe to read, and a sign of 0 if row i weighs nothing or does not exist."""
    if i >= len(rows):
        return len(rows) - 1, 0.0
    if len(weights) and weights[rows[i]] == 0:
        return i, 0.0
    return i, sign


@inlined
def _add_four_rows(
    chunk: np.ndarray,
    cells: np.ndarray,
    rows: Any,
    addends: Any,
    floats: np.ndarray,
    n_columns: int,
) -> None:
    """Add each row's lanes to its bin, in each of a chunk's histograms, which are `floats`."""
    for j in range(len(chunk)):
        bins = cells[chunk[j].first_cell :]
        histogram = floats[chunk[j].first_bin * n_columns :]
        four_bins = (bins[rows[0]], bins[rows[1]], bins[rows[2]], bins[rows[3]])
        _add_to_bin(histogram, four_bins[0], n_columns, addends[0])
        _add_to_bin(histogram, four_bins[1], n_columns, addends[1])
        _add_to_bin(histogram, four_bins[2], n_columns, addends[2])
        _add_to_bin(histogram, four_bins[3], n_columns, addends[3])


@inlined
def _add_to_bin(floats: np.ndarray, bin_index: int, n_columns: int, addends: Lanes) -> None:
    if n_columns == NARROW:
        store_four(floats, bin_index * NARROW, load_four(floats, bin_index * NARROW) + addends)
    else:
        store(floats, bin_index * n_columns, load(floats, bin_index * n_columns) + addends)


@inlined
def list_occupied(
    workspace: BinWorkspace, histogram: np.ndarray, var: int, rows: np.ndarray
) -> np.ndarray:
    """The occupied bins of one predictor's histogram of some rows, ascending, but the missing one.

    Each bin is written to the list and then counted or not, which saves a branch.
    """
    occupied = workspace.occupied
    missing_bin = len(histogram) - 1
    count_column = histogram.shape[1] - 1
    n_occupied = 0
    if missing_bin <= 2 * len(rows):
        for bin_index in range(missing_bin):
            occupied[n_occupied] = bin_index
            n_occupied += histogram[bin_index, count_column] != 0
        return occupied[:n_occupied]

    # Most bins are empty, so the rows mark theirs, and only the marked ones are looked at.
    marks = workspace.marks
    bins = workspace.columns.encoded[var]
    for i in range(len(rows)):
        bin_index = bins[rows[i]]
        marks[bin_index >> 6] |= 1 << (bin_index & 63)
    for word in range((missing_bin >> 6) + 1):
        bits = marks[word]
        marks[word] = 0
        while bits:
            bin_index = 64 * word + lowest_bit(bits)
            occupied[n_occupied] = bin_index
            n_occupied += (histogram[bin_index, count_column] != 0) & (bin_index < missing_bin)
            bits &= bits - 1  # Clear the lowest bit.
    return occupied[:n_occupied]


@inlined
def sum_bins(histogram: np.ndarray, bins: np.ndarray, total: np.ndarray) -> int:
    """Write the sum of some bins to `total`, which is as long as a row. Returns their rows."""
    n_columns = histogram.shape[1]
    for first in range(0, n_columns, 4):
        sums = zero_lanes()
        for i in range(len(bins)):
            sums += load_four(histogram, bins[i] * n_columns + first)
        store_four(total, first, sums)
    return int(total[n_columns - 1])


@inlined
def clear_bins(histogram: np.ndarray, occupied: np.ndarray) -> None:
    """Return a histogram to all zeros, given what `list_occupied` returned."""
    n_columns = histogram.shape[1]
    for first in range(0, n_columns, 4):
        store_four(histogram, (len(histogram) - 1) * n_columns + first, 0.0)
        for i in range(len(occupied)):
            store_four(histogram, occupied[i] * n_columns + first, 0.0)


@inlined
def cuts_allowed(histogram: np.ndarray, order: np.ndarray, minbucket: int) -> tuple[int, int]:
    """The first and last cuts between the bins in `order` that leave `minbucket` rows each side."""
    count_column = histogram.shape[1] - 1
    first = -1
    n_rows = 0.0
    while n_rows < minbucket and first < len(order) - 1:
        first += 1
        n_rows += histogram[order[first], count_column]
    last = len(order) - 1
    n_rows = 0.0
    while n_rows < minbucket and last >= 0:
        n_rows += histogram[order[last], count_column]
        last -= 1
    return first, last


@inlined
def record_levels(
    workspace: BinWorkspace, bins: np.ndarray, split: Any, levels: np.ndarray
) -> None:
    """Write a factor's split, which `workspace.sides` gives for `bins`, to its run of `levels`."""
    columns = workspace.columns
    codes = columns.bin_values[columns.variables[split.var].first_value :]
    split.level_count = len(bins)
    for i in range(len(bins)):
        levels[split.first_level + i] = 2 * int(codes[bins[i]]) + workspace.sides[i]
