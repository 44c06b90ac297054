"""Removing from learnt terms the names of levels that a model does not need.

A level may be private, such as a patient's name, and a model may be passed on. So a model names no
level that only excluded rows have, and a saved one none of a predictor that no split mentions.

A term holds levels in two ways. A built-in call such as `as.numeric(factor(g))` has a list of
them, in which a withheld level becomes a `Withheld` marker, so that the others keep their codes.
Python code such as `g.map(g.value_counts())` has a table, whose labels are renamed.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..columns.frames import Table
from ..columns.levels import Withheld, find_levels
from .evaluation import Evaluator
from .functions import WITHHELD
from .functions.factors import FUNCTIONS_WITH_LEVELS
from .nodes import (
    Call,
    Column,
    Computed,
    Constant,
    Node,
    PythonCall,
    columns_in,
    fold,
    walk,
    with_children,
)
from .terms import Source, Term, read_columns
from .user_code.independence import values_agree
from .user_code.labels import rename_labels
from .vectors import vector_kind


def remembers_levels(term: Term) -> bool:
    """Whether a learnt term holds the name of any level."""
    return bool(term.labels) or any(_has_levels(node) for node in walk(term.tree))


def _has_levels(node: Node) -> bool:
    return isinstance(node, Call) and node.function in FUNCTIONS_WITH_LEVELS


def withhold_all_levels(source: Source) -> Source:
    """Return a predictor that no split mentions, without the name of any level."""
    if not isinstance(source, Term):
        return source
    if source.labels:
        # Python code may not run without its table, so the whole term is replaced.
        return Term(source.text, Call(WITHHELD, [Column(name) for name in source.columns]))
    return _withhold_codes(source, lambda node: range(len(node.option("levels"))))


def withhold_excluded_levels(source: Source, table: Table, rows: np.ndarray) -> Source:
    """Return a source without the unordered levels that the table has, but not in these `rows`."""
    if not isinstance(source, Term):
        return source
    term = source
    # Tables come first, since they are checked against the values that the term had in the fit.
    if term.labels and len(np.unique(rows)) < table.length:
        term = _withhold_excluded_labels(term, table, rows)

    def excluded_codes(node: Call) -> list[int]:
        (operand,) = node.operands
        if getattr(operand, "kind", None) == "ordered":
            return []
        evaluator = Evaluator(read_columns(table, term.columns), table.length, is_training=True)
        codes = find_levels(evaluator.compute(operand).values, node.option("levels"))
        return np.setdiff1d(codes[codes >= 0], codes[rows]).tolist()

    return _withhold_codes(term, excluded_codes)


def require_no_excluded_levels(term: Term) -> None:
    """Raise if saving this term would name a level that only excluded rows have."""
    if term.needs_excluded_levels:
        raise ValueError(
            f"this model cannot be saved, because the term {term.text} needs levels that only "
            "excluded rows have. Make it a column of data, and fit again."
        )


def _withhold_codes(term: Term, choose_codes: Callable[[Call], Iterable[int]]) -> Term:
    """In each built-in call that has levels, withhold those that `choose_codes(call)` returns."""
    if not remembers_levels(term):
        return term

    def visit(node: Node, children: list[Node]) -> Node:
        if not (isinstance(node, Call) and _has_levels(node)):
            return with_children(node, children)
        levels = list(node.option("levels"))
        for code in choose_codes(node):
            levels[code] = Withheld(code)
        rebuilt = node.with_children(children)
        return replace(rebuilt, options={**rebuilt.options, "levels": Constant(levels)})

    return replace(term, tree=fold(term.tree, visit))


def _withhold_excluded_labels(term: Term, table: Table, rows: np.ndarray) -> Term:
    """Rename, in the tables that Python code learnt, the labels that none of these `rows` has.

    If that would change those rows' values, the term is marked as `needs_excluded_levels` instead.
    """
    columns = read_columns(table, columns_in(term.written or term.tree))
    recorder = _RecordingEvaluator(columns, table.length)
    values_before = recorder.compute(term.tree).values
    # A table may be labelled by any column, or by any step such as `g.str.upper()`.
    in_any_row = set()
    in_these_rows = set()
    for vector in (*columns.values(), *recorder.vectors):
        if vector_kind(vector) in ("text", "factor"):
            in_any_row.update(pd.unique(vector).tolist())
            in_these_rows.update(pd.unique(vector[rows]).tolist())
    excluded = (in_any_row - in_these_rows) & term.labels
    if not excluded:
        return term

    renamed = _withhold_labels(term, excluded)
    with suppress(Exception):  # The code may fail on a level that its table no longer has.
        evaluator = Evaluator(columns, table.length, is_training=True)
        values_after = evaluator.compute(renamed.tree).values
        if values_agree(values_after[rows], values_before[rows]):
            return renamed
    return replace(term, needs_excluded_levels=True)


class _RecordingEvaluator(Evaluator):
    """An evaluator of the training rows, which keeps in `vectors` every column that it computes."""

    def __init__(self, columns: Mapping[str, Any], n_rows: int) -> None:
        super().__init__(columns, n_rows, is_training=True)
        self.vectors: list[Any] = []

    def visit(self, node: Node, arguments: list[Computed]) -> Computed:
        result = super().visit(node, arguments)
        if not result.is_constant:
            with suppress(ValueError, TypeError):  # A step such as `g.str` is no column.
                vector = self.as_vector(result).values
                if vector.ndim == 1:
                    self.vectors.append(vector)
        return result


def _withhold_labels(term: Term, labels: Collection[Any]) -> Term:
    """Rename these labels to "<withheld 0>" and so on, in every constant and state of a term."""
    new_names = {label: f"<withheld {at}>" for at, label in enumerate(sorted(labels, key=repr))}

    def rename(label: Any) -> Any:
        return new_names.get(label, label)

    def visit(node: Node, children: list[Node]) -> Node:
        if isinstance(node, Constant):
            return Constant(rename_labels(node.value, rename))
        if isinstance(node, PythonCall) and node.state:
            # The state's keys are the names of the transform's attributes, and so stay.
            state = {name: rename_labels(value, rename) for name, value in node.state.items()}
            node = replace(node, state=state)
        return with_children(node, children)

    return replace(term, tree=fold(term.tree, visit), labels=term.labels.difference(labels))
