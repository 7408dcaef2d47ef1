"""Library operations: whole in the IR until `select_forms`, and then as if their bodies had been written in place."""

import ast
import re
import traceback
from pathlib import Path

import numpy as np
import pytest

import oxjit.lib
from oracle import assert_same
from oxjit import TypingError, njit, prange, vectorize
from oxjit._frontend.operations import Placement, operation

VECTOR = np.linspace(2.0, 1.0, 12)
MATRIX = np.eye(12) * 4 + np.outer(VECTOR, VECTOR)
ROTATION = np.arange(9.0).reshape(3, 3)


def ir_after(name, function, args, monkeypatch, capfd):
    monkeypatch.setenv("OXJIT_DUMP", name)
    njit(function)._ir(*args)
    return capfd.readouterr().err


def operations_in(text):
    return re.findall(r' library[.\w]* "(\w+)"', text)


@pytest.mark.parametrize(
    "name, function",
    [
        ("matrix_product", lambda m, v: m @ m),
        ("matrix_product", lambda m, v: np.einsum("ij,jk", m, m)),
        ("vector_product", lambda m, v: m @ v),
        ("vector_product", lambda m, v: np.dot(v, v)),
        ("scan", lambda m, v: np.cumsum(v)),
        ("scan", lambda m, v: np.maximum.accumulate(m, 1)),
        ("sort", lambda m, v: np.sort(v)),
        ("argsort", lambda m, v: m.argsort(0)),
        ("partition", lambda m, v: np.partition(v, 3)),
        ("median", lambda m, v: np.median(v)),
        ("quantiles", lambda m, v: np.quantile(v, 0.25)),
        ("searchsorted", lambda m, v: np.searchsorted(v, m)),
        ("position_of_extreme", lambda m, v: m.argmax(1)),
        ("compact", lambda m, v: v[v > 1.5]),
        ("nonzero", lambda m, v: np.nonzero(m)),
        ("correlation", lambda m, v: np.convolve(v, v)),
        ("solve", lambda m, v: np.linalg.solve(m, v)),
        ("inverse", lambda m, v: np.linalg.inv(m)),
        ("cholesky", lambda m, v: np.linalg.cholesky(m)),
        ("determinant", lambda m, v: np.linalg.det(m)),
        ("qr", lambda m, v: np.linalg.qr(m)),
        ("eigh", lambda m, v: np.linalg.eigh(m)),
        ("svd", lambda m, v: np.linalg.svd(m)),
        ("fft", lambda m, v: np.fft.rfft(v)),
    ],
)
def test_an_operation_is_whole_after_inlining_and_gone_once_it_has_a_form(name, function, monkeypatch, capfd):
    helper = njit(function)
    text = ir_after("inline,select_forms", lambda m, v: helper(m, v), (MATRIX, VECTOR), monkeypatch, capfd)
    inlined, selected = text.split("after select_forms")
    assert name in operations_in(inlined)
    assert operations_in(selected) == []


def questions_about_the_target(source):
    """The lines at which a module could find out where it runs, other than by declaring a form."""
    tree = ast.parse(source)
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    decorators = [each for function in functions for each in function.decorator_list]
    forms = [each for each in decorators if isinstance(each, ast.Call) and getattr(each.func, "attr", "") == "form"]
    declared = {node for form in forms for node in ast.walk(form)}
    telling = {"Placement", "IN_KERNEL", "FOR_DEVICE", "library_operation"}
    instructions = {"atomic", "ballot", "barrier", "launch", "local", "match", "print", "shared", "shuffle"}

    def asks(node):
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "device":
            return getattr(node.args[0], "value", None) not in instructions
        if isinstance(node, ast.alias):
            return node.name in telling and node.asname is not None
        return getattr(node, "id", getattr(node, "attr", None)) in telling and node not in declared

    return [node.lineno for node in ast.walk(tree) if asks(node)]


def test_the_library_never_asks_for_its_target():
    sources = {str(path): path.read_text() for path in Path(oxjit.lib.__path__[0]).rglob("*.py")}
    assert any(name.endswith("products.py") for name in sources)
    assert {name: lines for name, text in sources.items() if (lines := questions_about_the_target(text))} == {}


