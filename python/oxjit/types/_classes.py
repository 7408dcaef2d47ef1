"""The types of jitclasses."""

from __future__ import annotations

from typing import Any

from oxjit.types import _core as core

STORAGE = core.List(core.Tuple([core.List(core.int64), core.int64]))


class ClassInstanceType(core._Struct):
    """An instance of the jitclass `instance_class`."""

    def __init__(self, cls: Any) -> None:
        super().__init__(cls, (STORAGE,))
        self.name = f"instance.jitclass.{cls.__name__}"

    def __reduce__(self) -> tuple[Any, ...]:
        return ClassInstanceType, (self.instance_class,)

    @property
    def class_type(self) -> ClassType:
        return ClassType(self.instance_class)

    @property
    def struct(self) -> dict[str, core.Type]:
        """The fields' types."""
        return dict(self.instance_class._jitclass_fields)


class ClassType(core.Function):
    """A jitclass."""

    @property
    def instance_type(self) -> ClassInstanceType:
        return ClassInstanceType(self.value)


class DeferredType(core.Type):
    """Stands for a type that `define` gives later, so that a jitclass can have a field of its own type."""

    def __init__(self) -> None:
        self.name, self._code = "deferred", ("deferred", self)
        self._defined: core.Type | None = None

    def define(self, typ: core.Type) -> None:
        if self._defined is not None:
            raise TypeError(f"this deferred type is already defined, as {self._defined}")
        self._defined = typ = core._checked(typ)
        self.name, self._code = typ.name, typ._code

    def _identity(self) -> object:
        return id(self) if self._defined is None else self._defined._identity()


deferred_type = DeferredType
