"""Batch normalisation, as a layer for neural networks on the CPU and on GPUs."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from oxjit._frontend.instances import Unreadable, plain_class
from oxjit._frontend.primitives import constant, refuse
from oxjit.lib._register import implements
from oxjit.nn import _arithmetic, _compiled, _places, _state_dicts

__all__ = ["BatchNorm"]

# Pickles without a version name these.
_Cpu, _Cuda, _Vector = _places.Cpu, _places.Cuda, _places.Vector

_PICKLE_VERSION = 1
_PARAMETERS = "scale", "bias"
_STATISTICS = "running_mean", "running_variance"
_VECTORS = *_PARAMETERS, *_STATISTICS, "scale_grad", "bias_grad"
_SETTINGS = "features", "momentum", "eps", "dtype", "device", "unbiased"
_FIELDS = "_features _dtype _device _words _held _scale _bias _running_mean _running_variance".split()
# What PyTorch and Keras call a layer's attributes.
_OTHERS_NAMES = {"weight": "scale", "gamma": "scale", "beta": "bias", "epsilon": "eps"}


class _Saved(NamedTuple):
    """What a forward pass leaves for the backward one."""

    step: _places.Step
    shape: tuple[int, ...]
    x: Any
    scale: Any
    mean: Any
    inverse_deviation: Any


class _Held:
    """The part of a layer that compiled code does not see."""

    def __init__(self, device: str) -> None:
        self.place = _places.Cuda() if device == "cuda" else _places.Cpu()
        self.vectors: dict[str, _places.Vector] = {}
        self.saved: _Saved | None = None

    def _as_compiled_value(self) -> Unreadable:
        return _unreadable()


@functools.cache
def _unreadable() -> Unreadable:
    """Left to itself, each call would word an error to find this."""
    return Unreadable(object())


def _vector_property(name: str) -> Any:
    """A layer's vector as a NumPy array, which may be changed in place or replaced."""

    def read(layer: BatchNorm) -> Any:
        if layer._held is None and name in _PARAMETERS:
            return vars(layer)[f"_{name}"]
        return layer._whole().vectors[name].on_host()

    def assign(layer: BatchNorm, value: Any) -> None:
        is_gradient = layer._held is None and name in _PARAMETERS
        values = _places.as_host_array(value, read(layer).dtype if is_gradient else layer.dtype, name)
        if values.shape != (layer.features,):
            raise ValueError(f"{name} must have shape ({layer.features},), not {values.shape}")
        if is_gradient:
            vars(layer)[f"_{name}"] = values.copy()
        # `layer.scale -= step` assigns the array to itself.
        elif not layer._whole().vectors[name].is_held_in(values):
            layer._replace(name, values.copy())

    return property(read, assign)


