"""Computing a learnt tree on some rows."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from ..base.checks import brief
from . import python_calls
from .functions import ROW_FUNCTIONS
from .functions.factors import REMEMBER_LEVELS
from .functions.logic import ORDERINGS
from .nodes import Call, Column, Computed, Constant, Node, PythonCall, fold
from .vectors import FACTORS, by_value, is_blank, kind, list_of, vector_of


class ReadsOtherRows(ValueError):
    """A row's value turned out to depend on the rows beside it."""


class Evaluator:
    """`columns` are vectors of `length` rows. Python code may summarise only the training rows.

    As it computes, it gathers in `unseen` the values that lack a learnt level, and in `returned`
    the columns that Python code handed back.
    """

    def __init__(self, columns: Mapping[str, Any], length: int, is_training: bool = False) -> None:
        self.columns, self.length, self.is_training = columns, length, is_training
        self.unseen: list[Any] = []
        self.returned: dict[Node, Any] = {}

    def compute(self, tree: Node) -> Computed:
        """The tree's values, one for each row."""
        with np.errstate(all="ignore"):
            result = fold(tree, self.visit)
        if result.is_constant:
            raise python_calls.not_by_row(self.length, f"the constant {brief(result.values)}")
        return self.as_vector(result)

    def visit(self, node: Node, parts: list[Computed]) -> Computed:
        if isinstance(node, Constant):
            return Computed(node, node.value)
        if isinstance(node, Column):
            return self.read(node)
        return self.call(node, parts) if isinstance(node, Call) else self.call_python(node, parts)

    def read(self, node: Column) -> Computed:
        values = self.columns[node.name]
        return Computed(node, values if node.kind in (None, *FACTORS) else by_value(values))

    def as_vector(self, part: Computed) -> Computed:
        node, values = part
        if isinstance(node, PythonCall):
            if node not in self.returned:
                self.returned[node] = python_calls.as_vector(node, values, self.length)
            return Computed(node, self.returned[node])
        return Computed(node, vector_of(values)) if part.is_constant else part

    def options(self, node: Call, parts: Sequence[Computed]) -> dict[str, Any]:
        options = dict(zip(node.options, parts[len(node.operands) :]))
        return {name: self.option(name, part) for name, part in options.items()}

    def option(self, name: str, part: Computed) -> Any:
        if not part.is_constant:
            raise ReadsOtherRows
        return part.values

    def call(self, node: Call, parts: Sequence[Computed]) -> Computed:
        operands = [self.as_vector(part) for part in parts[: len(node.operands)]]
        by_row = [operand for operand in operands if not operand.is_constant]
        length = self.length if by_row else max(len(operand.values) for operand in operands)
        vectors = [_spread(operand, length, bool(by_row)) for operand in operands]
        if node.function in ORDERINGS:
            _refuse_new_text(by_row)
        try:
            values = ROW_FUNCTIONS[node.function](*vectors, **self.options(node, parts))
        except TypeError:
            # A column of nothing but gaps may have any dtype.
            if not any(is_blank(operand.values) for operand in by_row):
                raise
            values = np.full(length, np.nan)
        if node.function in REMEMBER_LEVELS:
            self.unseen += pd.unique(vectors[0][pd.isna(values) & ~pd.isna(vectors[0])]).tolist()
        return Computed(node, values) if by_row else _constant(values)

    def run_python(self, node: PythonCall, parts: Sequence[Computed]) -> Any:
        return python_calls.run(node, parts)

    def call_python(self, node: PythonCall, parts: Sequence[Computed]) -> Computed:
        by_row = [part for part in parts if not part.is_constant]
        try:
            result = self.run_python(node, parts)
        except Exception:
            # As above: `day.dt` fails on a column of nothing but None.
            if not any(_is_blank_column(part.values) for part in by_row):
                raise
            result = pd.Series(np.full(self.length, np.nan))
        if by_row and not python_calls.is_summary(node, result, self.length):
            return Computed(node, result)
        if by_row and not self.is_training:
            raise ReadsOtherRows
        return Computed(Constant(result), result)


def _spread(operand: Computed, length: int, is_by_row: bool) -> Any:
    """R recycles a short vector along the rows, so that a row's value depends on its position."""
    values = operand.values
    if values.ndim > 1:
        raise ValueError(f"each argument must be one column; got {values.shape[1]}")
    if not operand.is_constant:
        return values
    if len(values) == 1:
        return values.repeat(length)
    if not is_by_row and len(values) == length:
        return values
    if is_by_row and len(values) == length:
        raise ValueError("a vector with a value for each row must be a column of data")
    rule = "a constant beside a column must be one value" if is_by_row else "lengths must match"
    raise ValueError(f"{rule}; got {brief(list_of(values))}. To test for any of them, write %in%")


def _constant(vector: Any) -> Computed:
    if vector.ndim > 1:
        raise ValueError("a response must come from the columns of data")
    value = vector if isinstance(vector, pd.Categorical) else list_of(vector)
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    return Computed(Constant(value), value)


def _refuse_new_text(operands: Sequence[Computed]) -> None:
    """Numbers that arrive as text would be put in alphabetical order."""
    for node, values in operands:
        was = getattr(node, "kind", None)
        if was not in (None, "text", *FACTORS) and kind(values) == "text" and not is_blank(values):
            example = brief(values[~pd.isna(values)][0])
            raise TypeError(f"expected {was}s, as in the fit; got the text {example}")


def _is_blank_column(values: Any) -> bool:
    return getattr(values, "ndim", 0) == 1 and hasattr(values, "dtype") and is_blank(values)


@contextmanager
def explained(what: str) -> Iterator[None]:
    """Say which expression failed. It may call any code, and so may raise anything."""
    try:
        yield
    except (ReadsOtherRows, Warning):
        raise
    except Exception as error:
        name = "" if type(error) in (TypeError, ValueError) else f"{type(error).__name__}: "
        error_type = TypeError if isinstance(error, TypeError) else ValueError
        raise error_type(f"{what} cannot be computed: {name}{error}") from error
