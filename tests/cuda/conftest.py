"""One suite for three devices.

OXJIT_TEST_DEVICE says which one this process uses: "cpu" (the default), "standin" or "gpu". On the CPU,
test_cuda_devices.py runs the suite again in a child process for each of the others.
"""

import os
from importlib.util import find_spec

import pytest

DEVICE = os.environ.get("OXJIT_TEST_DEVICE", "cpu")
os.environ["OXJIT_DEVICE"] = "cpu" if DEVICE == "cpu" else "cuda"

_LIBRARIES = {"cupy": "test_cuda_with_cupy.py", "torch": "test_cuda_with_torch.py"}
_ONLY_ON = {
    "cpu": [
        "test_cuda_devices.py",
        "test_cuda_driver.py",
        "test_cuda_cpu_checks.py",
        "test_cuda_ptx.py",
        "test_cuda_races.py",
    ],
    "standin": ["test_offload_costs.py"],
    "gpu": list(_LIBRARIES.values()),
}
collect_ignore = [name for device, names in _ONLY_ON.items() if device != DEVICE for name in names]
collect_ignore += [name for library, name in _LIBRARIES.items() if find_spec(library) is None]
# These test the stand-in itself, and load it by its path.
collect_ignore_glob = [] if DEVICE == "cpu" else ["test_standin_*.py"]


@pytest.fixture(autouse=True)
def _leaves_no_fault():
    """A failure on the device belongs to the test that queued the work."""
    from oxjit import cuda

    yield
    cuda.synchronize()
