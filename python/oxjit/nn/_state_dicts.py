"""Reads the state dicts of PyTorch's batch normalisation, without PyTorch."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from oxjit.nn._places import HostArray, as_host_array

#: The layer's name for each of PyTorch's vectors.
VECTORS = {"weight": "scale", "bias": "bias", "running_mean": "running_mean", "running_var": "running_variance"}
COUNT = "num_batches_tracked"


def entries(state: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    """Those whose keys have the prefix, without it. They are NumPy arrays, and exactly the ones that a layer has."""
    if not isinstance(state, Mapping):
        raise TypeError(f"a state dict is a mapping, not a {type(state).__name__}; pass the result of `.state_dict()`")
    wanted = [prefix + key for key in (*VECTORS, COUNT)]
    missing = [key for key in wanted if key not in state]
    unexpected = [key for key in state if str(key).startswith(prefix) and key not in wanted]
    if missing or unexpected:
        faults = [f"{fault} {keys}" for fault, keys in [("lacks", missing), ("has unexpected", unexpected)] if keys]
        layers = [key.removesuffix("running_var") for key in map(str, state) if key.endswith("running_var")]
        advice = f"; pass a `prefix` among {layers}" if layers and prefix not in layers else ""
        raise ValueError(f"the state dict {' and '.join(faults)}{advice}")
    return {key.removeprefix(prefix): _as_array(state[key], key) for key in wanted}


def _as_array(value: Any, key: str) -> Any:
    # A tensor gives a list even if it needs a gradient, is on a GPU, or has a dtype that NumPy lacks.
    is_tensor = hasattr(value, "tolist") and not isinstance(value, np.ndarray)
    return as_host_array(value.tolist() if is_tensor else value, np.dtype(np.float64), repr(key))


def checked(found: dict[str, HostArray], prefix: str, features: int) -> tuple[dict[str, HostArray], int]:
    """The vectors under the layer's names, and the count."""
    for key in VECTORS:
        if found[key].shape != (features,):
            raise ValueError(f"{prefix + key!r} must have shape ({features},), not {found[key].shape}")
    count = found[COUNT]
    if count.size != 1 or not 0 <= count.item() < 2**63 or count.item() % 1:
        raise ValueError(f"{prefix + COUNT!r} must be one integer that is not negative, not {count}")
    return {name: found[key] for key, name in VECTORS.items()}, int(count.item())
