"""Runs a process on the stand-in CUDA driver: `python tests/cuda/standin.py COMMAND...`.

crates/oxjit-cuda-standin/README.md describes the driver, its settings and its counters.
"""

import contextlib
import ctypes
import functools
import gc
import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def library():
    """The built stand-in."""
    built = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release" / "liboxjit_cuda_standin.so"
    path = Path(os.environ.get("CUDA_STANDIN_LIBRARY", built)).resolve()
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing: run `cargo build --release -p oxjit-cuda-standin`")
    return path


def directory():
    """A directory that holds the stand-in under the real driver's names."""
    path = library()
    links = path.parent / f"{path.stem}-as-libcuda"
    links.mkdir(exist_ok=True)
    for name in ("libcuda.so", "libcuda.so.1"):
        with contextlib.suppress(FileExistsError):
            (links / name).symlink_to(Path("..") / path.name)
    return links


def environment(**settings):
    """The environment in which a child loads the stand-in. `devices=2` sets CUDA_STANDIN_DEVICES, and so on."""
    search = filter(None, [str(directory()), os.environ.get("LD_LIBRARY_PATH")])
    variables = {f"CUDA_STANDIN_{name.upper()}": str(value) for name, value in settings.items()}
    return {**os.environ, **variables, "LD_LIBRARY_PATH": os.pathsep.join(search)}


@functools.cache
def load():
    """The stand-in in this process: the very copy that `libcuda` names under `environment()`."""
    return ctypes.CDLL(str(library()))


def counter(name):
    value = ctypes.c_uint64()
    if load().standinCounter(name.encode(), ctypes.byref(value)):
        raise KeyError(name)
    return value.value


@contextlib.contextmanager
def counting(*names):
    """Gives a dict, which then gets how much these counters have grown by the work in the block."""
    counts = {}
    gc.collect()  # Unloading an earlier kernel waits for the device.
    load().standinCountSectors(1)
    before = [counter(name) for name in names]
    yield counts
    load().standinCountSectors(0)
    counts |= {name: counter(name) - then for name, then in zip(names, before, strict=True)}


def last_fault():
    text = ctypes.create_string_buffer(4096)
    load().standinLastFault(text, ctypes.c_size_t(len(text)))
    return text.value.decode()


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit("usage: standin.py COMMAND...")
    try:
        os.execvpe(sys.argv[1], sys.argv[1:], environment())
    except OSError as error:
        sys.exit(f"standin.py: {error}")
