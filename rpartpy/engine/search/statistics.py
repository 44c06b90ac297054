"""The statistics of each row, whose sums are all that the compiled search knows of a method.

They are stored in one of four forms. A dense row holds the statistics themselves. A one-hot row
holds (k, value), and adds the value to statistic k alone, so classes cost two floats a row. In an
even form, the weight is the same for every row and is left out: that is the first statistic of a
dense row, or the value of a one-hot row.
"""

from dataclasses import dataclass

import numpy as np

from ..simd.compilation import helper, inlined, unrolled
from ..simd.lanes import Lanes, absolute, lane_numbers, maximum, where_at_least, where_equal
from ..simd.memory import load, store
from ..simd.structs import Floats, FloatTable, Struct
from ..simd.vector import LANES

_MOST_BITS_LOST = 4


@dataclass(eq=False, repr=False)
class Form(Struct):
    width: int  # the number of statistics
    one_hot: bool
    is_even: bool
    even_weight: float


@dataclass(eq=False, repr=False)
class Statistics(Struct):
    form: Form
    values: FloatTable  # a row for each position; it must be `padded`
    weights: Floats  # by row of the data, to tell those that weigh nothing; empty if none does


@inlined
def make_reader(form: Form, first: int) -> tuple[int, int, int, Lanes, Lanes]:
    """What `read_row` needs to give the statistics from `first` on. It is the same for all rows."""
    numbers = lane_numbers() + first
    if form.one_hot:
        return form.one_hot, form.is_even, first, numbers, 0 * numbers + form.even_weight
    is_stored = where_at_least(numbers, form.is_even, where_at_least(form.width - 1, numbers, 1.0))
    even = where_equal(numbers, 0.0, form.even_weight)
    return form.one_hot, form.is_even, first - form.is_even, is_stored, even


@inlined
def read_row(reader: tuple[int, int, int, Lanes, Lanes], table: np.ndarray, row: int) -> Lanes:
    """A row's statistics, in lanes, with zeros beyond the last."""
    one_hot, is_even, first, picks, even = reader
    if one_hot:
        return where_equal(picks, table[row, 0], even if is_even else table[row, 1])
    return where_equal(picks, 1.0, load(table, row * table.shape[1] + first)) + even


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
        for at in range(0, len(rows), 2):  # Two at a time, since each sum waits for the last.
            one = read_row(reader, table, rows[at])
            other = read_row(reader, table, rows[at + 1]) if at + 1 < len(rows) else 0.0
            total, mass = total + (one + other), mass + (absolute(one) + absolute(other))
        store(sums, first, total)
        store(masses, first, mass)


@helper
@unrolled
def copy_rows(table: np.ndarray, rows: np.ndarray, target: np.ndarray) -> None:
    for k in range(table.shape[1]):
        for at in range(len(rows)):
            target[at, k] = table[rows[at], k]


@helper
def moments(y: np.ndarray, wt: np.ndarray, rows: np.ndarray) -> tuple[float, float]:
    """The weighted mean of some rows, and their sum of squares. `wt` is empty if all are 1.

    Values are measured from one of them, so that a constant has no sum of squares at all. If that
    one proves too far from the mean, they are measured again, from the mean.
    """
    mean = squares = 0.0
    for at in range(len(rows)):
        if not len(wt) or wt[rows[at]] > 0:
            mean = y[rows[at]]
            break
    for _ in range(2):
        weight = shift = about_origin = 0.0
        for at in range(len(rows)):
            own, gap = wt[rows[at]] if len(wt) else 1.0, y[rows[at]] - mean
            weight, shift = weight + own, shift + own * gap
            about_origin += own * gap * gap
        step = shift / weight if weight else 0.0
        mean, squares = mean + step, max(about_origin - shift * step, 0.0)
        if squares * 2**_MOST_BITS_LOST >= about_origin:
            break
    return mean, squares
