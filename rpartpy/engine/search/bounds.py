"""Upper bounds on the scores of blocks of cuts, so that the scan can pass over most of them.

Within a block two running sums stay in a box, and a convex criterion is highest at a corner.
Adding up a block costs a fraction of scoring its cuts. Nothing that could win is passed over.
"""

import numpy as np

from ..simd.compilation import inlined
from ..simd.criterion import BLOCK
from ..simd.lanes import maximum, sum_lanes, where_equal
from ..simd.memory import gather, prefetch
from ..simd.vector import LANES
from ..tree import TOLERANCE
from .statistics import Form

CORNERS = 4
SPAN = BLOCK // CORNERS  # the blocks whose corners are scored together


@inlined
def box_blocks(
    form: Form,
    table: np.ndarray,
    order: np.ndarray,
    blocks: int,
    starts: np.ndarray,
    corners: np.ndarray,
) -> None:
    """From the sums in `starts[0]`, find those before each later block, and each box's corners."""
    low, start, one_hot, is_even = starts[0, 0], starts[0, 1], form.one_hot, form.is_even
    even = maximum(0.0, 0.0) + form.even_weight
    for block in range(blocks):
        firsts = seconds = rises = maximum(0.0, 0.0)
        for at in range(block * BLOCK, (block + 1) * BLOCK, LANES):
            prefetch(order, at + 4 * BLOCK)
            first = gather(table, order, at, table.shape[1], 0)
            second = even if is_even else gather(table, order, at, table.shape[1], 1)
            if one_hot:
                first, second = where_equal(first, 0, second), where_equal(first, 1, second)
            elif is_even:
                first, second = second, first
            firsts, seconds, rises = firsts + first, seconds + second, rises + maximum(second, 0.0)
        high, end, rise = low + sum_lanes(firsts), start + sum_lanes(seconds), sum_lanes(rises)
        for corner in range(CORNERS):
            corners[0, CORNERS * block + corner] = high if corner & 1 else low
            corners[1, CORNERS * block + corner] = start + rise if corner & 2 else end - rise
        starts[block + 1, 0], starts[block + 1, 1] = low, start = high, end


@inlined
def read_bounds(
    scores: np.ndarray,
    starts: np.ndarray,
    blocks: int,
    total: float,
    weight: float,
    out: np.ndarray,
) -> None:
    """Take each block's bound from the scores of its corners.

    A side that weighs next to nothing is beyond where criteria are convex, so it has no bound.
    """
    for block in range(min(blocks + 1, SPAN)):  # and the partial block that may follow
        margin = min(starts[block, 0], total - starts[block + 1, 0])
        bound = 0.0 if block < blocks and margin > TOLERANCE * weight else np.inf
        for corner in range(CORNERS):
            bound = max(bound, scores[CORNERS * block + corner])
        out[block] = bound
