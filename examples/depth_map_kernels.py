"""Stretches a colour depth map over the whole grey scale, with hand-written CUDA kernels on a stream.

Without a GPU, the same kernels run on the CPU.
"""

import numpy as np
from _timing import print_times
from depth_images import sample

from oxjit import cuda, float32

THREADS = 256


@cuda.jit
def to_grey(bgr, grey):
    i = cuda.grid(1)
    if i < grey.size:
        grey[i] = float32(0.114) * bgr[i, 0] + float32(0.587) * bgr[i, 1] + float32(0.299) * bgr[i, 2]


@cuda.jit
def find_limits(grey, limits):
    """Each block folds its share in shared memory, and then touches `limits` only once."""
    low, high = cuda.shared.array(THREADS, float32), cuda.shared.array(THREADS, float32)
    thread, near, far = cuda.threadIdx.x, float32(np.inf), float32(-np.inf)
    for i in range(cuda.grid(1), grey.size, cuda.gridsize(1)):
        near, far = min(near, grey[i]), max(far, grey[i])
    low[thread], high[thread] = near, far
    half = THREADS // 2
    while half:
        cuda.syncthreads()
        if thread < half:
            low[thread], high[thread] = min(low[thread], low[thread + half]), max(high[thread], high[thread + half])
        half //= 2
    if thread == 0:
        cuda.atomic.min(limits, 0, low[0])
        cuda.atomic.max(limits, 1, high[0])


@cuda.jit
def stretch(grey, limits, out):
    i, near, far = cuda.grid(1), limits[0], limits[1]
    if i < out.size:
        out[i] = 255 * (grey[i] - near) / (far - near) + 0.5 if far > near else 0


def with_kernels(bgr: np.ndarray) -> np.ndarray:
    stream = cuda.stream()
    pixels = cuda.to_device(bgr.reshape(-1, 3), stream)
    limits = cuda.to_device(np.array([np.inf, -np.inf], np.float32), stream)
    grey = cuda.device_array(len(pixels), np.float32, stream=stream)
    out = cuda.device_array(len(pixels), np.uint8, stream=stream)
    to_grey.forall(len(pixels), THREADS, stream)(pixels, grey)
    find_limits[8 * cuda.get_current_device().MULTIPROCESSOR_COUNT, THREADS, stream](grey, limits)
    stretch.forall(len(pixels), THREADS, stream)(grey, limits, out)
    return out.reshape(bgr.shape[:2]).copy_to_host()


def with_numpy(bgr: np.ndarray) -> np.ndarray:
    grey = bgr @ np.array([0.114, 0.587, 0.299], np.float32)
    return (255 * (grey - grey.min()) / np.ptp(grey) + 0.5).astype(np.uint8)


def main() -> None:
    bgr = np.stack([sample() // divisor for divisor in (16, 24, 32)], axis=-1).astype(np.uint8)
    # The two round their sums in different orders.
    np.testing.assert_allclose(with_kernels(bgr).astype(int), with_numpy(bgr), atol=1)
    device = cuda.get_current_device().name.decode()
    print_times(f"kernels on {device}", lambda: with_numpy(bgr), lambda: with_kernels(bgr))


if __name__ == "__main__":
    main()
