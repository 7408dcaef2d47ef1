"""Writes `oxjit/lib/_index.py`, which lets the compiler import only the topics that a function needs.

usage: library_index.py [--check]
"""

import importlib
import pkgutil
import sys
from pathlib import Path

import oxjit.lib
from oxjit import _registry

INDEX = Path(oxjit.lib.__path__[0], "_index.py")
HEADER = '"""The topics that implement each function, method and attribute. Written by tools/library_index.py."""'


def current_text() -> str:
    for module in pkgutil.walk_packages(oxjit.lib.__path__, "oxjit.lib."):
        importlib.import_module(module.name)
    topics: dict[str, set[str]] = {}
    for target, registrations in _registry.registrations.items():
        for registration in registrations:
            topics.setdefault(_registry.index_key(target), set()).add(registration.topic)
    rows = [f"    {key!r}: {tuple(sorted(names))!r},\n".replace("'", '"') for key, names in sorted(topics.items())]
    return f"{HEADER}\n\nTOPICS: dict[str, tuple[str, ...]] = {{\n{''.join(rows)}}}\n"


def main(arguments: list[str]) -> int:
    text = current_text()
    if "--check" not in arguments:
        INDEX.write_text(text)
    elif INDEX.read_text() != text:
        print(f"{INDEX} is out of date: run tools/library_index.py", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
