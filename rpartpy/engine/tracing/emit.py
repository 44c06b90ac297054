"""Turning a listing into machine code that the scan can call as a criterion."""

import math
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from ..simd.criterion import STRIDE
from ..simd.vector import FLOATS, LANES, Vector
from .graph import CONSTANT, LEFT, TOTAL, Listing, Step, number_of

_FLOAT, _INTEGER = ir.DoubleType(), ir.IntType(64)
_POINTER, _INTEGERS = _FLOAT.as_pointer(), ir.VectorType(_INTEGER, LANES)
# left, total, width, weight, constants, out, count
_CRITERION = ir.FunctionType(
    ir.VoidType(), [_POINTER, _POINTER, _INTEGER, _FLOAT, _POINTER, _POINTER, _INTEGER]
)
_SCALAR_CALL = ir.FunctionType(ir.VoidType(), [_POINTER] * 3)
_ARITHMETIC: dict[str, Callable[..., Vector]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
    "log": Vector.log,
}
# The natural logarithm of 2, as a part whose multiples are exact, and the rest.
_LOG_2 = (6.93147180369123816490e-01, 1.90821492927058770002e-10)
_WHOLE = 1.5 * 2**52  # Added to a whole number, this leaves it in the low bits.


def address_of(listing: Listing) -> int:
    """The listing as a criterion. Its result number m goes to row m of the scores."""
    with global_compiler_lock:
        return _compile(listing)[0]


@cache  # Machine code is never freed, so nothing would be gained by forgetting it.
def _compile(listing: Listing) -> tuple[int, Any]:
    library = cpu_target.target_context.codegen().create_library("traced")
    module = library.create_ir_module("traced")
    function = ir.Function(module, _CRITERION, f"rpartpy_traced_{id(library)}")
    _Emitter(function).emit(listing)
    library.add_ir_module(module)
    library.finalize()
    return library.get_pointer_to_function(function.name), library


class _Emitter:
    def __init__(self, function: ir.Function) -> None:
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.left, self.total, _, _, self.constants, self.out, self.count = function.args
        self.zero = Vector(self.builder, ir.Constant(FLOATS, [0.0] * LANES))

    def emit(self, listing: Listing) -> None:
        builder, values = self.builder, dict[int, Any]()
        for place, step in enumerate(listing.steps):  # What is the same for every cut goes first.
            if step.operation != LEFT and all(each in values for each in step.operands):
                values[place] = self.apply(step, *(values[each] for each in step.operands))
        with cgutils.for_range_slice(builder, _INTEGER(0), self.count, _INTEGER(LANES)) as (cut, _):
            left, out = builder.gep(self.left, [cut]), builder.gep(self.out, [cut])
            for place, step in enumerate(listing.steps):
                if step.operation == LEFT:
                    values[place] = self.load(left, step.detail * STRIDE)
                elif place not in values:
                    values[place] = self.apply(step, *(values[each] for each in step.operands))
            for row, result in enumerate(listing.results):
                builder.store(values[result].value, self.lanes_at(out, row * STRIDE), align=8)
        builder.ret_void()

    def at(self, pointer: ir.Value, index: int) -> ir.Value:
        return self.builder.gep(pointer, [_INTEGER(index)])

    def lanes_at(self, pointer: ir.Value, index: int) -> ir.Value:
        return self.builder.bitcast(self.at(pointer, index), FLOATS.as_pointer())

    def load(self, pointer: ir.Value, index: int) -> Vector:
        return self.zero.wrap(self.builder.load(self.lanes_at(pointer, index), align=8))

    def apply(self, step: Step, *operands: Any) -> Any:
        operation, zero = step.operation, self.zero
        if operation == "number":
            return zero.lift(number_of(step))
        if operation in (TOTAL, CONSTANT):
            source = self.total if operation == TOTAL else self.constants
            return Vector.repeat(self.builder, self.builder.load(self.at(source, step.detail)))
        if operation in _ARITHMETIC:
            return _ARITHMETIC[operation](*operands)
        if operation in ("<", "<=", "==", "!="):
            return zero.choose(operands[0].compare(operation, operands[1]), 1, 0)
        if operation == "select":
            return zero.choose(operands[0].compare("!=", 0), *operands[1:])
        if operation in ("exp", "pow"):
            return getattr(self, operation)(*operands)
        if operation == "c":
            return self.call_c(step.detail, operands)
        if operation == "call":
            return self.call_scalar(operands, *step.detail)
        if operation == "item":
            return self.load(operands[0], step.detail * LANES)
        return self.instruction(operation, *operands)

    def instruction(self, name: str, *operands: Vector) -> Vector:
        kind = ir.FunctionType(FLOATS, [FLOATS] * len(operands))
        name = f"llvm.{name}.v{LANES}f64"
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.zero.wrap(self.builder.call(function, [each.value for each in operands]))

    def lane(self, operands: tuple[Vector, ...], lane: int) -> list[ir.Value]:
        return [self.builder.extract_element(each.value, _INTEGER(lane)) for each in operands]

    def call_c(self, name: str, operands: tuple[Vector, ...]) -> Vector:
        builder, result = self.builder, self.zero.value
        kind = ir.FunctionType(_FLOAT, [_FLOAT] * len(operands))
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        for lane in range(LANES):
            value = builder.call(function, self.lane(operands, lane))
            result = builder.insert_element(result, value, _INTEGER(lane))
        return self.zero.wrap(result)

    def call_scalar(
        self, operands: tuple[Vector, ...], address: int, first_constant: int, results: int
    ) -> ir.Value:
        """Call what `compile_scalar` made. Returns where its results are."""
        builder, width = self.builder, len(operands)
        sums = cgutils.alloca_once(builder, _FLOAT, LANES * width)
        out = cgutils.alloca_once(builder, _FLOAT, LANES * results)
        for lane in range(LANES):
            for column, value in enumerate(self.lane(operands, lane)):
                builder.store(value, self.at(sums, lane * width + column))
        function = builder.inttoptr(_INTEGER(address), _SCALAR_CALL.as_pointer())
        builder.call(function, [sums, self.at(self.constants, first_constant), out])
        return out

    def exp(self, x: Vector) -> Vector:
        """With x as n log 2 + r, it is 2^n times a short series in r."""
        x = x.choose(x.compare(">", 710), 710, x.maximum(-746))  # Beyond these it is inf or 0.
        n = self.instruction("rint", x / math.log(2))
        rest, series = x - n * _LOG_2[0] - n * _LOG_2[1], x.lift(0)
        for power in range(13, -1, -1):
            series = self.instruction("fmuladd", series, rest, x.lift(1 / math.factorial(power)))
        half = self.instruction("floor", n * 0.5)  # 2^n alone might not be a float.
        return series * self.power_of_two(half) * self.power_of_two(n - half)

    def power_of_two(self, n: Vector) -> Vector:
        bits = self.builder.bitcast((n + (_WHOLE + 1023)).value, _INTEGERS)
        bits = self.builder.shl(bits, ir.Constant(_INTEGERS, [52] * LANES))
        return n.wrap(self.builder.bitcast(bits, FLOATS))

    def pow(self, base: Vector, exponent: Vector) -> Vector:
        size = self.exp(exponent * abs(base).log())
        parity = exponent - 2 * self.instruction("floor", exponent * 0.5)
        odd = size.choose(parity.compare("==", 1), -size, math.nan)
        signed = size.choose(parity.compare("==", 0), size, odd)
        result = size.choose(base.compare("<", 0), signed, size)
        result = size.choose(base.compare("==", 1), 1, result)
        return size.choose(exponent.compare("==", 0), 1, result)
