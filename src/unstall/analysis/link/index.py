"""Finds code by name across a project, without decoding any body."""

from __future__ import annotations

import zlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cached_property
from pathlib import Path

from unstall.analysis.link.program import Class, Module
from unstall.analysis.lower.ir import LoweredFile
from unstall.analysis.solver import Ledger

Question = tuple[str, str]
"""A table of the index, and a name in it."""

_MENTIONS, _DEFINES, _EXTENDS, _RENAMES = "mentions", "defines", "extends", "renames"
_NAMES_IN: dict[str, Callable[[LoweredFile], Iterable[str]]] = {
    _MENTIONS: lambda file: file.mentions,
    _DEFINES: lambda file: {head.name for head in file.functions},
    _EXTENDS: lambda file: {name for head in file.classes for name in head.base_spellings},
}
_FILES_PER_SLICE = 200


class Index:
    """The project's modules, and tables from each name to those that have it."""

    def __init__(self, root: Path, files: Mapping[Path, LoweredFile]) -> None:
        self.root = root
        relative = sorted((_relative(path, root), path) for path in files)
        self.packages = {name.rpartition("/")[0] for name, p in relative if p.stem == "__init__"}
        self.modules = [self._module(path, name, files[path]) for name, path in relative]
        self._tables: dict[str, defaultdict[str, list[Module]]] = {}
        self._fingerprints: dict[Question, int] = {}

    def _module(self, path: Path, relative: str, lowered: LoweredFile) -> Module:
        directory = relative.rpartition("/")[0]
        is_package = path.stem == "__init__"
        location = directory if is_package else f"{directory}/{path.stem}".lstrip("/")
        parts = [] if is_package else [path.stem]
        while directory in self.packages:
            parent, _, last = directory.rpartition("/")
            parts.append(last or self.root.name)
            if not directory:
                break
            directory = parent
        return Module(path, location, ".".join(reversed(parts)), lowered)

    def revise(self, module: Module, lowered: LoweredFile) -> list[Hashable]:
        """Take a file's new version. Gives the questions and look-ups that it changes."""
        old = module.lowered
        changed = module.revise(lowered)
        for kind, table in self._tables.items():
            before, after = (set(_NAMES_IN[kind](it)) for it in (old, lowered))
            for name in before ^ after:
                others = [it for it in table[name] if it is not module]
                table[name] = (
                    sorted([*others, module], key=self._numbers.__getitem__)
                    if name in after
                    else others
                )
                changed.append((kind, name))
        changed += [(_RENAMES, name) for name, _ in {*old.aliases} ^ {*lowered.aliases}]
        for derived in ("aliases", "imported_roots"):
            vars(self).pop(derived, None)
        return changed

    def slices(self) -> list[list[Module]]:
        """The modules in runs of neighbours, which no edit to a file regroups."""
        total = len(self.modules)
        count = max(1, total // _FILES_PER_SLICE)
        return [self.modules[total * n // count : total * (n + 1) // count] for n in range(count)]

    def table(self, kind: str) -> Mapping[str, list[Module]]:
        if kind not in self._tables:
            table = defaultdict(list)
            for module in self.modules:
                for name in _NAMES_IN[kind](module.lowered):
                    table[name].append(module)
            self._tables[kind] = table
        return self._tables[kind]

    def prepare(self) -> None:
        """Build every table now, so that processes forked later share them."""
        for kind in _NAMES_IN:
            self.table(kind)

    def fingerprint(self, question: Question) -> int:
        """Changes when the answer does, provided that the set of files is the same."""
        if question not in self._fingerprints:
            kind, name = question
            if kind == _RENAMES:
                found = zlib.crc32(" ".join(self.aliases.get(name, ())).encode())
            else:
                found = hash(tuple(map(self._numbers.__getitem__, self.table(kind).get(name, ()))))
            self._fingerprints[question] = found
        return self._fingerprints[question]

    @cached_property
    def _numbers(self) -> Mapping[Module, int]:
        return {module: number for number, module in enumerate(self.modules)}

    @cached_property
    def aliases(self) -> Mapping[str, list[str]]:
        aliases = defaultdict(list)
        for module in self.modules:
            for original, new in module.lowered.aliases:
                aliases[original].append(new)
        return aliases

    @cached_property
    def imported_roots(self) -> frozenset[str]:
        """The top-level packages that any file imports, or is part of."""
        return frozenset(
            root
            for module in self.modules
            for root in (*module.lowered.imported_roots, module.name.partition(".")[0])
        )


class Program:
    """The project's tables, as one analysis asks them.

    It notes each question, so that the cache or a live engine can tell what an edit changes.
    """

    def __init__(self, index: Index, known_roots: Iterable[str], ledger: Ledger) -> None:
        self.index = index
        self.imported_roots = index.imported_roots.intersection(known_roots)
        self.questions: set[Question] = set()
        self._note = ledger.note if ledger.is_live else self.questions.add

    def spellings(self, names: Iterable[str]) -> list[str]:
        """These names, and those that imports and assignments rename them to."""
        found = dict.fromkeys(names)
        for name in list(found):
            self._note((_RENAMES, name))
            found.update(dict.fromkeys(self.index.aliases.get(name, ())))
        return list(found)

    def modules_mentioning(self, name: str) -> list[Module]:
        return self._ask(_MENTIONS, name)

    def modules_defining(self, name: str) -> list[Module]:
        return self._ask(_DEFINES, name)

    def classes_with_base_spelled(self, base: Class, limit: int) -> list[Class] | None:
        """None if more than `limit` files have one."""
        spellings = self.spellings([base.name])
        modules = dict.fromkeys(m for each in spellings for m in self._ask(_EXTENDS, each))
        if len(modules) > limit:
            return None
        return [cls for module in modules for cls in module.extending(spellings)]

    def _ask(self, kind: str, name: str) -> list[Module]:
        self._note((kind, name))
        return self.index.table(kind).get(name, [])


def _relative(path: Path, root: Path) -> str:
    text, prefix = path.as_posix(), root.as_posix().rstrip("/") + "/"
    return text.removeprefix(prefix).lstrip("/")
