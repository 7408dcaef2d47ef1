"""How the library says what a body implements."""

from collections.abc import Callable
from typing import Any, TypeVar

from oxjit._frontend.registry import Receiver, Registration, register

_F = TypeVar("_F", bound=Callable[..., Any])


def implements(
    *targets: Any,
    method: str = "",
    attribute: str = "",
    on: Receiver = None,
    when: Callable[..., object] | None = None,
    priority: int = 0,
) -> Callable[[_F], _F]:
    """Makes the decorated body the implementation of these functions, and of a method or attribute of the types `on`.

    `when` limits it to the argument types that it accepts. It is given as many of them as it has parameters for.
    A target's bodies are tried from the highest `priority` down, and then in the order written, passing over any whose
    parameters do not fit the call. Bodies for one target in different modules must have different priorities.

    The index finds a topic by reading its source. So call this, or a wrapper whose name starts with `implements`, at
    the top level. Put `method` and `attribute` before the other keywords. Spell out each target by its own `__name__`,
    from its module: `np.linalg.norm`, `math.sqrt`, `sum`. A test compares what is read with what is registered.
    """

    def decorate(body: _F) -> _F:
        registration = Registration(body, True, on, when, priority=priority)
        for target in targets:
            register(target, registration)
        for kind, name in (("method", method), ("attribute", attribute)):
            if name:
                register((kind, name), registration)
        return body

    return decorate
