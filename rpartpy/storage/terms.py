"""A term as JSON: its name, and the nodes of its learnt tree, each after its arguments.

Nothing is parsed on loading, so a file can hold only what is checked here: columns, constants, the
language's row functions, and calls of the functions that the caller hands over.
"""

import inspect
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..columns.levels import Withheld
from ..formula.functions import ROW_FUNCTIONS
from ..formula.namespace import Borrowed
from ..formula.nodes import KINDS, Call, Column, Constant, Node, PythonCall, unflatten, walk
from ..formula.terms import Term
from .checks import expect, require
from .values import decode, encode

_INERT_FORMS = ("function", "list", "tuple", "slice")
_FORMS = (*_INERT_FORMS, "method", "attribute")
_ARRAY_DTYPES = {"b": np.bool_, "i": np.int64, "u": np.uint64, "f": np.float64}


class MissingFunction(ValueError):
    """The file is sound, but the caller has not handed over a function that it names."""


def require_inert(term: Term) -> None:
    """A method could do anything, and so could a function that is passed to pandas as a value."""
    for node in walk(term.tree):
        is_method = isinstance(node, PythonCall) and node.form not in _INERT_FORMS
        if is_method or (isinstance(node, Constant) and isinstance(node.value, Borrowed)):
            raise ValueError(
                "a model file's terms may hold only columns, constants, operators and functions "
                f"called by name; got {term.text}. Move that code into a function of your own."
            )


def borrowed_by(term: Term) -> Iterator[Borrowed]:
    for node in walk(term.tree):
        held = node.value if isinstance(node, Constant) else getattr(node, "target", None)
        if isinstance(held, Borrowed):
            yield held


def write_term(term: Term) -> dict[str, Any]:
    steps = list(map(_write_node, walk(term.tree)))
    return {"name": term.text, "steps": steps, "reads_other_rows": term.reads_other_rows}


def _write_node(node: Node) -> dict[str, Any]:
    if isinstance(node, Column):
        return {"column": node.name, "kind": node.kind, "value_kind": node.value_kind}
    if isinstance(node, Constant):
        is_function = isinstance(node.value, Borrowed)
        return {"function": node.value.name} if is_function else {"constant": _write(node.value)}
    step = {"call": node.function, "operands": len(node.operands), "options": list(node.options)}
    if isinstance(node, Call):
        return step | {"kind": node.kind}
    return step | {"form": node.form, "state": _write(node.state)}


def _write(value: Any) -> Any:
    """As `encode`, but arrays and sets stay so, since the caller's code may need them to."""
    if isinstance(value, np.ndarray) and value.dtype.kind in _ARRAY_DTYPES:
        return {"array": encode(value), "kind": value.dtype.kind}
    if isinstance(value, Withheld):
        return {"withheld": value.code}
    if isinstance(value, set | frozenset):
        return {"set": encode(sorted(value, key=repr))}
    if isinstance(value, dict):
        return {"dict": [[encode(key), _write(item)] for key, item in value.items()]}
    return list(map(_write, value)) if isinstance(value, list) else encode(value)


def _read(state: Any) -> Any:
    match state:
        case {"array": values, "kind": kind}:
            return np.array(decode(values), _ARRAY_DTYPES[kind])
        case {"withheld": code}:
            return Withheld(expect(code, int))
        case {"set": values}:
            return set(decode(values))
        case {"dict": pairs}:
            return {decode(key): _read(item) for key, item in pairs}
    return list(map(_read, state)) if isinstance(state, list) else decode(state)


def read_term(state: Any, functions: Mapping[str, Any], is_trusted: bool) -> Term:
    require(set(state) == {"name", "steps", "reads_other_rows"}, "a term has the wrong parts")
    steps = expect(state["steps"], list)
    tree = unflatten([_read_node(step, functions, len(steps)) for step in steps])
    term = Term(expect(state["name"], str), tree, None, expect(state["reads_other_rows"], bool))
    require(term.columns, "a term reads no column")
    if not is_trusted:
        require_inert(term)
    return term


def _read_node(step: Any, functions: Mapping[str, Any], most_operands: int) -> Node:
    kind, value_kind = expect(step, dict).get("kind"), step.get("value_kind")
    require({kind, value_kind} <= {None, *KINDS}, "a term's kind is unknown")
    if "column" in step:
        return Column(expect(step["column"], str), kind, value_kind)
    if "constant" in step:
        return Constant(_read(step["constant"]))
    if "function" in step:
        return Constant(_handed(step["function"], functions))
    name, count = expect(step["call"], str), expect(step["operands"], int)
    require(0 <= count < most_operands, "a call has too many arguments")
    # The arguments are the steps before it, which `unflatten` puts in these places.
    operands = [Constant(None)] * count
    options = {expect(option, str): Constant(None) for option in expect(step["options"], list)}
    if "form" not in step:
        require(name in ROW_FUNCTIONS and count, "a term calls an unknown function")
        inspect.signature(ROW_FUNCTIONS[name]).bind(*operands, **options)
        return Call(name, operands, options, kind)
    form, learnt = step["form"], expect(_read(step["state"]), dict | None)
    require(form in _FORMS, "a call's form is unknown")
    target = _handed(name, functions) if form == "function" else None
    return PythonCall(name, operands, options, form=form, target=target, state=learnt)


def _handed(name: str, functions: Mapping[str, Any]) -> Borrowed:
    """Of a module that is handed over, a file may pick only a ufunc, which can only compute."""
    module, _, attribute = expect(name, str).partition(".")
    ufunc = getattr(functions.get(module), "__dict__", {}).get(attribute)
    found = functions.get(name, ufunc if isinstance(ufunc, np.ufunc) else None)
    if not callable(found):
        raise MissingFunction(f"the model's formula calls {name}: pass functions={{{name!r}: ...}}")
    return Borrowed(name, found)
