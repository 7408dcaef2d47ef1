"""Counts an image's bright pixels in three ways: as an array expression, with loops, and by rows on every core."""

from functools import partial

import numpy as np
from _timing import print_times

from oxjit import njit, prange

BRIGHT = 200


@njit
def with_expression(image):
    return (image > BRIGHT).sum()


@njit
def with_loops(image):
    count = 0
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            if image[y, x] > BRIGHT:
                count += 1
    return count


@njit(parallel=True)
def with_threads(image):
    count = 0
    for y in prange(image.shape[0]):
        count += (image[y] > BRIGHT).sum()
    return count


def with_numpy(image: np.ndarray) -> int:
    return int((image > BRIGHT).sum())


def sample() -> np.ndarray:
    return np.random.default_rng(0).random((480, 640), dtype=np.float32) * 255


def main() -> None:
    image = sample()
    print(f"{with_expression(image):,} of {image.size:,} pixels are brighter than {BRIGHT}")
    for count in (with_expression, with_loops, with_threads):
        assert count(image) == with_numpy(image)
        print_times(count.__name__.replace("_", " "), partial(with_numpy, image), partial(count, image))


if __name__ == "__main__":
    main()
