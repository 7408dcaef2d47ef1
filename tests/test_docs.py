"""Checks the programs, links and paths in the README and the manual. The page of errors has its own tests."""

import os
import re
import subprocess
import sys
import sysconfig
import tomllib
from fnmatch import fnmatch
from itertools import combinations
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```$", re.DOTALL | re.MULTILINE)
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("crates/*/README.md")])
FENCED = re.compile(r"^( *)```.*?^\1```$", re.DOTALL | re.MULTILINE)

SOURCES = ("benchmarks/", "crates/", "docs/", "examples/", "python/", "tests/", "tools/")
# Paths that are the reader's, another project's, or made at run time.
NOT_SOURCES = {"script.py", "program.py", "tests/test_dtw.py", "oxjit-build/", "oxjit-code/", "runs/"}
ONE_CALL = ROOT / "docs/internals/one-call.md"

USUAL_IMPORTS = "import numpy as np\nfrom oxjit import *\n"
# What a page takes for granted.
SETTINGS = {
    "recipes.md": "from oxjit.lib._register import implements",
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
    if page.name == "exporting.md" and sysconfig.get_config_var("Py_GIL_DISABLED"):
        pytest.skip("free-threaded Python has no stable ABI")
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


def paths(text):
    """The words of code spans and shell blocks that look like a source file or a folder."""
    code = [*re.findall(r"`([^`\n]+)`", FENCED.sub("", text)), *re.findall(r"(?s)```sh\n(.*?)```", text)]
    for word in " ".join(code).split():
        before, _, rest = word.partition("{")
        choices, _, after = rest.partition("}")
        for path in (before + choice + after for choice in choices.split(",")):
            is_source = path.startswith(SOURCES) or path.endswith((".py", ".pyi", ".rs", ".toml", ".sh", "/"))
            if is_source and re.fullmatch(r"\w[\w./*-]*", path) and path not in NOT_SOURCES:
                yield path.replace("PASS", "*").removesuffix("/")


@pytest.fixture(scope="module")
def missing():
    """Gives the paths in a text that no path in the tree ends with."""
    tree = [f"/{path.name}" for path in ROOT.iterdir()]
    for source in SOURCES:
        for folder, folders, files in os.walk(ROOT / source):
            folders[:] = [name for name in folders if name not in ("target", "__pycache__")]
            tree += [f"/{Path(folder, name).relative_to(ROOT)}" for name in folders + files]
    return lambda text: [path for path in paths(text) if not any(fnmatch(known, f"*/{path}") for known in tree)]


@pytest.mark.parametrize("page", PAGES, ids=title)
def test_every_source_path_exists(page, missing):
    assert missing(page.read_text()) == []


def test_a_missing_path_would_be_found(missing):
    text = "`oxjit-ir/src/op.rs`, `oxjit-ir/op.rs` and `gone/`\n```sh\npytest tests/test_{docs,gone}.py\n```"
    assert missing(text) == ["oxjit-ir/op.rs", "gone", "tests/test_gone.py"]


def test_the_internals_list_every_crate_and_every_pass():
    def listed(page):
        return set(re.findall(r"`([\w-]+)/?`", " ".join(re.findall(r"(?m)^\| (.*?) \|", (ROOT / page).read_text()))))

    assert {path.name for path in ROOT.glob("crates/*")} <= listed("docs/internals/architecture.md")
    passes = re.findall(r'(?m)^ +[A-Z_]+ = "(\w+)",', (ROOT / "crates/oxjit-opt/src/passes.rs").read_text())
    assert set(passes) == listed("docs/internals/optimiser.md")


def test_one_call_never_goes_back_up_a_layer():
    steps = re.findall(r"(?m)^\| `(python/oxjit|crates)/([\w-]+)", ONE_CALL.read_text())
    assert steps == sorted(steps, key=lambda step: step[0] == "crates")
    contract = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"][0]
    depth = {name: at for at, layer in enumerate(contract["layers"]) for name in layer.split(" | ")}
    depths = [depth[name] for root, name in steps if root != "crates"]
    assert depths and depths == sorted(depths)
    for earlier, later in combinations([name for root, name in steps if root == "crates"], 2):
        assert earlier not in tomllib.loads((ROOT / "crates" / later / "Cargo.toml").read_text())["dependencies"]


def test_one_call_shows_the_ir_that_the_compiler_makes():
    (program,) = blocks(ONE_CALL)
    environment = {**os.environ, "OXJIT_DUMP": "inline,flatten"}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True, check=True)
    dumped = re.findall(r"(?ms)^func .*?^}\n", re.sub(r" #\d+", "", done.stderr))
    assert re.findall(r"(?s)```text\n(.*?)```", ONE_CALL.read_text()) == dumped
