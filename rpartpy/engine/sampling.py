"""A forest's random draws: the rows of a tree, and the predictors that a node may split on.

Both use SplitMix64 (Steele, Lea and Flood, 2014), whose whole state is one integer. So a draw can
be made again from its seed, in any thread, without the interpreter's lock.
"""

from typing import Any

import numpy as np

from .._jit.compilation import helper, inlined, kernel
from .frontier import is_known_constant, mark_constant

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


@kernel
def draw_subsets(seeds: np.ndarray, choices: np.ndarray, size: int, is_drawn: np.ndarray) -> None:
    """For each seed, set `is_drawn[tree, choice]` for `size` of the `choices`, at random.

    Each in turn is drawn with the chance (still needed) / (still to come): Knuth's Algorithm S.
    """
    for tree in range(len(seeds)):
        state = _scramble(np.uint64(seeds[tree]))
        n_needed = size
        for i in range(len(choices)):
            state += _GOLDEN_RATIO
            is_taken = _random_below(state, len(choices) - i) < n_needed
            is_drawn[tree, choices[i]] = is_taken
            n_needed -= is_taken


@helper
def draw_predictors(
    seed: int,
    node: Any,
    x: np.ndarray,
    rows: np.ndarray,
    is_drawn: np.ndarray,
    candidates: np.ndarray,
) -> None:
    """Set the `var` of each of an open node's candidate splits to a different predictor, at random.

    If all of those are constant over the node's `rows`, the last is drawn again until one varies.
    Otherwise idle columns would cut the tree short.

    The draw depends only on the tree's seed, the node's number and its rows, so it is the same
    however trees are divided among batches and threads. `is_drawn` is scratch, with a flag for each
    predictor; all are False between calls.
    """
    n_vars = len(is_drawn)
    state = _scramble(_scramble(np.uint64(seed)) + np.uint64(node.number))
    needs_variation = not _is_one_row(rows)
    n_drawn = 0
    while n_drawn < len(candidates) or (needs_variation and n_drawn < n_vars):
        state += _GOLDEN_RATIO
        var = _random_below(state, n_vars)
        if is_drawn[var]:
            continue
        is_drawn[var] = True
        candidates[min(n_drawn, len(candidates) - 1)].var = var
        n_drawn += 1
        if needs_variation and not is_known_constant(node, var):
            if _varies(x[var], rows):
                needs_variation = False
            else:
                mark_constant(node, var)
    if n_drawn > len(candidates):
        is_drawn[:] = False
    else:
        for slot in range(len(candidates)):
            is_drawn[candidates[slot].var] = False


@inlined
def _random_below(state: np.uint64, limit: int) -> int:
    """The whole number, from 0 and below `limit`, that a state of the generator gives."""
    random_bits = np.int64(_scramble(state) >> np.uint64(32))
    return int(random_bits * limit) >> 32


@inlined
def _scramble(bits: np.uint64) -> np.uint64:
    """The output function of SplitMix64."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def _varies(values: np.ndarray, rows: np.ndarray) -> bool:
    """Whether the rows hold two different values, not counting missing ones."""
    first = np.nan
    for i in range(len(rows)):
        value = values[rows[i]]
        if np.isnan(first):
            first = value
        elif value < first or value > first:
            return True
    return False


@inlined
def _is_one_row(rows: np.ndarray) -> bool:
    """Whether a node holds only copies of one row. Its rows are in ascending order."""
    return len(rows) == 0 or rows[0] == rows[len(rows) - 1]
