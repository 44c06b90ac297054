"""Arithmetic on eight floats at once, written out as LLVM vector instructions.

Scoring every cut is most of a fit, and the compiler does not vectorise it unaided. LLVM maps
these instructions to whatever the processor has, with the same rounding everywhere.
"""

import math
import sys
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils

LANES = 8
FLOATS = ir.VectorType(ir.DoubleType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(64), LANES)
_POSITIONS = ir.VectorType(ir.IntType(32), LANES)
_MANTISSA_BITS = 52


def _arithmetic(instruction: str, reflected: bool = False) -> Callable[..., Any]:
    def apply(self: "Vector", other: Any) -> Any:
        if getattr(other, "ndim", 0):
            return NotImplemented
        operands = (self.value, self.lift(other).value)
        emit = getattr(self.builder, instruction)
        return self.wrap(emit(*operands[:: -1 if reflected else 1]))

    return apply


class Vector:
    """Eight floats in a function being compiled. Each operation emits its instructions."""

    def __init__(self, builder: Any, value: ir.Value) -> None:
        self.builder = builder
        self.value = value

    def wrap(self, value: ir.Value) -> "Vector":
        return type(self)(self.builder, value)

    def lift(self, other: Any) -> "Vector":
        if isinstance(other, Vector):
            return other
        return self.wrap(ir.Constant(FLOATS, [float(other)] * LANES))

    @classmethod
    def repeat(cls, builder: ir.IRBuilder, scalar: ir.Value) -> "Vector":
        first = builder.insert_element(ir.Constant(FLOATS, None), scalar, ir.IntType(32)(0))
        return cls(builder, first).shuffle([0] * LANES)

    __add__, __radd__ = _arithmetic("fadd"), _arithmetic("fadd", True)
    __sub__, __rsub__ = _arithmetic("fsub"), _arithmetic("fsub", True)
    __mul__, __rmul__ = _arithmetic("fmul"), _arithmetic("fmul", True)
    __truediv__, __rtruediv__ = _arithmetic("fdiv"), _arithmetic("fdiv", True)

    def __neg__(self) -> "Vector":
        return self * -1.0

    def __abs__(self) -> "Vector":
        return self._call("fabs")

    def __pow__(self, power: Any) -> "Vector":
        if isinstance(power, int) and power > 0:
            return (
                self if power == 1 else (self * self) ** (power // 2) * (self if power % 2 else 1)
            )
        return self._call("pow", self.lift(power))

    def sqrt(self) -> "Vector":
        return self._call("sqrt")

    def exp(self) -> "Vector":
        return self._call("exp")

    def log(self) -> "Vector":
        result = self.choose(self.compare("<", sys.float_info.min), -math.inf, self.log_ratio(1))
        result = self.choose(self.compare("<", 0), math.nan, result)
        return self.choose(self.compare("<", math.inf), result, self)

    def log_ratio(self, other: Any) -> "Vector":
        """log(self / other), for positive numbers. The C library's log takes one at a time.

        With the ratio as m 2^e, for m near 1, it is e log 2 + 2 artanh((m - 1) / (m + 1)).
        """
        builder = self.builder

        def integers(value: int) -> ir.Constant:
            return ir.Constant(_INTEGERS, [value] * LANES)

        bits = builder.bitcast(self.value, _INTEGERS)
        gap = builder.sub(bits, builder.bitcast(self.lift(other).value, _INTEGERS))
        shifted = builder.add(gap, integers(1 << _MANTISSA_BITS - 1))
        exponent = builder.ashr(shifted, integers(_MANTISSA_BITS))
        scaled = builder.sub(bits, builder.shl(exponent, integers(_MANTISSA_BITS)))
        mantissa = self.wrap(builder.bitcast(scaled, FLOATS))
        ratio = (mantissa - other) / (mantissa + other)
        square = ratio * ratio
        series = self.lift(2 / 21)
        for odd in range(19, 0, -2):
            series = series._call("fmuladd", square, self.lift(2 / odd))
        power = self.wrap(builder.sitofp(builder.trunc(exponent, _POSITIONS), FLOATS))
        return power * math.log(2) + ratio * series

    def compare(self, sign: str, other: Any) -> ir.Value:
        emit = self.builder.fcmp_unordered if sign == "!=" else self.builder.fcmp_ordered
        return emit(sign, self.value, self.lift(other).value)

    def choose(self, mask: ir.Value, if_true: Any, if_false: Any) -> "Vector":
        choices = self.lift(if_true).value, self.lift(if_false).value
        return self.wrap(self.builder.select(mask, *choices))

    def maximum(self, other: Any) -> "Vector":
        """The larger of each pair, or `self` where `other` is NaN."""
        return self.choose(self.compare("<", other), other, self)

    def minimum(self, other: Any) -> "Vector":
        return self.choose(self.compare(">", other), other, self)

    def shuffle(self, sources: list[int], other: Any = 0) -> "Vector":
        """Rearrange the lanes. Those of `other` follow ours, and a negative source is its first."""
        picks = ir.Constant(_POSITIONS, [LANES if source < 0 else source for source in sources])
        return self.wrap(self.builder.shuffle_vector(self.value, self.lift(other).value, picks))

    def _call(self, name: str, *others: "Vector") -> "Vector":
        operands = [vector.value for vector in (self, *others)]
        kind = ir.FunctionType(FLOATS, [FLOATS] * len(operands))
        name = f"llvm.{name}.v{LANES}f64"
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.wrap(self.builder.call(function, operands))
