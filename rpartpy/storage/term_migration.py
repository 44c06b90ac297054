"""Rewriting a format-1 term, which was stored as text, into a tree that computes what it did.

Format 1 differed from R in these ways, and each is spelt out in the new tree:
- `&`, `|` and `^` were missing if either side was.
- Inside `is.na` and Python code, a comparison with a missing value was false, as in pandas.
- `round` was numpy's, and `log(x, base)` always a ratio of logarithms.
- A single-precision column was compared with a constant in single precision.
- Text was equal only if it was spelt the same, and `factor` kept unused levels.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..base.checks import whole_number
from ..formula.evaluation import Evaluator
from ..formula.functions import FACTOR_MAKERS, NUMPY_NAMESAKES, ROW_FUNCTIONS
from ..formula.functions.logic import COMPARISONS
from ..formula.functions.summaries import standardised
from ..formula.names import Names
from ..formula.nodes import Call, Constant, Node, PythonCall, call, children_of, fold, walk
from ..formula.parser import parse_expression
from ..formula.python_calls import as_in_pandas, is_true
from ..formula.terms import Term
from ..formula.tokens import Text, Token, tokenize
from .arrays import read_numbers
from .checks import expect, require
from .terms import write_term
from .values import decode

_STANDARDISERS = ("center", "scale", "standardize")
_MOST_NODES = 100_000


def migrate_term(state: Any) -> dict[str, Any]:
    variables = {name: decode(value) for name, value in expect(state["constants"], dict).items()}
    for name, ours in expect(state["aliases"], dict).items():
        require(ours in NUMPY_NAMESAKES, "an alias is unknown")
        variables[name] = getattr(np, ours)
    variables |= dict.fromkeys(expect(state["functions"], list), _not_yet_handed)
    learnt = expect(state["learnt"], dict)
    # Each centre and spread was filed under its function's position in the text.
    places = sorted(learnt, key=lambda place: int(place.lstrip("_")))
    standards = iter([read_numbers(learnt[place], 2).tolist() for place in places])
    names = _OldNames(set(expect(state["columns"], list)), variables, standards)
    text = Text(expect(state["text"], str))
    tree = parse_expression(text, tokenize(text), names)
    require(next(standards, None) is None, "a term has learnt too much")
    with np.errstate(all="ignore"):
        return write_term(Term(text.typed, fold(tree, _rewrite).outside))


def _not_yet_handed() -> None:
    """Stands for each of the caller's functions, of which only the name is written."""


@dataclass(frozen=True, eq=False)
class _OldNames(Names):
    standards: Iterator[list[float]]

    def resolve(self, text: Text, token: Token, is_called: bool) -> tuple[Node, list[str]]:
        node, attributes = super().resolve(text, token, is_called)
        if isinstance(node, Call) and node.function in _STANDARDISERS:
            standard = next(self.standards, None)
            require(standard, "a term lacks what it learnt from the training rows")
            node = call(node.function, standard=standard)
        return node, attributes

    def apply(self, function: Any, operands: Sequence[Node], options: Mapping[str, Node]) -> Node:
        if isinstance(function, Call) and function.function in _STANDARDISERS:
            (x,) = *operands, *options.values()
            return standardised(x, *function.option("standard"))
        if isinstance(function, Call) and function.function == "factor" and len(operands) == 3:
            operands, options = operands[:2], {**options, "ordered": operands[2]}
        return super().apply(function, operands, options)


class _Rewritten(NamedTuple):
    """A node as it computed outside `is.na` and Python code, and as it did inside."""

    outside: Node
    inside: Node


def _rewrite(node: Node, children: list[_Rewritten]) -> _Rewritten:
    if not isinstance(node, Call | PythonCall):
        return _Rewritten(node, node)
    inside = _translate(node.with_children([child.inside for child in children]), True)
    if isinstance(node, PythonCall) or node.function == "is.na":
        return _Rewritten(inside, inside)
    outside = _translate(node.with_children([child.outside for child in children]), False)
    return _Rewritten(outside, inside)


def _translate(node: Call | PythonCall, is_inside: bool) -> Node:
    if isinstance(node, Call) and node.function == "c":
        node = PythonCall("list", node.operands, form="list")
    tree = node if isinstance(node, PythonCall) else _translate_call(node, is_inside)
    return _folded(tree) if all(isinstance(each, Constant) for each in children_of(node)) else tree


def _folded(tree: Node) -> Node:
    """Work out what needs no column, unless that would run code."""
    if any(
        isinstance(node, PythonCall) and node.form not in ("list", "tuple") for node in walk(tree)
    ):
        return tree
    return fold(tree, Evaluator({}, 0).visit).node


def _translate_call(node: Call, is_inside: bool) -> Node:
    name, operands = node.function, node.operands
    if name in COMPARISONS:
        exact = call(name, *operands, exact=True, narrow=_has_constant(operands))
        return as_in_pandas(exact) if is_inside else exact
    if name in ("&", "|"):
        truths = [call("!", call("!", operand)) for operand in operands]
        if is_inside:
            return call(name, *map(is_true, truths))
        return call(">", call("*" if name == "&" else "+", *truths), 0)
    if name == "^" and not is_inside:
        return _strict_power(node)
    if name == "log" and len(operands) == 2:
        return call("/", *(call("log", operand) for operand in operands))
    if name == "round":
        return _round_as_numpy(
            operands[0], whole_number("digits", node.option("digits", 0), -15, 15)
        )
    if name in FACTOR_MAKERS:
        ordered = {"ordered": Constant(True)} if "ordered" in name else {}
        return Call("factor", operands, {**node.options, **ordered, "exact": Constant(True)})
    if name == "Surv" and len(operands) == 1:
        return call("Surv", operands[0], 1)
    require(name in ROW_FUNCTIONS, "a term calls an unknown function")
    return node


def _has_constant(operands: Sequence[Node]) -> bool:
    return any(isinstance(operand, Constant) for operand in operands)


def _strict_power(node: Call) -> Node:
    """In R, NA^0 and 1^NA are 1."""
    base, exponent = node.operands
    if (isinstance(exponent, Constant) and exponent.value != 0) or (
        isinstance(base, Constant) and base.value != 1
    ):
        return node
    tree = call("ifelse", call("|", call("is.na", base), call("is.na", exponent)), np.nan, node)
    require(sum(1 for _ in walk(tree)) < _MOST_NODES, "a term is too long")
    return tree


def _round_as_numpy(x: Node, digits: int) -> Node:
    scale, (there, back) = 10.0 ** abs(digits), "*/" if digits > 0 else "/*"
    return call(back, call("round", call(there, x, scale), digits=0), scale)
