"""Resolves imports and variable names to what defines them."""

from __future__ import annotations

import builtins
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from unstall.analysis.link.index import Program
from unstall.analysis.link.program import Function, Module, Op
from unstall.analysis.lower.ir import Is, Mark
from unstall.analysis.solver import Solver
from unstall.frameworks.facts import Facts


class Space(NamedTuple):
    """A module or folder of the project, by its location, or anything outside it, by its name."""

    name: str
    is_external: bool


class Meaning(NamedTuple):
    definitions: Sequence[Op] = ()
    otherwise: Space | None = None
    """What it is if the definitions do not tell."""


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
    def __init__(self, solver: Solver, program: Program, facts: Facts) -> None:
        self._program, self._facts = program, facts
        index = program.index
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
        self.imported = solver.summary(self._imported, Meaning())
        self.ends = solver.summary(self._ends, ())
        self._globals = solver.summary(self._global_definitions, [])
        self._stars = solver.summary(self._starred, [])

    def _imported(self, op: Op) -> Meaning:
        module = op.function.module
        level = len(op.name) - len(op.name.lstrip("."))
        parts = [part for part in op.name.split(".") if part not in ("", "*")]
        location = module.directory
        for _ in range(level - 1):
            location = _parent(location)
        space = Space(location, False) if level else self._root(parts.pop(0), module)
        if not parts:
            return Meaning((), space)
        for part in parts[:-1]:
            inner = self._submodule(space, part) or self._space_of(self.member(space, part))
            if inner is None:
                return Meaning()
            space = inner
        # `from . import name` in a package's own __init__ must not find itself.
        is_own = space == Space(module.location, False)
        submodule = self._submodule(space, parts[-1]) if is_own or "*" in op.name else None
        return Meaning((), submodule) if submodule else self.member(space, parts[-1])

    def member(self, space: Space, name: str) -> Meaning:
        if space.is_external:
            return Meaning((), Space(self._facts.child(space.name, name), True))
        module = self._modules.get(space.name)
        qualified = self._facts.child(module.name, name) if module else ""
        is_framework = qualified.partition(".")[0] in self._facts.roots
        outside = Space(qualified, True) if is_framework else None
        if outside and self._facts.declares(qualified) and name[0].islower():
            return Meaning((), outside)
        definitions = self._globals((module, name)) if module else ()
        return Meaning(definitions, self._submodule(space, name) or outside)

    def variable(self, function: Function, name: str) -> Meaning:
        definitions = self.definitions(function, name)
        return Meaning(definitions, None if definitions else self.undefined(function.module, name))

    def _ends(self, op: Op) -> tuple[Op | Space, ...]:
        """What a dotted name stands for, through imports and renamings."""
        if op.kind in (Is.PHI, Is.HINT):
            meanings = [Meaning(op.operands)]
        elif op.kind == Is.IMPORT:
            meanings = [self.imported(op)]
        elif op.kind == Is.NAME:
            meanings = [self.variable(op.function, op.name)]
        elif op.kind == Is.ATTR:
            meanings = [self._attribute(owner, op.name) for owner in self.ends(op.arg(0))]
        else:
            return (op,)
        return tuple(dict.fromkeys(end for it in meanings for end in self._ends_of(it)))

    def _attribute(self, owner: Op | Space, name: str) -> Meaning:
        if isinstance(owner, Space):
            return self.member(owner, name)
        module = owner.function.module
        nested = module.cls(owner.name).member(name) if owner.kind == Is.CLASS else None
        return Meaning([nested] if nested else ())

    def _ends_of(self, meaning: Meaning) -> list[Op | Space]:
        found = [end for definition in meaning.definitions for end in self.ends(definition)]
        return found or ([meaning.otherwise] if meaning.otherwise else [])

    def _space_of(self, meaning: Meaning) -> Space | None:
        return next((end for end in self._ends_of(meaning) if isinstance(end, Space)), None)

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
        return self._globals((module, name))

    def _global_definitions(self, key: tuple[Module, str]) -> list[Op]:
        module, name = key
        own = [bound] if (bound := module.binding(name)) else []
        return own + self._stores(module, name) or self._through_stars(module, name)

    def undefined(self, module: Module, name: str) -> Space | None:
        """A name that no code here defines: one from an absent package's star, or a builtin."""
        for source in self._stars(module):
            qualified = self._facts.child(source.name, name)
            if source.is_external and self._facts.declares(qualified):
                return Space(qualified, True)
        qualified = self._facts.child("builtins", name)
        return Space(qualified, True) if hasattr(builtins, qualified.rpartition(".")[2]) else None

    def _stores(self, module: Module, name: str) -> list[Op]:
        return [
            op.arg(0)
            for function in module.mentioning(Mark.STORE + name)
            for op in function.of_kind(Is.SET_NAME)
            if op.name == name
        ]

    def _through_stars(self, module: Module, name: str) -> list[Op]:
        program = self._program
        has_stars = module.mentions(Mark.STAR_IMPORT)
        binders = program.modules_mentioning(Mark.BOUND + name) if has_stars else []
        if not binders:
            return []
        sources = (it.name for it in reversed(self._stars(module)) if not it.is_external)
        others = filter(None, map(self._modules.get, sources))
        # A big package stars hundreds of others: look first in those that hold a definition.
        holding = {folder for binder in binders for folder in _ancestors(binder.location)}
        passing_on = set(program.modules_mentioning(Mark.STAR_IMPORT))
        for other in sorted(others, key=lambda other: other.location not in holding):
            is_possible = other.location in holding or other in passing_on
            if is_possible and (definitions := self.global_definitions(other, name)):
                return definitions
        return []

    def _starred(self, module: Module) -> list[Space]:
        imports = module.top.of_kind(Is.IMPORT) if module.mentions(Mark.STAR_IMPORT) else ()
        spaces = (self._space_of(self.imported(op)) for op in imports if op.name.endswith("*"))
        return [space for space in spaces if space]

    def _submodule(self, parent: Space, name: str) -> Space | None:
        location = _child(parent.name, name)
        exists = location in self._modules or location in self._folders
        return Space(location, False) if exists and not parent.is_external else None

    def _root(self, name: str, importer: Module) -> Space:
        key = (name, importer.location)
        if key not in self._roots:
            self._roots[key] = self._find_root(name, importer)
        location = self._roots[key]
        if location is None:
            return Space(self._facts.child("", name), True)
        return Space(location, False)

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
