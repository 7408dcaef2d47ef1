"""Derivatives of compiled functions, under JAX's names.

Each transformation is a body that makes a closure. Compiled code runs the body, and Python compiles the closure.
"""

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from oxjit._dispatch.decorators import njit
from oxjit._frontend.callees import Callee, Resolution, call_of
from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import (
    allocate,
    constant,
    differentiation,
    float_leaves,
    gradient,
    held_constant,
    indices,
    refuse,
    tangent,
    with_rule,
)
from oxjit.errors import TypingError
from oxjit.lib._arguments import kind_of
from oxjit.lib._register import implements
from oxjit.lib._shapes import mapped, replaced, tuple_of

__all__ = "custom_vjp grad hessian jacfwd jacobian jvp stop_gradient value_and_grad vjp".split()

_Function = Callable[..., Any]
_Positions = int | tuple[int, ...]


def _positions(argnums: object, count: int) -> tuple[int, ...]:
    given = argnums if isinstance(argnums, tuple) else (argnums,)
    found = tuple(int(each) % count for each in given if isinstance(each, int | np.integer) and -count <= each < count)
    if len(set(found)) != len(given):
        message = f"`argnums` is {argnums}, but must be constant, distinct positions among {count} arguments"
        raise TypingError(message, code="argument-types", help="count the positional arguments from 0")
    return found


def _split(f, argnums, args):
    """The arguments that `argnums` picks, and `f` as a function of those."""
    positions = constant(_positions, argnums, len(args))
    variables = mapped(lambda position: args[position], positions)
    for variable in literal_unroll(variables):
        if len(float_leaves(variable)) == 0:
            refuse("a derivative is with respect to floats", "write `2.0` for `2`, or use `.astype(float)`", variable)

    def of_variables(variables):
        merged = args
        for k in literal_unroll(range(len(positions))):
            merged = replaced(merged, positions[k], variables[k])
        return f(*merged)

    return variables, of_variables


def _as_asked(each, argnums):
    return each if kind_of(argnums) == "tuple" else each[0]


def _paired(result, has_aux):
    if has_aux and (kind_of(result) != "tuple" or len(result) != 2):
        refuse("with `has_aux=True` the function returns a pair", "return `value, aux`", result)
    return result if has_aux else (result, None)


def _value_and_gradient(f, argnums, has_aux, args):
    variables, of_variables = _split(f, argnums, args)
    pair, slopes = gradient(lambda variables: _paired(of_variables(variables), has_aux), variables)
    return pair, _as_asked(slopes, argnums)


def _value_and_grad(f, argnums=0, has_aux=False):
    def value_and_grad(*args, **keywords):
        pair, slopes = _value_and_gradient(lambda *args: f(*args, **keywords), argnums, has_aux, args)
        return pair if has_aux else pair[0], slopes

    return value_and_grad


def _grad(f, argnums=0, has_aux=False):
    def grad(*args, **keywords):
        pair, slopes = _value_and_gradient(lambda *args: f(*args, **keywords), argnums, has_aux, args)
        return (slopes, pair[1]) if has_aux else slopes

    return grad


def _jvp(f, primals, tangents):
    if kind_of(primals) != "tuple" or kind_of(tangents) != "tuple":
        refuse("`jvp` takes a tuple of arguments and a tuple of tangents", "write `(x,)` for one")
    return tangent(lambda variables: f(*variables), primals, tangents)


def _value(f, variables):
    """`f(variables)`, on copies as when it is differentiated."""
    return gradient(lambda variables: (0.0, f(variables)), variables)[0][1]


def _inner_product(value, cotangent):
    values, weights, total = float_leaves(value), float_leaves(cotangent), 0.0
    if len(values) != len(weights):
        refuse("a cotangent has a float or an array for each one in the result", "match the result", cotangent)
    for k in literal_unroll(range(len(values))):
        if np.shape(values[k]) != np.shape(weights[k]):
            raise ValueError(f"a cotangent has shape {np.shape(weights[k])}, but must have {np.shape(values[k])}")
        total += float(np.sum((values[k] * np.conj(weights[k])).real))
    return total


