"""The caller's data as a pandas frame, and its columns by name."""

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
from .values import EXACT_INTEGERS, array_of, has_long_integers

# pandas spends tens of microseconds on each Series, which is most of the time on a wide frame.
# Reading columns together avoids that, but copies them twice, so it pays only if they are short.
_FEWEST_COLUMNS_READ_TOGETHER = 20
_MOST_ROWS_READ_TOGETHER = 8192


def as_frame(data: Any, argument: str) -> pd.DataFrame:
    """Return the caller's data as a pandas frame. `argument` is its name in error messages.

    It may be a pandas frame, a dict of columns, a dict of scalars (one row), or anything with a
    `to_pandas` method, such as a polars frame or an Arrow table.

    >>> as_frame({"age": 30, "sex": "f"}, "newdata").shape
    (1, 2)
    """
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, Mapping):
        return _from_dict(data, argument)

    frame = data.to_pandas() if hasattr(data, "to_pandas") else None
    if not isinstance(frame, pd.DataFrame):
        rule = "a pandas frame, a dict of columns, or have to_pandas()"
        message = f"{argument} must be {rule}; got {type(data).__name__}"
        if isinstance(data, pd.Series):
            message += ". For one row, write frame.iloc[[row]] or dict(row)"
        raise TypeError(message)
    _restore_enum_order(frame, data)
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "__getitem__"):
        _restore_long_integers(frame, data, frame.columns)
    return frame


def _from_dict(data: Mapping[Any, Any], argument: str) -> pd.DataFrame:
    if data and all(is_scalar(value) for value in data.values()):
        return pd.DataFrame({name: [value] for name, value in data.items()})
    columns = {name: keep_declared_order(column) for name, column in data.items()}
    try:
        frame = pd.DataFrame(columns)
    except ValueError as error:
        shapes = {name: np.shape(column) for name, column in data.items()}
        rule = "columns of one length, such as {'x': [1.5, 2]}"
        raise ValueError(f"{argument} must hold {rule}; got shapes {brief(shapes)}") from error
    lists = [name for name, column in data.items() if isinstance(column, list | tuple)]
    _restore_long_integers(frame, data, lists)
    return frame


def keep_declared_order(column: Any) -> Any:
    """Convert a polars Enum or an ordered Arrow dictionary to an ordered Categorical.

    numpy would read either as text, and lose the order. Any other column is returned as it is.
    """
    if not hasattr(column, "to_pandas"):
        return column
    dtype: Any = getattr(column, "dtype", None)
    if _is_polars_enum(dtype):
        return pd.Categorical(column.to_pandas(), list(dtype.categories), ordered=True)
    if getattr(getattr(column, "type", None), "ordered", False):
        return column.to_pandas().array
    return column


def _is_polars_enum(dtype: Any) -> bool:
    return type(dtype).__name__ == "Enum"  # By name, since polars need not be installed.


def _restore_enum_order(frame: pd.DataFrame, source: Any) -> None:
    """Make each polars Enum of `source` an ordered factor in `frame`, in place.

    Before its version 2, polars drops the order on the way to pandas.
    """
    schema = getattr(source, "schema", None)
    if not isinstance(schema, Mapping):
        return
    for name, dtype in schema.items():
        if _is_polars_enum(dtype):
            frame[name] = keep_declared_order(source[name])


def _restore_long_integers(frame: pd.DataFrame, source: Any, names: Iterable[Any]) -> None:
    """Replace, in place, each named column that may have been rounded with its values in `source`.

    pandas turns integers with missing values into floats, which rounds those beyond 2**53.
    """
    for name in names:
        values = frame[name].values
        if values.dtype != np.float64 or values.ndim != 1:
            continue
        if has_long_integers(values[np.isfinite(values)]):
            column = source[name]
            items = column.to_pylist() if hasattr(column, "to_pylist") else list(column)
            frame[name] = pd.Series(items, frame.index, object)


