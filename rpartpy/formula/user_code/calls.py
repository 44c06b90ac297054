"""Handing columns to Python code that is not built in, and reading what comes back.

That code gets each column as a Series of its own, indexed by position. A Series that it returns is
aligned by that index:

>>> from rpartpy.formula.nodes import Column
>>> node = python_call("dropna", [Column("x")], form="method")
>>> result = run_python_call(node, [Computed(Column("x"), np.array([np.nan, 2.0]))])
>>> result.tolist(), result_as_vector(node, result, 2).tolist()
([2.0], [nan, 2.0])
"""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...columns.values import array_of, to_plain_dtype
from ..functions.logic import COMPARISONS
from ..nodes import Call, Computed, Node, PythonCall, call, fold
from .user_function import UserFunction

ARRAY_TYPES = (np.ndarray, pd.Series, pd.DataFrame, pd.Index, pd.api.extensions.ExtensionArray)

_ROW_INDEX = "<row>"  # the name of the index, by which a result is known to be labelled by row
_CONTAINER_FORMS = ("list", "tuple", "slice")
_PANDAS_CUT_OPTIONS = {"bins", "q", "labels", "right", "include_lowest", "duplicates"}


# Building the node


def python_call(
    function: str,
    operands: Sequence[Node],
    options: Mapping[str, Node] | None = None,
    **fields: Any,
) -> PythonCall:
    """Build a `PythonCall`, in whose arguments conditions are never missing."""
    operands = [with_pandas_logic(node) for node in operands]
    options = {name: with_pandas_logic(node) for name, node in (options or {}).items()}
    return PythonCall(function, operands, options, **fields)


def with_pandas_logic(tree: Node) -> Node:
    """Rewrite a condition so that it is never missing, which is what Python code expects.

    As in pandas, a comparison with a missing value is false, except that `!=` is true.
    """

    def visit(node: Node, children: list[Node]) -> Node:
        if not isinstance(node, Call):
            return node
        if node.function == "!=":
            return call("!", missing_as_false(Call("==", node.operands, node.options)))
        if node.function in COMPARISONS:
            return missing_as_false(node)
        if node.function in ("&", "|", "!"):
            return missing_as_false(node.with_children(children))
        return node

    return fold(tree, visit) if isinstance(tree, Call) else tree


def missing_as_false(condition: Node) -> Node:
    return call("%in%", condition, table=[True])


# Running it


def run_python_call(node: PythonCall, arguments: Sequence[Computed]) -> Any:
    """Run a node on its computed children, and return whatever the code does."""
    unnamed, named = _python_arguments(node, arguments)
    match node.form:
        case "list":
            return unnamed
        case "tuple":
            return tuple(unnamed)
        case "slice":
            return slice(*unnamed)
        case "attribute":
            return getattr(unnamed[0], node.function)
        case "method":
            return getattr(unnamed[0], node.function)(*unnamed[1:], **named)

    if node.target.is_stateful:
        state = learn_transform_state(node, arguments) if node.state is None else node.state
        return _apply_transform(node.target.frozen(), state, unnamed, named)
    result = node.target.frozen(*unnamed, **named)
    if isinstance(result, pd.Series) and _is_shuffle_of_rows(result.index, unnamed):
        return result.rename_axis(_ROW_INDEX)
    return result


def _python_arguments(
    node: PythonCall, arguments: Sequence[Computed]
) -> tuple[list[Any], dict[str, Any]]:
    """Return a call's positional and keyword arguments, as Python code gets them."""
    has_owner = node.form in ("method", "attribute")
    values = [
        as_python_argument(argument, is_owner=has_owner and position == 0)
        for position, argument in enumerate(arguments)
    ]
    n_operands = len(node.operands)
    return values[:n_operands], dict(zip(node.options, values[n_operands:]))


def as_python_argument(argument: Computed, is_owner: bool = False) -> Any:
    """Convert a computed node to what Python code gets: for a vector, a Series that is a copy.

    A Series from other Python code is put back in the order of the rows, unless it `is_owner` of
    the method being called, as in `x.sort_values().cumsum()`.
    """
    node, values = argument
    if argument.is_constant:
        return values.frozen if isinstance(values, UserFunction) else values
    if isinstance(values, pd.Series):
        return values.sort_index() if _is_labelled_by_row(values) and not is_owner else values
    if isinstance(node, PythonCall) or values.ndim > 1:
        return values

    if type(values) is np.ndarray and values.dtype.kind in "fiu" and values.dtype.itemsize < 8:
        # A narrow dtype would overflow, or round differently from new data in a wider one.
        values = values.astype(np.float64 if values.dtype.kind == "f" else np.int64)
    index = pd.RangeIndex(len(values), name=_ROW_INDEX)
    return pd.Series(values, index, name=getattr(node, "name", None), copy=True)


def _is_shuffle_of_rows(index: pd.Index, arguments: Sequence[Any]) -> bool:
    """Whether an index that a function made itself holds the rows' positions, in another order."""
    if index.name is not None or index.dtype.kind != "i" or index.is_monotonic_increasing:
        return False
    columns = [argument for argument in arguments if isinstance(argument, pd.Series)]
    # A look-up such as `rates.loc[codes]` is labelled by its codes, which may look like positions.
    if any(index.equals(pd.Index(column)) for column in columns):
        return False
    return any(index.sort_values().equals(column.index) for column in columns)


