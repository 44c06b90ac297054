"""A lean numba type for a contiguous array of one or two dimensions.

The arrays in a `Struct` are views. numba's own arrays are seven words or more, and allow negative
indexes, which makes each use slow to compile, and tight loops slow to run. A view is a pointer and
a shape, and supports only:

    view[i], view[i, j]      an element; integers of any width are read as int64
    view[i]                  a row, of two dimensions
    view[a:b]                a range of the first dimension
    view[a:b] = other        the start of `other`, which must be long enough; or a number, repeated
    records[a:b] = 0         zeros in every field
    len(view), view.shape, view.flat

It cannot be iterated over, or handed to numpy. A step, or a negative index that is written out, is
refused when compiling. Other indexes, ranges and the lengths of copies are checked only under
NUMBA_BOUNDSCHECK.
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
_RULE = "an index of a kernel's array must be an integer from 0, or a range of them with no step"


class ViewType(types.Type):
    """The numba type of a view."""

    def __init__(self, dtype: types.Type, ndim: int) -> None:
        self.dtype = dtype
        self.ndim = ndim
        super().__init__(name=f"View({dtype}, {ndim})")

    @property
    def row(self) -> "ViewType":
        return ViewType(self.dtype, 1)


@register_model(ViewType)
class _ViewModel(models.StructModel):
    def __init__(self, manager: Any, view_type: ViewType) -> None:
        members = [("data", types.CPointer(view_type.dtype)), ("length", types.int64)]
        if view_type.ndim == 2:
            members.append(("width", types.int64))
        super().__init__(manager, view_type, members)


def make_view(builder: Any, data: ir.Value, *shape: ir.Value) -> ir.Value:
    """Emit a view of the memory at `data`."""
    return cgutils.make_anonymous_struct(builder, [data, *shape])


# Typing: what each operation on a view gives. None means that the operands are not ours.


def _item_type(view: Any, index: Any) -> types.Type | None:
    """The type of `view[index]`."""
    if not isinstance(view, ViewType):
        return None
    if isinstance(index, types.SliceType) and not index.has_step:
        return view
    indexes = index if isinstance(index, types.BaseTuple) else [index]
    are_integers = all(isinstance(each, types.Integer | types.Boolean) for each in indexes)
    if len(indexes) > view.ndim or not are_integers:
        raise TypingError(f"{_RULE}; got {index}")
    if view.ndim == 2 and isinstance(index, types.Integer):
        return view.row
    if isinstance(view.dtype, types.Integer):
        return types.int64
    return view.dtype


@type_callable(operator.getitem)
def _type_get_item(context: Any) -> Any:
    return _item_type


@type_callable(operator.setitem)
def _type_set_item(context: Any) -> Any:
    return lambda view, index, value: None if _item_type(view, index) is None else types.none


@type_callable(len)
def _type_length(context: Any) -> Any:
    return lambda view: types.int64 if isinstance(view, ViewType) else None


@infer
class _RefuseNegativeRead(AbstractTemplate):
    """numba asks this first about an index that is written out, and goes on if it gives None."""

    key = "static_getitem"

    def generic(self, arguments: Any, keywords: Any) -> None:
        view, index = arguments[:2]
        if not isinstance(view, ViewType):
            return
        if isinstance(index, slice):
            numbers = (index.start, index.stop)
        elif isinstance(index, tuple):
            numbers = index
        else:
            numbers = (index, None)
        if any(isinstance(number, int) and number < 0 for number in numbers):
            raise TypingError(f"{_RULE}; got {index}")


@infer
class _RefuseNegativeWrite(_RefuseNegativeRead):
    key = "static_setitem"


@infer_getattr
class _Attributes(AttributeTemplate):
    key = ViewType

    def resolve_shape(self, view: ViewType) -> types.Type:
        return types.UniTuple(types.int64, view.ndim)

    def resolve_flat(self, view: ViewType) -> types.Type:
        return view.row


# Lowering: the instructions that each operation becomes.


def _check_at_most(context: Any, builder: Any, value: ir.Value, limit: ir.Value) -> None:
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, value, builder.add(limit, WORD(1)))


def _locate(
    context: Any, builder: Any, signature: Any, values: Any
) -> tuple[ir.Value, list[ir.Value]]:
    """Emit the address of `view[index]`, and its shape, which is empty for one element."""
    view_type, index_type = signature.args[:2]
    view, index = values[:2]
    data, *shape = cgutils.unpack_tuple(builder, view, 1 + view_type.ndim)
    if isinstance(index_type, types.SliceType):
        start = builder.extract_value(index, 0)
        stop = builder.extract_value(index, 1)
        stop = builder.select(builder.icmp_signed("<", stop, shape[0]), stop, shape[0])
        _check_at_most(context, builder, start, stop)
        indexes = [start]
        item_shape = [builder.sub(stop, start), *shape[1:]]
    else:
        if isinstance(index_type, types.BaseTuple):
            typed = list(zip(cgutils.unpack_tuple(builder, index), index_type))
        else:
            typed = [(index, index_type)]
        indexes = [context.cast(builder, each, its_type, types.int64) for each, its_type in typed]
        item_shape = shape[len(indexes) :]
        if context.enable_boundscheck:
            for each, size in zip(indexes, shape):
                cgutils.do_boundscheck(context, builder, each, size)
    offset = indexes[0]
    if view_type.ndim == 2:
        offset = builder.mul(offset, shape[1])
    if len(indexes) == 2:
        offset = builder.add(offset, indexes[1])
    return builder.gep(data, [offset], inbounds=True), item_shape


@lower_builtin(operator.getitem, ViewType, types.Any)
def _get_item(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
    address, shape = _locate(context, builder, signature, values)
    if shape:
        return make_view(builder, address, *shape)
    dtype = signature.args[0].dtype
    item = context.unpack_value(builder, dtype, address)
    return context.cast(builder, item, dtype, signature.return_type)


@lower_builtin(operator.setitem, ViewType, types.Any, types.Any)
def _set_item(context: Any, builder: Any, signature: Any, values: Any) -> None:
    """Emit the store of one element, or else the copy or the fill of a row or a range."""
    address, shape = _locate(context, builder, signature, values)
    dtype = signature.args[0].dtype
    value_type = signature.args[2]
    value = values[2]
    if not shape:
        context.pack_value(builder, dtype, context.cast(builder, value, value_type, dtype), address)
        return
    n_items = reduce(builder.mul, shape)
    n_bytes = builder.mul(n_items, WORD(context.get_abi_sizeof(address.type.pointee)))
    if isinstance(value_type, ViewType):
        assert value_type.dtype == dtype
        _check_at_most(context, builder, shape[0], builder.extract_value(value, 1))
        cgutils.raw_memmove(builder, address, builder.extract_value(value, 0), n_bytes, 1)
    elif isinstance(dtype, types.Record):
        cgutils.memset(builder, address, n_bytes, 0)
    else:
        item = context.cast(builder, value, value_type, dtype)
        with cgutils.for_range(builder, n_items) as loop:
            context.pack_value(builder, dtype, item, builder.gep(address, [loop.index]))


@lower_builtin(len, ViewType)
def _length(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
    return builder.extract_value(values[0], 1)


@lower_getattr(ViewType, "shape")
def _shape(context: Any, builder: Any, view_type: ViewType, view: ir.Value) -> ir.Value:
    _, *shape = cgutils.unpack_tuple(builder, view)
    return cgutils.pack_array(builder, shape)


@lower_getattr(ViewType, "flat")
def _flat(context: Any, builder: Any, view_type: ViewType, view: ir.Value) -> ir.Value:
    data, length, width = cgutils.unpack_tuple(builder, view)
    return make_view(builder, data, builder.mul(length, width))
