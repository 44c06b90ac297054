"""Computing a written tree on the training rows, and rewriting it to remember what they gave."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..base.checks import warn
from ..columns.values import as_distinct_floats
from . import python_calls
from .evaluation import Evaluator
from .functions import LEARNERS
from .functions.summaries import STATISTICS
from .lookups import labels_in
from .namespace import Borrowed, freeze
from .nodes import Call, Column, Computed, Constant, Node, PythonCall, children_of
from .vectors import FACTORS, kind, list_of, single, vector_of

# These would give two long integers one value, where their difference may be the point.
_ROUND_LONG_INTEGERS = {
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
    """Each node that it returns is learnt: it depends on no summary and no outside variable.

    It gathers in `labels` the levels named by the summaries and states that Python code learns.
    """

    def __init__(self, columns: Mapping[str, Any], length: int) -> None:
        super().__init__(columns, length, is_training=True)
        self.labels: set[Any] = set()

    def read(self, node: Column) -> Computed:
        values = self.columns[node.name]
        own_kind = kind(values)
        value_kind = kind(vector_of(values.categories)) if own_kind in FACTORS else own_kind
        return Computed(Column(node.name, own_kind, value_kind), values)

    def option(self, name: str, part: Computed) -> Any:
        if not part.is_constant:
            raise TypeError(f"{name} must be a constant; got a value for each row")
        return part.values

    def call(self, node: Call, parts: Sequence[Computed]) -> Computed:
        operands = [self.as_vector(part) for part in parts[: len(node.operands)]]
        options = self.options(node, parts)
        for operand, values in operands if node.function in _ROUND_LONG_INTEGERS else ():
            if isinstance(operand, Column) and values.dtype.kind in "iu":
                as_distinct_floats(values, operand.name)
        if node.function in LEARNERS:
            learnt = LEARNERS[node.function](*operands, **options)
        else:
            settings = {name: Constant(single(name, value)) for name, value in options.items()}
            learnt = replace(node, operands=[each.node for each in operands], options=settings)
        if node.function in STATISTICS and pd.isna(learnt.value):  # type: ignore[union-attr]
            _warn_of_gaps(node.function, operands)
        return self._compute_learnt(learnt, {id(part.node): part for part in parts})

    def _compute_learnt(self, node: Node, known: Mapping[int, Computed]) -> Computed:
        """Compute the few nodes that a learner built around operands whose values are `known`."""
        if id(node) in known:
            return known[id(node)]
        parts = [self._compute_learnt(child, known) for child in children_of(node)]
        if isinstance(node, PythonCall):
            return self.call_python(node, parts)
        if not isinstance(node, Call):
            return self.visit(node, parts)
        result = super().call(node, parts)
        if result.is_constant:
            return result
        operands = [self._as_operand(part) for part in parts[: len(node.operands)]]
        return Computed(replace(node, operands=operands, kind=kind(result.values)), result.values)

    def _as_operand(self, part: Computed) -> Node:
        return Constant(list_of(self.as_vector(part).values)[0]) if part.is_constant else part.node

    def call_python(self, node: PythonCall, parts: Sequence[Computed]) -> Computed:
        if all(part.is_constant for part in parts):
            return super().call_python(node, parts)
        parts = [self.keep(part) if part.is_constant else part for part in parts]
        node = node.with_children([part.node for part in parts])
        if node.target and node.target.is_stateful:
            state = python_calls.learn_state(node, parts)
            self.labels |= labels_in(list(state.values()))
            node = replace(node, state=state)
        if (bins := python_calls.learn_bins(node, parts)) is not None:
            return self._compute_learnt(bins, {id(parts[0].node): parts[0]})
        result = super().call_python(node, parts)
        if result.is_constant:
            self.labels |= labels_in(result.values)
        if isinstance(result.values, float) and np.isnan(result.values):
            warn(f"{node.function} gives a missing value, and so does all that is computed from it")
        return result

    def keep(self, argument: Computed) -> Computed:
        """A constant that the model will hold, out of reach of the caller's later changes."""
        value = argument.values
        if isinstance(value, python_calls.ARRAYS) and value.shape[:1] == (self.length,) != (1,):
            # It could not follow the rows into a prediction.
            raise ValueError("a vector with a value for each row must be a column of data")
        value = value if isinstance(value, Borrowed) else freeze(value)
        return Computed(Constant(value), value)


def _warn_of_gaps(function: str, operands: Sequence[Computed]) -> None:
    if any(not each.is_constant and pd.isna(each.values).any() for each in operands):
        warn(
            f"{function}() of a column with missing values is missing, as in R, and so is all "
            "that is computed from it. To pass over them, add na.rm = TRUE"
        )
