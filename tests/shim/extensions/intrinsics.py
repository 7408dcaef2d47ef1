"""Intrinsics on numbers, addresses, arrays and vectors. These pass under Numba too."""

import ctypes
import itertools
import operator

import numba
import numpy as np
import pytest
from llvmlite import ir
from numba import njit, prange, types
from numba.core import cgutils
from numba.cpython.unsafe.tuple import tuple_setitem
from numba.extending import intrinsic
from numba.np.arrayobj import _empty_nd_impl, make_array, populate_array
from numba.np.unsafe.ndarray import to_fixed_tuple

I8, I32, I64 = map(ir.IntType, (8, 32, 64))


def emitting(signature, emit):
    """A compiled function whose body is `emit(builder, *args)`."""

    @intrinsic
    def emitted(typing, *args):
        packed = signature.return_type(types.Tuple(signature.args))
        return packed, lambda context, builder, sig, args: emit(builder, *cgutils.unpack_tuple(builder, args[0]))

    return njit(lambda *args: emitted(*args))


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


SIGNED = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "xor": operator.xor, "sdiv": truncated}
SIGNED |= {"srem": lambda a, b: a - truncated(a, b) * b, "ashr": lambda a, b: a >> (b & 7)}
UNSIGNED = {"udiv": operator.floordiv, "urem": operator.mod, "and_": operator.and_, "or_": operator.or_}
UNSIGNED |= {"lshr": lambda a, b: a >> (b & 7), "shl": lambda a, b: a << (b & 7)}


@pytest.mark.parametrize("name", SIGNED | UNSIGNED)
@pytest.mark.parametrize("bits", [8, 64])
def test_integer_arithmetic(name, bits):
    typ, half = types.Integer.from_bitwidth(bits), 2 ** (bits - 1)
    mask = 7 if "sh" in name else -1
    run = emitting(typ(typ, typ), lambda builder, a, b: getattr(builder, name)(a, builder.and_(b, b.type(mask))))
    for a, b in itertools.product([-half, -7, 0, 5, half - 1], [-half, -3, 2, half - 1]):
        want = SIGNED[name](a, b) if name in SIGNED else UNSIGNED[name](a % 2**bits, b % 2**bits)
        assert run(typ(a), typ(b)) == (want + half) % 2**bits - half, (a, b)


@pytest.mark.parametrize("symbol", ["<", "<=", "==", "!=", ">", ">="])
def test_comparisons(symbol):
    def emit(builder, a, b):
        x, y = builder.fptosi(builder.select(builder.fcmp_ordered("ord", a, b), a, b.type(0)), I8), I8(1)
        tests = builder.fcmp_ordered(symbol, a, b), builder.fcmp_unordered(symbol, a, b)
        return cgutils.pack_array(
            builder, [*tests, builder.icmp_signed(symbol, x, y), builder.icmp_unsigned(symbol, x, y)]
        )

    run = emitting(types.UniTuple(types.boolean, 4)(types.float64, types.float64), emit)
    holds = eval(f"lambda a, b: a {symbol} b")
    for a in (-2.0, 1.0, 3.0):
        assert run(a, 1.0) == (holds(a, 1), holds(a, 1), holds(a, 1), holds(a % 256, 1))
    assert run(np.nan, 1.0)[:2] == (False, True)


def test_casts_and_counts():
    def emit(builder, x):
        byte, bits = builder.trunc(x, I8), builder.bitcast(builder.sitofp(x, ir.DoubleType()), I64)
        is_odd = builder.trunc(x, ir.IntType(1))
        widened = builder.zext(byte, I64), builder.sext(byte, I64), builder.sext(is_odd, I64)
        counts = builder.ctpop(x), builder.cttz(x, cgutils.false_bit), builder.ctlz(x, cgutils.false_bit)
        return cgutils.pack_array(builder, [*widened, bits, *counts, builder.bswap(x)])

    got = emitting(types.UniTuple(types.int64, 8)(types.int64), emit)(0x1F1)
    assert got == (0xF1, -15, -1, np.float64(0x1F1).view(np.int64), 6, 0, 55, np.int64(0x1F1).byteswap())


