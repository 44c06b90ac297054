"""The predictors that each node of a forest's tree may split on."""

import numpy as np

from .simd.compilation import helper, inlined

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


@inlined
def _scramble(bits: np.uint64) -> np.uint64:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@helper
def draw_predictors(seed: int, number: int, is_taken: np.ndarray, candidates: np.ndarray) -> None:
    """Give each of a node's candidate splits a different predictor, at random.

    The draw depends only on the tree's seed and the node's number, so it is the same however
    trees are shared among batches and threads. `is_taken`, by predictor, is False between calls.
    """
    state, taken = _scramble(_scramble(np.uint64(seed)) + np.uint64(number)), 0
    while taken < len(candidates):
        state += _GOLDEN_RATIO
        var = np.int64(_scramble(state) >> np.uint64(32)) * len(is_taken) >> 32
        candidates[taken].var = var
        taken += not is_taken[var]
        is_taken[var] = True
    for slot in range(taken):
        is_taken[candidates[slot].var] = False
