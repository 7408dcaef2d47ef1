"""docs/reference/limits.md: what is past a limit is refused, and very long functions still give the right answers."""

import numpy as np
import pytest

from oxjit import TypingError, _native, njit


def define(*lines, helpers=""):
    names = {"np": np, "njit": njit}
    exec(helpers + "\ndef f(x):\n" + "".join(f"    {line}\n" for line in lines), names)
    return names["f"]


def chain(count, body, decorator=""):
    return "def g0(x): return x * x + 1\n" + "".join(
        f"{decorator}\ndef g{at + 1}(x): return {body.format(f'g{at}')}\n" for at in range(count)
    )


REFUSED = {
    "long function": (lambda: define(*["x = x + x + x + x"] * 60_000), "bytes of bytecode"),
    "many variables": (lambda: define(*[f"v{at} = x" for at in range(5001)]), "5002 variables"),
    "doubled tuple": (lambda: define("t = (x,)", *["t = t + t"] * 40), "20000 items"),
    "repeated tuple": (lambda: define("return (x,) * 2**40"), "20000 items"),
    "tree of tuples": (lambda: define(*["x = (x, x)"] * 40), "20000 items"),
    "growing arguments": (lambda: define("return f((x, x))"), "20000 items"),
    "nested tuples": (lambda: define(*["x = (x,)"] * 5000), "100 deep"),
    "nested lists": (lambda: define(*["x = [x]"] * 200), "100 deep"),
    "dimensions": (lambda: define("a = np.ones(1)", *["a = a[None]"] * 300), "64 dimensions"),
    "call chain": (lambda: define("return g150(x)", helpers=chain(150, "{}(x)")), "too many calls"),
    "inlining": (
        lambda: define("return g40(x)", helpers=chain(40, "{0}({0}(x))", "@njit(inline='always')")),
        "1000000 operations",
    ),
    "inner functions": (lambda: define(*chain(40, "{0}({0}(x))").split("\n"), "return g40(x)"), "steps"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_past_a_limit_comes_a_refusal(name):
    make, text = REFUSED[name]
    with pytest.raises(TypingError, match=text):
        njit(make())(1)


def test_a_refusal_is_not_put_off_until_run_time():
    with pytest.raises(TypingError, match="20000 items"):
        njit(define("y = None if x else (x,)", "for _ in range(x): print(len(y * 10**6))"))(0)


def test_a_long_tuple_works():
    assert njit(define("return len((x,) * 20_000)"))(1) == 20_000


STANZA = """
t = np.zeros(len(x) + {0} % 3)
for i in range(len(x)):
    t[i] = x[i] + total % 7
    if t[i] > 8:
        break
kept.append(t[1:])
x[{0} % 5] = (t * 2).sum() % 5 + kept[{0} // 2][0] % 3
v{0} = x[{0} // 8]
if v{0} < 0:
    return -{0}.0
total += v{0} + v{1}"""


def test_a_function_that_is_divided_gives_the_same_results_and_errors():
    body = "".join(STANZA.format(at, at // 2) for at in range(64)).split("\n")
    plain = define("total, kept = 0.0, [x]", "for _ in range(2):", *(f"    {line}" for line in body), "return total")
    compiled, live = njit(parallel=True)(plain), _native.statistics()[1]
    for start in (np.arange(40.0), np.arange(8.0), 1 - np.arange(40.0) // 6 * 2):
        ours, theirs = start.copy(), start.copy()
        assert compiled(ours) == plain(theirs)
        assert (ours == theirs).all()
    with pytest.raises(IndexError, match="index 6 is out of bounds"):
        compiled(np.arange(6.0))
    assert _native.statistics()[1] == live
    assert compiled.inspect_llvm(compiled.signatures[0]).count("define internal fastcc") > 10
