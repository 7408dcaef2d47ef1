"""`njit(target="cuda")`: a whole function whose arrays are on the device, and whose parallel loops are kernels."""

from __future__ import annotations

import inspect
from types import FunctionType
from typing import Any

from oxjit import _native
from oxjit._dispatch.dispatcher import Dispatcher
from oxjit._dispatch.target import Target
from oxjit._frontend.callees import Resolution
from oxjit.cuda._compile.targets import FOR_DEVICE, OffloadTarget
from oxjit.cuda._memory.transfers import OffloadStaging
from oxjit.cuda._runtime.devices import current
from oxjit.cuda._runtime.errors import from_the_users_line
from oxjit.cuda._runtime.streams import Stream
from oxjit.errors import TypingError, _Fault
from oxjit.types._typeof import TypeCode


class OffloadDispatcher(Dispatcher):
    """A function that is compiled for the types of its arguments, and for the device that they are on."""

    _target_class = OffloadTarget

    def __init__(self, py_func: FunctionType, targetoptions: dict[str, Any]) -> None:
        if inspect.isgeneratorfunction(py_func):
            raise TypeError(f'`{py_func.__name__}` is a generator, so it cannot have `target="cuda"`; return an array')
        super().__init__(py_func, targetoptions)
        #: By the arguments' types and their device.
        self._calls: dict[tuple[tuple[TypeCode, ...], _native.CudaDevice], _native.Compiled] = {}

    def __repr__(self) -> str:
        return f"OffloadDispatcher({self.py_func!r})"

    @from_the_users_line
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._run(_native.bind_arguments(self, args, kwargs))

    def _run(self, arguments: tuple[Any, ...], stream: Stream | None = None) -> Any:
        self._check_watches()
        self._check_copied_arrays()
        staging = OffloadStaging(self.py_func, arguments, stream)
        return staging.run(self, self._code_for(staging), waits=bool(self.targetoptions.get("debug")))

    def _version_for(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._compile_call(_native.bind_arguments(self, args, kwargs))

    def _compile_call(self, arguments: tuple[Any, ...], stream: Stream | None = None) -> _native.Compiled:
        return self._code_for(OffloadStaging(self.py_func, arguments, stream))

    def _code_for(self, staging: OffloadStaging) -> _native.Compiled:
        args, device = tuple(map(_native.type_code, staging.values)), staging.stream._device
        code = self._calls.get((args, device))
        if code is None:
            code = self._calls[args, device] = self._version_taking(args, OffloadTarget(device))
        return code

    def _target(self) -> Target:
        return OffloadTarget(current())

    def _resolve(self, args: list[TypeCode], keywords: list[tuple[str, TypeCode]]) -> Resolution:
        if not FOR_DEVICE.get():
            raise TypingError(
                f'`{self.__name__}` has `target="cuda"`, so only Python or another such function can call it',
                code="unsupported-call",
                fault=_Fault.UNSUPPORTED,
                help=f'give the caller `target="cuda"` too, or call `njit({self.__name__}.py_func)` to run it here',
            )
        return super()._resolve(args, keywords)

    def _forget_calls(self) -> None:
        self._calls = {}
        super()._forget_calls()
