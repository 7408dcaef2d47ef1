"""Slips that a newcomer to NumPy makes, each with the words that its message needs."""

import textwrap

import numpy as np
import pytest

from oxjit import TypingError, guvectorize, njit, vectorize

# The body of `f(a, n)`, and then what its message says.
SLIPS = [
    ("return np.zeros(n, n)", "where the dtype belongs", "np.zeros((n, m))"),
    ("return np.zeros(n / 2)", "`np.zeros` cannot take a float", "`//`"),
    ("half = n / 2\nreturn a[half]", "`half` is a float, from line 5 of `f`: half = n / 2"),
    ("return a.lenght", "`len(...)`", "`a` is a 1-dimensional float64 array, as passed to `f`"),
    ("return a.size()", "remove the `()`"),
    ("return a.shape(0)", "square brackets"),
    ("return np.pi()", "remove the `()`"),
    ("return n(a + 1)", "to multiply, write `*`"),
    ("return np.sqr(a)", "did you mean `sqrt`"),
    ("return np.float(n)", "did you mean `float64`"),
    ("return numpy.sum(a)", "it is imported as `np`"),
    ("return random.random()", "add `import random`"),
    ("return prange(n)", "add `from oxjit import prange`"),
    ("count = 0\nreturn cuont", "did you mean `count`"),
    ("return sqrt(n)", "did you mean `np.sqrt`"),
    ("return math.sqrt(a)", "NumPy's function"),
    ("a.append(1.0)", "size is fixed"),
    ("return a.values", "pandas"),
    ("return a.median()", "write `np.median(...)`"),
    ("return [1.0, 2.0].mean()", "np.array(...)"),
    ("return [1.0, 2.0] * 2.5", "`*` cannot take a list and a float", "np.array(...)"),
    ("return a[a > 1 & a < 4]", "`&` cannot take an int and a 1-dimensional float64 array", "(a > 0) & (b > 0)"),
    ("return a ^ 2", "write `**`"),
    ("return 'n is ' + n", "`+` cannot take a string and an int", "str(x)"),
    ("return a.sum / n", "call it with `()`"),
    ("return a[1, 2]", "2 indices"),
    ("for i in len(a):\n    pass", "range(n)"),
    ("for i in range(a):\n    pass", "len(...)"),
    ("for i in range(a.shape):\n    pass", "a.shape[0]"),
    ("rows, columns = a.shape", "one for each dimension", "`a` is a 1-dimensional"),
    ("return np.array(1, 2, 3)", "`np.array`", "in a tuple or list"),
    ("return np.where(a > 0, 1)", "`np.where` needs a value for `y`"),
    ("return np.concatenate(a, a)", "np.concatenate((a, b))"),
    ("return np.random.rand((2, 2))", "`np.random.rand` cannot take a tuple of 2", "`*`"),
    ("return np.linspace(0, 1, n / 2)", "`np.linspace` cannot take an int, an int and a float"),
    ("return a.sum(axis=1)", "axis 1 is out of bounds", "`a` is a 1-dimensional"),
    ("return a.sum(axes=0)", "did you mean `axis`"),
    ("return np.mean(a, dim=0)", "no parameter `dim`", "axis"),
    ("return a.astype('flaot32')", "did you mean `float32`"),
    ("b = np.zeros(3, int)\nb += 0.5", "dtype=np.float64", "b = np.zeros(3, int)"),
    ("b = a.sort()\nreturn b[0]", "`b` is None, from line 5 of `f`: b = a.sort()"),
    ("t = (1, 2)\nt[0] = 3", "use an array or a list"),
    ("global total\ntotal = n", "return the new value"),
    ("return round(a)", "np.round"),
]


def message(action):
    with pytest.raises(TypingError) as caught:
        action()
    assert len(str(caught.value).splitlines()) < 25
    return str(caught.value)


@pytest.mark.parametrize("slip", SLIPS, ids=[slip[0] for slip in SLIPS])
def test_a_slip(tmp_path, slip):
    path, scope = tmp_path / "program.py", {}
    path.write_text("import math\nimport numpy as np\n\ndef f(a, n):\n" + textwrap.indent(slip[0], "    "))
    exec(compile(path.read_text(), path, "exec"), scope)
    text = message(lambda: njit(scope["f"])(np.arange(6.0), 3))
    assert [words for words in (*slip[1:], f"--> {path}:") if words not in text] == [], text


@njit
def first(picture):
    return picture[0]


def test_a_type_is_followed_back_through_the_callers():
    @njit
    def outer(image, other):
        for _ in range(other.size):
            peak = image.max()
            first(peak)

    text = message(lambda: outer(np.ones(2), np.ones(2)))
    assert "`picture` is a float64 scalar, as passed to `first`" in text
    assert "of `outer`: peak = image.max()" in text and "called from `outer`" in text and "`other`" not in text


def test_only_the_assignments_that_reach_the_error_are_named():
    @njit
    def pick(n):
        x = "unused"
        x = 1.5
        if n:
            x = 2.5
        return x[0]

    text = message(lambda: pick(1))
    assert "x = 1.5" in text and "x = 2.5" in text and "unused" not in text


def test_a_long_chain_keeps_both_its_ends():
    def wrap(inner):
        return njit(lambda x: inner(x))

    chain = first
    for _ in range(30):
        chain = wrap(chain)

    @njit
    def outermost(x):
        return chain(x)

    text = message(lambda: outermost(1.0))
    assert "in `first`" in text and "through 27 more calls" in text and "called from `outermost`" in text


def test_an_overloads_long_complaint_is_cut_short():
    from oxjit.extending import overload

    def stub(x): ...

    @overload(stub)
    def _(x):
        raise TypingError("\n".join(f"reason {number}" for number in range(100)))

    text = message(lambda: njit(lambda x: stub(x))(1))
    assert "reason 0" in text and "stub(x)" in text


def test_the_traceback_of_a_compile_error_ends_at_the_call():
    with pytest.raises(TypingError) as caught:
        first(1.0)
    assert len(caught.traceback) == 1


def test_a_vectorize_kernel_is_told_that_it_has_elements():
    def difference(left, right):
        return first(left) - first(right)

    text = message(lambda: vectorize(["float32(float32, float32)"])(difference))
    assert "`left` and `right` are single elements" in text and "(n,m),(n,m)->()" in text
    assert "the signature declares `left` as float32" in text
    misspelt = message(lambda: vectorize(["f8(f8)"])(lambda x: np.sqr(x)))
    assert "guvectorize" not in misspelt


def test_a_guvectorize_kernel_is_told_to_store_its_result():
    def total(row, out):
        return row.sum()

    text = message(lambda: guvectorize(["(f8[:], f8[:])"], "(n)->()")(total))
    assert "`total` is declared to return nothing" in text and "out[0] = " in text and "(n)->()" in text
