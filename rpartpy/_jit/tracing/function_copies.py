"""Copying a user's function, with replacements for the values that it reads from outside itself.

Those values are its globals, its closure, and the attributes of modules. The original function and
the modules are never changed.

>>> import math
>>> def area(radius):
...     return math.pi * radius**2
>>> copier = FunctionCopier(replace=lambda value: 3 if value is math.pi else value)
>>> copier.copy(area)(2)
12
"""

import builtins
import dis
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import pairwise
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

_LIBRARIES = {"numpy", "scipy", "pandas", "numba", *sys.stdlib_module_names}


class FunctionCopier:
    """Copies a function, and the user's other functions that it calls, as they stand now.

    `replace` gives what the copies see in place of any other outside value. `wrap` is applied to
    each copy. Afterwards `seen` lists all the code objects and outside values that were met.
    """

    def __init__(
        self,
        replace: Callable[[Any], Any] = lambda value: value,
        wrap: Callable[[FunctionType], Any] = lambda function: function,
    ) -> None:
        self.replace = replace
        self.wrap = wrap
        self.seen: list[Any] = []
        self._copies: dict[FunctionType, Any] = {}

    def copy(self, value: Any, names: list[str] | None = None) -> Any:
        """Return the copy of a user's function, or the replacement for any other value.

        If the value is a module, `names` are the attributes that may be asked of it.
        """
        if _is_users(getattr(value, "py_func", None)):  # The user has given it to numba already.
            value = value.py_func
        if _is_users(value):
            return self._copies.get(value) or self._copy_function(value)
        if isinstance(value, ModuleType) and names is not None:
            return self._copy_module(value, names)
        self.seen.append(value)
        if isinstance(value, partial):
            return partial(self.copy(value.func), *value.args, **value.keywords)
        if isinstance(value, MethodType) and _is_users(value.__func__):
            return MethodType(self.copy(value.__func__), value.__self__)
        return self.replace(value)

    def codes(self) -> list[CodeType]:
        """Return the code of each function that was copied, the first function's first."""
        return [each for each in self.seen if isinstance(each, CodeType)]

    def names(self) -> set[str]:
        """Return the names of the globals and attributes that any of the code uses."""
        return {name for code in self.codes() for name in _names_in(code)}

    def literals(self) -> Iterator[Any]:
        """Yield the values that are written in the code or read by it, with tuples unpacked."""
        return _unpacked(self.seen)

    def catches_exceptions(self) -> bool:
        """Tell whether any of the code has a `try`, or suppresses an exception."""
        return "suppress" in self.names() or any(map(_has_try, self.codes()))

    def _copy_function(self, function: FunctionType) -> Any:
        code = function.__code__
        names = _names_in(code)
        defaults = function.__defaults__ or ()
        self.seen += [code, *defaults]

        def import_copy(*arguments: Any) -> Any:
            return self.copy(__import__(*arguments), names)

        scope = {
            "__name__": function.__module__,
            "__builtins__": vars(builtins) | {"__import__": import_copy},
        }
        cells = tuple(CellType() for _ in code.co_freevars)
        copy = FunctionType(code, scope, function.__name__, defaults, cells)
        copy.__kwdefaults__ = function.__kwdefaults__
        # It is listed before its scope is filled in, since it may call itself.
        self._copies[function] = self.wrap(copy)

        # Some of the names are only attributes. To copy a global of the same name does no harm.
        for name in names:
            if name in function.__globals__:
                scope[name] = self.copy(function.__globals__[name], names)
            elif name in vars(builtins):
                scope[name] = self.copy(vars(builtins)[name], names)
        for cell, original in zip(cells, function.__closure__ or ()):
            with suppress(ValueError):  # The variable has no value yet.
                cell.cell_contents = self.copy(original.cell_contents, names)
        return self._copies[function]

    def _copy_module(self, module: ModuleType, names: list[str]) -> ModuleType:
        """Return a module that holds replacements for these attributes, if any has one."""
        originals = {name: vars(module)[name] for name in names if name in vars(module)}
        other_names = [name for name in names if name not in originals]
        copies = {}
        for name, value in originals.items():
            # Modules may import each other, so only a submodule is asked for a name again.
            is_submodule = value is sys.modules.get(f"{module.__name__}.{name}")
            copies[name] = self.copy(value, names if is_submodule else other_names)
        if all(copies[name] is value for name, value in originals.items()):
            return module
        copy = ModuleType(module.__name__)
        vars(copy).update(copies, __getattr__=partial(getattr, module))
        return copy


def texts_in(function: Callable[..., Any] | None) -> set[str]:
    """Return every text that a function, or one that it calls, could use as a key."""
    copier = FunctionCopier()
    copier.copy(function)
    return {each for each in copier.literals() if isinstance(each, str)}


def _is_users(function: Any) -> bool:
    """Tell whether this is a plain function, and not a library's."""
    if not inspect.isfunction(function):
        return False
    package = (function.__module__ or "").partition(".")[0]
    return package not in _LIBRARIES


def _unpacked(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, CodeType):
            yield from _unpacked(value.co_consts)
        elif isinstance(value, tuple | frozenset):
            yield from _unpacked(value)
        else:
            yield value


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    """Yield a function's code, and that of the lambdas and functions defined within it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


def _names_in(code: CodeType) -> list[str]:
    return sorted({name for each in _with_nested(code) for name in each.co_names})


@lru_cache(maxsize=256)
def _has_try(code: CodeType) -> bool:
    """Tell whether code has a handler other than that of a `with`.

    This is the one use of CPython's opcodes: nothing else in a code object tells the two apart.
    """
    for each in _with_nested(code):
        for first, second in pairwise(dis.get_instructions(each)):
            if first.opname == "PUSH_EXC_INFO" and second.opname != "WITH_EXCEPT_START":
                return True
    return False
