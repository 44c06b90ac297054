"""The predictors that each node of a forest's tree may split on."""

import numpy as np

from .simd.compilation import inlined, kernel

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


def draw_predictors(open_nodes: np.ndarray, seeds: np.ndarray, count: int, mtry: int) -> np.ndarray:
    """For each open node, `mtry` of the `count` predictors, in the order drawn.

    A draw depends only on the tree's seed and the node's number, so it is the same however
    the trees are shared among batches and threads.
    """
    drawn = np.empty((len(open_nodes), mtry), np.int32)
    _draw(open_nodes, seeds, np.zeros(count, np.bool_), drawn)
    return drawn


@inlined
def _scramble(bits: np.uint64) -> np.uint64:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def _draw(
    open_nodes: np.ndarray, seeds: np.ndarray, is_taken: np.ndarray, drawn: np.ndarray
) -> None:
    half, count = np.uint64(32), np.uint64(len(is_taken))
    for index in range(len(open_nodes)):
        open_node, taken = open_nodes[index], 0
        state = _scramble(_scramble(seeds[open_node.tree]) + np.uint64(open_node.number))
        while taken < drawn.shape[1]:
            state += _GOLDEN_RATIO
            drawn[index, taken] = var = (_scramble(state) >> half) * count >> half
            taken += not is_taken[var]
            is_taken[var] = True
        for slot in range(taken):
            is_taken[drawn[index, slot]] = False
