"""`Lanes`: eight floats that compiled Python treats as one number.

So a formula that is written for one cut scores eight. Lanes mix with numbers under `+ - * /`, and
under the functions here, which only compiled code can call. A number stands for itself in every
lane.

>>> import numba
>>> numba.njit(lambda: sum_lanes(maximum(2 * lane_numbers(), 10)))()  # 6 * 10 + 12 + 14
86.0

Each function is one of numba's intrinsics. It is called while compiling, with the types of its
arguments, and returns its signature and a function that emits its instructions.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typeconv import Conversion
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
)

from .vector import FLOATS, LANES, Vector


class LanesType(types.Type):
    """The numba type of lanes, to which any number converts."""

    def __init__(self) -> None:
        super().__init__(name="rpartpy.Lanes")

    def can_convert_from(self, context: Any, other: types.Type) -> Conversion | None:
        return Conversion.safe if isinstance(other, types.Number) else None

    def unify(self, context: Any, other: types.Type) -> "LanesType | None":
        return self if isinstance(other, types.Number) else None


lanes = LanesType()
Lanes = Any  # for annotations


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: LanesType) -> None:
        super().__init__(manager, lanes_type, FLOATS)


@lower_cast(types.Number, LanesType)
def _repeat(context: Any, builder: Any, source: Any, target: Any, value: Any) -> ir.Value:
    return Vector.repeat(builder, context.cast(builder, value, source, types.float64)).value


def _emitter(function: Callable[..., Vector]) -> Callable[..., ir.Value]:
    """Turn a function of `Vector`s into what numba calls to emit instructions."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        return function(*(Vector(builder, value) for value in values)).value

    return emit


def _type_operator(context: Any) -> Callable[..., Any]:
    return lambda a, b: lanes(lanes, lanes) if lanes in (a, b) else None


for _name in ("add", "sub", "mul", "truediv", "iadd", "isub"):
    _operator = getattr(operator, _name)
    type_callable(_operator)(_type_operator)
    lower_builtin(_operator, LanesType, LanesType)(_emitter(_operator))


@intrinsic
def zero_lanes(context: Any) -> Any:
    """0 in every lane."""
    return lanes(), lambda *arguments: ir.Constant(FLOATS, [0.0] * LANES)


@intrinsic
def lane_numbers(context: Any) -> Any:
    """0, 1, ..., 7."""
    return lanes(), lambda *arguments: ir.Constant(FLOATS, [float(lane) for lane in range(LANES)])


@intrinsic
def maximum(context: Any, a: Any, b: Any) -> Any:
    """The larger of each pair, or `a` where either is NaN."""
    return lanes(lanes, lanes), _emitter(Vector.maximum)


@intrinsic
def minimum(context: Any, a: Any, b: Any) -> Any:
    """The smaller of each pair, or `a` where either is NaN."""
    return lanes(lanes, lanes), _emitter(Vector.minimum)


@intrinsic
def absolute(context: Any, a: Any) -> Any:
    return lanes(lanes), _emitter(abs)


@intrinsic
def log_ratio(context: Any, a: Any, b: Any) -> Any:
    """log(a / b), for positive numbers."""
    return lanes(lanes, lanes), _emitter(Vector.log_ratio)


def _where(sign: str, a: Vector, b: Vector, value: Vector) -> Vector:
    return a.choose(a.compare(sign, b), value, 0)


@intrinsic
def where_equal(context: Any, a: Any, b: Any, value: Any) -> Any:
    """`np.where(a == b, value, 0)`."""
    return lanes(lanes, lanes, lanes), _emitter(lambda *vectors: _where("==", *vectors))


@intrinsic
def where_at_least(context: Any, a: Any, b: Any, value: Any) -> Any:
    """`np.where(a >= b, value, 0)`."""
    return lanes(lanes, lanes, lanes), _emitter(lambda *vectors: _where(">=", *vectors))


@intrinsic
def sums_before(context: Any, a: Any) -> Any:
    """In each lane, the sum of the lanes before it."""

    def add_up(vector: Vector) -> Vector:
        for distance in (1, 2, 4):
            vector = vector + vector.shuffle([lane - distance for lane in range(LANES)])
        return vector.shuffle([lane - 1 for lane in range(LANES)])

    return lanes(lanes), _emitter(add_up)


@intrinsic
def interleave_low(context: Any, a: Any, b: Any) -> Any:
    """a[0], b[0], a[1], b[1], ..., b[3]."""
    return lanes(lanes, lanes), _emitter(lambda a, b: a.shuffle([0, 8, 1, 9, 2, 10, 3, 11], b))


@intrinsic
def interleave_high(context: Any, a: Any, b: Any) -> Any:
    """a[4], b[4], a[5], b[5], ..., b[7]."""
    return lanes(lanes, lanes), _emitter(lambda a, b: a.shuffle([4, 12, 5, 13, 6, 14, 7, 15], b))


@intrinsic
def in_lane(context: Any, a: Any, lane: Any) -> Any:
    """The float in one lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        return builder.extract_element(*values)

    return types.float64(lanes, types.intp), emit


def _reduction(combine: Callable[[Vector, Vector], Vector]) -> Any:
    """Make a function that combines the eight lanes into one float, by halves."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        vector = Vector(builder, values[0])
        for distance in (4, 2, 1):
            vector = combine(vector, vector.shuffle([lane ^ distance for lane in range(LANES)]))
        return builder.extract_element(vector.value, ir.IntType(32)(0))

    return intrinsic(lambda context, a: (types.float64(lanes), emit))


smallest = _reduction(Vector.minimum)
largest = _reduction(Vector.maximum)
sum_lanes = _reduction(operator.add)
