"""Finding out whether Python code in a term gives each row a value from that row alone.

No reading of the code could tell, so it is tried: on a sample of the rows in reverse, on single
rows, and beside made-up rows. The rows tried singly are those that summaries treat differently:
the extremes, the gaps and the rarest levels.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ..columns.levels import parse_cell
from ..columns.values import array_of, as_floats, kind_of, to_plain_dtype
from .evaluation import Evaluator
from .nodes import Computed, Constant, Node, PythonCall, children_of, columns_in, walk
from .vectors import kind, list_of

_SAMPLE = 64
_MOST_SINGLE_ROWS = 16
_MOST_GAPS = 4
_ROUNDING, _LAST_BITS = 1e-9, 1e-14
_METHODS_BY_VALUE = {"dt", "abs", "round", "clip", "between", "isin", "isna", "notna"}

Columns = Mapping[str, Any]


class Trial:
    """True if any of these parts reads other training rows.

    It calls the code many times, so it waits until the answer is needed, to predict or to save.
    """

    def __init__(self, parts: Sequence[Computed], columns: Columns) -> None:
        copies = {name: column.copy() for name, column in columns.items()}
        self._pending = [(node, values.copy(), copies) for node, values in parts]
        self._answer = False

    def __bool__(self) -> bool:
        if pending := self._pending:
            self._answer = any(reads_other_rows(*each, is_training=True) for each in pending)
            self._pending = []
        return self._answer


def doubtful_parts(tree: Node, evaluator: Evaluator) -> list[Computed]:
    """The parts of a computed tree whose values came from Python code of unknown habits."""
    return [
        Computed(part, evaluator.returned[part])
        for part in (walk(tree) if evaluator.returned else ())
        if part in evaluator.returned
        and any(isinstance(node, PythonCall) and not _works_by_value(node) for node in walk(part))
    ]


def _works_by_value(node: PythonCall) -> bool:
    """Whether it is one of the common calls that are known to, and so need no trial."""
    if node.form == "function":
        function = node.target.frozen
        is_ufunc = isinstance(function, np.ufunc) and function.signature is None
        return is_ufunc or (function is np.where and len(node.operands) == 3)
    if node.form not in ("method", "attribute"):
        return False
    owner, *arguments = children_of(node)
    is_of_dates = isinstance(owner, PythonCall) and owner.function == "dt"
    is_known = is_of_dates or node.function in _METHODS_BY_VALUE
    return is_known and all(isinstance(argument, Constant) for argument in arguments)


def reads_other_rows(tree: Node, values: Any, columns: Columns, is_training: bool = False) -> bool:
    """`values` are those that the tree gave on all the rows of `columns`."""
    count, columns = len(values), {name: columns[name] for name in columns_in(tree)}
    if not count:
        return False
    telling = _telling_rows([values, *columns.values()])
    if is_training:
        columns = {name: _redeclared(column) for name, column in columns.items()}
    if count > 1:
        sample = np.union1d(telling, np.linspace(0, count - 1, _SAMPLE).astype(int))[::-1]
        try:
            # Code that is tied to the number of rows must meet another number.
            if _differs(tree, columns, values, sample[: count - 1]):
                return True
        except Exception:
            return True
        if _differs_singly(tree, columns, values, telling):
            return True
    return _heeds_strangers(tree, columns, values, telling[0])


def _redeclared(column: Any) -> Any:
    """A factor as other data might declare it: with other codes for the same levels."""
    if kind(column) != "factor":
        return column
    return column.reorder_categories(column.categories[::-1])


def _telling_rows(vectors: Sequence[Any]) -> list[int]:
    rows = []
    for vector in vectors:
        vector = vector[:, 0] if vector.ndim > 1 else vector
        is_missing = np.asarray(pd.isna(vector))
        if not is_missing.all():
            if kind_of(vector) in ("text", "factor"):
                codes = pd.factorize(vector)[0]
                sizes = np.where(is_missing, np.nan, np.bincount(codes + 1)[codes + 1])
            else:
                sizes = as_floats(vector)
            rows += [np.nanargmax(sizes), np.nanargmin(sizes)]
        rows += np.flatnonzero(is_missing)[-1:].tolist()
    return list(dict.fromkeys([*map(int, rows), len(vectors[0]) - 1]))[:_MOST_SINGLE_ROWS]


def _differs(tree: Node, columns: Columns, values: Any, rows: Any) -> bool:
    some = {name: column[rows] for name, column in columns.items()}
    return not agree(Evaluator(some, len(rows)).compute(tree).values, values[rows], _spread(values))


def _differs_singly(tree: Node, columns: Columns, values: Any, rows: Sequence[int]) -> bool:
    for row in rows:
        with suppress(Exception):  # Code that cannot take this row alone will say so itself.
            if _differs(tree, columns, values, [row]):
                return True
    return False


def _heeds_strangers(tree: Node, columns: Columns, values: Any, row: int) -> bool:
    """Put a row among altered copies of itself, some with gaps that the real rows may all lack."""
    gaps = range(3, 3 + min(len(columns), _MOST_GAPS))
    batch = {}
    for gap, (name, column) in enumerate(columns.items(), gaps.start):
        copies = pd.Series(column[[row] * gaps.stop])
        if kind(column) == "number":
            copies = copies.astype(np.float64) if column.dtype.kind == "f" else copies
            copies = copies.mask(copies.index == 0, 2 * copies + 1)
        batch[name] = array_of(copies), gap
    for count in (gaps.start, gaps.stop):  # Without the gaps too, in case the code refuses them.
        with suppress(Exception):
            some = {name: _with_gap(copies[:count], gap) for name, (copies, gap) in batch.items()}
            together = Evaluator(some, count).compute(tree).values
            if count == gaps.start and not agree(together[[1, 2]], values[[row, row]]):
                return True
            if count == gaps.stop and _differs_singly(tree, some, together, gaps):
                return True
    return False


def _with_gap(column: Any, at: int) -> Any:
    series = pd.Series(column)
    return to_plain_dtype(array_of(series.mask(series.index == at)), "x")


def _spread(values: Any) -> float:
    """The range of the finite values, or 0 if they are not floats."""
    if not isinstance(values, np.ndarray) or values.dtype.kind != "f":
        return 0.0
    finite = values[np.isfinite(values)]
    return float(finite.max()) - float(finite.min()) if finite.size else 0.0


def agree(found: Any, expected: Any, spread: float = 0.0) -> bool:
    """Whether they differ only by rounding, in a term whose values have this spread if known."""
    if found.shape != expected.shape:
        return False
    pairs = zip(list_of(found.ravel()), list_of(expected.ravel()))
    return all(_is_same(pair, spread) for pair in pairs)


def _is_same(pair: tuple[Any, Any], spread: float) -> bool:
    """Up to rounding, and to the dtype, which a gap in another row changes from 3 to 3.0."""
    numbers = [parse_cell(each) if isinstance(each, str) else each for each in pair]
    if not all(isinstance(each, int | float) for each in numbers):
        return bool(pair[0] == pair[1])
    first, second = map(float, numbers)  # type: ignore[arg-type]
    is_close = math.isclose(first, second, rel_tol=_ROUNDING, abs_tol=_ROUNDING**2)
    if spread:  # A term may be tiny, or vary little about a huge constant.
        is_close &= math.isclose(first, second, rel_tol=_LAST_BITS, abs_tol=_ROUNDING * spread)
    return is_close or (math.isnan(first) and math.isnan(second))
