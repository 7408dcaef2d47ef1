"""The stand-in's arithmetic, against NumPy and exact integers."""

import itertools
import math
import operator
from fractions import Fraction

import numpy as np
import pytest
from standin_client import Client, assemble, kernel

COUNT = 512
INTEGERS = ["u16", "s16", "u32", "s32", "u64", "s64"]
FLOATS = ["f16", "f32", "f64"]
REGISTERS = {8: "%rs", 16: "%rs", 32: "%r", 64: "%rd"}


def dtype(ty):
    return np.dtype({"s": "int", "f": "float"}.get(ty[0], "uint") + ty[1:])


def samples(ty, position):
    """Every pair of edge values, then random bits of every magnitude."""
    kind, rng = dtype(ty), np.random.default_rng(position)
    if kind.kind == "f":
        info = np.finfo(kind)
        edges = [0.0, -0.0, 0.5, -1.5, 2.5, 255.5, -129, np.inf, -np.inf, np.nan, info.max, info.smallest_subnormal]
        values = rng.integers(0, 256, COUNT * kind.itemsize, np.uint8).view(kind)
        values[::2] = (rng.normal(size=COUNT // 2) * 2.0 ** rng.integers(-30, 70, COUNT // 2)).astype(kind)
        values[np.isnan(values)] = np.nan
    else:
        info = np.iinfo(kind)
        edges = [0, 1, 2, 7, 15, 16, 31, 32, 63, 64, info.min, info.max, info.max - 1, -1 if info.min else 65]
        values = rng.integers(info.min, info.max, COUNT, kind) >> rng.integers(0, info.bits, COUNT).astype(kind)
    pairs = np.array([pair[position % 2] for pair in itertools.product(edges, edges)], kind)
    values[: len(pairs)] = pairs
    return values


def body(opcode, result, sources):
    def register(ty, index):
        return f"{REGISTERS[int(ty[1:])]}{index + 4 * (int(ty[1:]) > 16)}"

    def element(ty, index):
        return f"mad.lo.s64 %rd9, %rd0, {dtype(ty).itemsize}, %rd{index};"

    operands = ", ".join(register(ty, index) for index, ty in enumerate(sources, 2))
    lines = [f"{element(ty, at)} ld.b{ty[1:]} {register(ty, at)}, [%rd9];" for at, ty in enumerate(sources, 2)]
    if opcode.startswith(("setp", "testp")):
        lines.append(f"{opcode} %p1, {operands}; selp.b32 %r5, 1, 0, %p1;")
    else:
        lines.append(f"{opcode} {register(result, 1)}, {operands};")
    return "\n".join([*lines, f"{element(result, 1)} st.b{result[1:]} [%rd9], {register(result, 1)};"])


def clamp(value, ty):
    return min(max(value, np.iinfo(dtype(ty)).min), np.iinfo(dtype(ty)).max)


def quotient(a, b):
    return math.trunc(Fraction(a, b))


def rounded(exact, ty, mode):
    """The neighbour of an exact number that a rounding mode picks."""
    kind = dtype(ty).type
    near = kind(exact) if isinstance(exact, float) else np.array(exact).astype(kind)[()]
    if mode == "rz":
        mode = "rm" if exact > 0 else "rp"
    if mode == "rm" and float(near) > exact or mode == "rp" and float(near) < exact:
        return np.nextafter(near, kind(np.inf if mode == "rp" else -np.inf))
    return near


WHOLE = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}


def to_integer(a, source, result, mode):
    if math.isnan(a):
        return 1 << int(result[1:]) - 1 if "64" in source + result else 0
    return int(clamp(float(WHOLE[mode](a)), result))


def extreme(pick, a, b):
    numbers = [x for x in (a, b) if x == x] or [a]
    return pick(numbers, key=lambda x: (x, math.copysign(1, x)))


def fused(a, b, c):
    return float(Fraction(a) * Fraction(b) + Fraction(c)) if all(1e-100 < abs(x) < 1e100 for x in (a, b, c)) else None


def cases():
    """Yields the opcode, the types, and the expected result of one element: None where it is unspecified."""
    for ty in INTEGERS:
        bits, two = int(ty[1:]), [ty, ty]
        for name, f in [("add", operator.add), ("sub", operator.sub), ("min", min), ("max", max)]:
            yield f"{name}.{ty}", ty, two, f
        yield f"mad.lo.{ty}", ty, [ty] * 3, lambda a, b, c: a * b + c
        yield f"mul.hi.{ty}", ty, two, lambda a, b, bits=bits: a * b >> bits
        yield f"div.{ty}", ty, two, lambda a, b: quotient(a, b) if b else None
        yield f"rem.{ty}", ty, two, lambda a, b: a - b * quotient(a, b) if b else None
        yield f"shr.{ty}", ty, [ty, "u32"], lambda a, n: a >> min(n, 64)
        for name in ("eq", "ne", "lt", "le", "gt", "ge"):
            yield f"setp.{name}.{ty}", "u32", two, getattr(operator, name)
        if bits < 64:
            yield f"mul.wide.{ty}", f"{ty[0]}{2 * bits}", two, operator.mul
        for result in ["u8", "s8", *INTEGERS]:
            yield f"cvt.{result}.{ty}", result, [ty], int
        if bits > 16:
            yield f"cvt.sat.s16.{ty}", "s16", [ty], lambda a: clamp(a, "s16")
            yield f"cvt.sat.u8.{ty}", "u8", [ty], lambda a: clamp(a, "u8")
        for result, mode in itertools.product(FLOATS, ("rn", "rz", "rm", "rp")):
            yield f"cvt.{mode}.{result}.{ty}", result, [ty], lambda a, to=result, mode=mode: rounded(a, to, mode)
    for bits in (32, 64):
        ty, signed = f"b{bits}", f"s{bits}"
        yield f"abs.{signed}", signed, [signed], abs
        yield f"shl.{ty}", ty, [ty, "u32"], lambda a, n: a << min(n, 64)
        yield f"popc.{ty}", "u32", [ty], int.bit_count
        yield f"clz.{ty}", "u32", [ty], lambda a, bits=bits: bits - a.bit_length()
        yield f"bfind.{signed}", "u32", [signed], lambda a: max(a, ~a).bit_length() - 1
        yield f"brev.{ty}", ty, [ty], lambda a, bits=bits: int(f"{a:0{bits}b}"[::-1], 2)
        yield f"bfe.u{bits}", ty, [ty, "u32", "u32"], lambda a, at, n: (a >> at % 256) % (1 << n % 256)
        yield f"bfe.{signed}", signed, [signed, "u32", "u32"], signed_field
    yield "shf.l.wrap.b32", "b32", ["b32"] * 3, lambda a, b, n: (b << 32 | a) << n % 32 >> 32
    yield "shf.r.clamp.b32", "b32", ["b32"] * 3, lambda a, b, n: (b << 32 | a) >> min(n, 32)
    for ty in FLOATS:
        kind, two = dtype(ty).type, [ty, ty]
        for name, f in [("add", np.add), ("sub", np.subtract), ("mul", np.multiply)]:
            yield f"{name}.rn.{ty}", ty, two, lambda a, b, f=f, kind=kind: f(kind(a), kind(b))
        for pick in (min, max):
            yield f"{pick.__name__}.{ty}", ty, two, lambda a, b, pick=pick: extreme(pick, a, b)
        for name in ("eq", "ne", "lt", "le", "gt", "ge"):
            f = getattr(operator, name)
            yield f"setp.{name}.{ty}", "u32", two, lambda a, b, f=f: a == a and b == b and f(a, b)
            yield f"setp.{name}u.{ty}", "u32", two, lambda a, b, f=f: a != a or b != b or f(a, b)
        yield f"setp.nan.{ty}", "u32", two, lambda a, b: a != a or b != b
        yield f"setp.num.{ty}", "u32", two, lambda a, b: a == a and b == b
        for mode, f in WHOLE.items():
            yield f"cvt.{mode}.{ty}.{ty}", ty, [ty], f
            for to in ["u8", "s8", *INTEGERS]:
                yield f"cvt.{mode}.{to}.{ty}", to, [ty], lambda a, how=(ty, to, mode): to_integer(a, *how)
        for to in FLOATS:
            if to > ty:
                yield f"cvt.{to}.{ty}", to, [ty], float
            for mode in ("rn", "rz", "rm", "rp") if to < ty else ():
                yield f"cvt.{mode}.{to}.{ty}", to, [ty], lambda a, how=(to, mode): rounded(a, *how)
        if ty != "f16":
            yield f"div.rn.{ty}", ty, two, lambda a, b, kind=kind: kind(a) / kind(b)
            yield f"sqrt.rn.{ty}", ty, [ty], lambda a, kind=kind: np.sqrt(kind(a))
            yield f"rcp.rn.{ty}", ty, [ty], lambda a, kind=kind: 1 / kind(a)
            yield f"copysign.{ty}", ty, two, lambda a, b: math.copysign(b, a)
            yield f"testp.finite.{ty}", "u32", [ty], math.isfinite
            yield f"cvt.sat.{ty}.{ty}", ty, [ty], lambda a: min(a, 1) if a > 0 else 0
    yield "fma.rn.f64", "f64", ["f64"] * 3, fused
    yield "max.NaN.f32", "f32", ["f32"] * 2, lambda a, b: extreme(max, a, b) if a == a and b == b else math.nan


def signed_field(a, position, length):
    length %= 256
    half = 1 << length >> 1
    return ((a >> position % 256) + half) % (1 << length) - half


@pytest.mark.parametrize("family", sorted({opcode.split(".")[0] for opcode, *_ in cases()}))
def test_instruction(family):
    client = Client()
    for opcode, result, sources, reference in cases():
        if opcode.split(".")[0] != family:
            continue
        kind, text = dtype(result), kernel(body(opcode, result, sources), target=80)
        with np.errstate(all="ignore"):
            inputs = [samples(ty, position) for position, ty in enumerate(sources)]
            got = client.run(text, COUNT // 64, 64, np.zeros(COUNT, kind), *inputs).tolist()
            for value, arguments in zip(got, zip(*(each.tolist() for each in inputs), strict=True), strict=True):
                if (expected := reference(*arguments)) is None:
                    continue
                if kind.kind == "f":
                    assert repr(value) == repr(float(expected)), (opcode, arguments)
                else:
                    assert (value - expected) % 256**kind.itemsize == 0, (opcode, arguments)


def test_ptxas_knows_every_instruction_tested():
    assemble(kernel("\n".join(body(*case[:3]) for case in cases()), target=80))
