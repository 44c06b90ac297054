"""The draws of numpy's `default_rng`, for many seeds in one call.

Making a generator takes as long as growing a small tree. These are its own algorithms, so a seed
gives the same draws: `SeedSequence`, then PCG64 (O'Neill, 2014), read 32 bits at a time.
"""

from typing import Any

import numpy as np

from .simd.compilation import inlined, kernel

# The state and its increment, each of 128 bits, and the unread half of the last output.
_STREAM = np.dtype([(name, "u8") for name in ("high", "low", "add_high", "add_low", "spare")])
_NO_SPARE = np.uint64(2**32)
_ONE, _HALF, _WORD = np.uint64(1), np.uint64(32), np.uint64(2**32 - 1)
_TIMES_HIGH, _TIMES_LOW = np.uint64(0x2360ED051FC65DA4), np.uint64(0x4385DF649FCCF645)


def _hash_keys(first: int, ratio: int, count: int) -> np.ndarray:
    return np.cumprod([first, *[ratio] * count], dtype=np.uint32)[:, None]


_MIXING_KEYS = _hash_keys(0x43B0D7E5, 0x931E8875, 16)
_OUTPUT_KEYS = _hash_keys(0x8B51F9DD, 0x58F38DED, 8)


def _hashed(words: np.ndarray, keys: np.ndarray) -> np.ndarray:
    words = (words ^ keys[:-1]) * keys[1:]
    return words ^ words >> 16


def start_streams(seeds: np.ndarray, tag: int = 0) -> np.ndarray:
    """The state of `default_rng([seed, tag])` for each seed. A tag of 0 is the same as none."""
    pool = np.zeros((4, len(seeds)), np.uint32)
    pool[0], pool[1] = seeds, seeds >> 32
    pool[np.where(pool[1], 2, 1), np.arange(len(seeds))] = tag
    pool = _hashed(pool, _MIXING_KEYS[:5])
    for source in range(4):
        others, first = np.arange(4) != source, 4 + 3 * source
        hashes = _hashed(pool[source], _MIXING_KEYS[first : first + 4])
        mixed = np.uint32(0xCA01F9DD) * pool[others] - np.uint32(0x4973F715) * hashes
        pool[others] = mixed ^ mixed >> 16
    words = _hashed(np.vstack([pool, pool]), _OUTPUT_KEYS).astype(np.uint64)
    streams = np.empty(len(seeds), _STREAM)
    _seed(words[::2] | words[1::2] << _HALF, streams)
    return streams


@kernel
def _seed(words: np.ndarray, streams: np.ndarray) -> None:
    for at in range(len(streams)):
        stream = streams[at]
        stream.add_high = words[2, at] << _ONE | words[3, at] >> np.uint64(63)
        stream.add_low = words[3, at] << _ONE | _ONE
        stream.high, stream.low, stream.spare = words[0, at], words[1, at], _NO_SPARE
        _add_increment(stream)
        _advance(stream)


@inlined
def _add_increment(stream: Any) -> None:
    stream.low += stream.add_low
    stream.high += stream.add_high + np.uint64(stream.low < stream.add_low)


@inlined
def _advance(stream: Any) -> None:
    low, high = stream.low & _WORD, stream.low >> _HALF
    middle = high * (_TIMES_LOW & _WORD) + (low * (_TIMES_LOW & _WORD) >> _HALF)
    other = low * (_TIMES_LOW >> _HALF) + (middle & _WORD)
    carry = high * (_TIMES_LOW >> _HALF) + (middle >> _HALF) + (other >> _HALF)
    stream.high = stream.high * _TIMES_LOW + stream.low * _TIMES_HIGH + carry
    stream.low *= _TIMES_LOW
    _add_increment(stream)


@inlined
def _next_word(stream: Any) -> np.uint64:
    word, stream.spare = stream.spare, _NO_SPARE
    if word == _NO_SPARE:
        _advance(stream)
        bits, turn = stream.high ^ stream.low, stream.high >> np.uint64(58)
        bits = bits >> turn | bits << (np.uint64(64) - turn & np.uint64(63))
        word, stream.spare = bits & _WORD, bits >> _HALF
    return word


@kernel
def count_draws(streams: np.ndarray, has_weight: np.ndarray, copies: np.ndarray) -> None:
    """Count, for each stream, how often `integers(n, size=n)` draws each of n rows.

    It draws again until it has a row with weight, of which there must be one.
    """
    count = np.uint64(len(has_weight))
    biased = (_WORD + _ONE) % count  # Lemire's method rejects these.
    for at in range(len(streams)):
        stream, own, is_done = streams[at], copies[at], False
        while not is_done:
            for row in range(count):
                own[row] = 0
            for _ in range(count):
                product = _next_word(stream) * count
                while product & _WORD < biased:
                    product = _next_word(stream) * count
                own[product >> _HALF] += 1
                is_done = is_done or has_weight[product >> _HALF]


@kernel
def shuffle_runs(streams: np.ndarray, starts: np.ndarray, values: np.ndarray) -> None:
    """Each stream's `shuffle` of its own run of the values, from its start to the next."""
    for at in range(len(streams)):
        stream, run, mask = streams[at], values[starts[at] : starts[at + 1]], _WORD
        for last in range(len(run) - 1, 0, -1):
            while mask >> _ONE >= np.uint64(last):
                mask >>= _ONE
            other = _next_word(stream) & mask
            while other > np.uint64(last):
                other = _next_word(stream) & mask
            run[last], run[other] = run[other], run[last]
