"""Handing columns to Python code that is not the language's, and reading what comes back.

That code gets each column as a Series of its own, indexed by position.
"""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..columns.values import array_of, to_plain_dtype
from .functions.logic import COMPARISONS
from .namespace import Borrowed
from .nodes import Call, Computed, Node, PythonCall, call, fold

_POSITIONS = "<row>"  # The index's name, by which a result is known to be labelled by our rows.
ARRAYS = (np.ndarray, pd.Series, pd.DataFrame, pd.Index, pd.api.extensions.ExtensionArray)
_MAKERS = {"list": list, "tuple": tuple, "slice": lambda bounds: slice(*bounds)}


def python_call(
    function: str, operands: Sequence[Node], options: Mapping[str, Node] | None = None, **how: Any
) -> PythonCall:
    named = {name: as_in_pandas(node) for name, node in (options or {}).items()}
    return PythonCall(function, [*map(as_in_pandas, operands)], named, **how)


def as_in_pandas(tree: Node) -> Node:
    """A condition as Python code expects it: a comparison with a missing value is false."""

    def visit(node: Node, children: list[Node]) -> Node:
        if not isinstance(node, Call) or node.function not in ("&", "|", "!", *COMPARISONS):
            return node
        if node.function == "!=":
            return call("!", is_true(Call("==", node.operands, node.options)))
        return is_true(node if node.function in COMPARISONS else node.with_children(children))

    return fold(tree, visit) if isinstance(tree, Call) else tree


def is_true(condition: Node) -> Node:
    return call("%in%", condition, table=[True])


def as_argument(part: Computed, is_owner: bool = False) -> Any:
    """`is_owner` is for the object whose method is called, which must come as it was made."""
    node, values = part
    if part.is_constant:
        return values.frozen if isinstance(values, Borrowed) else values
    if isinstance(node, PythonCall) or isinstance(values, pd.Series):
        is_shuffled = isinstance(values, pd.Series) and values.index.name == _POSITIONS
        return values.sort_index() if is_shuffled and not is_owner else values
    if values.ndim > 1:
        return values
    if type(values) is np.ndarray and values.dtype.kind in "fiu" and values.dtype.itemsize < 8:
        values = values.astype(np.float64 if values.dtype.kind == "f" else np.int64)
    index = pd.RangeIndex(len(values), name=_POSITIONS)
    return pd.Series(values, index, name=getattr(node, "name", None), copy=True)


def arguments_of(node: PythonCall, parts: Sequence[Computed]) -> tuple[list[Any], dict[str, Any]]:
    has_owner = node.form in ("method", "attribute")
    values = [as_argument(part, has_owner and not at) for at, part in enumerate(parts)]
    count = len(node.operands)
    return values[:count], dict(zip(node.options, values[count:]))


def run(node: PythonCall, parts: Sequence[Computed]) -> Any:
    unnamed, named = arguments_of(node, parts)
    if node.form in _MAKERS:
        return _MAKERS[node.form](unnamed)  # type: ignore[operator]
    if node.form == "attribute":
        return getattr(unnamed[0], node.function)
    if node.form == "method":
        return getattr(unnamed[0], node.function)(*unnamed[1:], **named)
    if node.target.is_stateful:
        state = learn_state(node, parts) if node.state is None else node.state
        return _transform(node.target.frozen(), state, unnamed, named)
    result = node.target.frozen(*unnamed, **named)
    if isinstance(result, pd.Series) and _is_permuted(result.index, unnamed):
        return result.rename_axis(_POSITIONS)
    return result


def _is_permuted(index: pd.Index, arguments: Sequence[Any]) -> bool:
    """Whether an index of the function's own making holds our positions, in another order.

    A lookup such as `rates.loc[codes]` is labelled by its codes, which may look like positions.
    """
    columns = [each for each in arguments if isinstance(each, pd.Series)]
    if index.name is not None or index.dtype.kind != "i" or index.is_monotonic_increasing:
        return False
    is_lookup = any(index.equals(pd.Index(column)) for column in columns)
    return not is_lookup and any(index.sort_values().equals(each.index) for each in columns)


