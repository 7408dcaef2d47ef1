"""Stretches a colour depth map over the whole grey scale on the GPU, with no kernel written by hand.

Without a GPU, the same function runs on the CPU.
"""

import numpy as np
from _timing import print_times
from depth_images import sample

from oxjit import cuda, njit


@njit(target="cuda")
def stretch(bgr):
    grey = 0.114 * bgr[:, :, 0] + 0.587 * bgr[:, :, 1] + 0.299 * bgr[:, :, 2]
    near, far = grey.min(), grey.max()
    scale = 255 / max(far - near, 1e-9)  # An `if` here would make the host wait for both limits.
    return np.round((grey - near) * scale).astype(np.uint8)


def main() -> None:
    bgr = np.stack([sample() // divisor for divisor in (16, 24, 32)], axis=-1).astype(np.uint8)
    np.testing.assert_array_equal(stretch(bgr), stretch.py_func(bgr))
    device = cuda.get_current_device().name.decode()
    print_times(f"NumPy arrays, on {device}", lambda: stretch.py_func(bgr), lambda: stretch(bgr))

    # A device array gives a device array, so a chain of such functions copies no image.
    on_device = cuda.to_device(bgr)
    print_times(
        f"device arrays, on {device}", lambda: stretch.py_func(bgr), lambda: (stretch(on_device), cuda.synchronize())
    )


if __name__ == "__main__":
    main()
