"""A formula, with its learnt terms and its predictors' levels, as JSON.

A term is stored as the nodes of its learnt tree, each after its arguments:

>>> from rpartpy.formula.nodes import call
>>> write_term(Term("I(x / 2)", call("/", Column("x", "number", "number"), 2)))["steps"]
... # doctest: +NORMALIZE_WHITESPACE
[{'column': 'x', 'kind': 'number', 'value_kind': 'number'},
 {'constant': 2},
 {'call': '/', 'operands': 2, 'options': [], 'kind': None}]

Nothing is parsed on loading, so a file can hold only what is checked here: columns, constants,
built-in row functions, and calls of the functions that the caller hands over.
"""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..columns.levels import Withheld
from ..formula.algebra import Formula
from ..formula.design import Encoder
from ..formula.functions import ROW_FUNCTIONS
from ..formula.nodes import (
    KINDS,
    Call,
    Column,
    Constant,
    Node,
    PythonCall,
    columns_in,
    unflatten,
    walk,
)
from ..formula.terms import Term
from ..formula.user_code.independence import RowIndependenceCheck
from ..formula.user_code.stability import StabilityCheck
from ..formula.user_code.user_function import UserFunction, user_functions_in
from .arrays import read_numbers, write_numbers
from .checks import Refusal, expect, require
from .values import decode, encode
from .variables import read_variable, write_variable

# The forms of `PythonCall` that a file may hold, and those that a pickle may.
_SAFE_FORMS = ("function", "list", "tuple", "slice")
_FORMS = (*_SAFE_FORMS, "method", "attribute")
_ARRAY_DTYPES = {"b": np.bool_, "i": np.int64, "u": np.uint64, "f": np.float64}


class MissingFunction(Refusal):
    """The file is sound, but the caller has not handed over a function that it names."""


def require_safe_for_file(term: Term) -> None:
    """Raise if a term calls a method or passes a function as a value, which could do anything."""
    for node in walk(term.tree):
        is_method = isinstance(node, PythonCall) and node.form not in _SAFE_FORMS
        is_function_value = isinstance(node, Constant) and isinstance(node.value, UserFunction)
        if is_method or is_function_value:
            raise ValueError(
                "a model file's terms may hold only columns, constants, operators and functions "
                f"called by name; got {term.text}. Move that code into a function of your own."
            )


def functions_of(encoder: Encoder) -> dict[str, Any]:
    """Return the user's functions that the terms use, by name, for a pickle to hold."""
    return {
        function.name: function.picklable
        for term in encoder.terms
        for function in user_functions_in(term.tree)
    }


def convert_terms(formula: Mapping[str, Any], convert: Callable[[Any], Any]) -> dict[str, Any]:
    """Return a formula's response, predictors and offsets, with each term put through `convert`.

    A column's name stays as it is.
    """

    def convert_source(source: Any) -> Any:
        return source if isinstance(source, str) else convert(source)

    return {
        "response": convert_source(formula["response"]),
        "predictors": [convert_source(source) for source in expect(formula["predictors"], list)],
        "offsets": [convert_source(source) for source in expect(formula["offsets"], list)],
    }


# Writing


def write_encoder(encoder: Encoder) -> dict[str, Any]:
    return {
        "text": encoder.text,
        **convert_terms(encoder.formula._asdict(), write_term),
        "variables": [write_variable(variable) for variable in encoder.variables],
    }


def write_term(term: Term) -> dict[str, Any]:
    return {
        "name": term.text,
        "steps": [_write_node(node) for node in walk(term.tree)],
        "stability": _write_stability(term),
        "reads_other_rows": term.reads_other_rows,
    }


def _write_stability(term: Term) -> dict[str, Any] | None:
    """Write made-up inputs of a term that has a user's function, and their outputs."""
    if term.stability is None:
        return None
    term.require_unchanged()  # Otherwise the changed function's outputs would pass for the fit's.
    check = None if term.reads_other_rows else term.stability.for_saving(term.tree)
    if check is None:
        return None
    return {
        "columns": {name: _write_value(column) for name, column in check.columns.items()},
        "outputs": [write_numbers(output) for output in check.outputs],
    }


def _write_node(node: Node) -> dict[str, Any]:
    if isinstance(node, Column):
        return {"column": node.name, "kind": node.kind, "value_kind": node.value_kind}
    if isinstance(node, Constant):
        if isinstance(node.value, UserFunction):
            return {"function": node.value.name}
        return {"constant": _write_value(node.value)}
    step = {"call": node.function, "operands": len(node.operands), "options": list(node.options)}
    if isinstance(node, Call):
        return step | {"kind": node.kind}
    return step | {"form": node.form, "state": _write_value(node.state)}


