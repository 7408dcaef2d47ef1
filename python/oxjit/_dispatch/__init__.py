"""Decorated functions: their options, their compiled versions, and the choice among those."""
