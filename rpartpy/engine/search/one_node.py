"""Scoring every cut of one predictor in one node, for a compiled `split` that is called by hand."""

from ..._jit.compilation import kernel
from ..._jit.criterion import BLOCK
from ..._jit.structs import Floats, FloatTable, Indexes, Integers, Struct
from ..tree import LEFT
from .groups import add_groups
from .primaries import rounding_floor
from .scan import SPARE, TOTAL, dot, lower_side, score_block, steps_for, take_left_sums
from .statistics import Form, add_up
from .subsets import Subsets, best_subset, order_by_mean


class OneNode(Struct):
    room: Subsets
    form: Form
    table: FloatTable  # the rows' statistics or, for a factor, its histogram
    order: Indexes  # 0, 1, 2, ...
    is_factor: bool
    goodness: Floats
    direction: Integers  # for a factor, its groups


@kernel
def score_one_node(node: OneNode, many_levels: bool | None) -> None:
    """Fill in `goodness` and `direction`, as a user's `split` would give them."""
    room, scanner, table, order = node.room, node.room.scanner, node.table, node.order
    total, goodness, direction = scanner.vectors[TOTAL], node.goodness, node.direction
    if node.is_factor:
        add_groups(table, order, total)
    else:
        add_up(node.form, table, order, total, scanner.vectors[SPARE])
    weight, floor = dot(scanner.scorer.weights, total), rounding_floor(scanner)
    if node.is_factor and scanner.scorer.full_search_levels:
        # Only the best subset has a score: that of the cut after its levels, which come first.
        score, filled = best_subset(room, table, order, floor, many_levels), 0
        for side in range(2):
            for group in range(len(order)):
                if (room.groups.sides[group] if score else LEFT) == side:
                    direction[filled], filled = group, filled + 1
            if score and side == LEFT:
                goodness[filled - 1] = score
        return
    if node.is_factor:
        order_by_mean(room, table, order)
        order = room.order
        for rank in range(len(direction)):
            direction[rank] = order[rank]
    for begin in range(0, len(goodness), BLOCK):
        block = order[begin : min(begin + BLOCK, len(goodness))]
        score_block(scanner, node.form, table, block, weight)
        for cut in range(len(block)):
            score = take_left_sums(scanner, cut, steps_for(len(block)))
            goodness[begin + cut] = score if score > floor else 0.0
            if not node.is_factor:
                direction[begin + cut] = 2 * lower_side(scanner) - 1
