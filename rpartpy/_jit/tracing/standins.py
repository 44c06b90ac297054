"""Numbers and arrays that record what is done to them, in place of doing it."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np

from .graph import COMPARISONS, Graph

_MOST_PATHS, _MOST_STEPS = 64, 50_000
_HIGHEST_UNROLLED_POWER = 16

# numpy's name for each function that is left to the C library, and that library's.
C_FUNCTIONS = {
    **{name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "cbrt")},
    **{name: name for name in ("log1p", "expm1", "erf", "erfc", "hypot", "fmod")},
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")},
    "gammaln": "lgamma",
    "gamma": "tgamma",
}


class CannotFollow(BaseException):
    """A function cannot be traced. Its own `except Exception` must not hide that."""


class Trace(Graph):
    """A graph that can run a function down each of its paths, and select among their results."""

    def __init__(self) -> None:
        super().__init__()
        self.math_raises = False  # It costs paths, so it is only for functions with a handler.
        self._forced: list[bool] = []
        self._decided: dict[int, bool] = {}
        self._paths = self._first_step = 0

    def decide(self, condition: int) -> bool:
        """The outcome of a condition, on the path being followed."""
        if condition not in self._decided:
            depth = len(self._decided)
            self._paths += depth >= len(self._forced)
            if self._paths > _MOST_PATHS or len(self.steps) - self._first_step > _MOST_STEPS:
                raise CannotFollow
            self._decided[condition] = self._forced[depth] if depth < len(self._forced) else True
        return self._decided[condition]

    def explore(self, run: Callable[[], Sequence[Any]]) -> list["StandIn"]:
        """The values that `run` returns, whichever path it takes."""
        self._paths, self._first_step = 1, len(self.steps)
        results = [self.lift(each) for each in self._explore(run, [])]
        if len(self.steps) - self._first_step > _MOST_STEPS:
            raise CannotFollow
        return results

    def _explore(self, run: Callable[[], Sequence[Any]], forced: list[bool]) -> Sequence[Any]:
        self._forced, self._decided = forced, {}
        decided = self._decided
        results = run()
        for depth, condition in reversed(list(enumerate(decided))[len(forced) :]):
            others = self._explore(run, [*list(decided.values())[:depth], False])
            results = list(where(StandIn(self, condition), results, others))
        return results

    def lift(self, value: Any) -> "StandIn":
        return value if isinstance(value, StandIn) else StandIn(self, self.number(value))

    def step(self, operation: str, *operands: Any, detail: Any = None) -> "StandIn":
        places = (self.lift(operand).place for operand in operands)
        return StandIn(self, self.add(operation, *places, detail=detail))


def _operators(ufunc: np.ufunc) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """An operator, and the same with its operands reversed."""

    def forward(*operands: Any) -> Any:
        if ufunc is np.multiply and any(isinstance(each, list | tuple) for each in operands):
            raise CannotFollow  # This repeats the list.
        if any(isinstance(each, np.ndarray | list | tuple) for each in operands):
            return ufunc(*operands)
        return apply(ufunc, *operands)

    return forward, lambda first, second: forward(second, first)


def _ufunc(self: Any, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    """Apply one of numpy's elementwise functions, or a reduction by it, to stand-ins."""
    (out,), mask = options.pop("out", (None,)), options.pop("where", True)
    arrays = [np.asarray(each, object) for each in inputs]
    is_logical = ufunc in (np.logical_and, np.logical_or)
    if np.dtype(options.pop("dtype", None)) not in (np.float64, object) and not is_logical:
        raise CannotFollow
    if is_logical and method == "reduce":  # Otherwise a single number would come back as it is.
        options.setdefault("initial", ufunc.identity)
    if mask is not True and (out is None or method != "__call__"):
        raise CannotFollow
    if not ufunc.signature:  # which only products of matrices have
        ufunc = np.frompyfunc(partial(apply, ufunc), ufunc.nin, 1, identity=ufunc.identity)
    result = traced(getattr(ufunc, method)(*arrays, **options))
    if out is None:
        return result
    out[...] = where(mask, result, out)
    return out