def _write_value(value: Any) -> Any:
    """Encode a constant. Unlike `encode`, keep arrays and sets so, as a user's code may need."""
    if isinstance(value, np.ndarray) and value.dtype.kind in _ARRAY_DTYPES:
        return {"array": encode(value), "kind": value.dtype.kind}
    if isinstance(value, Withheld):
        return {"withheld": value.code}
    if isinstance(value, set | frozenset):
        return {"set": encode(sorted(value, key=repr))}
    if isinstance(value, dict):
        return {"dict": [[encode(key), _write_value(item)] for key, item in value.items()]}
    if isinstance(value, list):
        return [_write_value(item) for item in value]
    return encode(value)


# Reading


def read_encoder(state: Any, functions: Mapping[str, Any], is_trusted: bool) -> Encoder:
    """Read what `write_encoder` wrote. `functions` are the user's, by the names that terms use.

    Only state that `is_trusted`, as a pickle's is, may call methods.
    """
    formula = Formula(**convert_terms(state, lambda term: _read_term(term, functions, is_trusted)))
    variables = [read_variable(variable) for variable in expect(state["variables"], list)]
    encoder = Encoder(expect(state["text"], str), formula, variables)
    require(
        0 < len(variables) == len(formula.predictors) == len(set(encoder.names)),
        "the predictors do not match",
    )
    return encoder


def _read_term(state: Any, functions: Mapping[str, Any], is_trusted: bool) -> Term:
    keys = {"name", "steps", "stability", "reads_other_rows"}
    require(set(state) == keys, "a term has the wrong parts")
    steps = expect(state["steps"], list)
    tree = unflatten([_read_node(step, functions, len(steps)) for step in steps])
    independence = RowIndependenceCheck(answer=expect(state["reads_other_rows"], bool))
    require(columns_in(tree), "a term reads no column")
    stability = None if state["stability"] is None else _read_stability(state["stability"], tree)
    term = Term(expect(state["name"], str), tree, independence=independence, stability=stability)
    if not is_trusted:
        require_safe_for_file(term)
    return term


def _read_stability(state: Any, tree: Node) -> StabilityCheck:
    columns = {
        name: expect(_read_value(state["columns"][name]), np.ndarray) for name in columns_in(tree)
    }
    shape, *other_shapes = {column.shape for column in columns.values()}
    require(len(shape) == 1 and not other_shapes, "a term's made-up rows have the wrong shape")
    outputs = [read_numbers(output) for output in expect(state["outputs"], list)]
    return StabilityCheck(tree, columns, outputs)


def _read_node(step: Any, functions: Mapping[str, Any], n_steps: int) -> Node:
    """Read one node. A call gets placeholders for its children, which `unflatten` replaces."""
    kind = expect(step, dict).get("kind")
    value_kind = step.get("value_kind")
    require({kind, value_kind} <= {None, *KINDS}, "a term's kind is unknown")
    if "column" in step:
        return Column(expect(step["column"], str), kind, value_kind)
    if "constant" in step:
        return Constant(_read_value(step["constant"]))
    if "function" in step:
        return Constant(_find_function(step["function"], functions))

    name = expect(step["call"], str)
    n_operands = expect(step["operands"], int)
    require(0 <= n_operands < n_steps, "a call has too many arguments")
    operands = [Constant(None)] * n_operands
    options = {expect(option, str): Constant(None) for option in expect(step["options"], list)}
    if "form" not in step:
        require(name in ROW_FUNCTIONS and n_operands > 0, "a term calls an unknown function")
        # This raises for arguments that the function does not take.
        inspect.signature(ROW_FUNCTIONS[name]).bind(*operands, **options)
        return Call(name, operands, options, kind)

    form = step["form"]
    state = expect(_read_value(step["state"]), dict | None)
    require(form in _FORMS, "a call's form is unknown")
    target = _find_function(name, functions) if form == "function" else None
    return PythonCall(name, operands, options, form=form, target=target, state=state)


def _read_value(state: Any) -> Any:
    match state:
        case {"array": values, "kind": kind}:
            return np.array(decode(values), _ARRAY_DTYPES[kind])
        case {"withheld": code}:
            return Withheld(expect(code, int))
        case {"set": values}:
            return set(decode(values))
        case {"dict": pairs}:
            return {decode(key): _read_value(item) for key, item in pairs}
        case list():
            return [_read_value(item) for item in state]
    return decode(state)


def _find_function(name: str, functions: Mapping[str, Any]) -> UserFunction:
    """Return the function that the caller handed over under this name.

    The caller may also hand over a module, as "np" for `np.arctan`. From that a file may pick only
    a ufunc, which can do nothing but compute.
    """
    module, _, attribute = expect(name, str).partition(".")
    in_module = getattr(functions.get(module), "__dict__", {}).get(attribute)
    function = functions.get(name, in_module if isinstance(in_module, np.ufunc) else None)
    if not callable(function):
        raise MissingFunction(f"the model's formula calls {name}: pass functions={{{name!r}: ...}}")
    return UserFunction(name, function)
