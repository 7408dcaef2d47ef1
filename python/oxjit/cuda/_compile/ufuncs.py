"""`vectorize` and `guvectorize` with `target="cuda"`."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from oxjit import types as ox
from oxjit._dispatch.base import mistake, signature_codes
from oxjit._ufuncs.array_ufunc import as_outputs
from oxjit._ufuncs.elements import PYTHON_NUMBERS, with_functions
from oxjit._ufuncs.gufunc import GUFunc
from oxjit._ufuncs.gufunc_calls import signature_for
from oxjit._ufuncs.gufunc_operands import StandIns, is_usable
from oxjit._ufuncs.ufunc import Ufunc
from oxjit._ufuncs.universal import UniversalFunction
from oxjit.cuda._compile.mapping import Mapping, Operand, convert
from oxjit.cuda._compile.reduce import Reduce
from oxjit.cuda._compile.slices import Slices
from oxjit.cuda._compile.targets import DEVICE_FUNCTION, KernelTarget
from oxjit.cuda._memory.arrays import DeviceNDArray, allocate
from oxjit.cuda._memory.exchange import device_view
from oxjit.cuda._memory.geometry import Plan, Shape
from oxjit.cuda._memory.staging import KernelStaging
from oxjit.cuda._runtime.errors import from_the_users_line
from oxjit.cuda._runtime.streams import Stream, resolve
from oxjit.errors import TypingError
from oxjit.types._signatures import parameter_names
from oxjit.types._typeof import dtype_name


def _weak(value: Any) -> Any:
    return value.item() if isinstance(value, np.number) else value


def _as_scalar(value: Any, dtype: Any) -> Any:
    """A Python int must fit. NumPy 1.26 would wrap it."""
    if type(value) is int and np.dtype(dtype).kind in "iu" and not np.iinfo(dtype).min <= value <= np.iinfo(dtype).max:
        raise OverflowError(f"Python integer {value} out of bounds for {np.dtype(dtype)}")
    return np.dtype(dtype).type(value)


class _Call:
    """The operands of one call, as device arrays, host arrays, numbers and functions."""

    def __init__(self, ufunc: UniversalFunction, args: tuple[Any, ...], out: Any, stream: Any) -> None:
        ufunc._kernel._check_watches()
        ufunc._split(args)
        given = as_outputs(out)
        if given and (len(args) > ufunc.nin or len(given) != ufunc.nout):
            raise TypeError(f"`{ufunc.__name__}` takes its {ufunc.nout} outputs once: by position, or as `out`")
        self.ufunc, self.asked_stream = ufunc, stream
        self.given = [*args[ufunc.nin :], *given, *[None] * ufunc.nout][: ufunc.nout]
        self.inputs: list[Any] = [self._operand(value) for value in args[: ufunc.nin]]
        self.outputs: list[Any] = [None if value is None else self._output(value) for value in self.given]
        present = [each for each in (*self.inputs, *self.outputs) if isinstance(each, DeviceNDArray)]
        self.stays_on_device = bool(present)
        self.stream = resolve(stream, present[0]._stream if present else None)
        self.staging = KernelStaging(self.stream)
        #: Results that are computed in one array and belong in another.
        self._detours: list[tuple[DeviceNDArray, DeviceNDArray]] = []

    def _operand(self, value: Any) -> Any:
        if type(value) in PYTHON_NUMBERS or isinstance(value, np.generic) or callable(value):
            return value
        view = None if type(value) is np.ndarray else device_view(value, self.asked_stream)
        return np.asarray(value) if view is None else view

    def _output(self, value: Any) -> Any:
        array = self._operand(value)
        if not isinstance(array, DeviceNDArray) and not isinstance(value, np.ndarray):
            raise TypeError(f"an output of `{self.ufunc.__name__}` must be an array, not {type(value).__name__}")
        if not getattr(array, "_phantom", array).flags.writeable:
            raise ValueError(f"an output of `{self.ufunc.__name__}` is read-only")
        return array

    def type_of(self, position: int, value: Any) -> ox.Type:
        """An array's type, for the choice of a loop. A Python number is weak, as in NumPy."""
        sample = np.empty(0, value.dtype) if isinstance(value, DeviceNDArray) else value
        return self.ufunc._operand_type(position, sample)

    def on_device(self, value: Any, written: bool = False) -> DeviceNDArray:
        if isinstance(value, DeviceNDArray):
            return value
        host = np.asarray(value)
        return self.staging.host(host if host.dtype.isnative else host.astype(host.dtype.name), True, written)

    def separate(self, position: int, elementwise: bool) -> Any:
        """An input, copied if storing an output could change it before it is read."""
        value = self.inputs[position]
        mine = getattr(value, "_phantom", value)
        for output in self.outputs:
            theirs: Any = getattr(output, "_phantom", output)
            if output is not None and isinstance(mine, np.ndarray) and np.may_share_memory(mine, theirs):
                if not (elementwise and (mine is theirs or mine.__array_interface__ == theirs.__array_interface__)):
                    return value.copy(stream=self.stream) if isinstance(value, DeviceNDArray) else value.copy()
        # Another object for the same elements, so that an output which is this very array is staged by itself.
        return value.view() if isinstance(value, np.ndarray) else value

    def target(self, number: int, shape: Shape, dtype: str, zeroed: bool) -> DeviceNDArray:
        """The device array in which the kernel is to store an output. With `zeroed`, it may leave some unwritten."""
        output = self.outputs[number]
        if output is None:
            if not (self.stays_on_device or self.stream._device.is_gpu):
                output = (np.zeros if zeroed else np.empty)(shape, dtype)
            else:
                output = allocate(Plan(shape, dtype), self.stream)
                if zeroed:
                    output._zero(self.stream)
            self.outputs[number] = output
        elif output.shape != shape:
            raise ValueError(f"`{self.ufunc.__name__}` gives an output of shape {shape}, not {output.shape}")
        elif output.dtype != dtype and not np.can_cast(dtype, output.dtype, "same_kind"):
            raise TypeError(f"`{self.ufunc.__name__}` gives {dtype}, which an output of {output.dtype} cannot hold")
        array = output if isinstance(output, DeviceNDArray) else self.staging.host(output, zeroed, True)
        if array.dtype == dtype or not zeroed:
            return array
        self._detours.append((array, self.converted(array, dtype)))
        return self._detours[-1][1]

    def converted(self, array: DeviceNDArray, dtype: str) -> DeviceNDArray:
        if array.dtype == dtype:
            return array
        copy = allocate(Plan(array.shape, dtype), self.stream)
        convert(copy, array, self.stream)
        return copy

    def results(self) -> Any:
        for output, computed in self._detours:
            convert(output, computed, self.stream)
        self.staging.finish()
        results: list[Any] = []
        for given, output in zip(self.given, self.outputs, strict=True):
            if given is None and not self.stays_on_device:
                host = np.asarray(output)
                results.append(host[()] if host.ndim == 0 else host)
            else:
                results.append(output if given is None else given)
        return None if not results else results[0] if len(results) == 1 else tuple(results)


