"""Testing whether Python code in a term gives each row a value from that row alone.

A term such as `x.rank()` does not, and so would predict a row differently in different company.
Reading the code cannot tell, so it is run again: on a sample of the rows in reverse, on single
rows, and beside made-up rows. If any row's value changes, the code reads other rows.

>>> from rpartpy.formula.user_code.calls import python_call
>>> columns = {"x": np.array([5.0, -7.0, 6.0])}
>>> for method in ("abs", "rank"):
...     tree = python_call(method, [Column("x")], form="method")
...     print(method, reads_other_rows(Evaluator(columns, 3).compute(tree), columns))
abs False
rank True
"""

import math
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ...columns.levels import parse_cell
from ...columns.values import array_of, as_floats, kind_of, to_plain_dtype
from ..evaluation import Evaluator
from ..nodes import (
    Column,
    Computed,
    Constant,
    Node,
    PythonCall,
    call,
    children_of,
    columns_in,
    fold,
    walk,
    with_children,
)
from ..vectors import FACTOR_KINDS, list_of, vector_kind

_SAMPLE_SIZE = 64
_MOST_SINGLE_ROWS = 16
_MOST_MADE_UP_MISSING = 4
_TOLERANCE = 1e-9
_LAST_BITS = 1e-14
_ELEMENTWISE_METHODS = {"dt", "abs", "round", "clip", "between", "isin", "isna", "notna"}

Columns = Mapping[str, Any]


class RowIndependenceCheck:
    """A test, on the training rows, of whether any of a term's `subtrees` reads other rows.

    It calls the user's code many times, so it waits until the answer is needed, to predict or to
    save. Until then it holds copies of the `columns`. With no subtrees, it gives `answer`.
    """

    def __init__(
        self,
        subtrees: Sequence[Computed] = (),
        columns: Columns | None = None,
        answer: bool = False,
    ) -> None:
        self._answer = answer
        self._pending = []
        if subtrees and columns:
            copies = {name: column.copy() for name, column in columns.items()}
            self._pending = [(Computed(node, values.copy()), copies) for node, values in subtrees]

    def __reduce__(self) -> Any:
        return RowIndependenceCheck, ((), None, self.finds_dependence())

    def finds_dependence(self) -> bool:
        """Return whether the term reads other rows, running the test if it has not been run."""
        if pending := self._pending:
            self._answer = any(_reads_other_training_rows(*each) for each in pending)
            self._pending = []
        return self._answer


def _reads_other_training_rows(in_fit: Computed, columns: Columns) -> bool:
    if not reads_other_rows(in_fit, columns, is_training=True):
        return False
    # The values may differ only because the code has changed since the fit. That is for
    # `StabilityCheck` to report, so the test is repeated with the values that the code gives now.
    now = Evaluator(columns, len(in_fit.values), is_training=True).compute(in_fit.node)
    return reads_other_rows(Computed(in_fit.node, now.values), columns, is_training=True)


def subtrees_to_check(tree: Node, evaluator: Evaluator) -> list[Computed]:
    """Return the Python calls in a computed tree that gave a column, and might read other rows."""
    return [
        Computed(node, evaluator.python_vectors[node])
        for node in walk(tree)
        if node in evaluator.python_vectors and not all(map(_is_elementwise, walk(node)))
    ]


def _is_elementwise(node: Node) -> bool:
    """Whether a node is built in, or is one of the common calls known to treat each row alone."""
    if not isinstance(node, PythonCall):
        return True
    if node.form == "function":
        function = node.target.frozen
        is_ufunc = isinstance(function, np.ufunc) and function.signature is None
        return is_ufunc or (function is np.where and len(node.operands) == 3)
    if node.form not in ("method", "attribute"):
        return False
    owner, *arguments = children_of(node)
    is_of_dates = isinstance(owner, PythonCall) and owner.function == "dt"
    is_known = is_of_dates or node.function in _ELEMENTWISE_METHODS
    return is_known and all(isinstance(argument, Constant) for argument in arguments)


