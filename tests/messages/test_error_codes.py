"""docs/reference/errors.md has every code, and its programs fail and work as it says."""

import ast
import re
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

from oxjit import NumbaWarning, TypingError

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/reference/errors.md").read_text()
IMPORTS = re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1]
PROGRAMS = dict(re.findall(r"^### `([\w-]+)`\n.*?```diff\n(.*?)```", PAGE, re.DOTALL | re.MULTILINE))
WARNINGS = re.findall(r"^### `([\w-]+)`", PAGE.partition("## Warnings")[2], re.MULTILINE)
# Python's functions that take a code, with its position.
REPORTERS = {"mistake": 2, "error_at": 1, "warning_at": 1, "_warn_at_definition": 1}


def written(tmp_path, code, without):
    path = tmp_path / "program.py"
    lines = [line[1:] for line in PROGRAMS[code].splitlines() if not line.startswith(without)]
    path.write_text(IMPORTS + "\n".join(lines))
    return path


def run(path):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", "CUDA code is running on the CPU")
        exec(compile(path.read_text(), path, "exec"), {"__name__": "program"})


def complaint(path, category):
    if "from numba" in path.read_text():
        done = subprocess.run([sys.executable, "-m", "oxjit", path], capture_output=True, text=True, timeout=120)
        return done.stderr.partition(f"{category.__name__}: ")[2]
    with pytest.raises(category) as caught:
        run(path)
    return str(caught.value)


@pytest.mark.parametrize("code", PROGRAMS)
def test_a_program_fails_with_its_code_and_works_when_fixed(tmp_path, code):
    level, category = ("warning", NumbaWarning) if code in WARNINGS else ("error", TypingError)
    text = complaint(written(tmp_path, code, without="+"), category)
    assert text.startswith(f"{level}[{code}]: ") and "= help: " in text and len(text.splitlines()) < 25, text
    fixed = written(tmp_path, code, without="-")
    if "from numba" in fixed.read_text():
        subprocess.run([sys.executable, "-m", "oxjit", fixed], check=True, timeout=120)
    else:
        run(fixed)


def python_codes(node):
    if isinstance(node, ast.keyword) and node.arg == "code":
        return [node.value]
    if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "_CODE":
        return [node.value]
    if isinstance(node, ast.Call) and (name := ast.unparse(node.func).rpartition(".")[2]) in REPORTERS:
        return node.args[REPORTERS[name] :][:1]
    if isinstance(node, ast.FunctionDef) and node.name == "diagnostic":
        return [each.value.elts[0] for each in ast.walk(node) if isinstance(each, ast.Return)]
    return []


def test_the_page_has_exactly_the_codes_in_the_source():
    used = set()
    for path in ROOT.glob("crates/*/src/**/*.rs"):
        found = re.findall(r'Diagnostic::new\(\s*"([\w-]+)"|\("([a-z]+(?:-[a-z]+)+)", message\b', path.read_text())
        used.update(map("".join, found))
    for path in ROOT.glob("python/oxjit/**/*.py"):
        codes = (code for node in ast.walk(ast.parse(path.read_text())) for code in python_codes(node))
        used.update(code.value for code in codes if isinstance(code, ast.Constant))
    assert used == {*PROGRAMS, *re.findall(r"^\| `([\w-]+)` \|", PAGE, re.MULTILINE)}


def test_the_first_message_is_what_the_compiler_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = "import numpy as np\nfrom oxjit import njit\n\n@njit\ndef median(a):\n"
    source += "    middle = len(a) / 2\n    return a[middle]\nmedian(np.ones(3))\n"
    Path("median.py").write_text(source)
    with pytest.raises(TypingError) as caught:
        exec(compile(source, "median.py", "exec"), {})
    assert str(caught.value) == re.search(r"```text\n(.*?)\n```", PAGE, re.DOTALL)[1]
