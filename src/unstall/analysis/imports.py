"""Resolves imports and variable names to what defines them."""

from __future__ import annotations

import builtins
import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile
from typing import TYPE_CHECKING

from unstall.analysis.ir import Is, Mark, Op
from unstall.analysis.lattice import UNKNOWN, Kind, Value, external, join_all
from unstall.analysis.program import Function, Module

if TYPE_CHECKING:
    from unstall.analysis.hub import Analysis


def _parent(location: str) -> str:
    return location.rpartition("/")[0]


def _ancestors(location: str) -> Iterator[str]:
    """The location itself, and each folder above it."""
    yield location
    while location:
        location = _parent(location)
        yield location


def _child(location: str, name: str) -> str:
    return f"{location}/{name}" if location else name


class Imports:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._facts = analysis.facts
        index = analysis.program.index
        self._packages = index.packages
        self._modules = {m.location: m for m in index.modules if m.path.suffix != ".ipynb"}
        self._folders: set[str] = set()
        self._top_level: defaultdict[str, list[str]] = defaultdict(list)
        for location, module in self._modules.items():
            if "." not in module.name:
                self._top_level[module.name].append(location)
            while (location := _parent(location)) and location not in self._folders:
                self._folders.add(location)
        self._roots: dict[tuple[str, str], str | None] = {}
        self._stars: dict[Module, list[Op]] = {}
        self._globals: dict[tuple[Module, str], list[Op]] = {}

    def imported(self, op: Op) -> Value:
        container, name = self._container(op)
        if not name:
            return container
        # `from . import name` in a package's own __init__ must not find itself.
        is_own = container.kind == Kind.MODULE and container.name == op.function.module.location
        submodule = self._submodule(container, name) if is_own or "*" in op.name else None
        return submodule or self._analysis.members.of(container, name)

    def imported_definitions(self, op: Op) -> list[Op]:
        container, name = self._container(op)
        return self._analysis.members.definitions(container, name) if name else []

    def _container(self, op: Op) -> tuple[Value, str]:
        """The module that an import takes its last name from, and that name."""
        module = op.function.module
        level = len(op.name) - len(op.name.lstrip("."))
        parts = [part for part in op.name.split(".") if part not in ("", "*")]
        if level:
            location = module.directory
            for _ in range(level - 1):
                location = _parent(location)
            value = Value(Kind.MODULE, location)
        else:
            value = self._root(parts.pop(0), module)
        for part in parts[:-1]:
            value = self._submodule(value, part) or self._analysis.members.of(value, part)
        return value, parts[-1] if parts else ""

    def in_module(self, location: str, name: str) -> Value:
        """An attribute of one of the project's modules or folders."""
        module = self._modules.get(location)
        qualified = self._facts.child(module.name, name) if module else ""
        is_framework = qualified.partition(".")[0] in self._facts.roots
        if is_framework and self._facts.declares(qualified) and name[0].islower():
            return external(qualified)
        if module and (definitions := self.global_definitions(module, name)):
            value = join_all(map(self._analysis.values.of, definitions))
            if value.kind != Kind.UNKNOWN:
                return value
        if submodule := self._submodule(Value(Kind.MODULE, location), name):
            return submodule
        return external(qualified) if is_framework else UNKNOWN

    def module_at(self, location: str) -> Module | None:
        return self._modules.get(location)

    def definitions(self, function: Function, name: str) -> list[Op]:
        """The values that a variable of an enclosing scope can hold, seen from a function."""
        scope = function.parent
        while scope and scope.number:
            if name in scope.body.bindings:
                return [scope.ops[scope.body.bindings[name]], *self._stores(scope.module, name)]
            scope = scope.parent
        if not function.number:  # the top level knows its own variables: this is none of them
            stores = self._stores(function.module, name)
            return stores or self._through_stars(function.module, name)
        return self.global_definitions(function.module, name)

    def global_definitions(self, module: Module, name: str) -> list[Op]:
        key = (module, name)
        if key not in self._globals:
            self._globals[key] = []  # star imports can form a cycle
            own = [bound] if (bound := module.binding(name)) else []
            self._globals[key] = own + self._stores(module, name) or self._through_stars(
                module, name
            )
        return self._globals[key]

    def undefined(self, module: Module, name: str) -> Value:
        """A name that no code here defines: one from an absent package's star, or a builtin."""
        for star in self._star_imports(module):
            source = self._analysis.values.of(star)
            if source.kind == Kind.EXTERNAL:
                qualified = self._facts.child(source.name, name)
                if self._facts.declares(qualified):
                    return external(qualified)
        qualified = self._facts.child("builtins", name)
        return external(qualified) if hasattr(builtins, qualified.rpartition(".")[2]) else UNKNOWN

    def _stores(self, module: Module, name: str) -> list[Op]:
        return [
            op.arg(0)
            for function in module.mentioning(Mark.STORE + name)
            for op in function.of_kind(Is.SET_NAME)
            if op.name == name
        ]

    def _through_stars(self, module: Module, name: str) -> list[Op]:
        stars = self._star_imports(module)
        program = self._analysis.program
        binders = program.modules_mentioning(Mark.BOUND + name) if stars else []
        if not binders:
            return []
        sources = (self._analysis.values.of(star) for star in reversed(stars))
        others = [
            other
            for source in sources
            if source.kind == Kind.MODULE and (other := self._modules.get(source.name))
        ]
        # A big package stars hundreds of others: look first in those that hold a definition.
        holding = {folder for binder in binders for folder in _ancestors(binder.location)}
        passing_on = set(program.modules_mentioning(Mark.STAR_IMPORT))
        for other in sorted(others, key=lambda other: other.location not in holding):
            is_possible = other.location in holding or other in passing_on
            if is_possible and (definitions := self.global_definitions(other, name)):
                return definitions
        return []

    def _star_imports(self, module: Module) -> list[Op]:
        if module not in self._stars:
            imports = module.top.of_kind(Is.IMPORT)
            self._stars[module] = [op for op in imports if op.name.endswith("*")]
        return self._stars[module]

    def _submodule(self, parent: Value, name: str) -> Value | None:
        location = _child(parent.name, name)
        exists = location in self._modules or location in self._folders
        return Value(Kind.MODULE, location) if parent.kind == Kind.MODULE and exists else None

    def _root(self, name: str, importer: Module) -> Value:
        key = (name, importer.location)
        if key not in self._roots:
            self._roots[key] = self._find_root(name, importer)
        location = self._roots[key]
        return (
            external(self._facts.child("", name))
            if location is None
            else Value(Kind.MODULE, location)
        )

    def _find_root(self, name: str, importer: Module) -> str | None:
        """Search as the interpreter would, from wherever the program might be started."""
        if name in sys.stdlib_module_names:
            return None
        named = self._top_level.get(name, [])
        if name in self._facts.roots:
            named = [location for location in named if location in self._packages]
            return self._nearest(named, importer)
        folders = list(_ancestors(importer.directory))
        # A package's own folder is on the path only in Python 2, or for a script inside it.
        folders.sort(key=lambda folder: folder in self._packages)
        candidates = [_child(folder, name) for folder in folders]
        for location in candidates:
            if location in self._modules and location != importer.location:
                return location
        packages = [location for location in named if location in self._packages]
        return (
            self._nearest(packages, importer)
            or next((location for location in candidates if location in self._folders), None)
            or (named[0] if len(named) == 1 and named[0] != importer.location else None)
            or (f"src/{name}" if f"src/{name}" in self._folders else None)
        )

    def _nearest(self, locations: list[str], importer: Module) -> str | None:
        def shared_depth(location: str) -> int:
            pairs = zip(location.split("/"), importer.location.split("/"), strict=False)
            return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))

        return max(locations, key=shared_depth, default=None)
