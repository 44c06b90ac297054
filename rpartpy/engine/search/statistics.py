"""The statistics of each row, whose sums are all that the compiled search knows of a method.

They are stored in a table with one of four layouts. Here is a row of weight w, first with a
response y, and then in the third of four classes:

                 statistics      stored    stored, if all rows weigh the same
    dense        w, w y          w, w y    w y
    one-hot      0, 0, w, 0      2, w      2

So classes cost at most two floats a row, however many there are.
"""

import math

import numpy as np

from ..._jit.compilation import helper, inlined, kernel, unrolled
from ..._jit.simd.lanes import (
    Lanes,
    absolute,
    lane_numbers,
    sum_lanes,
    where_at_least,
    where_equal,
    zero_lanes,
)
from ..._jit.simd.memory import load, load_four, only_first, padded, store, store_four, values_from
from ..._jit.simd.vector import LANES
from ..._jit.structs import Floats, FloatTable, Struct

# A sum of squares is precise if this share of it remains, once the mean's part is taken away.
_MIN_SHARE_LEFT = 2.0**-4


class Layout(Struct):
    """How a table stores statistics."""

    width: int  # the number of statistics
    one_hot: bool = False
    has_common_weight: bool = False  # All rows weigh the same, and the table leaves that out.
    common_weight: float = 0.0  # 0 unless they do


def store_statistics(stats: np.ndarray, width: int, one_hot: bool) -> tuple[Layout, np.ndarray]:
    """Copy each row's statistics to a table, leaving out their weight if all have the same.

    `stats` is (rows, `width`) or, if `one_hot`, has each row's class and weight.
    """
    layout = Layout(width, one_hot)
    if stats.shape[1] > 1:
        weights = stats[:, 1] if one_hot else stats[:, 0]
        if np.all(weights == weights[0]):
            layout = Layout(width, one_hot, has_common_weight=True, common_weight=weights[0])
            stats = stats[:, :1] if one_hot else stats[:, 1:]
    table = padded(*stats.shape)
    table[:] = stats
    return layout, table


class RowStatistics(Struct):
    """The statistics of the rows in the frontier."""

    layout: Layout
    table: FloatTable  # a row for each position; it must be `padded`
    weights: Floats  # by row of the data, to tell those that weigh nothing; empty if none does


# What it takes to read eight of a row's statistics, which is the same for all rows:
# whether the table is one-hot; the first stored column to load; for a one-hot table each lane's
# class, and otherwise 1 in the lanes that are loaded; the common weight, in the lanes that get it;
# and 1 if weights are stored, or else 0.
Reader = tuple[int, int, Lanes, Lanes, float]


@inlined
def make_reader(layout: Layout, first: int) -> Reader:
    """The `Reader` of the eight statistics from `first` on."""
    numbers = lane_numbers() + first
    n_left_out = layout.has_common_weight
    if layout.one_hot:
        return layout.one_hot, first, numbers, zero_lanes() + layout.common_weight, 1.0 - n_left_out
    exists = where_at_least(layout.width - 1, numbers, 1.0)
    is_stored = where_at_least(numbers, n_left_out, exists)
    common = where_equal(numbers, 0.0, layout.common_weight)
    return layout.one_hot, first - n_left_out, is_stored, common, 1.0 - n_left_out


@inlined
def read_four_rows(reader: Reader, table: np.ndarray, rows: tuple[int, ...]) -> tuple[Lanes, ...]:
    """Eight statistics of each of four rows of a table, with zeros beyond the last statistic."""
    a, b, c, d = rows
    one_hot = reader[0]
    if one_hot:
        return (
            _read_one_hot(reader, table, a),
            _read_one_hot(reader, table, b),
            _read_one_hot(reader, table, c),
            _read_one_hot(reader, table, d),
        )
    return (
        _read_dense(reader, table, a),
        _read_dense(reader, table, b),
        _read_dense(reader, table, c),
        _read_dense(reader, table, d),
    )


@inlined
def _read_one_hot(reader: Reader, table: np.ndarray, row: int) -> Lanes:
    _, _, classes, common, stores_weights = reader
    weight = common + stores_weights * table[row, table.shape[1] - 1]
    return where_equal(classes, table[row, 0], weight)


@inlined
def _read_dense(reader: Reader, table: np.ndarray, row: int) -> Lanes:
    _, first, is_stored, common, _ = reader
    return where_equal(is_stored, 1.0, load(table, row * table.shape[1] + first)) + common


@helper
def sum_statistics(
    layout: Layout, table: np.ndarray, rows: np.ndarray, sums: np.ndarray, abs_sums: np.ndarray
) -> None:
    """Write the sums of the statistics of some rows of a table, and those of their absolute values.

    Both need LANES spare places.
    """
    if layout.one_hot:
        _sum_one_hot(layout, table, rows, sums)
        for k in range(layout.width):
            abs_sums[k] = sums[k]
        return
    n_left_out = layout.has_common_weight
    for column in range(0, layout.width - n_left_out, 4):
        total, abs_total = _sum_four_columns(table, rows, column)
        n_wanted = layout.width - n_left_out - column
        store_four(sums, n_left_out + column, only_first(n_wanted, total))
        store_four(abs_sums, n_left_out + column, only_first(n_wanted, abs_total))
    if layout.has_common_weight:
        sums[0] = len(rows) * layout.common_weight
        abs_sums[0] = abs(sums[0])


