"""`bytes`, `bytearray`, `memoryview` and `array.array`: arrays over the same memory that remember their class."""

import array
from typing import Any

import numpy as np

from oxjit import types
from oxjit._frontend.primitives import ask_python, constant, read_only, refuse, runtime, text
from oxjit._frontend.structs import Struct
from oxjit.lib._arguments import is_writable
from oxjit.lib._shapes import contiguous


def _class_of(value: Any) -> type:
    return next(cls for cls in (bytes, bytearray, memoryview, array.array) if isinstance(value, cls))


def _decoded(data: Any, encoding: str, errors: str) -> str:
    return bytes(data).decode(encoding, errors)


def _bytes_of(buffer):
    return contiguous(buffer._data).reshape(-1).view(np.uint8)


class Buffer(Struct):
    _noun = "bytes or another buffer"
    _unwraps = True

    _data: Any
    _class: Any

    @classmethod
    def _from_python(cls, value: Any) -> tuple[Any, ...]:
        return np.asarray(memoryview(value)), _class_of(value)

    @classmethod
    def _to_python(cls, data: Any, python_class: Any) -> Any:
        view = data.base
        if isinstance(view, memoryview) and type(view.obj) is python_class and view.nbytes == data.nbytes:
            if data.flags.c_contiguous:
                return view.obj
        if python_class is array.array:
            return array.array(data.dtype.char, data.tobytes())
        return python_class(memoryview(data))

    @classmethod
    def _class_in_python(cls, typ: Any) -> type:
        python_class: type = typ.members["_class"].value
        return python_class

    def __getattr__(self, name):
        return getattr(self._data, name)

    @property
    def readonly(self):
        return not is_writable(self._data)

    @property
    def c_contiguous(self):
        return self._data.flags.c_contiguous

    @property
    def f_contiguous(self):
        return self._data.flags.f_contiguous

    @property
    def contiguous(self):
        return self.c_contiguous or self.f_contiguous

    def decode(self, encoding="utf-8", errors="strict"):
        if encoding in ("utf-8", "utf8", "ascii") and (self._data < 128).all():
            return text(self._data.astype(np.uint32))
        return ask_python(_decoded, types.unicode_type, self._data, encoding, errors)

    def __hash__(self):
        if not constant(issubclass, self._class, bytes):
            refuse("of the buffers, only `bytes` can be hashed", "convert it with `bytes(...)` in Python", self)
        state = len(self)
        for byte in self._data:
            state = (state ^ byte) * 0x100000001B3
        return state ^ state >> 32

    def __lt__(self, other):
        return list(self._data) < list(other._data) if isinstance(other, Buffer) else NotImplemented

    def __array__(self, dtype=None):
        return np.asarray(self._data, dtype)

    def __len__(self):
        return len(self._data)

    def __iter__(self):
        return self._data

    def __getitem__(self, index):
        return Buffer(self._data[index], self._class) if isinstance(index, slice) else self._data[index]

    def __setitem__(self, index, value):
        self._data[index] = value._data if isinstance(value, Buffer) else value

    def __contains__(self, item):
        if not isinstance(item, Buffer):
            return item in self._data
        if not constant(issubclass, self._class, (bytes, bytearray)):
            return False
        return bool(runtime("oxjit_bytes_contain", np.int64, _bytes_of(self), _bytes_of(item)))

    def __eq__(self, other):
        if not isinstance(other, Buffer):
            return NotImplemented
        return bool(np.array_equal(self._data, other._data))

    def __add__(self, other):
        if not isinstance(other, Buffer):
            return NotImplemented
        joined = np.concatenate((self._data, other._data))
        return Buffer(read_only(joined) if constant(issubclass, self._class, bytes) else joined, self._class)

    def __iadd__(self, other):
        if constant(issubclass, self._class, bytes):
            return NotImplemented
        raise BufferError("compiled code cannot change the length of a buffer")
