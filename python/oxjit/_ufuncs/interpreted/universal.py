"""What both kinds of ufunc share. They stay NumPy ufuncs, whose loops hand each element to the interpreter."""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType
from typing import TYPE_CHECKING, Any

from oxjit import _native
from oxjit import types as ox
from oxjit._dispatch.base import signature_codes
from oxjit._dispatch.dispatcher import Dispatcher
from oxjit._frontend.generated import generated
from oxjit._frontend.primitives import call_python, constant
from oxjit._ufuncs.elements import has_wrapped
from oxjit._ufuncs.interpreted.bodies import for_typing, with_types
from oxjit._ufuncs.universal import UniversalFunction
from oxjit.errors import TypingError
from oxjit.types._typeof import decode

if TYPE_CHECKING:
    from oxjit._diagnostics.explain import Explanation


def handing_over(function: FunctionType, result: ox.Type | None) -> Dispatcher:
    """Compiled code that has the interpreter call the function."""
    names = ", ".join(f"a{at}" for at in range(function.__code__.co_argcount))
    source = f"def call({names}):\n    return call_python(constant(body_for, {names}), result, {names})"

    def body_for(*params: Any) -> Callable[..., Any]:
        return with_types(function, params, result)

    variables = {"call_python": call_python, "constant": constant, "body_for": body_for, "result": result}
    return Dispatcher(generated(function.__name__, source, **variables), {})


class Interpreted(UniversalFunction):
    """Makes each loop on first use, and runs it on the calling thread."""

    #: What the decorator makes without `DISABLE_JIT`.
    _compiled_class: type[UniversalFunction]

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._parallel = False

    def _compile_declared(self, signature: ox.Signature) -> None:
        self._check_parameters()

    def _make_declared_loops(self) -> None:
        for signature in self._declared:
            if not (has_wrapped(signature) or any(param._open for param in signature.args)):
                self._loop(signature)

    @property
    def types(self) -> list[str]:
        self._make_declared_loops()
        return super().types

    def explain(self, /, *args: Any) -> Explanation:
        compiled = self._compiled_class.__new__(self._compiled_class)
        compiled._restore(self.py_func, self._state())
        return compiled.explain(*args)

    def _result_type(self, signature: ox.Signature) -> ox.Type:
        """Of an elementwise kernel: as declared, or else as the front end finds it. That may raise `TypingError`."""
        if signature.return_type is not None:
            return signature.return_type
        kernel, params = for_typing(self.py_func, self._kernel_options), signature_codes(signature)[0]
        if has_wrapped(signature):
            return decode(kernel._version(params, None).signature()[1])
        with self._target_class.tracing():
            name = _native.type_kernel(kernel._callee(), list(params), True)[0].result
        if name is None:
            raise TypingError(f"`{self.__name__}` must return one element", code="kernel-result")
        return ox._SCALARS[name]

    def _can_be_typed(self, signature: ox.Signature) -> bool:
        known: dict[Any, Any] = self._ufuncs
        if ("typed", signature) not in known:
            try:
                known["typed", signature] = self._result_type(signature)
            except TypingError:
                known["typed", signature] = None
        return known["typed", signature] is not None
