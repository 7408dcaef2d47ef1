"""Stretches each depth image in a folder over the whole grey scale, and saves the results as PNG files.

With no arguments, it makes sample PNG and JPEG files in a temporary folder and works on those.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from _timing import print_times
from PIL import Image

from oxjit import njit


@njit(parallel=True)
def normalise(depth):
    """The nearest point becomes 0 and the farthest 255. It is compiled once for each dtype that it meets."""
    near, far = float(depth.min()), float(depth.max())
    scale = 255 / (far - near) if far > near else 0.0
    return ((depth - near) * scale + 0.5).astype(np.uint8)


def read_depth(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        # Colour and palette images become 8-bit grey. A 16-bit image keeps its precision.
        return np.asarray(image if image.mode in ("L", "I", "I;16") else image.convert("L"))


def normalise_folder(source: Path, destination: Path) -> None:
    paths = sorted(path for path in source.iterdir() if path.suffix.lower() in (".png", ".jpg", ".jpeg"))
    if not paths:
        raise FileNotFoundError(f"{source} has no PNG or JPEG files")
    destination.mkdir(parents=True, exist_ok=True)
    for path in paths:
        depth = read_depth(path)
        # The name keeps its suffix, so that a.png and a.jpg give two results and neither is overwritten.
        Image.fromarray(normalise(depth)).save(destination / f"{path.name}.png", compress_level=1)
        print_times(path.name, partial(normalise.py_func, depth), partial(normalise, depth))


def sample(ball_at: float = 0.5) -> np.ndarray:
    """A ball above a floor that slopes away, in millimetres."""
    y, x = np.ogrid[0:1:720j, 0:1.78:1280j]
    bulge = np.sqrt(np.maximum(0.06 - (x - ball_at) ** 2 - (y - 0.5) ** 2, 0))
    return np.where(bulge > 0, 1500 - 2000 * bulge, 4000 - 2200 * y).astype(np.uint16)


def write_samples(folder: Path) -> None:
    Image.fromarray(sample(0.5)).save(folder / "16-bit.png")
    Image.fromarray((sample(0.9) // 32).astype(np.uint8)).save(folder / "8-bit.png")
    Image.fromarray((sample(1.3) // 32).astype(np.uint8)).convert("RGB").save(folder / "colour.jpg")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", type=Path, help="a folder of PNG and JPEG files")
    parser.add_argument("destination", nargs="?", type=Path, help="by default SOURCE/normalised")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as samples:
        source = options.source or Path(samples)
        if options.source is None:
            write_samples(source)
        try:
            normalise_folder(source, options.destination or source / "normalised")
        except OSError as error:
            parser.error(str(error))


if __name__ == "__main__":
    main()
