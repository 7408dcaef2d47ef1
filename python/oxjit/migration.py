"""Reads data that an earlier oxjit pickled, under the names that its modules had then."""

import pickle as _pickle
from typing import IO as _IO
from typing import Any as _Any

__all__ = ["load_pickle"]

_MOVED = {
    "oxjit._class_types": "oxjit.types._classes",
    "oxjit._jitclass": "oxjit._interop.jitclass",
    "oxjit._library_types": "oxjit.types._library",
    "oxjit._pointers": "oxjit.types._pointers",
    "oxjit.cuda._arrays": "oxjit.cuda._memory.arrays",
}


class _Unpickler(_pickle.Unpickler):
    def find_class(self, module: str, name: str) -> _Any:
        return super().find_class(_MOVED.get(module, module), name)


def load_pickle(file: _IO[bytes]) -> _Any:
    """As `pickle.load`, and as unsafe for a file that you do not trust. Pickle the result to bring it up to date."""
    return _Unpickler(file).load()
