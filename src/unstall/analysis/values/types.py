"""Between values and the frameworks' names for types."""

from __future__ import annotations

from unstall.analysis.link.classes import Classes
from unstall.analysis.values.lattice import (
    ARRAY,
    RANGE,
    SCALAR,
    SHAPE,
    TEXT,
    UNKNOWN,
    Kind,
    Value,
    tensor,
)
from unstall.frameworks.facts import FRAMEWORKS, Facts
from unstall.frameworks.schema import DEVICE_TENSOR, HOST_TENSOR, Trait

FRAMEWORK_OF_ROOT = {root: framework for framework in FRAMEWORKS for root in framework.roots}
_PLAIN = {value.name: value for value in (ARRAY, RANGE, SCALAR, SHAPE, TEXT)}


def tensor_type_of(name: str) -> str:
    """The tensor type of the framework that a qualified name belongs to."""
    framework = FRAMEWORK_OF_ROOT.get(name.partition(".")[0])
    return framework.tensor if framework else ""


class Types:
    def __init__(self, facts: Facts, classes: Classes) -> None:
        self._facts, self._classes = facts, classes

    def of(self, value: Value) -> tuple[str, ...]:
        """The framework types that an object has."""
        if value.kind == Kind.INSTANCE:
            return tuple(name for cls in value.classes for name in self._classes.types(cls))
        return (value.name,) if value.kind == Kind.OBJECT else ()

    def having(self, value: Value, trait: Trait) -> str:
        """The first of its types that has the trait, or ""."""
        return next((name for name in self.of(value) if trait in self._facts.traits(name)), "")

    def instance_of(self, cls: Value) -> Value:
        """A value of the class that a type hint names."""
        if cls.kind == Kind.CLASS:
            return Value(Kind.INSTANCE, classes=cls.classes, exact=False)
        if cls.kind != Kind.EXTERNAL or cls.name.startswith(("typing", "collections.abc.")):
            return UNKNOWN
        declared = self._facts.returns(cls.name)
        if declared is None and cls.name.startswith("builtins."):
            declared = cls.name.removeprefix("builtins.")
            return Value(declared) if declared in Kind.CONTAINERS else UNKNOWN
        return self.declared(declared or cls.name, cls.name)

    def of_attribute(self, owner: Value, name: str) -> Value:
        declared = self._facts.returns(name)
        return owner if declared in (owner.name, None) else self.declared(declared or "", name)

    def declared(self, declared: str, name: str) -> Value:
        """The value for what the facts say that `name` gives."""
        if declared in _PLAIN:
            return _PLAIN[declared]
        if declared in self._facts.tensors:
            return tensor(declared, None)
        if declared in (HOST_TENSOR, DEVICE_TENSOR):
            return tensor(tensor_type_of(name), declared == DEVICE_TENSOR)
        container, _, element = declared.rstrip("]").partition("[")
        if container in Kind.CONTAINERS:
            return Value(container, element=self.declared(element, name))
        return Value(Kind.OBJECT, declared) if declared else UNKNOWN
