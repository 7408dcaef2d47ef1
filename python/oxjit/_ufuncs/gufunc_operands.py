"""Copies that stand in for the operands that a generalised ufunc's kernel cannot use in place.

NumPy's own copies would lose what the kernel stores to an input, and what it leaves alone in an output.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

_Array = np.ndarray[Any, Any]
_DType = np.dtype[Any]

# Bytes of an integer that a kernel is unlikely to store.
_MARK, _OTHER_MARK = 0xA5, 0x5A


def is_usable(array: Any, dtype: _DType) -> bool:
    """Whether a kernel can store to this array, of the host or of a device, in place."""
    flags = getattr(array, "_phantom", array).flags
    return bool(array.dtype == dtype and flags.writeable and flags.aligned)


def lost_store_message(function: str, parameter: str, given: str) -> str:
    return f"`{function}` stores to its input `{parameter}`, but that is {given}"


class StandIns:
    """The copies of one call."""

    def __init__(self, function: str) -> None:
        self._function = function
        self._stores: list[Callable[[], None]] = []
        #: A narrow integer's mark is a likely result. So by the id of such a copy: one with another mark, to run the
        #: kernel on first if that can do no harm.
        self.trials: dict[int, _Array] = {}
        self.has_run_trials = False

    def for_input(self, parameter: str, given: Any, dtype: _DType) -> _Array:
        """A copy of a list or an array that the kernel may store to."""
        original = np.asarray(given)
        copy = _cast(original, dtype)

        def refuse(reason: str, advice: str) -> ValueError:
            return ValueError(f"{lost_store_message(self._function, parameter, reason)}; {advice}")

        def store() -> None:
            changed = _differs(copy, _cast(original, dtype))
            if not changed.any():
                return
            if isinstance(given, list):
                raise refuse("a list, of which it has only a copy", f"pass an array of {dtype}")
            if not given.flags["WRITEABLE"]:
                raise refuse("read-only", "pass a copy, or make one in the kernel")
            is_rounded = dtype.kind == original.dtype.kind and dtype.kind in "fc"
            if not (is_rounded or (_fits(copy[changed], original.dtype) & _fits(original[changed], dtype)).all()):
                raise refuse(f"an array of {original.dtype}, which cannot hold the values", f"cast it to {dtype}")
            given[...] = np.where(changed, _cast(copy, original.dtype), original)

        self._stores.append(store)
        return copy

    def for_output(self, given: Any, dtype: _DType) -> _Array:
        """A copy of an output, which gives it the results and leaves the rest as it was."""
        original = np.asarray(given)
        copy = _cast(original, dtype)
        inexact = ~_fits(original, dtype)
        marked = _marked(copy[inexact])
        copy[inexact] = marked
        is_narrow = bool(marked.size) and dtype.itemsize < 4 and dtype.kind in "iu"
        if is_narrow:
            self.trials[id(copy)] = copy.copy()
            self.trials[id(copy)][inexact] = _marked(copy[inexact], _OTHER_MARK)
        trial = self.trials.get(id(copy), copy)

        def store() -> None:
            results, is_stored = copy.astype(original.dtype, copy=False), _differs(copy[inexact], marked)
            if is_narrow and self.has_run_trials:
                is_stored |= _differs(trial[inexact], _marked(copy[inexact], _OTHER_MARK))
            elif is_narrow and not is_stored.all():
                raise ValueError(
                    f"`{self._function}` computes in {dtype}, which cannot hold what its output of {original.dtype} "
                    f"held, so it is not known which elements it has left alone; pass an output of {dtype}, or of zeros"
                )
            if marked.size:
                results[inexact] = np.where(is_stored, results[inexact], original[inexact])
            given[...] = results

        self._stores.append(store)
        return copy

    def store_back(self) -> None:
        for store in self._stores:
            store()


def _cast(array: _Array, dtype: _DType) -> _Array:
    """A copy, with none of NumPy's warnings about values that do not fit."""
    if array.dtype.kind == "c" and dtype.kind not in "bc":
        array = array.real
    with np.errstate(all="ignore"):
        return array.astype(dtype)


def _differs(a: _Array, b: _Array) -> _Array:
    bits = f"V{a.itemsize}"
    return np.asarray(a.view(bits) != b.view(bits))


def _fits(array: _Array, dtype: _DType) -> _Array:
    """Which elements the dtype holds exactly."""
    back = _cast(_cast(array, dtype), array.dtype)
    return np.asarray((back == array) | ((back != back) & (array != array)))


def _marked(rounded: _Array, mark: int = _MARK) -> _Array:
    """For elements that were not cast exactly: values that show afterwards whether the kernel has stored to them.

    A float stays within one unit in the last place, and a boolean stays true, since the kernel may read them.
    """
    if rounded.dtype.kind in "fc":
        rounded.view(f"u{rounded.real.itemsize}")[...] |= 1
    else:
        rounded.view(np.uint8)[...] = mark
    return rounded
