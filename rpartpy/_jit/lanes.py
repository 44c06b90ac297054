"""A numba type that holds eight floats, so that a formula for one cut scores eight.

Lanes mix with numbers under `+ - * /`, and under the functions defined here.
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
    def __init__(self) -> None:
        super().__init__(name="rpartpy.Lanes")

    def can_convert_from(self, context: Any, other: types.Type) -> Conversion | None:
        return Conversion.safe if isinstance(other, types.Number) else None

    def unify(self, context: Any, other: types.Type) -> "LanesType | None":
        return self if isinstance(other, types.Number) else None


lanes = LanesType()
Lanes = Any


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, FLOATS)


@lower_cast(types.Number, LanesType)
def _repeat(context: Any, builder: Any, source: Any, target: Any, value: Any) -> ir.Value:
    return Vector.repeat(builder, context.cast(builder, value, source, types.float64)).value


def _lower(function: Callable[..., Vector]) -> Callable[..., ir.Value]:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        return function(*(Vector(builder, value) for value in values)).value

    return emit


def _type_operator(context: Any) -> Callable[..., Any]:
    return lambda a, b: lanes(lanes, lanes) if lanes in (a, b) else None


for _name in ("add", "sub", "mul", "truediv", "iadd", "isub"):
    _operator = getattr(operator, _name)
    type_callable(_operator)(_type_operator)
    lower_builtin(_operator, LanesType, LanesType)(_lower(_operator))


@intrinsic
def maximum(context: Any, a: Any, b: Any) -> Any:
    return lanes(lanes, lanes), _lower(Vector.maximum)


@intrinsic
def minimum(context: Any, a: Any, b: Any) -> Any:
    return lanes(lanes, lanes), _lower(Vector.minimum)


@intrinsic
def absolute(context: Any, a: Any) -> Any:
    return lanes(lanes), _lower(abs)


@intrinsic
def log(context: Any, a: Any) -> Any:
    return lanes(lanes), _lower(Vector.log)


@intrinsic
def log_ratio(context: Any, a: Any, b: Any) -> Any:
    return lanes(lanes, lanes), _lower(Vector.log_ratio)


def _where(sign: str) -> Any:
    @intrinsic
    def where(context: Any, a: Any, b: Any, value: Any) -> Any:
        """`value` in the lanes where `a` and `b` compare so, and zero in the others."""
        return lanes(lanes, lanes, lanes), _lower(
            lambda a, b, v: a.choose(a.compare(sign, b), v, 0)
        )

    return where


where_equal, where_at_least = _where("=="), _where(">=")


@intrinsic
def lane_numbers(context: Any) -> Any:
    return lanes(), lambda *arguments: ir.Constant(FLOATS, [float(lane) for lane in range(LANES)])


@intrinsic
def sums_before(context: Any, a: Any) -> Any:
    """In each lane, the sum of the lanes before it."""

    def add_up(vector: Vector) -> Vector:
        for distance in (1, 2, 4):
            vector = vector + vector.shuffle([lane - distance for lane in range(LANES)])
        return vector.shuffle([lane - 1 for lane in range(LANES)])

    return lanes(lanes), _lower(add_up)


def _pairs(first: int) -> Any:
    def interleave(a: Vector, b: Vector) -> Vector:
        return a.shuffle([first + lane // 2 + LANES * (lane % 2) for lane in range(LANES)], b)

    return intrinsic(lambda context, a, b: (lanes(lanes, lanes), _lower(interleave)))


first_pairs, last_pairs = _pairs(0), _pairs(LANES // 2)  # a[0], b[0], a[1], b[1], and so on


@intrinsic
def in_lane(context: Any, a: Any, lane: Any) -> Any:
    return types.float64(lanes, types.intp), lambda _, builder, __, values: builder.extract_element(
        *values
    )


def _reduction(combine: Callable[[Vector, Vector], Vector]) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        vector = Vector(builder, values[0])
        for distance in (4, 2, 1):
            vector = combine(vector, vector.shuffle([lane ^ distance for lane in range(LANES)]))
        return builder.extract_element(vector.value, ir.IntType(32)(0))

    return intrinsic(lambda context, a: (types.float64(lanes), emit))


smallest, largest = _reduction(Vector.minimum), _reduction(Vector.maximum)
sum_lanes = _reduction(operator.add)
