"""NumPy's distributions, for `np.random` and for a `Generator`: their parameters, `size=`, and the draws.

A `source` is None for the thread's own state, or the address of a Generator's `bitgen_t`.
"""

import platform

import numpy as np

from oxjit._frontend.loops import prange
from oxjit._frontend.operations import Placement, operation
from oxjit._frontend.primitives import (
    allocate,
    at,
    broadcast_shapes,
    broadcast_to,
    constant,
    differentiation,
    distribution,
    indices,
    put,
    refuse,
    restride,
    runtime,
)
from oxjit.lib._arguments import as_operand, in_memory_order, kind_of
from oxjit.lib._shapes import checked_shape, mapped, tuple_of, unravelled
from oxjit.lib.numpy.random._bit_generators import numpy_address
from oxjit.lib.numpy.random._in_kernels import DRAWS
from oxjit.lib.numpy.random._reparameterised import FORMULAS

#: NumPy's largest mean for a Poisson variate: ten standard deviations below the largest int64.
_LARGEST_MEAN = 9.223372006484771e18
#: The dtype of a draw, and each parameter's name and range.
_DISTRIBUTIONS: dict[str, tuple[type, *tuple[str, ...]]] = {
    "beta": (np.float64, "a > 0", "b > 0"),
    "binomial": (np.int64, "p in [0, 1]", "n >= 0"),
    "chisquare": (np.float64, "df > 0"),
    "exponential": (np.float64, "scale >= 0"),
    "f": (np.float64, "dfnum > 0", "dfden > 0"),
    "gamma": (np.float64, "shape >= 0", "scale >= 0"),
    "geometric": (np.int64, "p in (0, 1]"),
    "gumbel": (np.float64, "loc", "scale >= 0"),
    "hypergeometric": (np.int64, "ngood >= 0", "nbad >= 0", "nsample >= 0"),
    "laplace": (np.float64, "loc", "scale >= 0"),
    "logistic": (np.float64, "loc", "scale >= 0"),
    "lognormal": (np.float64, "mean", "sigma >= 0"),
    "logseries": (np.int64, "p in [0, 1)"),
    "negative_binomial": (np.int64, "n > 0", "p in (0, 1]"),
    "noncentral_chisquare": (np.float64, "df > 0", "nonc >= 0"),
    "noncentral_f": (np.float64, "dfnum > 0", "dfden > 0", "nonc >= 0"),
    "normal": (np.float64, "loc", "scale >= 0"),
    "pareto": (np.float64, "a > 0"),
    "poisson": (np.int64, "lam in [0, 9.2e18]"),
    "power": (np.float64, "a > 0"),
    "rayleigh": (np.float64, "scale >= 0"),
    "standard_cauchy": (np.float64,),
    "standard_exponential": (np.float64,),
    "standard_exponential_f": (np.float32,),
    "standard_gamma": (np.float64, "shape >= 0"),
    "standard_gamma_f": (np.float32, "shape >= 0"),
    "standard_normal": (np.float64,),
    "standard_normal_f": (np.float32,),
    "standard_t": (np.float64, "df > 0"),
    "standard_uniform": (np.float64,),
    "standard_uniform_f": (np.float32,),
    "triangular": (np.float64, "left", "mode", "right"),
    "uniform": (np.float64, "low", "range"),
    "vonmises": (np.float64, "mu", "kappa >= 0"),
    "wald": (np.float64, "mean > 0", "scale > 0"),
    "weibull": (np.float64, "a >= 0"),
    "zipf": (np.int64, "a > 1"),
}
#: The distributions that have routines of our own for a Generator too, and routines that fill an array.
_STANDARD = ("standard_uniform", "standard_normal", "standard_exponential")


def _result_type(name: str) -> type:
    return _DISTRIBUTIONS[name][0]


def _parameter(name: str, position: int) -> tuple[str, str, type]:
    """Its name, its range and its dtype."""
    parameter, _, allowed = _DISTRIBUTIONS[name][1:][position].partition(" ")
    is_count = name == "hypergeometric" or (name, parameter) == ("binomial", "n")
    return parameter, allowed, np.int64 if is_count else np.float32 if _result_type(name) is np.float32 else np.float64


def _standard_form(name: str, is_legacy: bool) -> str | None:
    """The one of `_STANDARD` that is scaled and shifted to give this distribution."""
    if name in ("uniform", "normal") and not is_legacy and platform.machine() != "x86_64":
        return None  # There, NumPy's C compiler may have made the two one operation, with one rounding.
    return next((standard for standard in _STANDARD if standard in (name, f"standard_{name}")), None)


def _symbol(name: str, is_legacy: bool) -> str:
    return f"oxjit_{'numpy' if is_legacy else 'generator'}_{name}"


def call(source, name, dtype, *args):
    """Calls one of our routines."""
    symbol = constant(_symbol, name, source is None)
    return runtime(symbol, dtype, *args) if source is None else runtime(symbol, dtype, source, *args)


