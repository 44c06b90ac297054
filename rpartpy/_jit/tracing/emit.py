"""Turning a listing into machine code that the scan can call as a criterion."""

import operator
from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from ..criterion import STRIDE
from ..vector import FLOATS, LANES, Vector
from .functions import exp, instruction, power
from .graph import COMPARISONS, CONSTANT, LEFT, TOTAL, Listing, Step, number_of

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
}
_LONG: dict[str, Callable[..., Vector]] = {
    "lanes_log": Vector.log,
    "lanes_exp": exp,
    "lanes_pow": power,
}
_MOST_INLINED = 16


def address_of(listing: Listing) -> int:
    """The listing as a criterion. Its result number m goes to row m of the scores."""
    with global_compiler_lock:
        return _compile(listing)[0]


@cache  # Machine code is never freed, so nothing would be gained by forgetting it.
def _compile(listing: Listing) -> tuple[int, Any]:
    library = cpu_target.target_context.codegen().create_library("traced")
    module = library.create_ir_module("traced")
    function = ir.Function(module, _CRITERION, f"rpartpy_traced_{id(library)}")
    inlines = sum(f"lanes_{step.operation}" in _LONG for step in listing.steps) <= _MOST_INLINED
    _Emitter(function, inlines).emit(listing)
    library.add_ir_module(module)
    library.finalize()
    return library.get_pointer_to_function(function.name), library


class _Emitter:
    """Writes the body of a criterion: a loop over the cuts, eight at a time."""

    def __init__(self, function: ir.Function, inlines: bool) -> None:
        self.inlines = inlines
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
        if operation in COMPARISONS:
            return zero.choose(operands[0].compare(operation, operands[1]), 1, 0)
        if operation == "select":
            return zero.choose(operands[0].compare("!=", 0), *operands[1:])
        if f"lanes_{operation}" in _LONG:
            return self.call_own(f"lanes_{operation}", operands)
        if operation == "c":
            return self.call_c(step.detail, operands)
        if operation == "call":
            return self.call_scalar(operands, *step.detail)
        if operation == "item":
            return self.load(operands[0], step.detail * LANES)
        return instruction(operation, *operands)

    def call_own(self, name: str, operands: tuple[Vector, ...]) -> Vector:
        """Each long function is written out once. Inlining many calls of it takes seconds."""
        module = self.builder.module
        if name not in module.globals:
            function = ir.Function(module, ir.FunctionType(FLOATS, [FLOATS] * len(operands)), name)
            function.linkage = "internal"
            function.attributes.add("alwaysinline" if self.inlines else "noinline")
            builder = ir.IRBuilder(function.append_basic_block())
            builder.ret(_LONG[name](*(Vector(builder, each) for each in function.args)).value)
        values = [each.value for each in operands]
        return self.zero.wrap(self.builder.call(module.globals[name], values))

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
