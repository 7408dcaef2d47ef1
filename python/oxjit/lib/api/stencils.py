"""The loop that applies a stencil's kernel, and the arrays as that kernel sees them."""

from typing import Any

from oxjit import types
from oxjit._frontend.loops import literal_unroll, pndindex
from oxjit._frontend.primitives import allocate, at, constant, put, refuse, tabulate
from oxjit._frontend.structs import Struct
from oxjit.errors import NumbaValueError
from oxjit.lib._arguments import kind_of
from oxjit.lib._shapes import along, mapped, tuple_of
from oxjit.lib.api._stand_ins import copy_of_output, overlap


class Neighbours(Struct):
    """An array whose indices count from `centre`."""

    _noun = "an array that a stencil indexes relatively"
    array: Any
    centre: Any
    #: The neighbourhood, if that was given. While it is being found, a function to tell of each index. Afterwards,
    #: None, as the kernel's indices are then known to be in range.
    reach: Any

    def __getitem__(self, index):
        offsets = index if kind_of(index) == "tuple" else (index,)
        if len(offsets) != self.array.ndim:
            refuse(f"a stencil's kernel must give {self.array.ndim} indices", "give one for each axis", index)
        if kind_of(self.reach) == "tuple":
            for axis in literal_unroll(range(len(offsets))):
                _check_reach(offsets[axis], *self.reach[axis])
        elif self.reach is not None:
            constant(self.reach, offsets)
        index = tuple_of(len(offsets), lambda k: _shifted(offsets[k], self.centre[k]))
        return self.array[index] if "other" in mapped(kind_of, index) else at(self.array, index)

    def __len__(self):
        return len(self.array)

    @property
    def shape(self):
        return self.array.shape

    @property
    def size(self):
        return self.array.size

    @property
    def ndim(self):
        return self.array.ndim

    @property
    def dtype(self):
        return self.array.dtype


def _check_reach(offset, low, high):
    if kind_of(offset) == "array":
        refuse("a stencil's relative index is an integer or a slice", "loop over the offsets", offset)
    if kind_of(offset) == "scalar" and not (low <= offset) & (offset <= high):
        raise IndexError(f"the relative index {offset} is outside the stencil's neighborhood of ({low}, {high})")


def _shifted(offset, centre):
    if not isinstance(offset, slice):
        return offset + centre
    start = None if offset.start is None else offset.start + centre
    return slice(start, None if offset.stop is None else offset.stop + centre, offset.step)


def _new_survey(ndim: int) -> object:
    """A function that gives the neighbourhood that holds every index that it has been given."""
    seen = [(0,) * ndim]

    def survey(offsets: Any = None) -> tuple[tuple[int, int], ...]:
        if isinstance(offsets, types.Type):
            message = "an index in this stencil's kernel is not a constant integer, so its reach is not known"
            raise NumbaValueError(message, code="bad-stencil", help="give it, as in `neighborhood=((-2, 2),)`")
        if offsets is not None:
            seen.append(tuple(map(int, offsets)))
        return tuple((min(axis), max(axis)) for axis in zip(*seen, strict=True))

    return survey


def _fill_border(out, shape, before, inner, value):
    rest = out[tuple_of(out.ndim, lambda k: slice(shape[k]))]
    for axis in literal_unroll(range(out.ndim)):
        end = before[axis] + inner[axis]
        rest[along(axis, slice(before[axis]))] = value
        rest[along(axis, slice(end, None))] = value
        rest = rest[along(axis, slice(before[axis], end))]


def _check_covers(array, shape, role):
    if kind_of(array) != "array" or array.ndim != len(shape):
        help = "an argument that is indexed in the usual way must be named in `standard_indexing`"
        refuse(f"{role} of this stencil must have {len(shape)} dimensions, as its first argument has", help, array)
    for axis in literal_unroll(range(len(shape))):
        if array.shape[axis] < shape[axis]:
            raise ValueError(f"{role} of a stencil has shape {array.shape}, smaller than the first argument's {shape}")


def swept(kernel, args, out, neighborhood, cval, standard):
    """The kernel's value at each element of `args[0]`. `standard` lists the arguments that are passed as they are."""
    if not args or kind_of(args[0]) != "array" or args[0].ndim == 0:
        refuse("the first argument of a stencil must be an array", "pass the array whose shape the result has first")
    shape, ndim = args[0].shape, args[0].ndim
    if neighborhood is not None and len(neighborhood) != ndim:
        refuse(f"this stencil's neighborhood is for {len(neighborhood)} dimensions", "give one pair an axis", args[0])
    is_relative = tuple_of(len(args), lambda k: kind_of(args[k]) == "array" and k not in standard)
    for k in literal_unroll(range(1, len(args))):
        if is_relative[k]:
            _check_covers(args[k], shape, "each array")

    def value_at(centre, reach):
        return kernel(*tuple_of(len(args), lambda k: Neighbours(args[k], centre, reach) if is_relative[k] else args[k]))

    # Tracing the kernel for no elements shows its type and its indices, and makes no code.
    survey = constant(_new_survey, ndim) if neighborhood is None else neighborhood
    dtype = tabulate((0,) * ndim, lambda centre: value_at(centre, survey)).dtype
    reach = constant(survey) if neighborhood is None else neighborhood
    before = tuple_of(ndim, lambda k: max(-reach[k][0], 0))
    inner = tuple_of(ndim, lambda k: max(shape[k] - before[k] - max(reach[k][1], 0), 0))

    def fill(result):
        if out is None or cval is not None:
            _fill_border(result, shape, before, inner, 0 if cval is None else cval)
        for index in pndindex(inner):
            update(result, index)
        return result

    def update(result, index):
        centre = tuple_of(ndim, lambda k: index[k] + before[k])
        put(result, centre, value_at(centre, neighborhood))

    if out is None:
        return fill(allocate(shape, dtype, False))
    _check_covers(out, shape, "`out`")
    overlaps = False
    for k in literal_unroll(range(len(args))):
        if kind_of(args[k]) == "array":
            overlaps |= overlap(args[k], out)
    if overlaps:
        out[...] = fill(copy_of_output(out))
    else:
        fill(out)
    return out


class Stencil(Struct):
    """One that compiled code has made."""

    _noun = "a stencil"
    kernel: Any
    neighborhood: Any
    cval: Any
    offsets: Any

    def __call__(self, *args, out=None):
        def moved(*operands):
            return self.kernel(
                *(Moved(each, self.offsets) if isinstance(each, Neighbours) else each for each in operands)
            )

        return swept(self.kernel if self.offsets is None else moved, args, out, self.neighborhood, self.cval, ())


class Moved(Struct):
    """Neighbours whose every index has an offset added."""

    neighbours: Any
    offsets: Any

    def __getitem__(self, index):
        given = index if kind_of(index) == "tuple" else (index,)
        return self.neighbours[tuple_of(len(given), lambda k: _shifted(given[k], self.offsets[k]))]

    def __getattr__(self, name):
        return getattr(self.neighbours, name)
