"""Writes the lists in docs/reference/numpy.md: what compiled code can call, and what Numba supports that it cannot.

usage: supported.py [--check]
"""

import importlib
import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from oxjit import TypingError, _registry, _struct, typeof, types
from oxjit.lib.numpy.dtypes.times import TimeArray

PAGE = Path(__file__).parent.parent / "docs" / "reference" / "numpy.md"
MARKER = "<!-- tools/supported.py writes the rest of this page. -->"

ARRAY, GENERATOR = "numpy.ndarray", "numpy.random.Generator"
#: What Numba 0.68 compiles, by the module or class that has it.
NUMBA = {
    "numpy": """
        abs absolute acos acosh add all allclose amax amin angle any append arange arccos arccosh arcsin arcsinh arctan
        arctan2 arctanh argmax argmin argpartition argsort argwhere around array array_equal array_split asarray
        asarray_chkfinite ascontiguousarray asfortranarray asin asinh atan atan2 atanh atleast_1d atleast_2d atleast_3d
        average bartlett bincount bitwise_and bitwise_invert bitwise_left_shift bitwise_not bitwise_or
        bitwise_right_shift bitwise_xor blackman broadcast_arrays broadcast_shapes broadcast_to cbrt ceil clip
        column_stack concat concatenate conj conjugate convolve copy copysign corrcoef correlate cos cosh count_nonzero
        cov cross cumprod cumsum datetime64 deg2rad degrees delete diag diagflat diff digitize divide divmod dot dsplit
        dstack dtype ediff1d empty empty_like equal exp exp2 expand_dims expm1 extract eye fabs fill_diagonal finfo
        flatnonzero flip fliplr flipud float_power floor floor_divide fmax fmin fmod frombuffer full full_like gcd
        geomspace greater greater_equal hamming hanning histogram hsplit hstack hypot identity iinfo imag indices insert
        interp intersect1d invert isclose iscomplex iscomplexobj isfinite isin isinf isnan isnat isneginf isposinf
        isreal isrealobj isscalar kaiser kron lcm ldexp left_shift less less_equal linspace log log10 log1p log2
        logaddexp logaddexp2 logical_and logical_not logical_or logical_xor logspace max maximum mean median min minimum
        mod moveaxis multiply nan_to_num nanargmax nanargmin nancumprod nancumsum nanmax nanmean nanmedian nanmin
        nanpercentile nanprod nanquantile nanstd nansum nanvar ndenumerate ndindex nditer negative nextafter nonzero
        not_equal ones ones_like outer partition percentile permute_dims positive pow power prod ptp quantile rad2deg
        radians ravel real reciprocal remainder repeat reshape resize right_shift rint roll roots rot90 round
        searchsorted select setdiff1d setxor1d shape sign signbit sin sinc sinh size sort spacing split sqrt square
        stack std subtract sum swapaxes take take_along_axis tan tanh timedelta64 trace transpose trapezoid tri tril
        tril_indices tril_indices_from trim_zeros triu triu_indices triu_indices_from true_divide trunc union1d unique
        unwrap vander var vdot vsplit vstack where zeros zeros_like""",
    ARRAY: """
        T all any argmax argmin argsort astype clip conj conjugate copy ctypes cumprod cumsum dot dtype fill flags flat
        flatten imag item itemsize max mean min nbytes ndim nonzero prod ravel real repeat reshape shape size sort std
        strides sum take tobytes transpose var view""",
    "numpy.linalg": """
        cholesky cond det eig eigh eigvals eigvalsh inv lstsq matrix_power matrix_rank norm pinv qr slogdet solve
        svd""",
    "numpy.fft": "",
    "numpy.random": """
        beta binomial chisquare choice dirichlet exponential f gamma geometric gumbel hypergeometric laplace logistic
        lognormal logseries multinomial negative_binomial noncentral_chisquare normal pareto permutation poisson power
        rand randint randn random random_sample ranf rayleigh sample seed shuffle standard_cauchy standard_exponential
        standard_gamma standard_normal standard_t triangular uniform vonmises wald weibull zipf""",
    GENERATOR: """
        beta binomial bit_generator chisquare exponential f gamma geometric integers laplace logistic lognormal
        logseries negative_binomial noncentral_chisquare noncentral_f normal pareto permutation poisson power random
        rayleigh shuffle standard_cauchy standard_exponential standard_gamma standard_normal standard_t triangular
        uniform wald weibull zipf""",
    "numpy.polynomial.polynomial": "Polynomial polyadd polydiv polyint polymul polysub polyval",
    "numpy.polynomial.polyutils": "as_series trimseq",
    "numpy.lib.stride_tricks": "as_strided sliding_window_view",
    "math": """
        acos acosh asin asinh atan atan2 atanh ceil copysign cos cosh degrees erf erfc exp exp2 expm1 fabs floor frexp
        gamma gcd hypot isfinite isinf isnan ldexp lgamma log log10 log1p log2 nextafter pow radians sin sinh sqrt tan
        tanh trunc""",
    "cmath": """
        acos acosh asin asinh atan atanh cos cosh exp isfinite isinf isnan log log10 phase polar rect sin sinh sqrt tan
        tanh""",
    "random": """
        betavariate expovariate gammavariate gauss getrandbits lognormvariate normalvariate paretovariate randint random
        randrange seed shuffle triangular uniform vonmisesvariate weibullvariate""",
}
#: The front end reads these itself, so they are not in the registry.
BUILT_IN = {ARRAY: {"T", "dtype", "itemsize", "ndim", "shape", "size", "strides"}}
#: Deprecated aliases, which not every version of NumPy has.
RETIRED = {"in1d", "row_stack", "trapz"}