def _scaled(standard, args):
    return standard if len(args) == 0 else args[0] * standard if len(args) == 1 else args[0] + args[1] * standard


def _is_outside(x, allowed):
    """As in NumPy, a NaN passes where it can come out as a NaN."""
    if allowed == ">= 0":
        return x < 0
    if allowed == "> 0":
        return x <= 0
    if allowed == "> 1":
        return not x > 1
    if allowed == "in [0, 1]":
        return not 0 <= x <= 1
    if allowed == "in (0, 1]":
        return not 0 < x <= 1
    if allowed == "in [0, 1)":
        return not 0 <= x < 1
    return allowed != "" and not 0 <= x <= _LARGEST_MEAN


def _checked(source, name, values):
    def each(position):
        parameter, allowed, dtype = constant(_parameter, name, position)
        if values[position].dtype.kind == "c":
            refuse(f"`{parameter}` must be real", "take `.real`")
        value = dtype(values[position])
        if _is_outside(value, allowed):
            raise ValueError(f"`{parameter}` must be {allowed}, not {value}")
        return value

    args = tuple_of(len(values), each)
    if name == "uniform":
        if not np.isfinite(args[1]):
            raise OverflowError(f"the range `high - low` must be finite, not {args[1]}")
        if source is not None and args[1] < 0:
            raise ValueError(f"`high - low` must be >= 0, not {args[1]}")
    elif name == "triangular":
        if args[0] > args[1] or args[1] > args[2] or args[0] == args[2]:
            raise ValueError(f"`left <= mode <= right` and `left < right` must hold, but they are {args}")
    elif name == "hypergeometric":
        least, most = (1, 2**62) if source is None else (0, 10**9)
        if not least <= args[2] <= args[0] + args[1] or max(args[0], args[1]) >= most:
            raise ValueError(f"cannot sample {args[2]} from {args[0]} good and {args[1]} bad, each under {most}")
    elif name == "negative_binomial":
        n, p = args
        if n != n or (source is not None and (1 - p) / p * (n + 10 * np.sqrt(n)) > _LARGEST_MEAN):
            raise ValueError(f"`n` is too large or `p` too small: {n} and {p}")
    return args


@operation("draw")
def _legacy_draw(name, dtype, args):
    return call(None, name, dtype, *args)


@_legacy_draw.form(Placement.KERNEL)
def _draw_from_uniforms(name, dtype, args):
    draw = constant(_in_a_kernel, name)
    return call(None, name, dtype, *args) if draw is None else dtype(draw(*args))


def _in_a_kernel(name: str) -> object:
    return DRAWS.get(name)


def _reparameterised(name: str) -> object:
    return FORMULAS.get(name)


def draw(source, name, *args):
    """One variate, for parameters that have been checked."""
    formula = None if differentiation() == "" else constant(_reparameterised, name)
    if formula is None:
        return _plain_draw(source, name, *args)
    return np.float64(formula(lambda name, *args: _plain_draw(source, name, *args), *args))


def _plain_draw(source, name, *args):
    standard, dtype = constant(_standard_form, name, source is None), constant(_result_type, name)
    if standard is not None:
        return _scaled(_legacy_draw(standard, dtype, ()) if source is None else call(source, standard, dtype), args)
    if source is None:
        return _legacy_draw(name, dtype, args)
    workspace = (runtime("oxjit_binomial_workspace", np.int64),) if name == "binomial" else ()
    return distribution(constant(numpy_address, "random_" + name), dtype, source, *args, *workspace)


def is_single(operand):
    return kind_of(operand) == "scalar" or operand.ndim == 0


def _element(operand, index):
    return operand if kind_of(operand) == "scalar" else at(operand, index if operand.ndim else ())


def sampled(size, dtype, parameters, prepare, one, out=None):
    """`one(prepare(values))` for each element of the broadcast parameters, in C order, or for the scalars they are."""
    operands = mapped(as_operand, parameters)
    is_uniform = False not in mapped(is_single, operands)
    shared = prepare(_elements(operands, ())) if is_uniform else None
    if is_uniform and size is None and out is None:
        return one(shared)
    if out is not None:
        if out.dtype != dtype:
            refuse(f"`out` must be an array of {dtype}", "pass its dtype as `dtype=`", out)
        if size is not None and checked_shape(size) != out.shape:
            raise ValueError(f"`size` is {size}, but `out` has shape {out.shape}")
        # NumPy fills it in the order of its memory.
        result = in_memory_order(out) if is_uniform else out
    elif size is None:
        result = allocate(broadcast_shapes(*mapped(lambda operand: operand.shape, operands)), dtype, False)
    else:
        result = allocate(checked_shape(size), dtype, False)
    spread = mapped(lambda operand: operand if is_single(operand) else broadcast_to(operand, result.shape), operands)
    fill_with_draws(result, lambda index: one(shared if is_uniform else prepare(_elements(spread, index))))
    return result if out is None else out


