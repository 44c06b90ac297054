"""What lets an array be saved in less room: whole numbers, and rows that repeat."""

import numpy as np

from .._jit.compilation import kernel
from ..engine.tree import NONE

_STIR, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)


@kernel
def largest_count(values: np.ndarray) -> int:
    """NONE unless all are whole numbers of 32 bits. A minus sign, even on 0, sets the top bit."""
    most = 0
    for at in range(np.uintp(len(values))):
        value = values[at]
        if np.float64(value).view(np.int64) < 0 or not value < 2**32 or int(value) != value:
            return NONE
        most = max(most, int(value))
    return most


def distinct_rows(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that differ in some bit, and the place of each of the table's rows among those."""
    bits = np.ascontiguousarray(table, np.float64).view(np.uint64)
    slots = np.full(2 << len(table).bit_length(), NONE, np.int32)
    firsts, places = np.empty((2, len(table)), np.intp)
    return table[firsts[: _place_rows(bits, slots, firsts, places)]], places


@kernel
def _place_rows(bits: np.ndarray, slots: np.ndarray, firsts: np.ndarray, places: np.ndarray) -> int:
    """`slots` is a hash table of places, whose size is a power of two. Returns their count."""
    count, width, mask = 0, np.uintp(bits.shape[1]), np.uint64(len(slots) - 1)
    for at in range(len(bits)):
        row, key = bits[at], np.uint64(0)
        for k in range(width):
            key = (key ^ row[k] ^ row[k] >> _HALF) * _STIR
        slot = key >> _HALF & mask
        while slots[slot] != NONE:
            other, difference = bits[firsts[slots[slot]]], np.uint64(0)
            for k in range(width):
                difference |= row[k] ^ other[k]
            if not difference:
                break
            slot = slot + np.uint64(1) & mask
        if slots[slot] == NONE:
            slots[slot], firsts[count] = count, at
            count += 1
        places[at] = slots[slot]
    return count
