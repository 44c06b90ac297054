"""Numbers and arrays that record what is done to them, in place of doing it.

>>> trace = Trace()
>>> x = trace.step("left", detail=0)
>>> print(trace.listing([np.sqrt(x * x + 1).place]))
0: left 0
1: mul #0 #0
2: number 1.0
3: add #1 #2
4: sqrt #3

Compiled code holds every value as a float. But a stand-in knows the type that Python's value would
have, since that can change a result: `True + True` is 2, while `np.True_ + np.True_` is True.
"""

import operator
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NoReturn

import numpy as np

from .graph import Graph
from .ufuncs import C_FUNCTIONS, FORMULAS, OPERATIONS

_MOST_PATHS = 64
_MOST_STEPS = 50_000
_BOOLEANS = (bool, np.bool_)
_LOGICAL = {
    "bitwise_and": "logical_and",
    "bitwise_or": "logical_or",
    "bitwise_xor": "logical_xor",
    "invert": "logical_not",
}


class CannotTrace(BaseException):
    """A function does what stand-ins cannot. Its own `except Exception` must not hide that."""


class Trace(Graph):
    """A graph that runs a function down each of its paths, and selects among their results.

    A *path* is one set of outcomes for the conditions, such as `if s[0] > 0`, that the function
    asks of stand-ins.
    """

    def __init__(self) -> None:
        super().__init__()
        # Whether `math` raises as Python's does. Each chance to raise costs a path, so this is set
        # only for a function that could catch the error.
        self.math_raises = False
        self._forced: list[bool] = []  # the outcomes with which the current path must begin
        self._outcomes: dict[int, bool] = {}  # those so far, in order, by the condition's place
        self._n_paths = 0
        self._first_step = 0

    def step(self, operation: str, *operands: Any, detail: Any = None) -> "StandIn":
        """Record an operation on stand-ins and numbers."""
        places = [self.stand_in(operand).place for operand in operands]
        return StandIn(self, self.add(operation, *places, detail=detail))

    def stand_in(self, value: Any) -> "StandIn":
        """Return a stand-in for a number. A stand-in is returned as it is."""
        if isinstance(value, StandIn):
            return value
        return StandIn(self, self.number(value))

    def run_all_paths(self, run: Callable[[], Sequence[Any]]) -> list["StandIn"]:
        """Return formulas for the values that `run` returns, whichever path it takes."""
        self._n_paths = 1
        self._first_step = len(self.steps)
        results = [self.stand_in(each) for each in self._run_paths_from(run, [])]
        self._require_within_limits()
        return results

    def _run_paths_from(self, run: Callable[[], Sequence[Any]], forced: list[bool]) -> Any:
        """Run every path that begins with the outcomes `forced`, and merge their results.

        The first takes each further condition as true. Then each of those, from the last to the
        first, is forced to be false.
        """
        self._forced = forced
        self._outcomes = {}
        results = run()
        conditions = list(self._outcomes)
        outcomes = list(self._outcomes.values())
        for depth in reversed(range(len(forced), len(conditions))):
            otherwise = self._run_paths_from(run, [*outcomes[:depth], False])
            results = list(where(StandIn(self, conditions[depth]), results, otherwise))
        return results

    def decide(self, condition: int) -> bool:
        """Return the outcome, on the current path, of the condition at this place."""
        if condition not in self._outcomes:
            depth = len(self._outcomes)
            if depth < len(self._forced):
                self._outcomes[condition] = self._forced[depth]
            else:
                self._outcomes[condition] = True
                self._n_paths += 1
            self._require_within_limits()
        return self._outcomes[condition]

    def _require_within_limits(self) -> None:
        if self._n_paths > _MOST_PATHS:
            raise CannotTrace(f"it has over {_MOST_PATHS} paths through its branches and loops")
        if len(self.steps) - self._first_step > _MOST_STEPS:
            raise CannotTrace(f"it takes over {_MOST_STEPS:,} operations")


def _operator(python: Callable[..., Any], ufunc: np.ufunc) -> Callable[..., Any]:
    """Make the method for an operator, which Python and numpy know by these two functions."""

    def method(*operands: Any) -> Any:
        if ufunc is np.multiply and any(isinstance(each, list | tuple) for each in operands):
            raise CannotTrace  # This repeats the list.
        if any(isinstance(each, np.ndarray | list | tuple) for each in operands):
            return ufunc(*operands)
        return _record_as(ufunc.__name__, operands, _result_type(python, *map(type_of, operands)))

    return method


