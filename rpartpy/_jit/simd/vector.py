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
_SHORT_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_MANTISSA_BITS = 52


def _arithmetic(instruction: str, reflected: bool = False) -> Callable[..., Any]:
    """Make the method of `Vector` for an operator, from the name of its LLVM instruction."""

    def apply(self: "Vector", other: Any) -> Any:
        if getattr(other, "ndim", 0):  # An array applies the operator to each of its elements.
            return NotImplemented
        emit = getattr(self.builder, instruction)
        if reflected:
            return self.wrap(emit(self.lift(other).value, self.value))
        return self.wrap(emit(self.value, self.lift(other).value))

    return apply


class Vector:
    """Eight floats in a function that is being compiled.

    An operation on it computes nothing. It appends instructions to `builder`, and returns the
    `Vector` that will hold their result. The other operand may be a `Vector` or a number.
    """

    def __init__(self, builder: Any, value: ir.Value) -> None:
        self.builder = builder
        self.value = value

    def wrap(self, value: ir.Value) -> "Vector":
        """Another value of the same function, as a `Vector`."""
        return type(self)(self.builder, value)

    def lift(self, other: Any) -> "Vector":
        """An operand as a `Vector`: a number goes in every lane."""
        if isinstance(other, Vector):
            return other
        return self.wrap(ir.Constant(FLOATS, [float(other)] * LANES))

    @classmethod
    def repeat(cls, builder: ir.IRBuilder, scalar: ir.Value) -> "Vector":
        """A float that is known only when the code runs, in every lane."""
        first = builder.insert_element(ir.Constant(FLOATS, None), scalar, ir.IntType(32)(0))
        return cls(builder, first).shuffle([0] * LANES)

    __add__ = _arithmetic("fadd")
    __sub__ = _arithmetic("fsub")
    __mul__ = _arithmetic("fmul")
    __truediv__ = _arithmetic("fdiv")
    __radd__ = _arithmetic("fadd", reflected=True)
    __rsub__ = _arithmetic("fsub", reflected=True)
    __rmul__ = _arithmetic("fmul", reflected=True)
    __rtruediv__ = _arithmetic("fdiv", reflected=True)

    def __neg__(self) -> "Vector":
        return self * -1.0

    def __abs__(self) -> "Vector":
        return self._call("fabs")

    def __pow__(self, power: Any) -> "Vector":
        if not isinstance(power, int) or power < 1:
            return self._call("pow", self.lift(power))
        if power == 1:
            return self
        even_part = (self * self) ** (power // 2)
        return even_part * self if power % 2 else even_part

    def sqrt(self) -> "Vector":
        return self._call("sqrt")

    def exp(self) -> "Vector":
        return self._call("exp")

    def log(self) -> "Vector":
        """The logarithm, with numpy's results for 0, negative numbers, infinity and NaN."""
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

        # The difference of two floats' bits, rounded to the exponent's place, is e.
        bits = builder.bitcast(self.value, _INTEGERS)
        difference = builder.sub(bits, builder.bitcast(self.lift(other).value, _INTEGERS))
        rounded = builder.add(difference, integers(1 << (_MANTISSA_BITS - 1)))
        exponent = builder.ashr(rounded, integers(_MANTISSA_BITS))
        scaled_bits = builder.sub(bits, builder.shl(exponent, integers(_MANTISSA_BITS)))
        scaled = self.wrap(builder.bitcast(scaled_bits, FLOATS))  # m * other
        # 2 artanh(z) is the sum of 2 z^k / k over odd k.
        z = (scaled - other) / (scaled + other)
        square = z * z
        series = self.lift(2 / 21)
        for odd in range(19, 0, -2):
            series = series._call("fmuladd", square, self.lift(2 / odd))
        power = self.wrap(builder.sitofp(builder.trunc(exponent, _SHORT_INTEGERS), FLOATS))
        return power * math.log(2) + z * series

    def compare(self, sign: str, other: Any) -> ir.Value:
        """A mask of the lanes where `self sign other` holds. Only != is true of NaN."""
        emit = self.builder.fcmp_unordered if sign == "!=" else self.builder.fcmp_ordered
        return emit(sign, self.value, self.lift(other).value)

    def choose(self, mask: ir.Value, if_true: Any, if_false: Any) -> "Vector":
        """Like `np.where`."""
        chosen = self.builder.select(mask, self.lift(if_true).value, self.lift(if_false).value)
        return self.wrap(chosen)

    def maximum(self, other: Any) -> "Vector":
        """The larger of each pair, or `self` where either is NaN."""
        return self.choose(self.compare("<", other), other, self)

    def minimum(self, other: Any) -> "Vector":
        """The smaller of each pair, or `self` where either is NaN."""
        return self.choose(self.compare(">", other), other, self)

    def shuffle(self, sources: list[int], other: Any = 0) -> "Vector":
        """Rearrange the lanes: lane i of the result is lane `sources[i]`.

        The lanes of `other` are numbered from 8, and a negative source means its first.
        """
        picks = ir.Constant(_SHORT_INTEGERS, [LANES if each < 0 else each for each in sources])
        return self.wrap(self.builder.shuffle_vector(self.value, self.lift(other).value, picks))

    def _call(self, name: str, *others: "Vector") -> "Vector":
        """Call one of LLVM's own functions, such as `llvm.sqrt`."""
        operands = [vector.value for vector in (self, *others)]
        function_type = ir.FunctionType(FLOATS, [FLOATS] * len(operands))
        name = f"llvm.{name}.v{LANES}f64"
        function = cgutils.get_or_insert_function(self.builder.module, function_type, name)
        return self.wrap(self.builder.call(function, operands))
