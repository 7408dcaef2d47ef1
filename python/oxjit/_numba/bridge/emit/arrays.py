"""Numba's `arrayobj`: arrays as emitted code makes and indexes them."""

import functools
from collections.abc import Sequence
from typing import Any

from oxjit import types
from oxjit._numba.bridge.emit import cgutils, layouts
from oxjit._numba.bridge.emit.forms import data_type
from oxjit._numba.bridge.emit.layouts import OPAQUE, WORD

__all__ = [
    "_empty_nd_impl",
    "basic_indexing",
    "load_item",
    "make_array",
    "normalize_indices",
    "populate_array",
    "store_item",
]

make_array = cgutils.create_struct_proxy


def populate_array(
    array: Any, data: Any, shape: Any, strides: Any, itemsize: Any, meminfo: Any, parent: Any = None
) -> Any:
    builder = array._builder
    array.shape, array.strides = (
        cgutils.pack_array(builder, each, WORD) if isinstance(each, (list, tuple)) else each
        for each in (shape, strides)
    )
    array.data, array.itemsize = data, WORD(itemsize) if isinstance(itemsize, int) else itemsize
    array.meminfo, array.parent = meminfo or OPAQUE(None), parent or OPAQUE(None)
    array.nitems = functools.reduce(builder.mul, cgutils.unpack_tuple(builder, array.shape), WORD(1))
    return array


def _empty_nd_impl(context: Any, builder: Any, arrtype: Any, shapes: Sequence[Any]) -> Any:
    import numpy as np

    order, dtype = "F" if arrtype.layout == "F" else "C", arrtype.dtype.__numpy_dtype__
    extents = types.UniTuple(types.intp, len(shapes))
    shape = context.make_tuple(builder, extents, shapes)
    made = context.call_native(builder, np.empty, arrtype(extents), [shape], dtype, order)
    return make_array(arrtype)(context, builder, made)


def normalize_indices(context: Any, builder: Any, index_types: Sequence[Any], indices: Sequence[Any]) -> Any:
    return index_types, indices


def basic_indexing(
    context: Any, builder: Any, aryty: Any, ary: Any, index_types: Any, indices: Any, boundscheck: Any = None
) -> tuple[Any, list[Any], list[Any]]:
    """With integers: the address, and the extents and strides that are left."""
    positions = [context.cast(builder, index, typ, types.intp) for index, typ in zip(indices, index_types, strict=True)]
    shape, strides, count = (
        cgutils.unpack_tuple(builder, ary.shape),
        cgutils.unpack_tuple(builder, ary.strides),
        len(positions),
    )
    place = cgutils.get_item_pointer2(
        context, builder, ary.data, shape, strides[:count], "A", positions, True, boundscheck
    )
    return place, shape[count:], strides[count:]


def load_item(context: Any, builder: Any, arrayty: Any, ptr: Any) -> Any:
    return context.unpack_value(builder, arrayty.dtype, ptr)


def store_item(context: Any, builder: Any, arrayty: Any, val: Any, ptr: Any) -> None:
    context.pack_value(builder, arrayty.dtype, val, ptr)


def item_size(dtype: types.Type) -> int:
    return layouts.size(data_type(dtype))
