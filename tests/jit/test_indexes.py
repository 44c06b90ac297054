"""Each routine that moves eight indexes at a time, against the numpy that it stands for."""

import numpy as np
import pytest

from rpartpy._jit.compilation import kernel
from rpartpy._jit.simd import indexes
from rpartpy._jit.structs import Indexes, Struct

LENGTHS = [0, 1, 7, 8, 9, 64, 1001]
UNTOUCHED = 2**31 - 1


class Arrays(Struct):
    values: Indexes
    keys: Indexes
    out: Indexes


def with_slack(values):
    """The values, and the longer array that they start."""
    memory = np.full(len(values) + indexes.SLACK, UNTOUCHED, np.uint32)
    memory[: len(values)] = values
    return memory[: len(values)], memory


def draw(length):
    random = np.random.default_rng(length)
    values, memory = with_slack(random.permutation(length))
    keys, _ = with_slack(random.integers(3, size=length))
    _, out = with_slack(np.zeros(length))
    return Arrays(values, keys, out), memory


@kernel
def fill_range(arrays, count):
    indexes.fill_range(arrays.out, 0, count, 5, 3)


@kernel
def find_all(arrays, key):
    return len(indexes.find_all(arrays.keys, key, arrays.out))


@kernel
def look_up(arrays):
    indexes.look_up(arrays.values, arrays.keys)


@kernel
def partition(arrays):
    indexes.partition(arrays.values, arrays.keys, 1, 2, arrays.out)


@kernel
def find_destinations(arrays, firsts):
    indexes.find_destinations(arrays.keys, 1, 2, firsts, arrays.out)


@pytest.mark.parametrize("length", LENGTHS)
def test_fill_range(length):
    arrays, _ = draw(length)
    fill_range(arrays, length)
    assert arrays.out[:length].tolist() == (5 + 3 * np.arange(length)).tolist()


@pytest.mark.parametrize("key", range(3))
@pytest.mark.parametrize("length", LENGTHS)
def test_find_all(length, key):
    arrays, _ = draw(length)
    count = find_all(arrays, key)
    assert arrays.out[:count].tolist() == np.flatnonzero(arrays.keys == key).tolist()


@pytest.mark.parametrize("length", LENGTHS)
def test_look_up(length):
    arrays, memory = draw(length)
    wanted = arrays.keys[arrays.values].tolist()
    look_up(arrays)
    assert memory.tolist() == wanted + [UNTOUCHED] * indexes.SLACK


@pytest.mark.parametrize("length", LENGTHS)
def test_partition_and_its_destinations(length):
    arrays, memory = draw(length)
    before = arrays.values.copy()
    low, high, dropped = (arrays.keys == key for key in range(3))
    n_kept = length - dropped.sum()
    find_destinations(arrays, (0, low.sum(), n_kept))
    destinations = arrays.out[:length].copy()
    partition(arrays)
    assert arrays.values[:n_kept].tolist() == [*before[low], *before[high]]
    assert (memory[length:] == UNTOUCHED).all()
    assert np.array_equal(arrays.values[destinations[~dropped]], before[~dropped])
    assert (destinations[dropped] == n_kept).all()