def test_a_graph_of_blocks():
    """The steps that Collatz's sequences take, until one leaves both loops at once."""

    def emit(builder, count, limit):
        total, over = cgutils.alloca_once_value(builder, I64(0)), builder.append_basic_block()
        with cgutils.for_range(builder, count, start=I64(1)) as loop:
            before, (test, even, odd, done) = builder.block, (builder.append_basic_block() for _ in range(4))
            builder.branch(test)
            builder.position_at_end(test)
            x = builder.phi(I64)
            x.add_incoming(loop.index, before)
            with builder.if_then(builder.icmp_signed(">", x, limit)):
                builder.branch(over)
            choice = builder.switch(
                builder.select(builder.icmp_signed("==", x, I64(1)), I64(2), builder.and_(x, I64(1))), done
            )
            for case, block in enumerate((even, odd)):
                choice.add_case(I64(case), block)
                builder.position_at_end(block)
                builder.store(builder.add(builder.load(total), I64(1)), total)
                x.add_incoming(builder.add(builder.mul(x, I64(3)), I64(1)) if case else builder.ashr(x, I64(1)), block)
                builder.branch(test)
            builder.position_at_end(done)
        builder.store(builder.neg(builder.load(total)), total)
        builder.branch(over)
        builder.position_at_end(over)
        return builder.load(total)

    run = emitting(types.int64(types.int64, types.int64), emit)
    assert (run(7, 100), run(7, 15), run(0, 1)) == (-23, 4, 0)


@intrinsic
def scaled(typing, a, factor):
    def emit(context, builder, sig, args):
        source = make_array(a)(context, builder, args[0])
        shape = cgutils.unpack_tuple(builder, source.shape)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, source.nitems)):
            context.call_conv.return_user_exc(builder, ValueError, ("there is nothing to scale",))
        out = _empty_nd_impl(context, builder, sig.return_type, shape)
        with cgutils.loop_nest(builder, shape, I64) as index:
            x = builder.load(cgutils.get_item_pointer(context, builder, a, source, index))
            product = context.get_function(operator.mul, types.float64(types.float64, types.float64))
            y = product(builder, [context.cast(builder, x, a.dtype, types.float64), args[1]])
            builder.store(y, cgutils.get_item_pointer(context, builder, sig.return_type, out, index))
        return out._getvalue()

    return types.Array(types.float64, a.ndim, "C")(a, types.float64), emit


def test_loops_over_arrays():
    run, table = njit(lambda a: scaled(a, factor=2)), np.arange(24, dtype=np.uint8).reshape(4, 6)
    for a in (table, table.T, table[::-1, ::2], table[0].astype(np.float32)):
        assert np.array_equal(run(a), 2.0 * a)
    with pytest.raises(ValueError, match="nothing to scale"):
        run(table[:0])


def test_a_view_keeps_its_memory_and_aliases_it():
    @intrinsic
    def tail(typing, a):
        def emit(context, builder, sig, args):
            whole, part = make_array(a)(context, builder, args[0]), make_array(a)(context, builder)
            shape, data = [builder.sub(whole.nitems, I64(1))], builder.gep(whole.data, [I64(1)])
            populate_array(part, data, shape, whole.strides, whole.itemsize, whole.meminfo)
            context.nrt.incref(builder, a, part._getvalue())
            return part._getvalue()

        return a(a), emit

    @njit
    def run(n):
        a = np.arange(n)
        rest = tail(a)
        for i in range(n - 1):
            rest[i] += a[i]
        return rest

    assert run(100).tolist() == np.arange(100).cumsum()[1:].tolist()


@intrinsic
def by_reference(typing, x):
    return types.CPointer(x)(x), lambda context, builder, sig, args: cgutils.alloca_once_value(builder, args[0])


def test_a_slot_lasts_for_the_callers_frame():
    frexp = ctypes.CDLL(None).frexp
    frexp.restype, frexp.argtypes = ctypes.c_double, [ctypes.c_double, ctypes.POINTER(ctypes.c_int)]

    @njit
    def run(x):
        first, second = by_reference(np.int32(0)), by_reference(np.int32(0))
        return frexp(x, first), frexp(8 * x, second), first[0], second[0]

    assert run(3.0) == (0.75, 0.75, 2, 5)


