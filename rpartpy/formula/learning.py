"""Computing a written tree on the training rows, and rewriting it to remember what they gave.

>>> from rpartpy.formula.nodes import call, format_tree
>>> written = call("-", Column("x"), call("mean", Column("x")))
>>> learnt, values = Learner({"x": np.array([1.0, 2.0, 6.0])}, 3).compute(written)
>>> format_tree(learnt), values.tolist()
('-(x, 3.0)', [-2.0, -1.0, 3.0])
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..base.checks import warn
from ..columns.values import as_distinct_floats
from .evaluation import Evaluator
from .functions import LEARNERS
from .functions.summaries import STATISTICS
from .nodes import Call, Column, Computed, Constant, Node, PythonCall, children_of
from .user_code.calls import ARRAY_TYPES, learn_pandas_cut, learn_transform_state
from .user_code.labels import labels_in
from .user_code.user_function import UserFunction, freeze
from .vectors import FACTOR_KINDS, list_of, single_value, vector_kind, vector_of

# These would round two long integers to one float, where their difference may be the point.
_NEED_DISTINCT_FLOATS = {
    "+",
    "-",
    "cut",
    "as.numeric",
    "as.double",
    "center",
    "scale",
    "standardize",
}


class Learner(Evaluator):
    """An evaluator that returns learnt nodes, which depend on no summary and no outside variable.

    A learnt column or call also records its `kind`.
    """

    def __init__(self, columns: Mapping[str, Any], n_rows: int) -> None:
        super().__init__(columns, n_rows, is_training=True)
        # The texts and categories in what Python code learnt, such as the index of a table.
        self.labels: set[Any] = set()

    def visit_column(self, node: Column) -> Computed:
        values = self.columns[node.name]
        kind = vector_kind(values)
        value_kind = vector_kind(vector_of(values.categories)) if kind in FACTOR_KINDS else kind
        return Computed(Column(node.name, kind, value_kind), values)

    def option_value(self, name: str, argument: Computed) -> Any:
        if not argument.is_constant:
            raise TypeError(f"{name} must be a constant; got a value for each row")
        return argument.values

    def visit_call(self, node: Call, arguments: Sequence[Computed]) -> Computed:
        """Replace a built-in call with the tree that its learner gives, and compute that."""
        operands = self.operands_of(node, arguments)
        options = self.options_of(node, arguments)
        if node.function in _NEED_DISTINCT_FLOATS:
            for operand, values in operands:
                if isinstance(operand, Column) and values.dtype.kind in "iu":
                    as_distinct_floats(values, operand.name)

        if node.function in LEARNERS:
            learnt = LEARNERS[node.function](*operands, **options)
        else:
            settings = {name: Constant(single_value(name, each)) for name, each in options.items()}
            learnt = replace(node, operands=[each.node for each in operands], options=settings)
        if node.function in STATISTICS and isinstance(learnt, Constant) and pd.isna(learnt.value):
            _warn_of_missing_values(node.function, operands)
        return self._compute_learnt(learnt, {argument.node: argument for argument in arguments})

    def _compute_learnt(self, node: Node, known: Mapping[Node, Computed]) -> Computed:
        """Compute the few nodes that a learner built around operands whose values are `known`."""
        if node in known:
            return known[node]
        arguments = [self._compute_learnt(child, known) for child in children_of(node)]
        if not isinstance(node, Call):
            return self.visit(node, arguments)

        result = super().visit_call(node, arguments)
        if result.is_constant:
            return result
        operands = [self._learnt_operand(each) for each in arguments[: len(node.operands)]]
        learnt = replace(node, operands=operands, kind=vector_kind(result.values))
        return Computed(learnt, result.values)

    def _learnt_operand(self, operand: Computed) -> Node:
        """Return an operand's node. A constant of any type becomes a plain scalar."""
        if not operand.is_constant:
            return operand.node
        return Constant(list_of(self.as_vector(operand).values)[0])

    def visit_python_call(self, node: PythonCall, arguments: Sequence[Computed]) -> Computed:
        """Run Python code, and remember its constant arguments and whatever it learns."""
        if all(argument.is_constant for argument in arguments):
            return super().visit_python_call(node, arguments)

        arguments = [self.remember(each) if each.is_constant else each for each in arguments]
        node = node.with_children([argument.node for argument in arguments])
        if node.target and node.target.is_stateful:
            state = learn_transform_state(node, arguments)
            self.labels |= labels_in(list(state.values()))
            node = replace(node, state=state)
        cut = learn_pandas_cut(node, arguments)
        if cut is not None:
            return self._compute_learnt(cut, {arguments[0].node: arguments[0]})

        result = super().visit_python_call(node, arguments)
        if result.is_constant:
            self.labels |= labels_in(result.values)
        if isinstance(result.values, float) and np.isnan(result.values):
            warn(f"{node.function} gives a missing value, and so does all that is computed from it")
        return result

    def remember(self, constant: Computed) -> Computed:
        """Copy a constant for the model to hold, out of reach of the caller's later changes."""
        value = constant.values
        has_a_value_per_row = isinstance(value, ARRAY_TYPES) and value.shape[:1] == (self.n_rows,)
        if has_a_value_per_row and self.n_rows != 1:
            # It could not follow the rows into a prediction.
            raise ValueError("a vector with a value for each row must be a column of data")
        if not isinstance(value, UserFunction):  # That is a copy already.
            value = freeze(value)
        return Computed(Constant(value), value)


def _warn_of_missing_values(function: str, operands: Sequence[Computed]) -> None:
    if any(not operand.is_constant and pd.isna(operand.values).any() for operand in operands):
        warn(
            f"{function}() of a column with missing values is missing, as in R, and so is all "
            "that is computed from it. To pass over them, add na.rm = TRUE"
        )
