"""The classes that make a ufunc in steps."""

from typing import Any

import oxjit

__all__ = ["GUVectorize", "Vectorize"]


class _UfuncBuilder:
    """Collects signatures for a ufunc."""

    def __init__(self, ufunc: Any) -> None:
        self._ufunc = ufunc
        self.py_func = ufunc.py_func

    def add(self, sig: Any = None) -> None:
        self._ufunc.add(sig)

    def build_ufunc(self) -> Any:
        self._ufunc.disable_compile()
        return self._ufunc


def _ufunc_options(identity: Any, cache: bool, targetoptions: Any, **others: Any) -> dict[str, Any]:
    return {"identity": identity, "cache": cache, **(targetoptions or {}), **others}


class Vectorize(_UfuncBuilder):
    """`vectorize`, in steps: `add` each signature, and then `build_ufunc`."""

    def __init__(
        self, func: Any, identity: Any = None, cache: bool = False, targetoptions: Any = None, **options: Any
    ) -> None:
        super().__init__(oxjit.vectorize(**_ufunc_options(identity, cache, targetoptions, **options))(func))


class GUVectorize(_UfuncBuilder):
    """`guvectorize`, in steps: `add` each signature, and then `build_ufunc`."""

    def __init__(
        self,
        func: Any,
        signature: str,
        identity: Any = None,
        cache: bool = False,
        targetoptions: Any = None,
        **options: Any,
    ) -> None:
        options = _ufunc_options(identity, cache, targetoptions, **options)
        super().__init__(oxjit.guvectorize(signature, **options)(func))
