"""`cuda.jit`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from types import FunctionType
from typing import Any

import numpy as np

from oxjit import _native, types
from oxjit._dispatch.base import mistake, signature_codes
from oxjit._ufuncs.interpreted.integers import as_declared, plain, widened
from oxjit.cuda._compile.interpreted import names
from oxjit.cuda._compile.interpreted.block import Block, positions, running
from oxjit.cuda._compile.interpreted.intrinsics import for_a_kernel
from oxjit.cuda._compile.interpreted.memory import on_the_host
from oxjit.cuda._compile.interpreted.tracing import end_at_the_users_line
from oxjit.cuda._compile.kernel import CUDADispatcher
from oxjit.cuda._memory.geometry import Phantom
from oxjit.cuda._memory.records import DeviceRecord
from oxjit.cuda._memory.staging import InOut, KernelStaging, rebuilt
from oxjit.cuda._runtime.errors import from_the_users_line
from oxjit.cuda._runtime.streams import resolve
from oxjit.types._typeof import TypeCode

#: Launching it checks a configuration and the arrays, and waits for other streams' work on them.
_EMPTY = CUDADispatcher(lambda: None, {})  # type: ignore[arg-type]


class InterpretedKernel(CUDADispatcher):
    """A kernel or a device function whose body the interpreter runs. Asking for its code still compiles it."""

    def __init__(self, py_func: FunctionType, targetoptions: dict[str, Any]) -> None:
        super().__init__(py_func, targetoptions)
        self._chosen: dict[tuple[TypeCode, ...], types.Signature | None] = {}
        names.prepare()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # An `njit` function may call a device function, and is now plain Python.
        if not self._is_device_function and running.thread is None:
            return super().__call__(*args, **kwargs)
        if not self._frozen:
            return self.py_func(*args, **kwargs)
        values, result = self._converted(_native.bind_arguments(self, args, kwargs))
        return as_declared(self._run(values), result)

    @from_the_users_line
    def __getitem__(self, configuration: Any) -> Any:
        launch = super().__getitem__(configuration)
        return launch if isinstance(launch, Launch) else Launch(self, launch)

    @from_the_users_line
    def configure(self, griddim: Any, blockdim: Any, stream: Any = 0, sharedmem: int = 0) -> Any:
        return Launch(self, super().configure(griddim, blockdim, stream, sharedmem))

    def _compile_declared(self, signature: types.Signature) -> None:
        if not self._is_device_function and signature.return_type not in (None, types.none):
            self._version(*signature_codes(signature))  # It words the error.

    def _converted(self, values: tuple[Any, ...]) -> tuple[tuple[Any, ...], types.Type | None]:
        """One value for each parameter, as the declared signature that fits them takes them, and its result."""
        if not self._frozen:
            return values, None
        codes = tuple(_native.type_code(plain(value)) for value in values)
        if codes not in self._chosen:
            self._chosen[codes] = self._choose(codes)
        signature = self._chosen[codes]
        assert signature is not None
        return tuple(map(as_declared, values, signature.args)), signature.return_type

    def _run(self, values: tuple[Any, ...]) -> Any:
        """`values` has the positional parameters, then those that are only named, then any tuple for `*args`."""
        code = self.py_func.__code__
        if len(values) == code.co_argcount:
            return self.py_func(*values)
        positional, fixed = code.co_argcount, code.co_argcount + code.co_kwonlyargcount
        named = dict(zip(code.co_varnames[positional:fixed], values[positional:], strict=False))
        return self.py_func(*values[:positional], *(values[fixed] if values[fixed:] else ()), **named)


@contextlib.contextmanager
def kernel_arithmetic(options: dict[str, Any]) -> Iterator[None]:
    """A kernel makes inf and nan in silence."""
    handling: Any = None if options.get("error_model") == "python" else "ignore"
    with np.errstate(divide=handling, invalid=handling):
        yield


class Launch:
    """A kernel with its grid and block. A call has finished when it returns."""

    def __init__(self, kernel: InterpretedKernel, native: _native.Launch) -> None:
        self.dispatcher = kernel
        self.griddim, self.blockdim = native.griddim, native.blockdim
        self.stream, self.sharedmem = native.stream, native.sharedmem

    @from_the_users_line
    def __call__(self, /, *args: Any, **kwargs: Any) -> None:
        kernel = self.dispatcher
        bound = _native.bind_arguments(kernel, args, kwargs)
        staging = _Staging(resolve(self.stream))
        staged = tuple(staging.arguments(kernel.py_func, bound))
        _EMPTY[self.griddim, self.blockdim, self.stream, self.sharedmem]._run([], staging.arrays)
        with on_the_host(staging.arrays, staging.stream) as view, kernel_arithmetic(kernel.targetoptions):

            def on_host(value: Any) -> Any:
                if not isinstance(value, Phantom):
                    return widened(value)
                array = for_a_kernel(view(value))
                return array[()] if isinstance(value, _Record) else array

            values, _ = kernel._converted(rebuilt(staged, on_host))
            with names.positions_of_threads():
                self._run_blocks(values)
        staging.finish()

    def _run_blocks(self, values: tuple[Any, ...]) -> None:
        kernel = self.dispatcher

        def body() -> None:
            if kernel._run(values) is not None:
                message = f"a kernel cannot return a value, but `{kernel.__name__}` does"
                raise mistake(kernel.py_func, message, "kernel-result", "for a helper, use `device=True`")

        try:
            for index in positions(self.griddim):
                Block(body, index, self.blockdim, self.griddim, self.sharedmem).run()
        except Exception as error:
            end_at_the_users_line(error)
            raise


class _Record(Phantom):
    """One record, as an array of no dimensions."""


class _Staging(KernelStaging):
    def _argument(self, value: Any) -> Any:
        mark, record = (type(value), value.value) if isinstance(value, InOut) else (InOut, value)
        if isinstance(record, np.void) and record.dtype.names:
            whole = record._on_device if isinstance(record, DeviceRecord) else np.asarray(record)
            return super()._argument(mark(whole)).view(_Record)
        return super()._argument(value)
