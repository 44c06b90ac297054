"""A user's function of sums: calling it in Python, and turning it into steps of a trace."""

import inspect
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np

from .fallback import compile_fallback
from .function_copies import FunctionCopier
from .graph import LEFT, RIGHT
from .machine_code import compile_listing
from .node_sums import NodeSums
from .replacements import MathDomainError, MathRangeError, replacement_for
from .standins import CannotTrace, StandIn, StandInArray, Trace, as_traced

_MOST_CONSTANTS = 10_000  # in one parm
_NEVER_RAISED = {"ArithmeticError", "FloatingPointError", "ZeroDivisionError"}
# A path that ends in one of these gives NaN. A fit that meets the NaN asks Python for the cause.
_ERRORS_OF_ONE_PATH = (np.linalg.LinAlgError, AssertionError, MathDomainError, MathRangeError)


def takes_parms(role: str, function: Callable[..., Any], *arguments: str) -> bool:
    """Tell whether a function wants `parms` after these arguments. Raise if it fits neither way."""
    if not callable(function):
        raise TypeError(f"{role} must be a function; got {function!r}")
    signature = inspect.signature(function)
    declares_parms = "parms" in signature.parameters
    if not declares_parms:
        with suppress(TypeError):
            signature.bind(*arguments)
            return False
    with suppress(TypeError):
        bound = signature.bind(*arguments, "parms")
        if not declares_parms or bound.arguments.get("parms") == "parms":
            return True
    listed = ", ".join(arguments)
    raise TypeError(f"{role} must take ({listed}) or ({listed}, parms); got {signature}")


class UserFunction:
    """A function of one node's sums, or of the sums on two sides of a cut, and perhaps of `parms`.

    `role` is what messages call it, such as "risk". `sides` are the names of its arguments.
    """

    def __init__(self, role: str, function: Callable[..., Any], *sides: str) -> None:
        self.role = role
        self.function = function
        self.sides = len(sides)
        self.takes_parms = takes_parms(role, function, *sides)

    def __call__(self, sums: list[np.ndarray], parms: Any) -> np.ndarray:
        """Run the function in Python, on copies of `parms` and of each side's sums."""
        arguments = [each.copy() for each in sums]
        if self.takes_parms:
            arguments.append(deepcopy(parms))
        with np.errstate(all="ignore"):
            result = self.function(*arguments)
        with suppress(TypeError, ValueError):
            if result is not None and np.ndim(result) < 2 and np.size(result):
                return np.array(result, np.float64)
        raise TypeError(f"{self.role} must return a number or a vector; got {result!r:.80}")

    def trace(self, trace: Trace, total: np.ndarray, parms: Any) -> list[StandIn]:
        """Record the function in `trace`, and return its results as formulas of LEFT and RIGHT.

        `total` holds each statistic's sum over all the rows, as a sample on which to try it.
        Of three ways, the first that works is taken:

        1. Trace it, with the numbers in `parms` as constants.
        2. Trace it with the real `parms`, as one that sets a loop's length needs.
        3. Compile it with numba, and record one step that calls that code.
        """
        copier = FunctionCopier(replace=replacement_for)
        copy = copier.copy(self.function)
        has_handler = copier.catches_exceptions()
        if has_handler and (errors := copier.names() & _NEVER_RAISED):
            raise TypeError(
                f"{self.role} cannot catch {min(errors)}, since compiled arithmetic gives inf or "
                "NaN instead. Test first, as in `a / b if b > 0 else 0`."
            )
        trace.math_raises = has_handler

        sums = []
        for side in (LEFT, RIGHT)[: self.sides]:
            sums.append([trace.step(side, detail=column) for column in range(len(total))])
        # No stand-in passes `is True`, so code that may ask that gets real booleans.
        real_booleans = any(isinstance(each, bool) for each in copier.literals())
        constants = _ParmsAsConstants(trace, parms, real_booleans)

        obstacle = None
        for make_parms in (constants.make_parms, partial(deepcopy, parms)):
            try:
                with np.errstate(all="ignore"):
                    results = trace.run_all_paths(partial(self._run_path, copy, sums, make_parms))
            except (Exception, CannotTrace) as error:
                obstacle = error
                continue
            # A handler may have caught a failure that only stand-ins could cause.
            if not has_handler or self._agrees_with_python(results, total, parms):
                return results
        return self._record_fallback(trace, sums, total, parms, obstacle)

    def trace_number(self, trace: Trace, total: np.ndarray, parms: Any) -> StandIn:
        """Do as `trace` does, for a function that must return one number."""
        results = self.trace(trace, total, parms)
        if len(results) > 1:
            raise TypeError(f"{self.role} must return one number; got {len(results)}")
        return results[0]

    def _run_path(
        self, copy: Callable[..., Any], sums: list[list[StandIn]], make_parms: Callable[[], Any]
    ) -> list[Any]:
        """Call the function's copy once, with fresh arguments, and return its results as floats."""
        arguments = [as_traced(np.array(side, object)) for side in sums]
        if self.takes_parms:
            arguments.append(make_parms())
        try:
            result = np.asarray(copy(*arguments), object)
        except _ERRORS_OF_ONE_PATH:
            return [math.nan]
        if result.ndim > 1 or not result.size:
            raise CannotTrace
        trace = sums[0][0].trace
        return [StandIn(trace, trace.stand_in(each).place) for each in result.flat]

    def _agrees_with_python(self, results: list[StandIn], total: np.ndarray, parms: Any) -> bool:
        """Tell whether formulas give what Python does, with the total shared among the sides."""
        trace = results[0].trace
        sums = total / self.sides
        lefts = {(RIGHT, column): trace.add(LEFT, detail=column) for column in range(len(sums))}
        places = trace.substitute([each.place for each in results], lefts)
        address = compile_listing(trace.listing(places))
        node = NodeSums(sums[None], sums[None])
        (compiled,) = node.values(address, np.array(trace.constants), len(results))
        return np.allclose(compiled, self([sums] * self.sides, parms), atol=0, equal_nan=True)

    def _record_fallback(
        self,
        trace: Trace,
        sums: list[list[StandIn]],
        total: np.ndarray,
        parms: Any,
        obstacle: BaseException | None,
    ) -> list[StandIn]:
        """Record a call of the function as numba compiles it. `obstacle` stopped the tracing."""
        # If the function is simply wrong, this raises from the user's own line.
        sample = self([total / self.sides] * self.sides, parms)
        address, constants = compile_fallback(
            self.role,
            self.function,
            parms,
            takes_parms=self.takes_parms,
            sums_shape=(self.sides, len(total)),
            result_shape=sample.shape,
            math_raises=trace.math_raises,
            obstacle=obstacle,
        )
        detail = (address, len(trace.constants), sample.size)
        trace.constants += constants
        operands = [each for side in sums for each in side]
        call = trace.step("call", *operands, detail=detail)
        return [trace.step("item", call, detail=index) for index in range(sample.size)]


