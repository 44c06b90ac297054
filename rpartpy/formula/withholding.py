"""Keeping out of a model the names of levels that its terms learnt and its trees do not need.

A withheld level keeps its place, so that the other levels keep their codes.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .evaluation import Evaluator
from .expressions import Call, Constant, Node, PythonCall, fold, walk
from .frames import Table
from .functions.factors import REMEMBER_LEVELS
from .levels import Withheld, find_levels
from .syntax import Source
from .terms import Term, read_columns


def remembers_levels(source: Source) -> bool:
    return isinstance(source, Term) and any(map(_remembers, walk(source.tree)))


def _remembers(node: Node) -> bool:
    return isinstance(node, Call) and node.function in REMEMBER_LEVELS


def without_excluded_levels(source: Source, table: Table, rows: np.ndarray) -> Source:
    """Withhold the unordered levels that some rows of the table have, but none of these."""

    def excluded(node: Call) -> Any:
        (operand,) = node.operands
        if getattr(operand, "kind", None) == "ordered":
            return []
        evaluator = Evaluator(read_columns(table, source.columns), table.length, True)  # type: ignore[union-attr]
        codes = find_levels(evaluator.compute(operand).values, node.option("levels"))
        return np.setdiff1d(codes[codes >= 0], codes[rows]).tolist()

    return _withhold(source, excluded)


def without_levels(source: Source) -> Source:
    return _withhold(source, lambda node: range(len(node.option("levels"))))


def _withhold(source: Source, choose: Callable[[Call], Any]) -> Source:
    if not isinstance(source, Term) or not remembers_levels(source):
        return source

    def visit(node: Node, children: list[Node]) -> Node:
        if not isinstance(node, Call | PythonCall):
            return node
        rebuilt = node.with_children(children)
        if not isinstance(node, Call) or not _remembers(node):
            return rebuilt
        levels = list(node.option("levels"))
        for code in choose(node):
            levels[code] = Withheld(code)
        return replace(rebuilt, options={**rebuilt.options, "levels": Constant(levels)})

    return replace(source, tree=fold(source.tree, visit))
