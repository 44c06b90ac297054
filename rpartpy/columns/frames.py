"""Reaching the columns of the caller's data."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_scalar

from ..base.checks import brief
from .texts import list_labels
from .values import EXACT_INTEGERS, array_of, reaches_long_integers

_COLUMNS_WORTH_A_BLOCK, _COLUMNS_WORTH_TAKING = 8, 20  # pandas is slow to start taking columns.
_MOST_CELLS_READ_WHOLE = 1 << 15
_MOST_ROWS_IN_A_BLOCK = 1 << 13  # Beyond this, copying twice costs more than a Series does.
_MOST_COLUMNS_LISTED = 1 << 10  # Beyond this, pandas' own look-up is the quicker.
_NUMBERS = {type(np.dtype(code)) for code in np.typecodes["AllInteger"] + "efd"}


def as_frame(data: Any, argument: str) -> pd.DataFrame:
    """The caller's data as a pandas frame. A dict of scalars is one row."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, Mapping):
        if data and all(map(is_scalar, data.values())):
            return pd.DataFrame({name: [value] for name, value in data.items()})
        try:
            frame = pd.DataFrame(dict(data))
        except ValueError as error:
            shapes = {name: np.shape(column) for name, column in data.items()}
            rule = "columns of one length, such as {'x': [1.5, 2]}"
            raise ValueError(f"{argument} must hold {rule}; got shapes {brief(shapes)}") from error
        lists = [name for name, column in data.items() if isinstance(column, list | tuple)]
        return _with_long_integers(frame, data, lists)
    frame = data.to_pandas() if hasattr(data, "to_pandas") else None
    if not isinstance(frame, pd.DataFrame):
        rule = "a pandas frame, a dict of columns, or have to_pandas()"
        hint = (
            ". For one row, write frame.iloc[[row]] or dict(row)"
            if isinstance(data, pd.Series)
            else ""
        )
        raise TypeError(f"{argument} must be {rule}; got {type(data).__name__}{hint}")
    schema = getattr(data, "schema", None)
    if isinstance(schema, Mapping):  # Before its version 2, polars drops an Enum's order.
        for name in (name for name, dtype in schema.items() if type(dtype).__name__ == "Enum"):
            frame[name] = frame[name].cat.set_categories(
                list(schema[name].categories), ordered=True
            )
    is_arrow = hasattr(data, "__arrow_c_stream__") and hasattr(data, "__getitem__")
    return _with_long_integers(frame, data, frame.columns) if is_arrow else frame


def _with_long_integers(frame: pd.DataFrame, data: Any, names: Iterable[Any]) -> pd.DataFrame:
    """pandas makes floats of integers with gaps. Any that this may have rounded are read again."""
    for name in names:
        values = frame[name].values
        is_float = values.dtype == np.float64 and values.ndim == 1
        if is_float and ((abs(values) >= EXACT_INTEGERS) & np.isfinite(values)).any():
            column = data[name]
            items = column.to_pylist() if hasattr(column, "to_pylist") else list(column)
            frame[name] = pd.Series(items, frame.index, object)
    return frame


