"""Loads and stores that name a cache policy. The driver's compiler chooses the policy, but `ldcv` always reads anew."""

import numpy as np

from oxjit._frontend.primitives import bitcast, device, restride


def _load(array, i):
    return array[i]


def _store(array, i, value):
    array[i] = value


def ldcv(array, i):
    if not isinstance(array, np.ndarray) or array.itemsize < 4 or array.dtype.kind == "c":
        device("fence", "system")
        return array[i]
    cell = array[(*i, ...) if isinstance(i, tuple) else (i, ...)]
    bits = restride(cell, np.uint32 if array.itemsize == 4 else np.uint64, 0, (), ())
    return bitcast(device("atomic", "load", bits), array.dtype)


ldca = ldcg = ldcs = ldlu = _load
stcg = stcs = stwb = stwt = _store