class StandIn:
    """A number that is not known yet: the result of one step of a trace."""

    __array_ufunc__ = _ufunc
    __add__, __radd__ = _operators(np.add)
    __sub__, __rsub__ = _operators(np.subtract)
    __mul__, __rmul__ = _operators(np.multiply)
    __truediv__, __rtruediv__ = _operators(np.divide)
    __floordiv__, __rfloordiv__ = _operators(np.floor_divide)
    __mod__, __rmod__ = _operators(np.remainder)
    __pow__, __rpow__ = _operators(np.power)
    __and__, __rand__ = _operators(np.bitwise_and)
    __or__, __ror__ = _operators(np.bitwise_or)
    __lt__, __gt__ = _operators(np.less)
    __le__, __ge__ = _operators(np.less_equal)
    __eq__, __ne__ = _operators(np.equal)[0], _operators(np.not_equal)[0]
    __neg__, __pos__, __abs__, __invert__ = (
        _operators(ufunc)[0] for ufunc in (np.negative, np.positive, np.absolute, np.invert)
    )

    def __init__(self, trace: Trace, place: int) -> None:
        self.trace, self.place = trace, place

    def __bool__(self) -> bool:
        return self.trace.decide(self.place)

    def _needs_a_number(self, *arguments: Any) -> NoReturn:
        raise CannotFollow

    __float__ = __int__ = __round__ = _needs_a_number


class StandInArray(np.ndarray):
    """An array of stand-ins and numbers. Comparing it gives another, and starts no new path."""

    __array_ufunc__ = _ufunc

    def __getitem__(self, index: Any) -> Any:
        return super().__getitem__(_decided(index))

    def __setitem__(self, index: Any, value: Any) -> None:
        if _is_mask(index) and index.shape == self.shape and not np.ndim(value):
            index, value = ..., where(index, value, self)
        super().__setitem__(_decided(index), value)

    def astype(self, dtype: Any, *others: Any, **options: Any) -> Any:
        if np.dtype(dtype) not in (np.float64, object):
            raise CannotFollow
        return self.copy() if options.get("copy", True) else self


def _is_outcome(value: Any) -> bool:
    """Whether a value is what a comparison gave."""
    if isinstance(value, StandIn):
        return value.trace.steps[value.place].operation in COMPARISONS
    return isinstance(value, bool | np.bool_)


def _is_mask(index: Any) -> bool:
    return isinstance(index, StandInArray) and all(map(_is_outcome, index.flat))


def _decided(index: Any) -> Any:
    return np.asarray(index).astype(bool) if _is_mask(index) else index


def traced(value: Any) -> Any:
    """What numpy returned, with an array of stand-ins marked as one."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        return value.view(StandInArray) if value.ndim else value.item()
    return value


def select(condition: Any, if_true: Any, if_false: Any) -> Any:
    if not isinstance(condition, StandIn):
        return if_true if condition else if_false
    if_true, if_false = condition.trace.lift(if_true), condition.trace.lift(if_false)
    if if_true.place == if_false.place:
        return if_true
    return condition.trace.step("select", condition, if_true, if_false)


def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    arrays = (np.asarray(each, object) for each in (condition, if_true, if_false))
    return traced(np.frompyfunc(select, 3, 1)(*arrays))


def apply(ufunc: np.ufunc, *operands: Any) -> Any:
    """One of numpy's functions, of single numbers or stand-ins."""
    if not any(isinstance(each, StandIn) for each in operands):
        return ufunc(*operands)
    return record(ufunc.__name__, *operands)


