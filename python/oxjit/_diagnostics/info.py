"""What `python -m oxjit --info` prints."""

from __future__ import annotations

import platform
import textwrap
from collections.abc import Callable
from pathlib import Path

import numpy as np

from oxjit import _native, config

_WIDTH, _MARGIN = 100, 10
_MIB = 1 << 20


def report(version: str, describe_gpus: Callable[[], str]) -> str:
    topics: dict[str, Callable[[], str]] = {
        "oxjit": lambda: f"{version}, on CPython {platform.python_version()} with NumPy {np.__version__}",
        "CPU": _processor,
        "Features": _features,
        "Threads": lambda: f"{config.NUM_THREADS}, of {config.NUMBA_DEFAULT_NUM_THREADS} processors available",
        "GPU": describe_gpus,
        "Cache": _cache,
    }
    lines = []
    for topic, describe in topics.items():
        try:
            text = describe()
        except (OSError, ValueError) as error:  # One bad setting must not hide the rest.
            text = f"unknown: {error}"
        lines.append(topic.ljust(_MARGIN) + text.replace("\n", "\n" + " " * _MARGIN))
    return "\n".join(lines)


def _processor() -> str:
    name, _, bits = _native.host_target()
    return f"{name} ({platform.machine()}), with {bits}-bit vectors"


def _features() -> str:
    present = [feature[1:] for feature in _native.host_target()[1].split(",") if feature.startswith("+")]
    return textwrap.fill(" ".join(present), _WIDTH - _MARGIN, break_on_hyphens=False) or "only the baseline"


def _cache() -> str:
    folder, megabytes = config._cache_settings()
    if megabytes == 0:
        return "off"
    found = _native.cache_folder(folder, megabytes)
    if found is None:
        return f"off: {folder or 'the cache folder'} cannot be made, or another user can write to it"
    path, limit = found
    used = sum(file.stat().st_size for file in Path(path).rglob("*") if file.is_file())
    return f"{path}, with {used / _MIB:.1f} of {limit / _MIB:.0f} MiB in use"
