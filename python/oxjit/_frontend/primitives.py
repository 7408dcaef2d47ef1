"""What the library is written on. These exist only in compiled code, where the front end builds them in.

A library body is typed again at each call, with the constants passed there, and a branch on a constant is typed on
the side taken only. So `if axis is None`, `if a.ndim == 1` and `isinstance` cost nothing, and tuples can be built by
loops over `literal_unroll(range(a.ndim))`. Arguments are positional.
"""

from collections.abc import Callable, Iterable
from typing import Any, NoReturn

_Shape = int | tuple[int, ...]


def _only_compiled() -> NoReturn:
    raise TypeError("this function runs only in compiled code, and `cuda.grid` and its kin only in a kernel")


def map_elements(kernel: Callable[..., Any], *operands: Any) -> Any:
    """The array of `kernel` applied to the elements of the array operands, broadcast together.

    Other operands are passed as they are. Without an array of one or more dimensions, this is just `kernel(...)`.
    The result fuses into its readers unless `kernel` can raise or store.
    """
    _only_compiled()


def tabulate(shape: _Shape, element: Callable[[tuple[int, ...]], Any]) -> Any:
    """The C-ordered array of `element(index)`, which fuses as `map_elements` does. No extent may be negative."""
    _only_compiled()


def indices(shape: _Shape) -> Iterable[tuple[int, ...]]:
    """Every index of a shape, in C order. No extent may be negative."""
    _only_compiled()


def independent(shape: _Shape) -> Iterable[tuple[int, ...]]:
    """Like `indices`, for a loop in which no iteration touches what another writes.

    Its reductions may be regrouped, so it vectorises, merges with its neighbours, and threads under `parallel=True`.
    """
    _only_compiled()


def allocate(shape: _Shape, dtype: Any, zeroed: bool) -> Any:
    """A new C-ordered array. `zeroed` is a constant."""
    _only_compiled()


def at(array: Any, index: _Shape) -> Any:
    """An element or a sequence's item, at an index that must be in range and not negative. Nothing is checked."""
    _only_compiled()


def put(array: Any, index: _Shape, value: Any) -> None:
    """Casts and stores an element or a list's item, at an index as for `at`."""
    _only_compiled()


def permuted(array: Any, order: tuple[int, ...]) -> Any:
    """The view whose axis `k` is the array's axis `order[k]`, a constant. Fusion sees through it."""
    _only_compiled()


def broadcast_to(array: Any, shape: _Shape) -> Any:
    """A view of this shape, or `ValueError`. Fusion sees through it."""
    _only_compiled()


