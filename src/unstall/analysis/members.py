"""What an attribute of a value is."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec.structs import replace

from unstall.analysis.ir import Op
from unstall.analysis.lattice import UNKNOWN, Kind, Value, external, join_all
from unstall.analysis.program import Class, Function

if TYPE_CHECKING:
    from unstall.analysis.hub import Analysis

SUPER = "super"
UNKNOWN_OWNER = "?"
_PROPERTIES = ("property", "cached_property", "lazy_property", "abstractproperty")


class Members:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._of_instance: dict[tuple[Value, str], Value] = {}

    def of(self, owner: Value, name: str) -> Value:
        """The attribute itself: a property is still a function, and an external one a name."""
        kind = owner.kind
        if kind == Kind.MODULE:
            return self._analysis.imports.in_module(owner.name, name)
        if kind in (Kind.INSTANCE, Kind.CLASS):
            key = (owner, name)
            if key not in self._of_instance:
                self._of_instance[key] = self._of_classes(owner, name)
            return self._of_instance[key]
        if kind in Kind.CONTAINERS:
            return external(f"{kind}.{name}")
        if owner.name and kind != Kind.FUNCTION:
            return external(self._analysis.facts.child(owner.name, name))
        return UNKNOWN

    def loaded(self, op: Op) -> Value:
        """The value of `owner.name` where it is not called at once."""
        owner = self._analysis.values.of(op.arg(0))
        member = self.of(owner, op.name)
        if member.functions and self.is_property(member.functions[0]):
            return join_all(map(self._analysis.values.returned_by, member.functions))
        if member.kind == Kind.EXTERNAL and owner.kind in (Kind.TENSOR, Kind.ARRAY):
            return self._analysis.results.of_attribute(owner, member.name)
        return member

    def is_property(self, function: Function) -> bool:
        return self._analysis.classes.is_decorated(function, *_PROPERTIES)

    def definitions(self, owner: Value, name: str) -> list[Op]:
        """The operations whose values an attribute of a class, instance or module can hold."""
        if owner.kind == Kind.MODULE:
            module = self._analysis.imports.module_at(owner.name)
            return self._analysis.imports.global_definitions(module, name) if module else []
        found: list[Op] = []
        for cls in owner.classes:
            found += self._in_bodies(owner, cls, name)
            if owner.kind == Kind.INSTANCE:
                found += [store.arg(1) for store in self.stores(cls, name)]
        return found

    def stores(self, cls: Class, name: str) -> list[Op]:
        """The assignments to this attribute of `self` that can reach an instance of the class."""
        classes = self._analysis.classes
        inherited = [op for c in classes.lineage(cls) for op in classes.stores(c, name)]
        if inherited or classes.member(cls, name):
            return inherited
        return [op for c in classes.subclasses(cls) for op in classes.stores(c, name)]

    def _in_bodies(self, owner: Value, cls: Class, name: str) -> list[Op]:
        classes = self._analysis.classes
        members = [classes.member(cls, name, after=owner.name == SUPER)]
        if not owner.exact:
            members += [subclass.member(name) for subclass in classes.subclasses(cls)]
        return [member for member in members if member]

    def _of_classes(self, owner: Value, name: str) -> Value:
        analysis = self._analysis
        if name == "__class__":
            return replace(owner, kind=Kind.CLASS)
        definitions = self.definitions(owner, name)
        if not definitions:
            types = [name for cls in owner.classes for name in analysis.classes.types(cls)]
            return external(f"{types[0]}.{name}") if types else UNKNOWN
        return join_all(self._bound(owner, analysis.values.of(op)) for op in definitions)

    def _bound(self, owner: Value, member: Value) -> Value:
        if member.kind != Kind.FUNCTION or not member.functions:
            return member
        classes, function = self._analysis.classes, member.functions[0]
        binds = classes.takes_self(function) and (
            owner.kind == Kind.INSTANCE or classes.is_decorated(function, "classmethod")
        )
        return replace(member, is_bound=True) if binds else member
