"""usage: python -m oxjit script.py | -m module | -c code [args ...]
       python -m oxjit --info | --supported | --version

Runs a program as `python` would, with oxjit answering to `import numba` in it and in the processes that it starts.
`--info` prints the CPU's features, the threads, the GPUs and the cache. `--supported` lists the functions of NumPy
and the standard library that compiled code can call.
"""

import os
import sys

from oxjit import __version__
from oxjit._numba.switch import export_shim


def main() -> None:
    arguments = sys.argv[1:]
    if arguments in ([], ["-h"], ["--help"]):
        print(__doc__, end="", file=sys.stdout if arguments else sys.stderr)
        sys.exit(0 if arguments else 2)
    if arguments == ["--version"]:
        print(f"oxjit {__version__}")
        return
    if arguments == ["--info"]:
        from oxjit._diagnostics.info import report
        from oxjit.cuda._runtime.devices import describe_gpus

        print(report(__version__, describe_gpus))
        return
    if arguments == ["--supported"]:
        from oxjit.lib import _supported

        print(_supported.report())
        return
    if sys.flags.ignore_environment:
        sys.exit("oxjit: -E and -I make Python ignore PYTHONPATH, through which oxjit stands in for numba")
    export_shim()
    # A fresh interpreter is exactly `python`: its `__main__`, `sys.argv`, tracebacks and exit status are the real ones.
    os.execv(sys.executable, [sys.executable, *_interpreter_options(len(arguments)), *arguments])


def _interpreter_options(arguments: int) -> list[str]:
    """Those before `-m oxjit`, which may also be written `-moxjit` or `-um oxjit`."""
    *options, last = sys.orig_argv[1 : len(sys.orig_argv) - arguments]
    joined = last if last.startswith("-") else options.pop() if options else ""
    flags = joined.partition("m")[0]
    return options + [flags] * (len(flags) > 1)


if __name__ == "__main__":
    main()
