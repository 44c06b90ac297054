"""The built-in functions by name, and how a call's arguments are matched to them.

A built-in has a row function, a learner, or both.

- A *row function* takes vectors of one length and returns another. It is all that a learnt tree
  calls, so each row's value must depend on that row alone.
- A *learner* runs once, in the fit. It takes its operands as `Computed` on the training rows, and
  returns the tree that takes the call's place: `mean(x)` gives a constant, and `cut(x, 3)` gives a
  call of the row function `cut` with fixed breaks.

In either's signature the operands, which may have a value for each row, come before the `/`. The
rest are options, which must be constants. A formula's call is matched to the learner's signature if
there is one. The names of row functions and of their options are part of the model file's format.

To add a function of numbers, such as `cube(x)`:

1. Enter `"cube": on_numbers(lambda x: x**3)` in `ROW_FUNCTIONS`. For a function of two numbers,
   follow `arithmetic.power`.
2. Enter its SQL in `display/sql/arithmetic.FUNCTIONS`, or `to_sql` will refuse it. That must give
   NULL wherever Python gives NaN.
3. If it only ever rises, list it in `display/sql/splits._INCREASING_FUNCTIONS`, so that a cut of it
   is written as a cut of its argument.
"""

import inspect
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from inspect import Parameter
from typing import Any

import numpy as np

from ...columns.levels import as_factor
from ..nodes import Call, Node
from ..vectors import as_character
from . import arithmetic, factors, logic, responses, summaries
from .arithmetic import on_numbers, on_numbers_or_times

NUMPY_NAMESAKES = {
    **{name: name for name in ("sqrt", "exp", "expm1", "log", "log2", "log10", "log1p")},
    **{name: name for name in ("floor", "trunc", "sign", "sin", "cos", "tan")},
    "absolute": "abs",
    "ceil": "ceiling",
}
"""numpy's name for a built-in, and R's. `np.log(x)` is read as `log(x)`, so it too becomes SQL."""

WITHHELD = "<withheld>"
"""The row function, always missing, that replaces a term whose learnt table may not be saved."""

ROW_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: on_numbers(getattr(np, in_numpy)) for in_numpy, name in NUMPY_NAMESAKES.items()},
    "+": on_numbers_or_times(operator.add),
    "-": on_numbers_or_times(arithmetic.minus),
    "*": on_numbers_or_times(operator.mul),
    "/": on_numbers_or_times(operator.truediv),
    "%%": on_numbers_or_times(arithmetic.remainder),
    "%/%": on_numbers_or_times(arithmetic.quotient),
    "%% of integers": arithmetic.on_long_integers(operator.mod),
    "%/% of integers": arithmetic.on_long_integers(operator.floordiv),
    "^": arithmetic.power,
    "round": arithmetic.round_as_r,
    "pmin": arithmetic.row_extreme(np.minimum, np.fmin),
    "pmax": arithmetic.row_extreme(np.maximum, np.fmax),
    "as.numeric": arithmetic.as_numeric,
    "as.integer": arithmetic.as_integer,
    "as.Date": arithmetic.as_date,
    "as.character": as_character,
    **{sign: logic.comparison(sign) for sign in logic.COMPARISONS},
    "&": logic.logical_and,
    "|": logic.logical_or,
    "!": logic.logical_not,
    "%in%": logic.is_in,
    "is.na": logic.is_na,
    "ifelse": logic.ifelse,
    "factor": factors.factor,
    "as.factor": lambda x, /: as_factor(x),
    "level_code": factors.level_code,
    "with_levels": factors.with_levels,
    "relevel": factors.relevel,
    "addNA": factors.add_na,
    "interaction": factors.interaction,
    "cut": factors.cut,
    "cbind": responses.cbind,
    "Surv": responses.surv,
    WITHHELD: lambda *columns: np.full(len(columns[0]), np.nan),
}

