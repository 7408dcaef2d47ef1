"""Everything that the native module takes from Python by name, as `module` or `module:attribute`.

It reads this table when it loads, and imports a hook's module when it first needs the hook.
"""

HOOKS = {
    "config": "oxjit.config",
    "cache_settings": "oxjit.config:_cache_settings",
    # The front end's questions.
    "attribute": "oxjit._host:attribute",
    "declared_type": "oxjit._host:declared_type",
    "evaluate": "oxjit._host:evaluate",
    "has_method": "oxjit._host:has_method",
    "resolve": "oxjit._host:resolve",
    "vet_variable": "oxjit._host:vet",
    "language": "oxjit._language",
    "call_compiled": "oxjit._primitives:call_compiled",
    # Values on their way in and out.
    "simplify": "oxjit._host:simplify",
    "vet_subclass": "oxjit._host:vet_subclass",
    "read_only_view": "oxjit._host:read_only_view",
    "copy_array": "oxjit._copies:copy",
    "write_back_arrays": "oxjit._copies:write_back",
    "list_view": "oxjit._views:list_over",
    "call_with_constants": "oxjit._literally:call_with_constants",
    # Errors and warnings.
    "typing_error": "oxjit.errors:TypingError",
    "bad_argument": "oxjit._messages:bad_argument",
    "closest": "oxjit._messages:closest",
    "compile_error": "oxjit._messages:compile_error",
    "describe": "oxjit._messages:describe",
    "diagnostic": "oxjit._messages:diagnostic",
    "source_line": "oxjit._messages:source_line",
    "traceback": "oxjit._messages:traceback",
    "unknown_name": "oxjit._messages:unknown_name",
    "warn_of_slip": "oxjit._slips:warn_of_slip",
    "interpreter_fault": "oxjit._stages:InterpreterFault",
    "not_interpretable": "oxjit._stages:NotInterpretable",
    "cuda_errors": "oxjit.cuda._errors",
    "kernels_by_number": "oxjit.cuda._errors:kernels",
}
