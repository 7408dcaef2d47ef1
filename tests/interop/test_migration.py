"""Data that the release at c12fd5f pickled."""

import os
import subprocess
import sys
from pathlib import Path

SAMPLE = Path(__file__).parent / "samples/data_c12fd5f.pickle"
CHECK = """
import pickle, sys
import numpy as np
from oxjit import njit, types
from oxjit.migration import load_pickle

with open(sys.argv[1], "rb") as file:
    migrated = load_pickle(file)
for data in migrated, pickle.loads(pickle.dumps(migrated)):
    assert (data["particle"].mass, data["particle"].velocity.tolist()) == (3, [1, -2])
    assert njit(lambda particles: [each.mass for each in particles])(data["particles"]) == [1, 2]
    assert [list(row) for row in data["rows"]] == [[0.5], [1.5, 2.5]]
    assert list(data["groups"]["odd"]) == [1, 3] and list(data["dates"]) == [np.datetime64("2020-02-29")]
    assert data["on_device"].copy_to_host().tolist() == [0, 1, 2]
    assert data["pointer"] == types.CPointer(types.int32)
    np.testing.assert_allclose(data["layer"].running_mean, [0.2, 0.4], rtol=1e-6)
    assert data["layer"].forward(np.ones((2, 2), "f4"), True).tolist() == [[0, 0], [0, 0]]
"""


def test_it_opens_whole_and_can_be_saved_again():
    # The device is chosen once in a process.
    path = os.pathsep.join(filter(None, [str(SAMPLE.parents[2]), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"OXJIT_DEVICE": "cpu", "PYTHONPATH": path}
    done = subprocess.run([sys.executable, "-c", CHECK, SAMPLE], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
