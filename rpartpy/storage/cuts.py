"""How to write a tree's cuts, as JSON. The values on either side of a cut are never stored."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..columns.variables import Variable
from ..engine.tree import Tree
from ..model.cuts import EXACT, LARGEST_CODE, Cut, cut_nodes
from .values import expect, require


def write_cuts(cuts: Mapping[int, Cut], tree: Tree) -> list[list[Any]]:
    """A row for each cut of the tree that is described: its node's number, then its fields."""
    numbers = tree.nodes["number"][tree.is_split].tolist()
    return [
        [number, cut.digits, cut.is_whole, cut.is_count, *cut.codes]
        for number in numbers
        if (cut := cuts.get(number))
    ]


def read_cuts(state: Any, tree: Tree, variables: Sequence[Variable]) -> dict[int, Cut]:
    nodes = tree.nodes[cut_nodes(tree, variables)]
    values = dict(zip(nodes["number"].tolist(), tree.splits["cut"][nodes["first_split"]].tolist()))
    cuts = {}
    for number, digits, is_whole, is_count, *codes in expect(state, list):
        require(expect(number, int) in values, "a cut's node does not split a number or a time")
        require(1 <= expect(digits, int) <= EXACT, "a cut's digits are out of range")
        require(
            not expect(is_whole, bool) or abs(values[number]) <= 2**53,
            "a cut of whole numbers is out of range",
        )
        if codes:
            low, high = (expect(code, int) for code in codes)
            is_between = -LARGEST_CODE <= low < values[number] <= high <= LARGEST_CODE
            require(is_between, "a cut does not lie between its predictor's codes")
        cuts[number] = Cut(digits, is_whole, expect(is_count, bool), tuple(codes))
    return cuts
