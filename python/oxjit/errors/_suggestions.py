"""The known name that a misspelt one is nearest to."""

import difflib
from collections.abc import Iterable


def closest(name: str, known: Iterable[str]) -> str | None:
    matches = difflib.get_close_matches(name, [other for other in known if other != name], n=1, cutoff=0.75)
    return matches[0] if matches else None


def did_you_mean(name: str, known: Iterable[str]) -> str | None:
    match = closest(name, known)
    return match and f"did you mean `{match}`?"
