"""Arrays that a callback is given as copies, because no object owns their memory, as with a gufunc's operands.

Python may keep such an array after that memory has gone. The native module calls both functions.
"""

from typing import Any

import numpy as np

_Array = np.ndarray[Any, Any]
#: A view of the memory, the copy that Python is given, and what that held at first.
Copied = tuple[_Array, _Array, _Array]


def copy(view: _Array, earlier: list[Copied]) -> Copied:
    for copied in earlier:
        if copied[0].__array_interface__ == view.__array_interface__:
            return copied
    given = view.copy("K")
    given.flags.writeable = view.flags.writeable
    return view, given, given.copy("K") if view.flags.writeable else given


def _arrays_in(value: Any) -> list[_Array]:
    if isinstance(value, (tuple, list)):
        return [array for item in value for array in _arrays_in(item)]
    return [value] if isinstance(value, np.ndarray) else []


def write_back(copies: list[Copied], result: Any) -> None:
    """Stores the elements that Python has changed, and refuses later stores, which would be lost."""
    writable = [copied for copied in copies if copied[1].flags.writeable]
    for view, given, before in writable:
        given.flags.writeable = False
        as_bits = f"V{given.itemsize}"
        changed = given.view(as_bits) != before.view(as_bits)
        if changed.any() and any(other is not view and np.shares_memory(view, other) for other, _, _ in copies):
            raise RuntimeError("this `objmode` block stores to one of two views that overlap; use only one inside it")
        np.copyto(view, given, where=changed)
    if any(np.may_share_memory(array, given) for array in _arrays_in(result) for _, given, _ in writable):
        raise RuntimeError("this `objmode` block hands back a view of an operand; take the view outside, or copy it")
