"""From a user's function to steps of a trace, in the fastest way that works for it."""

import inspect
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np

from .emit import address_of
from .graph import LEFT, RIGHT
from .library import DomainError, RangeError, for_tracing
from .node_sums import NodeSums
from .outside import Rebuilder
from .scalar import compile_scalar
from .standins import CannotFollow, StandIn, StandInArray, Trace, traced

_MOST_CONSTANTS = 10_000
_NEVER_RAISED = {"ArithmeticError", "FloatingPointError", "ZeroDivisionError"}


def takes_parms(role: str, function: Callable[..., Any], *arguments: str) -> bool:
    """Whether a function wants `parms` after these arguments."""
    if not callable(function):
        raise TypeError(f"{role} must be a function; got {function!r}")
    signature, count = inspect.signature(function), len(arguments)
    is_declared = "parms" in signature.parameters
    for extra in (1,) if is_declared else (0, 1):
        with suppress(TypeError):
            bound = signature.bind(*range(count + extra))
            if not is_declared or bound.arguments.get("parms") == count:
                return bool(extra)
    listed = ", ".join(arguments)
    raise TypeError(f"{role} must take ({listed}) or ({listed}, parms); got {signature}")


class UserFunction:
    """A function of one side's sums, or of both sides', and perhaps of `parms`.

    `role` is what messages call it, and `sides` are the names of its arguments.
    """

    def __init__(self, role: str, function: Callable[..., Any], *sides: str) -> None:
        self.role, self.function, self.sides = role, function, len(sides)
        self.takes_parms = takes_parms(role, function, *sides)

    def __call__(self, sums: list[np.ndarray], parms: Any) -> np.ndarray:
        """Its result for real sums, worked out by Python."""
        with np.errstate(all="ignore"):
            result = self.function(*map(np.copy, sums), *[deepcopy(parms)] * self.takes_parms)
        with suppress(TypeError, ValueError):
            if result is not None and np.ndim(result) < 2 and np.size(result):
                return np.array(result, np.float64)
        raise TypeError(f"{self.role} must return a number or a vector; got {result!r:.80}")

    def follow(self, trace: Trace, total: np.ndarray, parms: Any) -> list[StandIn]:
        """Its results, as formulas of the sums LEFT and RIGHT. `total` is a sample of sums."""
        sums = [
            [trace.step(side, detail=column) for column in range(len(total))]
            for side in (LEFT, RIGHT)[: self.sides]
        ]
        rebuilder = Rebuilder(for_tracing)
        function = rebuilder.rebuild(self.function)
        trace.math_raises = has_handler = rebuilder.catches_exceptions()
        if has_handler and (errors := rebuilder.names_used() & _NEVER_RAISED):
            raise TypeError(
                f"{self.role} cannot catch {min(errors)}, since compiled arithmetic gives inf or "
                "NaN instead. Test first, as in `a / b if b > 0 else 0`."
            )

        def run(make_parms: Callable[[], Any]) -> list[Any]:
            arrays = (traced(np.array(side, object)) for side in sums)
            try:
                result = np.asarray(function(*arrays, *[make_parms()] * self.takes_parms), object)
            except (np.linalg.LinAlgError, AssertionError, DomainError, RangeError):
                return [math.nan]
            if result.ndim > 1 or not result.size:
                raise CannotFollow
            return [trace.lift(each) for each in result.flat]

        # A parm that sets a length, or goes to a function that needs real numbers, becomes code.
        makers = (_ParmsMaker(trace, parms), lambda: deepcopy(parms))
        for make_parms in makers[1:] if rebuilder.asks_about_types() else makers:
            with suppress(Exception, CannotFollow), np.errstate(all="ignore"):
                results = trace.explore(partial(run, make_parms))
                # A handler may have caught a failure that only stand-ins could cause.
                if not has_handler or self._agrees(results, total, parms):
                    return results
        return self._call(trace, sums, total, parms)

    def follow_number(self, trace: Trace, total: np.ndarray, parms: Any) -> StandIn:
        results = self.follow(trace, total, parms)
        if len(results) > 1:
            raise TypeError(f"{self.role} must return one number; got {len(results)}")
        return results[0]

    def _agrees(self, results: list[StandIn], total: np.ndarray, parms: Any) -> bool:
        """Whether formulas give what Python does, for one sample of sums."""
        trace, sums = results[0].trace, total / self.sides
        lefts = {(RIGHT, column): trace.add(LEFT, detail=column) for column in range(len(sums))}
        address = address_of(trace.listing(trace.substitute([r.place for r in results], lefts)))
        got = NodeSums(sums[None], sums[None]).values(
            address, np.array(trace.constants), len(results)
        )
        return np.allclose(got[0], self([sums] * self.sides, parms), atol=0, equal_nan=True)

    def _call(
        self, trace: Trace, sums: list[list[StandIn]], total: np.ndarray, parms: Any
    ) -> list[StandIn]:
        # Compiled code cannot pass on an exception with its traceback; this call can.
        sample = self([total / self.sides] * self.sides, parms)
        shape, results = (self.sides, len(total)), sample.size * sample.ndim
        address, constants = compile_scalar(
            self.role, self.function, shape, results, parms, self.takes_parms
        )
        detail = (address, len(trace.constants), sample.size)
        trace.constants += constants
        call = trace.step("call", *(each for side in sums for each in side), detail=detail)
        return [trace.step("item", call, detail=at) for at in range(sample.size)]


class _ParmsMaker:
    """Makes `parms` for each path. Their numbers are constants, entered when first read."""

    def __init__(self, trace: Trace, parms: Any) -> None:
        self.trace, self.parms = trace, parms
        self._entered: dict[Any, Any] = {}

    def __call__(self) -> Any:
        return _LazyParms(self) if isinstance(self.parms, Mapping) else self.read(None, self.parms)

    def read(self, key: Any, value: Any) -> Any:
        if key not in self._entered:
            self._entered[key] = value
            with suppress(ValueError):  # Ragged lists are no array.
                array = np.asarray(value)
                is_plain = isinstance(value, int | float | list | tuple | np.generic | np.ndarray)
                if is_plain and array.dtype.kind in "biuf" and array.size <= _MOST_CONSTANTS:
                    each = [StandIn(self.trace, self.trace.constant(one)) for one in array.flat]
                    self._entered[key] = traced(np.array(each, object).reshape(array.shape))
        found = self._entered[key]
        if isinstance(found, StandInArray) and isinstance(value, list | tuple):
            return found.tolist() if isinstance(value, list) else tuple(found.tolist())
        return found.copy() if isinstance(found, np.ndarray | list) else found


class _LazyParms(Mapping[Any, Any]):
    def __init__(self, maker: _ParmsMaker) -> None:
        self._maker = maker
        self._read: dict[Any, Any] = {}  # A change to an array must show when it is read again.

    def __getitem__(self, key: Any) -> Any:
        if key not in self._read:
            self._read[key] = self._maker.read(key, self._maker.parms[key])
        return self._read[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._maker.parms)

    def __len__(self) -> int:
        return len(self._maker.parms)