def test_a_c_function_by_name_and_a_global():
    def emit(builder, x):
        calls = cgutils.add_global_variable(builder.module, I64, "calls")
        calls.linkage, calls.initializer = "internal", I64(10)
        builder.store(count := builder.add(builder.load(calls), I64(1)), calls)
        labs = cgutils.get_or_insert_function(builder.module, ir.FunctionType(I64, [I64]), "labs")
        return builder.add(builder.call(labs, [x]), count)

    run = emitting(types.int64(types.int64), emit)
    assert (run(-100), run(-100)) == (111, 112)


@intrinsic
def fetch_add(typing, counters, index):
    def emit(context, builder, sig, args):
        array = make_array(counters)(context, builder, args[0])
        return builder.atomic_rmw(
            "add", cgutils.get_item_pointer(context, builder, counters, array, args[1:]), I64(1), "monotonic"
        )

    return types.int64(counters, types.intp), emit


def test_atomics_on_threads():
    @njit(parallel=True)
    def count(n):
        counters, total = np.zeros(3, np.int64), 0
        for i in prange(n):
            total += fetch_add(counters, i % 3)
        return counters, total

    counters, total = count(300_000)
    assert counters.tolist() == [100_000] * 3 and total == 3 * sum(range(100_000))


@intrinsic
def reverse_lanes(typing, rows, row):
    """Reverses eight elements in place, and gives their sum and the first."""

    def emit(context, builder, sig, args):
        vector, array = ir.VectorType(I32, 8), make_array(rows)(context, builder, args[0])
        place = builder.bitcast(
            cgutils.get_item_pointer(context, builder, rows, array, [args[1], I64(0)]), vector.as_pointer()
        )
        lanes = builder.load(place, align=4)
        lanes = builder.shuffle_vector(lanes, lanes, vector(list(range(7, -1, -1))))
        builder.store(lanes, place, align=4)
        add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(I32, [vector]), "llvm.vector.reduce.add.v8i32"
        )
        return context.make_tuple(
            builder, sig.return_type, [builder.call(add, [lanes]), builder.extract_element(lanes, I32(0))]
        )

    return types.UniTuple(types.int32, 2)(rows, types.intp), emit


def test_vectors():
    @njit
    def run(rows):
        before = rows[1, 0]
        return before, reverse_lanes(rows, 1), rows[1, 0]

    assert run(np.arange(16, dtype=np.int32).reshape(2, 8)) == (8, (92, 15), 15)


def test_literals_defaults_options_and_complex_numbers():
    @intrinsic(prefer_literal=True)
    def part(typing, z, name, scale=2.0):
        if not isinstance(name, types.StringLiteral):
            return None

        def emit(context, builder, sig, args):
            value = getattr(context.make_complex(builder, z, args[0]), name.literal_value)
            out = context.make_helper(builder, sig.return_type)
            out.data, out.valid = value, builder.fcmp_ordered(">", value, value.type(0))
            return out._getvalue()

        return types.Optional(types.float64)(z, name, scale), emit

    assert njit(lambda z: (part(z, "real", 1.0), part(z, "imag", 1.0)))(2 - 1j) == (2.0, None)


def test_compile_internal():
    @intrinsic
    def shout(typing, text, a):
        def emit(context, builder, sig, args):
            return context.compile_internal(builder, lambda text, a: (text.upper() * len(a), a.sum()), sig, args)

        return types.Tuple([types.unicode_type, a.dtype])(types.unicode_type, a), emit

    assert njit(lambda a: shout("ab", a))(np.ones(2)) == ("ABAB", 2.0)


def test_tuples():
    run = njit(lambda a, at: tuple_setitem(to_fixed_tuple(a, 3), at, 9))
    assert run(np.arange(3), 1) == (0, 9, 2) and numba.typeof(run(np.arange(3), 0)) == types.UniTuple(types.int64, 3)
