"""Sorting and partitioning, and the positions that do either. Every sort of positions is stable."""

import numpy as np

from oxjit import types
from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.operations import Placement, operation
from oxjit._frontend.primitives import allocate, at, constant, held_constant, indices, permuted, put, refuse, tabulate
from oxjit.errors import TypingError
from oxjit.lib._arguments import at_least_single, axes_last, is_writable, kind_of, layout_of
from oxjit.lib._axes import with_axes
from oxjit.lib._register import implements
from oxjit.lib.numpy.shape.reshaping import flattened
from oxjit.lib.numpy.sorting._merge_sort import sort_in_one_thread, sort_on_a_gpu
from oxjit.lib.numpy.sorting._ordering import ordering, require_memory


def _is_stable(kind: object, stable: object, order: object) -> bool:
    """A `kind` or a `stable` that is known only at run time gets the stable sort, which suits them all."""
    if order is not None:
        raise TypingError("`order=` needs an array with fields", code="argument-types", help="use `np.lexsort`")
    if kind is not None and stable is not None:
        raise TypingError("`kind=` and `stable=` cannot both be given", code="argument-types", help="leave one out")
    if kind is None or isinstance(kind, types.UnicodeType):
        return kind is not None or bool(stable)
    if not isinstance(kind, str) or kind[:1].lower() not in ("q", "h", "m", "s"):
        hint = "use 'quicksort', 'heapsort', 'mergesort' or 'stable'"
        raise TypingError(f"{kind!r} is not a kind of sort", code="argument-types", help=hint)
    return kind[0].lower() in "ms"


def _last_moved_to(axis: int, ndim: int) -> tuple[int, ...]:
    return (*range(axis), ndim - 1, *range(axis, ndim - 1))


def _with_axis(a, axis, action):
    """`action(view, axis)`, where the view has that axis last."""
    if kind_of(axis) != "scalar":
        refuse("an axis to sort along must be an integer", "use `axis=-1` for the last", axis)
    return with_axes(axis, a.ndim, lambda axes: action(axes_last(a, axes), axes[0]))


def _in_place(a, axis, arrange):
    if not is_writable(a):
        refuse("sorting in place needs an array that can be written", "sort a copy, as `np.sort` does", a)
    wide = np.asarray(a, at_least_single(a.dtype))
    _with_axis(wide, axis, lambda view, _: arrange(view))
    if wide.dtype != a.dtype:
        a[...] = wide


@operation("sort")
def _sort_rows(rows, is_stable):
    require_memory(ordering("oxjit_sort", np.int64, rows, is_stable))


@_sort_rows.form(Placement.KERNEL)
def _sort_rows_in_turn(rows, is_stable):
    for row in indices(rows.shape[:-1]):
        sort_in_one_thread((rows,), row, is_stable)


@_sort_rows.form(Placement.BESIDE_GPU)
def _sort_rows_by_merging(rows, is_stable):
    if layout_of(rows) == "C":
        return sort_on_a_gpu((rows,))
    ordered = rows.copy()
    sort_on_a_gpu((ordered,))
    rows[...] = ordered


@operation("partition")
def _partition_rows(rows, ranks):
    require_memory(ordering("oxjit_partition", np.int64, rows, ranks))


@_partition_rows.form(Placement.KERNEL | Placement.BESIDE_GPU)
def _partition_by_sorting(rows, ranks):
    _sort_rows(rows, False)


@operation("argsort")
def _sorting_order(rows):
    order = allocate(rows.shape, np.int64, False)
    ordering("oxjit_argsort", None, rows, order)
    return order


def _with_positions(rows):
    return rows.copy(), tabulate(rows.shape, lambda index: np.int64(index[-1])).copy()


@_sorting_order.form(Placement.KERNEL)
def _order_rows_in_turn(rows):
    columns = _with_positions(rows)
    for row in indices(rows.shape[:-1]):
        sort_in_one_thread(columns, row, True)
    return columns[1]


@_sorting_order.form(Placement.BESIDE_GPU)
def _order_by_merging(rows):
    columns = _with_positions(rows)
    sort_on_a_gpu(columns)
    return columns[1]


@operation("argpartition")
def _partitioning_order(rows, ranks):
    order = allocate(rows.shape, np.int64, False)
    ordering("oxjit_argpartition", None, rows, order, ranks)
    return order


