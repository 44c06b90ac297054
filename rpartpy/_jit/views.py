"""A lean numba type for a contiguous array of one or two dimensions.

numba's own arrays are seven words or more, and allow negative indexes. That makes each use slow
to compile, and tight loops slow to run. A view is a pointer and a shape, and supports only:

    view[i], view[i, j]      an element; integers of any width are read as int64
    view[i]                  a row, of two dimensions
    view[a:b]                a range of the first dimension
    view[a:b] = other        a copy of as much of `other` as fits, or a number in every place
    len(view), view.shape, view.flat

A step, or a negative index that is written out, is refused when compiling. Other indexes, ranges
and the lengths of copies are checked only under NUMBA_BOUNDSCHECK.
"""

import operator
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer
from numba.extending import (
    infer_getattr,
    lower_builtin,
    lower_getattr,
    models,
    register_model,
    type_callable,
)

WORD = ir.IntType(64)
_INTEGERS = types.Integer, types.Boolean
_RULE = "an index of a kernel's array must be an integer from 0, or a range of them with no step"


class ViewType(types.Type):
    def __init__(self, dtype: types.Type, ndim: int) -> None:
        self.dtype, self.ndim = dtype, ndim
        super().__init__(name=f"View({dtype}, {ndim})")

    @property
    def row(self) -> "ViewType":
        return ViewType(self.dtype, 1)


@register_model(ViewType)
class _ViewModel(models.StructModel):
    def __init__(self, manager: Any, kind: ViewType) -> None:
        shape = [(name, types.int64) for name in ("length", "width")[: kind.ndim]]
        super().__init__(manager, kind, [("data", types.CPointer(kind.dtype)), *shape])


def make_view(builder: Any, data: ir.Value, *shape: ir.Value) -> ir.Value:
    return cgutils.make_anonymous_struct(builder, [data, *shape])


def _item_type(view: Any, index: Any) -> Any:
    if not isinstance(view, ViewType):
        return None
    if isinstance(index, types.SliceType) and not index.has_step:
        return view
    indexes = index if isinstance(index, types.BaseTuple) else [index]
    if len(indexes) > view.ndim or not all(isinstance(each, _INTEGERS) for each in indexes):
        raise TypingError(f"{_RULE}; got {index}")
    if view.ndim == 2 and isinstance(index, types.Integer):
        return view.row
    return types.int64 if isinstance(view.dtype, types.Integer) else view.dtype


def _check_at_most(context: Any, builder: Any, value: ir.Value, most: ir.Value) -> None:
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, value, builder.add(most, WORD(1)))


def _locate(context: Any, builder: Any, kinds: Any, values: Any) -> tuple[ir.Value, list[ir.Value]]:
    """The address of `view[index]`, and its shape, which is empty for one element."""
    (kind, index_kind), (view, index) = kinds[:2], values[:2]
    data, *shape = (builder.extract_value(view, at) for at in range(1 + kind.ndim))
    if isinstance(index_kind, types.SliceType):
        start, stop = builder.extract_value(index, 0), builder.extract_value(index, 1)
        stop = builder.select(builder.icmp_signed("<", stop, shape[0]), stop, shape[0])
        _check_at_most(context, builder, start, stop)
        indexes, rest = [start], [builder.sub(stop, start), *shape[1:]]
    else:
        pairs = [(index, index_kind)]
        if isinstance(index_kind, types.BaseTuple):
            pairs = list(zip(cgutils.unpack_tuple(builder, index), index_kind))
        indexes = [context.cast(builder, *pair, types.int64) for pair in pairs]
        rest = shape[len(indexes) :]
        for each, size in zip(indexes, shape) if context.enable_boundscheck else ():
            cgutils.do_boundscheck(context, builder, each, size)
    offset = indexes[0] if kind.ndim == 1 else builder.mul(indexes[0], shape[1])
    offset = offset if len(indexes) == 1 else builder.add(offset, indexes[1])
    return builder.gep(data, [offset], inbounds=True), rest


type_callable(operator.getitem)(lambda context: _item_type)


@lower_builtin(operator.getitem, ViewType, types.Any)
def _get_item(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
    address, shape = _locate(context, builder, signature.args, values)
    if shape:
        return make_view(builder, address, *shape)
    dtype = signature.args[0].dtype
    item = context.unpack_value(builder, dtype, address)
    return (
        item if dtype == signature.return_type else context.cast(builder, item, dtype, types.int64)
    )


@type_callable(operator.setitem)
def _type_set_item(context: Any) -> Any:
    return lambda view, index, value: None if _item_type(view, index) is None else types.none


@lower_builtin(operator.setitem, ViewType, types.Any, types.Any)
def _set_item(context: Any, builder: Any, signature: Any, values: Any) -> None:
    address, shape = _locate(context, builder, signature.args, values)
    dtype, value_kind = signature.args[0].dtype, signature.args[2]
    if not shape:
        item = context.cast(builder, values[2], value_kind, dtype)
        context.pack_value(builder, dtype, item, address)
        return
    size = WORD(context.get_abi_sizeof(address.type.pointee))
    for length in shape:
        size = builder.mul(size, length)
    if isinstance(value_kind, ViewType):
        assert value_kind.dtype == dtype
        _check_at_most(context, builder, shape[0], builder.extract_value(values[2], 1))
        cgutils.raw_memmove(builder, address, builder.extract_value(values[2], 0), size, 1)
    elif isinstance(dtype, types.Record):
        cgutils.memset(builder, address, size, 0)
    else:
        item = context.cast(builder, values[2], value_kind, dtype)
        with cgutils.for_range(builder, reduce(builder.mul, shape)) as loop:
            context.pack_value(builder, dtype, item, builder.gep(address, [loop.index]))


def _refuse_negatives(self: Any, arguments: Any, keywords: Any) -> None:
    """numba asks this first about an index that is written out, and goes on if it gives nothing."""
    view, index = arguments[:2]
    numbers = (index.start, index.stop) if isinstance(index, slice) else index
    numbers = numbers if isinstance(numbers, tuple) else (numbers,)
    if isinstance(view, ViewType) and any(isinstance(each, int) and each < 0 for each in numbers):
        raise TypingError(f"{_RULE}; got {index}")


for _key in ("static_getitem", "static_setitem"):
    infer(type("_Written", (AbstractTemplate,), {"key": _key, "generic": _refuse_negatives}))


@type_callable(len)
def _type_length(context: Any) -> Any:
    return lambda view: types.int64 if isinstance(view, ViewType) else None


@lower_builtin(len, ViewType)
def _length(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
    return builder.extract_value(values[0], 1)


@infer_getattr
class _Attributes(AttributeTemplate):
    key = ViewType

    def resolve_shape(self, view: ViewType) -> types.Type:
        return types.UniTuple(types.int64, view.ndim)

    def resolve_flat(self, view: ViewType) -> types.Type:
        return view.row


@lower_getattr(ViewType, "shape")
def _shape(context: Any, builder: Any, kind: ViewType, view: ir.Value) -> ir.Value:
    return cgutils.pack_array(builder, cgutils.unpack_tuple(builder, view)[1:])


@lower_getattr(ViewType, "flat")
def _flat(context: Any, builder: Any, kind: ViewType, view: ir.Value) -> ir.Value:
    data, length, width = cgutils.unpack_tuple(builder, view)
    return make_view(builder, data, builder.mul(length, width))