@pytest.mark.parametrize(
    "source", ["device('place') == 'host'", "x is Placement.HOST", "_registry.IN_KERNEL.get()", "constant(FOR_DEVICE)"]
)
def test_a_question_about_the_target_would_be_found(source):
    assert questions_about_the_target(f"@op.form(Placement.HOST)\ndef body(x):\n    return {source}") == [3]


def test_a_name_has_one_operation_and_a_placement_one_form():
    from oxjit.lib.numpy.linalg.products import matrix_product

    with pytest.raises(ValueError, match="already an operation called 'matrix_product'"):
        operation("matrix_product")(lambda: None)
    with pytest.raises(ValueError, match="already has a form"):
        matrix_product.form(Placement.HOST)(lambda a, b, dtype: None)


def test_a_form_fuses_with_what_is_around_it():
    def plan(function):
        found = njit(function)._plan(MATRIX, VECTOR)
        return found.loops, found.allocations

    assert plan(lambda m, v: np.dot(v * 2, v + 1)) == (1, 0)
    assert plan(lambda m, v: (v * v).argmax()) == (1, 0)
    assert plan(lambda m, v: (abs(m) @ v).argmax()) == (2, 0)
    # One allocation is made only for a matrix that is worth threads.
    assert plan(lambda m, v: (m @ v).argmax()) == (2, 1)
    assert plan(lambda m, v: m @ v + v) == (2, 2)


def test_the_extents_of_a_result_stay_constants():
    def spread(x):
        return max(*(ROTATION @ np.array([x, 1.0, 2.0]))), tuple(np.cumsum(ROTATION[1] * x))

    assert_same(njit(spread)(3.0), spread(3.0))


def test_an_operation_raises_into_the_handler_around_it():
    def attempts(stack, b):
        solved = failed = 0
        total = np.zeros_like(b)
        for a in stack:
            try:
                solved += 1
                total = total + np.cumsum(np.linalg.solve(a, b))
            except np.linalg.LinAlgError:
                failed += 1
        return solved, failed, total

    stack = np.array([MATRIX, np.zeros_like(MATRIX), MATRIX * 2])
    assert_same(njit(attempts)(stack, VECTOR), attempts(stack, VECTOR))


def test_an_exception_keeps_its_message_and_its_line():
    def plain(a, positions):
        a = a + 1
        return a[positions]

    def passed_on(a, positions):
        try:
            return a[positions]
        except ValueError:
            return a

    for function in (plain, passed_on):
        with pytest.raises(IndexError, match="index 40 is out of bounds for axis 0 with size 12") as caught:
            njit(function)(VECTOR, np.array([1, 40]))
        frame = traceback.extract_tb(caught.value.__traceback__)[-1]
        assert (frame.name, frame.line) == (function.__name__, "return a[positions]")


def test_an_error_inside_a_form_names_the_users_variable():
    def misuse(a):
        which = 1.5 * a[0]
        return np.any(a, axis=which)

    with pytest.raises(TypingError, match="an axis must be an integer, but `which` is"):
        njit(misuse)(VECTOR)


def test_a_form_calls_the_users_own_functions():
    @vectorize(["int64(int64, int64)"])
    def checked_add(x, y):
        if y < 0:
            raise ValueError("negative")
        return x + y

    def running(a):
        try:
            return checked_add.accumulate(a)
        except ValueError:
            return a

    assert njit(running)(np.array([1, 2, 3])).tolist() == [1, 3, 6]
    assert njit(running)(np.array([1, -2, 3])).tolist() == [1, -2, 3]


def test_operations_in_recursive_functions_and_threaded_loops():
    @njit
    def power(m, n):
        return m if n == 1 else m @ power(m, n - 1)

    def peaks(m):
        out = np.empty(len(m))
        for i in prange(len(m)):
            out[i] = np.cumsum(power(m, 2)[i]).max() + np.sort(m[i])[1]
        return out + power(m, 3)[0]

    assert_same(njit(parallel=True)(peaks)(MATRIX), peaks(MATRIX))
