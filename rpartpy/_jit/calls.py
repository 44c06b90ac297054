"""Calling a kernel from compiled code by its address, so that the two are compiled apart."""

from collections.abc import Callable
from functools import cache
from typing import Any

from numba import types
from numba.extending import intrinsic

from .structs import Struct


class Call(Struct):
    """A kernel, and the struct that is its first argument."""

    function: int  # its address, or 0 if there is none
    argument: int
    kept_alive: Any


NO_CALL = Call(0, 0, None)


class Convention:
    """The types of the arguments that follow the struct, and of the result."""

    def __init__(self, result: types.Type, *arguments: types.Type) -> None:
        self.result, self.arguments = result, arguments

    def bind(self, kernel: Any, struct: Struct) -> Call:
        """The kernel is compiled now, if it has not been yet."""
        if not (isinstance(struct, Struct) and hasattr(kernel, "overloads")):
            raise TypeError(f"expected a @kernel and a Struct; got {kernel} and {type(struct)}")
        kind: Any = type(struct)
        return Call(_address_of(kernel, kind, self), vars(struct)["_address"], struct)

    def make_caller(self) -> Callable[..., Any]:
        """A function for compiled code: `caller(call.function, call.argument, arguments)`."""
        result, kinds = self.result, (types.intp, *self.arguments)

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            convention, (address, struct, others) = context.call_conv, values
            pointer = convention.get_function_type(result, kinds).as_pointer()
            operands = [builder.extract_value(others, at) for at in range(len(kinds) - 1)]
            status, value = convention.call_function(
                builder, builder.inttoptr(address, pointer), result, kinds, [struct, *operands]
            )
            with builder.if_then(status.is_error, likely=False):
                convention.return_status_propagate(builder, status)
            return value

        signature = result(types.intp, types.intp, types.BaseTuple.from_types(self.arguments))
        return intrinsic(lambda context, address, struct, others: (signature, emit))


@cache
def _address_of(kernel: Any, struct: type[Struct], convention: Convention) -> int:
    kinds = (struct._numba_type_, *convention.arguments)
    kernel.compile(kinds)
    compiled = kernel.overloads[kinds]
    if compiled.signature.return_type != convention.result:
        found = compiled.signature.return_type
        raise TypeError(f"{kernel.py_func.__name__} must return {convention.result}; got {found}")
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