def make_independent(
    tree: Node, subtrees: Sequence[Computed], columns: Columns
) -> tuple[Node, RowIndependenceCheck]:
    """Make a learnt tree remember the levels that its Python code needs. Returns it and its check.

    Code such as `f.cat.codes` depends on a factor's levels, which new data need not declare. So
    ordered factors always get their levels back before the code sees them. The other factors do
    only if the code is not independent without, since a model should name as few levels as it can.
    """
    if not any(vector_kind(column) in FACTOR_KINDS for column in columns.values()):
        return tree, RowIndependenceCheck(subtrees, columns)
    for kinds in (["ordered"], FACTOR_KINDS):
        restored = [
            Computed(_with_levels(node, columns, kinds), values) for node, values in subtrees
        ]
        if not any(reads_other_rows(subtree, columns, is_training=True) for subtree in restored):
            return _with_levels(tree, columns, kinds), RowIndependenceCheck(answer=False)
    return tree, RowIndependenceCheck(answer=True)


def _with_levels(tree: Node, columns: Columns, kinds: Collection[str]) -> Node:
    """Wrap in `with_levels` each column of these `kinds` that is passed to Python code."""

    def restore(node: Node) -> Node:
        if not isinstance(node, Column) or node.kind not in kinds:
            return node
        factor = columns[node.name]
        return call("with_levels", node, levels=factor.categories.tolist(), ordered=factor.ordered)

    def visit(node: Node, children: list[Node]) -> Node:
        if isinstance(node, PythonCall):
            children = [restore(child) for child in children]
        return with_children(node, children)

    return fold(tree, visit)


def reads_other_rows(computed: Computed, columns: Columns, is_training: bool = False) -> bool:
    """Test whether a tree, `computed` on all the rows of `columns`, depends on the other rows.

    On the training rows, it also tests that the tree does not depend on the codes of a factor.
    """
    n_rows = len(computed.values)
    if n_rows == 0:
        return False
    columns = {name: columns[name] for name in columns_in(computed.node)}
    extreme_rows = _extreme_rows([computed.values, *columns.values()])
    if is_training:
        columns = {name: _with_other_codes(column) for name, column in columns.items()}

    if n_rows > 1:
        # It is short of a row, so that code which uses the number of rows meets another number.
        sample = _with_spaced_rows(extreme_rows, n_rows)[::-1][: n_rows - 1]
        try:
            if _differs_on(sample, computed, columns):
                return True
        except Exception:
            return True
        if _differs_on_any_single(extreme_rows, computed, columns):
            return True
    return _differs_among_made_up_rows(extreme_rows[0], computed, columns)


def _with_other_codes(column: Any) -> Any:
    """Return an unordered factor as other data might declare it, with its levels reversed."""
    if vector_kind(column) != "factor":
        return column
    return column.reorder_categories(column.categories[::-1])


def _extreme_rows(vectors: Sequence[Any]) -> list[int]:
    """Return a few rows that a summary would treat unlike the rest, and the last row.

    For each vector, these are the greatest and the least value, or the commonest and the rarest
    level, and a missing value.
    """
    rows = []
    for vector in vectors:
        if vector.ndim > 1:
            vector = vector[:, 0]
        is_missing = np.asarray(pd.isna(vector))
        if not is_missing.all():
            if kind_of(vector) in ("text", "factor"):
                codes = pd.factorize(vector)[0] + 1  # 0 is for a missing value.
                sizes = np.where(is_missing, np.nan, np.bincount(codes)[codes])
            else:
                sizes = as_floats(vector)
            rows += [int(np.nanargmax(sizes)), int(np.nanargmin(sizes))]
        if is_missing.any():
            rows.append(int(np.flatnonzero(is_missing)[-1]))
    rows.append(len(vectors[0]) - 1)
    return list(dict.fromkeys(rows))[:_MOST_SINGLE_ROWS]


def _with_spaced_rows(rows: Sequence[int], n_rows: int) -> np.ndarray:
    """Return these rows and some evenly spaced ones, in order."""
    return np.union1d(rows, np.linspace(0, n_rows - 1, _SAMPLE_SIZE).astype(int))