def _pulled_back(f, primals, cotangent):
    return gradient(lambda variables: (_inner_product(f(*variables), cotangent), None), primals)[1]


def _value_and_copies(f, primals):
    copied = held_constant if differentiation() == "" else _value
    kept = copied(lambda each: each, primals)
    return _value(lambda variables: f(*variables), primals), kept


def _vjp(f, *primals):
    value, kept = _value_and_copies(f, primals)
    return value, lambda cotangent: _pulled_back(f, kept, cotangent)


def _real_array(value):
    if kind_of(value) not in ("scalar", "array") or np.asarray(value).dtype.kind != "f":
        refuse("a Jacobian is of one real float or array, with respect to others", "use `jvp` or `vjp`", value)
    return np.asarray(value)


def _number_if_0d(array):
    return array[()] if array.ndim == 0 else array


def _by_rows(f, variables):
    shape = _real_array(_value(f, variables)).shape
    blocks = mapped(lambda x: allocate((*shape, *np.shape(x)), _real_array(x).dtype, False), variables)
    for row in indices(shape):
        slopes = _row(f, variables, row)
        for k in literal_unroll(range(len(variables))):
            blocks[k][(*row, ...)] = slopes[k]
    return mapped(_number_if_0d, blocks)


def _row(f, variables, row):
    return gradient(lambda variables: (np.asarray(f(variables))[row], None), variables)[1]


def _number_or_array(array, like):
    return array if kind_of(like) == "array" else array[()]


def _by_columns(f, variables, position, value):
    x = _real_array(variables[position])
    block, direction = allocate((*value.shape, *x.shape), value.dtype, False), allocate(x.shape, x.dtype, True)
    still = mapped(lambda each: _number_or_array(np.zeros_like(_real_array(each)), each), variables)
    for column in indices(x.shape):
        direction[column] = 1
        seed = _number_or_array(direction, variables[position])
        block[(..., *column)] = tangent(f, variables, replaced(still, position, seed))[1]
        direction[column] = 0
    return _number_if_0d(block)


def _all_by_columns(f, variables):
    value = _real_array(_value(f, variables))
    return tuple_of(len(variables), lambda position: _by_columns(f, variables, position, value))


def _jacobian(f, argnums=0):
    def jacobian(*args, **keywords):
        variables, of_variables = _split(lambda *args: f(*args, **keywords), argnums, args)
        return _as_asked(_by_rows(of_variables, variables), argnums)

    return jacobian


def _jacfwd(f, argnums=0):
    def jacfwd(*args, **keywords):
        variables, of_variables = _split(lambda *args: f(*args, **keywords), argnums, args)
        return _as_asked(_all_by_columns(of_variables, variables), argnums)

    return jacfwd


def _hessian(f, argnums=0):
    def hessian(*args, **keywords):
        if kind_of(argnums) == "tuple":
            refuse("`hessian` takes one position in `argnums`", "nest `jacfwd` and `grad` for a mixed derivative")
        return _jacfwd(_grad(f, argnums), argnums)(*args, **keywords)

    return hessian


def _target_of(f: _Function) -> str:
    target: str = getattr(f, "targetoptions", {}).get("target", "cpu")
    return target


def _compiled(transformation: _Function, f: _Function, *options: object) -> _Function:
    if not callable(f):
        raise TypeError(f"a derivative is of a function, not of a {type(f).__name__}")
    constants = (tuple(option) if isinstance(option, list) else option for option in options)
    body = transformation(f, *constants)
    if code := getattr(getattr(f, "py_func", f), "__code__", None):
        # An error that belongs to no line points at the definition.
        body.__code__ = body.__code__.replace(co_filename=code.co_filename, co_firstlineno=code.co_firstlineno)
    if not isinstance(f, FunctionType | Callee):
        # The library's closures hold only constants. A user's may hold an instance, whose fields each call reads.
        body.__module__ = type(f).__module__
    compiled: _Function = njit(body, target=_target_of(f))
    return compiled