class _ParmsAsConstants:
    """Makes a `parms` for each path, in which stand-ins for constants replace the numbers."""

    def __init__(self, trace: Trace, parms: Any, real_booleans: bool) -> None:
        self.trace = trace
        self.parms = parms
        self.real_booleans = real_booleans
        self._stand_ins: dict[Any, Any] = {}  # by key, so that all paths read the same constants

    def make_parms(self) -> Any:
        if isinstance(self.parms, Mapping):
            return _LazyParms(self)
        return self.convert(None, self.parms)

    def convert(self, key: Any, value: Any) -> Any:
        """Return a fresh copy of one parm, made of stand-ins if it is made of numbers."""
        if key not in self._stand_ins:
            self._stand_ins[key] = self._record(value)
        converted = self._stand_ins[key]
        if isinstance(converted, StandInArray) and isinstance(value, list):
            return converted.tolist()
        if isinstance(converted, StandInArray) and isinstance(value, tuple):
            return tuple(converted.tolist())
        return converted.copy() if isinstance(converted, np.ndarray | list) else converted

    def _record(self, value: Any) -> Any:
        """Record a parm's numbers as constants. Any other kind of parm is returned as it is."""
        if not isinstance(value, int | float | list | tuple | np.generic | np.ndarray):
            return value
        try:
            array = np.asarray(value)
        except ValueError:  # Ragged lists are no array.
            return value
        kinds = "iuf" if self.real_booleans else "biuf"
        if array.dtype.kind not in kinds or array.size > _MOST_CONSTANTS:
            return value

        numbers = array if isinstance(value, np.ndarray) else np.array(value, object)
        stand_ins = np.empty(array.shape, object)
        for index, number in np.ndenumerate(numbers):
            stand_ins[index] = StandIn(self.trace, self.trace.constant(number), type(number))
        return stand_ins.view(StandInArray) if array.ndim else stand_ins.item()


class _LazyParms(Mapping[Any, Any]):
    """One path's `parms`. Only those that the function reads become constants."""

    def __init__(self, constants: _ParmsAsConstants) -> None:
        self._constants = constants
        self._read: dict[Any, Any] = {}  # A change to an array must show when it is read again.

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """Answer `isinstance` and `match` as the real `parms` would."""
        return type(self._constants.parms)

    def __getitem__(self, key: Any) -> Any:
        if key not in self._read:
            self._read[key] = self._constants.convert(key, self._constants.parms[key])
        return self._read[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._constants.parms)

    def __len__(self) -> int:
        return len(self._constants.parms)
