"""`python -m oxjit --supported`, and what the manual says is missing of Numba's functions."""

import re
import subprocess
import sys
from pathlib import Path

from oxjit.lib._supported import ARRAY, GENERATOR, supported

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


def test_the_manual_names_all_that_numba_has_and_oxjit_lacks():
    page = (Path(__file__).parents[2] / "docs/reference/numpy.md").read_text()
    rows = re.findall(r"^\| `(.*?)` \| (.*) \|$", page.partition("## What Numba supports")[2], re.MULTILINE)
    documented = {(owner, name) for owner, names in rows for name in re.findall(r"`(\w+)`", names)}
    lacking = {(owner, name) for owner, names in NUMBA.items() for name in set(names.split()) - set(supported(owner))}
    assert lacking == documented


def test_the_list_tells_what_is_registered_from_what_is_not():
    printed = subprocess.check_output([sys.executable, "-m", "oxjit", "--supported"], text=True)
    listed = {owner: set(names) for owner, *names in map(str.split, printed.split("\n\n"))}
    assert {"corrcoef", "abs"} <= listed["numpy"] and "savetxt" not in listed["numpy"]
    assert {"std", "shape"} <= listed[ARRAY] and "dump" not in listed[ARRAY]
