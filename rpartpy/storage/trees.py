"""A tree's arrays as JSON.

Compiled code trusts a tree. So no link or offset is stored: each is rebuilt from the node numbers
and the counts, and can point neither out of bounds nor round a cycle.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..engine.tree import MAX_DEPTH, NODE, NONE, SPLIT, STAY, Reason, Tree
from ..formula.variables import Variable
from .values import expect, read_counts, read_numbers, require, write_numbers

_MOST = 2**31 - 1
_NODE_COUNTS = {"number": _MOST, "n": _MOST, "ncompete": _MOST, "nsurrogate": _MOST}
_NODE_COUNTS |= {"fallback": STAY, "reason": max(Reason)}
_NODE_NUMBERS = ("weight", "risk", "complexity")
_SPLIT_COUNTS = {"var": _MOST, "count": _MOST, "level_count": _MOST, "low_side": 1}
_SPLIT_NUMBERS = ("cut", "improve", "adj")
_LONGEST_SPAN = 9e12  # seconds, which is all that microseconds in 64 bits can hold


def write_tree(tree: Tree) -> dict[str, Any]:
    return {
        "nodes": {
            name: write_numbers(tree.nodes[name]) for name in (*_NODE_COUNTS, *_NODE_NUMBERS)
        },
        "labels": list(map(write_numbers, tree.labels.T)),
        "splits": {
            name: write_numbers(tree.splits[name]) for name in (*_SPLIT_COUNTS, *_SPLIT_NUMBERS)
        },
        "levels": tree.levels.tolist(),
    }


def _read_table(
    state: Any, dtype: np.dtype, counts: dict[str, int], numbers: Sequence[str]
) -> np.ndarray:
    table = np.zeros(len(expect(state[numbers[0]], list)), dtype)
    for name, most in counts.items():
        table[name] = read_counts(state[name], most, len(table))
    for name in numbers:
        table[name] = read_numbers(state[name], len(table))
    return table


def read_tree(
    state: Any, variables: Sequence[Variable], classes: int | None, usesurrogate: int
) -> Tree:
    nodes = _read_table(state["nodes"], NODE, _NODE_COUNTS, _NODE_NUMBERS)
    splits = _read_table(state["splits"], SPLIT, _SPLIT_COUNTS, _SPLIT_NUMBERS)
    labels = [read_numbers(column, len(nodes)) for column in expect(state["labels"], list)]
    require(len(nodes) and labels, "a tree is empty")
    levels = read_counts(state["levels"], _MOST).astype(np.int32)
    tree = Tree(nodes, np.column_stack(labels), splits, levels)
    _link_nodes(tree)
    sizes = tree.is_split * (1 + nodes["ncompete"].astype(np.int64) + nodes["nsurrogate"])
    has_none = (nodes["ncompete"] == 0) & (nodes["nsurrogate"] == 0)
    require(
        sizes.sum() == len(splits) and (tree.is_split | has_none).all(),
        "the splits do not fit the nodes",
    )
    nodes["first_split"] = sizes.cumsum() - sizes
    nodes["first_surrogate"] = nodes["first_split"] + tree.is_split + nodes["ncompete"]
    nodes["nrouting"] = nodes["nsurrogate"] * (usesurrogate > 0)
    _check_splits(tree, variables)
    amounts = np.concatenate([nodes["weight"], nodes["risk"], splits["improve"], splits["adj"]])
    require(
        ((amounts >= 0) & (amounts < np.inf)).all(), "a weight, risk or improvement is out of range"
    )
    require(nodes["n"][0] and nodes["weight"][0], "the root is empty")
    require(np.isfinite(nodes["complexity"]).all(), "a complexity is not finite")
    if classes is not None:
        read_counts(list(labels[0] - 1), classes - 1)
    return tree


def _link_nodes(tree: Tree) -> None:
    nodes, numbers = tree.nodes, tree.nodes["number"]
    require(numbers[0] == 1 and numbers.all(), "a node's number is out of range")
    # Padded to one length, the paths from the root ascend in preorder, and ties go by depth.
    depths = tree.depths().astype(np.int64)
    require(
        (np.diff((numbers << MAX_DEPTH - depths) * 32 + depths) > 0).all(),
        "the nodes are out of order",
    )
    order = np.argsort(numbers)
    for name, wanted in (
        ("parent", numbers // 2),
        ("left", 2 * numbers),
        ("right", 2 * numbers + 1),
    ):
        found = order[np.minimum(np.searchsorted(numbers[order], wanted), len(order) - 1)]
        nodes[name] = np.where(numbers[found] == wanted, found, NONE)
    is_whole = (nodes["parent"][1:] != NONE).all() and (
        tree.is_split == (nodes["right"] != NONE)
    ).all()
    require(is_whole, "a node lacks its parent or its sibling")
    require(
        (nodes["complexity"][1:] <= nodes["complexity"][nodes["parent"][1:]]).all(),
        "a complexity exceeds its parent's",
    )


def _check_splits(tree: Tree, variables: Sequence[Variable]) -> None:
    splits, counts = tree.splits, tree.splits["level_count"].astype(np.int64)
    require((splits["var"] < len(variables)).all(), "a split names no predictor")
    kinds = np.array([variable.kind for variable in variables])[splits["var"]]
    sizes = np.array([len(variable.levels) for variable in variables])[splits["var"]]
    cuts = splits["cut"]
    is_sound = ((counts > 0) == (kinds == "factor")) & ~np.isnan(cuts)
    is_sound &= (kinds != "ordered") | ((cuts > 0) & (cuts < sizes - 1))
    is_sound &= ~np.isin(kinds, ("date", "duration")) | (abs(cuts) < _LONGEST_SPAN)
    require(
        is_sound.all() and counts.sum() == len(tree.levels), "a split does not fit its predictor"
    )
    splits["first_level"] = counts.cumsum() - counts
    owners, codes = np.repeat(np.arange(len(splits)), counts), tree.levels // 2
    is_ascending = (np.diff(codes) > 0) | (np.diff(owners) > 0)
    require(
        (codes < sizes[owners]).all() and is_ascending.all(),
        "a split's levels are out of range or order",
    )
