"""How the library says what a body implements."""

from collections.abc import Callable
from typing import Any, TypeVar

from oxjit._registry import Receiver, Registration, register

_F = TypeVar("_F", bound=Callable[..., Any])


def implements(
    *targets: Any,
    method: str | tuple[str, ...] = (),
    attribute: str | tuple[str, ...] = (),
    on: Receiver = None,
    when: Callable[..., object] | None = None,
    priority: int = 0,
) -> Callable[[_F], _F]:
    """Makes the decorated body the implementation of these functions, and of methods and attributes of the types `on`.

    `when` limits it to the argument types that it accepts. It is given as many of them as it has parameters for.
    A target's bodies are tried from the highest `priority` down, and then in the order written, passing over any whose
    parameters do not fit the call. Bodies for one target in different modules must have different priorities.
    After adding a target, run `tools/library_index.py`.
    """

    def decorate(body: _F) -> _F:
        registration = Registration(body, True, on, when, priority=priority)
        for target in targets:
            register(target, registration)
        for kind, names in (("method", method), ("attribute", attribute)):
            for name in (names,) if isinstance(names, str) else names:
                register((kind, name), registration)
        return body

    return decorate
