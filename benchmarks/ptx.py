"""Compares oxjit's code for the kernels of gpu_kernels.py with numba-cuda's, as `ptxas` assembles both for sm_90.

A kernel's instructions are those of one iteration of its hot loop, or all of them if it has no such loop.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
#: Prints each kernel's PTX and marker, under either compiler.
COMPILE = """
import json, sys
from numba import cuda, typeof
from gpu_kernels import CASES
def ptx(case):
    signature = tuple(map(typeof, case.launch(128)[2:]))
    return cuda.compile_ptx(case.function, signature, cc=(9, 0), **json.loads(sys.argv[1]))[0]
print(json.dumps({name: (ptx(case), case.marker) for name, case in CASES.items()}))
"""


class Figures(NamedTuple):
    registers: int
    spilled_bytes: int
    instructions: float


def output_of(*command: str | Path) -> str:
    environment = os.environ | {"PYTHONPATH": str(HERE), "PYTHONWARNINGS": "ignore"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stderr[-2000:]}")
    return done.stdout or done.stderr


def hot_instructions(listing: str, marker: tuple[str, int] | None) -> float:
    """Rare paths that lie within the code count too, but not the subroutines that they call."""
    lines = re.findall(r"(?m)^(\.L\w+):|^\s+/\*[0-9a-f]+\*/\s+(.*?) ?;", listing.split("\n$")[0].split("\t.weak")[0])
    code, labels = [], {}
    for label, instruction in lines:
        if label:
            labels[label] = len(code)
        elif instruction != "NOP":
            code.append(instruction)
    if marker is None:
        return max(at for at, instruction in enumerate(code) if instruction.endswith("EXIT")) + 1
    targets = [
        (labels.get(found[1], at), at) for at, each in enumerate(code) if (found := re.search(r"BRA.*\((.*)\)", each))
    ]
    loops = [code[start : end + 1] for start, end in targets if start < end]
    counted = [(sum(marker[0] in instruction for instruction in loop), -len(loop)) for loop in loops]
    # The loop that has been unrolled furthest does most of the iterations.
    marks, negated_length = max(counted)
    return -negated_length * marker[1] / marks


def figures(tools: Path, ptx: str, marker: tuple[str, int] | None, keep: Path | None) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        source, binary = Path(folder, "kernel.ptx"), Path(folder, "kernel.cubin")
        # NVIDIA's compiler claims its own newest version, but needs no more than the assembler has.
        source.write_text(re.sub(r"\.version 9\.\d", ".version 9.0", ptx))
        report = output_of(tools / "ptxas", "-v", "-arch=sm_90", source, "-o", binary)
        listing = output_of(tools / "nvdisasm", "-c", binary)
    if keep:
        keep.write_text(ptx + listing)
    registers, spills = (
        max(map(int, re.findall(pattern, report))) for pattern in (r"Used (\d+) reg", r"(\d+) bytes spill")
    )
    return Figures(registers, spills, hot_instructions(listing, marker))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environment", type=Path, help="a virtual environment with the dependency group `ptx`")
    parser.add_argument("--keep", type=Path, help="a folder for each kernel's PTX and machine code")
    options = parser.parse_args()
    tools = next(options.environment.glob("lib/*/site-packages/nvidia/cu13/bin"))
    ours = sys.executable, "-m", "oxjit"
    sides = {"numba-cuda": ([options.environment / "bin/python"], {}), "oxjit": (ours, {"boundscheck": False})}
    sides["checked"] = ours, {"boundscheck": True}
    table: dict[str, list[Figures]] = {}
    for side, (python, given) in sides.items():
        for name, (ptx, marker) in json.loads(output_of(*python, "-c", COMPILE, json.dumps(given))).items():
            table.setdefault(name, []).append(
                figures(tools, ptx, marker, options.keep and options.keep / f"{name}.{side}")
            )
    print(
        f"{'':16}{'registers':>33}{'instructions':>33}{'spilled bytes':>33}\n{'':16}",
        *[f"{side:>10}" for side in sides] * 3,
    )
    for name, row in table.items():
        print(f"{name:16}", *[f"{each[field]:10.4g}" for field in (0, 2, 1) for each in row])
    means = [
        statistics.geometric_mean(each[field] for each in side)
        for field in (0, 2)
        for side in zip(*table.values(), strict=True)
    ]
    print(f"{'geometric mean':16}", *[f"{mean:10.1f}" for mean in means])


if __name__ == "__main__":
    main()
