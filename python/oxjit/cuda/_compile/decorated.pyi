"""What `cuda.jit` returns, as type checkers and editors see it: with the parameters of the function decorated."""

from collections.abc import Callable
from typing import Any, Generic, Protocol, TypeVar

from oxjit._dispatch.decorated import P, R
from oxjit.cuda._compile.kernel import CUDADispatcher

_Result_co = TypeVar("_Result_co", covariant=True)

class Kernel(CUDADispatcher, Generic[P, _Result_co]):
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> _Result_co: ...
    def __getitem__(self, configuration: Any) -> Callable[P, None]: ...  # type: ignore[override]

class KernelDecorator(Protocol):
    def __call__(self, function: Callable[P, R], /) -> Kernel[P, R]: ...
