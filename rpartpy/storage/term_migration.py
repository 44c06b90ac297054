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
from ..formula.functions import NUMPY_NAMESAKES, ROW_FUNCTIONS
from ..formula.functions.logic import COMPARISONS
from ..formula.functions.summaries import standardised
from ..formula.names import Names
from ..formula.nodes import (
    Call,
    Constant,
    Node,
    PythonCall,
    call,
    children_of,
    count_nodes,
    fold,
    walk,
)
from ..formula.parser import parse_expression
from ..formula.terms import Term
from ..formula.tokens import FormulaText, Token, tokenize
from ..formula.user_code.calls import missing_as_false, with_pandas_logic
from .arrays import read_numbers
from .checks import expect, require
from .formulas import convert_terms, write_term
from .values import decode

_STANDARDISERS = ("center", "scale", "standardize")
_MOST_NODES = 100_000


def migrate_formula(state: Any) -> dict[str, Any]:
    """Return the "formula" of a format-1 state in format 2. None of the user's code is run."""
    return expect(state, dict) | convert_terms(state, _migrate_term)


def _migrate_term(state: Any) -> dict[str, Any]:
    variables = {name: decode(value) for name, value in expect(state["constants"], dict).items()}
    for alias, numpy_name in expect(state["aliases"], dict).items():
        require(numpy_name in NUMPY_NAMESAKES, "an alias is unknown")
        variables[alias] = getattr(np, numpy_name)
    for name in expect(state["functions"], list):
        variables[name] = _placeholder_function

    # Each centre and spread was filed under its function's position in the text, such as "_12".
    learnt = expect(state["learnt"], dict)
    positions = sorted(learnt, key=lambda position: int(position.lstrip("_")))
    centres_and_spreads = iter([read_numbers(learnt[each], 2).tolist() for each in positions])

    names = _Format1Names(set(expect(state["columns"], list)), variables, centres_and_spreads)
    text = FormulaText(expect(state["text"], str))
    tree = parse_expression(text, tokenize(text), names)
    require(next(centres_and_spreads, None) is None, "a term has learnt too much")
    with np.errstate(all="ignore"):
        return write_term(Term(text.typed, fold(tree, _rewrite).outside))


def _placeholder_function() -> None:
    """Stand for a function of the user's, of which only the name is written."""


@dataclass(frozen=True, eq=False)
class _Format1Names(Names):
    """Names as format 1 read them. Each standardising call takes the next centre and spread."""

    centres_and_spreads: Iterator[list[float]]

    def resolve(self, text: FormulaText, token: Token, is_called: bool) -> tuple[Node, list[str]]:
        node, attributes = super().resolve(text, token, is_called)
        # Names are resolved in the order of the text, but inner calls are applied first.
        if isinstance(node, Call) and node.function in _STANDARDISERS:
            centre_and_spread = next(self.centres_and_spreads, None)
            require(centre_and_spread, "a term lacks what it learnt from the training rows")
            node = call(node.function, centre_and_spread=centre_and_spread)
        return node, attributes

    def apply(self, function: Any, operands: Sequence[Node], options: Mapping[str, Node]) -> Node:
        if isinstance(function, Call) and function.function in _STANDARDISERS:
            (x,) = [*operands, *options.values()]
            return standardised(x, *function.option("centre_and_spread"))
        if isinstance(function, Call) and function.function == "factor" and len(operands) == 3:
            # The third argument was `ordered`, where R's is `labels`.
            return super().apply(function, operands[:2], {**options, "ordered": operands[2]})
        return super().apply(function, operands, options)


class _Rewritten(NamedTuple):
    """A node rewritten in two ways: for outside `is.na` and Python code, and for inside them."""

    outside: Node
    inside: Node


def _rewrite(node: Node, children: list[_Rewritten]) -> _Rewritten:
    """Rewrite a node both ways, since `fold` comes to it before knowing what encloses it."""
    if not isinstance(node, Call | PythonCall):
        return _Rewritten(node, node)
    inside = _translate(node.with_children([child.inside for child in children]), is_inside=True)
    if isinstance(node, PythonCall) or node.function == "is.na":
        return _Rewritten(inside, inside)
    outside = _translate(node.with_children([child.outside for child in children]), is_inside=False)
    return _Rewritten(outside, inside)


def _translate(node: Call | PythonCall, is_inside: bool) -> Node:
    """Return the tree that computes what one call did, given children that are translated."""
    tree = _translate_builtin(node, is_inside) if isinstance(node, Call) else node
    is_constant = all(isinstance(child, Constant) for child in children_of(node))
    if is_constant and not _runs_python_code(tree):
        return fold(tree, Evaluator({}, 0).visit).node
    return tree


def _runs_python_code(tree: Node) -> bool:
    return any(
        isinstance(node, PythonCall) and node.form not in ("list", "tuple") for node in walk(tree)
    )


def _translate_builtin(node: Call, is_inside: bool) -> Node:
    """Rewrite a call of one of our functions, so that it treats missing values as format 1 did."""
    name = node.function
    operands = node.operands
    if name == "c":
        return PythonCall("list", operands, form="list")
    if name in COMPARISONS:
        has_constant = any(isinstance(operand, Constant) for operand in operands)
        comparison = call(name, *operands, exact=True, narrow=has_constant)
        return with_pandas_logic(comparison) if is_inside else comparison
    if name in ("&", "|"):
        booleans = [call("!", call("!", operand)) for operand in operands]
        if is_inside:
            return call(name, *map(missing_as_false, booleans))
        # Arithmetic, unlike R's logic, is missing if either side is.
        return call(">", call("*" if name == "&" else "+", *booleans), 0)
    if name == "^" and not is_inside:
        return _power_keeping_missing(node)
    if name == "log" and len(operands) == 2:
        return call("/", call("log", operands[0]), call("log", operands[1]))
    if name == "round":
        digits = whole_number("digits", node.option("digits", 0), -15, 15)
        return _round_as_numpy(operands[0], digits)
    if name in ("factor", "as.factor", "C"):
        return Call("factor", operands, {**node.options, "exact": Constant(True)})
    if name in ("ordered", "as.ordered"):
        options = {**node.options, "ordered": Constant(True), "exact": Constant(True)}
        return Call("factor", operands, options)
    if name == "Surv" and len(operands) == 1:
        return call("Surv", operands[0], 1)
    require(name in ROW_FUNCTIONS, "a term calls an unknown function")
    return node


def _power_keeping_missing(node: Call) -> Node:
    """Make a power missing if either side is. In R, NA^0 and 1^NA are 1."""
    base, exponent = node.operands
    if isinstance(exponent, Constant) and exponent.value != 0:
        return node
    if isinstance(base, Constant) and base.value != 1:
        return node
    is_missing = call("|", call("is.na", base), call("is.na", exponent))
    tree = call("ifelse", is_missing, np.nan, node)
    # Each side now stands twice, so nested powers would double without end.
    require(count_nodes(tree) < _MOST_NODES, "a term is too long")
    return tree


def _round_as_numpy(x: Node, digits: int) -> Node:
    scale = 10.0 ** abs(digits)
    if digits > 0:
        return call("/", call("round", call("*", x, scale), digits=0), scale)
    return call("*", call("round", call("/", x, scale), digits=0), scale)