LEARNERS: dict[str, Callable[..., Node]] = {
    **{name: summaries.statistic_learner(name) for name in summaries.STATISTICS},
    "quantile": summaries.learn_quantile,
    "IQR": summaries.learn_iqr,
    "center": summaries.learn_center,
    "scale": summaries.learn_scale,
    "standardize": summaries.learn_standardize,
    "c": summaries.learn_c,
    ":": summaries.learn_range,
    "seq": summaries.learn_seq,
    "I": lambda x, /: x.node,
    "as.Date": arithmetic.learn_as_date,
    **{sign: arithmetic.division_learner(sign) for sign in ("%%", "%/%")},
    "log": arithmetic.learn_log,
    "round": arithmetic.learn_round,
    "as.numeric": arithmetic.learn_as_numeric,
    "as.double": arithmetic.learn_as_numeric,
    "as.integer": arithmetic.learn_as_integer,
    "as.character": factors.learn_as_character,
    **{sign: logic.comparison_learner(sign) for sign in logic.COMPARISONS},
    "xor": logic.learn_xor,
    "%in%": logic.learn_in,
    "ifelse": logic.learn_ifelse,
    "factor": factors.learn_factor,
    "droplevels": factors.learn_droplevels,
    "as.factor": factors.learn_as_factor,
    "C": factors.learn_as_factor,
    "ordered": factors.learn_ordered,
    "as.ordered": factors.learn_as_ordered,
    "relevel": factors.learn_relevel,
    "interaction": factors.learn_interaction,
    "cut": factors.learn_cut,
    "Surv": responses.learn_surv,
}

FUNCTION_NAMES = {
    name
    for name in (*ROW_FUNCTIONS, *LEARNERS)
    if name[0].isalpha() and name not in factors.FUNCTIONS_WITH_LEVELS
}
"""The built-ins that a formula may call by name."""


@cache
def _parameters(function: str) -> Mapping[str, Parameter]:
    return inspect.signature(LEARNERS.get(function) or ROW_FUNCTIONS[function]).parameters


def match_arguments(function: str, unnamed: Sequence[Node], named: Mapping[str, Node]) -> Node:
    """Build the call of a built-in, matching its arguments as R does.

    That is first by name, or by the start of one, and then the rest by position.

    >>> from rpartpy.formula.nodes import Column, Constant, format_tree
    >>> format_tree(match_arguments("cut", [Column("x"), Constant(3)], {"incl": Constant(True)}))
    'cut(x, breaks=3, include_lowest=True)'
    """
    if function in ("c", "cbind"):  # Their arguments' names only label the result.
        if named and unnamed:
            raise TypeError(f"name all the arguments of {function}(), or none")
        unnamed = [*unnamed, *named.values()]
        named = {}
    given = {_parameter_named(function, keyword): node for keyword, node in named.items()}
    if len(given) < len(named):
        raise TypeError(f"{function}() got an argument twice")

    unmatched = list(unnamed)
    operands: list[Node] = []
    options: dict[str, Node] = {}
    for name, parameter in _parameters(function).items():
        if parameter.kind == Parameter.VAR_POSITIONAL:
            operands += unmatched
            unmatched = []
            continue
        if name not in given and unmatched and parameter.kind != Parameter.KEYWORD_ONLY:
            given[name] = unmatched.pop(0)
        if name not in given:
            if parameter.default is Parameter.empty:
                raise TypeError(f"{function}() needs its argument {_spell_in_r(name)}")
        elif parameter.kind == Parameter.POSITIONAL_ONLY:
            operands.append(given[name])
        else:
            options[name] = given[name]
    if unmatched:
        known = ", ".join(map(_spell_in_r, _parameters(function)))
        raise TypeError(f"{function}() got too many unnamed arguments; it takes {known}")

    if function == "I":  # It only shields its argument from the algebra of terms.
        return operands[0]
    return Call(function, operands, options)


def _parameter_named(function: str, keyword: str) -> str:
    """Return the one parameter that R's `keyword` names, in full or by its first letters."""
    parameters = _parameters(function).values()
    names = [each.name for each in parameters if each.kind != Parameter.VAR_POSITIONAL]
    wanted = "start" if keyword == "from" else keyword.replace(".", "_")
    if wanted in names:
        return wanted
    matches = [name for name in names if name.startswith(wanted)]
    if len(matches) != 1:
        choices = ", ".join(map(_spell_in_r, names))
        raise TypeError(f"{function}() has no argument {keyword}; it takes {choices}")
    return matches[0]


def _spell_in_r(parameter: str) -> str:
    """Return R's name for a parameter. Python's can have no dot, and cannot be `from`."""
    if parameter == "start":
        return "from"
    if parameter == "ordered_result":  # R's has the underscore too.
        return parameter
    return parameter.replace("_", ".")
