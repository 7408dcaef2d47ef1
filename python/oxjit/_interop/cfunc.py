"""`cfunc`: a compiled function with an address that C can call."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from oxjit import _native, types
from oxjit._dispatch.base import plain_function, signature_codes
from oxjit._dispatch.dispatcher import Dispatcher, Overload
from oxjit._dispatch.options import check_options
from oxjit._interop.foreign import c_prototype, cffi_pointer
from oxjit.types._pointers import RawPointer
from oxjit.types._signatures import parse
from oxjit.types._typeof import TypeCode


def cfunc(sig: Any, **options: Any) -> Callable[[Any], CFunc]:
    """Compiles a function for one signature, so that C can call it. The options are those of `jit`.

    An exception cannot pass through C. It goes to `sys.unraisablehook`, and the result is zero.
    """
    check_options("cfunc", options)
    if options.get("forceobj"):
        raise ValueError("`cfunc` always compiles its function; for the interpreter, use `ctypes.CFUNCTYPE`")
    signature = parse(sig)
    if signature.return_type is None:
        raise TypeError(f"the signature of a cfunc needs the result's type, as in `float64{signature}`")

    def decorate(function: Any) -> CFunc:
        made = CFunc(plain_function("cfunc", function), {"nopython": True, **options})
        made._declare([signature])
        return made

    return decorate


class CFunc(Dispatcher):
    """Python and compiled code can call it too, and then see its exceptions."""

    @property
    def _sig(self) -> types.Signature:
        return self._declared[0]

    @property
    def _c_signature(self) -> types.Signature:
        """With each of `*args` as a parameter of its own."""
        params: list[Any] = list(self._sig.args)
        if self.__code__.co_flags & inspect.CO_VARARGS:
            params += params.pop()
        return types.Signature(self._sig.return_type, params)

    @functools.cached_property
    def address(self) -> int:
        """Where the C function is. It stays there as long as the process lasts."""
        c_prototype(self._c_signature)  # It says which type C cannot pass.
        return _native.c_address(self._version(*signature_codes(self._sig), declared=True), self)

    @functools.cached_property
    def ctypes(self) -> Any:
        """The C function as a ctypes object."""
        return c_prototype(self._c_signature)(self.address)

    @functools.cached_property
    def cffi(self) -> Any:
        """Its address as a cffi `void *`, which passes for a pointer to any function."""
        return cffi_pointer(self.address)

    @property
    def native_name(self) -> str:
        return f"cfunc.{self.__module__}.{self.__qualname__}"

    def inspect_llvm(self, signature: Any = None) -> Any:
        return self._overload(signature or self._sig)._compiled.llvm()

    def _overload(self, signature: Any) -> Overload:
        return Overload(self._version(*signature_codes(self._sig), declared=True))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._caller(*args, **kwargs)

    @functools.cached_property
    def _caller(self) -> Callable[..., Any]:
        """Only compiled code can make a pointer of whatever it is given."""
        return (
            Dispatcher(plain_function("cfunc", lambda *args: self(*args)), {})
            if self._takes_pointers
            else super().__call__
        )

    @property
    def _takes_pointers(self) -> bool:
        return any(isinstance(param, RawPointer) for param in self._c_signature.args)

    def _choose(self, args: Sequence[TypeCode]) -> types.Signature | None:
        return self._sig if self._takes_pointers else super()._choose(args)
