"""The options of `vectorize` and `guvectorize`."""

from typing import Any

from oxjit._dispatch.options import check_options

_TARGETS = ("cpu", "parallel", "cuda")
# NumPy's numbers for the identities that its C interface knows.
IDENTITIES = {None: -1, "reorderable": -2, 0: 0, 1: 1, -1: 2}


def check_ufunc_options(decorator: str, options: dict[str, Any], own: tuple[str, ...]) -> None:
    check_options(decorator, options, own)
    if options.get("target", "cpu") not in _TARGETS:
        raise ValueError(f"the target of `{decorator}` is 'cpu', 'parallel' or 'cuda', not {options['target']!r}")
    if options.get("identity") not in list(IDENTITIES):
        raise ValueError(f"identity is None, 0, 1, -1 or 'reorderable', not {options['identity']!r}")
    if options.get("forceobj"):
        raise ValueError(f"`{decorator}` always compiles its kernel; to run one in the interpreter, use `np.vectorize`")
