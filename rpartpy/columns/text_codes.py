"""Numbering the distinct texts of a column that is stored as Arrow stores it: end to end, in UTF-8.

A general hash table reads a text byte by byte and then compares it again. Levels are few and short,
so here a text is read eight bytes at a time, and one of up to eight is known by its hash alone.
"""

import numpy as np

from .._jit.compilation import inlined, kernel

_WORD = 8
_MOST_TEXTS = 1 << 14
_MULTIPLIER = 0x9E3779B97F4A7C15
_NO_OFFSETS = np.empty(0, np.uint64)


def number_texts(content: bytes, offsets: np.ndarray, codes: np.ndarray) -> np.ndarray | None:
    """Give each row its text's code. Returns each code's first row, or None if there are too many.

    Row i is `content[offsets[i]:offsets[i + 1]]`. Rows whose code is negative are passed over.
    """
    padded = np.frombuffer(content + bytes(_WORD), np.uint8)
    return _number_rows(padded, offsets.view(np.uint64), codes)


def number_objects(objects: np.ndarray, codes: np.ndarray) -> np.ndarray | None:
    """As `number_texts`, where a row's text is the address of its object."""
    addresses = np.frombuffer(np.ascontiguousarray(objects), np.uintp)
    words = addresses.astype(np.uint64, copy=False).view(np.uint8)
    words.flags.writeable = False  # as bytes are, or the kernel would be compiled twice
    return _number_rows(words, _NO_OFFSETS, codes)


def _number_rows(data: np.ndarray, offsets: np.ndarray, codes: np.ndarray) -> np.ndarray | None:
    most = min(len(codes), _MOST_TEXTS)
    bits = most.bit_length() + 1
    slots, found = np.zeros(1 << bits, np.uint16), np.empty((most, 4), np.uint64)
    count = _number(data, offsets, codes, slots, bits, found)
    return None if count < 0 else found[:count, 3].astype(np.intp)


@inlined
def _mix(key: np.uint64) -> np.uint64:
    """It can be undone, so texts of one word and one size never share a hash."""
    return (key ^ key >> np.uint64(32)) * np.uint64(_MULTIPLIER)


@inlined
def _word(data: np.ndarray, at: np.uint64, remaining: np.uint64) -> np.uint64:
    """Up to eight bytes, and zeros for any beyond the text's end. It compiles to one load."""
    u = np.uint64
    low = u(data[at]) | u(data[at + u(1)]) << u(8)
    low |= u(data[at + u(2)]) << u(16) | u(data[at + u(3)]) << u(24)
    high = u(data[at + u(4)]) << u(32) | u(data[at + u(5)]) << u(40)
    high |= u(data[at + u(6)]) << u(48) | u(data[at + u(7)]) << u(56)
    return (low | high) << (u(8) * (u(_WORD) - min(remaining, u(_WORD))))


@kernel
def _number(
    data: np.ndarray,
    offsets: np.ndarray,
    codes: np.ndarray,
    slots: np.ndarray,
    bits: int,
    found: np.ndarray,
) -> int:
    """`slots` holds codes from 1, and `found` each code's hash, start, size and first row.

    Without `offsets`, each row is one word.
    """
    count, step = 0, np.uint64(_WORD)
    for row in range(len(codes)):
        if codes[row] < 0:
            continue
        start, size = np.uint64(row) * step, step
        if len(offsets):
            start, size = offsets[row], offsets[row + 1] - offsets[row]
        key, at = size, np.uint64(0)
        while at < size:
            key = _mix(key ^ _word(data, start + at, size - at))
            at += step
        slot = np.intp(_mix(key) >> np.uint64(64 - bits))
        while True:
            code = slots[slot] - 1
            if code < 0:
                if count == len(found):
                    return -1
                found[count, 0], found[count, 1], found[count, 2] = key, start, size
                found[count, 3] = row
                code, count = count, count + 1
                slots[slot] = count
                break
            is_same, other, at = (
                found[code, 0] == key and found[code, 2] == size,
                found[code, 1],
                step,
            )
            # If the later words agree too, then so does the first.
            while is_same and at < size:
                is_same = _word(data, start + at, size - at) == _word(data, other + at, size - at)
                at += step
            if is_same:
                break
            slot = (slot + 1) & (len(slots) - 1)
        codes[row] = code
    return count
