"""Compilation ahead of time."""

from typing import Any, NoReturn

__all__ = ["CC"]


class CC:
    """`numba.pycc`'s compiler. A build script can declare its functions, and is told when it comes to build them."""

    def __init__(self, extension_name: str, source_module: Any = None) -> None:
        self.name = extension_name
        self.output_dir = self.output_file = self.target_cpu = ""
        self.verbose, self.use_nrt = False, True

    def export(self, exported_name: str, sig: Any) -> Any:
        return lambda function: function

    def compile(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(
            f"oxjit cannot compile ahead of time, so `numba.pycc` has not built the module `{self.name}`; "
            "decorate its functions with `njit`, whose code is cached on disk"
        )

    distutils_extension = compile
