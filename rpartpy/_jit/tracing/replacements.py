"""What takes the place of Python's, math's, numpy's and scipy's functions during tracing.

Most of numpy works on stand-ins as it is. Replaced here are the functions that would demand a real
number, make an array that cannot hold a stand-in, start a path for each element, or treat an array
of objects otherwise than one of floats.
"""

import math
import operator
import random
from collections.abc import Callable
from contextlib import suppress
from functools import partial, reduce
from typing import Any, NoReturn

import numpy as np

from . import linear_algebra
from .standins import (
    CannotTrace,
    StandIn,
    StandInArray,
    as_traced,
    cast,
    element_type,
    record,
    select,
    where,
)
from .ufuncs import C_FUNCTIONS

_RANDOM_GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)
_UFUNC_NAMES = {c_name: name for name, c_name in C_FUNCTIONS.items()} | {"pow": "power"}


class MathDomainError(ValueError):
    """What `math` raises for the logarithm of 0, say."""


class MathRangeError(OverflowError):
    """What `math` raises for a result that is too large."""


def replacement_for(value: Any) -> Any:
    """Return what a traced function sees in place of a value that it reads from outside."""
    if id(value) in _REPLACEMENTS:
        return _REPLACEMENTS[id(value)]
    owner = getattr(value, "__self__", None) if callable(value) else value
    if isinstance(owner, _RANDOM_GENERATORS):
        return _untraceable  # One draw would serve for every cut.
    if not callable(value) or isinstance(value, type | np.ufunc):
        return value

    module = getattr(value, "__module__", None) or ""
    if module == "math":
        return partial(_call_math, value)
    if module.split(".")[:2] == ["numpy", "ma"]:  # It finds no NaN among objects.
        return _untraceable
    if module.startswith("numpy"):
        return partial(_call_numpy, value)
    # Known by name, so that scipy.special is imported only by those who use it.
    if module.startswith("scipy.special") and getattr(value, "__name__", "") == "logsumexp":
        return partial(_call_numpy, _logsumexp)
    return value


def _untraceable(*arguments: Any, **options: Any) -> NoReturn:
    raise CannotTrace


# Python's own functions, and math's


class _FloatType:
    """Serves for `float` or `np.float64`: as a conversion, as a dtype and in `isinstance`."""

    dtype = np.dtype(np.float64)

    def __init__(self, original: type) -> None:
        self.original = original

    def __call__(self, value: Any) -> Any:
        return cast(value, self.original)

    def __instancecheck__(self, value: Any) -> bool:
        return isinstance(value, self.original)


def _hasattr(value: Any, name: str) -> bool:
    return hasattr(value.value_type if isinstance(value, StandIn) else value, name)


def _best(
    original: Callable[..., Any], is_better: Callable[..., Any], *values: Any, **options: Any
) -> Any:
    """Do as `max` or `min` does, without starting a path."""
    if options:
        return original(*values, **options)
    best, *others = values if len(values) > 1 else values[0]
    for value in others:
        best = select(is_better(value, best), value, best)
    return best


def _call_math(function: Any, *operands: Any, **options: Any) -> Any:
    """Call one of math's functions, whose operands may be stand-ins."""
    stand_ins = [each for each in operands if isinstance(each, StandIn)]
    if not stand_ins:
        return function(*operands, **options)
    if function is math.remainder:  # numpy's function of that name is another.
        raise CannotTrace

    if function is math.log and len(operands) == 2:
        result = np.log(operands[0]) / np.log(operands[1])
    elif function is math.hypot:
        result = reduce(np.hypot, operands[1:], abs(operands[0]))
    else:
        result = record(_UFUNC_NAMES.get(function.__name__, function.__name__), *operands)

    if function in (math.isnan, math.isinf, math.isfinite):
        return cast(result, bool)
    if result.trace.math_raises:
        had_nan = reduce(np.logical_or, map(np.isnan, stand_ins))
        were_finite = reduce(np.logical_and, map(np.isfinite, stand_ins))
        if (np.isnan(result) & ~had_nan) | (np.isinf(result) & were_finite):
            if function in (math.exp, math.expm1, math.sinh, math.cosh):
                raise MathRangeError
            raise MathDomainError
    return cast(result, int if function in (math.floor, math.ceil, math.trunc) else float)