def _reflected(method: Callable[..., Any]) -> Callable[..., Any]:
    return lambda second, first: method(first, second)


def _array_ufunc(self: Any, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    """Apply one of numpy's elementwise functions, or a reduction by it, to stand-ins."""
    (out,) = options.pop("out", (None,))
    mask = options.pop("where", True)
    dtype = options.pop("dtype", None)
    if mask is not True and (out is None or method != "__call__"):
        raise CannotTrace
    if ufunc is np.power and method == "__call__" and _is_one_half(inputs[1]):
        ufunc = np.sqrt  # as numpy does, though the two differ at -inf
        inputs = inputs[:1]

    arrays = [np.asarray(each, object) for each in inputs]
    if method in ("reduce", "accumulate"):
        if ufunc in (np.logical_and, np.logical_or):
            dtype = bool
        elif ufunc in (np.add, np.multiply) and dtype is None:
            dtype = np.result_type(element_type(arrays[0]), int)  # Booleans are counted.
    if dtype is not None:
        if method == "__call__" and np.dtype(dtype).kind in "bi":
            raise CannotTrace  # Here it may be the type of the result alone.
        arrays = [_cast_array(each, dtype) for each in arrays]

    # A product of matrices is left to numpy, which uses the elements' own `*` and `+`.
    if not ufunc.signature:
        identity = ufunc.identity  # the result of reducing an empty array
        if identity is not None:
            identity = np.bool_(identity) if dtype is bool else np.float64(identity)
        ufunc = np.frompyfunc(partial(_apply, ufunc), ufunc.nin, 1, identity=identity)
    result = as_traced(getattr(ufunc, method)(*arrays, **options))
    if out is None:
        return result
    np.asarray(out)[...] = where(mask, result, out)
    return out


def _is_one_half(value: Any) -> bool:
    return type(value) in (float, np.float64) and value == 0.5


class StandIn:
    """A number that is not known yet: the result of the step at `place` in `trace`."""

    def __init__(self, trace: Trace, place: int, value_type: Any = np.float64) -> None:
        self.trace = trace
        self.place = place
        self.value_type = value_type

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """Answer `isinstance` and `match` as the real value would."""
        return self.value_type

    def __bool__(self) -> bool:
        return self.trace.decide(self.place)

    def _needs_a_real_number(self, *arguments: Any) -> NoReturn:
        raise CannotTrace

    __float__ = __int__ = __round__ = _needs_a_real_number

    __array_ufunc__ = _array_ufunc
    __add__ = _operator(operator.add, np.add)
    __sub__ = _operator(operator.sub, np.subtract)
    __mul__ = _operator(operator.mul, np.multiply)
    __truediv__ = _operator(operator.truediv, np.divide)
    __floordiv__ = _operator(operator.floordiv, np.floor_divide)
    __mod__ = _operator(operator.mod, np.remainder)
    __pow__ = _operator(operator.pow, np.power)
    __and__ = __rand__ = _operator(operator.and_, np.bitwise_and)
    __or__ = __ror__ = _operator(operator.or_, np.bitwise_or)
    __xor__ = __rxor__ = _operator(operator.xor, np.bitwise_xor)
    __radd__ = _reflected(__add__)
    __rsub__ = _reflected(__sub__)
    __rmul__ = _reflected(__mul__)
    __rtruediv__ = _reflected(__truediv__)
    __rfloordiv__ = _reflected(__floordiv__)
    __rmod__ = _reflected(__mod__)
    __rpow__ = _reflected(__pow__)
    __lt__ = _operator(operator.lt, np.less)
    __le__ = _operator(operator.le, np.less_equal)
    __gt__ = _reflected(__lt__)
    __ge__ = _reflected(__le__)
    __eq__ = _operator(operator.eq, np.equal)
    __ne__ = _operator(operator.ne, np.not_equal)
    __neg__ = _operator(operator.neg, np.negative)
    __pos__ = _operator(operator.pos, np.positive)
    __abs__ = _operator(operator.abs, np.absolute)
    __invert__ = _operator(operator.invert, np.invert)

    def clip(self, *limits: Any, **options: Any) -> Any:
        return np.asarray(self).view(StandInArray).clip(*limits, **options)

    def astype(self, dtype: Any) -> Any:
        return _cast_array(self, dtype).item()

    def select(self, if_true: Any, if_false: Any) -> "StandIn":
        """Choose between two values by this one, without starting a path."""
        value_type = _common_type(type_of(if_true), type_of(if_false))
        place = self.trace.stand_in(if_true).place
        if place != self.trace.stand_in(if_false).place:
            place = self.trace.step("select", self, if_true, if_false).place
        return StandIn(self.trace, place, value_type)


class StandInArray(np.ndarray):
    """An array of stand-ins and numbers, all of one numpy type. Its own dtype is `object`.

    numpy orders objects by asking `if a < b`, which starts many paths and mistakes a NaN. So the
    methods that compare elements are written anew.
    """

    __array_ufunc__ = _array_ufunc

    def __getitem__(self, index: Any) -> Any:
        return super().__getitem__(_real_index(index))

    def __setitem__(self, index: Any, value: Any) -> None:
        value = _cast_array(value, element_type(self))
        if _is_mask(index) and index.shape == self.shape and value.ndim == 0:
            super().__setitem__(..., where(index, value, self))  # This starts no path.
        else:
            super().__setitem__(_real_index(index), value[()])

    @property  # type: ignore[misc]
    def real(self) -> Any:
        """Itself. `np.var` asks for this, and numpy would ask each element."""
        return self

    def fill(self, value: Any) -> None:
        self[...] = value

    def astype(self, dtype: Any, *others: Any, **options: Any) -> Any:
        if not options.get("copy", True) and np.dtype(dtype) in (element_type(self), object):
            return self
        return _cast_array(self, dtype).view(StandInArray)

    def argmax(self, axis: Any = None, out: None = None) -> Any:  # type: ignore[override]
        return _along_axis(partial(_index_of_best, operator.gt), self, axis)

    def argmin(self, axis: Any = None, out: None = None) -> Any:  # type: ignore[override]
        return _along_axis(partial(_index_of_best, operator.lt), self, axis)

    def sort(self, axis: Any = -1, *others: Any, **options: Any) -> None:
        if options.get("descending"):
            raise CannotTrace
        np.asarray(self)[...] = _along_axis(_sorted, self, axis)

    def argsort(self, axis: Any = -1, kind: Any = None, order: Any = None, **options: Any) -> Any:
        """Keep ties in order, whatever the `kind`: numpy's default leaves their order open."""
        if options.get("descending"):
            raise CannotTrace
        return _along_axis(_stable_order, self, axis)


# Types


def type_of(value: Any) -> Any:
    """Return the type of a number, or of the number for which a stand-in stands."""
    return value.__class__


def element_type(array: np.ndarray) -> Any:
    """Return the type that numpy would give an array of these stand-ins and numbers."""
    types = {type_of(each) for each in array.flat}
    return np.result_type(*types).type if types else np.float64


def cast(value: Any, value_type: Any) -> Any:
    """Convert a stand-in or a number to a type, as `value_type(value)` would."""
    if type_of(value) is value_type:
        return value
    if not isinstance(value, StandIn):
        return value_type(value)
    if value.value_type not in _BOOLEANS:
        if value_type in _BOOLEANS:
            value = value != 0
        elif issubclass(value_type, int | np.integer):
            value = record("trunc", value) + 0.0  # An integer is never -0.
    return StandIn(value.trace, value.place, value_type)


def _cast_array(values: Any, dtype: Any) -> np.ndarray:
    """Copy values into a plain array of objects, each converted to the type of `dtype`."""
    array = np.array(values, object)
    if np.dtype(dtype) == object:
        return array
    if np.dtype(dtype) not in (np.float64, np.int64, np.int32, np.bool_):
        raise CannotTrace  # Its rounding or overflow would have to be imitated.
    value_type = np.dtype(dtype).type
    for index in np.ndindex(array.shape):
        array[index] = cast(array[index], value_type)
    return array


@cache
def _result_type(function: Callable[..., Any], *operand_types: Any) -> Any:
    """Find the type of a function's result by trying it. This raises where Python would."""
    with np.errstate(all="ignore"):
        return type(function(*(each(1) for each in operand_types)))


@cache
def _common_type(first: Any, second: Any) -> Any:
    """Return the type for a value that may have either of two."""
    if issubclass(first, np.generic) or issubclass(second, np.generic):
        return np.result_type(first, second).type
    return max(first, second, key=[bool, int, float].index)


def as_traced(value: Any) -> Any:
    """Turn an array of objects into a `StandInArray`, or into its element if it has no axes.

    The elements are converted, in place, to their common type. Any other value is returned as is.
    """
    if not isinstance(value, np.ndarray) or value.dtype != object:
        return value
    array = np.asarray(value)
    common = element_type(array)
    if any(type_of(each) is not common for each in array.flat):
        array[...] = _cast_array(array, common)
    return array.view(StandInArray) if array.ndim else array.item()


# Recording


def select(condition: Any, if_true: Any, if_false: Any) -> Any:
    """Return `if_true if condition else if_false`, without starting a path."""
    if isinstance(condition, StandIn):
        return condition.select(if_true, if_false)
    return if_true if condition else if_false


def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    """Do as `np.where` does, for stand-ins."""
    choices = [np.asarray(each, object) for each in (if_true, if_false)]
    common = np.result_type(*map(element_type, choices))
    chosen = np.frompyfunc(select, 3, 1)(np.asarray(condition, object), *choices)
    return as_traced(_cast_array(chosen, common))


def record(name: str, *operands: Any) -> StandIn:
    """Record the ufunc of this name, on floats. At least one operand must be a stand-in."""
    trace = next(each.trace for each in operands if isinstance(each, StandIn))
    if name in OPERATIONS:
        return trace.step(OPERATIONS[name], *operands)
    if name in C_FUNCTIONS:
        return trace.step("c", *operands, detail=C_FUNCTIONS[name])
    if name not in FORMULAS:
        raise CannotTrace(f"{name} is not among the functions that can be compiled")
    floats = [cast(trace.stand_in(each), np.float64) for each in operands]
    return cast(FORMULAS[name](*floats), np.float64)


def _record_as(name: str, operands: Sequence[Any], result_type: Any) -> StandIn:
    """Record the ufunc of this name, for operands that give a result of this type."""
    if result_type in _BOOLEANS:
        name = "logical_or" if name == "add" else _LOGICAL.get(name, name)
    result = record(name, *operands)
    if name in ("floor_divide", "remainder") and issubclass(result_type, np.integer):
        result = np.isfinite(result).select(result, 0)  # numpy's answer for x // 0
    return StandIn(result.trace, result.place, result_type)


def _apply(ufunc: np.ufunc, *operands: Any) -> Any:
    """Apply a ufunc to single numbers or stand-ins."""
    if not any(isinstance(each, StandIn) for each in operands):
        return ufunc(*operands)
    return _record_as(ufunc.__name__, operands, _result_type(ufunc, *map(type_of, operands)))


# Indexing and ordering


def _is_mask(index: Any) -> bool:
    return isinstance(index, StandInArray) and element_type(index) is np.bool_


def _real_index(index: Any) -> Any:
    """Turn an index into one that numpy takes. Each stand-in in a mask starts a path."""
    if isinstance(index, StandInArray):
        return np.asarray(index).astype(element_type(index) if index.size else int)
    return index


def _along_axis(function: Callable[..., Any], array: np.ndarray, axis: int | None) -> Any:
    """Apply a function of a vector along one axis, or to all the elements if `axis` is None."""
    if axis is None:
        return function(array.ravel())
    return np.apply_along_axis(lambda row: function(as_traced(row)), axis, np.asarray(array))[()]


def _index_of_best(is_better: Callable[..., Any], values: np.ndarray) -> np.intp:
    """Find the first NaN, or else the first of the best values. Each answer is one path."""
    best = values[0]
    best_index = 0
    for index, value in enumerate(values[1:], start=1):
        wins = is_better(value, best) | (np.isnan(value) & ~np.isnan(best))
        best = select(wins, value, best)
        best_index = select(wins, index, best_index)
    for index in range(len(values) - 1):
        if best_index == index:
            return np.intp(index)
    return np.intp(len(values) - 1)


def _sorts_before(first: Any, second: Any) -> Any:
    return (first < second) | (np.isnan(second) & ~np.isnan(first))


def _sorted(values: np.ndarray) -> np.ndarray:
    """Sort by a fixed series of exchanges between neighbours, which starts no path."""
    result = np.array(values, object)
    for end in range(1, len(result)):
        for index in range(end, 0, -1):
            low, high = result[index - 1 : index + 1]
            swaps = _sorts_before(high, low)
            result[index - 1] = select(swaps, high, low)
            result[index] = select(swaps, low, high)
    return result


def _stable_order(values: np.ndarray) -> np.ndarray:
    """Find the indexes that sort a vector, by insertion. Each possible order is one path."""
    order: list[int] = []
    for index, value in enumerate(values):
        position = index
        while position > 0 and _sorts_before(value, values[order[position - 1]]):
            position -= 1
        order.insert(position, index)
    return np.array(order, np.intp)
