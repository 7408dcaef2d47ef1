"""The options of the decorators."""

from collections.abc import Mapping
from typing import Any

from oxjit._frontend.callees import compiled_options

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


def check_options(decorator: str, options: Mapping[str, Any], also: tuple[str, ...] = ()) -> None:
    """Raises if an option is unknown or has a value that means nothing. `also` are the decorator's own."""
    known = (*_EFFECTIVE, *_ACCEPTED, *also)
    for name in options:
        if name not in known:
            from oxjit.errors._suggestions import did_you_mean

            hint = did_you_mean(name, known) or f"the options are {', '.join(sorted((*_EFFECTIVE, 'cache', *also)))}"
            raise TypeError(f"`{decorator}` has no option `{name}`; {hint}")
    if options.get("error_model", "python") not in ("python", "numpy"):
        raise ValueError(f"error_model is 'python' or 'numpy', not {options['error_model']!r}")
    inline = options.get("inline", "never")
    if inline not in ("always", "never", True, False) and not callable(inline):
        raise ValueError(f"inline is 'always' or 'never', not {inline!r}")
    if options.get("forceobj") and options.get("nopython"):
        raise ValueError("forceobj=True runs the function in the interpreter, which nopython=True forbids")
    compiled_options(options)
