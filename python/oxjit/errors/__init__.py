"""The errors and warnings that oxjit raises, under the names that Numba's users catch and filter."""

import enum as _enum


class _Fault(_enum.StrEnum):
    """What an error means to the compiler. `Fault` in `oxjit-ir` documents each."""

    MISMATCH = _enum.auto()
    OPERAND = _enum.auto()
    INTEGER = _enum.auto()
    OPERATOR = _enum.auto()
    FATAL = _enum.auto()
    UNSUPPORTED = _enum.auto()
    UNAVAILABLE = _enum.auto()
    NEEDS_CONSTANT = _enum.auto()
    NEEDS_LITERAL = _enum.auto()


class NumbaError(Exception):
    """The base of every error that the compiler raises."""


class TypingError(NumbaError):
    """A function cannot be compiled for these types. An overload raises it to say why it declines."""

    def __init__(
        self, msg: object = "", *, code: str | None = None, help: str | None = None, fault: _Fault = _Fault.MISMATCH
    ) -> None:
        super().__init__(msg)
        self._fault = fault
        self._code, self._message, self._help = code or "type-mismatch", str(msg), help
        self._around = f"error[{code}]: " if code else "", f"\n  = help: {help}" if help else ""

    def __str__(self) -> str:
        return super().__str__().join(self._around)


class InternalError(TypingError):
    """A fault in oxjit rather than in the program."""


class LoweringError(NumbaError):
    """For programs that catch it. oxjit reports every compile error as a `TypingError`."""


class UnsupportedError(NumbaError):
    """An overload raises it for something that it does not implement."""


class NumbaTypeError(TypingError):
    """An overload raises it for an argument of the wrong type."""


class NumbaValueError(TypingError):
    """An overload raises it for a constant with the wrong value."""


class NumbaNotImplementedError(TypingError):
    """An overload raises it for a case that it does not cover."""


class RequireLiteralValue(TypingError):
    """An overload raises it for an argument that must be a constant."""


class NumbaWarning(Warning):
    """The base of every warning that oxjit gives."""


class NumbaTypeSafetyWarning(NumbaWarning):
    """A conversion lost part of a value."""


class NumbaPerformanceWarning(NumbaWarning):
    """Code will run more slowly than it seems to ask for."""


class NumbaParallelSafetyWarning(NumbaWarning):
    """A parallel loop may not give the answer of a serial one."""


class NumbaInvalidConfigWarning(NumbaWarning):
    """An environment variable has a value that oxjit cannot use."""


class NumbaExperimentalFeatureWarning(NumbaWarning):
    """A feature may still change."""


class NumbaDeprecationWarning(NumbaWarning, DeprecationWarning):
    """A feature will be removed."""


class NumbaPendingDeprecationWarning(NumbaWarning, PendingDeprecationWarning):
    """A feature will be deprecated."""