def learn_state(node: PythonCall, parts: Sequence[Computed]) -> Mapping[str, Any]:
    """Show a patsy stateful transform the training rows, and keep what it then holds."""
    transform = node.target.frozen()
    unnamed, named = arguments_of(node, parts)
    transform.memorize_chunk(*_without_gaps(transform, unnamed)[0], **named)
    transform.memorize_finish()
    return vars(transform)


def _transform(transform: Any, state: Any, unnamed: list[Any], named: dict[str, Any]) -> Any:
    vars(transform).update(copy.deepcopy(state))
    complete, is_kept = _without_gaps(transform, unnamed)
    result = transform.transform(*complete, **named)
    if is_kept is None:
        return result
    filled = np.full((len(is_kept), *np.shape(result)[1:]), np.nan)
    filled[is_kept] = result
    return filled


def _without_gaps(transform: Any, arguments: list[Any]) -> tuple[list[Any], np.ndarray | None]:
    """patsy's own transforms cannot take a missing value. The caller's may be there to fill it."""
    gaps = [each.isna().to_numpy() for each in arguments if isinstance(each, pd.Series)]
    if not type(transform).__module__.startswith("patsy.") or not np.any(gaps):
        return arguments, None
    is_kept = ~np.any(gaps, axis=0)
    return [each[is_kept] if isinstance(each, pd.Series) else each for each in arguments], is_kept


def learn_bins(node: PythonCall, parts: Sequence[Computed]) -> Node | None:
    """A plain call of pandas' `cut` or `qcut`, as our `cut` at the edges that pandas chose."""
    function = node.target and node.target.frozen
    if not (function is pd.cut or function is pd.qcut) or len(node.operands) not in (1, 2):
        return None
    unnamed, named = arguments_of(node, parts)
    is_plain = named.keys() <= {"bins", "q", "labels", "right", "include_lowest", "duplicates"}
    if not (is_plain and all(part.is_constant for part in parts[1:])):
        return None
    binned, edges = function(*unnamed, **named, retbins=True)
    if not isinstance(binned, pd.Series) or edges.dtype.kind not in "fi":
        return None
    is_coded, right = named.get("labels") is False, bool(named.get("right", True))
    cut = call(
        "cut",
        parts[0].node,
        breaks=edges.tolist(),
        labels=list(range(len(edges) - 1)) if is_coded else binned.cat.categories.tolist(),
        include_lowest=right and bool(named.get("include_lowest", function is pd.qcut)),
        right=right,
        ordered_result=True,
    )
    return call("as.numeric", cut) if is_coded else cut


def is_summary(node: PythonCall, result: Any, length: int) -> bool:
    """Whether a result is data about the rows as a whole, such as their mean or their counts."""
    if node.form in _MAKERS or _is_labelled_by_row(result):
        return False
    if isinstance(result, np.ndarray) and not result.ndim:
        return True
    if isinstance(result, (*ARRAYS, list, tuple)):
        return len(result) != length
    return pd.api.types.is_scalar(result) or isinstance(result, Mapping | set | frozenset)


def _is_labelled_by_row(result: Any) -> bool:
    return isinstance(result, pd.Series | pd.DataFrame) and result.index.name == _POSITIONS


def as_vector(node: PythonCall, result: Any, length: int) -> Any:
    """A result that is no summary, as a value for each row."""
    if node.form in _MAKERS or not isinstance(result, (*ARRAYS, list, tuple)):
        raise not_by_row(length, f"a {type(result).__name__}")
    if _is_labelled_by_row(result):
        result = _aligned(result, length)
    if isinstance(result, list | tuple):
        result = np.fromiter(result, object)
    if result.shape[1:] == (1,):
        result = result.iloc[:, 0] if isinstance(result, pd.DataFrame) else np.ravel(result)
    if result.ndim > 2:
        raise not_by_row(length, f"shape {result.shape}")
    if result.ndim == 2:
        return np.asarray(result, np.float64)
    return to_plain_dtype(array_of(pd.Series(result)), node.function)


def _aligned(result: Any, length: int) -> Any:
    rows = pd.RangeIndex(length)
    if result.index.equals(rows):
        return result
    if not result.index.is_unique:
        raise not_by_row(length, "a Series with a row twice")
    return result.reindex(rows)


def not_by_row(length: int, found: str) -> ValueError:
    rule = f"give a value for each of the {length} rows, from their columns"
    return ValueError(f"it must {rule}; got {found}")
