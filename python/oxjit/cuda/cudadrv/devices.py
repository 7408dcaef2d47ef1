"""The list of devices."""

from oxjit.cuda._devices import current_context as get_context
from oxjit.cuda._devices import gpus, require_context

__all__ = ["get_context", "gpus", "require_context"]
