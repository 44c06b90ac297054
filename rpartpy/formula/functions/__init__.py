"""The language's functions by name, and how a call's arguments are matched to them.

In each signature the operands, which may have a value for each row, come before the `/`. The rest
are options, which must be constants.
"""

import inspect
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from ...columns.levels import as_factor
from ..nodes import Call, Node, call
from ..vectors import as_character, kind
from . import arithmetic, factors, logic, responses, summaries
from .arithmetic import on_numbers, on_numbers_or_times

NUMPY_NAMESAKES = {
    **{name: name for name in ("sqrt", "exp", "expm1", "log", "log2", "log10", "log1p")},
    **{name: name for name in ("floor", "trunc", "sign", "sin", "cos", "tan")},
    "absolute": "abs",
    "ceil": "ceiling",
}
"""numpy's functions that are ours under another name, so that they too are saved and become SQL."""

WITHHELD = "<withheld>"
"""Stands in a saved model for a term that no split mentions, if a table it learnt names levels."""

ROW_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{ours: on_numbers(getattr(np, theirs)) for theirs, ours in NUMPY_NAMESAKES.items()},
    "+": on_numbers_or_times(operator.add),
    "-": on_numbers_or_times(arithmetic.minus),
    "*": on_numbers_or_times(operator.mul),
    "/": on_numbers_or_times(operator.truediv),
    "%%": on_numbers_or_times(arithmetic.remainder),
    "%/%": on_numbers_or_times(arithmetic.quotient),
    "%% of integers": arithmetic.on_integers(operator.mod),
    "%/% of integers": arithmetic.on_integers(operator.floordiv),
    "^": arithmetic.power,
    "round": arithmetic.round_as_r,
    "pmin": arithmetic.parallel(np.minimum, np.fmin),
    "pmax": arithmetic.parallel(np.maximum, np.fmax),
    "as.numeric": arithmetic.as_numeric,
    "as.integer": arithmetic.as_integer,
    "as.Date": arithmetic.as_date,
    "as.character": as_character,
    **{sign: logic.comparison(sign) for sign in logic.COMPARISONS},
    "&": logic.both,
    "|": logic.either,
    "!": logic.negation,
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
"""All that a learnt tree may call. Each row's value depends on that row alone."""

LEARNERS: dict[str, Callable[..., Node]] = {
    **{name: summaries.learn_statistic(name) for name in summaries.STATISTICS},
    "quantile": summaries.learn_quantile,
    "IQR": summaries.learn_iqr,
    "center": summaries.learn_center,
    "scale": summaries.learn_scale,
    "standardize": summaries.learn_standardize,
    "c": summaries.learn_combination,
    ":": summaries.learn_range,
    "seq": summaries.learn_seq,
    "I": lambda x, /: x.node,
    "as.Date": arithmetic.learn_as_date,
    **{sign: arithmetic.learn_division(sign) for sign in ("%%", "%/%")},
    "log": arithmetic.learn_log,
    "round": arithmetic.learn_round,
    "as.numeric": arithmetic.learn_as_numeric,
    "as.double": arithmetic.learn_as_numeric,
    "as.integer": arithmetic.learn_as_integer,
    "as.character": lambda x, /: call("as.character", factors.without_na_level(x.node)),
    **{sign: logic.learn_comparison(sign) for sign in logic.COMPARISONS},
    "xor": logic.learn_xor,
    "%in%": logic.learn_in,
    "ifelse": logic.learn_ifelse,
    "factor": factors.learn_factor,
    "droplevels": lambda x, /: call("factor", x.node, ordered=kind(x.values) == "ordered"),
    "as.factor": factors.learn_as_factor,
    "C": factors.learn_as_factor,
    "ordered": factors.learn_ordered,
    "as.ordered": factors.learn_as_ordered,
    "relevel": factors.learn_relevel,
    "interaction": factors.learn_interaction,
    "cut": factors.learn_cut,
    "Surv": responses.learn_surv,
}
"""The functions that look at the training rows. Each returns the tree that takes its place."""

NAMED = {name for name in (*ROW_FUNCTIONS, *LEARNERS) if name[0].isalpha()}.difference(
    factors.REMEMBER_LEVELS
)
"""Those that a formula may call by name."""

FACTOR_MAKERS = {"factor", "as.factor", "C", "ordered", "as.ordered"}
_Parameter = inspect.Parameter


@cache
def _parameters(name: str) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(LEARNERS.get(name) or ROW_FUNCTIONS[name]).parameters


def bind(name: str, unnamed: Sequence[Node], named: Mapping[str, Node]) -> Node:
    """Match arguments as R does: by name or the start of one, and then the rest by position."""
    parameters = _parameters(name)
    if name in ("c", "cbind"):  # Their arguments' names only label the result.
        if named and unnamed:
            raise TypeError(f"name all the arguments of {name}(), or none")
        unnamed, named = [*unnamed, *named.values()], {}
    given = {_full_name(name, keyword): node for keyword, node in named.items()}
    if len(given) < len(named):
        raise TypeError(f"{name}() got an argument twice")
    rest, options = list(unnamed), {}
    operands: list[Node] = []
    for key, parameter in parameters.items():
        if parameter.kind == _Parameter.VAR_POSITIONAL:
            operands, rest = operands + rest, []
            continue
        if key not in given and rest and parameter.kind != _Parameter.KEYWORD_ONLY:
            given[key] = rest.pop(0)
        if key not in given:
            if parameter.default is _Parameter.empty:
                raise TypeError(f"{name}() needs its argument {_spelt_in_r(key)}")
        elif parameter.kind == _Parameter.POSITIONAL_ONLY:
            operands.append(given[key])
        else:
            options[key] = given[key]
    if rest:
        known = ", ".join(map(_spelt_in_r, parameters))
        raise TypeError(f"{name}() got too many unnamed arguments; it takes {known}")
    # I() only shields its argument from the algebra of terms.
    return operands[0] if name == "I" else Call(name, operands, options)


def _full_name(function: str, keyword: str) -> str:
    parameters = _parameters(function)
    known = [key for key, each in parameters.items() if each.kind != _Parameter.VAR_POSITIONAL]
    wanted = "start" if keyword == "from" else keyword.replace(".", "_")
    found = [wanted] if wanted in known else [key for key in known if key.startswith(wanted)]
    if len(found) != 1:
        choices = ", ".join(map(_spelt_in_r, known))
        raise TypeError(f"{function}() has no argument {keyword}; it takes {choices}")
    return found[0]


def _spelt_in_r(key: str) -> str:
    return {"start": "from", "ordered_result": key}.get(key, key.replace("_", "."))
