"""A cut of a rising function, such as log(x + 1), as a cut of its argument.

A database's logarithm may differ from numpy's in the last digit, and a row can lie exactly on a
cut. Here numpy finds the least argument that reaches each cut, so the SQL computes nothing.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...formula.functions import ROW_FUNCTIONS
from ...formula.nodes import Call, Constant, Node

_RISING = {"log", "log2", "log10", "log1p", "exp", "expm1", "sqrt"}
_RANK_OF_INFINITY = int(np.float64(np.inf).view(np.int64))


class RisingChain(NamedTuple):
    """The calls, innermost first, by which a term rises with its `argument`. There may be none.

    Their result is missing only for arguments below some least one.
    """

    argument: Node
    calls: list[Call]

    def values(self, x: np.ndarray) -> np.ndarray:
        for call in self.calls:
            operands = [
                np.full(len(x), float(each.value)) if isinstance(each, Constant) else x
                for each in call.operands
            ]
            x = ROW_FUNCTIONS[call.function](*operands)
        return x

    def thresholds(self, cuts: Sequence[float]) -> dict[float, float]:
        """For each cut, the least argument whose value reaches it: a bisection over all doubles."""
        targets = np.array(cuts)
        below = np.full(len(cuts), -_RANK_OF_INFINITY - 1)
        above = np.full(len(cuts), _RANK_OF_INFINITY)
        with np.errstate(all="ignore"):
            while (below + 1 < above).any():
                middle = (below | above) - ((below ^ above) >> 1)  # rounded up, with no overflow
                reaches = self.values(_double_of(middle)) >= targets
                below, above = np.where(reaches, below, middle), np.where(reaches, middle, above)
        return dict(zip(cuts, _double_of(above).tolist()))


def _double_of(ranks: np.ndarray) -> np.ndarray:
    """Positive doubles are in the same order as their bits."""
    return np.copysign(abs(ranks).view(np.float64), ranks)


def rising_chain(tree: Node) -> RisingChain:
    calls: list[Call] = []
    while isinstance(tree, Call) and (argument := _rising_operand(tree)) is not None:
        calls.append(tree)
        tree = argument
    return RisingChain(tree, calls[::-1])


def _rising_operand(call: Call) -> Node | None:
    if call.function in _RISING:
        return call.operands[0]
    if call.function not in ("+", "-", "*", "/") or len(call.operands) != 2:
        return None
    x, other = call.operands
    if isinstance(x, Constant) and call.function in ("+", "*"):
        x, other = other, x
    if not (isinstance(other, Constant) and isinstance(other.value, int | float)):
        return None
    is_rising = math.isfinite(other.value) and (other.value > 0 or call.function in ("+", "-"))
    return x if is_rising and call.kind in ("number", None) else None
