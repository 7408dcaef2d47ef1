"""cuBLAS, cuFFT and cuSOLVER for the stand-in driver: each copies its operands out, and calls NumPy or LAPACK."""

import contextlib
import ctypes
import functools

import numpy as np
import standin
from scipy.linalg import lapack

DTYPES = {"S": "f4", "D": "f8", "C": "c8", "Z": "c16", "R": "f4"}


def driver(function, *args):
    assert getattr(standin.load(), function)(*map(ctypes.c_uint64, args)) == 0, function


@contextlib.contextmanager
def on_device(address, dtype, shape, strides, changes=True):
    """A view of a copy of the elements. The strides count elements."""
    span = np.empty(1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True)), dtype)
    driver("cuCtxSynchronize")
    driver("cuMemcpyDtoH_v2", span.ctypes.data, address, span.nbytes)
    yield np.lib.stride_tricks.as_strided(span, shape, np.multiply(strides, span.itemsize))
    if changes:
        driver("cuMemcpyHtoD_v2", address, span.ctypes.data, span.nbytes)
        driver("cuCtxSynchronize")


def matrix(address, dtype, rows, columns, leading):
    assert leading >= rows
    return on_device(address, dtype, (rows, columns), (1, leading))


def store(address, values, dtype=None):
    with on_device(address, dtype or values.dtype, (np.size(values),), (1,)) as vector:
        vector[:] = values


def fetch(address, dtype, count):
    with on_device(address, dtype, (count,), (1,), False) as vector:
        return vector


def gemmStridedBatched(
    dtype, a_turned, b_turned, m, n, k, one, a, lda, a_apart, b, ldb, b_apart, zero, c, ldc, apart, count
):
    def operand(address, is_turned, rows, columns, leading, apart):
        assert leading >= (columns if is_turned else rows)
        return on_device(
            address, dtype, (count, rows, columns), (apart, *(1, leading)[:: -1 if is_turned else 1]), False
        )

    factors = [np.frombuffer(ctypes.string_at(each, np.dtype(dtype).itemsize), dtype) for each in (one, zero)]
    assert factors == [1, 0]
    with operand(a, a_turned, m, k, lda, a_apart) as left, operand(b, b_turned, k, n, ldb, b_apart) as right:
        with on_device(c, dtype, (count, m, n), (apart, 1, ldc)) as out:
            out[...] = left @ right


def routine(name, dtype):
    return lapack.get_lapack_funcs(name, dtype=np.dtype(dtype))


def getrf(dtype, m, n, a, lda, work, pivots, info):
    with matrix(a, dtype, m, n, lda) as lu:
        lu[...], swaps, status = routine("getrf", dtype)(lu)
    store(pivots, swaps + 1), store(info, status, "i4")


def getrs(dtype, turned, n, count, a, lda, pivots, b, ldb, info):
    with matrix(a, dtype, n, n, lda) as lu, matrix(b, dtype, n, count, ldb) as x:
        x[...] = routine("getrs", dtype)(lu, fetch(pivots, "i4", n) - 1, x, turned)[0]


def potrf(dtype, upper, n, a, lda, work, size, info):
    with matrix(a, dtype, n, n, lda) as factor:
        factor[...], status = routine("potrf", dtype)(factor, lower=not upper, clean=False)
    store(info, status, "i4")


def syevd(dtype, with_vectors, upper, n, a, lda, values, work, size, info):
    with matrix(a, dtype, n, n, lda) as vectors:
        found, vectors[...] = np.linalg.eigh(vectors, "U" if upper else "L")
        vectors *= with_vectors
    store(values, found)


def gesvd(dtype, left_job, right_job, m, n, a, lda, values, u, ldu, vh, ldvh, work, size, spare, info):
    assert m >= n
    with matrix(a, dtype, m, n, lda) as given:
        left, found, right = np.linalg.svd(given, full_matrices=chr(left_job) == "A")
    store(values, found)
    for job, address, leading, vectors in ((left_job, u, ldu, left), (right_job, vh, ldvh, right)):
        if chr(job) != "N":
            with matrix(address, dtype, *vectors.shape, leading) as out:
                out[...] = vectors


def geqrf(dtype, m, n, a, lda, scales, work, size, info):
    with matrix(a, dtype, m, n, lda) as reflectors:
        reflectors[...], found, *_ = routine("geqrf", dtype)(reflectors)
    store(scales, found)


def orgqr(dtype, m, n, k, a, lda, scales, work, size, info):
    with matrix(a, dtype, m, n, lda) as q:
        q[...] = routine("orgqr", dtype)(q, fetch(scales, dtype, k))[0] if k else np.eye(m, n)


heevd, ungqr = syevd, orgqr


class Library:
    def __init__(self):
        self.calls, self.plans = [], {}

    def __getattr__(self, name):
        return functools.partial(self.call, name)

    def call(self, name, *args):
        self.calls.append(name)
        args = [arg.value if isinstance(arg, ctypes.c_int64) else arg for arg in args]
        own = name.removeprefix("cublas").removeprefix("cusolverDn")
        if "Create" in name or name.endswith("_bufferSize"):
            args[-1].contents.value = len(self.calls)
        elif name == "cufftMakePlanMany64":
            self.plans[args[0]] = args[2].contents.value, args[4:6], args[7:9], args[10]
        elif name.startswith("cufftExec"):
            self.transform(name[-3], name[-1], *args)
        elif "SetStream" not in name and "Destroy" not in name:
            globals()[own[1:]](DTYPES[own[0]], *args[1:])
        return 0

    def transform(self, source_letter, target_letter, plan, source, target, sign=None):
        n, steps_in, steps_out, batch = self.plans[plan]
        from_real, to_real = source_letter in "RD", target_letter in "RD"
        with on_device(source, DTYPES[source_letter], (n // 2 + 1 if to_real else n, batch), steps_in, False) as given:
            assert not (to_real and given[0].imag.any())
            function = np.fft.rfft if from_real else np.fft.irfft if to_real else {-1: np.fft.fft, 1: np.fft.ifft}[sign]
            result = function(given, n, 0, "forward" if to_real or sign == 1 else "backward")
        with on_device(target, DTYPES[target_letter], result.shape, steps_out) as out:
            out[...] = result