def grad(f: _Function, argnums: _Positions = 0, has_aux: bool = False) -> _Function:
    """The gradient of a function that returns a float, with respect to the arguments at `argnums`.

    With `has_aux`, `f` returns `value, aux`, and this gives `gradient, aux`.
    """
    return _compiled(_grad, f, argnums, has_aux)


def value_and_grad(f: _Function, argnums: _Positions = 0, has_aux: bool = False) -> _Function:
    """As `grad`, but it gives what `f` returns and then the gradient, from one run."""
    return _compiled(_value_and_grad, f, argnums, has_aux)


def jacobian(f: _Function, argnums: _Positions = 0) -> _Function:
    """All first derivatives, with the result's axes first. It takes a pass for each element of the result."""
    return _compiled(_jacobian, f, argnums)


def jacfwd(f: _Function, argnums: _Positions = 0) -> _Function:
    """As `jacobian`, but it takes a pass for each element of the argument."""
    return _compiled(_jacfwd, f, argnums)


def hessian(f: _Function, argnums: int = 0) -> _Function:
    """The array of second derivatives of a function that returns a float."""
    return _compiled(_hessian, f, argnums)


@functools.cache
def _for_target(body: _Function, target: str) -> _Function:
    compiled: _Function = njit(body, target=target)
    return compiled


def jvp(f: _Function, primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Any, Any]:
    """`f(*primals)`, and its derivative in the direction of `tangents`."""
    pair: tuple[Any, Any] = _for_target(_jvp, _target_of(f))(f, tuple(primals), tuple(tangents))
    return pair


def vjp(f: _Function, *primals: Any) -> tuple[Any, _Function]:
    """`f(*primals)`, and a function from a cotangent of that to one for each primal. Each call of it runs `f` again."""
    value, kept = _for_target(_value_and_copies, _target_of(f))(f, primals)
    return value, lambda cotangent: _for_target(_pulled_back, _target_of(f))(f, kept, cotangent)


def stop_gradient(x: Any) -> Any:
    """The same value, which a derivative takes to be constant."""
    return x


implements(grad)(_grad)
implements(value_and_grad)(_value_and_grad)
implements(jacobian)(_jacobian)
implements(jacfwd)(_jacfwd)
implements(hessian)(_hessian)
implements(jvp)(_jvp)
implements(vjp)(_vjp)
implements(stop_gradient)(lambda x: held_constant(lambda x: x, x) if differentiation() != "" else x)


class custom_vjp(Callee):  # noqa: N801
    """Decorates a function whose gradient is to come from the rule given to `defvjp`, and not from its body."""

    def __init__(self, f: _Function) -> None:
        self.__wrapped__, self.__doc__, self.__name__ = f, f.__doc__, f.__name__

        def without_defvjp(*args):
            if differentiation() != "":
                refuse("this `custom_vjp` has no rule yet", "call its `defvjp(forward, backward)` first")
            return f(*args)

        self._body: _Function = without_defvjp

    def defvjp(self, forward: _Function, backward: _Function) -> None:
        """`forward(*args)` gives `value, residuals`. `backward(residuals, cotangent)` gives one for each argument."""
        f = self.__wrapped__

        def with_defvjp(*args):
            if differentiation() == "":
                return f(*args)
            return with_rule(lambda args: _value_and_residuals(forward(*args)), backward, args)

        self._body = with_defvjp

    def __call__(self, *args: Any) -> Any:
        return self.__wrapped__(*args)

    def _resolve(self, args: list[Any], keywords: list[tuple[str, Any]]) -> Resolution:
        return call_of(self._body)


def _value_and_residuals(pair):
    if kind_of(pair) != "tuple" or len(pair) != 2:
        refuse("the forward function of a `custom_vjp` returns a pair", "return `value, residuals`", pair)
    return pair
