"""Saving the arrays of a tree, or of a block of a bag's trees, a column at a time.

Kernels trust a tree. So no link or offset is saved: each is rebuilt from which nodes are split and
from the counts, and can point neither out of bounds nor round a cycle.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._jit.compilation import kernel
from ..columns.variables import Variable
from ..engine.tree import NODE, NONE, SPLIT, STAY, Reason, Tree, number_nodes
from ..ensemble.blocks import Block, as_block
from .arrays import LARGEST_INT32, check_counts, pack, read_column, read_counts, write_numbers
from .checks import expect, require

# The fields that are saved. Those of whole numbers come with the largest value allowed.
_NODE_COUNTS = {
    "n": LARGEST_INT32,
    "ncompete": LARGEST_INT32,
    "nsurrogate": LARGEST_INT32,
    "fallback": STAY,
    "reason": max(Reason),
}
_NODE_FLOATS = ("weight", "risk", "complexity")
_LIKELIHOOD_FIELD = "stayed_risk"  # Only the tree of a likelihood has it, and is known by it.
_SPLIT_COUNTS = {
    "var": LARGEST_INT32,
    "count": LARGEST_INT32,
    "level_count": LARGEST_INT32,
    "low_side": 1,
}
_SPLIT_FLOATS = ("cut", "improve", "adj")

_MOST_EXPANSION = 64  # values in memory, for each one in the file
_LONGEST_SPAN = 9e12  # seconds, which is all that microseconds in 64 bits can hold

_DISORDER, _COMPLEXITY, _MISFIT = range(3)
_LINK_FAULTS = {
    _DISORDER: "a node is out of order, or lacks its parent or its sibling",
    _COMPLEXITY: "a complexity exceeds its parent's",
    _MISFIT: "the splits do not fit the nodes",
}


def write_tree(tree: Tree) -> dict[str, Any]:
    """Write a single tree. A small one is lists of numbers that anyone can read."""
    state = _write_columns(tree, write_numbers)
    state["nodes"] = {"number": write_numbers(tree.nodes["number"])} | state["nodes"]
    return state


def write_block(block: Block) -> dict[str, Any]:
    """Write a block of trees, with every column packed, and without the nodes' numbers.

    Small nodes often have the same class counts. So where a label has several values, each
    distinct label is written once, and "label_places" says which one each node has.
    """
    tree = block.joined
    if tree.labels.shape[1] > 1:
        labels, places = _distinct_rows(tree.labels)
        if _expands_modestly(labels, len(places)):
            columns = _write_columns(tree._replace(labels=labels), pack)
            return columns | {"label_places": pack(places)}
    return _write_columns(tree, pack)


def _write_columns(tree: Tree, write: Callable[[np.ndarray], Any]) -> dict[str, Any]:
    node_fields = [*_NODE_COUNTS, *_NODE_FLOATS]
    if tree.nodes["is_likelihood"][0]:
        node_fields.append(_LIKELIHOOD_FIELD)
    return {
        "nodes": {name: write(tree.nodes[name]) for name in node_fields},
        "labels": [write(column) for column in tree.labels.T],
        "splits": {name: write(tree.splits[name]) for name in (*_SPLIT_COUNTS, *_SPLIT_FLOATS)},
        "levels": write(tree.levels),
    }


def _distinct_rows(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `rows` and `places` such that ``rows[places]`` is the table, to the bit.

    Rows are grouped by a hash, since ``np.unique(axis=0)`` would take most of a save's time.
    """
    words = np.ascontiguousarray(table).view(np.uint32)
    multipliers = np.random.default_rng(0).integers(2**64, size=words.shape[1], dtype=np.uint64)
    places, hashes = pd.factorize(np.einsum("ij,j->i", words, multipliers))
    examples = np.empty(len(hashes), np.intp)
    examples[places] = np.arange(len(table))
    rows = words.take(examples, axis=0)
    if not np.array_equal(rows.take(places, axis=0), words):  # Two rows share a hash.
        return table, np.arange(len(table))
    return rows.view(np.float64), places


