"""Turning a listing into machine code that the search can call as a criterion.

Each step becomes LLVM instructions on a `Vector`, whose eight lanes hold the values for eight cuts.
"""

import math
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from ..criterion import STRIDE
from ..simd.vector import FLOATS, LANES, Vector
from .graph import COMPARISONS, CONSTANT, LEFT, TOTAL, Listing, Step, number_of

_FLOAT = ir.DoubleType()
_INTEGER = ir.IntType(64)
_POINTER = _FLOAT.as_pointer()
_INTEGERS = ir.VectorType(_INTEGER, LANES)
# left, total, width, weight, constants, scores, count
_CRITERION = ir.FunctionType(
    ir.VoidType(), [_POINTER, _POINTER, _INTEGER, _FLOAT, _POINTER, _POINTER, _INTEGER]
)
# sums, constants, out
_FALLBACK_CALL = ir.FunctionType(ir.VoidType(), [_POINTER, _POINTER, _POINTER])

_ARITHMETIC: dict[str, Callable[..., Vector]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
}
_MOST_INLINED = 16  # calls of `_LONG_FUNCTIONS`, since inlining many of them takes seconds


def compile_listing(listing: Listing) -> int:
    """Compile a listing as a criterion, and return its address.

    The listing may read LEFT, TOTAL and constants. Its result m goes to row m of the scores.
    """
    with global_compiler_lock:
        address, _ = _compile(listing)
    return address


@cache  # Machine code is never freed, so nothing would be gained by forgetting it.
def _compile(listing: Listing) -> tuple[int, Any]:
    """Return the criterion's address, and the library that must outlive its use."""
    library = cpu_target.target_context.codegen().create_library("traced")
    module = library.create_ir_module("traced")
    function = ir.Function(module, _CRITERION, f"rpartpy_traced_{id(library)}")
    _CriterionWriter(function, listing).write()
    library.add_ir_module(module)
    library.finalize()
    return library.get_pointer_to_function(function.name), library


class _CriterionWriter:
    """Writes the body of a criterion: a loop over the cuts, eight at a time."""

    def __init__(self, function: ir.Function, listing: Listing) -> None:
        self.listing = listing
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.left, self.total, _, _, self.constants, self.scores, self.count = function.args
        self.zero = Vector(self.builder, ir.Constant(FLOATS, [0.0] * LANES))
        n_long_calls = sum(step.operation in _LONG_FUNCTIONS for step in listing.steps)
        self.inlining = "alwaysinline" if n_long_calls <= _MOST_INLINED else "noinline"

    def write(self) -> None:
        builder = self.builder
        values: dict[int, Any] = {}  # by the step's place
        # What is the same for every cut is worked out before the loop.
        for place, step in enumerate(self.listing.steps):
            if step.operation != LEFT and all(each in values for each in step.operands):
                values[place] = self.write_step(step, [values[each] for each in step.operands])

        with cgutils.for_range_slice(builder, _INTEGER(0), self.count, _INTEGER(LANES)) as (cut, _):
            left = builder.gep(self.left, [cut])
            scores = builder.gep(self.scores, [cut])
            for place, step in enumerate(self.listing.steps):
                if step.operation == LEFT:
                    values[place] = self.load_lanes(left, step.detail * STRIDE)
                elif place not in values:
                    values[place] = self.write_step(step, [values[each] for each in step.operands])
            for row, result in enumerate(self.listing.results):
                builder.store(values[result].value, self.lanes_at(scores, row * STRIDE), align=8)
        builder.ret_void()

    def write_step(self, step: Step, operands: list[Any]) -> Any:
        """Write one step's instructions, and return its `Vector` or, for a call, a pointer."""
        operation = step.operation
        if operation == "number":
            return self.zero.lift(number_of(step))
        if operation in (TOTAL, CONSTANT):
            source = self.total if operation == TOTAL else self.constants
            value = self.builder.load(self.float_at(source, step.detail))
            return Vector.repeat(self.builder, value)
        if operation in _ARITHMETIC:
            return _ARITHMETIC[operation](*operands)
        if operation in COMPARISONS:
            return self.zero.choose(operands[0].compare(operation, operands[1]), 1, 0)
        if operation == "select":
            condition, if_true, if_false = operands
            return self.zero.choose(condition.compare("!=", 0), if_true, if_false)
        if operation in _LONG_FUNCTIONS:
            return self.call_long_function(operation, operands)
        if operation == "c":
            return self.call_c_library(step.detail, operands)
        if operation == "call":
            return self.call_fallback(operands, *step.detail)
        if operation == "item":
            return self.load_lanes(operands[0], step.detail * LANES)
        return _call_llvm(operation, *operands)

    def float_at(self, pointer: ir.Value, index: int) -> ir.Value:
        return self.builder.gep(pointer, [_INTEGER(index)])

    def lanes_at(self, pointer: ir.Value, index: int) -> ir.Value:
        return self.builder.bitcast(self.float_at(pointer, index), FLOATS.as_pointer())

    def load_lanes(self, pointer: ir.Value, index: int) -> Vector:
        return Vector(self.builder, self.builder.load(self.lanes_at(pointer, index), align=8))

    def values_in_lane(self, operands: list[Vector], lane: int) -> list[ir.Value]:
        return [self.builder.extract_element(each.value, _INTEGER(lane)) for each in operands]

    def call_long_function(self, operation: str, operands: list[Vector]) -> Vector:
        """Call one of `_LONG_FUNCTIONS`, which is written into the module at its first use."""
        module = self.builder.module
        name = f"lanes_{operation}"
        if name not in module.globals:
            function = ir.Function(module, ir.FunctionType(FLOATS, [FLOATS] * len(operands)), name)
            function.linkage = "internal"
            function.attributes.add(self.inlining)
            body = ir.IRBuilder(function.append_basic_block())
            arguments = [Vector(body, each) for each in function.args]
            body.ret(_LONG_FUNCTIONS[operation](*arguments).value)
        result = self.builder.call(module.globals[name], [each.value for each in operands])
        return Vector(self.builder, result)

    def call_c_library(self, name: str, operands: list[Vector]) -> Vector:
        """Call a function of the C library, once for each lane."""
        builder = self.builder
        signature = ir.FunctionType(_FLOAT, [_FLOAT] * len(operands))
        function = cgutils.get_or_insert_function(builder.module, signature, name)
        result = self.zero.value
        for lane in range(LANES):
            value = builder.call(function, self.values_in_lane(operands, lane))
            result = builder.insert_element(result, value, _INTEGER(lane))
        return Vector(builder, result)

    def call_fallback(
        self, operands: list[Vector], address: int, first_constant: int, n_results: int
    ) -> ir.Value:
        """Call what `compile_fallback` made, and return a pointer to its results."""
        builder = self.builder
        width = len(operands)
        sums = cgutils.alloca_once(builder, _FLOAT, LANES * width)
        out = cgutils.alloca_once(builder, _FLOAT, LANES * n_results)
        for lane in range(LANES):
            for column, value in enumerate(self.values_in_lane(operands, lane)):
                builder.store(value, self.float_at(sums, lane * width + column))
        function = builder.inttoptr(_INTEGER(address), _FALLBACK_CALL.as_pointer())
        builder.call(function, [sums, self.float_at(self.constants, first_constant), out])
        return out


