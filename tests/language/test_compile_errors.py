"""Each error names the file and line, marks the expression, uses the program's own names, and offers a fix."""

import subprocess
import sys
import textwrap

import numpy as np
import pytest

from oxjit import TypingError, njit

# The body of `f(data, count)`, the text above the caret, and what the message must say.
CASES = [
    ("return data[0] + missing", "missing", "`missing` is not defined"),
    ("return 1 + data[count / 2]", "data[count / 2]", "integer"),
    ("return 1 + count[0]", "count[0]", "`count` is an int"),
    ("return 1 + count(0)", "count(0)", "`count` is an int, so it cannot be called"),
    ("return 1 + data.sahpe", "data.sahpe", "did you mean `shape`"),
    ("rows, columns = data.shape", "rows, columns", "`data.shape` is a tuple of 1"),
    ("for i in range(count):\n    data[i] = data[i] & 1", "data[i] & 1", "`&` cannot take"),
    ("for x in count:\n    pass", None, "range(n)"),
    ("shape = ()\nwhile count:\n    shape += (1,)\nreturn shape", None, "`shape` has a different type"),
    ("def g(x):\n    return x\nreturn 1 + g(1, y=2)", "g(1, y=2)", "`g` has no parameter `y`"),
    ("return max(**data)", "max(**data)", "`data` is a 1-dimensional float64 array"),
    ("global total\ntotal = count", "total", "global variable"),
    ("class Point:\n    pass", None, "class definition"),
    ("import no_such_module", "import no_such_module", "no_such_module"),
    ("raise count", "raise count", "`count` is an int, which is not an exception"),
    ("try:\n    data[count]\nexcept count:\n    pass", None, "exception class"),
    ("with data:\n    pass", None, "`with`"),
    ("def g():\n    try:\n        yield 1\n    finally:\n        pass\nfor x in g():\n    pass", "yield 1", "`try`"),
    ("def g():\n    yield (yield from data)\nfor x in g():\n    pass", None, "`yield from`"),
]


@pytest.mark.parametrize("body, marked, says", CASES, ids=[case[2] for case in CASES])
def test_error(tmp_path, body, marked, says):
    path, source, scope = tmp_path / "program.py", "def f(data, count):\n" + textwrap.indent(body, "    "), {}
    path.write_text(source)
    exec(compile(source, path, "exec"), scope)
    with pytest.raises(TypingError) as caught:
        njit(scope["f"])(np.ones(3), 2)
    text = str(caught.value)
    assert says in text and "help: " in text
    lines = text.splitlines()
    at = next(at for at, line in enumerate(lines) if "^" in line and line.lstrip().startswith("|"))
    number, _, shown = lines[at - 1].partition("|")
    assert f"{path}:{int(number)}" in text and shown.strip() == source.splitlines()[int(number) - 1].strip()
    assert marked in (None, lines[at - 1][lines[at].index("^") : lines[at].rindex("^") + 1])


def test_an_unknown_python_is_refused_at_import():
    program = "import sys; sys.version_info = (3, 99, 0); import oxjit"
    finished = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "ImportError" in finished.stderr and "but this is cpython 3.99" in finished.stderr
