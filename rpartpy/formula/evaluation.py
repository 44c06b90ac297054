"""Computing a learnt syntax tree on some rows.

>>> from rpartpy.formula.nodes import call
>>> tree = call("*", call("sqrt", Column("x")), 10)
>>> Evaluator({"x": np.array([4.0, 9.0])}, 2).compute(tree).values.tolist()
[20.0, 30.0]
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from ..base.checks import brief
from .functions import ROW_FUNCTIONS
from .functions.factors import FUNCTIONS_WITH_LEVELS
from .functions.logic import ORDERINGS
from .nodes import Call, Column, Computed, Constant, Node, PythonCall, fold
from .user_code.calls import is_summary, not_by_row_error, result_as_vector, run_python_call
from .vectors import (
    FACTOR_KINDS,
    decode_factor,
    first_present,
    is_all_missing,
    list_of,
    vector_kind,
    vector_of,
)


class ReadsOtherRows(ValueError):
    """A row's value turned out to depend on the other rows."""


class Evaluator:
    """Computes trees on `columns`, which maps names to vectors of `n_rows` values.

    Python code may return a summary of the rows, such as their mean, only if `is_training`.

    Nodes are visited from the leaves up. Each visit gets the node's computed children as its
    `arguments`, and returns a `Computed`, whose node is a `Constant` if no column is involved.
    `Learner` overrides these visits to return other nodes than it was given.
    """

    def __init__(self, columns: Mapping[str, Any], n_rows: int, is_training: bool = False) -> None:
        self.columns = columns
        self.n_rows = n_rows
        self.is_training = is_training
        # Both are filled while computing.
        self.unseen_levels: list[Any] = []  # values that are none of a call's learnt levels
        self.python_vectors: dict[Node, Any] = {}  # results of Python code that served as columns

    def compute(self, tree: Node) -> Computed:
        """Return the tree with its values: a vector, or (rows, columns) for `cbind` and `Surv`."""
        with np.errstate(all="ignore"):
            result = fold(tree, self.visit)
        if result.is_constant:
            raise not_by_row_error(self.n_rows, f"the constant {brief(result.values)}")
        return self.as_vector(result)

    def visit(self, node: Node, arguments: list[Computed]) -> Computed:
        if isinstance(node, Constant):
            return Computed(node, node.value)
        if isinstance(node, Column):
            return self.visit_column(node)
        if isinstance(node, Call):
            return self.visit_call(node, arguments)
        return self.visit_python_call(node, arguments)

    def visit_column(self, node: Column) -> Computed:
        values = self.columns[node.name]
        if node.kind is None or node.kind in FACTOR_KINDS:
            return Computed(node, values)
        # New data may hold as a factor what the fit had as numbers, text or dates.
        return Computed(node, decode_factor(values))

    def visit_call(self, node: Call, arguments: Sequence[Computed]) -> Computed:
        """Apply a built-in function to its operands, broadcast to one length."""
        operands = self.operands_of(node, arguments)
        row_operands = [operand for operand in operands if not operand.is_constant]
        length = self.n_rows if row_operands else max(len(each.values) for each in operands)
        vectors = [_broadcast(operand, length, bool(row_operands)) for operand in operands]
        if node.function in ORDERINGS:
            _refuse_new_text(row_operands)

        try:
            values = ROW_FUNCTIONS[node.function](*vectors, **self.options_of(node, arguments))
        except TypeError:
            # A column of nothing but missing values may have any dtype.
            if not any(is_all_missing(operand.values) for operand in row_operands):
                raise
            values = np.full(length, np.nan)

        if node.function in FUNCTIONS_WITH_LEVELS:
            is_unseen = pd.isna(values) & ~pd.isna(vectors[0])
            self.unseen_levels += pd.unique(vectors[0][is_unseen]).tolist()
        return Computed(node, values) if row_operands else _as_constant(values)

    def visit_python_call(self, node: PythonCall, arguments: Sequence[Computed]) -> Computed:
        """Run Python code. Its result stays as it came, since a method may be called on it next."""
        row_arguments = [argument for argument in arguments if not argument.is_constant]
        try:
            result = self.run_python(node, arguments)
        except Exception:
            # `day.dt` fails on a column of nothing but None, whose dtype is not a date's.
            if not any(_is_missing_column(argument.values) for argument in row_arguments):
                raise
            result = pd.Series(np.full(self.n_rows, np.nan))

        if row_arguments:
            if not is_summary(node, result, self.n_rows):
                return Computed(node, result)
            if not self.is_training:
                raise ReadsOtherRows
        return Computed(Constant(result), result)

    def run_python(self, node: PythonCall, arguments: Sequence[Computed]) -> Any:
        return run_python_call(node, arguments)

    def operands_of(self, node: Call, arguments: Sequence[Computed]) -> list[Computed]:
        """Return a call's operands, as vectors."""
        return [self.as_vector(argument) for argument in arguments[: len(node.operands)]]

    def options_of(self, node: Call, arguments: Sequence[Computed]) -> dict[str, Any]:
        """Return the values of a call's options, by name."""
        named = zip(node.options, arguments[len(node.operands) :])
        return {name: self.option_value(name, argument) for name, argument in named}

    def option_value(self, name: str, argument: Computed) -> Any:
        if not argument.is_constant:
            raise ReadsOtherRows
        return argument.values

    def as_vector(self, computed: Computed) -> Computed:
        """Convert the value of a constant or of Python code to a vector. The others are already."""
        node, values = computed
        if isinstance(node, Constant):
            return Computed(node, vector_of(values))
        if isinstance(node, PythonCall):
            if node not in self.python_vectors:
                self.python_vectors[node] = result_as_vector(node, values, self.n_rows)
            return Computed(node, self.python_vectors[node])
        return computed