# Making arrays


def _make_array(make: Callable[..., np.ndarray], *arguments: Any, **options: Any) -> Any:
    """Call `np.zeros` or its like, and return an array into which stand-ins can be put."""
    array = make(*arguments, **options)
    if array.dtype in (np.float64, np.int64, object):
        return as_traced(array.astype(object))
    return array


def _full_like(template: Any, fill_value: Any, dtype: Any = None, shape: Any = None) -> Any:
    template = np.asarray(template, object)
    if dtype is None:
        dtype = element_type(template)
    zeros = np.zeros(template.shape if shape is None else shape, object)
    array = zeros.view(StandInArray).astype(dtype)
    array[...] = fill_value
    return array


def _filled_with(fill_value: int) -> Callable[..., Any]:
    """Make a replacement for `np.zeros_like` or `np.ones_like`."""
    return lambda template, *others, **options: _full_like(template, fill_value, *others, **options)


def _array(values: Any, dtype: Any = None) -> Any:
    array = np.array(values)
    if array.dtype == object:
        array = as_traced(array)
        return array if dtype is None else array.astype(dtype)
    array = np.array(values, dtype)
    # Integers stay as they are, since they may be meant as an index.
    return as_traced(array.astype(object)) if array.dtype == np.float64 else array


def _asarray(values: Any, dtype: Any = None) -> Any:
    """Do as `_array` does, but share memory with an array of the right type."""
    if isinstance(values, StandInArray):
        return values.astype(object if dtype is None else dtype, copy=False)
    if isinstance(values, np.ndarray):
        return as_traced(np.asarray(values, dtype))
    return _array(values, dtype)


class _Joiner:
    """Serves for `np.r_` or `np.c_`."""

    def __init__(self, original: Any) -> None:
        self.original = original

    def __getitem__(self, parts: Any) -> Any:
        if not isinstance(parts, tuple):
            parts = (parts,)
        # numpy would take a lone stand-in for the number that it claims to be.
        parts = tuple(np.array([each]) if isinstance(each, StandIn) else each for each in parts)
        return as_traced(self.original[parts])


# Other functions of numpy and scipy


