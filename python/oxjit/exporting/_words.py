"""Where a value's parts are among the words that compiled code takes and gives, and their types in C."""

from collections.abc import Iterator, Sequence

from oxjit.types._typeof import TypeCode

C_TYPES = {"bool": "bool", "float32": "float", "float64": "double"}
C_TYPES |= {f"{sign}int{bits}": f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)}
#: The dtype of each part.
COMPLEX = {"complex64": "float32", "complex128": "float64"}


def width(code: TypeCode) -> int:
    """How many words a value takes."""
    match code:
        case ("scalar", dtype, _):
            return 2 if dtype in COMPLEX else 1
        case ("array", _, ndim, *_):
            return int(2 + 2 * ndim)
        case ("unicode",):
            return width(("array", "uint32", 1))
    return (code[0] in ("union", "list")) + sum(width(part) for part, _ in parts(code))


def laid_out(codes: Sequence[TypeCode], start: int = 0) -> Iterator[tuple[TypeCode, int]]:
    """Each with its first word."""
    for code in codes:
        yield code, start
        start += width(code)


def parts(code: TypeCode, start: int = 0) -> Iterator[tuple[TypeCode, int]]:
    """A group's members, or a union's variants, which all follow its tag."""
    members = code[1] if code[0] in ("tuple", "named", "struct", "union") else ()
    return laid_out(members, start + (code[0] == "union"))
