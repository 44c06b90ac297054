"""The labels in what Python code learnt from the rows, such as a table of counts.

A label is any text or category that a value holds, however deeply. It may name a level that a model
must withhold: see `formula.withheld_levels`.

>>> counts = pd.Series(["ant", "bee", "ant"]).value_counts()
>>> sorted(labels_in(counts))
['ant', 'bee']
>>> rename_labels(counts, str.upper).to_dict()
{'ANT': 2, 'BEE': 1}
"""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ..nodes import Constant, Node, PythonCall, walk

Rename = Callable[[Any], Any]


def labels_in(value: Any) -> set[Any]:
    found: set[Any] = set()

    def record(label: Any) -> Any:
        found.add(label)
        return label

    rename_labels(value, record)
    return found


def labels_in_tree(tree: Node) -> set[Any]:
    """Return the labels in a tree's constants, and in the states of its transforms."""
    values = []
    for node in walk(tree):
        if isinstance(node, Constant):
            values.append(node.value)
        elif isinstance(node, PythonCall) and node.state:
            values.extend(node.state.values())
    return labels_in(values)


def rename_labels(value: Any, rename: Rename) -> Any:
    """Return a value of the same type and order, with `rename(label)` in place of each label."""
    if isinstance(value, str):
        return rename(value)
    if isinstance(value, pd.Categorical | pd.CategoricalIndex):
        return value.rename_categories([rename(category) for category in value.categories])
    if isinstance(value, pd.MultiIndex):
        return value.set_levels([rename_labels(level, rename) for level in value.levels])
    if isinstance(value, pd.Series):
        index = rename_labels(value.index, rename)
        return pd.Series(rename_labels(value.array, rename), index, name=value.name)
    if isinstance(value, pd.DataFrame):
        return _rename_in_frame(value, rename)
    if isinstance(value, np.ndarray | pd.Index | pd.api.extensions.ExtensionArray):
        return _rename_in_array(value, rename) if value.dtype.kind in "OU" else value
    if isinstance(value, dict):
        renamed = copy.copy(value)  # A Counter or a defaultdict stays one.
        renamed.clear()
        for key, item in value.items():
            renamed[rename_labels(key, rename)] = rename_labels(item, rename)
        return renamed
    if type(value) in (list, tuple, set, frozenset):
        return type(value)(rename_labels(item, rename) for item in value)
    return value


def _rename_in_frame(frame: pd.DataFrame, rename: Rename) -> pd.DataFrame:
    renamed = frame.apply(
        lambda column: pd.Series(rename_labels(column.array, rename), frame.index)
    )
    renamed.index = rename_labels(frame.index, rename)
    renamed.columns = rename_labels(frame.columns, rename)
    return renamed


def _rename_in_array(values: Any, rename: Rename) -> Any:
    items = np.fromiter((rename_labels(item, rename) for item in np.ravel(values)), object)
    if isinstance(values, np.ndarray):
        return items.reshape(values.shape).astype(values.dtype.kind)
    if isinstance(values, pd.Index):
        return pd.Index(items, values.dtype, name=values.name, tupleize_cols=False)
    return pd.array(items, values.dtype)