def _overlap(a: Any, b: Any) -> bool:
    return np.may_share_memory(getattr(a, "_phantom", a), getattr(b, "_phantom", b))


def _shape(value: Any) -> Shape:
    return () if callable(value) else getattr(value, "shape", ())


def _broadcast(shapes: list[Shape]) -> Shape:
    distinct = set(shapes) - {()}
    return distinct.pop() if len(distinct) == 1 else np.broadcast_shapes(*shapes)


def _kind(value: Any) -> Any:
    if callable(value):
        return value
    # Python's `int` and NumPy's `int64` choose different loops, but their dtypes compare equal.
    return (
        (value.dtype,) if hasattr(value, "dtype") else (type(value), type(value) is int and -(2**63) <= value < 2**63)
    )


def _element(typ: Any) -> Any:
    return ox._SCALARS.get(getattr(typ, "dtype", typ).name, typ) if not isinstance(typ, ox.Callable) else typ


class _OnDevice(UniversalFunction):
    """Its loops are kernels, which are compiled on first use: no device is needed until then."""

    _target_class = KernelTarget

    def _compile_loop(self, signature: ox.Signature) -> tuple[Any, list[str]]:
        dtypes, mapping = self._prepare(signature)
        return (dtypes, mapping), dtypes

    def _chosen(self, call: _Call) -> tuple[ox.Signature, list[str], Mapping]:
        """The signature and the loop for a call. They depend only on its dtypes and its functions."""
        key = tuple(map(_kind, (*call.inputs, *call.outputs)))
        known: dict[Any, Any] = self._ufuncs
        if key not in known:
            signature = self._signature_for(call)
            for position, output in enumerate(call.outputs, self.nin):
                if output is not None and dtype_name(output.dtype) is None:
                    raise TypeError(f"`{self.__name__}` cannot store in argument {position}, of dtype {output.dtype}")
            known[key] = (signature, *self._loop(signature))
        return known[key]

    def _signature_for(self, call: _Call) -> ox.Signature:
        raise NotImplementedError

    def _signature_for_call(self, args: tuple[Any, ...]) -> ox.Signature:
        return self._signature_for(_Call(self, args, None, 0))

    def _compile_kernel(self, signature: ox.Signature) -> Any:
        return DEVICE_FUNCTION.compile(self._kernel, *signature_codes(signature))[0]

    def _prepare(self, signature: ox.Signature) -> tuple[list[str], Mapping]:
        """The dtypes of the operands that are not functions, and the kernels."""
        raise NotImplementedError

    def _functions_fit(self, call: _Call) -> None:
        self._filled(tuple((at, value) for at, value in enumerate(call.inputs) if callable(value)))

    def _make(self, *args: Any, **details: Any) -> np.ufunc:
        raise NotImplementedError(f"`{self.__name__}` has target='cuda', so it has no NumPy ufunc, nor its methods")

    @property
    def ufunc(self) -> Any:
        raise AttributeError(f"`{self.__name__}` has target='cuda', so it has no NumPy ufunc")