# Reading its result


def is_summary(node: PythonCall, result: Any, n_rows: int) -> bool:
    """Whether a result describes the rows as a whole, as their mean or a table of counts does."""
    if node.form in _CONTAINER_FORMS or _is_labelled_by_row(result):
        return False
    if isinstance(result, np.ndarray) and result.ndim == 0:
        return True
    if isinstance(result, (*ARRAY_TYPES, list, tuple)):
        return len(result) != n_rows
    return pd.api.types.is_scalar(result) or isinstance(result, Mapping | set | frozenset)


def _is_labelled_by_row(result: Any) -> bool:
    return isinstance(result, pd.Series | pd.DataFrame) and result.index.name == _ROW_INDEX


def result_as_vector(node: PythonCall, result: Any, n_rows: int) -> Any:
    """Convert a result that is no summary to a vector, or to floats of shape (rows, columns)."""
    if node.form in _CONTAINER_FORMS or not isinstance(result, (*ARRAY_TYPES, list, tuple)):
        raise not_by_row_error(n_rows, f"a {type(result).__name__}")
    if _is_labelled_by_row(result):
        result = _align_with_rows(result, n_rows)
    if isinstance(result, list | tuple):
        result = np.fromiter(result, object)
    if result.shape[1:] == (1,):
        result = result.iloc[:, 0] if isinstance(result, pd.DataFrame) else np.ravel(result)
    if result.ndim > 2:
        raise not_by_row_error(n_rows, f"shape {result.shape}")
    if result.ndim == 2:
        return np.asarray(result, np.float64)
    return to_plain_dtype(array_of(pd.Series(result)), node.function)


def _align_with_rows(result: Any, n_rows: int) -> Any:
    """Put a Series or a frame in the order of the rows. A row that it lacks becomes missing."""
    rows = pd.RangeIndex(n_rows)
    if result.index.equals(rows):
        return result
    if not result.index.is_unique:
        raise not_by_row_error(n_rows, "a Series with a row twice")
    return result.reindex(rows)


def not_by_row_error(n_rows: int, found: str) -> ValueError:
    rule = f"give a value for each of the {n_rows} rows, from their columns"
    return ValueError(f"it must {rule}; got {found}")


# Calls that learn from the training rows: patsy's stateful transforms, and pandas' cuts


def learn_transform_state(node: PythonCall, arguments: Sequence[Computed]) -> Mapping[str, Any]:
    """Show a patsy stateful transform the training rows, and return its attributes afterwards."""
    transform = node.target.frozen()
    unnamed, named = _python_arguments(node, arguments)
    complete, _ = _drop_missing_rows(transform, unnamed)
    transform.memorize_chunk(*complete, **named)
    transform.memorize_finish()
    return vars(transform)


def _apply_transform(transform: Any, state: Any, unnamed: list[Any], named: dict[str, Any]) -> Any:
    """Give a new transform its learnt `state`, and return its result for these arguments."""
    vars(transform).update(copy.deepcopy(state))
    complete, is_kept = _drop_missing_rows(transform, unnamed)
    result = transform.transform(*complete, **named)
    if is_kept is None:
        return result
    filled = np.full((len(is_kept), *np.shape(result)[1:]), np.nan)
    filled[is_kept] = result
    return filled


def _drop_missing_rows(transform: Any, arguments: list[Any]) -> tuple[list[Any], np.ndarray | None]:
    """Drop the rows with missing values if the transform is patsy's own, which cannot take them.

    A user's transform gets every row, since it may be there to fill them in. Returns the arguments,
    and a mask of the rows kept, or None if all are.
    """
    if not type(transform).__module__.startswith("patsy."):
        return arguments, None
    is_missing = [each.isna().to_numpy() for each in arguments if isinstance(each, pd.Series)]
    if not np.any(is_missing):
        return arguments, None
    is_kept = ~np.any(is_missing, axis=0)
    return [each[is_kept] if isinstance(each, pd.Series) else each for each in arguments], is_kept


def learn_pandas_cut(node: PythonCall, arguments: Sequence[Computed]) -> Node | None:
    """Turn `pd.cut` or `pd.qcut` into the built-in `cut`, at the breaks that pandas chooses here.

    Returns None for any other call, and for one with options that the built-in lacks.
    """
    function = node.target.frozen if node.target else None
    if not (function is pd.cut or function is pd.qcut) or len(node.operands) not in (1, 2):
        return None
    column, *settings = arguments
    if not node.options.keys() <= _PANDAS_CUT_OPTIONS:
        return None
    if not all(setting.is_constant for setting in settings):
        return None
    unnamed, named = _python_arguments(node, arguments)
    binned, breaks = function(*unnamed, **named, retbins=True)
    if not isinstance(binned, pd.Series) or breaks.dtype.kind not in "fi":
        return None

    gives_codes = named.get("labels") is False
    right = bool(named.get("right", True))
    cut = call(
        "cut",
        column.node,
        breaks=breaks.tolist(),
        labels=list(range(len(breaks) - 1)) if gives_codes else binned.cat.categories.tolist(),
        include_lowest=right and bool(named.get("include_lowest", function is pd.qcut)),
        right=right,
        ordered_result=True,
    )
    return call("as.numeric", cut) if gives_codes else cut