@inlined
def _sum_four_columns(table: np.ndarray, rows: np.ndarray, column: int) -> tuple[Lanes, Lanes]:
    """The sums and absolute sums of four columns. Beyond the table's last column they are junk."""
    width = table.shape[1]
    total = zero_lanes()
    abs_total = zero_lanes()
    whole = len(rows) // 4 * 4
    for i in range(0, whole, 4):  # Four at a time, since each sum waits for the last.
        a = load_four(table, rows[i] * width + column)
        b = load_four(table, rows[i + 1] * width + column)
        c = load_four(table, rows[i + 2] * width + column)
        d = load_four(table, rows[i + 3] * width + column)
        total += (a + b) + (c + d)
        abs_total += (absolute(a) + absolute(b)) + (absolute(c) + absolute(d))
    for i in range(whole, len(rows)):
        a = load_four(table, rows[i] * width + column)
        total += a
        abs_total += absolute(a)
    return total, abs_total


@inlined
def _sum_one_hot(layout: Layout, table: np.ndarray, rows: np.ndarray, sums: np.ndarray) -> None:
    """Write the weight of each class among some rows."""
    n_in_lanes = 0
    if layout.width <= LANES:  # A run of one class would otherwise wait on itself.
        n_in_lanes = len(rows) // 4 * 4
        reader = make_reader(layout, 0)
        total = zero_lanes()
        for i in range(0, n_in_lanes, 4):
            a, b, c, d = read_four_rows(
                reader, table, (rows[i], rows[i + 1], rows[i + 2], rows[i + 3])
            )
            total += (a + b) + (c + d)
        store(sums, 0, total)
    else:
        for k in range(layout.width):
            sums[k] = 0.0
    for i in range(n_in_lanes, len(rows)):
        weight = layout.common_weight if layout.has_common_weight else table[rows[i], 1]
        sums[int(table[rows[i], 0])] += weight


def sum_by_node(
    layout: Layout, table: np.ndarray, rows: np.ndarray, open_nodes: np.ndarray
) -> np.ndarray:
    """Sum a table from `store_statistics` over each open node's rows.

    The result has a row for each node, which starts with its `layout.width` sums.
    """
    sums = np.empty((len(open_nodes) + 1, layout.width + LANES))
    _sum_by_node(layout, table, rows, open_nodes, sums)
    return sums[:-1]


@kernel
def _sum_by_node(
    layout: Layout, table: np.ndarray, rows: np.ndarray, open_nodes: np.ndarray, sums: np.ndarray
) -> None:
    unused = sums[len(open_nodes)]
    for index in range(len(open_nodes)):
        node = open_nodes[index]
        sum_statistics(layout, table, rows[node.start : node.stop], sums[index], unused)


@helper
@unrolled
def copy_rows(table: np.ndarray, rows: np.ndarray, target: np.ndarray) -> None:
    """`target[: len(rows)] = table[rows]`."""
    for k in range(table.shape[1]):
        for i in range(len(rows)):
            target[i, k] = table[rows[i], k]


def weights_for_kernels(weights: np.ndarray) -> np.ndarray:
    """Weights as kernels take them: none at all if every one is 1, which saves reading them."""
    if np.all(weights == 1):
        return np.empty(0)
    return np.array(weights, np.float64)


@inlined
def weights_from(wt: np.ndarray, rows: np.ndarray, at: int) -> Lanes:
    """The weights of `rows[at : at + 8]`, and zeros beyond the last. `wt` is empty if all are 1."""
    return only_first(len(rows) - at, values_from(wt, rows, at) if len(wt) else 1.0)


@helper
def moments(y: np.ndarray, wt: np.ndarray, rows: np.ndarray) -> tuple[float, float]:
    """The weighted mean of some rows, and their sum of squares about it.

    `y` and `wt` must be contiguous floats; `wt` is empty if all are 1.

    Values are measured from one of them, so that a constant has no sum of squares at all. If that
    one proves too far from the mean, they are measured again, from the mean.
    """
    mean = 0.0
    squares = 0.0
    for i in range(len(rows)):
        if len(wt) == 0 or wt[rows[i]] > 0:
            mean = y[rows[i]]
            break
    for _ in range(2):
        weight_lanes = zero_lanes()
        shift_lanes = zero_lanes()
        square_lanes = zero_lanes()
        for i in range(0, len(rows), LANES):
            weights = weights_from(wt, rows, i)
            deviations = values_from(y, rows, i) - mean
            weight_lanes += weights
            shift_lanes += weights * deviations
            square_lanes += weights * deviations * deviations
        weight = sum_lanes(weight_lanes)
        shift = sum_lanes(shift_lanes)
        about_origin = sum_lanes(square_lanes)
        step = shift / weight if weight else 0.0
        mean += step
        squares = max(about_origin - shift * step, 0.0)
        if squares >= _MIN_SHARE_LEFT * about_origin:
            break
    return mean, squares


@kernel
@unrolled
def standardise(
    values: np.ndarray, wt: np.ndarray, rows: np.ndarray, open_nodes: np.ndarray, stats: np.ndarray
) -> None:
    """Write the statistics of least squares to `stats`, by position, for each open node.

    `values` is (outputs, rows of the data). A position gets its row's weight, and then its weighted
    residual in each output. Residuals are scaled so that the node's sum of squares is 1.
    """
    for index in range(len(open_nodes)):
        node = open_nodes[index]
        own_rows = rows[node.start : node.stop]
        own_stats = stats[node.start : node.stop]
        total = 0.0
        for k in range(len(values)):
            mean, squares = moments(values[k], wt, own_rows)
            own_stats[0, k + 1] = mean  # It waits here until the scale is known.
            total += squares
        scale = 1 / math.sqrt(total) if total else 0.0
        for k in range(len(values)):
            output = values[k]
            mean = own_stats[0, k + 1]
            for i in range(len(own_rows)):
                weight = wt[own_rows[i]]
                own_stats[i, 0] = weight
                own_stats[i, k + 1] = weight * (output[own_rows[i]] - mean) * scale
