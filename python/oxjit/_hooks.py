"""What a layer needs from one above it, which it may not import. The package's root registers who provides each.

A provider's module is imported when its hook is first read. Where an object of the higher layer is already at hand, ask
that object instead, as the front end asks a `Callee`.
"""

from oxjit import _HOOKS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    #: The type for whatever a user may write for one, such as a string or a dtype.
    as_type: Callable[[Any], Any]
    #: What `from oxjit import *` gives.
    public_names: Sequence[str]

    #: Has installed packages register what they add.
    load_extensions: Callable[[], None]
    #: Has the library register what it has for an `index_key`.
    load_library: Callable[[str], None]
    #: Every `index_key` for which it has something.
    library_keys: Callable[[], Sequence[str]]

    # The classes that have the methods of values that the compiler builds in.
    dtype_methods: type
    instance_methods: type
    list_methods: type
    settings_methods: type
    string_methods: type

    # The structs as which values enter compiled code.
    buffer_struct: type
    dict_struct: type
    partial_struct: type
    pointer_struct: type
    record_array_struct: type
    record_struct: type
    set_struct: type
    text_array_struct: type
    time_array_struct: type
    time_struct: type
    typed_list_struct: type
    #: For the members of an enum class.
    struct_for_enum: Callable[[Any], Any]
    #: For the functions of a signature.
    struct_for_function: Callable[[Any], type]

    #: The body for a call of an enum class. It takes the class and the value.
    enum_member_with_value: Callable[[Any, Any], Any]
    #: Likewise for square brackets, and a name.
    enum_member_with_name: Callable[[Any, Any], Any]

    #: What stands for an object of ctypes or cffi, or None.
    simplify_foreign: Callable[[Any], Any]
    is_c_library: Callable[[Any], bool]
    #: The body for a function of a module that cffi has compiled.
    cffi_body: Callable[[Any], Callable[..., Any]]

    # By name, the compiled functions through which Python uses a hash table.
    dict_routine: Callable[[str], Any]
    set_routine: Callable[[str], Any]

    # The classes that the decorators make for `target="cuda"`.
    cuda_dispatcher: type
    cuda_gufunc: type
    cuda_ufunc: type


if not TYPE_CHECKING:  # A checker would otherwise accept any name.

    def __getattr__(name: str) -> object:
        if name not in _HOOKS:
            raise AttributeError(f"nothing provides the hook {name!r}")
        path, _, attribute = _HOOKS[name].partition(":")
        module = __import__(path, fromlist=["__name__"])
        provided = globals()[name] = getattr(module, attribute) if attribute else module
        return provided
