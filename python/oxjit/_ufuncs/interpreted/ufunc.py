"""`vectorize`."""

from __future__ import annotations

from typing import Any

import numpy as np

from oxjit import types as ox
from oxjit._dispatch.base import signature_codes
from oxjit._dispatch.dispatcher import Dispatcher
from oxjit._dispatch.target import UFUNC_LOOP
from oxjit._ufuncs.interpreted.integers import plain
from oxjit._ufuncs.interpreted.universal import Interpreted, handing_over
from oxjit._ufuncs.interpreted.untyped import UntypedUfunc
from oxjit._ufuncs.ufunc import Ufunc
from oxjit._ufuncs.universal import Functions


class InterpretedUfunc(Interpreted, Ufunc):
    """A kernel with no declared result that the front end cannot type has the dtype of the values that it returns."""

    _compiled_class = Ufunc

    @property
    def ufunc(self) -> np.ufunc:
        self._make_declared_loops()
        return super().ufunc

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.nin == 0:
            self._check_parameters()
            return self.py_func(*args, **kwargs)
        return super().__call__(*plain(args), **kwargs)

    def _for_exactly(self, signature: ox.Signature, functions: Functions) -> Any:
        if self._can_be_typed(signature):
            return super()._for_exactly(signature, functions)
        return UntypedUfunc(self.py_func, signature, self.targetoptions.get("identity"))

    def _fold_inferred(self, method: str, inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if kwargs.get("dtype") is None:
            element = self._element_type(0, inputs[0])
            if not self._can_be_typed(signature := ox.Signature(None, [element, element])):
                return getattr(self._for_exactly(signature, ()), method)(*inputs, **kwargs)
        return super()._fold_inferred(method, inputs, kwargs)

    def _compile_kernel(self, signature: ox.Signature) -> Any:
        typed = ox.Signature(self._result_type(signature), signature.args)
        return self._dispatcher_for(typed)._compile(UFUNC_LOOP, *signature_codes(typed), [])

    def _dispatcher_for(self, signature: ox.Signature) -> Dispatcher:
        kernel = handing_over(self.py_func, self._result_type(signature))
        kernel._declared, kernel._frozen = [signature], True
        return kernel

    def _wrapped_mapping(self, signature: ox.Signature) -> Any:
        from oxjit.lib.numpy.dtypes._wrapped_ufuncs import mapping

        result: Any = self._result_type(signature)
        if not isinstance(result, ox._Indexable):
            return super()._wrapped_mapping(signature)  # It words the error.
        times = (ox.NPDatetime, ox.NPTimedelta)
        units = [each.__numpy_dtype__ if isinstance(each, times) else None for each in signature.args]
        return mapping(self._dispatcher_for(ox.Signature(result, signature.args)), units, result.__numpy_dtype__)
