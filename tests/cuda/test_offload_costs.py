"""What offloaded functions ask of the memory and of the host, as the stand-in driver counts it."""

import re

import numpy as np
import pytest
import standin

from oracle import assert_same
from oxjit import cuda, njit, prange
from oxjit.nn import BatchNorm

offload = njit(target="cuda")
rng = np.random.default_rng(0)
SHAPE = (96, 256)
BGR, (GREY, OTHER) = rng.integers(3, 250, (*SHAPE, 3), np.uint8), rng.random((2, *SHAPE), np.float32) * 255


def depth_map(bgr):
    grey = 0.114 * bgr[:, :, 0] + 0.587 * bgr[:, :, 1] + 0.299 * bgr[:, :, 2]
    near, far = grey.min(), grey.max()
    return np.round(255 * (grey - near) / (far - near)).astype(np.uint8)


def bright_loops(image):
    total = 0
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            total += image[y][x] > 200
    return total


def grey_loops(bgr):
    grey = np.empty(bgr.shape[:2], np.float32)
    for y in prange(bgr.shape[0]):
        for x in range(bgr.shape[1]):
            grey[y, x] = bgr[y, x, 1] / 2
    return grey


#: A function, its arguments, and the bytes that its passes move for each element.
JOBS = {
    "depth map": (depth_map, [BGR], 3 + 8 + 8 + 8 + 1),
    "bright pixels": (lambda first, second: (first > 200).sum() - (second > 200).sum(), [GREY, OTHER], 4 + 4),
    "bright pixels by loops": (bright_loops, [BGR[..., 0].copy()], 1),
    "one channel by loops": (grey_loops, [BGR], 3 + 4),
    "hidden layer": (lambda grey, by: np.tanh(grey / 255 * by), [GREY, OTHER], 4 + 4 + 4),
    "correlation": (lambda x, y: np.corrcoef(x, y)[0, 1], [GREY.ravel(), OTHER.ravel()], 2 * (4 + 4)),
    "shares": (lambda x: x / x.sum(), [GREY], 4 + 4 + 4),
    "scan": (lambda x: x.cumsum(), [GREY.ravel()], 4 + 4),
    "histogram": (lambda x: np.histogram(x, 16, (0, 255))[0][3], [GREY], 4),
}


@pytest.mark.parametrize("name", JOBS)
def test_a_job_waits_once_and_touches_no_more_than_it_needs(name):
    function, args, bytes_each = JOBS[name]
    compiled = offload(function)
    compiled(*args)
    with standin.counting("host_waits", "sectors") as counts:
        result = compiled(*args)
    assert_same(result, function(*args), rtol=1e-4)
    assert counts["host_waits"] == 1
    needed = bytes_each * GREY.size / 32
    assert needed <= counts["sectors"] <= (1.1 if name != "histogram" else 2) * needed


def test_batch_normalisation_never_waits_and_touches_no_more_than_it_needs():
    x, dy = (cuda.to_device(each.reshape(6, 4, 32, 32).repeat(2, 0)) for each in (GREY, OTHER))
    layer = BatchNorm(4, device="cuda")
    layer.forward(x, True), layer.backward(dy)
    with standin.counting("host_waits", "sectors") as counts:
        layer.forward(x, True), layer.backward(dy)
        cuda.synchronize()
    assert counts["host_waits"] == 1
    # Forward reads x twice and writes y. Backward reads x and dy twice, and writes dx.
    assert 8 <= counts["sectors"] / (x.nbytes / 32) <= 1.1 * 8


def test_elements_move_in_wide_read_only_packets():
    negate = offload(lambda x: -x)
    negate(GREY)
    (ptx,) = negate.inspect_asm().values()
    assert len(re.findall(r"ld.global.nc.v(4.b32|2.b64)", ptx)) == 2 and re.search(r"st.global.v(4.b32|2.b64)", ptx)


def test_several_kernels_are_replayed_as_a_graph_with_new_arguments():
    compiled, images = offload(depth_map), [BGR, BGR[::-1].copy(), BGR[:50].copy()]
    compiled(BGR)
    with standin.counting("launches", "graph_launches") as counts:
        results = [compiled(cuda.to_device(image)) for image in images]
    assert counts == {"launches": 0, "graph_launches": 3}
    assert_same([result.copy_to_host() for result in results], list(map(depth_map, images)))


def test_a_result_that_a_loop_of_the_host_uses_is_fetched_once():
    @offload
    def repeat(a, times):
        limit, count = a.max(), 0
        for step in range(times):
            if step > limit:
                count += 1
                for i in prange(len(a)):
                    a[i] += limit
        return count

    a = cuda.to_device(np.arange(4.0))
    with standin.counting("dtoh_copies") as counts:
        assert repeat(a, 9) == 5
    assert counts["dtoh_copies"] == 1 and a[0] == 15
