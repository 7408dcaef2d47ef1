"""NVIDIA's assembler, as the judge of whether PTX is valid."""

import functools
import importlib.metadata
import subprocess
import tempfile
from pathlib import Path

ARCHITECTURES = ("sm_75", "sm_90")


@functools.cache
def ptxas():
    return next(file for file in importlib.metadata.files("nvidia-cuda-nvcc") if file.name == "ptxas").locate()


def assemble(ptx, architectures=ARCHITECTURES):
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "module.ptx")
        source.write_text(ptx)
        for architecture in architectures:
            command = [ptxas(), f"-arch={architecture}", "-O0", source, "-o", source.with_suffix(".cubin")]
            done = subprocess.run(command, capture_output=True, text=True)
            assert done.returncode == 0, f"{architecture}: {done.stderr}\n{ptx}"