def broadcast_shapes(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    """The shape that these broadcast to, or `ValueError`."""
    _only_compiled()


def restride(array: Any, dtype: Any, offset: int, shape: _Shape, strides: _Shape | str) -> Any:
    """Any view of an array's memory, from `offset` bytes after its first element. The array then cannot fuse.

    `strides` are in bytes, or "C" or "F" for a contiguous view.
    """
    _only_compiled()


def address(array: Any) -> int:
    """Where an array's first element is. The number does not keep the array alive."""
    _only_compiled()


def keep(array: Any) -> None:
    """Keeps an array's memory alive and in place until the function returns, so that its address can be used."""
    _only_compiled()


def is_expression(array: Any) -> bool:
    """Whether it is the result of `map_elements` or `tabulate`, and so may fuse if it is read once. A constant."""
    _only_compiled()


def array_at(address: int, anchor: Any) -> Any:
    """A writable vector like `anchor`, a global one that stands as its owner, but at this address."""
    _only_compiled()


def read_only(array: Any) -> Any:
    """The same array, with stores refused."""
    _only_compiled()


def slice_positions(bounds: slice, extent: int) -> tuple[int, int, int]:
    """The first position, the step and the length of a slice of an axis."""
    _only_compiled()


def apply(operation: str, *scalars: Any) -> Any:
    """A scalar operation under the rules for array elements, so narrow types stay narrow and nothing raises on zero.

    - Any numbers: the `operator` module's binary names, "neg", "abs", "minimum" and "maximum", and "min" and "max",
      which are Python's.
    - Floats of one dtype: "sqrt", "floor", "ceil", "trunc", "rint", "copysign", "fma" and those of `oxjit-math`.
    - Integers: "count_ones", "leading_zeros", "trailing_zeros" and "reverse_bits".
    """
    _only_compiled()


def common_dtype(*operands: Any) -> Any:
    """The dtype that a ufunc brings these arrays, scalars and dtypes to."""
    _only_compiled()


def select(condition: Any, then: Any, otherwise: Any) -> Any:
    """One of two scalars, without a branch."""
    _only_compiled()


def bitcast(scalar: Any, dtype: Any) -> Any:
    """The same bits as another real type of the same size."""
    _only_compiled()


def python_int(uint64: Any) -> int:
    """What `int` of a uint64 gives the user: its value. In the library `int` gives its bits as an int64."""
    _only_compiled()


def constant(function: Callable[..., Any], *args: Any) -> Any:
    """Calls a global Python function while compiling. Constants arrive as themselves, other values as their types."""
    _only_compiled()


def refuse(message: str, help: str, *culprit: Any) -> NoReturn:
    """A compile error, if this is reached. A `culprit` adds ", but `x` is a ..." in the user's own name for it."""
    _only_compiled()


def library_operation(name: str, body_for: Callable[[str], Any], *args: Any) -> Any:
    """For `operations.py`: one operation of the IR, whose form for a placement is `body_for(its name)(*args)`."""
    _only_compiled()


def device(operation: str, *operands: Any) -> Any:
    """What concerns GPUs. Masks, flags and lanes are integers.

    - "launch" (grid, block, function): beside a GPU, runs the function of no arguments as a kernel.
    - "atomic" (name, cell, value, ...): updates a 0-d view, and gives its old value. The names are add, and, or, xor,
      min, max, inc, dec, exch, cas (new, expected) and load (no value). Only add takes floats.
    - In a kernel: "shared" (shape, dtype), "local" (a constant number of bytes),
      "fence" (block, device or system), "sleep" (nanoseconds), "print" (format,
      64-bit values), "barrier", "barrier_count" (flag), "warp" (mask), "ballot" (mask, flag), "match" (mask, value),
      "shuffle" (mask, 32-bit value, lane) and "active".
    """
    _only_compiled()


def list_append(items: list[Any], item: Any) -> None:
    """Appends. A list's item type is learnt from this and from assignments to its items."""
    _only_compiled()


def list_resize(items: list[Any], length: int) -> None:
    """Changes a list's length. Each new item must be assigned before it is read."""
    _only_compiled()


def list_shift(items: list[Any], position: int, distance: int) -> None:
    """Opens a gap of unassigned items at a position, or for a negative distance removes that many from there on."""
    _only_compiled()


def list_like(items: list[Any]) -> list[Any]:
    """A new, empty list for the same items."""
    _only_compiled()


def list_of(item_type: Any) -> list[Any]:
    """A new, empty list whose item type is fixed: a dtype, or one of `oxjit.types`."""
    _only_compiled()


def keep_apart(items: list[Any], item: Any) -> None:
    """Lets a list that can still learn its item type hold such an item without turning its ints into floats."""
    _only_compiled()


def fitted(items: list[Any], item: Any) -> Any:
    """The item cast to the list's item type, unless the list can still learn a wider one from it.

    An array that would be copied is refused, as is a float for an integer.
    """
    _only_compiled()


def converted(declared: Any, value: Any) -> Any:
    """The value as a signature would convert it to one of `oxjit.types`. An array is never copied."""
    _only_compiled()


def new_object(layout: Any) -> Any:
    """Zeroed storage for a mutable object. `layout` is the type of a tuple of its members, and has `is_recursive`."""
    _only_compiled()


def member(layout: Any, storage: Any, position: int) -> Any:
    """A member of an object, by its constant position. One that holds a reference must have been assigned."""
    _only_compiled()


def set_member(layout: Any, storage: Any, position: int, value: Any) -> None:
    """Converts and stores a member of an object."""
    _only_compiled()


def field(instance: Any, name: str) -> Any:
    """A field of an instance of a plain class, whatever the class defines. `AttributeError` if it is unassigned."""
    _only_compiled()


def has_field(instance: Any, name: str) -> bool:
    """Whether an instance's field has been assigned."""
    _only_compiled()


def set_field(instance: Any, name: str, value: Any) -> None:
    """Assigns an instance's field, whatever its class defines."""
    _only_compiled()


def field_names(instance: Any) -> tuple[str, ...]:
    """The fields that an instance may have."""
    _only_compiled()


def with_fields(instance: Any, **changes: Any) -> Any:
    """A new instance with the same fields, but for these. No code of the class's runs."""
    _only_compiled()


def identity(instance: Any) -> int:
    """A number that no other instance has."""
    _only_compiled()


def needs_table(settings: Any) -> NoReturn:
    """Starts compiling again, with a hash table for the dicts that have these keys."""
    _only_compiled()


def code_points(string: str) -> Any:
    """A string's characters, as a read-only uint32 array."""
    _only_compiled()


def text(points: Any) -> str:
    """The run-time string with these code points, which must not change afterwards."""
    _only_compiled()


def iterated(iterable: Any) -> Any:
    """What a loop over a value walks: a generator, or a sequence for `has_item` and `item_at`."""
    _only_compiled()


def positioned(iterator: Any) -> Any:
    """The same iterator in a form that can be used more than once."""
    _only_compiled()


def has_item(sequence: Any, position: int) -> bool:
    """Whether a loop would find an item at this position now."""
    _only_compiled()


def item_at(sequence: Any, position: int) -> Any:
    """The item that a loop would find there. It is not checked."""
    _only_compiled()


def advance(state: Any) -> tuple[Any] | None:
    """Runs a generator that keeps its place, giving its next item in a tuple, or None at its end."""
    _only_compiled()


def call_python(function: Callable[..., Any], result: Any, *args: Any) -> Any:
    """Has the interpreter call a global function at run time, on any thread. `result` is a type, or None.

    It can change the arrays and containers among the arguments. An exception passes through to the caller.
    """
    _only_compiled()


def ask_python(function: Callable[..., Any], result: Any, *args: Any) -> Any:
    """As `call_python`, for a function that stores to nothing that compiled code can reach, and reads only `args`."""
    _only_compiled()


def call_compiled(address: Any, args: tuple[Any, ...]) -> Any:
    """For `call_python`, which then runs code without the interpreter. A vector holds its `compiled_address`."""
    _only_compiled()


def distribution(address: int, result: Any, generator: int, *args: Any) -> Any:
    """As `runtime`, for a function at a constant address that only advances the bit generator at `generator`."""
    _only_compiled()


def linked(entry: int, written: int, confined: bool, *args: Any) -> None:
    """As `runtime`, for code at a constant address whose arrays come first. It may store to the first `written` of
    them. If it is `confined`, it uses no other memory.
    """
    _only_compiled()


def runtime(function: str | int, result: Any, *args: Any) -> Any:
    """Calls a C function, which returns a real scalar of the dtype `result`, or nothing for None.

    The function is the name of one that `oxjit-abi` declares, or the address of one that may do anything.
    A scalar is passed as itself, a tuple as its items, and an array as a pointer to its `ArrayFields`.
    """
    _only_compiled()


def differentiation() -> str:
    """A constant letter for each derivative taken of this code, outermost first. "f" is forward, "r" reverse."""
    _only_compiled()


def float_leaves(value: Any) -> tuple[Any, ...]:
    """The inexact numbers and arrays in a value, from left to right."""
    _only_compiled()


def gradient(body: Callable[[Any], tuple[Any, Any]], variables: Any) -> tuple[tuple[Any, Any], Any]:
    """`body(variables)`, and the gradient of its first item. That has `None` where the variables are not floats."""
    _only_compiled()


def tangent(body: Callable[[Any], Any], variables: Any, tangents: Any) -> tuple[Any, Any]:
    """`body(variables)`, and its derivative in the direction of the tangents."""
    _only_compiled()


def held_constant(body: Callable[..., Any], *args: Any) -> Any:
    """`body(*args)`, whose derivative counts as zero. It may store to no array but its own."""
    _only_compiled()


def without_rule(body: Callable[..., Any], *args: Any) -> Any:
    """As `held_constant`, but it is an error if a derivative passes through."""
    _only_compiled()


def with_rule(forward: Callable[[Any], Any], backward: Callable[[Any, Any], Any], args: Any) -> Any:
    """The value in `value, residuals = forward(args)`. `backward(residuals, cotangent)` gives the cotangent of `args`.

    Neither may read a run-time variable from around it.
    """
    _only_compiled()
