"""Install conda-forge's LLVM into the folder given, without root. The build script runs this when it finds no LLVM.

Further arguments name other packages to install in its place.
"""

import asyncio
import fcntl
import importlib
import importlib.util
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PACKAGES = ["llvmdev 22.1.*", "zlib", "zstd-static"]
INSTALLER = "py-rattler>=0.30,<0.31"


def provide_installer(scratch: Path) -> None:
    """Make py-rattler importable without changing the user's environment. A build by pip has it already."""
    if importlib.util.find_spec("rattler") is None:
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--only-binary=:all:"]
        subprocess.run([*pip, "--target", str(scratch), INSTALLER], check=True)
        sys.path.insert(0, str(scratch))


async def install(prefix: Path, packages: list[str], downloads: Path) -> None:
    rattler = importlib.import_module("rattler")
    gateway = rattler.Gateway(cache_dir=downloads / "index")
    records = await rattler.solve(
        ["conda-forge"], packages, gateway=gateway, virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)


def fetch(prefix: Path, packages: list[str]) -> None:
    """Fill `prefix`, once, however many builds ask at the same time. Only a finished one has the file `complete`."""
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with open(prefix.parent / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (prefix / "complete").exists():
            return
        shutil.rmtree(prefix, ignore_errors=True)
        with tempfile.TemporaryDirectory(dir=prefix.parent) as scratch:
            provide_installer(Path(scratch, "installer"))
            asyncio.run(install(prefix, packages, Path(scratch)))
        (prefix / "complete").touch()


if __name__ == "__main__":
    try:
        fetch(Path(sys.argv[1]), sys.argv[2:] or PACKAGES)
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {error}")
