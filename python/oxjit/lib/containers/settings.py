"""A dict whose keys are part of its type, as those of a dict of settings or of `**kwargs` are.

Each value has a type of its own, and costs nothing to look up. Any use that is not here makes it a hash table.
"""

from oxjit._frontend.primitives import field, field_names, has_field, needs_table, set_field
from oxjit._frontend.structs import Struct
from oxjit.lib._arguments import is_constant


def _has(settings, key):
    if not is_constant(key):
        needs_table(settings)
    return isinstance(key, str) and has_field(settings, key)


def _as_table(self, *_):
    needs_table(self)


class SettingsMethods(Struct):
    def __len__(self):
        return len(field_names(self))

    def __contains__(self, key):
        return _has(self, key)

    def __getitem__(self, key):
        if not _has(self, key):
            raise KeyError(key)
        return field(self, key)

    def get(self, key, default=None):
        return field(self, key) if _has(self, key) else default

    def __setitem__(self, key, value):
        if not _has(self, key):
            needs_table(self)
        set_field(self, key, value)

    __getattr__ = __delitem__ = __iter__ = __reversed__ = __repr__ = __eq__ = __or__ = __ror__ = __ior__ = _as_table