def _expands_modestly(labels: np.ndarray, n_nodes: int) -> bool:
    """Whether giving each node one of these labels takes memory in proportion to a file's size.

    Otherwise a small forged file could ask for all the memory there is.
    """
    return n_nodes * labels.shape[1] <= _MOST_EXPANSION * (labels.size + n_nodes)


def read_block(
    state: Any, variables: Sequence[Variable], n_classes: int | None, usesurrogate: int
) -> Block:
    """Read what `write_tree` or `write_block` wrote, and make it safe for kernels."""
    nodes = _read_nodes(state["nodes"])
    splits = _read_fields(state["splits"], _SPLIT_COUNTS, _SPLIT_FLOATS)
    labels = _read_labels(state, len(nodes["n"]), n_classes)
    levels = read_counts(state["levels"], LARGEST_INT32).astype(np.int32)
    for amounts in (nodes["weight"], splits["improve"], splits["adj"]):
        is_in_range = amounts.min(initial=0) >= 0 and amounts.max(initial=0) < np.inf
        require(is_in_range, "a weight or improvement is out of range")
    require(np.isfinite(nodes["complexity"]).all(), "a complexity is not finite")
    _check_splits(splits, levels, variables)

    level_counts = splits["level_count"].astype(np.int64)
    splits["first_level"] = level_counts.cumsum() - level_counts
    tree = Tree(_as_records(nodes, NODE), labels, _as_records(splits, SPLIT), levels)
    fault = _link_nodes(tree.nodes, len(tree.splits), usesurrogate > 0)
    if fault != NONE:
        raise ValueError(_LINK_FAULTS[fault])
    number_nodes(tree.nodes)
    if "number" in state["nodes"]:
        numbers = read_counts(state["nodes"]["number"], LARGEST_INT32, len(tree.nodes))
        # A forest's deep tree is numbered in preorder, and keeps those numbers when it is pruned.
        is_in_preorder = numbers[0] == 1 and (np.diff(numbers) > 0).all()
        require(is_in_preorder or (numbers == tree.nodes["number"]).all(), _LINK_FAULTS[_DISORDER])
        tree.nodes["number"] = numbers

    block = as_block(tree)
    roots = tree.nodes[block.roots]
    require(roots["n"].all() and roots["weight"].all(), "the root is empty")
    return block


def _read_nodes(state: Any) -> dict[str, np.ndarray]:
    """Read the nodes' columns, and check the risks. Only a likelihood's may be negative."""
    if _LIKELIHOOD_FIELD in expect(state, dict):
        nodes = _read_fields(state, _NODE_COUNTS, (*_NODE_FLOATS, _LIKELIHOOD_FIELD))
        nodes["is_likelihood"] = np.ones(len(nodes["risk"]), bool)
        is_in_range = np.isfinite(nodes["risk"]) & np.isfinite(nodes[_LIKELIHOOD_FIELD])
    else:
        nodes = _read_fields(state, _NODE_COUNTS, _NODE_FLOATS)
        is_in_range = np.isfinite(nodes["risk"]) & (nodes["risk"] >= 0)
    require(is_in_range.all(), "a risk is out of range")
    return nodes


def _read_fields(
    state: Any, counts: dict[str, int], floats: Sequence[str]
) -> dict[str, np.ndarray]:
    """Read columns of one length: those named in `counts`, with their limits, and in `floats`."""
    columns = {name: check_counts(read_column(state[name]), most) for name, most in counts.items()}
    columns |= {name: read_column(state[name]) for name in floats}
    lengths = {len(column) for column in columns.values()}
    require(len(lengths) == 1, "a column has the wrong length")
    return columns


def _as_records(columns: dict[str, np.ndarray], dtype: np.dtype) -> np.ndarray:
    """Put columns into a structured array. Its other fields are 0."""
    first_column = next(iter(columns.values()))
    records = np.zeros(len(first_column), dtype)
    for name, column in columns.items():
        records[name] = column
    return records


