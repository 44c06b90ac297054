"""The state of a batch of trees while it grows."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from .frontier import Level, OpenNodes
from .questions import SearchRequest
from .search.candidates import Candidates
from .search.mimicry import SurrogateShare
from .simd.structs import Bytes, Flags, Floats, Indexes, Integers, Struct
from .tree import NODE, SPLIT

TREE = np.dtype(
    [
        ("alpha", "f8"),  # cp, in units of risk; NaN until the root's risk is known
        ("floor", "f8"),  # a split must improve by more than this; the root sets it
        ("seed", "i8"),
        ("is_detailed", "i8"),  # it wants surrogates even where no row needs them
    ]
)
# Whether a node could still survive pruning: see `opening._give_up_hopeless`.
PROSPECT = np.dtype([("surplus", "f8"), ("tree", "i4"), ("state", "i4")])
NODES, SPLITS, LEVELS, SEARCHED, SEARCHED_ROWS = range(5)


@dataclass(eq=False, repr=False)
class Growth(Struct):
    """All that the kernels read and write while a batch grows."""

    level: Level
    request: SearchRequest
    found: Candidates
    trees: Annotated[np.ndarray, TREE, 1]
    least_complexities: Floats  # as in `Batch`
    weights: Floats  # by row; empty if all are 1
    cp: float
    minsplit: int
    maxdepth: int
    maxsurrogate: int
    usesurrogate: int
    stops_at_pure: bool

    # What has been grown so far, with room to spare. `counts` says how much of each is in use.
    nodes: Annotated[np.ndarray, NODE, 1]
    prospects: Annotated[np.ndarray, PROSPECT, 1]  # by node
    splits: Annotated[np.ndarray, SPLIT, 1]
    levels: Annotated[np.ndarray, np.int32, 1]
    counts: Integers  # of NODES, SPLITS and LEVELS, and of the level's open nodes and rows
    ends: Annotated[np.ndarray, np.int32, 2]  # (trees, rows): the node that a held-out row reached

    children: OpenNodes  # those of the latest splits, two by two; at first, the roots
    risks: Floats  # theirs
    is_taken: Flags  # by predictor, for drawing them
    sides_of_bins: Bytes


@dataclass(eq=False, repr=False)
class Share(Struct):
    """One thread's part in growing."""

    growth: Growth
    spare: Indexes  # room to rearrange a node's rows
    surrogates: SurrogateShare