def _call_llvm(name: str, *operands: Vector) -> Vector:
    """Call one of LLVM's own functions, such as sqrt or floor."""
    builder = operands[0].builder
    signature = ir.FunctionType(FLOATS, [FLOATS] * len(operands))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}f64")
    return Vector(builder, builder.call(function, [each.value for each in operands]))


# Exponentials and powers of eight floats at once. The C library's take one at a time.

_LOG_2_HIGH = 6.93147180369123816490e-01  # the leading bits of log 2, whose multiples are exact
_LOG_2_LOW = 1.90821492927058770002e-10  # the rest
_TO_LOW_BITS = 1.5 * 2**52  # Added to a whole number, this leaves it in a float's low bits.
_EXPONENT_BIAS = 1023
_MANTISSA_BITS = 52


def _exp(x: Vector) -> Vector:
    """Write x as n log 2 + r. Then exp(x) is 2^n times a short Taylor series in r."""
    x = x.choose(x.compare(">", 710), 710, x.maximum(-746))  # Beyond these it is inf or 0.
    n = _call_llvm("rint", x * (1 / math.log(2)))
    rest = x - n * _LOG_2_HIGH - n * _LOG_2_LOW
    series = x.lift(0)
    for order in range(13, -1, -1):
        series = _call_llvm("fmuladd", series, rest, x.lift(1 / math.factorial(order)))
    half = _call_llvm("floor", n * 0.5)  # 2^n alone might not be a float.
    return series * _power_of_two(half) * _power_of_two(n - half)


def _power_of_two(n: Vector) -> Vector:
    """Make 2^n, for whole n, by shifting n into a float's exponent."""
    builder = n.builder
    bits = builder.bitcast((n + (_TO_LOW_BITS + _EXPONENT_BIAS)).value, _INTEGERS)
    bits = builder.shl(bits, ir.Constant(_INTEGERS, [_MANTISSA_BITS] * LANES))
    return Vector(builder, builder.bitcast(bits, FLOATS))


def _power(base: Vector, exponent: Vector) -> Vector:
    """Work out exp(exponent log |base|), and then the special cases of C's `pow`."""
    choose = base.choose
    size = _exp(exponent * abs(base).log())
    is_not_one = base.builder.and_(base.compare("!=", 1), exponent.compare("!=", 0))
    size = choose(is_not_one, size, 1)

    # The parity is 0 or 1 for a whole exponent, and NaN for an infinite one, which counts as even.
    parity = exponent - 2 * _call_llvm("floor", exponent * 0.5)
    is_fraction = (parity - _call_llvm("floor", parity)).compare(">", 0)
    is_negative = base.builder.and_(base.compare("<", 0), base.compare(">", -math.inf))
    result = choose(parity.compare("==", 1), _call_llvm("copysign", size, base), size)
    result = choose(base.builder.and_(is_negative, is_fraction), math.nan, result)
    is_infinite = abs(exponent).compare("==", math.inf)
    return choose(base.builder.and_(base.compare("==", -1), is_infinite), 1, result)


_LONG_FUNCTIONS: dict[str, Callable[..., Vector]] = {"log": Vector.log, "exp": _exp, "pow": _power}
