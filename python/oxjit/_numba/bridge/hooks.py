"""How the declarations reach what lies above them. Each loads on first use, so llvmlite is needed only then."""

import pkgutil
from typing import Any

_PROVIDERS = {
    "attributes": "reader writer",
    "boxing": "boxed unboxed",
    "emit.bodies": "boxer compiled_body constant_maker member_reader unboxer",
    "emit.forms": "form_of",
    "iteration": "methods_for",
}


def __getattr__(name: str) -> Any:
    for module, names in _PROVIDERS.items():
        if name in names.split():
            return pkgutil.resolve_name(f"oxjit._numba.bridge.{module}:{name}")
    raise AttributeError(name)
