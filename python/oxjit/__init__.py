"""oxjit compiles numerical Python to native code. It takes programs written for Numba, unchanged."""

import sys as _sys

__version__ = "0.1.0"

# The compiler reads bytecode, which every version of CPython changes.
if _sys.implementation.name != "cpython" or not (3, 11) <= _sys.version_info[:2] <= (3, 15):
    raise ImportError(
        f"oxjit {__version__} supports CPython 3.11 to 3.15, but this is {_sys.implementation.name} "
        f"{_sys.version_info[0]}.{_sys.version_info[1]}; use one of those versions, or look for a newer oxjit"
    )

# Names load on first use. `python -m oxjit` runs this file too, and must start neither NumPy nor the compiler.
_SUBMODULES = ("config", "cuda", "errors", "experimental", "extending", "gradients", "machine", "nn", "typed", "types")
_EXPORTS = {
    "_dispatch.decorators": "jit jit_module njit",
    "_dispatch.literally": "literally",
    "_frontend.contexts": "get_parallel_chunksize objmode parallel_chunksize set_parallel_chunksize",
    "_frontend.loops": "literal_unroll pndindex prange",
    "_frontend.threads": "get_num_threads get_thread_id set_num_threads threading_layer",
    "gradients": "custom_vjp grad hessian jacfwd jacobian jvp stop_gradient value_and_grad vjp",
    "_interop.cfunc": "cfunc",
    "_interop.low_level": "low_level_callable",
    "_interop.pointers": "carray farray",
    "_numba.switch": "replace_numba",
    "_ufuncs.gufunc": "guvectorize",
    "_ufuncs.stencil": "stencil",
    "_ufuncs.ufunc": "vectorize",
    "exporting": "export",
    "profiling": "profile",
    "types._classes": "deferred_type",
    "types._typeof": "from_dtype typeof",
    "errors": """
        InternalError LoweringError NumbaDeprecationWarning NumbaError NumbaExperimentalFeatureWarning
        NumbaInvalidConfigWarning NumbaNotImplementedError NumbaParallelSafetyWarning NumbaPendingDeprecationWarning
        NumbaPerformanceWarning NumbaTypeError NumbaTypeSafetyWarning NumbaValueError NumbaWarning TypingError
        UnsupportedError
    """,
    "types": """
        b1 bool bool_ boolean byte c8 c16 char complex64 complex128 double f4 f8 float16 float32 float64 i1 i2 i4 i8
        int8 int16 int32 int64 int_ intc intp long_ longlong none optional short size_t ssize_t u1 u2 u4 u8 uchar uint
        uint8 uint16 uint32 uint64 uintc uintp ulong ulonglong ushort void
    """,
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}

# A star import must hide neither the builtin `bool`, nor the `profile` that other profilers add to the builtins.
__all__ = [name for name in _HOMES if name not in ("bool", "profile")]

