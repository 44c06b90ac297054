"""Exponentials and powers of eight floats at once. The C library's take one at a time."""

import math

from llvmlite import ir
from numba.core import cgutils

from ..vector import FLOATS, LANES, Vector

_INTEGERS = ir.VectorType(ir.IntType(64), LANES)
# The natural logarithm of 2, as a part whose multiples are exact, and the rest.
_LOG_2 = (6.93147180369123816490e-01, 1.90821492927058770002e-10)
_WHOLE = 1.5 * 2**52  # Added to a whole number, this leaves it in the low bits.
_EXPONENT_BIAS, _MANTISSA_BITS = 1023, 52


def instruction(name: str, *operands: Vector) -> Vector:
    """One of LLVM's own functions, such as sqrt or floor."""
    builder, kind = operands[0].builder, ir.FunctionType(FLOATS, [FLOATS] * len(operands))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64")
    return Vector(builder, builder.call(function, [each.value for each in operands]))


def exp(x: Vector) -> Vector:
    """With x as n log 2 + r, it is 2^n times a short series in r."""
    x = x.choose(x.compare(">", 710), 710, x.maximum(-746))  # Beyond these it is inf or 0.
    n = instruction("rint", x * (1 / math.log(2)))
    rest, series = x - n * _LOG_2[0] - n * _LOG_2[1], x.lift(0)
    for order in range(13, -1, -1):
        series = instruction("fmuladd", series, rest, x.lift(1 / math.factorial(order)))
    half = instruction("floor", n * 0.5)  # 2^n alone might not be a float.
    return series * _power_of_two(half) * _power_of_two(n - half)


def _power_of_two(n: Vector) -> Vector:
    bits = n.builder.bitcast((n + (_WHOLE + _EXPONENT_BIAS)).value, _INTEGERS)
    bits = n.builder.shl(bits, ir.Constant(_INTEGERS, [_MANTISSA_BITS] * LANES))
    return n.wrap(n.builder.bitcast(bits, FLOATS))


def power(base: Vector, exponent: Vector) -> Vector:
    size = exp(exponent * abs(base).log())
    parity = exponent - 2 * instruction("floor", exponent * 0.5)
    odd = size.choose(parity.compare("==", 1), -size, math.nan)
    signed = size.choose(parity.compare("==", 0), size, odd)
    result = size.choose(base.compare("<", 0), signed, size)
    result = size.choose(base.compare("==", 1), 1, result)
    return size.choose(exponent.compare("==", 0), 1, result)
