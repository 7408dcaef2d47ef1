"""`vectorize` and `guvectorize` with `target="cuda"`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from oxjit import types as ox
from oxjit._ufuncs.interpreted.bodies import checked_element
from oxjit._ufuncs.interpreted.gufunc import only_reads
from oxjit._ufuncs.interpreted.integers import as_declared, cast
from oxjit._ufuncs.interpreted.universal import Interpreted
from oxjit._ufuncs.interpreted.untyped import UntypedUfunc
from oxjit.cuda._compile.interpreted import names
from oxjit.cuda._compile.interpreted.kernel import InterpretedKernel, kernel_arithmetic
from oxjit.cuda._compile.interpreted.memory import on_the_host
from oxjit.cuda._compile.mapping import Mapping, Operand
from oxjit.cuda._compile.ufuncs import CudaGUFunc, CudaUfunc, _Call, _element
from oxjit.cuda._memory.arrays import DeviceNDArray
from oxjit.cuda._memory.geometry import Shape
from oxjit.cuda._runtime.errors import from_the_users_line
from oxjit.cuda._runtime.streams import Stream


class _Loop(Mapping):
    """Calls the kernel for each element in turn. If the signature has a result, the last operand receives it."""

    def __init__(self, ufunc: Interpreted, signature: ox.Signature) -> None:
        function = InterpretedKernel(ufunc.py_func, {**ufunc._kernel_options, "device": True})
        function._declare([signature])
        super().__init__(function, returns=isinstance(signature.return_type, ox._Scalar))
        self._params = signature.args

    def run(self, shape: Shape, operands: Sequence[Operand], stream: Stream) -> None:
        arrays = {at: each.value for at, each in enumerate(operands) if isinstance(each.value, DeviceNDArray)}
        function, values = self._function.py_func, [each.value for each in operands]
        with on_the_host(list(arrays.values()), stream) as view, kernel_arithmetic(self._function.targetoptions):
            hosts = {at: _stretched(view(array._phantom), shape, operands[at].core) for at, array in arrays.items()}
            for index in np.ndindex(shape):
                for at, host in hosts.items():
                    values[at] = host[index]
                result = function(*map(as_declared, values, self._params))
                if self._returns:
                    output = hosts[len(operands) - 1]
                    declared = as_declared(checked_element(function, result), self._function._declared[0].return_type)
                    output[index] = cast(declared, output.dtype)


def _stretched(array: Any, shape: Shape, core: int) -> Any:
    """Broadcast over the outer axes, and as writable as it was."""
    wide = np.broadcast_to(array, (*shape, *array.shape[array.ndim - core :]))
    return np.lib.stride_tricks.as_strided(array, wide.shape, wide.strides)


class InterpretedCudaUfunc(Interpreted, CudaUfunc):
    _compiled_class = CudaUfunc

    @from_the_users_line
    def __call__(self, *args: Any, out: Any = None, stream: Any = 0) -> Any:
        call = _Call(self, args, out, stream)
        signature = self._signature_for(call)
        if self._can_be_typed(signature):
            return super().__call__(*args, out=out, stream=stream)
        names.prepare()
        inputs = [np.asarray(value) for value in call.inputs if not callable(value)]
        with kernel_arithmetic(self._kernel_options):
            results = np.asarray(UntypedUfunc(self.py_func, signature, None)(*inputs))
        shape = np.broadcast_shapes(results.shape, getattr(call.outputs[0], "shape", ()))
        target = call.target(0, shape, results.dtype.name, zeroed=False)
        target.copy_to_device(np.broadcast_to(results, shape).astype(target.dtype), call.stream)
        return call.results()

    def _prepare(self, signature: ox.Signature) -> tuple[list[str], Mapping]:
        result = self._result_type(signature)
        dtypes = [typ.name for typ in (*signature.args, result) if isinstance(typ, ox._Scalar)]
        return dtypes, _Loop(self, ox.Signature(result, signature.args))


class InterpretedCudaGUFunc(Interpreted, CudaGUFunc):
    _compiled_class = CudaGUFunc

    def _run(self, mapping: Mapping, shape: Shape, operands: Sequence[Operand], stream: Stream) -> None:
        mapping.run(shape, operands, stream)

    def _only_reads(self, signature: ox.Signature, inputs: set[int]) -> bool:
        return only_reads(self, signature, inputs)

    def _prepare(self, signature: ox.Signature) -> tuple[list[str], Mapping]:
        dtypes = [_element(param).name for param in signature.args if not isinstance(param, ox.Callable)]
        return dtypes, _Loop(self, signature)