class CudaUfunc(_OnDevice, Ufunc):
    """An elementwise function that runs on the device. It gives a device array if it is given one."""

    @staticmethod
    def _interpreted() -> type:
        from oxjit.cuda._compile.interpreted.ufuncs import InterpretedCudaUfunc

        return InterpretedCudaUfunc

    @from_the_users_line
    def __call__(self, *args: Any, out: Any = None, stream: Any = 0) -> Any:
        call = _Call(self, args, out, stream)
        signature, dtypes, mapping = self._chosen(call)
        shape = _broadcast([*map(_shape, [*call.inputs, *call.outputs])])
        operands = []
        for position, param in enumerate(signature.args):
            value = call.separate(position, elementwise=True)
            if isinstance(value, (np.ndarray, DeviceNDArray)):
                value = call.on_device(value)
            elif not callable(value):
                value = _as_scalar(value, param.name)
            operands.append(Operand(value))
        mapping.run(shape, [*operands, Operand(call.target(0, shape, dtypes[-1], zeroed=False))], call.stream)
        return call.results()

    def _signature_for(self, call: _Call) -> ox.Signature:
        given = [call.type_of(*each) for each in enumerate(call.inputs)]
        if self._frozen:
            self._functions_fit(call)
            try:
                return with_functions(self._select(given), given)
            except TypingError as error:
                raise TypeError(str(error)) from None
        params = list(map(_element, given))
        return next((each for each in self._declared if list(each.args) == params), ox.Signature(None, params))

    def _prepare(self, signature: ox.Signature) -> tuple[list[str], Mapping]:
        notes, result = self._notes(signature), signature.return_type
        # This gives the CPU's warnings. An error is left to the kernel's own compilation.
        with contextlib.suppress(TypingError):
            typed = self._type_kernel(signature.args, elementwise=True)[0]
            self._kernel._adopt(typed, [], notes)
            result = result or ox._SCALARS[typed.result]
        if result is None:
            typed, _ = DEVICE_FUNCTION.compile(self._kernel, signature_codes(signature)[0], None, notes)
            code = typed.signature()[1]
            if code[0] != "scalar":
                raise mistake(self.py_func, f"`{self.__name__}` must return a number", "kernel-result", self._advice())
            result = ox._SCALARS[code[1]]
        dtypes = [typ.name for typ in (*signature.args, result) if isinstance(typ, ox._Scalar)]
        return dtypes, Mapping(self._dispatcher_for(ox.Signature(result, signature.args)), True, notes, self._kernel)

    def _fold(self, *args: Any, **kwargs: Any) -> Any:
        return self._make()

    def reduce(self, array: Any, /, stream: Any = 0) -> Any:
        """Folds a one-dimensional array on the device. The function must be associative and commutative."""
        self._require_binary("reduce")
        call = _Call(self, (array, array), None, stream)
        if len(_shape(call.inputs[0])) != 1:
            raise TypeError(f"with target='cuda', `reduce` takes one dimension, not the shape {_shape(call.inputs[0])}")
        if call.inputs[0].size == 0 and self.identity is None:
            raise ValueError(f"`{self.__name__}` has no identity, so it cannot reduce an empty array")
        _, dtypes, mapping = self._chosen(call)
        if mapping not in self._ufuncs:
            self._ufuncs[mapping] = Reduce(mapping._function)  # type: ignore[assignment]
        values = call.converted(call.on_device(call.inputs[0]), np.result_type(*dtypes).name)
        return self._ufuncs[mapping](values, init=None if values.size else self.identity, stream=call.stream)


