"""The caller's variables, which a formula may name, and copies that later changes cannot reach."""

import copy
import dis
import inspect
import re
import site
import sys
import sysconfig
from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, partial, reduce
from types import CellType, CodeType, FunctionType
from typing import Any

import numpy as np
import pandas as pd

_DUNDER = re.compile(r"__\w+__")
_READS = ("LOAD_GLOBAL", "LOAD_NAME")


class _Namespace(ChainMap[str, Any]):
    """Variables, and by a dotted name their attributes. A saved model's terms get no such reach."""

    def get(self, name: str, default: Any = None) -> Any:
        first, *attributes = name.split(".")
        return reduce(
            lambda found, each: getattr(found, each, None), attributes, super().get(first)
        )


def callers_namespace() -> Mapping[str, Any]:
    """The variables of whoever called the function that calls this."""
    frame = sys._getframe(2)
    return _Namespace(frame.f_locals, frame.f_globals)


class Borrowed:
    """A function of the caller's, by the name that a formula gave it.

    `frozen` is the one to call: it reads outside variables as they were when it was borrowed.
    A patsy stateful transform is held as its class, which unlike patsy's wrapper can be pickled.
    """

    def __init__(self, name: str, function: Any) -> None:
        function = getattr(function, "__patsy_stateful_transform__", function)
        self.name, self.frozen = name, freeze(function)
        self.is_stateful = inspect.isclass(function) and hasattr(function, "memorize_finish")
        # pickle finds a function by its name, and so takes only the original.
        self.picklable = function if isinstance(function, FunctionType) else self.frozen

    def __repr__(self) -> str:
        return f"the function {self.name}"

    def __reduce__(self) -> Any:
        return Borrowed, (self.name, self.picklable)


def freeze(value: Any, frozen: dict[int, Any] | None = None) -> Any:
    """A deep copy. That of a function has its own copies of the outside variables that it reads.

    `frozen` holds the copies made so far, so that what was one object stays one.
    """
    frozen = {} if frozen is None else frozen
    if isinstance(value, FunctionType):
        is_library = value.__code__.co_filename.startswith(_library_folders())
        return value if is_library else frozen.get(id(value)) or _freeze_function(value, frozen)
    if type(value) is partial:
        keywords = {name: freeze(each, frozen) for name, each in value.keywords.items()}
        function, *arguments = (freeze(each, frozen) for each in (value.func, *value.args))
        return partial(function, *arguments, **keywords)
    if type(value) is object:  # A sentinel, which only its identity can stand for.
        return value
    try:
        twin = copy.deepcopy(value, frozen)
    except Exception:  # A module, a lock or a connection has no copy, and is shared.
        frozen[id(value)] = value
        return value
    if isinstance(twin, np.vectorize):
        twin.pyfunc = freeze(twin.pyfunc, frozen)
    return twin


@cache
def _library_folders() -> tuple[str, ...]:
    installed = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return (*installed, *np.__path__, *pd.__path__)


def _freeze_function(function: FunctionType, frozen: dict[int, Any]) -> FunctionType:
    outside, closure = function.__globals__, function.__closure__ or ()
    # The module's own dunder names serve imports and warnings.
    shared = _words_in_texts(function.__code__) | {*filter(_DUNDER.fullmatch, list(outside))}
    variables = {name: outside[name] for name in shared & outside.keys()}
    cells = tuple(CellType() for _ in closure)
    twin = FunctionType(function.__code__, variables, function.__name__, None, cells)
    frozen[id(function)] = twin
    for name in outside.keys() & _names_read(function.__code__):
        variables[name] = freeze(outside[name], frozen)
    for cell, original in zip(cells, closure):
        with suppress(ValueError):  # The variable has no value yet.
            cell.cell_contents = freeze(original.cell_contents, frozen)
    twin.__defaults__ = tuple(freeze(each, frozen) for each in function.__defaults__ or ())
    twin.__kwdefaults__ = freeze(function.__kwdefaults__, frozen)
    vars(twin).update(vars(function))
    return twin


def _code_within(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _code_within(inner)


def _names_read(code: CodeType) -> set[str]:
    steps = (step for each in _code_within(code) for step in dis.get_instructions(each))
    return {step.argval for step in steps if step.opname in _READS}


def _words_in_texts(code: CodeType) -> set[str]:
    """A function may also name a variable in a text, as in `frame.query("x > @limit")`."""
    texts = (text for each in _code_within(code) for text in each.co_consts if type(text) is str)
    return set(re.findall(r"\w+", " ".join(texts)))
