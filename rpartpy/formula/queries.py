"""The language of terms, as `subset` and `weights` use it.

These are computed once and never predict. So they may also read the caller's vectors, the frame's
index and other rows, as a pandas query may.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..columns.frames import Table
from ..columns.values import to_plain_dtype
from .evaluation import explained
from .functions.logic import COMPARISONS
from .learning import Learner
from .names import Names
from .nodes import Call, Column, Computed, Constant, Node, PythonCall, columns_in
from .parser import parse_expression
from .python_calls import as_argument
from .tokens import Text, tokenize
from .vectors import kind, vector_of


def run_query(text: Text, table: Table, namespace: Mapping[str, Any] | None) -> Any:
    """A value for each row. With no `namespace`, the text can run no Python."""
    tokens, index = tokenize(text), table.frame.index
    if not tokens:
        raise ValueError(f"{text.heading}; got {text.typed!r}")
    levels = {
        f"ilevel_{at}" if name is None else str(name): at for at, name in enumerate(index.names)
    }
    levels = {"index": 0, **levels} if index.nlevels == 1 else levels
    tree = parse_expression(text, tokens, Names(levels | table.places, namespace))
    names = columns_in(tree)
    table.require([name for name in names if name in table.places])
    columns = {
        name: to_plain_dtype(table[name], name)
        if name in table.places
        else vector_of(index.get_level_values(levels[name]))
        for name in names
    }
    with explained(f"{text.heading}; {text.typed!r}"):
        return _QueryLearner(columns, index).compute(tree).values


class _QueryLearner(Learner):
    def __init__(self, columns: Mapping[str, Any], index: pd.Index) -> None:
        super().__init__(columns, len(index))
        self.index = index
        self.is_by_position = index.equals(pd.RangeIndex(len(index)))

    def visit(self, node: Node, parts: list[Computed]) -> Computed:
        """A vector of the caller's with a value for each row counts as a column."""
        result = super().visit(node, parts)
        is_outside = all(part.is_constant for part in parts) and not isinstance(node, Call)
        values = result.values if result.is_constant and is_outside else None
        if not isinstance(values, np.ndarray | pd.Series | pd.Index | list):
            return result
        if getattr(values, "ndim", 1) != 1 or len(values) != self.length or self.length == 1:
            return result
        values = self._aligned(values)
        return result if values is None else Computed(Column(""), vector_of(values))

    def call(self, node: Call, parts: Sequence[Computed]) -> Computed:
        if node.function in COMPARISONS:
            vectors = [self.as_vector(part).values for part in parts if not part.is_constant]
            if any(kind(vector) == "date" for vector in vectors):
                parts = list(map(_digits_as_date, parts))
        return super().call(node, parts)

    def run_python(self, node: PythonCall, parts: Sequence[Computed]) -> Any:
        """As in pandas, Python code gets columns with the data's labels, which `x.loc[7]` reads."""
        if self.is_by_position:
            return super().run_python(node, parts)
        return super().run_python(node, list(map(self._labelled, parts)))

    def _labelled(self, part: Computed) -> Computed:
        if isinstance(part.node, Column | Call) and part.values.ndim == 1:
            return Computed(part.node, as_argument(part).set_axis(self.index))
        return part

    def as_vector(self, part: Computed) -> Computed:
        if isinstance(part.node, PythonCall) and not self.is_by_position:
            aligned = self._aligned(part.values)
            part = part if aligned is None else Computed(part.node, aligned)
        return super().as_vector(part)

    def _aligned(self, values: Any) -> Any:
        """In the order of the data's rows. None for a Series whose labels are not the data's."""
        if not isinstance(values, pd.Series) or values.index.equals(self.index):
            return values
        is_alignable = values.index.is_unique and self.index.isin(values.index).all()
        return values.reindex(self.index) if is_alignable else None

    def option(self, name: str, part: Computed) -> Any:
        return part.values if part.is_constant else self.as_vector(part).values

    def keep(self, argument: Computed) -> Computed:
        return argument


def _digits_as_date(part: Computed) -> Computed:
    """pandas reads the number in `day > 20200301` as a date."""
    if type(part.values) is not int:
        return part
    return Computed(Constant(str(part.values)), str(part.values))
