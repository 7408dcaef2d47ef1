"""`cuda.atomic`. Each function updates `ary[idx]` indivisibly, and returns what was there before."""

import numpy as np

from oxjit._frontend.primitives import apply, bitcast, device, refuse, restride, select
from oxjit.lib._arguments import kind_of


def _cell(ary, idx, kinds):
    if kind_of(ary) != "array" or ary.dtype.kind not in kinds or ary.itemsize < 4:
        wanted = "integers or floats" if "f" in kinds else "integers" if "i" in kinds else "unsigned integers"
        refuse(f"this atomic needs an array of 32-bit or 64-bit {wanted}", "give the array such a dtype", ary)
    index = tuple(idx) if kind_of(idx) == "tuple" else (idx,)
    if len(index) != ary.ndim:
        refuse("an atomic needs one index for each dimension", "pass a tuple of that many integers", ary)
    return ary[(*index, ...)]


def _on_bits(name, cell, *values):
    if cell.dtype.kind != "f":
        return device("atomic", name, cell, *values)
    bits = np.uint32 if cell.itemsize == 4 else np.uint64
    first, last = bitcast(cell.dtype(values[0]), bits), bitcast(cell.dtype(values[-1]), bits)
    operands = (first, last)[: len(values)]
    return bitcast(device("atomic", name, restride(cell, bits, 0, (), ()), *operands), cell.dtype)


def _extreme(name, ary, idx, val, skips_nan):
    cell = _cell(ary, idx, "iuf")
    if cell.dtype.kind != "f":
        return device("atomic", name, cell, val)
    bits, value = np.uint32 if cell.itemsize == 4 else np.uint64, cell.dtype(val)
    old = bitcast(device("atomic", "load", restride(cell, bits, 0, (), ())), cell.dtype)
    while True:
        new = apply(name, old, value)
        if skips_nan:
            new = select(old != old, value, new)
        if bitcast(new, bits) == bitcast(old, bits):
            return old
        seen = _on_bits("cas", cell, new, old)
        if bitcast(seen, bits) == bitcast(old, bits):
            return old
        old = seen


class atomic:
    @staticmethod
    def add(ary, idx, val):
        return device("atomic", "add", _cell(ary, idx, "iuf"), val)

    @staticmethod
    def sub(ary, idx, val):
        return device("atomic", "add", _cell(ary, idx, "iuf"), apply("neg", ary.dtype(val)))

    @staticmethod
    def and_(ary, idx, val):
        return device("atomic", "and", _cell(ary, idx, "iu"), val)

    @staticmethod
    def or_(ary, idx, val):
        return device("atomic", "or", _cell(ary, idx, "iu"), val)

    @staticmethod
    def xor(ary, idx, val):
        return device("atomic", "xor", _cell(ary, idx, "iu"), val)

    @staticmethod
    def inc(ary, idx, val):
        """Adds 1, or stores 0 if the element is `val` or more."""
        return device("atomic", "inc", _cell(ary, idx, "u"), val)

    @staticmethod
    def dec(ary, idx, val):
        """Subtracts 1, or stores `val` if the element is 0 or more than `val`."""
        return device("atomic", "dec", _cell(ary, idx, "u"), val)

    @staticmethod
    def exch(ary, idx, val):
        return _on_bits("exch", _cell(ary, idx, "iuf"), val)

    @staticmethod
    def min(ary, idx, val):
        return _extreme("min", ary, idx, val, False)

    @staticmethod
    def max(ary, idx, val):
        return _extreme("max", ary, idx, val, False)

    @staticmethod
    def nanmin(ary, idx, val):
        return _extreme("min", ary, idx, val, True)

    @staticmethod
    def nanmax(ary, idx, val):
        return _extreme("max", ary, idx, val, True)

    @staticmethod
    def cas(ary, idx, old, val):
        """Stores `val` if the element is `old`."""
        return _on_bits("cas", _cell(ary, idx, "iuf"), val, old)

    @staticmethod
    def compare_and_swap(ary, old, val):
        """`cas` on the first element."""
        return atomic.cas(ary, 0, old, val)
