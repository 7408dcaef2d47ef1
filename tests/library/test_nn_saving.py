"""A `BatchNorm`'s stored formats. The samples stand for users' files, so they are never written again."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pytest

from oxjit.nn import BatchNorm

SAMPLES = Path(__file__).parent / "samples"
#: The state dict of a `BatchNorm2d(3)` of PyTorch 2.13, its outputs for `x` in both modes, and its state dict then.
TORCH = dict(np.load(SAMPLES / "batch_norm_torch_2_13.npz"))
STATE = {key.removeprefix("before."): value for key, value in TORCH.items() if key.startswith("before.")}


def listed(layer):
    return {key: value.tolist() for key, value in layer.state_dict().items()}


def test_a_loaded_layer_does_as_pytorchs_did():
    layer = BatchNorm.from_state_dict(TORCH, prefix="before.")
    np.testing.assert_allclose(layer.eval()(TORCH["x"]), TORCH["evaluated"], rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(layer.train()(TORCH["x"]), TORCH["trained"], rtol=1e-5, atol=1e-6)
    saved = layer.state_dict(prefix="after.")
    assert list(saved) == [key for key in TORCH if key.startswith("after.")]
    for key, values in saved.items():
        np.testing.assert_allclose(values, TORCH[key], rtol=1e-6)
        assert (values.shape, values.dtype) == (TORCH[key].shape, TORCH[key].dtype)


def test_loading_keeps_the_settings_and_shares_no_memory():
    layer, state = BatchNorm(3, eps=0.5), copy.deepcopy(STATE)
    layer.load_state_dict(state)
    state["weight"][:] = layer.state_dict()["bias"][:] = 0
    assert listed(layer) == {key: value.tolist() for key, value in STATE.items()}
    assert (layer.eps, layer.unbiased, BatchNorm.from_state_dict(STATE, eps=0.25).eps) == (0.5, False, 0.25)


def test_a_tensor_that_numpy_cannot_read_is_taken():
    class Tensor:
        def __init__(self, values):
            self.tolist = values.tolist

        def __array__(self, *args, **keywords):
            raise RuntimeError("it needs a gradient")

    layer = BatchNorm.from_state_dict({key: Tensor(value) for key, value in STATE.items()})
    assert listed(layer) == listed(BatchNorm.from_state_dict(STATE))


@pytest.mark.parametrize(
    ("state", "error", "message"),
    [
        ({key: STATE[key] for key in STATE if key != "bias"}, ValueError, r"lacks \['bias'\]$"),
        (STATE | {"scale": 1}, ValueError, r"dict has unexpected \['scale'\]"),
        (TORCH, ValueError, r"pass a `prefix` among \['before.', 'after.'\]"),
        (STATE | {"running_var": np.ones(4)}, ValueError, r"'running_var' must have shape \(3,\), not \(4,\)"),
        (STATE | {"running_var": None}, TypeError, "'running_var' must hold real numbers"),
        (STATE | {"num_batches_tracked": -1}, ValueError, "must be one integer"),
        (STATE | {"num_batches_tracked": 0.5}, ValueError, "must be one integer"),
        (STATE | {"num_batches_tracked": [1, 2]}, ValueError, "must be one integer"),
        (BatchNorm(3), TypeError, "a state dict is a mapping"),
    ],
)
def test_a_bad_state_dict_changes_nothing(state, error, message):
    layer = BatchNorm(3)
    with pytest.raises(error, match=message):
        layer.load_state_dict(state)
    assert listed(layer) == listed(BatchNorm(3))


@pytest.mark.parametrize("again", [lambda x: x, copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_pickle_of_version_1_loads_and_can_be_copied(again):
    layer = again(pickle.loads((SAMPLES / "batch_norm_1.pickle").read_bytes()))
    assert repr(layer) == "BatchNorm(2, momentum=0.5, eps=0.001, dtype='float64', device='cpu', unbiased=True)"
    assert list(listed(layer).values()) == [[2, 3], [-1, 1], [1, 2], [1.5, 4.5], 1]
    assert (layer.training, layer.bias_grad.tolist()) == (False, [1, 2])


def test_a_later_version_is_refused():
    with pytest.raises(ValueError, match="format 2, by a later oxjit"):
        BatchNorm(1).__setstate__({"version": 2})
