"""Objects that Python builds, and that compiled code reads through a single pointer.

A tree is grown by many short calls, each of which needs dozens of arrays. numba would check and
unpack all of them at every call, and compile the code to do so for every function. Its own
`structref` and `jitclass` need reference counts, which the kernels do without.
"""

import struct
from array import array
from typing import Annotated, Any, ClassVar, get_args

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    unbox,
)

from .views import WORD, ViewType, make_view

# An array's annotation gives its type and its number of dimensions.
Floats = Annotated[np.ndarray, np.float64, 1]
FloatTable = Annotated[np.ndarray, np.float64, 2]
Integers = Annotated[np.ndarray, np.int64, 1]
Indexes = Annotated[np.ndarray, np.uint32, 1]
IndexTable = Annotated[np.ndarray, np.uint32, 2]
Bytes = Annotated[np.ndarray, np.uint8, 1]
Flags = Annotated[np.ndarray, np.bool_, 1]

# The words of numpy's PyArrayObject that point to its data and to its shape.
_DATA = object.__basicsize__ // 8
_SHAPE = _DATA + 2
_POINTER = WORD.as_pointer()
_NUMBERS = {int: types.int64, bool: types.int64, float: types.float64}
_ZERO = array("q", [0])


class StructType(types.Type):
    def __init__(self, name: str, members: dict[str, types.Type]) -> None:
        self.members = members
        super().__init__(name=name)


class Struct:
    """The base of a dataclass that kernels can take as an argument.

    Kernels see the fields that are numbers, annotated arrays (as views) or other structs. They
    may write into the arrays, but only Python can set a field.
    """

    _numba_type_: ClassVar[StructType]
    _fields: ClassVar[dict[str, tuple[int, Any, int]]]  # each one's word, type and dimensions
    _words: Any
    address: int

    def __init_subclass__(cls) -> None:
        members, cls._fields = {}, {}
        for name, hint in cls.__annotations__.items():
            kind, ndim = hint, 0
            if get_args(hint)[:1] == (np.ndarray,):
                kind, ndim = np.dtype(get_args(hint)[1]), get_args(hint)[2]
                members[name] = ViewType(numba.from_dtype(kind), ndim)
            elif member := _NUMBERS.get(hint) or getattr(hint, "_numba_type_", None):
                members[name] = member
            cls._fields[name] = len(members) - 1, kind if name in members else None, ndim
        cls._numba_type_ = StructType(f"{cls.__module__}.{cls.__name__}", members)

    def __new__(cls, *arguments: Any, **keywords: Any) -> Any:
        self, words = object.__new__(cls), _ZERO * len(cls._fields)
        self.__dict__.update(_words=words, address=words.buffer_info()[0])
        return self

    def __setattr__(self, name: str, value: Any) -> None:
        place, kind, ndim = self._fields[name]
        if ndim:
            is_right_type = value.dtype is kind or value.dtype == kind
            if not (is_right_type and value.ndim == ndim and value.flags.c_contiguous):
                raise TypeError(f"{name} must be a contiguous {ndim}-d array of {kind}")
            self._words[place] = id(value)
        elif kind is int or kind is bool:
            self._words[place] = int(value)
        elif kind is float:
            struct.pack_into("d", self._words, 8 * place, value)
        elif kind is not None:
            self._words[place] = value.address
        self.__dict__[name] = value  # This keeps alive whatever the word points to.

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, name) for name in self._fields)


@register_model(StructType)
class _StructModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: StructType) -> None:
        super().__init__(manager, kind, _POINTER)


@unbox(StructType)
def _unbox(kind: StructType, value: Any, unboxer: Any) -> NativeValue:
    address = unboxer.pyapi.object_getattr_string(value, "address")
    pointer = unboxer.pyapi.long_as_voidptr(address)
    unboxer.pyapi.decref(address)
    return NativeValue(unboxer.builder.bitcast(pointer, _POINTER))


@infer_getattr
class _Attributes(AttributeTemplate):
    key = StructType

    def generic_resolve(self, kind: StructType, name: str) -> types.Type | None:
        return kind.members.get(name)


@lower_getattr_generic(StructType)
def _read_field(context: Any, builder: Any, kind: StructType, words: Any, name: str) -> ir.Value:
    def read(words: ir.Value, at: int, as_type: ir.Type = _POINTER) -> ir.Value:
        value = builder.load(builder.bitcast(builder.gep(words, [WORD(at)]), as_type.as_pointer()))
        # No kernel changes it, so the compiler may keep it in a register.
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    member, at = kind.members[name], list(kind.members).index(name)
    if not isinstance(member, ViewType):
        return read(words, at, context.get_value_type(member))
    header = read(words, at)
    data = read(header, _DATA, context.get_data_type(member.dtype).as_pointer())
    shape = read(header, _SHAPE)
    return make_view(builder, data, *(read(shape, axis, WORD) for axis in range(member.ndim)))