def _broadcast(operand: Computed, length: int, is_beside_column: bool) -> Any:
    """Repeat a scalar to `length`. Raise for any other short vector, which R would recycle."""
    values = operand.values
    if values.ndim > 1:
        raise ValueError(f"each argument must be one column; got {values.shape[1]}")
    if not operand.is_constant:
        return values
    if len(values) == 1:
        return values.repeat(length)
    if len(values) == length:
        if is_beside_column:
            raise ValueError("a vector with a value for each row must be a column of data")
        return values
    if is_beside_column:
        rule = "a constant beside a column must be one value"
    else:
        rule = "lengths must match"
    raise ValueError(f"{rule}; got {brief(list_of(values))}. To test for any of them, write %in%")


def _as_constant(vector: Any) -> Computed:
    """Wrap the result of a call on constants: as a factor, a list, or else a scalar."""
    if vector.ndim > 1:
        raise ValueError("a response must come from the columns of data")
    if isinstance(vector, pd.Categorical):
        return Computed(Constant(vector), vector)
    items = list_of(vector)
    value = items[0] if len(items) == 1 else items
    return Computed(Constant(value), value)


def _refuse_new_text(operands: Sequence[Computed]) -> None:
    """Raise if an operand is text but was not in the fit, since "10" < "9" as text."""
    for node, values in operands:
        kind_in_fit = getattr(node, "kind", None)
        if kind_in_fit in (None, "text", *FACTOR_KINDS):
            continue
        if vector_kind(values) == "text" and not is_all_missing(values):
            example = brief(first_present(values))
            raise TypeError(f"expected {kind_in_fit}s, as in the fit; got the text {example}")


def _is_missing_column(values: Any) -> bool:
    is_column = getattr(values, "ndim", 0) == 1 and hasattr(values, "dtype")
    return is_column and is_all_missing(values)


@contextmanager
def explain_errors(expression: str) -> Iterator[None]:
    """Raise any error again as a TypeError or a ValueError that names the `expression`."""
    try:
        yield
    except (ReadsOtherRows, Warning):
        raise
    except Exception as error:  # An expression may call any code, and so may raise anything.
        cause = str(error)
        if type(error) not in (TypeError, ValueError):
            cause = f"{type(error).__name__}: {cause}"
        error_type = TypeError if isinstance(error, TypeError) else ValueError
        raise error_type(f"{expression} cannot be computed: {cause}") from error
