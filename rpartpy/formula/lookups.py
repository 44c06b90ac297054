"""The levels named in what Python code learnt from the rows, such as a table of counts."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .nodes import Constant, Node, PythonCall, walk

Rename = Callable[[Any], Any]


def labels_in(value: Any) -> set[Any]:
    """Each text and each category that the value holds."""
    found: set[Any] = set()

    def note(label: Any) -> Any:
        found.add(label)
        return label

    relabelled(value, note)
    return found


def labels_in_tree(tree: Node) -> set[Any]:
    nodes = list(walk(tree))
    states = [
        [*node.state.values()] for node in nodes if isinstance(node, PythonCall) and node.state
    ]
    return labels_in([*states, *(node.value for node in nodes if isinstance(node, Constant))])


def relabelled(value: Any, rename: Rename) -> Any:
    """The value with each text and each category renamed, and everything in its place."""
    if isinstance(value, str):
        return rename(value)
    if isinstance(value, pd.Categorical | pd.CategoricalIndex):
        return value.rename_categories(list(map(rename, value.categories)))
    if isinstance(value, pd.MultiIndex):
        return value.set_levels([relabelled(level, rename) for level in value.levels])
    if isinstance(value, pd.Series):
        index = relabelled(value.index, rename)
        return pd.Series(relabelled(value.array, rename), index, name=value.name)
    if isinstance(value, pd.DataFrame):
        cells = value.apply(lambda column: pd.Series(relabelled(column.array, rename), value.index))
        cells.index, cells.columns = (relabelled(axis, rename) for axis in value.axes)
        return cells
    if isinstance(value, np.ndarray | pd.Index | pd.api.extensions.ExtensionArray):
        return _relabelled_array(value, rename) if value.dtype.kind in "OU" else value
    if isinstance(value, dict):
        twin = copy.copy(value)  # A Counter or a defaultdict stays one.
        twin.clear()
        for key, item in value.items():
            twin[relabelled(key, rename)] = relabelled(item, rename)
        return twin
    if type(value) in (list, tuple, set, frozenset):
        return type(value)(relabelled(item, rename) for item in value)
    return value


def _relabelled_array(values: Any, rename: Rename) -> Any:
    items = np.fromiter((relabelled(item, rename) for item in np.ravel(values)), object)
    if isinstance(values, np.ndarray):
        return items.reshape(values.shape).astype(values.dtype.kind)
    if isinstance(values, pd.Index):
        return pd.Index(items, values.dtype, name=values.name, tupleize_cols=False)
    return pd.array(items, values.dtype)


def relabelled_state(state: Mapping[str, Any] | None, rename: Rename) -> Mapping[str, Any] | None:
    """The keys of a transform's state are the names of its attributes, and so stay."""
    return state and {name: relabelled(value, rename) for name, value in state.items()}