@_partitioning_order.form(Placement.KERNEL | Placement.BESIDE_GPU)
def _partitioning_by_sorting(rows, ranks):
    return _sorting_order(rows)


def _rearrange(rows, order):
    rows[...] = tabulate(rows.shape, lambda index: at(rows, (*index[:-1], at(order, index))))


_sort_rows.differentiated(lambda rows, is_stable: _rearrange(rows, held_constant(_sorting_order, rows)))
_partition_rows.differentiated(lambda rows, ranks: _rearrange(rows, held_constant(_partitioning_order, rows, ranks)))


def _copy(a, axis):
    return np.asarray(a).flatten() if axis is None else np.array(a)


def _positions(a, axis, order_of):
    a = flattened(a) if axis is None or np.ndim(a) == 0 else np.asarray(a)

    def along(view, axis):
        order = order_of(view)
        return order if axis == a.ndim - 1 else permuted(order, constant(_last_moved_to, axis, a.ndim)).copy()

    return _with_axis(a, -1 if axis is None else axis, along)


@implements(method="sort", on=types.Array)
def sort_in_place(a, axis=-1, kind=None, order=None, *, stable=None):
    is_stable = constant(_is_stable, kind, stable, order)
    _in_place(a, axis, lambda view: _sort_rows(view, is_stable))


@implements(np.sort)
def sort(a, axis=-1, kind=None, order=None, *, stable=None):
    result = _copy(a, axis)
    sort_in_place(result, -1 if axis is None else axis, kind, order, stable=stable)
    return result


@implements(np.sort_complex)
def sort_complex(a):
    result = sort(a)
    is_narrow = result.dtype.kind in "iu" and result.itemsize <= 2
    return result if result.dtype.kind == "c" else result.astype(np.complex64 if is_narrow else np.complex128)


@implements(np.argsort, method="argsort", on=types.Array)
def argsort(a, axis=-1, kind=None, order=None, *, stable=None):
    constant(_is_stable, kind, stable, order)
    return _positions(a, axis, _sorting_order)


def _ranks(kth, view):
    """A new vector of positions along the last axis."""
    given, length = flattened(kth), view.shape[-1]
    if given.dtype.kind not in "iu":
        refuse("`kth` must be an integer or a sequence of them", "convert it with `int(...)`", kth)
    ranks = allocate(len(given), np.int64, False)
    for position in range(len(given)):
        rank = at(given, position)
        if view.size and not -length <= rank < length:
            raise ValueError(f"kth(={rank}) out of bounds ({length})")
        put(ranks, position, rank + length if rank < 0 else rank)
    return ranks


def _check_selection(kind, order):
    if kind != "introselect" or order is not None:
        refuse("partitioning takes only `kind='introselect'` and `order=None`", "leave them out")


@implements(method="partition", on=types.Array)
def partition_in_place(a, kth, axis=-1, kind="introselect", order=None):
    _check_selection(kind, order)
    _in_place(a, axis, lambda view: _partition_rows(view, _ranks(kth, view)))


@implements(np.partition)
def partition(a, kth, axis=-1, kind="introselect", order=None):
    result = _copy(a, axis)
    partition_in_place(result, kth, -1 if axis is None else axis, kind, order)
    return result


@implements(np.argpartition, method="argpartition", on=types.Array)
def argpartition(a, kth, axis=-1, kind="introselect", order=None):
    _check_selection(kind, order)
    return _positions(a, axis, lambda view: _partitioning_order(view, _ranks(kth, view)))


def _taken(a, positions):
    """The elements at these positions along the last axis."""
    return tabulate(a.shape, lambda index: at(a, (*index[:-1], at(positions, index))))


@implements(np.lexsort)
def lexsort(keys, axis=-1):
    if len(keys) == 0:
        raise TypeError("need sequence of keys with len > 0 in lexsort")
    first = np.asarray(keys[0])

    def along(view, axis):
        order = tabulate(view.shape, lambda index: np.int64(index[-1]))
        for item in literal_unroll(keys) if kind_of(keys) == "tuple" else keys:
            key = np.asarray(item)
            if key.shape != first.shape:
                raise ValueError(f"all keys need to be the same shape, not {first.shape} and {key.shape}")
            order = _taken(order, argsort(_taken(axes_last(key, (axis,)), order)))
        return order if axis == first.ndim - 1 else permuted(order, constant(_last_moved_to, axis, first.ndim)).copy()

    return _with_axis(first, axis, along)
