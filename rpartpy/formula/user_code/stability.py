"""Testing that a user's function still gives the values that it gave in the fit.

`UserFunction` copies the variables that a function reads, but it cannot copy an attribute of a
class or a module, or a file. And a restored model runs whatever function it is handed. So a term
remembers a few inputs with their outputs, and computes them again before it predicts.

>>> from rpartpy.formula.nodes import Column
>>> from rpartpy.formula.user_code.calls import python_call
>>> from rpartpy.formula.user_code.user_function import UserFunction
>>> class Settings:
...     shift = 0
>>> shifted = UserFunction("shifted", lambda x: x + Settings.shift)
>>> tree = python_call("shifted", [Column("x")], target=shifted)
>>> evaluator = Evaluator({"x": np.array([1.0, 2.0])}, 2)
>>> _ = evaluator.compute(tree)
>>> check = StabilityCheck.from_training_rows(tree, evaluator)
>>> check.finds_change()
False
>>> Settings.shift = 100
>>> check.finds_change()
True
"""

import decimal
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...columns.values import as_floats, kind_of
from ..evaluation import Evaluator
from ..nodes import Node, columns_in, walk
from ..vectors import as_character, vector_kind
from .independence import choose_sample_rows, finite_range
from .user_function import user_functions_in

_MADE_UP_ROWS = 33
# Of the outputs' range. Another machine may round a function of single precision differently.
_TOLERANCE = 1e-6
_LAST_BITS = 1e-12


@dataclass(frozen=True, eq=False)
class StabilityCheck:
    """A few rows, and what the Python code in a learnt `tree` gave for them.

    Attributes
    ----------
    columns
        The rows: a vector for each column that the tree reads.
    outputs
        The result of each outermost Python call, in the order of `walk`, as `_comparable` floats.
    has_training_rows
        Whether the rows are real ones, which may not be saved.
    """

    tree: Node
    columns: Mapping[str, Any]
    outputs: Sequence[np.ndarray]
    has_training_rows: bool = False

    @classmethod
    def from_training_rows(cls, tree: Node, evaluator: Evaluator) -> "StabilityCheck | None":
        """Sample the rows on which `evaluator` computed the tree, if that has a user's function."""
        if not user_functions_in(tree):
            return None
        columns = {name: evaluator.columns[name] for name in columns_in(tree)}
        results = _python_results(tree, evaluator)
        rows = choose_sample_rows([*results, *columns.values()])
        sample = {name: column[rows] for name, column in columns.items()}
        outputs = [_comparable(result[rows]) for result in results]
        return cls(tree, sample, outputs, has_training_rows=True)

    def finds_change(self) -> bool:
        """Compute the rows again, and return whether any output differs by more than rounding."""
        outputs = _compute_outputs(self.tree, self.columns)
        return len(outputs) != len(self.outputs) or not all(map(_is_close, outputs, self.outputs))

    def for_saving(self, tree: Node) -> "StabilityCheck | None":
        """Return a check of the tree being saved that holds no training rows, if there can be one.

        Its rows are made up, evenly spaced over each column's rough range. Only numbers can be,
        since text would have to be real to mean anything to the function.
        """
        if not self.has_training_rows:
            return self
        if not all(kind_of(column) == "number" for column in self.columns.values()):
            return None
        try:
            columns = {name: _made_up_like(column) for name, column in self.columns.items()}
            return StabilityCheck(tree, columns, _compute_outputs(tree, columns))
        except Exception:  # The function may take only real values, as a look-up of codes does.
            return None


def _python_results(tree: Node, evaluator: Evaluator) -> list[Any]:
    vectors = evaluator.python_vectors
    return [vectors[node] for node in walk(tree) if node in vectors]


def _compute_outputs(tree: Node, columns: Mapping[str, Any]) -> list[np.ndarray]:
    n_rows = len(next(iter(columns.values())))
    evaluator = Evaluator(columns, n_rows)
    evaluator.compute(tree)
    return [_comparable(result) for result in _python_results(tree, evaluator)]


def _comparable(vector: Any) -> np.ndarray:
    """Convert a result to a flat array of floats. Levels become checksums of their text."""
    if kind_of(vector) in ("text", "factor"):
        codes, texts = pd.factorize(as_character(vector))
        checksums = [zlib.crc32(text.encode(errors="surrogatepass")) for text in texts]
        return np.append(checksums, np.nan)[codes]  # A missing value's code is -1.
    return as_floats(vector).ravel()


def _is_close(found: np.ndarray, expected: np.ndarray) -> bool:
    if found.shape != expected.shape:
        return False
    tolerance = _TOLERANCE * finite_range(expected)
    return np.allclose(found, expected, rtol=_LAST_BITS, atol=tolerance, equal_nan=True)


def _made_up_like(column: Any) -> np.ndarray:
    """Return evenly spaced values over a column's range, rounded outwards to two digits.

    They have the column's kind of dtype. If it has a missing number, the last is missing too.
    """
    if vector_kind(column) == "boolean":
        return np.arange(_MADE_UP_ROWS) % 2 == 0
    numbers = as_floats(column)
    finite = numbers[np.isfinite(numbers)]
    low = _round_to_two_digits(finite.min(), decimal.ROUND_FLOOR)
    high = _round_to_two_digits(finite.max(), decimal.ROUND_CEILING)
    values = np.linspace(low, high, _MADE_UP_ROWS)
    if column.dtype.kind in "iu":
        return np.array([round(value) for value in values], np.int64)
    if np.isnan(numbers).any():
        values[-1] = np.nan
    return values


def _round_to_two_digits(value: float, rounding: str) -> float:
    return float(decimal.Context(prec=2, rounding=rounding).create_decimal(str(value)))
