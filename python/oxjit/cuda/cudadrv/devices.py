"""The list of devices."""

from oxjit.cuda._runtime.devices import current_context as get_context
from oxjit.cuda._runtime.devices import gpus, require_context

__all__ = ["get_context", "gpus", "require_context"]
