"""Which topics implement each function, method and attribute, so that only those need be imported.

Importing the whole library takes longer than a first compilation, and a stored index could go stale. So this searches
the topics' source for their declarations. `implements` says how one must be written.
"""

import builtins
import functools
import os
import re
import sys
from collections.abc import Iterator

#: The targets of a decorator or a top-level call. They end with the call, or at a keyword that is not given a string.
_FUNCTIONS = rb'(?s)implements(?<=[\n@]implements)\w*\((.*?)(?:\)[(\n]| \w+=[^"])'
_CLASSES = rb"stands_for=([^:]*)"
_PUNCTUATION = str.maketrans(',()"', "    ")


def _read(folder: str, package: str = "") -> Iterator[tuple[str, bytes]]:
    """Each topic's name and source. A private module holds helpers, and declares nothing."""
    for entry in os.scandir(folder):
        if entry.name.startswith(("_", ".")):
            continue
        if entry.name.endswith(".py"):
            with open(entry.path, "rb", buffering=0) as file:
                yield package + entry.name.removesuffix(".py"), file.read()
        elif entry.is_dir():
            yield from _read(entry.path, f"{package}{entry.name}.")


_SOURCES = dict(_read(os.path.dirname(__file__)))


@functools.cache
def _declarations(pattern: bytes) -> dict[str, str]:
    find = re.compile(pattern).findall
    return {topic: b" ".join(find(source)).decode() for topic, source in _SOURCES.items()}


@functools.cache
def _keys(declarations: str) -> frozenset[str]:
    plain = declarations.replace('numpy_function("', "np.").replace('="', ":")
    return frozenset(map(_key, plain.translate(_PUNCTUATION).split()))


def _key(spelling: str) -> str:
    """What `index_key` gives for the target that is spelt so."""
    path, _, name = spelling.rpartition(".")
    if path in ("np.random", "np.ufunc"):
        return spelling.replace("np", "numpy", 1)
    if path.partition(".")[0] == "np":
        return f"numpy.{name}"
    if path in sys.stdlib_module_names or name.startswith(("method:", "attribute:")):
        return spelling
    return f"builtins.{name}" if not path and name in vars(builtins) else f"oxjit.{name}"


@functools.lru_cache(maxsize=1024)
def topics_of(key: str) -> tuple[str, ...]:
    """The modules, below `oxjit.lib`, that declare the target with this `index_key`."""
    pattern = _CLASSES if key.startswith("class:") else _FUNCTIONS
    key = key.removeprefix("class:")
    name = key.replace(":", ".").rpartition(".")[2]
    return tuple(topic for topic, text in _declarations(pattern).items() if name in text and key in _keys(text))


def import_topics_of(key: str) -> None:
    for topic in topics_of(key):
        __import__(f"oxjit.lib.{topic}")


def keys() -> list[str]:
    """The `index_key` of every target."""
    functions = {key for text in _declarations(_FUNCTIONS).values() for key in _keys(text)}
    classes = {f"class:{key}" for text in _declarations(_CLASSES).values() for key in _keys(text)}
    return sorted(functions | classes)


def import_every_topic() -> None:
    for topic in _SOURCES:
        __import__(f"oxjit.lib.{topic}")
