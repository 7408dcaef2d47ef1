"""The programs as Pythran compiles them. Each is its own source, without Numba's decorators and with OpenMP's loops.

A build takes up to a minute, so builds and failures are kept in target/pythran.
"""

import ast
import hashlib
import importlib.metadata
import importlib.util
import inspect
import re
import shutil
import subprocess
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

BUILDS = Path(__file__).parents[1] / "target" / "pythran"
OPTIONS = ["-O3", "-march=native", "-DUSE_XSIMD", "-fopenmp", "--config", "compiler.blas=scipy-openblas"]

#: Pythran has no ufuncs to define, so these programs are written again.
REWRITTEN = {
    "hidden_layer": """
        def entry(grey, weight):
            x = grey / np.float32(255) * weight
            up, down = np.exp(x), np.exp(-x)
            return (up - down) / (up + down)
        """,
    "pearson_gufunc": """
        def entry(rows):
            out = np.empty((len(rows), len(rows)))
            for i in prange(len(rows)):
                for j in range(len(rows)):
                    dx, dy = rows[i] - rows[i].mean(), rows[j] - rows[j].mean()
                    out[i, j] = (dx * dy).sum() / np.sqrt((dx * dx).sum() * (dy * dy).sum())
            return out
        """,
    "mandelbrot": """
        def escape(cx, cy):
            x = y = 0.0
            for step in range(100):
                x, y = x * x - y * y + cx, 2 * x * y + cy
                if x * x + y * y > 4:
                    return step
            return 100

        def entry(across, down):
            out = np.empty((down.shape[0], across.shape[1]), np.int64)
            for i in range(out.shape[0]):
                for j in range(out.shape[1]):
                    out[i, j] = escape(across[0, j], down[i, 0])
            return out
        """,
}


def _undecorated(define: Callable[[], Any]) -> str:
    """The functions that `define` compiles, with the one that it returns named `entry`."""
    *statements, last = ast.parse(inspect.getsource(define)).body[0].body
    functions = [each for each in statements if isinstance(each, ast.FunctionDef)]
    for function in functions:
        function.decorator_list = []
    if isinstance(last.value, ast.Name):
        next(function for function in functions if function.name == last.value.id).name = "entry"
        return "\n\n".join(map(ast.unparse, functions))
    returned = last.value.args[0]
    return f"def entry({ast.unparse(returned.args)}):\n    return {ast.unparse(returned.body)}"


def _type_of(arg: Any) -> str:
    if not isinstance(arg, np.ndarray):
        return type(arg).__name__
    return f"{arg.dtype}[{', '.join(':' * arg.ndim)}]" + " order(C)" * (arg.ndim > 1)


def source_of(define: Callable[[], Any], args: tuple[Any, ...]) -> str:
    body = textwrap.dedent(REWRITTEN[define.__name__]) if define.__name__ in REWRITTEN else _undecorated(define)
    body = re.sub(r"^( *)(for .* in )prange", r"\1#omp parallel for\n\1\2range", body, flags=re.MULTILINE)
    return f"#pythran export entry({', '.join(map(_type_of, args))})\nimport math\nimport numpy as np\n\n{body}\n"


def prepare(define: Callable[[], Any], args: tuple[Any, ...]) -> Callable[[], Any] | None:
    """A call that runs the program, or None if Pythran cannot compile it."""
    source = source_of(define, args)
    options = OPTIONS + ["-ffast-math"] * ("fastmath=True" in inspect.getsource(define))
    processor = re.findall(r"^(?:flags|Features).*", Path("/proc/cpuinfo").read_text(), re.MULTILINE)[:1]
    tools = [*map(importlib.metadata.version, ("pythran", "numpy", "scipy-openblas64")), shutil.which("c++")]
    digest = hashlib.sha256(repr((source, options, processor, tools, sys.version)).encode()).hexdigest()
    name = f"{define.__name__}_{digest[:12]}"
    program, built, failure = (BUILDS / f"{name}.{suffix}" for suffix in ("py", "so", "failure"))
    if not built.exists() and not failure.exists():
        BUILDS.mkdir(parents=True, exist_ok=True)
        program.write_text(source)
        command = [sys.executable, "-m", "pythran.run", program, "-o", built, *options]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            failure.write_text(done.stdout + done.stderr)
    if failure.exists():
        return None
    importlib.import_module("scipy_openblas64")
    module = importlib.util.module_from_spec(importlib.util.spec_from_file_location(name, built))
    # Pythran refuses some views.
    owned = [arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args]
    return lambda: module.entry(*owned)
