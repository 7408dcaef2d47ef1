"""Which topics implement each function, method and attribute, so that only those need be imported.

Importing the whole library takes longer than a first compilation, and a stored index could go stale. So this searches
the topics' source for their declarations. `implements` says how one must be written.
"""

import builtins
import functools
import os
import sys

from oxjit import _native

_PUNCTUATION = str.maketrans(',()"', "    ")
_TOPICS = _native.library_declarations(os.path.dirname(__file__))
#: By topic, the source of the targets that it declares.
_FUNCTIONS = {topic: text for topic, text, _ in _TOPICS if text}
_CLASSES = {topic: text for topic, _, text in _TOPICS if text}


@functools.cache
def _spellings(declarations: str) -> list[str]:
    return declarations.replace('numpy_function("', "np.").replace('="', ":").translate(_PUNCTUATION).split()


def _keys(declarations: str, name: str = "") -> set[str]:
    """Those of the targets whose spelling has this name in it."""
    return {_key(spelling) for spelling in _spellings(declarations) if name in spelling}


def _key(spelling: str) -> str:
    """What `index_key` gives for the target that is spelt so."""
    path, _, name = spelling.rpartition(".")
    if path in ("np.random", "np.ufunc"):
        return spelling.replace("np", "numpy", 1)
    if path.partition(".")[0] == "np":
        return f"numpy.{name}"
    if name.startswith(("method:", "attribute:")):
        return spelling
    if (package := path.partition(".")[0]) in sys.stdlib_module_names or package == "scipy":
        return f"{package}.{name}"
    if path in vars(builtins):
        return f"builtins.{name}"
    return f"builtins.{name}" if not path and name in vars(builtins) else f"oxjit.{name}"


@functools.lru_cache(maxsize=1024)
def topics_of(key: str) -> tuple[str, ...]:
    """The modules, below `oxjit.lib`, that declare the target with this `index_key`."""
    declarations = _CLASSES if key.startswith("class:") else _FUNCTIONS
    key = key.removeprefix("class:")
    name = key.replace(":", ".").rpartition(".")[2]
    return tuple(topic for topic, text in declarations.items() if name in text and key in _keys(text, name))


def import_topics_of(key: str) -> None:
    for topic in topics_of(key):
        __import__(f"oxjit.lib.{topic}")


def keys() -> list[str]:
    """The `index_key` of every target."""
    functions = {key for text in _FUNCTIONS.values() for key in _keys(text)}
    classes = {f"class:{key}" for text in _CLASSES.values() for key in _keys(text)}
    return sorted(functions | classes)


def import_every_topic() -> None:
    """But for those about a package that is not installed."""
    import importlib.util

    for topic, _, _ in _TOPICS:
        if topic.startswith("scipy.") and not importlib.util.find_spec("scipy"):
            continue
        __import__(f"oxjit.lib.{topic}")
