"""The expression for each of LLVM's operations on scalars."""

from typing import Any

from llvmlite import ir

from oxjit._numba.bridge.emit.layouts import Untranslatable, dtype_of, is_pointer

_SIGNLESS = {"add": "add", "sub": "sub", "mul": "mul", "and": "and_", "or": "or_", "xor": "xor"}
_SIGNLESS |= {"shl": "lshift", "ashr": "rshift"}
_SIGNLESS |= {"fadd": "add", "fsub": "sub", "fmul": "mul", "fdiv": "truediv", "frem": "fmod"}
_UNSIGNED = {"lshr": "rshift", "udiv": "floordiv", "urem": "mod"}
_OF_BITS = {"add": "^", "sub": "^", "xor": "^", "mul": "&", "and": "&", "or": "|"}
_ORDER = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_OPPOSITE = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt"}
_FUNCTIONS = {name: name for name in "sqrt floor ceil trunc rint copysign fma exp exp2 log log2 log10 sin cos".split()}
_FUNCTIONS |= {"fabs": "abs", "fmuladd": "fma", "nearbyint": "rint", "smin": "minimum", "smax": "maximum"}
_FUNCTIONS |= {"minimum": "minimum", "maximum": "maximum", "ctpop": "count_ones", "bitreverse": "reverse_bits"}
_COUNTS = {"ctlz": "leading_zeros", "cttz": "trailing_zeros"}


def unsigned(value: str, typ: Any) -> str:
    return value if typ.width == 1 else f"u{dtype_of(typ)}({value})"


def _signed(value: str, typ: Any) -> str:
    return f"int8(-int8({value}))" if typ.width == 1 else value


def binary(name: str, typ: Any, a: str, b: str) -> str:
    dtype = dtype_of(typ)
    if dtype == "bool_" and name in _OF_BITS:
        return f"bool_({a} {_OF_BITS[name]} {b})"
    if dtype != "bool_" and name in _SIGNLESS:
        return f"apply({_SIGNLESS[name]!r}, {a}, {b})"
    if dtype != "bool_" and name in _UNSIGNED:
        return f"{dtype}(apply({_UNSIGNED[name]!r}, {unsigned(a, typ)}, {unsigned(b, typ)}))"
    if dtype == "bool_" or name not in ("sdiv", "srem"):
        raise Untranslatable(f"the instruction `{name}` on {typ}")
    # These round toward zero, so they work on the magnitudes.
    sizes = binary(f"u{name[1:]}", typ, f"apply('abs', {a})", f"apply('abs', {b})")
    is_negative = f"({a} < 0) != ({b} < 0)" if name == "sdiv" else f"{a} < 0"
    return f"select({is_negative}, apply('neg', {sizes}), {sizes})"


def integer_comparison(predicate: str, typ: Any, a: str, b: str) -> str:
    if is_pointer(typ):
        typ, a, b = ir.IntType(64), f"location({a})", f"location({b})"
    operand = {"u": unsigned, "s": _signed}.get(predicate[:-2], lambda value, typ: value)
    dtype_of(typ)
    return f"{operand(a, typ)} {_ORDER[predicate[-2:]]} {operand(b, typ)}"


def float_comparison(predicate: str, typ: Any, a: str, b: str) -> str:
    dtype_of(typ)
    if predicate[0] == "u" and predicate[1:] in _OPPOSITE:
        return f"not {a} {_ORDER[_OPPOSITE[predicate[1:]]]} {b}"
    differs, is_ordered = f"({a} < {b}) | ({a} > {b})", f"({a} == {a}) & ({b} == {b})"
    special = {"one": differs, "ueq": f"not {differs}", "ord": is_ordered, "uno": f"not {is_ordered}"}
    special |= {"true": "True", "false": "False"}
    return special.get(predicate) or f"{a} {_ORDER[predicate[1:]]} {b}"


def cast(name: str, value: str, source: Any, target: Any) -> str:
    if name == "inttoptr":
        return f"(None, int64({unsigned(value, source)}))"
    if is_pointer(target):
        return value
    dtype = dtype_of(target)
    if name == "ptrtoint":
        return f"{dtype}(address_of({value}))"
    dtype_of(source)
    if name == "bitcast":
        return f"bitcast({value}, {dtype})"
    if name == "trunc" and dtype == "bool_":
        return f"{value} & 1 != 0"
    if name == "fptoui":
        return f"{dtype}({unsigned(value, target)})"
    operand = {"zext": unsigned, "uitofp": unsigned, "sext": _signed, "sitofp": _signed}.get(name)
    return f"{dtype}({operand(value, source) if operand else value})"


def llvm_intrinsic(name: str, result: Any, args: list[str]) -> str:
    """`name` is what follows `llvm.`, without the types."""
    if name in _FUNCTIONS or name in _COUNTS:
        operands = args if name in _FUNCTIONS else args[:1]
        return f"{dtype_of(result)}(apply({(_FUNCTIONS | _COUNTS)[name]!r}, {', '.join(operands)}))"
    if name in ("umin", "umax"):
        return llvm_intrinsic(f"s{name[1:]}", result, [unsigned(arg, result) for arg in args])
    if name in ("memcpy", "memmove", "memset"):
        return f"{'fill' if name == 'memset' else 'copy'}_bytes({args[0]}, {args[1]}, int64({args[2]}))"
    simple = {"prefetch": "prefetch({})", "expect": "{}", "assume": "None", "lifetime": "None"}
    if name not in simple:
        raise Untranslatable(f"`llvm.{name}`")
    return simple[name].format(*args)


def atomic(operation: str, typ: Any, pointer: str, *operands: str) -> str:
    dtype = dtype_of(typ)
    if operation in ("sub", "fsub"):
        return atomic("add", typ, pointer, f"apply('neg', {operands[0]})")
    if operation in ("umin", "umax"):
        return f"{dtype}(atomic({operation[1:]!r}, {pointer}, u{dtype}, {unsigned(operands[0], typ)}))"
    if operation in ("xchg", "load") and "float" in dtype:
        bits = dtype.replace("float", "int")
        as_bits = (f"bitcast({operand}, {bits})" for operand in operands)
        return f"bitcast({atomic(operation, ir.IntType(int(bits[3:])), pointer, *as_bits)}, {dtype})"
    name = {"fadd": "add", "xchg": "exch"}.get(operation, operation)
    if name not in ("add", "and", "or", "xor", "min", "max", "exch", "cas", "load") or dtype == "float16":
        raise Untranslatable(f"the atomic operation `{operation}` on {typ}")
    return f"atomic({', '.join((repr(name), pointer, dtype, *operands))})"
