"""A typical call of each NumPy function that the library has, and its arguments at two sizes."""

import importlib
from typing import Any

import numpy as np

#: How a call spells each owner of functions. `v` is a vector and `rng` a generator.
SPELLINGS = {
    "numpy": "np",
    "numpy.ndarray": "v",
    "numpy.linalg": "np.linalg",
    "numpy.fft": "np.fft",
    "numpy.random": "np.random",
    "numpy.random.Generator": "rng",
    "numpy.polynomial.polynomial": "polynomial",
    "numpy.polynomial.polyutils": "polyutils",
    "numpy.lib.stride_tricks": "stride_tricks",
}
MODULES = {
    spelling: importlib.import_module(owner)
    for owner, spelling in SPELLINGS.items()
    if spelling in ("np", "polynomial", "polyutils", "stride_tricks")
}
#: The side of a square matrix with as many elements as a vector has, and the side of one that is decomposed.
SIZES = {"small": (10, 6), "large": (500, 150)}


def arguments(size: str) -> dict[str, Any]:
    side, order = SIZES[size]
    n, rng = side * side, np.random.default_rng(0)
    v, w = rng.uniform(0.05, 0.95, (2, n))
    square = rng.random((order, order))
    return {
        "n": n,
        "side": side,
        "rng": rng,
        "v": v,
        "w": w,
        "above_one": v + 1,
        "scratch": v.copy(),
        "ordered": np.sort(v),
        "gappy": np.where(w < 0.1, np.nan, v),
        "padded": np.where(abs(np.arange(n) - n / 2) < n / 4, v, 0),
        "z": v + 1j * w,
        "k": rng.integers(0, n, n),
        "digits": rng.integers(1, 10, n),
        "octets": rng.integers(0, 256, n, "u1"),
        "times": rng.integers(0, n, n).astype("M8[s]"),
        "mask": w < 0.5,
        "everywhere": np.ones(n, bool),
        "nowhere": np.zeros(n, bool),
        "few": rng.random(8),
        "shares": np.full(4, 0.25),
        "row": rng.random(side),
        "m": v.reshape(side, side).copy(),
        "other": w.reshape(side, side).copy(),
        "cube": v.reshape(side, -1, 2).copy(),
        "points": rng.random((n // 3, 3)),
        "definite": square @ square.T + np.eye(order),
        "right": rng.random(order),
    }


_DISTRIBUTIONS = {
    "{}(n)": "random standard_cauchy standard_exponential standard_normal",
    "{}(0.4, n)": "chisquare exponential geometric logseries pareto power rayleigh standard_gamma weibull",
    "{}(3.0, n)": "poisson standard_t zipf",
    "{}(2.0, 3.0, n)": """beta f gamma gumbel laplace logistic lognormal noncentral_chisquare normal uniform vonmises
        wald""",
    "{}(20, 0.4, n)": "binomial negative_binomial",
    "{}(1, 2, 3, n)": "hypergeometric noncentral_f triangular",
    "{}(v, n)": "choice",
    "{}(few, side)": "dirichlet",
    "{}(20, shares, side)": "multinomial",
    "{}(v)": "permutation",
    "{}(scratch)": "shuffle",
}

#: For each owner, calls and the functions that stand for their `{}`. A ufunc needs none, unless it takes no floats.
CALLS = {
    "numpy": {
        "{}(v)": """amax amin argmax argmin argsort array asanyarray asarray asarray_chkfinite atleast_1d atleast_2d
            atleast_3d average copy cumprod cumsum diff ediff1d empty_like fix gradient i0 iscomplexobj isneginf
            isposinf isrealobj isscalar iterable max mean median min ndim ones_like prod ptp shape sinc size sort std
            sum trapezoid unwrap var zeros_like flip polyder polyint""",
        "{}(above_one)": "acosh arccosh",
        "{}(gappy)": """nan_to_num nanargmax nanargmin nancumprod nancumsum nanmax nanmean nanmedian nanmin nanprod
            nanstd nansum nanvar""",
        "{}(z)": "angle imag iscomplex isreal real sort_complex",
        "{}(k)": "bincount bitwise_count bitwise_invert bitwise_not invert unique",
        "{}(k, digits)": """bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor gcd lcm left_shift
            right_shift intersect1d isin setdiff1d setxor1d union1d""",
        "{}(v, digits)": "ldexp",
        "{}(mask)": "argwhere count_nonzero flatnonzero nonzero packbits",
        "{}(everywhere)": "all",
        "{}(nowhere)": "any",
        "{}(octets)": "unpackbits",
        "{}(times)": "isnat",
        "{}(padded)": "trim_zeros",
        "{}(v, w)": """append broadcast_arrays dot inner isclose may_share_memory polyadd polysub result_type vdot
            vecdot""",
        "{}(v, scratch)": "allclose array_equal array_equiv",
        "{}((v, w))": "column_stack concat concatenate dstack hstack lexsort row_stack stack vstack",
        "{}(m)": """asfortranarray corrcoef cov diag diag_indices_from diagonal fliplr flipud isfortran matrix_transpose
            permute_dims ravel rot90 trace transpose tril tril_indices_from triu triu_indices_from""",
        "{}(m.T)": "ascontiguousarray",
        "{}(m, other)": "matmul",
        "{}(m, other, 1)": "tensordot",
        "{}(m, 0, 1)": "moveaxis swapaxes",
        "{}(m, 1)": "expand_dims rollaxis",
        "{}(m[:1], 0)": "squeeze",
        "{}(m, 2)": "array_split hsplit split vsplit",
        "{}(cube, 2)": "dsplit",
        "{}(row)": "diagflat vander",
        "{}(row, row)": "kron meshgrid outer",
        "{}(k, k)": "ix_",
        "{}(points, points[::-1])": "cross",
        "{}(n)": "arange bartlett blackman empty hamming hanning ones zeros",
        "{}(n, 5.0)": "full kaiser",
        "{}(side)": "diag_indices eye identity tri tril_indices triu_indices",
        "{}((side, side))": "indices",
        "{}(1.0, 2.0, n)": "geomspace linspace logspace",
        "{}(v, 2)": "around full_like pad repeat roll round tile",
        "{}(v, n // 2)": "argpartition partition",
        "{}(v, 20)": "histogram histogram_bin_edges percentile",
        "{}(v, w, 20)": "histogram2d",
        "{}(v, 0.2)": "quantile",
        "{}(gappy, 0.2)": "nanpercentile nanquantile",
        "{}(v, few)": "convolve correlate polymul",
        "{}(few, v)": "polyval",
        "{}(few + 0j)": "roots",
        "{}(v, w, 3)": "polyfit",
        "{}(v, (side, side))": "reshape resize",
        "{}(row, (side, side))": "broadcast_to",
        "{}(v.shape, (side, 1))": "broadcast_shapes",
        "{}(v, np.float32)": "astype",
        "{}(v, np.float64)": "frombuffer fromiter",
        "{}(v, 0.2, 0.8)": "clip",
        "{}(mask, v)": "compress extract",
        "{}(mask, v, w)": "where",
        "{}([mask, v > 0.5], [v, w])": "select",
        "{}(digits % 2, (v, w))": "choose",
        "{}(scratch, v)": "copyto",
        "{}(scratch, mask, v)": "place putmask",
        "{}(scratch, k, v)": "put",
        "{}(scratch, k, v, 0)": "put_along_axis",
        "{}(other, 0.5)": "fill_diagonal",
        "{}(v, k)": "take",
        "{}(v, k, 0)": "take_along_axis",
        "{}(v, k[:side])": "delete",
        "{}(v, k[:side], row)": "insert",
        "{}(ordered, v)": "searchsorted",
        "{}(v, ordered[::side])": "digitize",
        "{}(v, ordered[::side], row)": "interp",
        "{}(k, (side, side))": "unravel_index",
        "{}((digits, digits), (side, side))": "ravel_multi_index",
        "{}(side, np.triu)": "mask_indices",
        "{}(np.sum, 1, m)": "apply_along_axis",
        "{}(lambda i, j: i + j, (side, side))": "fromfunction",
        "{}('ij,ij->i', m, other)": "einsum",
        "{}([[m, other], [other, m]])": "block",
        "sum(x for _, x in {}(row))": "ndenumerate",
        "sum(i for i, in {}(side))": "ndindex",
        "sum(x.item() for x in {}(row))": "nditer",
        "{}(n, 's')": "datetime64 timedelta64",
        "{}(v.dtype, k.dtype)": "can_cast issubdtype promote_types",
        "{}(np.float32).itemsize": "dtype",
        "{}(v.dtype).max": "finfo",
        "{}(k.dtype).max": "iinfo",
        "{}(n).size": "ndarray",
        "{}(all='ignore') is None": "errstate",
    },
    "numpy.ndarray": {
        "v.{name}()": "argmax argmin argsort copy cumprod cumsum max mean min prod std sum tobytes tolist var",
        "everywhere.{name}()": "all",
        "nowhere.{name}()": "any",
        "mask.{name}()": "nonzero",
        "z.{name}()": "conj conjugate",
        "m.{name}()": "diagonal flatten ravel trace transpose",
        "m[:1].{name}(0)": "squeeze",
        "m.{name}(0, 1)": "swapaxes",
        "v.copy().{name}()": "sort",
        "v.copy().{name}(n // 2)": "partition",
        "v.{name}(n // 2)": "argpartition item",
        "v.{name}(np.float32)": "astype view",
        "(digits % 2).{name}((v, w))": "choose",
        "v.{name}(0.2, 0.8)": "clip",
        "v.{name}(mask)": "compress",
        "m.{name}(row)": "dot",
        "w.{name}(2)": "repeat round",
        "cube.{name}(0.5)": "fill",
        "scratch.{name}(k, v)": "put",
        "v.{name}(side, side)": "reshape",
        "ordered.{name}(v)": "searchsorted",
        "v.{name}(k)": "take",
    },
    "numpy.linalg": {
        "{}(definite)": """cholesky cond det eig eigh eigvals eigvalsh inv matrix_rank pinv qr slogdet svd svdvals""",
        "{}(definite, right)": "lstsq solve",
        "{}(definite, 5)": "matrix_power",
        "{}(m)": "diagonal matrix_norm matrix_transpose norm trace vector_norm",
        "{}(m, other)": "matmul tensordot vecdot",
        "{}((m, other, row))": "multi_dot",
        "{}(row, row)": "outer",
        "{}(points, points[::-1])": "cross",
    },
    "numpy.fft": {
        "{}(z)": "fft hfft ifft irfft",
        "{}(v)": "fftshift ifftshift ihfft rfft",
        "{}(m)": "fft2 fftn ifft2 ifftn irfft2 irfftn rfft2 rfftn",
        "{}(n)": "fftfreq rfftfreq",
    },
    "numpy.random": _DISTRIBUTIONS
    | {"{}(side, side)": "rand randn", "{}((n,))": "random_sample ranf sample", "{}(0, n, n)": "randint"}
    | {"{}(side)": "seed", "{}(side).random()": "default_rng"},
    "numpy.random.Generator": _DISTRIBUTIONS | {"{}(0, n, n)": "integers"},
    "numpy.polynomial.polynomial": {
        "{}(v, w)": "polyadd polysub",
        "{}(row)": "polyder polyint",
        "{}(row, few)": "polydiv polymul",
        "{}(v, few)": "polyval",
        "{}(few).coef": "Polynomial",
    },
    "numpy.polynomial.polyutils": {"{}((v, w))": "as_series", "{}(v)": "trimseq"},
    "numpy.lib.stride_tricks": {"{}(v, (side,), (16,))": "as_strided", "{}(v, 3)": "sliding_window_view"},
}


def _call_of(owner: str, name: str) -> str | None:
    function = f"{SPELLINGS[owner]}.{name}"
    for call, names in CALLS[owner].items():
        if name in names.split():
            return call.format(function, name=name)
    ufunc = getattr(np, name, None)
    if owner == "numpy" and isinstance(ufunc, np.ufunc):
        return f"{function}({', '.join(('v', 'w')[: ufunc.nin])})"
    return None


def calls() -> dict[str, str]:
    """By the function's name under `numpy`. Raises if the library has a function that is not in the table."""
    from oxjit.lib._supported import supported

    found = {
        f"{owner}.{name}".removeprefix("numpy."): _call_of(owner, name)
        for owner in SPELLINGS
        for name in supported(owner)
        if owner != "numpy.ndarray" or callable(getattr(np.ndarray, name))
    }
    if missing := [name for name, call in found.items() if call is None]:
        raise LookupError(f"benchmarks/function_calls.py has no call of {', '.join(missing)}")
    return {name: call for name, call in found.items() if call is not None}