def has_member(receiver: types.Type, name: str) -> bool:
    if _struct.method(receiver, name) or _struct.attribute(receiver, name):
        return True
    found = _registry.candidates(("method", name)) + _registry.candidates(("attribute", name))
    return any(registration.receives(receiver) for registration in found)


def is_supported(owner: str, name: str, value: object) -> bool:
    if owner == ARRAY:
        return name in BUILT_IN[ARRAY] or has_member(types.float64[:, ::1], name)
    if owner == GENERATOR:
        return has_generator_member(name)
    if owner == "numpy" and callable(value) and value in TimeArray._overrides:
        return True
    return callable(value) and any(registration.topic for registration in _registry.candidates(value))


def has_generator_member(name: str) -> bool:
    try:
        return has_member(typeof(np.random.default_rng(0)), name)
    except (TypingError, ValueError):
        return False


def supported(owner: str) -> list[str]:
    holder = {ARRAY: np.ndarray, GENERATOR: np.random.Generator}.get(owner) or importlib.import_module(owner)
    public = getattr(holder, "__all__", None) or dir(holder)
    names = {name for name in public if not name.startswith("_")} - RETIRED
    return [name for name in names if is_supported(owner, name, getattr(holder, name, None))]


def listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(names, key=str.lower))


def lists() -> str:
    found = {owner: supported(owner) for owner in NUMBA}
    lacking = {owner: set(names.split()) - set(found[owner]) for owner, names in NUMBA.items()}
    rows = [f"| `{owner}` | {listed(names)} |" for owner, names in lacking.items() if names]
    parts = ["## What Numba supports and oxjit lacks"]
    parts.append(
        "\n".join(["| In | Names |", "|---|---|", *rows]) if rows else "Every name that Numba 0.68 has is here."
    )
    parts.append("## Supported names")
    for owner in filter(found.get, found):
        parts += [f"### `{owner}`", textwrap.fill(listed(found[owner]), 120)]
    return "\n\n".join(parts)


def current_text() -> str:
    return f"{PAGE.read_text().partition(MARKER)[0]}{MARKER}\n\n{lists()}\n"


def main(arguments: list[str]) -> int:
    text = current_text()
    if "--check" not in arguments:
        PAGE.write_text(text)
    elif PAGE.read_text() != text:
        print(f"{PAGE} is out of date: run tools/supported.py", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
