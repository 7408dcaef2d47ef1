"""The loop for an elementwise kernel whose result has no known type, such as one that imports a debugger."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from oxjit import types as ox
from oxjit._ufuncs.array_ufunc import as_outputs
from oxjit._ufuncs.interpreted.bodies import checked_element, common_dtype
from oxjit._ufuncs.interpreted.integers import as_declared


class UntypedUfunc:
    """Has NumPy run it as a ufunc of objects, and gives the results the dtype that holds them all."""

    def __init__(self, function: FunctionType, signature: ox.Signature, identity: Any) -> None:
        self._function, self._params = function, signature.args
        self._dtypes = [param.__numpy_dtype__ for param in signature.args if isinstance(param, ox._Scalar)]
        folding = {} if identity is None else {"identity": None if identity == "reorderable" else identity}
        self._objects: Any = np.frompyfunc(self._element, len(self._dtypes), 1, **folding)

    def _element(self, *values: Any) -> Any:
        data = iter(values)
        args = [param.value if isinstance(param, ox.Function) else _typed(next(data), param) for param in self._params]
        return checked_element(self._function, self._function(*args))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        inputs, outputs = args[: len(self._dtypes)], args[len(self._dtypes) :]
        return self._run(self._objects, *inputs, **({"out": outputs} if outputs else {}), **kwargs)

    def __getattr__(self, method: str) -> Any:
        return self._objects.at if method == "at" else functools.partial(self._run, getattr(self._objects, method))

    def _run(self, method: Callable[..., Any], *args: Any, out: Any = None, **kwargs: Any) -> Any:
        (output,) = as_outputs(out) or (None,)
        casting = kwargs.pop("casting", "same_kind")
        inputs = [each if isinstance(each, (int, float, complex)) else np.asarray(each) for each in args]
        room = np.full(output.shape, None) if isinstance(output, np.ndarray) else output
        objects = np.asarray(method(*inputs, out=room, **kwargs), object)
        # `where=` leaves None in the places that it skips.
        computed = np.array([each is not None for each in objects.flat], bool).reshape(objects.shape)
        results = np.zeros(objects.shape, common_dtype(objects[computed].tolist(), np.result_type(*self._dtypes)))
        results[computed] = objects[computed]
        if not isinstance(output, np.ndarray):
            return results[()] if output is None else results
        np.copyto(output, results, casting=casting, where=computed)
        return output


def _typed(value: Any, param: Any) -> Any:
    """NumPy has turned each element into a Python number. What a fold carries may be of a wider type."""
    dtype = param.__numpy_dtype__
    is_element = not isinstance(value, np.generic) and np.result_type(dtype, value) == dtype
    if is_element and dtype.kind in "iu":
        is_element = np.iinfo(dtype).min <= value <= np.iinfo(dtype).max
    return as_declared(value, param) if is_element else value
