"""Calls from C into compiled code, and from compiled code into C."""

import ctypes
import importlib.util
import math
import pickle
import subprocess
import sys
import sysconfig

import cffi
import numpy as np
import pytest
from scipy import LowLevelCallable, integrate, ndimage, special

from oxjit import TypingError, carray, cfunc, farray, float64, from_dtype, njit, prange, types, vectorize
from oxjit.extending import get_cython_function_address

libm, libc = ctypes.CDLL("libm.so.6"), ctypes.CDLL("libc.so.6")
DOUBLES = ctypes.POINTER(ctypes.c_double)


def declared(function, result, *params):
    function.restype, function.argtypes = result, params
    return function


erf = declared(libm.erf, ctypes.c_double, ctypes.c_double)
modf = declared(libm.modf, ctypes.c_double, ctypes.c_double, DOUBLES)
memset = declared(libc.memset, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int, ctypes.c_size_t)
qsort = declared(libc.qsort, None, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t, ctypes.c_void_p)


def test_scipy_takes_a_cfunc():
    @cfunc("float64(float64)")
    def square(x):
        return x * x

    @cfunc("float64(intc, CPointer(float64))")
    def product(n, xs):
        return xs[0] * xs[n - 1]

    @cfunc(types.intc(types.CPointer(float64), types.intp, types.CPointer(float64), types.voidptr))
    def lowest(values, count, out, data):
        out[0] = carray(values, count).min() + carray(data, (1,), np.float64)[0]
        return 1

    assert integrate.quad(square.ctypes, 0, 3)[0] == pytest.approx(9)
    assert integrate.quad(LowLevelCallable(product.ctypes), 0, 2, args=(5,))[0] == pytest.approx(10)
    assert integrate.quad(LowLevelCallable(cffi.FFI().cast("double(*)(double)", square.cffi)), 0, 3)[
        0
    ] == pytest.approx(9)
    image, offset = np.random.default_rng(0).random((5, 6)), np.array([2.0])
    callback = LowLevelCallable(lowest.ctypes, offset.ctypes.data_as(ctypes.c_void_p))
    np.testing.assert_array_equal(ndimage.generic_filter(image, callback, 3), ndimage.minimum_filter(image, 3) + 2)


@pytest.mark.parametrize("name", "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float32".split())
def test_every_scalar_crosses_both_ways(name):
    typ, value = from_dtype(name), np.array(-3).astype(name).item()
    last = cfunc(typ(*[float64, typ] * 9))(lambda *args: args[17] if args[1] == args[15] else args[3])
    through_c, args = last.ctypes, (0.5, value, 0.5, 0) + (0.5, value) * 7
    assert through_c(*args) == njit(lambda: through_c(*args))() == value


def test_an_exception_is_reported_and_not_raised_through_c(monkeypatch):
    reports = []
    monkeypatch.setattr(sys, "unraisablehook", reports.append)
    inverse = cfunc("float64(int64)")(lambda n: 1 / n)
    assert [inverse.ctypes(0), inverse.ctypes(2), inverse(4)] == [0, 0.5, 0.25]
    assert [(report.exc_type, report.object) for report in reports] == [(ZeroDivisionError, inverse)]
    with pytest.raises(ZeroDivisionError):
        njit(lambda n: inverse(n))(0)


def test_an_address_outlives_its_cfunc():
    address = cfunc("int64(int64)")(lambda n: n + 1).address
    assert ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(address)(1) == 2


def test_a_cfunc_pickles():
    sent = pickle.dumps(cfunc("float64(CPointer(float64))")(lambda p: p[1]))
    reader = "import ctypes, pickle, sys; print(pickle.load(sys.stdin.buffer).ctypes((ctypes.c_double * 2)(1, 2)))"
    assert subprocess.check_output([sys.executable, "-c", reader], input=sent) == b"2.0\n"


def test_views_of_pointers():
    @cfunc("void(CPointer(float64), voidptr)")
    def transpose(source, target):
        carray(target, (2, 3), float64)[:] = farray(source, (2, 3))

    @njit
    def in_compiled_code(x):
        out = np.zeros(6)
        transpose(x.ctypes, out.ctypes.data)
        return out + 1

    x, out = np.arange(6.0), np.zeros(6)
    pointer = x.ctypes.data_as(DOUBLES)
    transpose.ctypes(pointer, out.ctypes.data)
    assert out.tolist() == (in_compiled_code(x) - 1).tolist() == [0, 2, 4, 1, 3, 5]
    transpose(out, x)
    assert x.tolist() == [0, 4, 3, 2, 1, 5]
    for view in (farray, njit(lambda pointer, shape: farray(pointer, shape))):
        assert np.shares_memory(view(pointer, (2, 3)), x) and view(pointer, (2, 3)).tolist() == [[0, 3, 1], [4, 2, 5]]
        with pytest.raises(ValueError, match="negative"):
            view(pointer, (-2, -3))


