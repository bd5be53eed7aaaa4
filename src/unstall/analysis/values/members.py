"""What an attribute of a value is."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from msgspec.structs import replace

from unstall.analysis.link.expressions import place
from unstall.analysis.link.imports import Meaning, Space
from unstall.analysis.link.links import Links
from unstall.analysis.link.program import Class, Function, Op
from unstall.analysis.lower.ir import Is, Mark
from unstall.analysis.solver import Solver
from unstall.analysis.values.lattice import UNKNOWN, Kind, Value, ValueOf, external, join, join_all

SUPER = "super"
UNKNOWN_OWNER = "?"
_PROPERTIES = ("property", "cached_property", "lazy_property", "abstractproperty")


class Members:
    def __init__(self, solver: Solver, links: Links, of: ValueOf) -> None:
        self._links, self._classes, self._of = links, links.classes, of
        self._of_instance = solver.summary(self._of_classes, UNKNOWN, join)
        self._foreign_stores = solver.summary(self._find_foreign_stores, {})

    def of(self, owner: Value, name: str) -> Value:
        """The attribute itself: a property is still a function, and an external one a name."""
        kind = owner.kind
        if kind == Kind.MODULE:
            return self.meant(self._links.imports.member(Space(owner.name, False), name))
        if owner.sources and kind in (Kind.INSTANCE, Kind.OBJECT):
            field = join_all(map(self._of, self._fields(owner, name)))
            if field.kind not in Kind.NO_EVIDENCE:
                return field
            owner = replace(owner, sources=())
        if kind in (Kind.INSTANCE, Kind.CLASS):
            return self._of_instance((owner, name))
        if kind in Kind.CONTAINERS:
            return external(f"{kind}.{name}")
        if owner.name and kind != Kind.FUNCTION:
            return external(self._links.facts.child(owner.name, name))
        return UNKNOWN

    def meant(self, meaning: Meaning) -> Value:
        value = join_all(map(self._of, meaning.definitions)) if meaning.definitions else UNKNOWN
        if value.kind != Kind.UNKNOWN or not (space := meaning.otherwise):
            return value
        return Value(Kind.EXTERNAL if space.is_external else Kind.MODULE, space.name)

    def getters(self, member: Value) -> tuple[Function, ...]:
        """The functions that loading it runs, if it is a property."""
        return (
            member.functions if member.functions and self.is_property(member.functions[0]) else ()
        )

    def is_property(self, function: Function) -> bool:
        return self._classes.is_decorated(function, *_PROPERTIES)

    def definitions(self, owner: Value, name: str) -> list[Op]:
        """The operations whose values an attribute can hold."""
        if owner.kind == Kind.MODULE:
            return [*self._links.imports.member(Space(owner.name, False), name).definitions]
        found = self._fields(owner, name) if owner.kind in (Kind.INSTANCE, Kind.OBJECT) else []
        for cls in owner.classes:
            found += self._in_bodies(owner, cls, name)
            if owner.kind == Kind.INSTANCE:
                found += [store.arg(1) for store in self.stores(cls, name)]
        return found

    def stored_before(self, load: Op) -> list[Op]:
        """What its own function put there, which holds whatever the owner is."""
        function = load.function
        if not function.mentions(Mark.FOREIGN_STORE + load.name):
            return []
        stores = (it for it in function.of_kind(Is.SET_ATTR) if it.name == load.name)
        return [it.arg(1) for it in stores if it.index < load.index and place(it) == place(load)]

    def stores(self, cls: Class, name: str) -> list[Op]:
        """The assignments to this attribute of `self` that can reach an instance of the class."""
        classes = self._classes
        inherited = classes.stores(classes.lineage(cls), name)
        is_known = inherited or classes.member(cls, name)
        return inherited if is_known else classes.stores(classes.subclasses(cls), name)

    def _fields(self, record: Value, name: str) -> list[Op]:
        """What a config object, a data class or a named tuple was given, when made or later."""
        found = []
        for made in record.sources:
            cls = record.classes[0] if len(record.classes) == 1 else None
            position = _field_position(cls, name) if cls and made.positional else None
            found += [given] if (given := made.argument(position, name)) else []
            found += self._foreign_stores(name).get(made, ())
        return found

    def _find_foreign_stores(self, name: str) -> Mapping[Op, list[Op]]:
        """For each record, what other code stores in this attribute of it."""
        found, mark = defaultdict(list), Mark.FOREIGN_STORE + name
        for module in self._links.program.modules_mentioning(mark):
            for function in module.mentioning(mark):
                for store in function.of_kind(Is.SET_ATTR):
                    if store.name == name and not self._classes.is_self(store.arg(0)):
                        for made in self._of(store.arg(0)).sources:
                            found[made].append(store.arg(1))
        return found

    def _in_bodies(self, owner: Value, cls: Class, name: str) -> list[Op]:
        members = [self._classes.member(cls, name, after=owner.name == SUPER)]
        if not owner.exact:
            members += [subclass.member(name) for subclass in self._classes.subclasses(cls)]
        return [member for member in members if member]

    def _of_classes(self, key: tuple[Value, str]) -> Value:
        owner, name = key
        if name == "__class__":
            return replace(owner, kind=Kind.CLASS)
        definitions = self.definitions(owner, name)
        if not definitions:
            types = [name for cls in owner.classes for name in self._classes.types(cls)]
            return external(f"{types[0]}.{name}") if types else UNKNOWN
        return join_all(self._bound(owner, self._of(op)) for op in definitions)

    def _bound(self, owner: Value, member: Value) -> Value:
        if member.kind != Kind.FUNCTION or not member.functions:
            return member
        classes, function = self._classes, member.functions[0]
        binds = classes.takes_self(function) and (
            owner.kind == Kind.INSTANCE or classes.is_decorated(function, "classmethod")
        )
        return replace(member, is_bound=True) if binds else member


def _field_position(cls: Class, name: str) -> int | None:
    ops = cls.function.ops
    members = cls.function.body.members[cls.number]
    fields = sorted(
        (index, field) for field, index in members.items() if ops[index].kind == Is.HINT
    )
    return next((position for position, (_, field) in enumerate(fields) if field == name), None)
