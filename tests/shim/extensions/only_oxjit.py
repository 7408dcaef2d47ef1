"""What oxjit does with emitted code beyond running it."""

import re
import warnings

import numpy as np
import pytest
from intrinsics import I32, I64, emitting, reverse_lanes, scaled
from llvmlite import ir
from numba import TypingError, njit, prange, types
from numba.core import cgutils
from numba.extending import intrinsic


def test_emitted_code_vectorises_with_its_caller():
    @intrinsic
    def bits_of(typing, x):
        return types.int64(x), lambda context, builder, sig, args: builder.bitcast(args[0], I64)

    @njit
    def exponents(a, out):
        for i in range(len(a)):
            out[i] = bits_of(a[i]) >> 52

    assert "vectorised" in str(exponents.explain(np.ones(99), np.zeros(99, np.int64)))
    assert re.search(r"fmul.*f64x\d", njit(lambda a: scaled(a, 2.0))._ir(np.ones(99)))


def test_linked_code_that_stores_is_not_raced():
    @njit(parallel=True)
    def run(rows):
        for _ in prange(10_001):
            reverse_lanes(rows, 0)

    rows = np.arange(8, dtype=np.int32).reshape(1, 8)
    with warnings.catch_warnings(action="ignore"):
        run(rows)
    assert rows[0, 0] == 7


def used_before_it_is_made(builder, x):
    with builder.if_then(cgutils.is_null(builder, x)):
        y = builder.add(x, x)
    return y


def left_open(builder, x):
    builder.append_basic_block()
    return x


def calls(name, result=I64):
    return lambda builder, x: builder.call(ir.Function(builder.module, ir.FunctionType(result, [I64]), name), [x])


FAULTS = {
    "Operands must be the same type": lambda builder, x: builder.add(x, I32(1)),
    "declared as int64.*gives i32": lambda builder, x: builder.trunc(x, I32),
    "gives None": lambda builder, x: None,
    "does not dominate": used_before_it_is_made,
    "invalid LLVM module": left_open,
    "invalid cast": lambda builder, x: builder.zext(builder.bitcast(x, I32), I64),
    "cgutils.no_such_helper": lambda builder, x: cgutils.no_such_helper(builder, x).type + 1,
    "no library that is loaded has the function `no_such_symbol`": calls("no_such_symbol"),
    "llvm.no.such.thing": calls("llvm.no.such.thing"),
    "cannot return": lambda builder, x: builder.ret_void() and x,
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_reported_at_the_librarys_line(message):
    with pytest.raises(TypingError, match=rf"(?s)bad-extension\]: \S+(only_oxjit|intrinsics).py:\d+: .*{message}"):
        emitting(types.int64(types.int64), FAULTS[message])(1)


def test_an_argument_of_the_wrong_type():
    with pytest.raises(TypingError, match="takes float64, but is given unicode_type"):
        njit(lambda a: scaled(a, "twice"))(np.ones(2))


def test_a_method_declared_through_a_template():
    from numba.core.typing import templates
    from own_types import Track, TrackType

    def sample(track, at):
        return lambda track, at: track.samples[at]

    base = templates._OverloadMethodTemplate
    templates.infer_getattr(templates.make_overload_attribute_template(TrackType, "__call__", sample, base=base))
    assert njit(lambda track: track(1))(Track(np.arange(3), (0, 1))) == 1


def test_private_helpers_that_libraries_import():
    from numba.cpython.unicode import _empty_string, _get_code_point, _set_code_point
    from numba.np.linalg import _copy_to_fortran_order, get_blas_kind
    from numba.np.ufunc_db import get_ufuncs

    @njit
    def reversed_text(text):
        made = _empty_string(4, len(text))
        for at in range(len(text)):
            _set_code_point(made, at, _get_code_point(text, len(text) - 1 - at))
        return made

    copy = njit(lambda a: _copy_to_fortran_order(a))(np.eye(2, 3))
    assert reversed_text("añb") == "bña" and copy.flags.f_contiguous and np.array_equal(copy, np.eye(2, 3))
    assert get_blas_kind(types.complex64) == "c" and {np.add, np.arctan2} <= set(get_ufuncs())


def test_a_loop_through_a_raw_pointer_has_one_base():
    @intrinsic
    def item(typing, table, at):
        def emit(context, builder, sig, args):
            data = context.make_array(table)(context, builder, args[0]).data
            start = builder.load(builder.bitcast(data, I64.as_pointer().as_pointer()))
            return builder.load(builder.gep(start, [args[1]]))

        return types.int64(table, at), emit

    @njit
    def total(table, count):
        return sum(item(table, at) for at in range(count))

    numbers = np.arange(99)
    table = np.array([numbers.ctypes.data])
    assert total(table, 99) == numbers.sum()
    assert "vectorised" in str(total.explain(table, 99))
    (signature,) = total.signatures
    assert total.overloads[signature].fndesc.llvm_func_name in total.inspect_llvm(signature)
    assert "inttoptr" not in total.inspect_llvm(signature)


def test_a_pointer_may_be_raw_or_null_or_into_an_array():
    @intrinsic
    def first(typing, array, start, which):
        def emit(context, builder, sig, args):
            own = context.make_array(array)(context, builder, args[0]).data
            slot = cgutils.alloca_once_value(builder, own.type(None))
            for number, pointer in enumerate([own, builder.bitcast(args[1], own.type)]):
                with builder.if_then(builder.icmp_signed("==", args[2], I64(number))):
                    builder.store(pointer, slot)
            chosen = builder.load(slot)
            return builder.load(builder.select(cgutils.is_null(builder, chosen), builder.gep(own, [I64(1)]), chosen))

        return types.int64(array, types.voidptr, which), emit

    array, other = np.array([3, 4]), np.array([5])
    choose = njit(lambda array, other, which: first(array, other.ctypes.data, which))
    assert [choose(array, other, which) for which in range(3)] == [3, 5, 4]
