"""Maturin's build backend, which first builds the one file of the package that is not an extension."""

from typing import Any

import export_runtime
import maturin
from maturin import *  # noqa: F403


def build_wheel(*args: Any, **kwargs: Any) -> str:
    export_runtime.build("--package=oxjit-export")
    return maturin.build_wheel(*args, **kwargs)


def build_editable(*args: Any, **kwargs: Any) -> str:
    export_runtime.build("--package=oxjit-export")
    return maturin.build_editable(*args, **kwargs)
