"""The language of terms, as `subset` and `weights` use it.

These are computed once and never predict. So they may also read the caller's vectors, the frame's
index and other rows, as a pandas query may.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .evaluation import explained
from .expressions import Call, Column, Computed, Node, columns_in
from .frames import Table
from .learning import Learner
from .names import Names
from .parser import parse_expression
from .tokens import Text, tokenize
from .values import plain
from .vectors import vector_of


def run_query(text: Text, table: Table, namespace: Mapping[str, Any] | None) -> Any:
    """A value for each row. With no `namespace`, the text can run no Python."""
    tokens, index = tokenize(text), table.frame.index
    if not tokens:
        raise ValueError(f"{text.heading}; got {text.typed!r}")
    levels = {str(name): at for at, name in enumerate(index.names) if name is not None}
    levels = {"index": 0, **levels} if index.nlevels == 1 else levels
    tree = parse_expression(text, tokens, Names(levels | table.places, namespace))
    names = columns_in(tree)
    table.require([name for name in names if name in table.places])
    columns = {
        name: plain(table[name], name)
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

    def visit(self, node: Node, parts: list[Computed]) -> Computed:
        """A vector of the caller's with a value for each row counts as a column."""
        result = super().visit(node, parts)
        is_outside = all(part.is_constant for part in parts) and not isinstance(node, Call)
        values = result.values if result.is_constant and is_outside else None
        if not isinstance(values, np.ndarray | pd.Series | pd.Index | list):
            return result
        if getattr(values, "ndim", 1) != 1 or len(values) != self.length or self.length == 1:
            return result
        if isinstance(values, pd.Series) and not values.index.equals(self.index):
            if not (values.index.is_unique and self.index.isin(values.index).all()):
                return result
            values = values.reindex(self.index)
        return Computed(Column(""), vector_of(values))

    def option(self, name: str, part: Computed) -> Any:
        return part.values if part.is_constant else self.as_vector(part).values

    def keep(self, argument: Computed) -> Computed:
        return argument
