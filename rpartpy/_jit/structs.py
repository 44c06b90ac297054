"""Objects that Python builds, and that compiled code reads through a single pointer.

A tree is grown by many short calls, each of which needs dozens of arrays. numba would check and
unpack all of them at every call, and compile the code to do so for every function. Its own
`structref` and `jitclass` need reference counts, which the kernels do without.

A `Struct` keeps a copy of its fields in a row of 64-bit words: one for a number or for another
struct's address, and for an array its address and then its shape.
"""

import inspect
import struct
import zlib
from array import array
from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any, ClassVar, NamedTuple, dataclass_transform, get_args

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)

from .views import WORD, ViewType, make_view

# An array's annotation gives its dtype and its number of dimensions.
Floats = Annotated[np.ndarray, np.float64, 1]
FloatTable = Annotated[np.ndarray, np.float64, 2]
Integers = Annotated[np.ndarray, np.int64, 1]
Indexes = Annotated[np.ndarray, np.uint32, 1]
IndexTable = Annotated[np.ndarray, np.uint32, 2]
Bytes = Annotated[np.ndarray, np.uint8, 1]
Flags = Annotated[np.ndarray, np.bool_, 1]

MutableInt = Annotated[int, "kernels may set it"]


class _Field(NamedTuple):
    """How one field of a struct is kept in its words."""

    numba_type: types.Type
    first_word: int
    format: str  # of its words, for the `struct` module
    to_words: Callable[[Any], Sequence[Any]]
    is_mutable: bool = False


class StructType(types.Type):
    """The numba type of one subclass of `Struct`."""

    def __init__(self, name: str, fields: dict[str, _Field]) -> None:
        self.fields = fields
        # numba tells types apart by name, and a class may be defined again with other fields.
        layout = [(key, field.numba_type, field.is_mutable) for key, field in fields.items()]
        super().__init__(name=f"{name}_{zlib.crc32(repr(layout).encode()):x}")


@dataclass_transform(eq_default=False)
class Struct:
    """The base of a class that is written like a dataclass, and that kernels take as an argument.

    Kernels see the fields that are numbers, other structs, or annotated arrays, which must be
    contiguous and which appear as views (see `views`). Any other field is for Python alone.
    Kernels may write into the arrays, and set a `MutableInt`. Only Python can set any other field,
    and only while no kernel is using the struct.

    >>> class Tally(Struct):
    ...     values: Floats
    ...     n_positive: MutableInt = 0
    >>> @numba.njit
    ... def count_positive(tally):
    ...     for i in range(len(tally.values)):
    ...         if tally.values[i] > 0:
    ...             tally.n_positive += 1
    >>> tally = Tally(values=np.array([3.0, -1.0, 2.0]))
    >>> count_positive(tally)
    >>> tally.n_positive
    2
    """

    _numba_type_: ClassVar[StructType]
    _names: ClassVar[dict[str, Any]]  # every field's, with its annotation
    _defaults: ClassVar[dict[str, Any]]
    _packer: ClassVar[struct.Struct]

    def __init_subclass__(cls) -> None:
        if cls.__bases__ != (Struct,):
            raise TypeError(f"{cls.__name__} must have Struct as its only base")
        cls._names = inspect.get_annotations(cls, eval_str=True)
        cls._defaults = {name: vars(cls)[name] for name in cls._names if name in vars(cls)}
        fields = {}
        formats = ""
        for name, annotation in cls._names.items():
            field = _describe_field(name, annotation, first_word=len(formats))
            if field is None:
                continue
            fields[name] = field
            formats += field.format
            if field.is_mutable:
                setattr(cls, name, _word_property(field.first_word))
        cls._packer = struct.Struct(formats)
        cls._numba_type_ = StructType(f"{cls.__module__}.{cls.__name__}", fields)

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        values = self._defaults | dict(zip(self._names, arguments)) | keywords
        if values.keys() != self._names.keys() or len(arguments) > len(self._names):
            raise TypeError(f"{type(self).__name__} takes {list(self._names)}; got {list(values)}")
        words: list[Any] = []
        for name, field in self._numba_type_.fields.items():
            words += field.to_words(values[name])
        packed = array("q", self._packer.pack(*words))
        # Holding the values keeps alive whatever the words point to.
        vars(self).update(values, _words=packed, _address=packed.buffer_info()[0])

    def __setattr__(self, name: str, value: Any) -> None:
        if field := self._numba_type_.fields.get(name):
            words = vars(self)["_words"]
            struct.pack_into(field.format, words, 8 * field.first_word, *field.to_words(value))
        vars(self)[name] = value

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, name) for name in self._names)


