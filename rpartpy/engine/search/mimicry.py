"""What a surrogate has to mimic: the side to which the primary split sent each row.

A row's lead is its weight, signed by the side that the primary chose. One that lacks the primary,
or weighs nothing, has a lead of 0: it places cuts, but agrees with neither side. In a histogram,
the side is a one-hot class, and such a row counts 1 in a third class, STAY.
"""

from functools import partial
from typing import Annotated, Any

import numpy as np

from ..._jit.compilation import helper, inlined
from ..._jit.indexes import find_all
from ..._jit.memory import padded
from ..._jit.structs import Floats, Indexes, Struct
from ..frontier import Level
from ..tree import LEFT, RIGHT, STAY
from .candidates import Candidates
from .groups import STEP, Groups, make_groups
from .statistics import Form, Statistics

_NOTHING = np.empty(0)
_FORMS = [Form(3, one_hot=True, is_even=is_even, even_weight=is_even) for is_even in (False, True)]
TARGET = np.dtype(
    [
        ("left", "f8"),  # the weight that the primary sends each way
        ("right", "f8"),
        ("heaviest", "f8"),  # of its rows
        ("majority", "i8"),  # the side that has more rows
        ("others", "i8"),  # how many rows do not go there
    ]
)


class Mimicry(Struct):
    """The state of a batch's search for surrogates, which its threads share."""

    level: Level
    found: Candidates
    weights: Floats  # by row; empty if all are 1
    style: int
    leads: Floats  # by position, for the sorted predictors
    # For the binned ones, each node's rows and their classes, with those of the majority last.
    rows: Indexes
    stats: Statistics
    targets: Annotated[np.ndarray, TARGET, 1]  # by open node


class SurrogateShare(Struct):
    """One thread's part in that search."""

    mimicry: Mimicry
    groups: Groups
    both: Floats  # by side, the weight of the rows that have the predictor as well as the primary


def start_mimicry(level: Level, found: Candidates, weights: np.ndarray, style: int) -> Mimicry:
    size, is_even, buffer = len(level.frontier.rows), not len(weights), level.workers.buffer
    classes = padded(size, 2 - is_even, partial(buffer, "classes"))
    stats = Statistics(_FORMS[is_even], classes, _NOTHING)
    room = buffer("leads", size), buffer("classified", size, np.uint32)
    return Mimicry(
        level, found, weights, style, *room, stats, np.empty(len(level.open_nodes), TARGET)
    )


def share_mimicry(mimicry: Mimicry) -> SurrogateShare:
    return SurrogateShare(mimicry, make_groups(mimicry.level.columns, 3), np.empty(STEP))


@helper
def classify_rows(mimicry: Mimicry, spare: np.ndarray) -> None:
    """Get ready the rows of each open node that needs surrogates."""
    level, weights, values = mimicry.level, mimicry.weights, mimicry.stats.values
    binned = len(level.columns.x) - len(level.frontier.order)
    for index in range(level.count):
        open_node, target = level.open_nodes[index], mimicry.targets[index]
        if not open_node.needs_surrogates:
            continue
        place, stop = open_node.start, open_node.stop
        rows, sides = level.frontier.rows[place:stop], level.frontier.sides[place:stop]
        majority = LEFT if open_node.lefts > open_node.rights else RIGHT
        target.majority = majority
        target.others = len(rows) - max(open_node.lefts, open_node.rights)
        _take_leads(mimicry, open_node, target)
        if not binned:
            continue
        is_counted = is_counted_in(mimicry, open_node) and level.columns.kept_vars == binned
        for turn in range(3 - is_counted):
            side = STAY if turn == 0 else majority ^ turn & 1
            found = find_all(sides, side, spare)
            for at in range(len(found)):
                mimicry.rows[place + at], values[place + at, 0] = rows[found[at]], side
            for at in range(len(found) if len(weights) else 0):
                weight = weights[rows[found[at]]]
                values[place + at, 0] = side if weight > 0 else STAY
                values[place + at, 1] = weight if weight > 0 and side != STAY else 1.0
            place += len(found)


@inlined
def is_counted_in(mimicry: Mimicry, open_node: Any) -> bool:
    """Whether the node's kept histogram tells what its majority would add to ours."""
    return (open_node.histogram != 0) & (len(mimicry.weights) == 0)


@inlined
def _take_leads(mimicry: Mimicry, open_node: Any, target: Any) -> None:
    frontier, weights = mimicry.level.frontier, mimicry.weights
    target.left, target.right, target.heaviest = open_node.lefts, open_node.rights, 1.0
    if not len(weights):
        for position in range(open_node.start, open_node.stop if len(frontier.order) else 0):
            mimicry.leads[position] = _sign_of(frontier.sides[position])
        return
    heaviest = weight_sum = lead_sum = 0.0
    for position in range(open_node.start, open_node.stop):
        weight = weights[frontier.rows[position]]
        mimicry.leads[position] = lead = weight * _sign_of(frontier.sides[position])
        heaviest, weight_sum, lead_sum = (
            max(heaviest, weight),
            weight_sum + abs(lead),
            lead_sum + lead,
        )
    target.left, target.right = (weight_sum + lead_sum) / 2, (weight_sum - lead_sum) / 2
    target.heaviest = heaviest or 1.0


@inlined
def _sign_of(side: int) -> int:
    """1 for LEFT, -1 for RIGHT and 0 for STAY, without a branch."""
    return (2 - side >> 1) - (side & 1)
