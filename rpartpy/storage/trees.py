"""A tree's arrays as JSON, or those of a block of trees.

Compiled code trusts a tree. So no link or offset is stored: each is rebuilt from the node numbers
and the counts, and can point neither out of bounds nor round a cycle.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..columns.variables import Variable
from ..engine.tree import NODE, SPLIT, STAY, Reason, Tree
from ..ensemble.blocks import Block, as_block
from .linking import link_nodes
from .packing import pack
from .repeats import distinct_rows
from .values import (
    check_counts,
    expect,
    read_column,
    read_counts,
    require,
    write_numbers,
)

_MOST = 2**31 - 1
_NODE_COUNTS = {"number": _MOST, "n": _MOST, "ncompete": _MOST, "nsurrogate": _MOST}
_NODE_COUNTS |= {"fallback": STAY, "reason": max(Reason)}
_NODE_NUMBERS = ("weight", "risk", "complexity")
_SPLIT_COUNTS = {"var": _MOST, "count": _MOST, "level_count": _MOST, "low_side": 1}
_SPLIT_NUMBERS = ("cut", "improve", "adj")
_MOST_CELLS_FOR_ONE = 64
_LONGEST_SPAN = 9e12  # seconds, which is all that microseconds in 64 bits can hold


def write_tree(tree: Tree) -> dict[str, Any]:
    return _write_columns(tree, write_numbers)


def write_block(block: Block) -> dict[str, Any]:
    """A bag's trees, packed. Small nodes often have the same label, so each is held only once."""
    labels, places = distinct_rows(block.joined.labels)
    if not _is_in_proportion(labels, len(places)):
        return _write_columns(block.joined, pack)
    columns = _write_columns(block.joined._replace(labels=labels), pack)
    return columns | {"label_places": pack(places)}


def _is_in_proportion(labels: np.ndarray, nodes: int) -> bool:
    """Whether giving each node one of these labels takes memory in proportion to a file's size."""
    return nodes * labels.shape[1] <= _MOST_CELLS_FOR_ONE * (labels.size + nodes)


def _write_columns(tree: Tree, write: Callable[[np.ndarray], Any]) -> dict[str, Any]:
    return {
        "nodes": {name: write(tree.nodes[name]) for name in (*_NODE_COUNTS, *_NODE_NUMBERS)},
        "labels": list(map(write, tree.labels.T)),
        "splits": {name: write(tree.splits[name]) for name in (*_SPLIT_COUNTS, *_SPLIT_NUMBERS)},
        "levels": write(tree.levels),
    }


def _read_table(
    state: Any, counts: dict[str, int], numbers: Sequence[str]
) -> dict[str, np.ndarray]:
    columns = {name: check_counts(read_column(state[name]), most) for name, most in counts.items()}
    columns |= {name: read_column(state[name]) for name in numbers}
    require(len(set(map(len, columns.values()))) == 1, "a column has the wrong length")
    return columns


def _as_records(columns: dict[str, np.ndarray], dtype: np.dtype) -> np.ndarray:
    records = np.zeros(len(next(iter(columns.values()))), dtype)
    for name, column in columns.items():
        records[name] = column
    return records


def read_block(
    state: Any, variables: Sequence[Variable], classes: int | None, usesurrogate: int
) -> Block:
    """What `write_tree` or `write_block` wrote."""
    nodes = _read_table(state["nodes"], _NODE_COUNTS, _NODE_NUMBERS)
    splits = _read_table(state["splits"], _SPLIT_COUNTS, _SPLIT_NUMBERS)
    labels = _read_labels(state, len(nodes["number"]), classes)
    levels = read_counts(state["levels"], _MOST).astype(np.int32)
    for amounts in (nodes["weight"], nodes["risk"], splits["improve"], splits["adj"]):
        is_sound = amounts.min(initial=0) >= 0 and amounts.max(initial=0) < np.inf
        require(is_sound, "a weight, risk or improvement is out of range")
    require(np.isfinite(nodes["complexity"]).all(), "a complexity is not finite")
    splits["first_level"] = _place_levels(splits, levels, variables)
    tree = Tree(_as_records(nodes, NODE), labels, _as_records(splits, SPLIT), levels)
    link_nodes(tree, usesurrogate > 0)
    block = as_block(tree)
    require(
        nodes["n"][block.roots].all() and nodes["weight"][block.roots].all(), "the root is empty"
    )
    return block


def _read_labels(state: Any, nodes: int, classes: int | None) -> np.ndarray:
    columns = list(map(read_column, expect(state["labels"], list)))
    require(0 < nodes <= _MOST and columns, "a tree is empty")
    labels = np.stack(columns, axis=1, dtype=np.float64)
    if classes is not None:
        check_counts(labels[:, 0] - 1, classes - 1)
    if "label_places" in state:
        require(_is_in_proportion(labels, nodes), "it has too few labels for its nodes")
        labels = labels.take(read_counts(state["label_places"], len(labels) - 1, nodes), axis=0)
    require(len(labels) == nodes, "a column has the wrong length")
    return labels


def _place_levels(
    splits: dict[str, np.ndarray], levels: np.ndarray, variables: Sequence[Variable]
) -> np.ndarray:
    """Check each split against its predictor, and return where its levels start."""
    require(splits["var"].max(initial=0) < len(variables), "a split names no predictor")
    places, counts = splits["var"].astype(np.intp), splits["level_count"].astype(np.int64)
    is_factor = np.array([variable.kind == "factor" for variable in variables])
    lows, highs = np.transpose(list(map(_range_of_cuts, variables)))
    cuts = splits["cut"]
    is_sound = (
        ((counts > 0) == is_factor[places]) & (cuts >= lows[places]) & (cuts <= highs[places])
    )
    require(is_sound.all() and counts.sum() == len(levels), "a split does not fit its predictor")
    sizes = np.array([len(variable.levels) for variable in variables])
    owners, codes = np.repeat(np.arange(len(counts)), counts), levels // 2
    is_ascending = (codes[1:] > codes[:-1]) | (owners[1:] > owners[:-1])
    require(
        (codes < sizes[places[owners]]).all() and is_ascending.all(),
        "a split's levels are out of range or order",
    )
    return counts.cumsum() - counts


def _range_of_cuts(variable: Variable) -> tuple[float, float]:
    """The least and the greatest cut that a predictor may have."""
    if variable.kind == "ordered":
        low, high = 0.0, len(variable.levels) - 1.0
    elif variable.kind in ("date", "duration"):
        low, high = -_LONGEST_SPAN, _LONGEST_SPAN
    else:
        return -math.inf, math.inf
    return math.nextafter(low, math.inf), math.nextafter(high, -math.inf)
