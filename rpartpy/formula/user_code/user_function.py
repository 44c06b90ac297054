"""A function of the caller's, copied so that later changes to its variables cannot reach a model.

>>> limits = [10]
>>> def is_large(x):
...     return x > limits[0]
>>> function = UserFunction("is_large", is_large)
>>> limits[0] = 100
>>> is_large(50), function.frozen(50)
(False, True)
"""

import copy
import dis
import inspect
import re
import site
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from types import CellType, CodeType, FunctionType
from typing import Any

import numpy as np
import pandas as pd

from ..nodes import Constant, Node, walk

_DUNDER = re.compile(r"__\w+__")
_GLOBAL_READS = ("LOAD_GLOBAL", "LOAD_NAME")


class UserFunction:
    """A callable of the caller's, under the name that a formula gave it.

    Attributes
    ----------
    frozen
        The copy to call. It reads outside variables as they were when it was made.
    picklable
        What a pickle holds. pickle finds a function by its name, and so takes only the original.
    is_stateful
        Whether it is a patsy stateful transform. That is held as its class, which unlike patsy's
        wrapper can be pickled.
    """

    def __init__(self, name: str, function: Any) -> None:
        function = getattr(function, "__patsy_stateful_transform__", function)
        self.name = name
        self.frozen = freeze(function)
        self.picklable = function if isinstance(function, FunctionType) else self.frozen
        self.is_stateful = inspect.isclass(function) and hasattr(function, "memorize_finish")

    def __repr__(self) -> str:
        return f"the function {self.name}"

    def __reduce__(self) -> Any:
        return UserFunction, (self.name, self.picklable)


def user_functions_in(tree: Node) -> list[UserFunction]:
    """Return the functions that a tree calls, or passes as values, as in `x.map(function)`."""
    functions = []
    for node in walk(tree):
        held = node.value if isinstance(node, Constant) else getattr(node, "target", None)
        if isinstance(held, UserFunction):
            functions.append(held)
    return functions


def freeze(value: Any, copies: dict[int, Any] | None = None) -> Any:
    """Return a deep copy, in which a function has its own copies of the variables that it reads.

    Classes, modules and the functions of installed libraries are not copied. `copies` holds the
    copies made so far, by the id of the original, so that what was one object stays one.
    """
    if copies is None:
        copies = {}
    if isinstance(value, FunctionType):
        if value.__code__.co_filename.startswith(_library_folders()):
            return value
        return copies.get(id(value)) or _freeze_function(value, copies)
    if type(value) is partial:
        keywords = {name: freeze(argument, copies) for name, argument in value.keywords.items()}
        arguments = [freeze(argument, copies) for argument in value.args]
        return partial(freeze(value.func, copies), *arguments, **keywords)
    if type(value) is object:  # A sentinel, which is compared by identity.
        return value

    try:
        frozen = copy.deepcopy(value, copies)
    except Exception:  # A module, a lock or a connection cannot be copied.
        copies[id(value)] = value
        return value
    if isinstance(frozen, np.vectorize):
        frozen.pyfunc = freeze(frozen.pyfunc, copies)
    return frozen


@cache
def _library_folders() -> tuple[str, ...]:
    installed = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return (*installed, *np.__path__, *pd.__path__)


def _freeze_function(function: FunctionType, copies: dict[int, Any]) -> FunctionType:
    """Make a function with the same code, and with copies of its globals, closure and defaults."""
    code = function.__code__
    old_globals = function.__globals__
    old_cells = function.__closure__ or ()
    # These are passed on uncopied. A module's dunder names serve imports and warnings.
    uncopied = _words_in_strings(code) | {
        name for name in list(old_globals) if _DUNDER.fullmatch(name)
    }
    new_globals = {name: old_globals[name] for name in uncopied & old_globals.keys()}
    new_cells = tuple(CellType() for _ in old_cells)
    frozen = FunctionType(code, new_globals, function.__name__, None, new_cells)
    copies[id(function)] = frozen  # before its variables, since it may call itself

    for name in old_globals.keys() & _globals_read(code):
        new_globals[name] = freeze(old_globals[name], copies)
    for new_cell, old_cell in zip(new_cells, old_cells):
        with suppress(ValueError):  # The variable has no value yet.
            new_cell.cell_contents = freeze(old_cell.cell_contents, copies)
    frozen.__defaults__ = tuple(freeze(value, copies) for value in function.__defaults__ or ())
    frozen.__kwdefaults__ = freeze(function.__kwdefaults__, copies)
    vars(frozen).update(vars(function))
    return frozen


def _nested_code(code: CodeType) -> Iterator[CodeType]:
    """Yield a function's code, and that of every function or comprehension within it."""
    yield code
    for constant in code.co_consts:
        if inspect.iscode(constant):
            yield from _nested_code(constant)


def _globals_read(code: CodeType) -> set[str]:
    return {
        instruction.argval
        for nested in _nested_code(code)
        for instruction in dis.get_instructions(nested)
        if instruction.opname in _GLOBAL_READS
    }


def _words_in_strings(code: CodeType) -> set[str]:
    """Return the words in a function's strings, as `frame.query("x > @limit")` names a variable."""
    constants = (constant for nested in _nested_code(code) for constant in nested.co_consts)
    strings = [constant for constant in constants if type(constant) is str]
    return set(re.findall(r"\w+", " ".join(strings)))