class Table:
    """A frame whose columns are looked up by name, as a formula does.

    A column's name is the text of its label, so the column labelled 7 is named "7". `argument`
    is what error messages call the frame.

    >>> Table(pd.DataFrame({7: [1.5, 2.5]}), "data")["7"]
    array([1.5, 2.5])
    """

    def __init__(self, frame: pd.DataFrame, argument: str) -> None:
        self.frame = frame
        self.argument = argument
        self.length = len(frame.index)

    @cached_property
    def _labels(self) -> list[Any]:
        return self.frame.columns.tolist()

    @cached_property
    def names(self) -> list[str]:
        """The columns' names, in order."""
        return [str(label) for label in self._labels]

    @cached_property
    def places(self) -> dict[str, int]:
        """Each name's position among the columns."""
        return {name: position for position, name in enumerate(self.names)}

    @property
    def _has_duplicate_names(self) -> bool:
        return len(self.places) < len(self.names)

    def require(self, names: Collection[str]) -> None:
        """Raise unless each of these is the name of exactly one column."""
        absent = [name for name in names if name not in self.places]
        if absent:
            others = f" (and {brief(absent[1:])})" if len(absent) > 1 else ""
            hint = missing_column_hint(absent[0], self.names)
            raise ValueError(f"{self.argument} must have the column {absent[0]!r}{others}; {hint}")
        if self._has_duplicate_names:
            counts = Counter(self.names)
            if repeated := [name for name in names if counts[name] > 1]:
                raise ValueError(
                    f"{self.argument} must not have duplicate column names; got {repeated[0]!r}"
                )

    def __getitem__(self, name: str) -> Any:
        """Return a column as an array in its own dtype. It may be a view of the frame."""
        label = self._labels[self.places[name]]
        return array_of(self.frame[label])

    def has_block(self, n_columns: int) -> bool:
        """Whether so many columns are quicker to read with `read_together` than one by one."""
        is_wide = n_columns >= _FEWEST_COLUMNS_READ_TOGETHER
        return is_wide and self.length <= _MOST_ROWS_READ_TOGETHER

    def read_together(self, names: Sequence[str | None]) -> tuple[list[int], np.ndarray]:
        """Read at once those of the named columns that hold plain numbers, if that is quicker.

        Returns the positions in `names` of the columns that were read, and their values as floats,
        of shape (columns read, rows). The caller must read the others one by one: those of other
        dtypes, those that floats may have rounded, and any name that is None or is not a column's.
        """
        nothing: tuple[list[int], np.ndarray] = ([], np.empty((0, self.length)))
        if not self.has_block(len(names)) or self._has_duplicate_names:
            return nothing
        dtypes = self.frame.dtypes.tolist()
        positions = []
        places = []
        for position, name in enumerate(names):
            place = None if name is None else self.places.get(name)
            if place is not None and _holds_plain_numbers(dtypes[place]):
                positions.append(position)
                places.append(place)
        if not self.has_block(len(positions)):
            return nothing

        values = self.frame.take(places, axis=1).to_numpy(np.float64).T
        if not has_long_integers(values):
            return positions, values
        is_exact = ~(abs(values) >= EXACT_INTEGERS).any(axis=1)
        return list(compress(positions, is_exact)), values[is_exact]


def _holds_plain_numbers(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiu"


def missing_column_hint(name: str, names: Collection[str]) -> str:
    """List the columns that there are, and give the likeliest reason why `name` is not one."""
    hint = f"the columns are {brief(list(names))}"
    if close := get_close_matches(name, names, 1):
        return f"{hint}. Did you mean {close[0]!r}?"
    if any(name in other.replace("\t", ";").split(";") for other in names):
        return f"{hint}. Was the file read with the wrong separator?"
    if any(other.startswith("Unnamed: ") for other in names):
        return f"{hint}. Does the file have a title above its header?"
    return hint
