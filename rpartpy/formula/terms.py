"""A term of a formula that must be computed, such as `log(x)`. A bare column needs none of this.

>>> import pandas as pd
>>> from rpartpy.formula.nodes import call
>>> written = Term("center(x)", call("center", Column("x")))
>>> term, values = written.learn(Table(pd.DataFrame({"x": [1.0, 2.0, 6.0]}), "data"))
>>> values.tolist()
[-2.0, -1.0, 3.0]
>>> term.evaluate(Table(pd.DataFrame({"x": [10.0]}), "newdata")).tolist()
[7.0]
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..base.checks import brief, warn
from ..columns.frames import Table
from ..columns.levels import as_factor
from ..columns.values import to_plain_dtype
from .evaluation import Evaluator, ReadsOtherRows, explain_errors
from .functions import WITHHELD
from .learning import Learner
from .nodes import Call, Column, Node, columns_in, flatten, unflatten
from .user_code.independence import (
    RowIndependenceCheck,
    make_independent,
    reads_other_rows,
    subtrees_to_check,
)
from .user_code.labels import labels_in_tree
from .user_code.stability import StabilityCheck
from .vectors import vector_kind

_FACTOR_CONVERSIONS = ("factor", "as.factor", "relevel")


@dataclass(frozen=True, eq=False)
class Term:
    """An expression in a formula. The parser gives it as written, and `learn` gives it learnt.

    Attributes
    ----------
    text
        What the user typed, which is also the term's name.
    tree
        The written tree, or once learnt, the tree that predicts.
    written
        The written tree of a learnt term, so that it can learn again from other rows, as in each
        fold of `cross_predict`. A saved model does not keep it.
    independence
        Finds out whether the term's Python code reads other rows.
    labels
        The texts and categories in the tables that its Python code learnt from the rows.
    needs_excluded_levels
        Whether it cannot do without labels that only excluded rows have, and so may not be saved.
    stability
        Finds out whether a user's function has changed since the fit. None if there is no check.
    """

    text: str
    tree: Node
    written: Node | None = None
    independence: RowIndependenceCheck = field(default_factory=RowIndependenceCheck)
    labels: frozenset[Any] = frozenset()
    needs_excluded_levels: bool = False
    stability: StabilityCheck | None = None

    def __reduce__(self) -> Any:
        # This serves worker processes; a pickled model holds the saved state instead. The trees
        # are flattened because pickle recurses, and a long sum is deep. `stability` is left behind.
        written = None if self.written is None else flatten(self.written)
        others = (self.independence, self.labels, self.needs_excluded_levels)
        return _unpickle_term, (self.text, flatten(self.tree), written, *others)

    @property
    def reads_other_rows(self) -> bool:
        """Whether a row's value depends on other rows, so that new rows cannot be predicted.

        The first use may call the user's code several times.
        """
        return self.independence.finds_dependence()

    @cached_property
    def columns(self) -> list[str]:
        return columns_in(self.tree)

    @property
    def function(self) -> str | None:
        """The name of the built-in function at the root of the tree, if one is there."""
        return self.tree.function if isinstance(self.tree, Call) else None

    def learn(self, table: Table) -> tuple["Term", Any]:
        """Return the term as it is learnt from these rows, and its values on them."""
        written = self.written or self.tree
        columns = read_columns(table, columns_in(written))
        learner = Learner(columns, table.length)
        with explain_errors(f"formula: {self.text}"):
            tree, values = learner.compute(written)
        stability = StabilityCheck.from_training_rows(tree, learner)
        tree, independence = make_independent(tree, subtrees_to_check(tree, learner), columns)
        labels: frozenset[Any] = frozenset()
        if learner.labels:
            labels = frozenset(learner.labels & labels_in_tree(tree))
        term = Term(self.text, tree, written, independence, labels, stability=stability)
        return term, term._text_as_factor(values)

    def evaluate(self, table: Table, is_training: bool = False, is_quiet: bool = False) -> Any:
        """Return a learnt term's value for each row.

        A term that reads other rows is refused, unless the table `is_training` data again. Levels
        that the fit never saw are warned of, unless `is_quiet`.
        """
        if is_training and self.function == WITHHELD:
            raise ValueError(
                f"the term {self.text} cannot be computed again: no split mentions it, so the "
                "table that it learnt was not saved. Fit the model again."
            )
        evaluator = Evaluator(read_columns(table, self.columns), table.length, is_training)
        try:
            values = self._compute(evaluator)
        except ReadsOtherRows:
            raise ValueError(
                f"the term {self.text} cannot be computed for new rows, because a row's value "
                "depends on the other rows, or on chance. Make it a column of data, and fit again."
            ) from None
        if evaluator.unseen_levels and not is_quiet:
            levels = brief(list(dict.fromkeys(evaluator.unseen_levels)))
            warn(f"levels that the fit never saw count as missing: {self.text!r} meets {levels}")
        return self._text_as_factor(values)

    def require_unchanged(self) -> None:
        """Raise if a user's function no longer gives the values that it gave in the fit."""
        if self.stability is None:
            return
        with explain_errors(f"formula: {self.text}"):
            # A term that reads other rows would differ on a sample in any case.
            has_changed = not self.reads_other_rows and self.stability.finds_change()
        if has_changed:
            raise ValueError(
                f"the term {self.text} no longer gives the values that it gave in the fit: its "
                "function has changed, or a setting that the function reads. Restore it, or fit "
                "the model again."
            )

    def _compute(self, evaluator: Evaluator) -> Any:
        """Return the tree's values. Raise `ReadsOtherRows` if new rows depend on one another."""
        self.require_unchanged()
        are_new_rows = not evaluator.is_training
        if are_new_rows and self.reads_other_rows:
            raise ReadsOtherRows
        with explain_errors(f"formula: {self.text}"):
            values = evaluator.compute(self.tree).values
        if are_new_rows:
            # They may show a dependence that the training rows did not.
            for subtree in subtrees_to_check(self.tree, evaluator):
                if reads_other_rows(subtree, evaluator.columns):
                    raise ReadsOtherRows
        return values

    def _text_as_factor(self, values: Any) -> Any:
        """Make a factor of text that the formula itself made, even if it looks like numbers."""
        if self.function in ("ifelse", "as.character") and vector_kind(values) == "text":
            return as_factor(values)
        return values


def _unpickle_term(
    text: str, tree: Sequence[Node], written: Sequence[Node] | None, *others: Any
) -> Term:
    return Term(text, unflatten(tree), None if written is None else unflatten(written), *others)


def read_columns(table: Table, names: Sequence[str]) -> Mapping[str, Any]:
    """Return the named columns as vectors."""
    return {name: to_plain_dtype(table[name], name) for name in names}


Source = str | Term
"""Where a response, a predictor or an offset comes from: a column's name, or a term to compute."""


def name_of(source: Source) -> str:
    return source if isinstance(source, str) else source.text


def bare_name_of(source: Source) -> str:
    """Return a source's name, but only the column's for a term such as `factor(cyl)`."""
    if isinstance(source, Term) and source.function in _FACTOR_CONVERSIONS:
        node = source.tree
        while isinstance(node, Call) and node.function in (*_FACTOR_CONVERSIONS, "level_code"):
            node = node.operands[0]
        if isinstance(node, Column):
            return node.name
    return name_of(source)


def columns_of(source: Source) -> list[str]:
    """Return the names of the columns that a source reads."""
    return [source] if isinstance(source, str) else source.columns
