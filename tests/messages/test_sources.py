"""Messages are right wherever the source is, and however it is written."""

import runpy
import subprocess
import sys
import traceback

import pytest

from oxjit import TypingError

PROGRAM = "from oxjit import njit\n@njit\ndef größe(länge):\n    é = 'éé'; return len(é) + länge[0]\ngröße(1)\n"
FAILING = PROGRAM.replace("länge[0]", "1 // länge").replace("(1)", "(0)")
FORMS = {
    "plain": lambda text: text.encode(),
    "tabs": lambda text: text.replace("    ", "\t").replace("; ", ";\t").encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "latin-1": lambda text: ("# coding: latin-1\n" + text).encode("latin-1"),
}


def marked(text):
    lines = text.splitlines()
    at = next(at for at, line in enumerate(lines) if "^" in line)
    return lines[at - 1][lines[at].index("^") : lines[at].rindex("^") + 1]


def error_from(path):
    with pytest.raises(TypingError) as caught:
        runpy.run_path(str(path))
    return str(caught.value)


@pytest.mark.parametrize("form", FORMS)
def test_the_caret_is_under_the_expression(tmp_path, form):
    path = tmp_path / "prögram.py"
    path.write_bytes(FORMS[form](PROGRAM))
    text = error_from(path)
    assert marked(text) == "länge[0]" and "`länge` is an int, as passed to `größe`" in text and "\r" not in text


@pytest.mark.parametrize("form", FORMS)
def test_a_traceback_quotes_the_compiled_line(tmp_path, form):
    path = tmp_path / "prögram.py"
    path.write_bytes(FORMS[form](FAILING))
    with pytest.raises(ZeroDivisionError) as caught:
        runpy.run_path(str(path))
    frame = traceback.extract_tb(caught.tb)[-1]
    assert frame.name == "größe" and frame.line.endswith("1 // länge") and frame.end_colno - frame.colno == 11


def test_an_edited_file_is_read_again(tmp_path):
    path = tmp_path / "program.py"
    path.write_text(PROGRAM, encoding="utf-8")
    error_from(path)
    path.write_text(PROGRAM.replace("länge[0]", "länge[100]"), encoding="utf-8")
    assert marked(error_from(path)) == "länge[100]"


def test_a_file_name_need_not_be_utf8(tmp_path):
    path = tmp_path / "\udcff.py"
    path.write_text(PROGRAM, encoding="utf-8")
    assert "`länge` is an int, so it cannot be indexed" in error_from(path)


def test_without_source_the_names_and_the_line_remain():
    with pytest.raises(TypingError) as caught:
        exec(compile(PROGRAM, "<made up>", "exec"), {})
    assert all(words in str(caught.value) for words in ("<made up>:4", "in `größe`", "`länge` is an int"))


def typed_at(command, text):
    done = subprocess.run([sys.executable, *command], input=text, capture_output=True, encoding="utf-8", timeout=120)
    return done.stdout + done.stderr


def test_at_the_prompt():
    text = typed_at(["-i", "-q"], PROGRAM.replace("\ngröße", "\n\ngröße"))
    assert "in `größe`" in text and "`länge` is an int, so it cannot be indexed" in text and "_dispatcher" not in text


def test_in_ipython(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    driver = "from IPython.core.interactiveshell import InteractiveShell as Shell\n"
    driver += f"for cell in {[PROGRAM, FAILING]!r}: Shell.instance(colors='nocolor').run_cell(cell, True)"
    compile_error, _, run_time_error = typed_at(["-"], driver).partition("ZeroDivisionError")
    assert marked(compile_error[compile_error.index("error[") :]) == "länge[0]"
    assert "in größe" in run_time_error and "1 // länge" in run_time_error