def _read_labels(state: Any, n_nodes: int, n_classes: int | None) -> np.ndarray:
    """Read the labels, as (n_nodes, values). With classes, each starts with a class number."""
    columns = [read_column(column) for column in expect(state["labels"], list)]
    require(0 < n_nodes <= LARGEST_INT32 and columns, "a tree is empty")
    labels = np.stack(columns, axis=1, dtype=np.float64)
    if n_classes is not None:
        check_counts(labels[:, 0] - 1, n_classes - 1)
    if "label_places" in state:
        require(_expands_modestly(labels, n_nodes), "it has too few labels for its nodes")
        places = read_counts(state["label_places"], len(labels) - 1, n_nodes)
        labels = labels.take(places, axis=0)
    require(len(labels) == n_nodes, "a column has the wrong length")
    return labels


def _check_splits(
    splits: dict[str, np.ndarray], levels: np.ndarray, variables: Sequence[Variable]
) -> None:
    """Raise unless each split has a cut, or a run of `levels`, that its predictor could have."""
    require(splits["var"].max(initial=0) < len(variables), "a split names no predictor")
    var = splits["var"].astype(np.intp)
    level_counts = splits["level_count"].astype(np.int64)

    is_factor = np.array([variable.kind == "factor" for variable in variables])
    lows, highs = np.transpose([_range_of_cuts(variable) for variable in variables])
    is_right_kind = (level_counts > 0) == is_factor[var]
    is_in_range = (splits["cut"] >= lows[var]) & (splits["cut"] <= highs[var])
    require(
        is_right_kind.all() and is_in_range.all() and level_counts.sum() == len(levels),
        "a split does not fit its predictor",
    )

    n_levels = np.array([len(variable.levels) for variable in variables])
    owners = np.repeat(np.arange(len(level_counts)), level_counts)  # the split of each entry
    codes = levels // 2
    is_ascending = (codes[1:] > codes[:-1]) | (owners[1:] > owners[:-1])
    require(
        (codes < n_levels[var[owners]]).all() and is_ascending.all(),
        "a split's levels are out of range or order",
    )


def _range_of_cuts(variable: Variable) -> tuple[float, float]:
    """Return the least and the greatest cut that a predictor may have."""
    if variable.kind == "ordered":
        low = 0.0
        high = len(variable.levels) - 1.0
    elif variable.kind in ("date", "duration"):
        low = -_LONGEST_SPAN
        high = _LONGEST_SPAN
    else:
        return -math.inf, math.inf
    return math.nextafter(low, math.inf), math.nextafter(high, -math.inf)


@kernel
def _link_nodes(nodes: np.ndarray, n_splits: int, surrogates_route: bool) -> int:
    """Fill in each node's links and offsets, in place. Return a key of `_LINK_FAULTS`, or NONE.

    Nodes are in preorder, so a split node is followed by its left child, and a leaf by the nearest
    right child that is still to come. When there is none, a new tree starts. Counts must
    already be known to lie from 0 to `LARGEST_INT32`.
    """
    parent = NONE
    first_split = 0
    for place in range(len(nodes)):
        node = nodes[place]
        if parent != NONE:
            nodes[parent].right = place  # The right child comes second, and overwrites the left.
            if node.complexity > nodes[parent].complexity:
                return _COMPLEXITY
        node.parent = parent
        node.left = NONE
        node.right = NONE
        node.first_split = first_split
        node.first_surrogate = first_split
        node.nrouting = node.nsurrogate if surrogates_route else 0

        if node.reason == Reason.SPLIT.value:
            node.left = place + 1
            node.first_surrogate = first_split + 1 + node.ncompete
            first_split += 1 + np.int64(node.ncompete) + node.nsurrogate
            parent = place
        elif node.ncompete > 0 or node.nsurrogate > 0:
            return _MISFIT
        else:
            # Climb out of right children, to the parent of a left child or past the root.
            child = place
            while parent != NONE and nodes[parent].left != child:
                child = parent
                parent = nodes[parent].parent
    if parent != NONE:
        return _DISORDER
    if first_split != n_splits or n_splits > LARGEST_INT32:
        return _MISFIT
    return NONE
