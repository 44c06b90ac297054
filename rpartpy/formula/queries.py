"""Computing an expression that is given as `subset=` or `weights=`, which is called a query.

A query is computed once, and never predicts. So, unlike a term, it may read other rows, and the
caller's own vectors with a value for each row.

>>> table = Table(pd.DataFrame({"age": [20, 40, 60]}), "data")
>>> run_query(FormulaText("age > 30 & is_known"), table, {"is_known": [True, True, False]}).tolist()
[False, True, False]
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..columns.frames import Table
from .evaluation import explain_errors
from .learning import Learner
from .names import Names
from .nodes import Call, Column, Computed, Node, PythonCall, columns_in
from .parser import parse_expression
from .terms import read_columns
from .tokens import FormulaText, tokenize
from .user_code.calls import as_python_argument
from .vectors import vector_of


def run_query(text: FormulaText, table: Table, namespace: Mapping[str, Any] | None) -> Any:
    """Return a query's value for each row. With no `namespace`, it can run no Python code."""
    tokens = tokenize(text)
    if not tokens:
        raise ValueError(f"{text.heading}; got {text.typed!r}")
    tree = parse_expression(text, tokens, Names(table.places, namespace))
    names = columns_in(tree)
    table.require(names)
    learner = _QueryLearner(read_columns(table, names), table.frame.index)
    with explain_errors(f"{text.heading}; {text.typed!r}"):
        return learner.compute(tree).values


class _QueryLearner(Learner):
    """A learner that knows the data's `index`, by which it aligns the caller's Series."""

    def __init__(self, columns: Mapping[str, Any], index: pd.Index) -> None:
        super().__init__(columns, len(index))
        self.index = index
        self.labels_are_positions = index.equals(pd.RangeIndex(len(index)))

    def visit(self, node: Node, arguments: list[Computed]) -> Computed:
        """Visit a node, and treat a caller's vector with a value for each row as a column."""
        result = super().visit(node, arguments)
        is_callers = not isinstance(node, Call) and all(each.is_constant for each in arguments)
        if is_callers and result.is_constant and self._has_a_value_per_row(result.values):
            aligned = self._align(result.values)
            if aligned is not None:
                return Computed(Column(""), vector_of(aligned))
        return result

    def _has_a_value_per_row(self, values: Any) -> bool:
        if not isinstance(values, np.ndarray | pd.Series | pd.Index | list):
            return False
        # With one row, such a vector cannot be told from a scalar.
        return getattr(values, "ndim", 1) == 1 and len(values) == self.n_rows and self.n_rows != 1

    def run_python(self, node: PythonCall, arguments: Sequence[Computed]) -> Any:
        """Run Python code on columns that have the data's index, as the caller's Series do."""
        if not self.labels_are_positions:
            arguments = [self._with_index(argument) for argument in arguments]
        return super().run_python(node, arguments)

    def _with_index(self, argument: Computed) -> Computed:
        if isinstance(argument.node, Column | Call) and argument.values.ndim == 1:
            return Computed(argument.node, as_python_argument(argument).set_axis(self.index))
        return argument

    def as_vector(self, computed: Computed) -> Computed:
        if isinstance(computed.node, PythonCall) and not self.labels_are_positions:
            aligned = self._align(computed.values)
            if aligned is not None:
                computed = Computed(computed.node, aligned)
        return super().as_vector(computed)

    def _align(self, values: Any) -> Any:
        """Put a Series in the order of the data's rows, or return None if it has other labels."""
        if not isinstance(values, pd.Series) or values.index.equals(self.index):
            return values
        if values.index.is_unique and self.index.isin(values.index).all():
            return values.reindex(self.index)
        return None

    def option_value(self, name: str, argument: Computed) -> Any:
        """Allow a column as an option, as in `id %in% parent_id`."""
        return argument.values if argument.is_constant else self.as_vector(argument).values

    def remember(self, constant: Computed) -> Computed:
        """Copy nothing, since no model holds a query."""
        return constant
