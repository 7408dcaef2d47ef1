"""Warns of what the compiler found amiss in a program that it could compile."""

import sys
import warnings
from collections.abc import Sequence
from pathlib import PurePath

from oxjit._diagnostics.messages import Place, warning_at
from oxjit.errors import NumbaParallelSafetyWarning, NumbaWarning

_packages_warned_of: set[str] = set()


def warn_at_caller(message: str, category: type[Warning]) -> None:
    """Warns at the innermost frame outside oxjit."""
    frame, level = sys._getframe(1), 2
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith("oxjit."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def warn_of_slip(kind: str, text: str, trace: list[Place], notes: Sequence[str] = ()) -> None:
    """`kind` and `text` are those of a remark."""
    if kind == "element-as-array":
        help = "use `guvectorize`, or compute this from the whole array beforehand and pass it in"
        warn_at_caller(warning_at(trace, "element-as-array", text, help, notes[:1]), NumbaWarning)
    elif trace and (package := _installed_package(trace[0][0])):
        _warn_of_package(package)
    else:
        if kind == "race-tested":
            text += ", as a test in this call showed, so it ran in order"
        help = (
            "have each iteration store only to its own element, as in `out[i] = ...`; write `range` to keep the order; "
            "or pass `allow_races=True` if the race is meant"
        )
        message = warning_at(trace, "parallel-race", f"this parallel loop could race on threads: {text}", help)
        warn_at_caller(message, NumbaParallelSafetyWarning)


def _installed_package(file: str) -> str | None:
    parts = PurePath(file).parts
    following = [after for before, after in zip(parts, parts[1:], strict=False) if before.endswith("-packages")]
    return following[-1].removesuffix(".py") if following else None


def _warn_of_package(package: str) -> None:
    """Its user cannot change the code, and needs no more than the setting."""
    if package not in _packages_warned_of:
        _packages_warned_of.add(package)
        message = (
            f"warning[parallel-race]: a parallel loop in `{package}` could race, so it runs in order; "
            "set OXJIT_ALLOW_RACES=1 to keep such loops on threads"
        )
        warn_at_caller(message, NumbaParallelSafetyWarning)