def test_pointers_to_records_and_pointers():
    records = np.array([(1, 2.5), (3, 4.5)], np.dtype([("n", "i4"), ("x", "f8")], align=True))
    pointer = types.CPointer(from_dtype(records.dtype))
    total = cfunc(float64(pointer))(lambda p: carray(p, 2)["x"].sum() + p[1].n)
    assert total.ctypes(records.ctypes.data) == 10
    second = cfunc("CPointer(float64)(CPointer(CPointer(float64)))")(lambda rows: rows[1] if rows[0][0] else rows[0])
    rows = [np.ones(1), np.full(1, 7.0)]
    assert second.ctypes((DOUBLES * 2)(*(row.ctypes.data_as(DOUBLES) for row in rows)))[0] == 7


def test_ctypes_functions_as_globals_and_arguments():
    @njit(parallel=True, allow_races=True)
    def apply(function, x):
        out = np.empty_like(x)
        for i in prange(len(x)):
            out[i] = function(x[i]) + erf(i) - libm.erf(i)
        return out

    x, cbrt = np.linspace(0, 2, 9), declared(libm.cbrt, ctypes.c_double, ctypes.c_double)
    np.testing.assert_allclose([apply(erf, x), apply(cbrt, x)], [special.erf(x), np.cbrt(x)], atol=1e-15)
    assert len(apply.signatures) == 1
    assert vectorize(lambda x: erf(x))(x)[1] == math.erf(0.25)
    assert njit(lambda f: f(2))(ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(lambda n: -n)) == -2


def test_an_address_is_not_in_the_code():
    def text(function):
        caller = njit(lambda x: function(x))
        return caller(0.0), caller.inspect_llvm(caller.signatures[0])

    (zero, first), (one, second) = text(erf), text(declared(libm.cos, ctypes.c_double, ctypes.c_double))
    assert (zero, one) == (0, 1) and first == second


def test_c_writes_to_arrays():
    @cfunc("intc(CPointer(float64), CPointer(float64))")
    def descending(a, b):
        return (a[0] < b[0]) - (a[0] > b[0])

    compare = descending.ctypes

    @njit
    def run(n):
        whole, flags, values = np.zeros(1), np.zeros(n, np.uint8), np.arange(n) * 1.0
        before = flags + 1
        fraction = modf(2.5, whole.ctypes)
        memset(flags.ctypes.data, 3, n)
        qsort(values.ctypes, n, 8, compare)
        return fraction, whole[0], flags.sum(), before.sum(), values[0]

    assert run(4) == (0.5, 2, 12, 4, 3)


def test_a_cython_function():
    address = get_cython_function_address("scipy.special.cython_special", "gammaln")
    gammaln = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double, ctypes.c_int)(address)
    assert njit(lambda x: gammaln(x, 0))(4.5) == special.gammaln(4.5)
    with pytest.raises(ValueError, match="exports no function 'nope'"):
        get_cython_function_address("scipy.special.cython_special", "nope")


def test_cffi_functions():
    ffi = cffi.FFI()
    ffi.cdef("float cosf(float); double frexp(double, int *); int printf(const char *, ...);")
    library = ffi.dlopen("libm.so.6")
    frexp, printf = library.frexp, ffi.dlopen("libc.so.6").printf

    @njit
    def split(x, exponents):
        return frexp(x, ffi.from_buffer(exponents)), exponents[0], library.cosf(0)

    assert split(24.0, np.zeros(1, np.int32)) == (0.75, 5, 1)
    assert njit(lambda f, p: (f(24, p), p[0]))(frexp, ffi.new("int *")) == (0.75, 5)
    with pytest.raises(ValueError, match="contiguous"):
        split(1.0, np.zeros(4, np.int32)[::2])
    with pytest.raises(TypingError, match="variable number"):
        njit(lambda: printf(None))()


def test_a_module_that_cffi_has_compiled(tmp_path):
    ffi, source, built = cffi.FFI(), tmp_path / "triple.c", tmp_path / "triple.so"
    ffi.cdef("short triple(short);")
    ffi.set_source("triple", "short triple(short n) { return 3 * n; }")
    ffi.emit_c_code(str(source))
    subprocess.run(["cc", "-shared", "-fPIC", "-I", sysconfig.get_path("include"), source, "-o", built], check=True)
    module = importlib.util.module_from_spec(importlib.util.spec_from_file_location("triple", built))
    assert njit(lambda n: module.lib.triple(n))(-4) == -12


def test_mistakes():
    bare, null = libm.tan, ctypes.CFUNCTYPE(None)()
    for body, message in [
        (lambda: bare(1.0), "no `argtypes`"),
        (lambda: erf(1.0, 2.0), "takes 1 arguments, but got 2"),
        (lambda: erf(np.ones(2)), "takes a real number"),
        (lambda: modf(1.0, np.ones(1, np.float32).ctypes), "pointer to float64 is needed here"),
        (lambda: modf(1.0, 2.0), "a pointer is needed"),
        (lambda: carray(memset(None, 0, 0), 1), "does not say what it points to"),
    ]:
        with pytest.raises(TypingError, match=message):
            njit(body)()
    with pytest.raises(ValueError, match="null pointer"):
        njit(lambda: null())()
    with pytest.raises(TypeError, match="needs the result's type"):
        cfunc((float64,))
    with pytest.raises(TypeError, match="cannot pass complex128 by value"):
        cfunc("complex128(complex128)")(lambda z: z).ctypes(1)