@operation("fill_with_draws")
def fill_with_draws(result, element):
    for index in indices(result.shape):
        put(result, index, element(index))


@fill_with_draws.form(Placement.OFFLOADED)
def _fill_in_parallel(result, element):
    for position in prange(result.size):
        index = unravelled(position, result.shape)
        put(result, index, element(index))


def _elements(operands, index):
    return mapped(lambda operand: _element(operand, index), operands)


def flat(new):
    """A new array as a vector."""
    return new if new.ndim == 1 else restride(new, new.dtype, 0, new.size, "C")


@operation("batch_of_draws")
def _batch(source, standard, args, size):
    result = allocate(checked_shape(size), np.float64, False)
    elements = flat(result)
    call(source, "fill_" + standard, None, elements)
    if len(args):
        for position in range(len(elements)):
            put(elements, position, _scaled(at(elements, position), args))
    return result


_batch.differentiated(lambda source, standard, args, size: _scaled(_batch.general(source, standard, (), size), args))


@_batch.form(Placement.OFFLOADED)
def _batch_in_parallel(source, standard, args, size):
    result = allocate(checked_shape(size), np.float64, False)
    fill_with_draws(flat(result), lambda index: _scaled(draw(source, standard), args))
    return result


def variates(source, name, size, *parameters, out=None):
    standard = constant(_standard_form, name, source is None)
    if standard is not None and size is not None and out is None:
        operands = mapped(as_operand, parameters)
        if False not in mapped(is_single, operands):
            return _batch(source, standard, _checked(source, name, _elements(operands, ())), size)

    def one(args):
        # A single variate is a Python number in NumPy, so it leaves a float32 array float32.
        value = draw(source, name, *args)
        return float(value) if value.dtype.kind == "f" else int(value)

    dtype = constant(_result_type, name)
    return sampled(size, dtype, parameters, lambda values: _checked(source, name, values), one, out)


def uniform(source, low, high, size):
    start = np.float64(low) if kind_of(low) == "scalar" else np.asarray(low, np.float64)
    return variates(source, "uniform", size, start, as_operand(high) - start)


def _weights(values, name):
    weights = np.asarray(values, np.float64)
    if weights.ndim != 1:
        refuse(f"`{name}` must have one dimension", "loop over its rows", values)
    return weights


def _rows(size, length, dtype):
    shape = () if size is None else checked_shape(size)
    return shape, allocate((*shape, length), dtype, True)


def _shares_of_gammas(source, shapes, row):
    total = 0.0
    for position in range(len(row)):
        put(row, position, draw(source, "standard_gamma", at(shapes, position)))
        total += at(row, position)
    row *= np.reciprocal(np.float64(total))


def _broken_stick(source, shapes, row):
    """Each share is a beta variate of what is left. Gamma variates of shapes this small could all be zero."""
    tails, left = np.cumsum(shapes[::-1])[::-1], 1.0
    if at(tails, 0) > 0:
        for position in range(len(row) - 1):
            share = draw(source, "beta", at(shapes, position), at(tails, position + 1))
            put(row, position, left * share)
            left *= 1 - share
            if at(tails, position + 1) == 0:
                break
        put(row, len(row) - 1, left)


def dirichlet(source, alpha, size):
    shapes, largest = _weights(alpha, "alpha"), 0.0
    for shape in shapes:
        if not (shape > 0 or (source is not None and shape == 0)):
            raise ValueError(f"each `alpha` must be > 0, not {shape}")
        largest = max(largest, shape)
    outer, result = _rows(size, len(shapes), np.float64)
    for index in indices(outer):
        if source is not None and len(shapes) > 0 and largest < 0.1:
            _broken_stick(source, shapes, result[(*index, ...)])
        else:
            _shares_of_gammas(source, shapes, result[(*index, ...)])
    return result


def multinomial(source, n, pvals, size):
    """The count of each outcome is binomial, given those before it."""
    chances, trials, total = _weights(pvals, "pvals"), np.int64(n), 0.0
    if trials < 0:
        raise ValueError(f"`n` must be >= 0, not {trials}")
    for chance in chances:
        if not 0 <= chance <= 1 or total > 1 + 1e-12:
            raise ValueError("`pvals` must be in [0, 1], and those before the last must sum to no more than 1")
        total += chance
    outer, result = _rows(size, len(chances), np.int64)
    for index in indices(outer):
        left, mass = trials, 1.0
        for position in range(len(chances)):
            chance = at(chances, position)
            if position == len(chances) - 1:
                count = left
            elif left == 0 or chance == 0:
                continue
            else:
                count = draw(source, "binomial", np.float64(chance / mass if chance < mass else 1.0), left)
            put(result, (*index, position), count)
            left, mass = left - count, mass - chance
    return result
