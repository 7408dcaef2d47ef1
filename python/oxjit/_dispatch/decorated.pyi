"""What the decorators return, as type checkers and editors see it: with the parameters of the function decorated."""

from collections.abc import Callable, Sequence
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, Self, TypeAlias, TypeVar, overload

from oxjit import types
from oxjit._dispatch.dispatcher import Dispatcher

P = ParamSpec("P")
R = TypeVar("R")
_Rest = ParamSpec("_Rest")
_Result_co = TypeVar("_Result_co", covariant=True)

Signatures: TypeAlias = str | Sequence[Any] | types.Signature | types.Type | None

class Jitted(Dispatcher, Generic[P, _Result_co]):
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> _Result_co: ...
    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(
        self: Jitted[Concatenate[Any, _Rest], R], instance: object, owner: type | None = None
    ) -> Callable[_Rest, R]: ...

class JitDecorator(Protocol):
    def __call__(self, function: Callable[P, R], /) -> Jitted[P, R]: ...
