"""Each row of the library's table has the derivative that finite differences of NumPy give, or a listed error."""

import warnings

import numpy as np
import pytest
from test_library import ROWS

from oracle import clone
from oxjit import TypingError, jvp, vjp

STEP = 1e-6


def is_variable(value):
    return type(value) in (float, complex, np.ndarray) and np.asarray(value).dtype in (np.float64, np.complex128)


def floats(result):
    if isinstance(result, (tuple, list)):
        return [leaf for item in result for leaf in floats(item)]
    is_numeric = isinstance(result, (float, complex, np.inexact, np.ndarray))
    return [result] if is_numeric and np.asarray(result).dtype.kind in "fc" else []


def flat(leaves):
    return np.concatenate([np.ravel(leaf) for leaf in leaves] + [[]])


def noise_like(value, random):
    noise = random.uniform(0.5, 1, np.shape(value)) * (1 + 0.5j if np.iscomplexobj(value) else 1)
    return np.array(noise, np.asarray(value).dtype) if isinstance(value, np.ndarray) else type(value)(noise)


def moved(args, directions, step):
    def move(arg, by):
        return clone(arg) if by is None else (type(arg) if np.isscalar(arg) else np.array)(arg + step * by)

    return tuple(map(move, args, directions))


def smooth_case(row, nudge, random):
    """Arguments near an input, a direction, and the derivative in it, where the slopes on both sides agree."""
    for args in row.inputs:
        args = args if type(args) is tuple else (args,)
        others = floats(tuple(arg for arg in args if not is_variable(arg)))
        if others or not any(map(is_variable, args)) or any(isinstance(arg, list) for arg in args):
            continue
        nudges, directions = ([noise_like(arg, random) if is_variable(arg) else None for arg in args] for _ in range(2))
        args = moved(args, nudges, nudge)
        try:
            results = [floats(row.function(*moved(args, directions, k * STEP))) for k in (1, -1, 0)]
            ahead, behind, here = map(flat, results)
            slope, rough = (ahead - behind) / (2 * STEP), (ahead - here) / STEP
        except Exception:
            continue
        is_double = all(np.finfo(np.asarray(leaf).dtype).bits == 64 for leaf in results[0])
        feels_the_step = (abs(flat([*floats(args), ahead])) < 1e4).all()
        # The two sides also agree in the middle of a jump.
        is_smooth = np.allclose(slope, rough, rtol=1e-4, atol=1e-5) and (abs(slope) < 0.1 / STEP).all()
        if slope.size and is_double and feels_the_step and is_smooth:
            return args, tuple(directions), slope
    return None


with warnings.catch_warnings(action="ignore"):
    CASES = [
        pytest.param(row.values[0].function, *case, id=f"{row.id}, {nudge}")
        for row in ROWS
        # The inputs as they are have the zeros and ties for which a body may have a special case.
        for nudge in (0, 1e-2)
        if "random" not in row.id and (case := smooth_case(row.values[0], nudge, np.random.default_rng(0)))
    ]


#: For each reason, the start of the name of each row that it leaves without a derivative.
WITHOUT_A_RULE = {
    "The row keeps arrays in a list, or returns a list.": [
        "rows_indexing: (np.choose(i, a, mode=",
        "rows_indexing: np.select([a > k for k",
        "rows_iteration: ([x * k for k, x in enumerate(a.flat)]",
        "rows_iteration: (a.flat[1::2], a.flat.copy()",
        "rows_joining: np.concatenate(rows_of(a, n)",
        "rows_joining: np.stack(rows_of(a, n)",
        "rows_joining: (np.vstack(rows_of(a, 3))",
        "rows_joining: (np.block([a, 1]), np.block([rows_of(a, 2)",
        "rows_language: mixed_rows",
        "rows_tensors: la.multi_dot([a + k for k",
    ],
    "The function gives a list, whose length is not a constant.": [
        "rows_editing: laid_out(np.split(a, n))",
        "rows_editing: laid_out(np.array_split(a, n, k))",
        "rows_polynomials: polyutils.as_series(a)",
    ],
    "The floats pass through bytes.": ["rows_shapes: (a.tobytes(), a.tobytes("],
}
REFUSED = tuple(name for names in WITHOUT_A_RULE.values() for name in names)


@pytest.mark.parametrize(
    ("function", "args", "directions", "slope"), [c for c in CASES if not c.id.startswith(REFUSED)]
)
def test_both_modes_agree_with_finite_differences(function, args, directions, slope):
    value, pull_back = vjp(function, *args)
    random = np.random.default_rng(1)
    weights = tuple(noise_like(leaf, random) for leaf in floats(value))
    got = np.vdot(flat(floats(pull_back(weights))), flat(floats(directions))).real
    assert got == pytest.approx(np.vdot(flat(weights), slope).real, rel=1e-4, abs=1e-5)
    np.testing.assert_allclose(flat(floats(jvp(function, args, directions)[1])), slope, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", REFUSED)
def test_a_row_without_a_rule_is_an_error(name):
    function, args, directions, _ = next(case.values for case in CASES if case.id.startswith(name))
    with pytest.raises(TypingError, match="no-derivative"):
        jvp(function, args, directions)