def _describe_field(name: str, annotation: Any, first_word: int) -> _Field | None:
    """How a field of this annotation is kept, or None if kernels do not see it."""
    if annotation is float:
        return _Field(types.float64, first_word, "d", lambda value: (value,))
    if annotation in (int, bool, MutableInt):
        is_mutable = annotation == MutableInt
        return _Field(types.int64, first_word, "q", lambda value: (int(value),), is_mutable)
    if hasattr(annotation, "_numba_type_"):
        return _Field(annotation._numba_type_, first_word, "q", lambda value: (value._address,))
    if annotation is np.ndarray:
        raise TypeError(f"{name} must be annotated with its type of array, such as Floats")
    if get_args(annotation)[:1] != (np.ndarray,):
        return None
    _, dtype, ndim = get_args(annotation)
    to_words = partial(_address_and_shape, name, np.dtype(dtype), ndim)
    return _Field(ViewType(numba.from_dtype(dtype), ndim), first_word, "q" * (1 + ndim), to_words)


def _address_and_shape(name: str, dtype: np.dtype, ndim: int, value: np.ndarray) -> Sequence[int]:
    if value.dtype != dtype or value.ndim != ndim or not value.flags.c_contiguous:
        raise TypeError(f"{name} must be a contiguous {ndim}-d array of {dtype}")
    return (value.ctypes.data, *value.shape)


def _word_property(word: int) -> property:
    """An attribute that is read from the words, where a kernel may have changed it."""
    return property(lambda self: self._words[word])


# The rest tells numba how to pass a struct, and how to read and set its fields.


@register_model(StructType)
class _StructModel(models.PrimitiveModel):
    def __init__(self, manager: Any, struct_type: StructType) -> None:
        super().__init__(manager, struct_type, WORD.as_pointer())


@unbox(StructType)
def _unbox(struct_type: StructType, value: Any, unboxer: Any) -> NativeValue:
    address = unboxer.pyapi.object_getattr_string(value, "_address")
    pointer = unboxer.pyapi.long_as_voidptr(address)
    unboxer.pyapi.decref(address)
    return NativeValue(unboxer.builder.bitcast(pointer, WORD.as_pointer()))


@infer_getattr
class _Attributes(AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct_type: StructType, name: str) -> types.Type | None:
        field = struct_type.fields.get(name)
        return field.numba_type if field else None


@lower_getattr_generic(StructType)
def _get_field(
    context: Any, builder: Any, struct_type: StructType, words: ir.Value, name: str
) -> ir.Value:
    field = struct_type.fields[name]

    def load(offset: int, llvm_type: ir.Type) -> ir.Value:
        address = builder.gep(words, [WORD(field.first_word + offset)])
        value = builder.load(builder.bitcast(address, llvm_type.as_pointer()))
        if not field.is_mutable:  # LLVM may then keep it in a register.
            value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    if not isinstance(field.numba_type, ViewType):
        return load(0, context.get_value_type(field.numba_type))
    data = load(0, context.get_data_type(field.numba_type.dtype).as_pointer())
    shape = [load(1 + axis, WORD) for axis in range(field.numba_type.ndim)]
    return make_view(builder, data, *shape)


@lower_setattr_generic(StructType)
def _set_field(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    struct_type, value_type = signature.args
    words, value = values
    field = struct_type.fields[name]
    assert field.is_mutable, f"kernels can set only a MutableInt; got {name}"
    value = context.cast(builder, value, value_type, types.int64)
    builder.store(value, builder.gep(words, [WORD(field.first_word)]))
