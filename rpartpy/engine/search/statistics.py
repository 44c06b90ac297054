"""The statistics of each row, whose sums are all that the compiled search knows of a method.

They are stored in one of four forms. A dense row holds the statistics themselves. A one-hot row
holds (k, value), and adds the value to statistic k alone, so classes cost two floats a row. In an
even form, the weight is the same for every row and is left out: that is the first statistic of a
dense row, or the value of a one-hot row.
"""

import numpy as np

from ..._jit.compilation import helper, inlined, unrolled
from ..._jit.lanes import (
    Lanes,
    absolute,
    in_lane,
    lane_numbers,
    maximum,
    sum_lanes,
    where_at_least,
    where_equal,
)
from ..._jit.memory import load, load_four, only_first, store, values_from
from ..._jit.structs import Floats, FloatTable, Struct
from ..._jit.vector import LANES

_LEAST_SHARE_LEFT = 2.0**-4  # of a sum of squares, once the mean's is taken from it
_NO_WEIGHTS = np.empty(0)


class Form(Struct):
    width: int  # the number of statistics
    one_hot: bool
    is_even: bool
    even_weight: float  # 0 unless it is even


class Statistics(Struct):
    form: Form
    values: FloatTable  # a row for each position; it must be `padded`
    weights: Floats  # by row of the data, to tell those that weigh nothing; empty if none does


Reader = tuple[int, int, Lanes, Lanes, float]


@inlined
def make_reader(form: Form, first: int) -> Reader:
    """What it takes to read the statistics from `first` on. It is the same for all rows."""
    numbers, is_weighed = lane_numbers() + first, 1.0 - form.is_even
    if form.one_hot:
        return form.one_hot, first, numbers, 0 * numbers + form.even_weight, is_weighed
    is_stored = where_at_least(numbers, form.is_even, where_at_least(form.width - 1, numbers, 1.0))
    even = where_equal(numbers, 0.0, form.even_weight)
    return form.one_hot, first - form.is_even, is_stored, even, is_weighed


@inlined
def read_four_rows(reader: Reader, table: np.ndarray, rows: tuple[int, ...]) -> tuple[Lanes, ...]:
    """The statistics of each, in lanes, with zeros beyond the last."""
    a, b, c, d = rows
    if reader[0]:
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
    _, _, classes, even, is_weighed = reader
    return where_equal(classes, table[row, 0], even + is_weighed * table[row, table.shape[1] - 1])


@inlined
def _read_dense(reader: Reader, table: np.ndarray, row: int) -> Lanes:
    _, first, is_stored, even, _ = reader
    return where_equal(is_stored, 1.0, load(table, row * table.shape[1] + first)) + even


@helper
def add_up(
    form: Form, table: np.ndarray, rows: np.ndarray, sums: np.ndarray, masses: np.ndarray
) -> None:
    """Sum the statistics of some rows, and their absolute values. Whole lanes are written."""
    if form.one_hot and form.width > LANES:
        sums[: form.width] = 0
        for at in range(len(rows)):
            value = form.even_weight if form.is_even else table[rows[at], 1]
            sums[int(table[rows[at], 0])] += value
        masses[: form.width] = sums
        return
    for first in range(0, form.width, LANES):
        reader, total, mass = make_reader(form, first), maximum(0.0, 0.0), maximum(0.0, 0.0)
        for at in range(0, len(rows), 4):  # Four at a time, since each sum waits for the last.
            last = len(rows) - 1
            places = (
                rows[at],
                rows[min(at + 1, last)],
                rows[min(at + 2, last)],
                rows[min(at + 3, last)],
            )
            a, b, c, d = read_four_rows(reader, table, places)
            if at + 3 > last:
                b, c, d = b * min(last - at, 1), c * (last - at >> 1), d * 0
            total += (a + b) + (c + d)
            mass += (absolute(a) + absolute(b)) + (absolute(c) + absolute(d))
        store(sums, first, total)
        store(masses, first, mass)


@helper
@unrolled
def copy_rows(table: np.ndarray, rows: np.ndarray, target: np.ndarray) -> None:
    for k in range(table.shape[1]):
        for at in range(len(rows)):
            target[at, k] = table[rows[at], k]


def uneven(weights: np.ndarray) -> np.ndarray:
    """Weights as kernels take them: none at all if every one is 1, which saves reading them."""
    return np.array(weights, np.float64) if np.count_nonzero(weights != 1) else _NO_WEIGHTS


@inlined
def weights_from(wt: np.ndarray, rows: np.ndarray, at: int) -> Lanes:
    """Those of the rows from `at` on, with zeros beyond the last. `wt` is empty if all are 1."""
    return only_first(len(rows) - at, values_from(wt, rows, at) if len(wt) else 1.0)


@helper
def column_sums(table: np.ndarray, rows: np.ndarray) -> tuple[float, float, float, float]:
    """Over some rows of a table, which must be contiguous floats in exactly four columns."""
    one = other = maximum(0.0, 0.0)
    for at in range(0, len(rows) - 3, 4):  # Four at a time, since each sum waits for the last.
        one += load_four(table, 4 * rows[at]) + load_four(table, 4 * rows[at + 1])
        other += load_four(table, 4 * rows[at + 2]) + load_four(table, 4 * rows[at + 3])
    for at in range(len(rows) & -4, len(rows)):
        one += load_four(table, 4 * rows[at])
    sums = one + other
    return in_lane(sums, 0), in_lane(sums, 1), in_lane(sums, 2), in_lane(sums, 3)


@helper
def moments(y: np.ndarray, wt: np.ndarray, rows: np.ndarray) -> tuple[float, float]:
    """The weighted mean of some rows, and their sum of squares. `wt` is empty if all are 1.

    `y` and `wt` must be contiguous floats.

    Values are measured from one of them, so that a constant has no sum of squares at all. If that
    one proves too far from the mean, they are measured again, from the mean.
    """
    mean = squares = 0.0
    for at in range(len(rows)):
        if not len(wt) or wt[rows[at]] > 0:
            mean = y[rows[at]]
            break
    for _ in range(2):
        weights = shifts = gap_squares = maximum(0.0, 0.0)
        for at in range(0, len(rows), LANES):
            own, gaps = weights_from(wt, rows, at), values_from(y, rows, at) - mean
            weights, shifts = weights + own, shifts + own * gaps
            gap_squares += own * gaps * gaps
        weight, shift, about_origin = sum_lanes(weights), sum_lanes(shifts), sum_lanes(gap_squares)
        step = shift / weight if weight else 0.0
        mean, squares = mean + step, max(about_origin - shift * step, 0.0)
        if squares >= _LEAST_SHARE_LEFT * about_origin:
            break
    return mean, squares
