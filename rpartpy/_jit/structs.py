"""Objects that Python builds, and that compiled code reads through a single pointer.

A tree is grown by many short calls, each of which needs dozens of arrays. numba would check and
unpack all of them at every call, and compile the code to do so for every function. Its own
`structref` and `jitclass` need reference counts, which the kernels do without.
"""

import inspect
import struct
import zlib
from array import array
from collections.abc import Callable
from operator import attrgetter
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

# An array's annotation gives its type and its number of dimensions.
Floats = Annotated[np.ndarray, np.float64, 1]
FloatTable = Annotated[np.ndarray, np.float64, 2]
Integers = Annotated[np.ndarray, np.int64, 1]
Indexes = Annotated[np.ndarray, np.uint32, 1]
IndexTable = Annotated[np.ndarray, np.uint32, 2]
Bytes = Annotated[np.ndarray, np.uint8, 1]
Flags = Annotated[np.ndarray, np.bool_, 1]

Count = Annotated[int, "kernels may set it"]

# The words of numpy's PyArrayObject that point to its data and to its shape.
_DATA = object.__basicsize__ // 8
_SHAPE = _DATA + 2
_POINTER = WORD.as_pointer()


class StructType(types.Type):
    def __init__(self, name: str, members: dict[str, types.Type], counts: set[str]) -> None:
        self.members, self.counts = members, counts
        # numba tells types apart by name, and a class may be defined again with other fields.
        layout = zlib.crc32(f"{members} {sorted(counts)}".encode())
        super().__init__(name=f"{name}_{layout:x}")


class _Member(NamedTuple):
    """A field that kernels see, as one word."""

    kind: types.Type
    code: str  # the word's, in the `struct` module
    to_word: Callable[[Any], Any]


def _member_for(name: str, hint: Any) -> _Member | None:
    if hint is float:
        return _Member(types.float64, "d", float)
    if hint in (int, bool, Count):
        return _Member(types.int64, "q", int)
    if hasattr(hint, "_numba_type_"):
        return _Member(hint._numba_type_, "q", attrgetter("_address"))
    if hint is np.ndarray:
        raise TypeError(f"{name} must be annotated with its type of array, such as Floats")
    if get_args(hint)[:1] != (np.ndarray,):
        return None
    dtype, ndim = np.dtype(get_args(hint)[1]), get_args(hint)[2]

    def point_to(value: np.ndarray) -> int:
        is_right_type = value.dtype is dtype or value.dtype == dtype
        if not (is_right_type and value.ndim == ndim and value.flags.c_contiguous):
            raise TypeError(f"{name} must be a contiguous {ndim}-d array of {dtype}")
        return id(value)

    return _Member(ViewType(numba.from_dtype(dtype), ndim), "q", point_to)


@dataclass_transform(eq_default=False)
class Struct:
    """The base of a class that is written like a dataclass, and that kernels take as an argument.

    Kernels see the fields that are numbers, annotated arrays (as views) or other structs. They
    may write into the arrays, and set a field that is a `Count`. Only Python can set any other.

    Annotate an array as `Floats` or `FloatTable`; it must be contiguous. A kernel sees a view of
    it, which has `len`, `shape`, and indexing by integers or by a range `a:b`. A view takes no
    negative index, step, mask or array of indexes; it cannot be iterated over, or handed to numpy;
    and its bounds are not checked. Nor can a kernel make an array.
    """

    _numba_type_: ClassVar[StructType]
    _members: ClassVar[dict[str, tuple[int, _Member]]]  # with the place of each one's word

    def __init_subclass__(cls) -> None:
        if cls.__bases__ != (Struct,):
            raise TypeError(f"{cls.__name__} must have Struct as its only base")
        hints = inspect.get_annotations(cls, eval_str=True)
        members = {name: each for name in hints if (each := _member_for(name, hints[name]))}
        counts = {name for name in hints if hints[name] == Count}
        kinds = {name: member.kind for name, member in members.items()}
        cls._numba_type_ = StructType(f"{cls.__module__}.{cls.__name__}", kinds, counts)
        cls._members = {name: (place, members[name]) for place, name in enumerate(members)}
        cls.__init__ = _write_init(cls, members)  # type: ignore[method-assign]
        for name in counts:
            setattr(cls, name, _count_at(cls._members[name][0]))

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._members:
            place, member = self._members[name]
            struct.pack_into(member.code, vars(self)["_words"], 8 * place, member.to_word(value))
        vars(self)[name] = value  # This keeps alive whatever the word points to.

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, name) for name in self.__annotations__)


def _count_at(place: int) -> property:
    return property(lambda self: self._words[place])


def _write_init(cls: type, members: dict[str, _Member]) -> Callable[..., None]:
    """As `dataclasses` does. A small fit sets hundreds of fields, and a loop would be slower."""
    names = list(cls.__annotations__)
    scope: dict[str, Any] = {f"_from_{name}": member.to_word for name, member in members.items()}
    scope |= {"_array": array, "_defaults": vars(cls), "_hold": vars(Struct)["__dict__"].__set__}
    scope["_pack"] = struct.Struct("".join(member.code for member in members.values())).pack
    parameters = [f"{name}=_defaults[{name!r}]" if name in vars(cls) else name for name in names]
    state = ", ".join(f"{name!r}: {name}" for name in [*names, "_words", "_address"])
    exec(
        f"""def __init__(self, {", ".join(parameters)}):
    _words = _array("q", _pack({", ".join(f"_from_{name}({name})" for name in members)}))
    _address = _words.buffer_info()[0]
    _hold(self, {{{state}}})""",
        scope,
    )
    return scope["__init__"]


@register_model(StructType)
class _StructModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: StructType) -> None:
        super().__init__(manager, kind, _POINTER)


@unbox(StructType)
def _unbox(kind: StructType, value: Any, unboxer: Any) -> NativeValue:
    address = unboxer.pyapi.object_getattr_string(value, "_address")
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
    if name in kind.counts:
        return builder.load(builder.gep(words, [WORD(at)]))
    if not isinstance(member, ViewType):
        return read(words, at, context.get_value_type(member))
    header = read(words, at)
    data = read(header, _DATA, context.get_data_type(member.dtype).as_pointer())
    shape = read(header, _SHAPE)
    return make_view(builder, data, *(read(shape, axis, WORD) for axis in range(member.ndim)))


@lower_setattr_generic(StructType)
def _set_count(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    kind, value_kind = signature.args
    assert name in kind.counts, f"kernels can set only a Count; got {name}"
    value = context.cast(builder, values[1], value_kind, types.int64)
    builder.store(value, builder.gep(values[0], [WORD(list(kind.members).index(name))]))
