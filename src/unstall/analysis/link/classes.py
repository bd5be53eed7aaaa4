"""The project's class hierarchy, and where it meets the frameworks'."""

from __future__ import annotations

from collections.abc import Collection

from unstall.analysis.link.imports import Imports, Space
from unstall.analysis.link.index import Program
from unstall.analysis.link.program import Class, Function, Op
from unstall.analysis.lower.ir import Is, Mark
from unstall.analysis.solver import Solver
from unstall.frameworks.facts import Facts, patterns
from unstall.frameworks.schema import Hook

_MANY_SUBCLASSES = 24
"""An instance of a class with more than this is taken for what that class itself defines."""


class Classes:
    def __init__(self, solver: Solver, program: Program, facts: Facts, imports: Imports) -> None:
        self._program, self._facts, self._imports = program, facts, imports
        self._ancestors = solver.summary(self._find_ancestors, [])
        self.types = solver.summary(self._types, ())
        self.descendants = solver.summary(self._descendants, None)
        self._hooks = solver.summary(self._hook, None)

    def lineage(self, cls: Class) -> list[Class]:
        """The class and its ancestors in the project, in the order that lookup takes."""
        return [cls, *self._ancestors(cls)]

    def _bases(self, cls: Class) -> list[Op | Space]:
        return [end for base in cls.op.operands for end in self._imports.ends(base)]

    def _find_ancestors(self, cls: Class) -> list[Class]:
        order: list[Class] = []
        for base in self._bases(cls):
            if isinstance(base, Op) and base.kind == Is.CLASS:
                order += self.lineage(base.function.module.cls(base.name))
        # A shared ancestor comes after all of its children.
        return [it for it in dict.fromkeys(reversed(order)) if it is not cls][::-1]

    def _types(self, cls: Class) -> tuple[str, ...]:
        """The framework types that its instances have, the most useful first."""
        named, declared = [], []
        for ancestor in self.lineage(cls):
            declared.append(self._facts.returns(ancestor.qualified_name, in_project=True))
            for base in self._bases(ancestor):
                if isinstance(base, Space) and base.is_external and not _is_plain(base.name):
                    named.append(base.name)
                    declared.append(self._facts.returns(base.name))
        return tuple(dict.fromkeys([*filter(None, declared), *named]))

    def subclasses(self, cls: Class) -> list[Class]:
        return self.descendants(cls) or []

    def _descendants(self, cls: Class) -> list[Class] | None:
        """None if they are too many for any one of them to say what an instance is."""
        found = [cls]
        for parent in found:
            candidates = self._program.classes_with_base_spelled(parent, _MANY_SUBCLASSES)
            if candidates is None or len(found) > _MANY_SUBCLASSES:
                return None
            found += [c for c in candidates if c not in found and parent in self._ancestors(c)]
        return [c for c in found[1:] if c.module.is_test <= cls.module.is_test]

    def member(self, cls: Class, name: str, *, after: bool = False) -> Op | None:
        """What the class or an ancestor binds to the name. `after` skips the class: `super()`."""
        for ancestor in self.lineage(cls)[after:]:
            if member := ancestor.member(name):
                return member
        return None

    def stores(self, family: Collection[Class], name: str) -> list[Op]:
        """The `self.name = ...` operations in these classes' own methods."""
        return [
            op
            for function in self._using(family, Mark.STORE + name)
            for op in function.of_kind(Is.SET_ATTR)
            if op.name == name and self.is_self(op.arg(0))
        ]

    def loads_on_self(self, family: Collection[Class], name: str) -> list[Op]:
        return [
            op
            for function in self._using(family, name)
            for op in function.loads_of(name)
            if op.kind == Is.ATTR and self.is_self(op.arg(0))
        ]

    def _using(self, family: Collection[Class], name: str) -> list[Function]:
        """The methods of these classes that mention a name, and the functions within them."""
        return [
            function
            for cls in family
            for function in map(cls.module.function, cls.module.using(name, cls))
        ]

    def around(self, function: Function) -> Class | None:
        """The class of the method that a function is, or is defined in."""
        method = _enclosing_method(function)
        return method.owner if method else None

    def is_self(self, op: Op) -> bool:
        if op.kind == Is.PARAM:
            return op.index == 0 and self.takes_self(op.function)
        if op.kind != Is.NAME or not (method := _enclosing_method(op.function)):
            return False
        return self.takes_self(method) and method.ops[0].label == op.name

    def takes_self(self, function: Function) -> bool:
        """Whether the first parameter is an instance or a class that the caller does not pass."""
        is_method = function.head.owner >= 0 and function.head.positional_count > 0
        return is_method and not self.is_decorated(function, "staticmethod")

    def is_decorated(self, function: Function, *spellings: str) -> bool:
        closure = function.closure
        return bool(
            closure and closure.args and any(op.spelling in spellings for op in closure.operands)
        )

    def hook(self, function: Function) -> Hook | None:
        """The framework's hook that this function implements."""
        return self._hooks(function) if function.name in self._facts.hooks else None

    def _hook(self, function: Function) -> Hook | None:
        names = [function.qualified_name.rpartition(".")[0]]
        if owner := function.owner:
            names += [cls.qualified_name for cls in self.lineage(owner)]
            names += self.types(owner)
        keys = {key for name in names for key in patterns(name)}
        hooks = self._facts.hooks[function.name]
        return next((hook for hook in hooks if not keys.isdisjoint(hook.bases)), None)

    def likely_hook(self, function: Function) -> Hook | None:
        """A hook that the class has the shape for, though it is not seen to inherit it."""
        owner, roots = function.owner, function.module.lowered.imported_roots
        for hook in self._facts.hooks.get(function.name, ()) if owner else ():
            has_shape = owner and any(self.member(owner, name) for name in hook.beside)
            if has_shape and (not hook.receives or hook.receives.partition(".")[0] in roots):
                return hook
        return None


def _enclosing_method(function: Function) -> Function | None:
    scope: Function | None = function
    while scope and scope.head.owner < 0:
        scope = scope.parent
    return scope


def _is_plain(base: str) -> bool:
    return base == "builtins.object" or base.startswith(("abc.", "typing."))
