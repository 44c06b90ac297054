"""Reaching the columns of the caller's data."""

from collections import Counter
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from ..base.checks import brief


def as_frame(data: Any, argument: str) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, Mapping):
        try:
            return pd.DataFrame(dict(data))
        except ValueError as error:
            shapes = {name: np.shape(column) for name, column in data.items()}
            rule = "columns of one length, such as {'x': [1.5]}"
            raise ValueError(f"{argument} must hold {rule}; got shapes {brief(shapes)}") from error
    frame = data.to_pandas() if hasattr(data, "to_pandas") else None
    if not isinstance(frame, pd.DataFrame):
        rule = "a pandas frame, a dict of columns, or have to_pandas()"
        hint = ". For one row, write frame.iloc[[row]]" if isinstance(data, pd.Series) else ""
        raise TypeError(f"{argument} must be {rule}; got {type(data).__name__}{hint}")
    return frame


class Table:
    """A frame's columns by the text of their labels, which is how a formula names them."""

    def __init__(self, frame: pd.DataFrame, argument: str) -> None:
        self.frame, self.argument, self.length = frame, argument, len(frame.index)
        self.names = list(map(str, frame.columns.tolist()))
        self.places = dict(zip(self.names, range(len(self.names))))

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

    def __getitem__(self, name: str) -> Any:
        # The public frame[name] builds a Series, which takes longer than predicting a row.
        return self.frame._get_column_array(self.places[name])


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
