"""The C that makes a NumPy ufunc of a `vectorize` or `guvectorize` function, in an exported module."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from oxjit import types
from oxjit._dispatch.base import mistake
from oxjit._dispatch.dispatcher import Dispatcher
from oxjit._frontend.generated import generated
from oxjit._frontend.loops import prange
from oxjit._frontend.primitives import at as element_at
from oxjit._ufuncs.elements import element_of
from oxjit._ufuncs.gufunc import GUFunc
from oxjit._ufuncs.ufunc import Ufunc
from oxjit.exporting._versions import Build, c_string
from oxjit.types._signatures import parameter_names
from oxjit.types._typeof import decode, from_dtype

#: As in module.h.
_MAX_OPERANDS, _MAX_CORE_DIMENSIONS = 32, 8


def _refusal(ufunc: Ufunc | GUFunc, message: str, advice: str) -> Exception:
    return mistake(ufunc.py_func, message, "not-exportable", advice)


def _compiled_loop(ufunc: Ufunc | GUFunc, statements: Sequence[str]) -> Dispatcher:
    """It takes each operand with one outer axis, and runs the statements for each `i` along that."""
    operands = ", ".join(f"a{at}" for at in range(ufunc.nargs))
    source = "\n  ".join([f"def call({operands}):\n for i in each(len(a0)):", *statements])
    each = prange if ufunc._parallel else range
    body = generated(ufunc.__name__, source, kernel=ufunc._kernel, each=each, at=element_at)
    return Dispatcher(body, {"parallel": ufunc._parallel})


def _loop(build: Build, loop: Dispatcher, dtypes: Sequence[np.dtype[Any]], cores: Sequence[Sequence[int]]) -> str:
    """Its `loop_t`."""
    operands = list(zip(dtypes, cores, strict=True))
    versions = []
    for layout in "CA":
        params = (types.Array(from_dtype(dtype), 1 + len(core), layout) for dtype, core in operands)
        versions.append(f"&{build.version(loop, types.none(*params)).symbol}")
    described = (f"{{{dtype.itemsize}, {len(core)}, {{{', '.join(map(str, core)) or 0}}}}}" for dtype, core in operands)
    return f"&(loop_t){{{{{', '.join(versions)}}}, {len(operands)}, {{{', '.join(described)}}}}}"


def _elementwise_loops(build: Build, ufunc: Ufunc, spellings: list[list[np.dtype[Any]]]) -> list[str]:
    inputs = ", ".join(f"at(a{at}, i)" for at in range(ufunc.nin))
    loop = _compiled_loop(ufunc, [f"a{ufunc.nin}[i] = kernel({inputs})"])
    return [_loop(build, loop, dtypes, [()] * ufunc.nargs) for dtypes in spellings]


def _generalised_loops(build: Build, gufunc: GUFunc, spellings: list[list[np.dtype[Any]]], zeroes: bool) -> list[str]:
    cores, loops = gufunc._layout.axes(range(gufunc.nargs)), []
    if max(map(len, cores)) > _MAX_CORE_DIMENSIONS:
        raise _refusal(gufunc, f"an exported gufunc has at most {_MAX_CORE_DIMENSIONS} core dimensions", "use `njit`")
    signatures = [types.none(*map(decode, params)) for params, _ in gufunc._compiled]
    for dtypes in spellings:
        signature = next(each for each in signatures if [element_of(arg).name for arg in each.args] == dtypes)
        for at in gufunc._changed_inputs(signature):
            message = f"the kernel stores to `{parameter_names(gufunc.py_func)[at]}`, an input that NumPy may copy"
            raise _refusal(gufunc, message, "make it an output, or export an `njit` function that calls the gufunc")
        views = [
            f"a{at}[i, None]" if isinstance(param, types.Array) and not cores[at] else f"a{at}[i]"
            for at, param in enumerate(signature.args)
        ]
        zeroing = [f"a{at}[i] = 0" for at in range(gufunc.nin, gufunc.nargs) if zeroes]
        loops.append(_loop(build, _compiled_loop(gufunc, [*zeroing, f"kernel({', '.join(views)})"]), dtypes, cores))
    return loops


def c_source(build: Build, number: int, name: str, ufunc: Ufunc | GUFunc) -> tuple[str, str]:
    """Its definitions, and the call that adds it to the module."""
    if not ufunc.types or not ufunc.nin or not ufunc.nout or ufunc.nargs > _MAX_OPERANDS:
        message = f"`{name}` needs a signature of numbers, an input, an output and at most {_MAX_OPERANDS} in all"
        raise _refusal(ufunc, message, "give its decorator a signature, or call it first")
    spellings = [[np.dtype(letter) for letter in each.replace("->", "")] for each in ufunc.types]
    if not ufunc._frozen:
        # NumPy takes the first loop that its operands can be cast to.
        spellings.sort(key=lambda dtypes: [("biufc".index(each.kind), each.itemsize) for each in dtypes])
    if isinstance(ufunc, GUFunc):
        if any(len(dtypes) != ufunc.nargs for dtypes in spellings):
            raise _refusal(ufunc, f"`{name}` takes a function", "export an `njit` function that calls it")
        loops = [each for zeroes in (False, True) for each in _generalised_loops(build, ufunc, spellings, zeroes)]
    else:
        loops = _elementwise_loops(build, ufunc, spellings)
    definitions = f"""static void *loops{number}[] = {{{", ".join(loops)}}};
static PyUFuncGenericFunction functions{number}[] = {{{"inner_loop, " * len(spellings)}}};
static char types{number}[] = {{{", ".join(str(each.num) for dtypes in spellings for each in dtypes)}}};"""
    layout = c_string(ufunc.signature) if ufunc.signature else "NULL"
    fields = [c_string(name), c_string(ufunc.py_func.__doc__ or ""), layout, ufunc.nin, ufunc.nout]
    fields += [ufunc._identity_code, len(spellings), f"functions{number}", f"loops{number}", f"types{number}"]
    return definitions, f"add_ufunc(module, (ufunc_t){{{', '.join(map(str, fields))}}})"
