"""Under numba's bounds checking, a view refuses whatever lies outside its array."""

import numba
import numpy as np
import pytest

from rpartpy.engine.simd.structs import Floats, FloatTable, Struct


class Arrays(Struct):
    source: Floats
    target: Floats
    table: FloatTable


@numba.njit(boundscheck=True)
def copy_then_read(arrays, start, stop, row, column):
    arrays.target[start:stop] = arrays.source
    return arrays.table[row, column]


@pytest.fixture
def arrays():
    return Arrays(np.array([1.0, 2, 3]), np.zeros(5), np.arange(6.0).reshape(2, 3))


@pytest.mark.parametrize(
    ("start", "stop", "wanted"),
    [(1, 3, [0, 1, 2, 0, 0]), (2, 9, [0, 0, 1, 2, 3]), (5, 5, [0, 0, 0, 0, 0])],
)
def test_a_copy_fills_its_range_and_no_more(arrays, start, stop, wanted):
    assert copy_then_read(arrays, start, stop, 1, 2) == 5
    assert arrays.target.tolist() == wanted


STRAYS = {
    "row": (0, 0, 2, 0),
    "column": (0, 0, 0, 3),
    "negative index": (0, 0, -1, 0),
    "range past the end": (6, 7, 0, 0),
    "range before the start": (-1, 1, 0, 0),
    "reversed range": (3, 2, 0, 0),
    "source too short": (0, 4, 0, 0),
}


@pytest.mark.parametrize("stray", STRAYS)
def test_a_stray_access_raises(arrays, stray):
    with pytest.raises(IndexError):
        copy_then_read(arrays, *STRAYS[stray])
