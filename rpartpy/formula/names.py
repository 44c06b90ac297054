"""What each name in an expression stands for: a column, a function of ours, or the caller's."""

import datetime
import inspect
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from ..columns.frames import missing_column_hint
from .functions import NAMED, NUMPY_NAMESAKES, bind
from .namespace import Borrowed
from .nodes import Call, Column, Constant, Node
from .python_calls import python_call
from .tokens import Text, Token

CONSTANTS = {
    **dict.fromkeys(["TRUE", "True"], True),
    **dict.fromkeys(["FALSE", "False"], False),
    **dict.fromkeys(["NA", "NaN", "NA_real_", "NA_integer_", "NA_character_"], np.nan),
    **dict.fromkeys(["NULL", "None"], None),
    "Inf": np.inf,
    "pi": np.pi,
}
_OVERRIDABLE = {"T": True, "F": False, "inf": np.inf}
# What a pandas query may name without importing it, and the types that astype() takes.
_PYTHON_NAMES = {
    **{each.__name__: each for each in (bool, float, int, str, len, list, tuple)},
    **{name: getattr(np, name) for name in ("arcsin", "arccos", "arctan", "arctan2", "ceil")},
    **{name: getattr(np, name) for name in ("sinh", "cosh", "tanh", "arcsinh", "arccosh")},
    "arctanh": np.arctanh,
    "Timestamp": pd.Timestamp,
    "datetime": datetime.datetime,
}
_MONOTONE = "a tree finds its own bends, so write the column alone"
_REMEDIES = {
    **dict.fromkeys(["poly", "bs", "ns", "cr", "s", "rcs", "pspline"], _MONOTONE),
    **dict.fromkeys(["strata", "cluster"], "write the column alone, or pass it as groups="),
    "rank": "a tree reads only the order of values, so write the column alone",
    **dict.fromkeys(["paste", "paste0"], "write interaction(a, b)"),
    "nchar": "write x.str.len()",
    "substr": "write x.str[:2], counting from 0",
    "tolower": "write x.str.lower()",
    "toupper": "write x.str.upper()",
    "grepl": 'write x.str.contains("pattern")',
    "as.logical": "write I(x != 0)",
    "offset": "it must be a whole term, as in y ~ x + offset(log(time))",
}
_MOST_DOTS = 20


@dataclass(frozen=True, eq=False)
class Names:
    """With no `namespace`, an expression may hold nothing but columns and the language itself."""

    columns: Collection[str]
    namespace: Mapping[str, Any] | None

    def column(self, text: Text, token: Token, name: str) -> Column:
        if name not in self.columns:
            hint = missing_column_hint(name, self.columns)
            message = f"each name must be a column of data; got {name!r}, and {hint}"
            raise text.refusal(message, token)
        return Column(name)

    def require_python(self, text: Text, token: Token) -> None:
        if self.namespace is None:
            message = "text from a model file may not run Python, so pass this argument yourself"
            raise text.refusal(message, token)

    def resolve(self, text: Text, token: Token, is_called: bool) -> tuple[Node, list[str]]:
        """What a name stands for, and the attributes that follow, as in `day.dt.year`."""
        name = token.text.removeprefix("@")
        if token.text in self.columns and not is_called:
            return Column(token.text), []
        found = None if self.namespace is None else self.namespace.get(name)
        if name == token.text:  # As in pandas, @ marks a variable of the caller's.
            if is_called and name in NAMED and not _is_redefined(found):
                return Call(name), []
            if column := self.column_with_attributes(name):
                return column
            if name in CONSTANTS and not is_called:
                return Constant(CONSTANTS[name]), []
            if found is None and name in _OVERRIDABLE and not is_called:
                return Constant(_OVERRIDABLE[name]), []
            if found is None and self.namespace is not None:
                found = _PYTHON_NAMES.get(name)
        if is_called:
            return _function(text, token, name, found), []
        if found is None and name != token.text:
            raise text.refusal(f"there is no variable {name!r}", token)
        if found is None:
            return self.column(text, token, name), []
        return Constant(Borrowed(name, found) if callable(found) else found), []

    def column_with_attributes(self, name: str) -> tuple[Node, list[str]] | None:
        """The column that a dotted name begins with, if the rest is an attribute of a Series."""
        parts = name.split(".")
        for length in range(min(len(parts) - 1, _MOST_DOTS), 0, -1):
            prefix = ".".join(parts[:length])
            if prefix in self.columns and hasattr(pd.Series, parts[length]):
                return Column(prefix), parts[length:]
        return None

    def apply(self, function: Any, operands: Sequence[Node], options: Mapping[str, Node]) -> Node:
        """The call of a function that `resolve` found."""
        if isinstance(function, Call):
            return bind(function.function, operands, options)
        target = function.value
        return python_call(target.name, operands, options, target=target)


def _is_redefined(found: Any) -> bool:
    """Whether the caller wrote a function of this name, rather than imported a namesake."""
    return inspect.isfunction(found) and not (found.__module__ or "").startswith("patsy")


def _function(text: Text, token: Token, name: str, found: Any) -> Node:
    if isinstance(found, np.ufunc) and found.__name__ in NUMPY_NAMESAKES:
        return Call(NUMPY_NAMESAKES[found.__name__])
    transform = getattr(found, "__patsy_stateful_transform__", None)
    if getattr(transform, "__module__", None) == "patsy.state":  # center and standardize
        return Call(transform.__name__.lower())  # type: ignore[union-attr]
    if callable(found):
        return Constant(Borrowed(name, found))
    if name in _REMEDIES:
        raise text.refusal(f"{name}() is not supported here: {_REMEDIES[name]}", token)
    hints = [f"Did you mean {hint}?" for hint in get_close_matches(name, NAMED, 1)]
    hints.append("Define one in Python that takes whole columns, or add a column.")
    raise text.refusal(f"there is no function {name!r}. {hints[0]}", token)
