"""Written by tools/library_index.py."""

TOPICS: dict[str, tuple[str, ...]] = {}