def record(name: str, *operands: Any) -> Any:
    """The function that numpy or scipy calls `name`, of operands that include a stand-in."""
    trace = next(each.trace for each in operands if isinstance(each, StandIn))
    if name in _BITWISE and all(map(_is_outcome, operands)):
        name = _BITWISE[name]
    if name in _STEPS:
        return trace.step(_STEPS[name], *operands)
    if name in C_FUNCTIONS:
        return trace.step("c", *operands, detail=C_FUNCTIONS[name])
    if name == "power":
        return _power(trace.lift(operands[0]), operands[1])
    if name not in _FORMULAS:
        raise CannotFollow
    return _FORMULAS[name](*map(trace.lift, operands))


def _power(base: StandIn, exponent: Any) -> Any:
    if isinstance(exponent, StandIn) or not (0 < abs(exponent) <= _HIGHEST_UNROLLED_POWER):
        return base.trace.step("pow", base, exponent)
    if exponent < 0:
        return 1 / _power(base, -exponent)
    if exponent in (0.5, 1):
        return base if exponent == 1 else record("sqrt", base)
    if exponent % 1:
        return base.trace.step("pow", base, exponent)
    return _power(base, exponent - 1) * base if exponent % 2 else _power(base * base, exponent // 2)


def _remainder(a: StandIn, b: StandIn) -> Any:
    """C's remainder is exact, but has the sign of `a`. Python's has that of `b`."""
    rest = record("fmod", a, b)
    return select((rest != 0) & ((rest < 0) != (b < 0)), rest + b, rest)


_BITWISE = {"bitwise_and": "logical_and", "bitwise_or": "logical_or", "invert": "logical_not"}
_STEPS = {
    **{"add": "add", "subtract": "sub", "multiply": "mul", "divide": "div", "negative": "neg"},
    **{"less": "<", "less_equal": "<=", "equal": "==", "not_equal": "!="},
    **{name: name for name in ("sqrt", "exp", "log", "floor", "ceil", "trunc", "rint", "fabs")},
    "absolute": "fabs",
}
_FORMULAS: dict[str, Callable[..., Any]] = {
    "positive": lambda a: a,
    "conjugate": lambda a: a,
    "square": lambda a: a * a,
    "reciprocal": lambda a: 1 / a,
    "float_power": lambda a, b: a**b,
    "floor_divide": lambda a, b: select(b == 0, a / b, np.rint((a - a % b) / b)),
    "remainder": _remainder,
    "greater": lambda a, b: b < a,
    "greater_equal": lambda a, b: b <= a,
    "logical_and": lambda a, b: select(a, b, 0) != 0,
    "logical_or": lambda a, b: select(a, 1, b) != 0,
    "logical_not": lambda a: a == 0,
    "isnan": lambda a: a != a,
    "isinf": lambda a: abs(a) == math.inf,
    "isfinite": lambda a: abs(a) < math.inf,
    "maximum": lambda a, b: select((a < b) | (b != b), b, a),
    "minimum": lambda a, b: select((b < a) | (b != b), b, a),
    "fmax": lambda a, b: select((a < b) | (a != a), b, a),
    "fmin": lambda a, b: select((b < a) | (a != a), b, a),
    "clip": lambda a, low, high: np.minimum(np.maximum(a, low), high),
    "sign": lambda a: select(a > 0, 1, select(a < 0, -1, a)),
    "log2": lambda a: np.log(a) / math.log(2),
    "log10": lambda a: np.log(a) / math.log(10),
    "exp2": lambda a: 2**a,
    "logaddexp": lambda a, b: np.maximum(a, b) + np.log1p(np.exp(select(a == b, 0, -abs(a - b)))),
    "expit": lambda a: 1 / (1 + np.exp(-a)),
    "logit": lambda a: np.log(a / (1 - a)),
    "xlogy": lambda a, b: select((a == 0) & (b == b), 0, a * np.log(b)),
    "rel_entr": lambda a, b: select(
        (a < 0) | (b < 0), math.inf, select((a == 0) & (b == b), 0, a * np.log(a / b))
    ),
    "entr": lambda a: select(a < 0, -math.inf, -record("xlogy", a, a)),
}
