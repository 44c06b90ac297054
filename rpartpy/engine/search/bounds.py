"""Upper bounds on the scores of blocks of cuts, so that the scan can pass over most of them.

Within a block two running sums stay in a polygon, and a convex criterion is highest at a corner.
Adding up a block costs a fraction of scoring its cuts. Nothing that could win is passed over.

The first sum only grows. The polygon is the box that spans it, and the second sum's lowest and
highest values. If the second only grows too, the sums keep near a line whose slope is the ratio of
their totals, and two edges along that line trim the box:

        second        F ___ end
                     /     |
                  E /      / D
                   |      /
             start |____ / C        first
"""

import numpy as np

from ..._jit.compilation import inlined
from ..._jit.criterion import BLOCK
from ..._jit.lanes import (
    largest,
    maximum,
    minimum,
    smallest,
    sum_lanes,
    sums_before,
    where_equal,
)
from ..._jit.memory import gather, load, prefetch, store
from ..._jit.vector import LANES
from ..tree import TOLERANCE
from .statistics import Form

CORNERS = LANES  # Six are in use, and the others repeat the start.
SPAN = BLOCK // CORNERS  # the blocks whose corners are scored together
_STEPS = BLOCK // LANES


@inlined
def enclose_blocks(
    form: Form,
    table: np.ndarray,
    order: np.ndarray,
    slope: float,
    starts: np.ndarray,
    corners: np.ndarray,
) -> None:
    """From the sums in `starts[0]`, find those before each later block, and each block's corners.

    `slope` is 0 where the second sum may fall.
    """
    x, y, one_hot, is_even = starts[0, 0], starts[0, 1], form.one_hot, form.is_even
    even = maximum(0.0, 0.0) + form.even_weight
    for block in range(len(order) // BLOCK):
        # Each lane takes a run of the block, and notes how far it strays from the line.
        firsts = seconds = lows = highs = maximum(0.0, 0.0)
        for at in range(block * BLOCK, block * BLOCK + _STEPS):
            prefetch(order, block * BLOCK + 4 * BLOCK + (at & _STEPS - 1) * LANES)
            first = gather(table, order, at, table.shape[1], 0, _STEPS)
            second = even if is_even else gather(table, order, at, table.shape[1], 1, _STEPS)
            if one_hot:
                first, second = where_equal(first, 0, second), where_equal(first, 1, second)
            elif is_even:
                first, second = second, first
            firsts, seconds = firsts + first, seconds + second
            gaps = seconds - slope * firsts
            lows, highs = minimum(lows, gaps), maximum(highs, gaps)
        earlier = sums_before(seconds - slope * firsts)
        low, high = smallest(earlier + lows), largest(earlier + highs)
        across, up = sum_lanes(firsts), sum_lanes(seconds)
        xs, ys = corners[0][CORNERS * block :], corners[1][CORNERS * block :]
        store(xs, 0, x)
        store(ys, 0, y)
        xs[0], ys[0] = (x - low / slope, y) if slope else (x, y + low)  # C
        xs[1], ys[1], ys[2] = x + across, y + slope * across + low, y + high  # D and E
        xs[3], ys[3] = (x + (up - high) / slope, y + up) if slope else (x + across, y + high)  # F
        starts[block + 1, 0], starts[block + 1, 1] = xs[4], ys[4] = x, y = x + across, y + up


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
        out[block] = max(bound, largest(load(scores, CORNERS * block)))
