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
from ..._jit.simd.lanes import (
    Lanes,
    largest,
    maximum,
    minimum,
    smallest,
    sum_lanes,
    sums_before,
    where_equal,
    zero_lanes,
)
from ..._jit.simd.memory import gather, load, prefetch, store
from ..._jit.simd.vector import LANES
from ..tree import TOLERANCE
from .statistics import Layout

CORNERS = LANES  # Six are in use, and the others repeat the start.
BLOCKS_AT_ONCE = BLOCK // CORNERS  # One call of the criterion scores the corners of so many.
_ROWS_PER_LANE = BLOCK // LANES


@inlined
def enclose_blocks(
    layout: Layout,
    table: np.ndarray,
    order: np.ndarray,
    slope: float,
    starts: np.ndarray,
    corners: np.ndarray,
) -> None:
    """Find the polygon of each whole block of the rows `table[order]`.

    `starts[block]` is the two sums before a block; the first is given, and the rest are written.
    `corners[:, CORNERS * block + j]` receives the two sums at corner j. `slope` is that of the line
    in the diagram, or 0 if the second sum may fall.
    """
    x = starts[0, 0]
    y = starts[0, 1]
    for block in range(len(order) // BLOCK):
        across, up, low, high = _measure_block(layout, table, order, block * BLOCK, slope)
        xs = corners[0][CORNERS * block :]
        ys = corners[1][CORNERS * block :]
        store(xs, 0, x)
        store(ys, 0, y)
        if slope:
            xs[0] = x - low / slope  # C
            xs[3] = x + (up - high) / slope  # F
            ys[3] = y + up
        else:
            ys[0] = y + low  # C
            xs[3] = x + across  # F
            ys[3] = y + high
        xs[1] = x + across  # D
        ys[1] = y + slope * across + low
        ys[2] = y + high  # E
        x += across
        y += up
        xs[4] = starts[block + 1, 0] = x  # the end
        ys[4] = starts[block + 1, 1] = y


@inlined
def _measure_block(
    layout: Layout, table: np.ndarray, order: np.ndarray, start: int, slope: float
) -> tuple[float, float, float, float]:
    """How much a block adds to each sum, and how far the second strays below and above the line."""
    # Each lane takes its own run of the block's rows.
    firsts = zero_lanes()
    seconds = zero_lanes()
    lows = zero_lanes()
    highs = zero_lanes()
    for step in range(_ROWS_PER_LANE):
        prefetch(order, start + 4 * BLOCK + step * LANES)
        first, second = _read_pairs(layout, table, order, start + step)
        firsts += first
        seconds += second
        heights = seconds - slope * firsts
        lows = minimum(lows, heights)
        highs = maximum(highs, heights)
    earlier = sums_before(seconds - slope * firsts)
    return sum_lanes(firsts), sum_lanes(seconds), smallest(earlier + lows), largest(earlier + highs)


@inlined
def _read_pairs(
    layout: Layout, table: np.ndarray, order: np.ndarray, at: int
) -> tuple[Lanes, Lanes]:
    """The two statistics of one row from each lane's run."""
    stored = gather(table, order, at, table.shape[1], 0, _ROWS_PER_LANE)
    if layout.has_common_weight:
        other = zero_lanes() + layout.common_weight
    else:
        other = gather(table, order, at, table.shape[1], 1, _ROWS_PER_LANE)
    if layout.one_hot:
        return where_equal(stored, 0, other), where_equal(stored, 1, other)
    if layout.has_common_weight:
        return other, stored
    return stored, other


@inlined
def read_bounds(
    scores: np.ndarray,
    starts: np.ndarray,
    n_blocks: int,
    first_total: float,
    weight: float,
    bounds: np.ndarray,
) -> None:
    """Write each whole block's bound: the highest of its corners' `scores`.

    Criteria are not convex where a side weighs next to nothing. Such a block gets an infinite
    bound, and so does the partial block that may follow the whole ones.
    """
    for block in range(n_blocks):
        lighter_side = min(starts[block, 0], first_total - starts[block + 1, 0])
        if lighter_side > TOLERANCE * weight:
            bounds[block] = max(0.0, largest(load(scores, CORNERS * block)))
        else:
            bounds[block] = np.inf
    if n_blocks < BLOCKS_AT_ONCE:
        bounds[n_blocks] = np.inf
