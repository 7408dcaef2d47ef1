"""The C source of an extension module."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from oxjit._dispatch.base import mistake
from oxjit._dispatch.dispatcher import Dispatcher
from oxjit._ufuncs.gufunc import GUFunc
from oxjit._ufuncs.ufunc import Ufunc
from oxjit.exporting import _ufuncs
from oxjit.exporting._values import Values, crosses, generality, references
from oxjit.exporting._versions import Build, Version, c_string
from oxjit.exporting._words import laid_out, width
from oxjit.types._signatures import parameter_defaults, spell
from oxjit.types._typeof import TypeCode, decode


def new_build(folder: Path) -> Build:
    return Build(folder, crosses, "use numbers, strings, arrays and tuples of them; a result may also be a list")


def _attempt(values: Values, version: Version, releases_gil: bool) -> str:
    temporaries: list[str] = []
    conditions = [f"count == {len(version.params)}"] + [
        values.taking(code, f"args[{k}]", at, temporaries) for k, (code, at) in enumerate(laid_out(version.params))
    ]
    call = f"has_run = run(&{version.symbol}, words, results, failure);"
    releases = "".join(f"oxjit_export_release((void *)results[{at}]); " for at in references(version.result))
    return f"""    {{
        uint64_t words[{sum(map(width, version.params)) + 1}], results[{width(version.result) + 1}];
        PyObject *outcome = NULL{"".join(f", *{each} = NULL" for each in temporaries)};
        bool fits = {" && ".join(conditions)};
        if (fits) {{
            {f"Py_BEGIN_ALLOW_THREADS {call} Py_END_ALLOW_THREADS" if releases_gil else call}
            outcome = has_run ? {values.giving(version.result)} : fail(failure);
            if (has_run) {{ {releases}}}
        }}
        {"".join(f"Py_XDECREF({each}); " for each in temporaries)}
        if (fits || PyErr_Occurred()) return outcome;
    }}"""


def _function(values: Values, number: int, function: Dispatcher, versions: list[Version]) -> str:
    attempts = [_attempt(values, version, bool(function.targetoptions.get("nogil"))) for version in versions]
    is_unbound = " && ".join(f"count != {count}" for count in {len(version.params) for version in versions})
    return "\n".join(
        [
            f"static PyObject *call{number}(PyObject *self, PyObject *const *args,",
            "                         Py_ssize_t count, PyObject *names) {",
            f"    if (names || ({is_unbound})) return call_bound({number}, args, count, names);",
            "    failure_t failure;\n    bool has_run;",
            *attempts,
            f"    return refuse({number}, args, count);\n}}",
        ]
    )


def _spelt(code: TypeCode) -> str:
    return repr(code[1]) if code[0] == "str" else spell(decode(code))


def _description(name: str, function: Dispatcher, versions: list[Version]) -> tuple[Any, ...]:
    """As in `_support.FUNCTIONS`."""
    plain = function.py_func
    defaults = {
        key: each.item() if isinstance(each, np.generic) else each for key, each in parameter_defaults(plain).items()
    }
    for key, default in defaults.items():
        try:
            ast.literal_eval(repr(default).replace("inf", "0").replace("nan", "0"))
        except (ValueError, SyntaxError):
            message = f"the default of `{key}` cannot be exported"
            raise mistake(plain, message, "not-exportable", "use numbers, strings, `None` or tuples") from None
    signatures = [f"({', '.join(map(_spelt, version.params))})" for version in versions]
    longest = max(versions, key=lambda version: len(version.names))
    return name, list(longest.names), defaults, signatures


def _doc(function: Dispatcher, description: tuple[Any, ...]) -> str:
    """It opens with the signature, in the form that `inspect` reads."""
    name, parameters, defaults, _ = description
    spelt = (f"{each}={defaults[each]!a}" if each in defaults else each for each in parameters)
    return c_string(f"{name}({', '.join(spelt)})\n--\n\n{function.py_func.__doc__ or ''}")


def c_source(build: Build, module: str, exports: Mapping[str, Dispatcher | Ufunc | GUFunc]) -> str:
    definitions: list[str] = []
    descriptions: list[tuple[Any, ...]] = []
    methods, additions, values = [], [], Values()
    for name, function in exports.items():
        if not isinstance(function, Dispatcher):
            definition, addition = _ufuncs.c_source(build, len(definitions), name, function)
            additions.append(f" || {addition} < 0")
        else:
            number = len(descriptions)
            versions = sorted(build.versions(function), key=lambda version: generality(("tuple", version.params)))
            descriptions.append(_description(name, function, versions))
            definition, doc = _function(values, number, function, versions), _doc(function, descriptions[-1])
            methods.append(
                f"{{{c_string(name)}, (PyCFunction)(void *)call{number}, METH_FASTCALL | METH_KEYWORDS, {doc}}},"
            )
        definitions.append(definition)
    tables = {"FUNCTIONS": descriptions, "SITES": build.sites, "CONVERSIONS": values.conversions}
    support = Path(__file__).with_name("_support.py").read_text() + "from math import inf, nan\n"
    support += "".join(f"{table} = {rows!r}\n" for table, rows in tables.items()) + "start(exported)\n"
    return "\n".join(
        [
            '#include "module.h"',
            build.c_source(),
            *values.definitions,
            *definitions,
            f"static PyMethodDef methods[] = {{{''.join(methods)} {{NULL}}}};",
            "static int execute(PyObject *module) {\n    load();",
            f"    return start_module(module, {c_string(support)}) < 0{''.join(additions)} ? -1 : 0;\n}}",
            "static PyModuleDef_Slot slots[] = {{Py_mod_exec, execute}, {0}};",
            f"static PyModuleDef definition = {{PyModuleDef_HEAD_INIT, {c_string(module)}, NULL, 0, methods, slots}};",
            f"PyMODINIT_FUNC PyInit_{module}(void) {{ return PyModuleDef_Init(&definition); }}\n",
        ]
    )
