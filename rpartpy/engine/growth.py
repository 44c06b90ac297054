"""The state of a batch of trees while it grows."""

from typing import Annotated

import numpy as np

from .._jit.calls import NO_CALL, Call
from .._jit.compilation import inlined
from .._jit.structs import (
    Bytes,
    Count,
    Flags,
    Floats,
    FloatTable,
    Indexes,
    IndexTable,
    Integers,
    Struct,
)
from .frontier import Level, OpenNodes
from .questions import SearchRequest
from .search.candidates import Candidates
from .search.mimicry import SurrogateShare
from .tree import NODE, NONE, SPLIT

TREE = np.dtype(
    [
        ("alpha", "f8"),  # cp, in units of risk
        ("floor", "f8"),  # a split must improve by more than this; the root sets it
        ("first_held", "i8"),  # its held-out rows, in `Store.held_rows`
        ("held_count", "i8"),
    ]
)
# What is worked out about a node on the way, and is no part of the tree.
NOTE = np.dtype(
    [
        ("tree", "i4"),
        # Whether it could still survive pruning: see `opening._give_up_hopeless`.
        ("hope", "i4"),
        ("surplus", "f8"),
        # Its visit by `complexity.assign_complexities`.
        ("bound", "f8"),
        ("risk", "f8"),
        ("splits", "i4"),
        ("stage", "i4"),
    ]
)


class Store(Struct):
    """What has been grown so far. The arrays have room to spare, and `room` enlarges them."""

    nodes: Annotated[np.ndarray, NODE, 1]
    notes: Annotated[np.ndarray, NOTE, 1]
    labels: FloatTable
    is_split: Flags  # by node, once its tree is finished
    splits: Annotated[np.ndarray, SPLIT, 1]
    levels: Annotated[np.ndarray, np.int32, 1]
    held_rows: Integers  # tree by tree
    held_nodes: Integers  # where each of those ended
    node_count: Count = 0
    split_count: Count = 0
    level_count: Count = 0
    held_count: Count = 0


@inlined
def add_node(store: Store, parent: int) -> int:
    """Returns its index. It is a leaf, and has no label yet."""
    at = store.node_count
    store.nodes[at : at + 1], store.notes[at : at + 1], store.node_count = 0, 0, at + 1
    node = store.nodes[at]
    node.parent, node.left, node.right = parent, NONE, NONE
    return at


class Rules(Struct):
    """What decides how the trees of a batch grow. `Batch` and `Limits` explain the fields."""

    copies: Annotated[np.ndarray, np.uint8, 2]
    scales: Floats
    is_detailed: Flags
    seeds: Integers
    least_cp: Floats
    stops_at_pure: bool
    weights: Floats  # by row; empty if all are 1
    cp: float
    minsplit: int
    maxdepth: int
    maxsurrogate: int
    usesurrogate: int


class Growth(Struct):
    """All that the kernel reads and writes while a batch grows."""

    rules: Rules
    store: Store
    level: Level
    request: SearchRequest
    found: Candidates
    trees: Annotated[np.ndarray, TREE, 1]
    children: OpenNodes  # those of the latest splits, two by two; at first, the roots
    risks: Floats  # theirs
    needs: Integers  # see `room`

    # Scratch. The first two have a row for each of the trees that grow abreast.
    firsts: IndexTable  # the position of each row's first copy, and then the end of them all
    ends: IndexTable  # by row: the node that a held-out row has reached
    is_taken: Flags  # by predictor, for drawing them
    sides_of_bins: Bytes

    abreast: int  # how many trees grow at a time
    first_abreast: int  # and how many the first time
    stint: int  # the cells of work after which the kernel returns to Python
    evaluate: Call  # the method's two answers, where the kernel can get them without Python
    search: Call = NO_CALL

    step: Count = 0  # the next to take
    first_tree: Count = 0  # of those that are growing now
    tree_count: Count = 0
    first_node: Count = 0  # the first one's root; the other roots follow it
    child_count: Count = 0
    unsound_node: Count = NONE  # one whose risk is negative or not finite
    settled_rows: Count = 0  # training rows that have reached their leaves


class Share(Struct):
    """One thread's part in growing."""

    growth: Growth
    spare: Indexes  # room to rearrange a node's rows
    surrogates: SurrogateShare
