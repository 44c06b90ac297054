"""Keeping out of a model the names of levels that its terms learnt and its trees do not need.

A withheld level keeps its place, so that the other levels keep their codes.
"""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..columns.frames import Table
from ..columns.levels import Withheld, find_levels
from .evaluation import Evaluator
from .functions import WITHHELD
from .functions.factors import REMEMBER_LEVELS
from .independence import agree
from .lookups import relabelled, relabelled_state
from .nodes import Call, Column, Computed, Constant, Node, PythonCall, columns_in, fold, walk
from .syntax import Source
from .terms import Term, read_columns
from .vectors import kind


def remembers_levels(source: Source) -> bool:
    return isinstance(source, Term) and (
        bool(source.labels) or any(map(_remembers, walk(source.tree)))
    )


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

    # Tables come first: they are checked against the values that the term had in the fit.
    if isinstance(source, Term) and source.labels and len(np.unique(rows)) < table.length:
        source = _without_excluded_labels(source, table, rows)
    return _withhold(source, excluded)


def _without_excluded_labels(term: Term, table: Table, rows: np.ndarray) -> Term:
    """Withhold such levels from the tables that Python code learnt, if these rows do not mind."""
    columns = read_columns(table, columns_in(term.written or term.tree))
    recorder = _Recorder(columns, table.length, is_training=True)
    before = recorder.compute(term.tree).values
    seen, held = set(), set()
    for values in (*columns.values(), *recorder.vectors):
        if kind(values) in ("text", "factor"):
            seen.update(pd.unique(values).tolist())
            held.update(pd.unique(values[rows]).tolist())
    secrets = (seen - held) & term.labels
    if not secrets:
        return term
    withheld = _without_labels(term, secrets)
    with suppress(Exception):  # The code may fail on a level that its table no longer has.
        after = Evaluator(columns, table.length, is_training=True).compute(withheld.tree).values
        if agree(after[rows], before[rows]):
            return withheld
    return replace(term, tells_of_excluded_rows=True)


class _Recorder(Evaluator):
    """Keeps every column that it computes, since a table may be labelled by any of them."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.vectors: list[Any] = []

    def visit(self, node: Node, parts: list[Computed]) -> Computed:
        result = super().visit(node, parts)
        with suppress(ValueError, TypeError):  # A step such as `g.str` is no column.
            if not result.is_constant and (values := self.as_vector(result).values).ndim == 1:
                self.vectors.append(values)
        return result


def _without_labels(term: Term, labels: Collection[Any]) -> Term:
    blanks = {label: f"<withheld {at}>" for at, label in enumerate(sorted(labels, key=repr))}

    def rename(label: Any) -> Any:
        return blanks.get(label, label)

    def visit(node: Node, children: list[Node]) -> Node:
        if isinstance(node, Constant):
            return Constant(relabelled(node.value, rename))
        if isinstance(node, PythonCall):
            node = replace(node, state=relabelled_state(node.state, rename))
        return node if isinstance(node, Column) else node.with_children(children)

    return replace(term, tree=fold(term.tree, visit), labels=term.labels.difference(labels))


def require_discreet(source: Source) -> None:
    if isinstance(source, Term) and source.tells_of_excluded_rows:
        raise ValueError(
            f"this model cannot be saved, because the term {source.text} needs levels that only "
            "excluded rows have. Make it a column of data, and fit again."
        )


def without_levels(source: Source) -> Source:
    if isinstance(source, Term) and source.labels:
        return Term(source.text, Call(WITHHELD, list(map(Column, source.columns))))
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
