"""The builtins on numbers: `abs`, `min`, `max`, `round`, `pow` and `divmod`."""

import operator

from oxjit import literal_unroll
from oxjit._primitives import apply, map_elements, refuse, select
from oxjit.lib._arguments import kind_of
from oxjit.lib._register import implements


@implements(abs, operator.abs)
def absolute(x):
    if kind_of(x) not in ("array", "scalar"):
        refuse("`abs` takes a number or an array", "convert it with `np.array(...)`", x)
    return map_elements(lambda x: apply("abs", x), x)


def _better(name, best, item):
    if kind_of(best) == "scalar" and kind_of(item) == "scalar":
        return apply(name, best, item)
    return item if (item < best if name == "min" else item > best) else best


def _extreme(name, items, key, default):
    if key is None and kind_of(items) == "tuple" and len(items) > 0:
        best = items[0]
        for item in literal_unroll(items[1:]):
            best = _better(name, best, item)
        return best
    if key is None and kind_of(items) in ("array", "list") and default is None:
        if len(items) == 0:
            raise ValueError(f"{name}() arg is an empty sequence")
        best = items[0]
        for item in items[1:] if kind_of(items) == "array" else items:
            best = _better(name, best, item)
        return best
    is_empty = True
    for item in items:
        rank = item if key is None else key(item)
        if is_empty or (rank < best_rank if name == "min" else rank > best_rank):  # noqa: F821
            found, best_rank, is_empty = item, rank, False  # noqa: F841
    if not is_empty:
        return found
    if default is None:
        raise ValueError(f"{name}() arg is an empty sequence")
    return default


@implements(min)
def minimum(first, *others, key=None, default=None):
    return _extreme("min", (first, *others) if others else first, key, default)


@implements(max)
def maximum(first, *others, key=None, default=None):
    return _extreme("max", (first, *others) if others else first, key, default)


def round_to(x, decimals):
    """A real scalar rounded as NumPy does it, by scaling."""
    scale = 10.0 ** abs(decimals)
    if x.dtype.kind != "f":
        return x if decimals >= 0 else x.dtype(apply("rint", x / scale) * scale)
    scale = x.dtype(scale)
    scaled = select(decimals >= 0, x * scale, x / scale)
    whole = apply("rint", scaled)
    return select(abs(scaled) < float("inf"), select(decimals >= 0, whole / scale, whole * scale), x)


@implements(round)
def round_number(number, ndigits=None):
    if kind_of(number) != "scalar" or number.dtype.kind == "c":
        refuse("`round` takes a real number", "for an array, use `np.round`", number)
    if ndigits is not None:
        return round_to(number, ndigits)
    return int(apply("rint", number) if number.dtype.kind == "f" else number)