class Table:
    """A frame's columns by the text of their labels, which is how a formula names them."""

    def __init__(self, frame: pd.DataFrame, argument: str) -> None:
        self.frame, self.argument, self.length = frame, argument, len(frame.index)

    @cached_property
    def _labels(self) -> list[Any]:
        return list_labels(self.frame.columns)

    @cached_property
    def names(self) -> list[str]:
        return [label if type(label) is str else str(label) for label in self._labels]

    @cached_property
    def places(self) -> dict[str, int]:
        return dict(zip(self.names, range(len(self.names))))

    def _locate(self, names: Sequence[str | None]) -> list[int]:
        """Each name's place among the columns, or -1. If any two share a name, none is found."""
        labels = self.frame.columns
        is_wide = len(labels) > _MOST_COLUMNS_LISTED
        if is_wide and labels.inferred_type == "string" and labels.is_unique and not labels.hasnans:
            return labels.get_indexer(pd.Index(names, object)).tolist()
        places = self.places if len(self.places) == len(labels) else {}
        return [-1 if name is None else places.get(name, -1) for name in names]

    def require(self, names: Collection[str]) -> None:
        """Each name must be that of exactly one column."""
        absent = [name for name in names if name not in self.places]
        if absent:
            more = f" (and {brief(absent[1:])})" if absent[1:] else ""
            hint = suggestion(absent[0], self.names)
            raise ValueError(f"{self.argument} must have the column {absent[0]!r}{more}; {hint}")
        if len(self.places) < len(self.names):
            counts = Counter(self.names)
            for name in (name for name in names if counts[name] > 1):
                raise ValueError(
                    f"{self.argument} must not have duplicate column names; got {name!r}"
                )

    def label(self, name: str) -> Any:
        """The column's label in the frame, which need not be text."""
        return self._labels[self.places[name]]

    def __getitem__(self, name: str) -> Any:
        return array_of(self.frame[self._labels[self.places[name]]])

    def read_numbers(self, names: Sequence[str | None]) -> dict[int, np.ndarray]:
        """Those numeric columns that are quicker to read together, by their position in `names`."""
        if self.length != 1 or len(self.frame.columns) > 4 * len(names):
            return dict(zip(*self.read_together(names)))
        cells = self.frame.to_numpy(object)[0].tolist()
        return {
            at: np.array([cells[place]], np.float64)
            for at, place in enumerate(self._locate(names))
            if place >= 0 and type(cells[place]) in (float, int)
        }

    def has_block(self, count: int) -> bool:
        """Whether `read_together` is the quicker way to read so many columns."""
        return count >= _COLUMNS_WORTH_A_BLOCK and self.length <= _MOST_ROWS_IN_A_BLOCK

    def read_together(self, names: Sequence[str | None]) -> tuple[list[int], np.ndarray]:
        """Read many numeric columns at once, if that is quicker than making a Series of each.

        Returns the positions in `names` of the columns that were read, and a row of floats for
        each. The rest are left for the caller to read singly: other dtypes, numbers so large
        that they may be rounded integers, names that no one column has, and any None.
        """
        chosen, dtypes = list[int](), list[Any]()
        if self.has_block(len(names)):
            dtypes, places = self.frame.dtypes.tolist(), self._locate(names)
            chosen = [
                at for at, each in enumerate(places) if each >= 0 and type(dtypes[each]) in _NUMBERS
            ]
        is_whole = (
            0 < len(dtypes) <= 2 * len(chosen)
            and len(dtypes) * self.length <= _MOST_CELLS_READ_WHOLE
            and _NUMBERS.issuperset(map(type, dtypes))
        )
        if len(chosen) < (_COLUMNS_WORTH_A_BLOCK if is_whole else _COLUMNS_WORTH_TAKING):
            return [], np.empty((0, self.length))
        wanted = np.array([places[at] for at in chosen])
        if is_whole:
            block = self.frame.to_numpy(np.float64).T[wanted]
        else:
            block = self.frame.take(wanted, axis=1).to_numpy(np.float64).T
        if not reaches_long_integers(block):
            return chosen, block
        is_exact = ~(abs(block) >= EXACT_INTEGERS).any(axis=1)
        return list(compress(chosen, is_exact)), block[is_exact]


def suggestion(name: str, names: Collection[str]) -> str:
    close = get_close_matches(name, names, 1)
    hint = f"the columns are {brief(list(names))}"
    if close:
        return f"{hint}. Did you mean {close[0]!r}?"
    if any(name in other.replace("\t", ";").split(";") for other in names):
        return f"{hint}. Was the file read with the wrong separator?"
    if any(other.startswith("Unnamed: ") for other in names):
        return f"{hint}. Does the file have a title above its header?"
    return hint
