"""What takes the place of Python's, math's and numpy's functions while a function is traced.

Most of numpy works on stand-ins as it is. These are the functions that would demand a real
number, make an array that cannot hold a stand-in, or start a path for each element.
"""

import math
import random
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NoReturn

import numpy as np

from .standins import (
    C_FUNCTIONS,
    CannotFollow,
    StandIn,
    StandInArray,
    record,
    select,
    traced,
    where,
)

_NUMPY_NAMES = {c_name: name for name, c_name in C_FUNCTIONS.items()} | {"pow": "power"}
_GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)


def for_tracing(value: Any) -> Any:
    """What a traced function sees in place of a value that it reads from outside."""
    if isinstance(getattr(value, "__self__", value) if callable(value) else value, _GENERATORS):
        return _unfollowed  # One draw would serve for every cut.
    if not callable(value):
        return value
    for original, replacement in _REPLACEMENTS:
        if value is original:
            return replacement
    module = getattr(value, "__module__", None) or ""
    if module == "math":
        return partial(_math, value)
    if module.split(".")[:2] == ["numpy", "ma"]:  # It finds no NaN among objects.
        return _unfollowed
    if module.startswith("numpy") and not isinstance(value, type | np.ufunc):
        return lambda *arguments, **options: traced(value(*arguments, **options))
    return value


def _unfollowed(*arguments: Any, **options: Any) -> NoReturn:
    raise CannotFollow


class DomainError(ValueError):
    """What `math` raises for the logarithm of 0, say."""


class RangeError(OverflowError):
    """What `math` raises for a result that is too large."""


def _math(function: Any, *operands: Any, **options: Any) -> Any:
    unknown = [each for each in operands if isinstance(each, StandIn)]
    if not unknown:
        return function(*operands, **options)
    if function is math.remainder:  # numpy's function of that name is another.
        raise CannotFollow
    if function is math.log and len(operands) == 2:
        result = np.log(operands[0]) / np.log(operands[1])
    elif function is math.hypot:
        result = reduce(np.hypot, operands[1:], abs(operands[0]))
    else:
        result = record(_NUMPY_NAMES.get(function.__name__, function.__name__), *operands)
    if unknown[0].trace.math_raises and not function.__name__.startswith("is"):
        was_finite = reduce(np.logical_and, map(np.isfinite, unknown))
        if np.isnan(result) & ~np.isnan(sum(unknown)) | np.isinf(result) & was_finite:
            overflows = function in (math.exp, math.expm1, math.sinh, math.cosh)
            raise RangeError if overflows else DomainError
    return result


def _of_a_real_value(ask: Callable[..., Any]) -> Callable[..., Any]:
    """A question about a value's type, changed to answer for what a stand-in stands for."""

    def answer(value: Any, *others: Any) -> Any:
        return ask(np.float64(0) if isinstance(value, StandIn) else value, *others)

    return answer


def _nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    largest = np.finfo(np.float64).max
    result = where(np.isnan(traced(np.asarray(x, object))), nan, x)
    result = where(result == math.inf, largest if posinf is None else posinf, result)
    result = where(result == -math.inf, -largest if neginf is None else neginf, result)
    if copy or not isinstance(x, np.ndarray):
        return result
    x[...] = result
    return x


def _nansum(x: Any, *others: Any, **options: Any) -> Any:
    return np.sum(_nan_to_num(x, posinf=math.inf, neginf=-math.inf), *others, **options)


class _Float:
    """Serves for `float`, as a conversion, as a dtype and in `isinstance`."""

    dtype = np.dtype(np.float64)

    def __call__(self, value: Any) -> Any:
        return value if isinstance(value, StandIn) else float(value)

    def __instancecheck__(self, value: Any) -> bool:
        return isinstance(value, float)


def _extreme(is_better: Callable[[Any, Any], Any], original: Any) -> Callable[..., Any]:
    def choose(*values: Any, **options: Any) -> Any:
        if options:
            return original(*values, **options)
        values = values if len(values) > 1 else values[0]
        return reduce(lambda best, each: select(is_better(each, best), each, best), values)

    return choose


