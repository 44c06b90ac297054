"""Structs, and the views in them, which under bounds checking refuse any stray access."""

import pickle

import numba
import numpy as np
import pytest

from rpartpy._jit.compilation import kernel
from rpartpy._jit.structs import Floats, FloatTable, MutableInt, Struct
from rpartpy.engine.search.statistics import moments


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


class Tally(Struct):
    step: int
    total: MutableInt = 0


@kernel
def add_steps(tally, times):
    tally.total += times * tally.step
    return tally.total


def test_a_kernel_sets_a_mutable_integer():
    tally = Tally(step=3)
    assert [add_steps(tally, times) for times in (1, 4)] == [3, 15]
    assert tally.total == 15
    assert pickle.loads(pickle.dumps(tally)).total == 15


@pytest.mark.parametrize("fields", [{}, {"step": 1, "stride": 2}])
def test_a_struct_refuses_a_missing_or_unknown_field(fields):
    with pytest.raises(TypeError, match="Tally takes"):
        Tally(**fields)


@pytest.mark.parametrize("source", [np.arange(3), np.ones((3, 1)), np.ones(6)[::2]])
def test_a_struct_refuses_an_array_that_a_kernel_would_misread(source, arrays):
    with pytest.raises(TypeError, match="source must be a contiguous 1-d array of float64"):
        Arrays(source, arrays.target, arrays.table)
    with pytest.raises(TypeError, match="source must be"):
        arrays.source = source


def test_a_number_fills_a_range(arrays):
    @numba.njit
    def fill(arrays):
        arrays.target[1:3], arrays.table[1] = 7.5, 2

    fill(arrays)
    assert arrays.target.tolist() == [0, 7.5, 7.5, 0, 0]
    assert arrays.table.tolist() == [[0, 1, 2], [2, 2, 2]]


@pytest.mark.parametrize(
    "line",
    [
        "return len(a.source[::2])",
        "return len(a.source[:-1])",
        "return a.source[-1]",
        "return a.table[0, -1]",
        "return a.source[0, 0]",
        "return a.source[a.target]",
        "a.source[-1] = 1",
        "a.source[::2] = 1",
    ],
)
def test_numpys_other_indexes_are_refused(line, arrays):
    exec(f"def use(a): {line}", scope := {})
    with pytest.raises(numba.TypingError, match="must be an integer from 0"):
        numba.njit(scope["use"])(arrays)


def test_fields_may_have_any_plain_name_and_annotations_as_text():
    class Named(Struct):
        array: "Floats"
        address: "int"

    assert numba.njit(lambda named: named.array[named.address])(Named(np.arange(3.0), 2)) == 2
    with pytest.raises(TypeError, match="only base"):
        type("Longer", (Named,), {})


def test_lanes_are_not_read_from_an_array_with_gaps():
    of_column = numba.njit(lambda y, wt, rows: moments(y[:, 0], wt, rows))
    with pytest.raises(numba.TypingError, match="must be contiguous"):
        of_column(np.ones((9, 2)), np.empty(0), np.arange(9, dtype=np.uint32))


def test_a_struct_may_be_defined_again_with_other_fields():
    read = numba.njit(lambda struct: struct.b)
    for fields in ({"a": int, "b": float}, {"b": float}):
        again = type("Again", (Struct,), {"__annotations__": fields})
        assert read(again(**dict.fromkeys(fields, 7))) == 7
