"""Device code sees stores to global arrays, though a GPU has only copies of them."""

import numpy as np

from oxjit import cuda, njit


def test_a_store_to_a_captured_array_is_seen():
    weights = np.ones(4)

    @cuda.jit
    def fill(out):
        out[cuda.grid(1)] = weights[cuda.grid(1)]

    scaled = njit(target="cuda")(lambda a: a * weights)
    launch, out = fill[1, 4], cuda.device_array(4)
    for value in (1.0, 3.0):
        weights[1] = value
        launch(out)
        assert out.copy_to_host().tolist() == np.asarray(scaled(np.ones(4))).tolist() == [1, value, 1, 1]
