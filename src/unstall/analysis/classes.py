"""The project's class hierarchy, and where it meets the frameworks'."""

from __future__ import annotations

from typing import TYPE_CHECKING

from unstall.analysis.ir import Is, Mark, Op
from unstall.analysis.lattice import Kind
from unstall.analysis.program import Class, Function
from unstall.frameworks.facts import patterns
from unstall.frameworks.schema import Hook

if TYPE_CHECKING:
    from unstall.analysis.hub import Analysis

_MOST_SUBCLASSES = 24
"""With more subclasses than this, a base class says too little about any one object."""


class Classes:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._lineages: dict[Class, list[Class]] = {}
        self._types: dict[Class, tuple[str, ...]] = {}
        self._subclasses: dict[Class, list[Class]] = {}
        self._stores: dict[tuple[Class, str], list[Op]] = {}
        self._hooks: dict[Function, Hook | None] = {}

    def lineage(self, cls: Class) -> list[Class]:
        """The class and its ancestors in the project, in the order that lookup takes."""
        if cls not in self._lineages:
            self._lineages[cls] = [cls]  # a cycle of bases ends here
            order = [cls]
            for base in cls.op.operands:
                for parent in self._analysis.values.of(base).classes:
                    order += self.lineage(parent)
            # A shared ancestor comes after all of its children.
            self._lineages[cls] = [cls, *(c for c in _last_occurrences(order) if c is not cls)]
        return self._lineages[cls]

    def types(self, cls: Class) -> tuple[str, ...]:
        """The framework types that its instances have, the most useful first."""
        if cls not in self._types:
            facts = self._analysis.facts
            named, declared = [], []
            for ancestor in self.lineage(cls):
                declared.append(facts.returns(ancestor.qualified_name, in_project=True))
                for base in map(self._analysis.values.of, ancestor.op.operands):
                    if base.kind == Kind.EXTERNAL and not _is_plain_base(base.name):
                        named.append(base.name)
                        declared.append(facts.returns(base.name))
            self._types[cls] = tuple(dict.fromkeys([*filter(None, declared), *named]))
        return self._types[cls]

    def subclasses(self, cls: Class) -> list[Class]:
        """Every descendant, or none if there are too many to say anything."""
        if cls not in self._subclasses:
            found = [cls]
            for parent in found:
                program = self._analysis.program
                candidates = program.classes_with_base_spelled(parent.name, _MOST_SUBCLASSES)
                if candidates is None or len(found) > _MOST_SUBCLASSES:
                    found = [cls]
                    break
                found += [c for c in candidates if c not in found and parent in self.lineage(c)]
            self._subclasses[cls] = [c for c in found[1:] if c.module.is_test <= cls.module.is_test]
        return self._subclasses[cls]

    def member(self, cls: Class, name: str, *, after: bool = False) -> Op | None:
        """What the class or an ancestor binds to the name. `after` skips the class: `super()`."""
        for ancestor in self.lineage(cls)[after:]:
            if member := ancestor.member(name):
                return member
        return None

    def stores(self, cls: Class, name: str) -> list[Op]:
        """The `self.name = ...` operations in this class's own methods."""
        key = (cls, name)
        if key not in self._stores:
            self._stores[key] = [
                op
                for function in cls.module.mentioning(Mark.STORE + name)
                if (method := self.enclosing_method(function)) and method.owner is cls
                for op in function.ops
                if op.kind == Is.SET_ATTR and op.name == name and self.is_self(op.arg(0))
            ]
        return self._stores[key]

    def enclosing_method(self, function: Function) -> Function | None:
        scope: Function | None = function
        while scope and scope.head.owner < 0:
            scope = scope.parent
        return scope

    def is_self(self, op: Op) -> bool:
        if op.kind == Is.PARAM:
            return op.index == 0 and self.takes_self(op.function)
        if op.kind != Is.NAME or not (method := self.enclosing_method(op.function)):
            return False
        return self.takes_self(method) and method.ops[0].label == op.name

    def takes_self(self, function: Function) -> bool:
        """Whether the first parameter is an instance or a class that the caller does not pass."""
        is_method = function.head.owner >= 0 and function.head.positional_count > 0
        return is_method and not self.is_decorated(function, "staticmethod")

    def is_decorated(self, function: Function, *spellings: str) -> bool:
        closure = function.closure
        return bool(closure and any(op.spelling in spellings for op in closure.operands))

    def hook(self, function: Function) -> Hook | None:
        """The framework's hook that this function implements."""
        if function.name not in self._analysis.facts.hooks:
            return None
        if function not in self._hooks:
            names = [function.qualified_name.rpartition(".")[0]]
            if owner := function.owner:
                names += [cls.qualified_name for cls in self.lineage(owner)]
                names += self.types(owner)
            keys = {key for name in names for key in patterns(name)}
            hooks = self._analysis.facts.hooks[function.name]
            matching = (hook for hook in hooks if not keys.isdisjoint(hook.bases))
            self._hooks[function] = next(matching, None)
        return self._hooks[function]


def _last_occurrences(classes: list[Class]) -> list[Class]:
    return list(dict.fromkeys(reversed(classes)))[::-1]


def _is_plain_base(name: str) -> bool:
    return name == "builtins.object" or name.startswith(("abc.", "typing."))
