"""NVIDIA's assembler, as the judge of whether PTX is valid."""

import importlib.metadata
import subprocess
import tempfile
from pathlib import Path

ARCHITECTURES = ("sm_75", "sm_90")


def assemble(ptx, architectures=ARCHITECTURES):
    program = next(file for file in importlib.metadata.files("nvidia-cuda-nvcc") if file.name == "ptxas").locate()
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "module.ptx")
        source.write_text(ptx)
        for architecture in architectures:
            command = [program, f"-arch={architecture}", "-O0", source, "-o", source.with_suffix(".cubin")]
            done = subprocess.run(command, capture_output=True, text=True)
            assert done.returncode == 0, f"{architecture}: {done.stderr}\n{ptx}"
