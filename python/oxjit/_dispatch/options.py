"""The options of the decorators, checked and put in the form that the compiler takes."""

from collections.abc import Mapping
from typing import Any

from oxjit import config, types

#: Parallel and allowed to race, bounds checked, division raises, the liberties of `fastmath`, always inline, and
#: declared locals.
Compiled = tuple[tuple[bool, bool], bool, bool, tuple[bool, ...], bool, list[tuple[str, tuple[Any, ...]]]]

_EFFECTIVE = (
    "allow_races",
    "boundscheck",
    "error_model",
    "fastmath",
    "forceinline",
    "forceobj",
    "inline",
    "locals",
    "nogil",
    "parallel",
)
# These ask for what oxjit always does, or tune parts of Numba that it has no need of.
_ACCEPTED = ("cache", "debug", "looplift", "no_cfunc_wrapper", "no_cpython_wrapper", "no_rewrites", "nopython", "_nrt")
_FASTMATH = ("afn", "arcp", "contract", "fast", "ninf", "nnan", "nsz", "reassoc")


def check(decorator: str, options: Mapping[str, Any], also: tuple[str, ...] = ()) -> None:
    """Raises if an option is unknown or has a value that means nothing. `also` are the decorator's own."""
    known = (*_EFFECTIVE, *_ACCEPTED, *also)
    for name in options:
        if name not in known:
            from oxjit._messages import did_you_mean

            hint = did_you_mean(name, known) or f"the options are {', '.join(sorted((*_EFFECTIVE, 'cache', *also)))}"
            raise TypeError(f"`{decorator}` has no option `{name}`; {hint}")
    if options.get("error_model", "python") not in ("python", "numpy"):
        raise ValueError(f"error_model is 'python' or 'numpy', not {options['error_model']!r}")
    inline = options.get("inline", "never")
    if inline not in ("always", "never", True, False) and not callable(inline):
        raise ValueError(f"inline is 'always' or 'never', not {inline!r}")
    if options.get("forceobj") and options.get("nopython"):
        raise ValueError("forceobj=True runs the function in the interpreter, which nopython=True forbids")
    compiled(options)


def _fastmath(value: Any) -> set[str]:
    if isinstance(value, Mapping):
        flags = {flag for flag, on in value.items() if on}
    elif isinstance(value, (set, frozenset, list, tuple)):
        flags = set(value)
    elif value in (True, False, None):
        flags = {"fast"} if value else set()
    else:
        raise TypeError(f"fastmath is True, False or a set of flags such as {{'reassoc', 'contract'}}, not {value!r}")
    for flag in flags.difference(_FASTMATH):
        raise ValueError(f"fastmath has no flag {flag!r}; the flags are {', '.join(_FASTMATH)}")
    return set(_FASTMATH) if "fast" in flags else flags


def compiled(options: Mapping[str, Any]) -> Compiled:
    flags = _fastmath(options.get("fastmath"))
    boundscheck = options.get("boundscheck") if config.BOUNDSCHECK is None else config.BOUNDSCHECK
    parallel = options.get("parallel")
    return (
        (isinstance(parallel, Mapping) or bool(parallel), bool(options.get("allow_races", config.ALLOW_RACES))),
        boundscheck is None or bool(boundscheck),
        options.get("error_model", "python") == "python",
        ("reassoc" in flags, "contract" in flags, "arcp" in flags, "nsz" in flags),
        options.get("inline") in ("always", True) or bool(options.get("forceinline")),
        [(name, types._checked(declared)._code) for name, declared in (options.get("locals") or {}).items()],
    )
