"""`cuda.jit`: kernels and device functions."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import TYPE_CHECKING, Any, overload

from oxjit import _native, config, types
from oxjit._dispatch.base import mistake, plain_function, signature_codes
from oxjit._dispatch.dispatcher import Dispatcher
from oxjit._dispatch.options import check_options
from oxjit._dispatch.target import Target
from oxjit.cuda._compile.targets import (
    DEVICE_FUNCTION,
    PORTABLE,
    Capability,
    KernelTarget,
    capability_of,
    launch_bounds,
)
from oxjit.cuda._memory.staging import KernelStaging
from oxjit.cuda._runtime.devices import current, is_available
from oxjit.cuda._runtime.errors import drop_own_frames, from_the_users_line
from oxjit.cuda._runtime.streams import resolve
from oxjit.types._signatures import is_signature, parse_all, spell
from oxjit.types._typeof import TypeCode, decode

if TYPE_CHECKING:
    from oxjit._dispatch.decorated import P, R, Signatures
    from oxjit.cuda._compile.decorated import Kernel, KernelDecorator


# A block of this size fits whatever registers a kernel needs.
_FORALL_THREADS = 256
# The last of these tune NVIDIA's compiler, and change no result.
_OWN_OPTIONS = ("device", "link", "extensions", "launch_bounds", "lineinfo", "lto", "max_registers", "opt")


@overload
def jit(func_or_sig: Signatures = None, device: bool = False, **options: Any) -> KernelDecorator: ...
@overload
def jit(func_or_sig: Callable[P, R], device: bool = False, **options: Any) -> Kernel[P, R]: ...
def jit(func_or_sig: Any = None, device: bool = False, **options: Any) -> Any:
    """Makes a kernel, which is launched with `kernel[grid, block](...)`, or a function for kernels to call.

    It is compiled at once for the given signatures, or else for the types of each launch.

    device: make a device function, which may return a value and cannot be launched.
    debug: check indices and divisors on a GPU too, and wait for each launch so that a failure is raised at the call.
    boundscheck: check indices on a GPU too, and raise at the next synchronisation.
    fastmath: True, or a set of flags; allows float arithmetic to be regrouped, and a GPU's approximate functions.
    launch_bounds, max_registers: limit a thread's registers, so that a block of that size can be launched.
    """
    options = checked_options("cuda.jit", {**options, "device": device})
    signatures = parse_all(func_or_sig) if is_signature(func_or_sig) else []

    def decorate(function: Any) -> CUDADispatcher:
        kernel = kernel_class()(plain_function("cuda.jit", function), dict(options))
        if signatures:
            kernel._declare(signatures)
        return kernel

    return decorate if signatures or func_or_sig is None else decorate(func_or_sig)


def kernel_class() -> type[CUDADispatcher]:
    if not config.DISABLE_JIT:
        return CUDADispatcher
    from oxjit.cuda._compile.interpreted.kernel import InterpretedKernel

    return InterpretedKernel


def checked_options(decorator: str, options: Mapping[str, Any]) -> dict[str, Any]:
    check_options(decorator, options, _OWN_OPTIONS)
    launch_bounds(options)
    for name in ("link", "extensions"):
        if options.get(name):
            raise NotImplementedError(
                f"`{decorator}` does not support `{name}`: kernels are compiled from Python alone"
            )
    for name in ("parallel", "forceobj"):
        if options.get(name):
            raise ValueError(f"`{name}` means nothing in a kernel, whose threads are those of its launch")
    return {"error_model": "python" if options.get("debug") else "numpy", **options}


class CUDADispatcher(Dispatcher):
    """A kernel or a device function, which is compiled for the types of its arguments."""

    _target_class = KernelTarget

    def __init__(self, py_func: FunctionType, targetoptions: dict[str, Any]) -> None:
        super().__init__(py_func, targetoptions)
        self._is_device_function = bool(targetoptions.get("device"))
        self._waits = bool(targetoptions.get("debug"))
        self.specializations: dict[tuple[TypeCode, ...], CUDADispatcher] = {}

    def __repr__(self) -> str:
        return f"CUDADispatcher({self.py_func!r})"

    @from_the_users_line
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self._require_kernel()
        raise ValueError(
            f"the kernel `{self.__name__}` was called without a launch configuration; "
            f"write `{self.__name__}[blocks, threads_per_block](...)`, or `{self.__name__}.forall(n)(...)`"
        )

    def _require_kernel(self) -> None:
        if self._is_device_function:
            raise TypeError(
                f"`{self.__name__}` is a device function, so only a kernel can call it; "
                f"`{self.__name__}.py_func` is the Python function"
            )

    def __getitem__(self, configuration: Any) -> _native.Launch:
        try:
            if type(configuration) is not tuple or not 2 <= len(configuration) <= 4:
                raise ValueError(
                    f"a launch configuration is `{self.__name__}[blocks, threads_per_block]`, which a stream and the "
                    f"bytes of dynamic shared memory may follow, not `[{configuration!r}]`"
                )
            if len(configuration) == 2 and not self._is_device_function:
                return _native.Launch(self, self._waits, *configuration)
            return self.configure(*configuration)
        except Exception as error:  # The decorator would cost every launch a call.
            drop_own_frames(error)
            raise

    @from_the_users_line
    def configure(self, griddim: Any, blockdim: Any, stream: Any = 0, sharedmem: int = 0) -> _native.Launch:
        """The same as `self[griddim, blockdim, stream, sharedmem]`."""
        self._require_kernel()
        if not 0 <= operator.index(sharedmem) < 2**63:
            raise ValueError(f"a block cannot have {sharedmem} bytes of dynamic shared memory")
        return _native.Launch(self, self._waits, griddim, blockdim, resolve(stream) if stream else None, sharedmem)

    @from_the_users_line
    def forall(self, ntasks: int, tpb: int = 0, stream: Any = 0, sharedmem: int = 0) -> Callable[..., None]:
        """The kernel with a one-dimensional grid of at least `ntasks` threads, `tpb` in each block."""
        if ntasks < 0:
            raise ValueError(f"`forall` cannot run a negative number of tasks: {ntasks}")
        threads = tpb or _FORALL_THREADS
        launch = self.configure(-(-ntasks // threads), threads, stream, sharedmem)
        return launch if ntasks else lambda *args, **kwargs: None

    def _stage(self, launch: _native.Launch, arguments: tuple[Any, ...]) -> None:
        """Launches with arguments other than our device arrays and numbers. The native launch calls this."""
        staging = KernelStaging(resolve(launch.stream))
        launch._run(staging.arguments(self.py_func, arguments), staging.arrays)
        staging.finish()

    def _code_for(self, args: tuple[TypeCode, ...], device: _native.CudaDevice) -> _native.Compiled:
        """The code for a launch with new types, or on a new device. The native launch calls this."""
        current()
        return self._version_taking(args, self._target_for(capability_of(device)))

    def _version_for(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._version_taking(self._types_of(_native.bind_arguments(self, args, kwargs)))

    def _types_of(self, args: tuple[Any, ...]) -> tuple[TypeCode, ...]:
        return tuple(map(_native.type_code, KernelStaging(resolve(0)).arguments(self.py_func, args)))

    def _target(self) -> Target:
        return DEVICE_FUNCTION if self._is_device_function else self._target_for(capability_of(current()))

    def _target_for(self, capability: Capability | None) -> Target:
        return KernelTarget(capability, self._is_device_function)

    def _version(
        self,
        params: tuple[TypeCode, ...],
        result: TypeCode | None,
        declared: bool = False,
        target: Target | None = None,
    ) -> Any:
        if self._is_device_function:
            return super()._version(params, result, declared, target)
        if result not in (None, types.none._code):
            raise mistake(
                self.py_func,
                f"a kernel cannot return a value, but its signature returns {spell(decode(result))}",
                "kernel-result",
                "declare the result as `void`; for a helper, use `device=True`",
            )
        return super()._version(params, None, declared, target)

    def recompile(self) -> None:
        self.specializations = {}
        super().recompile()

    @property
    def specialized(self) -> bool:
        """Whether it has one signature, and compiles no other."""
        return len(self._declared) == 1 and self._frozen

    def specialize(self, *args: Any) -> CUDADispatcher:
        """A kernel that is compiled now for the types of these arguments, and takes no others."""
        if self.specialized:
            raise RuntimeError(f"`{self.__name__}` is already specialized")
        codes = self._types_of(args)
        if codes not in self.specializations:
            kernel = type(self)(self.py_func, self.targetoptions)
            kernel._declare([types.Signature(None, map(decode, codes))])
            self.specializations[codes] = kernel
        return self.specializations[codes]

    def _each(self, signature: Any, capability: Capability | None, describe: Callable[[Any], Any]) -> Any:
        """Describes the code for one of `signatures`, or gives a dict for all."""
        versions = {tuple(map(decode, params)): (params, result) for params, result in self._versions()}
        target = self._target_for(capability)
        if signature is None:
            return {args: describe(self._version(*version, target=target)) for args, version in versions.items()}
        wanted = self._fitted(signature)
        return describe(self._version(*versions.get(wanted.args, (signature_codes(wanted)[0], None)), target=target))

    def inspect_asm(self, signature: Any = None) -> Any:
        """The PTX for a signature, or a dict for all that are compiled. It needs no GPU."""
        return self._each(signature, _ptx_capability(), _native.Compiled.assembly)

    def inspect_llvm(self, signature: Any = None) -> Any:
        """As `inspect_asm`, for the LLVM IR from which the PTX is made."""
        return self._each(signature, _ptx_capability(), _native.Compiled.llvm)

    def _resource(self, signature: Any, which: int) -> Any:
        device = current()
        found = self._each(signature, capability_of(device), lambda code: device.resources(code)[which])
        return next(iter(found.values())) if signature is None and self.specialized else found

    def get_regs_per_thread(self, signature: Any = None) -> Any:
        """The registers that a thread uses, or a dict by signature unless the kernel is specialized. 0 on the CPU."""
        return self._resource(signature, 0)

    def get_max_threads_per_block(self, signature: Any = None) -> Any:
        """As `get_regs_per_thread`, for the largest block."""
        return self._resource(signature, 1)

    def get_shared_mem_per_block(self, signature: Any = None) -> Any:
        """As `get_regs_per_thread`, for the bytes of static shared memory."""
        return self._resource(signature, 2)

    def get_local_mem_per_thread(self, signature: Any = None) -> Any:
        """As `get_regs_per_thread`, for the bytes of local memory."""
        return self._resource(signature, 3)

    def get_const_mem_size(self, signature: Any = None) -> Any:
        """As `get_regs_per_thread`, for the bytes of constant memory."""
        return self._resource(signature, 4)


def _ptx_capability() -> Capability:
    return current().compute_capability if is_available() else PORTABLE


def compile_ptx(
    pyfunc: Any, sig: Any, *, cc: Capability | None = None, abi: str = "numba", **options: Any
) -> tuple[str, types.Type]:
    """The PTX of a kernel or, with `device=True`, of a device function, and its result's type. It needs no GPU.

    `cc` is the compute capability, 7.5 by default. The other options are those of `cuda.jit`.
    """
    if abi != "numba" or options.pop("abi_info", None):
        raise NotImplementedError("`compile_ptx` has no C ABI, so its PTX cannot be linked into other CUDA code")
    function = plain_function("compile_ptx", pyfunc)
    dispatcher = CUDADispatcher(function, checked_options("compile_ptx", options))
    params, result = signature_codes(dispatcher._fitted(sig))
    major, minor = cc or PORTABLE
    compiled, _ = dispatcher._target_for((major, minor)).compile(dispatcher, params, result)
    return compiled.assembly(), decode(compiled.signature()[1])


def compile_ptx_for_current_device(pyfunc: Any, sig: Any, **options: Any) -> tuple[str, types.Type]:
    """`compile_ptx` for the compute capability of the current GPU."""
    return compile_ptx(pyfunc, sig, cc=_ptx_capability(), **options)


def compile(pyfunc: Any, sig: Any, *, output: str = "ptx", **options: Any) -> tuple[str, types.Type]:
    """`compile_ptx`, for a device function unless `device=False`."""
    if output != "ptx":
        raise NotImplementedError(f"`compile` gives PTX, not {output!r}: only NVIDIA's own compiler writes that")
    return compile_ptx(pyfunc, sig, **{"device": True, **options})


def compile_for_current_device(pyfunc: Any, sig: Any, **options: Any) -> tuple[str, types.Type]:
    """`compile` for the compute capability of the current GPU."""
    return compile(pyfunc, sig, cc=_ptx_capability(), **options)


def compile_all(pyfunc: Any, sig: Any, **options: Any) -> tuple[list[str], types.Type]:
    """`compile`, with the PTX in a list. It is the only item, as nothing is linked in."""
    ptx, result = compile(pyfunc, sig, **options)
    return [ptx], result
