"""The predictors that each node of a forest's tree may split on."""

import numpy as np

from .._jit.compilation import helper, inlined

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


@inlined
def _scramble(bits: np.uint64) -> np.uint64:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def _varies(values: np.ndarray, rows: np.ndarray) -> bool:
    """Whether the rows hold two different values, not counting missing ones."""
    first, differs = np.nan, False
    for at in range(len(rows)):
        value = values[rows[at]]
        first = value if first != first else first
        differs = value < first or value > first
        if differs:
            break
    return differs


@inlined
def _is_one_row(rows: np.ndarray) -> bool:
    """Whether a node holds only copies of one row."""
    at = 1
    while at < len(rows) and rows[at] == rows[0]:
        at += 1
    return at >= len(rows)


@helper
def draw_predictors(
    seed: int,
    number: int,
    x: np.ndarray,
    rows: np.ndarray,
    is_taken: np.ndarray,
    candidates: np.ndarray,
) -> None:
    """Give each of a node's candidate splits a different predictor, at random.

    If all of those are constant over its `rows`, the last is drawn again until one varies.
    Otherwise idle columns would cut the tree short.

    The draw depends only on the tree's seed, the node's number and its rows, so it is the same
    however trees are shared among batches and threads. `is_taken`, by predictor, is False between
    calls.
    """
    state, taken = _scramble(_scramble(np.uint64(seed)) + np.uint64(number)), 0
    is_settled, last = _is_one_row(rows), len(candidates) - 1
    while taken <= last or not (is_settled or taken == len(is_taken)):
        state += _GOLDEN_RATIO
        var = np.int64(_scramble(state) >> np.uint64(32)) * len(is_taken) >> 32
        if not is_taken[var]:
            candidates[min(taken, last)].var, is_taken[var] = var, True
            taken, is_settled = taken + 1, is_settled or _varies(x[var], rows)
    for slot in range(len(candidates)):
        is_taken[candidates[slot].var] = False
    for other in range(len(is_taken) if taken > len(candidates) else 0):
        is_taken[other] = False
