"""Builds the static library that exported code links with, and puts it in the package."""

import json
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PLACED = ROOT / "python/oxjit/exporting/liboxjit_export.a"


def build(*options: str) -> None:
    command = ["cargo", "build", "--release", "--message-format=json-render-diagnostics", *options]
    messages = map(
        json.loads, subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    )
    (built,) = (Path(file) for each in messages for file in each.get("filenames", ()) if file.endswith(PLACED.name))
    if PLACED.exists() and PLACED.stat().st_mtime >= built.stat().st_mtime:
        return
    # One object that has only what the entry points reach is a fraction of the archive's size.
    reached = built.with_name("oxjit_export.o")
    symbols = subprocess.run(["nm", "--defined-only", "-gj", built], capture_output=True, text=True).stdout.split()
    roots = sorted({f"--undefined={symbol}" for symbol in symbols if symbol.startswith("oxjit_export_")})
    subprocess.run(["ld", "-r", "--gc-sections", "--strip-debug", *roots, built, "-o", reached], check=True)
    kept = ["--wildcard", "--keep-global-symbol=oxjit_export_*", "--strip-unneeded", "-R", ".llvmbc", "-R", ".llvmcmd"]
    subprocess.run(["objcopy", *kept, reached], check=True)
    PLACED.unlink(missing_ok=True)
    subprocess.run(["ar", "rcs", PLACED, reached], check=True)


if __name__ == "__main__":
    build()
