"""The values that a function reads from outside itself: its globals, closure and defaults."""

import builtins
import dis
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import pairwise
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

_LIBRARIES = {"numpy", "scipy", "pandas", "numba", *sys.stdlib_module_names}


def is_users(function: Any) -> bool:
    """Whether this is a plain function, and not a library's."""
    return inspect.isfunction(function) and (
        (function.__module__ or "").partition(".")[0] not in _LIBRARIES
    )


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@lru_cache(maxsize=256)
def _instructions(code: CodeType) -> list[dis.Instruction]:
    return [step for each in _nested(code) for step in dis.get_instructions(each)]


def _names(code: CodeType) -> tuple[list[str], list[str]]:
    """The globals that some code reads, and every name that it uses, attributes included."""
    return (
        sorted({step.argval for step in _instructions(code) if step.opname == "LOAD_GLOBAL"}),
        sorted({name for each in _nested(code) for name in each.co_names}),
    )


class Rebuilder:
    """Copies a function, and the user's other functions that it calls, as they stand now.

    `convert` gives what the copies see in place of any other outside value. `wrap` is applied to
    each copy. Afterwards `seen` lists all the code and the values that were met.
    """

    def __init__(
        self,
        convert: Callable[[Any], Any] = lambda value: value,
        wrap: Callable[[FunctionType], Any] = lambda function: function,
    ) -> None:
        self.convert, self.wrap = convert, wrap
        self.seen: list[Any] = []
        self._copies: dict[FunctionType, Any] = {}

    def rebuild(self, value: Any, names: list[str] | None = None) -> Any:
        """`names` are the attributes that may be asked of it, if it is a module."""
        if is_users(getattr(value, "py_func", None)):  # The user has given it to numba already.
            value = value.py_func
        if is_users(value):
            return self._copies.get(value) or self._copy(value)
        if isinstance(value, ModuleType) and names is not None:
            return self._module(value, names)
        self.seen.append(value)
        if isinstance(value, partial):
            return partial(self.rebuild(value.func), *value.args, **value.keywords)
        if isinstance(value, MethodType) and is_users(value.__func__):
            return MethodType(self.rebuild(value.__func__), value.__self__)
        return self.convert(value)

    def catches_exceptions(self) -> bool:
        """Whether any of the code has a `try`, or suppresses an exception."""
        return "suppress" in self.names_used() or any(
            step.opname == "PUSH_EXC_INFO" and after.opname != "WITH_EXCEPT_START"
            for step, after in pairwise(self._steps())
        )

    def names_used(self) -> set[str]:
        """The globals and attributes that any of the code reads."""
        return {step.argval for step in self._steps() if step.opcode in dis.hasname}

    def asks_about_types(self) -> bool:
        """Whether any of the code could tell a stand-in from a number, as `is True` can."""
        return bool(self.names_used() & {"isinstance", "isscalar", "hasattr"}) or any(
            step.opname == "MATCH_CLASS" or (step.opname == "IS_OP" and before.argval is not None)
            for before, step in pairwise(self._steps())
        )

    def _steps(self) -> Iterator[dis.Instruction]:
        codes = (each for each in self.seen if isinstance(each, CodeType))
        return (step for code in codes for step in _instructions(code))

    def _copy(self, function: FunctionType) -> Any:
        code, (globals_read, names) = function.__code__, _names(function.__code__)
        scope: dict[str, Any] = {"__name__": function.__module__, "__builtins__": builtins}
        if any(step.opname == "IMPORT_NAME" for step in _instructions(code)):
            scope["__builtins__"] = vars(builtins) | {
                "__import__": lambda *arguments: self.rebuild(__import__(*arguments), names)
            }
        cells = tuple(CellType() for _ in code.co_freevars)
        self.seen.append(code)
        defaults = function.__defaults__ or ()
        self.seen += defaults
        copy = FunctionType(code, scope, function.__name__, defaults, cells)
        copy.__kwdefaults__ = function.__kwdefaults__
        # It is listed before it is filled in, since it may call itself.
        self._copies[function] = self.wrap(copy)
        for name in globals_read:
            for source in (function.__globals__, vars(builtins)):
                if name in source:
                    scope[name] = self.rebuild(source[name], names)
                    break
        for cell, old in zip(cells, function.__closure__ or ()):
            with suppress(ValueError):  # The variable has no value yet.
                cell.cell_contents = self.rebuild(old.cell_contents, names)
        return self._copies[function]

    def _module(self, module: ModuleType, names: list[str]) -> ModuleType:
        """The module itself, or one that holds the replacements for some of its attributes."""
        present = {name: vars(module)[name] for name in names if name in vars(module)}
        others = [name for name in names if name not in present]
        rebuilt = {}
        for name, value in present.items():
            # Modules may import each other, so only a submodule is asked for a name again.
            is_submodule = value is sys.modules.get(f"{module.__name__}.{name}")
            rebuilt[name] = self.rebuild(value, names if is_submodule else others)
        if all(rebuilt[name] is value for name, value in present.items()):
            return module
        copy = ModuleType(module.__name__)
        vars(copy).update(rebuilt, __getattr__=partial(getattr, module))
        return copy


def texts_in(function: Callable[..., Any] | None) -> set[str]:
    """Every text that a function, or one that it calls, could use as a key."""
    rebuilder, texts = Rebuilder(), set()
    rebuilder.rebuild(function)
    waiting = rebuilder.seen
    while waiting:
        value = waiting.pop()
        if isinstance(value, str):
            texts.add(value)
        elif isinstance(value, CodeType):
            waiting += value.co_consts
        elif isinstance(value, tuple | frozenset):
            waiting += value
    return texts