def choose_sample_rows(vectors: Sequence[Any]) -> np.ndarray:
    """Return a few dozen rows that stand for these vectors: the extremes, and some of the rest."""
    return _with_spaced_rows(_extreme_rows(vectors), len(vectors[0]))


def _differs_on(rows: Any, computed: Computed, columns: Columns) -> bool:
    """Whether these rows get other values when they are computed without the rest."""
    chosen = {name: column[rows] for name, column in columns.items()}
    values = Evaluator(chosen, len(rows)).compute(computed.node).values
    return not values_agree(values, computed.values[rows], finite_range(computed.values))


def _differs_on_any_single(rows: Sequence[int], computed: Computed, columns: Columns) -> bool:
    for row in rows:
        with suppress(Exception):  # Code that cannot take a row alone will say so in predicting.
            if _differs_on([row], computed, columns):
                return True
    return False


def _differs_among_made_up_rows(row: int, computed: Computed, columns: Columns) -> bool:
    """Whether values change among altered copies of one row. The real rows may be too alike.

    Row 0 of the copies has other numbers, and rows 1 and 2 are unaltered. Each later row lacks one
    column's value, which shows up code that fills in missing values from the other rows.
    """
    n_complete = 3
    n_rows = n_complete + min(len(columns), _MOST_MADE_UP_MISSING)
    copies = {name: _altered_copies(column, row, n_rows) for name, column in columns.items()}

    # Code that refuses made-up rows shows nothing either way.
    with suppress(Exception):
        complete = {name: _with_missing(each[:n_complete], None) for name, each in copies.items()}
        values = Evaluator(complete, n_complete).compute(computed.node).values
        if not values_agree(values[[1, 2]], computed.values[[row, row]]):
            return True
    with suppress(Exception):
        incomplete = {
            name: _with_missing(column, missing_row)
            for missing_row, (name, column) in enumerate(copies.items(), n_complete)
        }
        values = Evaluator(incomplete, n_rows).compute(computed.node).values
        together = Computed(computed.node, values)
        return _differs_on_any_single(range(n_complete, n_rows), together, incomplete)
    return False


def _altered_copies(column: Any, row: int, n_copies: int) -> Any:
    """Repeat one row's value. If it is a number, change the first copy."""
    copies = pd.Series(column[[row] * n_copies])
    if vector_kind(column) == "number":
        if column.dtype.kind == "f":
            copies = copies.astype(np.float64)
        copies = copies.mask(copies.index == 0, 2 * copies + 1)
    return array_of(copies)


def _with_missing(column: Any, row: int | None) -> Any:
    """Return a column as a vector whose value in `row`, if it has that row, is missing."""
    series = pd.Series(column)
    return to_plain_dtype(array_of(series.mask(series.index == row)), "x")


def finite_range(values: Any) -> float:
    """Return the range of the finite values, or 0 if they are not floats."""
    if not isinstance(values, np.ndarray) or values.dtype.kind != "f":
        return 0.0
    finite = values[np.isfinite(values)]
    return float(finite.max()) - float(finite.min()) if finite.size else 0.0


def values_agree(found: Any, expected: Any, value_range: float = 0.0) -> bool:
    """Whether two vectors differ only by rounding. `value_range` is the term's, if it is known."""
    if found.shape != expected.shape:
        return False
    pairs = zip(list_of(found.ravel()), list_of(expected.ravel()))
    return all(_is_same_value(first, second, value_range) for first, second in pairs)


def _is_same_value(first: Any, second: Any, value_range: float) -> bool:
    # Text is compared as a number if it spells one, as a missing value in another row can change a
    # column's dtype, and with it "3" to "3.0".
    a = parse_cell(first) if isinstance(first, str) else first
    b = parse_cell(second) if isinstance(second, str) else second
    if not (isinstance(a, int | float) and isinstance(b, int | float)):
        return bool(first == second)
    if math.isnan(a) and math.isnan(b):
        return True
    if not math.isclose(a, b, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE**2):
        return False
    if not value_range:
        return True
    # A term may be tiny, or vary little about a huge constant, so its range is the finer scale.
    return math.isclose(a, b, rel_tol=_LAST_BITS, abs_tol=_TOLERANCE * value_range)
