"""`explain` and `inspect_types`."""

import io
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

from oxjit import TypingError, cuda, guvectorize, njit, prange, vectorize

pytestmark = pytest.mark.filterwarnings("ignore:CUDA code is running on the CPU")
VECTOR = np.ones(4)


def under(explanation, source):
    """What is said of the one line that has this source."""
    (said,) = re.findall(rf"\| .*{re.escape(source)}.*((?:\n +: .*)*)", str(explanation))
    return " ".join(said.split())


def test_types_are_those_that_a_loop_settles_on():
    @njit
    def twice(x):
        return 2 * x

    @njit
    def total(values, start=0):
        s = start
        for value in values[::2]:
            s = twice(s) + value
        return s, [s]

    shown = total.explain(np.ones(4, np.float32))
    assert "values: float32[::1], start: int" in under(shown, "def total")
    assert "value: float32" in under(shown, "for value") and "s: float64" in under(shown, "s = twice")
    assert "return: tuple[float64, list[float64]]" in under(shown, "return s,")
    assert under(shown, "def twice") == ": types x: float64"


def test_optimisations_are_shown_on_their_lines():
    @njit(parallel=True)
    def work(a, order):
        scaled = a * 2.0
        shifted = scaled + 1.0
        for i in prange(a.size):
            shifted[i] += a[order[i]]
        s = 0.0
        for x in a:
            s += x
        return shifted, s

    shown = work.explain(VECTOR, np.arange(4))
    assert "fused" in under(shown, "scaled = ") and "memory" not in under(shown, "scaled = ")
    assert "memory" in under(shown, "shifted = ") and re.search(r"vectorised \d+ ", under(shown, "shifted = "))
    assert "threads" in under(shown, "in prange") and "checked" in under(shown, "a[order[i]]")
    assert "declined" in under(shown, "for x in a") and "1 allocation," in str(shown)


def test_only_a_written_return_has_a_type():
    @njit
    def halves(n):
        for half in [i / 2 for i in range(n)]:
            yield half + 1

    shown = str(halves.explain(3))
    assert shown.startswith("halves(int64) -> generator") and "half: float" in shown and "return:" not in shown


def test_it_does_not_run_the_function():
    @njit
    def clear(a):
        for i in prange(a.size):
            a[i] = 0

    assert "needs `parallel=True`" in under(clear.explain(a=VECTOR), "in prange") and VECTOR.all()
    with pytest.raises(TypingError, match="size"):
        clear.explain(1.0)


@pytest.mark.parametrize("target", ["cpu", "parallel", "cuda"])
@pytest.mark.parametrize("signatures", [[], ["f4(f4, f4)", "f8(f8, f8)"]])
def test_a_ufunc(signatures, target):
    @vectorize(signatures, target=target)
    def scale(x, gain):
        return x * gain

    shown = scale.explain(np.ones(3, np.float32), np.float32(2))
    assert "x: float32, gain: float32" in under(shown, "def scale")
    assert {"cpu": "\nvectorised", "parallel": "\nthreads", "cuda": "\nGPU"}[target] in str(shown)


@pytest.mark.parametrize("target", ["cpu", "cuda"])
@pytest.mark.parametrize("signatures", [[], [["(f4[:], f4[:])", "(f8[:], f8[:])"]]])
def test_a_generalised_ufunc(signatures, target):
    @guvectorize(*signatures, "(n)->()", target=target)
    def spread(row, out):
        width = row.max() - row.min()
        out[0] = width

    assert "width: float64" in under(spread.explain(np.ones((2, 3)), np.ones(2)), "width = ")


def test_ufuncs_of_times():
    @vectorize
    def later(a, b):
        return a > b

    @guvectorize("(n)->()")
    def rises(row, out):
        out[0] = row[1] > row[0]

    days = np.array(["2020-01-01", "2020-01-02"], "M8[D]")
    assert "return: bool" in under(later.explain(days, days), "a > b")
    assert "out: bool[::1]" in under(rises.explain(days, np.empty((), bool)), "def rises")


def test_kernels_device_functions_and_offloaded_functions():
    @cuda.jit(device=True)
    def half(x):
        return x / 2

    @cuda.jit
    def kernel(a):
        i = cuda.grid(1)
        a[i] = half(a[i])

    @njit(target="cuda")
    def norm(a):
        return np.sqrt((a * a).sum())

    assert "i: int" in under(kernel.explain(cuda.to_device(VECTOR)), "i = cuda")
    assert "return: float" in under(half.explain(1), "x / 2")
    assert "return: float64" in under(norm.explain(VECTOR), "np.sqrt")


def test_without_source_the_lines_have_their_numbers():
    scope = {}
    exec(compile("def f(a):\n\n    b = a + 1\n    return b", "<made up>", "exec"), scope)
    assert re.search(r"\n3 \|\n +: +types +b: float64\[::1\]", str(njit(scope["f"]).explain(VECTOR)))


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_the_users_text_stays_text_in_html(tmp_path):
    path, scope = tmp_path / "<img src=x>.py", {}
    path.write_text("def f(a):\n    return a < 1  # </td><script>alert(1)</script> &amp;\n")
    exec(compile(path.read_text(), path, "exec"), scope)
    scope["f"].__name__ = "<iframe>"
    scope["f"].__code__ = scope["f"].__code__.replace(co_name="<svg>", co_varnames=("<video>",))
    page = Page(njit(scope["f"]).explain(VECTOR)._repr_html_())
    assert page.tags <= {"div", "style", "code", "b", "span", "table", "tr", "td"}
    assert all(text in page.text for text in ("<img src=x>", "<iframe>", "<svg>", "<video>", "</script> &amp;"))


def test_inspect_types_annotates_each_version():
    @njit
    def halve(x):
        half = x / 2
        return half

    halve(1), halve(np.ones(2, np.float32))
    halve.inspect_types(file=(listing := io.StringIO()))
    assert re.findall(r"half: (.*)", listing.getvalue()) == ["float", "float32[::1]"]
    assert "vectorised" not in listing.getvalue() and "<table>" in halve.inspect_types(pretty=True)._repr_html_()


def test_the_manuals_example_is_current(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs/guide/explain.md").read_text()
    program, listing = re.search(r"```python\n(.*?)```\n\n```text\n(.*?)```", page, re.DOTALL).groups()
    monkeypatch.chdir(tmp_path)
    Path("example.py").write_text(program)
    exec(compile(program, "example.py", "exec"), {})
    # What is widened, and how far, depends on the processor.
    portable = [line for line in listing.splitlines() if re.search(r"\||types|fused|memory|threads ", line)]
    assert set(portable) <= set(capsys.readouterr().out.splitlines())