# The entry points, as `module` or `module:attribute`, through which a higher layer serves a lower one.
_HOOKS = {
    # What `_hooks.py` declares.
    "as_type": "oxjit.types._signatures:as_type",
    "public_names": "oxjit:__all__",
    "load_extensions": "oxjit._numba.switch:load_extensions",
    "load_library": "oxjit.lib._index:import_topics_of",
    "library_keys": "oxjit.lib._index:keys",
    "dtype_methods": "oxjit.lib.api.type_objects:DTypeMethods",
    "instance_methods": "oxjit.lib.builtins.instances:InstanceMethods",
    "settings_methods": "oxjit.lib.containers.settings:SettingsMethods",
    "list_methods": "oxjit.lib.containers.lists:ListMethods",
    "string_methods": "oxjit.lib.builtins.strings:StringMethods",
    "buffer_struct": "oxjit.lib.builtins.buffers:Buffer",
    "dict_struct": "oxjit.lib.containers.dicts:Dict",
    "partial_struct": "oxjit.lib.stdlib.functools:Partial",
    "pointer_struct": "oxjit._interop.pointers:Pointer",
    "record_array_struct": "oxjit.lib.numpy.dtypes.records:RecordArray",
    "record_struct": "oxjit.lib.numpy.dtypes.records:Record",
    "set_struct": "oxjit.lib.containers.sets:Set",
    "text_array_struct": "oxjit.lib.numpy.dtypes.texts:TextArray",
    "time_array_struct": "oxjit.lib.numpy.dtypes.times:TimeArray",
    "time_struct": "oxjit.lib.numpy.dtypes.times:Time",
    "typed_list_struct": "oxjit.lib.containers.typed_lists:TypedList",
    "struct_for_enum": "oxjit.lib.stdlib.enum:struct_for",
    "struct_for_function": "oxjit._interop.function_values:struct_for",
    "enum_member_with_value": "oxjit.lib.stdlib.enum:member_with_value",
    "enum_member_with_name": "oxjit.lib.stdlib.enum:member_with_name",
    "simplify_foreign": "oxjit._interop.foreign:simplified",
    "is_c_library": "oxjit._interop.foreign:is_c_library",
    "cffi_body": "oxjit._interop.foreign:caller_of",
    "dict_routine": "oxjit._interop.containers:dict_routine",
    "set_routine": "oxjit._interop.containers:set_routine",
    "cuda_dispatcher": "oxjit.cuda._compile.offload:OffloadDispatcher",
    "cuda_gufunc": "oxjit.cuda._compile.ufuncs:CudaGUFunc",
    "cuda_ufunc": "oxjit.cuda._compile.ufuncs:CudaUfunc",
    # What the native module declares, in `hooks.rs`. First, settings.
    "config": "oxjit.config",
    "cache_settings": "oxjit.config:_cache_settings",
    # The front end's questions.
    "attribute": "oxjit._frontend.host:attribute",
    "declared_type": "oxjit._frontend.host:declared_type",
    "evaluate": "oxjit._frontend.host:evaluate",
    "has_method": "oxjit._frontend.resolution:has_method",
    "resolve": "oxjit._frontend.resolution:resolve",
    "vet_variable": "oxjit._frontend.host:vet",
    "language": "oxjit._frontend.language",
    "call_compiled": "oxjit._frontend.primitives:call_compiled",
    # Values on their way in and out.
    "converted": "oxjit._frontend.host:converted",
    "simplify": "oxjit._frontend.host:simplify",
    "unreadable": "oxjit._frontend.instances:Unreadable",
    "describe_class": "oxjit._frontend.instances:describe_class",
    "vet_subclass": "oxjit._frontend.overrides:vet_subclass",
    "read_only_view": "oxjit._frontend.host:read_only_view",
    "copy_array": "oxjit._interop.copies:copy",
    "write_back_arrays": "oxjit._interop.copies:write_back",
    "list_view": "oxjit.typed._views:list_over",
    "call_with_constants": "oxjit._dispatch.literally:call_with_constants",
    # Errors and warnings.
    "typing_error": "oxjit.errors:TypingError",
    "bad_argument": "oxjit._diagnostics.messages:bad_argument",
    "closest": "oxjit.errors._suggestions:closest",
    "compile_error": "oxjit._diagnostics.messages:compile_error",
    "describe": "oxjit._diagnostics.messages:describe",
    "diagnostic": "oxjit._diagnostics.messages:diagnostic",
    "source_line": "oxjit._diagnostics.messages:source_line",
    "traceback": "oxjit._diagnostics.messages:traceback",
    "unknown_name": "oxjit._diagnostics.advice:unknown_name",
    "warn_of_slip": "oxjit._diagnostics.warnings:warn_of_slip",
    "interpreter_fault": "oxjit._dispatch.stages:InterpreterFault",
    "not_interpretable": "oxjit._dispatch.stages:NotInterpretable",
    "is_covering": "oxjit._diagnostics.coverage:is_covering",
    "coverage_mark": "oxjit._diagnostics.coverage:mark",
    "replay_lines": "oxjit._diagnostics.coverage:replay",
    "drop_own_frames": "oxjit.cuda._runtime.errors:drop_own_frames",
    "cuda_errors": "oxjit.cuda._runtime.errors",
    "kernels_by_number": "oxjit.cuda._runtime.errors:kernels",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES and name not in _SUBMODULES:
        raise AttributeError(f"module 'oxjit' has no attribute {name!r}")
    module = __import__(f"oxjit.{_HOMES.get(name, name)}", fromlist=["__name__"])
    value = globals()[name] = getattr(module, name) if name in _HOMES else module
    return value


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_SUBMODULES, "__version__"])
