"""`njit(target="cuda")`: a whole function whose arrays are on the device, and whose parallel loops are kernels."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from types import FunctionType
from typing import Any

from oxjit import _native
from oxjit._dispatcher import FOR_DEVICE, Code, Dispatcher, signature_codes
from oxjit.cuda import _errors
from oxjit.cuda._devices import current
from oxjit.cuda._streams import Stream
from oxjit.cuda._transfers import Call


class OffloadDispatcher(Dispatcher):
    """A function that is compiled for the types of its arguments, and for the device that they are on."""

    _is_offloaded = True

    def __init__(self, py_func: FunctionType, targetoptions: dict[str, Any]) -> None:
        if inspect.isgeneratorfunction(py_func):
            raise TypeError(f'`{py_func.__name__}` is a generator, so it cannot have `target="cuda"`; return an array')
        super().__init__(py_func, targetoptions)
        self._codes: dict[tuple[tuple[Code, ...], Code | None, _native.CudaDevice], _native.CompiledOffload] = {}
        self._calls: dict[tuple[tuple[Code, ...], _native.CudaDevice], _native.CompiledOffload] = {}

    def __repr__(self) -> str:
        return f"OffloadDispatcher({self.py_func!r})"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._run(_native.bind_arguments(self, args, kwargs))

    def _run(self, arguments: tuple[Any, ...], stream: Stream | None = None) -> Any:
        self._check_watches()
        self._check_copied_arrays()
        call = Call(self.py_func, arguments, stream)
        return call.run(self, self._code_for(call), waits=bool(self.targetoptions.get("debug")))

    def _version_for(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._compile_call(_native.bind_arguments(self, args, kwargs))

    def _compile_call(self, arguments: tuple[Any, ...], stream: Stream | None = None) -> _native.CompiledOffload:
        return self._code_for(Call(self.py_func, arguments, stream))

    def _code_for(self, call: Call) -> _native.CompiledOffload:
        args, device = tuple(map(_native.type_code, call.values)), call.stream._device
        code = self._calls.get((args, device))
        if code is None:
            signature = self._choose(args)
            params, result = signature_codes(signature) if signature else (args, None)
            code = self._calls[args, device] = self._code(params, result, device, declared=bool(signature))
        return code

    def _version(self, params: tuple[Code, ...], result: Code | None, declared: bool = False) -> Any:
        return self._code(params, result, current(), declared)

    def _code(
        self, params: tuple[Code, ...], result: Code | None, device: _native.CudaDevice, declared: bool
    ) -> _native.CompiledOffload:
        key = (params, result, device)
        if key not in self._codes:
            notes = [self._signature_note(params)] if declared and params else []
            compiled = self._codes.setdefault(key, self._compile_for(params, result, device, notes))
            self._compiled.setdefault((params, result), compiled)  # type: ignore[arg-type]
        return self._codes[key]

    def _compile_for(
        self, params: Sequence[Code], result: Code | None, device: _native.CudaDevice, notes: list[str]
    ) -> _native.CompiledOffload:
        callee = self._callee()
        outer = FOR_DEVICE.set(True)
        try:
            compiled, reads = _native.compile_offloaded(callee, list(params), result, notes, self._own_name, device)
        finally:
            FOR_DEVICE.reset(outer)
        if number := compiled.fault_number():
            _errors.kernels[number] = compiled
        self._adopt(compiled, reads, notes)
        if device.is_gpu:
            self._note_copied_arrays(compiled.constant_arrays())
        return compiled

    def _forget_calls(self) -> None:
        self._calls = {}

    def recompile(self) -> None:
        self._codes, self._calls = {}, {}
        super().recompile()