class CudaGUFunc(_OnDevice, GUFunc):
    """A function of sub-arrays that runs on the device. It gives device arrays if it is given one."""

    @staticmethod
    def _interpreted() -> type:
        from oxjit.cuda._compile.interpreted.ufuncs import InterpretedCudaGUFunc

        return InterpretedCudaGUFunc

    @cached_property
    def _slices(self) -> Slices:
        return Slices(self._kernel)

    def recompile(self) -> None:
        vars(self).pop("_slices", None)
        super().recompile()

    @from_the_users_line
    def __call__(self, *args: Any, out: Any = None, stream: Any = 0) -> Any:
        call = _Call(self, args, out, stream)
        signature, _, mapping = self._chosen(call)
        outer, extents = self._dimensions([*call.inputs, *call.outputs])
        changed = self._changed_inputs(signature)
        stand_ins = self._stand_ins(call, args, signature)
        operands = []
        for position, (param, core) in enumerate(zip(signature.args, self._layout.operands, strict=True)):
            if isinstance(param, ox.Callable):
                operands.append(Operand(call.inputs[position]))
                continue
            dtype = _element(param).name
            if position >= self.nin:
                shape = (*outer, *(extents[name] for name in core))
                array = call.target(position - self.nin, shape, dtype, zeroed=True)
            elif position in changed:
                value = call.inputs[position]
                is_array = isinstance(value, (np.ndarray, DeviceNDArray))
                array = call.on_device(value if is_array else np.array(value, dtype), written=True)
            else:
                value = call.separate(position, elementwise=False)
                if not isinstance(value, (np.ndarray, DeviceNDArray)):
                    value = _as_scalar(_weak(value), dtype)
                if not isinstance(param, ox.Array):
                    operands.append(
                        Operand(value if isinstance(value, np.generic) else call.on_device(value), 0, dtype)
                    )
                    continue
                array = call.converted(call.on_device(value), dtype)
            array = array if core else array[..., None]
            if param.layout != "A" and position < self.nin and position not in changed:  # type: ignore[attr-defined]
                array = array if array.is_c_contiguous() else array.copy(stream=call.stream)
            operands.append(Operand(array, max(len(core), 1)))
        self._run(mapping, outer, operands, call.stream)
        results = call.results()
        stand_ins.store_back()
        return results

    def _run(self, mapping: Mapping, shape: Shape, operands: Sequence[Operand], stream: Stream) -> None:
        if not self._slices.run(shape, operands, stream):
            mapping.run(shape, operands, stream)

    def _stand_ins(self, call: _Call, args: tuple[Any, ...], signature: ox.Signature) -> StandIns:
        """Puts a host copy in the place of each operand for which a device's copy would lose a store or an element."""
        stand_ins = StandIns(self.__name__)
        changed = {at: call.inputs[at] for at in self._changed_inputs(signature)}
        changed = {at: value for at, value in changed.items() if isinstance(value, (np.ndarray, DeviceNDArray))}
        for at, value in changed.items():
            dtype = np.dtype(_element(signature.args[at]).name)
            if isinstance(args[at], tuple):
                call.inputs[at] = value.astype(dtype)
            elif isinstance(args[at], list) or not is_usable(value, dtype):
                given = args[at] if isinstance(args[at], list) else value
                call.inputs[at] = stand_ins.for_input(parameter_names(self.py_func)[at], given, dtype)
        for number, output in enumerate(call.outputs):
            dtype = np.dtype(_element(signature.args[self.nin + number]).name)
            if output is None or not np.can_cast(dtype, output.dtype, "same_kind"):
                continue
            if not np.can_cast(output.dtype, dtype) or any(_overlap(output, value) for value in changed.values()):
                call.outputs[number] = stand_ins.for_output(output, dtype)
        return stand_ins

    def _signature_for(self, call: _Call) -> ox.Signature:
        given = [call.type_of(*each) for each in enumerate(call.inputs)]
        if self._frozen:
            self._functions_fit(call)
            outputs = [] if any(each is None for each in call.outputs) else call.outputs
            # A loop for exactly the outputs' dtypes is best, but results can be converted.
            exact = [*given, *(call.type_of(*each) for each in enumerate(outputs, self.nin))]
            # At worst a NumPy number is narrowed, as a Python one is.
            weak = [call.type_of(at, _weak(value)) for at, value in enumerate(call.inputs)]
            for known in (exact, given, weak):
                try:
                    return with_functions(signature_for(self, known), given)
                except TypingError as error:
                    refusal = str(error)
            raise TypeError(refusal)
        if missing := tuple(self.nin + at for at, output in enumerate(call.outputs) if output is None):
            self._inferred((), missing)
        given += [call.type_of(*each) for each in enumerate(call.outputs, self.nin)]
        return self._signature_of(list(map(_element, given)))

    def _dimensions(self, operands: list[Any]) -> tuple[Shape, dict[str, int]]:
        """The shape that the operands broadcast to, and the extent of each core dimension."""
        names, outer = parameter_names(self.py_func), []
        extents = {name: int(name) for core in self._layout.operands for name in core if name.isdigit()}
        for operand, value, core in zip(names, operands, self._layout.operands, strict=True):
            if value is None:
                continue
            shape = _shape(value)
            if len(shape) < len(core):
                raise ValueError(
                    f"`{operand}` has the shape {shape}, but the layout {self.signature} of `{self.__name__}` "
                    f"gives it {len(core)} core dimensions"
                )
            outer.append(shape[: len(shape) - len(core)])
            for name, extent in zip(core, shape[len(outer[-1]) :], strict=True):
                if extents.setdefault(name, extent) != extent:
                    raise ValueError(
                        f"`{operand}` has a mismatch in the core dimension {name} of {self.signature}: "
                        f"{extent} where {extents[name]} is needed"
                    )
        for operand, core in zip(names, self._layout.operands, strict=True):
            for name in set(core).difference(extents):
                raise ValueError(f"no input gives the dimension {name} of `{operand}`, so it must be passed")
        return _broadcast(outer), extents

    def _prepare(self, signature: ox.Signature) -> tuple[list[str], Mapping]:
        dtypes = [_element(param).name for param in signature.args if not isinstance(param, ox.Callable)]
        return dtypes, Mapping(self._kernel, False, self._notes(signature), self._kernel)