def _call_numpy(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Call a function of arrays, so that stand-ins go in and come out as a `StandInArray`.

    From a list of stand-ins numpy would make a plain array of objects, and then compare and add
    them otherwise than it does numbers.
    """
    if function is not np.block:  # Its lists are not arrays.
        arguments = tuple(map(_as_argument, arguments))
    return as_traced(function(*arguments, **options))


def _as_argument(value: Any) -> Any:
    if isinstance(value, list | tuple):
        with suppress(ValueError):  # Ragged lists are no array.
            array = np.array(value)
            if any(isinstance(each, StandIn) for each in array.flat):
                value = array
    return as_traced(value)


def _where(condition: Any, *choices: Any) -> Any:
    if choices:
        return where(condition, *choices)
    return np.where(np.asarray(condition).astype(bool))


def _nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    values = _asarray(x)
    if element_type(np.asarray(values, object)) is not np.float64:
        return _array(x) if copy else x
    largest = np.finfo(np.float64).max
    result = where(values == math.inf, largest if posinf is None else posinf, values)
    result = where(values == -math.inf, -largest if neginf is None else neginf, result)
    result = where(np.isnan(values), nan, result)
    if copy or not isinstance(x, np.ndarray):
        return result
    x[...] = result
    return x


def _nansum(x: Any, *others: Any, **options: Any) -> Any:
    return np.sum(_nan_to_num(x, posinf=math.inf, neginf=-math.inf), *others, **options)


def _diff(a: Any, n: int = 1, axis: int = -1, **ends: Any) -> Any:
    if not _are_booleans(a, *ends.values()):
        return np.diff(a, n, axis, **ends)
    # The difference of booleans is whether they differ.
    integer_ends = {name: _array(end, int) for name, end in ends.items()}
    return np.diff(_array(a, int), n, axis, **integer_ends) % 2 != 0


def _are_booleans(*values: Any) -> bool:
    return all(element_type(np.asarray(each, object)) is np.bool_ for each in values)


def _median(a: Any, axis: int | None = None, keepdims: bool = False) -> Any:
    a = _array(a, float)
    ordered = np.sort(a, axis=axis)
    if axis is not None:
        ordered = np.moveaxis(ordered, axis, 0)
    middle = ordered[(len(ordered) - 1) // 2 : len(ordered) // 2 + 1].mean(axis=0)
    median = where(np.isnan(ordered[-1]), math.nan, middle)
    if keepdims:
        return np.expand_dims(median, tuple(range(a.ndim)) if axis is None else axis)
    return median


def _norm(x: Any, ord: Any = None, *others: Any, **options: Any) -> Any:
    if ord == math.inf and np.ndim(x) == 1:
        return np.max(np.abs(x), *others, **options)
    return np.linalg.norm(x, ord, *others, **options)


def _searchsorted(a: Any, v: Any, side: Any = "left") -> Any:
    places = [len(a) if np.isnan(each) else np.searchsorted(a, each, side) for each in np.ravel(v)]
    return np.reshape(places, np.shape(v))[()]


def _logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: bool = False) -> Any:
    a = _array(a, float)
    counted = a if b is None else where(np.equal(b, 0), -math.inf, a)
    largest = np.max(counted, axis=axis, keepdims=True)
    shift = where(np.isfinite(largest), largest, 0.0)

    def log_of_sum(exponents: Any) -> Any:
        terms = np.exp(exponents) if b is None else np.multiply(b, np.exp(exponents))
        return np.log(np.sum(terms, axis=axis, keepdims=True))

    result = log_of_sum(counted - shift) + shift
    if b is not None:
        # Where that is not finite, scipy takes the plain formula, and so counts every term.
        result = where(np.isfinite(result), result, log_of_sum(a))
    return result if keepdims else np.squeeze(result, axis)


_ORIGINALS_AND_REPLACEMENTS: list[tuple[Any, Any]] = [
    (float, _FloatType(float)),
    (np.float64, _FloatType(np.float64)),
    (max, partial(_best, max, operator.gt)),
    (min, partial(_best, min, operator.lt)),
    (hasattr, _hasattr),
    (type, _untraceable),
    (np.zeros, partial(_make_array, np.zeros)),
    (np.empty, partial(_make_array, np.zeros)),
    (np.ones, partial(_make_array, np.ones)),
    (np.full, partial(_make_array, np.full)),
    (np.eye, partial(_make_array, np.eye)),
    (np.identity, partial(_make_array, np.identity)),
    (np.zeros_like, _filled_with(0)),
    (np.empty_like, _filled_with(0)),
    (np.ones_like, _filled_with(1)),
    (np.full_like, _full_like),
    (np.array, _array),
    (np.asarray, _asarray),
    (np.r_, _Joiner(np.r_)),
    (np.c_, _Joiner(np.c_)),
    (np.where, _where),
    (np.nan_to_num, _nan_to_num),
    (np.nansum, _nansum),
    (np.diff, partial(_call_numpy, _diff)),
    (np.median, _median),
    (np.searchsorted, partial(_call_numpy, _searchsorted)),
    (np.linalg.norm, partial(_call_numpy, _norm)),
    (np.linalg.solve, linear_algebra.solve),
    (np.linalg.inv, linear_algebra.inverse),
    (np.linalg.det, linear_algebra.determinant),
    (np.linalg.slogdet, linear_algebra.sign_and_log_determinant),
    (np.linalg.cholesky, linear_algebra.cholesky),
]
# By identity, since the values that are looked up need not be hashable.
_REPLACEMENTS = {id(original): other for original, other in _ORIGINALS_AND_REPLACEMENTS}
