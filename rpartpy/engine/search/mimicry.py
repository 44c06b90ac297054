"""What a surrogate has to mimic: the side to which the primary split sent each row.

A row's lead is its weight, signed by the side that the primary chose. One that lacks the primary,
or weighs nothing, has a lead of 0: it places cuts, but agrees with neither side. In a histogram,
the side is a one-hot class, and such a row counts 1 in a third class, STAY.
"""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np

from ..frontier import Level
from ..simd.compilation import inlined
from ..simd.memory import padded
from ..simd.structs import Floats, Indexes, Struct
from ..tree import LEFT, RIGHT, STAY
from .candidates import Candidates
from .groups import STEP, Groups, make_groups
from .statistics import Form, Statistics

_NOTHING = np.empty(0)
_FORMS = [Form(3, one_hot=True, is_even=is_even, even_weight=1.0) for is_even in (False, True)]
TARGET = np.dtype(
    [
        ("left", "f8"),  # the weight that the primary sends each way
        ("right", "f8"),
        ("heaviest", "f8"),  # of its rows
        ("majority", "i8"),  # the side that has more rows
        ("others", "i8"),  # how many rows do not go there
    ]
)


@dataclass(eq=False, repr=False)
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


@dataclass(eq=False, repr=False)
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
    return Mimicry(level, found, weights, style, *room, stats, np.empty(0, TARGET))


def share_mimicry(mimicry: Mimicry) -> SurrogateShare:
    return SurrogateShare(mimicry, make_groups(mimicry.level.columns, 3), np.empty(STEP))


@inlined
def classify_rows(mimicry: Mimicry) -> None:
    """Get ready the rows of each open node that needs surrogates."""
    level, weights, values = mimicry.level, mimicry.weights, mimicry.stats.values
    rows, sides = level.frontier.rows, level.frontier.sides
    for index in range(len(level.open_nodes)):
        open_node, target = level.open_nodes[index], mimicry.targets[index]
        if not open_node.needs_surrogates:
            continue
        majority = LEFT if open_node.lefts > open_node.rights else RIGHT
        others = open_node.stop - open_node.start - max(open_node.lefts, open_node.rights)
        front, back = open_node.start, open_node.start + others
        heaviest = weight_sum = lead_sum = 0.0
        for position in range(open_node.start, open_node.stop):
            side, weight, is_major = sides[position], 1.0, np.int64(sides[position] == majority)
            place = front + (-is_major & back - front)
            if len(weights):
                weight = weights[rows[position]]
                side, heaviest = side if weight > 0 else STAY, max(heaviest, weight)
                values[place, 1] = 1.0 if side == STAY else weight
            mimicry.rows[place], values[place, 0] = rows[position], side
            mimicry.leads[position] = lead = weight * ((2 - side >> 1) - (side & 1))
            front, back = front + 1 - is_major, back + is_major
            weight_sum, lead_sum = weight_sum + abs(lead), lead_sum + lead
        target.left, target.right = (weight_sum + lead_sum) / 2, (weight_sum - lead_sum) / 2
        target.heaviest, target.majority, target.others = heaviest or 1.0, majority, others