class BatchNorm:
    """Batch normalisation of inputs of shape (N, C), (N, C, L), (N, C, H, W) and so on, where C is `features`.

    Call it on a batch, in Python, in compiled code or under `grad`. In training, which is how it starts, it normalises
    with the batch's statistics and updates the running ones. After `eval()` it normalises with those.

    `momentum` is the share of the running statistics that a training step keeps, and `eps` is added to each variance.
    The running variance is the biased one, unless `unbiased`. `device` is "cpu" or "cuda"; on "cuda", a device array in
    gives a device array out.

    `scale`, `bias`, `running_mean`, `running_variance`, `scale_grad` and `bias_grad` are NumPy arrays of length C on
    either device. A call that raises changes none of them. The gradient of a layer is an instance that has only `scale`
    and `bias`.
    """

    scale = _vector_property("scale")
    bias = _vector_property("bias")
    running_mean = _vector_property("running_mean")
    running_variance = _vector_property("running_variance")
    scale_grad = _vector_property("scale_grad")
    bias_grad = _vector_property("bias_grad")

    def __init__(
        self,
        features: int,
        momentum: float = 0.9,
        eps: float = 1e-6,
        dtype: Any = np.float32,
        device: str = "cpu",
        *,
        unbiased: bool = False,
    ) -> None:
        self._features, self._dtype, self._device = operator.index(features), np.dtype(dtype), device
        if self._features < 1:
            raise ValueError(f"features must be at least 1, not {features}")
        if self._dtype not in (np.float32, np.float64):
            raise TypeError(f"dtype must be float32 or float64, not {self._dtype}")
        if device not in ("cpu", "cuda"):
            raise ValueError(f'device must be "cpu" or "cuda", not {device!r}')
        # `_compiled` says what these are for. In a gradient, all but the scale and the bias are None.
        self._words = np.zeros(5, np.int64)
        self._scale = self._bias = self._running_mean = self._running_variance = None
        self._held: _Held | None = _Held(device)
        self._words[_compiled.UNBIASED] = bool(unbiased)
        self.momentum, self.eps, self.training = momentum, eps, True
        for name in _VECTORS:
            self._replace(name, np.full(self._features, name in ("scale", "running_variance"), self._dtype))

    def _as_compiled_value(self) -> Any:
        return plain_class(type(self))

    def _whole(self) -> _Held:
        if self._held is None:
            raise AttributeError("the gradient of a layer has only `scale` and `bias`; use the layer itself")
        return self._held

    def _replace(self, name: str, values: Any) -> None:
        self._whole().vectors[name] = _places.Vector(values)
        if self._device == "cpu" and name in _PARAMETERS:
            vars(self)[f"_{name}"] = values
        elif self._device == "cpu" and name in _STATISTICS:
            vars(self)[f"_{name}"] = values.view(np.int32 if values.itemsize == 4 else np.int64)

    def _checked_words(self) -> _places.HostArray:
        self._whole()
        return self._words

    def __repr__(self) -> str:
        if self._held is None:
            return f"<gradient of BatchNorm: scale={self.scale}, bias={self.bias}>"
        settings = f"momentum={self.momentum}, eps={self.eps}, dtype={self.dtype.name!r}, device={self.device!r}"
        return f"BatchNorm({self.features}, {settings}{', unbiased=True' if self.unbiased else ''})"

    def __setattr__(self, name: str, value: Any) -> None:
        if advice := _advice_against(type(self), name):
            raise AttributeError(f"BatchNorm has no attribute `{name}` to set; {advice}")
        super().__setattr__(name, value)

    def __copy__(self) -> Self:
        """It is defined so that compiled code, whose copy would lack what is held, can refuse it."""
        copy = type(self).__new__(type(self))
        copy.__setstate__(self.__getstate__())
        return copy

    def __getstate__(self) -> dict[str, Any]:
        """This is a stored format: it holds no private name of ours, and a change to it needs a new version."""
        state = {"version": _PICKLE_VERSION, "others": {k: v for k, v in vars(self).items() if k not in _FIELDS}}
        if self._held is None:
            return state | {"gradient": (self.scale, self.bias)}
        return state | {name: getattr(self, name) for name in (*_SETTINGS, *_VECTORS, "training", _state_dicts.COUNT)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = state if "_vectors" not in state else _with_version(state)
        if state["version"] > _PICKLE_VERSION:
            raise ValueError(f"this BatchNorm was pickled in format {state['version']}, by a later oxjit; upgrade")
        if "gradient" in state:
            vars(self).update(dict.fromkeys(_FIELDS), _scale=state["gradient"][0], _bias=state["gradient"][1])
        else:
            BatchNorm.__init__(self, **{name: state[name] for name in _SETTINGS})
            for name in (*_VECTORS, "training"):
                setattr(self, name, state[name])
            self._words[_compiled.BATCHES] = state[_state_dicts.COUNT]
        vars(self).update(state["others"])

    @property
    def features(self) -> int:
        return len(self.scale) if self._features is None else self._features

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def device(self) -> str:
        return self._device

    @property
    def unbiased(self) -> bool:
        return bool(self._checked_words()[_compiled.UNBIASED])

    @property
    def num_batches_tracked(self) -> int:
        """How many batches have updated the running statistics."""
        return int(self._checked_words()[_compiled.BATCHES])

    @property
    def momentum(self) -> float:
        return float(self._checked_words().view(np.float64)[_compiled.MOMENTUM])

    @momentum.setter
    def momentum(self, momentum: float) -> None:
        if momentum is None or not 0 <= momentum <= 1:
            raise ValueError(f"momentum must be between 0 and 1, not {momentum}")
        self._checked_words().view(np.float64)[_compiled.MOMENTUM] = momentum

    @property
    def eps(self) -> float:
        return float(self._checked_words().view(np.float64)[_compiled.EPS])

    @eps.setter
    def eps(self, eps: float) -> None:
        if not 0 <= eps < math.inf:
            raise ValueError(f"eps must be finite and not negative, not {eps}")
        self._checked_words().view(np.float64)[_compiled.EPS] = eps

    @property
    def training(self) -> bool:
        return bool(self._checked_words()[_compiled.TRAINING])

    @training.setter
    def training(self, training: bool) -> None:
        self._checked_words()[_compiled.TRAINING] = bool(training)

    def train(self, mode: bool = True) -> Self:
        """Sets `training`, and gives the layer."""
        self.training = mode
        return self

    def eval(self) -> Self:
        """Clears `training`, and gives the layer."""
        return self.train(False)

    def __call__(self, x: Any, training: bool | None = None) -> Any:
        return self.forward(x, self.training if training is None else training)

    def forward(self, x: Any, training: bool | None = None) -> Any:
        """Normalises `x`: in training with its own statistics, which update the running ones; else with those.

        `training` overrides the layer's mode for this call. In Python, the layer keeps a copy of `x` for `backward`.
        """
        held = self._whole()
        given = held.place.take(x, self.dtype, "x")
        _arithmetic.check_shape(given.shape, self.features)
        batch = _arithmetic.as_batch(given)
        vectors = [held.vectors[name].placed(held.place) for name in (*_PARAMETERS, *_STATISTICS)]
        step: _places.Step
        if self.training if training is None else training:
            _arithmetic.check_count(batch, self.unbiased)
            step, back, settings = _arithmetic.train, _arithmetic.train_back, [self.momentum, self.unbiased]
        else:
            step, back, settings = _arithmetic.infer, _arithmetic.infer_back, []
        y, mean, inverse_deviation, *running = held.place.run(step, batch, *vectors, self.eps, *settings)
        y = _as_given(y, given.shape, x)
        if np.may_share_memory(batch, x) if isinstance(batch, np.ndarray) else _places.is_on_device(x):
            batch = batch.copy()
        held.saved = _Saved(back, given.shape, batch, vectors[0], mean, inverse_deviation)
        for name, values in zip(_STATISTICS, running, strict=False):
            self._replace(name, values)
        self._words[_compiled.BATCHES] += bool(running)
        return y

    def backward(self, dy: Any) -> Any:
        """The gradient of the input of the last forward pass in Python, given that of its output.

        It replaces `scale_grad` and `bias_grad` with their sums over the batch.
        """
        held = self._whole()
        if held.saved is None:
            raise RuntimeError("`backward` needs a forward pass before it, in Python; for compiled code, use `grad`")
        step, shape, *saved = held.saved
        given = held.place.take(dy, self.dtype, "dy")
        if given.shape != shape:
            raise ValueError(f"the gradient has shape {list(given.shape)}, but the input {list(shape)}")
        dx, scale_grad, bias_grad = held.place.run(step, _arithmetic.as_batch(given), *saved)
        dx = _as_given(dx, shape, dy)
        self._replace("scale_grad", scale_grad)
        self._replace("bias_grad", bias_grad)
        return dx

    def state_dict(self, *, prefix: str = "") -> dict[str, _places.HostArray]:
        """Copies of the parameters and the running statistics, under PyTorch's keys."""
        state = {prefix + key: getattr(self, name).copy() for key, name in _state_dicts.VECTORS.items()}
        return state | {prefix + _state_dicts.COUNT: np.array(self.num_batches_tracked, np.int64)}

    def load_state_dict(self, state: Mapping[str, Any], *, prefix: str = "") -> None:
        """Copies in the tensors or arrays under PyTorch's keys. Keys that lack the prefix are left alone.

        A state dict holds no settings, so the layer keeps its own: see `from_state_dict`.
        """
        words = self._checked_words()
        vectors, count = _state_dicts.checked(_state_dicts.entries(state, prefix), prefix, self.features)
        for name, values in {name: values.astype(self.dtype) for name, values in vectors.items()}.items():
            self._replace(name, values)
        words[_compiled.BATCHES] = count

    @classmethod
    def from_state_dict(cls, state: Mapping[str, Any], *, prefix: str = "", **settings: Any) -> Self:
        """A layer with this state. Where no setting is given, it does as PyTorch's does by default."""
        features = _state_dicts.entries(state, prefix)["weight"].size
        layer = cls(features, **{"eps": 1e-5, "unbiased": True, **settings})
        layer.load_state_dict(state, prefix=prefix)
        return layer


def _advice_against(cls: type, name: str) -> str:
    """Why an attribute of this name may not be set, or nothing if it may."""
    if name.startswith("_") or hasattr(cls, name):
        return ""
    import difflib

    settable = [*_VECTORS, "momentum", "eps", "training"]
    close = difflib.get_close_matches(_OTHERS_NAMES.get(name, name), settable, 1, cutoff=0.8)
    # A subclass may have attributes of its own, but not one that looks like ours.
    if cls is not BatchNorm and not (close and name.startswith("running")):
        return ""
    return f"did you mean `{close[0]}`?" if close else f"it has {', '.join(settable)}"


def _assign_in_compiled_code(self, name, value):
    if constant(_advice_against, type(self), name) != "":
        refuse(f"BatchNorm has no attribute `{name}` to set", constant(_advice_against, type(self), name))
    object.__setattr__(self, name, value)


def _as_given(result: Any, shape: tuple[int, ...], given: Any) -> Any:
    """A result in this shape, on the side where an argument was."""
    result = result if result.shape == shape else result.reshape(shape)
    return result if _places.is_on_device(given) else np.asarray(result)


def _with_version(fields: dict[str, Any]) -> dict[str, Any]:
    """The state in a pickle that has no version, which holds the fields that a layer had then."""
    others = dict(fields)
    state = {name: others.pop(f"_{name}") for name in _SETTINGS if name != "unbiased"}
    state |= {name: vector.on_host() for name, vector in others.pop("_vectors").items()}
    del others["_place"], others["_saved"]
    return state | {"version": 1, "unbiased": False, "training": True, _state_dicts.COUNT: 0, "others": others}


def _register_compiled_members() -> None:
    implements(BatchNorm.forward)(_compiled.forward)
    implements(BatchNorm.__setattr__)(_assign_in_compiled_code)
    implements(BatchNorm.backward)(_compiled.only_in_python("backward", "differentiate the code with `grad`"))
    for name in "__copy__", "__repr__", "state_dict", "load_state_dict":
        implements(vars(BatchNorm)[name])(_compiled.only_in_python(name))
    for name in (*_compiled.GETTERS, "scale_grad", "bias_grad"):
        member = vars(BatchNorm)[name]
        implements(member.fget)(_compiled.GETTERS.get(name) or _compiled.only_in_python(name))
        if member.fset:
            implements(member.fset)(_compiled.SETTERS.get(name) or _compiled.only_in_python(f"{name} = ..."))


_register_compiled_members()
