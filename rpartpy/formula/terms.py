"""A term that must be computed, such as log(x). A bare column needs none of this."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import pandas as pd

from ..base.checks import brief, warn
from ..columns.frames import Table
from ..columns.levels import as_factor
from ..columns.values import to_plain_dtype
from .evaluation import Evaluator, ReadsOtherRows, explained
from .functions import WITHHELD
from .independence import Trial, doubtful_parts, reads_other_rows
from .learning import Learner
from .lookups import labels_in_tree
from .nodes import (
    Call,
    Column,
    Computed,
    Node,
    PythonCall,
    call,
    columns_in,
    flatten,
    fold,
    unflatten,
)
from .vectors import FACTORS, kind


@dataclass(frozen=True, eq=False)
class Term:
    """`text` is its name. `tree` is as written until `learn` gives the term that predicts.

    That one keeps the `written` tree too, so that it can learn from other rows; a saved one does
    not. If its `trial` finds that it reads other rows, it is defined only on the training data.
    """

    text: str
    tree: Node
    written: Node | None = None
    trial: Trial | bool = False
    labels: frozenset[Any] = frozenset()  # of the tables that its Python code learnt from the rows
    tells_of_excluded_rows: bool = False  # by labels that it cannot do without

    def __reduce__(self) -> Any:
        written = self.written and flatten(self.written)
        notes = self.reads_other_rows, self.labels, self.tells_of_excluded_rows
        return _unpickle, (self.text, flatten(self.tree), written, *notes)

    @property
    def reads_other_rows(self) -> bool:
        return bool(self.trial)

    @cached_property
    def columns(self) -> list[str]:
        return columns_in(self.tree)

    @property
    def function(self) -> str | None:
        """The name of the language's function that gives this term its value, if one does."""
        return self.tree.function if isinstance(self.tree, Call) else None

    def learn(self, table: Table) -> tuple["Term", Any]:
        """The term as it is learnt from these rows, and its values on them."""
        written = self.written or self.tree
        columns = read_columns(table, columns_in(written) if self.written else self.columns)
        learner = Learner(columns, table.length)
        with explained(f"formula: {self.text}"):
            tree, values = learner.compute(written)
        tree, trial = _made_independent(tree, doubtful_parts(tree, learner), columns)
        labels = learner.labels and learner.labels & labels_in_tree(tree)
        term = Term(self.text, tree, written, trial, frozenset(labels))
        return term, term._settle(values)

    def evaluate(self, table: Table, is_training: bool = False, is_quiet: bool = False) -> Any:
        """A value for each row. Unless `is_training`, each depends on its own row alone."""
        if is_training and self.function == WITHHELD:
            raise ValueError(
                f"the term {self.text} cannot be computed again: no split mentions it, so the "
                "table that it learnt was not saved. Fit the model again."
            )
        columns = read_columns(table, self.columns)
        evaluator = Evaluator(columns, table.length, is_training)
        try:
            if self.reads_other_rows and not is_training:
                raise ReadsOtherRows
            with explained(f"formula: {self.text}"):
                values = evaluator.compute(self.tree).values
            # New rows may show what the training rows did not.
            doubtful = [] if is_training else doubtful_parts(self.tree, evaluator)
            if any(reads_other_rows(*part, columns) for part in doubtful):
                raise ReadsOtherRows
        except ReadsOtherRows:
            raise ValueError(
                f"the term {self.text} cannot be computed for new rows, because a row's value "
                "depends on the other rows, or on chance. Make it a column of data, and fit again."
            ) from None
        if evaluator.unseen and not is_quiet:
            levels = brief(list(dict.fromkeys(evaluator.unseen)))
            warn(f"levels that the fit never saw count as missing: {self.text!r} meets {levels}")
        return self._settle(values)

    def _settle(self, values: Any) -> Any:
        """Text that the formula itself made is meant as levels, even if it looks like numbers."""
        is_made = self.function in ("ifelse", "as.character") and kind(values) == "text"
        return as_factor(values) if is_made else values


def _unpickle(text: str, tree: Sequence[Node], written: Any, *notes: Any) -> Term:
    return Term(text, unflatten(tree), written and unflatten(written), *notes)


def read_columns(table: Table, names: Sequence[str]) -> dict[str, Any]:
    return {name: to_plain_dtype(table[name], name) for name in names}


def _made_independent(
    tree: Node, doubtful: Sequence[Computed], columns: Mapping[str, Any]
) -> tuple[Node, Trial | bool]:
    """The tree, remembering any levels that its Python code needs, and whether it reads other rows.

    New data need not declare a factor's levels. So those of ordered factors are restored before
    the code sees them, and if the trial fails without, those of the other factors too.
    """
    if not any(kind(column) in FACTORS for column in columns.values()):
        return tree, Trial(doubtful, columns) if doubtful else False
    for kinds in (["ordered"], FACTORS):
        restore = partial(_with_levels, columns=columns, kinds=kinds)
        if not any(reads_other_rows(restore(n), values, columns, True) for n, values in doubtful):
            return restore(tree), False
    return tree, True


def _with_levels(tree: Node, columns: Mapping[str, Any], kinds: Collection[str]) -> Node:
    def restore(node: Node) -> Node:
        if not isinstance(node, Column) or node.kind not in kinds:
            return node
        column: pd.Categorical = columns[node.name]
        return call("with_levels", node, levels=column.categories.tolist(), ordered=column.ordered)

    def visit(node: Node, children: list[Node]) -> Node:
        if isinstance(node, PythonCall):
            return node.with_children([*map(restore, children)])
        return node.with_children(children) if isinstance(node, Call) else node

    return fold(tree, visit)
