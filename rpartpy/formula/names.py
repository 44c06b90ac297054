"""Resolving each name in an expression to a column, a built-in function or a caller's variable."""

import inspect
import sys
from collections import ChainMap
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from ..columns.frames import missing_column_hint
from .functions import FUNCTION_NAMES, NUMPY_NAMESAKES, match_arguments
from .nodes import Call, Column, Constant, Node
from .tokens import FormulaText, Token
from .user_code.calls import python_call
from .user_code.user_function import UserFunction

CONSTANTS = {
    **dict.fromkeys(["TRUE", "True"], True),
    **dict.fromkeys(["FALSE", "False"], False),
    **dict.fromkeys(["NA", "NaN", "NA_real_", "NA_integer_", "NA_character_"], np.nan),
    **dict.fromkeys(["NULL", "None"], None),
    "Inf": np.inf,
    "pi": np.pi,
}
# As in R, a variable of the caller's may take these names.
_ABBREVIATIONS = {"T": True, "F": False}
# Python code that needs no import: the types that astype() takes, and R's hyperbolic functions.
_PYTHON_FUNCTIONS: dict[str, Any] = {
    function.__name__: function
    for function in (bool, float, int, str, len, list, tuple, np.sinh, np.cosh, np.tanh)
}

_NO_CURVES = "a tree finds its own bends, so write the column alone"
# What to write in place of the functions of R's that are not built in.
_REMEDIES = {
    **dict.fromkeys(["poly", "bs", "ns", "cr", "s", "rcs", "pspline"], _NO_CURVES),
    **dict.fromkeys(["strata", "cluster"], "write the column alone, or pass it as groups="),
    **dict.fromkeys(["Treatment", "Sum", "Helmert", "Poly", "Diff"], "a tree needs no contrasts"),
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
_MOST_DOTS = 20  # in a column's name, if attributes follow it


class _CallersVariables(ChainMap[str, Any]):
    """Variables, whose `get` also follows a dotted name such as "np.log" through attributes."""

    def get(self, name: str, default: Any = None) -> Any:
        variable, *attributes = name.split(".")
        found = super().get(variable)
        for attribute in attributes:
            found = getattr(found, attribute, None)
        return found


def callers_namespace() -> Mapping[str, Any]:
    """Return the variables of the code that called the public function which calls this."""
    frame = sys._getframe(2)
    return _CallersVariables(frame.f_locals, frame.f_globals)


@dataclass(frozen=True, eq=False)
class Names:
    """The names that an expression may use: the data's `columns`, and the caller's `namespace`.

    Text from a model file has no `namespace`. It may use only columns and built-in functions, and
    so can run no other Python.
    """

    columns: Collection[str]
    namespace: Mapping[str, Any] | None

    def column(self, text: FormulaText, token: Token, name: str) -> Column:
        """Return the column called `name`, or raise an error that points at `token`."""
        if name not in self.columns:
            hint = missing_column_hint(name, self.columns)
            message = f"each name must be a column of data; got {name!r}, and {hint}"
            raise text.error_at(message, token)
        return Column(name)

    def require_python(self, text: FormulaText, token: Token) -> None:
        """Raise unless this expression may run Python code."""
        if self.namespace is None:
            message = "text from a model file may not run Python, so pass this argument yourself"
            raise text.error_at(message, token)

    def resolve(self, text: FormulaText, token: Token, is_called: bool) -> tuple[Node, list[str]]:
        """Return what a name stands for, and the attributes that follow, as in `day.dt.year`.

        A value is first a column, then one of R's constants, then a variable of the caller's. A
        function is first one that the caller wrote, then a built-in, then any other variable. It
        is returned without its arguments, which `apply` adds.
        """
        name = token.text
        if name in self.columns and not is_called:
            return Column(name), []
        if name.startswith("@"):  # As in pandas, @ marks a variable of the caller's.
            return self._marked_variable(text, token, is_called), []

        variable = self._variable(name)
        if is_called and name in FUNCTION_NAMES and not _is_users_own_function(variable):
            return Call(name), []
        if column_and_attributes := self.split_attributes(name):
            return column_and_attributes
        if variable is None and self.namespace is not None:
            variable = _PYTHON_FUNCTIONS.get(name)

        if is_called:
            return _function_node(text, token, name, variable), []
        if name in CONSTANTS:
            return Constant(CONSTANTS[name]), []
        if variable is not None:
            return _variable_node(name, variable), []
        if name in _ABBREVIATIONS:
            return Constant(_ABBREVIATIONS[name]), []
        return self.column(text, token, name), []

    def _variable(self, name: str) -> Any:
        """Return the caller's variable of this name, or None."""
        return None if self.namespace is None else self.namespace.get(name)

    def _marked_variable(self, text: FormulaText, token: Token, is_called: bool) -> Node:
        name = token.text.removeprefix("@")
        variable = self._variable(name)
        if is_called:
            return _function_node(text, token, name, variable)
        if variable is None:
            raise text.error_at(f"there is no variable {name!r}", token)
        return _variable_node(name, variable)

    def split_attributes(self, name: str) -> tuple[Node, list[str]] | None:
        """Split a dotted name into a column and attributes of a Series, if it can be.

        >>> column, attributes = Names({"start.day"}, {}).split_attributes("start.day.dt.year")
        >>> column.name, attributes
        ('start.day', ['dt', 'year'])
        """
        words = name.split(".")
        for n_words in range(min(len(words) - 1, _MOST_DOTS), 0, -1):
            column = ".".join(words[:n_words])
            if column in self.columns and hasattr(pd.Series, words[n_words]):
                return Column(column), words[n_words:]
        return None

    def apply(self, function: Any, operands: Sequence[Node], options: Mapping[str, Node]) -> Node:
        """Return the call, with these arguments, of a function that `resolve` returned."""
        if isinstance(function, Call):
            return match_arguments(function.function, operands, options)
        target = function.value
        return python_call(target.name, operands, options, target=target)


def _is_users_own_function(variable: Any) -> bool:
    """Whether it is written in Python, and not by patsy, whose `C` and `center` are built in."""
    return inspect.isfunction(variable) and not (variable.__module__ or "").startswith("patsy")


def _variable_node(name: str, variable: Any) -> Constant:
    return Constant(UserFunction(name, variable) if callable(variable) else variable)


def _function_node(text: FormulaText, token: Token, name: str, variable: Any) -> Node:
    """Return the node for a variable that is called: a built-in, if one does the same."""
    if isinstance(variable, np.ufunc) and variable.__name__ in NUMPY_NAMESAKES:
        return Call(NUMPY_NAMESAKES[variable.__name__])
    transform: Any = getattr(variable, "__patsy_stateful_transform__", None)
    if getattr(transform, "__module__", None) == "patsy.state":  # center and standardize
        return Call(transform.__name__.lower())
    if callable(variable):
        return _variable_node(name, variable)

    if name in _REMEDIES:
        raise text.error_at(f"{name}() is not supported here: {_REMEDIES[name]}", token)
    if close := get_close_matches(name, FUNCTION_NAMES, 1):
        hint = f"Did you mean {close[0]}?"
    else:
        hint = "Define one in Python that takes whole columns, or add a column."
    raise text.error_at(f"there is no function {name!r}. {hint}", token)
