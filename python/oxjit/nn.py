"""Layers for neural networks, on the CPU and on GPUs."""

from __future__ import annotations

import math
import operator
from typing import Any, NamedTuple

import numpy as np

from oxjit import _native, config

__all__ = ["BatchNorm"]

_HostArray = np.ndarray[Any, Any]

# What PyTorch and Keras call a layer's attributes.
_OTHERS_NAMES = {"weight": "scale", "gamma": "scale", "beta": "bias", "epsilon": "eps"}


def _is_on_device(value: Any) -> bool:
    if isinstance(value, (np.ndarray, list, tuple)):
        return False
    from oxjit.cuda._memory.exchange import device_view

    return device_view(value, 0) is not None


def _as_host_array(value: Any, dtype: np.dtype[Any], name: str) -> _HostArray:
    if isinstance(value, np.ndarray) and hasattr(value, "mask"):
        raise TypeError(f"{name} cannot have a mask; pass `.filled(...)`")
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    array = np.asarray(array, dtype, order="C")
    return array if array.flags.aligned else array.copy()


class _Cpu:
    """Works on NumPy arrays."""

    device = None

    def take(self, value: Any, dtype: np.dtype[Any], name: str) -> Any:
        if _is_on_device(value):
            raise TypeError(f'{name} is on a device, and this layer is not; make the layer with device="cuda"')
        return _as_host_array(value, dtype, name)

    def send(self, array: _HostArray) -> Any:
        return array.copy()

    def adopt(self, address: int, owner: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        return _native.array_at(np.ndarray, address, shape, None, dtype, False, True, owner)


class _Cuda:
    """Works on the arrays of the device that was current when it was made, in that device's default stream."""

    def __init__(self) -> None:
        from oxjit.cuda._runtime.streams import resolve

        self._stream = resolve(0)
        self.device = self._stream._device

    def __reduce__(self) -> Any:
        return _Cuda, ()

    def take(self, value: Any, dtype: np.dtype[Any], name: str) -> Any:
        from oxjit.cuda._memory.arrays import _on_device

        array = _on_device(value, self._stream)
        if array is None:
            return self.send(_as_host_array(value, dtype, name))
        if array.dtype != dtype:
            raise TypeError(f"{name} is a device array of {array.dtype}, but the layer's dtype is {dtype}")
        return array if array.is_c_contiguous() and array._phantom.flags.aligned else array.copy()

    def send(self, array: _HostArray) -> Any:
        from oxjit.cuda._memory import pinning
        from oxjit.cuda._memory.arrays import upload

        sent = upload(array, self._stream)
        if pinning.holding(array):  # Only such memory is read after the copy has been queued.
            self._stream._synchronize()
        return sent

    def adopt(self, address: int, owner: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        from oxjit.cuda._memory.arrays import wrap
        from oxjit.cuda._memory.geometry import Phantom

        phantom = _native.array_at(Phantom, address, shape, None, dtype, False, True, owner)
        return wrap(phantom, owner if self.device.is_gpu else None, self._stream)


class _Vector:
    """A value for each feature. It stays on a device until it is asked for, and is sent back only if it has changed."""

    def __init__(self, values: Any) -> None:
        self._host = values if isinstance(values, np.ndarray) else None
        self._placed = None if self._host is not None else values
        self._placed_bytes = b""

    def __reduce__(self) -> Any:
        return _Vector, (self.on_host(),)

    def on_host(self) -> _HostArray:
        if self._host is None:
            self._host = np.asarray(self._placed)
            self._placed_bytes = self._host.tobytes()
        return self._host

    def placed(self, place: _Cpu | _Cuda) -> Any:
        """The present values, in an array that nothing will change."""
        if self._host is not None and (now := self._host.tobytes()) != self._placed_bytes:
            self._placed, self._placed_bytes = place.send(self._host), now
        return self._placed


class _Attribute:
    """A layer's vector as a NumPy array, which may be changed in place or replaced."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, layer: BatchNorm | None, owner: type | None = None) -> Any:
        return self if layer is None else layer._vectors[self._name].on_host()

    def __set__(self, layer: BatchNorm, value: Any) -> None:
        values = _as_host_array(value, layer.dtype, self._name)
        if values.shape != (layer.features,):
            raise ValueError(f"{self._name} must have shape ({layer.features},), not {values.shape}")
        # `layer.scale -= step` assigns the array to itself.
        if self._name not in layer._vectors or values is not layer._vectors[self._name]._host:
            layer._vectors[self._name] = _Vector(values.copy())


class _Saved(NamedTuple):
    """What a forward pass leaves for the backward one."""

    step: str
    x: Any
    scale: Any
    mean: Any
    inverse_deviation: Any


class BatchNorm:
    """Batch normalisation of inputs of shape (N, C) or (N, C, H, W), where C is `features`.

    `momentum` is the share of the running statistics that a training step keeps, and `eps` is added to each variance.
    The running variance is the biased one. `device` is "cpu" or "cuda"; on "cuda", a device array in gives a device
    array out.

    `scale`, `bias`, `running_mean`, `running_variance`, `scale_grad` and `bias_grad` are NumPy arrays of length C on
    either device. A call that raises changes none of them.
    """

    scale = _Attribute()
    bias = _Attribute()
    running_mean = _Attribute()
    running_variance = _Attribute()
    scale_grad = _Attribute()
    bias_grad = _Attribute()

    def __init__(
        self, features: int, momentum: float = 0.9, eps: float = 1e-6, dtype: Any = np.float32, device: str = "cpu"
    ) -> None:
        self._features, self._dtype, self._device = operator.index(features), np.dtype(dtype), device
        if self._features < 1:
            raise ValueError(f"features must be at least 1, not {features}")
        if self._dtype not in (np.float32, np.float64):
            raise TypeError(f"dtype must be float32 or float64, not {self._dtype}")
        if device not in ("cpu", "cuda"):
            raise ValueError(f'device must be "cpu" or "cuda", not {device!r}')
        self.momentum, self.eps = momentum, eps
        self._place = _Cuda() if device == "cuda" else _Cpu()
        self._vectors: dict[str, _Vector] = {}
        self._saved: _Saved | None = None
        self.scale = self.running_variance = np.ones(self._features)
        self.bias = self.running_mean = self.scale_grad = self.bias_grad = np.zeros(self._features)

    def __repr__(self) -> str:
        settings = f"momentum={self.momentum}, eps={self.eps}, dtype={self.dtype.name!r}, device={self.device!r}"
        return f"BatchNorm({self.features}, {settings})"

    def __setattr__(self, name: str, value: Any) -> None:
        if not (name.startswith("_") or hasattr(type(self), name)):
            import difflib

            settable = [*self._vectors, "momentum", "eps"] if "_vectors" in vars(self) else []
            close = difflib.get_close_matches(_OTHERS_NAMES.get(name, name), settable, 1, cutoff=0.8)
            # A subclass may have attributes of its own, but not one that looks like ours.
            if type(self) is BatchNorm or (close and name.startswith("running")):
                advice = f"did you mean `{close[0]}`?" if close else f"it has {', '.join(settable)}"
                raise AttributeError(f"BatchNorm has no attribute `{name}` to set; {advice}")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_vectors": dict(self._vectors), "_saved": None}

    @property
    def features(self) -> int:
        return self._features

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def device(self) -> str:
        return self._device

    @property
    def momentum(self) -> float:
        return self._momentum

    @momentum.setter
    def momentum(self, momentum: float) -> None:
        if not 0 <= momentum <= 1:
            raise ValueError(f"momentum must be between 0 and 1, not {momentum}")
        self._momentum = float(momentum)

    @property
    def eps(self) -> float:
        return self._eps

    @eps.setter
    def eps(self, eps: float) -> None:
        if not 0 <= eps < math.inf:
            raise ValueError(f"eps must be finite and not negative, not {eps}")
        self._eps = float(eps)

    def forward(self, x: Any, training: bool) -> Any:
        """Normalises `x`: in training with its own statistics, which update the running ones; else with those.

        The layer keeps a copy of `x` for `backward`.
        """
        step, batch = "train" if training else "infer", self._place.take(x, self.dtype, "x")
        names = "scale", "bias", "running_mean", "running_variance"
        vectors = [self._vectors[name].placed(self._place) for name in names]
        y, mean, inverse_deviation, *running = self._run(step, batch, *vectors)
        y = y if _is_on_device(x) else np.asarray(y)
        if np.may_share_memory(batch, x) if isinstance(batch, np.ndarray) else _is_on_device(x):
            batch = batch.copy()
        self._saved = _Saved(step, batch, vectors[0], mean, inverse_deviation)
        self._vectors.update(zip(names[2:], map(_Vector, running), strict=False))
        return y

    def backward(self, dy: Any) -> Any:
        """The gradient of the last forward pass's input, given that of its output.

        It replaces `scale_grad` and `bias_grad` with their sums over the batch.
        """
        if self._saved is None:
            raise RuntimeError("`backward` needs a forward pass before it")
        step, *saved = self._saved
        dx, scale_grad, bias_grad = self._run(f"{step} back", self._place.take(dy, self.dtype, "dy"), *saved)
        dx = dx if _is_on_device(dy) else np.asarray(dx)
        self._vectors.update(scale_grad=_Vector(scale_grad), bias_grad=_Vector(bias_grad))
        return dx

    def _run(self, step: str, batch: Any, *others: Any) -> list[Any]:
        if batch.ndim < 2 or batch.shape[1] != self.features:
            raise ValueError(f"the shape must be (N, {self.features}) or (N, {self.features}, ...), not {batch.shape}")
        config._start_threads()
        first, *rest = _native.batch_norm_step(step, [batch, *others], self._place.device, self.eps, self.momentum)
        vectors = [self._place.adopt(*made, (self.features,), self.dtype) for made in rest]
        return [self._place.adopt(*first, batch.shape, self.dtype), *vectors]