def _scratch(make: Callable[..., np.ndarray]) -> Callable[..., Any]:
    """A function that makes arrays, changed so that an array of floats can hold stand-ins."""

    def make_scratch(*arguments: Any, **options: Any) -> Any:
        array = make(*arguments, **options)
        return traced(array.astype(object)) if array.dtype in (np.float64, object) else array

    return make_scratch


def _array(values: Any, dtype: Any = None, *, make: Callable[..., np.ndarray]) -> Any:
    if isinstance(values, StandInArray):
        return traced(make(values.astype(dtype, copy=False)))
    holds_stand_ins = np.asarray(values).dtype == object
    is_float = dtype is None or np.dtype(dtype) == np.float64
    # `asarray` must go on sharing memory with an array that it is given.
    copy = make if make is np.asarray and isinstance(values, np.ndarray) else _scratch(make)
    return traced(copy(values, None if holds_stand_ins and is_float else dtype))


def _where(condition: Any, *choices: Any) -> Any:
    return where(condition, *choices) if choices else np.where(np.asarray(condition).astype(bool))


def _eliminate(matrix: Any, beside: np.ndarray) -> tuple[list[list[Any]], Any]:
    """Gaussian elimination with partial pivoting. Returns the rows, and the determinant."""
    size = len(matrix)
    if np.shape(matrix) != (size, size):
        raise ValueError("the matrix must be square")
    rows, determinant = [[*row, *more] for row, more in zip(matrix, beside, strict=True)], 1.0
    for at in range(size):
        for other in range(at + 1, size):
            swap, pair = abs(rows[other][at]) > abs(rows[at][at]), (rows[at], rows[other])
            rows[at], rows[other] = where(swap, pair[::-1], pair).tolist()
            determinant = select(swap, -determinant, determinant)
        pivot = rows[at][at]
        determinant = determinant * pivot
        for other in range(at + 1, size):
            factor = select(pivot == 0, 0.0, np.divide(rows[other][at], pivot))
            rows[other] = [each - factor * above for each, above in zip(rows[other], rows[at])]
    return rows, determinant


def _solve(matrix: Any, wanted: Any) -> Any:
    size = len(matrix)
    rows, _ = _eliminate(matrix, np.asarray(wanted, object).reshape(size, -1))
    if sum(rows[at][at] == 0 for at in range(size)):
        raise np.linalg.LinAlgError("Singular matrix")
    solution = np.array(rows, object)[:, size:]
    for at in reversed(range(size)):
        for later in range(at + 1, size):
            solution[at] = solution[at] - rows[at][later] * solution[later]
        solution[at] = solution[at] / rows[at][at]
    return traced(solution.reshape(np.shape(wanted)))


def _determinant(matrix: Any) -> Any:
    return _eliminate(matrix, np.empty((len(matrix), 0)))[1]


def _sign_and_log_determinant(matrix: Any) -> tuple[Any, Any]:
    # The determinant itself may overflow, or underflow to a zero that still has the sign.
    rows, determinant = _eliminate(matrix, np.empty((len(matrix), 0)))
    logarithm = sum(np.log(abs(row[at])) for at, row in enumerate(rows))
    sign = np.sign(determinant + np.divide(1, determinant))
    return select(logarithm == -math.inf, 0.0, sign), logarithm


_MAKERS = (np.zeros, np.ones, np.full, np.eye, np.identity, np.zeros_like, np.ones_like)
_REPLACEMENTS: list[tuple[Any, Any]] = [
    (float, _Float()),
    (np.float64, _Float()),
    (max, _extreme(lambda each, best: each > best, max)),
    (min, _extreme(lambda each, best: each < best, min)),
    *((make, _scratch(make)) for make in _MAKERS),
    (np.empty, _scratch(np.zeros)),
    (np.empty_like, _scratch(np.zeros_like)),
    *((make, partial(_array, make=make)) for make in (np.array, np.asarray)),
    *((ask, _of_a_real_value(ask)) for ask in (isinstance, hasattr, np.isscalar)),
    (type, _unfollowed),
    (np.nan_to_num, _nan_to_num),
    (np.nansum, _nansum),
    (np.where, _where),
    (np.linalg.solve, _solve),
    (np.linalg.inv, lambda matrix: _solve(matrix, np.eye(len(matrix)))),
    (np.linalg.det, _determinant),
    (np.linalg.slogdet, _sign_and_log_determinant),
]
