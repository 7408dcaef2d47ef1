"""Runs the Python in the README and the manual, and follows their links. The page of errors has tests of its own."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```$", re.DOTALL | re.MULTILINE)
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("crates/*/README.md")])
FENCED = re.compile(r"^( *)```.*?^\1```$", re.DOTALL | re.MULTILINE)

USUAL_IMPORTS = "import numpy as np\nfrom oxjit import *\n"
# What a page takes for granted.
SETTINGS = {
    "architecture.md": "from oxjit.lib._register import implements",
    "python.md": "import scipy.signal",
    "stencils.md": "image = np.arange(30.0).reshape(5, 6)",
}
# Only a call compiles a function. These call the ones that the pages only define, and compare them with CPython.
MATRIX = "np.arange(-3.0, 9.0).reshape(4, 3) ** 3"
CALLS = {
    "noise": "3, 5",
    "peak": "np.sin(np.arange(64.0))",
    "ratio": "np.ones(3), 2",
    "relax": "image, 2",
    "ridge": f"{MATRIX}, np.ones(4), 0.5",
    "standardise": MATRIX,
    "tidy": f"{MATRIX}, np.array([0, 3]), np.array([1, 2])",
    "walks": "4, 10",
    "word_counts": "'a B b'",
}
CHECK = """

if __name__ == "__main__":
    for name, args in {calls!r}.items():
        if name in globals():
            got, want = (f(*eval(f"({{args}},)")) for f in (globals()[name], globals()[name].py_func))
            assert got == want if isinstance(want, list) else np.allclose(got, want, equal_nan=True), name
    for name in {defined!r}:
        assert getattr(globals()[name], "signatures", True), f"give `{{name}}` an entry in CALLS"
"""


def blocks(page):
    return [re.sub(f"(?m)^{indent}", "", code) for indent, code in BLOCK.findall(page.read_text())]


def compact(text):
    return "".join(text.split())


def title(page):
    return str(page.relative_to(ROOT))


def links(page):
    """Each link to a file of the project, as that file and the anchor in it."""
    prose = re.sub(r"`[^`\n]*`", "", FENCED.sub("", page.read_text()))
    targets = [target.partition("#") for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose)]
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in targets]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", FENCED.sub("", page.read_text()))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=title)
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = [(to, anchor) for to, anchor in links(page) if not to.exists() or (anchor and anchor not in anchors(to))]
    assert not broken


def test_the_readme_leads_to_every_page():
    assert set(ROOT.glob("docs/**/*.md")) <= {to for to, _ in links(ROOT / "README.md")}


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page) and page.name != "errors.md"], ids=title)
def test_the_code_on_a_page_runs_and_prints_what_it_says(page, tmp_path):
    code = "\n".join(blocks(page))
    # A block that starts its page with imports is a whole program, and gets no help.
    prelude = "" if code.startswith("import ") else USUAL_IMPORTS + SETTINGS.get(page.name, "")
    in_this_process = [] if "Client(" in code else re.findall(r"(?m)^@n?jit(?!.*cuda).*\ndef (\w+)", code)
    called = [name for name in in_this_process if len(re.findall(rf"\b{name}\(", code)) == 1]
    script = tmp_path / "page.py"
    script.write_text(f"{prelude}\n{code}\n{CHECK.format(calls=CALLS, defined=called)}")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, cwd=tmp_path, timeout=300)
    assert done.returncode == 0, done.stderr
    for promised in re.findall(r"(?m)^ *print\(.*\)  # ((?:[-\[(\d]|True|False).*)$", code):
        assert compact(promised) in compact(done.stdout)
