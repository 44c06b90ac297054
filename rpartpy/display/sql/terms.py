"""Names, values and computed terms, in standard SQL."""

import ast
import math
import sys
from typing import Any

import numpy as np

from ...base.checks import brief
from ...formula.functions import FACTOR_MAKERS
from ...formula.terms import Term

LARGEST = f"{sys.float_info.max:.17e}"  # stands in for infinity, which SQL cannot write
_LONGEST_TERM = 100_000
_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*"}
_COMPARISONS = {
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "=",
    ast.NotEq: "<>",
}
_LOG = f"CASE WHEN {{0}} > 0 THEN LN({{0}}){{divisor}} WHEN {{0}} = 0 THEN -{LARGEST} END"
# Outside its domain a function gives a missing value, where some databases would raise an error.
_FUNCTIONS = {
    "abs": "ABS({0})",
    "exp": "EXP({0})",
    "floor": "FLOOR({0})",
    "ceiling": "CEILING({0})",
    "sqrt": "CASE WHEN {0} >= 0 THEN SQRT({0}) END",
    "log": _LOG.replace("{divisor}", ""),
    "log2": _LOG.replace("LN({0}){divisor}", "LOG2({0})"),
    "log10": _LOG.replace("LN({0}){divisor}", "LOG10({0})"),
}


def _quote(text: str, mark: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot express a NUL character; got {brief(text)}")
    return mark + text.replace(mark, 2 * mark) + mark


def identifier(name: str) -> str:
    return _quote(name, '"')


def literal(value: Any) -> str:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int):
        return str(value)
    if not isinstance(value, float):
        return _quote(str(value), "'")
    if not math.isfinite(value):
        return "NULL" if math.isnan(value) else "-" * (value < 0) + LARGEST
    # With an exponent it is read as a float; without, as a decimal that may round otherwise.
    return repr(value) if "e" in repr(value) else f"{value!r}e0"


class TermWriter:
    """Numbers and truths are floats, and NULL passes through them as a missing value does."""

    def __init__(self, term: Term) -> None:
        self.term = term

    def refusal(self) -> ValueError:
        return ValueError(f"SQL cannot express the term {self.term.text}; make it a column of data")

    def value(self, node: ast.AST) -> str:
        """A node of any type."""
        parts = self.term.parts
        if isinstance(node, ast.Name) and node.id in parts.columns:
            return identifier(parts.columns[node.id])
        if isinstance(node, ast.Name | ast.Constant):
            return literal(self._constant(node))
        unchanged = FACTOR_MAKERS if node is self.term.syntax else ()
        if isinstance(node, ast.Call) and self.term.called(node) in ("I", *unchanged) and node.args:
            return self.value(node.args[0])
        text = self._compute(node)
        if len(text) > _LONGEST_TERM:
            raise self.refusal()
        return text

    def number(self, node: ast.AST) -> str:
        text = self.value(node)
        is_float = isinstance(node, ast.BinOp | ast.UnaryOp | ast.Compare)
        return text if is_float else f"CAST({text} AS DOUBLE PRECISION)"

    def _constant(self, node: ast.AST) -> Any:
        parts = self.term.parts
        if isinstance(node, ast.Name) and node.id in parts.borrowed:
            value = parts.objects[parts.borrowed[node.id]]
        else:
            value = node.value if isinstance(node, ast.Constant) else None
        if not isinstance(value, str | int | float | np.number):
            raise self.refusal()
        return value

    def _compute(self, node: ast.AST) -> str:
        if isinstance(node, ast.UnaryOp):
            return (
                f"(- {self.number(node.operand)})"
                if isinstance(node.op, ast.USub)
                else self.number(node.operand)
            )
        if isinstance(node, ast.Compare):
            sign = _COMPARISONS[type(node.ops[0])]
            return _truth(f"{self.value(node.left)} {sign} {self.value(node.comparators[0])}")
        if isinstance(node, ast.BinOp):
            return self._operate(node)
        name = self.term.called(node)
        if not isinstance(node, ast.Call) or len(node.args) != 1 or node.keywords:
            raise self.refusal()
        if name == "is.na" and not any(isinstance(each, ast.Compare) for each in ast.walk(node)):
            return _truth(f"{self.value(node.args[0])} IS NULL")
        if getattr(node.func, "id", None) in self.term.learnt:
            centre, spread = map(literal, self.term.learnt[node.func.id])  # type: ignore[attr-defined]
            return f"(({self.number(node.args[0])} - {centre}) / {spread})"
        if name not in _FUNCTIONS:
            raise self.refusal()
        return _FUNCTIONS[name].format(self.number(node.args[0]))

    def _operate(self, node: ast.BinOp) -> str:
        a, b = self.number(node.left), self.number(node.right)
        if type(node.op) in _SIGNS:
            return f"({a} {_SIGNS[type(node.op)]} {b})"
        if isinstance(node.op, ast.Div):
            infinite = f"WHEN {b} = 0 AND {a} <> 0 THEN {a} / ABS({a}) * {LARGEST}"
            return f"CASE WHEN {b} <> 0 THEN {a} / {b} {infinite} END"
        if isinstance(node.op, ast.BitAnd | ast.BitOr):
            sign = "*" if isinstance(node.op, ast.BitAnd) else "+"
            return _truth(f"{_truth(f'{a} <> 0')} {sign} {_truth(f'{b} <> 0')} > 0")
        power = self._constant(node.right)
        if isinstance(power, str) or not 0 < power < math.inf:
            raise self.refusal()
        return (
            f"POWER({a}, {b})"
            if power == int(power)
            else f"CASE WHEN {a} >= 0 THEN POWER({a}, {b}) END"
        )


def _truth(condition: str) -> str:
    return f"CASE ({condition}) WHEN TRUE THEN 1e0 WHEN FALSE THEN 0e0 END"
