"""What the public functions accept, for type checkers."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

import numpy as np


class Columnar(Protocol):
    """A pandas frame, or one of another library's that has `to_pandas()`."""

    @property
    def columns(self) -> Any: ...


class TermList(Protocol):
    """A `patsy.ModelDesc`."""

    @property
    def rhs_termlist(self) -> Any: ...


class Splitter(Protocol):
    """A scikit-learn cross-validator."""

    def split(self, X: Any, y: Any, groups: Any, /) -> Iterable[Any]: ...


FormulaLike = str | TermList

Data = Columnar | Mapping[Any, Any]
"""A frame, a dict of columns, or a dict of scalars that make one row."""

ByRow = str | Iterable[Any]
"""A column's name, or a value for each row."""

Folds = int | ByRow | Splitter
"""A number of folds, each row's fold, or a splitter that assigns them."""

Seed = int | np.integer | np.random.Generator | np.random.RandomState | None
